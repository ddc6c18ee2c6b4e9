"""The tables of `Experiment.to_csv` and `to_pandas`, read back so that they grade as the run did.

A cell holds only text. Where that does not give a row's record back, as with a chat or several
fields, the record is in the `EXACT` column. A cell that was edited since replaces its record.
"""

import json
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.codec import dumps
from langchain_customeval._support.values import decode, encode
from langchain_customeval.core.case import Case
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.cells import is_blank, parse_structure, unescape_formula
from langchain_customeval.datasets.dataset import (
    OUTPUT_ERROR,
    Dataset,
    Example,
    canonical,
    id_text,
    of_records,
)
from langchain_customeval.datasets.exported import EXACT
from langchain_customeval.datasets.names import input_name, normalised_name
from langchain_customeval.datasets.records import Fields
from langchain_customeval.failures import EvaluationError, InputError
from langchain_customeval.messages.conversation import conversation_in
from langchain_customeval.messages.reader import is_refusal
from langchain_customeval.traces.trace import Trace

NOT_RUN = "not_run"
"""The column in which the table of a partial run counts its missing rows."""
OPTIONAL_COLUMNS = (NOT_RUN, OUTPUT_ERROR, EXACT)
# Each field of a row, with the columns that show it.
_SHOWN_IN = {
    "inputs": ["input"],
    "expected": ["reference"],
    "context": ["context"],
    "outputs": ["prediction", "context"],
}
# What the data had, where the `context` cell shows what the application found.
_DATA_CONTEXT = "data_context"


def exact_cell(row: Row, shown_context: list[str] | None, *, has_answer: bool) -> str | None:
    """The JSON of what the row's other cells leave out, if anything."""
    exact: dict[str, Any] = {}
    if not _is_plain(row.inputs, "input"):
        exact["inputs"] = row.inputs
    if not _is_plain(row.expected, "output"):
        exact["expected"] = row.expected
    if has_answer and not _is_plain(outputs := _without_conversation(row.case()), "output"):
        exact["outputs"] = outputs
    from_data = Row(row.number, row.example, context=row.context).texts()["context"]
    if shown_context != from_data:
        exact[_DATA_CONTEXT] = row.context
    elif shown_context != row.context:
        exact["context"] = row.context
    return dumps(encode(exact)).decode().lstrip() if exact else None


def _is_plain(record: Any, field: str) -> bool:
    """Whether it is what a cell of text is read as."""
    if not record:
        return True
    return isinstance(record, dict) and list(record) == [field] and isinstance(record[field], str)


def _without_conversation(case: Case) -> Any:
    """The outputs, with only the answer in place of messages. A table holds no steps."""
    try:
        if not case.returned_messages:
            return case.outputs
        if conversation_in(case.outputs) is None and len(case.outputs) > 1:
            return case.outputs  # The messages are one field among others.
        if not isinstance(case.answer, BaseMessage):
            return {"output": case.answer}
        if is_refusal(case.answer):
            refusal = AIMessage(case.prediction, response_metadata={"stop_reason": "refusal"})
            return {"output": refusal}
        return {"output": case.prediction}
    except EvaluationError:
        return case.outputs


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


def with_exact_records(table: Dataset) -> Dataset:
    """Remove the `EXACT` column, and put its records in place of the cells that stand for them."""
    if EXACT not in table.metadata_names():
        return table
    exacts = [_read_exact(example, number) for number, example in enumerate(table, 1)]
    if list(map(normalised_name, table.columns.input)) == ["input"]:
        # A line that was edited or added gets the others' name for its input.
        name = input_name({field for exact in exacts for field in exact.get("inputs", ())})
        table = replace(table, columns=replace(table.columns, input=(name,)))
    rows = table.rows(1, with_outputs=True)
    examples = []
    for example, row, exact in zip(table.as_records(), rows, exacts, strict=True):
        metadata = {name: value for name, value in row.metadata.items() if name != EXACT}
        row = _restored(replace(row, metadata=metadata), exact)
        context = exact.get(_DATA_CONTEXT, row.context) if table.columns.context else None
        example = example._replace(input=row.inputs, reference=row.expected, context=context)
        examples.append(example._replace(metadata=metadata, recorded=[row]))
    read = of_records(table.name, examples)
    columns = replace(table.columns, input=read.columns.input)
    return replace(table, examples=read.examples, columns=columns, langsmith=read.langsmith)


def _read_exact(example: Example, number: int) -> Fields:
    cell = example.metadata.get(EXACT)
    if is_blank(cell):
        return {}
    try:
        return dict(decode(json.loads(str(cell))))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"the {EXACT!r} cell of data row {number} is damaged, as by a spreadsheet that cut it "
            "short. Delete that column to read only the texts, or export with to_jsonl."
        ) from None


def _restored(row: Row, exact: Fields) -> Row:
    """The row with each exact record whose cells still show it."""
    cells = row.texts()
    for field, columns in _SHOWN_IN.items():
        if field not in exact:
            continue
        restored = replace(row, **{field: exact[field]})
        texts = restored.texts()
        if all(_comparable(texts[column]) == _comparable(cells[column]) for column in columns):
            row = restored
    if row.trace is not None:  # A reply alone must not pass for all that the application did.
        row.recording = Trace(omitted=frozenset({"model", "tool"}))
    return row


def _comparable(text: object) -> bytes:
    """The same however the file was read: pandas leaves a list as JSON, and a formula escaped."""
    return canonical(None if is_blank(text) else parse_structure(unescape_formula(text)))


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
