"""Steps that belong to no row, or that came after their row had ended.

Threads do not inherit context variables, and a task may outlive its row or serve other rows. Such
a step may be the work of any row that was in flight, so each of those is told of it.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Self

from langchain_customeval.traces.trace import Kind, Stray

GRACE_SECONDS = 2.0
"""How long after a row's end its work is expected to go on."""
_MOST_RECENT_ROWS = 50_000
Counts = Counter[tuple[Kind, str]]
Place = tuple["StrayWatch", int]
"""A row, as its run's watch and its number."""

_lock = threading.Lock()
open_watches: list["StrayWatch"] = []


class StrayWatch:
    """Hears the stray steps of the whole process while it is open. Rows go by their numbers."""

    def __init__(self) -> None:
        self._in_flight: dict[int, Counts | None] = {}
        self._recent_rows: deque[int] = deque(maxlen=_MOST_RECENT_ROWS)
        self._recent_ends: deque[float] = deque(maxlen=_MOST_RECENT_ROWS)
        self._late: dict[int, Counts] = {}
        # What ran while no row did, and the rows that had just ended then.
        self._unclaimed: Counts = Counter()
        self._suspects: set[int] = set()
        self.last_end: float | None = None

    def __enter__(self) -> Self:
        with _lock:
            open_watches.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            open_watches.remove(self)

    def begin(self, row: int) -> None:
        with _lock:
            self._in_flight[row] = None

    def end(self, row: int) -> tuple[Stray, ...]:
        """Returns the strays that started while the row was in flight."""
        with _lock:
            self.last_end = time.monotonic()
            self._recent_rows.append(row)
            self._recent_ends.append(self.last_end)
            counts = self._in_flight.pop(row)
        return _as_strays(counts) if counts else ()

    def take_late(self) -> dict[int, tuple[Stray, ...]]:
        """By row: the strays that came after its end, since this was last asked."""
        with _lock:
            late = dict.fromkeys(
                self._suspects if self._unclaimed else (), _as_strays(self._unclaimed)
            )
            for row, counts in self._late.items():
                late[row] = late.get(row, ()) + _as_strays(counts)
            self._late = {}
            self._unclaimed = Counter()
        return late

    def _note(self, step: tuple[Kind, str], owners: set[int]) -> None:
        for row, counts in self._in_flight.items():
            if counts is None:
                counts = self._in_flight[row] = Counter()
            counts[step] += 1
        for owner in owners - self._in_flight.keys():
            self._late.setdefault(owner, Counter())[step] += 1
        if not (owners or self._in_flight) and self.last_end is not None:
            self._unclaimed[step] += 1
            while self._recent_rows:
                row = self._recent_rows.pop()
                if self._recent_ends.pop() > self.last_end - GRACE_SECONDS:
                    self._suspects.add(row)


def rows_in_flight() -> list[Place]:
    with _lock:
        return [(watch, row) for watch in open_watches for row in watch._in_flight]


def note_stray(kind: Kind, name: str, owners: Sequence[Place] = ()) -> None:
    """Tell every open run of a step. `owners` are further rows whose it may be, ended or not."""
    with _lock:
        for watch in open_watches:
            watch._note((kind, name), {row for its_watch, row in owners if its_watch is watch})


def _as_strays(counts: Counts) -> tuple[Stray, ...]:
    return tuple(Stray(kind, name, times) for (kind, name), times in counts.items())
