"""Simulated pairs of runs, for the tests and the benchmark of `compare`'s verdicts."""

from collections import Counter

import numpy as np

from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.gates import compare_columns
from langchain_customeval.stats.pairing import Pairing
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, overall

# Of five metrics, how many are pass rates, and the beta distribution of a row's chance to pass.
# A name's percentage is the share of rows on which a pass rate differs between two runs.
NOISES = {
    "pass rates, 10% flip": (5, (0.32, 0.08)),
    "pass rates, 20% flip": (5, (0.8, 0.27)),
    "pass rates, 36% flip": (5, (3, 1.5)),
    "three pass rates, 36% flip, and two scores": (3, (3, 1.5)),
    "scores": (0, (3, 1.5)),
}


def compare_scores(pairs, **about):
    """Each metric's change, from (baseline, candidate) scores in which None is unscored."""
    rows = np.arange(len(pairs[0][0]))
    about = {"declared_bounds": (0, 1), **about}
    columns = [
        (Column.of(str(n), old, **about), Column.of(str(n), new, **about))
        for n, (old, new) in enumerate(pairs)
    ]
    return compare_columns(columns, Pairing(rows, rows, rows >= 0), DEFAULT_MARGIN)


def verdict_shares(draw, trials=2000):
    random = np.random.default_rng(0)
    counts = Counter(
        overall(change.verdict for change in compare_scores(draw(random))) for _ in range(trials)
    )
    return {name: counts[name] / trials for name in ("pass", "fail")}


def same_system(noise, rows):
    rates, shape = NOISES[noise]

    def run(random, chances, is_rate):
        if is_rate:
            return 1.0 * (random.random(rows) < chances)
        return np.clip(chances + random.normal(0, 0.15, rows), 0, 1)

    def draw(random):
        return [
            (run(random, chances, metric < rates), run(random, chances, metric < rates))
            for metric, chances in enumerate(random.beta(*shape, (5, rows)))
        ]

    return draw


def drop_from_perfect(rows):
    perfect = np.ones(rows)
    return lambda random: [(perfect, 1.0 * (random.random(rows) < 0.9)), *[(perfect, perfect)] * 4]
