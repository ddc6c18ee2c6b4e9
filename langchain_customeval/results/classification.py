"""Accuracy, precision, recall and F1 over an experiment whose predictions are labels."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from langchain_customeval._support.records import listed
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import NO_KEYS
from langchain_customeval.evaluators.heuristics.classification import NO_OUTPUT, labels_of, measures
from langchain_customeval.failures import EvaluationError, InputError
from langchain_customeval.reports import class_tables, pages
from langchain_customeval.results.grid import Grid, numbered
from langchain_customeval.stats.classes import (
    Labels,
    Ratio,
    f1_interval,
    row_shares,
    share_interval,
)
from langchain_customeval.stats.columns import CRASHED, SCORED, UNSCORED, Column, Mask
from langchain_customeval.stats.intervals import Floats, Interval
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.thresholds import ThresholdResult
from langchain_customeval.stats.verdicts import Verdict
from langchain_customeval.text.normalize import fold

FIGURE_NAME = re.compile(r"(?P<key>.+?)\.(?P<figure>accuracy|macro_f1|(?:precision|recall|f1)\..+)")
"""Such as "intent.macro_f1" and "intent.recall.billing"."""
_MEASURES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class ClassificationReport:
    """How well predicted labels agree with reference labels. It prints as tables.

    `Experiment.classification` returns one. Labels are in lower case. Without a positive label,
    precision, recall and F1 are plain means over the labels (macro averages).

    Attributes:
        precision: Of the rows that were given a label, the share that have it.
        recall: Of the rows that have a label, the share that were given it.
        f1: The harmonic mean of a label's precision and recall.
        accuracy: The share of all rows whose label is right.
        confusion_matrix: The count of rows, by reference and then by prediction. A row on which
            the application failed has the prediction "(no output)".
        figures: The `mean`, `low` and `high` of "accuracy", "macro_f1", and of such as
            "recall.spam" for each label that a reference has.
        unscored: How many rows are left out, as they were not run or their labels cannot be read.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> rows = [{"prediction": "spam", "reference": label} for label in ("spam", "ham")]
        >>> report = evaluate(None, rows, [ExactMatchEvaluator()]).classification(positive="spam")
        >>> report.precision, report.recall, report.figures["recall.ham"].mean
        (0.5, 1.0, 0.0)
    """

    precision: float
    recall: float
    f1: float
    accuracy: float
    confusion_matrix: dict[str, dict[str, int]]
    figures: dict[str, Interval]
    unscored: int

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON."""
        return asdict(self) | {
            "figures": {name: one._asdict() for name, one in self.figures.items()}
        }

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in class_tables.classification(self.to_dict()))

    def _repr_html_(self) -> str:
        return pages.fragment(class_tables.classification(self.to_dict()))


def key_to_classify_by(grid: Grid) -> str | None:
    """The metric whose fields hold the labels. None where no metric names a field."""
    metrics = list(grid.metrics.values())
    candidates = [metric for metric in metrics if metric.has_classes] or metrics
    by_fields = {
        (one.field_keys.prediction, one.field_keys.reference): one.key for one in candidates
    }
    if len(by_fields) > 1:
        raise InputError(
            f"The metrics read different fields. Pass key=, one of {listed(by_fields.values())}."
        )
    return next(iter(by_fields.values()), None)


class Classes:
    """The labels of an experiment's rows, in the fields that one metric graded."""

    def __init__(self, grid: Grid, key: str | None) -> None:
        self._grid = grid
        self._key = key
        keys = grid.metric(key).field_keys if key else NO_KEYS
        pairs = grid.read_each(
            ("labels", keys), lambda row: _labels_or_error(row.case().with_keys(keys))
        )
        self._error = next((pair for pair in pairs if isinstance(pair, EvaluationError)), None)
        self.is_known = np.array([isinstance(pair, tuple) for pair in pairs], dtype=bool)
        self._pairs = [pair for pair in pairs if isinstance(pair, tuple)]
        self._numbers: dict[str, int] = {}
        expected = numbered((pair[0] for pair in self._pairs), self._numbers)
        self.references = sorted(self._numbers)
        self._labels = Labels(expected, numbered((pair[1] for pair in self._pairs), self._numbers))
        groups = grid.clustered(key).groups if key else grid.repeats
        self._groups = None if groups is None else groups[self.is_known]
        self._unscored = len(pairs) - len(self._pairs) + grid.not_run

    def ratio(self, measure: str, label: str) -> Ratio:
        ratio: Ratio = getattr(self._labels, measure)(self._numbers.get(label, -1))
        return ratio

    def _figure(self, name: str) -> Interval:
        if name == "accuracy":
            return share_interval(self._labels.accuracy(), self._groups)
        if name == "macro_f1":
            labels = self._numbers.keys() - {NO_OUTPUT}
            return f1_interval([self.ratio("f1", label) for label in sorted(labels)], self._groups)
        measure, _, label = name.partition(".")
        ratio = self.ratio(measure, fold(label))
        return (
            f1_interval([ratio], self._groups)
            if measure == "f1"
            else share_interval(ratio, self._groups)
        )

    def report(self, positive: str | None = None) -> ClassificationReport:
        if self._error and not self._pairs:
            raise self._error
        names = [f"{measure}.{label}" for label in self.references for measure in _MEASURES]
        found = measures(Counter(self._pairs), positive)
        figures = {name: self._figure(name) for name in ("accuracy", "macro_f1", *names)}
        return ClassificationReport(**found, figures=figures, unscored=self._unscored)

    def has(self, name: str) -> bool:
        """Whether the label that a threshold names, if it names one, is among the references."""
        label = _figure_of(name).partition(".")[2]
        return not label or fold(label) in self.references

    def check(self, name: str, threshold: float) -> ThresholdResult:
        if not self._pairs or not self.has(name):
            reason = f"No row with that label was scored. The labels are {listed(self.references)}."
            return ThresholdResult(name, threshold, None, "inconclusive", reason)
        mean = self._figure(_figure_of(name)).mean
        verdict: Verdict = "inconclusive"
        if self._grid.not_needed:
            reason = "It is settled only on all rows."
        elif mean < threshold - SLACK:
            verdict = "fail"
            reason = f"It is {mean:.4g} and must be at least {threshold:g}."
        elif self._unscored:
            reason = (
                f"It is {mean:.4g}, but rows without a score ({self._unscored:,}) could lower it."
            )
        else:
            verdict = "pass"
            reason = f"It is {mean:.4g}, which is at least {threshold:g}."
        return ThresholdResult(name, threshold, mean, verdict, reason)

    def column(self, name: str, shares: Floats, *, is_baseline: bool) -> Column:
        """A figure as a column to compare, from the `row_shares` of the rows that are known."""
        assert self._key is not None
        own = self._grid.column(self._key)
        values = np.full(len(self.is_known), np.nan)
        values[self.is_known] = shares
        # A crash has a label of its own, and so a share.
        status = np.where(self.is_known, SCORED, np.maximum(own.status, UNSCORED))
        if is_baseline:
            status[own.crashed] = CRASHED
        return replace(
            own,
            key=f"{self._key}.{name}",
            values=values,
            status=status,
            is_estimate=True,
            is_of_a_class=name != "macro_f1",
            is_rule=False,
            rule_rows=None,
        )


def figure_columns(
    old: Grid, new: Grid, key: str, shared: tuple[Mask, Mask]
) -> Iterator[tuple[Column, Column]]:
    """Macro F1 and each class's precision and recall, as (baseline, candidate) columns.

    Args:
        shared: For each experiment, the rows to compare.
    """
    sides = Classes(old, key), Classes(new, key)
    kept = [is_shared[side.is_known] for side, is_shared in zip(sides, shared, strict=True)]

    def shares(measure: str, label: str) -> list[Floats]:
        ratios = [side.ratio(measure, label) for side in sides]
        paired = [
            Ratio(one.hits[rows], one.counts[rows]) for one, rows in zip(ratios, kept, strict=True)
        ]
        filled = [np.zeros(len(rows)) for rows in kept]
        for scores, rows, own in zip(filled, kept, row_shares(*paired), strict=True):
            scores[rows] = own
        return filled

    labels = sides[0].references
    figures = {
        f"{measure}.{label}": shares(measure, label)
        for label in labels
        for measure in _MEASURES[:2]
    }
    if labels:
        f1s = zip(*(shares("f1", label) for label in labels), strict=True)
        figures = {"macro_f1": [np.mean(own, axis=0) for own in f1s], **figures}
    for name, (before, after) in figures.items():
        yield (
            sides[0].column(name, before, is_baseline=True),
            sides[1].column(name, after, is_baseline=False),
        )


def _figure_of(name: str) -> str:
    found = FIGURE_NAME.fullmatch(name)
    assert found is not None
    return found["figure"]


def _labels_or_error(case: Case) -> tuple[str, str] | EvaluationError:
    try:
        return labels_of(case)
    except EvaluationError as error:
        return error
