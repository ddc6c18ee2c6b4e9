import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


def both_ways(one, other):
    return {score(NUMERIC, one, other), score(NUMERIC, other, one)}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("-5%", "5% decrease"),
        ("Revenue fell by 5%.", "-5%"),
        ("Revenue was down 5%.", "-5%"),
        ("Revenue declined by about 5%.", "-0.05"),
        ("Net loss of $3.2 million", "-$3.2 million"),
        ("Revenue grew 5%.", "+5%"),
        ("The rate fell to 5%.", "+5%"),
        ("Revenue fell by 5%.", "5%"),
        ("The drop in revenue was 5%.", "a 5% decrease"),
    ],
)
def test_a_sign_and_a_change_that_agree_pass(one, other):
    assert both_ways(one, other) == {True}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Revenue fell by 5%.", "+5%"),
        ("Revenue fell by 6%.", "-5%"),
        ("Revenue rose by 5%.", "-5%"),
        ("Revenue declined 5%.", "Revenue grew 5%."),
        ("The rate fell to 5%.", "-5%"),
        ("Net profit of $3.2 million", "-$3.2 million"),
        ("5%", "-5%"),
    ],
)
def test_a_sign_and_a_change_that_disagree_fail(one, other):
    assert both_ways(one, other) == {False}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The drop in revenue was 5%.", "-5%"),
        ("The drop in revenue was 5%.", "+5%"),
        ("The loss rose to $3M.", "-$3M"),
        ("It fell by more than 5%.", "<-5%"),
        ("She puts down $500.", "-500"),
        ("It did not fall by 5%.", "-5%"),
    ],
)
def test_a_fall_that_may_not_be_the_sign_is_unscored(one, other):
    assert both_ways(one, other) == {"unsupported_content"}


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("2.5 times", "2.5x", True),
        ("a 2.5-fold speed-up", "2.5x", True),
        ("2.5×", "2.5", True),
        ("2.5x", "2.5", "unsupported_content"),
        ("The ratio is 1.35x.", "1.35", "unsupported_content"),
        ("3x", "2.5", False),
        ("3 times", "2.5x", False),
    ],
)
def test_x_is_a_multiplier_only_against_another(one, other, expected):
    assert both_ways(one, other) == {expected}
