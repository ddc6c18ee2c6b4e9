"""The tables of `Experiment.to_csv` and `to_pandas`, read back so that they grade as the run did.

A cell holds only text. So where a value was something else, a column such as
`prediction.cell_type` says what it was.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval.core.case import Case
from langchain_customeval.core.failure import ErrorKind, EvaluationError, InputError
from langchain_customeval.core.messages import is_refusal
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.cells import is_blank, parse_structure
from langchain_customeval.datasets.dataset import OUTPUT_ERROR, Dataset, Example, canonical, id_text
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.datasets.records import Fields

NOT_RUN = "not_run"
"""The column in which the table of a partial run counts its missing rows."""
TYPE_COLUMNS = {role: f"{role}.cell_type" for role in ("input", "prediction", "reference")}
OPTIONAL_COLUMNS = (NOT_RUN, OUTPUT_ERROR, *TYPE_COLUMNS.values())
_FIELDS = "fields"  # the JSON of several fields, as none of them was the obvious one
_STRUCTURED = "structured"  # the JSON of one value
_REFUSAL = "refusal"  # a reply that its provider marked as one


def cell_types(case: Case) -> dict[str, str]:
    """The type columns of a row, for those of its cells that stand for more than their text."""
    types = {}
    for role, column in TYPE_COLUMNS.items():
        try:
            getattr(case, role)
        except EvaluationError as error:
            if error.kind is ErrorKind.AMBIGUOUS_FIELD:
                types[column] = _FIELDS
            continue
        if role == "prediction" and (kind := _prediction_type(case)):
            types[column] = kind
    return types


def _prediction_type(case: Case) -> str | None:
    if case.runner_failure:  # The cell then holds that failure, as JSON.
        return None
    if isinstance(case.answer, BaseMessage):
        return _REFUSAL if is_refusal(case.answer) else None
    is_json = case.is_structured and isinstance(parse_structure(case.prediction), dict | list)
    return _STRUCTURED if is_json else None


def respell_own_columns(rows: list[Fields], names: list[str]) -> None:
    """Undo another spelling of the header, such as "Output Error"."""
    by_normalised = {normalised_name(name): name for name in names}
    for own in ("example", *OPTIONAL_COLUMNS):
        written = by_normalised.get(normalised_name(own))
        if written is not None and own not in names:
            for row in rows:
                row[own] = row.pop(written, None)


def take_not_run(rows: list[Fields]) -> int:
    """Remove the `NOT_RUN` column, and return its count."""
    given = [row.pop(NOT_RUN, None) for row in rows]
    try:
        return max((int(float(count)) for count in given if not is_blank(count)), default=0)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"its column {NOT_RUN!r} must hold the number of missing rows.") from None


def with_types(table: Dataset) -> Dataset:
    """Give each example whose cells have a type the row that they stand for."""
    examples = []
    for example, row in zip(table, table.rows(1, with_outputs=True), strict=True):
        restored = _restored(row, example, table)
        if restored is not row:
            given = example.input if restored.inputs == row.inputs else restored.inputs
            example = example._replace(input=given, recorded=[restored])
        examples.append(example)
    return replace(table, examples=examples)


def _restored(row: Row, example: Example, table: Dataset) -> Row:
    types = _types_of_chosen_columns(row.metadata, table)
    if types.get("input") == _FIELDS:
        row = replace(row, inputs=_fields(example.input) or row.inputs)
    if types.get("reference") == _FIELDS:
        row = replace(row, expected=_fields(example.reference) or row.expected)
    if types.get("prediction") == _FIELDS:
        return replace(row, outputs=_fields(example.prediction) or row.outputs)
    if types.get("prediction") == _STRUCTURED:
        return replace(row, outputs={"output": parse_structure(example.prediction)})
    if types.get("prediction") == _REFUSAL:
        text = str(example.prediction or "")
        reply = AIMessage(text, response_metadata={"stop_reason": "refusal"})
        return replace(row, outputs={"output": reply})
    return row


def _types_of_chosen_columns(metadata: Mapping[str, Any], table: Dataset) -> dict[str, Any]:
    """A type says nothing of another column that the user chose for its role."""
    chosen = table.columns.to_dict()
    return {
        role: metadata.get(column)
        for role, column in TYPE_COLUMNS.items()
        if normalised_name(chosen.get(role)) == normalised_name(role)
    }


def _fields(cell: object) -> Fields | None:
    """None for a cell that was edited into something else."""
    fields = parse_structure(cell)
    return fields if isinstance(fields, dict) else None


def with_own_ids(table: Dataset) -> Dataset:
    """One example for each value of the `example` column, with its repeats as `recorded` rows."""
    repeats: dict[str, list[tuple[Example, Row]]] = {}
    for example, row in zip(table, table.rows(1, with_outputs=True), strict=True):
        identity = id_text(example.metadata.get("example")) or example.id
        if identity in repeats and _question(repeats[identity][0][1]) != _question(row):
            identity = example.id  # A line that was copied and edited is a new example.
        repeats.setdefault(identity, []).append((example, replace(row, example=identity)))
    examples = [_one_example(identity, lines) for identity, lines in repeats.items()]
    return replace(table, examples=examples)


def _question(row: Row) -> bytes:
    return canonical(row.inputs, row.expected)


def _one_example(identity: str, lines: list[tuple[Example, Row]]) -> Example:
    first, _ = lines[0]
    needs_rows = len(lines) > 1 or first.recorded
    return first._replace(id=identity, recorded=[row for _, row in lines] if needs_rows else ())
