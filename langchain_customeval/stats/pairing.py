"""One metric of two experiments, example by example."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from langchain_customeval.stats.columns import (
    CRASHED,
    NOT_APPLICABLE,
    SCORED,
    UNSCORED,
    Column,
    Mask,
)
from langchain_customeval.stats.intervals import Bounds, Floats, Integers, group_totals
from langchain_customeval.stats.paired import drop_p_value
from langchain_customeval.stats.repeats import RepeatTest
from langchain_customeval.stats.scale import LARGEST_EXPONENT, SLACK, OrientedScale

BREACH_SLACK = 1e-9
"""Counts of breaches are sums of shares of repeats, which rounding may leave a little apart."""


@dataclass(frozen=True)
class Slice:
    """The examples that have one value in a metadata column, by their numbers in order."""

    column: str
    value: str
    examples: Integers


@dataclass(frozen=True)
class Pairing:
    """Which rows of two experiments are about the same example.

    Attributes:
        baseline, candidate: The example of each row, as a number from 0.
        expected: True for each example that both experiments were meant to run.
        clusters: Each example's cluster, where examples depend on each other.
        rewritten: True for each example whose input or reference differs between the two.
        twins: For each of the candidate's rows, the baseline's row that it replayed whole, or -1.
    """

    baseline: Integers
    candidate: Integers
    expected: Mask
    clusters: Integers | None = None
    rewritten: Mask | None = None
    slices: Sequence[Slice] = ()
    twins: Integers | None = None


@dataclass(frozen=True)
class Breaches:
    """Of a rule, on the examples that the candidate has. An example's repeats count as one.

    Attributes:
        may_be_hidden: Whether a row without a score could be one more, or a new one.
        new: The examples that breach it in the candidate alone.
    """

    before: float = 0.0
    after: float = 0.0
    may_be_hidden: bool = False
    new: list[int] = field(default_factory=list)


class Side:
    """One experiment's rows of a metric, by example."""

    def __init__(self, column: Column, examples: Integers, count: int) -> None:
        self.column = column
        self.examples = examples
        self._count = count
        self.rows = np.bincount(examples, minlength=count)
        self.has_example: Mask = self.rows > 0

    def count(self, rows: Mask) -> Integers:
        """How many of these rows each example has."""
        return np.bincount(self.examples[rows], minlength=self._count)

    def mean(self, values: Floats | Mask, rows: Mask) -> Floats:
        """Each example's mean over these rows. NaN where it has none of them."""
        with np.errstate(invalid="ignore"):
            total = np.bincount(self.examples[rows], values[rows], self._count)
            return np.asarray(total / self.count(rows))

    def share(self, rows: Mask) -> Floats:
        """The share of each example's rows that are among these. NaN where it has no rows."""
        return self.mean(rows, np.ones(len(rows), dtype=bool))

    def known(self, scale: OrientedScale) -> tuple[Floats, Mask]:
        """Each row's oriented score, with the worst for a crash, and whether it has one."""
        status = self.column.status
        values = np.where(status == CRASHED, scale.worst, scale.oriented(self.column.values))
        return values, (status == SCORED) | ((status == CRASHED) & math.isfinite(scale.worst))

    def means(self, scale: OrientedScale, unknown: float) -> tuple[Floats, Floats]:
        """Each example's mean over its known rows, and with `unknown` for its others.

        The first is NaN with no known row. The second is NaN where the metric does not apply.
        """
        values, is_known = self.known(scale)
        filled = self.mean(
            np.where(is_known, values, unknown), self.column.status != NOT_APPLICABLE
        )
        filled[~self.has_example] = unknown
        return self.mean(values, is_known), filled

    def labels(self) -> dict[int, set[str]]:
        """Each example's labels, of the rows that have one and no number."""
        found: dict[int, set[str]] = {}
        if self.column.labels is not None:
            for row in np.flatnonzero(self.column.label_only):
                found.setdefault(int(self.examples[row]), set()).add(self.column.labels[row])
        return found

    def mark(self, rows: Mask, status: int) -> None:
        self.column = replace(self.column, status=np.where(rows, status, self.column.status))


class PairedMetric:
    """The differences, oriented so that a drop is negative, and what the other rows could hide.

    Attributes:
        examples: The examples that have a known result on both sides, which `before`, `after`
            and `differences` are about.
        whole: All of those, with their test.
        hidden: How many examples have an unscored or missing row.
        worst_case: The mean difference, were each such row as bad as it could be.
        failed_new: How many examples have no baseline, and crashed or are unscored.
        lowest: The lowest that each example's difference could be. NaN where it does not apply.
        is_hidden, is_failed_new: For each example, whether it counts in `hidden` or `failed_new`.
        fresh_share: The share of the candidate's scores that are no mere copies, through replay.
        draws: Each example's, where the candidate stopped early.
    """

    def __init__(self, baseline: Column, candidate: Column, pairing: Pairing) -> None:
        self.key = baseline.key
        self.higher_is_better = baseline.higher_is_better
        self.is_rule = baseline.is_rule or candidate.is_rule
        self.has_rule = baseline.has_rule or candidate.has_rule
        self.crashed = int(np.sum(baseline.crashed)), int(np.sum(candidate.crashed))
        self.scale = OrientedScale(
            _bounds(baseline, candidate), baseline.higher_is_better, baseline.geometric
        )
        count = len(pairing.expected)
        old = Side(baseline, pairing.baseline, count)
        new = Side(candidate, pairing.candidate, count)
        self.old = old
        self.new = new
        self.crashed_before = old.count(baseline.crashed) > 0
        _mark_unknown_rows(old, new, pairing)
        before, at_best = old.means(self.scale, unknown=self.scale.best)
        after, at_worst = new.means(self.scale, unknown=self.scale.worst)

        self.examples = np.flatnonzero(~np.isnan(before) & ~np.isnan(after))
        self.before = before[self.examples]
        self.after = after[self.examples]
        self.differences = self.after - self.before
        self.clusters = None if pairing.clusters is None else pairing.clusters[self.examples]
        self._places = np.full(count, -1)
        self._places[self.examples] = np.arange(len(self.examples))
        pairs = None if pairing.twins is None else self._pairs(pairing.twins)
        self.repeat_test = self._repeat_test(pairs)
        self.fresh_share = 1.0 if pairs is None else self._fresh_share(pairs)
        self.whole = Part(self, np.arange(len(self.examples)))

        applies = pairing.expected & ~np.isnan(at_best) & ~np.isnan(at_worst)
        self.lowest = np.where(applies, at_worst - at_best, np.nan)
        self.is_hidden = applies & ((at_best != before) | (at_worst != after))
        self.applies = int(applies.sum())
        self.hidden = int(self.is_hidden.sum())
        # Gains elsewhere may be noise, so they do not excuse what the unscored rows could hide.
        hidden_drop = np.minimum(self.lowest[self.is_hidden], 0).sum() if self.hidden else math.inf
        self.worst_case = float(min(self.lowest[applies].sum(), hidden_drop)) / max(1, self.applies)

        failed = new.count(new.column.status >= UNSCORED) > 0
        self.is_failed_new = failed & ~applies & ~self.crashed_before
        self.failed_new = int(self.is_failed_new.sum())
        self.draws = candidate.draws and candidate.draws.of_examples(pairing.candidate, count)
        self.candidate_examples = int(new.has_example.sum())

    @property
    def moved(self) -> bool:
        return bool(np.any(np.abs(self.differences) > SLACK))

    def _known_rows(self, side: Side) -> tuple[Floats, Integers]:
        """The scores of the paired examples, and each one's place among those."""
        values, _ = side.known(self.scale)
        is_paired = self._is_paired(side)
        return values[is_paired], self._places[side.examples[is_paired]]

    def _is_paired(self, side: Side) -> Mask:
        _, is_known = side.known(self.scale)
        return is_known & (self._places[side.examples] >= 0)

    def _repeat_test(self, pairs: Integers | None) -> RepeatTest | None:
        if not (self.old.rows.max(initial=0) > 1 and self.new.rows.max(initial=0) > 1):
            return None
        return repeat_test(*self._known_rows(self.old), *self._known_rows(self.new), pairs)

    def _pairs(self, twins: Integers) -> Integers:
        """For the known rows of both sides: a number that twins share, or -1."""
        in_old = self._is_paired(self.old)
        in_new = self._is_paired(self.new)
        new_pairs = np.where(in_new & (twins >= 0) & in_old[twins], twins, -1)
        rows = np.arange(len(in_old))
        old_pairs = np.where(np.isin(rows, new_pairs), rows, -1)
        return np.append(old_pairs[in_old], new_pairs[in_new])

    def _fresh_share(self, pairs: Integers) -> float:
        before, _ = self._known_rows(self.old)
        after, _ = self._known_rows(self.new)
        is_twin = pairs >= 0
        gaps = np.bincount(pairs[is_twin], np.append(-before, after)[is_twin])
        copies = int(is_twin.sum()) // 2
        # Where twins differ, the score has noise or a change of its own, which replay left in.
        if np.any(np.abs(gaps) > SLACK) or copies == len(after):
            return 1.0
        return 1 - copies / len(after)

    def part(self, examples: Integers) -> "Part":
        """Those of these examples that are paired."""
        places = self._places[examples]
        return Part(self, places[places >= 0])

    def broke(self) -> Mask:
        """For each paired example: whether its every repeat is worse than any of the baseline's."""
        lowest_before = np.full(len(self.examples), math.inf)
        values, places = self._known_rows(self.old)
        np.minimum.at(lowest_before, places, values)
        highest_after = np.full(len(self.examples), -math.inf)
        values, places = self._known_rows(self.new)
        np.maximum.at(highest_after, places, values)
        return np.asarray(highest_after < lowest_before - SLACK)

    def breaches(self) -> Breaches:
        old, new = self.old, self.new
        is_ruled = old.count(old.column.ruled) + new.count(new.column.ruled) > 0
        counted = is_ruled & new.has_example
        before = np.nan_to_num(old.share(self._breached(old.column))) * counted
        after = np.nan_to_num(new.share(self._breached(new.column))) * counted
        unknown = np.nan_to_num(new.share(new.column.status >= UNSCORED)) * counted
        could_be_more = (after + unknown).sum() > before.sum() + BREACH_SLACK
        return Breaches(
            before=float(before.sum()),
            after=float(after.sum()),
            may_be_hidden=bool(could_be_more or np.any(unknown[before == 0])),
            new=np.flatnonzero((after > 0) & (before == 0)).tolist(),
        )

    def _breached(self, column: Column) -> Mask:
        """On the scale that both sides share, which may not be the column's own."""
        return column.scored & (self.scale.oriented(column.values) < self.scale.clean - SLACK)


def repeat_test(
    before: Floats,
    old_examples: Integers,
    after: Floats,
    new_examples: Integers,
    pairs: Integers | None = None,
) -> RepeatTest | None:
    """The test within the examples, which both sides number alike. None without repeats."""
    if not len(before) or min(np.bincount(old_examples).max(), np.bincount(new_examples).max()) < 2:
        return None
    is_new = np.repeat([0, 1], [len(before), len(after)])
    examples = np.append(old_examples, new_examples)
    return RepeatTest(np.append(before, after), examples, is_new, pairs)


class Part:
    """Some of a metric's paired examples, by their places among those: how they moved, how surely.

    With repeats on both sides, the noise is what differs between the repeats of one example.
    Without, any example's change, or any cluster's, could as well have gone the other way.
    """

    def __init__(self, metric: PairedMetric, places: Integers) -> None:
        self._metric = metric
        self._scale = metric.scale
        self.places = places
        self.differences = metric.differences[places]
        self.mean = float(self.differences.mean()) if len(places) else 0.0

    def __len__(self) -> int:
        return len(self.places)

    @property
    def baseline(self) -> float:
        return self._scale.score(float(self._metric.before[self.places].mean()))

    @property
    def candidate(self) -> float:
        return self._scale.score(float(self._metric.after[self.places].mean()))

    @cached_property
    def totals(self) -> Floats:
        """The sum of the differences in each cluster."""
        clusters = self._metric.clusters
        return group_totals(self.differences, None if clusters is None else clusters[self.places])

    @cached_property
    def noise(self) -> float:
        """The standard error of the mean difference, were nothing changed."""
        test = self._metric.repeat_test
        variances = self.totals**2 if test is None else test.variances[self.places]
        return math.sqrt(variances.sum()) / max(len(self), 1)

    @cached_property
    def p_values(self) -> tuple[float, float]:
        """One-sided and uncorrected: of a drop, and of a gain."""
        test = self._metric.repeat_test
        if test is None:
            return drop_p_value(self.totals), drop_p_value(-self.totals)
        return (test if len(self) == len(test.variances) else test.of(self.places)).p_values()

    @property
    def log_least_p(self) -> float:
        """The logarithm of a p that none could be below, given how much changed in it."""
        test = self._metric.repeat_test
        if test is None:
            return -math.log(2) * int(np.sum(np.abs(self.totals) > SLACK))
        return float(test.log_least_p[self.places].sum())

    @cached_property
    def unit(self) -> float:
        """What the margin is a share of: the score itself, or the baseline's size."""
        if self._scale.bounded or not len(self):
            return 1.0
        return abs(float(self._metric.before[self.places].mean()))

    def as_change(self, difference: float) -> float:
        """An oriented difference as a change in the score, relative where it is unbounded."""
        scale = self._scale
        if scale.geometric:
            return math.expm1(min(scale.sign * difference, LARGEST_EXPONENT))
        return scale.sign * difference / (self.unit or 1.0) + 0.0  # which turns -0.0 into 0.0

    def drop(self, difference: float) -> float:
        return -self._scale.sign * self.as_change(difference)

    def is_past(self, difference: float, limit: float) -> bool:
        # No share of a baseline of 0 allows any drop.
        is_zero = not (self.unit or self._scale.geometric)
        return self.drop(difference) > (0 if is_zero else limit) + SLACK


def _bounds(baseline: Column, candidate: Column) -> Bounds:
    """The baseline decides, so that no change to the candidate can make the scale laxer."""
    if baseline.declared_bounds:
        return baseline.declared_bounds
    scores = candidate.values[candidate.scored]
    low, high = baseline.known_bounds
    return float(scores.min(initial=low)), float(scores.max(initial=high))


def _mark_unknown_rows(old: Side, new: Side, pairing: Pairing) -> None:
    """Count as unscored every row whose place in the comparison is not known."""
    new_labels = new.labels()
    same = [
        example for example, labels in old.labels().items() if new_labels.get(example) == labels
    ]
    for side in (old, new):  # a label without a number, unless it is the same label as before
        side.mark(side.column.label_only & ~np.isin(side.examples, same), UNSCORED)
    skipped_before = old.count(old.column.status == NOT_APPLICABLE)
    applied_before = old.count(old.column.status != NOT_APPLICABLE) > 0
    is_skipped = new.column.status == NOT_APPLICABLE
    stopped_applying = applied_before & (new.count(is_skipped) > skipped_before)
    new.mark(is_skipped & stopped_applying[new.examples], UNSCORED)
    if pairing.rewritten is not None:
        new.mark(pairing.rewritten[new.examples], UNSCORED)
    old.mark(old.column.crashed, NOT_APPLICABLE)  # An outage is no score to improve on.
