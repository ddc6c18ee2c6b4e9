"""A call that `LiveScorer` followed: as the run to grade, and as runs to upload."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from langchain_core.outputs import LLMResult
from langsmith.schemas import Run

from langchain_customeval._support.copying import container_copy
from langchain_customeval._support.records import as_record
from langchain_customeval.core.fields import BARE_INPUT
from langchain_customeval.failures import Failure
from langchain_customeval.smith.trees import dotted_order
from langchain_customeval.traces.as_runs import child_runs
from langchain_customeval.traces.run_capture import RunCapture
from langchain_customeval.traces.runs import runs_in, trace_of_runs

Json = dict[str, Any]
_UPLOADED = ("id", "name", "run_type", "start_time", "end_time", "inputs", "outputs", "error")
# On the root as well as on the model's own step, these would have its tokens count twice.
_MODEL_METADATA = ("usage_metadata", "ls_model_name", "ls_provider", "ls_model_type")


@dataclass(frozen=True)
class Ending:
    """Copies made as a call ends, since the caller may go on to change its messages."""

    time: datetime
    inputs: Json
    outputs: Json | None
    metadata: Json
    error: str | None


def ending_of(call: RunCapture, outputs: Any, error: BaseException | None) -> Ending:
    metadata = dict(call.metadata)
    if isinstance(call.inputs, str):
        metadata[BARE_INPUT] = True
    return Ending(
        time=datetime.now(UTC),
        inputs=container_copy(as_record(call.inputs, "input")),
        outputs=None if error else container_copy(as_record(_reply_in(outputs), "output")),
        metadata=metadata,
        error=Failure.of(error).message if error else None,
    )


def _reply_in(outputs: Any) -> Any:
    """A model's reply, where the call was of a bare model."""
    if not isinstance(outputs, LLMResult):
        return outputs
    first = outputs.generations[0][0]
    return getattr(first, "message", first.text)


def run_to_grade(live: Run, ending: Ending) -> Run:
    """The call as a chain with its steps. A bare model, tool or retriever is its one step."""
    trace = trace_of_runs(vars(live), runs_in(live))
    metadata = ((live.extra or {}).get("metadata") or {}) | ending.metadata
    for name in _MODEL_METADATA:
        metadata.pop(name, None)
    run = Run(
        id=live.id,
        trace_id=live.trace_id,
        name=live.name,
        run_type="chain",
        start_time=live.start_time,
        tags=list(live.tags or ()),
        end_time=ending.time,
        inputs=ending.inputs,
        outputs=ending.outputs,
        error=ending.error,
        extra={"metadata": metadata},
    )
    if live.run_type == "chain":
        run.child_runs = list(live.child_runs or ())
    else:
        run.child_runs = child_runs(trace, run.id, run.start_time)
    if (usage := trace.usage()) and not usage.unreported:
        run.prompt_tokens = usage.input_tokens
        run.completion_tokens = usage.output_tokens
        run.total_tokens = usage.input_tokens + usage.output_tokens
    return run


def runs_to_upload(root: Run, project_id: UUID) -> list[Json]:
    """The call as a trace of its own, even if it was part of a larger one that was not sent."""
    uploaded: dict[UUID, Json] = {}
    for run in runs_in(root):
        parent = uploaded.get(run["parent_run_id"])
        extra = run.get("extra") or {}
        uploaded[run["id"]] = {
            **{name: run[name] for name in _UPLOADED if run.get(name) is not None},
            "tags": run.get("tags") or [],
            # LangChain's tracer keeps its own notes under names with underscores in front.
            "extra": {name: value for name, value in extra.items() if not name.startswith("_")},
            "session_id": project_id,
            "trace_id": root.id,
            "parent_run_id": parent["id"] if parent else None,
            "dotted_order": dotted_order(run["id"], run["start_time"], parent),
        }
    return list(uploaded.values())
