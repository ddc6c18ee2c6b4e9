from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_customeval.text.numbers import NumberSpans, as_number, numbers_in, with_bare_digits

ONES = ["", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
AMOUNTS = st.decimals(-(10**9), 10**9, places=2).filter(bool)


@given(AMOUNTS, st.sampled_from([",", " ", "'", "{,}", r",\!", r"\,", ""]))
def test_any_mark_between_thousands_keeps_the_value(amount, mark):
    written = f"{amount:,}".replace(",", mark)
    [number] = numbers_in(f"It is {written}.")
    assert (number.text, number.value()) == (written, Fraction(amount))


@given(AMOUNTS)
def test_the_decimal_mark_may_be_a_comma(amount):
    written = f"{amount:,}".translate(str.maketrans(",.", ".,"))
    assert as_number(written).value(",") == Fraction(amount)


@given(st.integers(1, 9), st.integers(2, 9), st.integers(1, 9), st.sampled_from([" ", " and "]))
def test_a_whole_number_in_words(hundreds, tens, ones, joint):
    words = f"{ONES[hundreds]} hundred{joint}{TENS[tens - 2]}-{ONES[ones]}"
    value = 100 * hundreds + 10 * tens + ones
    assert as_number(words).value() == value
    assert as_number(f"{words} thousand {words}").value() == 1001 * value


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$-5", -5),
        ("-$2.5bn", -2_500_000_000),
        ("$5m", 5_000_000),
        ("3 hundred thousand", 300_000),
        ("3万", 30_000),
        ("a dozen", 12),
        ("1,00,000", 100_000),
        ("1.5e3", 1500),
        ("3 x 10^8", 300_000_000),
        ("2^{10}", 1024),
        (".5", 0.5),
        ("1 1/2", 1.5),
        (r"2\frac{1}{2}", 2.5),
        (r"-\dfrac12", -0.5),
        ("50%", 50),
        ("10:30", None),
        ("1.2.3", None),
        ("3,5", None),
        ("1/0", None),
        ("9e999", None),
        ("two thirds", None),
        ("one thousand and two thousand", None),
        ("nineteen eighty-four", None),
    ],
)
def test_a_number_is_read_whole_or_has_no_value(written, value):
    assert as_number(written).value() == value


@given(AMOUNTS, st.data())
def test_no_match_may_start_inside_a_number(amount, data):
    text = f"{amount:,}"
    start = data.draw(st.integers(1, len(text) - 1))
    assert NumberSpans(text).are_cut_by(start, len(text))
    assert not NumberSpans(text).are_cut_by(0, len(text))


def test_bare_digits_drop_only_what_leaves_the_value():
    assert with_bare_digits("1,000.00, 3,5 and 2.05") == "1000, 3,5 and 2.05"
