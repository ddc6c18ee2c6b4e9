"""Sync `evaluate` stops its caller's event loop, which the application may need."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langchain_customeval._support.compat.asyncio import waiting_callbacks
from langchain_customeval.failures import InputError

PATIENCE_SECONDS = 10.0
"""How long a call may take once work has been handed to the stopped loop."""
_MOST_SECONDS = 600.0
"""How long any call may take, as a wait for one of that loop's sockets leaves no sign."""


class BlockedLoop:
    """The event loop on whose thread the run was started. Make it on that thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiting_before = waiting_callbacks(loop)

    @asynccontextmanager
    async def guarded(self) -> AsyncIterator[None]:
        """End a block that seems to wait for that loop, with an `InputError`."""
        try:
            async with asyncio.timeout(_MOST_SECONDS) as limit:
                watcher = asyncio.create_task(self._watch(limit))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not limit.expired():
                raise
            raise InputError(
                "The application seems to wait for the event loop that evaluate was called from, "
                "which cannot run meanwhile. Use `await aevaluate(...)`. If it is only slow, pass "
                "timeout=."
            ) from None

    async def _watch(self, limit: asyncio.Timeout) -> None:
        await asyncio.sleep(PATIENCE_SECONDS)
        while not self._is_needed():
            await asyncio.sleep(PATIENCE_SECONDS)
        limit.reschedule(0)

    def _is_needed(self) -> bool:
        waiting = waiting_callbacks(self._loop)
        if waiting is None:
            return len(asyncio.all_tasks(self._loop)) > 1
        return waiting != self._waiting_before
