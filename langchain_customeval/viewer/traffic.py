"""A metric over time, and its failures by cause."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlencode

import numpy as np
from aiohttp import web

from langchain_customeval.analysis.failure_groups import NOT_NAMED, known_failure_groups
from langchain_customeval.failures import InputError
from langchain_customeval.reports import traffic_tables
from langchain_customeval.reports.formats import moment
from langchain_customeval.reports.points import Point
from langchain_customeval.reports.table import Table
from langchain_customeval.results.experiment import TRAFFIC, Selection
from langchain_customeval.results.trend import Period
from langchain_customeval.smith.traffic import load_traffic
from langchain_customeval.viewer.visit import Visit

WINDOWS = {"1": "the last day", "7": "the last 7 days", "30": "the last 30 days", "": "all time"}
_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}
_BY_HOUR_UP_TO = timedelta(days=2)
_ROWS_PER_GROUP = 3


@dataclass(frozen=True)
class TrendChart:
    """`ends` are the first and the last period, in words."""

    by: Period
    points: list[Point]
    ends: tuple[str, str]
    table: Table


def show(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    rows = Selection(experiment)
    grid = rows.grid
    if not grid.metrics:
        raise InputError(f"{experiment.name} has no scores yet.")
    key = visit.text("key") or next(iter(grid.metrics))
    groups = known_failure_groups(rows, key)
    listed = [
        (group, list(experiment.rows(group.rows.numbers[:_ROWS_PER_GROUP], traces=False)))
        for group in groups.groups
    ]
    return visit.render(
        "traffic",
        project=grid.project,
        keys=list(grid.metrics),
        key=key,
        metric=grid.metric(key),
        trend=_chart(visit, rows, key) if TRAFFIC in experiment.metadata else None,
        groups=groups,
        listed=listed,
        not_named=NOT_NAMED,
    )


def _chart(visit: Visit, rows: Selection, key: str) -> TrendChart:
    is_short = np.ptp(rows.grid.times) <= _BY_HOUR_UP_TO.total_seconds()
    asked = visit.text("by")
    by: Period = "hour" if asked == "hour" or (is_short and asked != "day") else "day"
    trend = rows.trend(key, by)
    first = trend.periods[0][0]
    last = trend.periods[-1][0]
    points = []
    for start, summary in trend.periods:
        if summary.mean is None:
            continue
        window = {"since": start.isoformat(), "until": (start + _LENGTHS[by]).isoformat()}
        query = urlencode({**window, "key": key, "sort": key})
        link = f"{visit.site.root}/e/{rows.experiment.id}?{query}"
        x = (start - first) / (last - first) if last > first else 0.5
        points.append(Point.of(vars(summary), name=moment(start.isoformat()), x=x, link=link))
    layout = "%Y-%m-%d" if by == "day" else "%Y-%m-%d %H:%M"
    ends = first.strftime(layout), last.strftime(layout)
    return TrendChart(by, points, ends, traffic_tables.trend(trend.to_dict()))


def load(visit: Visit) -> web.Response:
    """Make an experiment of a tracing project's scored calls."""
    store = visit.site.store
    project = store.projects.get(visit.path["project"])
    days = visit.form.get("days", "")
    if days not in WINDOWS:
        raise InputError(f"Choose one of: {', '.join(WINDOWS.values())}.")
    since = timedelta(days=int(days)) if days else None
    made = load_traffic(project.name, since=since, store=store.folder)
    return visit.redirect(f"/e/{made.id}/traffic")
