"""One metric over the rows of an experiment, and its summary."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from langchain_customeval.stats.intervals import UNBOUNDED, Bounds, Floats, Integers, mean_interval
from langchain_customeval.stats.scale import LARGEST_EXPONENT, SLACK, OrientedScale
from langchain_customeval.stats.sequential import Draws

Mask = NDArray[np.bool_]
SCORED, NOT_APPLICABLE, UNSCORED, CRASHED = range(4)
"""A row's status. The order matters: `status >= UNSCORED` means that a score is missing."""
FROM_ZERO = (0.0, math.inf)
_LABELS_COUNTED = 10


def label_name(stored: str) -> str:
    """A label that is kept as JSON, without the quotes of a string."""
    label = json.loads(stored)
    return label if isinstance(label, str) else stored


@dataclass(frozen=True)
class MetricSummary:
    """A metric's mean with its 95% interval, and a count of each kind of row.

    Attributes:
        key: The metric.
        mean: Over the scored rows and, where `crashes_count`, the crashed ones as the worst
            score. None where no row was scored.
        low: The lower end of the interval. None where there are too few rows to tell.
        high: The upper end.
        scored: How many rows have a score.
        unscored: How many should have one and do not, including those that were never run.
        not_applicable: How many the metric does not apply to.
        reasons: The unscored rows, by error kind.
        higher_is_better: None where the direction is unknown.
        geometric: Whether the mean is geometric, as that of perplexity is.
        crashed: The unscored rows on which the application gave no output.
        crashes_count: Whether the metric has a worst score for those to count as.
        label_only: The rows among `not_applicable` that have a label and no number.
        labels: How many of those rows have each label, for the 10 commonest.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> metric = experiment.summary()["exact_match"]
        >>> metric.mean, round(metric.low, 2), round(metric.high, 2), metric.scored
        (0.5, 0.01, 0.99, 2)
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
    crashed: int = 0
    crashes_count: bool = False
    label_only: int = 0
    labels: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    """A value, a status and a group for each row.

    Attributes:
        groups: Rows with the same number may depend on each other. None where none do.
        kinds: The error kind of each unscored or crashed row.
        not_run: Rows that were planned and never run. They count as unscored.
        labels: The label of each row that has one and no number, and None for the others.
        is_rule: Whether each score short of the best is a breach, which no margin allows.
        rule_rows: The rows for which that holds, where it does not for all.
        is_boolean: Whether the scores are known to be True and False, and not counts.
        is_estimate: Whether the values are only each row's share in a figure such as a precision.
        is_of_a_class: Whether that figure is about one class, and so is gated as a slice is.
        draws: Set where the rows are a random sample, from a run that stopped early.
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
    labels: NDArray[Any] | None = field(default=None, repr=False)
    is_rule: bool = False
    rule_rows: Mask | None = field(default=None, repr=False)
    is_boolean: bool = False
    is_estimate: bool = False
    is_of_a_class: bool = False
    draws: Draws | None = field(default=None, repr=False)

    @classmethod
    def of(cls, key: str, scores: ArrayLike | Sequence[object], **about: Any) -> "Column":
        """From plain scores, in which None is unscored."""
        values = np.array(scores, dtype=float)
        return cls(key, values, np.where(np.isnan(values), UNSCORED, SCORED), **about)

    @cached_property
    def scored(self) -> Mask:
        return np.asarray(self.status == SCORED)

    @cached_property
    def bounds(self) -> Bounds:
        """As declared. Otherwise 0 to 1 for passes and fails, and no ceiling for other values.

        Where more is better and no score is negative, 0 is the worst, in whatever unit.
        """
        if self.declared_bounds:
            return self.declared_bounds
        known = self.values[self.scored]
        if np.all((known == 0) | (known == 1)):
            return (0.0, 1.0)
        return FROM_ZERO if self.higher_is_better and known.min() >= 0 else UNBOUNDED

    @property
    def crashed(self) -> Mask:
        return np.asarray(self.status == CRASHED)

    @property
    def label_only(self) -> Mask:
        if self.labels is None:
            return np.zeros(len(self.status), dtype=bool)
        return np.asarray(np.not_equal(self.labels, np.array(None)), dtype=bool)

    @property
    def labellable(self) -> Mask:
        """The rows that a person could give a verdict on."""
        return ~np.isin(self.status, (NOT_APPLICABLE, CRASHED))

    @property
    def known_bounds(self) -> Bounds:
        """Zeros, where less is better, may as well be a cost or a count with no worst value."""
        is_all_zero = not np.any(self.values[self.scored])
        return UNBOUNDED if self.may_be_a_count and is_all_zero else self.bounds

    @property
    def may_be_a_count(self) -> bool:
        """Zeros and ones so far, where less is better, do not rule out a row with 300."""
        return not self.is_declared and self.higher_is_better is False

    @property
    def is_declared(self) -> bool:
        """Whether its bounds hold for rows that have not been seen."""
        return self.declared_bounds is not None or self.is_boolean

    @property
    def ruled(self) -> Mask:
        """The rows on which it is a rule."""
        return np.full(len(self.status), self.is_rule) if self.rule_rows is None else self.rule_rows

    @property
    def has_rule(self) -> bool:
        return self.is_rule or self.rule_rows is not None

    @cached_property
    def scale(self) -> OrientedScale:
        return OrientedScale(self.known_bounds, self.higher_is_better, self.geometric)

    @property
    def crashes_count(self) -> bool:
        """Whether there is a worst score for a crash to count as."""
        return self.higher_is_better is not None and math.isfinite(self.scale.worst)

    @property
    def counted(self) -> Mask:
        """The rows that the mean is over."""
        return self.scored | self.crashed if self.crashes_count else self.scored

    @property
    def counted_values(self) -> Floats:
        worst = self.bounds[0 if self.higher_is_better else 1]
        return np.where(self.crashed, worst, self.values) if self.crashes_count else self.values

    @property
    def breached(self) -> Mask:
        """The rows whose score is short of the best, where that is a rule."""
        return (
            self.ruled & self.scored & (self.scale.oriented(self.values) < self.scale.clean - SLACK)
        )

    @property
    def is_clean(self) -> bool:
        """For a rule: whether every row that it applies to is seen to keep it."""
        return not (self.breached.any() or np.any(self.status[self.ruled] >= UNSCORED))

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
            labels=None if self.labels is None else self.labels[rows],
            rule_rows=None if self.rule_rows is None else self.rule_rows[rows],
            declared_bounds=self.bounds,
            not_run=0,
            draws=None,
        )

    def summary(self) -> MetricSummary:
        mean, low, high = self._mean_with_interval()
        failed = self.status >= UNSCORED
        reasons = Counter[str]([] if self.kinds is None else self.kinds[failed].tolist())
        reasons += Counter(not_evaluated=self.not_run)
        return MetricSummary(
            self.key,
            mean,
            low,
            high,
            scored=int(self.scored.sum()),
            unscored=int(failed.sum()) + self.not_run,
            not_applicable=int(np.sum(self.status == NOT_APPLICABLE)),
            reasons=dict(reasons.most_common()),
            higher_is_better=self.higher_is_better,
            geometric=self.geometric,
            crashed=int(self.crashed.sum()),
            crashes_count=self.crashes_count,
            label_only=int(self.label_only.sum()),
            labels=self._label_counts(),
        )

    def _mean_with_interval(self) -> tuple[float | None, float | None, float | None]:
        if not self.scored.any():
            return None, None, None
        counted = self.counted
        values = self.counted_values[counted]
        groups = None if self.groups is None else self.groups[counted]
        if self.geometric:
            floor = math.log(self.bounds[0]) if self.bounds[0] > 0 else -math.inf
            logs = mean_interval(np.log(values), (floor, math.inf), groups)
            return _exp(logs.mean), _exp(logs.low), _exp(logs.high)
        mean, low, high = mean_interval(values, self.bounds, groups)
        if self.bounds == FROM_ZERO and self.higher_is_better and low:
            # Allow for the rare 0 that a sample of high scores may have missed.
            low = min(low, mean_interval(values, (0, values.max()), groups).low or 0.0)
        return mean, low, high

    def _label_counts(self) -> dict[str, int]:
        if self.labels is None:
            return {}
        counts = Counter(self.labels[self.label_only].tolist()).most_common(_LABELS_COUNTED)
        return {label_name(stored): count for stored, count in counts}

    def worst_first(self) -> Integers:
        """The scored rows that are not at the best possible score, the worst first."""
        if self.higher_is_better is None:
            return np.array([], dtype=int)
        best = self.bounds[1 if self.higher_is_better else 0]
        rows = np.flatnonzero(self.scored & (self.values != best))
        return rows[np.argsort(self.scale.sign * self.values[rows], kind="stable")]

    def in_order(self, *, descending: bool) -> Integers:
        """All rows by their scores. A crash counts as the worst, and rows without one come last."""
        worst = math.inf if self.higher_is_better is False else -math.inf
        values = np.where(self.crashed, worst, self.values)
        return np.argsort(-values if descending else values, kind="stable")

    def histogram(self, bins: int = 10) -> list[tuple[float, float, int]]:
        """Each bin's ends and count. A pass rate, or a scale such as 1 to 5, has one a score."""
        known = self.values[self.scored]
        if not len(known):
            return []
        low, high = self.bounds if self.bounded else (known.min(), known.max())
        if high - low <= bins and np.all(np.append(known, [low, high]) % 1 == 0):
            steps = np.arange(low, high + 1, dtype=float).tolist()
            return [(value, value, int(np.sum(known == value))) for value in steps]
        spaced = np.geomspace if self.geometric and low > 0 else np.linspace
        edges = np.unique(spaced(low, high, bins + 1))
        if len(edges) < 2:  # all scores are the same
            edges = np.array([low, high])
        if self.bounded:
            edges = edges.round(12)  # 0.3 belongs in the bin from 0.3, not from 0.30000000000000004
        counts, _ = np.histogram(known, edges)
        return list(zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True))


def _exp(log: float | None) -> float | None:
    return None if log is None or log > LARGEST_EXPONENT else math.exp(log)
