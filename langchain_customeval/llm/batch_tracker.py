"""Seeing a batch through, from its creation to its results, whatever happens to this process."""

import logging
import secrets
import time
from asyncio import sleep
from collections.abc import Callable, Hashable
from typing import TypeVar

from langchain_customeval._support.threads import in_thread
from langchain_customeval.failures import ErrorKind
from langchain_customeval.llm.batch_apis import BatchAPI, Ended
from langchain_customeval.llm.batch_log import BatchLog, SentBatch
from langchain_customeval.llm.errors import RequestError, classify

T = TypeVar("T")
_FIRST_WAIT = 1.0
_LONGEST_WAIT = 60.0
_WAIT_GROWTH = 1.5
_ATTEMPTS = 20  # with those waits, about ten minutes without a connection
_logger = logging.getLogger("langchain_customeval")


def _wait(number: int) -> float:
    return min(_FIRST_WAIT * _WAIT_GROWTH ** min(number, _ATTEMPTS), _LONGEST_WAIT)


class BatchTracker:
    """The batches of one experiment.

    Attributes:
        earlier: Those that another process sent.
    """

    def __init__(self, log: BatchLog) -> None:
        self._log = log
        self.earlier = log.batches()
        self._known_ids = {batch.id for batch in self.earlier if batch.id}
        self._unreachable: set[str] = set()

    async def run(self, api: BatchAPI, lines: dict[str, bytes], kind: Hashable) -> Ended:
        """Send requests, which are given by their ids, and wait for the results."""
        batch = SentBatch(secrets.token_hex(8), time.time(), list(lines))
        await in_thread(self._log.put, batch)
        is_first_attempt = True

        def create() -> str:
            nonlocal is_first_attempt
            found = None if is_first_attempt else self._find(api, batch)
            is_first_attempt = False
            return found or api.create(list(lines.values()), kind, batch.tag)

        try:
            batch.id = await self._retrying(batch, create)
        except RequestError:
            if batch.tag not in self._unreachable:  # The provider said no.
                await in_thread(self._log.remove, batch.tag)
            raise
        await self._keep(batch)
        _logger.warning(
            "Sent batch %s with %s requests, which may take 24 hours. If this process ends, "
            "resuming the experiment collects it.",
            batch.id,
            f"{len(lines):,}",
        )
        return await self._results(api, batch)

    async def recover(self, api: BatchAPI, batch: SentBatch) -> Ended:
        """Wait for one of the `earlier` batches."""
        if batch.id is None:
            batch.id = await self._retrying(batch, lambda: self._find(api, batch))
            if batch.id is None:
                await in_thread(self._log.remove, batch.tag)
                return Ended()
            await self._keep(batch)
        try:
            return await self._results(api, batch)
        except RequestError as error:
            if error.kind is ErrorKind.UNKNOWN_MODEL:  # a 404: providers keep results for a month
                return Ended()
            raise

    def forget_collected(self) -> None:
        """Call this once every row that a result was for is saved."""
        for batch in self._log.batches():
            if batch.tag not in self._unreachable:
                self._log.remove(batch.tag)

    def _find(self, api: BatchAPI, batch: SentBatch) -> str | None:
        try:
            return api.find(batch, self._known_ids)
        except Exception as error:
            if classify(error).kind is ErrorKind.UNKNOWN_MODEL:  # The server lists no batches.
                return None
            raise

    async def _keep(self, batch: SentBatch) -> None:
        assert batch.id is not None
        self._known_ids.add(batch.id)
        await in_thread(self._log.put, batch)

    async def _results(self, api: BatchAPI, batch: SentBatch) -> Ended:
        batch_id = str(batch.id)
        polls = 0
        while (ended := await self._retrying(batch, lambda: api.collect(batch_id))) is None:
            await sleep(_wait(polls))
            polls += 1
        if ended.is_queue_full:  # Its requests go into other batches, under the same ids.
            await in_thread(self._log.remove, batch.tag)
        return ended

    async def _retrying(self, batch: SentBatch, call: Callable[[], T]) -> T:
        """The error that this ends in is final, as sending the requests again could pay twice."""
        failures = 0
        while True:
            try:
                return await in_thread(call)
            except Exception as cause:
                error = classify(cause)
            failures += 1
            if not error.retryable or failures >= _ATTEMPTS:
                if not (batch.id or error.retryable):
                    raise RequestError(error.kind, error.message)
                self._unreachable.add(batch.tag)
                advice = "The batch is kept: resume the experiment to collect it."
                raise RequestError(error.kind, f"{advice} {error.message}")
            await sleep(error.retry_after or _wait(failures - 1))
