import random

import numpy as np
import pytest

import langchain_customeval as ce


def test_a_fitted_cascade_sends_on_the_unsure_rows():
    draw = random.Random(0)
    cheap = [draw.random() for _ in range(2000)]
    labels = [draw.random() < chance for chance in cheap]
    fit = ce.fit_cascade(cheap, labels, costly=labels, max_share=0.3)
    assert (fit.low, fit.high, fit.share) == pytest.approx((0.35, 0.65, 0.3), abs=0.04)
    assert ce.fit_cascade(np.linspace(0, 1, 100), [0] * 50 + [1] * 50, costly=[1] * 100).share == 0


ROWS = [
    {"id": n, "prediction": "" if n % 2 else "Hello.", "label": "fail" if n % 2 else "pass"}
    for n in range(40)
]


def test_an_experiment_with_several_metrics_needs_a_key():
    experiment = ce.evaluate(None, ROWS, [ce.LengthEvaluator(min=1), ce.is_empty])
    with pytest.raises(ce.InputError, match="key="):
        ce.fit_cascade(experiment)
    assert ce.fit_cascade(experiment, key="length").share == 0


def test_a_pass_is_the_low_end_where_lower_is_better():
    fit = ce.fit_cascade(ce.evaluate(None, ROWS, [ce.is_empty]))
    assert 0 < fit.low <= fit.high < 1
    cascade = ce.evaluate(None, ROWS, [fit.evaluator(ce.is_empty, ce.is_empty)])
    assert ce.calibrate(cascade).agreement == 1
