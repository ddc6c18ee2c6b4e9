"""Gathering requests into batches that stay within a provider's limits."""

import asyncio
from asyncio import sleep
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from langchain_customeval.failures import ErrorKind
from langchain_customeval.llm.batch_apis import BatchAPI, Ended, Result
from langchain_customeval.llm.batch_tracker import BatchTracker
from langchain_customeval.llm.errors import ADVICE, RequestError, classify

_QUIET_SECONDS = 1.0


class _Waiting(NamedTuple):
    id: str
    line: bytes
    result: asyncio.Future[Result]


class BatchQueue:
    """Requests that may share a batch. They are sent once no more have come for a moment."""

    def __init__(self, api: BatchAPI, kind: Hashable, tracker: BatchTracker) -> None:
        self._api = api
        self._kind = kind
        self._tracker = tracker
        self._waiting: deque[_Waiting] = deque()
        self._most_requests = api.most_requests
        self._one_at_a_time = False
        self._draining: asyncio.Task[None] | None = None
        self._open: set[asyncio.Task[None]] = set()

    async def result_of(self, request_id: str, line: bytes) -> Result:
        if len(line) >= self._api.most_bytes:
            return RequestError(ErrorKind.TOO_LONG, ADVICE[ErrorKind.TOO_LONG])
        waiting = _Waiting(request_id, line, asyncio.get_running_loop().create_future())
        self._add([waiting])
        return await waiting.result

    def close(self) -> None:
        """Stop waiting. The provider goes on with what it was sent."""
        for task in filter(None, (self._draining, *self._open)):
            task.cancel()

    def _add(self, requests: list[_Waiting]) -> None:
        self._waiting += requests
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        count = 0
        while count != len(self._waiting):
            count = len(self._waiting)
            await sleep(_QUIET_SECONDS)
        while self._waiting:
            if self._one_at_a_time and self._open:
                await asyncio.wait(self._open)
                continue
            task = asyncio.create_task(self._send(self._take()))
            self._open.add(task)
            task.add_done_callback(self._open.discard)

    def _take(self) -> list[_Waiting]:
        taken: list[_Waiting] = []
        size = 0
        while self._waiting and len(taken) < self._most_requests:
            size += len(self._waiting[0].line) + 1
            if size > self._api.most_bytes:
                break
            taken.append(self._waiting.popleft())
        return taken

    async def _send(self, requests: list[_Waiting]) -> None:
        lines = {request.id: request.line for request in requests}
        try:
            ended = await self._tracker.run(self._api, lines, self._kind)
        except Exception as error:  # which must reach the rows, or they would wait for ever
            ended = Ended(otherwise=error if isinstance(error, RequestError) else classify(error))
        if ended.is_queue_full and (len(requests) > 1 or len(self._open) > 1):
            self._one_at_a_time = True
            if len(self._open) == 1:  # It is too large even alone.
                self._most_requests = len(requests) // 2
            self._add(requests)
            return
        if ended.is_queue_full:  # Others' batches fill it, so the rest would fare no better.
            requests += self._waiting
            self._waiting.clear()
        for request in requests:
            if not request.result.done():
                request.result.set_result(ended.results.get(request.id, ended.otherwise))
