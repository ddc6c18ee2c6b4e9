"""Gathering people's labels for an experiment, from the store, a column or a file."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import numpy as np

from langchain_customeval._support.records import listed
from langchain_customeval.core.fields import NO_KEYS, FieldKeys
from langchain_customeval.core.label import LabelScale, common_scale
from langchain_customeval.core.metric import Bounds, Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import unescape_formula
from langchain_customeval.datasets.dataset import canonical
from langchain_customeval.datasets.load import read_records
from langchain_customeval.datasets.names import is_prediction_name, normalised_name
from langchain_customeval.evaluators.judges.guidance import row_digest
from langchain_customeval.failures import InputError
from langchain_customeval.labels.people import KeyLabels
from langchain_customeval.labels.strays import scale_of_typed
from langchain_customeval.messages.text import display_text
from langchain_customeval.results import export
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.label_samples import SHARED, Drawn, drawn, is_nearly_whole
from langchain_customeval.results.label_values import read_answer, read_label
from langchain_customeval.results.labelling import metric_of
from langchain_customeval.stats.columns import Mask
from langchain_customeval.store.label_migration import EARLIER_SAMPLE
from langchain_customeval.text.normalize import fold

LabelSource = Iterable[float | str | None] | str | os.PathLike[str] | None
"""A label for each row, a metadata column, a file, or None for a column with a usual name."""
LABEL_COLUMNS = ("label", "human", "humanlabel")
_LONGEST_CELL = 32_000  # a little under Excel's


@dataclass
class GatheredLabels:
    """One label for each row, with None for no label.

    Attributes:
        scale: None for numbers on a scale that nobody named, or for categories.
        drawn: The rows of the random samples. Without it, those that have a label.
        is_vouched_for: Whether that rests on the word of whoever made a column or a list.
        stored: The labels of the store that are among them.
    """

    values: list[Any]
    scale: LabelScale | None = None
    drawn: Drawn | None = None
    is_vouched_for: bool = True
    notes: list[str] = field(default_factory=list)
    stored: KeyLabels | None = None


@dataclass
class Sheet:
    """The labels in a file or a column, as they were typed, by row number.

    Attributes:
        samples: The sample in which each row of a file was drawn.
        vouched_for: The rows that a column labels, on this output or another.
    """

    labels: dict[int, Any] = field(default_factory=dict)
    samples: dict[int, str] = field(default_factory=dict)
    vouched_for: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def write_sample(
    experiment: Experiment,
    path: str | os.PathLike[str],
    count: int = 100,
    key: str | None = None,
    name: str = SHARED,
) -> int:
    """Write a random sample as a CSV with a `label` column to fill in, and without the scores.

    It shows the fields that the metric `key` graded, by default the experiment's first metric.
    """
    if Path(path).exists():
        raise InputError(f"{path} exists, and may hold labels. Choose another file.")
    key = key or next(iter(experiment._grid.metrics), None)
    fields = experiment._grid.metric(key).field_keys if key else NO_KEYS
    records = [
        {
            "row": row.number,
            "example": f"#{row.example}",
            "sample": name,
            **row.texts(fields),
            "label": None,
        }
        for row in experiment.sample(count, name=name)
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


def listed_labels(values: list[Any], metric: Metric, label_scale: Bounds | None) -> GatheredLabels:
    return GatheredLabels(values, scale_of_typed(dict(enumerate(values)), metric, label_scale))


def labels_of(
    experiment: Experiment, key: str, source: LabelSource | bool, label_scale: Bounds | None = None
) -> GatheredLabels:
    """The labels in a list or, merged with the stored ones, in a metadata column or a file.

    With None for `source`, a column with a usual name is used if there is one. With False, only
    the stored labels are. `label_scale` is that of the source.
    """
    grid = experiment._grid
    metric = metric_of(grid, key)
    if not isinstance(source, str | os.PathLike | bool | None):
        return listed_labels(list(source), metric, label_scale)
    stored = KeyLabels.of(experiment, key)
    if source is None:
        source = _usual_column(experiment, key, has_stored_labels=bool(stored.by_row))
    if source is None or isinstance(source, bool):
        sheet = Sheet()
    elif isinstance(source, os.PathLike) or (Path(source).suffix and Path(source).exists()):
        sheet = read_sheet(experiment, key, Path(source))
    else:
        sheet = _from_column(experiment, key, source)

    scale = scale_of_typed(sheet.labels, metric, label_scale)
    if scale and scale.bounds == stored.scale.numbered:  # a judge's grades, as people type them
        scale = stored.scale
        sheet.labels = {row: read_answer(one, scale) for row, one in sheet.labels.items()}
    if stored.by_row:
        scale = _scale_of_both(stored, sheet, scale, metric, str(source))
    merged = sheet.labels | {number: label.value for number, label in stored.counting.items()}
    return GatheredLabels(
        [merged.get(number) for number in grid.numbers.tolist()],
        scale,
        _drawn(experiment, stored, sheet, np.isin(grid.numbers, list(merged))),
        is_vouched_for=bool(sheet.vouched_for),
        notes=sheet.notes + stored.notes(),
        stored=stored,
    )


def _scale_of_both(
    stored: KeyLabels, sheet: Sheet, scale: LabelScale | None, metric: Metric, source: str
) -> LabelScale:
    """Numbers whose scale nobody named must be on that of the stored labels."""
    scale = scale or LabelScale(stored.scale.bounds)
    values = {row: read_label(one, metric.higher_is_better) for row, one in sheet.labels.items()}
    typed = Counter((scale, value) for value in values.values() if isinstance(value, float))
    common = common_scale(typed + Counter(stored.tally))
    if not all(common.takes(*answer) for answer in stored.tally):
        common = stored.scale
    for row, value in values.items():
        if not (isinstance(value, float) and common.takes(scale, value)):
            raise InputError(
                f"The stored labels are on the scale of {stored.scale.wording}, and the label "
                f"{sheet.labels[row]!r:.60} of row {row} in {source} is not known to be. Use one "
                f"scale for all, and name it with {argument('label_scale')}."
            )
    return common


def _drawn(experiment: Experiment, stored: KeyLabels, sheet: Sheet, labelled: Mask) -> Drawn:
    grid = experiment._grid
    samples = stored.samples()
    for number, sample in sheet.samples.items():
        samples.setdefault(sample, []).append([number])
    found = drawn(grid, stored.key, labelled, samples)
    vouched_for = np.isin(grid.numbers, sheet.vouched_for)
    if is_nearly_whole(labelled[vouched_for]):
        return replace(found, rows=found.rows | vouched_for)
    return replace(found, has_gaps=True)


def _usual_column(experiment: Experiment, key: str, *, has_stored_labels: bool) -> str | None:
    names = [
        name for name in experiment._grid.field_names() if normalised_name(name) in LABEL_COLUMNS
    ]
    if len(names) != 1:
        return None
    if has_stored_labels and not any(_has_data_prediction(experiment, key)):
        return None  # the column is about other outputs, and the stored labels about these
    return names[0]


def _has_data_prediction(experiment: Experiment, key: str) -> list[bool]:
    """For each row, whether its output is the data's prediction, which a column labels."""
    fields = metric_of(experiment._grid, key).field_keys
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


def _from_column(experiment: Experiment, key: str, name: str) -> Sheet:
    numbers = experiment._grid.numbers.tolist()
    cells = zip(numbers, experiment._grid.field(name), strict=True)
    labels = {number: cell for number, cell in cells if read_label(cell) is not None}
    fits = zip(numbers, _has_data_prediction(experiment, key), strict=True)
    others = {number for number, is_fitting in fits if not is_fitting}
    sheet = Sheet(labels, vouched_for=list(labels))
    return _without_other_outputs(experiment, f"the column {name!r}", sheet, others)


def _without_other_outputs(
    experiment: Experiment, source: str, sheet: Sheet, others: set[int]
) -> Sheet:
    """`others` are the rows whose output is not the one that was labelled."""
    kept = {number: label for number, label in sheet.labels.items() if number not in others}
    if not (left_out := len(sheet.labels) - len(kept)):
        return sheet
    if not kept:
        raise InputError(
            f"The labels in {source} are about other outputs than those of {experiment.name}. "
            "Label a sample of its own, or calibrate the labelled predictions themselves."
        )
    note = f"Labels in {source} that are about other outputs ({left_out:,}) are left out."
    return replace(sheet, labels=kept, notes=[note])


def _records(path: Path, label_names: Sequence[str]) -> list[tuple[str, Any]]:
    named = {"label": [*label_names, "example", "row", "id"]}
    return list(read_records(path, named, encoding_hint=False))


def read_sheet(experiment: Experiment, key: str, path: Path) -> Sheet:
    """The labels of a file with a row for each example, such as `write_sample` writes."""
    sheet, predictions = _read_file(experiment, key, path)
    fields = metric_of(experiment._grid, key).field_keys
    others = {
        row.number
        for row in experiment.rows(list(predictions), traces=False)
        if not _is_graded_output(predictions[row.number], row, fields)
    }
    return _without_other_outputs(experiment, str(path), sheet, others)


def _read_file(experiment: Experiment, key: str, path: Path) -> tuple[Sheet, dict[int, Any]]:
    """The file's labels, and by row number the predictions that it shows beside them."""
    grid = experiment._grid
    rows_of: dict[str, list[int]] = {}
    for number, example in zip(grid.numbers.tolist(), grid.examples, strict=True):
        rows_of.setdefault(example, []).append(number)
    label_names = (normalised_name(f"{key}.label"), *LABEL_COLUMNS)
    labels: dict[int, Any] = {}
    samples: dict[int, str] = {}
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
        samples[number] = (
            str(unescape_formula(cells.get("sample")) or "").strip()
            or experiment.store.labels.sample_of(grid.project, number)
            or EARLIER_SAMPLE + experiment.id  # the files of 0.2.0 do not name theirs
        )
        if column := next(filter(is_prediction_name, cells), None):
            predictions[number] = cells[column] or ""
    return Sheet(labels, samples), predictions
