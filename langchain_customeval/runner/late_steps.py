"""Steps that come after their rows: waiting for them, and taking back the scores that they void."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from langchain_customeval._support.threads import in_thread, started_since
from langchain_customeval.core.row import Row
from langchain_customeval.core.tracing import tracing_to
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.failures import ErrorKind
from langchain_customeval.llm.scope import Scope, use_scope
from langchain_customeval.messages.usage import Usage
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.runner.row_context import RowContext, row_context
from langchain_customeval.traces.callbacks import hearing_traceables
from langchain_customeval.traces.strays import GRACE_SECONDS
from langchain_customeval.traces.trace import Stray, Trace

StraysByRow = dict[int, tuple[Stray, ...]]
_TIMER_SECONDS = 0.5
"""A timer shows only by holding its row's context, as an idle connection also does, for ever."""
_PAGE = 500


class WorkLeftBehind:
    """The threads, tasks and timers that have started since this was made, and may still act."""

    def __init__(self) -> None:
        self._threads = set(threading.enumerate())
        self._tasks = asyncio.all_tasks()
        self._contexts: WeakValueDictionary[int, RowContext] = WeakValueDictionary()

    def follow(self, context: RowContext) -> None:
        self._contexts[context.row.number] = context

    async def wait(self, last_end: float) -> None:
        """Wait for them, until `GRACE_SECONDS` after the last row's end at most."""
        while (waited := time.monotonic() - last_end) < GRACE_SECONDS:
            may_have_timer = bool(self._contexts) and waited < _TIMER_SECONDS
            if not (may_have_timer or started_since(self._threads) or self._has_task()):
                return
            await asyncio.sleep(0.005)

    def _has_task(self) -> bool:
        new = asyncio.all_tasks() - self._tasks - {asyncio.current_task()}
        return any(map(_may_be_a_rows, new))


def _may_be_a_rows(task: Any) -> bool:
    is_known = hasattr(task, "get_context")  # since Python 3.12
    return not is_known or task.get_context().get(row_context) is not None


@dataclass
class Amender:
    """Adds late strays to the stored rows, and unscores the results that they could change.

    Attributes:
        late_strays: Gives the strays that have come since it was last called.
        save: Stores rows in place of those with their numbers.
    """

    experiment: Experiment
    evaluators: Combined
    late_strays: Callable[[], Awaitable[StraysByRow]]
    save: Callable[[list[Row]], None]
    _seen: set[tuple[int, str, str]] = field(default_factory=set)

    async def amend(self) -> None:
        """Go on until no stray has a new name, as other traffic never ends."""
        while late := self._with_new_names(await self.late_strays()):
            numbers = iter(sorted(late))
            while page := list(islice(numbers, _PAGE)):
                rows = await in_thread(self._stored, page)
                for row in rows:
                    await self._amend(row, late[row.number])
                await in_thread(self.save, rows)

    def _with_new_names(self, late: StraysByRow) -> StraysByRow:
        names = {(row, stray.kind, stray.name) for row in late for stray in late[row]}
        rows = {row for row, _, _ in names - self._seen}
        self._seen |= names
        return {row: late[row] for row in rows}

    def _stored(self, numbers: list[int]) -> list[Row]:
        return list(self.experiment.store.results.rows(self.experiment._project, numbers))

    async def _amend(self, row: Row, strays: tuple[Stray, ...]) -> None:
        recording = row.recording or Trace()
        row.recording = replace(recording, strays=recording.strays + strays)
        readers = Combined([member for member in self.evaluators.members if member.reads_trace])
        # As in a dry run, so that no judge is paid again.
        with use_scope(Scope(estimate=Usage())), tracing_to(None), hearing_traceables():
            scores = await readers.agrade(row.case())
        for score in scores:
            earlier = row.scores.get(score.key)
            is_void = score.error is not None and score.error.kind is ErrorKind.NO_EVIDENCE
            if is_void and earlier is not None and earlier.error is None:
                row.scores[score.key] = replace(score, calls=earlier.calls)
