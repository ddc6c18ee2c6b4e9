"""LangSmith's runs as steps, and steps as runs.

A run here is a dict with the fields of LangSmith's API, live or as it went over the wire.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid5

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langsmith.schemas import Run

from langchain_customeval._support.compat.langchain import asks_for_structured_output
from langchain_customeval._support.records import as_record
from langchain_customeval._support.secrets import MASK
from langchain_customeval.failures import EvaluationError, error_line
from langchain_customeval.messages.prices import cost_of
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.streams import join_stream
from langchain_customeval.messages.text import as_document
from langchain_customeval.messages.usage import read_tokens
from langchain_customeval.traces.messages import take_result
from langchain_customeval.traces.trace import Kind, Step, Trace

RunFields = Mapping[str, Any]
JUDGE_MARK = "customeval_judge"
"""In a run's metadata: this is a judge's call, and never the application's."""
_PAUSE = re.compile(r"(?:GraphInterrupt|NodeInterrupt|ParentCommand)\(")
"""LangGraph raises these to wait for a person or to hand over. They are no failure."""
_KINDS: dict[str, Kind] = {
    "llm": "model",
    "chat_model": "model",
    "tool": "tool",
    "retriever": "retriever",
}
_PART_CHANGED_IN_PLACE: dict[Kind, str] = {"tool": "inputs", "retriever": "outputs"}


def is_judge_run(run: RunFields) -> bool:
    return bool(_metadata(run).get(JUDGE_MARK))


def handled_error_text(output: object) -> str:
    """The `error` of a tool that returned an error's message. It is never blank."""
    return str(output).strip() or "Tool execution error"


def runs_in(root: Run) -> Iterator[RunFields]:
    """A live run and every run below it."""
    pending = [(root, root.parent_run_id)]
    while pending:
        run, parent_id = pending.pop()
        yield {**vars(run), "parent_run_id": parent_id}
        pending += ((child, run.id) for child in reversed(run.child_runs or ()))


def merged_runs(live: Sequence[RunFields], sent: Iterable[RunFields]) -> list[RunFields]:
    """The runs of a live tree, and those that a client was sent and the tree lacks.

    The application may since have changed a tool's arguments or a retriever's list in place, so
    those runs are taken as they were sent, unless a key was masked in them on the way.
    """
    by_id = {str(run["id"]): run for run in sent}
    merged: list[RunFields] = []
    for run in live:
        sent_run = by_id.pop(str(run["id"]), {})
        part = _PART_CHANGED_IN_PLACE.get(_kind(run))
        as_sent = sent_run.get(part) if part and sent_run.get("end_time") else None
        if part and as_sent and MASK not in str(as_sent):
            merged.append({**run, part: as_sent})
        else:
            merged.append(run)
    return merged + list(by_id.values())


def trace_of_runs(root: RunFields, others: Iterable[RunFields]) -> Trace:
    """The steps below `root`, after `root` itself if that is a model, a tool or a retriever.

    Runs that are not below it are left out.
    """
    children: dict[str, list[RunFields]] = {}
    for run in others:
        if run.get("run_type") and not is_judge_run(run):
            children.setdefault(str(run.get("parent_run_id")), []).append(run)
    found = [root]
    for run in found:  # breadth first: the loop also reaches the runs that it appends
        found += children.pop(str(run["id"]), ())
    if _kind(root) == "chain":
        found.pop(0)
    return trace_in_order(found)


def trace_in_order(runs: Sequence[RunFields]) -> Trace:
    """A step for each run. A run must come after its parent."""
    steps = [_step(run) for run in runs]
    index_by_id: dict[int | None, int] = {}
    starts: list[float] = []
    for index, (run, step) in enumerate(zip(runs, steps, strict=True)):
        step.parent = index_by_id.get(_id(run.get("parent_run_id")))
        index_by_id[_id(run["id"])] = index
        # Clocks differ, and a step must not sort before its parent.
        parent_start = 0 if step.parent is None else starts[step.parent]
        starts.append(max(step.start or 0, parent_start))
    _nest_wrapped_calls(runs, steps)
    order = sorted(range(len(steps)), key=starts.__getitem__)
    new_index = {old: new for new, old in enumerate(order)}
    for step in steps:
        if step.parent is not None:
            step.parent = new_index[step.parent]
    return Trace([steps[old] for old in order])


def _nest_wrapped_calls(runs: Sequence[RunFields], steps: list[Step]) -> None:
    """Put a wrapped SDK client's step below that of the LangChain model that called it.

    Tracers make them siblings, so the one call would count twice.
    """
    sdk_steps: list[Step] = []
    langchain_indexes: list[int] = []
    for index, step in enumerate(steps):
        if step.kind != "model" or not step.usage:
            continue
        if _metadata(runs[index]).get("ls_method") == "traceable":
            sdk_steps.append(step)
        else:
            langchain_indexes.append(index)
    for sdk_step in sdk_steps:
        for index in langchain_indexes:
            if _is_same_call(steps[index], sdk_step):
                sdk_step.parent = index
                langchain_indexes.remove(index)
                break


def _is_same_call(outer: Step, inner: Step) -> bool:
    """Whether one ran within the other's time, and they report the same number of tokens."""
    if outer.start is None or outer.end is None or inner.start is None or inner.end is None:
        return False
    if not outer.start <= inner.start <= inner.end <= outer.end:
        return False
    return (outer.usage or {}).get("total_tokens") == (inner.usage or {}).get("total_tokens")


def _id(value: UUID | str | None) -> int | None:
    """An id as a number, which is quicker to hash than a UUID."""
    if value is None:
        return None
    return UUID(value).int if isinstance(value, str) else value.int


def _kind(run: RunFields) -> Kind:
    return _KINDS.get(str(run.get("run_type")).lower(), "chain")


def _metadata(run: RunFields) -> Mapping[str, Any]:
    return (run.get("extra") or {}).get("metadata") or {}


def seconds_since_epoch(moment: datetime | str | float | None) -> float | None:
    if moment is None or isinstance(moment, float):
        return moment
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()


def _unwrapped(record: Any, *names: str) -> Any:
    """The value that a tracer put into a dict, in a field of one of these names."""
    if isinstance(record, dict) and len(record) == 1 and next(iter(record)) in names:
        return next(iter(record.values()))
    return record


def _step(run: RunFields) -> Step:
    error = run.get("error")
    step = Step(
        _kind(run),
        str(run.get("name")),
        error=error_line(error) if error and not _PAUSE.match(error) else None,
        start=seconds_since_epoch(run.get("start_time")),
        end=seconds_since_epoch(run.get("end_time")),
    )
    inputs = run.get("inputs")
    ended_well = step.end is not None and not error
    outputs = _unwrapped(run.get("outputs"), "output", "documents") if ended_well else None
    if step.kind == "model":
        _read_model(step, run, outputs)
    elif step.kind == "tool":
        _read_tool(step, run, outputs)
    elif step.kind == "retriever":
        step.inputs = _unwrapped(inputs, "query", "input")
        step.outputs = outputs
        if isinstance(outputs, list | tuple):
            step.outputs = [as_document(item) or item for item in outputs]
    else:
        step.inputs = _unwrapped(inputs, "input")
        step.outputs = _unwrapped(run.get("outputs"), "output") if ended_well else None
    return step


def _read_tool(step: Step, run: RunFields, outputs: Any) -> None:
    arguments = run.get("inputs") or {}
    # A method with `@traceable` reports its instance as an argument.
    step.inputs = {name: value for name, value in arguments.items() if name != "self"}
    step.call_id = (run.get("extra") or {}).get("tool_call_id")
    messages = _messages(_in_command(outputs))
    if messages and isinstance(messages[0], ToolMessage):
        take_result(step, messages[0])
    else:
        step.outputs = outputs


def _in_command(outputs: Any) -> Any:
    """A tool that returns LangGraph's `Command` has its result among that one's messages."""
    if isinstance(outputs, Mapping):  # as a LangSmith client stored it
        update = outputs.get("update") if "goto" in outputs else None
    else:
        update = getattr(outputs, "update", None) if hasattr(outputs, "goto") else None
    messages = update.get("messages") if isinstance(update, Mapping) else None
    return messages[-1:] if isinstance(messages, list) and messages else outputs


def _messages(value: Any) -> list[BaseMessage] | None:
    """Recording must not fail. What was not read stays as it is, and is refused when graded."""
    try:
        return read_messages(value)
    except EvaluationError:
        return None


def _read_model(step: Step, run: RunFields, outputs: Any) -> None:
    inputs = run.get("inputs") or {}
    metadata = _metadata(run)
    sent = inputs.get("messages") or inputs.get("prompts") or inputs.get("input") or inputs
    if isinstance(sent, list) and len(sent) == 1 and isinstance(sent[0], list | str):
        sent = sent[0]  # a batch of one
    is_read = isinstance(sent, list) and all(isinstance(item, BaseMessage) for item in sent)
    if not is_read:
        sent = _messages(sent) or sent
    step.inputs = sent
    step.model = metadata.get("ls_model_name")
    step.structured = asks_for_structured_output(run.get("extra") or {})
    reported = outputs.get("usage_metadata") if isinstance(outputs, dict) else None
    step.usage = read_tokens(reported or metadata.get("usage_metadata"))
    if isinstance(outputs, list) and outputs and _messages(outputs) is None:
        outputs = join_stream(outputs)
    replies = _messages(("assistant", outputs) if isinstance(outputs, str) else outputs)
    if replies and len(replies) == 1 and isinstance(replies[0], AIMessage):
        step.take_reply(replies[0])
    else:
        step.outputs = outputs
        step.cost = cost_of(step.model, None, None, step.usage) if step.usage else None


def child_runs(trace: Trace, root_id: UUID, started: datetime) -> list[Run]:
    """The steps as the runs below a root, in the shapes that LangChain's tracer gives them."""
    top: list[Run] = []
    runs: list[Run] = []
    for step in trace.steps:
        parent = None if step.parent is None else runs[step.parent]
        inputs, outputs = _run_records(step)
        tokens = step.usage or {}
        metadata = {"ls_model_name": step.model, "usage_metadata": step.usage}
        run = Run(
            id=uuid5(root_id, str(len(runs))),
            trace_id=root_id,
            parent_run_id=parent.id if parent else root_id,
            name=step.name,
            run_type="llm" if step.kind == "model" else step.kind,
            start_time=datetime.fromtimestamp(step.start, UTC) if step.start else started,
            end_time=datetime.fromtimestamp(step.end, UTC) if step.end else None,
            inputs=inputs,
            outputs=outputs,
            error=step.error,
            extra={"metadata": {name: value for name, value in metadata.items() if value}},
            prompt_tokens=tokens.get("input_tokens"),
            completion_tokens=tokens.get("output_tokens"),
            total_tokens=tokens.get("total_tokens"),
            child_runs=[],
        )
        runs.append(run)
        if parent is None:
            top.append(run)
        else:
            assert parent.child_runs is not None
            parent.child_runs.append(run)
    return top


def _run_records(step: Step) -> tuple[dict[str, Any], dict[str, Any]]:
    if step.kind == "retriever":
        outputs = {} if step.error else {"documents": step.outputs}
        return {"query": step.inputs}, outputs
    if step.kind == "model" and isinstance(step.outputs, AIMessage):
        generation = {"text": str(step.outputs.text), "message": step.outputs.to_json()}
        sent = step.inputs if isinstance(step.inputs, list) else [step.inputs]
        messages = [item.to_json() if isinstance(item, BaseMessage) else item for item in sent]
        return {"messages": [messages]}, {"generations": [[generation]]}
    if step.kind == "tool" and not step.error:
        result = step.outputs
        if step.call_id and result is not None:
            result = ToolMessage(result, tool_call_id=step.call_id, name=step.name)
        return as_record(step.inputs, "input"), {"output": result}
    return as_record(step.inputs, "input"), as_record(step.outputs, "output")
