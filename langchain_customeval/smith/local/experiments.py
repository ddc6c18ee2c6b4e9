"""An experiment's results, as examples with their runs."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from langchain_customeval.smith.local.examples import shown_example
from langchain_customeval.smith.local.projects import dataset_version_of
from langchain_customeval.smith.local.routing import (
    Count,
    Fields,
    Json,
    Site,
    cursor_page,
    page_of,
    route,
)
from langchain_customeval.smith.local.run_search import find_runs, run_test
from langchain_customeval.smith.local.run_views import RunReader, RunView, new_form, old_form
from langchain_customeval.smith.local.statistics import feedback_stats
from langchain_customeval.store.projects import Project

Filters = dict[str, list[str]]
RunsByExample = dict[str, list[RunView]]


class _Sort(Fields):
    by: str
    order: Literal["ASC", "DESC"] = "DESC"


def _experiments(site: Site, dataset_id: str, ids: list[str], filters: Filters) -> list[Project]:
    projects = [site.store.projects.get(project_id) for project_id in dict.fromkeys(ids)]
    if not projects or filters.keys() - set(ids):
        raise ValueError("Name one experiment or more, and filter only those.")
    for project in projects:
        if project.body["reference_dataset_id"] != dataset_id:
            raise ValueError(f"{project.name!r} is no experiment on the data set {dataset_id}.")
    return projects


def _runs_by_example(reader: RunReader, projects: list[Project], filters: Filters) -> RunsByExample:
    """An example is kept if each filtered experiment has a run for it that passes."""
    found: RunsByExample = {}
    required = []
    for project in projects:
        tests = [run_test(text) for text in filters.get(project.id, ())]
        passed = set()
        for _, run in find_runs(reader, projects=[project.id], is_root=True):
            example_id = run.body.get("reference_example_id")
            if example_id and all(test(run) for test in tests):
                found.setdefault(example_id, []).append(run)
                passed.add(example_id)
        if tests:
            required.append(passed)
    kept = set(found).intersection(*required)
    return {example_id: runs for example_id, runs in found.items() if example_id in kept}


def _sorted(found: RunsByExample, sort: _Sort) -> list[str]:
    """Examples without the score come last in either order."""
    key = sort.by.removeprefix("feedback.")
    means = {}
    for example_id, runs in found.items():
        stats = feedback_stats(entry for run in runs for entry in run.feedback)
        if (mean := stats.get(key, {}).get("avg")) is not None:
            means[example_id] = mean
    scored = sorted(means, key=means.__getitem__, reverse=sort.order == "DESC")
    return scored + [example_id for example_id in found if example_id not in means]


def _shown(
    site: Site,
    project: Project,
    example_id: str,
    runs: list[RunView],
    form: Callable[[RunView], Json],
) -> Json:
    """The example is as the experiment saw it, whatever became of it since."""
    version = dataset_version_of(project) or runs[0].body["start_time"]
    example = site.store.examples.last_known(example_id, version)
    shown = shown_example(site, example) if example else {"id": example_id}
    return shown | {"runs": list(map(form, runs))}


@route("POST", "/api/v2/datasets/{id}/experiment-runs")
def _query(
    site: Site,
    dataset_id: str,
    *,
    experiment_ids: list[str],
    example_ids: list[str] | None = None,
    comparative_experiment_id: str | None = None,
    filters: Filters | None = None,
    selects: list[str] | None = None,
    sort: _Sort | None = None,
    page_size: Annotated[int, Field(ge=1, le=100)] = 20,
    cursor: Count = 0,
) -> Json:
    form = new_form(selects)
    projects = _experiments(site, dataset_id, experiment_ids, filters or {})
    if sort and len(projects) > 1:
        raise ValueError("sort takes one experiment only.")
    reader = RunReader(site, comparison=comparative_experiment_id)
    found = _runs_by_example(reader, projects, filters or {})
    order = _sorted(found, sort) if sort else list(found)
    wanted = set(order if example_ids is None else example_ids)
    kept = (example_id for example_id in order if example_id in wanted)
    page, next_cursor = cursor_page(kept, cursor, page_size)
    items = [_shown(site, projects[0], example_id, found[example_id], form) for example_id in page]
    return {"items": items, "next_cursor": next_cursor}


@route("POST", "/datasets/{id}/runs")
def _query_old(
    site: Site,
    dataset_id: str,
    *,
    session_ids: list[str],
    comparative_experiment_id: str | None = None,
    filters: Filters | None = None,
    preview: bool = False,
    offset: Count = 0,
    limit: Count = 100,
) -> list[Json]:
    whole = old_form()

    def form(run: RunView) -> Json:
        return whole(run) | ({"inputs": None, "outputs": None} if preview else {})

    projects = _experiments(site, dataset_id, session_ids, filters or {})
    reader = RunReader(site, comparison=comparative_experiment_id)
    found = _runs_by_example(reader, projects, filters or {})
    page = page_of(found, offset, limit)
    return [_shown(site, projects[0], example_id, found[example_id], form) for example_id in page]
