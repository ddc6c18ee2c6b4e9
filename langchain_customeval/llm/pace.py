"""One adaptive pace for each endpoint, and the one retry layer."""

import threading
from asyncio import sleep
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from time import monotonic
from typing import TypeVar

from langchain_customeval.failures import ErrorKind
from langchain_customeval.llm.errors import RequestError

T = TypeVar("T")
SERVER_ATTEMPTS = 3
RATE_LIMIT_ATTEMPTS = 10  # with the waits below, enough to outlast a limit counted by the minute
_LONGEST_BACKOFF = 10
_MEMORY_SECONDS = 60.0
_GROWTH = 0.05  # of the rate, each second
_LEAST_SHARE_KEPT = 0.7  # of the rate at a refusal, so that one bad measurement does not stall it


class Pace:
    """Unlimited until the endpoint says 429, then the rate that it was seen to admit.

    Between two refusals the endpoint's allowance was empty at both ends, so what got through is
    its true rate. The pace then creeps up, in case the limit was lifted.
    """

    def __init__(self) -> None:
        self.rate: float | None = None
        self._next_slot = 0.0
        self._measured_since = 0.0
        self._last_used = 0.0
        self._admitted: deque[float] = deque(maxlen=100_000)
        self._lock = threading.Lock()

    def reserve(self, ceiling: float | None) -> float:
        """Take the next slot, and return the seconds until it."""
        with self._lock:
            now = monotonic()
            if now - max(self._last_used, self._next_slot) > _MEMORY_SECONDS / 2:
                self.rate = None
                self._measured_since = now
            self._last_used = now
            rates = [rate for rate in (self.rate, ceiling) if rate]
            if not rates:
                return 0.0
            slot = max(now, self._next_slot)
            self._next_slot = slot + 1 / min(rates)
            return slot - now

    def admitted(self) -> None:
        with self._lock:
            self._last_used = monotonic()
            self._admitted.append(self._last_used)
            if self.rate:
                self.rate *= 1 + _GROWTH / max(1.0, self.rate)

    def refused(self, retry_after: float | None) -> None:
        with self._lock:
            now = monotonic()
            start = max(self._measured_since, now - _MEMORY_SECONDS)
            window = max(1.0, retry_after or 0)
            while self._admitted and self._admitted[0] < start:
                self._admitted.popleft()
            if not self._admitted or (self.rate and now - start < window):
                return  # nothing to measure, or the same burst of refusals
            seen = len(self._admitted) / max(window, now - start)
            self.rate = max(seen, (self.rate or 0) * _LEAST_SHARE_KEPT)
            self._measured_since = now


_paces: dict[Hashable, Pace] = {}


def pace_of(endpoint: Hashable) -> Pace:
    return _paces.get(endpoint) or _paces.setdefault(endpoint, Pace())


async def send_with_retries(
    send: Callable[[], Awaitable[T]],
    pace: Pace,
    ceiling: float | None = None,
    server_attempts: int = SERVER_ATTEMPTS,
) -> T:
    """Call `send` at the pace, again after a `RequestError` that waiting can help."""
    refusals = 0
    failures = 0
    while True:
        # A first or second retry has waited already, and goes ahead of the rows not yet tried.
        if (ceiling or refusals not in (1, 2)) and (delay := pace.reserve(ceiling)):
            await sleep(delay)
        try:
            result = await send()
        except RequestError as error:
            if error.kind is ErrorKind.RATE_LIMIT:
                refusals += 1
                pace.refused(error.retry_after)
            else:
                failures += 1
            has_attempts = refusals < RATE_LIMIT_ATTEMPTS and failures < server_attempts
            if not (error.retryable and has_attempts):
                raise
            backoff = min(2 ** (refusals + failures - 1), _LONGEST_BACKOFF)
            await sleep(backoff if error.retry_after is None else error.retry_after)
        else:
            pace.admitted()
            return result
