"""Simulated pairs of runs, for the tests and the benchmark of `compare`'s verdicts."""

from collections import Counter

import numpy as np

from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.gates import compare_columns
from langchain_customeval.stats.pairing import Pairing
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, overall


def compare_scores(pairs, repeats=1, slices=(), **about):
    """Each metric's change, from (baseline, candidate) scores in which None is unscored.

    An example's repeats stand next to each other.
    """
    examples = np.arange(len(pairs[0][0])) // repeats
    about = {"declared_bounds": (0, 1), **about}
    columns = [
        (Column.of(str(n), old, **about), Column.of(str(n), new, **about))
        for n, (old, new) in enumerate(pairs)
    ]
    pairing = Pairing(examples, examples, np.ones(examples[-1] + 1, dtype=bool), slices=slices)
    return compare_columns(columns, pairing, DEFAULT_MARGIN)


def chances_to_pass(random, examples):
    """Seven examples in ten always pass, two at a rate from 0.5 to 1, and one from 0 to 0.7."""
    kinds = np.arange(examples) % 10
    return np.select(
        [kinds < 7, kinds < 9],
        [1.0, random.uniform(0.5, 1, examples)],
        random.uniform(0, 0.7, examples),
    )


def unchanged(chances):
    return chances


def ten_points_lower(chances):
    """Every example loses the same share of its passes."""
    return chances * (1 - 0.1 / chances.mean())


def two_break(chances):
    return np.append([0, 0], chances[2:])


def verdict_shares(change, examples, repeats=1, metrics=1, trials=1000):
    """The shares that pass and that fail, where `change` befalls the first metric."""
    random = np.random.default_rng(0)

    def run(chances):
        return 1.0 * (random.random(examples * repeats) < np.repeat(chances, repeats))

    counts = Counter()
    for _ in range(trials):
        first, *others = (chances_to_pass(random, examples) for _ in range(metrics))
        pairs = [(run(first), run(change(first))), *((run(one), run(one)) for one in others)]
        counts[overall(one.verdict for one in compare_scores(pairs, repeats))] += 1
    return {name: counts[name] / trials for name in ("pass", "fail")}
