import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("January 5, 2024", "March 9, 2024"),
        ("March 5, 2024", "March 9, 2024"),
        ("5 March", "5 April"),
        ("5 may", "5 april"),
        ("March 2024", "April 2024"),
        ("The answer is 15 March 440 AD", "15 March 440 BC"),
        ("In March 500 km", "In March 500 miles"),
        ("The answer is 5 March 2024", "5 March 2023"),
        ("9 March 44 BC", "9 March 44 AD"),
        ("before March 9, 2024", "after March 9, 2024"),
    ],
)
def test_different_dates_fail(one, other):
    assert score(NUMERIC, one, other) is False
    assert score(NUMERIC, other, one) is False


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("It was on the 9th of March, 2024.", "Mar. 9, 2024"),
        ("The answer is March 9, 2024.", "9 March 2024"),
        ("The answer is Jan. 5, 2024.", "5 January 2024"),
        ("March 5th", "5 March"),
        ("March 9, 2024", "March 2024"),
        ("March 9, 2024", "2024"),
        ("Only 5 may enter.", "5"),
    ],
)
def test_a_date_matches_in_any_order(prediction, reference):
    assert score(NUMERIC, prediction, reference) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("2024", "March 9, 2024"),
        ("March 9", "March 9, 2024"),
        ("March 2024", "March 9, 2024"),
        ("2024-03-09", "March 9, 2024"),
        ("March 9, 2024", "3/9/2024"),
    ],
)
def test_a_part_of_a_date_or_another_form_is_unscored(prediction, reference):
    assert score(NUMERIC, prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("in the 1990s", "1990"),
        ("1800", "the 1800's"),
        ("She is in her 30s.", "30"),
    ],
)
def test_a_decade_against_its_first_year_is_unscored(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("in the 1990's", "1990s"),
        ("It took 30s.", "30"),
        ("It took 1200s.", "1200 seconds"),
    ],
)
def test_a_decade_equals_itself_and_seconds_are_no_decade(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("1939–45", "1939-1945"),
        ("from 1999 to 2000", "1999-00"),
        ("1914-8", "1914-18"),
    ],
)
def test_a_range_of_years_may_shorten_its_end(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("1939-44", "1939-1945"),
        ("2024-01", "2024-2101"),
    ],
)
def test_a_shortened_end_is_no_other_year(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is False
