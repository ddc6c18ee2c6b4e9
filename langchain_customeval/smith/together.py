"""Running a row's evaluators at the same time in `run_on_dataset`, which calls them in turn."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_classic.evaluation.schema import StringEvaluator
from langchain_core.tracers.context import tracing_v2_enabled
from langsmith import Client
from langsmith.evaluation import EvaluationResult, EvaluationResults, RunEvaluator, run_evaluator
from langsmith.schemas import Example, Run

from langchain_customeval._support.compat.langchain import build_run_evaluators, evaluators_tracer
from langchain_customeval._support.threads import submit
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.tracing import OwnClient, grading, runner_client
from langchain_customeval.failures import Failure

if TYPE_CHECKING:
    from langchain_classic.smith import RunEvalConfig

_logger = logging.getLogger("langchain_customeval")


class Together(RunEvaluator):
    """Calls each member as `run_on_dataset` would, and gives their results in their order.

    Unlike `combine`, it adapts nothing: each member keeps its own keys, results and trace.

    Args:
        use_threads: False runs the members in turn, on the caller's thread.
    """

    def __init__(self, members: Sequence[RunEvaluator], *, use_threads: bool) -> None:
        self._members = members
        slow = [index for index, member in enumerate(members) if not _is_quick(member)]
        # The caller's thread would only wait, so it takes the last one.
        self._on_threads = slow[:-1] if use_threads else []

    def evaluate_run(
        self, run: Run, example: Example | None = None, evaluator_run_id: UUID | None = None
    ) -> EvaluationResults:
        if _is_a_step(run):
            return {"results": []}
        calls = [partial(_results_of, member, run, example) for member in self._members]
        started = {index: _start(calls[index]) for index in self._on_threads}
        done = {index: call() for index, call in enumerate(calls) if index not in started}
        done |= {index: future.result() for index, future in started.items()}
        return {"results": [result for index in sorted(done) for result in done[index]]}


def _is_a_step(run: Run) -> bool:
    """LangChain takes a run below a `@traceable` one, such as an agent's middleware, for a row."""
    client = runner_client(run)
    return isinstance(client, OwnClient) and client.has_parent(run.id)


def _is_quick(member: RunEvaluator) -> bool:
    """True for one that needs no thread and traces nothing."""
    return isinstance(member, Evaluator) and not member.blocking


def _start(call: "partial[list[EvaluationResult]]") -> Future[list[EvaluationResult]]:
    future: Future[list[EvaluationResult]] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    submit(run)
    return future


def _results_of(member: RunEvaluator, run: Run, example: Example | None) -> list[EvaluationResult]:
    """A member that fails has no feedback, as in `run_on_dataset`, and costs no other theirs."""
    try:
        if _is_quick(member):
            return _listed(member.evaluate_run(run, example=example))
        return _traced_results(member, run, example)
    except Exception as error:
        _logger.error("%.80r failed on run %s. %s", member, run.id, Failure.of(error).message)
        return []


def _traced_results(
    member: RunEvaluator, run: Run, example: Example | None
) -> list[EvaluationResult]:
    """With one tracer for all, feedback would link to the trace of whichever member ended last."""
    shared = evaluators_tracer()
    assert shared is not None
    with (
        tracing_v2_enabled(shared.project_name, tags=shared.tags, client=shared.client) as own,
        grading(run),
    ):
        results = _listed(member.evaluate_run(run, example=example))
    if own.latest_run is None:
        return results
    link = {"source_run_id": own.latest_run.id}
    return [result if _is_linked(result) else result.model_copy(update=link) for result in results]


def _is_linked(result: EvaluationResult) -> bool:
    return bool(result.source_run_id) or "__run" in result.evaluator_info


def _listed(response: Any) -> list[EvaluationResult]:
    is_many = isinstance(response, dict) and "results" in response
    results = response["results"] if is_many else [response]
    if not all(isinstance(result, EvaluationResult) for result in results):
        raise TypeError('Return an EvaluationResult, or {"results": [...]} with several.')
    return list(results)


def with_evaluators_together(
    client: Client, dataset_name: str, target: Any, options: dict[str, Any]
) -> dict[str, Any]:
    """A copy of the options of `run_on_dataset`, with one evaluator that runs all the others."""
    config: RunEvalConfig | None = options.get("evaluation")
    if config is None:
        return options
    given = [*config.evaluators, *(config.custom_evaluators or ())]
    if not given:
        return options
    if all(map(_needs_no_data, given)):
        members = [_as_run_evaluator(evaluator) for evaluator in given]
    else:
        dataset = client.read_dataset(dataset_name=dataset_name)
        version = options.get("dataset_version")
        first = next(client.list_examples(dataset_id=dataset.id, as_of=version, limit=1), None)
        if first is None:  # which `run_on_dataset` reports
            return options
        members = build_run_evaluators(config, target, dataset, first)
    # A level of 0 is how a user tells `run_on_dataset` to start no thread.
    together = Together(members, use_threads=options.get("concurrency_level") != 0)
    changed = config.model_copy(update={"evaluators": [], "custom_evaluators": [together]})
    return {**options, "evaluation": changed}


def _as_run_evaluator(evaluator: Any) -> RunEvaluator:
    return evaluator if isinstance(evaluator, RunEvaluator) else run_evaluator(evaluator)


def _needs_no_data(evaluator: Any) -> bool:
    """LangChain's own evaluators are fitted to the application and to the data set's fields."""
    if isinstance(evaluator, RunEvaluator):
        return True
    return callable(evaluator) and not isinstance(evaluator, StringEvaluator)
