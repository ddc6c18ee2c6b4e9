"""Running the application and the evaluators over rows. Ray's workers use this code too."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    contextmanager,
    nullcontext,
)
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import langsmith
from langsmith.schemas import Run

from langchain_customeval._support.loops import run_workers
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.resources import on_use
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.core.tracing import span, tracing_to
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.failures import ErrorKind, Failure, first_fatal
from langchain_customeval.llm.scope import NO_SCOPE, scope_variable, use_scope
from langchain_customeval.runner.application import Application
from langchain_customeval.runner.blocked_loop import BlockedLoop
from langchain_customeval.runner.late_steps import StraysByRow, WorkLeftBehind
from langchain_customeval.runner.replay.baseline import Earlier
from langchain_customeval.runner.replay.model_cache import replaying
from langchain_customeval.runner.replay.recorder import ReplayRecorder
from langchain_customeval.runner.replay.row_cache import RowCache
from langchain_customeval.runner.row_context import RowContext, row_context
from langchain_customeval.runner.setup import Setup, clean_up
from langchain_customeval.runner.stubs.holding import Hold, holding
from langchain_customeval.runner.stubs.stub import Stub
from langchain_customeval.traces.callbacks import Recorder, hearing_traceables
from langchain_customeval.traces.spans.providers import NamedProvider, hear_global_spans, hear_spans
from langchain_customeval.traces.strays import StrayWatch

_UNGUARDED = nullcontext()
_COPY = Failure(
    ErrorKind.INVALID_INPUT,
    "A reply came from LangChain's cache, so this is a copy and no repeat. Give the model "
    "cache=False, or leave out set_llm_cache.",
)


class Job(NamedTuple):
    """What is left to do for a row.

    Attributes:
        members: Positions among the evaluators. None is all.
        earlier: The row in the baseline, where replay or a stub needs it.
    """

    row: Row
    call_app: bool
    members: tuple[int, ...] | None = None
    earlier: Earlier | None = None

    def split(self, evaluators: Combined) -> tuple["Job", tuple[int, ...]]:
        """The job without its judges, and their positions."""
        members = evaluators.members
        wanted = range(len(members)) if self.members is None else self.members
        judges = tuple(index for index in wanted if members[index].calls_judge)
        others = tuple(index for index in wanted if not members[index].calls_judge)
        return self._replace(members=others), judges

    def for_judges(self, row: Row, judges: tuple[int, ...]) -> "Job":
        """The rest of a job that was split, once the first part has given this row."""
        return self._replace(row=row, call_app=False, members=judges)


Deliver = Callable[[Row, list[Score]], Awaitable[None]]
"""Takes a finished row with its new scores, and returns once the row is saved."""


@dataclass
class Runner:
    """Works through jobs until they run out, or a failure sets `stopped`.

    Attributes:
        trace_to: A LangSmith client and a project's name, where the run is to be traced.
        has_used_resources: Whether the application, here or in the run that is graded again, has.
        blocked_loop: The caller's event loop, where it stands still until the run ends.
        tracer_provider: One whose spans are heard, as those of the global one are.
        replays: Whether a request that a job's `earlier` row has gets that row's reply.
    """

    app: Application | None
    evaluators: Combined
    evaluator_timeout: float | None = None
    trace_to: tuple[langsmith.Client, str] | None = None
    stopped: Failure | None = None
    setup: Setup | None = None
    has_used_resources: bool = False
    has_repeats: bool = False
    blocked_loop: BlockedLoop | None = None
    tracer_provider: NamedProvider | None = None
    replays: bool = False
    stubs: Sequence[Stub] = ()
    _hold: Hold | None = None
    _has_global_provider: bool = False
    _watch: StrayWatch | None = None
    _left_behind: WorkLeftBehind | None = None

    def metric(self, key: str) -> Metric:
        return self.evaluators.metric(key)

    def stop(self, cause: Failure) -> None:
        """Start no more rows. The first cause is the one that is kept."""
        if self.stopped is None:
            self.stopped = cause

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Hear stray steps, replay and stub inside this block, which holds all of the run."""
        with ExitStack() as stack:
            self._watch = stack.enter_context(StrayWatch())
            if self.replays:
                stack.enter_context(replaying())
            if self.stubs:
                self._hold = stack.enter_context(holding(self.stubs))
            yield

    async def late_strays(self) -> StraysByRow:
        """Wait for the work that the rows left behind, and return its steps by row."""
        if self._watch is None or self._watch.last_end is None:
            return {}
        if self._left_behind:
            await self._left_behind.wait(self._watch.last_end)
        return self._watch.take_late()

    async def run(self, jobs: Iterator[Job], concurrency: int, deliver: Deliver) -> None:
        """Work through `jobs`, holding no more of them than are in flight."""
        if self.app and self.evaluators.reads_trace and self._left_behind is None:
            self._left_behind = WorkLeftBehind()
        if self.app:
            self._has_global_provider = hear_global_spans()
            if self.tracer_provider:
                hear_spans(self.tracer_provider.provider)
        with tracing_to(None), hearing_traceables():
            await run_workers(partial(self._work, jobs, concurrency, deliver), concurrency)

    async def _work(self, jobs: Iterator[Job], concurrency: int, deliver: Deliver) -> None:
        """One of the workers that share `jobs`."""
        while self.stopped is None and (job := next(jobs, None)):
            if self.app and job.call_app:
                failure = await self.app.wait_for_room(concurrency)
                if failure:
                    self.stopped = failure
                    return
            # New resources would not show what the application did to those of an earlier run.
            if self.setup and (job.call_app or not (self.app or self.has_used_resources)):
                await deliver(job.row, await self._do_with_setup(job, self.setup))
            else:
                await deliver(job.row, await self._do(job))

    async def _do_with_setup(self, job: Job, setup: Setup) -> list[Score]:
        row = job.row
        stack = AsyncExitStack()
        try:
            async with self._guarded():
                failure = await setup.enter(row, stack)
            return await (self._without_setup(job, failure) if failure else self._do(job))
        finally:
            await clean_up(stack, row)

    def _guarded(self) -> AbstractAsyncContextManager[None]:
        return self.blocked_loop.guarded() if self.blocked_loop else _UNGUARDED

    async def _without_setup(self, job: Job, failure: Failure) -> list[Score]:
        """The row is unscored, and is no crash of the application."""
        row = job.row
        if job.call_app:
            row.outputs = None
            row.failure = failure
            row.error = None
            row.traceback = None
            return await self._do(job._replace(call_app=False))
        scores = [Score.unscored(key, failure) for key in self._evaluators_of(job).feedback_keys]
        row.scores |= {score.key: score for score in scores}
        return scores

    def _evaluators_of(self, job: Job) -> Combined:
        if job.members is None:
            return self.evaluators
        return Combined([self.evaluators.members[index] for index in job.members])

    async def _do(self, job: Job) -> list[Score]:
        scope = scope_variable.get()
        if scope.cache is None or not (job.call_app or job.row.app_ran):
            return await self._call_and_grade(job)
        replies = job.earlier.replies if job.earlier and self.replays else {}
        with use_scope(replace(scope, cache=RowCache(scope.cache, job.row, replies))):
            return await self._call_and_grade(job)

    async def _call_and_grade(self, job: Job) -> list[Score]:
        row = job.row
        evaluators = self._evaluators_of(job)
        if job.call_app or row.time is None:
            row.time = time.time()
        if job.call_app and self.app:
            fatal = await self._call(self.app, row, job.earlier)
            if fatal:
                self.stopped = fatal
        if self.trace_to and evaluators.blocking:
            with tracing_to(self.trace_to[0]), span("evaluators", row.texts()) as step:
                scores = await evaluators.agrade(row.case(), timeout=self.evaluator_timeout)
                step.outputs = {score.key: score.score for score in scores}
            for score in scores:
                score.trace_id = str(step.run_id)
        else:
            scores = await evaluators.agrade(row.case(), timeout=self.evaluator_timeout)
        if row.scores and not job.call_app:
            scores = [_unless_known(score, row.scores.get(score.key)) for score in scores]
        row.scores |= {score.key: score for score in scores}
        self.stopped = self.stopped or first_fatal(score.error for score in scores)
        return scores

    async def _call(self, app: Application, row: Row, earlier: Earlier | None) -> Failure | None:
        # A judge inside the application is not this run's: it gets neither its cache nor budget.
        context = RowContext(row, scope_variable.get())
        row_token = row_context.set(context)
        scope_token = scope_variable.set(NO_SCOPE)
        use_token = on_use.set(self._note_use) if self.setup else None
        watch = self._watch
        assert watch is not None
        if self._left_behind:
            self._left_behind.follow(context)
            if not self._has_global_provider:  # An earlier row, or this one's set-up, may set it.
                self._has_global_provider = hear_global_spans()
        recorder = ReplayRecorder(watch, row.number, is_private=self.trace_to is None)
        if earlier and self.replays:
            recorder.replay(earlier)
        stubbed = self._hold and self._hold.begin_row(recorder, row, earlier)
        watch.begin(row.number)
        try:
            async with self._guarded():
                with self._traced(row, recorder) if self.trace_to else recorder:
                    fatal = await app.run(context)
        finally:
            strays = watch.end(row.number)
            scope_variable.reset(scope_token)
            row_context.reset(row_token)
            if use_token:
                on_use.reset(use_token)
        trace = recorder.trace()
        trace.strays = strays
        row.take_recording(trace)
        recorder.account_for(row)
        if stubbed and stubbed.failure:  # Whatever came of it is not the application's doing.
            row.failure = stubbed.failure
            row.error = None
        if self.has_repeats and row.failure is None and recorder.has_cached_reply:
            row.failure = _COPY
        return fatal

    def _note_use(self) -> None:
        self.has_used_resources = True

    @contextmanager
    def _traced(self, row: Row, recorder: Recorder) -> Iterator[None]:
        """Record the block, and trace it to LangSmith, whose tree has its `@traceable` calls."""
        assert self.trace_to is not None
        with tracing_to(*self.trace_to), langsmith.trace("application", inputs=row.inputs) as root:
            with recorder:
                yield
            root.end(outputs=row.outputs, error=row.error)
        row.run_id = str(root.id)
        recorder.adopt(cast(Run, root), with_root=False)


def _unless_known(score: Score, earlier: Score | None) -> Score:
    """The evaluator's earlier score stands where the stored row no longer has the evidence."""
    lacks_evidence = score.error is not None and score.error.kind is ErrorKind.NO_EVIDENCE
    if lacks_evidence and earlier is not None and earlier.error is None:
        return replace(earlier, calls=score.calls)
    return score
