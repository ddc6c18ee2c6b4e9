"""Stopping queries that run too long, from one thread for all of them.

A timer for each would take longer to start than most queries take to run.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from langchain_customeval._support.threads import submit

_SECONDS_BETWEEN_ROUNDS = 0.05


@dataclass(eq=False)
class Watch:
    deadline: float
    stop: Callable[[], object]
    has_expired: bool = False
    has_ended: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def expire(self) -> None:
        # With the lock, a late stop cannot reach the connection's next query.
        with self.lock, suppress(Exception):
            if not self.has_ended:
                self.has_expired = True
                self.stop()


class _Watchdog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._watches: set[Watch] = set()
        self._is_awake = False

    @contextmanager
    def watching(self, seconds: float, stop: Callable[[], object]) -> Iterator[Watch]:
        """Once time is up, call `stop` again and again until the block ends."""
        watch = Watch(time.monotonic() + seconds, stop)
        with self._lock:
            if not self._is_awake:
                submit(self._make_rounds)
            self._is_awake = True
            self._watches.add(watch)
        try:
            yield watch
        finally:
            with watch.lock, self._lock:
                watch.has_ended = True
                self._watches.discard(watch)

    def _make_rounds(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_ROUNDS)
            with self._lock:
                self._is_awake = bool(watches := list(self._watches))
            if not watches:
                return
            for watch in watches:
                # On another thread, as stopping a server's query may have to wait for the network.
                if time.monotonic() >= watch.deadline and not watch.lock.locked():
                    submit(watch.expire)


WATCHDOG = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WATCHDOG.reset)
