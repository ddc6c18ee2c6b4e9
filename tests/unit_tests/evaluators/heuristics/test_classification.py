import pytest

import langchain_customeval as ce


def test_classification_counts_a_crash_as_a_miss():
    said = ["Spam", "spam", "ham", "spam"]
    labels = ["spam", "spam", "ham", "ham", "spam"]

    def app(inputs):
        if inputs["input"] == 4:
            raise RuntimeError("boom")
        return said[inputs["input"]]

    data = [{"input": n, "reference": label} for n, label in enumerate(labels)]
    experiment = ce.evaluate(app, data, [ce.is_empty])
    report = experiment.classification("spam")
    assert (report.precision, report.recall, report.f1, report.accuracy) == pytest.approx(
        (2 / 3, 2 / 3, 2 / 3, 0.6)
    )
    assert report.confusion_matrix == {
        "ham": {"ham": 1, "spam": 1},
        "spam": {"(no output)": 1, "spam": 2},
    }
    assert experiment.classification().precision == pytest.approx(5 / 6)
