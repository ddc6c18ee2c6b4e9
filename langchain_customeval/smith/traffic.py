"""A project's scored calls, as an experiment."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Any, NamedTuple

from langsmith import Client
from langsmith.utils import LangSmithNotFoundError

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.core.fields import OUTPUTS_MASKED
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import spent_on
from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError
from langchain_customeval.messages.usage import Usage
from langchain_customeval.results.experiment import TRAFFIC, Experiment, Moment, moment
from langchain_customeval.runner.plan import default_name
from langchain_customeval.smith.client import local_store
from langchain_customeval.smith.importer import is_score, named_scores, put_labels
from langchain_customeval.smith.queries import (
    CLOCK_SKEW,
    RUN_FIELDS,
    as_run,
    feedback_of_project,
    run_pages,
)
from langchain_customeval.smith.retrying import with_retries
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder, NotFoundError
from langchain_customeval.store.inbox import metadata_of, seconds
from langchain_customeval.store.projects import Project, RunPlan
from langchain_customeval.store.store import Store
from langchain_customeval.traces.runs import seconds_since_epoch, trace_of_runs

Json = dict[str, Any]
_LONGEST_KEPT = timedelta(days=400)  # by LangSmith
_PAGE = 500
_FOLLOWED = "followed_traffic"
"""The `data` in the plan of the one copy of a project that `follow_traffic` keeps."""


class _Call(NamedTuple):
    """A run with its feedback, and the runs of its trace."""

    run: Json
    feedback: list[Json]
    trace: list[Json]


def load_traffic(
    project: str,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    client: Client | None = None,
    name: str | None = None,
    store: Folder | None = None,
) -> Experiment:
    """Copy the scored calls of a tracing project into a new experiment.

    Each call that an evaluator scored is a row, with its steps, time, metadata, scores and people's
    labels. Feedback whose source type is "model" is a score, and any other is a label. If a
    metric's evaluator changed, its later scores are under `key (2)`. A label that you add to the
    copy also appears in later copies, and is not sent to LangSmith.

    Args:
        project: The name of the tracing project.
        since: The earliest start time: a datetime, or a span back from now. By default, all calls.
        until: The latest start time, in the same forms. By default now. A datetime without a time
            zone is local time.
        client: The LangSmith client that has the project. Without one it is read from the store.
        name: The experiment's name. By default one is made from the project's.
        store: The folder that the experiment goes in. By default a `LocalClient`'s own, or else
            `.customeval`.

    Returns:
        The new `Experiment`.

    Raises:
        InputError: If there is no such project, it has no scored call in that time, or `since` is
            not before `until`.

    Example:
        >>> from langchain_core.runnables import RunnableLambda
        >>> from langchain_customeval import LiveScorer, LocalClient, PiiEvaluator
        >>> with LocalClient() as client:
        ...     scorer = LiveScorer([PiiEvaluator()], client=client, project_name="prod")
        ...     reply = scorer.attach(RunnableLambda(lambda question: "Hello.")).invoke("Hi")
        ...     is_sent = scorer.flush()
        >>> load_traffic("prod").summary()["no_pii"].mean
        1.0
    """
    local = local_store(client)
    target = Store(store or (local.folder if local else DEFAULT_FOLDER))
    now = datetime.now(UTC)
    start = None if since is None else moment(since)
    end = now if until is None else moment(until)
    if start is not None and start >= end:
        raise InputError("since must be before until.")
    if client is not None:
        client.flush()
    if client is None or local is not None:
        calls = _local_calls(local or target, project, start, end)
    else:
        calls = _hosted_calls(client, project, start or now - _LONGEST_KEPT, end)
    first_page = list(islice(calls, _PAGE))
    if not first_page:
        raise _no_calls(project)
    metadata = {TRAFFIC: project, **_window(start, end)}
    return _new_experiment(
        target, name or default_name(project), TRAFFIC, metadata, first_page, calls
    )


def follow_traffic(store: Store, project: str, start: datetime | None) -> Experiment:
    """Bring the viewer's copy of a project up to date, with its calls from `start` on at least.

    A call keeps its row, so that links and named causes still hold.
    """
    end = datetime.now(UTC)
    calls = _local_calls(store, project, start, end)
    if not (first_page := list(islice(calls, _PAGE))):
        raise _no_calls(project)
    copies = [
        one
        for one in store.projects.experiments()
        if one.plan and (one.plan.data, one.plan.dataset) == (_FOLLOWED, project)
    ]
    if not copies:
        metadata = {TRAFFIC: project, **_window(start, end)}
        return _new_experiment(store, default_name(project), _FOLLOWED, metadata, first_page, calls)
    copy = store.projects.begin(copies[0])
    try:
        until = datetime.fromisoformat(copy.metadata["until"])
        missed = _local_calls(store, project, until, start) if start and until < start else ()
        _save_all(store, copy, first_page, chain(calls, missed))
        since = copy.metadata["since"]
        earliest = min(start, datetime.fromisoformat(since)) if start and since else None
        store.projects.describe(copy, _window(earliest, end))
    finally:
        store.projects.end(copy, "finished")
    return Experiment(store, copy.id)


def _no_calls(project: str) -> NotFoundError:
    return NotFoundError(f"{project!r} has no call in that time that an evaluator scored.")


def _window(start: datetime | None, end: datetime) -> Json:
    return {"since": start.isoformat() if start else None, "until": end.isoformat()}


def _new_experiment(
    store: Store,
    name: str,
    data: str,
    metadata: Json,
    first_page: list[_Call],
    rest: Iterator[_Call],
) -> Experiment:
    plan = RunPlan(
        dataset=metadata[TRAFFIC],
        columns=None,
        repeats=1,
        application=True,
        data=data,
        metrics=[],
        cluster=None,
    )
    project = store.projects.create({"name": name}, plan=plan, metadata=metadata)
    try:
        _save_all(store, project, first_page, rest)
    except BaseException:  # A part of the traffic would pass for all of it.
        store.projects.end(project, "stopped")
        store.projects.delete(project.id)
        raise
    store.projects.end(project, "finished")
    return Experiment(store, project.id)


def _save_all(store: Store, project: Project, page: list[_Call], rest: Iterator[_Call]) -> None:
    metrics = {metric.key: metric for metric in store.results.metrics(project)}
    earlier, run_ids, _ = store.results.heads(project)
    numbers = dict(zip(run_ids, earlier, strict=True))
    while page:
        rows = [
            _row(numbers.setdefault(call.run["id"], len(numbers)), call, metrics) for call in page
        ]
        new = [row for row in rows if row.number >= len(earlier)]
        spent = Usage.total(spent_on(row.scores.values()) for row in new)
        with store.database.transaction():
            store.results.save(project, rows, metrics.__getitem__, spent, may_replace=bool(earlier))
            for row, call in zip(rows, page, strict=True):
                put_labels(store, project, row.number, call.feedback)
        page = list(islice(rest, _PAGE))


def row_of_call(number: int, run: Json) -> Row:
    """Without its steps and scores."""
    # The tracer's own notes start with "ls_".
    metadata = {key: value for key, value in metadata_of(run).items() if not key.startswith("ls_")}
    return Row(
        number,
        example=run["id"],
        inputs=run.get("inputs"),
        outputs=run.get("outputs"),
        metadata={"tags": run["tags"], **metadata} if run.get("tags") else metadata,
        error=run.get("error"),
        latency=seconds(run),
        time=seconds_since_epoch(run["start_time"]),
    )


def _row(number: int, call: _Call, metrics: dict[str, Metric]) -> Row:
    run = call.run
    row = row_of_call(number, run)
    row.take_recording(trace_of_runs(run, call.trace))
    row.outputs_masked = (run.get("extra") or {}).get(OUTPUTS_MASKED)
    scores = named_scores(call.feedback, metrics, set())
    return replace(row, scores={score.key: score for score in scores})


def _local_calls(store: Store, name: str, start: datetime | None, end: datetime) -> Iterator[_Call]:
    if not (found := store.projects.find(name=name)):
        raise NotFoundError(
            f"There is no project {name!r} in {store.folder}. "
            f"For one in LangSmith, pass {argument('client')}."
        )
    inbox = store.inbox
    scan = inbox.scan_runs(projects=[found[0].id], is_scored=True, **_window(start, end))
    runs = (run for _, run in scan)
    while page := list(islice(runs, _PAGE)):
        feedback = _by_run(inbox.feedback(runs=[run["id"] for run in page]))
        for run in page:
            if any(map(is_score, feedback[run["id"]])):
                yield _Call(run, feedback[run["id"]], inbox.runs_of_trace(run["trace_id"]))


def _hosted_calls(client: Client, name: str, start: datetime, end: datetime) -> Iterator[_Call]:
    """One scan of all runs, as a query for each trace would soon meet the rate limit."""
    try:
        project = with_retries(client.read_project, project_name=name)
    except LangSmithNotFoundError:
        raise NotFoundError(f"LangSmith has no project {name!r}.") from None
    entries = feedback_of_project(client, project.id, start - CLOCK_SKEW)
    feedback = _by_run([entry.model_dump(mode="json") for entry in entries])
    scored = {run_id for run_id, given in feedback.items() if any(map(is_score, given))}
    wanted_traces = scored | {entry["trace_id"] for run_id in scored for entry in feedback[run_id]}
    traces: dict[str, list[Json]] = {}
    calls: dict[tuple[float, str], _Call] = {}
    # A call's last steps may start after the window's end.
    pages = run_pages(client, project.id, start, end + CLOCK_SKEW, selects=list(RUN_FIELDS))
    for found in chain.from_iterable(pages):
        run_id = str(found.id)
        trace_id = str(found.trace_id or found.id)
        if run_id not in scored and trace_id not in wanted_traces:
            continue
        run = loads(dumps(dict(as_run(found))))
        trace = traces.setdefault(trace_id, [])  # it fills up as the scan goes on
        trace.append(run)
        started = seconds_since_epoch(run["start_time"]) or 0.0
        if run_id in scored and started < end.timestamp():
            calls[started, run_id] = _Call(run, feedback[run_id], trace)
    return (calls[key] for key in sorted(calls))


def _by_run(entries: list[Json]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for entry in entries:
        found.setdefault(entry["run_id"], []).append(entry)
    return found
