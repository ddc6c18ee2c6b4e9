"""Formulas, which math-verify compares."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        (r"\boxed{\sqrt{12}}", r"2\sqrt{3}"),
        (r"\boxed{\sqrt{49}}", "7"),
        ("sqrt(49)", "7"),
        ("The answer is (1, 2]", "(1,2]"),
        (r"\boxed{(-1,2)}", "(-1, 2)"),
        ("2√3", r"$\sqrt{12}$"),
        (r"The answer is $(x+1)^2$.", "x^2+2x+1"),
        (r"\boxed{2} and \boxed{3}", "3, 2"),
        (r"\boxed{x \leq 3}", r"(-\infty, 3]"),
        (r"\boxed{\frac{1}{\sqrt{4}}}", "50%"),
    ],
)
def test_formulas_are_compared_by_meaning(prediction, reference):
    assert score(NUMERIC, prediction, reference) is True


@pytest.mark.parametrize(
    ("prediction", "reference"),
    [
        (r"\boxed{7\sqrt{3}}", "7"),
        (r"\boxed{2t}", "2"),
        (r"\boxed{5!}", "5"),
        ("(1,2]", "(1,2)"),
        ("x=1, y=2", "x=3, y=2"),
        ("x + y = 5", "2x - y = 5"),
        (r"\boxed{2} or \boxed{3}", "3"),
        (r"\frac{\pi}{10^{9}}", "0.0000001"),
    ],
)
def test_a_shared_part_is_no_match(prediction, reference):
    assert score(NUMERIC, prediction, reference) is False


@pytest.mark.parametrize("form", [r"So \boxed{@}.", "The answer is @."])
@pytest.mark.parametrize(
    "answer",
    [
        r"$\frac{3 \sqrt{2}}{2}$",
        r"(-\infty, 2) \cup (3,5]",
        r"$x=2$ or $x=-3$",
        r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}",
        r"$y=c_{1} e^{2 x}+c_{2}$",
        "1,2,3",
    ],
)
def test_a_formula_equals_itself_without_the_extra(form, answer, monkeypatch):
    monkeypatch.setitem(sys.modules, "math_verify", None)
    assert score(NUMERIC, form.replace("@", answer), answer) is True


def test_the_tolerance_applies_to_a_formula():
    assert score(ce.NumericEvaluator(0.01), r"\boxed{\pi}", "3.14") is True
    assert score(NUMERIC, r"\boxed{\pi}", "3.14") is False


def test_without_the_extra_a_formula_is_unscored_with_the_way_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "math_verify", None)
    result = NUMERIC.invoke({"prediction": r"7\sqrt{3}", "reference": "7"})
    assert result["score"] is None
    assert "langchain-customeval[math]" in result["error"]["message"]
    assert score(NUMERIC, "7", [r"7\sqrt{3}", "7.0"]) is True


def test_the_time_limit_holds_on_a_thread_and_the_next_row_is_graded():
    check = ce.NumericEvaluator(symbolic_timeout=0.5)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(score, check, r"\boxed{9^{9^{9^{9}}}}", "7").result(60) == "timeout"
    assert score(NUMERIC, r"\sqrt{4}", "2") is True
