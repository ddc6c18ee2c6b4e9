"""`load_spans`: the traces in a file of OTLP JSON, as rows."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain, islice
from json import JSONDecodeError
from pathlib import Path
from typing import IO, Any

from langchain_customeval._support.garbage import collector_paused
from langchain_customeval.core.fields import ENDING
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import files
from langchain_customeval.datasets.dataset import Dataset, Example
from langchain_customeval.datasets.names import Columns
from langchain_customeval.failures import InputError
from langchain_customeval.traces.proof import NOT_RECORDED
from langchain_customeval.traces.spans import otlp
from langchain_customeval.traces.spans.conventions import NAMES, Attributes, Span
from langchain_customeval.traces.spans.exported import (
    TraceSpans,
    Turn,
    columns_in,
    earlier_calls,
    exchange_of,
    with_earlier_calls,
)
from langchain_customeval.traces.spans.steps import UNREADABLE, asked_by
from langchain_customeval.traces.trace import Trace

_logger = logging.getLogger("langchain_customeval")
_HEAD_BYTES = 2**16
_OTLP_START = re.compile(rb'\A\W*"resource(?:Spans|Logs|Metrics)"|\n\{"resourceSpans"')
"""The first key of the file or, as the tail of a file may begin inside a line, of a later line."""
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@collector_paused()
def load_spans(path: Paths, *, join: bool | str = False) -> Dataset:
    """Load OpenTelemetry traces as a data set, with one row for each trace.

    A row has the trace's input, answer, steps and time, and its attributes as metadata. A trace
    with no span of a model, tool, retriever or agent is skipped. A span that cannot be read, or a
    missing parent, makes its own trace incomplete, so that it cannot prove an absence.

    Args:
        path: A file of OTLP JSON or JSONL, gzipped or not, with ids in hex or base64. Or several
            files, over which a trace may be spread.
        join: Whether the traces of one conversation are one row, as `converse` would give it. True
            goes by `gen_ai.conversation.id` or `session.id`, and a text names another attribute.

    Returns:
        A `Dataset`, in order of time. Grade it with `evaluate(None, data, evaluators)`.

    Raises:
        InputError: If a file cannot be opened or is not OTLP JSON, no trace has a step, or no trace
            has the attribute that `join` names.

    Example:
        >>> import json
        >>> from pathlib import Path
        >>> facts = {"openinference.span.kind": "CHAIN", "input.value": "Hi", "output.value": "Yo"}
        >>> attributes = [{"key": k, "value": {"stringValue": v}} for k, v in facts.items()]
        >>> span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "startTimeUnixNano": "1"}
        >>> scope = {"spans": [{**span, "attributes": attributes}]}
        >>> request = {"resourceSpans": [{"scopeSpans": [scope]}]}
        >>> size = Path("a.json").write_text(json.dumps(request))
        >>> [(example.input, example.prediction) for example in load_spans("a.json")]
        [('Hi', 'Yo')]
    """
    paths = [Path(one).expanduser() for one in _listed(path)]
    traces: dict[str, TraceSpans] = {}
    for one in paths:
        with files.errors_about(one):
            _read_file(one, traces)
    count = len(traces)
    # Each trace's spans are freed as soon as it is a turn.
    found = ((trace_id, traces.pop(trace_id).turn()) for trace_id in list(traces))
    turns = sorted(((key, turn) for key, turn in found if turn), key=lambda pair: pair[1].start)
    if not any(turn.trace.steps for _, turn in turns):
        raise InputError(
            f"{paths[0]}: none of its {count:,} traces has a span of a model, tool, retriever or "
            f"agent, which has the attribute {' or '.join(NAMES.kind)}."
        )
    if join:
        examples = [_conversation(key, group) for key, group in _grouped(turns, join).items()]
    else:
        examples = [_example(key, turn) for key, turn in turns]
    columns = Columns(("turns" if join else "input",), prediction="prediction", id="id")
    name = files.unpacked_name(paths[0]).stem
    return Dataset(name, examples, columns, skipped=count - len(turns), is_traffic=True)


def holds_spans(path: Path) -> bool:
    """Whether a file is OTLP JSON, whatever its name, and also if it is then refused as UTF-16."""
    return _OTLP_START.search(files.first_bytes(path, _HEAD_BYTES).replace(b"\0", b"")) is not None


def _listed(path: Any) -> list[Any]:
    paths = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    if not paths or not all(isinstance(one, str | os.PathLike) for one in paths):
        raise InputError(f"load_spans takes the path of a file, or several, not {path!r:.60}.")
    return paths


# Reading a file


def _read_file(path: Path, traces: dict[str, TraceSpans]) -> None:
    reader = _FileReader(traces)
    with files.open_bytes(path) as file:
        for number, document in _documents(file):
            reader.read(number, document)
    if not reader.has_spans:
        cause = reader.problems[0] if reader.problems else 'It has no "resourceSpans" with a span.'
        raise InputError(
            f"no span can be read. {cause} It must be OTLP JSON in UTF-8, as the "
            "Collector's file exporter writes it with `format: json`."
        )
    if reader.problems:
        _logger.warning("%s: %s In all: %d.", path, reader.problems[0], len(reader.problems))


def _documents(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each line with its number, or all of the file where it is one JSON text of many lines."""
    lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
    first = [(n, line.removeprefix(b"\xef\xbb\xbf")) for n, line in islice(lines, 2)]
    is_indented = any(line[:1].isspace() for _, line in first[1:])
    if first and (is_indented or first[0][1].strip() in (b"{", b"[")):
        yield first[0][0], b"".join([*(line for _, line in first), file.read()])
    else:
        yield from chain(first, lines)


class _FileReader:
    """Adds the spans of one file to their traces."""

    def __init__(self, traces: dict[str, TraceSpans]) -> None:
        self.has_spans = False
        self.problems: list[str] = []
        self._traces = traces
        self._loss: str | None = None  # the last problem that may be of any trace
        self._loss_seen_by: dict[str, str | None] = {}

    def read(self, number: int, document: bytes) -> None:
        try:
            for resource, spans in otlp.spans_in(document):
                columns = columns_in(resource)
                for span in spans:
                    self._add(span, columns, number)
        except UNREADABLE as error:
            cause = error.msg if isinstance(error, JSONDecodeError) else error
            self._loss = f"Line {number:,} is not whole OTLP JSON ({cause!s:.80})."
            self.problems.append(self._loss)
            for span in otlp.spans_in_damaged(document.decode(errors="replace")):
                if isinstance(span, Span):
                    self._add(span, {}, number)
                if span.trace_id:
                    self._trace(span.trace_id).gap = self._loss

    def _add(self, span: Span | otlp.Unread, columns: Attributes, number: int) -> None:
        if isinstance(span, Span):
            self.has_spans = True
            self._trace(span.trace_id).add(span, columns)
            return
        problem = f"A span on line {number:,} cannot be read: {span.cause}."
        self.problems.append(problem)
        if span.trace_id:
            self._trace(span.trace_id).gap = problem
        else:
            self._loss = problem

    def _trace(self, trace_id: str) -> TraceSpans:
        if (trace := self._traces.get(trace_id)) is None:
            trace = self._traces[trace_id] = TraceSpans()
        # A trace with spans on both sides of what was lost may have had one there.
        if self._loss_seen_by.setdefault(trace_id, self._loss) is not self._loss:
            trace.gap = self._loss
        return trace


# Making rows


def _example(identity: str, turn: Turn) -> Example:
    inputs = turn.asked if isinstance(turn.asked, dict | None) else {"input": turn.asked}
    return _with_row(identity, turn, inputs, {"output": turn.answer})


def _with_row(identity: str, turn: Turn, inputs: Any, outputs: Any) -> Example:
    row = Row(0, identity, inputs=inputs, metadata=turn.columns, error=turn.error, time=turn.start)
    row.outputs = None if turn.error else outputs
    row.latency = None if turn.end is None else turn.end - turn.start
    row.take_recording(with_earlier_calls(turn.trace, is_one_span=turn.is_one_span))
    prediction = None if turn.error or turn.answer is NOT_RECORDED else turn.answer
    return Example(identity, turn.asked, prediction, metadata=turn.columns, recorded=(row,))


def _grouped(turns: list[tuple[str, Turn]], join: bool | str) -> dict[str, list[Turn]]:
    """By conversation. A trace without one joins the trace that asked for the calls it was sent."""
    names = (join,) if isinstance(join, str) else NAMES.conversation
    if isinstance(join, str) and not any(join in turn.columns for _, turn in turns):
        raise InputError(f"No trace has the attribute that {argument('join', join)} names.")
    groups: dict[str, list[Turn]] = {}
    asker: dict[str | None, str] = {}
    for trace_id, turn in turns:
        named = [str(turn.columns[name]) for name in names if turn.columns.get(name) is not None]
        continued = [asker[call.id] for call in earlier_calls(turn.trace) if call.id in asker]
        key = [*filter(None, named), *continued[-1:], trace_id][0]
        groups.setdefault(key, []).append(turn)
        for model in turn.trace.of_kind("model"):
            asker |= {call.id: key for call in asked_by(model) if call.id}
    return groups


def _conversation(identity: str, traces: list[Turn]) -> Example:
    turns: list[Turn] = []
    for trace in traces:
        if turns and earlier_calls(trace.trace):  # It goes on with the last turn.
            turns.pop()
        turns.append(trace)
    exchanges = list(map(exchange_of, turns))
    messages = [message for exchange in exchanges for message in exchange or ()]
    asked = [turn.asked[-1] if isinstance(turn.asked, list) else turn.asked for turn in turns]
    texts = [getattr(one, "content", one) for one in asked]
    ends = [trace.end - trace.start for trace in traces if trace.end is not None]
    whole = replace(
        traces[0],
        trace=reduce(Trace.followed_by, (trace.trace for trace in traces)),
        asked=None if None in texts else texts,
        answer=turns[-1].answer if all(exchanges) else NOT_RECORDED,
        error=next((turn.error for turn in turns if turn.error), None),
        end=traces[0].start + sum(ends) if len(ends) == len(traces) else None,  # less the user's
    )
    outputs = {"messages": messages, ENDING: "recorded"} if all(exchanges) else None
    inputs = whole.asked and {"turns": whole.asked}
    return _with_row(identity, whole, inputs, outputs or {"output": NOT_RECORDED})
