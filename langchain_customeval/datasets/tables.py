"""Records from rows of cells, in which the header is not always the first row."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from langchain_customeval.datasets.records import SURELY_COLUMNS, Recognise, Record
from langchain_customeval.failures import InputError

TableRow = tuple[int, list[str]]
"""A row's line number and its cells."""
SAMPLE_ROWS = 30
"""How many of the first rows are searched for the header."""
_LEAST_HEADER_WIDTH = 0.6  # as a share of the widest row
_COLUMN_NAME = re.compile(r"[^\W\d][^:]{0,60}")
_logger = logging.getLogger(__name__)


def count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(sample: Sequence[TableRow], recognise: Recognise) -> int:
    """The row that has the most usual names, or else the first that is about as wide as any."""
    scores = [recognise(cells) for _, cells in sample]
    best = scores.index(max(scores))
    if scores[best] >= SURELY_COLUMNS:
        return _first_header(sample, best)
    widths = [count_filled(cells) for _, cells in sample]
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


def _first_header(sample: Sequence[TableRow], best: int) -> int:
    """A data row may hold usual names by chance: a full row of names above it comes first."""
    width = count_filled(sample[best][1])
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


def table_records(rows: Iterable[TableRow], recognise: Recognise) -> Iterator[Record]:
    rows = (row for row in rows if "".join(row[1]).strip())
    if not (sample := list(islice(rows, SAMPLE_ROWS))):
        return
    start = find_header(sample, recognise)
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
    has_extra_values = count_filled(cells[len(names) :]) > 0
    is_stray_line = len(cells) == 1 and count_filled(names) > 2
    if has_extra_values or is_stray_line:
        raise InputError(
            f"line {line} has {len(cells)} cells, and the header has {len(names)}. "
            "Put a text that holds the separator or a line break in double quotes."
        )
    return (cells + [""] * len(names))[: len(names)]
