"""What tables and reports show of an experiment."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from langchain_customeval.core.metric import Metric
from langchain_customeval.failures import EvaluationError
from langchain_customeval.reports.lines import Lines
from langchain_customeval.results import export
from langchain_customeval.results.classification import Classes
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.stats.columns import UNSCORED

_SAMPLES = 30


def overview_of(experiment: StoredExperiment) -> dict[str, Any]:
    store = experiment.store
    project = experiment._project
    if (kept := store.projects.digest(project)) is None:
        kept = _summarise(experiment)
        store.projects.keep_digest(project, kept)
    # Neither of these counts as a change to the rows: a run dies without a write.
    summary_scores = list(map(_summary_score, store.inbox.summary_feedback(project.id)))
    plan = project.plan
    outcome = {"verdict": plan and plan.verdict, "reasons": plan.reasons if plan else []}
    return {**kept, **outcome, "state": experiment.state, "summary_scores": summary_scores}


def _summarise(experiment: StoredExperiment) -> dict[str, Any]:
    grid = experiment._grid
    project = grid.project
    plan = project.plan
    summary = experiment.summary()
    early_stop = experiment.early_stop
    latency = experiment.latency
    replay = experiment.replay
    grid.field_names()  # Reading the metadata caches it, so that no page waits for that.
    return {
        "id": project.id,
        "name": project.name,
        "created": project.body["start_time"],
        "dataset": _dataset_name(experiment),
        "examples": _examples_digest(grid),
        "columns": plan and plan.columns,
        "rows": len(grid.numbers),
        "ended": len(grid.numbers) if plan else experiment.store.results.count_ended(project),
        "crashed": int(grid.crashed.sum()),
        "not_run": grid.not_run,
        "early_stop": early_stop and vars(early_stop),
        "stopped": project.stopped and project.stopped.to_dict(),
        "kind": project.kind,
        "metadata": project.metadata,
        "app_usage": vars(experiment.app_usage),
        "latency": latency and vars(latency),
        "replay": replay and vars(replay),
        "usage": vars(project.usage),
        "simulator_usage": vars(experiment.simulator_usage),
        "metrics": summary.to_list(),
        "bounds": {
            key: list(grid.column(key).bounds) for key in grid.metrics if grid.column(key).bounded
        },
        "reliability": summary.reliability,
        "classes": dict(_classes(grid)),
    }


def _classes(grid: Grid) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, metric in grid.metrics.items():
        if metric.has_classes and grid.column(key).scored.any():
            with suppress(EvaluationError):  # Every label was masked as it was stored.
                yield key, Classes(grid, key).report().to_dict()


def _dataset_name(experiment: StoredExperiment) -> str:
    project = experiment._project
    if found := experiment.store.datasets.find(ids=[project.body["reference_dataset_id"]]):
        return str(found[0]["name"])
    return project.plan.dataset if project.plan else ""


def _examples_digest(grid: Grid) -> str:
    """The same for experiments on the same examples, whatever their data sets are called."""
    plan = grid.project.plan
    if plan and plan.examples:
        return plan.examples
    # LangSmith's ids are unique. Those of release 0.1.0 may be any file's own 1, 2, 3.
    parts = [plan.dataset if plan else "", *sorted(set(grid.examples))]
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()


def _summary_score(feedback: dict[str, Any]) -> dict[str, Any]:
    return {name: feedback.get(name) for name in ("key", "score", "value", "comment")}


def shown_metrics(experiment: StoredExperiment) -> list[Metric]:
    """The metrics for a page: one that declared no bounds has those that its scores show."""
    bounds = overview_of(experiment)["bounds"]
    # The store has them without reading the scores, unless no row gave a result.
    stored = experiment.store.results.metrics(experiment._project)
    return [
        replace(metric, bounds=tuple(bounds[metric.key]) if metric.key in bounds else None)
        for metric in stored or experiment._grid.metrics.values()
    ]


def lines_of(experiment: StoredExperiment) -> Lines:
    """What makes its rows' lines, from some rows that are spread over all of it."""
    last = max(0, overview_of(experiment)["rows"] - 1)
    numbers = np.unique(np.linspace(0, last, _SAMPLES).astype(int))
    return Lines(experiment.rows(numbers.tolist(), traces=False))


def rows_to_show(experiment: StoredExperiment, worst: int) -> list[dict[str, Any]]:
    """Each metric's worst examples, and one unscored row for each reason that it has of its own."""
    grid = experiment._grid
    lines = lines_of(experiment)
    listed = []
    for key, metric in grid.metrics.items():
        column = grid.column(key)
        positions = column.worst_first()
        if grid.repeats is not None:
            _, first_of_example = np.unique(grid.repeats[positions], return_index=True)
            positions = positions[np.sort(first_of_example)]
        is_unscored = column.status >= UNSCORED
        if metric.part_of in grid.metrics:
            is_unscored &= grid.column(metric.part_of).status < UNSCORED
        failed = np.flatnonzero(is_unscored)
        assert column.kinds is not None
        _, first_of_kind = np.unique(column.kinds[failed].astype(str), return_index=True)
        positions = np.append(positions[:worst], failed[first_of_kind])
        for row in experiment.rows(grid.numbers[positions].tolist()):
            line = lines.of(row, metric)
            answer = {} if row.error else {"prediction": line.answer}
            listed.append(export.summary_row(row, metric) | {"input": line.question} | answer)
    return listed
