import pytest

import langchain_customeval as ce


def test_calibrate_gives_textbook_figures():
    result = ce.calibrate([1] * 25 + [0] * 25, ["Yes"] * 20 + ["no"] * 5 + [True] * 10 + [0] * 15)
    assert (
        result.agreement,
        result.kappa,
        result.sensitivity,
        result.specificity,
    ) == pytest.approx((0.7, 0.4, 2 / 3, 0.75))
    assert (result.mean, result.judge_mean, result.disagreements[0]["row"]) == (0.6, 0.5, 20)


def test_calibrate_with_grades_categories_and_too_few_labels():
    graded = ce.calibrate([0.1, 0.4, 0.5, 0.9], [1, 2, 4, 5])
    assert (graded.correlation, graded.kappa, graded.mean) == (pytest.approx(1), None, None)
    assert "too few labels" in str(graded)
    assert ce.calibrate(["A", "B", "tie"], ["a", "b", "b"]).agreement == pytest.approx(2 / 3)
    with pytest.raises(ce.InputError, match="'maybe'"):
        ce.calibrate([1, 0], ["maybe", 1])
