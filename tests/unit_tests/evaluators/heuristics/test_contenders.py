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
        ("That is 2 + 3 = $5M in 2023.", "$5M"),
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
