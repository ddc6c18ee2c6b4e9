"""Records from CSV files, with any of the usual separators."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TextIO

from langchain_customeval.datasets.limits import LARGEST_FILE
from langchain_customeval.datasets.records import Recognise, Record
from langchain_customeval.datasets.tables import (
    SAMPLE_ROWS,
    TableRow,
    count_filled,
    find_header,
    table_records,
)
from langchain_customeval.failures import InputError

_SEPARATORS = ",;\t|"


class _Fit(NamedTuple):
    """How well a separator fits a file. The fields are compared in this order."""

    header_score: int = 0
    is_table: bool = False
    share_as_wide_as_header: float = 0.0


class _Trial(NamedTuple):
    separator: str
    fit: _Fit
    has_spaces_after: bool = False


def read_csv(file: TextIO, recognise: Recognise) -> Iterator[Record]:
    """Read with the separator that gives usual names, and rows as wide as their header."""
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_FILE))
    trials = [_try_separator(file, separator, recognise) for separator in _SEPARATORS]
    best = max(trials, key=lambda trial: trial.fit)
    return table_records(_csv_rows(file, best.separator, spaced=best.has_spaces_after), recognise)


def _try_separator(file: TextIO, separator: str, recognise: Recognise) -> _Trial:
    rows = _csv_rows(file, separator, strict=False)
    filled_rows = ((line, cells) for line, cells in rows if count_filled(cells))
    sample = list(islice(filled_rows, SAMPLE_ROWS))
    if not sample:
        return _Trial(separator, _Fit())
    start = find_header(sample, recognise)
    _, header = sample[start]
    share = sum(len(cells) == len(header) for _, cells in sample[start:]) / len(sample)
    has_columns = len(header) > 1
    has_spaces = has_columns and all(cell.startswith(" ") for cell in header[1:] if cell)
    return _Trial(
        separator, _Fit(recognise(header), has_columns and share > 0.5, share), has_spaces
    )


def _swallows_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether each line of a row would be a whole row, were its quotes ordinary characters."""
    lines = [line for line in separator.join(cells).split("\n") if line.strip()]
    if len(cells) < 2 or any(line.count(separator) != len(cells) - 1 for line in lines):
        return False
    if separator == "\t":
        return len(lines) > 1 and not any(line.startswith("\t") for line in lines[1:])
    # Prose and code have commas and semicolons too, but before a space or at a line's end.
    is_prose = any(f"{separator} " in f"{line} " for line in lines[1:-1])
    return len(lines) > 2 and not is_prose and f"{separator} " not in lines[-1]


def _csv_rows(
    file: TextIO, separator: str, *, spaced: bool = False, strict: bool = True
) -> Iterator[TableRow]:
    file.seek(0)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=spaced, strict=strict)
    line = 1
    try:
        for cells in reader:
            if strict and reader.line_num > line and _swallows_rows(cells, separator):
                raise InputError(
                    f"line {line}: a double quote opens a text that runs to line "
                    f"{reader.line_num}, over lines that look like rows. Put a text that has "
                    'quotes in quotes and double its own (""), or save the data as JSONL or xlsx.'
                )
            if not (line == 1 and re.fullmatch(r"sep=.?", "".join(cells))):  # Excel's hint
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line}: a double quote is not closed, or not doubled inside a text ({error})."
        ) from None
