"""What a run tells a conversation about its row, past the application, which must not see it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_customeval.core.row import Row
from langchain_customeval.llm.scope import Scope


@dataclass
class RowContext:
    """One call of the application.

    Attributes:
        scope: The run's cache and budget, which the application itself does not get.
        deadline: The application's timeout, and the loop that it belongs to.
        idle_seconds: The time that was the simulated user's or the reviewer's.
        outputs_so_far: What to keep of a conversation, should the agent crash.
    """

    row: Row
    scope: Scope
    deadline: tuple[asyncio.Timeout, asyncio.AbstractEventLoop] | None = None
    idle_seconds: float = 0.0
    outputs_so_far: Callable[[], dict[str, Any]] | None = None

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """The block counts neither in the application's latency nor against its timeout."""
        started = time.perf_counter()
        limit = self._running_limit()
        expires_at = None if limit is None else limit.when()
        if limit is not None and expires_at is not None:
            limit.reschedule(None)
        try:
            yield
        finally:
            seconds = time.perf_counter() - started
            self.idle_seconds += seconds
            limit = self._running_limit()  # The call may have ended in the meantime.
            if limit is not None and expires_at is not None:
                limit.reschedule(expires_at + seconds)

    def _running_limit(self) -> asyncio.Timeout | None:
        if self.deadline is None:
            return None
        limit, loop = self.deadline
        return limit if loop is asyncio.get_running_loop() and not limit.expired() else None


row_context: ContextVar[RowContext | None] = ContextVar("customeval_row", default=None)


def off_the_clock() -> AbstractContextManager[None]:
    """Stop the clock of the row that is being run, if there is one."""
    context = row_context.get()
    return context.clock_stopped() if context else nullcontext()
