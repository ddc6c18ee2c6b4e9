"""Whether some rows could be a random sample of all."""

import math

import numpy as np

from langchain_customeval.stats.columns import Mask
from langchain_customeval.stats.intervals import Floats

_UNLIKELY_DEVIATIONS = 3.5  # which a random sample shows about once in 2,000


def could_be_random(chosen: Mask, scores: Floats) -> bool:
    """False where the chosen rows' mean score is far from that of all."""
    known = ~np.isnan(scores)
    values = scores[known]
    sample = scores[known & chosen]
    if not 0 < len(sample) < len(values):
        return True
    error = values.std(ddof=1) * math.sqrt(1 / len(sample) - 1 / len(values))
    # One more rare value than expected is no evidence, however small the error.
    allowed = _UNLIKELY_DEVIATIONS * error + np.ptp(values) / len(sample)
    return bool(abs(sample.mean() - values.mean()) <= allowed + 1e-12)
