"""Bringing a store of an earlier format up to date.

Each step runs in the one transaction that also sets the new version, so a kill midway leaves
the store as it was.
"""

import sqlite3
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.values import to_bytes
from langchain_customeval.core.fields import NO_KEYS
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.failures import ErrorKind, Failure
from langchain_customeval.messages.usage import AppUsage, Usage
from langchain_customeval.store.inbox import metadata_of
from langchain_customeval.store.label_migration import upgrade_labels
from langchain_customeval.store.labels import output_digest
from langchain_customeval.store.projects import ROWS_PER_PROJECT
from langchain_customeval.store.records import READ_ROWS, UNREAD, from_tables, label_text, to_tables
from langchain_customeval.traces.runs import seconds_since_epoch, trace_of_runs
from langchain_customeval.traces.storing import DEFAULT_TRACE_BYTES
from langchain_customeval.traces.trace import trace_from_json

_PAGE = 1000
_RECORD_OF_FORMAT_1 = (
    "inputs",
    "outputs",
    "expected",
    "context",
    "metadata",
    "error",
    "latency",
    "usage",
)
"""The fields of a row, in the order of the array that held them."""
_TO_FORMAT_4 = """
    ALTER TABLE labels RENAME TO labels_3;
    CREATE TABLE labels (
        pk INTEGER PRIMARY KEY AUTOINCREMENT,
        experiment TEXT NOT NULL,
        number INTEGER NOT NULL,
        key TEXT NOT NULL,
        value REAL NOT NULL,
        example TEXT NOT NULL,
        output TEXT NOT NULL,
        author TEXT,
        time TEXT,
        comment TEXT,
        scale TEXT NOT NULL,
        sample TEXT
    );
    INSERT INTO labels SELECT NULL, experiment, number, key, value, example, output,
        nullif(author, ''), time, comment, 'any number', NULL FROM labels_3;
    DROP TABLE labels_3;
    CREATE UNIQUE INDEX labels_by_row ON labels (experiment, key, number, ifnull(author, ''));
    CREATE INDEX labels_by_example ON labels (example);
    CREATE TABLE record_fields (
        project INTEGER NOT NULL,
        name TEXT NOT NULL,
        revision INTEGER NOT NULL,
        by_number TEXT NOT NULL,
        PRIMARY KEY (project, name)
    );
    CREATE TABLE drawn_rows (pk INTEGER PRIMARY KEY, sample TEXT NOT NULL)
"""
_TO_FORMAT_3 = """
    CREATE TABLE IF NOT EXISTS score_arrays (
        metric INTEGER PRIMARY KEY,
        revision INTEGER NOT NULL,
        numbers BLOB NOT NULL,
        scores BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS failure_causes (
        project INTEGER NOT NULL,
        key TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (project, key)
    );
    UPDATE projects SET digest = NULL
"""
_TO_FORMAT_2 = """
    ALTER TABLE projects ADD kind TEXT NOT NULL DEFAULT 'traces';
    ALTER TABLE projects ADD metadata BLOB;
    ALTER TABLE projects ADD state TEXT NOT NULL DEFAULT 'finished';
    ALTER TABLE projects ADD owed INTEGER;
    ALTER TABLE projects ADD stopped BLOB;
    UPDATE projects SET digest = NULL;
    ALTER TABLE rows ADD app_ran INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE rows ADD recorded INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE rows ADD time REAL;
    ALTER TABLE rows ADD latency REAL;
    CREATE TABLE app_usage (
        pk INTEGER PRIMARY KEY,
        requests INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL,
        unreported INTEGER NOT NULL,
        by_model BLOB NOT NULL
    );
    CREATE TABLE traces (pk INTEGER PRIMARY KEY, trace BLOB NOT NULL);
    ALTER TABLE scores ADD label TEXT;
    ALTER TABLE labels RENAME TO labels_1;
    CREATE TABLE labels (
        experiment TEXT NOT NULL,
        number INTEGER NOT NULL,
        key TEXT NOT NULL,
        value REAL NOT NULL,
        example TEXT NOT NULL,
        output TEXT NOT NULL,
        author TEXT,
        time TEXT,
        comment TEXT,
        PRIMARY KEY (experiment, number, key)
    ) WITHOUT ROWID;
    CREATE INDEX labels_by_example ON labels (example);
    DROP INDEX runs_by_project;
    CREATE INDEX runs_by_project ON runs (project, start_time);
    CREATE INDEX runs_by_time ON runs (start_time);
    CREATE TABLE dataset_tags (
        dataset TEXT NOT NULL,
        tag TEXT NOT NULL,
        as_of TEXT NOT NULL,
        PRIMARY KEY (dataset, tag)
    ) WITHOUT ROWID;
    CREATE TABLE attachments (
        owner TEXT NOT NULL,
        digest TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (owner, digest)
    )"""


def _from_format_1(connection: sqlite3.Connection) -> None:
    for statement in _TO_FORMAT_2.split(";"):
        connection.execute(statement)
    for pk, body, plan in connection.execute("SELECT pk, body, plan FROM projects").fetchall():
        project = loads(body)
        count = _rewrite_rows(connection, pk, project)
        if plan:
            columns = _evaluate_columns(loads(plan), count)
        elif project["reference_dataset_id"]:
            columns = _langsmith_columns(connection, project, count)
        else:  # a tracing project, for which the new columns' defaults are right
            continue
        assignments = ", ".join(f"{name} = ?" for name in columns)
        connection.execute(
            f"UPDATE projects SET {assignments} WHERE pk = ?", [*columns.values(), pk]
        )
    connection.execute("DROP TABLE labels_1")


def _rewrite_rows(connection: sqlite3.Connection, pk: int, project: dict[str, Any]) -> int:
    """Write a project's rows and labels in the new format, and return how many rows it has."""
    first_pk = pk * ROWS_PER_PROJECT
    started = datetime.fromisoformat(project["start_time"]).timestamp()
    count = 0
    for rows in _pages_of_format_1(connection, first_pk, started):
        count += len(rows)
        tables = to_tables(first_pk, rows, DEFAULT_TRACE_BYTES)
        tables.insert_into(connection)
        _move_labels(connection, project["id"], first_pk, rows, dict(tables.traces))
    return count


def _move_labels(
    connection: sqlite3.Connection,
    experiment: str,
    first_pk: int,
    rows: list[Row],
    traces: dict[int, bytes],
) -> None:
    by_pk = {first_pk + row.number: row for row in rows}
    sql = "SELECT row, key, score FROM labels_1 WHERE row BETWEEN ? AND ?"
    labels = []
    for pk, key, value in connection.execute(sql, [min(by_pk), max(by_pk)]).fetchall():
        row = by_pk[pk]
        if pk in traces:  # as it will be read back, perhaps cut or masked
            row.recording = trace_from_json(loads(traces[pk]))
        labels.append((experiment, row.number, key, value, row.example, output_digest(row)))
    connection.executemany("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", labels)


def _evaluate_columns(plan: dict[str, Any], count: int) -> dict[str, Any]:
    owed = plan["rows"]
    if plan["stopped"]:
        stopped = dumps(plan["stopped"])
        return {"kind": "evaluate", "state": "stopped", "owed": owed, "stopped": stopped}
    return {"kind": "evaluate", "state": "died" if count < owed else "finished", "owed": owed}


def _langsmith_columns(
    connection: sqlite3.Connection, project: dict[str, Any], count: int
) -> dict[str, Any]:
    metadata = metadata_of(project)
    owed = project.get("num_examples")
    if owed is None and not (project.get("end_time") or "dataset_splits" in metadata):
        [owed] = connection.execute(
            "SELECT count(*) FROM examples WHERE dataset = ?1 AND since <= ?2 "
            "AND (until IS NULL OR until > ?2)",
            [project["reference_dataset_id"], project["start_time"]],
        ).fetchone()
    if owed is not None:
        owed *= project.get("num_repetitions") or 1
    state = "died" if count < (owed or 0) else "finished"
    return {"kind": "langsmith", "state": state, "owed": owed, "metadata": to_bytes(metadata)}


def _pages_of_format_1(
    connection: sqlite3.Connection, first_pk: int, started: float
) -> Iterator[list[Row]]:
    names = "SELECT name, pk FROM metrics WHERE project = ?"
    metrics = dict(connection.execute(names, [first_pk // ROWS_PER_PROJECT]))
    after = first_pk - 1
    while page := connection.execute(
        "SELECT pk, example, repeat, run_id, record, notes FROM rows JOIN records USING (pk) "
        "WHERE pk > ? AND pk < ? ORDER BY pk LIMIT ?",
        [after, first_pk + ROWS_PER_PROJECT, _PAGE],
    ).fetchall():
        after = page[-1][0]
        rows = []
        for pk, example, repeat, run_id, record, notes in page:
            row = _row_of_format_1(Row(pk - first_pk, example, repeat), loads(record))
            row.run_id = run_id
            row.time = started
            for key, note in loads(notes).items():
                row.scores[key] = _score_of_format_1(connection, metrics[key], row.number, note)
            _add_stored_runs(connection, row)
            rows.append(row)
        yield rows


def _row_of_format_1(row: Row, record: list[Any]) -> Row:
    for name, value in zip(_RECORD_OF_FORMAT_1, record, strict=True):
        setattr(row, name, value)
    row.app_ran = row.latency is not None or row.error is not None
    if row.usage:  # sums by model, which cannot be priced call by call
        sums = (
            Usage(1, tokens["input_tokens"], tokens["output_tokens"], None)
            for tokens in row.usage.values()
        )
        row.app_usage = AppUsage.total(sums)
    return row


def _score_of_format_1(
    connection: sqlite3.Connection, metric: int, number: int, note: list[Any]
) -> Score:
    """The table of scores keeps the number and the error's kind, and gains the label."""
    reasoning, message, details = note
    score = Score.from_notes("", None, {"reasoning": reasoning, "details": details})
    if message is not None:
        [kind] = connection.execute(
            "SELECT error FROM scores WHERE metric = ? AND number = ?", [metric, number]
        ).fetchone()
        score.error = Failure(ErrorKind(kind), message)
    elif score.label is not None:
        connection.execute(
            "UPDATE scores SET label = ? WHERE metric = ? AND number = ? AND score IS NULL",
            [label_text(score), metric, number],
        )
    return score


def _add_stored_runs(connection: sqlite3.Connection, row: Row) -> None:
    if row.run_id is None:
        return
    found = connection.execute(
        "SELECT body FROM runs WHERE trace = (SELECT trace FROM runs WHERE id = ?)", [row.run_id]
    )
    runs = [loads(body) for (body,) in found]
    if root := next((run for run in runs if run["id"] == row.run_id), None):
        kept = row.usage, row.app_usage
        row.take_recording(trace_of_runs(root, runs))
        row.time = seconds_since_epoch(root["start_time"])
        if row.app_usage is None:
            row.usage, row.app_usage = kept


def _from_format_2(connection: sqlite3.Connection) -> None:
    for statement in _TO_FORMAT_3.split(";"):
        connection.execute(statement)


def _from_format_3(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE projects ADD unreported INTEGER NOT NULL DEFAULT 0")
    for statement in _TO_FORMAT_4.split(";"):
        connection.execute(statement)
    renew_label_digests(connection)
    upgrade_labels(connection)


def renew_label_digests(connection: sqlite3.Connection) -> None:
    """Keep each label with its output, of which format 4 reads more shapes and hashes those."""
    labels = connection.execute(
        "SELECT projects.pk, number, key, example, output, time FROM labels "
        "JOIN projects ON projects.id = experiment"
    )
    for project, number, key, example, digest, time in labels.fetchall():
        row = _stored_row(connection, project * ROWS_PER_PROJECT, number)
        # A row that was run again since has another output than the one that was labelled.
        if row is None or (time and row.time and row.time > (seconds_since_epoch(time) or 0)):
            continue
        sql = "SELECT body FROM metrics WHERE project = ? AND name = ?"
        metric = connection.execute(sql, [project, key]).fetchone()
        keys = Metric.from_dict(loads(metric[0])).field_keys if metric else NO_KEYS
        if digest not in (output_digest(row), renewed := output_digest(row, keys)):
            connection.execute(
                "UPDATE labels SET output = ? WHERE example = ? AND key = ? AND output = ?",
                [renewed, example, key, digest],
            )


def _stored_row(connection: sqlite3.Connection, first_pk: int, number: int) -> Row | None:
    pk = first_pk + number
    values = connection.execute(f"{READ_ROWS} WHERE rows.pk = ?", [pk]).fetchone()
    if values is None:
        return None
    row, _ = from_tables(first_pk, values)
    if row.recording is UNREAD:
        [stored] = connection.execute("SELECT trace FROM traces WHERE pk = ?", [pk]).fetchone()
        row.recording = trace_from_json(loads(stored))
    return row


MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {
    1: _from_format_1,
    2: _from_format_2,
    3: _from_format_3,
}
"""For each earlier format, the step to the next."""
