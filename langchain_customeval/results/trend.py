"""A metric over time."""

from dataclasses import asdict, dataclass
from datetime import datetime, tzinfo
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from langchain_customeval.failures import InputError
from langchain_customeval.reports import pages, traffic_tables
from langchain_customeval.stats.columns import Column, MetricSummary
from langchain_customeval.stats.intervals import Floats

Period = Literal["hour", "day"]


@dataclass(frozen=True)
class Trend:
    """A metric over time. It prints as a table.

    Attributes:
        key: The metric.
        by: "hour" or "day".
        periods: The start and the summary of each hour or day that has rows, in order.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> sum(summary.scored for start, summary in experiment.trend("exact_match").periods)
        2
    """

    key: str
    by: Period
    periods: list[tuple[datetime, MetricSummary]]

    def to_dict(self) -> dict[str, Any]:
        """Return the trend as JSON."""
        periods = [
            {"start": start.isoformat(), **asdict(summary)} for start, summary in self.periods
        ]
        return {"key": self.key, "by": self.by, "periods": periods}

    def __str__(self) -> str:
        return traffic_tables.trend(self.to_dict()).text()

    def _repr_html_(self) -> str:
        return pages.fragment([traffic_tables.trend(self.to_dict())])


def trend_of(column: Column, times: Floats, by: Period, zone: tzinfo | str) -> Trend:
    try:
        zone = ZoneInfo(zone) if isinstance(zone, str) else zone
    except (LookupError, ValueError):
        raise InputError(f"{zone!r} is not a time zone's name, such as 'Europe/Oslo'.") from None
    if by not in ("hour", "day"):
        raise InputError(f"A trend is by 'hour' or by 'day', not by {by!r}.")
    if np.isnan(times).any():
        raise InputError("Some rows have no time, as 0.1.0 stored none.")
    # By timestamp, since the hour that comes twice when clocks go back is two periods.
    members: dict[float, list[int]] = {}
    for position, time in enumerate(times.tolist()):
        start = datetime.fromtimestamp(time, zone).replace(minute=0, second=0, microsecond=0)
        if by == "day":
            start = start.replace(hour=0, fold=0)
        members.setdefault(start.timestamp(), []).append(position)
    periods = [
        (datetime.fromtimestamp(start, zone), column.where(np.array(rows)).summary())
        for start, rows in sorted(members.items())
    ]
    return Trend(column.key, by, periods)
