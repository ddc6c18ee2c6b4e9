"""One metric over the rows of an experiment, and its summary."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_customeval.stats.intervals import UNBOUNDED, Bounds, Floats, Integers, mean_interval

Mask = NDArray[np.bool_]
SCORED, NOT_APPLICABLE, UNSCORED, CRASHED = range(4)


@dataclass(frozen=True)
class MetricSummary:
    """A metric's mean over its scored rows, with a 95% interval and every other row counted.

    Attributes:
        mean: Geometric for perplexity. None where no row was scored.
        reasons: The unscored rows, by error kind.
    """

    key: str
    mean: float | None
    low: float | None
    high: float | None
    scored: int
    unscored: int
    not_applicable: int
    reasons: dict[str, int]
    higher_is_better: bool | None
    geometric: bool


@dataclass(frozen=True)
class Column:
    """A value, a status and a group for each row.

    Attributes:
        groups: Rows with the same number may depend on each other. None where none do.
        kinds: The error kind of each unscored or crashed row.
        not_run: Rows that were planned and never run. They count as unscored.
    """

    key: str
    values: Floats
    status: Integers
    groups: Integers | None = None
    higher_is_better: bool | None = True
    declared_bounds: Bounds | None = None
    geometric: bool = False
    kinds: NDArray[Any] | None = field(default=None, repr=False)
    not_run: int = 0

    @classmethod
    def of(cls, key: str, scores: Any, **about: Any) -> "Column":
        """From plain scores, in which None is unscored."""
        values = np.array(scores, dtype=float)
        return cls(key, values, np.where(np.isnan(values), UNSCORED, SCORED), **about)

    @cached_property
    def scored(self) -> Mask:
        return np.asarray(self.status == SCORED)

    @cached_property
    def bounds(self) -> Bounds:
        """As declared. Otherwise 0 to 1 if every score lies there, or else open."""
        known = self.values[self.scored]
        return self.declared_bounds or (
            (0.0, 1.0) if np.all((known >= 0) & (known <= 1)) else UNBOUNDED
        )

    @property
    def bounded(self) -> bool:
        return all(map(math.isfinite, self.bounds))

    def where(self, rows: Integers) -> "Column":
        return replace(
            self,
            values=self.values[rows],
            status=self.status[rows],
            groups=None if self.groups is None else self.groups[rows],
            kinds=None if self.kinds is None else self.kinds[rows],
            declared_bounds=self.bounds,
            not_run=0,
        )

    def summary(self) -> MetricSummary:
        known = self.values[self.scored]
        groups = None if self.groups is None else self.groups[self.scored]
        ends: Any = (None, None, None)
        if len(known) and self.geometric:
            floor = math.log(self.bounds[0]) if self.bounds[0] > 0 else -math.inf
            logs = mean_interval(np.log(known), (floor, math.inf), groups)
            ends = [None if end is None or end > 700 else math.exp(end) for end in logs]
        elif len(known):
            ends = mean_interval(known, self.bounds, groups)
        failed = self.status >= UNSCORED
        reasons = Counter[str]([] if self.kinds is None else self.kinds[failed].tolist())
        reasons += Counter(not_evaluated=self.not_run)
        return MetricSummary(
            self.key,
            ends[0],
            ends[1],
            ends[2],
            scored=len(known),
            unscored=int(failed.sum()) + self.not_run,
            not_applicable=int(np.sum(self.status == NOT_APPLICABLE)),
            reasons=dict(reasons.most_common()),
            higher_is_better=self.higher_is_better,
            geometric=self.geometric,
        )

    def worst_first(self) -> Integers:
        """The scored rows that are not at the best possible score, the worst first."""
        if self.higher_is_better is None:
            return np.array([], dtype=int)
        best = self.bounds[1 if self.higher_is_better else 0]
        rows = np.flatnonzero(self.scored & (self.values != best))
        return rows[
            np.argsort(self.values[rows] * (1 if self.higher_is_better else -1), kind="stable")
        ]

    def histogram(self, bins: int = 10) -> list[tuple[float, float, int]]:
        """Each bin's ends and count. A pass rate has two bins."""
        known = self.values[self.scored]
        if not len(known):
            return []
        if self.bounds == (0, 1) and np.all((known == 0) | (known == 1)):
            return [(value, value, int(np.sum(known == value))) for value in (0.0, 1.0)]
        low, high = self.bounds if self.bounded else (known.min(), known.max())
        edges = np.unique((np.geomspace if self.geometric else np.linspace)(low, high, bins + 1))
        edges = np.array([low, high]) if len(edges) < 2 else edges
        if self.bounded:
            edges = edges.round(12)  # 0.3 belongs in the bin from 0.3, not from 0.30000000000000004
        counts, _ = np.histogram(known, edges)
        return list(zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True))
