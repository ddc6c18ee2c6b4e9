"""Precision, recall and F1 over a whole experiment."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, get_args

from langchain_customeval._support.normalize import fold
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import FieldKeys
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

if TYPE_CHECKING:
    from langsmith.schemas import Example, Run

NO_OUTPUT = "(no output)"
Measure = Literal["precision", "recall", "f1", "accuracy", "confusion_matrix"]


@dataclass(frozen=True)
class ClassificationReport:
    """How well predicted labels agree with reference labels, over a whole experiment.

    `Experiment.classification` returns one. Labels are in lower case. Without a positive label,
    precision, recall and F1 are plain means over the labels (macro averages).

    Attributes:
        precision: Of the rows that were given a label, the share that have it.
        recall: Of the rows that have a label, the share that were given it.
        f1: The harmonic mean of a label's precision and recall.
        accuracy: The share of all rows whose label is right.
        confusion_matrix: The count of rows, by reference and then by prediction. A row on which
            the application failed has the prediction "(no output)".

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> rows = [{"prediction": "spam", "reference": label} for label in ("spam", "ham")]
        >>> report = evaluate(None, rows, [ExactMatchEvaluator()]).classification(positive="spam")
        >>> report.precision, report.recall
        (0.5, 1.0)
    """

    precision: float
    recall: float
    f1: float
    accuracy: float
    confusion_matrix: dict[str, dict[str, int]]


def classification_report(
    cases: Iterable[Case], positive: str | None = None
) -> ClassificationReport:
    """Compare predicted labels with reference labels, in any letter case.

    A row on which the application failed counts as a miss, under "(no output)".
    """
    counts = Counter(map(_labels, cases))
    if not counts:
        raise InputError("There are no rows to report on.")
    expected = Counter[str]()
    predicted = Counter[str]()
    for (reference, prediction), count in counts.items():
        expected[reference] += count
        predicted[prediction] += count
    labels = sorted((expected | predicted).keys() - {NO_OUTPUT})
    if positive is not None:
        if fold(positive) not in labels:
            raise InputError(f"The label {positive!r} does not occur. These do: {labels[:20]}.")
        labels = [fold(positive)]

    precisions = [_ratio(counts[label, label], predicted[label]) for label in labels]
    recalls = [_ratio(counts[label, label], expected[label]) for label in labels]
    f1s = [_ratio(2 * counts[label, label], predicted[label] + expected[label]) for label in labels]
    matrix: dict[str, dict[str, int]] = {}
    for (reference, prediction), count in sorted(counts.items()):
        matrix.setdefault(reference, {})[prediction] = count
    return ClassificationReport(
        precision=fmean(precisions),
        recall=fmean(recalls),
        f1=fmean(f1s),
        accuracy=sum(counts[label, label] for label in expected) / counts.total(),
        confusion_matrix=matrix,
    )


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _labels(case: Case) -> tuple[str, str]:
    """The reference's label and the prediction's."""
    if len(case.references) != 1:
        raise EvaluationError(
            ErrorKind.MISSING_FIELD, "Each row needs exactly one reference label."
        )
    reference = fold(case.references[0].strip())
    if case.error is not None or case.answer is None:
        return reference, NO_OUTPUT
    return reference, fold(case.prediction.strip())


def classification_summary(
    measure: Measure = "f1",
    positive: str | None = None,
    *,
    prediction_key: str | None = None,
    reference_key: str | None = None,
) -> "Callable[[Sequence[Run], Sequence[Example]], dict[str, Any]]":
    """Make a summary evaluator that computes one classification metric over an experiment.

    Pass it in `summary_evaluators` of `langsmith.evaluate`, or in `batch_evaluators` of
    `RunEvalConfig`. It gives one metric because `run_on_dataset` takes one result from each. Labels
    are compared in any letter case, and a row on which the application failed is a miss.

    Args:
        measure: "precision", "recall", "f1", "accuracy" or "confusion_matrix".
        positive: The positive label. Without one, precision, recall and F1 are macro averages.
        prediction_key: The output field with the predicted label, where a run has several.
        reference_key: The example's field with the true label, where it has several.

    Returns:
        A function of the runs and their examples. It returns a dict with the measure as `key`, and
        its `score` or, for the confusion matrix, its `value`.

    Raises:
        InputError: If `measure` is not one of those above.

    Example:
        >>> from langchain_customeval import RunEvalConfig
        >>> spam_recall = classification_summary("recall", positive="spam")
        >>> config = RunEvalConfig(batch_evaluators=[spam_recall])
    """
    if measure not in get_args(Measure):
        raise InputError(f"measure must be one of {', '.join(get_args(Measure))}.")
    keys = FieldKeys(prediction=prediction_key, reference=reference_key)

    def summary(runs: "Sequence[Run]", examples: "Sequence[Example]") -> dict[str, Any]:
        cases = (
            Case.from_run(run, example).with_keys(keys)
            for run, example in zip(runs, examples, strict=True)
        )
        figure = getattr(classification_report(cases, positive), measure)
        if measure == "confusion_matrix":
            return {"key": measure, "value": figure}
        return {"key": measure, "score": figure}

    summary.__name__ = measure
    return summary
