import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("9 apples and 3 pears", "12 apples and 3 pears"),
        ("3", "12 apples and 3 pears"),
        ("The answer is 12 apples and 9 pears", "Answer: 12 apples and 3 pears"),
        ("width = 9, height = 4", "width = 3, height = 4"),
        ("5 stone 3 pounds", "9 stone 3 pounds"),
        ("5 ft 10", "6 ft 10"),
        ("5 km in 2 hours", "5 miles in 2 hours"),
        ("March 1-5, 2024", "March 5-9, 2024"),
        ("5 March to 9 April", "6 March to 9 April"),
        ("5 in March", "5 in April"),
    ],
)
def test_one_number_of_a_short_reference_is_not_enough(prediction, reference):
    assert score(NUMERIC, prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("Of 20 fruits she kept 12 apples and 3 ripe pears.", "12 apples, 3 pears"),
        ("42", "6 boxes * 7 = 42"),
        ("42", "Total = 6 * 7 = 42"),
        ("42", "6 times 7 is 42"),
        ("42", "The answer is 42 (20 + 22)."),
        ("120", "2 hours = 120 minutes"),
        ("42", "In March she had 6 boxes of 7. #### 42"),
    ],
)
def test_all_of_a_short_reference_or_the_result_of_its_working_passes(prediction, reference):
    assert score(NUMERIC, prediction, reference) is True


def test_a_different_last_number_still_fails():
    assert score(NUMERIC, "12 apples and 4 pears", "12 apples and 3 pears") is False


def test_another_reference_may_ask_for_less():
    assert score(NUMERIC, "2024", ["March 9, 2024", "2024"]) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("Monday 5", "Tuesday 5"),
        ("Mon 5 March", "Tuesday, March 5"),
        ("spring 2020", "winter 2020"),
        ("season 5", "episode 5"),
    ],
)
def test_the_same_number_under_another_name_is_no_pass(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("Tue 5", "Tuesday 5"),
        ("March 5", "Tuesday, March 5"),
        ("fall 2020", "autumn of 2020"),
    ],
)
def test_the_same_name_or_none_passes(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is True
