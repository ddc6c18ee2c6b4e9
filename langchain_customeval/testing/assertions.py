"""Assertions for tests. They work in any test framework."""

from collections.abc import Iterable, Mapping

from langchain_customeval.analysis.compare import Comparison, compare
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.evaluators.guard import GuardError, failures
from langchain_customeval.messages.text import display_text
from langchain_customeval.reports.formats import one_line
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.load import Source
from langchain_customeval.results.slices import By

_LONGEST_SHOWN = 1000
__tracebackhide__ = True  # pytest then points at the test's own line


def assert_passes(
    prediction: object,
    evaluators: Iterable[EvaluatorLike],
    thresholds: Mapping[str, float] | None = None,
    *,
    input: object = None,
    reference: object = None,
    context: object = None,
    **fields: object,
) -> None:
    """Assert that one output passes every evaluator.

    A result without a number fails. The exception is a metric that does not apply and has no
    threshold, if its evaluator scored another metric.

    Args:
        prediction: The output to grade.
        evaluators: Evaluators, or anything else that `as_evaluator` accepts.
        thresholds: The worst score that passes, by feedback key, with the defaults of `guard`.
        input: What the application was asked, for the evaluators that need it.
        reference: The expected output, likewise.
        context: The retrieved passages, likewise.
        **fields: The case's metadata.

    Raises:
        AssertionError: If a check fails or gives no number. The message has the reasons.
        InputError: If a threshold is missing, is not a number, or is for an unknown key.

    Example:
        >>> from langchain_customeval import ContainsEvaluator
        >>> assert_passes("It is in Lima.", [ContainsEvaluator()], reference="Lima")
    """
    combined = combine(evaluators)
    combined.check_thresholds(thresholds or {})
    optional = {"input": input, "reference": reference, "context": context}
    given = {name: value for name, value in optional.items() if value is not None}
    texts = {"prediction": prediction, **given, **fields}
    scores = combined.grade(Case.from_value(texts))
    if failed := failures(combined, scores, thresholds or {}):
        lines = "".join(
            f"\n{name}: {one_line(display_text(text), _LONGEST_SHOWN)}"
            for name, text in texts.items()
        )
        raise AssertionError(f"{GuardError(failed)}{lines}")


def assert_thresholds(
    experiment: Experiment, thresholds: Mapping[str, float], *, by: By | None = None
) -> None:
    """Assert that an experiment's mean scores meet their thresholds.

    Args:
        experiment: What `evaluate` returned.
        thresholds: The worst mean that passes, by feedback key, as in `Experiment.check`.
        by: Metadata columns, each of whose slices must meet them too.

    Raises:
        AssertionError: If the verdict is "fail" or "inconclusive".

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": str(n), "reference": str(n)} for n in range(20)]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> assert_thresholds(experiment, {"exact_match": 0.8})
    """
    gate = experiment.check(thresholds, by=by)
    if gate.verdict != "pass":
        raise AssertionError(f"{gate}\n\n{experiment}")


def assert_no_regression(
    baseline: Source, candidate: Experiment, margin: float | None = None, *, by: By | None = None
) -> Comparison:
    """Assert that an experiment is no worse than its baseline, by `compare`.

    Args:
        baseline: An experiment, a saved experiment's file, or a name in the candidate's store.
        candidate: The experiment to check.
        margin: The drop that is tolerated, as in `compare`.
        by: The columns whose slices are tested, as in `compare`.

    Returns:
        The comparison, which has passed.

    Raises:
        AssertionError: If the verdict is "fail" or "inconclusive".

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"input": f"id{n}", "reference": f"ID{n}"} for n in range(20)]
        >>> checks = [ExactMatchEvaluator()]
        >>> old = evaluate(lambda inputs: inputs["input"], data, checks)
        >>> new = evaluate(lambda inputs: inputs["input"].upper(), data, checks)
        >>> assert_no_regression(old, new).verdict == "pass"
        True
    """
    comparison = compare(baseline, candidate, margin, by=by, store=candidate.store.folder)
    if comparison.verdict != "pass":
        raise AssertionError(str(comparison))
    return comparison
