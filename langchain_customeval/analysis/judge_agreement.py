"""The figures of a calibration, from a list of scores and a list of labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from langchain_customeval.analysis.calibration import Calibration
from langchain_customeval.analysis.stray_labels import (
    refuse_stray_labels,
    refuse_words_among_grades,
)
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.failures import InputError
from langchain_customeval.results.label_values import read_label
from langchain_customeval.results.labels import GatheredLabels
from langchain_customeval.stats.agreement import kappa, spearman
from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.intervals import Floats, Integers
from langchain_customeval.stats.ppi import ppi_interval
from langchain_customeval.stats.sampling import could_be_random

FEWEST_LABELS = 20
_MOST_CATEGORIES = 11  # as on a scale from 0 to 10
_DISAGREEMENTS_KEPT = 10


def measure_judge(
    given_scores: Sequence[float | str | None],
    given: GatheredLabels,
    metric: Metric,
    threshold: float | None,
    *,
    groups: Integers | None = None,
    numbers: Sequence[int] | None = None,
    labelled: int | None = None,
) -> Calibration:
    """Compare scores with labels. Each disagreement's `row` is its position in the lists.

    Args:
        groups: Rows with the same number may depend on each other.
        numbers: What a message calls each row. By default its position.
        labelled: How many labels there are, where one may hold for several rows.
    """
    if len(given_scores) != len(given.values):
        raise InputError(
            f"There are {len(given_scores)} scores and {len(given.values)} labels. Use None for "
            f"no label."
        )
    scores = [read_label(score) for score in given_scores]
    labels = [read_label(value, metric.higher_is_better) for value in given.values]
    numbers = numbers or range(len(labels))
    refuse_stray_labels(scores, labels, metric, numbers)
    refuse_words_among_grades(given.values, labels, numbers)
    if labelled is None:
        labelled = len(labels) - labels.count(None)
    result = Calibration(len(scores), labelled, scores.count(None), notes=list(given.notes))
    if labelled < FEWEST_LABELS:
        result.notes.append(
            f"There are too few labels: {labelled}. A corrected mean needs {FEWEST_LABELS} or "
            f"more, and 100 is better."
        )

    paired = [row for row, pair in enumerate(zip(scores, labels, strict=True)) if None not in pair]
    if not paired:
        return result
    judge = np.array([scores[row] for row in paired], dtype=object)
    human = np.array([labels[row] for row in paired], dtype=object)
    paired_groups = None if groups is None else groups[paired]
    if any(isinstance(score, str) for score in scores):
        result = _with_agreement(result, judge.tolist(), human.tolist(), paired_groups)
        distances = (judge != human).astype(float)
    else:
        column = Column.of("judge", scores, groups=groups, declared_bounds=metric.bounds)
        result, distances = _of_numbers(
            result,
            column,
            judge.astype(float),
            human.astype(float),
            paired_groups,
            threshold,
            is_yes_or_no=not given.are_grades and set(human) <= {0, 1},
        )
        if result.measure == "pass rate" and metric.higher_is_better is False:
            # A label of 1 says that the score is high.
            result = replace(result, measure="fail rate")
        if labelled >= FEWEST_LABELS:
            result = _corrected(result, column, np.array(labels, dtype=float), given.drawn, metric)

    farthest = np.argsort(-distances, kind="stable")[:_DISAGREEMENTS_KEPT]
    disagreements = [
        {"row": paired[pair], "score": judge[pair], "label": human[pair]}
        for pair in farthest
        if distances[pair] > 0
    ]
    return replace(result, disagreements=disagreements)


def _of_numbers(
    result: Calibration,
    column: Column,
    judge: Floats,
    human: Floats,
    groups: Integers | None,
    threshold: float | None,
    *,
    is_yes_or_no: bool,
) -> tuple[Calibration, Floats]:
    """The figures of a judge that gives numbers, and how far off it is on each labelled row."""
    summary = column.summary()
    result = replace(
        result,
        correlation=spearman(judge, human),
        judge_mean=summary.mean,
        intervals={"judge_mean": (summary.low, summary.high)},
    )
    if threshold is None:
        threshold = _middle_of_scale(column)
    if is_yes_or_no and threshold is not None:
        verdicts = (judge >= threshold).astype(float)
        result = _with_agreement(result, verdicts.tolist(), human.tolist(), groups, by_label=True)
        # The surer a wrong verdict, the farther off it is.
        distances = np.where(verdicts == human, 0, 1 + np.abs(judge - threshold))
        return _with_judge_rate(result, column, threshold), distances
    if _have_same_grades(judge, human):
        result = _with_agreement(result, judge.tolist(), human.tolist(), groups)
        return result, np.abs(judge - human)
    result = replace(result, measure="pass rate" if is_yes_or_no else "mean")
    return result, np.abs(_rescaled(judge) - _rescaled(human))


def _middle_of_scale(column: Column) -> float | None:
    if column.bounded:
        return sum(column.bounds) / 2
    scores = column.values[column.scored]
    return 0.5 if np.all((scores >= 0) & (scores <= 1)) else None


def _have_same_grades(judge: Floats, human: Floats) -> bool:
    """Whether both use one scale of a few steps, on which exact agreement means something."""
    if len({*judge, *human}) > _MOST_CATEGORIES or set(judge).isdisjoint(human):
        return False
    return bool((judge.max() > 1) == (human.max() > 1))


def _rescaled(values: Floats) -> Floats:
    """From 0 to 1, as people may label on another scale than the judge's."""
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _with_agreement(
    result: Calibration,
    verdicts: list[Any],
    labels: list[Any],
    groups: Integers | None,
    *,
    by_label: bool = False,
) -> Calibration:
    """`by_label` adds the sensitivity and the specificity, for labels of 1 and 0."""
    matches = [verdict == label for verdict, label in zip(verdicts, labels, strict=True)]
    column = Column.of("matches", matches, groups=groups)
    summaries = {"agreement": column.summary()}
    if by_label:
        for name, label in (("sensitivity", 1), ("specificity", 0)):
            summaries[name] = column.where(np.flatnonzero(np.array(labels) == label)).summary()
    means: dict[str, Any] = {name: summary.mean for name, summary in summaries.items()}
    intervals = {name: (summary.low, summary.high) for name, summary in summaries.items()}
    return replace(
        result, kappa=kappa(verdicts, labels), intervals=intervals | result.intervals, **means
    )


def _with_judge_rate(result: Calibration, column: Column, threshold: float) -> Calibration:
    """A graded metric's mean is not a rate, so it cannot be set beside people's."""
    if np.isin(column.values[column.scored], (0, 1)).all():
        return result
    verdicts = np.where(column.scored, column.values >= threshold, np.nan)
    rate = Column.of("judge", verdicts, groups=column.groups).summary()
    intervals = result.intervals | {"judge_rate": (rate.low, rate.high)}
    return replace(result, measure="pass rate", judge_rate=rate.mean, intervals=intervals)


def _corrected(
    result: Calibration, column: Column, labels: Floats, drawn: list[bool] | None, metric: Metric
) -> Calibration:
    """Add the mean that people would give all rows or, where none can be trusted, the reason."""
    if metric.higher_is_better is None:
        note = "The metric's direction is unknown, so a label may mean the opposite of its score."
        return replace(result, notes=[*result.notes, f"{note} There is no corrected mean."])
    sample = ~np.isnan(labels)
    if drawn is not None and not sample.all():
        sample &= np.array(drawn)
    positions = np.arange(len(labels), dtype=float)
    if sample.sum() < FEWEST_LABELS or not could_be_random(sample, column.values, positions):
        note = (
            "The labelled rows were not drawn at random, so there is no corrected mean. Label "
            "those that experiment.sample(), --sample or the viewer give."
        )
        return replace(result, notes=[*result.notes, note])
    # Dropping unscored rows would bias the mean. Any fixed guess for them leaves it unbiased.
    scores = np.where(column.scored, column.values, np.nanmean(column.values))
    bounds = metric.bounds if result.measure == "mean" else UNIT
    interval = ppi_interval(scores, np.where(sample, labels, np.nan), column.groups, bounds)
    return replace(result, mean=interval.mean, low=interval.low, high=interval.high)
