"""A label stores its scale, and nothing is made of its value."""

import pytest

import langchain_customeval as ce
from tests.support import Scripted, experiment_of


def harmless(**about):
    return experiment_of([1] * 99 + [3], bounds=(1, 5), higher_is_better=False, **about)


def test_grades_of_1_are_not_taken_for_yes():
    experiment = harmless()
    for row in experiment.sample(25):
        experiment.label(row.number, "quality", row.score("quality").score)
    result = ce.calibrate(experiment)
    assert (result.measure, result.agreement) == ("mean", 1)
    assert result.mean == pytest.approx(1, abs=0.1)
    assert {label.scale for label in experiment.labels("quality").values()} == {"1 to 5"}


def test_a_column_of_ones_and_zeros_that_has_two_readings_must_name_one():
    experiment = harmless(metadata=lambda _: {"label": 1})
    ones = [1] * 100
    with pytest.raises(ce.InputError, match=r"label_scale=\(0, 1\) for yes and no"):
        ce.calibrate(experiment, ones)
    grades = ce.calibrate(experiment, ones, label_scale=(1, 5))
    assert (grades.measure, grades.agreement) == ("mean", 0.99)
    assert ce.calibrate(experiment, ones, label_scale=(0, 1)).measure == "fail rate"
    assert ce.calibrate(experiment, [0] * 100).measure == "fail rate"
    with pytest.raises(ce.InputError, match="label 6 of row 0 is not from 1 to 5"):
        ce.calibrate(experiment, [6, *ones[1:]], label_scale=(1, 5))


@pytest.mark.parametrize(("first", "second"), [(3, "pass"), ("pass", 3), (1, True), (False, 1)])
def test_a_second_scale_is_refused_and_nothing_is_lost(first, second):
    experiment = harmless()
    experiment.label(0, "quality", first)
    experiment.label(1, "quality", first)
    before = experiment.labels("quality")
    with pytest.raises(ce.InputError, match="Use one scale for all"):
        experiment.label(1, "quality", second)
    assert experiment.labels("quality") == before


@pytest.mark.parametrize("label", [0, 6, float("inf"), float("nan"), None, "maybe"])
def test_a_label_off_the_scale_is_refused(label):
    experiment = experiment_of([1, 5], bounds=(1, 5))
    with pytest.raises(ce.InputError, match="is not"):
        experiment.label(0, "quality", label)
    assert not experiment.labels("quality")


def test_yes_and_no_are_the_ends_of_scores_from_0_to_1():
    experiment = experiment_of([0.1, 0.5, 0.9])
    for number, label in enumerate(["no", 0.5, 1]):
        experiment.label(number, "quality", label)
    assert ce.calibrate(experiment).labelled == 3


def test_people_may_have_a_scale_of_their_own():
    experiment = experiment_of([n % 2 for n in range(40)])
    with pytest.raises(ce.InputError, match="scale="):
        experiment.label(0, "quality", 4)
    for number in range(40):
        experiment.label(number, "quality", 1 + 3 * (number % 2), scale=(1, 5))
    result = ce.calibrate(experiment)
    assert (result.mean, result.agreement, result.correlation) == (2.5, None, pytest.approx(1))


def test_a_judges_verdict_is_a_label():
    judge = ce.RubricEvaluator({"done": "Is it?"}, Scripted("yes"), labels=["no", "partly", "yes"])
    experiment = ce.evaluate(None, [{"prediction": "Half."}], [judge])
    experiment.label(0, "done", "Partly")
    [label] = experiment.labels("done").values()
    assert (label.value, label.answer) == (0.5, "partly")


def test_a_criterion_that_no_evaluator_has_keeps_its_scale():
    experiment = experiment_of([1, 0])
    experiment.label(0, "tone", 4, scale=(1, 5))
    experiment.label(1, "tone", 1)
    assert [label.scale for label in experiment.labels("tone").values()] == ["1 to 5"] * 2
    assert list(experiment.summary()) == ["quality"]


def test_a_judge_is_aligned_on_the_stored_scale():
    """Grades of 1 and 2 could as well be on a smaller scale, if they did not say."""
    rows = [{"input": f"q{n}", "output": "Hm."} for n in range(20)]
    experiment = ce.evaluate(None, rows, [ce.is_empty])
    for number in range(20):
        experiment.label(number, "tone", 1 + number % 2, scale=(1, 5))
    judge = ce.RubricEvaluator({"tone": "Is it calm?"}, Scripted("Score: 5"))
    assert {one["score"] for one in ce.align(judge, experiment).guidance.examples} == {1, 2}


def test_a_cascade_is_not_fitted_to_grades():
    experiment = experiment_of(list(range(10)) * 2, bounds=(0, 10))
    for number in range(20):
        experiment.label(number, "quality", number % 10 // 5)
    with pytest.raises(ce.InputError, match="not labels of 0 to 10"):
        ce.fit_cascade(experiment)


def test_grades_on_a_judges_range_are_its_verdicts_wherever_they_come_from():
    judge = ce.RubricEvaluator({"tone": "Is it calm?"}, Scripted("Score: 4"))
    rows = [{"prediction": "a", "label": "\N{FULLWIDTH DIGIT FOUR}"}, {"prediction": "b"}]
    experiment = ce.evaluate(None, rows, [judge])
    experiment.label(1, "tone", 4, scale=(1, 5))
    assert experiment.labels("tone")[1].value == 0.75
    with pytest.raises(ce.InputError, match="label_scale="):
        ce.calibrate(experiment)
    result = ce.calibrate(experiment, label_scale=(1, 5))
    assert (result.labelled, result.agreement) == (2, 1)
