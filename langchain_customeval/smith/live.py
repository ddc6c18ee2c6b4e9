"""Scoring a sample of an application's calls in the background."""

import asyncio
import concurrent.futures.thread  # noqa: F401  (its exit hook must be older than ours)
import logging
import random
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextvars import Context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.tracers.langchain import LangChainTracer
from langsmith import Client
from langsmith.evaluation import EvaluationResult
from langsmith.schemas import Run

from langchain_customeval._support.compat.langchain import is_muted
from langchain_customeval._support.compat.langsmith import is_sampled
from langchain_customeval._support.loops import start
from langchain_customeval._support.secrets import Redactor
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.feedback import from_feedback
from langchain_customeval.core.masking import Masking
from langchain_customeval.core.wording import argument
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import Failure, InputError
from langchain_customeval.results.otel_scores import LoggerProviderLike, ScoreSender, knowing
from langchain_customeval.smith.client import local_store
from langchain_customeval.smith.live_runs import Ending, ending_of, run_to_grade, runs_to_upload
from langchain_customeval.smith.retrying import with_retries
from langchain_customeval.smith.sending import feedback_fields, grade_run, post_runs, send
from langchain_customeval.traces.run_capture import RunCapture
from langchain_customeval.traces.runs import runs_in


@dataclass(frozen=True)
class Destination:
    """A client and a project for one call's feedback.

    Attributes:
        has_the_run: Whether a tracer has sent the call there. If not, it goes with its feedback.
        other_client: Of the scorer's and the tracer's clients, the one that is sent nothing. Its
            privacy settings apply all the same.
    """

    client: Client
    project: str
    has_the_run: bool
    other_client: Client | None


def destination_of(
    run: Run, tracer: LangChainTracer | None, client: Client | None, project: str
) -> Destination | None:
    """The call's own trace or else the scorer's `client` and `project`. None if it has neither."""
    if tracer is not None and not is_muted(run) and _stays_with_trace(tracer.client, client):
        traced_project = getattr(run, "session_name", None) or tracer.project_name or "default"
        has_the_run = is_sampled(tracer.client, run.trace_id)
        return Destination(tracer.client, traced_project, has_the_run, other_client=client)
    if client is None:
        return None
    tracers_client = tracer.client if tracer else None
    return Destination(client, project, has_the_run=False, other_client=tracers_client)


def _stays_with_trace(tracers_client: Client, scorers_client: Client | None) -> bool:
    """True unless the scorer names another place, to which the call may go."""
    if scorers_client is None:
        return True
    tracers_store = local_store(tracers_client)
    scorers_store = local_store(scorers_client)
    if tracers_store and scorers_store:
        return tracers_store.folder == scorers_store.folder
    if tracers_store:  # What is traced locally does not leave the machine.
        return True
    return urlsplit(tracers_client.api_url).netloc == urlsplit(scorers_client.api_url).netloc


_EXIT_SECONDS = 30.0
_logger = logging.getLogger("langchain_customeval")


@dataclass
class LiveCounts:
    """What became of the calls that a `LiveScorer` sampled.

    Attributes:
        scored: Calls that were graded, and whose feedback was sent.
        dropped: Calls that found the queue full.
        failed: Calls whose results could not be delivered.

    Example:
        >>> from langchain_customeval import is_empty
        >>> LiveScorer([is_empty]).counts
        LiveCounts(scored=0, dropped=0, failed=0)
    """

    scored: int = 0
    dropped: int = 0
    failed: int = 0


@dataclass(frozen=True)
class _Listener:
    """Adds a capture's callbacks to a call's config. `inputs` has a stream's one input, or none."""

    capture: Callable[[RunnableConfig], RunCapture | None]
    runnable: Runnable[Any, Any]
    inputs: tuple[Any, ...] = ()

    def __call__(self, config: RunnableConfig) -> RunnableConfig:
        capture = self.capture(merge_configs(getattr(self.runnable, "config", None), config))
        if capture is None:
            return {}
        if self.inputs:
            capture.will_get(*self.inputs)
        return {"callbacks": capture.callbacks}


class _ScoredRunnable(RunnableBinding[Any, Any]):
    """Tells its listener a stream's input, which callbacks would hear of only at the end."""

    def _with_input(self, input: Any) -> RunnableBinding[Any, Any]:
        factories = [
            replace(factory, inputs=(input,)) if isinstance(factory, _Listener) else factory
            for factory in self.config_factories
        ]
        return RunnableBinding(
            bound=self.bound, kwargs=self.kwargs, config=self.config, config_factories=factories
        )

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return self._with_input(input).stream(input, config, **kwargs)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return self._with_input(input).astream(input, config, **kwargs)


class LiveScorer:
    """Grades a Runnable's calls in the background, without delaying or breaking them.

    Feedback goes on the call's own trace. If the call is not traced, or `client` is for another
    server, it is first recorded in `project_name` with its steps. A call that is traced to a
    `LocalClient` never leaves the machine. The privacy settings of both `client` and the tracer's
    client apply. What is still queued is flushed at exit. With neither a trace nor a `client`, the
    scores go only to `on_result` and `logger_provider`.

    Args:
        evaluators: Evaluators, or anything else that `as_evaluator` accepts.
        client: The LangSmith client for the feedback. By default the tracer's.
        project_name: The project for the calls that are not traced to that client's server.
        sample: The share of calls to grade, from 0 to 1.
        max_queue: How many calls may wait. Further ones are dropped and counted.
        concurrency: How many calls are graded at once.
        on_result: A function that is called, on a background thread, with each run and its results.
        extend_trace_retention: Whether the feedback makes LangSmith keep the scored traces longer,
            which it bills.
        logger_provider: An OpenTelemetry `LoggerProvider`, or True for the global one. The scores
            also go there, as in `send_scores`, tied to the span that the call was made in.

    Attributes:
        counts: How many sampled calls were `scored`, `dropped` and `failed` so far.

    Raises:
        InputError: If `sample`, `max_queue` or `concurrency` is out of range, or there is no such
            logger provider.

    Example:
        >>> from langchain_core.runnables import RunnableLambda
        >>> from langchain_customeval import PiiEvaluator
        >>> seen = []
        >>> scorer = LiveScorer([PiiEvaluator()], on_result=lambda _, results: seen.extend(results))
        >>> app = scorer.attach(RunnableLambda(lambda question: "Mail jo@example.com."))
        >>> app.invoke("Who can help?")
        'Mail jo@example.com.'
        >>> scorer.flush(), seen[0].key, seen[0].score
        (True, 'no_pii', False)
    """

    def __init__(
        self,
        evaluators: Iterable[EvaluatorLike],
        *,
        client: Client | None = None,
        project_name: str = "default",
        sample: float = 1.0,
        max_queue: int = 1000,
        concurrency: int = 8,
        on_result: Callable[[Run, list[EvaluationResult]], object] | None = None,
        extend_trace_retention: bool = False,
        logger_provider: LoggerProviderLike | bool = False,
    ) -> None:
        if not 0 <= sample <= 1 or max_queue < 1 or concurrency < 1:
            raise InputError("sample must be from 0 to 1, and max_queue and concurrency 1 or more.")
        self.evaluators = combine(evaluators)
        self.counts = LiveCounts()
        self._client = client
        self._project = project_name
        self._on_result = on_result
        self._extend_trace_retention = extend_trace_retention
        self._sender = None
        if logger_provider:
            self._sender = ScoreSender(None if logger_provider is True else logger_provider)
        self._sample = sample
        self._random = random.Random()
        self._max_queue = max_queue
        self._slots = asyncio.Semaphore(concurrency)
        self._queue_changed = threading.Condition()
        self._pending = 0
        self._project_ids: dict[tuple[Client, str], UUID] = {}
        _scorers.add(self)

    def attach(self, runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
        """Wrap a Runnable so that its calls and streams are scored.

        Args:
            runnable: The application.

        Returns:
            A Runnable to call in its place.
        """
        return _ScoredRunnable(
            bound=runnable, config_factories=[_Listener(self._capture, runnable)]
        )

    def _capture(self, config: RunnableConfig) -> RunCapture | None:
        if self._random.random() >= self._sample:
            return None
        span = self._sender.current_span() if self._sender else None
        return RunCapture(config, partial(self._on_end, span))

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until the queue is empty and the feedback is sent.

        Args:
            timeout: The most seconds to wait. By default no limit.

        Returns:
            False if the time ran out before the queue was empty.
        """
        with self._queue_changed:
            emptied = self._queue_changed.wait_for(lambda: not self._pending, timeout)
        for client in {client for client, _ in list(self._project_ids)}:
            client.flush(timeout)
        return (self._sender is None or self._sender.flush(timeout)) and emptied

    def _on_end(
        self, span: str | None, call: RunCapture, outputs: Any, error: BaseException | None
    ) -> None:
        # A stream that its reader left, or a cancelled call, says nothing about the application.
        if call.run is None or not isinstance(error, Exception | None):
            return
        ending = ending_of(call, outputs, error)
        with self._queue_changed:
            if self._pending >= self._max_queue:
                self.counts.dropped += 1
                return
            self._pending += 1
        # In an empty context, or the judges' runs would join the call's own trace.
        Context().run(start, self._score(call.run, ending, call.tracer, span))

    async def _score(
        self, live: Run, ending: Ending, tracer: LangChainTracer | None, span: str | None
    ) -> None:
        try:
            async with self._slots:
                await self._grade_and_send(live, ending, tracer, span)
            self.counts.scored += 1
        except Exception as error:
            self._count_failure(error)
        finally:
            with self._queue_changed:
                self._pending -= 1
                self._queue_changed.notify_all()

    async def _grade_and_send(
        self, live: Run, ending: Ending, tracer: LangChainTracer | None, span: str | None
    ) -> None:
        destination = destination_of(live, tracer, self._client, self._project)
        if destination is None and self._on_result is None and self._sender is None:
            raise InputError(
                f"The call was not traced. Turn tracing on, or pass {argument('client')}, "
                f"on_result= or logger_provider=."
            )
        client = destination.client if destination else None
        other_client = destination.other_client if destination else None
        run = run_to_grade(live, ending)
        masking = Masking(client, runs_in(run), other_client)
        results = await grade_run(self.evaluators, run, None, client, masking)
        if self._on_result:
            await in_thread(self._on_result, run, results)
        if self._sender:
            await in_thread(_emit, self._sender, run, results, masking, span)
        if destination:
            await in_thread(self._deliver, run, results, destination, masking)

    def _count_failure(self, error: Exception) -> None:
        self.counts.failed += 1
        # Only at powers of two, so that a server that is down does not flood the log.
        if self.counts.failed.bit_count() == 1:
            message = Failure.of(error).message
            _logger.warning("Live scoring failed %d times. %s", self.counts.failed, message)

    def _deliver(
        self, run: Run, results: list[EvaluationResult], destination: Destination, masking: Masking
    ) -> None:
        client = destination.client
        project_id = self._project_id(client, destination.project)
        if not destination.has_the_run:
            post_runs(client, [list(map(masking.run, runs_to_upload(run, project_id)))])
        send(
            client,
            results,
            masking,
            run_id=run.id,
            trace_id=run.trace_id if destination.has_the_run else run.id,
            session_id=project_id,
            start_time=run.start_time,
            extend_trace_retention=self._extend_trace_retention,
        )

    def _project_id(self, client: Client, name: str) -> UUID:
        if (client, name) not in self._project_ids:
            project = with_retries(client.create_project, name, upsert=True)
            self._project_ids[client, name] = project.id
        return self._project_ids[client, name]


def _emit(
    sender: ScoreSender,
    run: Run,
    results: list[EvaluationResult],
    masking: Masking,
    span: str | None,
) -> None:
    """What the client's privacy settings keep from LangSmith is kept from the records too."""
    entries = [masking.feedback(feedback_fields(result)) for result in results]
    stored = [{**entry, "feedback_source": {"metadata": entry["source_info"]}} for entry in entries]
    scores = [from_feedback(entry)[0][1] for entry in stored]
    sender.send(scores, span, {}, knowing(Redactor(), run.inputs, run.outputs))


def _flush_all() -> None:
    for scorer in list(_scorers):
        scorer.flush(_EXIT_SECONDS)


_scorers: weakref.WeakSet[LiveScorer] = weakref.WeakSet()
# `atexit` is too late: by then Python refuses work for the executors that model clients use.
threading._register_atexit(_flush_all)  # type: ignore[attr-defined]
