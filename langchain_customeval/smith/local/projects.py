"""Tracing projects and experiments, which the API calls sessions."""

from typing import Any

import pydantic

from langchain_customeval.smith.importer import Importer
from langchain_customeval.smith.local.filters import holds
from langchain_customeval.smith.local.routing import TENANT, Count, Json, Site, page_of, route
from langchain_customeval.smith.local.run_search import find_runs, has_only_rows, run_stats
from langchain_customeval.smith.local.run_views import RunReader
from langchain_customeval.smith.local.statistics import feedback_stats
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.inbox import metadata_of
from langchain_customeval.store.projects import Project

_CHANGEABLE = ("name", "description", "extra", "end_time")
_PROJECT_FIELDS = (
    *(*_CHANGEABLE, "id", "start_time", "reference_dataset_id"),
    *("num_examples", "num_repetitions", "evaluator_keys"),
)


def _shown(site: Site, project: Project, include_stats: bool = False) -> Json:
    shown = project.body | {"tenant_id": TENANT}
    if include_stats:
        roots = find_runs(RunReader(site), projects=[project.id], is_root=True)
        shown |= run_stats(run for _, run in roots)
        own = site.store.inbox.feedback(projects=[project.id], on_runs=False)
        of_project = (entry for entry in own if not entry.get("feedback_thread_id"))
        shown["session_feedback_stats"] = feedback_stats(of_project)
    return shown


def _metadata(project: Project) -> Json:
    return metadata_of(project.body) or project.metadata


def dataset_version_of(project: Project) -> str | None:
    """The tag or time of the data that an experiment ran on, if its runner said."""
    version = _metadata(project).get("dataset_version")
    return version if isinstance(version, str) else None


def _ran_on(site: Site, project: Project, version: str) -> bool:
    dataset_id = project.body["reference_dataset_id"]
    own = dataset_version_of(project)
    if not (dataset_id and own):
        return False
    datasets = site.store.datasets
    try:
        return datasets.version(dataset_id, own) == datasets.version(dataset_id, version)
    except NotFoundError:  # a tag belongs to one data set, and the list may span several
        return own == version


@route("POST", "/sessions", keeps=_PROJECT_FIELDS)
def _create(site: Site, *, upsert: bool = False, **fields: Any) -> Json:
    importer = Importer(site.store)
    with site.store.database.transaction():
        existing = site.store.projects.find(name=fields["name"]) if upsert else []
        if not existing:
            return _shown(site, importer.create_project(fields))
        [project] = existing
        if fields.get("reference_dataset_id") not in (None, project.body["reference_dataset_id"]):
            raise ValueError(f"{project.name!r} exists, and is not about that data set.")
        changes = {name: value for name, value in fields.items() if value and name != "id"}
        if changes.keys() - {"name", "reference_dataset_id"}:
            project = importer.update_project(project.id, changes)
        return _shown(site, project)


@route("GET", "/sessions")
def _list(
    site: Site,
    *,
    id: list[str] | None = None,
    name: str | None = None,
    name_contains: str = "",
    reference_dataset: str | None = None,
    reference_free: bool | None = None,
    dataset_version: str | None = None,
    metadata: pydantic.Json[Json] | None = None,
    include_stats: bool = False,
    offset: Count | None = None,
    limit: Count = 100,
) -> list[Json]:
    projects = site.store.projects
    found = projects.find(ids=id, name=name, dataset=reference_dataset)
    asks_for_any = all(given is None for given in (id, name, reference_dataset, offset))
    if not found and limit == 1 and asks_for_any:
        # The SDK looks for the tenant like this for every example, until it finds a project.
        found = [projects.named("default")]
    kept = (
        project
        for project in found
        if name_contains.lower() in project.name.lower()
        and reference_free in (None, not project.is_experiment)
        and holds(_metadata(project), metadata or {})
        and (dataset_version is None or _ran_on(site, project, dataset_version))
    )
    shown = []
    for project in page_of(kept, offset or 0, limit):
        # An experiment of `evaluate` has no runs to add up. Only a call for it alone is refused.
        with_stats = include_stats and (name is not None or not has_only_rows(site, project.id))
        shown.append(_shown(site, project, with_stats))
    return shown


@route("GET", "/sessions/{id}")
def _read(
    site: Site,
    project_id: str,
    *,
    include_stats: bool = False,
    limit: Count = 1,  # the SDK sends it, as it shares code with the search by name
) -> Json:
    return _shown(site, site.store.projects.get(project_id), include_stats)


@route("PATCH", "/sessions/{id}", keeps=_CHANGEABLE)
def _update(site: Site, project_id: str, **changes: Any) -> Json:
    return _shown(site, Importer(site.store).update_project(project_id, changes))


@route("DELETE", "/sessions/{id}")
def _delete(site: Site, project_id: str) -> None:
    site.store.projects.delete(project_id)
