"""What runs on a Ray worker, and what travels to it and back."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval._support.extras import require
from langchain_customeval._support.loops import run_sync
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.failures import Failure
from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.scope import Scope, use_scope
from langchain_customeval.runner.late_steps import StraysByRow
from langchain_customeval.runner.runner import Job, Runner


@dataclass
class PortableCache:
    """A cache that can be pickled. It keeps what it fetched from `source`, and what was added."""

    known: dict[str, dict[str, Any]] = field(default_factory=dict)
    source: ReplyCache | None = None
    added: dict[str, dict[str, Any]] = field(default_factory=dict)

    def get(self, key: str) -> dict[str, Any] | None:
        if self.source and (reply := self.source.get(key)):
            self.known[key] = reply
        return self.known.get(key)

    def put(self, key: str, reply: dict[str, Any]) -> None:
        self.known[key] = self.added[key] = reply


@dataclass
class ChunkResult:
    """What a worker sends back for a chunk of jobs.

    Attributes:
        rows: Each finished row, with its new scores.
        replies: The judges' new replies, by cache key.
        spent: US dollars, where there was a limit.
        metrics: Those of the scores, as a function's keys may only show on a worker.
    """

    rows: list[tuple[Row, list[Score]]]
    replies: dict[str, dict[str, Any]]
    spent: float
    stopped: Failure | None
    metrics: list[Metric]


class Worker:
    """Lives as long as the run, so its models load once."""

    def __init__(self, pickled: bytes, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        self._runner: Runner = require("ray.cloudpickle", "ray").loads(pickled)
        self._until_killed = ExitStack()
        self._until_killed.enter_context(self._runner.watching())

    def late_strays(self) -> StraysByRow:
        return run_sync(self._runner.late_strays())

    def work(
        self,
        jobs: list[Job],
        concurrency: int,
        replies: PortableCache | None,
        limit: float | None,
        share: float,
    ) -> ChunkResult:
        """Run a chunk, within `limit` dollars and this `share` of each judge's request rate."""
        rows: list[tuple[Row, list[Score]]] = []
        budget = None if limit is None else Budget(limit)

        async def collect(row: Row, scores: list[Score]) -> None:
            rows.append((row, scores))

        runner = self._runner
        runner.stopped = None
        with use_scope(Scope(replies, budget, rate_share=share)):
            run_sync(runner.run(iter(jobs), concurrency, collect))
        keys = {score.key for _, scores in rows for score in scores}
        metrics = [runner.evaluators.metric(key) for key in keys]
        return ChunkResult(
            rows,
            replies.added if replies else {},
            budget.spent if budget else 0,
            runner.stopped,
            metrics,
        )
