"""Tool calls, as providers and data sets write them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_customeval.failures import EvaluationError, unknown_shape
from langchain_customeval.messages.blocks import fields_of

_NAME_FIELDS = ("name", "tool_name", "tool")
_ARGUMENT_FIELDS = (
    "args",
    "arguments",
    "kwargs",
    "input",
    "parameters",
    "input_parameters",
    "tool_input",
)
# Fields that may stand beside a call's name, and that cannot be its arguments.
_OTHER_FIELDS = frozenset(
    {"id", "call_id", "tool_call_id", "type", "index", "status", "error", "extras", "log"}
    | {"description", "reasoning", "output", "message_log"}
)
_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_FENCE = re.compile(r"\A```\w*\s(.*)```\Z", re.DOTALL)
_TOOL_NAME = re.compile(r"[\w.:/-]+")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call of a tool.

    Attributes:
        args: The arguments. The raw text where that is not JSON, and None where a data set
            gives only the name.
    """

    name: str
    args: Any = None
    id: str | None = None


def read_call(call: Any, *, asked: bool = False) -> ToolCall:
    """Read one call. With `asked`, it is from a model's message, so no arguments means none.

    Raises:
        EvaluationError: Where it has a field that might hold its arguments, and is not known.
    """
    if isinstance(call, ToolCall):
        return call
    outer = fields_of(call) or {}
    nested = outer.get("function") or outer.get("custom")
    inner = nested if isinstance(nested, Mapping) else outer
    name = next((inner[field] for field in _NAME_FIELDS if inner.get(field)), None)
    given = [inner[field] for field in _ARGUMENT_FIELDS if inner.get(field) is not None]
    unread = inner.keys() - {*_NAME_FIELDS, *_ARGUMENT_FIELDS} - _OTHER_FIELDS
    if not isinstance(name, str) or len(given) > 1 or (unread and not given):
        raise unknown_shape(f"the tool call {call!r:.120}")
    args = given[0] if given else None
    if args is None and asked:
        args = {}
    if isinstance(args, str):
        parsed = parse_json(args or "{}")
        args = parsed if isinstance(parsed, dict) else args
    return ToolCall(name, args, outer.get("call_id") or outer.get("id"))


def read_calls(value: Any) -> list[ToolCall] | None:
    """Read a call or a list of calls and bare names, also from JSON text. None for other data.

    Raises:
        EvaluationError: Where some of a list are calls, and others are not understood.
    """
    if isinstance(value, str):
        value = parse_json(value)
    if isinstance(value, Mapping) and value.keys() == {"tool_calls"}:
        value = value["tool_calls"]
    if not isinstance(value, list | tuple):
        return [read_call(value)] if _looks_like_call(value) else None
    if all(isinstance(item, str) for item in value):
        are_names = all(map(_TOOL_NAME.fullmatch, value))
        return [ToolCall(name) for name in value] if are_names else None
    if not any(map(_looks_like_call, value)):
        return None
    return [ToolCall(item) if isinstance(item, str) else read_call(item) for item in value]


def calls_in_text(text: str) -> list[ToolCall]:
    """The calls of a model that writes them as JSON text, with their arguments.

    Raises:
        EvaluationError: Where a `<tool_call>` tag holds something else.
    """
    if "<tool_call>" in text:
        bodies = _TAGGED.findall(text)
        return [read_call(parse_json(body) or body, asked=True) for body in bodies]
    try:
        calls = read_calls(text) or []
    except EvaluationError:  # an answer in JSON that has a name among its fields
        return []
    return calls if all(call.args is not None for call in calls) else []


def parse_json(text: str) -> Any:
    """The object or list that a text is, alone or in a Markdown fence. None for other text."""
    text = text.strip()
    if fenced := _FENCE.match(text):
        text = fenced[1].strip()
    if not text.startswith(("{", "[")):
        return None
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _looks_like_call(value: Any) -> bool:
    fields = fields_of(value) or {}
    return isinstance(value, ToolCall) or any(
        name in fields for name in (*_NAME_FIELDS, "function", "custom")
    )


def tool_name(tool: Any) -> str | None:
    """The name of a tool, of a function, or of any provider's definition of one."""
    if not isinstance(tool, Mapping):
        name = getattr(tool, "name", getattr(tool, "__name__", tool))
    elif isinstance(inner := tool.get("function") or tool.get("toolSpec"), Mapping):
        name = inner.get("name")
    else:
        name = tool.get("name") or tool.get("type")  # A provider's own tool has only a type.
    return name if isinstance(name, str) else None


def offered_tools(request: Mapping[str, Any]) -> list[str]:
    """The names of the tools among the arguments of a request to a model."""
    tools = request.get("tools") or request.get("functions")
    names = []
    for tool in tools if isinstance(tools, list | tuple) else ():
        declared = tool.get("function_declarations") if isinstance(tool, Mapping) else None
        names += [tool_name(one) or "tool" for one in declared or [tool]]
    return names
