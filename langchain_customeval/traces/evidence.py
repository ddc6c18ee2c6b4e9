"""What a trace shows, and what it cannot."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.conversation import conversation_in
from langchain_customeval.messages.reader import calls_of, read_messages
from langchain_customeval.messages.text import as_document
from langchain_customeval.traces.messages import steps_from_messages, take_result
from langchain_customeval.traces.trace import Step, Trace


def cut_trace() -> EvaluationError:
    return EvaluationError(
        ErrorKind.NO_EVIDENCE,
        "Some of the application's steps are missing. Either it left work running on another "
        "thread, and must wait for that; or its stored trace was cut, and it must run again with "
        "a larger max_trace_bytes=.",
    )


def masked_trace() -> EvaluationError:
    return EvaluationError(
        ErrorKind.NO_EVIDENCE,
        "A key was masked in the stored steps, so they are not as they were. Run the "
        "application again to grade them.",
    )


def check_whole(trace: Trace) -> None:
    """Refuse a trace to code that would take it for all that happened, exactly as it did."""
    if trace.omitted:
        raise cut_trace()
    if trace.masked:
        raise masked_trace()


def trace_of(
    recorded: Trace | None, outputs: Any, added: Callable[[], Sequence[BaseMessage]]
) -> Trace | None:
    """The recorded steps, with those that only messages show. None where there are no steps."""
    trace = recorded or Trace()
    if "model" in {step.kind for step in trace.steps} | trace.omitted:
        return _with_answered_calls(trace, outputs)
    # A model that is called through a bare SDK leaves no step.
    ran = Counter(step.name for step in trace.of_kind("tool"))
    steps = list(trace.steps)
    for step in steps_from_messages(added()):
        if step.kind == "tool" and ran[step.name]:
            ran[step.name] -= 1
        else:
            steps.append(step)
    return replace(trace, steps=steps) if steps or trace.omitted else None


def _with_answered_calls(trace: Trace, outputs: Any) -> Trace:
    """Add a tool step for each call that got a result without one.

    Such a call was refused, named no real tool, or was run by a plain function.
    """
    unmatched = _calls_without_steps(trace)
    if not unmatched:
        return trace
    results = {message.tool_call_id: message for message in _tool_messages(trace, outputs)}
    pseudo_tools = structured_output_names(trace, outputs)
    steps: list[Step] = []
    new_index: dict[int | None, int | None] = {None: None}
    for index, step in enumerate(trace.steps):
        new_index[index] = len(steps)
        parent = new_index[step.parent]
        steps.append(replace(step, parent=parent))
        for call in unmatched.get(id(step), ()):
            if call.id in results and call.name not in pseudo_tools:
                tool = Step("tool", call.name, call.args, parent=parent, call_id=call.id)
                take_result(tool, results[call.id])
                steps.append(tool)
    return replace(trace, steps=steps)


def _calls_without_steps(trace: Trace) -> dict[int, list[ToolCall]]:
    """The calls that no tool step answers, by the `id()` of the model step that asked."""
    tools = trace.of_kind("tool")
    ran = {step.call_id for step in tools}
    ran_without_id = Counter(step.name for step in tools if step.call_id is None)
    unmatched: dict[int, list[ToolCall]] = {}
    for model in trace.model_calls():
        for call in _calls_asked_by(model):
            if call.id is None or call.id in ran:
                continue
            if ran_without_id[call.name]:
                ran_without_id[call.name] -= 1
            else:
                unmatched.setdefault(id(model), []).append(call)
    return unmatched


def _calls_asked_by(model: Step) -> list[ToolCall]:
    return calls_of(model.outputs) if isinstance(model.outputs, AIMessage) else []


def _states(trace: Trace, outputs: Any) -> list[Any]:
    """The values that may be a graph's state."""
    return [outputs, *(step.outputs for step in trace.of_kind("chain"))]


def _tool_messages(trace: Trace, outputs: Any) -> Iterator[ToolMessage]:
    """The tools' results that a model was sent, or that a graph kept."""
    conversations = [step.inputs for step in trace.of_kind("model")]
    conversations += map(conversation_in, _states(trace, outputs))
    for conversation in conversations:
        if not isinstance(conversation, list):
            continue
        for item in conversation:
            if isinstance(item, ToolMessage | Mapping):
                yield from _tool_messages_in(item)


def _tool_messages_in(item: object) -> list[ToolMessage]:
    try:
        messages = read_messages(item) or []
    except EvaluationError:
        return []
    return [message for message in messages if isinstance(message, ToolMessage)]


def structured_output_names(trace: Trace, outputs: Any) -> set[str]:
    """The names of calls that only carry structured output, to a tool that does not exist."""
    responses = []
    for state in _states(trace, outputs):
        if isinstance(state, dict):
            response = loads(dumps(state.get("structured_response")))
            if isinstance(response, dict):
                responses.append(response)
    names = set()
    for model in trace.of_kind("model"):
        for call in _calls_asked_by(model):
            fields = set(call.args) if isinstance(call.args, dict) else set()
            is_response = fields and any(fields <= response.keys() for response in responses)
            if model.structured or is_response:
                names.add(call.name)
    real_tools = {step.name for step in trace.of_kind("tool") if step.start is not None}
    return names - real_tools


def retrieved_documents(trace: Trace | None) -> list[Any] | None:
    """What the retrievers returned, in order and each passage once. None where none ran.

    A retriever inside another only supplies candidates, which the outer one filters or reranks.
    """
    if trace is None:
        return None
    if "retriever" in trace.omitted:
        raise cut_trace()
    outermost = [
        step
        for step in trace.of_kind("retriever")
        if not any(above.kind == "retriever" for above in trace.ancestors(step))
    ]
    if not outermost:
        return None
    found: dict[Any, Any] = {}
    for step in outermost:
        if step.outputs is None:
            continue
        items = step.outputs if isinstance(step.outputs, list) else [step.outputs]
        for item in items:
            document = as_document(item)
            identity = (document.page_content, repr(document.metadata)) if document else repr(item)
            found.setdefault(identity, item)
    return list(found.values())
