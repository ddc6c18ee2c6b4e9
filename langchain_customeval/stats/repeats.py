"""Whether the repeats of the same examples show a drop.

If nothing changed, an example's scores could as well have come from either run. So the test deals
each example's scores out between the two runs in every possible way. Only the noise between
repeats counts, and not how much the examples differ.

A row that replayed the baseline's is no fresh draw. Dealt out with the others, it would add noise
that is not there and hide a drop, so it can only change places with its twin.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from langchain_customeval.stats.intervals import Floats, Integers
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.stats.special import normal_tail

_MOST_EXACT = 24
"""The noisiest decks are dealt out exactly. A normal distribution stands in for the others."""
_MOST_EXACT_ROWS = 60
_TIE_SHARE = 0.75
"""How much of the chance of the very sum that was seen counts, where mid-p would count a half.

Passes and fails give few sums. With all of it, the test would use only 3 of its 5 points of false
alarms, and with half it would be at the limit.
"""
_LEVELS = 2048
"""Their scores are rounded so that their sum takes about this many values."""


class RepeatTest:
    """The scores of both runs, oriented so that a drop is negative.

    Args:
        examples: Each row's example, numbered from 0 without gaps. Each has rows in both runs.
        is_new: Whether each row is the candidate's.
        pairs: A number from 0 that a replayed row shares with its twin, and -1 for any other row.
    """

    def __init__(
        self, values: Floats, examples: Integers, is_new: Integers, pairs: Integers | None = None
    ) -> None:
        self._values = values
        self._examples = examples
        self._is_new = is_new.astype(bool)
        self._pairs = pairs
        # A deck is the rows that are dealt out together: a pair, or the rest of an example.
        decks = examples
        if pairs is not None:
            labels = np.where(pairs < 0, examples, examples.max() + 1 + pairs)
            decks = np.unique(labels, return_inverse=True)[1]
        self._decks = decks
        self._rows = np.bincount(decks)
        self._new_rows = np.bincount(decks, is_new).astype(int)
        self._owners = np.zeros(len(self._rows), dtype=np.int64)
        self._owners[decks] = examples
        # What one score adds to the difference of the means, by moving to the candidate.
        weights = 1 / np.bincount(examples, is_new) + 1 / np.bincount(examples, ~self._is_new)
        self._weights = weights[self._owners]
        self._centred = values - (np.bincount(decks, values) / self._rows)[decks]
        self._centred[np.abs(self._centred) <= SLACK] = 0
        spread = np.bincount(decks, self._centred**2) / np.maximum(self._rows - 1, 1)
        drawn = self._new_rows * (self._rows - self._new_rows) / self._rows
        self._deck_variances = spread * drawn * self._weights**2
        self.variances: Floats = self._by_example(self._deck_variances)
        """Of each example's difference, were nothing changed."""

    def _by_example(self, of_decks: Floats) -> Floats:
        return np.asarray(np.bincount(self._owners, of_decks), dtype=float)

    def of(self, wanted: Integers) -> "RepeatTest":
        """The test on some of the examples, which are in ascending order."""
        decks = np.flatnonzero(np.isin(self._owners, wanted))
        rows = np.concatenate([self._rows_of(deck) for deck in decks.tolist()])
        examples = np.searchsorted(wanted, self._examples[rows])
        pairs = None if self._pairs is None else self._pairs[rows]
        return RepeatTest(self._values[rows], examples, self._is_new[rows].astype(int), pairs)

    @cached_property
    def _order(self) -> tuple[Integers, Integers]:
        return np.argsort(self._decks, kind="stable"), np.cumsum(self._rows) - self._rows

    def _rows_of(self, deck: int) -> Integers:
        order, starts = self._order
        return order[starts[deck] : starts[deck] + self._rows[deck]]

    @cached_property
    def log_least_p(self) -> Floats:
        """For each example, the logarithm of a chance that no outcome's is below."""
        ways = np.minimum(self._new_rows, self._rows - self._new_rows) * np.log(self._rows)
        least = -np.minimum(ways, self._rows * math.log(2))
        return self._by_example(np.where(self._deck_variances > 0, least, 0.0))

    def p_values(self) -> tuple[float, float]:
        """The one-sided chances of so low a sum of the differences, and of so high a one."""
        variances = self._deck_variances
        noisy = np.flatnonzero(variances > 0)
        noisy = noisy[np.argsort(-variances[noisy], kind="stable")]
        exact = noisy[self._rows[noisy] <= _MOST_EXACT_ROWS][:_MOST_EXACT]
        others = np.setdiff1d(noisy, exact)
        dealt = self._dealt(exact)
        if not len(others):
            tied = _TIE_SHARE * dealt.chances[dealt.gaps == 0].sum() if len(exact) else 1.0
            lower, higher = (dealt.chances[side].sum() for side in (dealt.gaps < 0, dealt.gaps > 0))
            return float(lower + tied), float(higher + tied)
        differences = np.bincount(self._decks, self._centred * self._is_new) * self._weights
        gaps = dealt.gaps - differences[others].sum()
        noise = math.sqrt(variances[others].sum())
        # A continuity correction of half a typical step, so that the approximation errs upward.
        farthest = np.zeros(len(self._rows))
        np.maximum.at(farthest, self._decks, np.abs(self._centred))
        step = float(np.mean((farthest * self._weights)[others]))
        drop = dealt.chances @ normal_tail((gaps - step / 2) / noise)
        gain = dealt.chances @ normal_tail((-gaps - step / 2) / noise)
        return float(drop), float(gain)

    def _dealt(self, decks: Integers) -> "_Outcomes":
        """Every sum that these decks could have given, by how far it is from the one seen."""
        rows = [self._rows_of(deck) for deck in decks.tolist()]
        scores = [
            (self._values[own] - self._values[own].min()) * weight
            for own, weight in zip(rows, self._weights[decks], strict=True)
        ]
        unit = sum(float(own.max()) * len(own) / 2 for own in scores) / _LEVELS
        chances = np.ones(1)
        seen = 0
        for own, own_scores in zip(rows, scores, strict=True):
            levels = np.rint(own_scores / unit).astype(int)
            is_new = self._is_new[own]
            chances = np.convolve(chances, _chances_of_sums(levels, int(is_new.sum())))
            seen += int(levels[is_new].sum())
        possible = np.flatnonzero(chances)
        return _Outcomes((possible - seen).astype(float) * unit, chances[possible])


@dataclass(frozen=True)
class _Outcomes:
    gaps: Floats
    chances: Floats


def _chances_of_sums(levels: Integers, count: int) -> Floats:
    """The chance of each sum, from 0, of `count` of the levels drawn at random.

    >>> _chances_of_sums(np.array([0, 0, 1, 1]), 2).round(3).tolist()
    [0.167, 0.667, 0.167]
    """
    size = int(np.sort(levels)[-count:].sum()) + 1
    ways = np.zeros((count + 1, size))
    ways[0, 0] = 1
    for level in levels.tolist():
        ways[1:, level:] += ways[:-1, : size - level].copy()
    return np.asarray(ways[count] / math.comb(len(levels), count))
