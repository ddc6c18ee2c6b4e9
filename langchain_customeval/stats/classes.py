"""Precision, recall and F1, each of which is a ratio of two sums over rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from langchain_customeval.stats.intervals import Floats, Integers, Interval, mean_interval

_UNIT = (0.0, 1.0)


class Ratio(NamedTuple):
    """What each row adds above the line, and below it."""

    hits: Floats
    counts: Floats

    @property
    def value(self) -> float:
        total = self.counts.sum()
        return float(self.hits.sum() / total) if total else 0.0


class Labels(NamedTuple):
    """The number of each row's true class, and of the class that it was given."""

    expected: Integers
    predicted: Integers

    def accuracy(self) -> Ratio:
        return Ratio(1.0 * (self.expected == self.predicted), np.ones(len(self.expected)))

    def precision(self, label: int) -> Ratio:
        return Ratio(self._hits(label), 1.0 * (self.predicted == label))

    def recall(self, label: int) -> Ratio:
        return Ratio(self._hits(label), 1.0 * (self.expected == label))

    def f1(self, label: int) -> Ratio:
        return Ratio(
            2 * self._hits(label), self.precision(label).counts + self.recall(label).counts
        )

    def _hits(self, label: int) -> Floats:
        return np.asarray(1.0 * ((self.expected == label) & (self.predicted == label)))


def share_interval(ratio: Ratio, groups: Integers | None) -> Interval:
    """The share of hits among the rows that count."""
    rows = ratio.counts > 0
    if not rows.any():
        return Interval(0.0, 0.0, 1.0)
    return mean_interval(
        (ratio.hits[rows] > 0).astype(float), _UNIT, None if groups is None else groups[rows]
    )


def f1_interval(ratios: Sequence[Ratio], groups: Integers | None) -> Interval:
    """The mean of several classes' F1, between the means of their ends, which errs wide.

    A class's F1 is 2J / (1 + J), where J is the share of hits among the rows that involve it.
    """
    shares = np.array([share_interval(ratio, groups) for ratio in ratios], dtype=float)
    return Interval(*(2 * shares / (1 + shares)).mean(axis=0).tolist())


def row_shares(before: Ratio, after: Ratio) -> tuple[Floats, Floats]:
    """A score for each row of two runs, whose means are the two ratios.

    They are the rows' distances from the pooled ratio. So a row that did not change has one score
    in both, and the test on paired scores is a test of the ratio.

    >>> old, new = Ratio(np.array([1, 1]), np.ones(2)), Ratio(np.array([1, 0]), np.array([1, 3]))
    >>> [float(scores.mean().round(3)) for scores in row_shares(old, new)]
    [1.0, 0.25]
    """
    sizes = [float(ratio.counts.mean()) if len(ratio.counts) else 0.0 for ratio in (before, after)]
    if not all(sizes):
        return _by_hits(before, after), _by_hits(after, before)
    pooled = (before.value * sizes[0] + after.value * sizes[1]) / sum(sizes)
    weight = sum(sizes) / (2 * sizes[0] * sizes[1])
    middle = (before.value + after.value) / 2
    old, new = (middle + weight * (ratio.hits - pooled * ratio.counts) for ratio in (before, after))
    return old, new


def _by_hits(ratio: Ratio, other: Ratio) -> Floats:
    """Where one run never gives a class, and so has 0 for it."""
    size = sum(float(one.counts.mean()) for one in (ratio, other) if len(one.counts))
    return ratio.hits / size if size else np.zeros(len(ratio.hits))
