import pytest

import langchain_customeval as ce
from tests.unit_tests.evaluators.heuristics.scoring import score

NUMERIC = ce.NumericEvaluator()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1 km", "1000 m"),
        ("2 hours", "120 minutes"),
        ("3.1 miles", "5 km"),
        ("50 cents", "$0.50"),
        ("36 km/h", "10 m/s"),
        ("1-2 kg", "1000-2000 g"),
        ("1 GB", "1024 MB"),
        ("1 GiB", "1024 MiB"),
        ("50 basis points", "0.5%"),
        ("5 percentage points", "5%"),
    ],
)
def test_the_same_amount_in_another_unit_is_unscored(one, other):
    assert score(NUMERIC, one, other) == "unsupported_content"
    assert score(NUMERIC, other, one) == "unsupported_content"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2 km", "1000 m"),
        ("1 kg", "1000 m"),
        ("1 km/h", "1000 m"),
        ("$5", "€5"),
        ("1-3 kg", "1000-2000 g"),
        ("at least 1 km", "1000 m"),
    ],
)
def test_another_amount_in_another_unit_fails(one, other):
    assert score(NUMERIC, one, other) is False


def test_a_second_reference_in_the_answers_unit_passes():
    assert score(NUMERIC, "It is 1 km.", ["1000 m", "1 km"]) is True


@pytest.mark.parametrize(
    ("prediction", "reference", "passes"),
    [
        ("It fell in 500 BC.", "500 AD", False),
        ("It fell in AD 500.", "500 B.C.", False),
        ("It fell in 500 CE.", "500 BCE", False),
        ("It fell in 500 B.C.E.", "500 BC", True),
        ("It fell in A.D. 500.", "500 CE", True),
        ("It fell in 500 BC.", "500", True),
    ],
)
def test_years_of_different_eras_differ(prediction, reference, passes):
    assert score(NUMERIC, prediction, reference) is passes


@pytest.mark.parametrize("answer", ["At most 10 boxes can fit.", "The van can hold up to 10."])
def test_a_capacity_worded_as_a_bound_is_unscored(answer):
    assert score(NUMERIC, answer, "10") == "unsupported_content"
    assert score(NUMERIC, answer, "11") is False
