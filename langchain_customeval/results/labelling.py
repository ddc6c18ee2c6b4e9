"""Adding, removing and reading the labels that a store keeps for an experiment's outputs."""

import math

from langchain_customeval.core.metric import Metric
from langchain_customeval.failures import InputError
from langchain_customeval.results.label_values import read_label
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.stats.intervals import UNBOUNDED
from langchain_customeval.store.database import timestamp
from langchain_customeval.store.labels import Label


def add(
    experiment: StoredExperiment,
    number: int,
    key: str,
    score: float | str,
    *,
    author: str | None,
    comment: str | None,
) -> None:
    value = _checked(score, experiment._grid.metric(key))
    store = experiment.store
    with store.database.transaction():
        row = store.results.label(
            experiment._project,
            number,
            key,
            value,
            author=author,
            time=timestamp(),
            comment=comment,
        )
        if row.run_id:
            store.inbox.put_label(row.run_id, key, value, comment)


def _checked(score: float | str, metric: Metric) -> float:
    value = read_label(score, metric.higher_is_better)
    if not isinstance(value, float) or math.isinf(value):
        raise InputError(f"The label {score!r} is not a number, a pass or a fail.")
    low, high = metric.bounds or UNBOUNDED
    if not (value in (0, 1) or low <= value <= high):
        raise InputError(
            f"The label {score!r} is not 0, 1 or on {metric.key}'s scale of {low:g} to {high:g}."
        )
    return value


def remove(experiment: StoredExperiment, number: int, key: str) -> None:
    store = experiment.store
    project = experiment._project
    with store.database.transaction():
        # An earlier label on the same output would take the place of a later one.
        while label := store.results.labels(project, [number]).get(number, {}).get(key):
            store.labels.remove(label.experiment, label.number, key)
        for row in experiment.rows([number], traces=False):
            if row.run_id:
                store.inbox.remove_label(row.run_id, key)


def by_row(experiment: StoredExperiment) -> dict[int, dict[str, Label]]:
    """The labels that hold for each row, by its number and then by feedback key."""
    if not (labelled := experiment.store.labels.examples()):
        return {}
    grid = experiment._grid
    pairs = zip(grid.numbers.tolist(), grid.examples, strict=True)
    numbers = [number for number, example in pairs if example in labelled]
    return experiment.store.results.labels(grid.project, numbers)
