"""Verdicts on a change and on a threshold. No gate passes by leaving rows out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from langchain_customeval.stats.columns import CRASHED, NOT_APPLICABLE, UNSCORED, Column, Mask
from langchain_customeval.stats.intervals import (
    UNBOUNDED,
    Floats,
    Integers,
    group_means,
    mean_interval,
)
from langchain_customeval.stats.paired import drop_p_value, holm
from langchain_customeval.stats.special import NORMAL

Verdict = Literal["pass", "fail", "inconclusive"]
SIGNIFICANT, SUGGESTIVE, POWER = 0.05, 0.2, 0.8
_SLACK = 1e-12  # so that rounding cannot push a drop of exactly the margin past it


def overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    """The worst of the verdicts. With none, nothing was checked, which is no pass."""
    given = set(verdicts) - {None}
    return "fail" if "fail" in given else "pass" if given == {"pass"} else "inconclusive"


class _Goodness:
    """A metric's scores turned so that more is better, on a log scale if it is geometric."""

    def __init__(self, *columns: Column) -> None:
        self.sign = -1.0 if columns[0].higher_is_better is False else 1.0
        self.geometric = columns[0].geometric
        low, high = min(c.bounds[0] for c in columns), max(c.bounds[1] for c in columns)
        self.bounded = math.isfinite(high - low)
        self.worst, self.best = sorted(self.of(np.array([low, high])).tolist())
        self.crash = self.worst
        if math.isinf(self.worst):  # no score is the worst, so go well past the worst one seen
            seen = np.concatenate([self.of(c.values[c.scored]) for c in columns])
            seen = seen if len(seen) else np.zeros(1)
            self.crash = float(seen.min() - (max(np.ptp(seen), abs(seen.min())) or 1))

    def of(self, scores: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.sign * (np.log(scores) if self.geometric else scores)

    def score(self, goodness: float) -> float:
        return (
            math.exp(min(self.sign * goodness, 700))
            if self.geometric
            else self.sign * goodness + 0.0
        )

    def by_example(
        self, column: Column, examples: Integers, count: int, unknown: float
    ) -> tuple[Floats, Floats]:
        """Each example's mean over its known repeats, and with `unknown` for the others.

        The first is NaN with no known repeat. The second is NaN where the metric does not apply.
        """
        values = np.where(column.status == CRASHED, self.crash, self.of(column.values))
        is_unknown, applies = column.status == UNSCORED, column.status != NOT_APPLICABLE

        def mean(of: Floats, rows: np.ndarray) -> Floats:
            with np.errstate(invalid="ignore"):
                total = np.bincount(examples[rows], of[rows], count)
                return np.asarray(total / np.bincount(examples[rows], minlength=count))

        filled = mean(np.where(is_unknown, unknown, values), applies)
        filled[np.bincount(examples, minlength=count) == 0] = unknown
        return mean(values, applies & ~is_unknown), filled


@dataclass(frozen=True)
class Change:
    """How one metric moved, over the examples that both experiments have a result for.

    Attributes:
        change, low, high: Candidate minus baseline, with its 95% interval. Where `relative`, as a
            share of the baseline.
        p_value: For a drop: one-sided, and corrected across metrics.
        verdict: None where the metric is not gated.
        worse, better: Positions of examples, those that moved most first.
        hidden: Examples with an unscored or missing row.
        detectable: The smallest drop that this many rows would show four times in five.
        rows_needed: How many rows would settle a suggestive drop.
    """

    key: str
    verdict: Verdict | None
    reason: str
    higher_is_better: bool | None = None
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    relative: bool = False
    p_value: float | None = None
    paired: int = 0
    hidden: int = 0
    worse: list[int] = field(default_factory=list, repr=False)
    better: list[int] = field(default_factory=list, repr=False)
    detectable: float | None = None
    rows_needed: int | None = None


@dataclass(frozen=True)
class Pairing:
    """Which example each row is of. For each example, whether both owe it, and its cluster."""

    baseline: Integers
    candidate: Integers
    expected: Mask
    clusters: Integers | None = None


class _Paired:
    def __init__(self, old: Column, new: Column, pairing: Pairing) -> None:
        self.old, count = old, len(pairing.expected)
        scale = self.scale = _Goodness(old, new)
        before, at_best = scale.by_example(old, pairing.baseline, count, scale.best)
        after, at_worst = scale.by_example(new, pairing.candidate, count, scale.worst)
        self.examples = np.flatnonzero(~np.isnan(before) & ~np.isnan(after))
        self.before, self.after = before[self.examples], after[self.examples]
        self.differences = self.after - self.before
        self.clusters = None if pairing.clusters is None else pairing.clusters[self.examples]
        means, sizes = group_means(self.differences, self.clusters)
        self.totals = means * sizes
        self.p_value = drop_p_value(self.totals)
        applies = pairing.expected & ~np.isnan(at_best) & ~np.isnan(at_worst)
        lowest = (at_worst - at_best)[applies]
        unsure = ((at_best != before) | (at_worst != after))[applies]
        self.applies, self.hidden = int(applies.sum()), int(unsure.sum())
        # Gains elsewhere may be noise, so they do not excuse what the unscored rows could hide.
        self.worst_case = min(lowest.sum(), lowest[unsure].sum()) / max(1, self.applies)

    def shown(self, difference: float) -> float:
        """A difference in goodness as a change in the score, relative where it is unbounded."""
        scale = self.scale
        if scale.geometric:
            return math.expm1(min(scale.sign * difference, 700))
        base = 1.0 if scale.bounded else abs(float(self.before.mean())) or 1.0
        return scale.sign * difference / base + 0.0

    def drop(self, difference: float) -> float:
        return -self.scale.sign * self.shown(difference)

    def measure(self, p_value: float) -> Change:
        scale, span = self.scale, self.scale.best - self.scale.worst
        mean, *ends = mean_interval(
            self.differences, (-span, span) if scale.bounded else UNBOUNDED, self.clusters
        )
        low, high = sorted(self.shown(end) for end in ends if end is not None) or (None, None)
        order = np.argsort(self.differences, kind="stable")
        moved = self.differences[order]
        return Change(
            self.old.key,
            None,
            "Its direction is unknown, so it is not gated.",
            self.old.higher_is_better,
            scale.score(float(self.before.mean())),
            scale.score(float(self.after.mean())),
            self.shown(mean),
            low,
            high,
            not scale.bounded,
            None if self.old.higher_is_better is None else p_value,
            len(self.examples),
            self.hidden,
            self.examples[order[moved < -_SLACK]].tolist(),
            self.examples[order[moved > _SLACK]][::-1].tolist(),
        )

    def judge(self, p_value: float, margin: float, questions: int) -> Change:
        gated = self.old.higher_is_better is not None
        if not len(self.examples):
            if not self.applies:
                return Change(self.old.key, None, "It applies to no example.")
            reason = "No example has a score in both experiments."
            return Change(
                self.old.key, "inconclusive" if gated else None, reason, hidden=self.hidden
            )
        change = self.measure(p_value)
        if not gated:
            return change
        mean, count = float(self.differences.mean()), len(self.totals)
        amount = "{:.1%}".format if change.relative else "{:.3g}".format
        past, worse = self.drop(mean) > margin + _SLACK, f"Worse by {amount(self.drop(mean))}"
        detectable, fewest = self._detectable(questions)
        change = replace(change, detectable=None if count < fewest else self.drop(-detectable))
        if past and p_value < SIGNIFICANT:
            return replace(change, verdict="fail", reason=f"{worse}, p = {p_value:.2g}.")
        if past and (p_value < SUGGESTIVE or count < fewest):
            factor = max((detectable / mean) ** 2, 1.0) if count >= fewest else fewest / count
            needed = max(math.ceil(change.paired * factor), change.paired + 1)
            reason = f"{worse}, but p = {p_value:.2g}. About {needed:,} rows would settle it."
            return replace(change, verdict="inconclusive", reason=reason, rows_needed=needed)
        if self.hidden and self.drop(float(self.worst_case)) > margin + _SLACK:
            reason = (
                f"Unscored or missing rows ({self.hidden:,}) could hide a drop past the margin."
            )
            return replace(change, verdict="inconclusive", reason=reason)
        reason = "There are too few rows to show any drop."
        if change.detectable is not None:
            reason = f"These rows could have shown a drop of {amount(change.detectable)} or more."
        return replace(change, verdict="pass", reason=reason)

    def _detectable(self, questions: int) -> tuple[float, int]:
        """The smallest drop in goodness that would show, and the fewest groups to show one."""
        level = SIGNIFICANT / questions
        fewest = math.floor(math.log2(1 / level)) + 1
        noise = float(self.totals.std()) * math.sqrt(len(self.totals)) / len(self.differences)
        # Even without noise that many groups must move, each by a step that scores really take.
        levels = np.unique(np.concatenate([self.before, self.after]).round(9))
        two_valued = (
            self.scale.bounded and np.isin(levels, (self.scale.worst, self.scale.best)).all()
        )
        step = self.scale.best - self.scale.worst if two_valued else min(np.diff(levels), default=0)
        floor = float(step) * fewest / len(self.totals)
        return max((NORMAL.inv_cdf(1 - level) + NORMAL.inv_cdf(POWER)) * noise, floor), fewest


def compare_columns(
    pairs: Sequence[tuple[Column, Column]], pairing: Pairing, margin: float
) -> list[Change]:
    """Judge each (baseline, candidate) metric. A crash counts as the worst score."""
    paired = [_Paired(old, new, pairing) for old, new in pairs]
    asked = [one for one in paired if one.old.higher_is_better is not None and len(one.examples)]
    corrected = dict(zip(asked, holm([one.p_value for one in asked]), strict=True))
    return [one.judge(corrected.get(one, 1.0), margin, len(asked)) for one in paired]


@dataclass(frozen=True)
class ThresholdResult:
    """`mean` counts each crash of the application as the worst score."""

    key: str
    threshold: float
    mean: float | None
    verdict: Verdict | None
    reason: str


def check_threshold(column: Column, threshold: float) -> ThresholdResult:
    """Whether the mean is at least `threshold`, or at most where lower is better."""
    scale, rows = _Goodness(column), len(column.values)
    known, filled = scale.by_example(column, np.arange(rows), rows, scale.worst)
    known, filled = (
        known[~np.isnan(known)],
        np.append(filled[~np.isnan(filled)], [scale.worst] * column.not_run),
    )
    mean = scale.score(float(known.mean())) if len(known) else None
    needed = float(scale.of(np.array([threshold]))[0]) - _SLACK
    wanted = f"{'at least' if scale.sign > 0 else 'at most'} {threshold:g}"
    verdict: Verdict | None = "inconclusive"
    if column.higher_is_better is None:
        reason = "Its direction is unknown. Give the evaluator higher_is_better=."
    elif not len(filled):
        verdict, reason = None, "It applies to no row."
    elif mean is None:
        reason = "No row was scored."
    elif known.mean() < needed:
        crashes = int(np.sum(column.status == CRASHED))
        verdict, reason = "fail", f"The mean is {mean:.4g} and must be {wanted}."
        reason += f" Rows where the application failed ({crashes:,}) count as worst." * bool(
            crashes
        )
    elif filled.mean() < needed:
        reason = (
            f"The mean is {mean:.4g}, but unscored rows ({len(filled) - len(known):,}) "
            f"could put it past {threshold:g}."
        )
    else:
        verdict, reason = "pass", f"The mean is {mean:.4g}, which is {wanted}."
    return ThresholdResult(column.key, threshold, mean, verdict, reason)
