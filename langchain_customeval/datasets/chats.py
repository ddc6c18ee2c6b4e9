"""Taking the closing answer out of a conversation, so that the application never sees it."""

from collections.abc import Mapping
from typing import Any

from langchain_customeval.datasets.cells import parse_structure
from langchain_customeval.datasets.names import USUAL, normalised_name
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.reader import read_messages, role_of

_BEYOND_TEXT = ("tool_calls", "invalid_tool_calls", "additional_kwargs")
_SPEAKERS = ("system", "user", "assistant")


def _role(item: Any) -> str | None:
    try:
        messages = read_messages([item])
    except EvaluationError:  # its content is not known, but its role may be
        role = item.get("role") if isinstance(item, Mapping) else None
        return "assistant" if role == "model" else role
    return role_of(messages[-1]) if messages else None


def _is_chat(items: Any) -> bool:
    if not isinstance(items, list):
        return False
    if not all(isinstance(item, dict | list | tuple) for item in items):
        return False
    roles = list(map(_role, items))
    return all(roles) and any(role in _SPEAKERS for role in roles)


def written_out_chat(cell: Any) -> Any:
    """The messages of a cell that has a conversation as JSON text, and any other cell as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith("[") and '"role"' in cell:
        messages = parse_structure(cell)
        if _is_chat(messages):
            return messages
    return cell


def split_chat(given: Any) -> tuple[Any, Any]:
    """A conversation up to the user's last turn, and the answer to it or None.

    The conversation may be a field of a record, and either may be written out as text.
    The answer is text, or messages where it has tool calls or other content.

    >>> split_chat([("user", "Hi"), ("assistant", "Hello")])
    ([('user', 'Hi')], 'Hello')
    """
    if isinstance(given, str):
        return _split_text(given)
    if isinstance(given, Mapping):
        return _split_record(given)
    items = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(items, list | tuple) or len(items) < 2 or _role(items[-1]) != "assistant":
        return given, None
    start = len(items) - 1
    while start > 1 and _role(items[start - 1]) in ("assistant", "tool"):
        start -= 1
    return list(items[:start]), _answer(list(items[start:]))


def _split_text(text: str) -> tuple[Any, Any]:
    value = parse_structure(text)
    if _is_chat(value):
        return split_chat(value)
    if isinstance(value, dict):
        record, answer = _split_record(value)
        if answer is not None:
            return record, answer
    return text, None


def _split_record(record: Mapping[Any, Any]) -> tuple[Any, Any]:
    fields = dict(record)
    closing = None
    for name, value in record.items():
        if _is_history(name, record):
            continue
        fields[name], answer = split_chat(value)
        if closing is None:
            closing = answer
    is_unchanged = all(fields[name] is value for name, value in record.items())
    return record if is_unchanged else fields, closing


def _is_history(name: Any, record: Mapping[Any, Any]) -> bool:
    """Earlier turns beside a new question end with the assistant too, and the app needs them."""
    if len(record) == 1 or normalised_name(name) in USUAL["input"]:
        return False
    return "history" in normalised_name(name) or any(
        normalised_name(other) in USUAL["input"] for other in record
    )


def _answer(items: list[Any]) -> Any:
    """The text of the closing messages, or the messages themselves if they hold more."""
    try:
        messages = read_messages(items) or []
    except EvaluationError:
        return items
    if len(messages) != 1 or not isinstance(messages[0].content, str):
        return items
    fields = vars(messages[0])
    has_more = any(fields.get(name) for name in _BEYOND_TEXT)
    return items if has_more else messages[0].content
