"""The pages of one experiment: its rows, one row, one step, and its rows as a data set."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from aiohttp import web

from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.reports.content import content_of
from langchain_customeval.reports.counts import counts_of
from langchain_customeval.reports.rows import RowView
from langchain_customeval.reports.steps import StepTree, step_body, step_figures, step_tree
from langchain_customeval.results.experiment import TRAFFIC, Experiment, Selection
from langchain_customeval.results.overview import shown_metrics
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.store import Store
from langchain_customeval.traces.runs import trace_of_all
from langchain_customeval.viewer import labelling
from langchain_customeval.viewer.visit import Visit

_ROWS_PER_PAGE = 50
_STEPS_IN_FULL = 100


def show_rows(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    overview = experiment._overview()
    metrics = shown_metrics(experiment)
    query = visit.row_query()
    numbers = visit.site.select(experiment, query)
    paging = visit.paging(len(numbers), _ROWS_PER_PAGE)
    is_running = overview["state"] == "running"
    reasons = [
        kind for summary in overview["metrics"] for kind in counts_of(summary, overview).failures
    ]
    kinds = ["scored", "unscored", *(["waiting"] if is_running else []), *dict.fromkeys(reasons)]
    asked_for = [metric for metric in metrics if metric.key in (query.key, query.sort)]
    return visit.render(
        "experiment",
        overview=overview,
        histograms=experiment._grid.histograms(),
        metrics=metrics,
        listed_metric=next(iter(asked_for or metrics), None),
        pairwise=visit.site.pairwise_results(experiment.id),
        labelled=labelling.of_experiment(experiment),
        is_traffic=TRAFFIC in overview["metadata"],
        is_running=is_running,
        refreshes=is_running,
        query=query,
        kinds=kinds,
        count=len(numbers),
        rows=list(experiment.rows(numbers[paging.part].tolist())),
        paging=paging,
    )


def _row(visit: Visit, experiment: Experiment) -> Row:
    number = int(visit.path["number"])
    if (row := next(experiment.rows([number]), None)) is None:
        raise NotFoundError(f"{experiment.name} has no row {number}.")
    return row


def show_row(visit: Visit) -> web.Response:
    """Its neighbours are those in the list that it was opened from."""
    experiment = visit.experiment()
    row = _row(visit, experiment)
    numbers = visit.site.select(experiment, visit.row_query()).tolist()
    place = numbers.index(row.number) if row.number in numbers else None
    is_running = experiment.state == "running"
    return visit.render(
        "row",
        project=experiment._project,
        view=RowView(row, shown_metrics(experiment), most_bodies=_STEPS_IN_FULL),
        evaluator_traces=list(_evaluator_traces(experiment.store, row)),
        questions=labelling.of_row(visit, experiment, row),
        is_running=is_running,
        place=place,
        count=len(numbers),
        page=(place or 0) // _ROWS_PER_PAGE + 1,
        previous=numbers[place - 1] if place else None,
        next=numbers[place + 1] if place is not None and place + 1 < len(numbers) else None,
    )


def _evaluator_traces(store: Store, row: Row) -> Iterator[tuple[str, StepTree]]:
    """Combined evaluators share one trace, which is named for those that called a judge in it."""
    by_trace: dict[str, list[Score]] = {}
    for score in row.scores.values():
        if score.trace_id:
            by_trace.setdefault(score.trace_id, []).append(score)
    for run_id, scores in by_trace.items():
        if runs := store.inbox.tree(run_id):
            judged = [score for score in scores if score.calls]
            keys = ", ".join(score.key for score in judged or scores)
            yield f"Trace of {keys}", step_tree(trace_of_all(runs))


def show_step(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    row = _row(visit, experiment)
    trace = row.trace
    place = int(visit.path["step"])
    if trace is None or place >= len(trace.steps):
        raise NotFoundError(f"Row {row.number} has no step {place}.")
    step = trace.steps[place]
    return visit.render(
        "step",
        project=experiment._project,
        number=row.number,
        place=place,
        step=step,
        figures=step_figures(step),
        sections=step_body(step, content_of),
    )


def _filename(experiment: Experiment) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", experiment.name).strip("-.")[:80] + "-rows.jsonl"


def offer_dataset(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    query = visit.row_query()
    return visit.render(
        "dataset",
        project=experiment._project,
        query=query,
        count=len(visit.site.select(experiment, query)),
        filename=_filename(experiment),
    )


def send_dataset(visit: Visit) -> web.Response:
    """A download, so that no page can have the viewer write to a path of its choosing."""
    experiment = visit.experiment()
    numbers = visit.site.select(experiment, visit.row_query())
    everything = Selection(experiment)
    dataset = everything.only(np.isin(everything.numbers, numbers)).to_dataset()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        dataset.save(path)
        body = path.read_bytes()
    headers = {"Content-Disposition": f'attachment; filename="{_filename(experiment)}"'}
    return web.Response(body=body, content_type="application/jsonl", headers=headers)
