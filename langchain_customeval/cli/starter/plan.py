"""What a first suite should check and stub, as read from an application."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from langchain_customeval.cli.catalogue import import_object


@dataclass(frozen=True)
class Plan:
    """The parts of a suite that depend on the application.

    Attributes:
        actions: The names of the tools that may change something.
        tools: The names of all its tools.
        stubs: The actions, each as `module:attribute`.
        unstubbed: The names of those that no module holds, so that a suite cannot name them.
        approvals: The names of the tools that wait for a reviewer.
        is_proposal: Whether the user has yet to check these.
    """

    app: str
    actions: list[str]
    tools: list[str]
    stubs: list[str]
    unstubbed: list[str] = field(default_factory=list)
    approvals: list[str] = field(default_factory=list)
    is_proposal: bool = True


SHOP = Plan(
    "shop_agent:agent", ["refund"], ["price_of", "refund"], ["shop_agent:refund"], is_proposal=False
)


def plan_for(target: str, folder: Path) -> Plan:
    """Every tool counts as an action, unless it declares that it only reads, as MCP's can."""
    app = import_object(target, folder)
    module = sys.modules[target.partition(":")[0].removesuffix(".py")]
    nodes = list(_nodes(app))
    tools = {
        tool.name: tool
        for node in nodes
        if isinstance(node, ToolNode)
        for tool in node.tools_by_name.values()
    }
    if not tools:  # A function, or a node of the user's own, calls those of its module.
        tools = {one.name: one for one in vars(module).values() if isinstance(one, BaseTool)}
    actions = [
        name for name, tool in tools.items() if not (tool.metadata or {}).get("readOnlyHint")
    ]
    places = {name: _place_of(tools[name], module.__name__) for name in actions}
    reviewers = (getattr(getattr(node, "func", None), "__self__", None) for node in nodes)
    approvals = [
        name
        for reviewer in reviewers
        if isinstance(reviewer, HumanInTheLoopMiddleware)
        for name in reviewer.interrupt_on
    ]
    unstubbed = [name for name, place in places.items() if place is None]
    stubs = list(filter(None, places.values()))
    return Plan(target, actions, list(tools), stubs, unstubbed, approvals)


def _nodes(app: Any) -> Iterator[Any]:
    """What each node of a graph and of its subgraphs runs."""
    if isinstance(app, Pregel):
        for graph in (app, *(subgraph for _, subgraph in app.get_subgraphs(recurse=True))):
            yield from (node.bound for node in getattr(graph, "nodes", {}).values())


def _place_of(tool: BaseTool, app_module: str) -> str | None:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    for module in (app_module, getattr(function or type(tool), "__module__", "")):
        for name, value in getattr(sys.modules.get(module), "__dict__", {}).items():
            if value is tool:
                return f"{module}:{name}"
    return None
