"""The beta and Student's t distributions. SciPy would add 140 MB to the install for these."""

import math
from statistics import NormalDist

import numpy as np

NORMAL = NormalDist()
normal_tail = np.vectorize(lambda z: math.erfc(z / math.sqrt(2)) / 2, otypes=[float])
_TINY = 1e-300


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _lower_tail(1 - x, b, a)
    return _lower_tail(x, a, b)


def _lower_tail(x: float, a: float, b: float) -> float:
    """By Lentz's method, with its usual names."""
    fraction = 1.0
    c = 1.0
    d = 0.0
    for step in range(1, 100_000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        d = 1 / ((1 + term * d) or _TINY)
        c = (1 + term / c) or _TINY
        fraction *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    return math.exp(a * math.log(x) + b * math.log1p(-x) - _log_beta(a, b)) / (a * fraction)


def beta_quantile(p: float, a: float, b: float) -> float:
    """Newton's method, which falls back on halving when a step leaves the bracket."""
    low, high = 0.0, 1.0
    x = a / (a + b)
    for _ in range(200):
        if not 0 < x < 1:
            break
        miss = beta_cdf(x, a, b) - p
        if miss > 0:
            high = x
        else:
            low = x
        log_density = (a - 1) * math.log(x) + (b - 1) * math.log1p(-x) - _log_beta(a, b)
        following = x - miss * math.exp(min(-log_density, 700))
        if abs(following - x) <= 1e-13 * x or high - low < 1e-16:
            break
        x = following if low < following < high else (low + high) / 2
    return x


def t_tail(t: float, freedom: float) -> float:
    """The chance of a value above `t`."""
    tail = beta_cdf(freedom / (freedom + t * t), freedom / 2, 0.5) / 2
    return tail if t > 0 else 1 - tail


def t_critical(tail: float, freedom: float) -> float:
    """The value that is passed with a chance of `tail`, which is below a half."""
    x = beta_quantile(1 - 2 * tail, 0.5, freedom / 2)
    return math.sqrt(freedom * x / (1 - x))
