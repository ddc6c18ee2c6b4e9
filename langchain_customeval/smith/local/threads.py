"""Threads: the traces of a project that share a `thread_id` in their metadata."""

from typing import Annotated

from pydantic import Field

from langchain_customeval.smith.local.routing import (
    Count,
    Json,
    Site,
    Time,
    UnsupportedError,
    cursor_page,
    route,
)
from langchain_customeval.smith.local.run_search import find_runs, last_day, run_stats, run_test
from langchain_customeval.smith.local.run_views import (
    NEW_FIELDS,
    Getters,
    RunReader,
    RunView,
    error_preview,
    preview,
    selection,
)
from langchain_customeval.smith.local.statistics import feedback_stats
from langchain_customeval.smith.local.usage import USAGE_FIELDS

PageSize = Annotated[int, Field(ge=1, le=100)]


def _threads(site: Site, project_id: str, window: Json) -> dict[str, list[RunView]]:
    """Each thread's root runs, the earliest first."""
    threads: dict[str, list[RunView]] = {}
    for _, root in find_runs(RunReader(site), projects=[project_id], is_root=True, **window):
        if (thread_id := root.thread_id) is not None:
            threads.setdefault(thread_id, []).append(root)
    return threads


def _turns(site: Site, project_id: str, thread_id: str) -> list[RunView]:
    found = find_runs(RunReader(site), projects=[project_id], is_root=True)
    return [root for _, root in found if root.thread_id == thread_id]


def _last_end(turns: list[RunView]) -> str | None:
    return max((end for turn in turns if (end := turn.end_time)), default=None)


def _summary(thread_id: str, turns: list[RunView], thread_feedback: list[Json]) -> Json:
    stats = run_stats(turns)
    first = turns[0]
    last = turns[-1]
    failed = [turn for turn in turns if turn.status == "error"]
    feedback = [entry for turn in turns for entry in turn.feedback]
    feedback += [entry for entry in thread_feedback if entry.get("feedback_thread_id") == thread_id]
    summary = {
        "thread_id": thread_id,
        "count": len(turns),
        "trace_id": first.id,
        "first_trace_id": first.id,
        "last_trace_id": last.id,
        "start_time": first.body["start_time"],
        "min_start_time": first.body["start_time"],
        "max_start_time": last.body["start_time"],
        "last_end_time": _last_end(turns),
        "first_inputs": preview(first.body.get("inputs")),
        "last_outputs": preview(last.body.get("outputs")),
        "num_errored_turns": len(failed),
        "last_error": error_preview(failed[-1]) if failed else None,
        "feedback_stats": feedback_stats(feedback),
    }
    for name in ("latency_p50", "latency_p99", "total_tokens", "total_cost"):
        summary[name] = stats[name]
    for unit in ("token", "cost"):
        sent = stats[f"prompt_{unit}_details"] or {}
        received = stats[f"completion_{unit}_details"] or {}
        totals = {kind: sent.get(kind, 0) + received.get(kind, 0) for kind in sent | received}
        summary[f"total_{unit}_details"] = totals or None
    return summary


@route("POST", "/api/v2/threads/query")
def _query(
    site: Site,
    *,
    project_id: str,
    min_start_time: Time | None = None,
    max_start_time: Time | None = None,
    filter: str | None = None,
    trace_filter: str | None = None,
    tree_filter: str | None = None,
    page_size: PageSize = 20,
    cursor: Count = 0,
) -> Json:
    """A thread is found if each filter holds for one of its turns. The latest comes first."""
    tests = [run_test(filter), run_test(trace_filter), run_test(None, tree_filter=tree_filter)]
    threads = _threads(site, project_id, last_day(min_start_time, max_start_time))
    found = []
    for thread_id, turns in threads.items():
        if all(any(map(test, turns)) for test in tests):
            found.append(thread_id)
    found.sort(key=lambda thread_id: threads[thread_id][-1].body["start_time"], reverse=True)
    page, next_cursor = cursor_page(found, cursor, page_size)
    thread_feedback = site.store.inbox.feedback(projects=[project_id], on_runs=False)
    items = [_summary(thread_id, threads[thread_id], thread_feedback) for thread_id in page]
    return {"items": items, "next_cursor": next_cursor}


@route("GET", "/api/v2/threads/{id}/traces")
def _list_traces(
    site: Site,
    thread_id: str,
    *,
    project_id: str,
    filter: str | None = None,
    trace_filter: str | None = None,
    tree_filter: str | None = None,
    selects: list[str] | None = None,
    page_size: PageSize = 20,
    cursor: Count = 0,
) -> Json:
    turns = _turns(site, project_id, thread_id)
    numbers = {turn.id: number for number, turn in enumerate(turns, 1)}
    fields: Getters = {
        **NEW_FIELDS,
        "latency": lambda turn: turn.latency,
        "turn_number": lambda turn: numbers[turn.id],
    }
    shown = selection(fields, ["trace_id", *(selects or ())])
    test = run_test(filter, trace_filter, tree_filter)
    page, next_cursor = cursor_page((turn for turn in turns if test(turn)), cursor, page_size)
    return {"items": list(map(shown, page)), "next_cursor": next_cursor}


@route("GET", "/api/v2/threads/{id}/stats")
def _stats(
    site: Site, thread_id: str, *, session_id: str, selects: list[str], filter: str | None = None
) -> Json:
    test = run_test(filter)
    turns = [turn for turn in _turns(site, session_id, thread_id) if test(turn)]
    stats = run_stats(turns)
    known = {
        "turns": len(turns),
        "first_start_time": turns[0].body["start_time"] if turns else None,
        "last_start_time": stats["last_run_start_time"],
        "last_end_time": _last_end(turns),
        "latency_p50_seconds": stats["latency_p50"],
        "latency_p99_seconds": stats["latency_p99"],
        "feedback_stats": stats["feedback_stats"],
    }
    for name in USAGE_FIELDS:
        is_raw = name.endswith("_details") and stats[name]
        known[name] = {"raw": stats[name]} if is_raw else stats[name]
    chosen = {}
    for select in selects:
        name = select.lower() + ("_seconds" if select.startswith("LATENCY") else "")
        if name not in known:
            raise UnsupportedError(f"selecting {select!r} of a thread")
        chosen[name] = known[name]
    return chosen
