"""The inputs of a traced call, in a form that the application can be given again."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.text import as_document


def inputs_to_replay(inputs: Any, outputs: Any) -> Any:
    """With LangChain's objects in place of their JSON, and the turns that a checkpointer held."""
    inputs = _deserialised(inputs)
    if not (isinstance(inputs, dict) and isinstance(outputs, Mapping)):
        return inputs
    given, returned = _messages(inputs.get("messages")), _messages(outputs.get("messages"))
    user_turns = [index for index, message in enumerate(returned) if message.type == "human"]
    if not given or not user_turns:
        return inputs
    # The call's own message comes back later in the list if earlier turns were put before it.
    last = user_turns[-1]
    if last >= len(given) and returned[last].text == given[-1].text:
        return {**inputs, "messages": returned[: last + 1]}
    return inputs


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
