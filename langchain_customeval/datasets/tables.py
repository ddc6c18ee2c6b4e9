"""Records from CSV files and workbooks, in which the header is not always the first row."""

import csv
import datetime
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from langchain_customeval._support.records import listed
from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError

Record = tuple[int, Any]
"""A record and its line number or, negated, its position in a list."""
Recognise = Callable[[Sequence[str]], int]
"""Scores names by how much they look like a data set's columns."""
SURELY_COLUMNS = 2
"""The score of two usual names, or of one that the user gave."""
LARGEST_FILE = 2**30

_Line = tuple[int, list[str]]
_SAMPLE_LINES = 30
_LEAST_HEADER_WIDTH = 0.6  # as a share of the widest row
_COLUMN_NAME = re.compile(r"[^\W\d][^:]{0,60}")
_SEPARATORS = ",;\t|"
_logger = logging.getLogger(__name__)


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(sample: Sequence[_Line], recognise: Recognise) -> int:
    """The row that has the most usual names, or else the first that is about as wide as any."""
    scores = [recognise(cells) for _, cells in sample]
    best = scores.index(max(scores))
    if scores[best] >= SURELY_COLUMNS:
        return _first_header(sample, best)
    widths = [_count_filled(cells) for _, cells in sample]
    widest = max(widths)
    if widest == 1:
        return best
    first = sample[0][1]
    if len(first) == widest == widths[0] + 1 and not first[0].strip():
        return 0  # pandas gives its index no name
    least = max(2, _LEAST_HEADER_WIDTH * widest)
    wide_rows = [index for index, width in enumerate(widths) if width >= least]
    if scores[0] and len(first) == 1 and len(wide_rows) < len(sample) - 1:
        return 0  # one column, in which only some texts hold the separator
    return wide_rows[0]


def _first_header(sample: Sequence[_Line], best: int) -> int:
    """A data row may hold usual names by chance: a full row of names above it comes first."""
    width = _count_filled(sample[best][1])
    for index, (line, cells) in enumerate(sample[:best]):
        names = [cell.strip() for cell in cells if cell.strip()]
        has_index = len(cells) == len(names) + 1 and not cells[0].strip()  # as pandas writes it
        if len(names) + has_index < width or not all(map(_COLUMN_NAME.fullmatch, names)):
            continue
        # An empty line sets a title block apart from the table.
        line_breaks = sum(cell.count("\n") for _, row in sample[index:best] for cell in row)
        if sample[best][0] - line == best - index + line_breaks:
            return index
    return best


def _records(rows: Iterable[_Line], recognise: Recognise) -> Iterator[Record]:
    rows = (row for row in rows if "".join(row[1]).strip())
    if not (sample := list(islice(rows, _SAMPLE_LINES))):
        return
    start = _find_header(sample, recognise)
    header_line, header = sample[start]
    if start:
        _logger.info("The header is on line %d. The rows above it are passed over.", header_line)
    names = _column_names(header_line, header)
    unnamed = [index for index, name in enumerate(names) if not name]
    for line, cells in chain(sample[start + 1 :], rows):
        # Files that were joined, a header on every page, or the end of a table from a chat.
        if cells == header or cells == ["```"]:
            continue
        if len(cells) != len(names):
            cells = _fitted(line, cells, names)
        record = dict(zip(names, cells, strict=True))
        if unnamed:
            del record[""]
            record |= {
                f"column {index + 1}": cells[index] for index in unnamed if cells[index].strip()
            }
        yield line, record


def _column_names(line: int, header: list[str]) -> list[str]:
    names = [" ".join(cell.split()) for cell in header]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"line {line}: two columns are named {name!r}. Rename one.")
    return names


def _fitted(line: int, cells: list[str], names: list[str]) -> list[str]:
    """A row padded or trimmed to the header's width, unless it looks like a text without quotes."""
    has_extra_values = _count_filled(cells[len(names) :]) > 0
    is_stray_line = len(cells) == 1 and _count_filled(names) > 2
    if has_extra_values or is_stray_line:
        raise InputError(
            f"line {line} has {len(cells)} cells, and the header has {len(names)}. "
            "Put a text that holds the separator or a line break in double quotes."
        )
    return (cells + [""] * len(names))[: len(names)]


# CSV


class _Fit(NamedTuple):
    """How well a separator fits a file. The fields are compared in this order."""

    header_score: int = 0
    is_table: bool = False
    share_as_wide_as_header: float = 0.0
    has_spaces_after: bool = False


def read_csv(file: TextIO, recognise: Recognise) -> Iterator[Record]:
    """Read with the separator that gives usual names, and rows as wide as their header."""
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_FILE))
    fits = {separator: _fit(file, separator, recognise) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return _records(_csv_rows(file, best, spaced=fits[best].has_spaces_after), recognise)


def _fit(file: TextIO, separator: str, recognise: Recognise) -> _Fit:
    rows = _csv_rows(file, separator, strict=False)
    sample = list(islice((row for row in rows if _count_filled(row[1])), _SAMPLE_LINES))
    if not sample:
        return _Fit()
    start = _find_header(sample, recognise)
    _, header = sample[start]
    share = sum(len(cells) == len(header) for _, cells in sample[start:]) / len(sample)
    has_columns = len(header) > 1
    has_spaces = has_columns and all(cell.startswith(" ") for cell in header[1:] if cell)
    return _Fit(recognise(header), has_columns and share > 0.5, share, has_spaces)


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
) -> Iterator[_Line]:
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


# Workbooks


def read_workbook(path: Path, recognise: Recognise, sheet: str | None) -> Iterator[Record]:
    """Read the named sheet, or the only visible one that holds a data set."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"there is no sheet {sheet!r}, only {listed(book.sheet_names)}.")
            infos = book.sheets_metadata
            visible = [info.name for info in infos if info.visible == SheetVisibleEnum.Visible]
            sheets = {name: _sheet_rows(book, name) for name in ([sheet] if sheet else visible)}
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook ({error}).") from None
    return _records(_data_sheet(sheets, recognise), recognise)


def _sheet_rows(book: Any, name: str) -> list[_Line]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    # With the empty area, so that the line numbers are those that the user sees.
    rows = sheet.to_python(skip_empty_area=False)
    return [
        (line, [_cell_text(cell) for cell in cells])
        for line, cells in enumerate(rows, 1)
        if any(cell != "" for cell in cells)
    ]


def _cell_text(cell: object) -> str:
    """A cell as it would be in the sheet's CSV."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):  # a spreadsheet keeps 15 digits
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)


def _data_sheet(sheets: dict[str, list[_Line]], recognise: Recognise) -> list[_Line]:
    """The rows of the one sheet whose header looks most like a data set's."""
    scores = {}
    for name, rows in sheets.items():
        if rows:
            best = max(recognise(cells) for _, cells in rows[:_SAMPLE_LINES])
            scores[name] = min(best, SURELY_COLUMNS)  # more columns do not make it more the data
    names = [name for name, score in scores.items() if score == max(scores.values())]
    if len(names) > 1:
        raise InputError(
            f"the sheets {listed(names)} could each be the data. Name one, such as "
            f"{argument('sheet', names[0])}."
        )
    return sheets[names[0]] if names else []
