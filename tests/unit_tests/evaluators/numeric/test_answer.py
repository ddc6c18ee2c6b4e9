"""Where the answer is found."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()
UNSCORED = "unsupported_content"
# An answer, a number beside it, and one that the text never has.
NUMBERS = st.lists(st.integers(10, 999).map(str), min_size=3, max_size=3, unique=True)

CLEAR = [
    "{answer}",
    "It took {other} steps.\n#### {answer}",
    "So \\boxed{{{answer}}} in {other} steps",
    "So $\\boxed{{\\${answer}}}$.",
    "$$\n{other} \\times 1 = {answer}\n$$",
    "The total is \\({other} \\times 7 = {answer}\\) eggs.",
    "\\[ {other} + 1 = {answer} \\]",
    "The answer is {answer}. Checked {other} times.",
    "答案是{answer}。用了{other}步。",
    "Answer: {answer} for {other} shirts",
    "The answer is {answer} ({other} + 22).",
    "<answer>{answer}</answer> after {other} tries",
    '{{"answer": {answer}, "steps": {other}}}',
    "**Answer:** The total cost of {other} shirts is **${answer}**.",
    "#### 1. Add\n{other}+22={answer}\n#### 2. Conclusion\nShe has {answer} apples.",
    "Here is the answer:\n1. Start with {other}.\n2. So we get {answer}.",
    "She has {other} at first. So she is left with {answer}.",
    "The total is {answer} [{other}].",
    "The total is {answer} (see page {other}).",
    "Revenue was ${answer} in FY2023, on 5 March.",
    "So x = {answer}. This is rounded to 2 decimal places.",
    "She has {answer} eggs. Check: {answer} / 6 = {other}.",
    "The largest bar is **{answer}**. The others are {other} and 3.",
    "The largest bar is {answer}. The others are {other} and 3.",
    "So the total is {answer}.\n\n| Item | Count |\n| Tea | {other} |",
]
UNCLEAR = [
    "The answer is {answer} or {other}.",
    "The answer is {answer} (or possibly {other}).",
    "\\boxed{{{answer}}} or maybe {other}",
    "{other} to {answer} days",
    "The answer is {other}. Wait, that's wrong: {answer}.",
    "The answer is {other}. Hmm, no, {answer}.",
    "Answer: The {other} friends each pay ${answer}.",
    "Answer: {answer}, because {answer} / 3 = {other}",
    "Answer: She sells 16 - 3 = {other} eggs. She makes {other} * 2 = ${answer}.",
    "Here is the answer:\nRevenue: ${other}\nProfit: ${answer}",
    "{answer}\n\nThere are boxes, so multiply by {other}.",
    "The width is {other} and the height is {answer}.",
    "Take {other} apples but the rest is {answer}.",
]


@pytest.mark.parametrize("form", CLEAR)
@given(NUMBERS)
def test_only_the_answer_passes(form, numbers):
    answer, other, absent = numbers
    prediction = form.format(answer=answer, other=other)
    assert score(NUMERIC, prediction, answer) is True
    assert score(NUMERIC, prediction, other) is not True
    assert score(NUMERIC, prediction, absent) is False


@pytest.mark.parametrize("form", UNCLEAR)
@given(NUMBERS)
def test_no_value_passes_or_fails_on_its_position_alone(form, numbers):
    answer, other, absent = numbers
    prediction = form.format(answer=answer, other=other)
    assert score(NUMERIC, prediction, answer) == UNSCORED
    assert score(NUMERIC, prediction, other) == UNSCORED
    assert score(NUMERIC, prediction, absent) is not True


@given(st.text(r"0123 .,:/-+^{}()$\xM%=", min_size=1).filter(str.strip))
def test_no_text_is_wrong_against_itself(text):
    assert score(NUMERIC, text, text) is True


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("There are four trays with more than 30 eggs.", "4", True),
        ("There are four trays with more than 30 eggs.", "5", False),
        ("There is one tray with more than 30 eggs.", "1", True),
        ("The count is 30, each with 30 eggs.", "30", True),
        ("There are 2 trays. The rest hold less than 30 eggs.", "2", True),
        ("There are no trays with more than 30 eggs.", "0", UNSCORED),
        ("Both trays hold more than 30 eggs.", "2", UNSCORED),
        ("They hold 20 or 30 eggs.", "20", UNSCORED),
    ],
)
def test_a_number_that_repeats_the_question_is_no_answer(prediction, reference, expected):
    question = "How many trays hold more than 30 eggs?"
    assert score(NUMERIC, prediction, reference, input=question) == expected


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("It happened in 1969", "1969", True),
        ("He buys 1500 units. So they sold 2000 units.", "1500", False),
        ("There are forty-two of them.", "42", True),
        ("One.", "1", True),
        ("I cannot answer this one.", "1", UNSCORED),
        ("She finished third.", "3", UNSCORED),
        ("The gap between the two bars is 3.", "2", False),
        ("Therefore, there are 3 maskers in Fig. Q1a.", "3", True),
        ("no idea", "3", False),
        ("", "3", False),
        ("3", "unknown", "invalid_input"),
    ],
)
def test_years_and_words_are_values_only_where_they_count_something(
    prediction, reference, expected
):
    assert score(NUMERIC, prediction, reference) == expected


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("72", "He has 48 + 24 = <<48+24=72>>72\n#### 72", True),
        ("48", "He has 48 + 24 = <<48+24=72>>72\n#### 72", False),
        ("$5M", "$5M in 2023", UNSCORED),
        ("$9M in 2023", "$5M in 2023", UNSCORED),
        ("$9M", "$5M in 2023", False),
        ("It takes 8 to 10 days.", "8-10 days", True),
        ("The answer is 12 apples and 3 pears.", "12 apples and 3 pears", True),
        ("7", ["about 6", "7.0"], True),
    ],
)
def test_a_reference_is_read_as_a_prediction_is(prediction, reference, expected):
    assert score(NUMERIC, prediction, reference) == expected


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("P = 6/36 = 1/6 ≈ 0.1667", "1/6", True),
        ("P = 6/36 = 1/6 ≈ 0.1667", "0.1667", True),
        (r"It is $\frac{1}{6} \approx 0.17$.", "1/6", True),
        (r"It is $\frac{1}{6} \approx 0.17$.", "0.171", False),
        ("P = 1/6 ≈ 0.6", "1/6", False),
    ],
)
def test_a_value_and_its_rounding_are_both_the_answer(prediction, reference, expected):
    assert score(NUMERIC, prediction, reference) == expected


@pytest.mark.parametrize(
    ("question", "prediction", "expected"),
    [
        ("Sales in 2023?", "Sales were $45 in 2023. In 2022 they were $42.", UNSCORED),
        ("Sales in 2022?", "Sales were $45 in 2023. In 2022 they were $42.", True),
        ("What was the income?", "It had a net loss of $42.", UNSCORED),
        ("What was the loss?", "It had a net loss of $42.", True),
    ],
)
def test_a_value_about_something_else_than_was_asked_is_no_pass(question, prediction, expected):
    assert score(NUMERIC, prediction, "$42", input=question) == expected
