"""A metric over time, and its failures by cause."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from aiohttp import web

from langchain_customeval.analysis.failure_groups import (
    NOT_NAMED,
    FailureGroup,
    known_failure_groups,
)
from langchain_customeval.failures import InputError
from langchain_customeval.reports import traffic_tables
from langchain_customeval.reports.formats import moment
from langchain_customeval.reports.points import Point
from langchain_customeval.reports.table import Table
from langchain_customeval.results.experiment import TRAFFIC, Selection
from langchain_customeval.results.overview import lines_of
from langchain_customeval.results.trend import Period
from langchain_customeval.smith.traffic import follow_traffic
from langchain_customeval.stats.columns import MetricSummary
from langchain_customeval.viewer.metadata import PREFIX, Split
from langchain_customeval.viewer.row_query import selection
from langchain_customeval.viewer.visit import Visit

WINDOWS = {"1": "the last day", "7": "the last 7 days", "30": "the last 30 days", "": "all time"}
_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}
_BY_HOUR_UP_TO = timedelta(days=2)
_ROWS_PER_GROUP = 3
_MOST_LINES = 6


@dataclass(frozen=True)
class TrendChart:
    """`lines` and `tables` are by a column's value, or have one entry "" for all rows.

    Attributes:
        ends: The first and the last period, in words.
        more: How many rarer values are not drawn.
    """

    by: Period
    lines: dict[str, list[Point]]
    tables: dict[str, Table]
    ends: tuple[str, str]
    more: int


def show(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    grid = experiment._grid
    if not grid.metrics:
        raise InputError(f"{experiment.name} has no scores yet.")
    key = visit.text("key") or next(iter(grid.metrics))
    query = visit.row_query()
    rows = selection(experiment, visit.site.select(experiment, query))
    groups = known_failure_groups(rows, key)
    column = visit.text("split")
    split = Split.of([rows], column) if column else None
    listed = [
        (
            group,
            list(experiment.rows(group.rows.numbers[:_ROWS_PER_GROUP], traces=False)),
            _counts(group, split) if split else {},
        )
        for group in groups.groups
    ]
    lines = lines_of(experiment)
    is_traffic = TRAFFIC in experiment.metadata
    return visit.render(
        "traffic",
        project=grid.project,
        is_traffic=is_traffic,
        query=query,
        keys=list(grid.metrics),
        key=key,
        metric=grid.metric(key),
        trend=_chart(visit, rows, key) if is_traffic and len(rows) else None,
        groups=groups,
        listed=listed,
        not_named=NOT_NAMED,
        lines=lines,
        metadata=visit.metadata_menu([experiment], lines),
        split=split and split.by_metric([key], visit.link),
    )


def _counts(group: FailureGroup, split: Split) -> dict[str, int]:
    """How many of the group's rows have each value."""
    return {
        value: int(np.isin(group.rows.positions, part.positions).sum())
        for value, [part] in split.parts.items()
    }


def _chart(visit: Visit, rows: Selection, key: str) -> TrendChart:
    is_short = np.ptp(rows.grid.times[rows.positions]) <= _BY_HOUR_UP_TO.total_seconds()
    asked = visit.text("by")
    by: Period = "hour" if asked == "hour" or (is_short and asked != "day") else "day"
    column = visit.text("split")
    split = Split.of([rows], column, _MOST_LINES) if column else Split("", {"": [rows]}, 0)
    trends = {value: part.trend(key, by) for value, [part] in split.parts.items()}
    first = min(trend.periods[0][0] for trend in trends.values())
    last = max(trend.periods[-1][0] for trend in trends.values())

    def point(value: str, start: datetime, summary: MetricSummary) -> Point:
        window = {"since": start.isoformat(), "until": (start + _LENGTHS[by]).isoformat()}
        query = visit.link(**window, **{PREFIX + column: value}, key=key, sort=key, split="")
        link = f"{visit.site.root}/e/{rows.experiment.id}{query}"
        x = (start - first) / (last - first) if last > first else 0.5
        name = f"{value} {moment(start.isoformat())}".strip()
        return Point.of(vars(summary), name=name, x=x, link=link)

    lines = {
        value: [point(value, *period) for period in trend.periods if period[1].mean is not None]
        for value, trend in trends.items()
    }
    tables = {value: traffic_tables.trend(trend.to_dict()) for value, trend in trends.items()}
    layout = "%Y-%m-%d" if by == "day" else "%Y-%m-%d %H:%M"
    return TrendChart(
        by, lines, tables, (first.strftime(layout), last.strftime(layout)), split.more
    )


def load(visit: Visit) -> web.Response:
    """Show a tracing project's scored calls, as they are now."""
    store = visit.site.store
    project = store.projects.get(visit.path["project"])
    days = visit.form.get("days", "")
    if days not in WINDOWS:
        raise InputError(f"Choose one of: {', '.join(WINDOWS.values())}.")
    start = (datetime.now(UTC) - timedelta(days=int(days))).replace(microsecond=0) if days else None
    copy = follow_traffic(store, project.name, start)
    window = {"since": f"{start:%Y-%m-%dT%H:%M:%S}"} if start else {}
    return visit.redirect(f"/e/{copy.id}/traffic", **window)
