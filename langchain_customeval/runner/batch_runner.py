"""A run whose judges go through batch APIs: first the application, then the judges' requests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from langchain_customeval._support.loops import on_shared_loop
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.failures import ErrorKind, Failure
from langchain_customeval.llm.batch import Batches
from langchain_customeval.llm.batch_tracker import BatchTracker
from langchain_customeval.llm.model import Model
from langchain_customeval.llm.scope import current_scope, use_scope
from langchain_customeval.runner.ray.scheduler import RayRunner
from langchain_customeval.runner.runner import Deliver, Job, Runner

_ROWS_AT_ONCE = 50_000  # They stay in memory while their batches run.
_PENDING = Failure(
    ErrorKind.PENDING, "The judge's batch has not been collected. Resume the experiment."
)


def judge_models(evaluator: Evaluator) -> Iterator[Model]:
    """The judge models of an evaluator, and of the evaluators that it is made of."""
    if not evaluator.calls_judge:
        return
    if judge := getattr(evaluator, "judge", None):
        yield judge.model
    for value in list(vars(evaluator).values()):
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, Evaluator):
                yield from judge_models(part)


@dataclass
class BatchRunner:
    """Saves each output before its judges are asked, so that a resumed run asks the same things.

    Attributes:
        executor: Runs the application and the other evaluators, here or on Ray.
    """

    runner: Runner
    executor: Runner | RayRunner
    tracker: BatchTracker

    async def run(self, jobs: Iterator[Job], concurrency: int, deliver: Deliver) -> None:
        batches = Batches(self.tracker)
        try:
            while self.runner.stopped is None:
                page = list(islice(jobs, _ROWS_AT_ONCE))
                if not page:
                    break
                to_judge = await self._run_without_judges(page, concurrency, deliver)
                with use_scope(replace(current_scope(), batches=batches)):
                    await self.runner.run(iter(to_judge), len(to_judge), deliver)
        finally:
            await on_shared_loop(batches.close())

    async def _run_without_judges(
        self, jobs: list[Job], concurrency: int, deliver: Deliver
    ) -> list[Job]:
        """Save each row with its judges' scores pending, and return the jobs for those judges."""
        members = self.runner.evaluators.members
        parts = {job.row.number: job.split(self.runner.evaluators) for job in jobs}
        judge_jobs = []

        async def save_as_pending(row: Row, scores: list[Score]) -> None:
            job, judges = parts[row.number]
            keys = [key for index in judges for key in members[index].feedback_keys]
            pending = {key: Score.unscored(key, _PENDING) for key in keys}
            await deliver(replace(row, scores=row.scores | pending), scores)
            if judges:
                judge_jobs.append(job.for_judges(row, judges))

        await self.executor.run(
            (first for first, _ in parts.values()), concurrency, save_as_pending
        )
        return judge_jobs
