"""Spans as the steps of a trace, in which each call counts once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from langchain_core.messages import AIMessage, ToolMessage

from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.prices import cost_of
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.traces.building import build_trace
from langchain_customeval.traces.reported import Reported, take_outputs
from langchain_customeval.traces.spans import content, conventions
from langchain_customeval.traces.spans.conventions import NAMES, Span
from langchain_customeval.traces.trace import WRAPPERS, Gap, Kind, Step, Trace

UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
"""What reading raises where a span's fields are not of the types that they should be."""
_LOST_ATTRIBUTES = (
    "The span {!r} lost attributes or events to the SDK's limits. Raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT, which are 128 by default."
)
_UNNAMED_CALL = Gap(
    "A model may have asked for a call, and no span says of which tool. Have the instrumentation "
    "record the content of messages, or give each tool a span.",
    "tool",
)
_WAITING = (
    "The tool {!r} waits for approval, and no span shows how the run went on. Resume it within the "
    "row; with the OpenAI Agents SDK, put both runs in one `with agents.trace(...)`."
)


@dataclass(slots=True)
class SpanReport(Reported):
    """The step that a span shows.

    Attributes:
        enclosing_id: The step of LangChain's that it started in.
        gap: Why the span does not show all that it should.
        asks_for_call: Whether a call is known to follow that the step's outputs do not show.
        may_wait: Whether it is a tool that is pending unless its agent goes on.
        is_aside: Whether it checks the agent's work, and is no part of it.
    """

    trace_id: str = ""
    scope: str = ""
    enclosing_id: str | None = None
    gap: str | None = None
    asks_for_call: bool = False
    may_wait: bool = False
    is_aside: bool = False


def kind_of(span: Span) -> Kind | None:
    """None for a span that is no step, such as that of an HTTP request."""
    declared = span.first(NAMES.kind)
    if declared is None:
        if span.first(NAMES.input_tokens) is not None:
            return "model"
        may_have_lost_it = span.dropped and any(
            name.startswith(("gen_ai.", "llm.")) for name in span.attributes
        )
        return "chain" if may_have_lost_it else None
    if span.name.endswith(conventions.NO_CALLS) or _is_handoff(span):
        return "chain"
    return conventions.KINDS.get(str(declared), "chain")


def _is_handoff(span: Span) -> bool:
    is_named_so = span.name.partition(" ")[0] == conventions.HANDOFF
    return is_named_so and span.first(NAMES.kind) == "TOOL" and span.first(NAMES.tool) is None


def report_of(span: Span) -> SpanReport | None:
    """None for a span that is no step. One that cannot be read is a step with a `gap`."""
    if (kind := kind_of(span)) is None:
        return None
    for name, fields in span.events:
        if name == conventions.DETAILS_EVENT:
            span.attributes = {**fields, **span.attributes}
    step = Step(kind, span.name, start=span.start, end=span.end, id=span.id)
    report = SpanReport(step, span.parent_id, trace_id=span.trace_id, scope=span.scope)
    try:
        _READERS[kind](report, span)
    except UNREADABLE as error:
        report.gap = f"The span {span.name!r} cannot be read: {error}."
    if (error_text := content.error_of(span)) is not None:
        step.outputs = None
        step.fail(error_text)
    elif span.end is None:
        step.status = "pending"
    if span.dropped:
        report.gap = _LOST_ATTRIBUTES.format(span.name)
    return report


def _read_model(report: SpanReport, span: Span) -> None:
    step = report.step
    step.hidden = True
    model = span.first(NAMES.model)
    step.model = None if model is None else str(model)
    step.usage = content.tokens_of(span)
    step.cost = cost_of(step.model, None, None, step.usage) if step.usage else None
    step.tools = content.tools_offered(span)
    step.inputs = content.sent_messages(span)
    reply, is_whole = content.reply_of(span, has_content=step.inputs is not None)
    step.outputs = reply
    step.hidden = step.inputs is None or not is_whole
    if reply is None:
        reasons = span.first(NAMES.finish_reason) or ()
        reasons = [reasons] if isinstance(reasons, str) else reasons
        report.asks_for_call = not conventions.CALLING.isdisjoint(reasons)
    elif called := {call.name for call in calls_of(reply)}:
        step.structured = called <= content.output_tools(span)


def _read_tool(report: SpanReport, span: Span) -> None:
    step = report.step
    step.name = str(span.first(NAMES.tool) or span.name.removeprefix("execute_tool "))
    call_id = content.shown(span.first(NAMES.call_id))
    step.call_id = str(call_id) if call_id else None
    step.hidden = True
    arguments = content.arguments_of(span)
    result = content.result_of(span)
    if not arguments and result in (None, "{}"):  # "{}" also stands for what was not recorded.
        arguments = None
        result = None
    step.inputs = arguments
    step.hidden = arguments is None
    awaits_approval = isinstance(result, str) and conventions.AWAITS_APPROVAL in result
    if awaits_approval or conventions.DEFERRED in span.attributes:
        step.status = "pending"
    elif result is not None:
        take_outputs(step, result)
    elif span.error is None:
        step.hidden = True
        report.may_wait = span.scope in conventions.WAITS_UNMARKED


def _read_retriever(report: SpanReport, span: Span) -> None:
    step = report.step
    step.hidden = True
    step.inputs = content.shown(span.first(NAMES.query))
    step.outputs = content.documents_of(span)
    step.hidden = step.inputs is None or step.outputs is None


def _read_wrapper(report: SpanReport, span: Span) -> None:
    step = report.step
    if step.kind == "agent":
        step.name = str(span.first(NAMES.agent) or span.name)
        step.tools = content.tools_offered(span)
        step.usage = content.tokens_of(span)
    step.inputs = content.given_to(span)
    step.outputs = content.returned_by(span)
    step.hidden = step.inputs is None or step.outputs is None
    report.asks_for_call = _is_handoff(span)
    report.is_aside = span.first(NAMES.kind) in conventions.ASIDES


_READERS = {
    "model": _read_model,
    "tool": _read_tool,
    "retriever": _read_retriever,
    "agent": _read_wrapper,
    "chain": _read_wrapper,
}


def trace_of_spans(
    reports: Sequence[SpanReport],
    parents: Mapping[str, str | None],
    of_callbacks: Sequence[Reported] = (),
    gap: str | None = None,
) -> Trace:
    """One trace from the steps of spans and those of LangChain's callbacks.

    Args:
        parents: The parent of each span that is no step.
        gap: Why spans may be missing. It counts if the trace rests on any span.
    """
    kept, merged_into = _without_twins(reports, of_callbacks)
    above = {**parents, **merged_into}
    ids = {report.step.id for report in (*of_callbacks, *kept)}
    for report in kept:
        for _ in above:  # at most, as a file's parents may run in a circle
            if report.parent_id not in above:
                break
            report.parent_id = above[report.parent_id]
        if report.parent_id not in ids:
            report.parent_id = report.enclosing_id
    trace = build_trace([*of_callbacks, *kept])
    of_spans = {id(report.step): report for report in kept}
    _settle_agents(trace, of_spans)
    _settle_waits(trace, of_spans)
    _settle_tools(trace, of_spans)
    _settle_results(trace)
    causes = [gap if kept else None, *(report.gap for report in kept)]
    paused = [step for step in trace.steps if id(step) in of_spans and _is_paused(step)]
    causes += [_WAITING.format(step.name) for step in paused]
    if len(trace.steps) < len(of_callbacks) + len(kept):
        causes.append("Some spans are their own ancestors, or have the same id.")
    if cause := next(filter(None, causes), None):
        trace.gaps = (Gap(cause),)
    elif _may_hide_a_call(trace, of_spans):
        trace.gaps = (_UNNAMED_CALL,)
    if reports:
        last = max(reports, key=lambda one: (one.step.end or inf, -(one.step.start or 0)))
        trace.span = f"{last.trace_id}-{last.step.id}"
    return trace


# Counting each call once


@dataclass(slots=True)
class _Call:
    """A step, and the ids and the sources of all the reports that it stands for."""

    report: Reported
    sources: set[str | None]
    ids: set[str | None] = field(default_factory=set)


def _without_twins(
    reports: Sequence[SpanReport], of_callbacks: Sequence[Reported]
) -> tuple[list[SpanReport], dict[str, str | None]]:
    """The reports of calls that no other source has, and for each other one the step that does.

    Two instrumentations, or one and LangChain's callbacks, often report the same call.
    """
    models = {report.step.id for report in reports if report.step.kind == "model"}
    is_nested = any(one.parent_id in models and one.step.id in models for one in reports)
    if not (of_callbacks or is_nested or len({report.scope for report in reports}) > 1):
        return list(reports), {}
    waiting = sorted(of_callbacks, key=lambda report: report.step.start or 0, reverse=True)
    running: list[_Call] = []
    kept = []
    merged_into: dict[str, str | None] = {}
    for report in sorted(reports, key=lambda report: report.step.start or 0):
        step = report.step
        while waiting and (waiting[-1].step.start or 0) <= (step.end or inf):
            running.append(_Call(waiting.pop(), {None}))
        running = [call for call in running if (call.report.step.end or inf) >= (step.start or 0)]
        twins = [call for call in running if _is_twin(call, report)]
        if not twins:
            running.append(_Call(report, {report.scope}, {step.id}))
            kept.append(report)
            continue
        twin = min(twins, key=lambda call: _distance(call, report))
        twin.sources.add(report.scope)
        twin.ids.add(step.id)
        merged_into[str(step.id)] = twin.report.step.id
        _merge(twin.report, report)
    return kept, merged_into


def _distance(call: _Call, report: SpanReport) -> float:
    if report.parent_id in call.ids:
        return -1
    return abs((call.report.step.start or 0) - (report.step.start or 0))


def _is_twin(call: _Call, report: SpanReport) -> bool:
    known = call.report.step
    step = report.step
    if (known.start or 0) > (step.end or inf):
        return False
    if known.kind == step.kind == "model" and report.parent_id in call.ids:
        return len(call.ids) == 1  # The first call below a model's span is that one's own.
    if report.scope in call.sources:
        return False
    if step.kind in WRAPPERS:
        is_langchains = not isinstance(call.report, SpanReport)
        return is_langchains and known.kind in WRAPPERS and known.name == step.name
    if known.kind != step.kind:
        return False
    if step.kind == "model":
        return _agree(_tokens(known), _tokens(step)) and _agree(_said(known), _said(step))
    if known.call_id and step.call_id:
        return (known.name, known.call_id) == (step.name, step.call_id)
    are_comparable = type(known.inputs) is type(step.inputs)
    return known.name == step.name and (not are_comparable or known.inputs == step.inputs)


def _agree(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def _tokens(model: Step) -> int | None:
    return model.usage["input_tokens"] if model.usage else None


def _said(model: Step) -> object:
    if model.hidden or not isinstance(model.outputs, AIMessage):
        return None
    return [call.name for call in calls_of(model.outputs)] or model.outputs.text.strip()


def _merge(kept: Reported, twin: SpanReport) -> None:
    """Give a step what only its twin recorded."""
    step = kept.step
    other = twin.step
    if isinstance(kept, SpanReport):
        # An outer span without tokens may be a helper's, which returns only the reply's text.
        if not other.hidden and (step.hidden or (other.usage and not step.usage)):
            step.inputs = other.inputs
            step.outputs = other.outputs
            step.hidden = False
            kept.gap = twin.gap
            kept.asks_for_call = False
        step.tools = step.tools or other.tools
    if step.kind == "model" and other.usage and not step.usage:
        step.usage = other.usage
        step.cost = other.cost
        step.model = other.model or step.model


# What only the whole trace shows

OfSpans = Mapping[int, SpanReport]
"""The reports of a trace's steps that came from spans, by the `id()` of the step."""


def _settle_agents(trace: Trace, of_spans: OfSpans) -> None:
    """An agent's span with no model below it may be the call of a remote one, and shows no loop."""
    has_model = {id(above) for step in trace.of_kind("model") for above in trace.ancestors(step)}
    for step in trace.of_kind("agent"):
        if id(step) not in of_spans:
            continue
        if id(step) in has_model:
            step.usage = None  # It is the sum of theirs.
        elif step.usage:
            step.kind = "model"
            step.tools = None
            step.outputs = step.outputs if isinstance(step.outputs, AIMessage) else None
        else:
            step.kind = "chain"


def _settle_waits(trace: Trace, of_spans: OfSpans) -> None:
    """A tool that may wait for approval has run if its agent called a model after it."""
    if not any(report.may_wait for report in of_spans.values()):
        return
    went_on: set[int] = set()
    for step in reversed(trace.steps):
        agent = next((above for above in trace.ancestors(step) if above.kind == "agent"), None)
        if step.kind == "model":
            went_on.add(id(agent))
        elif id(step) in of_spans and of_spans[id(step)].may_wait and id(agent) not in went_on:
            step.status = "pending"


def _settle_results(trace: Trace) -> None:
    """A result that its tool's span lacks may be in the prompt that a model was sent next."""
    unknown: dict[str, Step] = {}
    for step in trace.steps:
        if step.kind == "tool" and step.call_id and step.hidden and step.outputs is None:
            unknown[step.call_id] = step
        elif unknown and step.kind == "model" and isinstance(step.inputs, list):
            for message in reversed(step.inputs):
                if not isinstance(message, ToolMessage) or not content.shown(message.content):
                    continue
                if (tool := unknown.pop(message.tool_call_id, None)) and tool.status == "done":
                    take_outputs(tool, message.content)
                    tool.hidden = tool.inputs is None


def _settle_tools(trace: Trace, of_spans: OfSpans) -> None:
    """Give each tool's step the id of the request that it answers, and any arguments it lacks."""
    waiting: list[tuple[ToolCall, Step]] = []
    paused: list[Step] = []
    for step in trace.steps:
        if step.kind == "model":
            waiting = [(call, step) for call in asked_by(step)] + waiting
        if step.kind != "tool" or id(step) not in of_spans:
            continue
        if (place := _place_of_request(step, (call for call, _ in waiting))) is not None:
            call, model = waiting.pop(place)
            step.call_id = step.call_id or call.id
            if model.structured:  # a function that takes the structured output
                step.kind = "chain"
            if not isinstance(step.inputs, dict) and isinstance(call.args, dict):
                step.inputs = call.args
        elif earlier := next((one for one in paused if _resumes(step, one)), None):
            earlier.kind = "chain"
            step.call_id = earlier.call_id
        if not isinstance(step.inputs, dict | None):
            step.inputs = {"input": step.inputs}
        if _is_paused(step):
            paused.append(step)


def _is_paused(step: Step) -> bool:
    """Whether it is a tool whose span ended, although the tool has not run."""
    return step.kind == "tool" and step.status == "pending" and step.end is not None


def _resumes(tool: Step, paused: Step) -> bool:
    """A call that waited for approval gets a second span when it runs."""
    is_same_tool = (paused.kind, paused.name) == ("tool", tool.name)
    return is_same_tool and _agree(tool.call_id, paused.call_id) and tool.inputs == paused.inputs


def asked_by(model: Step) -> list[ToolCall]:
    return calls_of(model.outputs) if isinstance(model.outputs, AIMessage) else []


def _place_of_request(tool: Step, waiting: Iterable[ToolCall]) -> int | None:
    first = None
    for place, call in enumerate(waiting):
        if call.name != tool.name or not _agree(call.id, tool.call_id):
            continue
        if tool.call_id or call.args == tool.inputs:
            return place
        first = place if first is None else first
    return first


def _may_hide_a_call(trace: Trace, of_spans: OfSpans) -> bool:
    """Whether a model may have asked for a call that neither its reply nor a tool's span names."""
    has_tool_spans = any(step.kind in ("agent", "tool") for step in trace.steps)
    is_open = False
    has_reply = False
    for step in trace.steps:
        asks_for_call = id(step) in of_spans and of_spans[id(step)].asks_for_call
        if step.kind == "tool":
            is_open = False
        elif step.kind == "model":
            has_reply = step.outputs is not None or step.error is not None
            could_call = bool(step.hidden and step.tools) and not has_reply
            is_open = is_open or asks_for_call or (could_call and not has_tool_spans)
        elif asks_for_call and not has_reply:
            return True
    return is_open
