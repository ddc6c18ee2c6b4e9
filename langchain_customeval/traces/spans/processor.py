"""The span processor that gives each span to its row. It is imported once there is a provider."""

import threading
from collections.abc import Sequence
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, sampling
from opentelemetry.trace import StatusCode

from langchain_customeval.traces.callbacks import MAX_STEPS, Recorder, listener
from langchain_customeval.traces.reported import Reported
from langchain_customeval.traces.spans.conventions import Span
from langchain_customeval.traces.spans.steps import asked_by, report_of, trace_of_spans
from langchain_customeval.traces.strays import Place, note_stray, open_watches, rows_in_flight
from langchain_customeval.traces.trace import Gap, Trace

_KEEP_ALL = (
    sampling.ALWAYS_ON,
    sampling.DEFAULT_ON,
    sampling.TraceIdRatioBased(1.0),
    sampling.ParentBasedTraceIdRatio(1.0),
)
_SAMPLED = (
    "The tracer provider may leave spans out, as its sampler is {}. For the run, give it one that "
    "keeps all, as with OTEL_TRACES_SAMPLER=always_on."
)
_SET_LATE = "The tracer provider was set while this row ran. Set it before the run."
_TOO_MANY = Gap(f"The row had more than {MAX_STEPS:,} spans, and the rest were not kept.")
_lock = threading.Lock()


class RowSpans:
    """The spans that started in one row. They are read when it ends."""

    def __init__(self) -> None:
        self.started: list[tuple[ReadableSpan, str | None]] = []
        self.gap: str | None = None

    def trace(self, of_callbacks: Sequence[Reported]) -> Trace:
        reports = []
        parents = {}
        for started, enclosing_id in self.started[:MAX_STEPS]:
            span = span_of(started)
            if report := report_of(span):
                report.enclosing_id = enclosing_id
                reports.append(report)
            else:
                parents[span.id] = span.parent_id
        trace = trace_of_spans(reports, parents, of_callbacks, self.gap)
        if len(self.started) > MAX_STEPS:
            trace.gaps += (_TOO_MANY,)
        if trace.span is None and self.started:
            first = span_of(self.started[0][0])
            trace.span = f"{first.trace_id}-{first.id}"
        return trace


class RowProcessor(SpanProcessor):
    """Changes no span, and hears none while no run is open."""

    def __init__(self, provider: Any) -> None:
        self._sampling_gap = _sampling_gap(provider)
        self._begun_earlier = set(rows_in_flight())
        # By the key of each span that has not ended.
        self._owners: dict[tuple[int, int], Recorder] = {}
        self._suspects: dict[tuple[int, int], list[Place]] = {}

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        if not open_watches:
            self._owners.clear()
            self._suspects.clear()
            return
        if (of_context := listener.get()) is None:  # an evaluator's, or a judge's
            return
        of_parent = self._owners.get(_key(span.parent)) if span.parent else None
        owners = [one for one in (of_parent, of_context) if isinstance(one, Recorder)]
        if owner := next((one for one in owners if one.is_open), None):
            self._keep(span, owner)
            return
        suspects = rows_in_flight() + [place for one in owners for place in one.places]
        # Some instrumentations only say at a span's end what it was.
        self._suspects[_key(span.context)] = [] if _note(span, suspects) else suspects

    def _keep(self, span: ReadableSpan, owner: Recorder) -> None:
        with _lock:
            spans = owner.spans = owner.spans or RowSpans()
        assert isinstance(spans, RowSpans)
        spans.gap = spans.gap or self._sampling_gap
        if self._begun_earlier and not self._begun_earlier.isdisjoint(owner.places):
            spans.gap = _SET_LATE
        if len(spans.started) <= MAX_STEPS:
            spans.started.append((span, owner.enclosing_id()))
            self._owners[_key(span.context)] = owner

    def on_end(self, span: ReadableSpan) -> None:
        key = _key(span.context)
        if (owner := self._owners.pop(key, None)) is not None:
            if not owner.is_open:
                _note(span, owner.places)
        elif (suspects := self._suspects.pop(key, None)) is not None:
            _note(span, suspects)


def _key(context: Any) -> tuple[int, int]:
    return context.trace_id, context.span_id


def _note(span: ReadableSpan, suspects: list[Place]) -> bool:
    """Tell the open runs of a stray span, with the calls that it asks for. False for no step."""
    if (report := report_of(span_of(span))) is None:
        return False
    step = report.step
    for call in asked_by(step):
        note_stray("tool", call.name, suspects)
    note_stray(step.kind, step.name, suspects)
    return True


def _sampling_gap(provider: Any) -> str | None:
    wrapped = getattr(provider, "provider", provider)  # as Logfire's holds the SDK's
    sampler = getattr(wrapped, "sampler", None)
    name = sampler.get_description() if sampler else "not known"
    keeps_all = name in [one.get_description() for one in _KEEP_ALL]
    return None if keeps_all or name.startswith("AlwaysRecord") else _SAMPLED.format(name[:60])


def span_of(span: Any) -> Span:
    """A `ReadableSpan`, as it is now."""
    status = span.status
    return Span(
        f"{span.context.trace_id:032x}",
        f"{span.context.span_id:016x}",
        f"{span.parent.span_id:016x}" if span.parent else None,
        span.name,
        span.instrumentation_scope.name,
        span.start_time / 1e9,
        span.end_time and span.end_time / 1e9,
        span.attributes.copy(),
        [(event.name, event.attributes or {}) for event in span.events],
        (status.description or "") if status.status_code is StatusCode.ERROR else None,
        span.dropped_attributes + span.dropped_events,
    )
