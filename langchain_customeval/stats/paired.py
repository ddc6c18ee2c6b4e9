"""Whether paired differences show a drop."""

import math
from collections.abc import Sequence

import numpy as np

from langchain_customeval.stats.intervals import Floats
from langchain_customeval.stats.special import beta_cdf, t_tail

_MOST_ENUMERATED = 14


def drop_p_value(differences: Floats) -> float:
    """The one-sided chance of so low a sum, were each difference as likely up as down.

    This sign-flip test is exact for passes and fails (McNemar's test) and for a few changed rows.
    Beyond that Student's t stands in, with a continuity correction as scores come in steps.

    >>> round(drop_p_value(np.array([-1.0] * 5 + [0.0] * 95)), 5)
    0.03125
    """
    changed = differences[np.abs(differences) > 1e-12]
    count, sizes = len(changed), np.abs(changed)
    if not count:
        return 1.0
    if np.ptp(sizes) <= 1e-9 * sizes.max():
        down = int(np.sum(changed < 0))
        return beta_cdf(0.5, down, count - down + 1) if down else 1.0
    if count <= _MOST_ENUMERATED:
        sums = np.zeros(1)
        for size in sizes:
            sums = np.concatenate([sums - size, sums + size])
        return float(np.mean(sums <= changed.sum() + 1e-9 * sizes.max()))
    total = -(changed.sum() + sizes.mean()) / math.sqrt(np.sum(changed**2))
    return max(t_tail(float(total), count - 1), 0.5**count)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct for asking several questions at once.

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]
    """
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(1.0, highest)
    return corrected
