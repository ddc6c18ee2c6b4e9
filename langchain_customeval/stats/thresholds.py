"""Whether a mean reaches a threshold. No threshold is passed by leaving rows out."""

from dataclasses import dataclass

import numpy as np

from langchain_customeval.stats.columns import NOT_APPLICABLE, UNSCORED, Column
from langchain_customeval.stats.early_verdicts import (
    how_settled,
    why_unsettled,
    will_miss,
    will_reach,
)
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.verdicts import Verdict, crash_note


@dataclass(frozen=True)
class ThresholdResult:
    """One metric's mean against its threshold.

    Attributes:
        key: The metric.
        threshold: The worst mean that passes.
        mean: The mean in the experiment's summary.
        verdict: "pass", "fail" or "inconclusive".
        reason: Why, in words.
        slice: The rows that it is about, such as "language = ja". None for all.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> experiment.check({"exact_match": 0.9}).thresholds[0].reason
        'The mean is 0.5 and must be at least 0.9.'
    """

    key: str
    threshold: float
    mean: float | None
    verdict: Verdict
    reason: str
    slice: str | None = None


def check_threshold(column: Column, threshold: float, among: int = 1) -> ThresholdResult:
    """Whether the mean is at least `threshold`, or at most where lower is better.

    Args:
        among: How many thresholds are checked together, which matters if the run stopped early.
    """
    summary = column.summary()
    verdict, reason = _decide(column, threshold)
    if not _holds_for_all_rows(column, threshold, verdict, among):
        verdict = "inconclusive"
        reason = why_unsettled(column)
    elif column.draws and verdict != "inconclusive":
        reason += f" {how_settled(column.draws)}"
    if summary.crashed:
        reason += f" {crash_note(summary.crashed, summary.crashes_count)}"
    return ThresholdResult(column.key, threshold, summary.mean, verdict, reason)


def check_rule(column: Column) -> ThresholdResult:
    """Whether no row breaches it."""
    breaches = int(column.breached.sum())
    unknown = int(np.sum(column.status[column.ruled] >= UNSCORED)) + column.not_run
    verdict: Verdict = "inconclusive"
    if breaches:
        verdict = "fail"
        reason = f"It is a rule, and {breaches:,} of {int(column.ruled.sum()):,} rows breach it."
    elif unknown:
        reason = f"It is a rule, and rows without a score ({unknown:,}) could breach it."
    elif column.draws:
        reason = why_unsettled(column)
    else:
        verdict = "pass"
        reason = "It is a rule, and no row breaches it."
    best = column.scale.score(column.scale.clean)
    return ThresholdResult(column.key, best, column.summary().mean, verdict, reason)


def _needed(column: Column, threshold: float) -> float:
    """The least oriented mean that passes."""
    bar = max(threshold, 0) if column.geometric else threshold
    return float(column.scale.oriented(np.array([bar]))[0]) - SLACK


def _holds_for_all_rows(column: Column, threshold: float, verdict: Verdict, among: int) -> bool:
    if column.draws is None or verdict == "inconclusive":
        return True
    if verdict == "pass":
        return will_reach(column, column.draws, _needed(column, threshold))
    return will_miss(column, column.draws, _needed(column, threshold), among)


def _decide(column: Column, threshold: float) -> tuple[Verdict, str]:
    if column.higher_is_better is None:
        return "inconclusive", "Its direction is unknown. Give the evaluator higher_is_better=."
    scale = column.scale
    known = scale.oriented(column.counted_values[column.counted])
    applies = (column.status != NOT_APPLICABLE) | column.label_only
    unknown = int(applies.sum()) - len(known) + column.not_run
    if not len(known):
        return "inconclusive", "No row was scored." if unknown else "It applies to no row."
    needed = _needed(column, threshold)
    wanted = f"{'at least' if scale.sign > 0 else 'at most'} {threshold:g}"
    mean = f"The mean is {scale.score(float(known.mean())):.4g}"
    if known.mean() < needed:
        return "fail", f"{mean} and must be {wanted}."
    if column.not_run:
        return "inconclusive", f"{mean}, but the run is unfinished."
    if column.declared_bounds and needed < scale.worst - 2 * SLACK:
        low, high = column.declared_bounds
        return "inconclusive", f"No score could miss it: the scale is {low:g} to {high:g}."
    # Such a threshold shows that zeros and ones were counts, of which 1 is not the worst.
    if not column.declared_bounds and needed < scale.worst and (unknown or column.crashed.any()):
        return "inconclusive", f"{mean}, but some rows have no score, and it has no bounds=."
    if unknown and (known.sum() + unknown * scale.worst) / (len(known) + unknown) < needed:
        hint = "" if scale.bounded else " Declared bounds= would limit how far."
        reason = f"{mean}, but rows without a score ({unknown:,}) could put it past {threshold:g}."
        return "inconclusive", reason + hint
    return "pass", f"{mean}, which is {wanted}."
