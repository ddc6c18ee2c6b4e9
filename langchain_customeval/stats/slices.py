"""Whether a metric dropped on a part of the examples, such as those in one language."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from langchain_customeval.stats.early_verdicts import will_drop, will_hold
from langchain_customeval.stats.pairing import PairedMetric, Part, Slice
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.verdicts import Verdict

SLICE_LEVEL = 0.01
"""The chance that any slice of any metric fails, where nothing changed."""
_COLLAPSE = 0.5
"""The share of the range, or else of the baseline, whose loss is not put down to chance."""
_COLLAPSE_LEVEL = 0.05
_RULED_OUT_EARLY = 0.25
"""The share of the range that no slice has lost, where a run passes early."""
_NOT_WORTH_A_TEST = 1.5
"""A drop of fewer standard errors cannot be significant at that level."""


@dataclass(frozen=True)
class SliceChange:
    """A slice on which a metric dropped by more than the margin.

    Attributes:
        column: The metadata column.
        value: The value that the slice's examples have in it.
        examples: How many of them have a result in both experiments.
        baseline: The baseline's mean on those.
        candidate: The candidate's mean.
        p_value: One-sided, and corrected over all slices of all metrics.
        verdict: "fail" where the drop is significant, and None where it may be noise. It is
            "inconclusive" where the slice lost half its score but is too small to be sure of that,
            or where a run stopped early and its rows do not settle it.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, compare, evaluate
        >>> data = [{"id": n, "input": n, "reference": "a", "odd": n % 2} for n in range(40)]
        >>> old = evaluate(lambda row: "a", data, [ExactMatchEvaluator()])
        >>> new = evaluate(lambda row: "ab"[row["input"] % 2], data, [ExactMatchEvaluator()])
        >>> [part] = compare(old, new).metrics["exact_match"].slices
        >>> part.column, part.value, part.candidate, part.verdict
        ('odd', '1', 0.0, 'fail')
    """

    column: str
    value: str
    examples: int
    baseline: float
    candidate: float
    p_value: float
    verdict: Verdict | None


def slice_changes(
    metrics: Sequence[PairedMetric], slices: Sequence[Slice], margin: float
) -> list[list[SliceChange]]:
    """For each metric, the slices that dropped, the surest first.

    The correction is Bonferroni's, over the slices in which enough changed that they could fail
    (Tarone 1990). Which those are does not depend on the direction of any change.
    """
    parts = [[metric.part(one.examples) for one in slices] for metric in metrics]
    tests = sum(part.log_least_p < math.log(SLICE_LEVEL) for own in parts for part in own)
    found = []
    for metric, own in zip(metrics, parts, strict=True):
        dropped = [
            _change(metric, one, part, max(tests, 1), margin, len(metrics) * len(slices))
            for one, part in zip(slices, own, strict=True)
            if 0 < len(part) < len(metric.examples) and part.is_past(part.mean, margin)
        ]
        found.append(sorted(dropped, key=lambda change: (change.p_value, -change.examples)))
    return found


def _change(
    metric: PairedMetric, one: Slice, part: Part, tests: int, margin: float, most_tests: int
) -> SliceChange:
    is_worth_it = -part.mean > _NOT_WORTH_A_TEST * part.noise - SLACK
    p_value = min(1.0, part.p_values[0] * tests) if is_worth_it else 1.0
    verdict: Verdict | None = "fail" if p_value < SLICE_LEVEL else None
    if verdict and metric.draws and not will_drop(metric, part, margin, SLICE_LEVEL, most_tests):
        verdict = "inconclusive"
    if verdict is None and is_worth_it and has_collapsed(metric, part):
        verdict = "inconclusive"
    return SliceChange(
        one.column, one.value, len(part), part.baseline, part.candidate, p_value, verdict
    )


def has_collapsed(metric: PairedMetric, part: Part) -> bool:
    """Whether it lost half its score, which would be significant were it the only one tested."""
    scale = metric.scale
    half = _COLLAPSE * (scale.best - scale.worst if scale.bounded else 1)
    return part.is_past(part.mean, half - 2 * SLACK) and part.p_values[0] < _COLLAPSE_LEVEL


def unsettled_slice(metric: PairedMetric, slices: Sequence[Slice], margin: float) -> Slice | None:
    """In a run that stopped early: a slice on which more rows must be run before it can pass.

    To rule out a drop as small as the margin would take nearly all the rows of every slice.
    """
    assert metric.draws is not None
    tolerated = max(margin, _RULED_OUT_EARLY * (metric.scale.best - metric.scale.worst))
    coins_a_row = 1 if metric.repeat_test is None else 2
    for one in slices:
        least_p = 0.5 ** (coins_a_row * int(metric.old.rows[one.examples].sum()))
        if least_p >= SLICE_LEVEL or np.all(metric.draws.units[one.examples] >= 0):
            continue
        part = metric.part(one.examples)
        is_suspect = part.is_past(part.mean, margin) and -part.mean >= part.noise - SLACK
        if is_suspect or not will_hold(metric, one.examples, tolerated):
            return one
    return None
