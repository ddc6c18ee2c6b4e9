"""Finding the runs that a query asks for, and adding them up."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from langchain_customeval.smith.local.filters import (
    Field,
    Pairs,
    Test,
    Vocabulary,
    compile_filter,
    leaves,
)
from langchain_customeval.smith.local.routing import Json, Site, UnsupportedError
from langchain_customeval.smith.local.run_views import RunReader, RunView, usage_field
from langchain_customeval.smith.local.statistics import feedback_stats, percentile
from langchain_customeval.smith.local.usage import USAGE_FIELDS, total_usage
from langchain_customeval.store.database import timestamp
from langchain_customeval.store.inbox import RunPlace, source_of
from langchain_customeval.traces.runs import seconds_since_epoch

Found = Iterator[tuple[RunPlace, RunView]]


def _text(name: str) -> Field:
    return "text", lambda run: run.body.get(name) or None


def _entries(prefix: str, value: Any) -> Iterator[Json]:
    for path, leaf in leaves(value or {}):
        yield {f"{prefix}_key": path, f"{prefix}_value": leaf}


def _input_entries(run: RunView) -> Iterator[Json]:
    return _entries("input", run.body.get("inputs"))


def _output_entries(run: RunView) -> Iterator[Json]:
    return _entries("output", run.body.get("outputs"))


def _metadata_entries(run: RunView) -> Iterator[Json]:
    yield from _entries("metadata", run.metadata)
    for key, value in run.metadata.items():
        if isinstance(value, dict | list):  # the key of a nested value is a key too
            yield {"metadata_key": key, "metadata_value": value}


def _feedback_entries(run: RunView) -> Iterator[Json]:
    for entry in run.feedback:
        yield {
            "feedback_key": entry["key"],
            "feedback_score": entry.get("score"),
            "feedback_value": entry.get("value"),
            "feedback_source": source_of(entry),
        }


_TEXTS = ("id", "name", "error", "trace_id", "parent_run_id", "reference_example_id", "session_id")
_NUMBERS = [name for name in USAGE_FIELDS if not name.endswith("_details")]
_SEARCHED = ("name", "inputs", "outputs", "error", "tags")
RUN_VOCABULARY = Vocabulary(
    fields={
        **{name: _text(name) for name in _TEXTS},
        **{name: ("number", usage_field(name)) for name in _NUMBERS},
        "run_type": ("word", lambda run: run.body["run_type"].lower()),
        "status": ("word", lambda run: run.status),
        "thread_id": ("text", lambda run: run.thread_id),
        "is_root": ("bool", lambda run: run.is_root),
        "start_time": ("time", lambda run: run.body["start_time"]),
        "end_time": ("time", lambda run: run.end_time),
        "latency": ("seconds", lambda run: run.latency),
        "tags": ("list", lambda run: run.body.get("tags")),
        "metadata": ("object", lambda run: run.metadata),
    },
    pairs=[
        Pairs("metadata_key", {"metadata_value": "any"}, _metadata_entries),
        Pairs("input_key", {"input_value": "any"}, _input_entries),
        Pairs("output_key", {"output_value": "any"}, _output_entries),
        Pairs(
            "feedback_key",
            {"feedback_score": "number", "feedback_value": "any", "feedback_source": "word"},
            _feedback_entries,
        ),
    ],
    searched=lambda run: [run.metadata, *map(run.body.get, _SEARCHED)],
)


def run_test(
    filter: str | None, trace_filter: str | None = None, tree_filter: str | None = None
) -> Test:
    """The filters are about the run, the root of its trace, and any run of its trace."""
    of_run = compile_filter(filter, RUN_VOCABULARY)
    of_root = compile_filter(trace_filter, RUN_VOCABULARY)
    of_any = compile_filter(tree_filter, RUN_VOCABULARY)

    def test(run: RunView) -> bool:
        if not of_run(run):
            return False
        if trace_filter and not (run.trace.root and of_root(run.trace.root)):
            return False
        return not tree_filter or any(map(of_any, run.trace.runs))

    return test


def find_runs(reader: RunReader, test: Test | None = None, **conditions: Any) -> Found:
    """`conditions` are those of the store's `scan_runs`."""
    for project_id in conditions.get("projects") or ():
        if has_only_rows(reader.site, project_id):
            raise UnsupportedError(
                "reading an experiment of `evaluate` as runs; `load_experiment` reads its rows"
            )
    for place, body in reader.site.store.inbox.scan_runs(**conditions):
        run = RunView(reader, body)
        if test is None or test(run):
            yield place, run


def has_only_rows(site: Site, project_id: str) -> bool:
    """True for an experiment of `evaluate`, which would look empty as a project of runs."""
    if site.store.projects.get(project_id).kind != "evaluate":
        return False
    return next(site.store.inbox.scan_runs(projects=[project_id]), None) is None


def last_day(since: str | None, until: str | None) -> Json:
    """The newer calls look at the last day unless they are told otherwise."""
    now = datetime.now(UTC)
    return {
        "since": since or timestamp((now - timedelta(days=1)).isoformat()),
        "until": until or timestamp(now.isoformat()),
    }


def run_stats(runs: Iterable[RunView]) -> Json:
    """A model call counts once, though the runs may include several that are above it."""
    count = 0
    failed = 0
    last_start = None
    latencies = []
    first_tokens = []
    calls: dict[str, Json] = {}
    feedback = []
    for run in runs:
        count += 1
        if run.status == "error":
            failed += 1
        last_start = max(last_start or "", run.body["start_time"])
        if (latency := run.latency) is not None:
            latencies.append(latency)
        if first_token := seconds_since_epoch(run.first_token_time):
            first_tokens.append(first_token - (seconds_since_epoch(run.body["start_time"]) or 0))
        calls |= run.calls
        feedback += run.feedback
    return {
        "run_count": count,
        "error_rate": failed / count if count else None,
        "streaming_rate": len(first_tokens) / count if count else None,
        "last_run_start_time": last_start,
        "latency_p50": percentile(latencies, 50),
        "latency_p99": percentile(latencies, 99),
        "first_token_p50": percentile(first_tokens, 50),
        "first_token_p99": percentile(first_tokens, 99),
        "feedback_stats": feedback_stats(feedback),
        **total_usage(calls.values()),
    }
