"""Where the links of LangSmith's SDK lead: to an experiment, a tracing project or a run."""

from itertools import islice

from aiohttp import web

from langchain_customeval.messages.text import display_text
from langchain_customeval.reports.formats import NOTHING, number
from langchain_customeval.reports.lines import Lines
from langchain_customeval.reports.steps import step_tree
from langchain_customeval.reports.table import Table
from langchain_customeval.smith.traffic import row_of_call
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.traces.runs import trace_of_all
from langchain_customeval.viewer.metadata import has_values
from langchain_customeval.viewer.traffic import WINDOWS
from langchain_customeval.viewer.visit import Visit

_LATEST_RUNS = 50


def follow_printed_link(visit: Visit) -> web.Response:
    """The links that LangSmith's runners print."""
    for comparison in visit.site.store.datasets.comparisons():
        if comparison["id"] == visit.text("comparativeExperiment"):
            return visit.redirect(f"/pairwise/{comparison['id']}")
    first, *others = visit.text("selectedSessions").split(",")
    if others:
        return visit.redirect("/compare", baseline=first, candidate=others[0])
    return visit.redirect(f"/e/{visit.site.experiment(first).id}")


def show_project(visit: Visit) -> web.Response:
    store = visit.site.store
    project = store.projects.get(visit.path["project"])
    if project.is_experiment:
        return visit.redirect(f"/e/{project.id}")
    found = store.inbox.scan_runs(projects=[project.id], is_root=True, newest_first=True)
    calls = ((run.get("name"), row_of_call(0, run)) for _, run in found)
    wanted = (call for call in calls if has_values(call[1].metadata, visit.where))
    runs = list(islice(wanted, _LATEST_RUNS + 1))
    return visit.render(
        "project",
        project=project,
        runs=runs[:_LATEST_RUNS],
        has_more=len(runs) > _LATEST_RUNS,
        where=dict(visit.where),
        lines=Lines(row for _, row in runs),
        is_scored=store.inbox.has_scored_runs(project.id),
        windows=WINDOWS,
    )


def show_run(visit: Visit) -> web.Response:
    """The link's project is not read: the SDK names the default one for a run that names none."""
    store = visit.site.store
    run_id = visit.path["run"]
    if (run := store.inbox.run(run_id)) is None or "session_id" not in run:
        raise NotFoundError(f"There is no run with the id {run_id}.")
    if place := store.results.place_of_run(run_id):
        return visit.redirect(f"/e/{place[0]}/rows/{place[1]}")
    rows = [
        [
            entry["key"],
            number(entry.get("score")),
            display_text(entry.get("value")) or NOTHING,
            entry.get("comment") or "",
        ]
        for entry in store.inbox.feedback(runs=[run_id])
    ]
    return visit.render(
        "run",
        project=store.projects.get(run["session_id"]),
        name=run.get("name", run_id),
        call=row_of_call(0, run),
        parent=store.inbox.run(run["parent_run_id"]) if run.get("parent_run_id") else None,
        tree=step_tree(trace_of_all(store.inbox.tree(run_id))),
        feedback=Table("Feedback", ["key", "score", "value", "comment"], rows, figures=1),
    )
