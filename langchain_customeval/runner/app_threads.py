"""Following the application onto threads, which do not inherit its context variables.

While a run is open, `ThreadPoolExecutor.submit`, `Thread.start`, and the event loop's `create_task`
and `call_later` are wrapped. Outside a row's application, the wrappers only pass the call on.

- A row waits a moment for the work that its application left running. If that has not ended by
  then, the row's trace is incomplete.
- A task that a row submits to a pool, and that ends before the row does, is that row's work. Its
  steps are recorded.
- A bare thread, or a task that outlives its row, may be a worker that serves other rows through a
  queue. Its steps are given to no row, and make the traces of the rows in flight incomplete.
"""

import asyncio
import concurrent.futures
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Self
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tracers.context import register_configure_hook
from langsmith import RunTree

from langchain_customeval._support.compat.langsmith import listening_root, set_weak_parent
from langchain_customeval._support.process_wide import SharedChange, wrapped_method
from langchain_customeval._support.user_code import is_called_by_user, is_users_code
from langchain_customeval.traces.callbacks import Recorder, current_recorder, hearing_traceables

_GRACE_SECONDS = 2.0
_logger = logging.getLogger("langchain_customeval")
# From Python 3.14. It is a ThreadPoolExecutor, but pickles its tasks.
_INTERPRETER_POOL = getattr(concurrent.futures, "InterpreterPoolExecutor", ())


class RowThreads:
    """What one row's application, or one of its tasks, does on other threads.

    Attributes:
        started: For each thread, asyncio task and timer that may run a step, whether it still may.
            Those of other libraries are left out, as many start one that never ends.
        saw_stray_step: Whether a step that belongs to no known row ran during this one.
    """

    def __init__(self) -> None:
        self.tasks: list[_Task] = []
        self.started: list[Callable[[], bool]] = []
        self.saw_stray_step = False

    def __enter__(self) -> Self:
        self._token = _row_threads.set(self)
        _in_flight.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _in_flight.discard(self)
        _row_threads.reset(self._token)

    async def wait(self) -> None:
        """Give the work that is still running a moment to end, so that its steps are seen."""
        await asyncio.sleep(0)  # `run_coroutine_threadsafe` makes its task on the loop's next turn.
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._is_busy() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    def _is_busy(self) -> bool:
        return self._has_work_running() or any(
            not task.future.done() or task.threads._is_busy() for task in self.tasks
        )

    def _has_work_running(self) -> bool:
        return any(is_running() for is_running in self.started)

    def collect(self, recorder: Recorder) -> bool:
        """Add the steps of the finished tasks to `recorder`. Returns whether none is missing."""
        # In this order, as a thread may start a step and end between the two.
        is_complete = not self._has_work_running() and not self.saw_stray_step
        for task in list(self.tasks):
            if task.future.done():
                recorder.merge(task.recorder, task.parent_id)
                is_complete &= task.threads.collect(recorder)
            else:
                task.recorder.redirect(_report_stray_step)
                is_complete = False
        if not is_complete:
            _following.warn_once()
        return is_complete


@dataclass
class _Task:
    """A call that was submitted to a pool. `parent_id` is the step that submitted it."""

    future: Future[Any]
    recorder: Recorder
    threads: RowThreads
    parent_id: UUID | None


def _report_stray_step(*_: Any, **__: Any) -> None:
    for row in _in_flight.copy():
        row.saw_stray_step = True


class _StrayStepHandler(BaseCallbackHandler):
    """Notices that a step starts, and keeps nothing of it."""

    run_inline = True
    on_chain_start = on_llm_start = on_chat_model_start = _report_stray_step
    on_tool_start = on_retriever_start = _report_stray_step


_in_flight: set[RowThreads] = set()
_row_threads: ContextVar[RowThreads | None] = ContextVar("customeval_threads", default=None)
_stray_handler: ContextVar[_StrayStepHandler | None] = ContextVar("customeval_stray", default=None)
register_configure_hook(_stray_handler, inheritable=True)


def _is_in_application() -> bool:
    return _row_threads.get() is not None or _stray_handler.get() is not None


def _run_recorded(call: Callable[[], Any], recorder: Recorder, threads: RowThreads) -> Any:
    with hearing_traceables(), recorder, threads:
        return call()


def _watch_for_stray_steps() -> None:
    _stray_handler.set(_StrayStepHandler())
    if _following.traceable_root is not None:
        # The thread may outlive the run, and its `@traceable` calls must then be traced as usual.
        set_weak_parent(_following.traceable_root)


def _run_watched(call: Callable[[], Any]) -> Any:
    _watch_for_stray_steps()
    return call()


def _wrap_start(start: Callable[..., None]) -> Callable[..., None]:
    @wraps(start)
    def start_watched(thread: threading.Thread) -> None:
        if _is_in_application():
            thread.run = partial(_run_watched, thread.run)  # type: ignore[method-assign]
        start(thread)
        if (row := _row_threads.get()) is not None and is_called_by_user():
            row.started.append(thread.is_alive)

    return start_watched


def _wrap_create_task(create: Callable[..., asyncio.Task[Any]]) -> Callable[..., asyncio.Task[Any]]:
    @wraps(create)
    def create_watched(loop: Any, coro: Any, **options: Any) -> asyncio.Task[Any]:
        if (row := _row_threads.get()) is None:
            return create(loop, coro, **options)
        context = options.get("context")
        if context is not None and _row_threads not in context:  # so it lacks the row's recorder
            context.run(_watch_for_stray_steps)
        task = create(loop, coro, **options)
        if _may_run_steps(coro) or is_called_by_user():
            row.started.append(lambda: not task.done())
        return task

    return create_watched


def _may_run_steps(coroutine: object) -> bool:
    """Whether it is the user's, or LangChain's, such as a branch of a `RunnableParallel`."""
    if (frame := getattr(coroutine, "cr_frame", None)) is None:
        return False
    module = frame.f_globals.get("__name__", "")
    return module.startswith("langchain_core.") or is_users_code(module, frame.f_code.co_filename)


def _wrap_call_later(call_later: Callable[..., asyncio.TimerHandle]) -> Callable[..., Any]:
    @wraps(call_later)
    def call_later_watched(
        loop: Any, delay: float, callback: Callable[..., object], *args: Any, **options: Any
    ) -> asyncio.TimerHandle:
        row = _row_threads.get()
        is_sleep = getattr(callback, "__module__", None) == "asyncio.futures"
        if row is None or is_sleep or not is_called_by_user():
            return call_later(loop, delay, callback, *args, **options)
        has_run = threading.Event()

        def run() -> None:
            try:
                callback(*args)
            finally:
                has_run.set()

        timer = call_later(loop, delay, run, **options)
        row.started.append(lambda: not (has_run.is_set() or timer.cancelled()))
        return timer

    return call_later_watched


def _wrap_submit(submit: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    @wraps(submit)
    def submit_followed(
        pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        if not _is_in_application() or isinstance(pool, _INTERPRETER_POOL):
            return submit(pool, function, *args, **kwargs)
        return _submit_for_application(submit, pool, partial(function, *args, **kwargs))

    return submit_followed


def _submit_for_application(
    submit: Callable[..., Future[Any]], pool: ThreadPoolExecutor, call: Callable[[], Any]
) -> Future[Any]:
    row = _row_threads.get()
    if row is None:  # on a bare thread
        return _outside_application(submit, pool, lambda: copy_context().run(_run_watched, call))
    recorder = Recorder()
    threads = RowThreads()
    if not isinstance(pool, ContextThreadPoolExecutor):  # which carries the row's own recorder
        call = partial(_run_recorded, call, recorder, threads)
    future = _outside_application(submit, pool, call)
    _watch_callbacks(future)
    submitter = current_recorder.get()
    parent_id = submitter.current_step_id() if submitter else None
    row.tasks.append(_Task(future, recorder, threads, parent_id))
    return future


def _watch_callbacks(future: Future[Any]) -> None:
    """A done-callback runs on the pool's thread after its task, where no row records it."""
    add_done_callback = future.add_done_callback

    def add_watched(callback: Callable[[Future[Any]], object]) -> None:
        def watched(done: Future[Any]) -> None:
            if _row_threads.get() is None:
                copy_context().run(_run_watched, partial(callback, done))
            else:  # The task had ended, so this is the row's own thread.
                callback(done)

        add_done_callback(watched)

    future.add_done_callback = add_watched  # type: ignore[method-assign, assignment]


def _outside_application(submit: Callable[..., Future[Any]], *args: Any) -> Future[Any]:
    """A pool starts its workers in `submit`. They are not the row's, as anyone may use the pool."""
    context = copy_context()
    context.run(_row_threads.set, None)
    context.run(_stray_handler.set, None)
    return context.run(submit, *args)


class _Following:
    """The state that lasts from the first run's start to the last run's end."""

    def __init__(self) -> None:
        self.traceable_root: RunTree | None = None
        self._has_warned = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        self.traceable_root = listening_root(_report_stray_step)
        self._has_warned = False
        try:
            with (
                wrapped_method(threading.Thread, "start", _wrap_start),
                wrapped_method(ThreadPoolExecutor, "submit", _wrap_submit),
                wrapped_method(asyncio.BaseEventLoop, "create_task", _wrap_create_task),
                wrapped_method(asyncio.BaseEventLoop, "call_later", _wrap_call_later),
            ):
                yield
        finally:
            self.traceable_root = None

    def warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            _logger.warning(
                "Some traces are incomplete, so checks that need every step are unscored. The "
                "application ran steps on a thread of its own, or left a thread or a task running. "
                "Use a ThreadPoolExecutor and wait for each result, and start any long-lived "
                "worker before the run."
            )


_following = _Following()
following_threads = SharedChange(_following.installed)
"""`RowThreads` learns of tasks and threads only inside this block."""
