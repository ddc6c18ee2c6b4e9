"""Making quick calls one after another, without letting a slow one hold up the rest.

SQLite gives up the GIL for every row that it reads. With a thread for each query, switching between
them takes longer than the queries do.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from langchain_customeval._support.batching import Batcher
from langchain_customeval._support.threads import in_thread

T = TypeVar("T")
_SECONDS_OF_PATIENCE = 0.5


class _Call:
    """Made once, by the first thread that gets to it."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._context = copy_context()
        self._taken = threading.Lock()
        self.outcome: Future[Any] = Future()

    def make(self) -> None:
        if self._taken.acquire(blocking=False) and self.outcome.set_running_or_notify_cancel():
            try:
                self.outcome.set_result(self._context.run(self._function))
            except BaseException as error:
                self.outcome.set_exception(error)


@cache
def _batcher(process: int) -> Batcher[_Call]:
    """By process, as a fork would inherit a batch that never ends."""
    return Batcher(lambda calls: list(map(_Call.make, calls)))


async def in_batch_or_thread(function: Callable[[], T]) -> T:
    """Make a blocking call in the next batch or, if that takes long, on a thread of its own."""
    call = _Call(function)
    try:
        batch = asyncio.wrap_future(_batcher(os.getpid()).submit(call))
        await asyncio.wait([batch], timeout=_SECONDS_OF_PATIENCE)
        if not call.outcome.done():
            await in_thread(call.make)
            await asyncio.wrap_future(call.outcome)
        result: T = call.outcome.result()
        return result
    finally:
        call.outcome.cancel()  # where the run was stopped before the call's turn
