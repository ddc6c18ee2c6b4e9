"""One trace from all the evidence of a row: what was recorded, and what was returned."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.conversation import conversation_in
from langchain_customeval.messages.graphs import (
    interrupts_in_stream,
    is_graph_stream,
    with_interrupts,
)
from langchain_customeval.messages.reader import calls_of, read_messages, results_of
from langchain_customeval.messages.text import as_document
from langchain_customeval.traces.messages import steps_from_messages, take_result
from langchain_customeval.traces.proof import gap, not_recorded
from langchain_customeval.traces.trace import WRAPPERS, Step, Trace


def with_returned_trace(recorded: Trace | None, outputs: Any) -> tuple[Trace | None, Any]:
    """Move a `Trace` that the application returned from its outputs into the recorded one."""
    if not isinstance(outputs, dict):
        return recorded, outputs
    for name, returned in outputs.items():
        if isinstance(returned, Trace):
            trace = _merged(recorded or Trace(), returned)
            trace.shows_loop = True
            return trace, {other: outputs[other] for other in outputs if other != name}
    return recorded, outputs


def trace_of(
    recorded: Trace | None, outputs: Any, added: Callable[[], Sequence[BaseMessage]]
) -> Trace:
    """The recorded steps, with those that only messages show."""
    trace = recorded or Trace()
    if "model" in {step.kind for step in trace.steps} | trace.omitted:
        return _with_answered_calls(trace, outputs)
    # A model that is called through a bare SDK leaves no step.
    return _merged(trace, Trace(steps_from_messages(added())))


def _merged(recorded: Trace, other: Trace) -> Trace:
    """The recorded steps, and after them those of `other` that are not the same ones again."""

    def identity(step: Step) -> tuple[str, str]:
        return step.kind, "" if step.kind == "model" else step.name

    unmatched = Counter(map(identity, recorded.steps))
    new = []
    for index, step in enumerate(other.steps):
        if unmatched[identity(step)]:
            unmatched[identity(step)] -= 1
        else:
            new.append(index)
    return recorded.followed_by(replace(other, steps=other.keeping(new).steps))


def _with_answered_calls(trace: Trace, outputs: Any) -> Trace:
    """Add a tool step for each call that got a result, or a reviewer's no, without one.

    Such a call was refused, named no real tool, or was run by a plain function or the provider.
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
        for tool in unmatched.get(id(step), ()):
            tool.parent = parent
            result = results.get(tool.call_id or "")
            if tool.status == "rejected":
                tool.outputs = result and result.content
                steps.append(tool)
            elif result is not None and tool.name not in pseudo_tools:
                take_result(tool, result)
                steps.append(tool)
    return replace(trace, steps=steps)


def _calls_without_steps(trace: Trace) -> dict[int, list[Step]]:
    """A new step for each call that no tool step answers, by the `id()` of the model that asked."""
    models = set(map(id, trace.model_calls()))
    waiting: list[tuple[int, Step]] = []  # the latest first, as some models use an id again
    for step in trace.steps:
        if id(step) in models:
            asked = [
                (id(step), Step("tool", call.name, call.args, call_id=call.id, status="pending"))
                for call in _calls_asked_by(step)
                if call.id is not None
            ]
            waiting = asked + waiting
        elif step.kind in ("tool", "pause"):
            for place, (_, call) in enumerate(waiting):
                if call.call_id == step.call_id or (not step.call_id and call.name == step.name):
                    if step.kind == "tool":
                        del waiting[place]
                    elif step.status == "rejected":
                        call.status = "rejected"
                    break
    unmatched: dict[int, list[Step]] = {}
    for model, call in waiting:
        unmatched.setdefault(model, []).append(call)
    return unmatched


def _calls_asked_by(model: Step) -> list[ToolCall]:
    return calls_of(model.outputs) if isinstance(model.outputs, AIMessage) else []


def _states(trace: Trace, outputs: Any) -> list[Any]:
    """The values that may be a graph's state."""
    return [outputs, *(step.outputs for step in trace.steps if step.kind in WRAPPERS)]


def _tool_messages(trace: Trace, outputs: Any) -> Iterator[ToolMessage]:
    """The tools' results that a model was sent, that a graph kept, or that a provider gave."""
    for model in trace.of_kind("model"):
        if isinstance(model.outputs, AIMessage):
            yield from results_of(model.outputs)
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
    if found_gap := gap(trace, ["retriever"]):
        raise found_gap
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
            if step.hidden and step.status == "done":
                raise not_recorded()
            continue
        items = step.outputs if isinstance(step.outputs, list) else [step.outputs]
        for item in items:
            document = as_document(item)
            identity = (document.page_content, repr(document.metadata)) if document else repr(item)
            found.setdefault(identity, item)
    return list(found.values())


def streamed_state(chunks: list[Any], steps: Sequence[Step]) -> Any:
    """The final state of the graph that gave these chunks. Other chunks as they are.

    A graph's stream may leave out a part of its answer, and may hold what is no part of it.

    Args:
        steps: Those that were recorded meanwhile, each with the index of its parent.
    """
    graph = None
    is_inside: list[bool] = []
    for index, step in enumerate(steps):
        is_below_one = step.parent is not None and is_inside[step.parent]
        is_inside.append(is_below_one or step.kind == "agent")
        if step.kind == "agent" and not is_below_one:
            graph = index
    if graph is None or steps[graph].status != "done":
        return chunks
    nodes = {step.name for step in steps if step.parent == graph}
    ends_in_state = bool(chunks) and dumps(chunks[-1]) == dumps(steps[graph].outputs)
    if not (ends_in_state or is_graph_stream(chunks, nodes)):
        return chunks
    return with_interrupts(steps[graph].outputs, interrupts_in_stream(chunks))
