"""Threads for calls that may block.

The interpreter joins a `ThreadPoolExecutor`'s threads at exit, so one call that never returns
would keep the process alive after its timeout. anyio's `to_thread` takes over twice as long for
each call as this pool, which would slow a run of quick rows by half.
"""

import asyncio
import inspect
import os
import queue
import sys
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
_IDLE_SECONDS = 2.0
_NAME = "customeval-worker"
_POOL_THREADS = ("customeval", "asyncio_")


class _Job:
    """A call, with the context variables of whoever made this."""

    __slots__ = ("args", "context", "function")

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self.function = function
        self.args = args
        self.context = copy_context()

    def run(self) -> None:
        self.context.run(self.function, *self.args)


class _Pool:
    """Wakes one thread at a time, which wakes the next before it starts a call.

    So calls that block each get a thread, while one thread works through many quick ones. Callers
    bound how many calls they have in flight.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: deque[_Job] = deque()
        self._wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._idle: list[None] = []  # an item for each idle thread, as pop and append are atomic
        self._waking = threading.Lock()  # held until the thread that is woken is at work

    def start(self, job: _Job) -> None:
        self._jobs.append(job)
        self._wake_one()

    def _wake_one(self) -> None:
        if not (self._jobs and self._waking.acquire(blocking=False)):
            return
        if self._take_idle():
            self._wake_ups.put(None)
            return
        try:
            threading.Thread(target=self._work, name=_NAME, daemon=True).start()
        except RuntimeError:  # The system has no more threads, so the call waits for a busy one.
            self._waking.release()
            if not any(thread.name == _NAME for thread in threading.enumerate()):
                raise

    def _take_idle(self) -> bool:
        try:
            self._idle.pop()
        except IndexError:
            return False
        return True

    def _work(self) -> None:
        while True:
            self._waking.release()
            while self._run_next():
                pass
            if not self._is_woken_again():
                return

    def _run_next(self) -> bool:
        try:
            job = self._jobs.popleft()
        except IndexError:
            return False
        self._wake_one()
        job.run()
        return True

    def _is_woken_again(self) -> bool:
        self._idle.append(None)
        while True:
            try:
                self._wake_ups.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                # If no idle mark is left, a wake-up is on its way to this thread.
                if self._take_idle():
                    return False
            else:
                return True


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def submit(call: Callable[[], object]) -> None:
    """Start a call that raises nothing, with the caller's context variables."""
    _pool.start(_Job(call))


class _Results:
    """Hands results to one event loop. Waking it is a system call, which those waiting share."""

    def __init__(self) -> None:
        self._ready: deque[tuple[asyncio.Future[Any], Any, BaseException | None]] = deque()
        self._is_woken = False

    def take(self, future: asyncio.Future[Any], function: Callable[..., Any], *args: Any) -> None:
        """Make a call on this thread, and give its result to the future."""
        result = None
        failure: BaseException | None = None
        try:
            result = function(*args)
        except StopIteration as error:  # which asyncio cannot carry
            failure = RuntimeError(repr(error))
        except BaseException as error:
            failure = error
        self._ready.append((future, result, failure))
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # the loop has closed
                future.get_loop().call_soon_threadsafe(self._hand_over)

    def _hand_over(self) -> None:
        self._is_woken = False  # first, so that a result added from here on wakes the loop again
        while self._ready:
            future, result, failure = self._ready.popleft()
            if future.cancelled():
                continue
            if failure is None:
                future.set_result(result)
            else:
                future.set_exception(failure)


_results: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Results] = (
    weakref.WeakKeyDictionary()
)


def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
    """Start a blocking call on a daemon thread. Cancelling the wait does not stop the call."""
    loop = asyncio.get_running_loop()
    results = _results.get(loop)
    if results is None:
        results = _results[loop] = _Results()
    future: asyncio.Future[T] = loop.create_future()
    if kwargs:
        function = partial(function, **kwargs)
    _pool.start(_Job(results.take, future, function, *args))
    return future


def started_since(earlier: Set[threading.Thread]) -> list[threading.Thread]:
    """The threads that are alive and not among these, apart from ours and asyncio's."""
    new = set(threading.enumerate()) - earlier
    return [thread for thread in new if not thread.name.startswith(_POOL_THREADS)]


def is_idle_worker(thread: threading.Thread) -> bool:
    """Whether it is a `ThreadPoolExecutor`'s, and waits for a job."""
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and frame.f_globals.get("__name__") == "concurrent.futures.thread"


def is_async(target: object) -> bool:
    """Whether calling it gives a coroutine, so that it needs no thread."""
    return inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(type(target).__call__)
