"""A trace that was exported: its steps, and what was asked and answered."""

from dataclasses import dataclass, field, replace
from math import inf
from sys import intern
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.conversation import last_turn
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.text import as_text
from langchain_customeval.traces.messages import steps_from_messages
from langchain_customeval.traces.proof import NOT_RECORDED
from langchain_customeval.traces.spans import content, conventions
from langchain_customeval.traces.spans.conventions import Attributes, Span
from langchain_customeval.traces.spans.steps import SpanReport, asked_by, report_of, trace_of_spans
from langchain_customeval.traces.trace import WRAPPERS, Gap, Step, Trace

_MISSING_PARENT = (
    "The parent of the span {!r} is not among the spans, so others may be missing too. Export all "
    "the spans of the trace, from every service."
)
_MISSING_MODEL = Gap(
    "A model was sent a call that no recorded model asked for, so a span is missing. If the agent "
    "began this turn in an earlier trace, join the traces of a conversation.",
    "model",
)


class _Kept(NamedTuple):
    """What is kept of a span until all of its trace has been read."""

    name: str
    parent_id: str | None
    start: float
    end: float | None
    error: str | None
    columns: Attributes
    report: SpanReport | None


@dataclass(slots=True)
class Turn:
    """One trace, or several that are one turn of a conversation.

    Attributes:
        asked: The user's text, the messages up to it, or a record. None where it is not known.
        columns: The attributes of the resource and of the spans that hold the steps.
    """

    trace: Trace
    asked: Any
    answer: Any
    error: str | None
    start: float
    end: float | None
    columns: dict[str, Any]
    is_one_span: bool


@dataclass(slots=True)
class TraceSpans:
    """The spans of one trace, which come in any order. One that comes twice counts once."""

    spans: dict[str, _Kept] = field(default_factory=dict)
    gap: str | None = None

    def add(self, span: Span, resource: Attributes) -> None:
        """`resource` has the columns of the span's resource."""
        report = report_of(span)
        columns = resource
        if report is None or report.step.kind not in ("tool", "retriever"):
            columns = {**resource, **own} if (own := columns_in(span.attributes)) else resource
        error = report.step.error if report else content.error_of(span)
        name = intern(span.name)
        self.spans[span.id] = _Kept(
            name, span.parent_id, span.start, span.end, error, columns, report
        )

    def turn(self) -> Turn | None:
        """None for a trace that has no step, such as that of a health check."""
        spans = self.spans
        reports = [span.report for span in spans.values() if span.report]
        if not reports and not self.gap:
            return None
        tops = [span for span in spans.values() if span.parent_id not in spans]
        orphan = next((span for span in tops if span.parent_id), None)
        gap = self.gap or (orphan and _MISSING_PARENT.format(orphan.name))
        parents = {key: span.parent_id for key, span in spans.items() if not span.report}
        trace = trace_of_spans(reports, parents)
        if gap:
            trace.gaps = (Gap(gap),)
        asides = {id(report.step) for report in reports if report.is_aside}
        own = [step for step in trace.steps if _is_own(step, trace, asides)]
        answer = _answer(own, trace)
        error = next((span.error for span in tops if span.error and not span.parent_id), None)
        if error is None and answer is NOT_RECORDED:
            error = _last_error(trace)
        ends = [span.end for span in tops if span.end]
        return Turn(
            trace,
            _asked(own),
            answer,
            error,
            start=min((span.start for span in spans.values()), default=0),
            end=max(ends) if ends and not orphan else None,
            columns=self._columns(),
            is_one_span=len(spans) == 1,
        )

    def _columns(self) -> dict[str, Any]:
        """Of the steps and the spans above them. Where two differ, the earlier span's stands."""
        wanted = [key for key, span in self.spans.items() if span.report]
        seen = set(wanted)
        for key in wanted:  # It also reaches the parents that it appends.
            parent = self.spans[key].parent_id
            if parent in self.spans and parent not in seen:
                seen.add(parent)
                wanted.append(parent)
        columns: dict[str, Any] = {}
        for span in sorted(map(self.spans.__getitem__, wanted), key=lambda span: -span.start):
            columns |= span.columns
        return columns


def columns_in(attributes: Attributes) -> dict[str, Any]:
    columns = {
        intern(name): value
        for name, value in attributes.items()
        if name in conventions.COLUMNS or not name.startswith(conventions.OWN_PREFIXES)
    }
    if isinstance(users := content.parsed(columns.get(conventions.METADATA)), dict):
        del columns[conventions.METADATA]
        columns |= users
    return columns


def _is_own(step: Step, trace: Trace, asides: set[int]) -> bool:
    """Whether it may speak with the user: an outermost step, or a model of no tool or guard."""
    if step.parent is None:
        return step.kind in ("model", *WRAPPERS) and id(step) not in asides
    return step.kind == "model" and not any(
        above.kind in ("tool", "retriever") or id(above) in asides
        for above in trace.ancestors(step)
    )


def _asked(own: list[Step]) -> Any:
    """What the outermost step was given or, unless that is plain, the first model."""
    first_model = next((step for step in own if step.kind == "model"), None)
    for given in (step.inputs for step in (*own[:1], first_model) if step):
        if isinstance(given, str):
            return given
        if isinstance(given, dict) and given and all(map(_is_scalar, given.values())):
            return given
        if messages := [one for one in _messages(given) if one.type != "system"]:
            messages = messages[: len(messages) - len(last_turn(messages))]
            is_text = len(messages) == 1 and isinstance(messages[0].content, str)
            return messages[0].content if is_text else messages or None
    return None


def _is_scalar(value: object) -> bool:
    return not isinstance(value, dict | list)


def _messages(value: Any) -> list[BaseMessage]:
    is_read = isinstance(value, list) and value and isinstance(value[0], BaseMessage)
    return value if is_read else []


def _answer(own: list[Step], trace: Trace) -> Any:
    """What the last outermost step returned or, if it does not say, the last model."""
    tops = [step for step in own if step.parent is None]
    top = max(tops, key=lambda step: step.end or inf, default=None)
    if top and top.kind != "model":
        returned = top.outputs.text if isinstance(top.outputs, AIMessage) else top.outputs
        if isinstance(returned, str) and not returned.startswith(conventions.NO_ANSWER):
            return str(returned).removesuffix("\n")  # which Strands adds
        if isinstance(returned, dict | list) and "messages" not in returned:
            return returned
    last = next((step for step in reversed(own) if step.kind == "model"), None)
    if last is None or last.outputs is None or last.outputs.invalid_tool_calls:
        return NOT_RECORDED
    if not (calls := asked_by(last)):
        return last.outputs if last.outputs.additional_kwargs else str(last.outputs.text)
    if last.structured:
        return calls[0].args
    # Inside an agent, a later span had the answer, or a tool's result was the answer.
    return last.outputs if last is top and not trace.gaps else NOT_RECORDED


def _last_error(trace: Trace) -> str | None:
    """The error that the trace ended in, which some frameworks leave off the outermost span."""
    parent = None
    while True:
        below = [place for place, step in enumerate(trace.steps) if step.parent == parent]
        if not below:
            return None
        parent = max(below, key=lambda place: trace.steps[place].end or inf)
        step = trace.steps[parent]
        if step.kind == "tool":
            return None
        if step.error:
            return step.error


# A loop that is written with a model's SDK leaves one trace for each request.


def earlier_calls(trace: Trace) -> list[ToolCall]:
    """The calls since the user last spoke, as the trace's first model was sent them."""
    first = next((step for step in trace.steps if step.kind == "model"), None)
    return _calls_sent_to(first) if first else []


def _calls_sent_to(model: Step) -> list[ToolCall]:
    return [call for message in last_turn(_messages(model.inputs)) for call in calls_of(message)]


def with_earlier_calls(trace: Trace, *, is_one_span: bool) -> Trace:
    """Account for calls that a model was sent, and that no model in the trace asked for."""
    asked: set[str] = set()
    for model in trace.of_kind("model"):
        if not asked.issuperset(call.name for call in _calls_sent_to(model)):
            if not is_one_span:
                return replace(trace, gaps=(*trace.gaps, _MISSING_MODEL))
            steps = steps_from_messages(last_turn(model.inputs))
            earlier = Trace([step for step in steps if step.kind == "tool"])
            return earlier.followed_by(trace)
        if model.outputs is None and model.error is None:  # It may have asked for any.
            break
        asked.update(call.name for call in asked_by(model))
    return trace


def exchange_of(turn: Turn) -> list[BaseMessage] | None:
    """The user's message and the reply. None where either is not known."""
    if turn.asked is None or turn.answer is NOT_RECORDED:
        return None
    question = turn.asked[-1] if isinstance(turn.asked, list) else HumanMessage(as_text(turn.asked))
    is_message = isinstance(turn.answer, AIMessage)
    return [question, turn.answer if is_message else AIMessage(as_text(turn.answer))]
