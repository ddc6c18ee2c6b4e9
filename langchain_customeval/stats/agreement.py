"""How well two raters agree."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from langchain_customeval.stats.intervals import Floats


def kappa(a: Sequence[Hashable], b: Sequence[Hashable]) -> float | None:
    """Cohen's kappa. None where both raters only ever give the same one verdict.

    >>> kappa([1, 1, 0, 0], [1, 0, 0, 0])
    0.5
    """
    observed = sum(x == y for x, y in zip(a, b, strict=True)) / len(a)
    theirs = Counter(b)
    chance = sum(count * theirs[verdict] for verdict, count in Counter(a).items()) / len(a) ** 2
    return None if chance == 1 else (observed - chance) / (1 - chance)


def spearman(a: Floats, b: Floats) -> float | None:
    """Rank correlation, with tied values sharing their mean rank. None for a constant."""
    if not np.ptp(a) or not np.ptp(b):
        return None
    return float(np.corrcoef(_ranks(a), _ranks(b))[0, 1])


def _ranks(values: Floats) -> Floats:
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[level])
