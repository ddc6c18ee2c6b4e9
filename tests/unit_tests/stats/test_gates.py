import itertools

import numpy as np
import pytest

from langchain_customeval.stats.pairing import Slice, repeat_test
from tests.simulations import (
    compare_scores,
    half_replayed_shares,
    ten_points_lower,
    two_break,
    unchanged,
    verdict_shares,
)


@pytest.mark.parametrize(
    ("change", "passes", "fails"),
    [
        (unchanged, (0.92, 1), (0, 0.05)),
        (ten_points_lower, (0, 0.08), (0.8, 1)),
        (two_break, (0, 1), (0.65, 1)),
    ],
)
def test_five_repeats_of_30_examples_decide(change, passes, fails):
    shares = verdict_shares(change, 30, repeats=5)
    assert passes[0] <= shares["pass"] <= passes[1]
    assert fails[0] <= shares["fail"] <= fails[1]


@pytest.mark.parametrize("metrics", [1, 5])
def test_a_ten_point_drop_on_100_rows_rarely_passes(metrics):
    assert verdict_shares(ten_points_lower, 100, metrics=metrics, trials=500)["pass"] <= 0.09


@pytest.mark.parametrize("repeats", [1, 3])
def test_among_50_slices_that_did_not_change_one_rarely_fails(repeats):
    random = np.random.default_rng(0)
    slices = [Slice("c", str(n), np.arange(n, 2000, 50)) for n in range(50)]
    trials = 1000
    alarms = 0
    for _ in range(trials):
        [change] = compare_scores([random.random((2, 2000 * repeats)) < 0.6], repeats, slices)
        alarms += any(one.verdict == "fail" for one in change.slices)
    assert alarms <= 0.01 * trials


@pytest.mark.parametrize("seed", range(10))
def test_the_test_within_examples_is_that_of_every_way_to_deal(seed):
    random = np.random.default_rng(seed)
    old, new = random.random((3, 2)), random.random((3, 3)) - 0.2
    ways = [
        [np.mean(dealt) - (sum(pool) - sum(dealt)) / 2 for dealt in itertools.combinations(pool, 3)]
        for pool in np.hstack([old, new])
    ]
    sums = np.array([sum(parts) for parts in itertools.product(*ways)])
    seen = (new.mean(axis=1) - old.mean(axis=1)).sum()
    test = repeat_test(old.ravel(), np.repeat(range(3), 2), new.ravel(), np.repeat(range(3), 3))
    assert test.p_values() == pytest.approx(
        (np.mean(sums <= seen), np.mean(sums >= seen)), abs=0.01
    )


def test_many_noisy_examples_give_as_many_false_alarms_as_stated():
    random = np.random.default_rng(0)
    examples = np.repeat(range(100), 3)
    runs = random.random((600, 2, 300)) < 0.7
    p_values = [
        repeat_test(1.0 * old, examples, 1.0 * new, examples).p_values()[0] for old, new in runs
    ]
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.06


def regression(random, n=300):
    fate = random.choice(["worse", "better", "good", "bad"], n, p=[0.15, 0.05, 0.6, 0.2])
    return 1.0 * np.isin(fate, ["worse", "good"]), 1.0 * np.isin(fate, ["better", "good"])


@pytest.mark.parametrize("seed", range(20))
def test_a_real_drop_fails_and_is_not_hidden_by_unscored_rows(seed):
    old, new = regression(np.random.default_rng(seed), 600)
    assert compare_scores([(old, new)])[0].verdict == "fail"
    assert compare_scores([(old, np.where(new < old, np.nan, new))])[0].verdict == "inconclusive"


def test_the_repeats_that_a_suggestive_drop_asks_for_decide_it():
    old, new = [1] * 30, [0] * 2 + [1] * 28
    [change] = compare_scores([(old, new)])
    repeats = change.repeats_needed
    assert (change.verdict, repeats, "repeats=4" in change.reason) == ("inconclusive", 4, True)
    [again] = compare_scores([(np.repeat(old, repeats), np.repeat(new, repeats))], repeats)
    assert again.verdict == "fail"


def test_a_drop_within_the_margin_is_called_that():
    [change] = compare_scores([([1] * 1000, [0] * 18 + [1] * 982)])
    assert change.reason == "It is worse by 0.018, which is within the margin of 0.02."


def test_a_drop_of_exactly_the_margin_passes():
    [change] = compare_scores([([1] * 1000, [0] * 20 + [1] * 980)])
    assert change.verdict == "pass"


def test_a_pass_states_the_drop_that_would_have_shown():
    [change] = compare_scores([([1] * 100, [1] * 100)])
    assert (change.verdict, change.detectable) == ("pass", 0.05)


def test_too_few_rows_cannot_pass_a_total_collapse():
    assert compare_scores([([1, 1], [0, 0])])[0].verdict == "inconclusive"


@pytest.mark.parametrize(("factor", "verdict"), [(1.01, "pass"), (1.1, "fail"), (0.5, "pass")])
@pytest.mark.parametrize("geometric", [True, False])
def test_an_unbounded_metric_has_a_relative_margin(geometric, factor, verdict):
    old = np.linspace(20, 500, 40)
    [change] = compare_scores(
        [(old, old * factor)],
        higher_is_better=False,
        geometric=geometric,
        declared_bounds=(1, np.inf),
    )
    assert (change.verdict, change.change) == (verdict, pytest.approx(factor - 1))
    assert change.low <= change.change <= change.high


@pytest.mark.parametrize(
    ("worse", "better", "rows", "verdict"),
    [
        (4, 0, 7, "inconclusive"),
        (1, 0, 20, "inconclusive"),  # moved one way only
        (2, 1, 20, "inconclusive"),  # A tenth is not ruled out.
        (7, 3, 100, "pass"),
        (9, 2, 200, "fail"),
        (5, 0, 100, "fail"),
    ],
)
def test_a_drop_past_the_margin_passes_only_within_its_noise(worse, better, rows, verdict):
    same = [1] * (rows - worse - better)
    [change] = compare_scores(
        [([1] * worse + [0] * better + same, [0] * worse + [1] * better + same)]
    )
    assert change.verdict == verdict


def test_a_significant_gain_is_called_better():
    [change] = compare_scores([([0] * 20, [1] * 20)])
    assert (change.verdict, change.improved, change.p_value) == (
        "pass",
        True,
        pytest.approx(0.5**20),
    )
    assert change.reason.startswith("It is better by 1")


@pytest.mark.parametrize(("examples", "repeats"), [(50, 5), (100, 1)])
@pytest.mark.parametrize(("drop", "error"), [(0, "fail"), (0.05, "pass"), (0.1, "pass")])
def test_the_gate_errs_no_more_with_half_of_the_examples_replayed(examples, repeats, drop, error):
    fresh, replayed = half_replayed_shares(drop, examples, repeats, trials=400)
    assert replayed[error] <= fresh[error]


@pytest.mark.parametrize("seed", range(10))
def test_replayed_rows_change_places_only_with_their_twins(seed):
    """One example has four repeats, of which the first two were replayed."""
    before, after = np.random.default_rng(seed).integers(0, 2, (2, 4)).astype(float)
    examples = np.zeros(4, dtype=int)
    test = repeat_test(before, examples, after, examples, np.array([0, 1, -1, -1] * 2))
    twins = itertools.product(*zip(before[:2], after[:2], strict=True))
    others = itertools.combinations([*before[2:], *after[2:]], 2)
    sums = np.array([sum(one + other) for one, other in itertools.product(twins, others)])
    tied = np.mean(sums == after.sum()) * (0.75 if sums.var() else 1)
    assert test.p_values()[0] == pytest.approx(np.mean(sums < after.sum()) + tied)
    assert test.variances == pytest.approx([(sums / 2).var()])
