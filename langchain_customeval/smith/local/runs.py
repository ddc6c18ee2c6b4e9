"""Reading runs, through the calls that end on 2027-02-15 and those that replace them."""

from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import Field

from langchain_customeval.smith.local.routing import Json, Site, Time, cursor_page, route
from langchain_customeval.smith.local.run_search import (
    Found,
    find_runs,
    last_day,
    run_stats,
    run_test,
)
from langchain_customeval.smith.local.run_views import RunReader, RunView, new_form, old_form
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.inbox import RunPlace

_OLD_PAGE = 100
_OLD_CONDITIONS = (
    *("session", "session_id", "id", "trace", "parent_run", "run_type", "reference_example"),
    *("start_time", "end_time", "error", "is_root", "execution_order"),
    *("filter", "trace_filter", "tree_filter"),
)


def _page(found: Found, size: int) -> tuple[list[RunView], str | None]:
    """The cursor is the last run's place, so that runs which arrive meanwhile shift no page."""
    page = list(islice(found, size + 1))
    runs = [run for _, run in page[:size]]
    if len(page) <= size:
        return runs, None
    (start_time, arrival), _ = page[size - 1]
    return runs, f"{start_time}/{arrival}"


def _place(cursor: str | None) -> RunPlace | None:
    if not cursor:
        return None
    start_time, _, arrival = cursor.partition("/")
    return start_time, int(arrival)


def _listed(value: str | None) -> list[str] | None:
    return None if value is None else [value]


def _run_types(run_type: str | None) -> list[str] | None:
    return None if run_type is None else [run_type.lower()]


def _find_old(
    site: Site,
    order: Json,
    *,
    session: list[str] | None = None,
    session_id: str | None = None,
    id: list[str] | None = None,
    trace: str | None = None,
    parent_run: str | None = None,
    run_type: str | None = None,
    reference_example: list[str] | None = None,
    start_time: str | None = None,
    end_time: str | None = None,
    error: bool | None = None,
    is_root: bool | None = None,
    execution_order: int | None = None,
    filter: str | None = None,
    trace_filter: str | None = None,
    tree_filter: str | None = None,
) -> Found:
    """The conditions that listing and statistics share. `order` goes to the store as it is."""
    if execution_order is not None and (execution_order != 1 or is_root is False):
        raise ValueError("execution_order can only be 1, for root runs.")
    if session and session_id:
        raise ValueError("Give the project once.")
    if any(isinstance(ids, str) for ids in (session, id, reference_example)):
        raise ValueError("Give the ids of projects, runs and examples as lists.")
    return find_runs(
        RunReader(site),
        run_test(filter, trace_filter, tree_filter),
        projects=session or _listed(session_id),
        ids=id,
        trace=trace,
        is_root=True if execution_order else is_root,
        since=start_time,
        until=end_time,
        failed=error,
        fields={
            "run_type": _run_types(run_type),
            "parent_run_id": _listed(parent_run),
            "reference_example_id": reference_example,
        },
        **order,
    )


@route("POST", "/runs/query", keeps=_OLD_CONDITIONS)
def _query_old(
    site: Site,
    *,
    select: list[str] | None = None,
    order: Literal["asc", "desc"] = "desc",
    limit: Annotated[int, Field(ge=1)] = _OLD_PAGE,
    cursor: str | None = None,
    **conditions: Any,
) -> Json:
    shown = old_form(select)
    ordered = {"newest_first": order == "desc", "after": _place(cursor)}
    runs, next_cursor = _page(_find_old(site, ordered, **conditions), min(limit, _OLD_PAGE))
    return {"runs": list(map(shown, runs)), "cursors": {"next": next_cursor}}


@route("POST", "/runs/stats", keeps=_OLD_CONDITIONS)
def _stats(site: Site, **conditions: Any) -> Json:
    return run_stats(run for _, run in _find_old(site, {}, **conditions))


@route("POST", "/api/v2/runs/query")
def _query(
    site: Site,
    *,
    project_ids: list[str] | None = None,
    reference_dataset_id: str | None = None,
    ids: list[str] | None = None,
    trace_id: str | None = None,
    run_type: str | None = None,
    reference_examples: list[str] | None = None,
    min_start_time: Time | None = None,
    max_start_time: Time | None = None,
    has_error: bool | None = None,
    is_root: bool | None = None,
    filter: str | None = None,
    trace_filter: str | None = None,
    tree_filter: str | None = None,
    selects: list[str] | None = None,
    include_subtree_usage: bool = False,
    page_size: Annotated[int, Field(ge=1, le=1000)] = 100,
    cursor: str | None = None,
) -> Json:
    if bool(project_ids) == bool(reference_dataset_id):
        raise ValueError("Give either project_ids or reference_dataset_id.")
    if reference_dataset_id:
        site.store.datasets.get(reference_dataset_id)
        projects = site.store.projects.find(dataset=reference_dataset_id)
        project_ids = [project.id for project in projects]
        earliest = min((project.body["start_time"] for project in projects), default=None)
        min_start_time = min_start_time or earliest
    shown = new_form(selects)
    found = find_runs(
        RunReader(site, subtree=include_subtree_usage),
        run_test(filter, trace_filter, tree_filter),
        projects=project_ids,
        ids=ids,
        trace=trace_id,
        is_root=is_root,
        failed=has_error,
        fields={
            "run_type": _run_types(run_type),
            "reference_example_id": reference_examples,
        },
        newest_first=True,
        after=_place(cursor),
        **last_day(min_start_time, max_start_time),
    )
    runs, next_cursor = _page(found, page_size)
    return {"items": list(map(shown, runs)), "next_cursor": next_cursor}


@route("GET", "/api/v2/traces/{id}/runs")
def _list_runs_of_trace(
    site: Site,
    trace_id: str,
    *,
    project_id: str,
    min_start_time: Time | None = None,
    max_start_time: Time | None = None,
    filter: str | None = None,
    selects: list[str] | None = None,
    page_size: Annotated[int, Field(ge=1, le=100)] | None = None,
    cursor: Annotated[int, Field(ge=0)] | None = None,
) -> Json:
    shown = new_form(selects)
    found = find_runs(
        RunReader(site, subtree=False),
        run_test(filter),
        projects=[project_id],
        trace=trace_id,
        since=min_start_time,
    )
    # Unlike the other calls' bound, this one is inclusive.
    runs = [run for (start, _), run in found if max_start_time is None or start <= max_start_time]
    next_cursor = None
    if page_size or cursor:
        runs, next_cursor = cursor_page(runs, cursor or 0, page_size or 20)
    return {"items": list(map(shown, runs)), "next_cursor": next_cursor}


def _run_view(reader: RunReader, run_id: str, project_id: str | None = None) -> RunView:
    body = reader.site.store.inbox.run(run_id)
    if body is None or "run_type" not in body:
        raise NotFoundError(f"There is no run with the id {run_id}.")
    if project_id not in (None, body.get("session_id")):
        raise NotFoundError(f"The project {project_id} has no run with the id {run_id}.")
    return RunView(reader, body)


@route("GET", "/runs/{id}")
def _read_old(site: Site, run_id: str) -> Json:
    return old_form()(_run_view(RunReader(site), run_id))


@route("GET", "/api/v2/runs/{id}")
def _retrieve(
    site: Site,
    run_id: str,
    *,
    project_id: str,
    selects: list[str] | None = None,
    start_time: Time | None = None,  # only a hint for a faster search
) -> Json:
    return new_form(selects)(_run_view(RunReader(site, subtree=False), run_id, project_id))


@route("GET", "/api/v2/runs/{id}/url")
def _url(
    site: Site,
    run_id: str,
    *,
    project_id: str,
    trace_id: str,
    start_time: Time | None = None,  # only a hint for a faster search
) -> Json:
    run = _run_view(RunReader(site), run_id, project_id)
    if run.body["trace_id"] != trace_id:
        raise NotFoundError(f"The trace {trace_id} has no run with the id {run_id}.")
    return {"url": site.web_url + run.app_path}
