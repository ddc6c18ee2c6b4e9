import pytest

import langchain_customeval as ce
from tests.support import experiment_of

GOOD = [1] * 50


def test_rows_are_paired_by_example_whatever_their_order():
    old, new = (
        experiment_of(GOOD, "old"),
        experiment_of([1] * 40 + [0] * 10, "new", ids=range(49, -1, -1)),
    )
    comparison = ce.compare("old", "new")
    change = comparison.metrics["quality"]
    assert (comparison.verdict, change.change, change.p_value) == (
        "fail",
        pytest.approx(-0.2),
        pytest.approx(0.5**10),
    )
    assert {
        (a.example, b.example, b.scores["quality"].score)
        for a, b in comparison.regressions("quality")
    } == {(str(n), str(n), 0) for n in range(10)}
    assert (comparison.notes, ce.compare(new, old).verdict) == ([], "pass")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (GOOD, ["crash"] * 10 + GOOD[10:], "fail"),
        ([5] * 50, ["crash"] * 10 + [5] * 40, "fail"),
        (GOOD, [None] * 10 + GOOD[10:], "inconclusive"),
        ([None] * 10 + GOOD[10:], [0] * 10 + GOOD[10:], "inconclusive"),
        (GOOD, [None] * 50, "inconclusive"),
        (GOOD, GOOD[10:], "inconclusive"),
        (GOOD * 2, [None, *GOOD[1:], *GOOD], "pass"),
        (GOOD, GOOD + [0] * 10, "pass"),
        (["crash"] * 10 + GOOD[10:], ["crash"] * 10 + GOOD[10:], "pass"),
    ],
)
def test_crashed_unscored_and_missing_rows(old, new, verdict):
    comparison = ce.compare(experiment_of(old), experiment_of(new))
    assert comparison.verdict == verdict
    assert any("data sets differ" in note for note in comparison.notes) == (len(old) != len(new))
    assert verdict in str(comparison)


def test_direction_and_changed_evaluators():
    lower = [experiment_of(values, higher_is_better=False) for values in ([0] * 50, GOOD)]
    assert (ce.compare(*lower).verdict, ce.compare(*lower[::-1]).verdict) == ("fail", "pass")
    rows = [{"prediction": "a"}]
    old, new, other = (
        ce.evaluate(None, rows, [e])
        for e in (ce.LengthEvaluator(max=5), ce.LengthEvaluator(max=6), ce.is_empty)
    )
    assert "max was 5 and is 6" in ce.compare(old, new).notes[0]
    assert ce.compare(old, other).verdict == "inconclusive"


def test_markdown_keeps_text_as_text():
    old, new = (
        ce.evaluate(None, [{"input": "a|b <img> @someone [x](y)", "prediction": p}], [ce.is_empty])
        for p in ("a", "")
    )
    assert "| a\\|b \\<img\\> @\u200bsomeone \\[x\\](y) |" in ce.compare(old, new).to_markdown()


@pytest.mark.parametrize("value", [0, 1, 7.5, -2])
@pytest.mark.parametrize("higher_is_better", [True, False])
def test_a_constant_metric_has_no_negative_zero(value, higher_is_better):
    old, new = (experiment_of([value] * 30, higher_is_better=higher_is_better) for _ in "12")
    shown = ce.compare(old, new).to_markdown()
    assert "of -0" not in shown
    assert "| +0.0" in shown


def test_the_rows_of_a_cluster_are_one_observation():
    values = [0] * 3 + [1] * 17
    old, new = (experiment_of(v, metadata=lambda n: {"doc": n // 4}) for v in ([1] * 20, values))
    assert ce.compare(old, new).metrics["quality"].p_value == pytest.approx(0.125)
    assert ce.compare(old, new, cluster="doc").metrics["quality"].p_value == pytest.approx(0.5)


def test_examples_that_broke_are_named_apart_from_flaky_ones():
    data = [{"input": f"question {n}", "reference": "a"} for n in range(30)]
    flips = iter("ababa")

    def new(inputs):
        number = int(inputs["input"].split()[1])
        return "b" if number < 2 else next(flips) if number == 2 else "a"

    checks = [ce.ExactMatchEvaluator()]
    comparison = ce.compare(
        *(ce.evaluate(app, data, checks, repeats=5) for app in (lambda _: "a", new))
    )
    change = comparison.metrics["exact_match"]
    assert (change.verdict, change.broke, change.flaky) == ("fail", [0, 1], [2])
    assert "2 examples, such as 'question 0', 'question 1'" in change.reason
    broke, flaky = str(comparison).split("Flaky examples that got worse")
    assert ("question 2" in broke, "question 2" in flaky) == (False, True)


def test_the_baselines_crashes_are_no_gain():
    old = experiment_of(["crash"] * 20 + [1] * 80)
    change = ce.compare(old, experiment_of([1] * 80 + [0] * 20)).metrics["quality"]
    assert (change.verdict, change.baseline, change.candidate) == ("fail", 1, 0.75)
