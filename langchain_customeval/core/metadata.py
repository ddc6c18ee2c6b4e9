"""Choosing rows by their metadata, whose values may have been typed in several ways."""

from collections.abc import Mapping
from typing import Any

from langchain_customeval.messages.text import display_text

_SPELLINGS = {
    True: {"true", "yes", "y", "x", "1", "1.0"},
    False: {"false", "no", "n", "0", "0.0", ""},
}


def value_texts(value: object) -> tuple[str, ...]:
    """A value, or each item of a list, as a table shows it. An empty list is a blank."""
    if isinstance(value, str):
        return (value.strip(),)
    if type(value) is int:
        return (str(value),)
    if not isinstance(value, list | tuple | set):
        return (display_text(value).strip(),)
    return tuple(dict.fromkeys(display_text(item).strip() for item in value)) or ("",)


def is_wanted(value: object, wanted: object) -> bool:
    """Whether a cell has the wanted value, or one of a list, in any letter case.

    >>> is_wanted("Yes", True), is_wanted(["vip", "new"], ["VIP", "staff"]), is_wanted(None, True)
    (True, True, False)
    """
    if isinstance(wanted, bool):
        allowed = _SPELLINGS[wanted]
    else:
        allowed = {text.casefold() for text in value_texts(wanted)}
    return any(text.casefold() in allowed for text in value_texts(value))


Conditions = Mapping[str, Any]
"""For each of some metadata columns, the value that a row must have, or a list of them."""
