"""A hash of all that a chat model is asked: the model, its settings, the messages and the tools.

It is stored, so a change to what goes into it makes every baseline pay once more. LangChain's own
cache key will not do. It has ids that are new on each run, and none of Ollama's settings.
"""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import orjson
from langchain_core.messages import LC_AUTO_PREFIX, AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_customeval.core.spec import describe
from langchain_customeval.core.spec_changes import unknown_parts
from langchain_customeval.llm.vendors import package_classes_of

_LANGSMITH_SETTINGS = ("ls_model_name", "ls_temperature", "ls_max_tokens", "ls_stop")
_MESSAGE_FIELDS = ("type", "role", "name", "status")
_CALL_ID_FIELDS = ("id", "call_id", "tool_call_id", "tool_use_id")
_RETOLD = ("tool_calls", "parsed")
"""What a reply has in `additional_kwargs` that its calls or its content say too."""
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def fingerprint(
    model: Mapping[str, Any], messages: Sequence[BaseMessage], details: Mapping[str, Any]
) -> str | None:
    """None where a part cannot be described, as it could not be told from another.

    The arguments are those of the callback `on_chat_model_start`.
    """
    metadata = details.get("metadata") or {}
    call_numbers: dict[str, int] = {}
    request = [
        _model(model),
        _servers_in_environment(str(metadata.get("ls_provider")).upper()),
        [metadata.get(name) for name in _LANGSMITH_SETTINGS],
        details.get("invocation_params"),
        [_message(message, call_numbers) for message in messages],
    ]
    try:
        data = orjson.dumps(request, default=_described, option=orjson.OPT_NON_STR_KEYS)
    except TypeError:
        return None
    return hashlib.sha256(data).hexdigest()[:32]


def _servers_in_environment(provider: str) -> list[str | None]:
    """The SDKs read these themselves, so LangChain's model does not show them."""
    return [os.environ.get(f"{provider}_{name}") for name in ("BASE_URL", "HOST")]


def _described(value: Any) -> Any:
    description = convert_to_openai_tool(value) if isinstance(value, BaseTool) else describe(value)
    if any(unknown_parts(description)):
        raise TypeError
    return description


def _model(serialized: Mapping[str, Any]) -> Any:
    """A class of the user's own names its settings in `_identifying_params`, as for any cache."""
    *module, name = serialized["id"]
    if "kwargs" in serialized:
        return [name, _without_reprs(serialized["kwargs"])]
    found = getattr(sys.modules.get(".".join(module)), name, None)
    if not isinstance(found, type):
        return name
    return _ADDRESS.sub("", serialized["repr"]) if package_classes_of(found) else _code_of(found)


@lru_cache(maxsize=64)
def _code_of(cls: type) -> str:
    """A scripted model's replies are in its code. Source is the same in every Python."""
    try:
        return inspect.getsource(cls)
    except (OSError, TypeError):  # as in a notebook
        return cls.__name__


def _without_reprs(value: Any) -> Any:
    """LangChain deletes these from a model once it has used any cache."""
    if not isinstance(value, dict):
        return value
    if value.get("type") == "not_implemented":
        return value["id"]
    return {name: _without_reprs(item) for name, item in value.items()}


def _message(message: BaseMessage, call_numbers: dict[str, int]) -> Any:
    """What is sent of it. A call's id becomes its number in the conversation."""
    calls = []
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
    for call in calls:
        call_numbers.setdefault(call["id"] or "", len(call_numbers))
    content: Any = message.content
    if isinstance(content, list):
        content = [_block(block, message, call_numbers) for block in content]
    answered = getattr(message, "tool_call_id", "")
    return [
        [getattr(message, name, None) for name in _MESSAGE_FIELDS],
        content,
        [[call["name"], call["args"], call_numbers[call["id"] or ""]] for call in calls],
        call_numbers.get(answered, answered),
        {name: item for name, item in message.additional_kwargs.items() if name not in _RETOLD},
    ]


def _block(block: Any, message: BaseMessage, call_numbers: dict[str, int]) -> Any:
    """An id that neither LangChain nor the model made up stays, as it may name a file."""
    if not isinstance(block, dict):
        return block
    kept = dict(block)
    for name in _CALL_ID_FIELDS:
        value = block.get(name)
        if not isinstance(value, str):
            continue
        if value in call_numbers:
            kept[name] = call_numbers[value]
        elif name == "id" and (isinstance(message, AIMessage) or value.startswith(LC_AUTO_PREFIX)):
            del kept[name]
    return kept
