"""Showing results, and saying how two of them differ."""

import math
from typing import Any

from langchain_customeval._support.records import listed
from langchain_customeval._support.secrets import MASK, is_secret_name
from langchain_customeval.evaluators.execution.reading import start_of
from langchain_customeval.evaluators.execution.tables import (
    ColumnSearch,
    Row,
    Table,
    Tie,
    first_difference,
)
from langchain_customeval.evaluators.execution.ties import Expected

_ROWS_KEPT = 10
_ROWS_NAMED = 3
_LONGEST_CELL = 100
_LARGEST_EXACT = 2**53


def preview(title: str, table: Table) -> dict[str, Any]:
    """An entry of the detail `QUERY_RESULTS`."""
    rows = _shown(table.rows[:_ROWS_KEPT], table.columns)
    return {"title": title, "columns": table.columns, "rows": rows, "row_count": len(table.rows)}


def difference(predicted: Table, expected: Expected, tolerance: float) -> str | None:
    """Why the results do not match. None where they do."""
    reference = expected.table
    if len(predicted.columns) != len(reference.columns):
        return (
            f"The query gives the columns {_names(predicted)}, "
            f"and the reference {_names(reference)}."
        )
    search = ColumnSearch(predicted, expected.ties, tolerance)
    if search.succeeds():
        return None
    ties = expected.ties
    all_in_one = [Tie(len(reference.rows), reference.rows)]
    sentences = []
    if len(predicted.rows) != len(reference.rows):
        sentences.append(
            f"The number of rows is {len(predicted.rows):,}, and should be {len(reference.rows):,}."
        )
        ties = all_in_one
    elif expected.is_ordered and ColumnSearch(predicted, all_in_one, tolerance).succeeds():
        sentences.append("The rows are right, and their order is not.")
    order = search.likeliest_order()
    rows = [tuple(row[place] for place in order) for row in predicted.rows]
    found = first_difference(rows, ties, tolerance)
    assert found is not None
    if len(ties) > 1:
        sentences.append(f"They differ from row {found.start + 1:,}.")
    if found.missing:
        sentences.append(f"Missing: {_listed(found.missing, reference.columns)}.")
    if found.extra:
        columns = [predicted.columns[place] for place in order]
        sentences.append(f"Not expected: {_listed(found.extra, columns)}.")
    return " ".join(sentences)


def _names(table: Table) -> str:
    return start_of(listed(table.columns), 2 * _LONGEST_CELL)


def _listed(rows: list[Row], columns: list[str]) -> str:
    named = [
        f"({', '.join('NULL' if cell is None else repr(cell) for cell in row)})"
        for row in _shown(rows[:_ROWS_NAMED], columns)
    ]
    more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
    return ", ".join(named) + more


def _shown(rows: list[Row], columns: list[str]) -> list[list[Any]]:
    """As JSON. Once a row is a list, nothing else could tell that a cell is a password."""
    shown = [list(map(_plain, row)) for row in rows]
    for place, name in enumerate(columns):
        if is_secret_name(name):
            for row in shown:
                row[place] = None if row[place] is None else MASK
    return shown


def _plain(cell: Any) -> Any:
    if cell is None or (isinstance(cell, int) and abs(cell) <= _LARGEST_EXACT):
        return cell
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    return start_of(str(cell), _LONGEST_CELL)
