"""Predictions that are labels, and their precision, recall and F1."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args

from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import FieldKeys, pick
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.messages.text import as_text, excerpt
from langchain_customeval.text.normalize import fold

if TYPE_CHECKING:
    from langsmith.schemas import Example, Run

NO_OUTPUT = "(no output)"
Measure = Literal["precision", "recall", "f1", "accuracy", "confusion_matrix"]


class ClassificationEvaluator(Heuristic):
    """Passes when the predicted label is the reference's, in any letter case.

    Its mean is the accuracy. Summaries and reports also show each class's precision and recall and
    the confusion matrix, and `compare` tests those and macro F1. The feedback key is `label`.

    A threshold names the key and then `accuracy`, `macro_f1`, or `precision`, `recall` or `f1` with
    a label. `compare` tests macro F1 over the labels that references have, and a pass needs all
    rows. Its interval runs between the means of the classes' own ends, so it errs on the wide side.
    Each class's precision and recall are gated as slices are.

    Args:
        **options: Those that every `Evaluator` takes, such as `key` and `prediction_key`.

    Example:
        >>> ClassificationEvaluator().invoke({"prediction": "Spam", "reference": "spam"})["score"]
        True
    """

    evaluation_name = "label"
    requires_reference = True

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)

    def _metrics(self) -> list[Metric]:
        return [Metric(self.evaluation_name, bounds=self.bounds, has_classes=True)]

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        reference, prediction = labels_of(case)
        wrong = f"{excerpt(prediction)} is not {excerpt(reference)}."
        return {
            "score": prediction == reference,
            "reasoning": None if prediction == reference else wrong,
        }


def measures(counts: Counter[tuple[str, str]], positive: str | None = None) -> dict[str, Any]:
    """Each `Measure`, from how often each reference was given each prediction."""
    if not counts:
        raise InputError("There are no rows to report on.")
    expected = Counter[str]()
    predicted = Counter[str]()
    matrix: dict[str, dict[str, int]] = {}
    for (reference, prediction), count in sorted(counts.items()):
        expected[reference] += count
        predicted[prediction] += count
        matrix.setdefault(reference, {})[prediction] = count
    labels = sorted((expected | predicted).keys() - {NO_OUTPUT})
    if positive is not None:
        if fold(positive) not in labels:
            raise InputError(f"The label {positive!r} does not occur. These do: {labels[:20]}.")
        labels = [fold(positive)]
    hits = {label: counts[label, label] for label in labels}
    return {
        "precision": fmean(_ratio(hits[label], predicted[label]) for label in labels),
        "recall": fmean(_ratio(hits[label], expected[label]) for label in labels),
        "f1": fmean(
            _ratio(2 * hits[label], predicted[label] + expected[label]) for label in labels
        ),
        "accuracy": sum(counts[label, label] for label in expected) / counts.total(),
        "confusion_matrix": matrix,
    }


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def labels_of(case: Case) -> tuple[str, str]:
    """The reference's label and the prediction's."""
    if len(case.references) != 1:
        raise EvaluationError(
            ErrorKind.MISSING_FIELD, "Each row needs exactly one reference label."
        )
    reference = fold(case.references[0].strip())
    if case.error is None and (failure := case._interruption):
        raise EvaluationError(failure.kind, failure.message)
    if case.error is not None or case._answer is None:
        return reference, NO_OUTPUT
    label = case.prediction
    if case._is_structured and isinstance(fields := parse_json(label), dict):
        is_a_label = not isinstance(parse_json(case.references[0]), dict)
        label = as_text(pick(fields, "prediction_key", None, {})) if is_a_label else label
    return reference, fold(label.strip())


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
        figure = measures(Counter(map(labels_of, cases)), positive)[measure]
        if measure == "confusion_matrix":
            return {"key": measure, "value": figure}
        return {"key": measure, "score": figure}

    summary.__name__ = measure
    return summary
