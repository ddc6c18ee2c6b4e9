"""Saving rows as they finish."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Self

from rich.progress import Progress

from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score, spent_on
from langchain_customeval.failures import ErrorKind, Failure
from langchain_customeval.messages.usage import Usage
from langchain_customeval.runner.progress import ProgressBar
from langchain_customeval.store.projects import Project
from langchain_customeval.store.store import Store


class Saver:
    """Commits on a thread. The rows that finish during one commit share the next.

    A row's worker waits for its commit, so a hard kill loses only rows in flight.

    Attributes:
        unsaved: The finished rows that the store refused.
    """

    def __init__(
        self,
        store: Store,
        project: Project,
        metric_of: Callable[[str], Metric],
        on_failure: Callable[[Failure], None],
        *,
        max_trace_bytes: int,
        may_replace: bool,
        progress: Progress,
    ) -> None:
        self.unsaved: list[Row] = []
        self._store = store
        self._metric_of = metric_of
        self._on_failure = on_failure
        self._save = partial(store.results.save, project, max_trace_bytes=max_trace_bytes)
        self._may_replace = may_replace
        self._waiting: list[Row] = []
        self._booleans: set[str] = set()
        self._numbers: set[str] = set()
        self._spent = Usage()
        self._next_commit = asyncio.Event()
        self._committing: asyncio.Task[None] | None = None
        self._bar = ProgressBar(project, progress)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._committing:
            await asyncio.shield(self._committing)

    @property
    def booleans(self) -> list[str]:
        """The keys whose scores so far are all True or False. The store keeps only numbers."""
        return sorted(self._booleans - self._numbers)

    def skip(self) -> None:
        """Count a row that an earlier run finished."""
        self._bar.skip()

    def save_again(self, rows: list[Row]) -> None:
        """Store rows that have changed since they were delivered."""
        self._save(rows, self._metric_of, Usage(), may_replace=True)

    async def deliver(self, row: Row, scores: list[Score]) -> None:
        self._waiting.append(row)
        for score in scores:
            if score.score is not None:
                (self._booleans if type(score.score) is bool else self._numbers).add(score.key)
        if any(score.calls for score in scores):
            self._spent.add(spent_on(scores))
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_all())
        await self._next_commit.wait()

    async def _commit_all(self) -> None:
        while self._waiting:
            rows = self._waiting
            spent = self._spent
            committed = self._next_commit
            self._waiting = []
            self._spent = Usage()
            self._next_commit = asyncio.Event()
            await self._commit(rows, spent)
            committed.set()
        self._committing = None

    async def _commit(self, rows: list[Row], spent: Usage) -> None:
        try:
            await in_thread(self._save, rows, self._metric_of, spent, may_replace=self._may_replace)
        except Exception as error:
            self.unsaved += rows
            cause = f"Rows cannot be saved in {self._store.folder}: {error}."
            self._on_failure(Failure(ErrorKind.STORE, cause))
        else:
            self._bar.advance(rows, spent)
