import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("greater than or equal to 10", "less than or equal to 10"),
        ("greater than or equal to 10", "10"),
        ("greater than or equal to 10", "greater than 10"),
        ("equal to or less than 10", "less than 10"),
        ("smaller than 10", "larger than 10"),
        ("a minimum of 10", "a maximum of 10"),
        ("10 minimum", "10 maximum"),
        ("before 1990", "after 1990"),
        ("before 1990", "1990"),
        ("He was born before 1990 in Ohio.", "1990"),
        ("before 5 pm", "5 pm"),
        ("no later than 1990", "later than 1990"),
    ],
)
def test_different_bounds_fail(one, other):
    assert score(NUMERIC, one, other) is False
    assert score(NUMERIC, other, one) is False


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("less than or equal to 10", "≤10"),
        ("equal to or greater than 10", "at least 10"),
        ("not greater than or equal to 10", "<10"),
        ("a minimum of 10", "≥10"),
        ("prior to 1990", "before 1990"),
    ],
)
def test_a_bound_in_words_equals_its_sign(one, other):
    assert score(NUMERIC, one, other) is True
    assert score(NUMERIC, other, one) is True


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("She needs a minimum of 10.", "10"),
        ("a maximum of 10", "10"),
    ],
)
def test_a_minimum_or_maximum_against_its_number_is_unscored(one, other):
    assert score(NUMERIC, one, other) == "unsupported_content"
    assert score(NUMERIC, other, one) == "unsupported_content"


def test_a_question_for_the_minimum_takes_away_only_the_answers_own_bound():
    question = "What is the minimum?"
    assert score(NUMERIC, "a minimum of 10", "10", input=question) is True
    assert score(NUMERIC, "at most 10", "at least 10", input=question) is False


@pytest.mark.parametrize(
    "text",
    [
        "The answer is not 12; it is 15.",
        "The answer is not 12. It's 15.",
        "The answer is not $12 but $15.",
        "It is 15 days, not 12.",
        "It is 15 (not 12).",
        "It isn't 12, it's 15.",
    ],
)
def test_a_denied_value_gives_way_to_the_stated_one(text):
    assert score(NUMERIC, text, "15") is True
    assert score(NUMERIC, text, "12") is False


def test_a_denial_alone_states_no_answer():
    assert score(NUMERIC, "It isn't 12.", "12") is False
    assert (
        score(NUMERIC, "The answer is not 12, but 3 boxes are left.", "3") == "unsupported_content"
    )
