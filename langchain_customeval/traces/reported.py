"""Steps as a source reports them, and reading their inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.prices import cost_of
from langchain_customeval.messages.reader import is_mcp_error, read_messages
from langchain_customeval.messages.streams import join_stream
from langchain_customeval.messages.text import as_document, display_text
from langchain_customeval.messages.thinking import thinking_in
from langchain_customeval.traces.messages import take_result
from langchain_customeval.traces.trace import Step

JUDGE_MARK = "customeval_judge"
"""In a step's metadata: this is a judge's call, and never the application's."""
Interrupts = Mapping[str, Any]
"""The questions that a graph asks, by their ids. A static interrupt has none."""


@dataclass(slots=True)
class Reported:
    """A step with an id, and what else is needed to put it into a trace.

    Attributes:
        thread: The thread of the graph that it ran in.
        is_node: Whether it is a node of a graph, which shows that its parent is one.
        is_remote_graph: Whether it is the call of a graph that ran elsewhere.
        is_traceable: Whether LangSmith's SDK reported it, and not LangChain.
        interrupts: What it stopped to ask, if it did.
    """

    step: Step
    parent_id: str | None
    thread: object = None
    is_node: bool = False
    is_remote_graph: bool = False
    is_traceable: bool = False
    interrupts: Interrupts | None = None

    @property
    def is_graph(self) -> bool:
        return self.step.kind == "agent" or self.is_remote_graph


def is_node(tags: Sequence[str] | None) -> bool:
    return any(tag.startswith("graph:step:") for tag in tags or ())


def take_outputs(step: Step, outputs: Any) -> None:
    """End a step with what it returned."""
    step.status = "done"
    step.outputs = outputs
    if step.kind == "model":
        _read_reply(step, outputs)
    elif step.kind == "tool":
        _read_result(step, outputs)
    elif step.kind == "retriever" and isinstance(outputs, list | tuple):
        step.outputs = [as_document(item) or item for item in outputs]


def take_tool_error(step: Step, message: object) -> None:
    """End a tool's step that returned the message of an error."""
    step.outputs = None
    step.fail(display_text(message).strip() or "Tool execution error")


def _read_reply(step: Step, outputs: Any) -> None:
    if isinstance(outputs, list) and outputs and messages_in(outputs) is None:
        step.outputs = outputs = join_stream(outputs)
    replies = messages_in(("assistant", outputs) if isinstance(outputs, str) else outputs)
    if replies and len(replies) == 1 and isinstance(replies[0], AIMessage):
        step.take_reply(replies[0])
        step.reasoning = thinking_in(outputs) or None
    elif step.usage:
        step.cost = cost_of(step.model, None, None, step.usage)


def _read_result(step: Step, outputs: Any) -> None:
    messages = messages_in(_in_command(outputs))
    if messages and isinstance(messages[0], ToolMessage):
        step.outputs = None
        take_result(step, messages[0])
    elif is_mcp_error(outputs):
        take_tool_error(step, outputs)


def _in_command(outputs: Any) -> Any:
    """A tool that returns LangGraph's `Command` has its result among that one's messages."""
    if isinstance(outputs, Mapping):  # as a LangSmith client stored it
        update = outputs.get("update") if "goto" in outputs else None
    else:
        update = getattr(outputs, "update", None) if hasattr(outputs, "goto") else None
    messages = update.get("messages") if isinstance(update, Mapping) else None
    return messages[-1:] if isinstance(messages, list) and messages else outputs


def messages_in(value: Any) -> list[BaseMessage] | None:
    """Recording must not fail. What was not read stays as it is, and is refused when graded."""
    try:
        return read_messages(value)
    except EvaluationError:
        return None
