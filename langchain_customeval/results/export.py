"""Rows as flat records, files and DataFrames."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from langchain_customeval._support.codec import dumps, jsonable
from langchain_customeval._support.extras import require
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.cells import escape_formula
from langchain_customeval.datasets.codec import (
    CELLS,
    LAYOUT,
    NOT_RUN,
    OPTIONAL_COLUMNS,
    to_line,
    to_table_row,
)
from langchain_customeval.text.normalize import well_formed

FilePath = str | os.PathLike[str]


def summary_row(row: Row, metric: Metric) -> dict[str, Any]:
    """What a table shows of a row's result."""
    score = row.score(metric.key)
    texts = row.texts(metric.field_keys)
    return {
        "key": metric.key,
        "row": row.number,
        "example": row.example,
        "input": texts["input"],
        "prediction": texts["prediction"],
        "score": score.score,
        "reasoning": score.reasoning,
        "error": score.error and score.error.to_dict(),
    }


def _common_fields(row: Row, cells: dict[str, Any]) -> dict[str, Any]:
    """The usual columns, which it takes out of `cells`."""
    return {
        "row": row.number,
        "example": row.example,
        "repeat": row.repeat,
        **{column: cells.pop(column) for column in CELLS.values()},
        "error": row.error,
        "latency": row.latency,
    }


def _flat(row: Row, keys: Sequence[str], not_run: int) -> dict[str, Any]:
    """A name that is taken gets a prefix, so that no column hides another."""
    cells = to_table_row(row)
    layout = cells.pop(LAYOUT, None)
    record = _common_fields(row, cells) | cells
    if not_run:  # A table has no place but its rows to say that it is partial.
        record[NOT_RUN] = not_run
    for key in keys:
        score = row.score(key)
        name = f"score.{key}" if key in record or key in OPTIONAL_COLUMNS else key
        record[name] = score.score
        record[f"{name}.reasoning"] = score.reasoning
        record[f"{name}.error"] = score.error and score.error.kind.value
        if score.label is not None:
            record[f"{name}.value"] = score.label
    record |= {f"{key}.label": label for key, label in row.labels.items()}
    for name, value in row.metadata.items():
        is_taken = name in record or name in OPTIONAL_COLUMNS
        record[f"metadata.{name}" if is_taken else name] = value
    if layout:
        record[LAYOUT] = layout
    return record


def to_pandas(rows: Iterable[Row], keys: Sequence[str], not_run: int) -> Any:
    pandas = require("pandas", "pandas")
    records = [_flat(row, keys, not_run) for row in rows]
    try:
        frame = pandas.DataFrame(records)
    except UnicodeEncodeError:  # Arrow strings cannot hold a lone surrogate
        frame = pandas.DataFrame(records, dtype=object)
    scores = [key for key in keys if key in frame and f"score.{key}" not in frame]
    return frame.astype(dict.fromkeys(scores, float))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=jsonable)
    if not isinstance(value, str):
        return value
    return escape_formula(well_formed(value))


def write_csv(path: FilePath, records: Callable[[], Iterable[dict[str, Any]]]) -> None:
    """`records` is called twice: the columns are only known once every row has been seen."""
    names = list({name: None for record in records() for name in record})
    # The byte-order mark makes Excel read UTF-8. Quoting every text keeps a spreadsheet that
    # splits at semicolons from finding a formula inside one.
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, names))
        writer.writerows([_cell(record.get(name)) for name in names] for record in records())


def to_csv(
    path: FilePath, rows: Callable[[], Iterable[Row]], keys: Sequence[str], not_run: int
) -> None:
    write_csv(path, lambda: (_flat(row, keys, not_run) for row in rows()))


def to_jsonl(path: FilePath, rows: Iterable[Row], keys: Sequence[str], not_run: int) -> None:
    with open(path, "wb") as file:
        for row in rows:
            cells = to_line(row, not_run)
            record = _common_fields(row, cells) | {
                "metadata": cells.pop("metadata"),
                "scores": {key: row.score(key).to_dict() for key in keys},
                "labels": row.labels,
            }
            file.write(dumps(record | cells).lstrip() + b"\n")
