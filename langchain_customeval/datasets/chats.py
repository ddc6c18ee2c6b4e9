"""Keeping an expected answer that lies inside the input from the application."""

from collections.abc import Mapping
from typing import Any

from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import parse_structure
from langchain_customeval.datasets.names import USUAL, best_named, normalised_name
from langchain_customeval.failures import EvaluationError, InputError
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


def check_no_giveaway(given: Any, column: str, *, has_reference: bool) -> None:
    """Refuse an input that may hold its own answer, which `split_chat` could not take out.

    Beside a reference, only a list's last item counts: a judge's input rightly has an `answer`.
    """
    value = parse_structure(given)
    if isinstance(value, list) or not has_reference:
        _check_fields(value, column, column)


def _check_fields(value: Any, path: str, column: str) -> None:
    answers = USUAL["giveaway"]
    is_turn = False
    if isinstance(value, list) and value:
        is_turn = normalised_name(path.rpartition(".")[2]) in USUAL["chat"]
        path = f"{path}.{len(value) - 1}"
        value = value[-1]
        answers |= USUAL["reply"]
    if not isinstance(value, dict) or "role" in value or _role(value):
        return
    replies = [name for name in value if normalised_name(name) in answers]
    others = [name for name in value if name not in replies]
    whole = f"{argument('input', column)} if it should get all of that column"
    if others and replies:
        users = (name for name in others if normalised_name(name).startswith("user"))
        question = f"{path}.{best_named(others, 'input') or next(users, others[0])}"
        answer = f"{path}.{replies[0]}"
        raise InputError(
            f"the application would be given the answer in {answer!r}. Pass "
            f"{argument('input', question)}, {argument('reference', answer)}; or {whole}."
        )
    if is_turn and len(others) > 1:  # A second field may be the reply, or say who speaks.
        raise InputError(
            f"{path!r} is not a message, and may give the application its answer. Write it with a "
            f"'role' and a 'content', name a field with {argument('input')}, or pass {whole}."
        )
    for name, item in value.items():
        if isinstance(item, list | dict) and "history" not in normalised_name(name):
            _check_fields(item, f"{path}.{name}", column)
