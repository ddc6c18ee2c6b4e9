"""The stopping rule on simulated scores, without the runner."""

import numpy as np
import pytest

from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.gates import compare_columns
from langchain_customeval.stats.pairing import Pairing
from langchain_customeval.stats.sequential import Draws, Population, shows_negative, wave_rows

ROWS = 2000
TRIALS = 200


@pytest.mark.parametrize(
    "population",
    [[1.0, -1.0] * 100, [-0.02] * 196 + [0.98] * 4, [-1.0] * 10 + [1 / 19] * 190],
    ids=["even", "rare gains", "rare losses"],
)
def test_a_total_of_zero_is_rarely_called_negative_however_often_it_is_looked_at(population):
    random = np.random.default_rng(0)
    wrong = 0
    for _ in range(400):
        drawn = random.permutation(population) + 1e-9
        wrong += any(shows_negative(drawn[:n], 1, 200, 0.05) for n in range(5, 200, 5))
    assert wrong <= 0.05 * 400


def verdict(old, new, size, rows):
    """On the first rows, which are in clusters of `size`."""
    units = np.arange(ROWS) // size
    draws = None
    if rows < ROWS:
        population = Population(ROWS // size, size, size, ROWS * size)
        draws = Draws(population, units[:rows], rows // size, size)
    pairing = Pairing(np.arange(ROWS), np.arange(rows), np.arange(ROWS) < rows, units)
    pair = Column.of("m", old), Column.of("m", new[:rows], draws=draws, is_boolean=True)
    return compare_columns([pair], pairing, 0.02)[0].verdict


def trial(seed, change, size):
    """The share of the rows that it took, and whether the verdict is that of all rows."""
    random = np.random.default_rng(seed)
    chance = np.repeat(random.uniform(0.4, 0.9, ROWS // size), size)
    luck = random.random(ROWS)
    new_luck = np.where(random.random(ROWS) < 0.6, random.random(ROWS), luck)
    old = luck < chance
    new = new_luck < chance + change
    rows = 0
    while True:
        rows += wave_rows(rows, ROWS, 64) // size * size  # whole clusters only
        if rows >= ROWS:
            return 1.0, True
        early = verdict(old, new, size, rows)
        if early != "inconclusive":
            return rows / ROWS, early == verdict(old, new, size, ROWS)


@pytest.mark.parametrize("change", [-0.1, 0.1])
def test_ten_points_take_under_a_quarter_of_the_rows(change):
    shares, agreed = zip(*(trial(seed, change, 1) for seed in range(TRIALS)), strict=True)
    assert np.mean(shares) <= 0.25
    assert all(agreed)


@pytest.mark.parametrize(("change", "size"), [(-0.03, 1), (-0.02, 1), (-0.03, 4)])
def test_near_the_margin_the_verdict_is_still_that_of_all_rows(change, size):
    assert np.mean([trial(seed, change, size)[1] for seed in range(TRIALS)]) >= 0.95
