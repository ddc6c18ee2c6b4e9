import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

REPORT = "The company reported total revenue of $5 million for the fiscal year that ended in 2023."
POLICY = "You have 30 days to return any item bought in March, and the 30 days start on delivery."
SOLUTION = (
    "Janet sells 16 - 3 - 4 = 9 duck eggs a day.\nShe makes 9 * 2 = $18 every day at the market."
)
IN_WORDS = (
    "She fills 6 boxes with eggs from the farm, and 6 times 7 is 42, which is all that she has."
)


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        (REPORT.replace("$5", "$9"), REPORT),
        ("2023", REPORT),
        ("$9M in 2023", "$5M (2023)"),
        ("$9M in 2023", f"Answer: In 2023, {REPORT}"),
        ("$9M in 2023", "Revenue was 2 + 3 = $5M in 2023."),
        ("They took 9 mg (n = 30).", "They took 5 mg (n = 30)."),
        ("$9M in 2023", "The $5M of revenue is for 2023."),
    ],
)
def test_a_shared_last_number_of_long_prose_is_no_pass(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("$5M", "$5M in 2023"),
        ("$5M", "Revenue was $5M in 2023."),
        ("$5M", REPORT),
        ("$5M", "$5M (2023)"),
        ("Revenue was $5M in 2023.", "$5M"),
        ("Revenue was $5M. It grew by 10%.", "$5M"),
        ("He pays $64 for 16 glasses.", "64"),
        ("Revenue was $5M in 2023.", "Revenue was $5M, up 10%."),
        ("Answer: In 2023 it was $5M.", "$5M"),
    ],
)
def test_a_match_on_another_value_of_prose_is_no_fail(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) == "unsupported_content"


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("It happened in 1969", "1969"),
        ("Revenue was $5M in 2023.", REPORT),
        ("30 days", POLICY),
        ("18", SOLUTION),
        (SOLUTION, "18"),
        ("42", IN_WORDS),
    ],
)
def test_a_single_value_a_result_or_all_values_pass(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        ("9", SOLUTION),
        (SOLUTION, "9"),
        ("9", SOLUTION + "\n#### 18"),
        ("She has 3 and buys 2, so she has 5.", "3"),
        ("The answer is $64 for 16 glasses.", "16"),
        ("$9M", REPORT),
        ("Revenue was $9M in 2023.", "$5M"),
        ("In 2023 it was $9M.", "In 2023 it was $5M."),
    ],
)
def test_a_step_of_working_or_an_absent_value_fails(prediction, reference):
    assert score(ce.NumericEvaluator(), prediction, reference) is False


def test_a_fail_does_not_name_the_year_as_the_expected_value():
    result = ce.NumericEvaluator().invoke({"prediction": "$9M", "reference": "$5M in 2023"})
    assert result["reasoning"] == "Found '$9M', which is no value of '$5M in 2023'."


@pytest.mark.parametrize(
    ("prediction", "answer", "other"),
    [
        ("She saves 60 * 4 = $240.\nSo she saves $240 in 4 weeks.", "240", "4"),
        ("20 * 3 = $60.\n60 * 4 = $240.\nSo she saves $240 in 4 weeks.", "240", "60"),
        ("15-2=13\nTherefore, he has 13 apples left after 2 days.", "13", "2"),
        ("15-3=12\nTherefore, he has 12 apples left after 2 days.", "12", "15"),
        ("60 times 4 is 240. She saves $240 in 4 weeks.", "240", "4"),
        ("Total = 3 * 15 = 45\nShe pays $45 for 3 shirts.", "45", "3"),
        ("$$3 \\times 15 = 45$$\nShe pays **\\$45** for 3 shirts.", "45", "3"),
        ("That is 2 + 3 = $5M in 2023.", "$5M", "3"),
        ("11h = 88\nDividing both sides by 11, we get h = 8", "8", "11"),
        ("3 * 15 = 45\nAnswer: The 3 shirts cost $45.", "45", "3"),
    ],
)
def test_a_closing_sentence_is_read_by_the_result_that_it_repeats(prediction, answer, other):
    assert score(ce.NumericEvaluator(), prediction, answer) is True
    assert score(ce.NumericEvaluator(), prediction, other) is False


@pytest.mark.parametrize(
    ("prediction", "answer", "other"),
    [
        ("**Answer:** The total cost of 3 shirts is **$45**.", "45", "3"),
        ("**Answer**: She pays **$45** for 3 shirts. That is **$15** each.", "45", "3"),
        ("Answer: 45 for 3 shirts", "45", "3"),
        ("The answer is about $45 for 3 shirts.", "45", "3"),
        ("Answer: The total is $45 (3 x $15).", "45", "15"),
        ("Answer: x = 5 after 3 steps", "5", "3"),
        ("Answer: 45, because 45 / 3 = 15", "45", "15"),
        ("Answer: She starts with 5 apples and buys 3 more, so she has 8.", "8", "5"),
    ],
)
def test_a_marked_sentence_is_read_by_its_direct_bold_or_concluding_value(
    prediction, answer, other
):
    assert score(ce.NumericEvaluator(), prediction, answer) is True
    assert score(ce.NumericEvaluator(), prediction, other) is False


@pytest.mark.parametrize(
    ("prediction", "values"),
    [
        ("Answer: The 4 friends each pay $15.", ["4", "15"]),
        ("Answer: After 3 days, he has 12 apples.", ["3", "12"]),
        ("Answer: After **3** days, he has **12** apples.", ["3", "12"]),
        ("Answer: 3 shirts cost **$45**.", ["3", "45"]),
        ("Answer: With n = 3, he has 12 apples.", ["3", "12"]),
        ("20 * 3 = 60\nSo she saves $240 in 4 weeks.", ["240", "4"]),
        ("20 * 3 = 60\nSo she saves $60 a week and $240 in all.", ["60", "240"]),
        ("20 * 3 = 60\nSo at $60 a week she is done in 4 weeks.", ["60", "4"]),
        ("2 + 3 = 5\nThe width = 5 and the height = 7.", ["5", "7"]),
    ],
)
def test_no_value_passes_or_fails_on_its_position_alone(prediction, values):
    for value in values:
        assert score(ce.NumericEvaluator(), prediction, value) == "unsupported_content"
        assert score(ce.NumericEvaluator(), value, prediction) == "unsupported_content"
    assert score(ce.NumericEvaluator(), prediction, "99") is False
