import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2 lb 4 oz", "3 lb 4 oz"),
        ("2 lb. 4 oz.", "3 lb. 4 oz."),
        ("The answer is 5 lb. 4 oz.", "The answer is 5 lb. 9 oz."),
        ("2lb4oz", "3lb4oz"),
        ("5 ft 10 in", "6 ft 10 in"),
        ("He is 5 ft 10 in tall.", "6 ft 10 in"),
        ("2 kg 500 g", "7 kg 500 g"),
        ("2 days 3 hours", "9 days 3 hours"),
        ("2 days 3 hours", "2 weeks 3 hours"),
        ("2 years 3 months", "9 years 3 months"),
        ("2 years, 3 months and 5 days", "2 years, 4 months and 5 days"),
        ("1 gallon 2 quarts", "3 gallons 2 quarts"),
        ("2h30m", "2h45m"),
        ("The answer is 3 lb 9 oz", "3 lb 4 oz"),
        ("5 dollars and 50 cents", "9 dollars and 50 cents"),
        ("5 dollars and 50 cents", "50 cents"),
        ("5 euros and 50 cents", "$5.50"),
    ],
)
def test_every_part_and_its_unit_counts(one, other):
    assert score(NUMERIC, one, other) is False
    assert score(NUMERIC, other, one) is False


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("It weighs 2 pounds and 4 ounces.", "2 lb 4 oz"),
        ("He is 5 ft 10 in tall.", "5'10\""),
        ("2h30m", "2 hours 30 minutes"),
        ("\\boxed{2 \\text{ kg } 500 \\text{ g}}", "2 kilograms 500 grams"),
        ("5 dollars and 50 cents", "$5.50"),
        ("$5 and 5 cents", "5.05"),
        ("5 pounds 50 pence", "£5.50"),
        ("-5 dollars and 50 cents", "-$5.50"),
        ("five dollars and fifty cents", "$5.50"),
    ],
)
def test_the_same_parts_match(one, other):
    assert score(NUMERIC, one, other) is True
    assert score(NUMERIC, other, one) is True


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2 lb 4 oz", "36 oz"),
        ("2 lb 4 oz", "4"),
        ("1 week 3 hours", "7 days 3 hours"),
        ("5 dollars and 50 cents", "550 cents"),
    ],
)
def test_parts_against_another_form_are_unscored(one, other):
    assert score(NUMERIC, one, other) == "unsupported_content"
    assert score(NUMERIC, other, one) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("In 2 weeks, 14 days pass.", "14"),
        ("She works 5 days, 8 hours a day.", "8"),
        ("Of the $5, 50 cents are left.", "50"),
        ("It is 2 km. 500 m remain.", "500"),
        ("In 2 hours 30 km are covered.", "30"),
    ],
)
def test_neighbouring_amounts_are_no_parts(prediction, reference):
    assert score(NUMERIC, prediction, reference) is True
