"""The inputs of a traced call, in a form that the application can be given again."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.text import as_document
from langchain_customeval.traces.trace import Trace


def inputs_to_replay(inputs: Any, outputs: Any, trace: Trace | None = None) -> Any:
    """With LangChain's objects in place of their JSON, and the turns that a checkpointer held.

    Args:
        trace: The call's steps, which show those turns where it crashed and has no outputs.
    """
    inputs = _deserialised(inputs)
    if not (isinstance(inputs, dict) and (given := _messages(inputs.get("messages")))):
        return inputs
    for seen in _conversations(outputs, trace):
        last = max((index for index, one in enumerate(seen) if one.type == "human"), default=0)
        # The call's own message comes later in the list if earlier turns were put before it.
        if last >= len(given) and seen[last].text == given[-1].text:
            return {**inputs, "messages": seen[: last + 1]}
    return inputs


def _conversations(outputs: Any, trace: Trace | None) -> Iterator[list[BaseMessage]]:
    """The messages in each state that the graph returned, or gave to one of its nodes."""
    nodes = trace.of_kind("chain") if trace else []
    for state in (outputs, *(node.inputs for node in nodes)):
        if isinstance(state, Mapping):
            yield _messages(state.get("messages"))


def _messages(value: Any) -> list[BaseMessage]:
    """Without their ids, which are random and would make equal calls differ."""
    try:
        return [message.model_copy(update={"id": None}) for message in read_messages(value) or ()]
    except EvaluationError:
        return []


def _deserialised(value: Any) -> Any:
    if isinstance(value, list):
        items = list(map(_deserialised, value))
        match items:
            case [list([BaseMessage(), *_]) as messages]:  # a chat model's run has a batch of one
                return messages
        return items
    if not isinstance(value, dict):
        return value
    is_serialised = value.get("type") == "constructor" and "lc" in value
    if (is_serialised or value.get("type") == "Document") and (document := as_document(value)):
        return document
    if is_serialised or "additional_kwargs" in value:
        messages = _messages(value)
        if len(messages) == 1:
            return messages[0]
    return {name: _deserialised(item) for name, item in value.items()}
