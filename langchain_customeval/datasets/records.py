"""What every reader gives: records, each with its place in the source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from langchain_customeval.failures import InputError

Record = tuple[int, Any]
"""A record and its line number or, negated, its position in a list. `place` spells either."""
Fields = dict[str, Any]
"""A row's values by column."""
Recognise = Callable[[Sequence[str]], int]
"""Scores names by how much they look like a data set's columns."""
SURELY_COLUMNS = 2
"""The score of two usual names, or of one that the user gave."""


def by_position(rows: Iterable[Any]) -> Iterator[Record]:
    """Records for rows that have no line numbers."""
    return ((-position, row) for position, row in enumerate(rows, 1))


def place(number: int) -> str:
    return f"line {number}" if number > 0 else f"row {-number}"


def as_row(number: int, record: object) -> dict[Any, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{place(number)} is {record!r:.60}, not a row with named fields.")
    return record
