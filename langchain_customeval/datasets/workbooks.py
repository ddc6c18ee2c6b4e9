"""Records from spreadsheets."""

import datetime
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_customeval._support.records import listed
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.limits import check_unpacked
from langchain_customeval.datasets.records import SURELY_COLUMNS, Recognise, Record
from langchain_customeval.datasets.tables import SAMPLE_ROWS, TableRow, table_records
from langchain_customeval.failures import InputError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook


def read_workbook(path: Path, recognise: Recognise, sheet: str | None) -> Iterator[Record]:
    """Read the named sheet, or the only visible one that holds a data set."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: _sheet_rows(book, name) for name in _candidates(book, sheet)}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"it cannot be read as a workbook ({error}).") from None
    return table_records(_data_sheet(sheets, recognise), recognise)


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):  # the older .xls is not compressed
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))


def _candidates(book: "CalamineWorkbook", sheet: str | None) -> list[str]:
    from python_calamine import SheetVisibleEnum

    if sheet is None:
        return [
            info.name for info in book.sheets_metadata if info.visible == SheetVisibleEnum.Visible
        ]
    if sheet not in book.sheet_names:
        raise InputError(f"there is no sheet {sheet!r}, only {listed(book.sheet_names)}.")
    return [sheet]


def _sheet_rows(book: "CalamineWorkbook", name: str) -> list[TableRow]:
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


def _data_sheet(sheets: dict[str, list[TableRow]], recognise: Recognise) -> list[TableRow]:
    """The rows of the one sheet whose header looks most like a data set's."""
    scores = {}
    for name, rows in sheets.items():
        if rows:
            best = max(recognise(cells) for _, cells in rows[:SAMPLE_ROWS])
            scores[name] = min(best, SURELY_COLUMNS)  # more columns do not make it more the data
    names = [name for name, score in scores.items() if score == max(scores.values())]
    if len(names) > 1:
        raise InputError(
            f"the sheets {listed(names)} could each be the data. Name one with {argument('sheet')}."
        )
    return sheets[names[0]] if names else []
