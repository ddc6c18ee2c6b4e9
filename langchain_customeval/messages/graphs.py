"""What LangGraph returns and streams. It is known by its shapes, as it need not be installed."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

INTERRUPT = "__interrupt__"
"""The field of a paused graph's output that holds its questions."""
_MODES = ("values", "updates", "messages", "custom", "debug", "tasks", "checkpoints", "tools")
_DEBUG_FIELDS = {"step", "timestamp", "type", "payload"}


def first_version(output: Any) -> Any:
    """What `invoke` gives by default, for what it gives with `version="v2"`. Others as they are."""
    if type(output).__name__ == "GraphOutput":
        state, interrupts = output.value, output.interrupts
    elif isinstance(output, dict) and output.keys() == {"value", "interrupts"}:  # as it was traced
        state, interrupts = output["value"], output["interrupts"]
    else:
        return output
    return with_interrupts(state, interrupts)


def with_interrupts(state: Any, interrupts: Sequence[Any] | None) -> Any:
    if not interrupts:
        return state
    fields = state if isinstance(state, dict) else {"output": state}
    return {**fields, INTERRUPT: list(interrupts)}


def interrupts_in(outputs: Any) -> Sequence[Any]:
    """The questions that a graph's output says it is waiting at."""
    if isinstance(outputs, dict) and len(outputs) == 1:
        outputs = outputs.get("output", outputs)
    if isinstance(outputs, str):
        return ()
    if isinstance(outputs, list) and outputs:  # a stream that was collected
        return interrupts_in_stream(outputs)
    state = first_version(outputs)
    return (state.get(INTERRUPT) or ()) if isinstance(state, dict) else ()


def interrupts_in_stream(chunks: Sequence[Any]) -> Sequence[Any]:
    """The questions at the end of a stream. A static interrupt, which asks none, gives None."""
    last = chunks[-1]
    if isinstance(last, dict) and last.get("interrupts") and "ns" in last:
        return list(last["interrupts"])
    parts = chunk_parts(last)
    data = parts[2] if parts else last
    if isinstance(data, dict) and INTERRUPT in data:
        return data[INTERRUPT] or [None]
    return ()


def chunk_parts(chunk: Any) -> tuple[Sequence[str], str | None, Any] | None:
    """The namespace, the mode and the data of a chunk that names either of the first two."""
    match chunk:
        case {"type": str(mode), "ns": namespace, "data": data} if mode in _MODES:
            return namespace, mode, data
        case tuple([tuple(namespace), str(mode), data]) if mode in _MODES:
            return namespace, mode, data
        case tuple([str(mode), data]) if mode in _MODES:
            return (), mode, data
        case tuple([tuple(namespace), data]) if all(":" in str(part) for part in namespace):
            return namespace, None, data
    return None


def is_message_with_metadata(chunk: object) -> bool:
    """Whether it is a chunk of the mode "messages"."""
    return isinstance(chunk, tuple) and len(chunk) == 2 and isinstance(chunk[0], BaseMessage)


def is_graph_stream(chunks: Sequence[Any], nodes: Collection[str]) -> bool:
    """Whether these are a graph's own chunks, and not what an application made of them."""

    def is_update(chunk: Any) -> bool:
        if not isinstance(chunk, Mapping):
            return False
        if chunk.keys() == _DEBUG_FIELDS:
            return True
        return all(name in nodes or name in (INTERRUPT, "__metadata__") for name in chunk)

    return bool(chunks) and all(
        chunk_parts(chunk) or is_message_with_metadata(chunk) or is_update(chunk)
        for chunk in chunks
    )
