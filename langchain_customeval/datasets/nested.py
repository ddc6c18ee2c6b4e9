"""Making columns of the values that lie inside other columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import parse_structure, without_arrays
from langchain_customeval.datasets.formats import NESTINGS, ROW_LISTS, Nesting
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.datasets.records import Fields
from langchain_customeval.failures import InputError


def follow(value: Any, path: str) -> Any:
    """The value at a dotted path, or None.

    >>> follow({"answers": [{"text": "a"}, {"text": "b"}]}, "answers.*.text")
    ['a', 'b']
    """
    if not path:
        return value
    step, _, rest = path.partition(".")
    if isinstance(value, Mapping):
        return follow(value.get(step), rest)
    if isinstance(value, list) and step == "*":
        results = (follow(item, rest) for item in value)
        return [result for result in results if result is not None]
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return follow(value[int(step)], rest)
    return None


def inner_rows(record: Fields) -> Iterator[Fields]:
    """The rows inside a record, each with the fields around it; or else the record itself."""
    for lists in ROW_LISTS:
        if lists[0] in record and follow(record, ".0.".join(lists)) is not None:
            return _expanded(record, lists)
    return iter((record,))


def _expanded(record: Any, lists: Sequence[str]) -> Iterator[Fields]:
    if not lists:
        yield record
        return
    items = record.get(lists[0])
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{lists[0]!r} must be a list of rows, not {items!r:.60}.")
    around = {name: value for name, value in record.items() if name != lists[0]}
    for item in items:
        yield from _expanded(around | item, lists[1:])


def add_nested_columns(
    rows: list[Fields], columns: Collection[str], given: Collection[str]
) -> bool:
    """Add the columns that the user named by a path, and those of the known formats.

    Returns:
        Whether the rows were changed.
    """
    paths = [name for name in given if name not in columns and name.split(".")[0] in columns]
    for path in paths:
        _add_path_column(rows, path)
    changed = bool(paths)
    by_plain = {normalised_name(name): name for name in columns}
    named_by_path = {path.split(".")[0] for path in paths}
    for nesting in NESTINGS:
        column = by_plain.get(normalised_name(nesting.column))
        if column is None or column in named_by_path:
            continue
        if column in given and nesting.column not in nesting.fields:
            continue
        if any(_is_marked(row.get(column), nesting) for row in rows):
            for row in rows:
                _unnest(row, column, nesting)
            changed = True
    return changed


def _add_path_column(rows: list[Fields], path: str) -> None:
    column, _, inner_path = path.partition(".")
    values = [follow(_parsed(row.get(column)), inner_path) for row in rows]
    if all(value is None for value in values):
        raise InputError(f"no row has a value at {path!r}.")
    for row, value in zip(rows, values, strict=True):
        row[path] = value


def _parsed(value: Any) -> Any:
    return parse_structure(value) if isinstance(value, str) else without_arrays(value)


def _is_marked(value: Any, nesting: Nesting) -> bool:
    parsed = _parsed(value)
    return isinstance(parsed, list | dict) and any(
        follow(parsed, mark) is not None for mark in nesting.marks
    )


def _unnest(row: Fields, column: str, nesting: Nesting) -> None:
    value = _parsed(row.get(column))
    if not isinstance(value, list | dict):
        return
    if nesting.single and len(value) > 1:
        raise InputError(
            f"a row has {len(value)} items in {column!r}. Say which to read, such as "
            f"{argument(*nesting.single)}."
        )
    found = {}
    for name, paths in nesting.fields.items():
        candidates = (follow(value, path) for path in paths)
        values = [candidate for candidate in candidates if candidate is not None]
        if nesting.merges and values and all(isinstance(items, list) for items in values):
            values = [list(chain(*values))]
        if values:
            found[column if name == nesting.column else name] = values[0]
    if found:
        del row[column]
        row.update(found)
