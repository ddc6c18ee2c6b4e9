"""Measuring a judge against people's labels."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import overload

import numpy as np

from langchain_customeval.core.metric import Metric
from langchain_customeval.evaluators.judges.guidance import BUILT_FROM
from langchain_customeval.failures import InputError
from langchain_customeval.labels.agreement import Calibration, Calibrations, measure_judge
from langchain_customeval.labels.gathering import (
    GatheredLabels,
    LabelSource,
    as_label_list,
    labelled_key,
    labels_of,
    listed_labels,
    question_digest,
)
from langchain_customeval.messages.usage import Usage
from langchain_customeval.results import export
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.label_values import read_label
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.store.database import DEFAULT_FOLDER

_PRICED_ROWS = 1000


@overload
def calibrate(
    scores: Mapping[str, Source],
    labels: LabelSource = None,
    *,
    key: str | None = None,
    threshold: float | None = None,
    label_scale: tuple[float, float] | None = None,
) -> Calibrations: ...


@overload
def calibrate(
    scores: Sequence[float | str | None] | Source,
    labels: LabelSource = None,
    *,
    key: str | None = None,
    threshold: float | None = None,
    label_scale: tuple[float, float] | None = None,
) -> Calibration: ...


def calibrate(
    scores: Sequence[float | str | None] | Source | Mapping[str, Source],
    labels: LabelSource = None,
    *,
    key: str | None = None,
    threshold: float | None = None,
    label_scale: tuple[float, float] | None = None,
) -> Calibration | Calibrations:
    """Measure a judge against people's labels, and correct its mean for its bias.

    The correction is prediction-powered inference (PPI++; Angelopoulos, Duchi and Zrnic), with
    Student's t interval and a lower limit on the variance. It needs a metric whose direction is
    known, and 20 labels on a random sample, as `Experiment.sample` and the viewer give. Labels on
    four fifths of all rows also do. A sample counts up to its last label that leaves at most a
    fifth of its rows without one, and the interval is widened as if those could have any label.
    Labels of the inputs that an aligned judge was trained on are left out.

    A label is a number, a bool, "yes", "no", a judge's own word such as "partly", or "pass" or
    "fail" for the good or the bad end. A key has one scale: a label on another that came as
    feedback or by a merge is left out, with a note. `create_feedback` with a `score` stores a label
    too. It takes the author from `source_info={"author": ...}`, and the scale from the `min` and
    `max` of `feedback_config`.

    Args:
        scores: The judge's scores, with None where it gave none, or an experiment. A dict of
            experiments by name sets their judges side by side.
        labels: One for each score, with None where nobody labelled. For an experiment also a
            metadata column, a file, or None for a column named `label` or `human`. Those are merged
            with the labels in the store, which win. A column is about the predictions in the data.
            A file has `label` and `example` or `id`, and is about its `prediction`, if it has one.
        key: The experiment's metric, where it has several.
        threshold: Against pass/fail labels, the score from which the judge says 1. By default,
            the middle of the metric's scale.
        label_scale: The lowest and highest label of a column, a file or a list. (0, 1) says that
            1 and 0 are yes and no.

    Returns:
        A `Calibration` or, for a dict of experiments, one for each name.

    Raises:
        InputError: If the labels do not match the rows, are on several scales or are all about
            other outputs, or if `key` is needed and missing.

    Example:
        >>> calibrate([1, 1, 0, 0, 1], [1, 0, 0, 0, None]).agreement
        0.75
    """
    if isinstance(scores, Mapping):
        return _side_by_side(scores, labels, key, threshold, label_scale)
    if not isinstance(scores, Experiment | str | os.PathLike):
        metric = Metric("judge")
        given = listed_labels(as_label_list(labels), metric, label_scale)
        return measure_judge(list(scores), given, metric, threshold)
    experiment = as_experiment(scores, DEFAULT_FOLDER)
    key = labelled_key(experiment, key)
    given = labels_of(experiment, key, labels, label_scale)
    return _of_experiment(experiment, key, given, threshold, _training_questions(experiment, key))


def _side_by_side(
    sources: Mapping[str, Source],
    labels: LabelSource,
    key: str | None,
    threshold: float | None,
    label_scale: tuple[float, float] | None,
) -> Calibrations:
    experiments = {name: as_experiment(source, DEFAULT_FOLDER) for name, source in sources.items()}
    keys = {}
    # What any one judge was trained on is left out for all, so that all have the same rows.
    trained_on: set[str] = set()
    for name, experiment in experiments.items():
        # Judges may have keys of their own, so `key` is for those that have several.
        has_several = len(experiment._grid.metrics) > 1
        keys[name] = labelled_key(experiment, key if has_several else None)
        trained_on |= _training_questions(experiment, keys[name])
    results = Calibrations()
    for name, experiment in experiments.items():
        given = labels_of(experiment, keys[name], labels, label_scale)
        results[name] = _of_experiment(experiment, keys[name], given, threshold, trained_on)
    return results


def calibrate_stored(experiment: Experiment, key: str) -> Calibration:
    """Against the labels in the store alone."""
    given = labels_of(experiment, key, False)
    return _of_experiment(experiment, key, given, None, _training_questions(experiment, key))


def _training_questions(experiment: Experiment, key: str) -> set[str]:
    """The questions that an aligned judge has learnt from."""
    return set((experiment._grid.metric(key).spec or {}).get(BUILT_FROM, "").split())


def _without_training_labels(
    given: GatheredLabels, experiment: Experiment, trained_on: Collection[str]
) -> GatheredLabels:
    rows = experiment.rows(traces=False)
    is_learnt = np.array([question_digest(row) in trained_on for row in rows], dtype=bool)
    values = list(given.values)
    left_out = 0
    for position in np.flatnonzero(is_learnt):
        left_out += read_label(values[position]) is not None
        values[position] = None
    notes = list(given.notes)
    if left_out:
        notes.append(f"Labels that a judge was built from ({left_out:,}) are left out.")
    drawn = given.drawn and replace(given.drawn, rows=given.drawn.rows & ~is_learnt)
    return replace(given, values=values, drawn=drawn, notes=notes)


def _cost_per_row(experiment: Experiment, key: str) -> float | None:
    """From the first rows that were paid for in full."""
    grid = experiment._grid
    # Of several metrics from one request, only the first has its cost.
    spec = grid.metric(key).spec
    keys = [name for name, metric in grid.metrics.items() if metric.spec == spec]
    rows = experiment.rows(grid.numbers[:_PRICED_ROWS].tolist(), traces=False)
    calls_by_row = [[call for name in keys for call in row.score(name).calls] for row in rows]
    if not any(calls_by_row):
        return 0.0
    paid = [calls for calls in calls_by_row if calls and not any(call.cached for call in calls)]
    if not paid:
        return None
    cost = Usage.total(call.usage for calls in paid for call in calls if call.usage).cost
    return None if cost is None else cost / len(paid)


def _of_experiment(
    experiment: Experiment,
    key: str,
    given: GatheredLabels,
    threshold: float | None,
    trained_on: Collection[str],
) -> Calibration:
    metric = experiment._grid.metric(key)
    column = experiment.column(key)
    if len(given.values) != len(column.values):
        raise InputError(f"There are {len(column.values)} rows and {len(given.values)} labels.")
    if trained_on:
        given = _without_training_labels(given, experiment, trained_on)

    positions = np.flatnonzero(column.labellable)
    numbers = experiment._grid.numbers[positions].tolist()
    values = [given.values[position] for position in positions]
    drawn = given.drawn and replace(given.drawn, rows=given.drawn.rows[positions])
    # One stored label holds for every repeat of an example with the same output.
    stored = given.stored.counting if given.stored else {}
    distinct_labels = {
        stored.get(number, number)
        for number, value in zip(numbers, values, strict=True)
        if read_label(value) is not None
    }
    result = measure_judge(
        column.values[positions].tolist(),
        replace(given, values=values, drawn=drawn),
        metric,
        threshold,
        groups=None if column.groups is None else column.groups[positions],
        numbers=numbers,
        labelled=len(distinct_labels),
    )

    rows = experiment.rows([numbers[disagreement["row"]] for disagreement in result.disagreements])
    with_texts = [
        disagreement | export.summary_row(row, metric)
        for disagreement, row in zip(result.disagreements, rows, strict=True)
    ]
    notes = list(result.notes)
    if crashed := int(column.crashed.sum()):
        notes.append(
            f"Crashed rows ({crashed:,}) have no answer to label, and are in no mean here."
        )
    by_label = {stored.get(one["row"], one["row"]): one for one in with_texts}
    cost = _cost_per_row(experiment, key)
    return replace(result, disagreements=list(by_label.values()), cost=cost, notes=notes)
