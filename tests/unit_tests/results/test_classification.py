"""Gates on the classes of a classifier, and on the fields of an extraction."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from pydantic import BaseModel

import langchain_customeval as ce
from tests.support import only_row, outcomes

LABELS = ["fraud"] * 10 + ["billing"] * 295 + ["login"] * 295
DATA = [{"input": n, "reference": label} for n, label in enumerate(LABELS)]
CHECKS = [ce.ClassificationEvaluator(prediction_key="label")]


def classifier(changes, data=DATA, **options):
    def app(inputs):
        number = inputs["input"]
        return {"label": changes.get(number, LABELS[number]).title(), "confidence": 0.9}

    return ce.evaluate(app, data, CHECKS, **options)


BLIND = dict.fromkeys(range(10), "billing")


def test_the_figures_have_intervals_and_print_with_the_confusion_matrix():
    experiment = classifier(BLIND)
    report = experiment.classification()
    assert report.figures["recall.fraud"] == pytest.approx((0, 0, 0.3085), abs=1e-4)
    assert report.figures["precision.billing"].mean == pytest.approx(295 / 305)
    macro = report.figures["macro_f1"]
    assert macro.low < report.f1 == pytest.approx(macro.mean) == pytest.approx((1 + 590 / 600) / 3)
    for shown in (str(report), str(experiment), experiment.to_html()):
        assert "Confusion matrix" in shown


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("label.accuracy", "pass"),
        ("label.macro_f1", "fail"),
        ("label.recall.Fraud", "fail"),
        ("label.precision.billing", "pass"),
        ("label.recall.frod", "inconclusive"),
    ],
)
def test_each_takes_a_threshold(name, verdict):
    assert classifier(BLIND, thresholds={name: 0.9}).verdict == verdict


def test_a_rare_class_that_is_lost_fails_although_accuracy_holds():
    old = classifier({})
    comparison = ce.compare(old, classifier(BLIND))
    verdicts = {key: change.verdict for key, change in comparison.metrics.items()}
    assert (verdicts["label"], verdicts["label.recall.fraud"], verdicts["label.macro_f1"]) == (
        "pass",
        "fail",
        "fail",
    )
    precision = comparison.metrics["label.precision.billing"]
    assert (precision.baseline, precision.candidate) == pytest.approx((1, 295 / 305))
    assert "label.recall.fraud" in comparison.to_html()
    assert ce.compare(old, classifier({})).verdict == "pass"


def test_an_unchanged_noisy_classifier_rarely_fails():
    random = np.random.default_rng(0)

    def noisy():
        wrong = np.flatnonzero(random.random(len(LABELS)) < 0.1)
        return classifier({int(n): str(random.choice(LABELS)) for n in wrong}, DATA[::3])

    assert sum(ce.compare(noisy(), noisy()).verdict == "fail" for _ in range(20)) <= 2


INVOICE = {"iban": "DE1", **{f"field{k}": k for k in range(24)}}
INVOICES = [{"input": n, "reference": INVOICE if n else {"other": 1}} for n in range(101)]
BY_FIELD = [ce.JsonMatchEvaluator(per_field=True, ignore_extra=True)]


def test_a_field_is_compared_takes_a_threshold_and_counts_crashes():
    def new(inputs):
        if 0 < inputs["input"] <= 10:
            return None
        return INVOICE | {"iban": "XX"} if inputs["input"] <= 40 else INVOICE

    old = ce.evaluate(lambda _: INVOICE, INVOICES, BY_FIELD)
    experiment = ce.evaluate(new, INVOICES, BY_FIELD, thresholds={"json_match.iban": 0.95})
    iban = experiment.summary()["json_match.iban"]
    assert (iban.mean, iban.not_applicable, experiment.verdict) == (0.6, 1, "fail")
    assert ce.compare(old, experiment).metrics["json_match.iban"].verdict == "fail"
    assert ce.compare(old, old).verdict == "pass"


class Paid(BaseModel):
    total: Decimal
    day: date
    at: datetime


PAID = Paid(total="100.50", day="2027-01-04", at=datetime(2027, 1, 4, 9, tzinfo=UTC))


@pytest.mark.parametrize(
    ("other", "score"),
    [
        ({"total": 100.5, "day": "2027-01-04", "at": "2027-01-04T09:00:00Z"}, 1),
        ({"total": "100.5", "day": "2027-01-04", "at": "2027-01-04T09:00:00+00:00"}, 1),
        ({"total": 100.51, "day": "2027-04-01", "at": "2027-01-04T09:00:00"}, 0),
    ],
)
def test_a_decimal_or_a_date_equals_its_json_form(other, score):
    for answer, reference in ((PAID, other), (other, PAID.model_dump())):
        row = only_row(
            lambda _, answer=answer: answer,
            [ce.JsonMatchEvaluator()],
            {"input": "q", "reference": reference},
        )
        assert outcomes(row) == {"json_match": score}


def test_a_stray_mistake_in_a_small_class_does_not_hold_up_the_gate():
    comparison = ce.compare(classifier({20: "login"}), classifier({0: "login", 300: "billing"}))
    recall = comparison.metrics["label.recall.fraud"]
    assert (recall.verdict, recall.candidate) == (None, pytest.approx(0.9))
    assert ce.compare(classifier({}), classifier(BLIND)).metrics[recall.key].low >= -1


def test_a_structured_output_holds_its_label_in_a_field():
    class Intent(BaseModel):
        intent: str

    class Guess(Intent):
        confidence: float = 0.9

    def graded(model):
        row = {"input": "q", "reference": "fraud"}
        checks = [ce.ClassificationEvaluator()]
        return only_row(lambda _: model(intent="fraud"), checks, row).scores["label"]

    assert graded(Intent).score
    assert "prediction_key=" in graded(Guess).error.message
