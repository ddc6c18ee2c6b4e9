"""Whether paired differences show a drop."""

import math
from collections.abc import Sequence

import numpy as np

from langchain_customeval.stats.intervals import Floats
from langchain_customeval.stats.special import beta_cdf, normal_tail

_MOST_ENUMERATED = 14
_LARGEST_ENUMERATED = 9


def drop_p_value(differences: Floats) -> float:
    """The one-sided chance of so low a sum, were each difference as likely up as down.

    This sign-flip test is exact for passes and fails (McNemar's test) and for a few changed rows.
    Beyond that the signs of the largest are still counted out, and a normal distribution stands
    in for the others. Student's t would not do: one more large drop can raise its p.

    >>> round(drop_p_value(np.array([-1.0] * 5 + [0.0] * 95)), 5)
    0.03125
    """
    changed = differences[np.abs(differences) > 1e-12]
    sizes = np.sort(np.abs(changed))
    if not len(sizes):
        return 1.0
    tolerance = 1e-9 * sizes[-1]
    if np.ptp(sizes) <= tolerance:
        down = int(np.sum(changed < 0))
        return beta_cdf(0.5, down, len(sizes) - down + 1) if down else 1.0
    if len(sizes) <= _MOST_ENUMERATED:
        return float(np.mean(_signed_sums(sizes) <= changed.sum() + tolerance))
    others, largest = np.split(sizes, [-_LARGEST_ENUMERATED])
    # A continuity correction of one typical change, so that the approximation errs upward.
    observed = changed.sum() + others.mean()
    tails = normal_tail((_signed_sums(largest) - observed) / math.sqrt(np.sum(others**2)))
    return max(float(tails.mean()), 0.5 ** len(sizes))


def _signed_sums(sizes: Floats) -> Floats:
    """The sum for each way of giving the sizes signs."""
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return sums


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct for asking several questions at once.

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]
    """
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(1.0, highest)
    return corrected
