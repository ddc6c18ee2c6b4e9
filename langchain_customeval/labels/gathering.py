"""Gathering people's labels for an experiment, from the store, a column or a file."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import numpy as np

from langchain_customeval._support.records import listed
from langchain_customeval.core.fields import NO_KEYS, FieldKeys
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.dataset import canonical
from langchain_customeval.datasets.load import read_records
from langchain_customeval.datasets.names import is_prediction_name, normalised_name
from langchain_customeval.evaluators.judges.guidance import row_digest
from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import display_text
from langchain_customeval.results import export
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.label_values import read_label
from langchain_customeval.text.normalize import fold

LabelSource = Iterable[float | str | None] | str | os.PathLike[str] | None
"""A label for each row, a metadata column, a file, or None for a column with a usual name."""
LABEL_COLUMNS = ("label", "human", "humanlabel")
_ENOUGH_TO_SHOW_A_SCALE = 5
_LONGEST_CELL = 32_000  # a little under Excel's
_LEAST_COVERAGE = 0.9
"""A sample of which more than a tenth was skipped or lost is no longer taken for random."""


@dataclass
class GatheredLabels:
    """One label for each row, with None for no label.

    Attributes:
        drawn: True for each row that is taken to be in a random sample. None where that is the
            word of whoever made a column or a list.
        are_grades: Whether they are known to be on the metric's scale, so that a 1 is no yes.
    """

    values: list[Any]
    drawn: list[bool] | None = None
    notes: list[str] = field(default_factory=list)
    are_grades: bool = False


def write_sample(
    experiment: Experiment, path: str | os.PathLike[str], count: int = 100, key: str | None = None
) -> int:
    """Write a random sample as a CSV with a `label` column to fill in, and without the scores.

    It shows the fields that the metric `key` graded, by default the experiment's first metric.
    """
    if Path(path).exists():
        raise InputError(f"{path} exists, and may hold labels. Choose another file.")
    key = key or next(iter(experiment._grid.metrics), None)
    fields = experiment._grid.metric(key).field_keys if key else NO_KEYS
    records = [
        {"row": row.number, "example": f"#{row.example}", **row.texts(fields), "label": None}
        for row in experiment.sample(count)
    ]
    export.write_csv(path, lambda: records)
    return len(records)


def labelled_key(experiment: Experiment, key: str | None) -> str:
    """The metric that the labels are about: the one that is named, or the only one."""
    metrics = experiment._grid.metrics
    if key:
        return experiment._grid.metric(key).key
    if len(metrics) != 1:
        raise InputError(
            f"Say which metric the labels are about with {argument('key')}: {listed(metrics)}."
        )
    return next(iter(metrics))


def as_label_list(labels: LabelSource) -> list[Any]:
    """The labels for a list of scores, which has no columns and no ids to look labels up by."""
    if isinstance(labels, str | os.PathLike):
        raise InputError("A column or a file of labels needs an experiment. Give a list of labels.")
    return [] if labels is None else list(labels)


def label_column(names: Sequence[str], named: str | None) -> str:
    """The metadata column of that name or, with None, the one that has a usual name."""
    wanted = (normalised_name(named),) if named else LABEL_COLUMNS
    found = [name for name in names if normalised_name(name) in wanted]
    if len(found) != 1:
        raise InputError(
            f"Name the column of labels with {argument('labels')}. There are {listed(names)}."
        )
    return found[0]


def question_digest(row: Row) -> str:
    """The same for all outputs for one input, whatever its case and spacing."""
    text = canonical(row.inputs or row.texts()["prediction"]).decode(errors="replace")
    return row_digest("".join(fold(text).split()).encode())


def labels_of(experiment: Experiment, key: str, source: LabelSource | bool) -> GatheredLabels:
    """The labels in a list or, merged with the stored ones, in a metadata column or a file.

    With None for `source`, a column with a usual name is used if there is one. With False, only
    the stored labels are.
    """
    if not isinstance(source, str | os.PathLike | bool | None):
        return GatheredLabels(list(source))
    numbers = experiment._grid.numbers.tolist()
    stored = experiment.labels(key)
    if source is None:
        source = _usual_column(experiment, key, has_stored_labels=bool(stored))
    if source is None or isinstance(source, bool):
        given = GatheredLabels([None] * len(numbers), [False] * len(numbers))
    elif isinstance(source, os.PathLike) or (Path(source).suffix and Path(source).exists()):
        given = _from_file(experiment, key, Path(source))
    else:
        given = _from_column(experiment, key, source)
    given_labels = [read_label(value) for value in given.values]
    _refuse_two_scales(given_labels, [label.value for label in stored.values()], str(source))
    is_given = [label is not None for label in given_labels]
    values = [
        stored[number].value if number in stored else value
        for number, value in zip(numbers, given.values, strict=True)
    ]
    if given.drawn is None and any(is_given):
        # Labels that were added by hand are no part of the column's sample.
        return GatheredLabels(values, is_given if stored else None, given.notes)
    origins = [experiment.id, *(label.experiment for label in stored.values())]
    return GatheredLabels(values, _drawn_at_random(experiment, key, values, origins), given.notes)


def _usual_column(experiment: Experiment, key: str, *, has_stored_labels: bool) -> str | None:
    names = [
        name for name in experiment._grid.field_names() if normalised_name(name) in LABEL_COLUMNS
    ]
    if len(names) != 1:
        return None
    if has_stored_labels and not any(_has_data_prediction(experiment, key)):
        return None  # the column is about other outputs, and the stored labels about these
    return names[0]


def _refuse_two_scales(given: list[Any], stored: list[float], source: str) -> None:
    """One of the two may hold passes and fails, and the other grades."""
    numbers = [label for label in given if isinstance(label, float)]
    if not numbers or not stored:
        return
    lower, higher = sorted((numbers, stored), key=max)
    # A few ones may as well be the lowest grade of the other scale.
    is_own_scale = min(lower) < min(higher) or len(lower) >= _ENOUGH_TO_SHOW_A_SCALE
    if max(lower) <= 1 < max(higher) and is_own_scale:
        raise InputError(
            f"The labels in {source} go up to {max(numbers):g}, and the stored ones up to "
            f"{max(stored):g}. Use one scale for all, or pass the labels as a list."
        )


def _drawn_at_random(
    experiment: Experiment, key: str, values: Sequence[Any], origins: Sequence[str]
) -> list[bool]:
    """The labelled rows at the start of the order in which `sample` and the viewer give them."""
    grid = experiment._grid
    labelled = np.array([read_label(value) is not None for value in values], dtype=bool)
    eligible = grid.column(key).labellable
    best = np.zeros(len(values), dtype=bool)
    for origin in dict.fromkeys(origins):
        order = np.searchsorted(grid.numbers, experiment._sample_order(origin))
        order = order[eligible[order]]
        coverage = np.cumsum(labelled[order]) / np.arange(1, len(order) + 1)
        length = np.flatnonzero(coverage >= _LEAST_COVERAGE).max(initial=-1) + 1
        drawn = labelled & np.isin(np.arange(len(values)), order[:length])
        best = max(best, drawn, key=np.sum)
    found: list[bool] = best.tolist()
    return found


def _has_data_prediction(experiment: Experiment, key: str) -> list[bool]:
    """For each row, whether its output is the data's prediction, which a column labels."""
    fields = experiment._grid.metric(key).field_keys
    return [
        not row.app_ran or _is_graded_output(row.data_prediction, row, fields)
        for row in experiment.rows(traces=False)
    ]


def _is_graded_output(labelled: object, row: Row, fields: FieldKeys) -> bool:
    """Whether the labelled text is the field that the metric graded, or the whole output."""
    if _same_text(labelled, row.texts(fields)["prediction"]):
        return True
    return fields.prediction is not None and _same_text(labelled, row.outputs)


def _same_text(labelled: object, output: object) -> bool:
    """A spreadsheet alters spaces, numbers and long cells, and our CSV puts ' before a formula."""
    if labelled is None or output is None:
        return False
    cell = _normalized(labelled)
    text = _normalized(output)
    with suppress(InvalidOperation):  # either is not a number
        return cell == text or Decimal(cell) == Decimal(text)
    return len(display_text(labelled)) > _LONGEST_CELL and text.startswith(cell)


def _normalized(value: object) -> str:
    return " ".join(unicodedata.normalize("NFC", display_text(value)).lstrip("'").split())


def _from_column(experiment: Experiment, key: str, name: str) -> GatheredLabels:
    values = experiment._grid.field(name)
    fits = _has_data_prediction(experiment, key)
    return _without_other_outputs(experiment, f"the column {name!r}", values, fits)


def _without_other_outputs(
    experiment: Experiment, source: str, values: list[Any], fits: list[bool]
) -> GatheredLabels:
    given = [fit for value, fit in zip(values, fits, strict=True) if read_label(value) is not None]
    if all(given):
        return GatheredLabels(values)
    if not any(given):
        raise InputError(
            f"The labels in {source} are about other outputs than those of {experiment.name}. "
            "Label a sample of its own, or calibrate the labelled predictions themselves."
        )
    note = f"Labels in {source} that are about other outputs ({given.count(False):,}) are left out."
    kept = [value if fit else None for value, fit in zip(values, fits, strict=True)]
    is_mostly_whole = sum(given) >= _LEAST_COVERAGE * len(given)
    return GatheredLabels(kept, None if is_mostly_whole else [False] * len(kept), [note])


def _records(path: Path, label_names: Sequence[str]) -> list[tuple[str, Any]]:
    named = {"label": [*label_names, "example", "row", "id"]}
    return list(read_records(path, named, encoding_hint=False))


def _from_file(experiment: Experiment, key: str, path: Path) -> GatheredLabels:
    labels, predictions = _read_file(experiment, key, path)
    fields = experiment._grid.metric(key).field_keys
    with_other_output = {
        row.number
        for row in experiment.rows(list(predictions), traces=False)
        if not _is_graded_output(predictions[row.number], row, fields)
    }
    numbers = experiment._grid.numbers.tolist()
    values = [labels.get(number) for number in numbers]
    fits = [number not in with_other_output for number in numbers]
    return _without_other_outputs(experiment, str(path), values, fits)


def _read_file(
    experiment: Experiment, key: str, path: Path
) -> tuple[dict[int, Any], dict[int, Any]]:
    """By row number: the file's labels, and the predictions that it shows beside them."""
    grid = experiment._grid
    rows_of: dict[str, list[int]] = {}
    for number, example in zip(grid.numbers.tolist(), grid.examples, strict=True):
        rows_of.setdefault(example, []).append(number)
    label_names = (normalised_name(f"{key}.label"), *LABEL_COLUMNS)
    labels: dict[int, Any] = {}
    predictions: dict[int, Any] = {}
    for place, record in _records(path, label_names):
        cells = {normalised_name(name): value for name, value in record.items()}
        identity = cells.get("example", cells.get("id"))
        if identity is None or cells.keys().isdisjoint(label_names):
            raise InputError(
                f"{path}, {place}: labels need an 'example' or 'id' column and a 'label' column."
            )
        identity = str(identity).strip()
        # `write_sample` puts # before an id, so that a spreadsheet does not take it for a number.
        numbers = rows_of.get(identity) or rows_of.get(identity.removeprefix("#"), [])
        if len(numbers) > 1:
            numbers = [number for number in numbers if number == read_label(cells.get("row"))]
        if len(numbers) != 1:
            raise InputError(f"{path}, {place}: {identity!r} is not one row of {experiment.name}.")
        [number] = numbers
        label = next(cells[name] for name in label_names if name in cells)
        if read_label(label) is None:
            continue
        if number in labels and read_label(labels[number]) != read_label(label):
            raise InputError(f"{path}, {place}: {identity!r} already has another label.")
        labels.setdefault(number, label)
        if column := next(filter(is_prediction_name, cells), None):
            predictions[number] = cells[column] or ""
    return labels, predictions
