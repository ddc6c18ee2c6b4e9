"""Adding, removing and reading the labels that a store keeps for an experiment's outputs."""

from collections import Counter
from collections.abc import Collection, Iterable
from weakref import WeakKeyDictionary

import numpy as np

from langchain_customeval._support.secrets import redact
from langchain_customeval.core.label import (
    ANY_NUMBER,
    YES_OR_NO,
    Label,
    LabelScale,
    Tally,
    common_scale,
)
from langchain_customeval.core.metric import UNIT, Bounds, Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.label_values import is_a_word, read_answer, read_label
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.store.database import NotFoundError, timestamp
from langchain_customeval.text.normalize import well_formed

LabelsByRow = dict[int, list[Label]]
"""By row number, a label for each person."""
_last_read: WeakKeyDictionary[Grid, tuple[object, dict[str, LabelsByRow]]] = WeakKeyDictionary()


def metric_of(grid: Grid, key: str) -> Metric:
    """The experiment's metric, or one that stands for a criterion that no evaluator has."""
    return grid.metrics.get(key) or Metric(key)


def scale_of_scores(grid: Grid, key: str) -> LabelScale:
    """A metric without bounds whose scores are all from 0 to 1 is labelled on that scale."""
    metric = metric_of(grid, key)
    if key in grid.metrics and not metric.bounds:
        column = grid.column(key)
        scores = column.values[column.scored]
        if np.all((scores >= 0) & (scores <= 1)):
            return LabelScale(UNIT)
    return LabelScale.declared_by(metric)


def _on_metric(scale: LabelScale, scores: LabelScale) -> LabelScale:
    """A label that is "any number" is on the scale of the metric's scores."""
    return scores if scale == ANY_NUMBER else scale


def answers(grid: Grid, key: str, labels: Iterable[Label]) -> dict[Label, tuple[LabelScale, float]]:
    """Each label's scale and value."""
    scores = scale_of_scores(grid, key)
    return {one: (_on_metric(LabelScale.parse(one.scale), scores), one.value) for one in labels}


def given_here(experiment: StoredExperiment, key: str) -> Tally:
    """The labels that were given in this experiment. It reads no row."""
    scores = scale_of_scores(experiment._grid, key)
    tally: Counter[tuple[LabelScale, float]] = Counter()
    for scale, value, count in experiment.store.labels.counts(experiment.id, key):
        tally[_on_metric(LabelScale.parse(scale), scores), value] += count
    return tally


def read(
    experiment: StoredExperiment, key: str, score: object, bounds: Bounds | None
) -> tuple[LabelScale, float]:
    """The scale and the value of a label that is given in code or typed in a file."""
    grid = experiment._grid
    metric = metric_of(grid, key)
    value = read_label(score, metric.higher_is_better)
    if bounds:
        scale = LabelScale.given_for(metric, *bounds)
    elif is_a_word(score):
        scale = YES_OR_NO
    elif metric.verdicts and isinstance(value, str):
        scale = LabelScale.of_verdicts(metric.verdicts)
    elif not isinstance(value, float):
        raise InputError(f"The label {score!r:.60} is not a number, a pass or a fail.")
    elif key not in grid.metrics and (earlier := given_here(experiment, key)):
        scale = common_scale(earlier)
    elif not (scale := scale_of_scores(grid, key)).holds(value):
        raise InputError(
            f"The label {score!r} is not on {key}'s scale of {scale.wording}. Give 'yes' or 'no' "
            f"as a word, or name the labels' own scale with {argument('scale')}."
        )
    return scale, read_answer(score, scale, metric.higher_is_better)


def add(
    experiment: StoredExperiment,
    number: int,
    key: str,
    scale: LabelScale,
    value: float,
    *,
    author: str | None,
    comment: str | None = None,
    sample: str | None = None,
) -> None:
    """Without a `sample`, the label has the one in which the store saw the row drawn, if any."""
    if not key.strip():
        raise InputError("Name the metric or the criterion that the label is about.")
    store = experiment.store
    author = well_formed(author or "").strip() or None
    with store.database.transaction():
        row = row_of(experiment, number)
        corrected = remove(experiment, number, key, [author])
        _check_one_scale(experiment, key, scale, value)
        label = store.results.new_label(
            experiment._project,
            row,
            key,
            value,
            author=author,
            time=timestamp(),
            comment=redact(well_formed(comment)) if comment else None,
            scale=str(scale),
            sample=sample or next((one.sample for one in corrected if one.sample), None),
        )
        store.labels.add([label])
        if row.run_id:
            store.inbox.put_label(row.run_id, label)


def _check_one_scale(
    experiment: StoredExperiment, key: str, scale: LabelScale, value: float
) -> None:
    if not (earlier := given_here(experiment, key)):
        return
    current = common_scale(earlier)
    in_use = [answer for answer in earlier if current.takes(*answer)]
    new = _on_metric(scale, scale_of_scores(experiment._grid, key))
    if not (current.takes(new, value) or all(new.takes(*answer) for answer in in_use)):
        raise InputError(
            f"The labels of {key} are on the scale of {current.wording}, and this one is on "
            f"{scale.wording}. Use one scale for all, or another key."
        )


def row_of(experiment: StoredExperiment, number: int) -> Row:
    if (row := next(experiment.rows([number]), None)) is None:
        raise NotFoundError(f"{experiment.name} has no row {number}.")
    return row


def remove(
    experiment: StoredExperiment, number: int, key: str, authors: Collection[str | None] | None
) -> list[Label]:
    """Remove and return these authors' labels on a row's output or, with None, everyone's."""
    store = experiment.store
    removed: list[Label] = []
    with store.database.transaction():
        # An earlier label on the same output may take the place of the one that is removed.
        while labels := [
            label
            for label in row_of(experiment, number).all_labels
            if label.key == key and (authors is None or label.author in authors)
        ]:
            store.labels.remove(labels)
            removed += labels
        for label in removed:
            for place in {(experiment.id, number), (label.experiment, label.number)}:
                if run_id := store.results.run_of_place(*place):
                    store.inbox.remove_label(run_id, label)
    return removed


def labelled_numbers(experiment: StoredExperiment) -> list[int]:
    """The rows whose example has a label, on this output or another."""
    if not (labelled := experiment.store.labels.examples()):
        return []
    grid = experiment._grid
    pairs = zip(grid.numbers.tolist(), grid.examples, strict=True)
    return [number for number, example in pairs if example in labelled]


def by_key(experiment: StoredExperiment) -> dict[str, LabelsByRow]:
    """The labels that hold for the experiment's rows."""
    grid = experiment._grid
    revision = experiment.store.labels.revision()
    if grid not in _last_read or _last_read[grid][0] != revision:
        found: dict[str, LabelsByRow] = {}
        for row in experiment.rows(labelled_numbers(experiment), traces=False):
            for label in row.all_labels:
                found.setdefault(label.key, {}).setdefault(row.number, []).append(label)
        _last_read[grid] = (revision, found)
    return _last_read[grid][1]
