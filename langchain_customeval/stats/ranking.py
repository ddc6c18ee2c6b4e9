"""One metric of several variants on the same examples."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from langchain_customeval.stats.columns import NOT_APPLICABLE, UNSCORED, Column, Mask
from langchain_customeval.stats.intervals import Floats, Integers
from langchain_customeval.stats.pairing import Side, repeat_test
from langchain_customeval.stats.repeats import RepeatTest
from langchain_customeval.stats.scale import OrientedScale
from langchain_customeval.stats.sequential import Draws

DROP_LEVEL = 0.05
"""The chance that a variant is dropped for a given rival, although it is not behind that one."""


class Standings:
    """Each variant's oriented score on each example, at its worst and at its best.

    The two differ where a row is unscored, or does not apply although it does for another variant.

    Args:
        examples: For each variant, the example of each of its rows, as a number under `count`.
    """

    def __init__(self, columns: Sequence[Column], examples: Sequence[Integers], count: int) -> None:
        lows, highs = zip(*(column.known_bounds for column in columns), strict=True)
        first = columns[0]
        self.scale = OrientedScale((min(lows), max(highs)), first.higher_is_better, first.geometric)
        self._can_settle = self.scale.bounded and all(column.is_declared for column in columns)
        sides = [Side(*pair, count) for pair in zip(columns, examples, strict=True)]
        applies = sum(side.count(side.column.status != NOT_APPLICABLE) for side in sides)
        self.applies: Mask = np.asarray(applies) > 0
        for side in sides:
            skipped = side.column.status == NOT_APPLICABLE
            side.mark(skipped & self.applies[side.examples], UNSCORED)
        self._sides = sides
        worst, best = self.scale.worst, self.scale.best
        self.at_worst = np.array([side.means(self.scale, worst)[1] for side in sides])
        self.at_best = np.array([side.means(self.scale, best)[1] for side in sides])

    @cached_property
    def scores(self) -> Floats:
        """Each at its worst. Where no score is the worst, one well below all that were seen."""
        scores = np.where(self.applies, self.at_worst, 0.0)
        seen = self.at_worst[np.isfinite(self.at_worst)]
        stand_in = seen.min() - (np.ptp(seen) or 1) if len(seen) else 0
        return np.where(np.isfinite(scores), scores, stand_in)

    def repeat_test(self, first: int, second: int, examples: Mask) -> RepeatTest | None:
        """Of the second variant against the first on these examples, if both have repeats."""
        wanted = examples & self.applies
        places = np.cumsum(wanted) - 1
        rows: list[Any] = []
        for variant in (first, second):
            side = self._sides[variant]
            values, is_known = side.known(self.scale)
            # A row without a score puts its whole example at its worst.
            is_whole = side.count(~is_known) == 0
            values = np.where(is_whole[side.examples], values, self.scores[variant][side.examples])
            rows += [values[wanted[side.examples]], places[side.examples][wanted[side.examples]]]
        return repeat_test(*rows)

    def means(self, examples: Mask) -> Floats:
        """Each variant's mean over these examples, at its worst."""
        scores = self.scores[:, examples & self.applies]
        return np.asarray(scores.sum(axis=1) / max(scores.shape[1], 1))

    def beaten_by(self, variant: int, draws: Draws) -> int | None:
        """A rival that is ahead of it on the whole data set, if the examples drawn show one."""
        if not self._can_settle:
            return None
        span = self.scale.best - self.scale.worst
        for rival in np.argsort(-self.means(self.applies), kind="stable").tolist():
            if rival == variant:
                break
            if draws.show_negative(self.at_best[variant] - self.at_worst[rival], span, DROP_LEVEL):
                return int(rival)
        return None
