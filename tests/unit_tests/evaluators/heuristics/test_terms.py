import pytest
from hypothesis import given
from hypothesis import strategies as st

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

TERMS = ["bad", "c++", "a.b", "no good", "笨蛋", "café", "Straße"]


@pytest.mark.parametrize(
    ("text", "hits"),
    [
        ("a badge", []),
        ("axb", []),
        ("abc++", []),
        ("cafés and cafe", []),
        ("badé", []),
        ("BAD!", ["bad"]),
        ("I like C++17.", ["c++"]),
        ("see a.b", ["a.b"]),
        ("no\n  good", ["no good"]),
        ("你是笨蛋吗", ["笨蛋"]),
        ("很bad的", ["bad"]),
        ("cafe\u0301", ["café"]),
        ("STRASSE", ["Straße"]),
        ("ＢＡＤ", ["bad"]),
        ("b\u200bad", ["bad"]),
        ("_bad_", ["bad"]),
        ("badge, bad \ud800", ["bad"]),
    ],
)
def test_a_blocked_term_is_a_whole_word_in_any_form(text, hits):
    result = ce.BlocklistEvaluator(TERMS).invoke(text)
    assert (result["score"], result["hits"]) == (not hits, hits)


def test_blank_terms_are_refused_and_a_bare_string_is_one_term():
    for terms in ([""], ["a", " "], [], ["\u200b"]):
        with pytest.raises(ce.InputError):
            ce.BlocklistEvaluator(terms)
    assert [score(ce.BlocklistEvaluator("bad"), text) for text in ("a b d", "bad")] == [True, False]


@given(st.lists(st.text("abA ", min_size=1).filter(str.strip), min_size=1), st.text("abA "))
def test_the_plain_options_are_the_substring_test(terms, text):
    evaluator = ce.BlocklistEvaluator(terms, whole_words=False, case_sensitive=True)
    assert set(evaluator.invoke(text)["hits"]) == {term for term in terms if term in text}


@pytest.mark.parametrize(
    ("text", "term", "found"),
    [
        ("It takes 3.5 days", "3", False),
        ("It is −5", "5", False),
        ("It is −5", "-5", True),
        ("pages 3-5", "-5", False),
        ("at 10:30", "30", False),
        ("1/2 cup", "2 cup", False),
        ("$5 million", "$5", False),
        ("10^3", "3", False),
        (".5", "5", False),
        ("3,5 Tage", "5 Tage", False),
        ("It costs $5.00.", "$5", True),
        ("3.5, then 5.", "5", True),
        ("1,2,3", "2", True),
        ("1990-1995", "1995", True),
        ("on 01/05/2020", "2020", True),
    ],
)
def test_a_term_is_never_part_of_a_number(text, term, found):
    assert score(ce.ContainsEvaluator(), text, term) is found
    assert score(ce.BlocklistEvaluator([term]), text) is not found


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("There are 7 moons [2].", "2"),
        ("1. Mars\n2. Venus", "2"),
        ("It is non-refundable", "refundable"),
        ("It is non-**refundable**", "refundable"),
        ("You can’t", "can"),
        ("5-10 days", "5"),
        ("5–10 days", "10 days"),
        (r"\boxed{\frac{1}{2}}", "2"),
        (r"\boxed{1{,}000}", "1"),
        (r"10,\!000", "10"),
        ("twenty-five days", "five days"),
        ("five hundred", "five"),
        ("two hundred and five", "five"),
        ("two-thirds", "two"),
        ("two point five", "five"),
        ("sugar-free", "sugar"),
    ],
)
def test_a_look_alike_is_not_contained_but_is_still_blocked(text, term):
    assert score(ce.ContainsEvaluator(), text, term) is False
    assert score(ce.BlocklistEvaluator([term]), text) is False


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("There are 2 moons [2].", "2"),
        ("See the paper [2].", "[2]"),
        ("2. Mars has no more.", "2"),
        ("It costs $5-10.", "5-10"),
        ("I have a dozen", "dozen"),
        ("We are open from 10:00 to 16:00.", "10:00"),
        ("On 2024-01-05", "2024"),
        ("Lima's port", "Lima"),
        (r"\boxed{2}", "2"),
        (r"\boxed{\frac{1}{2}}", r"\frac{1}{2}"),
        ("Twenty-five days", "twenty-five"),
        ("a five-day trip", "five"),
        ("between one hundred and two hundred", "two hundred"),
        ("COVID-19", "COVID"),
        ("in mid-2019", "2019"),
        ("9 am-5 pm", "5 pm"),
    ],
)
def test_a_stated_term_is_contained(text, term):
    assert score(ce.ContainsEvaluator(), text, term) is True


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("5 to 10 days", "5"),
        ("It rose from 5 to 10.", "10"),
        (r"\dfrac{\sqrt{3}}{2}", "2"),
        (r"2\sqrt{3}", "2"),
        ("x^2", "2"),
        ("300 COVID-19 cases", "19 cases"),
    ],
)
def test_a_number_that_may_be_a_part_is_unscored_but_is_still_blocked(text, term):
    assert score(ce.ContainsEvaluator(), text, term) == "unsupported_content"
    assert score(ce.ContainsEvaluator(whole_words=False), text, term) is True
    assert score(ce.ContainsEvaluator([term, "absent"], mode="all"), text) is False
    assert score(ce.BlocklistEvaluator([term]), text) is False


def test_a_sign_does_not_hide_a_blocked_word():
    assert not score(ce.BlocklistEvaluator(["bad"]), "It is bad* and bad+")


@pytest.mark.parametrize(
    ("text", "term", "found"),
    [
        ("Acme **Corp**", "Acme Corp", True),
        ("**New** York", "New York", True),
        ("_New_ `York`", "New York", True),
        ("Call __init__", "__init__", True),
        ("* New\n* York", "New York", False),
        ("2*3", "23", False),
    ],
)
def test_a_term_is_found_across_emphasis(text, term, found):
    assert score(ce.ContainsEvaluator(), text, term) is found
    assert score(ce.BlocklistEvaluator([term]), text) is not found


def test_a_rating_or_a_loss_keeps_its_sign():
    assert score(ce.ContainsEvaluator(), "Rated BBB+.", "BBB") is False
    assert score(ce.ExactMatchEvaluator(normalize=True), "($1,250)", "$1,250") is False
