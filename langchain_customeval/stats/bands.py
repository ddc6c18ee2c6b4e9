"""Choosing where a cheap judge is too unsure."""

import numpy as np

from langchain_customeval.stats.intervals import Floats


def fit_band(
    cheap: Floats, labels: Floats, share: float, costly: Floats | None
) -> tuple[float, float]:
    """The scores, from low up to high, between which a costly judge should decide.

    Searching every band would fit the noise in a few hundred labels. So a logistic curve finds
    the score at which a pass becomes likelier than not, and the band takes the rows nearest to
    it. Given the `costly` judge's verdicts, it stops growing where that no longer helps.
    """
    inside_unit = bool(np.all((cheap >= 0) & (cheap <= 1)))
    x = np.log((cheap + 1e-6) / (1 - cheap + 1e-6)) if inside_unit else cheap
    centre = _even_odds(x, labels)
    distance = np.abs(x - centre)
    # A band cannot split rows with equal scores, so it ends between two different distances.
    steps, counts = np.unique(distance, return_counts=True)
    allowed = int(np.searchsorted(np.cumsum(counts), share * len(x), side="right"))
    if costly is not None:
        gain = (costly == labels).astype(float) - ((x >= centre) == labels)
        gains = np.append(0, np.cumsum(np.bincount(np.searchsorted(steps, distance), gain)))[
            : allowed + 1
        ]
        noise = np.sqrt(np.count_nonzero(gain))
        allowed = int(np.flatnonzero(gains >= gains.max() - noise)[-1]) if gains.max() > 0 else 0
    edges = np.concatenate([[0], (steps[:-1] + steps[1:]) / 2, [steps[-1] + 1]])
    ends = centre + np.array([-1, 1]) * edges[allowed]
    low, high = (1 / (1 + np.exp(-ends)) if inside_unit else ends).tolist()
    return low, high


def _even_odds(x: Floats, labels: Floats) -> float:
    scale = x.std() or 1.0
    design = np.column_stack([np.ones(len(x)), (x - x.mean()) / scale])
    weights, ridge = np.zeros(2), 0.01 * np.eye(2)  # the ridge keeps a perfect split finite
    for _ in range(30):
        p = 1 / (1 + np.exp(-design @ weights))
        slope = design.T @ (labels - p) - ridge @ weights
        weights += np.linalg.solve(design.T @ (design * (p * (1 - p))[:, None]) + ridge, slope)
    if weights[1] <= 0:
        raise ValueError("The cheap scores do not rise with the labels, so no threshold fits.")
    return float(x.mean() - scale * weights[0] / weights[1])
