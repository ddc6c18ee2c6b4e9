from collections import Counter

import numpy as np
import pytest

from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.gates import Pairing, compare_columns, overall


def changes(pairs, **about):
    rows = np.arange(len(pairs[0][0]))
    columns = [
        (Column.of(str(n), old, **about), Column.of(str(n), new, **about))
        for n, (old, new) in enumerate(pairs)
    ]
    return compare_columns(columns, Pairing(rows, rows, rows >= 0), 0.02)


def verdicts(draw, trials=2000):
    random = np.random.default_rng(0)
    counts = Counter(overall(c.verdict for c in changes(draw(random))) for _ in range(trials))
    return {name: counts[name] / trials for name in ("pass", "fail")}


@pytest.mark.parametrize("n", [30, 100, 300])
@pytest.mark.parametrize("rates", [5, 3, 0])
def test_two_runs_of_one_noisy_system_rarely_fail(n, rates):
    def draw(random):
        skill = random.beta(3, 1.5, (5, n))
        return [
            [
                1.0 * (random.random(n) < row)
                if m < rates
                else np.clip(row + random.normal(0, 0.15, n), 0, 1)
                for _ in "ab"
            ]
            for m, row in enumerate(skill)
        ]

    shares = verdicts(draw)
    assert shares["fail"] <= 0.05
    assert shares["pass"] >= 0.8


def regression(random, n=300):
    fate = random.choice(["worse", "better", "good", "bad"], n, p=[0.15, 0.05, 0.6, 0.2])
    return 1.0 * np.isin(fate, ["worse", "good"]), 1.0 * np.isin(fate, ["better", "good"])


def test_a_real_drop_fails():
    assert verdicts(lambda random: [regression(random)])["fail"] >= 0.95


def test_regressed_rows_that_are_all_unscored_never_pass():
    def draw(random):
        old, new = regression(random)
        return [(old, np.where(new < old, np.nan, new))]

    assert verdicts(draw)["pass"] == 0


def test_a_suggestive_drop_says_how_many_rows_would_settle_it():
    [change] = changes([([1] * 7 + [0] * 3 + [1] * 40, [0] * 7 + [1] * 3 + [1] * 40)])
    assert (change.verdict, change.p_value) == ("inconclusive", pytest.approx(176 / 1024))
    assert 150 < change.rows_needed < 250


def test_a_drop_of_exactly_the_margin_passes():
    [change] = changes([([1] * 1000, [0] * 20 + [1] * 980)])
    assert change.verdict == "pass"


def test_a_pass_states_the_drop_that_would_have_shown():
    [change] = changes([([1] * 100, [1] * 100)])
    assert (change.verdict, change.detectable) == ("pass", 0.05)


def test_too_few_rows_cannot_pass_a_total_collapse():
    assert changes([([1, 1], [0, 0])])[0].verdict == "inconclusive"


@pytest.mark.parametrize(("factor", "verdict"), [(1.01, "pass"), (1.1, "fail"), (0.5, "pass")])
@pytest.mark.parametrize("geometric", [True, False])
def test_an_unbounded_metric_has_a_relative_margin(geometric, factor, verdict):
    old = np.linspace(20, 500, 40)
    [change] = changes(
        [(old, old * factor)],
        higher_is_better=False,
        geometric=geometric,
        declared_bounds=(1, np.inf),
    )
    assert (change.verdict, change.change) == (verdict, pytest.approx(factor - 1))
    assert change.low <= change.change <= change.high
