import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from langchain_customeval.stats.columns import CRASHED, NOT_APPLICABLE, SCORED, UNSCORED, Column
from langchain_customeval.stats.gates import compare_columns
from langchain_customeval.stats.pairing import Pairing
from langchain_customeval.stats.verdicts import overall
from tests.simulations import compare_scores

STATUS = {"crash": CRASHED, "unscored": UNSCORED, "skip": NOT_APPLICABLE}
ABOUT = st.fixed_dictionaries(
    {
        "higher_is_better": st.booleans(),
        "declared_bounds": st.sampled_from([(0, 1), None]),
        "is_rule": st.booleans(),
    }
)
MARGINS = st.sampled_from([0, 0.02, 0.1])


@st.composite
def two_runs(draw):
    """Mostly equal rows, so that many comparisons are close to passing."""
    score = st.sampled_from(draw(st.sampled_from([[0, 1], [0, 0.25, 0.5, 0.75, 1], [0.01, 0.02]])))
    result = score | score | score | st.sampled_from(list(STATUS))
    moved = draw(st.lists(st.tuples(result, result), min_size=1, max_size=20))
    same = [(draw(score),) * 2] * draw(st.sampled_from([0, 10, 40, 100]))
    return tuple(map(list, zip(*moved, *same, strict=True)))


def column(key, results, about):
    values = np.array([np.nan if result in STATUS else result for result in results], dtype=float)
    return Column(key, values, np.array([STATUS.get(one, SCORED) for one in results]), **about)


def verdicts(metrics, about, margin):
    rows = np.arange(len(metrics[0][0]))
    pairs = [[column(str(n), run, about) for run in runs] for n, runs in enumerate(metrics)]
    return [one.verdict for one in compare_columns(pairs, Pairing(rows, rows, rows >= 0), margin)]


@settings(max_examples=300)
@given(two_runs(), ABOUT, MARGINS, st.integers(1, 4))
@example(([1] * 50, [0] * 5 + [1] * 45), {}, 0.02, 4)
def test_adding_a_metric_that_did_not_move_never_changes_a_verdict(runs, about, margin, count):
    unmoved = [n % 2 for n in range(len(runs[0]))]
    [alone] = verdicts([runs], about, margin)
    together = verdicts([runs, *[(unmoved, unmoved)] * count], about, margin)
    assert together == [alone, *["pass"] * count]


@settings(max_examples=1000)
@given(two_runs(), ABOUT, MARGINS, st.data())
def test_spoiling_a_row_never_turns_another_verdict_into_a_pass(runs, about, margin, data):
    old, new = runs
    if overall(verdicts([runs], about, margin)) == "pass":
        return
    at = data.draw(st.sampled_from([n for n, one in enumerate(new) if one not in STATUS] or [None]))
    # A rule that applied to this example in neither run has nothing there to breach.
    if at is None or (about["is_rule"] and old[at] == "skip"):
        return
    worst = 0 if about["higher_is_better"] else 1
    for spoiled in (worst, (new[at] + worst) / 2, *STATUS):
        candidate = [*new[:at], spoiled, *new[at + 1 :]]
        assert overall(verdicts([(old, candidate)], about, margin)) != "pass", spoiled


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.integers(1, 6), st.sampled_from([1, 3]))
def test_adding_a_metric_never_turns_another_verdict_into_a_pass(seed, count, repeats):
    random = np.random.default_rng(seed)
    drops = random.choice([0, 0.03, 0.06, 0.1], 1 + count)
    pairs = [(random.random(120) < 0.9, random.random(120) < 0.9 - drop) for drop in drops]
    fewer, more = (compare_scores(some, repeats) for some in (pairs[:-1], pairs))
    for before, after in zip(fewer, more, strict=False):
        assert (before.verdict == "pass") == (after.verdict == "pass")
