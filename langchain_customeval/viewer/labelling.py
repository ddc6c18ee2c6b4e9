"""Labelling a random sample, without the judge's score in sight."""

from collections.abc import Container
from dataclasses import replace

import numpy as np
from aiohttp import web

from langchain_customeval.core.metric import UNIT
from langchain_customeval.core.row import Row
from langchain_customeval.failures import InputError
from langchain_customeval.labels.calibrate import calibrate_stored
from langchain_customeval.labels.questions import label_scale
from langchain_customeval.reports import judge_tables
from langchain_customeval.reports.rows import RowView
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.stats.intervals import UNBOUNDED
from langchain_customeval.viewer.row_query import read_number
from langchain_customeval.viewer.visit import Visit


def _key(visit: Visit, experiment: Experiment) -> str:
    metrics = experiment._grid.metrics
    if not metrics:
        raise InputError(f"There is nothing to label: {experiment.name} has no metric yet.")
    return visit.text("key") or next(iter(metrics))


def _sample(experiment: Experiment, key: str) -> list[int]:
    """The numbers of the rows that can be labelled, in their random order."""
    grid = experiment._grid
    order = np.array(experiment._sample_order(), dtype=int)
    numbers: list[int] = order[np.isin(order, grid.numbers[grid.column(key).labellable])].tolist()
    return numbers


def _first_unlabelled(sample: list[int], labelled: Container[int], start: int) -> int:
    """A place in the sample, or its length where there is none from `start` on."""
    places = range(start, len(sample))
    return next((place for place in places if sample[place] not in labelled), len(sample))


def show(visit: Visit) -> web.Response:
    experiment = visit.experiment()
    grid = experiment._grid
    key = _key(visit, experiment)
    metric = grid.metric(key)
    sample = _sample(experiment, key)
    stored = experiment.labels(key)
    labels = {number: label.value for number, label in stored.items()}
    at = visit.whole_number("at")
    at = _first_unlabelled(sample, labels, 0) if at is None else min(max(0, at), len(sample))
    row = next(experiment.rows(sample[at : at + 1]), None)
    scale = label_scale(metric, grid.column(key), labels.values())
    calibration = None
    if labels:
        result = calibrate_stored(experiment, key, are_grades=scale.are_grades)
        calibration = judge_tables.calibration(result.to_dict())[0]
    return visit.render(
        "label",
        project=grid.project,
        keys=list(grid.metrics),
        key=key,
        criterion=metric.criterion,
        scale=scale,
        view=row and RowView(replace(row, scores={}), [metric]),
        given=labels.get(row.number) if row else None,
        at=at,
        total=len(sample),
        unlabelled=len(set(sample) - labels.keys()),
        # One label holds for every repeat with the same output.
        labelled=len({stored[number] for number in stored.keys() & sample}),
        calibration=calibration,
    )


def save(visit: Visit) -> web.Response:
    """Save a label and go on to the next row without one, or remove it and stay."""
    experiment = visit.experiment()
    key = _key(visit, experiment)
    sample = _sample(experiment, key)
    number = read_number("row", visit.form.get("row", ""))
    if number is None or number not in sample:
        raise InputError(f"That is no row of {experiment.name} that can be labelled on {key}.")
    at = sample.index(int(number))
    if "remove" in visit.form:
        experiment.remove_label(int(number), key)
    else:
        if (label := read_number("A label", visit.form.get("label", ""))) is None:
            raise InputError("No label was given.")
        _check_is_on_scale(experiment, key, label)
        experiment.label(int(number), key, label)
        at = _first_unlabelled(sample, experiment.labels(key), at + 1)
    return visit.redirect(f"/e/{experiment.id}/label", key=key, at=at)


def _check_is_on_scale(experiment: Experiment, key: str, label: float) -> None:
    """`Experiment.label` takes any number for a metric that declared no bounds."""
    grid = experiment._grid
    given = [stored.value for stored in experiment.labels(key).values()]
    scale = label_scale(grid.metric(key), grid.column(key), given)
    low, high = (grid.metric(key).bounds or UNBOUNDED) if scale.are_grades else UNIT
    if not low <= label <= high:
        raise InputError(f"A label of {key} goes from {low:g} to {high:g}, and {label:g} does not.")


def of_experiment(experiment: Experiment) -> list[object]:
    """What `summary` in label_parts.html draws."""
    return []


def of_row(visit: Visit, experiment: Experiment, row: Row) -> list[object]:
    """What `controls` in label_parts.html draws."""
    return []


def lost_label(request: web.Request) -> str | None:
    """The heading of an error page, if the request was to save a label."""
    is_label = request.method == "POST" and request.path.endswith("/label")
    return "The label was not saved" if is_label else None


STATIC = {"label.css": "text/css", "label.js": "text/javascript"}
PAGES = {"/e/{project}/label": show}
FORMS = {"/e/{project}/label": save}
