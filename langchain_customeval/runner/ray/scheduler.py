"""Spreading a run over Ray nodes. Ray places the work and restarts what dies."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from langchain_customeval._support.compat.ray import start_on_loopback
from langchain_customeval._support.extras import require
from langchain_customeval._support.loops import run_workers
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.core.tracing import tracing_to
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.failures import ErrorKind, Failure, InputError
from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.scope import Scope, current_scope, use_scope
from langchain_customeval.llm.vendors import SETTINGS_PREFIXES
from langchain_customeval.messages.usage import Usage
from langchain_customeval.runner.late_steps import StraysByRow
from langchain_customeval.runner.ray.worker import ChunkResult, PortableCache, Worker
from langchain_customeval.runner.runner import Deliver, Job, Runner

_RESTARTS = 3


class RayRunner:
    """Runs a `Runner`'s jobs in chunks on Ray actors. Only this process touches the store.

    The actors live until `close`. `runs_open` is how many runs share the nodes until then.
    """

    def __init__(self, runner: Runner, workers: int | None, runs_open: int) -> None:
        ray = require("ray", "ray")
        self._ray = ray
        self._runs_open = runs_open
        self._actors: list[Any] = []
        self._reserved_dollars = 0.0
        self._busy_workers = 0
        self._runner = runner
        self._workers_metrics: dict[str, Metric] = {}
        try:
            self._pickled = require("ray.cloudpickle", "ray").dumps(runner)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The application, a stub or an evaluator cannot be sent to Ray's workers "
                f"({error}). Build clients such as ChatOpenAI inside the function that uses them."
            ) from None
        if not ray.is_initialized():
            _connect(ray)
        self.workers = workers or max(1, int(ray.cluster_resources().get("CPU", 1)))

    @classmethod
    async def start(cls, runner: Runner, workers: int | None, runs_open: int) -> "RayRunner":
        """Await this on the shared loop: on Linux, Ray dies with the thread that started it."""
        return cls(runner, workers, runs_open)

    def metric(self, key: str) -> Metric:
        """A function's keys may only show on the workers."""
        return self._workers_metrics.get(key) or self._runner.evaluators.metric(key)

    def _start_actors(self) -> list[Any]:
        ray = self._ray
        environment = {
            name: value for name, value in os.environ.items() if name.startswith(SETTINGS_PREFIXES)
        }
        actors = self.workers * self._runs_open
        needs_gpu = self._runner.evaluators.batched
        remote = ray.remote(
            num_cpus=_share_of(ray.cluster_resources().get("CPU", 1), actors),
            num_gpus=_share_of(ray.cluster_resources().get("GPU", 0), actors) if needs_gpu else 0,
            max_restarts=-1,
            max_task_retries=_RESTARTS,
        )(Worker)
        return [remote.remote(self._pickled, environment) for _ in range(self.workers)]

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)

    async def late_strays(self) -> StraysByRow:
        """Those of all workers. Each row ran on one."""
        calls = [actor.late_strays.remote() for actor in self._actors]
        found = await asyncio.gather(*calls, return_exceptions=True)  # A worker may have died.
        return {row: late[row] for late in found if isinstance(late, dict) for row in late}

    async def run(self, jobs: Iterator[Job], concurrency: int, deliver: Deliver) -> None:
        runner = self._runner
        if not self._actors:
            self._actors = self._start_actors()
        idle = iter(self._actors)

        async def feed() -> None:
            actor = next(idle)
            while runner.stopped is None and (chunk := list(islice(jobs, concurrency))):
                try:
                    await self._finish(actor, chunk, concurrency, deliver)
                except self._ray.exceptions.RayError as error:
                    runner.stopped = Failure.of(error, ErrorKind.EVALUATOR_ERROR)

        await run_workers(feed, self.workers)

    async def _finish(
        self, actor: Any, chunk: list[Job], concurrency: int, deliver: Deliver
    ) -> None:
        runner = self._runner
        earlier: dict[int, list[Score]] = {}
        # Which replies are cached depends on the outputs, so those come first.
        if (
            current_scope().cache
            and runner.evaluators.calls_judge
            and any(job.call_app for job in chunk)
        ):
            parts = {job.row.number: job.split(runner.evaluators) for job in chunk}
            done = await self._send(actor, [first for first, _ in parts.values()], concurrency)
            earlier = {row.number: scores for row, scores in done}
            chunk = []
            for row, _ in done:
                job, judges = parts[row.number]
                chunk.append(job.for_judges(row, judges))
        done = await self._send(actor, chunk, concurrency)
        await asyncio.gather(
            *(deliver(row, earlier.get(row.number, []) + scores) for row, scores in done)
        )

    async def _send(
        self, actor: Any, chunk: list[Job], concurrency: int
    ) -> list[tuple[Row, list[Score]]]:
        scope = current_scope()
        replies = await self._cached(chunk, scope.cache) if scope.cache else None
        with self._reserving(scope.budget) as limit:
            outcome: ChunkResult = await actor.work.remote(
                chunk, concurrency, replies, limit, 1 / self.workers
            )
        if scope.budget:
            scope.budget.spent += outcome.spent
        if scope.cache:
            for key, reply in outcome.replies.items():
                await in_thread(scope.cache.put, key, reply)
        self._workers_metrics |= {metric.key: metric for metric in outcome.metrics}
        if outcome.stopped:
            self._runner.stop(outcome.stopped)
        return outcome.rows

    @contextmanager
    def _reserving(self, budget: Budget | None) -> Iterator[float | None]:
        """A worker's share of the money that is left, so that together they keep to the limit."""
        if budget is None:
            yield None
            return
        unreserved = budget.limit - budget.spent - self._reserved_dollars
        share = unreserved / (self.workers - self._busy_workers)
        self._reserved_dollars += share
        self._busy_workers += 1
        try:
            yield share
        finally:
            self._reserved_dollars -= share
            self._busy_workers -= 1

    async def _cached(self, chunk: list[Job], cache: ReplyCache) -> PortableCache:
        """The cached replies that these rows will want, found by a dry run."""
        judges = [member for member in self._runner.evaluators.members if member.calls_judge]
        if not judges:
            return PortableCache()
        found = PortableCache(source=cache)
        with use_scope(Scope(found, estimate=Usage())), tracing_to(None):
            cases = [job.row.case() for job in chunk if not job.call_app]
            await asyncio.gather(*(Combined(judges).agrade(case) for case in cases))
        return PortableCache(found.known)


def _share_of(total: float, actors: int) -> float:
    """At most one CPU or GPU each. It is rounded down, so that all the actors fit."""
    return int(min(1.0, total / actors) * 1000) / 1000


def _connect(ray: Any) -> None:
    """Connect to RAY_ADDRESS, or else start a Ray node that listens on loopback only."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if os.environ.get("RAY_ADDRESS"):
        ray.init(logging_level="error")
        return
    start_on_loopback()
