"""Which of an experiment's rows a page shows, and in what order."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from langchain_customeval.analysis.failure_groups import known_failure_groups
from langchain_customeval.failures import InputError
from langchain_customeval.reports.counts import WAITING_KINDS
from langchain_customeval.results.experiment import Experiment, Selection
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.repeats import Repeats
from langchain_customeval.results.search import search
from langchain_customeval.stats.columns import UNSCORED, Mask, label_name
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.reliability import is_pass_or_fail
from langchain_customeval.viewer.metadata import Where, rows_where

BY_TIME = ":time"
"""As `sort`, in place of a metric's key."""


class RowQuery(NamedTuple):
    """The parameters of a list of rows, as they were typed. An empty one selects everything.

    Attributes:
        q: A text to search for.
        key: The metric that the next five are about. Without one, any metric may match.
        min, max: Limits on the score. As in `where`, a crash counts as the worst one.
        show: "scored", "unscored", "waiting", "flaky", or an error kind.
        cause: The name of a failure group.
        since, until: ISO times, in UTC unless they say otherwise.
        order: "asc" or "desc". By default the worst come first.
    """

    q: str
    key: str
    min: str
    max: str
    show: str
    label: str
    cause: str
    since: str
    until: str
    sort: str
    order: str
    where: Where

    @property
    def is_about_scores(self) -> bool:
        return any((self.min, self.max, self.show, self.label))

    @property
    def is_filter(self) -> bool:
        others = (self.q.strip(), self.cause, self.since, self.until, self.where)
        return self.is_about_scores or any(others)

    def in_words(self) -> str:
        metric = self.key or "a metric"
        parts = [
            self.q.strip() and f"a text holds “{self.q}”",
            self.min and f"{metric} is at least {self.min}",
            self.max and f"{metric} is at most {self.max}",
            self.show and f"{metric} is {self.show}",
            self.label and f"{metric} is “{self.label}”",
            self.cause and f"{metric} failed for “{self.cause}”",
            self.since and f"the time is from {self.since}",
            self.until and f"the time is before {self.until}",
            *(f"{name} is {value}" for name, value in self.where),
        ]
        return "where " + " and ".join(filter(None, parts))


def read_number(name: str, text: str) -> float | None:
    """A query parameter as a number. None where it is empty."""
    try:
        number = float(text) if text else None
    except ValueError:
        number = math.nan
    if number is not None and not math.isfinite(number):
        raise InputError(f"{name} must be a number, not {text!r}.")
    return number


def _seconds(name: str, text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{name} must be a time such as 2027-01-31T09:00, not {text!r}.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def select(experiment: Experiment, query: RowQuery) -> Integers:
    """The numbers of the rows that match."""
    grid = experiment._grid
    keys = [query.key] if query.key else list(grid.metrics)
    kept = np.ones(len(grid.numbers), dtype=bool)
    if query.where:
        kept &= np.isin(grid.numbers, rows_where(experiment, query.where).numbers)
    if query.q.strip():
        found = search(experiment.store, grid.project, query.q)
        if query.q.strip() in grid.examples:
            found += grid.repeats_of(query.q.strip())
        kept &= np.isin(grid.numbers, found)
    if query.is_about_scores:
        is_running = experiment.state == "running"
        matches = np.zeros(len(kept), dtype=bool)
        for key in keys:
            matches |= _matching(grid, key, query, is_running=is_running)
        kept &= matches
    if query.cause:
        rows = Selection(experiment)
        groups = [group for key in keys for group in known_failure_groups(rows, key).groups]
        named = [group.rows.numbers for group in groups if group.name == query.cause]
        kept &= np.isin(grid.numbers, [number for numbers in named for number in numbers])
    if query.since:
        kept &= grid.times >= _seconds("since", query.since)
    if query.until:
        kept &= grid.times < _seconds("until", query.until)
    order = _order(grid, query)
    return grid.numbers[order[kept[order]]]


def selection(experiment: Experiment, numbers: Integers) -> Selection:
    everything = Selection(experiment)
    return everything.only(np.isin(everything.grid.numbers, numbers))


def _order(grid: Grid, query: RowQuery) -> Integers:
    if not query.sort:
        return np.arange(len(grid.numbers))
    if query.sort == BY_TIME:
        return np.argsort(-grid.times if query.order == "desc" else grid.times, kind="stable")
    column = grid.column(query.sort)
    is_descending = query.order == "desc" if query.order else column.higher_is_better is False
    return column.in_order(descending=is_descending)


def _matching(grid: Grid, key: str, query: RowQuery, *, is_running: bool) -> Mask:
    column = grid.column(key)
    kept = np.ones(len(column.values), dtype=bool)
    if (least := read_number("min", query.min)) is not None:
        kept &= column.counted_values >= least
    if (most := read_number("max", query.max)) is not None:
        kept &= column.counted_values <= most
    if query.label:
        labels = column.labels if column.labels is not None else [None] * len(kept)
        kept &= np.array(
            [label is not None and label_name(label) == query.label for label in labels], bool
        )
    if query.show == "flaky":
        flaky = Repeats(grid, key).flaky() if is_pass_or_fail(column) else []
        kept &= np.isin(grid.numbers, [number for example in flaky for number in example.rows])
    elif query.show == "scored":
        kept &= column.scored | column.label_only
    elif query.show:
        assert column.kinds is not None
        is_waiting = np.isin(column.kinds, WAITING_KINDS) & is_running
        by_name = {"waiting": is_waiting, "unscored": ~is_waiting}
        kept &= (column.status >= UNSCORED) & by_name.get(query.show, column.kinds == query.show)
    return kept
