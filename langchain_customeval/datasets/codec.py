"""A row as JSON and back, for a saved experiment, a saved data set, and the two exports.

The saved formats hold a row's records as `encode_row` gives them. An export shows them as cells,
which a user may edit or redact, so nothing that a cell holds is written a second time. Its
`LAYOUT` column has the records with names and types only, and in place of each value a pointer to
the cell that has it. A field that none of the four usual cells shows gets a column of its own.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.values import TAG, decode, encode
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import split_failure
from langchain_customeval.core.row import RECORD_FIELDS, Row
from langchain_customeval.datasets.cells import (
    Fields,
    comparable,
    contents,
    is_blank,
    text_list,
    unescape_formula,
)
from langchain_customeval.datasets.names import input_name, normalised_name
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, InputError
from langchain_customeval.messages.conversation import conversation_in
from langchain_customeval.messages.reader import is_refusal
from langchain_customeval.messages.usage import AppUsage
from langchain_customeval.traces.trace import Trace, trace_from_json, trace_to_json

SAVED_EXPERIMENT = "customeval_experiment"
"""The first field of a file that `Experiment.save` wrote, with the version of its format."""
SAVED_EXAMPLE = "customeval_example"
"""A field of each line that `Dataset.save` wrote, with the version of its format."""
LAYOUT = "customeval"
NOT_RUN = "not_run"
"""How many rows the experiment never reached."""
OUTPUT_ERROR = "output_error"
"""The column of a table with the kind of failure that left a row without an answer."""
OPTIONAL_COLUMNS = (NOT_RUN, OUTPUT_ERROR, LAYOUT)
CELLS = {"inputs": "input", "outputs": "prediction", "expected": "reference", "context": "context"}
"""The column that shows each of a row's records."""

_ROW_FIELDS = (*RECORD_FIELDS, "usage", "app_ran")
_MASKED = ("outputs_masked", "data_masked")
_DATA_CONTEXT = "data_context"
"""In a table, the data's context, where the `context` cell shows what the application found."""
_TYPE_FIELDS = (TAG, "class", "type")
"""What `encode` writes beside a value that JSON lacks."""
_TEXT_FIELDS = ("content", "page_content", "text")


def encode_row(row: Row) -> Fields:
    """The row's records and what its application used, without those that are None."""
    fields = row.record(encode) | {
        "app_ran": row.app_ran,
        "usage": encode(row.usage),
        "app_usage": row.app_usage and vars(row.app_usage),
    }
    return {name: value for name, value in fields.items() if value is not None}


def decode_row(number: int, example: str, repeat: int, fields: Fields) -> Row:
    """The inverse of `encode_row`. Any other fields are passed over."""
    decoded = {name: decode(fields[name]) for name in _ROW_FIELDS if name in fields}
    return _row(number, example, repeat, fields | decoded)


def _row(number: int, example: str, repeat: int, fields: Fields) -> Row:
    record = {name: fields[name] for name in _ROW_FIELDS if name in fields}
    row = Row.from_record(number, example, repeat, record)
    row.app_usage = AppUsage(**fields["app_usage"]) if "app_usage" in fields else None
    return row


# A saved data set, whose lines are meant to be read and edited by people too

_SAVED_FORMAT = 1
# The names of a record: where it has the one field "output", and where it has others.
_SAVED_NAMES = {"expected": ("reference", "outputs"), "outputs": ("prediction", "run_outputs")}


def to_saved_example(row: Row, settings: Fields) -> Fields:
    fields = encode_row(row)
    line = {"id": row.example, "inputs": fields.get("inputs"), "reference": None}
    for name, (value_name, record_name) in _SAVED_NAMES.items():
        if record := fields.get(name):
            is_value = list(record) == ["output"]
            line |= {value_name: record["output"]} if is_value else {record_name: record}
    if "context" in fields:
        line["context"] = fields["context"]
    others = {"metadata": fields["metadata"], **settings, SAVED_EXAMPLE: _SAVED_FORMAT}
    return line | {name: value for name, value in others.items() if value}


def from_saved_example(line: Fields, input_field: str) -> Row:
    """The row of a line without its id and settings. One added by hand needs only an `input`."""
    rest = dict(line)
    inputs = rest.pop("inputs") if "inputs" in rest else rest.pop("input", None)
    if inputs is None and SAVED_EXAMPLE not in rest:
        raise InputError("it has no 'inputs'.")
    if rest.pop(SAVED_EXAMPLE, _SAVED_FORMAT) != _SAVED_FORMAT:
        raise InputError("a later release wrote it. Upgrade langchain-customeval.")
    fields = {"inputs": inputs, "context": rest.pop("context", None)}
    for name, (value_name, record_name) in _SAVED_NAMES.items():
        value = rest.pop(value_name, None)
        record = rest.pop(record_name, None)
        if record is not None and (value is not None or not isinstance(record, dict)):
            raise InputError(f"it needs either {value_name!r}, or {record_name!r} as an object.")
        fields[name] = record if value is None else {"output": value}
    metadata = rest.pop("metadata", None) or {}
    if not isinstance(metadata, dict):
        raise InputError("'metadata' must be an object.")
    row = decode_row(0, "", 0, fields | {"metadata": metadata})
    row.metadata = {**row.metadata, **rest}
    if not isinstance(row.inputs, dict | None):
        row.inputs = {input_field: row.inputs}
    return row


# Writing an export


def to_line(row: Row, not_run: int) -> Fields:
    """The cells of a line of `to_jsonl`, from which the whole row can be made again."""
    sheet = _Sheet(row)
    layout = encode_row(row) | sheet.records(row) | {"time": row.time, NOT_RUN: not_run}
    layout.pop("error", None)
    for name in layout.keys() & {"metadata", "data_prediction"}:
        sheet.cells[name] = _plain(layout[name])
        layout[name] = _skeleton(layout[name], [name])
    if row.recording is not None:
        sheet.cells["trace"] = trace_to_json(row.recording)
    return sheet.cells | {LAYOUT: layout}


def to_table_row(row: Row) -> Fields:
    """The cells of a row of `to_csv` or `to_pandas`, which have no steps and no conversation."""
    sheet = _Sheet(row)
    failure = _output_error(row)
    outputs = None if failure else _without_conversation(row.case())
    layout = sheet.records(replace(row, outputs=outputs))
    if sheet.cells["context"] != Row(0, "", context=row.context).texts()["context"]:
        layout[_DATA_CONTEXT] = layout.pop("context", None)
    # The layout is left out where the cells alone are read as the same.
    for name, field in (("inputs", "input"), ("outputs", "output"), ("expected", "output")):
        is_text = layout.get(name) == {field: _pointer([CELLS[name]])}
        if not layout.get(name) or (is_text and not str(sheet.cells[CELLS[name]]).startswith("[")):
            layout.pop(name, None)
    if layout.get("context") == _pointer(["context"], is_json=True):
        del layout["context"]
    layout |= {name: True for name in _MASKED if getattr(row, name)}
    optional = {OUTPUT_ERROR: failure and failure.value, LAYOUT: layout and _json_text(layout)}
    return sheet.cells | {name: value for name, value in optional.items() if value}


def _output_error(row: Row) -> ErrorKind | None:
    """Why the prediction's cell is no answer to grade, where the application did not crash."""
    case = row.case()
    if failure := case._interruption:
        return failure.kind
    if row.error or not row.app_ran:
        return None
    try:
        _ = case.prediction
    except EvaluationError as error:
        # Where it is not clear which field is the answer, the cell has all of them.
        return None if error.kind is ErrorKind.AMBIGUOUS_FIELD else error.kind
    return None


def _without_conversation(case: Case) -> Any:
    """The outputs, with only the answer in place of messages or of a text with thinking."""
    outputs = case.outputs
    with suppress(EvaluationError):
        if not isinstance(outputs, dict) or not outputs:
            return outputs
        answer = case._answer
        if isinstance(answer, BaseMessage) and is_refusal(answer):
            answer = AIMessage(case.prediction, response_metadata={"stop_reason": "refusal"})
        elif isinstance(answer, BaseMessage):
            answer = case.prediction
        is_one_of_several = conversation_in(outputs) is None and len(outputs) > 1
        is_field = any(value is case.output for value in outputs.values())
        if case._returned_messages and not (is_one_of_several and is_field):
            return {"output": answer}
        return {name: answer if value is case.output else value for name, value in outputs.items()}
    return outputs


class _Sheet:
    """The cells of one row, which gain a column for each field that they do not show."""

    def __init__(self, row: Row) -> None:
        self.cells = row.texts()
        # Where each text stands already, for the other fields to point to.
        passages = self.cells["context"] or ()
        self._places = {text: ["context", index] for index, text in enumerate(passages)}
        self._places[self.cells["prediction"]] = ["prediction"]

    def records(self, row: Row) -> Fields:
        """The layout of each record that the row has."""
        case = replace(row, outputs_masked=None, data_masked=None).case()  # as `texts` shows it
        shown: dict[str, Callable[[], Any]] = {
            "inputs": lambda: case._raw_input,
            "expected": lambda: case._raw_reference,
            "outputs": lambda: case.output,
        }
        layout = {}
        for name, read in shown.items():
            if (record := getattr(row, name)) is not None:
                try:
                    value = read()
                except EvaluationError:
                    value = record
                layout[name] = self._record(name, record, value)
        if row.context is not None:
            layout["context"] = self._elsewhere(row.context, _DATA_CONTEXT)
        return layout

    def _record(self, name: str, record: Any, shown: Any) -> Any:
        """`shown` is the part of the record that its cell is about."""
        column = CELLS[name]
        if isinstance(record, dict) and not record:
            return {}
        if not isinstance(record, dict) or not all(isinstance(field, str) for field in record):
            return self._in_cell(record, column, name)
        own = next((field for field, value in record.items() if value is shown), None)
        if own is None and shown is not None and (shown is record or column != "prediction"):
            return self._in_cell(record, column, name)
        layout = dict.fromkeys(record)
        if own is not None:  # first, so that the others can point to it
            layout[own] = self._in_cell(shown, column, f"{name}.{own}")
        for field, value in record.items():
            if field != own:
                layout[field] = self._elsewhere(value, f"{name}.{field}")
        return layout

    def _in_cell(self, value: Any, column: str, spare_column: str) -> Any:
        encoded = encode(value)
        plain = _plain(encoded)
        is_text = isinstance(plain, str | None)
        written = plain if is_text else _json_text(plain)
        if self.cells[column] not in (written, plain):
            if column == "prediction":  # which must stay the text that was graded
                return self._elsewhere(value, spare_column)
            self.cells[column] = written  # A chat's transcript could not be read back.
        if column == "input":  # which a graph's state repeats
            self._places = dict(_texts_in(plain, [column])) | self._places
        return _skeleton(encoded, [column])

    def _elsewhere(self, value: Any, column: str) -> Any:
        """A field that points to the texts in the cells, and has a column for all else."""
        encoded = encode(value)
        if encoded is not None and encoded == self.cells["context"]:
            return _pointer(["context"], is_json=True)
        rest = self._with_pointers(encoded)
        if _is_pointer(rest):
            return rest
        self.cells[column] = rest if isinstance(rest, str | list | dict) else _json_text(rest)
        return _pointer([column], is_json=not isinstance(rest, str))

    def _with_pointers(self, data: Any, *, is_text: bool = True) -> Any:
        """`is_text` is false for a name or an argument, which may equal a cell only by chance."""
        if isinstance(data, str):
            is_shown = is_text and data and data in self._places
            return _pointer(self._places[data]) if is_shown else data
        if isinstance(data, list):
            return [self._with_pointers(item, is_text=is_text) for item in data]
        if not isinstance(data, dict):
            return data
        if is_text and (place := self._places.get(_json_text(data))):
            return _pointer(place, is_json=True)
        return {
            name: self._with_pointers(item, is_text=name in _TEXT_FIELDS)
            for name, item in data.items()
        }


def _texts_in(data: Any, place: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each text in plain JSON, with its place."""
    if isinstance(data, str):
        yield data, place
    elif isinstance(data, list | dict):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _texts_in(item, [*place, key])


def _json_text(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def _pointer(place: list[Any], *, is_json: bool = False) -> Fields:
    """`place` is a column, and then the keys that lead into its cell."""
    return {TAG: "json" if is_json else "cell", "at": place}


def _is_pointer(data: Any) -> bool:
    return isinstance(data, dict) and data.get(TAG) in ("cell", "json")


def _plain(data: Any) -> Any:
    """What `encode` gave, without its types."""
    if isinstance(data, list):
        return list(map(_plain, data))
    if not isinstance(data, dict):
        return data
    if TAG in data:
        return next(_plain(item) for name, item in data.items() if name not in _TYPE_FIELDS)
    return {name: _plain(item) for name, item in data.items()}


def _skeleton(data: Any, place: list[Any]) -> Any:
    """What `encode` gave, with only its types. The rest points into `_plain(data)` at `place`."""
    if data == _plain(data):
        return _pointer(place, is_json=len(place) == 1 and not isinstance(data, str))
    if isinstance(data, list):
        return [_skeleton(item, [*place, index]) for index, item in enumerate(data)]
    if TAG in data:
        return {
            name: item if name in _TYPE_FIELDS else _skeleton(item, place)
            for name, item in data.items()
        }
    return {name: _skeleton(item, [*place, name]) for name, item in data.items()}


# Reading an export


def outcome(
    outputs: Fields, error: Any, output_error: Any
) -> tuple[Fields | None, str | None, Failure | None]:
    """A row's outputs, crash and failure, from the cells in which a table states them."""
    if not is_blank(error) and all(is_blank(value) or value == {} for value in outputs.values()):
        return None, str(error), None
    if output_error == ErrorKind.NO_OUTPUT:  # which `is_empty` still grades
        return {"output": None}, None, None
    if not is_blank(output_error) and output_error in list(ErrorKind):
        message = "The run that this table is from had no answer to grade here."
        return None, None, Failure(ErrorKind(output_error), message)
    rest, failure = split_failure(outputs)
    return rest, None, failure


def layout_of(cell: Any) -> Fields:
    """A row's `LAYOUT`. Exports of 0.2.0 have the values themselves in it, and no pointers."""
    if is_blank(cell):
        return {}
    return dict(json.loads(cell) if isinstance(cell, str) else cell)


def input_fields(layout: Fields) -> Collection[str]:
    inputs = layout.get("inputs")
    return inputs if isinstance(inputs, dict) and TAG not in inputs else ()


def from_cells(line: Fields, layout: Fields, input_field: str) -> tuple[Row, Any]:
    """A row without its scores, and the data's own context. A cell that was edited counts.

    Args:
        input_field: The name of the input, where the layout has none.
    """
    used = {*CELLS.values(), LAYOUT, NOT_RUN}
    fields = {}
    for name in layout.keys() & {*_ROW_FIELDS, "app_usage", _DATA_CONTEXT}:
        with suppress(LookupError, TypeError, ValueError):  # Its cell was edited, or deleted.
            fields[name] = decode(_filled(layout[name], line, used))
    if "app_ran" in layout:
        row = _row(0, "", line["repeat"], fields)
        row.error = line["error"]
        row.latency = line["latency"]
        row.time = layout.get("time")
        trace = layout.get("trace") or line.get("trace")
        row.recording = trace_from_json(trace) if trace else None
        if line["metadata"] not in (row.metadata, loads(dumps(row.metadata))):
            row.metadata = line["metadata"]
    else:
        row = _table_row(line, fields, input_field)
        row.metadata = {name: value for name, value in line.items() if name not in used}
    if layout:
        _take_edits(row, line, input_name(input_fields(layout) or [input_field]))
    if "outputs" in layout and "app_ran" not in layout and row.trace is not None:
        # A reply alone must not pass for all that the application did.
        row.recording = Trace(omitted=frozenset({"model", "tool"}))
    return row, fields.get(_DATA_CONTEXT) if _DATA_CONTEXT in layout else row.context


def _filled(data: Any, line: Fields, used: set[str]) -> Any:
    """The data with each pointer's value. `used` gains the columns that were read."""
    if isinstance(data, list):
        return [_filled(item, line, used) for item in data]
    if not isinstance(data, dict):
        return data
    if not _is_pointer(data):
        return {name: _filled(item, line, used) for name, item in data.items()}
    column, *keys = data["at"]
    if column not in line:  # The header may have been typed again.
        column = {normalised_name(name): name for name in line}[normalised_name(column)]
    used.add(column)
    value = contents(line[column]) if keys else line[column]
    for key in keys:
        if not isinstance(value, list | dict):
            raise TypeError(column)
        value = value[key]
    if data[TAG] == "cell":
        return "" if value is None and not keys else value
    if isinstance(value, str):
        value = json.loads(unescape_formula(value)) if value else None
    return _filled(value, line, used)


def _table_row(line: Fields, fields: Fields, input_field: str) -> Row:
    """A record that the layout lacks is what its cell says."""
    records = {name: fields[name] for name in (*CELLS, *_MASKED) if name in fields}
    given = line["input"]
    reference = _listed(line["reference"]) if "expected" not in records else None
    outputs, error, failure = outcome(
        {"output": line["prediction"]}, line.get("error"), line.get(OUTPUT_ERROR)
    )
    plain = {
        "inputs": given if isinstance(given, dict | None) else {input_field: given},
        "outputs": outputs,
        "expected": {} if reference is None else {"output": reference},
        "context": _listed(line.get("context")),
    }
    return Row(0, "", error=error, failure=failure, **(plain | records))


def _listed(cell: Any) -> Any:
    items = text_list(cell)
    if items is not None:
        return items
    return None if is_blank(cell) else cell


def _take_edits(row: Row, line: Fields, input_field: str) -> None:
    """Replace each record that its cell no longer shows."""
    edited = _differing(row.texts(), line)
    if edited:
        sheet = _Sheet(row)
        sheet.records(row)
        edited &= _differing(sheet.cells, line)
    if "prediction" in edited and _is_whole_reply(line["prediction"], row):
        edited.remove("prediction")
    if "input" in edited:
        row.inputs = {input_field: line["input"]}
    if "reference" in edited:
        reference = _listed(line["reference"])
        row.expected = {} if reference is None else {"output": reference}
    has_own_context = "context" in edited and row.case()._returned_documents is not None
    if ("prediction" in edited or has_own_context) and row.failure is None:
        row.outputs = {"output": line["prediction"]}  # which is not what the application did
        row.error = None
        row.recording = None
        row.app_ran = False
        edited.add("context")
    if "context" in edited:
        row.context = _listed(line.get("context"))


def _is_whole_reply(cell: Any, row: Row) -> bool:
    """Exports of 0.2.0 show a reply with its commentary, which the prediction leaves out."""
    with suppress(EvaluationError):
        output = row.case().output
        reply = output[-1] if isinstance(output, list) and output else output
        return isinstance(reply, AIMessage) and bool(cell) and reply.text == cell
    return False


def _differing(cells: Mapping[str, Any], line: Fields) -> set[str]:
    """However the file was read: pandas leaves a list as JSON, and a formula escaped."""

    def read(cell: Any) -> bytes:
        return comparable(None if is_blank(cell) else contents(unescape_formula(cell)))

    return {
        column
        for column in CELLS.values()
        if cells[column] != line.get(column) and read(cells[column]) != read(line.get(column))
    }
