"""Grading a traced run, and sending runs and feedback so that none is lost unnoticed."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from time import sleep
from typing import Any
from uuid import UUID, uuid4

from langsmith import Client
from langsmith.evaluation import EvaluationResult
from langsmith.schemas import Example, FeedbackSourceType, Run
from langsmith.utils import LangSmithConflictError, LangSmithNotFoundError

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.compat.langsmith import is_sampled, without_sampling_or_queue
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.core.feedback import INFO_KEY
from langchain_customeval.core.masking import Masking
from langchain_customeval.core.runner_masking import masked_by_caller
from langchain_customeval.core.tracing import tracing_to
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.smith.retrying import with_retries

Json = dict[str, Any]
_BATCH_BYTES = 10_000_000
# LangSmith may not know a run yet that was sent a moment ago, or is still in the client's queue.
_UNKNOWN_RUN_WAITS = (1.0, 2.0, 4.0)


async def grade_run(
    evaluators: Combined, run: Run, example: Example | None, client: Client | None, masking: Masking
) -> list[EvaluationResult]:
    """The judges' own traces go to `client`, and are linked to the results."""
    with tracing_to(None if masking.withholds_judges else client), masked_by_caller():
        feedback: Any = await evaluators.aevaluate_run(run, example)
    results: list[EvaluationResult] = list(feedback["results"])
    for result in results:
        if client and result.source_run_id and not is_sampled(client, result.source_run_id):
            result.source_run_id = None
            result.evaluator_info[INFO_KEY].pop("trace_id", None)
    return results


def send(
    client: Client, results: Sequence[EvaluationResult], masking: Masking, **address: Any
) -> None:
    """`address` has the `run_id`, `session_id` and `start_time` by which a server finds a run."""
    for result in results:
        post_feedback(client, **masking.feedback(feedback_fields(result)), **address)


def feedback_fields(result: EvaluationResult) -> Json:
    return {
        "key": result.key,
        "score": result.score,
        "value": result.value,
        "comment": result.comment,
        "source_info": loads(dumps(result.evaluator_info)),
        "source_run_id": result.source_run_id,
        "feedback_source_type": FeedbackSourceType.MODEL,
        "extra": result.extra,
        "error": bool(result.extra),
    }


def post_feedback(client: Client, **fields: Any) -> None:
    """Store one entry or raise, whatever the client's sampling rate."""
    # The id stays the same, so an attempt whose answer was lost leaves no second entry.
    fields = {"feedback_id": uuid4(), **fields, "stop_after_attempt": 1}
    create_feedback = without_sampling_or_queue(client).create_feedback
    with suppress(LangSmithConflictError):
        for wait in _UNKNOWN_RUN_WAITS:
            try:
                with_retries(create_feedback, **fields)
                return
            except LangSmithNotFoundError:
                sleep(wait)
        with_retries(create_feedback, **fields)


def delete_feedback(client: Client, feedback_id: UUID) -> None:
    with suppress(LangSmithNotFoundError):  # an attempt whose answer was lost did it
        with_retries(client.delete_feedback, feedback_id)


def post_runs(client: Client, trees: Iterable[list[Json]]) -> None:
    """Store runs that are masked already, or raise.

    The client's own methods sample, and only log a failure.
    """
    redactor = Redactor()
    batch: list[Json] = []
    size = 0
    for tree in trees:
        data = dumps(tree)
        batch += redactor.for_row().json(loads(data))
        size += len(data)
        if size > _BATCH_BYTES:
            _post_batch(client, batch)
            batch = []
            size = 0
    if batch:
        _post_batch(client, batch)


def _post_batch(client: Client, runs: list[Json]) -> None:
    body = {"data": dumps({"post": runs}), "headers": {"Content-Type": "application/json"}}
    with suppress(LangSmithConflictError):
        with_retries(client.request_with_retries, "POST", "/runs/batch", request_kwargs=body)
