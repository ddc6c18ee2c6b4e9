"""Passing or failing one output, in a chain or a test."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.case import Case
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.combine import Combined, combine
from langchain_customeval.failures import InputError
from langchain_customeval.messages.graphs import INTERRUPT, first_version
from langchain_customeval.traces.evidence import with_returned_trace
from langchain_customeval.traces.run_capture import RunCapture
from langchain_customeval.traces.runs import runs_in, trace_of_runs


class GuardError(ValueError):
    """Raised by `guard` when an output fails a check, or a check gives no score.

    Args:
        failures: The `Score` of each check that did not pass. Kept as an attribute.
        output: The output that was held back. Kept as an attribute.

    Example:
        >>> from langchain_customeval import BlocklistEvaluator, guard
        >>> try:
        ...     guard([BlocklistEvaluator(["damn"])]).invoke("Damn it.")
        ... except GuardError as error:
        ...     print(error.failures[0].key, error.output)
        blocklist Damn it.
    """

    def __init__(self, failures: list[Score], output: Any = None) -> None:
        super().__init__(failures, output)
        self.failures = failures
        self.output = output

    def __str__(self) -> str:
        return "\n".join(map(_why, self.failures))


def _why(score: Score) -> str:
    if score.error:
        return f"{score.key} is unscored ({score.error.kind.value}): {score.error.message}"
    if score.score is not None:
        said = f"failed with {score.score}"
    elif score.label is not None:
        said = f"gave the label {score.label!r} and no number, which passes nothing"
    else:
        said = "does not apply, so nothing was checked"
    return f"{score.key} {said}. {score.reasoning or ''}".rstrip()


def failures(
    evaluators: Combined, scores: list[Score], thresholds: Mapping[str, float]
) -> list[Score]:
    """The results without a number, and those on the wrong side of their threshold.

    A score from 0 to 1, and so a bool, has the threshold 0.5 unless it is given another. A result
    that does not apply is passed over, if it has no threshold and its evaluator gave a number.
    """
    numbered = {score.key for score in scores if score.score is not None}
    checked = {
        key
        for member in evaluators.members
        if not numbered.isdisjoint(member.feedback_keys)
        for key in member.feedback_keys
    }
    failed = []
    for score in scores:
        if score.score is not None:
            if not _passes(score.score, evaluators.metric(score.key), thresholds.get(score.key)):
                failed.append(score)
            continue
        is_excused = score.details.get("applicable") is False and score.error is None
        if not is_excused or score.key in thresholds or score.key not in checked:
            failed.append(score)
    return failed


def _passes(number: float, metric: Metric, threshold: float | None) -> bool:
    if metric.higher_is_better is None:
        raise InputError(f"{metric.key} cannot pass or fail without higher_is_better=.")
    if threshold is None and metric.is_rule:
        low, high = metric.bounds or UNIT
        best = high if metric.higher_is_better else low
        threshold = best if math.isfinite(best) else float(metric.higher_is_better)
    if threshold is None:
        # A value that happens to be under 1, such as a cost, is not a share.
        if metric.bounds != UNIT and (metric.bounds is not None or number not in (0, 1)):
            raise InputError(
                f"{metric.key} cannot pass or fail without a threshold, or bounds=(0, 1)."
            )
        threshold = 0.5
    return number >= threshold if metric.higher_is_better else number <= threshold


def guard(
    evaluators: Iterable[EvaluatorLike],
    thresholds: Mapping[str, float] | None = None,
    *,
    app: Runnable[Any, Any] | None = None,
) -> Runnable[Any, Any]:
    """Make a chain step that passes an output on only if it passes every check.

    Use it as `chain | guard([...])`, with LangChain's retries and fallbacks. Nothing is streamed on
    until the whole output has passed.

    Args:
        evaluators: Evaluators, or anything else that `as_evaluator` accepts.
        thresholds: The worst score that passes, by feedback key. By default it is 0.5 for a score
            from 0 to 1, and the best score for a rule. Any other score needs one.
        app: A chain for the guard to run itself, so that checks also see its input and its steps.

    Returns:
        A Runnable that returns the output unchanged, or raises `GuardError`.

    Raises:
        InputError: If a threshold is not a number, or is for a key that no evaluator gives.

    Example:
        >>> from langchain_core.runnables import RunnableLambda
        >>> from langchain_customeval import is_empty
        >>> guard([is_empty]).with_fallbacks([RunnableLambda(lambda _: "Sorry.")]).invoke("")
        'Sorry.'
    """
    combined = combine(evaluators)
    limits = dict(thresholds or {})
    combined.check_thresholds(limits)

    def decide(output: Any, scores: list[Score]) -> Any:
        if failed := failures(combined, scores, limits):
            raise GuardError(failed, output)
        return output

    def case_of(value: Any) -> tuple[Any, Case]:
        if app is None:
            return value, Case.from_value(_without_pause(value))
        run = value["capture"].run
        steps = run and trace_of_runs(vars(run), runs_in(run))
        steps, outputs = with_returned_trace(steps, _without_pause(value["output"]))
        return value["output"], Case(value["given"], outputs, _app_ran=True, _recording=steps)

    def check(value: Any) -> Any:
        output, case = case_of(value)
        return decide(output, combined.grade(case))

    async def acheck(value: Any) -> Any:
        output, case = case_of(value)
        return decide(output, await combined.agrade(case))

    step = RunnableLambda(check, acheck, "guard")
    return (
        step if app is None else RunnableLambda(partial(_watched, app), name="application") | step
    )


def _without_pause(output: Any) -> Any:
    """A paused graph's state is checked as it is, as the caller needs it to resume the graph."""
    state = first_version(output)
    if isinstance(state, dict) and INTERRUPT in state:
        return {name: value for name, value in state.items() if name != INTERRUPT}
    return output


def _watched(app: Runnable[Any, Any], given: Any, config: RunnableConfig) -> Runnable[Any, Any]:
    """A Runnable that gives the application's input, its output, and the run that it made."""
    capture = RunCapture(config)
    return app.with_config(callbacks=capture.callbacks) | (
        lambda output: {"given": given, "output": output, "capture": capture}
    )
