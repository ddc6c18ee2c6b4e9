"""Labels in a file, by which people with stores of their own share them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_customeval._support.files import write_json_lines
from langchain_customeval._support.records import listed
from langchain_customeval.core.label import Label, LabelScale
from langchain_customeval.core.metric import Bounds
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import unescape_formula
from langchain_customeval.datasets.load import read_records
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.failures import InputError
from langchain_customeval.labels.gathering import read_sheet
from langchain_customeval.results import export, labelling
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.label_values import read_answer, read_label
from langchain_customeval.store.database import timestamp
from langchain_customeval.store.labels import Outcome
from langchain_customeval.store.store import Store

_REQUIRED = ("key", "label", "scale", "example", "output", "experiment", "row")
_TEXT_MARK = "#"
"""Before an id or a hash, it keeps a spreadsheet from taking that for a number."""


def export_labels(labels: Sequence[Label], path: Path, author: str | None) -> None:
    """Write a CSV or a JSON Lines file. `author` is the name for the labels without one."""
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"{path} must end in .csv or .jsonl.")
    signed = _signed(labels, author)
    _check_nothing_is_lost(path, signed)
    records = list(map(_record, signed))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".csv":
        export.write_csv(path, lambda: records)
    else:
        write_json_lines(path, records)


def _signed(labels: Sequence[Label], author: str | None) -> list[Label]:
    """Without names, two people's labels would pass for one's, and the later erase the earlier."""
    author = (author or "").strip()
    if not author and (unnamed := sum(label.author is None for label in labels)):
        raise InputError(
            f"Some labels ({unnamed:,}) have no author. Say who gave them with "
            f"{argument('author')}."
        )
    return [replace(label, author=label.author or author) for label in labels]


def _check_nothing_is_lost(path: Path, labels: Sequence[Label]) -> None:
    if not path.exists() or not path.stat().st_size:
        return
    try:
        earlier = _read(path)
    except InputError:
        raise InputError(f"{path} exists, and is not a file of labels. Choose another.") from None
    latest = {label.identity: label.time or "" for label in labels}
    if any(
        label.identity not in latest or (label.time or "") > latest[label.identity]
        for label in earlier
    ):
        raise InputError(
            f"{path} has labels that would be lost. Merge it first, or choose another file."
        )


def _record(label: Label) -> dict[str, Any]:
    return {
        "key": label.key,
        "label": label.answer,
        "scale": label.scale,
        "author": label.author,
        "comment": label.comment,
        "time": label.time,
        "sample": label.sample,
        "example": _TEXT_MARK + label.example,
        "output": _TEXT_MARK + label.output,
        "experiment": label.experiment,
        "row": label.number,
    }


def merge_labels(store: Store, paths: Iterable[Path], author: str | None) -> Counter[Outcome]:
    """Add the labels of exported files to a store: all of them or, after an error, none."""
    files = [_signed(_read(path), author) for path in paths]
    outcomes: Counter[Outcome] = Counter()
    with store.database.transaction():
        for labels in files:
            for label in labels:
                store.labels.name_author(label)
            outcomes += store.labels.add(labels)
    return outcomes


def _read(path: Path) -> list[Label]:
    labels: dict[object, Label] = {}
    for place, record in read_records(path, {"label": _REQUIRED}, encoding_hint=False):
        try:
            label = _label({normalised_name(name): _text(cell) for name, cell in record.items()})
            row = (label.experiment, label.number, *label.identity, label.time)
            if labels.setdefault(row, label).value != label.value:
                raise InputError("its author already has another label on this row.")
        except InputError as error:
            raise InputError(f"{path}, {place}: {error}") from None
    if not labels:
        raise InputError(f"{path} has no labels.")
    return list(labels.values())


def _text(cell: object) -> str:
    return "" if cell is None else str(unescape_formula(cell))


def _label(given: Mapping[str, str]) -> Label:
    cells = {name: cell.strip() for name, cell in given.items()}
    if missing := [name for name in _REQUIRED if not cells.get(name)]:
        raise InputError(
            f"it lacks {listed(missing)}, which an exported label has. For a sample that was "
            f"filled in, name its experiment with {argument('experiment')}."
        )
    number = read_label(cells["row"])
    if not isinstance(number, float) or not number.is_integer() or not 0 <= number < 2**32:
        raise InputError(f"{cells['row']!r:.60} is not the number of a row.")
    try:
        time = timestamp(cells["time"]) if cells.get("time") else None
    except ValueError:
        raise InputError(
            f"{cells['time']!r:.60} is not an ISO time, such as 2026-01-31T09:30:00+00:00."
        ) from None
    if not cells["output"].startswith(_TEXT_MARK):
        raise InputError(f"{cells['output']!r:.60} is not the hash of an output, as exported.")
    scale = LabelScale.parse(cells["scale"])
    return Label(
        experiment=cells["experiment"],
        number=int(number),
        key=cells["key"],
        value=read_answer(cells["label"], scale),
        example=cells["example"].removeprefix(_TEXT_MARK),
        output=cells["output"].removeprefix(_TEXT_MARK),
        author=cells.get("author") or None,
        time=time,
        comment=given.get("comment") or None,
        scale=str(scale),
        sample=cells.get("sample") or None,
    )


def merge_sheets(
    experiment: Experiment, key: str, paths: Iterable[Path], author: str, scale: Bounds | None
) -> tuple[int, list[str]]:
    """Store one person's labels from filled-in samples. Returns their number, and any notes."""
    experiment._check_in_a_store("labelled")
    count = 0
    notes = []
    with experiment.store.database.transaction():
        for path in paths:
            sheet = read_sheet(experiment, key, path)
            if not sheet.labels:
                raise InputError(f"{path} has no labels.")
            notes += sheet.notes
            for number, typed in sheet.labels.items():
                try:
                    on_scale, value = labelling.read(experiment, key, typed, scale)
                    sample = sheet.samples[number]
                    labelling.add(
                        experiment, number, key, on_scale, value, author=author, sample=sample
                    )
                except InputError as error:
                    raise InputError(f"{path}, the label of row {number}: {error}") from None
            count += len(sheet.labels)
    return count, notes
