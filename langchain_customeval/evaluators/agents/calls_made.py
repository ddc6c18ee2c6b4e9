"""The tool calls that an application made in one row, from all the evidence there is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.agents.unfinished import is_unfinished
from langchain_customeval.failures import ErrorKind, EvaluationError, no_output
from langchain_customeval.messages.calls import ToolCall, calls_in_text, read_calls
from langchain_customeval.messages.conversation import last_turn
from langchain_customeval.messages.reader import calls_of, read_messages
from langchain_customeval.messages.text import as_messages, same_json
from langchain_customeval.traces.evidence import structured_output_names
from langchain_customeval.traces.messages import steps_from_messages
from langchain_customeval.traces.trace import Step, Trace


@dataclass
class CallMade:
    """A call that a model asked for, that a tool ran, or both.

    Attributes:
        batch: The same for calls that were made together, which have no order.
        step: The tool's step, with its result or error. None where it is not known to have run.
        inside: The tool whose own work this call was, as with a sub-agent.
        asked: What the model asked for, where the tool was given other arguments.
        failed_attempts: How often it raised and was then tried again.
    """

    call: ToolCall
    batch: object
    step: Step | None = None
    inside: str | None = None
    asked: ToolCall | None = None
    failed_attempts: int = 0


@dataclass(frozen=True)
class CallsMade:
    """The calls in order, and whether there can have been no others."""

    calls: list[CallMade]
    complete: bool = True


def calls_made(case: Case) -> CallsMade:
    """Read the trace and the output or, where `prediction_key` names calls, those alone.

    Raises:
        EvaluationError: Where nothing shows whether a tool was called.
    """
    if case.keys.prediction is not None and (named := calls_in_value(case.output)) is not None:
        return CallsMade(named, complete=not is_unfinished(case))
    trace = case.trace or Trace()
    complete = trace.omitted.isdisjoint({"model", "tool"})
    if complete and not any(step.kind in ("model", "tool") for step in trace.steps):
        if case.output is None:
            raise no_output()
        if (listed := calls_in_value(case.output)) is None:
            raise EvaluationError(
                ErrorKind.NO_EVIDENCE,
                "Nothing shows whether a tool was called: no model or tool step was seen, and the "
                "output is not messages or calls. Use LangChain's models and tools, @traceable "
                "or a wrapped SDK client, or return the messages.",
            )
        return CallsMade(listed, complete=not is_unfinished(case))
    recorded = case.recorded or Trace()
    if recorded.of_kind("model"):
        # Its earlier turns were recorded, so any others in the output are examples or history.
        made = _calls_in_trace(trace)
        made += _not_among(_calls_in_output(case, last_turn(case.added_messages)), made)
    else:
        made = _calls_in_output(case, case.added_messages)
        made += _not_among(_calls_in_trace(recorded), made)
    pseudo_tools = structured_output_names(trace, case.outputs)
    real_calls = [attempt for attempt in made if attempt.call.name not in pseudo_tools]
    return CallsMade(real_calls, complete and not is_unfinished(case))


def calls_in_value(value: Any) -> list[CallMade] | None:
    """The calls in messages or in a list of calls. None for any other value."""
    if messages := as_messages(value):
        return _calls_in_messages(messages)
    calls = (calls_in_text(value) if isinstance(value, str) else None) or read_calls(value)
    return None if calls is None else [CallMade(call, object()) for call in calls]


def _calls_in_messages(messages: Sequence[BaseMessage]) -> list[CallMade]:
    return _calls_in_trace(Trace(steps_from_messages(messages)))


def _calls_in_output(case: Case, messages: list[BaseMessage]) -> list[CallMade]:
    """What the output adds to a trace. Only calls with arguments, as names may be any answer."""
    if case.returned_messages:
        return _calls_in_messages(messages)
    try:
        calls = calls_in_text(case.prediction)
    except EvaluationError as error:
        if error.kind is ErrorKind.UNKNOWN_SHAPE and isinstance(case.output, str):
            raise
        return []
    return [CallMade(call, object()) for call in calls]


def _not_among(more: list[CallMade], known: list[CallMade]) -> list[CallMade]:
    unmatched = list(known)
    new = []
    for candidate in more:
        if (same := _find(candidate.call, unmatched, by_name=False)) is None:
            new.append(candidate)
        else:
            unmatched = [other for other in unmatched if other is not same]
            if same.step is None or (candidate.step and candidate.step.start is not None):
                same.step = candidate.step
    return new


def _calls_in_trace(trace: Trace) -> list[CallMade]:
    made: list[CallMade] = []
    waiting: list[CallMade] = []
    models = set(map(id, trace.model_calls()))
    duplicates = _duplicates_of_parents(trace)
    for step in trace.steps:
        if id(step) in models:
            asked = [
                CallMade(call, step, None, _tool_above(step, trace)) for call in _asked_by(step)
            ]
            made += asked
            waiting = asked + waiting
        elif step.kind == "tool" and id(step) not in duplicates:
            ran = ToolCall(step.name, _as_json(step.inputs), step.call_id)
            # A call that is resumed after an interrupt, or tried again, runs under its old id.
            repeated = [earlier for earlier in made if ran.id and earlier.call.id == ran.id][-1:]
            if (request := _find(ran, waiting + repeated, by_name=True)) is None:
                made.append(
                    CallMade(ran, _batch_of(step, made, trace), step, _tool_above(step, trace))
                )
                continue
            waiting = [other for other in waiting if other is not request]
            _record_run(request, step, ran, made)
    return made


def _record_run(request: CallMade, step: Step, ran: ToolCall, made: list[CallMade]) -> None:
    """Give a request the step that ran it. A second successful run is one more call in `made`."""
    earlier = request.step
    if earlier and earlier.error:
        request.failed_attempts += 1
    elif earlier and earlier.outputs is not None:
        request = replace(request, failed_attempts=0)
        made.append(request)
    request.step = step
    if not _is_as_asked(ran.args, request.call.args):
        request.asked = request.asked or request.call
        request.call = replace(request.call, args=ran.args)


def _asked_by(model: Step) -> list[ToolCall]:
    if model.outputs is None or isinstance(model.outputs, AIMessage):
        return calls_of(model.outputs) if model.outputs else []
    # A reply that could not be read when it was recorded raises here.
    if (messages := read_messages(model.outputs)) is None:
        raise EvaluationError(
            ErrorKind.UNKNOWN_SHAPE,
            f"The model step {model.name!r} did not return a message, so its calls cannot be seen.",
        )
    return [call for message in messages for call in calls_of(message)]


def _find(call: ToolCall, others: list[CallMade], *, by_name: bool) -> CallMade | None:
    """The same call, by its id, or else by its arguments, or else perhaps by its name alone."""
    named = [other for other in others if other.call.name == call.name]
    if call.id and (same_id := [other for other in named if other.call.id == call.id]):
        return same_id[0]
    named = [other for other in named if not (call.id and other.call.id)]
    alike = (other for other in named if _is_as_asked(call.args, other.call.args))
    return next(alike, named[0] if named and by_name else None)


def _is_as_asked(ran: Any, asked: Any) -> bool:
    """Whether a tool got the model's arguments. It may also get defaults and injected ones."""
    if not isinstance(ran, Mapping) or not isinstance(asked, Mapping):
        return ran is None or same_json(ran, asked)
    if ran.keys() == {"input"} and len(asked) == 1:  # a tool that takes one text
        return same_json([*ran.values()], [*asked.values()])
    return all(name in ran and same_json(ran[name], value) for name, value in asked.items())


def _as_json(arguments: Any) -> Any:
    """Arguments as they are in LangSmith's copy of a run, so that both compare alike."""
    return loads(dumps(arguments))


def _tool_above(step: Step, trace: Trace) -> str | None:
    return next((above.name for above in trace.ancestors(step) if above.kind == "tool"), None)


def _duplicates_of_parents(trace: Trace) -> set[int]:
    """A function that is both a `@tool` and `@traceable` leaves two steps for one call."""
    first_below: dict[int, int] = {}
    for step in trace.of_kind("tool"):
        parent = next(trace.ancestors(step), None)
        if parent is not None and (parent.kind, parent.name) == ("tool", step.name):
            first_below.setdefault(id(parent), id(step))
    return set(first_below.values())


def _batch_of(step: Step, earlier: list[CallMade], trace: Trace) -> object:
    """Calls that no model asked for were made together if they ran in parallel."""
    above = list(trace.ancestors(step))
    if parallel := [ancestor for ancestor in above if ancestor.name.startswith("RunnableParallel")]:
        return parallel[-1]
    last = earlier[-1].step if earlier else None
    if last and last.end and step.start and step.start < last.end:
        return object() if any(ancestor is last for ancestor in above) else earlier[-1].batch
    return object()
