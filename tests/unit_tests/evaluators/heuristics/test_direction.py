import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("5th century BC", "5th century AD"),
        ("the 3rd millennium B.C.E.", "3rd millennium CE"),
        ("5 days earlier", "5 days later"),
        ("after 5 days", "before 5 days"),
        ("since 1990", "until 1990"),
        ("5°N", "5°S"),
        ("100 m above sea level", "100 m below sea level"),
        ("a 5% increase", "a decrease of 5%"),
        ("20 degrees below zero", "20"),
        ("20 degrees below zero", "20 degrees above zero"),
    ],
)
def test_opposite_directions_fail(one, other):
    assert score(NUMERIC, one, other) is False
    assert score(NUMERIC, other, one) is False


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("5th century B.C.", "the 5th century BCE"),
        ("It is full after 5 days.", "5"),
        ("It stops after 2000 steps.", "2000"),
        ("5 degrees north", "5°N"),
        ("20 degrees below zero", "-20"),
        ("twenty degrees below zero", "-20"),
        ("It is 20°C below 0.", "-20 °C"),
        ("10 to 20 degrees below zero", "-10 to -20"),
    ],
)
def test_the_same_direction_or_none_matches(one, other):
    assert score(NUMERIC, one, other) is True
    assert score(NUMERIC, other, one) is True


def test_below_zero_is_no_sign_where_the_question_asks_how_far():
    question = "How many degrees below zero is it?"
    assert score(NUMERIC, "20 degrees below zero", "20", input=question) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("20 degrees below freezing", "20"),
        ("20 degrees below freezing", "-20"),
        ("430 m", "430 m below sea level"),
    ],
)
def test_below_something_against_a_plain_number_is_unscored(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) == "unsupported_content"


def test_below_is_no_sign_where_the_question_asks_how_far():
    question = "How far below sea level is it?"
    assert score(NUMERIC, "430 m below sea level", "430", input=question) is True
