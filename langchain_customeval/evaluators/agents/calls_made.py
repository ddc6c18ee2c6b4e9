"""The tool calls that an application made in one row, from all the evidence there is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import RETURNED_CALLS
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, no_output
from langchain_customeval.messages.calls import ToolCall, calls_in_text, read_calls
from langchain_customeval.messages.conversation import conversation_in, last_turn
from langchain_customeval.messages.reader import calls_of, read_messages
from langchain_customeval.messages.text import as_messages, same_json
from langchain_customeval.traces.evidence import structured_output_names
from langchain_customeval.traces.messages import steps_from_messages
from langchain_customeval.traces.proof import (
    Matters,
    check_names,
    gap_in_calls,
    matches,
    no_loop,
    shows_loop,
    tool_names_in,
    uses_tools,
)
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
    """The calls in order, and the trace that says whether there can have been others.

    Attributes:
        unconfirmed: Calls in the returned messages that no recorded model made. A framework may
            have written them, or a remote agent may have made them.
    """

    calls: list[CallMade]
    trace: Trace
    interruption: Failure | None
    unconfirmed: list[CallMade] = field(default_factory=list)

    def gap(self, matters: Matters | None = None) -> EvaluationError | None:
        """Why there may have been more calls, if there may."""
        if self.interruption:
            return EvaluationError(self.interruption.kind, self.interruption.message)
        return gap_in_calls(self.trace, matters)

    def gap_for(self, patterns: Collection[str]) -> EvaluationError | None:
        """Why there may have been more calls of these tools, if there may."""
        for made in self.unconfirmed:
            if matches(made.call.name, patterns):
                return EvaluationError(
                    ErrorKind.NO_EVIDENCE,
                    f"The messages have a call of {made.call.name} that no recorded step shows.",
                )
        return self.gap(lambda stray: stray.kind == "tool" and matches(stray.name, patterns))

    def check_names(self, patterns: Collection[str], more: Collection[str] = ()) -> None:
        """Refuse a pass that may rest on a name which is not quite the tool's."""
        called = {made.call.name for made in (*self.calls, *self.unconfirmed)}
        check_names(patterns, {*called, *tool_names_in(self.trace), *more})


def calls_made(case: Case) -> CallsMade:
    """Read the trace and the output or, where `prediction_key` names calls, those alone.

    Raises:
        EvaluationError: Where there is no sign at all of what the application did.
    """
    if case._keys.prediction is not None and (named := calls_in_value(case.output)) is not None:
        messages = as_messages(case.output) or []
        trace = Trace(steps_from_messages(messages), shows_loop=not _is_one_reply(messages))
        return CallsMade(named, trace, case._interruption)
    trace = case.trace or Trace()
    listed = _returned_calls(case)
    if not any(step.kind in ("model", "tool") for step in trace.steps):
        listed = calls_in_value(case.output) if listed is None else listed
        if listed is None and not shows_loop(trace):
            raise no_output() if case.output is None else gap_in_calls(trace) or no_loop()
        made: list[CallMade] = []
        unconfirmed: list[CallMade] = []
    else:
        made, unconfirmed = _calls_in_steps_and_messages(case, trace)
    made += _not_among(listed or [], made)
    if listed is not None or _returns_conversation(case):
        trace = replace(trace, shows_loop=True)
    pseudo_tools = structured_output_names(trace, case.outputs)
    real_calls = [attempt for attempt in made if attempt.call.name not in pseudo_tools]
    return CallsMade(real_calls, trace, case._interruption, unconfirmed)


def _calls_in_steps_and_messages(case: Case, trace: Trace) -> tuple[list[CallMade], list[CallMade]]:
    """The calls that were made, and the unconfirmed ones."""
    recorded = case._recorded or Trace()
    if not recorded.of_kind("model"):
        made = _calls_in_output(case, case._added_messages)
        return made + _not_among(_calls_in_trace(recorded), made), []
    made = _calls_in_trace(trace)
    # Its earlier turns were recorded, so any others in the output are examples or history.
    messages = case._added_messages if case._is_from_converse else last_turn(case._added_messages)
    more = _not_among(_calls_in_output(case, messages), made)
    if not any(map(uses_tools, recorded.steps)):  # The agent's own model is elsewhere.
        return made + more, []
    unconfirmed = [call for call in more if _is_by_no_model(call)]
    return made + [call for call in more if not _is_by_no_model(call)], unconfirmed


def _is_by_no_model(call: CallMade) -> bool:
    return isinstance(call.batch, Step) and not (call.batch.model or call.batch.usage)


def _returned_calls(case: Case) -> list[CallMade] | None:
    """The calls that the application lists beside its output."""
    outputs = case.outputs
    if not isinstance(outputs, dict) or RETURNED_CALLS not in outputs or read_messages(outputs):
        return None
    return calls_in_value(outputs[RETURNED_CALLS])


def _returns_conversation(case: Case) -> bool:
    """Whether a whole conversation was handed over. That of `converse` may be replies alone."""
    if case._is_from_converse or not case._returned_messages:
        return False
    if not case._app_ran and as_messages(conversation_in(case.inputs)):  # the end of a logged chat
        return True
    return conversation_in(case.outputs) is not None or not _is_one_reply(case._returned_messages)


def _is_one_reply(messages: Sequence[BaseMessage]) -> bool:
    return bool(messages) and all(message.type == "ai" for message in messages)


def calls_in_value(value: Any) -> list[CallMade] | None:
    """The calls in messages or in a list of calls. None for any other value."""
    if messages := as_messages(value):
        return _calls_in_messages(messages)
    calls = (calls_in_text(value) if isinstance(value, str) else None) or read_calls(value)
    if calls is None:
        return None
    entries = value if isinstance(value, list | tuple) else [None] * len(calls)
    return [
        CallMade(call, object(), _listed_step(call, entry))
        for call, entry in zip(calls, entries, strict=True)
    ]


def _listed_step(call: ToolCall, entry: object) -> Step | None:
    """What became of a call in a list, if its entry says."""
    if not isinstance(entry, Mapping) or entry.keys().isdisjoint(("output", "error", "status")):
        return None
    step = Step("tool", call.name, call.args, entry.get("output"), call_id=call.id)
    if entry.get("error") or entry.get("status") in ("error", "failed"):
        step.fail(str(entry.get("error") or "It failed."))
    elif entry.get("status") in ("rejected", "pending"):
        step.status = entry["status"]
    elif "output" in entry and step.outputs is None and not entry.get("status"):
        step.status = "pending"
    return step


def _calls_in_messages(messages: Sequence[BaseMessage]) -> list[CallMade]:
    return _calls_in_trace(Trace(steps_from_messages(messages)))


def _calls_in_output(case: Case, messages: list[BaseMessage]) -> list[CallMade]:
    """What the output adds to a trace. Only calls with arguments, as names may be any answer."""
    if case._returned_messages:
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
    elif earlier and earlier.status == "done" and earlier.outputs is not None:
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
