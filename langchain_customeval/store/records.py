"""Rows as the values of the store's tables, and back."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.secrets import Redactor
from langchain_customeval._support.values import Encoder, from_bytes
from langchain_customeval.core.fields import FieldKeys
from langchain_customeval.core.row import Row
from langchain_customeval.core.row_secrets import own_text
from langchain_customeval.core.score import Score
from langchain_customeval.messages.usage import AppUsage
from langchain_customeval.store.database import insert
from langchain_customeval.traces.storing import trace_to_store
from langchain_customeval.traces.trace import KINDS, Trace

Json = dict[str, Any]
Readings = Callable[[], Iterable[FieldKeys]]
"""Gives the fields that the metrics name, which say what a row's answer is."""
Values = list[tuple[Any, ...]]
UNREAD = Trace(omitted=KINDS)
"""Stands for a stored trace that has not been read."""
READ_ROWS = """
    SELECT rows.pk, example, repeat, run_id, app_ran, recorded, time, latency, record, notes,
        traces.pk IS NOT NULL, by_model, requests, input_tokens, output_tokens, cost, unreported
    FROM rows JOIN records USING (pk) LEFT JOIN app_usage USING (pk) LEFT JOIN traces USING (pk)"""


@dataclass
class Tables:
    """What to insert into the table of each name."""

    rows: Values = field(default_factory=list)
    records: Values = field(default_factory=list)
    app_usage: Values = field(default_factory=list)
    traces: Values = field(default_factory=list)

    def insert_into(self, connection: sqlite3.Connection) -> None:
        for table, values in vars(self).items():
            insert(connection, table, values)


def to_tables(
    first_pk: int, rows: Sequence[Row], max_trace_bytes: int, readings: Readings = tuple
) -> Tables:
    tables = Tables()
    encode = Encoder().encode
    redactor = Redactor()
    for row in rows:
        pk = first_pk + row.number
        recording = row.recording
        # The sqlite3 module binds an int several times as fast as a bool.
        failed = int(row.error is not None)
        app_ran = int(row.app_ran)
        recorded = int(recording is not None)
        tables.rows.append(
            (
                pk,
                row.example,
                row.repeat,
                failed,
                row.run_id,
                app_ran,
                recorded,
                row.time,
                row.latency,
            )
        )
        if row.app_usage:
            tables.app_usage.append((pk, *astuple(row.app_usage), dumps(row.usage)))
        record, notes = _record_and_notes(row, encode)
        stored = dumps(record), dumps(notes)
        has_steps = (
            recording and recording is not UNREAD and (recording.span or not recording.says_nothing)
        )
        if has_steps or redactor.may_mask(b"".join(stored)):
            own = redactor.for_row()
            stored = _without_secrets(row, record, notes, own, readings)
            if recording and has_steps:
                known = own.known
                graded = partial(getattr, row, "trace")
                tables.traces.append((pk, trace_to_store(recording, max_trace_bytes, own, graded)))
                if own.known > known:
                    stored = _without_secrets(row, record, notes, own, readings)
        tables.records.append((pk, *stored))
    return tables


def _without_secrets(
    row: Row, record: Json, notes: Json, redactor: Redactor, readings: Readings
) -> tuple[bytes, bytes]:
    stored = dumps(record), dumps(notes)
    if not redactor.may_mask(b"".join(stored)):
        return stored
    redactor = redactor.keeping(lambda: own_text(row.case(), readings()))
    masked, notes = redactor.json([record | {"inputs": None}, notes])
    if masked.get("outputs") != record.get("outputs"):
        masked["outputs_masked"] = True
    if any(masked.get(name) != record.get(name) for name in ("expected", "context", "metadata")):
        masked["data_masked"] = True
    masked["inputs"] = record.get("inputs")
    return dumps(masked), dumps(notes)


def _record_and_notes(
    row: Row, encode: Callable[[Any], Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The row's fields by name and its scores' notes by key, without those that are empty."""
    record = row.record(encode)
    notes = {}
    for key, score in row.scores.items():
        if score_notes := score.notes():
            notes[key] = encode(score_notes)
    return record, notes


def from_tables(first_pk: int, values: tuple[Any, ...]) -> tuple[Row, dict[str, Any]]:
    """A row without its scores and labels, and the notes of its scores, from `READ_ROWS`."""
    pk, example, repeat, run_id, app_ran, recorded, time, latency, *rest = values
    record, notes, has_steps, by_model, *usage = rest
    row = Row.from_record(pk - first_pk, example, repeat, from_bytes(record))
    row.run_id = run_id
    row.app_ran = bool(app_ran)
    row.time = time
    row.latency = latency
    if recorded:
        row.recording = UNREAD if has_steps else Trace()
    if by_model is not None:
        row.usage = loads(by_model)
        row.app_usage = AppUsage(*usage)
    return row, from_bytes(notes)


def label_text(score: Score) -> str | None:
    """A label that stands in place of a number, as JSON, by which two can be compared."""
    if score.label is None or score.applicable:
        return None
    return dumps(score.label).decode()
