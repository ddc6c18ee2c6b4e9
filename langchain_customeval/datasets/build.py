"""Making a data set of records."""

import logging
import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from langchain_customeval.datasets.cells import (
    is_blank,
    parse_structure,
    unescape_formula,
    whole_numbers,
)
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.datasets.examples import ExampleReader, column_names, snake_case
from langchain_customeval.datasets.exported_tables import (
    respell_own_columns,
    take_not_run,
    with_exact_records,
    with_own_ids,
)
from langchain_customeval.datasets.formats import LANGSMITH_RECORDS, format_of
from langchain_customeval.datasets.names import (
    Columns,
    Named,
    Spellings,
    named_columns,
    normalised_name,
)
from langchain_customeval.datasets.nested import add_nested_columns, inner_rows
from langchain_customeval.datasets.records import Fields, Record, as_row, place
from langchain_customeval.datasets.roles import choose
from langchain_customeval.failures import InputError

_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|average):?")
_PLACES_SHOWN = 5
_logger = logging.getLogger(__name__)


class Origin(Enum):
    """What records were read from, which decides what a value may stand for."""

    CELLS = auto()
    """A CSV file or a sheet, in which every value is text, even a list."""
    FRAME = auto()
    """A DataFrame, in which one missing value turns a column of integers into floats."""
    VALUES = auto()
    """Anything else."""


def build(
    name: str, records: Iterable[Record], named: Mapping[str, Named], origin: Origin
) -> Dataset:
    """Choose the records' columns, and make an example of each record that holds one."""
    cells = origin is Origin.CELLS
    places, rows, skipped = _gather(records)
    names = column_names(rows)
    if add_nested_columns(rows, dict.fromkeys(names), named_columns(named)):
        names = column_names(rows)
    form = format_of(names, rows)
    not_run = 0
    if form.is_ours:
        respell_own_columns(rows, names)
        not_run = take_not_run(rows)
        names = column_names(rows)
    if cells and form.is_ours:
        rows = [{key: unescape_formula(value) for key, value in row.items()} for row in rows]
    if cells:
        _parse_langsmith_records(rows, names)
    filled = {key for row in rows for key, value in row.items() if not is_blank(value)}
    columns = choose(names, named, form, empty=set(names) - filled)
    if cells and columns.input:
        places, rows, skipped = _without_notes(places, rows, columns)
    if origin is Origin.FRAME:  # the reader sees to the two columns that are compared
        _restore_integers(rows, set(names) - {columns.prediction, columns.reference})
    reader = ExampleReader(name, rows, columns, named, form, cells=cells)
    examples = reader.examples(places)
    _warn_of_skipped(name, skipped)
    is_experiment = form.has_run or reader.has_run_outputs
    error_columns = [
        column for column in names if is_experiment and normalised_name(column) == "error"
    ]
    dataset = Dataset(
        name,
        examples,
        reader.columns,
        langsmith=reader.langsmith,
        skipped=len(skipped),
        has_run_outputs=reader.has_run_outputs,
        error_column=error_columns[0] if error_columns else None,
        not_run=not_run,
    )
    if not form.is_ours:
        return dataset
    dataset = with_exact_records(dataset)
    has_other_ids = columns.id is not None or named.get("id") is False
    return dataset if has_other_ids else with_own_ids(dataset)


def _warn_of_skipped(name: str, skipped: list[int]) -> None:
    if not skipped:
        return
    shown = ", ".join(map(place, skipped[:_PLACES_SHOWN]))
    if len(skipped) > _PLACES_SHOWN:
        shown += f" and {len(skipped) - _PLACES_SHOWN} more"
    _logger.warning("%s: skipped %s, with nothing to run or grade.", name, shown)


def _restore_integers(rows: list[Fields], names: Iterable[str]) -> None:
    for name in names:
        values = whole_numbers([row.get(name) for row in rows])
        for row, value in zip(rows, values, strict=True):
            if value is not None:
                row[name] = value


def _gather(records: Iterable[Record]) -> tuple[list[int], list[Fields], list[int]]:
    """The rows' places, the rows, and the places of those that hold nothing."""
    places = []
    rows = []
    skipped = []
    spellings = Spellings()
    for number, record in records:
        for row in inner_rows(as_row(number, record)):
            if any(value is not None for value in row.values()):
                places.append(number)
                rows.append(spellings.respelled(row))
            else:
                skipped.append(number)
    if not rows:
        raise InputError("it holds no rows.")
    return places, rows, skipped


def _parse_langsmith_records(rows: list[Fields], names: list[str]) -> None:
    """The CSV of a LangSmith experiment holds each run's records as JSON."""
    by_snake_case = {snake_case(name): name for name in names}
    if not by_snake_case.keys() >= set(LANGSMITH_RECORDS):
        return
    columns = [by_snake_case[name] for name in LANGSMITH_RECORDS]
    # Beside an input in plain words, JSON is the text that was expected.
    if any(isinstance(parse_structure(row.get(by_snake_case["inputs"])), dict) for row in rows):
        for row in rows:
            row.update({name: parse_structure(row.get(name)) for name in columns})


def _without_notes(
    places: list[int], rows: list[Fields], columns: Columns
) -> tuple[list[int], list[Fields], list[int]]:
    """Sheets have rows of units, sums and notes, with nothing in the columns that are graded."""
    if _TOTAL.fullmatch(str(rows[-1].get(columns.input[0])).strip()):
        raise InputError(
            f"{place(places[-1])} looks like a row of totals, not an example. Delete it."
        )
    graded = [*columns.input, columns.prediction, columns.reference, columns.context]
    kept_places = []
    kept = []
    skipped = []
    for number, row in zip(places, rows, strict=True):
        if any(name and not is_blank(row.get(name)) for name in graded):
            kept_places.append(number)
            kept.append(row)
        else:
            skipped.append(number)
    if not kept:
        raise InputError("its input column is empty.")
    return kept_places, kept, skipped
