"""OTLP's JSON, as the Collector's file exporter and protobuf write it."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from sys import intern
from typing import Any

import orjson

from langchain_customeval.traces.spans.conventions import Attributes, Span
from langchain_customeval.traces.spans.steps import UNREADABLE

Json = dict[str, Any]
_FAILED = (2, "2", "STATUS_CODE_ERROR")
_TRACE_BYTES = 16
_SPAN_BYTES = 8
_SPAN_START = re.compile(r'\{\s*"traceId"\s*:\s*"([^"]+)"')


@dataclass(frozen=True)
class Unread:
    """A span that cannot be read, with its trace's id if that can."""

    trace_id: str | None
    cause: str


def spans_in(document: bytes) -> Iterator[tuple[Attributes, Iterator[Span | Unread]]]:
    """The attributes of each resource in an export request or a list of them, and its spans."""
    found = orjson.loads(document)
    for request in found if isinstance(found, list) else [found]:
        if isinstance(request, dict):
            for group in request.get("resourceSpans") or ():
                yield _attributes(group.get("resource") or {}), _spans_of(group)


def _spans_of(group: Json) -> Iterator[Span | Unread]:
    for scoped in group.get("scopeSpans") or ():
        scope = intern((scoped.get("scope") or {}).get("name") or "")
        for item in scoped.get("spans") or ():
            span = _read(item)
            if isinstance(span, Span):
                span.scope = scope
            yield span


def spans_in_damaged(text: str) -> Iterator[Span | Unread]:
    """The spans that are whole in a text that is not, and an `Unread` for each of the others."""
    decode = json.JSONDecoder().raw_decode
    position = 0
    while found := _SPAN_START.search(text, position):
        try:
            fields, position = decode(text, found.start())
        except UNREADABLE:
            fields = {"traceId": found[1]}
            position = found.end()
        yield _read(fields)


def _read(fields: Json) -> Span | Unread:
    trace_id = None
    try:
        trace_id = _id(fields["traceId"], _TRACE_BYTES)
        parent = fields.get("parentSpanId")
        status = fields.get("status") or {}
        events = fields.get("events") or ()
        dropped = int(fields.get("droppedAttributesCount") or 0)
        dropped += int(fields.get("droppedEventsCount") or 0)
        parent_id = _id(parent, _SPAN_BYTES) if parent else None
        return Span(
            trace_id,
            _id(fields["spanId"], _SPAN_BYTES),
            None if parent_id == "00" * _SPAN_BYTES else parent_id,
            str(fields.get("name") or "span"),
            "",
            _seconds(fields["startTimeUnixNano"]),
            _seconds(fields.get("endTimeUnixNano") or 0) or None,
            _attributes(fields),
            [(event.get("name"), _attributes(event)) for event in events],
            str(status.get("message") or "") if status.get("code") in _FAILED else None,
            dropped,
        )
    except KeyError as error:
        return Unread(trace_id, f"it has no {error.args[0]}")
    except UNREADABLE as error:
        return Unread(trace_id, f"{error!s:.100}")


def _id(text: str, size: int) -> str:
    """In hex. The two forms differ in length."""
    try:
        data = bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text, b"-_")
    except ValueError:
        data = b""
    if len(data) == size:
        return data.hex()
    raise ValueError(f"{text!r:.50} is not an id of {size} bytes, in hex or base64")


def _seconds(nanoseconds: str | int) -> float:
    if not 0 <= (count := int(nanoseconds)) < 2**63:
        raise ValueError(f"{nanoseconds} is not a time in nanoseconds")
    return count / 1e9


def _attributes(owner: Json, field: str = "attributes") -> Json:
    found = {}
    for pair in owner.get(field) or ():
        try:
            found[pair["key"]] = pair["value"]["stringValue"]
        except (KeyError, TypeError):
            found[pair["key"]] = _value(pair.get("value") or {})
    return found


def _value(value: Json) -> Any:
    for kind, content in value.items():
        if kind == "intValue":
            return int(content)
        if kind == "doubleValue":
            return float(content)
        if kind == "arrayValue":
            return [_value(item) for item in content.get("values") or ()]
        if kind == "kvlistValue":
            return _attributes(content, "values")
        return content
    return None
