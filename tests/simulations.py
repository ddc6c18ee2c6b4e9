"""Simulated pairs of runs, for the tests and the benchmark of `compare`'s verdicts."""

from collections import Counter

import numpy as np

from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.gates import compare_columns
from langchain_customeval.stats.pairing import Pairing
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, overall


def compare_scores(pairs, repeats=1, slices=(), twins=None, **about):
    """Each metric's change, from (baseline, candidate) scores in which None is unscored.

    An example's repeats stand next to each other.
    """
    examples = np.arange(len(pairs[0][0])) // repeats
    about = {"declared_bounds": (0, 1), **about}
    columns = [
        (Column.of(str(n), old, **about), Column.of(str(n), new, **about))
        for n, (old, new) in enumerate(pairs)
    ]
    pairing = Pairing(
        examples, examples, np.ones(examples[-1] + 1, dtype=bool), slices=slices, twins=twins
    )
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


def half_replayed_shares(drop, examples, repeats, trials):
    """The shares that pass and that fail, without replay and with it.

    A change reaches half of the examples of each kind, and lowers the mean of all by `drop`. With
    replay, the other examples have the baseline's scores.
    """
    random = np.random.default_rng(0)
    is_changed = np.repeat((np.arange(examples) // 10 + np.arange(examples)) % 2 == 0, repeats)
    twins = np.where(is_changed, -1, np.arange(examples * repeats))
    fresh_counts, replayed_counts = Counter(), Counter()
    for _ in range(trials):
        chances = np.repeat(chances_to_pass(random, examples), repeats)
        kept = 1 - drop / (chances * is_changed).mean()
        old = 1.0 * (random.random(len(chances)) < chances)
        fresh = 1.0 * (random.random(len(chances)) < chances * np.where(is_changed, kept, 1))
        replayed = np.where(is_changed, fresh, old)
        fresh_counts[compare_scores([(old, fresh)], repeats)[0].verdict] += 1
        replayed_counts[compare_scores([(old, replayed)], repeats, twins=twins)[0].verdict] += 1
    return [
        {name: counts[name] / trials for name in ("pass", "fail")}
        for counts in (fresh_counts, replayed_counts)
    ]
