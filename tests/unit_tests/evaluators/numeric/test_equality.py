"""When two values are equal."""

import math
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()
UNSCORED = "unsupported_content"

EQUAL = [
    ("It costs $1,234.50.", "1234.5"),
    ("about $2.5bn", "2.5 Billion"),
    ("It is 5m long", "5"),
    ("结果是-5", "−5"),
    ("It is negative 5", "–5"),
    ("It is 3 x 10^8 m/s", "3e8"),
    ("10⁻³", "0.001"),
    ("2**3", "8"),
    ("1½", "1.5"),
    ("50%", "0.5"),
    ("50%", "50"),
    ("The answer is 1/2 or 0.5", "0.5"),
    (r"\boxed{\frac{-1}{2}}", "-0.5"),
    (r"\boxed{10,\!080}", "10080"),
    (r"\boxed{3.2 \times 10^{5}}", "320000"),
    (r"\boxed{12\,\text{cm}^2}", "12"),
    (r"\boxed{90^\circ}", "90"),
    (r"\boxed{x = 5}", "5"),
    (r"\boxed{5} km", "5 kilometers"),
    ("$5", "USD 5"),
    ("$18/h", "$18"),
    ("There are 5 red apples.", "5 apples"),
    ("The ratio is 3:4", "3:4"),
]
DIFFERENT = [
    ("5", "-5"),
    ("$5M", "$5B"),
    ("0.5%", "50%"),
    ("5²", "52"),
    ("2**3", "23"),
    ("6 km", "5 km"),
    ("at least 4", "5"),
    ("12345678901234567891", "12345678901234567890"),
]
# Each stands for something other than its bare number.
CHANGED = [
    "at least @",
    "more than @",
    "greater than or equal to @",
    "a maximum of @",
    "It exceeds @",
    "up to $@",
    "over @",
    "<@",
    "It has @+ rooms",
    "@ days or fewer",
    "not @",
    "It cannot be @.",
    "@ is wrong.",
    "@ degrees below zero",
    "Net income: ($@)",
    "1 out of @",
    "@ out of 1000",
    "She has a 1 in @ chance.",
    "@ hours 30 minutes",
    "@ lb 4 oz",
    "He is @'11",
    "on @-01-05",
    "@:30",
    "@ ± 2",
    "@x",
    "$@m",
    r"The area is @\pi",
    "The area is @ pi",
    "It is @ squared",
    "the square root of @",
    "so it is 2x + @",
]
# The two of each pair differ, though their numbers do not.
OPPOSED = [
    ("@ km", "@ miles"),
    ("$@", "€@"),
    ("US$@", "C$@"),
    ("$@ CAD", "$@ USD"),
    ("@%", "$@"),
    ("@ mW", "@ MW"),
    ("@ Gy", "@ Sv"),
    ("@ °C", "@ °F"),
    ("@ cm²", "@ cm"),
    ("@ km/h", "@ km"),
    ("@ mg/kg", "@ mg"),
    ("$@ a pound", "$@"),
    ("$@ an hour", "$@ per day"),
    ("@ nautical miles", "@ miles"),
    ("@ BC", "AD @"),
    ("@°N", "@°S"),
    ("@ March", "@ April"),
    ("page @", "chapter @"),
    ("@ days earlier", "@ days later"),
    ("a @% increase", "a decrease of @%"),
    ("at most @", "at least @"),
    ("before @ pm", "@ pm"),
]


@pytest.mark.parametrize(("one", "other"), EQUAL)
def test_a_number_is_read_whole_without_the_extra(one, other, monkeypatch):
    monkeypatch.setitem(sys.modules, "math_verify", None)
    assert score(NUMERIC, one, other) is True
    assert score(NUMERIC, other, one) is True


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_numbers_fail(one, other):
    assert score(NUMERIC, one, other) is False
    assert score(NUMERIC, other, one) is False


@given(st.sampled_from(CHANGED), st.integers(2, 999).map(str))
def test_a_bound_or_a_part_is_not_its_number(form, number):
    changed = form.replace("@", number)
    assert score(NUMERIC, changed, number) is not True
    assert score(NUMERIC, number, changed) is not True


@given(st.sampled_from(OPPOSED), st.integers(2, 28).map(str))
def test_equal_numbers_with_other_units_or_words_are_unscored(forms, number):
    one, other = (form.replace("@", number) for form in forms)
    assert score(NUMERIC, one, other) == UNSCORED
    assert score(NUMERIC, other, one) == UNSCORED
    assert score(NUMERIC, f"Answer: {one}", one) is True


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1 km", "1000 m"),
        ("Revenue fell by 5%.", "-5%"),
        ("Net income: $(300)", "-300"),
        ("20 degrees below zero", "-20"),
        ("10 or more", "at least 10"),
        ("1 out of 4", "0.25"),
        ("5 dollars and 50 cents", "$5.50"),
        ("2:30 PM", "14:30"),
        ("9 March 2024", "March 9, 2024"),
        ("1939–45", "1939-1945"),
        ("two and a half", "2.5"),
        ("$1.5 billion", "1500"),
    ],
)
def test_the_same_thing_in_another_form_is_unscored_not_wrong(one, other):
    assert score(NUMERIC, one, other) == UNSCORED
    assert score(NUMERIC, other, one) == UNSCORED


@pytest.mark.parametrize(
    "question",
    ["What were sales, in USD millions?", "What were sales ($ million)?", "How many million?"],
)
@given(st.integers(1001, 9999))
def test_a_plain_number_is_in_the_scale_that_the_question_states(question, millions):
    forms = [f"{millions}", f"${millions:,} million", f"${millions / 1000} billion"]
    for form in [*forms, f"{millions * 10**6:,}"]:
        assert score(NUMERIC, f"Sales were {form}.", f"{millions}", input=question) is True
    assert score(NUMERIC, f"{millions}", f"${millions}M", input=question) is True
    assert score(NUMERIC, f"${millions} billion", f"{millions}", input=question) is False


@pytest.mark.parametrize(
    ("prediction", "reference"), [("12.5%", "0.125"), ("3 million", "3000000")]
)
def test_a_scale_that_is_about_something_else_makes_no_wrong_fail(prediction, reference):
    question = "The table is in thousands. What is the figure?"
    assert score(NUMERIC, prediction, reference, input=question) == UNSCORED


def test_tolerances_and_the_decimal_mark_apply():
    assert [score(ce.NumericEvaluator(0.1), p, "1") for p in ("1.1", "1.11")] == [True, False]
    assert score(ce.NumericEvaluator(relative=0.01), "1009", "1000") is True
    assert score(ce.NumericEvaluator(decimal=","), "1.234,5", "1234,5") is True


def test_the_other_decimal_mark_names_the_option():
    error = NUMERIC.invoke({"prediction": "3,5", "reference": "3.5"})["error"]
    assert error["kind"] == "invalid_input"
    assert "decimal=','" in error["message"]


@pytest.mark.parametrize("tolerance", [-1, math.inf, math.nan])
def test_a_tolerance_must_be_finite_and_not_negative(tolerance):
    with pytest.raises(ce.InputError):
        ce.NumericEvaluator(tolerance)


@pytest.mark.parametrize("prediction", ["9" * 400, "7 or " * 20_000])
def test_an_answer_past_a_limit_is_unscored(prediction):
    assert score(NUMERIC, prediction, "5") == "too_long"
