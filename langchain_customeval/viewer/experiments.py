"""The pages of one experiment: its rows, one row, one step, and its rows as a data set."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiohttp import web

from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.reports.content import content_of
from langchain_customeval.reports.counts import counts_of
from langchain_customeval.reports.rows import RowView
from langchain_customeval.reports.steps import StepTree, StepView, step_body, step_tree
from langchain_customeval.results.experiment import TRAFFIC, Experiment
from langchain_customeval.results.overview import lines_of, shown_metrics
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.store.database import NotFoundError
from langchain_customeval.store.projects import ROWS_PER_PROJECT
from langchain_customeval.store.store import Store
from langchain_customeval.traces.runs import trace_of_all
from langchain_customeval.viewer import labelling
from langchain_customeval.viewer.metadata import Split
from langchain_customeval.viewer.row_query import BY_TIME, selection
from langchain_customeval.viewer.visit import Visit

_ROWS_PER_PAGE = 50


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
    offered = {
        "scored": True,
        "unscored": True,
        "waiting": is_running,
        "flaky": overview["reliability"],
    }
    kinds = [*(kind for kind in offered if offered[kind]), *dict.fromkeys(reasons)]
    lines = lines_of(experiment)
    split = None
    if column := visit.text("split"):
        by_value = Split.of([selection(experiment, numbers)], column)
        split = by_value.by_metric([metric.key for metric in metrics], visit.link)
    opened = visit.whole_number("row")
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
        rows=list(experiment.rows(numbers[paging.part].tolist(), traces=False)),
        paging=paging,
        lines=lines,
        metadata=visit.metadata_menu([experiment], lines),
        split=split,
        by_time=BY_TIME,
        opened=None if opened is None else _opened(visit, experiment, opened, numbers),
    )


def _row(experiment: Experiment, number: int) -> Row:
    rows = experiment.rows([number]) if 0 <= number < ROWS_PER_PROJECT else iter(())
    if (row := next(rows, None)) is None:
        raise NotFoundError(f"{experiment.name} has no row {number}.")
    return row


def show_row(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    numbers = visit.site.select(experiment, visit.row_query())
    opened = _opened(visit, experiment, int(visit.path["number"]), numbers)
    return visit.render("row", project=experiment._project, opened=opened)


def _opened(visit: Visit, experiment: Experiment, number: int, listed: Integers) -> dict[str, Any]:
    """One row, for its own page or the side panel. Its neighbours are those in the list."""
    row = _row(experiment, number)
    metrics = shown_metrics(experiment)
    numbers = listed.tolist()
    place = numbers.index(number) if number in numbers else None

    def in_list(step: int) -> dict[str, int] | None:
        if place is None or not 0 <= place + step < len(numbers):
            return None
        return {"row": numbers[place + step], "page": (place + step) // _ROWS_PER_PAGE + 1}

    step_pages = f"{visit.site.root}/e/{experiment.id}/rows/{number}/steps/"
    repeats = experiment.rows(experiment._grid.repeats_of(row.example), traces=False)
    return {
        "view": RowView(row, metrics, step_pages=step_pages),
        "metrics": metrics,
        "repeats": list(repeats),
        "evaluator_traces": list(_evaluator_traces(experiment.store, row)),
        "questions": labelling.of_row(visit, experiment, row),
        "is_running": experiment.state == "running",
        "place": place,
        "count": len(numbers),
        "itself": in_list(0) or {"row": number},
        "previous": in_list(-1),
        "next": in_list(1),
    }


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
    row = _row(experiment, int(visit.path["number"]))
    trace = row.trace
    place = int(visit.path["step"])
    if trace is None or place >= len(trace.steps):
        raise NotFoundError(f"Row {row.number} has no step {place}.")
    step = trace.steps[place]
    return visit.render(
        "step",
        project=experiment._project,
        number=row.number,
        view=StepView(place, trace.numbers()[place], step, body=step_body(step, content_of)),
    )


def _filename(experiment: Experiment) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", experiment.name).strip("-.")[:80] + "-rows.jsonl"


def offer_dataset(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    query = visit.row_query()
    rows = selection(experiment, visit.site.select(experiment, query))
    examples = len({rows.grid.examples[position] for position in rows.positions.tolist()})
    if len(rows) and TRAFFIC in experiment.metadata:  # whose equal calls are one example
        examples = len(rows.to_dataset())
    return visit.render(
        "dataset",
        project=experiment._project,
        query=query,
        count=len(rows),
        examples=examples,
        filename=_filename(experiment),
    )


def send_dataset(visit: Visit) -> web.Response:
    """A download, so that no page can have the viewer write to a path of its choosing."""
    experiment = visit.experiment()
    numbers = visit.site.select(experiment, visit.row_query())
    dataset = selection(experiment, numbers).to_dataset()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        dataset.save(path)
        body = path.read_bytes()
    headers = {"Content-Disposition": f'attachment; filename="{_filename(experiment)}"'}
    return web.Response(body=body, content_type="application/jsonl", headers=headers)
