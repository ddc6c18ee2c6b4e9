"""The lines of `Experiment.to_jsonl`, which read back as the rows that they were."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.values import decode, encode
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.dataset import Dataset, Example
from langchain_customeval.datasets.names import Columns, input_name
from langchain_customeval.datasets.records import Record, as_row, place
from langchain_customeval.failures import InputError
from langchain_customeval.messages.usage import AppUsage
from langchain_customeval.traces.trace import trace_from_json, trace_to_json

EXACT = "customeval"
"""The field of a line that has what its texts leave out, such as messages and the trace."""
SAVED = "customeval_experiment"
"""The first field of a file that `Experiment.save` wrote, with the version of its format."""
_FIELDS = (
    "inputs",
    "outputs",
    "expected",
    "context",
    "metadata",
    "usage",
    "app_ran",
    "time",
    "data_prediction",
)


def exact_fields(row: Row, not_run: int) -> dict[str, Any]:
    """`not_run` is how many rows its experiment never reached."""
    fields = {name: encode(getattr(row, name)) for name in _FIELDS}
    fields["failure"] = row.failure and row.failure.to_dict()
    fields["not_run"] = not_run or None
    if row.app_usage is not None:
        fields["app_usage"] = vars(row.app_usage)
    if row.recording is not None:
        fields["trace"] = trace_to_json(row.recording)
    return {name: value for name, value in fields.items() if value is not None}


def _read_row(line: dict[str, Any]) -> Row:
    """A line's row, without its scores. A text that was edited since replaces what it stood for."""
    exact = line[EXACT]
    fields = {name: decode(exact[name]) for name in (*_FIELDS, "failure") if name in exact}
    row = Row.from_record(0, str(line["example"]), line["repeat"], fields)
    row.error = line["error"]
    row.latency = line["latency"]
    row.app_usage = AppUsage(**exact["app_usage"]) if "app_usage" in exact else None
    row.recording = trace_from_json(exact["trace"]) if "trace" in exact else None
    edited = {name: line[name] for name, text in row.texts().items() if line[name] != text}
    if "input" in edited:
        row.inputs = {input_name(row.inputs or ()): edited["input"]}
    if "prediction" in edited and row.failure is None:  # It is then not what the application did.
        row = replace(row, outputs={"output": edited["prediction"]}, context=line["context"])
        row = replace(row, error=None, recording=None, app_ran=False)
    if "reference" in edited:
        row.expected = {"output": edited["reference"]}
    if "context" in edited:
        row.context = edited["context"]
    if line["metadata"] != loads(dumps(row.metadata)):
        row.metadata = line["metadata"]
    return row


def is_exported(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get(EXACT), dict)


def of_export(name: str, records: Iterable[Record]) -> Dataset:
    """One example for each that was run, with its repeats as the `recorded` rows."""
    repeats: dict[str, list[Row]] = {}
    not_run = 0
    for number, line in records:
        try:
            row = _read_row(line)
            not_run = int(line[EXACT].get("not_run", 0))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{place(number)} is not a whole row of an exported experiment ({error!r}). To "
                f"read only the texts, name a column, such as {argument('input', 'input')}."
            ) from None
        repeats.setdefault(row.example, []).append(row)
    examples = [_example(identity, rows) for identity, rows in repeats.items()]
    inputs = tuple(sorted({field for example in examples for field in example.input or ()}))
    columns = Columns(inputs, prediction="prediction", reference="reference", id="example")
    return Dataset(name, examples, columns, langsmith=True, not_run=not_run)


def _example(identity: str, rows: list[Row]) -> Example:
    first = rows[0]
    prediction = first.texts()["prediction"]
    return Example(
        identity, first.inputs, prediction, first.expected, first.context, first.metadata, rows
    )


def texts_only(records: Iterable[Record]) -> Iterator[Record]:
    """The lines as ordinary rows, for a user who names their columns."""
    for number, line in records:
        yield number, {name: value for name, value in as_row(number, line).items() if name != EXACT}
