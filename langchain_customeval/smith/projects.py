"""Scoring the runs that a LangSmith project already has."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import UUID

from langsmith import Client
from langsmith.evaluation import EvaluationResult
from langsmith.schemas import Example, Feedback, Run

from langchain_customeval._support.loops import map_bounded, run_sync
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.adapters import EvaluatorLike
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.feedback import INFO_KEY
from langchain_customeval.core.masking import Masking, example_as_run
from langchain_customeval.evaluators.combine import Combined, combine
from langchain_customeval.failures import (
    APPLICATION_KINDS,
    Failure,
    InputError,
    raise_if_fatal,
)
from langchain_customeval.smith.queries import (
    CLOCK_SKEW,
    RUN_FIELDS,
    as_run,
    feedback_by_run,
    run_pages,
    source_info,
)
from langchain_customeval.smith.retrying import with_retries
from langchain_customeval.smith.sending import delete_feedback, grade_run, send
from langchain_customeval.traces.runs import runs_in

_TRACES_A_QUERY = 100


@dataclass
class ProjectScores:
    """What `score_project` did, in counts of runs.

    Attributes:
        seen: Root runs in the time window that match the filter.
        already_scored: Sampled runs that had every key already.
        scored: Runs that were graded without a failure.
        unscored: Runs that were graded and have an unscored result.

    Example:
        >>> from langchain_customeval import LocalClient, is_empty
        >>> with LocalClient() as client:
        ...     project = client.create_project("quiet")
        ...     score_project("quiet", [is_empty], client=client)
        ProjectScores(seen=0, already_scored=0, scored=0, unscored=0)
    """

    seen: int = 0
    already_scored: int = 0
    scored: int = 0
    unscored: int = 0


def score_project(
    project_name: str,
    evaluators: Iterable[EvaluatorLike],
    *,
    client: Client | None = None,
    since: datetime | timedelta = timedelta(days=1),
    until: datetime | None = None,
    sample: float = 1.0,
    filter: str | None = None,
    concurrency: int = 16,
    extend_trace_retention: bool = False,
) -> ProjectScores:
    """Grade the finished root runs of a LangSmith project, and put the feedback on them.

    Runs are read a page at a time. Keys that a run already has are skipped, so after a failure,
    call it again. That also retries the keys on which an evaluator failed. A run's tokens and cost
    include its steps. An evaluator that reads the steps takes one more query for each 100 runs. A
    self-hosted LangSmith needs version 0.16 or later.

    Args:
        project_name: The tracing project.
        evaluators: Evaluators, or anything else that `as_evaluator` accepts.
        client: The LangSmith client. By default, one made from the environment.
        since: The earliest start time: a datetime, or a span back from now.
        until: The latest start time. By default now.
        sample: The share of runs to grade. A run's id decides, so every call picks the same ones.
        filter: A LangSmith filter expression.
        concurrency: How many runs are graded at once.
        extend_trace_retention: Whether the feedback makes LangSmith keep the scored traces longer,
            which it bills.

    Returns:
        The counts of runs that were `seen`, `already_scored`, `scored` and `unscored`.

    Raises:
        InputError: If `sample` or `concurrency` is out of range, or `since` is not before `until`.
        EvaluationError: On a failure that every run would meet, such as a judge's bad key.

    Example:
        >>> from langsmith import RunTree
        >>> from langchain_customeval import LocalClient, PiiEvaluator
        >>> with LocalClient() as client:
        ...     run = RunTree(name="bot", project_name="prod", ls_client=client)
        ...     run.end(outputs={"output": "Hello."})
        ...     run.post()
        ...     client.flush()
        ...     score_project("prod", [PiiEvaluator()], client=client).scored
        1
    """
    end = (until or datetime.now(UTC)).astimezone(UTC)
    start = datetime.now(UTC) - since if isinstance(since, timedelta) else since.astimezone(UTC)
    if not 0 <= sample <= 1 or start >= end or concurrency < 1:
        raise InputError(
            "sample must be from 0 to 1, since before until, and concurrency 1 or more."
        )
    client = client or Client()
    project = with_retries(client.read_project, project_name=project_name)
    scorer = _Scorer(client, combine(evaluators), project.id, extend_trace_retention)
    # Without the subtree's usage, a chain has no tokens and no cost.
    query = {"is_root": True, "selects": list(RUN_FIELDS), "include_subtree_usage": True}
    if filter:
        query["filter"] = filter
    for page in run_pages(client, project.id, start, end, **query):
        scorer.counts.seen += len(page)
        ended = [run for run in page if run.end_time]
        chosen = [as_run(run) for run in ended if _sampling_draw(run.id) < sample]
        scorer.score(chosen, concurrency)
    return scorer.counts


def _sampling_draw(run_id: object) -> float:
    """A number from 0 to 1 that looks random, and is always the same for a run."""
    return int(hashlib.sha256(str(run_id).encode()).hexdigest()[:8], 16) / 2**32


def _is_worth_retrying(entry: Feedback) -> bool:
    """True for an evaluator's own failure. The application's would only come again."""
    source = source_info(entry)
    error = source.get("error") if INFO_KEY in source else None
    return bool(error and error["kind"] not in APPLICATION_KINDS)


def _keys_done(existing: list[Feedback]) -> set[str]:
    done = set()
    for entry in existing:
        source = entry.feedback_source
        # A person's label is not the judge's score.
        if source and source.type == "model" and not _is_worth_retrying(entry):
            left_out = source_info(entry).get(INFO_KEY, {}).get("not_applicable", ())
            done |= {entry.key, *(metric["key"] for metric in left_out)}
    return done


@dataclass
class _Scorer:
    client: Client
    evaluators: Combined
    project_id: UUID
    extend_trace_retention: bool
    counts: ProjectScores = field(default_factory=ProjectScores)

    def score(self, runs: list[Run], concurrency: int) -> None:
        existing = feedback_by_run(self.client, [run.id for run in runs])
        to_do = {run.id: self._members_to_do(existing[run.id]) for run in runs}
        runs = [run for run in runs if to_do[run.id]]
        self.counts.already_scored += len(to_do) - len(runs)

        async def score(run: Run) -> None:
            await self._score(run, to_do[run.id], existing[run.id])

        while runs:  # Queries have a strict rate limit, so each fetches many traces.
            group = runs[:_TRACES_A_QUERY]
            del runs[:_TRACES_A_QUERY]
            if traced := [run for run in group if any(one.reads_trace for one in to_do[run.id])]:
                self._add_children(traced)
            run_sync(map_bounded(score, group, concurrency))
            for run in traced:
                run.child_runs = None

    def _members_to_do(self, existing: list[Feedback]) -> list[Evaluator]:
        done = _keys_done(existing)
        return [one for one in self.evaluators.members if not done.issuperset(one.feedback_keys)]

    async def _score(self, run: Run, members: list[Evaluator], existing: list[Feedback]) -> None:
        done = _keys_done(existing)
        example = await self._example(run)
        graded = list(runs_in(run))
        if example:
            graded.append(example_as_run(example.inputs, example.outputs, example.metadata))
        masking = Masking(self.client, graded)
        results = await grade_run(Combined(members), run, example, self.client, masking)
        results = [result for result in results if result.key not in done]
        if not results:
            self.counts.already_scored += 1
            return
        errors = [result.evaluator_info["error"] for result in results]
        errors = [error for error in errors if error]
        raise_if_fatal(map(Failure.from_dict, errors))
        await in_thread(self._replace_feedback, run, existing, results, masking)
        if errors:
            self.counts.unscored += 1
        else:
            self.counts.scored += 1

    async def _example(self, run: Run) -> Example | None:
        if run.reference_example_id is None:
            return None
        return await in_thread(with_retries, self.client.read_example, run.reference_example_id)

    def _add_children(self, roots: list[Run]) -> None:
        starts = [root.start_time for root in roots]
        start = min(starts) - CLOCK_SKEW
        end = max(*starts, datetime.now(UTC)) + CLOCK_SKEW
        traces = json.dumps([str(root.trace_id or root.id) for root in roots])
        query = {"filter": f"in(trace_id, {traces})", "selects": list(RUN_FIELDS)}
        pages = run_pages(self.client, self.project_id, start, end, **query)
        runs = {run.id: run for page in pages for run in map(as_run, page)}
        runs |= {root.id: root for root in roots}
        for run in runs.values():
            run.child_runs = []
        for run in sorted(runs.values(), key=lambda run: run.start_time):
            if run.parent_run_id in runs:
                runs[run.parent_run_id].child_runs.append(run)  # type: ignore[union-attr]

    def _replace_feedback(
        self, run: Run, existing: list[Feedback], results: list[EvaluationResult], masking: Masking
    ) -> None:
        keys = {result.key for result in results}
        for entry in existing:
            if entry.key in keys and _is_worth_retrying(entry):
                delete_feedback(self.client, entry.id)
        send(
            self.client,
            results,
            masking,
            run_id=run.id,
            session_id=self.project_id,
            start_time=run.start_time,
            extend_trace_retention=self.extend_trace_retention,
        )
