"""Applying the privacy settings of a LangSmith runner's client to what an evaluator gives it.

The SDK masks no feedback. And an evaluator's own trace has the application's outputs among its
inputs, where `hide_outputs` does not look.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langsmith import get_tracing_context, tracing_context
from langsmith.evaluation import EvaluationResult, EvaluationResults
from langsmith.schemas import Example, Run

from langchain_customeval._support.compat.langsmith import NO_CLIENT
from langchain_customeval.core.masking import Masking, example_as_run
from langchain_customeval.core.tracing import OwnClient, runner_client, tracing_to
from langchain_customeval.traces.runs import RunFields, runs_in

_caller_masks = ContextVar("customeval_caller_masks", default=False)


@contextmanager
def masked_by_caller() -> Iterator[None]:
    """Have evaluators give whole results in the block, as the caller masks what it sends."""
    token = _caller_masks.set(True)
    try:
        yield
    finally:
        _caller_masks.reset(token)


class RunnerMasking:
    """The settings of the client whose runner asks for these runs to be graded."""

    def __init__(self, runs: Sequence[Run], example: Example | None) -> None:
        client = runner_client(runs[0])
        self._client = None if client is NO_CLIENT or _caller_masks.get() else client
        self._masking = Masking(self._client, _graded(runs, example))

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Trace nothing in the block, if the settings cannot be applied to an evaluator's trace."""
        if not self._masking.withholds_judges:
            yield
            return
        with tracing_to(None):
            # The client stays in context, as the evaluator asks it for the run's steps.
            context: dict[str, Any] = get_tracing_context() | {"client": self._client}
            with tracing_context(**context):
                yield

    def comment(self, text: str | None) -> str | None:
        masked: str | None = self._masking.free_text(text)
        return masked

    def feedback(
        self, feedback: EvaluationResult | EvaluationResults
    ) -> EvaluationResult | EvaluationResults:
        """Our own clients mask feedback as they send it, so the runner may keep it whole."""
        if not self._masking.is_on or isinstance(self._client, OwnClient):
            return feedback
        if isinstance(feedback, EvaluationResult):
            return self._result(feedback)
        return EvaluationResults(results=[self._result(result) for result in feedback["results"]])

    def _result(self, result: EvaluationResult) -> EvaluationResult:
        masked = self._masking.feedback(
            {
                "score": result.score,
                "value": result.value,
                "comment": result.comment,
                "source_info": result.evaluator_info,
            }
        )
        masked["evaluator_info"] = masked.pop("source_info")
        return result.model_copy(update=masked)


def _graded(runs: Sequence[Run], example: Example | None) -> Iterator[RunFields]:
    """Lazy, as a client that hides nothing never reads them."""
    for run in runs:
        yield from runs_in(run)
    if example:
        yield example_as_run(example.inputs, example.outputs, example.metadata)
