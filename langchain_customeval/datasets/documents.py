"""Records from JSON and JSON Lines files, and the rows of any parsed document."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

from langchain_customeval.datasets.formats import NESTINGS
from langchain_customeval.datasets.records import SURELY_COLUMNS, Recognise, Record, by_position
from langchain_customeval.failures import InputError

_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # joined files have a byte order mark each
_ROW_LISTS = frozenset(
    {"cases", "data", "dataset", "examples", "goldens", "items", "records", "rows", "samples"}
    | {"questions", "results", "test_cases", "tests"}
)
"""Usual names of the list of rows, in an object that also has a title or settings."""
_LISTS_IN_ONE_ROW = frozenset(nesting.column for nesting in NESTINGS if nesting.single)
_MESSAGE_FIELDS = ({"role"}, {"from", "value"}, {"type", "content"})


def records_in(document: Any, recognise: Recognise, *, lines: bool = False) -> list[Any]:
    """The rows of a list, of an object that holds one list of them, or of an object of columns.

    Args:
        lines: Whether the document is a line of JSON Lines, and so most likely one row.
    """
    if document is None:
        return []
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    if (rows := _rows_of_columns(document, lines)) is not None:
        return rows
    tables: dict[Any, list[Any]] = {
        name: value
        for name, value in document.items()
        if name not in _LISTS_IN_ONE_ROW and _is_table(value)
    }
    score = recognise([name for name in document if name not in tables and name != "id"])
    is_row = score > 0 or (lines and len(document) > 1)
    is_wrapper = score < SURELY_COLUMNS and not _ROW_LISTS.isdisjoint(tables)
    if not tables or (is_row and not is_wrapper):
        return [document]
    if len(tables) > 1:
        names = ", ".join(map(str, tables))
        raise InputError(f"it holds several lists of rows: {names}. Keep one.")
    return next(iter(tables.values()))


def _is_table(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(row, dict) and not _is_message(row) for row in value)


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and any(fields <= item.keys() for fields in _MESSAGE_FIELDS)


def _rows_of_columns(document: dict[Any, Any], lines: bool) -> list[Any] | None:
    """The rows of an object of columns, in the shapes that pandas writes. Else None."""
    if document.keys() - {"index"} == {"columns", "data"}:  # orient="split"
        try:
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
        except (TypeError, ValueError):
            return None
    columns = list(document.values())
    if _are_indexed_columns(columns):  # orient="columns"
        return [{name: column[index] for name, column in document.items()} for index in columns[0]]
    if _are_list_columns(columns, lines):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _are_indexed_columns(values: list[Any]) -> bool:
    if not values or not all(isinstance(value, dict) and value for value in values):
        return False
    indexes = values[0].keys()
    are_numbers = all(str(index).isdecimal() for index in indexes)
    return are_numbers and all(value.keys() == indexes for value in values)


def _are_list_columns(values: list[Any], lines: bool) -> bool:
    if len(values) < 2 or not all(isinstance(value, list) for value in values):
        return False
    if len({len(value) for value in values}) > 1:
        return False
    # Such items show the lists to be the fields of one row.
    return not any(
        _is_message(item) or (lines and isinstance(item, dict)) for item in chain(*values)
    )


def read_json(file: TextIO, recognise: Recognise, *, lines: bool = False) -> Iterator[Record]:
    """Read one document or many, one after another: JSON Lines is the second kind."""
    documents = _documents(file)
    first = list(islice(documents, 2))
    if len(first) == 1:
        [(_, document)] = first
        return by_position(records_in(document, recognise, lines=lines))
    return chain(first, documents)


def _documents(file: TextIO) -> Iterator[Record]:
    """Each document with its first line. JSON Lines is read a line at a time."""
    decoder = json.JSONDecoder()
    line = 1  # the one that `position` is on
    is_first = True
    for text in file:
        position = 0
        has_rest_of_file = False
        while found := _NOT_SPACE.search(text, position):
            start = found.start()
            try:
                document, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if is_first and not has_rest_of_file:  # a document may take more than one line
                    text += file.read()
                    has_rest_of_file = True
                    continue
                if has_rest_of_file:
                    line += text.count("\n", position, error.pos)
                raise InputError(
                    f"line {line} is not valid JSON: {error.msg} (column {error.colno})."
                ) from None
            except (RecursionError, ValueError):
                raise InputError(
                    f"line {line} is nested too deeply or holds a huge number."
                ) from None
            yield line + text.count("\n", position, start), document
            line += text.count("\n", position, end)
            position = end
            is_first = False
        line += text.count("\n", position)
