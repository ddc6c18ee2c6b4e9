"""One table, for a terminal, a pull request or a page."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rich import box
from rich.console import Console, Group
from rich.table import Table as RichTable
from rich.text import Text

from langchain_customeval.reports.formats import one_line

_COLOURS = {"pass": "green", "better": "green", "fail": "bold red", "inconclusive": "yellow"}
_WIDTH = 110


@dataclass(frozen=True)
class Table:
    """A title, cells and notes.

    Attributes:
        figures: How many columns, after the first, hold numbers.
        tones: For a page: "better" or "worse" for some cells, by their row and column.
        links: For a page: an address for each row's first cell.
    """

    title: str = ""
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    figures: int = 0
    tones: Mapping[tuple[int, int], str] = field(default_factory=dict)
    links: Sequence[str] = ()

    def is_figure(self, column: int) -> bool:
        return 0 < column <= self.figures

    def __rich__(self) -> Group:
        grid = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column, header in enumerate(self.headers):
            figure = self.is_figure(column)
            grid.add_column(
                Text(header), justify="right" if figure else "left", no_wrap=figure, overflow="fold"
            )
        for row in self.rows:
            cells = zip(self.headers, map(one_line, row), strict=True)
            grid.add_row(
                *(
                    Text(cell, _COLOURS.get(cell, "") if header == "verdict" else "")
                    for header, cell in cells
                )
            )
        title = [Text(one_line(self.title), "bold")] if self.title else []
        return Group(
            *title, *([grid] if self.rows else []), *(Text(one_line(n)) for n in self.notes)
        )

    def text(self) -> str:
        page = io.StringIO()
        Console(file=page, width=_WIDTH, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in page.getvalue().splitlines())

    def markdown(self) -> str:
        rule = ["--:" if self.is_figure(column) else "---" for column in range(len(self.headers))]
        lines = [self.headers, rule, *([_escaped(cell) for cell in row] for row in self.rows)]
        parts = [
            f"**{_escaped(self.title)}**" if self.title else "",
            "\n".join(f"| {' | '.join(line)} |" for line in lines) if self.rows else "",
            "\n".join(f"- {_escaped(note)}" for note in self.notes),
        ]
        return "\n\n".join(filter(None, parts))


def _escaped(text: str) -> str:
    """Text stays text: no markup, no link, and no mention that would notify someone."""
    escaped = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return re.sub(r"(@|#(?=\d)|:(?=//)|www(?=\.))", "\\1\u200b", escaped)
