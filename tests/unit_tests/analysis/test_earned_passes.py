"""Through the public names: what may not pass, and the words that say why."""

import pytest
from langchain_core.runnables import RunnableLambda

import langchain_customeval as ce
from tests.support import calling, experiment_of

ROWS = [{"id": n, "input": str(n), "reference": str(n)} for n in range(200)]


def echo(inputs):
    return inputs["input"]


def compared(old, new, evaluators, data=ROWS, **options):
    return ce.compare(*(ce.evaluate(app, data, evaluators) for app in (old, new)), **options)


@pytest.mark.parametrize(
    ("rule", "clean", "breach"),
    [
        (ce.PiiEvaluator(), "Hello.", "Card 4111 1111 1111 1111"),
        (ce.BlocklistEvaluator(["damn"]), "Hello.", "Damn."),
        (
            ce.ToolCallEvaluator(forbidden=["refund"]),
            calling(("find", {})),
            calling(("refund", {})),
        ),
        (ce.ToolCallEvaluator(["find"], mode="subset"), calling(("find", {})), calling(("rm", {}))),
        (ce.as_evaluator(lambda prediction: prediction == "a", key="own", is_rule=True), "a", "b"),
    ],
)
def test_one_more_breach_of_a_rule_fails_whatever_the_margin(rule, clean, breach):
    old, new = (
        ce.evaluate(lambda i, bad=bad: breach if i["input"] in bad else clean, ROWS, [rule])
        for bad in (["1"], ["1", "2"])
    )
    assert ce.compare(old, new, margin=0.5).verdict == "fail"
    assert "Newly breached on 1 example" in str(ce.compare(old, new))
    assert (ce.compare(old, old).verdict, ce.compare(new, old).verdict) == ("pass", "pass")


def test_a_breach_on_a_new_example_fails():
    old = experiment_of([1] * 50, is_rule=True)
    assert ce.compare(old, experiment_of([1] * 50 + [0], is_rule=True)).verdict == "fail"


@pytest.mark.parametrize("result", [{"applicable": False}, {"value": "unsure"}])
def test_rows_that_stop_giving_a_number_count_as_unscored(result):
    def check(prediction):
        return result if prediction == "odd" else True

    comparison = compared(echo, lambda i: "odd" if int(i["input"]) % 2 else "even", [check])
    assert (comparison.verdict, comparison.metrics["check"].hidden) == ("inconclusive", 100)
    nowhere = ce.evaluate(lambda _: "odd", ROWS, [check])
    assert nowhere.check({"check": 0}).verdict == "inconclusive"
    with pytest.raises(AssertionError, match="check"):
        ce.assert_passes("odd", [check])
    with pytest.raises(ce.GuardError):
        (RunnableLambda(lambda text: text) | ce.guard([check])).invoke("odd")


@pytest.mark.parametrize("field", ["input", "reference"])
def test_another_question_under_the_same_id_is_inconclusive(field):
    old, new = (
        ce.evaluate(echo, data, [ce.is_empty])
        for data in (ROWS, [ROWS[0] | {field: "x"}, *ROWS[1:]])
    )
    comparison = ce.compare(old, new)
    assert comparison.verdict == "inconclusive"
    assert "1 example changed" in comparison.flaws[0]


def test_a_changed_evaluator_is_inconclusive_until_the_baseline_is_regraded():
    old = ce.evaluate(echo, ROWS, [ce.LengthEvaluator(max=5)], name="main")
    new = ce.evaluate(echo, ROWS, [ce.LengthEvaluator(max=50)])
    comparison = ce.compare(old, new)
    assert comparison.verdict == "inconclusive"
    assert "--regrade main" in comparison.metrics["length"].reason
    assert ce.compare(ce.evaluate(None, old, [ce.LengthEvaluator(max=50)]), new).verdict == "pass"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["crash"] * 20, ["crash"] * 20),
        (["crash"] * 11 + [1] * 9, [1] * 20),
        ([1] * 20, [1] * 20 + ["crash"] * 5),
        ([1] * 20, ["crash"] * 4 + [1] * 16),
    ],
)
def test_crashes_earn_no_pass(old, new):
    assert ce.compare(experiment_of(old), experiment_of(new)).verdict == "inconclusive"


def test_values_under_one_are_not_taken_for_shares():
    old, new = (experiment_of([cost] * 30, higher_is_better=False) for cost in (0.001, 0.018))
    change = ce.compare(old, new).metrics["quality"]
    assert (change.verdict, change.relative, change.change) == ("fail", True, pytest.approx(17))
    with pytest.raises(ce.InputError, match="threshold"):
        ce.assert_passes("a", [ce.as_evaluator(lambda prediction: 0.018, higher_is_better=False)])


def test_one_metric_has_one_headline():
    old, new = experiment_of([1] * 20), experiment_of([1] * 16 + ["crash"] * 4)
    gate, comparison = new.check({"quality": 0.5}), ce.compare(old, new)
    means = new.summary()["quality"].mean, gate.thresholds[0].mean
    assert means == (comparison.metrics["quality"].candidate,) * 2 == (0.8, 0.8)
    for shown in (new, gate, comparison):
        assert "4 crashed rows count as the worst score." in " ".join(str(shown).split())


def test_a_new_rule_that_rows_breach_is_inconclusive():
    old = ce.evaluate(echo, ROWS, [ce.is_empty])
    clean, leaky = (
        ce.evaluate(app, ROWS, [ce.is_empty, ce.PiiEvaluator()])
        for app in (echo, lambda _: "ann@example.com")
    )
    assert (ce.compare(old, clean).verdict, ce.compare(old, leaky).verdict) == (
        "pass",
        "inconclusive",
    )


def test_a_mended_breach_does_not_excuse_a_new_one():
    old = experiment_of([0] * 6 + [1] * 44, is_rule=True)
    change = ce.compare(old, experiment_of([1] * 50 + [0], is_rule=True)).metrics["quality"]
    assert (change.verdict, change.improved) == ("fail", False)
    assert "Newly breached on 1 example, such as '50'" in change.reason


def test_a_margin_or_threshold_beyond_the_scale_passes_nothing():
    old, new = (experiment_of([score] * 20, bounds=(0, 1)) for score in (1, 0))
    assert ce.compare(old, new, margin=5).verdict == "inconclusive"
    assert [new.check({"quality": bar}).verdict for bar in (-5, 0)] == ["inconclusive", "pass"]
