"""The verdict on each metric of two experiments. docs/comparing.md gives the rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from langchain_customeval.stats.columns import NOT_APPLICABLE, Column
from langchain_customeval.stats.early_verdicts import (
    how_settled,
    why_unsettled,
    will_drop,
    will_pass,
)
from langchain_customeval.stats.intervals import UNBOUNDED, mean_interval
from langchain_customeval.stats.paired import holm
from langchain_customeval.stats.pairing import BREACH_SLACK, Breaches, PairedMetric, Pairing, Slice
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.slices import (
    SLICE_LEVEL,
    SliceChange,
    has_collapsed,
    slice_changes,
    unsettled_slice,
)
from langchain_customeval.stats.special import NORMAL, t_critical
from langchain_customeval.stats.verdicts import Verdict, crash_note

SIGNIFICANT = 0.05
POWER = 0.8
NOISE_SHARE = 0.1
"""A drop past the margin passes only where one of this size is ruled out."""
_FEWEST_REPEATS = 3
"""One example that breaks in all of fewer repeats is not significant."""
_MOST_REPEATS = 100
_SLICES_NAMED = 3


@dataclass(frozen=True)
class Change:
    """How one metric moved, over the examples that both experiments have a result for.

    Attributes:
        key: The metric.
        verdict: "pass", "fail" or "inconclusive". None where the metric is not gated.
        reason: Why, in words.
        higher_is_better: None where the direction is unknown.
        baseline: The baseline's mean.
        candidate: The candidate's mean.
        change: Candidate minus baseline.
        low: The lower end of the change's 95% interval.
        high: The upper end.
        relative: Whether the change and its interval are shares of the baseline's mean.
        p_value: One-sided in the direction of the change, and corrected over the metrics that
            moved.
        improved: Whether it is significantly better.
        paired: How many examples have a result in both.
        hidden: How many examples have an unscored or missing row.
        crashed: How many of the candidate's rows have no output.
        worse: The positions of the examples that got worse, the largest drop first.
        better: Those of the examples that got better, the largest gain first.
        newly_breached: Those of the examples that breach a rule in the candidate alone.
        broke: With repeats: those among `worse` whose every repeat is worse than any before.
        flaky: With repeats: the others among `worse`.
        slices: The slices that dropped by more than the margin, the surest first.
        detectable: The smallest drop that this many rows would show four times in five.
        rows_needed: How many rows would settle a drop that is not yet significant.
        repeats_needed: The `repeats=` for both runs that would decide it on these examples.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, compare, evaluate
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> change = compare(old, new).metrics["exact_match"]
        >>> change.verdict, change.baseline, change.candidate, change.paired
        ('fail', 1.0, 0.0, 20)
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
    improved: bool = False
    paired: int = 0
    hidden: int = 0
    crashed: int = 0
    worse: list[int] = field(default_factory=list, repr=False)
    better: list[int] = field(default_factory=list, repr=False)
    newly_breached: list[int] = field(default_factory=list, repr=False)
    detectable: float | None = None
    rows_needed: int | None = None
    repeats_needed: int | None = None
    broke: list[int] = field(default_factory=list, repr=False)
    flaky: list[int] = field(default_factory=list, repr=False)
    slices: list[SliceChange] = field(default_factory=list, repr=False)


def compare_columns(
    pairs: Sequence[tuple[Column, Column]], pairing: Pairing, margin: float
) -> list[Change]:
    """Judge each (baseline, candidate) metric."""
    metrics = [PairedMetric(old, new, pairing) for old, new in pairs]
    gated = [metric for metric in metrics if metric.higher_is_better is not None]
    # A metric that did not move is no test, so it must not make the others laxer.
    moved = [metric for metric in gated if metric.moved]
    drops = holm([metric.whole.p_values[0] for metric in moved])
    gains = holm([metric.whole.p_values[1] for metric in moved])
    p_values = dict(zip(moved, zip(drops, gains, strict=True), strict=True))
    sliced = [metric for metric in gated if not metric.new.column.is_estimate]
    slices = dict(zip(sliced, slice_changes(sliced, pairing.slices, margin), strict=True))
    changes = []
    for metric in metrics:
        drop_p, gain_p = p_values.get(metric, (1.0, 1.0))
        decision = _Decision(metric, drop_p, gain_p, margin, max(1, len(moved)), len(gated))
        changes.append(decision.change(slices.get(metric, []), pairing.slices))
    return changes


@dataclass
class _Decision:
    """`tests` is how many metrics the p-values are corrected over, of `gated` in all.

    A pass never rests on a corrected p-value, so that one more metric cannot bring one about.
    """

    metric: PairedMetric
    drop_p: float
    gain_p: float
    margin: float
    tests: int
    gated: int

    def change(self, dropped: list[SliceChange], slices: Sequence[Slice]) -> Change:
        metric = self.metric
        change = self._measured() if len(metric.examples) else Change(metric.key, None, "")
        change = replace(change, hidden=metric.hidden, crashed=metric.crashed[1], slices=dropped)
        if metric.higher_is_better is None:
            reason = "It is not gated, as it does not say whether higher_is_better=."
            change = replace(change, reason=reason)
        else:
            change = _with_slices(self._for_all_rows(self._decided(change), slices))
        return replace(change, reason=change.reason + self._crash_notes())

    def _for_all_rows(self, change: Change, slices: Sequence[Slice]) -> Change:
        """The verdict on a run that stopped early stands only where the full run's is settled."""
        metric = self.metric
        draws = metric.draws
        never_applied = np.all(metric.old.column.status == NOT_APPLICABLE)
        if draws is None or (change.verdict is None and never_applied):
            return change
        reason = why_unsettled(metric.new.column)
        if change.verdict == "fail":
            if change.newly_breached or will_drop(
                metric, metric.whole, self.margin, SIGNIFICANT, self.gated
            ):
                return replace(change, reason=f"{change.reason} {how_settled(draws)}")
        elif change.verdict == "pass" and will_pass(metric, draws, self.margin):
            if (open_slice := unsettled_slice(metric, slices, self.margin)) is None:
                reason = change.reason if change.improved else "Any drop is within the margin."
                return replace(change, reason=f"{reason} {how_settled(draws)}")
            reason = f"The rows that were run do not settle it for {_name(open_slice)}."
        return replace(_inconclusive(change, reason), rows_needed=None, repeats_needed=None)

    def _crash_notes(self) -> str:
        metric = self.metric
        before, after = metric.crashed
        notes = ""
        if before:
            notes += f" The baseline's crashed rows ({before:,}) are left out."
        if after:
            as_worst = math.isfinite(metric.scale.worst) and metric.higher_is_better is not None
            notes += f" In the candidate: {crash_note(after, as_worst)}"
        return notes

    def _measured(self) -> Change:
        metric = self.metric
        whole = metric.whole
        scale = metric.scale
        span = scale.best - scale.worst
        has_bounds = scale.bounded and not metric.new.column.is_estimate
        bounds = (-span, span) if has_bounds else UNBOUNDED
        mean, *ends = mean_interval(metric.differences, bounds, metric.clusters)
        if metric.new.column.is_estimate:  # A row's share has no bounds, but the figure has.
            ends = [None if end is None else min(max(end, -span), span) for end in ends]
        low, high = sorted(whole.as_change(end) for end in ends if end is not None) or (None, None)
        order = np.argsort(metric.differences, kind="stable")
        moved = metric.differences[order]
        worse = order[moved < -SLACK]
        is_gated = metric.higher_is_better is not None
        change = Change(
            metric.key,
            verdict=None,
            reason="",
            higher_is_better=metric.higher_is_better,
            baseline=whole.baseline,
            candidate=whole.candidate,
            change=whole.as_change(mean),
            low=low,
            high=high,
            relative=scale.geometric or (not scale.bounded and whole.unit > 0),
            p_value=(self.gain_p if mean > SLACK else self.drop_p) if is_gated else None,
            paired=len(metric.examples),
            worse=metric.examples[worse].tolist(),
            better=metric.examples[order[moved > SLACK]][::-1].tolist(),
        )
        if metric.repeat_test is None:
            return change
        has_broken = metric.broke()[worse]
        broke = metric.examples[worse[has_broken]].tolist()
        return replace(change, broke=broke, flaky=metric.examples[worse[~has_broken]].tolist())

    def _decided(self, change: Change) -> Change:
        metric = self.metric
        breaches = metric.breaches() if metric.has_rule else Breaches()
        if breaches.new:
            reason = "It is a rule, so any new breach fails."
            return replace(change, verdict="fail", reason=reason, newly_breached=breaches.new)
        if breaches.after > breaches.before + BREACH_SLACK:
            reason = "It is a rule, and examples that breached it before now do so more often."
            return replace(change, verdict="fail", reason=reason)
        if len(metric.examples):
            change = self._by_size(change)
        elif metric.applies:
            return _inconclusive(change, "No example has a score in both experiments.")
        else:
            change = replace(change, reason="It applies to no example.")
        if change.verdict in ("fail", "inconclusive"):
            return change
        if breaches.may_be_hidden:
            return _inconclusive(change, "It is a rule, and rows without a score could breach it.")
        allowed = self.margin if metric.scale.bounded else 0
        span = metric.scale.best - metric.scale.worst if metric.scale.bounded else 1
        if change.verdict and not metric.is_rule and allowed > span:
            reason = f"No drop could pass the margin of {self.margin:g}: its range is {span:g}."
            return _inconclusive(change, reason)
        if metric.failed_new * span > (allowed + SLACK) * metric.candidate_examples:
            reason = f"Examples that are new to it ({metric.failed_new:,}) crashed or are unscored."
            return _inconclusive(change, reason)
        return change

    def _by_size(self, change: Change) -> Change:
        """The verdict by the size of the drop, and by how sure it is."""
        metric = self.metric
        whole = metric.whole
        detectable, fewest = self._detectable()
        if len(whole.totals) >= fewest or metric.repeat_test:
            change = replace(change, detectable=whole.drop(-detectable))
        worse = f"It is worse by {_amount(change, whole.drop(whole.mean))}"
        is_past = whole.is_past(whole.mean, self.margin)
        if not whole.is_past(metric.worst_case, self.margin):
            return self._passed(change, worse)
        if is_past and metric.new.column.is_of_a_class and not metric.hidden:
            is_suspect = whole.p_values[0] < SLICE_LEVEL or has_collapsed(metric, whole)
            if not is_suspect:
                return replace(change, reason=f"{worse}, which may be chance in one class.")
        if is_past and self.drop_p < SIGNIFICANT:
            reason = f"{worse}, which is too much to be chance (p = {self.drop_p:.2g})."
            return replace(change, verdict="fail", reason=reason)
        if is_past and not self._is_within_noise(change):
            count = len(whole.totals)
            factor = max((detectable / whole.mean) ** 2, 1.0) if count >= fewest else fewest / count
            repeats = self._repeats_needed(change)
            reason = f"{worse}, which may be chance. Run both with repeats={repeats} to decide it."
            rows = max(math.ceil(change.paired * factor), change.paired + 1)
            return replace(_inconclusive(change, reason), rows_needed=rows, repeats_needed=repeats)
        if metric.hidden:
            reason = (
                f"Missing or unscored examples ({metric.hidden:,}) could hide too large a drop."
            )
            hint = "" if metric.scale.bounded else " Declared bounds= would limit how far."
            return _inconclusive(change, reason + hint)
        reason = (
            f"{worse}, which is within its noise: examples moved both ways, and a drop of "
            f"{_amount(change, self._tenth)} is ruled out."
        )
        return replace(change, verdict="pass", reason=reason)

    def _passed(self, change: Change, worse: str) -> Change:
        whole = self.metric.whole
        if whole.mean > SLACK and self.gain_p < SIGNIFICANT:
            gain = _amount(change, -whole.drop(whole.mean))
            reason = (
                f"It is better by {gain}, which is too much to be chance (p = {self.gain_p:.2g})."
            )
            return replace(change, verdict="pass", reason=reason, improved=True)
        if whole.mean < -SLACK:
            reason = f"{worse}, which is within the margin of {_amount(change, self.margin)}."
        else:
            reason = "It is no worse on the whole." if self.metric.moved else "No example changed."
        if change.detectable is None:
            reason += " There are too few examples to be sure of any drop."
        return replace(change, verdict="pass", reason=reason)

    @property
    def _tenth(self) -> float:
        """Of the metric's range or, where it declares none, of the baseline."""
        scale = self.metric.scale
        is_declared = scale.bounded and self.metric.old.column.declared_bounds
        return NOISE_SHARE * (scale.best - scale.worst if is_declared else 1)

    def _is_within_noise(self, change: Change) -> bool:
        metric = self.metric
        whole = metric.whole
        if not change.better or whole.p_values[0] < SIGNIFICANT:
            return False
        freedom = len(whole.totals) - 1 if metric.repeat_test is None else len(metric.new.examples)
        # As if every row were fresh, or replay would let more of the drops below a tenth pass.
        noise = whole.noise / math.sqrt(metric.fresh_share)
        lowest = whole.mean - t_critical(SIGNIFICANT, max(freedom, 1)) * noise
        # A drop of exactly a tenth is not ruled out.
        return not whole.is_past(lowest, self._tenth - 2 * SLACK)

    def _repeats_needed(self, change: Change) -> int:
        """Enough that, four times in five, this drop is significant or a tenth is ruled out."""
        metric = self.metric
        whole = metric.whole
        drop = whole.drop(whole.mean)
        distance = max(drop, self._tenth - drop) if change.better else drop
        noise = whole.drop(whole.mean - whole.noise) - drop
        factor = (self._z * noise / distance) ** 2
        now = int(min(metric.old.rows.max(), metric.new.rows.max()))
        return min(
            max(math.ceil(now * factor), now + 1, _FEWEST_REPEATS), max(_MOST_REPEATS, now + 1)
        )

    @property
    def _z(self) -> float:
        """How many standard errors a drop needs, to be significant four times in five."""
        return NORMAL.inv_cdf(1 - SIGNIFICANT / self.tests) + NORMAL.inv_cdf(POWER)

    def _detectable(self) -> tuple[float, int]:
        """The smallest oriented drop that would show, and the fewest clusters to show one."""
        metric = self.metric
        scale = metric.scale
        totals = metric.whole.totals
        fewest = math.floor(math.log2(self.tests / SIGNIFICANT)) + 1
        if metric.repeat_test is not None:
            return self._z * metric.whole.noise, 1
        noise = float(totals.std()) * math.sqrt(len(totals)) / len(metric.differences)
        # Even without noise that many clusters must move, each by a step that scores really take.
        levels = np.unique(np.concatenate([metric.before, metric.after]).round(9))
        two_valued = scale.bounded and np.isin(levels, (scale.worst, scale.best)).all()
        step = scale.best - scale.worst if two_valued else min(np.diff(levels), default=0)
        return max(self._z * noise, float(step) * fewest / len(totals)), fewest


def _with_slices(change: Change) -> Change:
    """A slice that fails is named, and fails the metric."""
    failed = [one for one in change.slices if one.verdict == "fail"]
    if not failed:
        unsettled = next((one for one in change.slices if one.verdict), None)
        if change.verdict != "pass" or unsettled is None:
            return change
        reason = f"It fell where {_fall(unsettled)}, which is too few to be sure."
        return _inconclusive(change, f"{reason} Run both with more repeats= to decide it.")
    named = [_fall(one) for one in failed[:_SLICES_NAMED]]
    if len(failed) > _SLICES_NAMED:
        named.append(f"and in {len(failed) - _SLICES_NAMED:,} more slices")
    reason = f"It got worse where {'; '.join(named)}."
    if change.verdict == "fail":
        reason = f"{change.reason} {reason}"
    return replace(
        change, verdict="fail", reason=reason, improved=False, rows_needed=None, repeats_needed=None
    )


def _name(part: Slice | SliceChange) -> str:
    return f"{part.column} is {part.value or 'blank'}"


def _fall(one: SliceChange) -> str:
    means = f"from {one.baseline:.3g} to {one.candidate:.3g}"
    return f"{_name(one)}, {means} on {one.examples:,} examples"


def _amount(change: Change, size: float) -> str:
    return f"{size:.1%}" if change.relative else f"{size:.3g}"


def _inconclusive(change: Change, reason: str) -> Change:
    return replace(change, verdict="inconclusive", reason=reason, improved=False)
