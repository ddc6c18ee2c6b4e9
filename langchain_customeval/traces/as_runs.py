"""Steps as LangSmith's runs, for evaluators that read those and for pushing."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid5

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langsmith.schemas import Run

from langchain_customeval._support.records import as_record
from langchain_customeval.traces.trace import Step, Trace

_RUN_TYPES = {"model": "llm", "tool": "tool", "retriever": "retriever"}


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
            run_type=_RUN_TYPES.get(step.kind, "chain"),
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
