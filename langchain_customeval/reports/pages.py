"""HTML pages. The viewer, the reports and notebooks share these templates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.messages.text import display_text
from langchain_customeval.reports import comparison_tables, formats, marks, tables
from langchain_customeval.reports.changed import ChangedExample
from langchain_customeval.reports.counts import WAITING_KINDS, counts_of
from langchain_customeval.reports.rows import RowView, list_texts
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import Json
from langchain_customeval.text.normalize import well_formed

if TYPE_CHECKING:
    import jinja2

REPORT_CHARACTERS = 30_000_000
"""A report takes no further row once it is this long. No text in it is ever cut."""
_TEMPLATES = resources.files(__package__) / "templates"


@dataclass(frozen=True)
class Section:
    """One list of a report: the numbers of its rows in order, and the metric that it is about."""

    title: str
    key: str | None
    numbers: list[int]


@cache
def asset(name: str) -> str:
    return (_TEMPLATES / name).read_text("utf-8")


def _place(value: float, low: float, high: float, size: float) -> float:
    """Where a value falls on an axis of `size` pixels."""
    return round(size * ((value - low) / (high - low) if high > low else 0.5), 1)


def _quality(score: float, metric: Metric) -> str:
    """The style of a score: "good" or "bad" by its half of the scale, where that is known."""
    if metric.bounds is None or metric.higher_is_better is None or metric.geometric:
        return ""
    middle = sum(metric.bounds) / 2
    if score == middle:
        return ""
    return "good" if (score > middle) == metric.higher_is_better else "bad"


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # the command line needs none

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        f=formats,
        marks=marks,
        tables=tables,
        comparison_tables=comparison_tables,
        place=_place,
        asset=asset,
        quality=_quality,
        counts_of=counts_of,
        list_texts=list_texts,
        waiting_kinds=WAITING_KINDS,
    )
    environment.filters.update(shown=display_text, line=formats.one_line, direction=marks.direction)
    return environment


def compile_templates() -> None:
    """Do now what would otherwise slow the first request for each page."""
    for file in _TEMPLATES.iterdir():
        if file.name.endswith(".html"):
            _environment().get_template(file.name)


def render(template: str, **values: Any) -> str:
    return well_formed(_environment().get_template(f"{template}.html").render(values))


def fragment(shown: Sequence[Table]) -> str:
    """Tables for a notebook, which brings its own style."""
    return render("fragment", shown=shown)


def _within(limit: int, parts: Iterable[str]) -> Iterator[str]:
    """The parts up to and including the one that reaches the limit."""
    for part in parts:
        yield part
        limit -= len(part)
        if limit <= 0:
            return


def report(
    overview: Json,
    histograms: Json,
    metrics: Sequence[Metric],
    slices: Sequence[Json],
    sections: Sequence[Section],
    rows: Iterable[Row],
) -> str:
    """An experiment with as many of the rows as fit, which come in order of importance."""
    is_running = overview["state"] == "running"
    included: dict[int, Row] = {}

    def render_row(row: Row) -> str:
        view = RowView(row, metrics, anchor=f"row-{row.number}-")
        html = render("report_row", view=view, metrics=metrics, is_running=is_running)
        row.recording = None  # The lists do not need it, and 1,000 traces could fill the memory.
        included[row.number] = row
        return html

    rendered = list(_within(REPORT_CHARACTERS, map(render_row, rows)))
    return render(
        "report",
        root=None,
        overview=overview,
        histograms=histograms,
        slices=slices,
        metrics={metric.key: metric for metric in metrics},
        sections=[
            (section, [included[number] for number in section.numbers if number in included])
            for section in sections
        ],
        rendered=rendered,
    )


def comparison_report(
    result: Json,
    metrics: tuple[Sequence[Metric], Sequence[Metric]],
    changed: Mapping[str, Iterable[ChangedExample]],
) -> str:
    """`metrics` are the baseline's and the candidate's, and `changed` is by feedback key."""

    def render_examples(place: int, key: str) -> Iterator[str]:
        metric = next(one for one in metrics[1] if one.key == key)
        for example in changed[key]:
            views = [
                RowView(row, own, anchor=f"{side}-{place}-{row.number}-")
                for side, row, own in zip(("old", "new"), example.contrast, metrics, strict=True)
            ]
            yield render("report_pair", example=example, metric=metric, result=result, views=views)

    share = REPORT_CHARACTERS // max(1, len(changed))
    rendered = {
        key: list(_within(share, render_examples(place, key))) for place, key in enumerate(changed)
    }
    return render("comparison_report", root=None, result=result, rendered=rendered)
