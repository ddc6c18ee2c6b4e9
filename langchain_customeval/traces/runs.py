"""LangSmith's runs as steps.

A run here is a dict with the fields of LangSmith's API, live or as it went over the wire.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import BaseMessage
from langsmith.schemas import Run

from langchain_customeval._support.compat.langchain import asks_for_structured_output
from langchain_customeval._support.secrets import MASK
from langchain_customeval._support.values import Opaque
from langchain_customeval.failures import error_line
from langchain_customeval.messages.calls import offered_tools
from langchain_customeval.messages.usage import read_tokens
from langchain_customeval.traces.building import build_trace
from langchain_customeval.traces.reported import (
    JUDGE_MARK,
    Interrupts,
    Reported,
    is_node,
    messages_in,
    take_outputs,
)
from langchain_customeval.traces.trace import Kind, Step, Trace

RunFields = Mapping[str, Any]
TOOL_NAME = "customeval_tool"
"""In the metadata of a tool's run that has another name: the tool's own."""
_INTERRUPTS = ("GraphInterrupt(", "NodeInterrupt(")
_HANDOVER = "ParentCommand("
_KINDS: dict[str, Kind] = {
    "llm": "model",
    "chat_model": "model",
    "tool": "tool",
    "retriever": "retriever",
}
_PART_CHANGED_IN_PLACE: dict[Kind, str] = {"tool": "inputs", "retriever": "outputs"}


def is_judge_run(run: RunFields) -> bool:
    return bool(_metadata(run).get(JUDGE_MARK))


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
    """The steps below `root`, after `root` itself unless that is only a chain.

    Runs that are not below it are left out.
    """
    children: dict[str, list[RunFields]] = {}
    for run in others:
        if run.get("run_type") and not is_judge_run(run):
            children.setdefault(str(run.get("parent_run_id")), []).append(run)
    found = [root]
    for run in found:  # breadth first: the loop also reaches the runs that it appends
        found += children.pop(str(run["id"]), ())
    reports = list(map(report_of, found))
    if not root.get("inputs"):  # The client hid them, and so also the tools' arguments.
        for report in reports:
            report.step.inputs = report.step.inputs or None
    root_id = reports[0].step.id
    is_graph = any(report.is_node and report.parent_id == root_id for report in reports)
    return build_trace(reports if is_graph or _kind(root) != "chain" else reports[1:])


def trace_of_all(runs: Iterable[RunFields]) -> Trace:
    """A step for each run, a judge's too."""
    return build_trace(map(report_of, runs))


def was_interrupted(root: Run) -> bool:
    """Whether any run below it stopped at an interrupt. It is quicker than reading the steps."""
    pending = [root]
    for run in pending:
        if run.error and run.error.startswith(_INTERRUPTS):
            return True
        pending += run.child_runs or ()
    return False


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


def report_of(run: RunFields) -> Reported:
    metadata = _metadata(run)
    step = Step(
        _kind(run),
        str(run.get("name")),
        start=seconds_since_epoch(run.get("start_time")),
        end=seconds_since_epoch(run.get("end_time")),
        id=str(run["id"]),
        status="pending",
    )
    report = Reported(
        step,
        str(run["parent_run_id"]) if run.get("parent_run_id") else None,
        thread=metadata.get("thread_id"),
        is_node=is_node(run.get("tags")),
        is_traceable=metadata.get("ls_method") == "traceable",
    )
    _read_start(step, run)
    error = error_line(run["error"]) if run.get("error") else ""
    if error.startswith(_INTERRUPTS):
        report.interrupts = _interrupts_in(error)
    elif error.startswith(_HANDOVER):
        step.status = "done"
    elif error:
        step.fail(error)
    elif step.end is not None:
        wrappers = ("output", "documents") if step.kind == "retriever" else ("output",)
        take_outputs(step, _unwrapped(run.get("outputs"), *wrappers))
    return report


def _read_start(step: Step, run: RunFields) -> None:
    inputs = run.get("inputs")
    extra = run.get("extra") or {}
    if step.kind == "model":
        _read_request(step, run)
    elif step.kind == "tool":
        # The SDK drops `serialized` on the way to a server.
        own_name = (run.get("serialized") or {}).get("name") or _metadata(run).get(TOOL_NAME)
        step.name = own_name or step.name
        step.call_id = extra.get("tool_call_id")
        if inputs is not None:  # A method with `@traceable` reports its instance as an argument.
            step.inputs = {name: value for name, value in inputs.items() if name != "self"}
    elif step.kind == "retriever":
        step.inputs = _unwrapped(inputs, "query", "input")
    else:
        step.inputs = _unwrapped(inputs, "input")


def _read_request(step: Step, run: RunFields) -> None:
    inputs = run.get("inputs") or {}
    extra = run.get("extra") or {}
    metadata = _metadata(run)
    sent = inputs.get("messages") or inputs.get("prompts") or inputs.get("input") or inputs
    if isinstance(sent, list) and len(sent) == 1 and isinstance(sent[0], list | str):
        sent = sent[0]  # a batch of one
    is_read = isinstance(sent, list) and all(isinstance(item, BaseMessage) for item in sent)
    step.inputs = sent if is_read else messages_in(sent) or sent
    step.model = metadata.get("ls_model_name")
    step.structured = asks_for_structured_output(extra)
    step.tools = offered_tools(extra.get("invocation_params") or inputs) or None
    outputs = _unwrapped(run.get("outputs"), "output")
    reported = outputs.get("usage_metadata") if isinstance(outputs, dict) else None
    step.usage = read_tokens(reported or metadata.get("usage_metadata"))


def _interrupts_in(error: str) -> Interrupts:
    """A tracer keeps only the `repr` of LangGraph's exception."""
    try:
        calls = [node for node in ast.walk(ast.parse(error)) if isinstance(node, ast.Call)]
        asked = [call for call in calls if getattr(call.func, "id", None) == "Interrupt"]
        fields = [{word.arg: word.value for word in call.keywords} for call in asked]
        return {ast.literal_eval(one["id"]): ast.literal_eval(one["value"]) for one in fields}
    except (SyntaxError, ValueError, KeyError):
        return {error: Opaque("interrupt", error)}
