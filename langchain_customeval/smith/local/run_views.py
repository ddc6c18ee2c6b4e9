"""A stored run with the fields that a server works out: status, usage, feedback and links."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

from langchain_customeval.failures import error_line
from langchain_customeval.smith.local.attachments import described_links, links
from langchain_customeval.smith.local.filters import as_text
from langchain_customeval.smith.local.routing import TENANT, Json, Site, UnsupportedError
from langchain_customeval.smith.local.statistics import feedback_stats
from langchain_customeval.smith.local.usage import (
    USAGE_FIELDS,
    TraceUsage,
    total_usage,
    trace_usage,
)
from langchain_customeval.store.database import timestamp
from langchain_customeval.store.inbox import metadata_of, seconds

_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
_ID_LENGTH = 36
_PREVIEW = 200
_TRACES_KEPT = 256


class TraceView:
    """The runs of one trace, each after its parent."""

    def __init__(self, reader: "RunReader", trace_id: str) -> None:
        runs = [run for run in reader.site.store.inbox.runs_of_trace(trace_id) if "run_type" in run]
        self._parents = {run["id"]: run.get("parent_run_id") for run in runs}
        runs.sort(key=lambda run: len(self.ancestors(run["id"])))
        self.runs: list[RunView] = [RunView(reader, run) for run in runs]

    def ancestors(self, run_id: str) -> list[str]:
        """From the root down to the parent."""
        found: list[str] = []
        parent = self._parents.get(run_id)
        while parent and parent not in found:
            found.insert(0, parent)
            parent = self._parents.get(parent)
        return found

    @property
    def root(self) -> "RunView | None":
        return next((run for run in self.runs if run.is_root), None)

    @cached_property
    def usage(self) -> TraceUsage:
        return trace_usage([run.body for run in self.runs])


class RunReader:
    """Makes the views for one request, and reads each trace once for them.

    Args:
        subtree: Whether a run's usage and first token include those of the runs below it.
        comparison: A comparative experiment. The feedback of any other one is left out.
    """

    def __init__(self, site: Site, *, subtree: bool = True, comparison: str | None = None) -> None:
        self.site = site
        self.subtree = subtree
        self.comparison = comparison
        self.trace = lru_cache(_TRACES_KEPT)(lambda trace_id: TraceView(self, trace_id))


class RunView:
    """Nothing is worked out until a filter or a selection asks for it."""

    def __init__(self, reader: RunReader, body: Json) -> None:
        self.reader = reader
        self.body = body
        self.id: str = body["id"]
        self.is_root = not body.get("parent_run_id")
        self.metadata: Json = metadata_of(body)

    @property
    def trace(self) -> TraceView:
        return self.reader.trace(self.body["trace_id"])

    @cached_property
    def feedback(self) -> list[Json]:
        entries = self.reader.site.store.inbox.feedback(runs=[self.id])
        if not self.reader.comparison:
            return entries
        allowed = (None, self.reader.comparison)
        return [entry for entry in entries if entry.get("comparative_experiment_id") in allowed]

    @cached_property
    def calls(self) -> dict[str, Json]:
        """The usage that counts for this run, by the id of the run that reported it."""
        usage = self.trace.usage
        counted = [self.id]
        if self.reader.subtree:
            counted = usage.below.get(self.id, counted)
        return {run_id: usage.own[run_id] for run_id in counted if run_id in usage.own}

    @cached_property
    def usage(self) -> Json:
        return total_usage(self.calls.values())

    @property
    def status(self) -> str:
        if given := self.body.get("status"):
            return str(given).lower()
        if self.body.get("error"):
            return "error"
        return "success" if self.body.get("end_time") else "pending"

    @property
    def end_time(self) -> str | None:
        return timestamp(self.body["end_time"]) if self.body.get("end_time") else None

    @property
    def latency(self) -> float | None:
        return seconds(self.body)

    @property
    def parent_run_ids(self) -> list[str]:
        if self.is_root:
            return []
        # The dotted order lists a run's ancestors, each as a time and an id.
        *ancestors, _ = self.body.get("dotted_order", "").split(".")
        listed = [part[-_ID_LENGTH:] for part in ancestors]
        return listed or self.trace.ancestors(self.id)

    @property
    def thread_id(self) -> str | None:
        for key in _THREAD_KEYS:
            if self.metadata.get(key) is not None:
                return str(self.metadata[key])
        root = None if self.is_root else self.trace.root
        return root.thread_id if root else None

    @cached_property
    def first_token_time(self) -> str | None:
        runs = [self]
        if self.reader.subtree:
            runs += [run for run in self.trace.runs if self.id in self.trace.ancestors(run.id)]
        times = []
        for run in runs:
            for event in run.body.get("events") or ():
                if event.get("name") == "new_token" and event.get("time"):
                    times.append(event["time"])
            if reported := run.body.get("first_token_time"):
                times.append(reported)
        return min(map(timestamp, times), default=None)

    @property
    def app_path(self) -> str:
        return f"/o/{TENANT}/projects/p/{self.body.get('session_id')}/r/{self.id}"


def preview(value: Any) -> str | None:
    return None if value is None else as_text(value)[:_PREVIEW]


def error_preview(run: RunView) -> str | None:
    return preview(error_line(run.body["error"])) if run.body.get("error") else None


Getters = dict[str, Callable[[RunView], Any]]


def _stored(name: str) -> Callable[[RunView], Any]:
    return lambda run: run.body.get(name)


def usage_field(name: str) -> Callable[[RunView], Any]:
    return lambda run: run.usage[name]


def _raw_usage_field(name: str) -> Callable[[RunView], Any]:
    return lambda run: {"raw": run.usage[name]} if run.usage[name] else None


def _descendant_ids(run: RunView) -> list[str]:
    return [other.id for other in run.trace.runs if run.id in other.parent_run_ids]


_STORED = (
    *("id", "name", "run_type", "start_time", "inputs", "outputs", "error", "extra", "events"),
    *("tags", "trace_id", "dotted_order", "reference_example_id"),
)
_SHARED: Getters = {
    **{name: _stored(name) for name in _STORED},
    **{name: usage_field(name) for name in USAGE_FIELDS},
    "status": lambda run: run.status,
    "end_time": lambda run: run.end_time,
    "first_token_time": lambda run: run.first_token_time,
    "parent_run_ids": lambda run: run.parent_run_ids,
    "thread_id": lambda run: run.thread_id,
    "app_path": lambda run: run.app_path,
    "feedback_stats": lambda run: feedback_stats(run.feedback) or None,
    "inputs_preview": lambda run: preview(run.body.get("inputs")),
    "outputs_preview": lambda run: preview(run.body.get("outputs")),
}
_OLD_FIELDS: Getters = {
    **_SHARED,
    **{name: _stored(name) for name in ("session_id", "parent_run_id", "serialized")},
    "dotted_order": lambda run: run.body.get("dotted_order", ""),
    "s3_urls": lambda run: described_links(run.reader.site, run.body),
    "child_run_ids": _descendant_ids,
}
_OLD_REQUIRED = ("id", "name", "run_type", "start_time", "trace_id")
_NEVER_SET = (
    *("price_model_id", "thread_evaluation_time", "last_queued_at", "share_url", "ls_user_id"),
    "inserted_at",
)
"""These tell of hosted features, none of which has touched a local run."""
NEW_FIELDS: Getters = {
    **_SHARED,
    **{name: _raw_usage_field(name) for name in USAGE_FIELDS if name.endswith("_details")},
    **dict.fromkeys(_NEVER_SET, lambda _: None),
    "run_type": lambda run: run.body["run_type"].upper(),
    "status": lambda run: run.status.upper(),
    "project_id": _stored("session_id"),
    "manifest": _stored("serialized"),
    "is_root": lambda run: run.is_root,
    "metadata": lambda run: run.metadata,
    "latency_seconds": lambda run: run.latency,
    "error_preview": error_preview,
    "attachments": lambda run: links(run.reader.site, run.body),
    "reference_dataset_id": lambda run: run.reader.site.store.examples.dataset_of(
        run.body.get("reference_example_id")
    ),
}


def selection(getters: Getters, names: Iterable[str]) -> Callable[[RunView], Json]:
    chosen = {}
    for name in names:
        if name.lower() not in getters:
            raise UnsupportedError(f"selecting {name!r} of a run")
        chosen[name.lower()] = getters[name.lower()]
    return lambda run: {name: read(run) for name, read in chosen.items()}


def old_form(select: list[str] | None = None) -> Callable[[RunView], Json]:
    """As `list_runs` reads a run. Without a selection it has every field."""
    # Listing each run's descendants takes the square of a trace's size.
    names = select or [name for name in _OLD_FIELDS if name != "child_run_ids"]
    return selection(_OLD_FIELDS, [*_OLD_REQUIRED, *names])


def new_form(selects: list[str] | None) -> Callable[[RunView], Json]:
    """As `runs.query` reads a run. Without a selection it has only its id."""
    return selection(NEW_FIELDS, ["id", *(selects or ())])
