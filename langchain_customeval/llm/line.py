"""The line of our own requests at an endpoint, which may serve only a few at once.

A request's time runs from when its turn can have come: each reply to a request beside it starts its
clock again. A server that answers nothing still times all of them out together.
"""

import asyncio
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from time import monotonic

_REMEMBERED_REPLIES = 10_000
_LOOKS_PER_TIMEOUT = 200


@dataclass(eq=False, slots=True)
class _Place:
    """One request's place in the line."""

    timeout: float
    sent_at: float = 0.0
    replies_before: int = 0


class Line:
    """Unlimited until a request waits longer than its timeout for a reply.

    From then on, only as many are sent at once as the endpoint answers in that time. The others
    wait here, where a server's own queue cannot overflow and no connection can go stale.
    """

    def __init__(self) -> None:
        self._held_back: dict[_Place, None] = {}
        self._sent: dict[_Place, None] = {}  # both in order of arrival
        self._most_sent = 0
        self._reply_times: deque[float] = deque(maxlen=_REMEMBERED_REPLIES)
        self._replies = 0
        self._is_limited = False
        self._lock = threading.Lock()

    @asynccontextmanager
    async def turn(self, timeout: float) -> AsyncIterator[None]:
        """Wait for room, and raise `TimeoutError` if the request in the block takes too long."""
        place = _Place(timeout)
        try:
            while not self._enter(place):
                await asyncio.sleep(timeout / _LOOKS_PER_TIMEOUT)
            async with _until(partial(self._deadline, place), timeout):
                yield
            self._note_reply(place)
        finally:
            self._leave(place)

    def _enter(self, place: _Place) -> bool:
        with self._lock:
            if self._is_limited:
                self._held_back[place] = None
                lately = bisect_right(self._reply_times, monotonic() - place.timeout)
                answered = len(self._reply_times) - lately
                # A server that answers nothing is not slow, and gains nothing from a limit.
                self._is_limited = bool(answered or self._sent)
                room = answered + 1 - len(self._sent)
                if self._is_limited and list(self._held_back).index(place) >= room:
                    return False
            self._held_back.pop(place, None)
            self._sent[place] = None
            self._most_sent = max(self._most_sent, len(self._sent))
            place.sent_at = monotonic()
            place.replies_before = self._replies
            return True

    def _deadline(self, place: _Place) -> float:
        with self._lock:
            since = self._replies - place.replies_before
            if not 0 < since <= len(self._reply_times):
                return place.sent_at + place.timeout
            # No more can have been ahead of it than were ever sent at once.
            behind_it = max(0, since - (self._most_sent - 1))
            if behind_it == since:
                return place.sent_at + place.timeout
            turn_came = self._reply_times[-1 - behind_it]
            # The first in line may be stuck, and the server goes on once that has timed out.
            is_first = next(iter(self._sent)) is place
            return turn_came + place.timeout * (1 if is_first or behind_it else 2)

    def _note_reply(self, place: _Place) -> None:
        with self._lock:
            now = monotonic()
            self._reply_times.append(now)
            self._replies += 1
            self._is_limited = self._is_limited or now - place.sent_at > place.timeout

    def _leave(self, place: _Place) -> None:
        with self._lock:
            self._held_back.pop(place, None)
            self._sent.pop(place, None)
            if not self._sent:
                self._most_sent = 0


@asynccontextmanager
async def _until(deadline: Callable[[], float], soonest: float) -> AsyncIterator[None]:
    """As `asyncio.timeout`, for a deadline that is `soonest` seconds away and may move later."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if (left := deadline() - monotonic()) > 0:
            timer = loop.call_later(left, check)
        else:
            limit.reschedule(loop.time())

    timer = loop.call_later(soonest, check)
    try:
        async with asyncio.timeout(None) as limit:
            yield
    finally:
        timer.cancel()


_lines: dict[Hashable, Line] = {}


def line_at(endpoint: Hashable) -> Line:
    return _lines.get(endpoint) or _lines.setdefault(endpoint, Line())
