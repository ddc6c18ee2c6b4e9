"""The long-lived event loop that lets sync callers run async code.

An async HTTP client belongs to the loop that first used it, so `asyncio.run` for each call would
break every client that outlives a call. Nothing here patches asyncio or touches a caller's loop.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Code on the shared loop that makes a sync call blocks that loop, so the call gets the next one.
_depth: ContextVar[int] = ContextVar("customeval_loop_depth", default=0)
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()
_ONE_LOOP_ONLY = (
    "Under gevent no second event loop can run, which a sync call from async code needs. Use the "
    "async form, such as aevaluate or ainvoke."
)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


class _Exit(Exception):  # noqa: N818
    """Carries KeyboardInterrupt or SystemExit to the caller. Bare, they would end the loop."""


class _LoopThread(threading.Thread):
    """Under gevent all threads are one to asyncio, so only this tells where a loop's code runs."""

    def __init__(self) -> None:
        super().__init__(name="customeval-loop", daemon=True)
        self.loop = asyncio.new_event_loop()
        self.has_started: Future[None] = Future()

    def run(self) -> None:
        if asyncio._get_running_loop():
            self.loop.close()
            self.has_started.set_exception(RuntimeError(_ONE_LOOP_ONLY))
            return
        self.has_started.set_result(None)
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # A task's awaiter gets them too.
                self.loop.run_forever()


def shared_loop() -> asyncio.AbstractEventLoop:
    """The loop for this context. It runs on a daemon thread until the process ends."""
    depth = _depth.get()
    if depth not in _loops:
        with _starting:
            if depth not in _loops:
                thread = _LoopThread()
                thread.start()
                thread.has_started.result()
                _loops[depth] = thread.loop
    return _loops[depth]


def callers_loop() -> asyncio.AbstractEventLoop | None:
    """The user's own event loop, if it runs on this thread."""
    loop = asyncio._get_running_loop()
    return None if loop in _loops.values() else loop


async def _carrying_exits(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        return await coroutine
    except (KeyboardInterrupt, SystemExit) as error:
        raise _Exit from error


def start(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start a coroutine on the shared loop, with the caller's context variables."""
    return asyncio.run_coroutine_threadsafe(_carrying_exits(coroutine), shared_loop())


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the shared loop and wait for it. Works inside a running loop too."""
    context = copy_context()
    thread = threading.current_thread()
    if isinstance(thread, _LoopThread) and thread.loop is shared_loop():
        context.run(_depth.set, _depth.get() + 1)
    future = context.run(start, coroutine)
    try:
        return future.result()
    except _Exit as carried:
        raise (carried.__cause__ or carried) from None
    finally:
        future.cancel()  # Ctrl-C in the caller stops the work


async def on_shared_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await a coroutine on the shared loop, for code that keeps an async client."""
    if asyncio.get_running_loop() is shared_loop():
        return await coroutine
    try:
        return await asyncio.wrap_future(start(coroutine))
    except _Exit as carried:
        raise (carried.__cause__ or carried) from None


async def run_workers(work: Callable[[], Awaitable[None]], count: int) -> None:
    """Run `count` copies of `work`. The first to raise, or a cancellation, stops the others."""
    workers: list[asyncio.Future[None]] = []
    try:
        # Workers that start together stay in step: all compute, and then all wait for the network.
        for _ in range(count):
            workers.append(asyncio.ensure_future(work()))
            await asyncio.sleep(0)
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()


async def map_bounded(
    function: Callable[[T], Awaitable[R]], items: Sequence[T], limit: int
) -> list[R]:
    """Apply `function` to each item, at most `limit` at a time, keeping the order."""
    results: dict[int, R] = {}
    pending = enumerate(items)

    async def work() -> None:
        for index, item in pending:
            results[index] = await function(item)

    await run_workers(work, min(limit, len(items)))
    return [results[index] for index in range(len(items))]
