"""Recording the application's steps, in memory and for one row at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from langsmith import RunTree, get_current_run_tree
from langsmith.schemas import Run

from langchain_customeval._support.compat.langchain import (
    context_tracer,
    enclosing_run_id,
    tool_handled_an_error,
)
from langchain_customeval._support.compat.langsmith import (
    hear_traceables,
    listening_root,
    tracing_mode,
)
from langchain_customeval._support.copying import container_copy
from langchain_customeval.traces.runs import (
    JUDGE_MARK,
    handled_error_text,
    is_judge_run,
    runs_in,
    seconds_since_epoch,
    trace_in_order,
)
from langchain_customeval.traces.trace import KINDS, Trace

MAX_STEPS = 50_000
"""An agent that loops for ever must not fill the memory."""


class Recorder(BaseCallbackHandler):
    """Keeps each run in LangSmith's shape, without the cost of LangChain's tracers."""

    run_inline = True
    # What code that looks at the context's tracer expects of one.
    client = None
    project_name = None

    def __init__(self) -> None:
        self._runs: dict[UUID, dict[str, Any]] = {}
        self._traceables: list[RunTree] = []
        self._overflowed = False
        self._redirected_to: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        """Record what runs in this context, inside `hearing_traceables`."""
        self._tokens: list[Any] = [
            current_recorder.set(self),
            # As the context's tracer, it keeps LangChain from adding its own in the "local" mode.
            context_tracer.set(self),  # type: ignore[arg-type]
            tracing_mode.set("local"),
        ]
        return self

    def __exit__(self, *_: object) -> None:
        for token in self._tokens:
            token.var.reset(token)
        self._tokens = []

    def trace(self) -> Trace:
        """The steps so far. After a timeout, the application may still be adding more."""
        if not self._runs:
            return Trace()
        for run in list(self._traceables):
            self._runs[run.id].update(
                outputs=run.outputs, error=run.error, end_time=run.end_time, extra=run.extra
            )
        trace = trace_in_order(list(self._runs.values()))
        return Trace(trace.steps, KINDS) if self._overflowed else trace

    def current_step_id(self) -> UUID | None:
        """The step that the calling code is inside."""
        return self._parent_id(enclosing_run_id())

    def merge(self, other: "Recorder", parent_id: UUID | None) -> None:
        """Take the steps of a finished task, below the step that submitted it."""
        for run_id, run in list(other._runs.items()):
            if run["parent_run_id"] not in self._runs:
                run["parent_run_id"] = parent_id
            # A task that was passed the row's config reported to both recorders.
            self._runs.setdefault(run_id, run)
        self._traceables += other._traceables
        self._overflowed |= other._overflowed

    def forget(self, run_ids: Sequence[UUID]) -> None:
        """Drop these steps and all below them. They were a false start of ours."""
        dropped = set(run_ids)
        for run_id, run in list(self._runs.items()):  # in which a parent precedes its children
            if run_id in dropped or run["parent_run_id"] in dropped:
                dropped.add(run_id)
                del self._runs[run_id]
        self._traceables = [run for run in self._traceables if run.id not in dropped]

    def redirect(self, on_step: Callable[[], None]) -> None:
        """From now on, call `on_step` when a step starts, and keep nothing of the step."""
        self._redirected_to = on_step

    def adopt(self, root: Run) -> None:
        """Take the `@traceable` runs of a tree that a guard or a live scorer built for itself."""
        for run in runs_in(root):
            if not is_judge_run(run):
                self._runs.setdefault(run["id"], dict(run))

    def _start(self, run_type: str, serialized: Any, inputs: Any, details: dict[str, Any]) -> bool:
        """Returns whether the run is kept."""
        if (details.get("metadata") or {}).get(JUDGE_MARK):
            return False
        if self._redirected_to is not None:
            self._redirected_to()
            return False
        if len(self._runs) >= MAX_STEPS:
            self._overflowed = True
            return False
        self._runs[details["run_id"]] = {
            "id": details["run_id"],
            "parent_run_id": self._parent_id(details.get("parent_run_id")),
            "run_type": run_type,
            "name": details.get("name") or _name_in(serialized or {}),
            "start_time": time.time(),
            "inputs": container_copy(inputs),
            "extra": details,
        }
        return True

    def _parent_id(self, runnable_id: UUID | None) -> UUID | None:
        """The later of the enclosing Runnable and `@traceable`. Each knows only its own."""
        traceable = get_current_run_tree() if self._traceables else None
        if traceable is None:
            return runnable_id
        known = [run_id for run_id in (runnable_id, traceable.id) if run_id in self._runs]
        return max(known, key=self._start_time, default=None)

    def _start_time(self, run_id: Any) -> float:
        # An adopted run has a datetime.
        return seconds_since_epoch(self._runs[run_id]["start_time"]) or 0.0

    def _end(self, run_id: UUID, outputs: Any) -> None:
        if run := self._runs.get(run_id):
            run["outputs"] = container_copy(outputs)
            run["end_time"] = time.time()

    def on_traceable(self, run: RunTree) -> None:
        """A `@traceable` function has started. Its outputs are read when the row ends."""
        details = {"run_id": run.id, "parent_run_id": enclosing_run_id(), "name": run.name}
        if self._start(run.run_type, None, run.inputs, details):
            self._traceables.append(run)

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        self._start("chain", serialized, {"input": inputs}, details)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        # A stream's input is only whole at its end.
        if details.get("inputs") is not None and (run := self._runs.get(run_id)):
            run["inputs"] = {"input": container_copy(details["inputs"])}
        self._end(run_id, {"output": outputs})

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        self._start("llm", serialized, {"messages": messages}, details)

    def on_llm_start(self, serialized: Any, prompts: Any, **details: Any) -> None:
        self._start("llm", serialized, {"prompts": prompts}, details)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        choices = response.generations[0] if response.generations else []
        first = [vars(generation) for generation in choices[:1]]
        self._end(run_id, {"generations": first, "llm_output": response.llm_output})

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        arguments = details.get("inputs")
        inputs = arguments if isinstance(arguments, dict) else {"input": input_str}
        self._start("tool", serialized, inputs, details)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, {"output": output})
        run = self._runs.get(run_id)
        # A ToolMessage has a status of its own.
        if run and not isinstance(output, ToolMessage) and tool_handled_an_error():
            run["error"] = handled_error_text(output)

    def on_retriever_start(self, serialized: Any, query: str, **details: Any) -> None:
        self._start("retriever", serialized, {"query": query}, details)

    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, {"documents": documents})

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if run := self._runs.get(run_id):
            run["error"] = repr(error)
            run["end_time"] = time.time()

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error


def _name_in(serialized: dict[str, Any]) -> Any:
    """A serialised object's own name, or else its class's."""
    return serialized.get("name") or serialized.get("id", ["step"])[-1]


current_recorder: ContextVar[Recorder | None] = ContextVar("customeval_recorder", default=None)
"""LangChain adds it to the callbacks of every run, also where the application sets a tracer."""
register_configure_hook(current_recorder, inheritable=True)


def _report(run: RunTree) -> None:
    if recorder := current_recorder.get():
        recorder.on_traceable(run)


@contextmanager
def hearing_traceables() -> Iterator[None]:
    """Have `@traceable` calls in this block go to the `current_recorder`, and nowhere else."""
    root = listening_root(_report)  # LangSmith holds it weakly
    token = current_recorder.set(None)  # an application may itself call `evaluate`
    try:
        with hear_traceables(root):
            yield
    finally:
        current_recorder.reset(token)
