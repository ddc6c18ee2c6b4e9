"""The lines of `Dataset.save`, which are meant to be read and edited by people too."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from langchain_customeval._support.files import write_json_lines
from langchain_customeval._support.values import decode, encode
from langchain_customeval.datasets.dataset import Dataset, Example, Identities, of_records
from langchain_customeval.datasets.names import input_name
from langchain_customeval.datasets.records import Fields, Record, as_row, place
from langchain_customeval.failures import InputError

MARK = "customeval_example"
"""A field of each line, with the version of the format."""
_FORMAT = 1
_FIELDS = {"id", "inputs", "reference", "outputs", "context", "prediction", "run_outputs"}
_FIELDS |= {"metadata", "error_column", "not_run", MARK}


def write(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    target = Path(path).expanduser()
    if target.suffix.lower() != ".jsonl":
        raise InputError(f"A data set is saved as .jsonl, which keeps all of it, not as {target}.")
    if not len(dataset):
        raise InputError("The data set has no examples to save.")
    if target.exists() and target.stat().st_size:
        with target.open("rb") as file:
            if not any(MARK.encode() in line for line in file):
                raise InputError(
                    f"{target} exists and is not a saved data set. Choose another file."
                )
    write_json_lines(target, (_line(example, dataset) for example in dataset.as_records()))


def _line(example: Example, dataset: Dataset) -> dict[str, Any]:
    line = {"id": example.id, "inputs": example.input, "reference": None}
    line |= _written(example.reference, "reference", "outputs")
    line |= _written(example.prediction, "prediction", "run_outputs")
    others = {
        "context": example.context,
        "metadata": dict(example.metadata) or None,
        "error_column": dataset.error_column,
        "not_run": dataset.not_run or None,
    }
    line |= {name: value for name, value in others.items() if value is not None}
    return {**encode(line), MARK: _FORMAT}


def is_saved_example(record: Any) -> bool:
    return isinstance(record, dict) and MARK in record


def read(name: str, records: Iterable[Record]) -> Dataset:
    """A line that was added by hand needs only `inputs`, or `input`."""
    examples: list[Example] = []
    settings: dict[str, Any] = {}
    identities = Identities()
    for number, record in records:
        line = decode(as_row(number, record))
        if line.get(MARK, _FORMAT) != _FORMAT:
            raise InputError("a later release wrote it. Upgrade langchain-customeval.")
        earlier_inputs = examples[0].input if examples else None
        inputs = _take_inputs(line, number, earlier_inputs or ())
        examples.append(_example(line, number, inputs, identities))
        settings |= {key: line[key] for key in ("error_column", "not_run") if key in line}
    return of_records(name, examples, **settings)


def _take_inputs(line: Fields, number: int, input_names: Collection[str]) -> Fields | None:
    """A bare value gets the name that the other lines have for their input."""
    inputs = line["inputs"] if "inputs" in line else line.pop("input", None)
    if inputs is None and MARK not in line:
        raise InputError(f"{place(number)} has no 'inputs'.")
    return inputs if isinstance(inputs, dict | None) else {input_name(input_names): inputs}


def _example(line: Fields, number: int, inputs: Fields | None, identities: Identities) -> Example:
    metadata = line.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise InputError(f"{place(number)}: 'metadata' must be an object.")
    added_by_hand = {name: value for name, value in line.items() if name not in _FIELDS}
    reference = _record(line, "reference", "outputs", number)
    prediction = _record(line, "prediction", "run_outputs", number)
    if line.get("id") is None:
        identity = identities.hashed(inputs, reference)
    else:
        identity = identities.own(line["id"], number)
    return Example(
        identity, inputs, prediction, reference, line.get("context"), metadata | added_by_hand
    )


def _written(record: Fields | None, value_key: str, record_key: str) -> Fields:
    """A record with the one field "output" is written as that field's value."""
    if not record:
        return {}
    return {value_key: record["output"]} if list(record) == ["output"] else {record_key: record}


def _record(line: Fields, value_key: str, record_key: str, number: int) -> Fields | None:
    """The inverse of `_written`."""
    value = line.get(value_key)
    record = line.get(record_key)
    if record is not None and (value is not None or not isinstance(record, dict)):
        raise InputError(
            f"{place(number)} needs either {value_key!r}, or {record_key!r} as an object."
        )
    return record if value is None else {"output": value}
