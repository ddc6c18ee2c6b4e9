"""The verdict on one metric of two sets of different rows, such as two weeks of traffic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from langchain_customeval.stats.columns import NOT_APPLICABLE, Column
from langchain_customeval.stats.gates import NOISE_SHARE, SIGNIFICANT, Change
from langchain_customeval.stats.intervals import TAIL, Interval, mean_interval
from langchain_customeval.stats.paired import holm
from langchain_customeval.stats.scale import LARGEST_EXPONENT, SLACK, OrientedScale
from langchain_customeval.stats.special import NORMAL
from langchain_customeval.stats.verdicts import Verdict

FEWEST_UNITS = 20
_NOISE_P = 0.2
"""A small drop passes with a p of this or more, as live traffic cannot be repeated."""
_UNSCORED_FOR_A_RULE = 0.001
"""A rule has no margin, but live traffic always has a few unscored rows."""
_Z = NORMAL.inv_cdf(1 - TAIL)


@dataclass(frozen=True)
class Difference:
    """After minus before, with how far its 95% interval reaches down and up.

    The reaches come from the two means' own intervals (the MOVER method), so they are as
    cautious as those about rare failures, clusters and sides of unlike size.
    """

    mean: float
    down: float
    up: float

    @classmethod
    def between(cls, before: Interval, after: Interval) -> "Difference":
        before_down, before_up = _reaches(before)
        after_down, after_up = _reaches(after)
        down = math.hypot(after_down, before_up)
        up = math.hypot(after_up, before_down)
        return cls(after.mean - before.mean, down, up)

    def drop_p(self, further: float = 0.0) -> float:
        """One-sided, were the mean lower by `further`."""
        return _tail(further - self.mean, self.up)

    def gain_p(self) -> float:
        return _tail(self.mean, self.down)


def _reaches(interval: Interval) -> tuple[float, float]:
    if interval.low is None or interval.high is None:
        return math.inf, math.inf
    return interval.mean - interval.low, interval.high - interval.mean


def _tail(size: float, reach: float) -> float:
    return math.erfc(_Z * size / max(reach, SLACK) / math.sqrt(2)) / 2


class _Side:
    """Oriented. `unknown` is the share of the rows that it applies to which have no score."""

    def __init__(self, column: Column, scale: OrientedScale) -> None:
        counted = column.counted
        values = scale.oriented(column.counted_values[counted])
        groups = None if column.groups is None else column.groups[counted]
        self.rows = len(values)
        self.units = self.rows if groups is None else len(np.unique(groups))
        self.applies = int(np.sum((column.status != NOT_APPLICABLE) | column.label_only))
        self.unknown = 1 - self.rows / self.applies if self.applies else 0.0
        self.interval = Interval(0.0, None, None)
        if self.rows:
            self.interval = mean_interval(values, (scale.worst, scale.best), groups)


class _Metric:
    def __init__(self, before: Column, after: Column, margin: float) -> None:
        self.columns = before, after
        bounds = min(before.bounds[0], after.bounds[0]), max(before.bounds[1], after.bounds[1])
        self.scale = OrientedScale(bounds, before.higher_is_better, before.geometric)
        self.before = _Side(before, self.scale)
        self.after = _Side(after, self.scale)
        self.difference = Difference.between(self.before.interval, self.after.interval)
        self.is_rule = before.is_rule or after.is_rule
        self.margin = 0.0 if self.is_rule else margin
        self.is_relative = not self.scale.bounded
        self.is_gated = before.higher_is_better is not None

    def as_change(self, difference: float) -> float:
        """As a change in the score or, where that is unbounded, as a share of the baseline."""
        if self.scale.geometric:
            return math.expm1(min(self.scale.sign * difference, LARGEST_EXPONENT))
        unit = abs(self.before.interval.mean) if self.is_relative else 1.0
        return self.scale.sign * difference / (unit or SLACK)

    def drop(self, difference: float) -> float:
        return -self.scale.sign * self.as_change(difference)

    @property
    def hidden(self) -> float:
        """How much lower the difference would be, were the rows without a score at their worst."""
        gaps = (
            (self.before.unknown, self.scale.best - self.before.interval.mean),
            (self.after.unknown, self.after.interval.mean - self.scale.worst),
        )
        return sum(share * gap for share, gap in gaps if share)

    def change(self, drop_p: float, gain_p: float) -> Change:
        before, after = self.before, self.after
        difference = self.difference
        verdict, reason = self._verdict(drop_p)
        change = Change(
            self.columns[0].key,
            verdict,
            reason,
            self.columns[0].higher_is_better,
            hidden=before.applies - before.rows + after.applies - after.rows,
            crashed=int(self.columns[1].crashed.sum()),
        )
        if not (before.rows and after.rows):
            return change
        ends = difference.mean - difference.down, difference.mean + difference.up
        low, high = sorted(map(self.as_change, ends)) if math.isfinite(sum(ends)) else (None, None)
        return replace(
            change,
            baseline=self.scale.score(before.interval.mean),
            candidate=self.scale.score(after.interval.mean),
            change=self.as_change(difference.mean),
            low=low,
            high=high,
            relative=self.is_relative,
            p_value=(gain_p if difference.mean > 0 else drop_p) if self.is_gated else None,
            improved=change.verdict == "pass" and difference.mean > 0 and gain_p < SIGNIFICANT,
        )

    def _verdict(self, drop_p: float) -> tuple[Verdict | None, str]:
        before, after = self.before, self.after
        difference = self.difference
        if not self.is_gated:
            return None, "Its direction is unknown, so it is not gated."
        if not (before.applies or after.applies):
            return None, "It applies to no row."
        drop = self.drop(difference.mean)
        worse = f"Worse by {drop:.1%}" if self.is_relative else f"Worse by {drop:.3g}"
        if before.rows and after.rows and drop > self.margin + SLACK and drop_p < SIGNIFICANT:
            return "fail", f"{worse}, p = {drop_p:.2g}."
        if (fewest := min(before.units, after.units)) < FEWEST_UNITS:
            counted = "clusters" if fewest < min(before.rows, after.rows) else "rows"
            return "inconclusive", (
                f"One side has scores for {fewest} {counted}, and a pass needs {FEWEST_UNITS}."
            )
        if (
            self.drop(-self.hidden)
            > (_UNSCORED_FOR_A_RULE if self.is_rule else self.margin) + SLACK
        ):
            return "inconclusive", "Rows without a score could hide too large a drop."
        if self._stopped_applying():
            return "inconclusive", "It applies to a clearly smaller share of the rows than before."
        if self.is_rule and drop > SLACK and before.interval.mean >= self.scale.clean - SLACK:
            return "inconclusive", "It is a rule that was never breached before, and now is."
        at_worst = self.drop(difference.mean - self.hidden)
        if at_worst <= self.margin + SLACK:
            return "pass", "No drop past the margin."
        if difference.drop_p(self.hidden) >= _NOISE_P and at_worst < NOISE_SHARE:
            return "pass", f"{worse}, which looks like noise."
        return "inconclusive", f"{worse}, but p = {drop_p:.2g}. More rows would settle it."

    def _stopped_applying(self) -> bool:
        shares = [
            mean_interval((column.status != NOT_APPLICABLE).astype(float), (0, 1), column.groups)
            for column in self.columns
        ]
        change = Difference.between(*shares)
        return change.mean < -self.margin and change.drop_p() < SIGNIFICANT


def compare_unpaired_columns(pairs: Sequence[tuple[Column, Column]], margin: float) -> list[Change]:
    """Judge each (before, after) metric."""
    metrics = [_Metric(before, after, margin) for before, after in pairs]
    moved = [
        metric for metric in metrics if metric.is_gated and abs(metric.difference.mean) > SLACK
    ]
    # Two-sided, as such a test is run on a schedule, and its p is an approximation.
    drops = holm([2 * metric.difference.drop_p() for metric in moved])
    gains = holm([2 * metric.difference.gain_p() for metric in moved])
    p_values = dict(zip(moved, zip(drops, gains, strict=True), strict=True))
    return [metric.change(*p_values.get(metric, (1.0, 1.0))) for metric in metrics]
