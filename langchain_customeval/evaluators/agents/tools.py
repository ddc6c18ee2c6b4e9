"""The tools that an evaluator is told of."""

from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from langchain_core.tools import BaseTool

from langchain_customeval._support.records import listed
from langchain_customeval.failures import InputError
from langchain_customeval.messages.calls import tool_name

Tool = str | BaseTool | Callable[..., object] | Mapping[str, Any]
"""A tool, its name or its JSON definition."""


def check_among_tools(patterns: Iterable[str], tools: Collection[str], option: str) -> None:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in tools):
            raise InputError(f"{option}= has {pattern!r}, but the tools are {listed(tools)}.")


def tool_names(tools: Iterable[Tool]) -> list[str]:
    names = []
    for tool in [tools] if isinstance(tools, str | BaseTool) else tools:
        if (name := tool_name(tool)) is None:
            raise InputError(f"{tool!r:.80} is not a tool, or the name of one.")
        names.append(name)
    return names


def action_names(actions: Iterable[Tool], tools: Collection[str] | None) -> list[str]:
    """The names and patterns of `actions=`, which must be among the `tools` if those are known."""
    names = tool_names(actions)
    if not names:
        raise InputError("actions must name the tools that change state, such as ['refund'].")
    if tools is not None:
        check_among_tools(names, tools, "actions")
    return names
