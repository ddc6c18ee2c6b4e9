"""HTML pages. The viewer, the reports and notebooks share these templates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

from langchain_customeval.core.metadata import value_texts
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.messages.text import display_text
from langchain_customeval.reports import comparison_tables, formats, marks, tables
from langchain_customeval.reports.changed import LISTS, UNDIRECTED_LISTS, ChangedExample, Setups
from langchain_customeval.reports.counts import WAITING_KINDS, counts_of
from langchain_customeval.reports.lines import Lines
from langchain_customeval.reports.rows import RowView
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


@dataclass(frozen=True)
class ExampleList:
    """One of a comparison's `LISTS` for a metric: how long it is, and its first examples."""

    metric: Metric
    kind: str
    count: int
    examples: Iterable[ChangedExample]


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


def _fails(metric: Metric, row: Row) -> bool:
    score = row.score(metric.key).score
    return score is not None and _quality(score, metric) == "bad"


def _list_titles(metric: Metric) -> dict[str, str]:
    return UNDIRECTED_LISTS if metric.higher_is_better is None else LISTS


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
        list_titles=_list_titles,
        value_texts=value_texts,
        waiting_kinds=WAITING_KINDS,
    )
    environment.filters.update(
        shown=display_text,
        line=formats.one_line,
        direction=marks.direction,
        line_of=lambda row, lines, metric: lines.of(row, metric),
    )
    environment.tests.update(fails=_fails)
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
    slices: Sequence[Table],
    sections: Sequence[Section],
    *,
    lines: Lines,
    in_full: Iterable[Row],
    first_rows: Callable[[Section], Iterable[Row]],
) -> str:
    """An experiment, with as many rows as fit of `in_full`, which come in order of importance.

    Args:
        first_rows: Gives the rows that a section lists, whether or not they show in full.
    """
    is_running = overview["state"] == "running"
    included = set()

    def render_row(row: Row) -> str:
        included.add(row.number)
        view = RowView(row, metrics, anchor=f"row-{row.number}-")
        return render("report_row", view=view, lines=lines, metrics=metrics, is_running=is_running)

    rendered = list(_within(REPORT_CHARACTERS, map(render_row, in_full)))
    return render(
        "report",
        root=None,
        overview=overview,
        histograms=histograms,
        slices=slices,
        metrics={metric.key: metric for metric in metrics},
        sections=sections,
        first_rows=first_rows,
        lines=lines,
        included=included,
        rendered=rendered,
    )


def comparison_report(
    result: Json,
    setups: Setups,
    metrics: tuple[Sequence[Metric], Sequence[Metric]],
    lists: Sequence[ExampleList],
    lines: Lines,
) -> str:
    """`metrics` are the baseline's and the candidate's."""

    def render_examples(place: int, listed: ExampleList) -> Iterator[str]:
        for example in listed.examples:
            sides = zip(("baseline", "candidate"), (example.old, example.new), metrics, strict=True)
            views = {
                side: RowView(row, own, anchor=f"{side}-{place}-{row.number}-")
                for side, row, own in sides
                if row is not None
            }
            yield render(
                "report_pair",
                example=example,
                listed=listed,
                result=result,
                views=views,
                lines=lines,
            )

    share = REPORT_CHARACTERS // max(1, len(lists))
    rendered = [
        (listed, list(_within(share, render_examples(place, listed))))
        for place, listed in enumerate(lists)
    ]
    return render("comparison_report", root=None, result=result, setups=setups, rendered=rendered)
