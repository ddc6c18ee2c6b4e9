"""Noticing a misspelt name, which would match no call and so let every row pass."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from langchain_core.tools import BaseTool

from langchain_customeval._support.records import listed
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

Tool = str | BaseTool | Callable[..., object] | Mapping[str, Any]
"""A tool, its name or its JSON definition."""
# The words of a name: "getHTTPStatus_v2" has "get", "HTTP", "Status", "v" and "2".
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+")
_SHORTEST_WORD = 5  # Shorter words that differ in a letter are often both real: "list", "last".


def tool_names(tools: Iterable[Tool]) -> list[str]:
    names = []
    for tool in [tools] if isinstance(tools, str) else tools:
        if isinstance(tool, Mapping):
            name = tool.get("function", tool).get("name")
        else:
            name = getattr(tool, "name", getattr(tool, "__name__", tool))
        if not isinstance(name, str):
            raise InputError(f"{tool!r:.80} is not a tool, or the name of one.")
        names.append(name)
    return names


def check_among_tools(patterns: Iterable[str], tools: Collection[str], option: str) -> None:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in tools):
            raise InputError(f"{option}= has {pattern!r}, but the tools are {listed(tools)}.")


def check_spelling(
    patterns: Collection[str], names: Collection[str], *, plurals: bool = False
) -> None:
    """Refuse a pattern that matches none of the names and nearly matches an unlisted one.

    Args:
        patterns: The names or patterns that the user wrote.
        names: Those that the row has.
        plurals: Whether "get_orders" nearly matches "get_order", and is not another tool.
    """
    unlisted = [
        name for name in names if not any(fnmatchcase(name, pattern) for pattern in patterns)
    ]
    for pattern in patterns:
        if any(fnmatchcase(name, pattern) for name in names):
            continue
        for name in unlisted:
            if _is_near(pattern, name, plurals):
                raise EvaluationError(
                    ErrorKind.INVALID_INPUT,
                    f"Nothing is named {pattern!r}, but this row has {name!r}. Correct the "
                    "spelling or, if both are right, pass all the agent's tools as tools=.",
                )


@lru_cache(maxsize=4096)
def _is_near(pattern: str, name: str, plurals: bool) -> bool:
    """Whether they differ only in case and separators, or by one slip in one word."""
    written = [word.lower() for word in _WORD.findall(pattern)]
    actual = [word.lower() for word in _WORD.findall(name)]
    if pattern.endswith("*"):
        actual = actual[: len(written)]
    elif pattern.startswith("*"):
        actual = actual[-len(written) :]
    if "".join(written) == "".join(actual):
        return True
    if len(written) != len(actual):
        return False
    different = [pair for pair in zip(written, actual, strict=True) if pair[0] != pair[1]]
    if len(different) != 1:
        return False
    shorter, longer = sorted(different[0], key=len)
    if longer == f"{shorter}s":
        return plurals and "*" not in pattern
    return _is_one_slip(shorter, longer)


def _is_one_slip(shorter: str, longer: str) -> bool:
    """Two letters swapped or, past the first letter of a long word, one wrong or left out."""
    if not longer.isalpha():  # "v1" and "v2"
        return False
    prefix_length = 0
    while prefix_length < len(shorter) and shorter[prefix_length] == longer[prefix_length]:
        prefix_length += 1
    rest = shorter[prefix_length:]
    longer_rest = longer[prefix_length:]
    if rest == longer_rest[:2][::-1] + longer_rest[2:]:
        return True
    if prefix_length == 0 or len(longer) < _SHORTEST_WORD:
        return False
    return longer_rest[1:] in (rest, rest[1:])
