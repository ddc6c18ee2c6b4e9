import numpy as np
import pytest
from scipy import stats

from langchain_customeval.stats.agreement import spearman
from langchain_customeval.stats.columns import Column
from langchain_customeval.stats.intervals import mean_interval
from langchain_customeval.stats.paired import drop_p_value
from langchain_customeval.stats.ppi import ppi_interval
from langchain_customeval.stats.special import beta_quantile, t_critical, t_tail


def coverage(draw, truth, trials=1000):
    random = np.random.default_rng(0)
    return np.mean([one.low <= truth <= one.high for one in (draw(random) for _ in range(trials))])


@pytest.mark.parametrize("a", [0.05, 1, 7.5, 2e5])
@pytest.mark.parametrize("b", [0.3, 1, 40, 1e5])
def test_distributions_agree_with_scipy(a, b):
    assert beta_quantile(0.025, a, b) == pytest.approx(
        stats.beta.ppf(0.025, a, b), rel=1e-7, abs=1e-14
    )
    assert t_tail(1.7, b) == pytest.approx(stats.t.sf(1.7, b))
    assert t_critical(0.025, b + 1) == pytest.approx(stats.t.isf(0.025, b + 1))


@pytest.mark.parametrize("n", [20, 37, 100, 300])
def test_a_rate_is_held_and_no_wider_than_clopper_pearson(n):
    ends = np.array([mean_interval(1.0 * (np.arange(n) < k), (0, 1))[1:] for k in range(n + 1)])
    exact = np.array([stats.binomtest(k, n).proportion_ci() for k in range(n + 1)])
    assert ends == pytest.approx(exact, abs=1e-9)
    for rate in (0.001, 0.01, 0.05, 0.3, 0.5, 0.9, 0.99, 0.999):
        chance_of_count = stats.binom.pmf(np.arange(n + 1), n, rate)
        holds_the_rate = (ends[:, 0] <= rate) & (rate <= ends[:, 1])
        assert chance_of_count[holds_the_rate].sum() >= 0.93


@pytest.mark.parametrize("n", [20, 200])
@pytest.mark.parametrize(
    ("draw", "truth", "about"),
    [
        (lambda r, n: r.random(n), 0.5, {}),
        (lambda r, n: r.beta(0.2, 5, n), 0.2 / 5.2, {}),
        (lambda r, n: r.choice([0, 0.9, 1], n, p=[0.04, 0.5, 0.46]), 0.91, {}),
        (lambda r, n: r.normal(50, 10, n), 50, {}),
        (lambda r, n: 10 * r.lognormal(0, 1, n), 10 * np.exp(0.5), {}),
        (
            lambda r, n: np.exp(2 + r.gamma(2, 1, n)),
            np.exp(4),
            {"geometric": True, "declared_bounds": (1, np.inf)},
        ),
    ],
)
def test_scores_are_held_93_percent_of_the_time(n, draw, truth, about):
    assert coverage(lambda r: Column.of("x", draw(r, n), **about).summary(), truth) >= 0.93


@pytest.mark.parametrize("sizes", [[5] * 20, [1] * 15 + [30] * 5, [10] * 4])
def test_dependent_rows_are_held_93_percent_of_the_time(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def draw(random):
        return mean_interval(
            1.0 * (random.random(len(groups)) < random.beta(0.8, 0.2, len(sizes))[groups]),
            (0, 1),
            groups,
        )

    assert coverage(draw, 0.8) >= 0.93


def test_identical_repeats_add_no_certainty():
    values = np.array([1.0, 0, 1, 1, 0])
    assert mean_interval(np.repeat(values, 9), (0, 1), np.repeat(np.arange(5), 9)) == pytest.approx(
        mean_interval(values, (0, 1))
    )


def test_the_paired_test_agrees_with_scipy():
    random = np.random.default_rng(0)
    assert drop_p_value(np.array([-1.0] * 12 + [1.0] * 4 + [0.0] * 50)) == pytest.approx(
        stats.binomtest(12, 16, alternative="greater").pvalue
    )
    few, many = random.normal(-0.5, 1, 10), random.normal(-0.2, 1, 80)
    assert drop_p_value(few) == pytest.approx(
        stats.permutation_test([few], np.sum, permutation_type="samples", alternative="less").pvalue
    )
    flips = {"permutation_type": "samples", "alternative": "less", "rng": 0}
    exact = stats.permutation_test([many], np.sum, **flips).pvalue
    assert exact <= drop_p_value(many) <= 1.5 * exact


def test_spearman_with_ties_agrees_with_scipy():
    values = np.random.default_rng(0).normal(-0.2, 1, 80)
    tied = values.round()
    untied = np.sin(values)
    assert spearman(tied, untied) == pytest.approx(stats.spearmanr(tied, untied)[0])


@pytest.mark.parametrize(
    ("labelled", "rate", "errors"),
    [(150, 0.55, 0.15), (20, 0.55, 0.15), (30, 0.95, 0.03), (50, 0.8, 0.05)],
)
def test_ppi_holds_the_human_rate_under_a_biased_judge(labelled, rate, errors):
    def draw(random):
        human = 1.0 * (random.random(1000) < rate)
        judge = np.where(random.random(1000) < 2 * errors, 0, human)
        return ppi_interval(judge, np.where(np.arange(1000) < labelled, human, np.nan))

    assert coverage(draw, rate, 2000) >= 0.93
