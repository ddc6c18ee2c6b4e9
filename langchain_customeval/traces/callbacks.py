"""Recording the application's steps through LangChain's callbacks, for one row at a time."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, Token
from functools import cache
from typing import Any, Protocol, Self
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables.config import merge_configs
from langchain_core.tracers.context import register_configure_hook
from langsmith import RunTree, get_current_run_tree
from langsmith.schemas import Run

from langchain_customeval._support.compat.langchain import (
    asks_for_structured_output,
    context_tracer,
    enclosing_run_id,
    inherited_config,
    inherited_handlers,
    is_from_cache,
    tool_handled_an_error,
)
from langchain_customeval._support.compat.langgraph import hear_graph_events, is_graph_error
from langchain_customeval._support.compat.langsmith import (
    hear_traceables,
    listening_root,
    tracing_mode,
)
from langchain_customeval._support.copying import container_copy
from langchain_customeval.failures import error_line
from langchain_customeval.messages.calls import offered_tools
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.usage import read_tokens
from langchain_customeval.traces.building import build_trace
from langchain_customeval.traces.reported import (
    JUDGE_MARK,
    Reported,
    is_node,
    messages_in,
    take_outputs,
    take_tool_error,
)
from langchain_customeval.traces.runs import is_judge_run, report_of, runs_in
from langchain_customeval.traces.strays import Place, StrayWatch, note_stray, open_watches
from langchain_customeval.traces.trace import KINDS, Kind, Step, Trace

MAX_STEPS = 50_000
"""An agent that loops for ever must not fill the memory."""


class _Listener(BaseCallbackHandler):
    """Hears steps start. Those that it does not keep are strays."""

    run_inline = True

    def _start(self, kind: Kind, name: str, inputs: Any, details: dict[str, Any]) -> None:
        self._stray(kind, name)

    def _stray(self, kind: Kind, name: str) -> None:
        note_stray(kind, name)

    def _hear(self, kind: Kind, serialized: Any, inputs: Any, details: dict[str, Any]) -> None:
        if (details.get("metadata") or {}).get(JUDGE_MARK):
            return
        about = serialized or {}
        own_name = about.get("name") or about.get("id", ["step"])[-1]
        name = own_name if kind == "tool" else details.get("name") or own_name
        self._start(kind, name, inputs, details)

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        self._hear("chain", serialized, inputs, details)

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        self._hear("model", serialized, messages[0], details)

    def on_llm_start(self, serialized: Any, prompts: Any, **details: Any) -> None:
        self._hear("model", serialized, prompts[0], details)

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        arguments = details.get("inputs")
        inputs = arguments if isinstance(arguments, dict) else {"input": input_str}
        self._hear("tool", serialized, inputs, details)

    def on_retriever_start(self, serialized: Any, query: str, **details: Any) -> None:
        self._hear("retriever", serialized, query, details)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        """A stray model's request for a call counts as a row's own would."""
        for reply in messages_in(_first_reply(response)) or ():
            for call in calls_of(reply):
                self._stray("tool", call.name)


class _Bystander(_Listener):
    """The listener of every context that has no other. It hears nothing while no run is open."""

    @property
    def ignore_chain(self) -> bool:
        return not open_watches

    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_chain


def _first_reply(response: LLMResult) -> Any:
    choices = response.generations[0] if response.generations else []
    return getattr(choices[0], "message", choices[0].text) if choices else None


class OtherSteps(Protocol):
    """A row's steps from a further source, which may have some of the same ones."""

    def trace(self, of_callbacks: Sequence[Reported]) -> Trace: ...


class Recorder(_Listener):
    """Keeps the steps that start inside its block, without the cost of LangChain's tracers.

    A task keeps its context after the block, and its steps are then strays.

    Args:
        watch: The run's watch for strays, in which `row` is this row's number.
        is_private: Whether the steps are traced nowhere else. That needs `hearing_traceables`.
    """

    # What code that looks at the context's tracer expects of one.
    client = None
    project_name = None
    has_cached_reply = False
    spans: OtherSteps | None = None

    def __init__(
        self, watch: StrayWatch | None = None, row: int | None = None, *, is_private: bool = True
    ) -> None:
        self.reports: dict[str | None, Reported] = {}
        self._watch = watch
        self._row = row
        self._is_private = is_private
        self._traceables: tuple[()] | list[RunTree] = ()
        self._tokens: tuple[Token[Any], ...] = ()
        self._overflowed = False

    def __enter__(self) -> Self:
        # LangGraph tells of a static interrupt only to the handlers in a config.
        config: Any = {"callbacks": [self]}
        if outer := inherited_config.get():
            config = merge_configs(outer, config)
        self._tokens = (listener.set(self), inherited_config.set(config))
        if self._is_private:
            # As the context's tracer, it keeps LangChain from adding its own in the "local" mode.
            self._tokens += (context_tracer.set(self), tracing_mode.set("local"))  # type: ignore[arg-type]
        return self

    def __exit__(self, *_: object) -> None:
        for token in self._tokens:
            token.var.reset(token)
        self._tokens = ()

    @property
    def is_open(self) -> bool:
        return bool(self._tokens)

    @property
    def places(self) -> list[Place]:
        """Its row, unless it listens outside a run."""
        return [] if self._watch is None or self._row is None else [(self._watch, self._row)]

    def enclosing_id(self) -> str | None:
        """The step that the caller is in."""
        return self._parent_id(enclosing_run_id()) if self.reports else None

    def trace(self) -> Trace:
        """The steps, once the block has ended. One that is still running stays pending."""
        if not (self.reports or self.spans):
            return Trace()
        reports = dict(self.reports)
        for run in self._traceables:
            started = reports[str(run.id)]
            ended = report_of({**vars(run), "inputs": started.step.inputs})
            ended.parent_id = started.parent_id
            reports[ended.step.id] = ended
        steps = list(reports.values())
        trace = self.spans.trace(steps) if self.spans else build_trace(steps)
        trace.omitted = KINDS if self._overflowed else frozenset()
        return trace

    def since(self, count: int) -> list[Reported]:
        """The steps that started after the first `count`."""
        return list(self.reports.values())[count:]  # at once, as a thread may add one

    def forget(self, run_ids: Sequence[UUID]) -> None:
        """Drop these steps and all below them. They were a false start of ours."""
        dropped: set[str | None] = set(map(str, run_ids))
        for step_id, report in list(self.reports.items()):  # A parent precedes its children.
            if step_id in dropped or report.parent_id in dropped:
                dropped.add(step_id)
                del self.reports[step_id]
        self._traceables = [run for run in self._traceables if str(run.id) not in dropped]

    def adopt(self, root: Run, *, with_root: bool = True) -> None:
        """Take the `@traceable` runs of a tree that a tracer built."""
        for run in list(runs_in(root))[0 if with_root else 1 :]:
            if not is_judge_run(run) and str(run["id"]) not in self.reports:
                self.reports[str(run["id"])] = report_of(run)

    def add_remote_run(self, name: str, inputs: Any, thread: str) -> Reported:
        """Note the call of a graph that ran elsewhere, for the sake of its pauses."""
        now = time.time()
        step = Step("chain", name, inputs, start=now, end=now, id=str(uuid4()))
        self.reports[step.id] = Reported(step, None, thread, is_remote_graph=True)
        return self.reports[step.id]

    def _stray(self, kind: Kind, name: str) -> None:
        note_stray(kind, name, self.places)

    def _start(self, kind: Kind, name: str, inputs: Any, details: dict[str, Any]) -> None:
        if not self._tokens:
            self._stray(kind, name)
            return
        if len(self.reports) >= MAX_STEPS:
            self._overflowed = True
            return
        metadata = details.get("metadata") or {}
        step = Step(kind, name, container_copy(inputs), start=time.time(), status="pending")
        step.id = str(details["run_id"])
        report = Reported(step, self._parent_id(details.get("parent_run_id")))
        report.thread = metadata.get("thread_id")
        if kind == "chain":
            hear_graph_events(self)
            report.is_node = is_node(details.get("tags"))
        elif kind == "tool":
            step.call_id = details.get("tool_call_id")
        elif kind == "model":
            step.model = metadata.get("ls_model_name")
            step.structured = asks_for_structured_output(details)
            step.tools = offered_tools(details.get("invocation_params") or {}) or None
        self.reports[step.id] = report

    def _parent_id(self, runnable_id: UUID | None) -> str | None:
        """The later of the enclosing Runnable and `@traceable`. Each knows only its own."""
        traceable = get_current_run_tree() if self._traceables else None
        if traceable is None:
            return None if runnable_id is None else str(runnable_id)
        known = [self.reports.get(str(run_id)) for run_id in (runnable_id, traceable.id)]
        steps = [report.step for report in known if report]
        return max(steps, key=lambda step: step.start or 0).id if steps else None

    def _end(self, run_id: UUID) -> Reported | None:
        report = self.reports.get(str(run_id)) if self._tokens else None
        if report:
            report.step.end = time.time()
        return report

    def on_traceable(self, run: RunTree) -> None:
        """A `@traceable` function has started. Its run is read when the row ends."""
        kind: Any = {"llm": "model"}.get(run.run_type, run.run_type)
        details = {"run_id": run.id, "parent_run_id": enclosing_run_id()}
        self._start(kind if kind in KINDS else "chain", run.name, run.inputs, details)
        if str(run.id) in self.reports:
            self._traceables = self._traceables or []
            self._traceables.append(run)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if report := self._end(run_id):
            if details.get("inputs") is not None:  # A stream's input is only whole at its end.
                report.step.inputs = container_copy(details["inputs"])
            take_outputs(report.step, container_copy(outputs))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if report := self._end(run_id):
            reply = _first_reply(response)
            self.has_cached_reply = self.has_cached_reply or is_from_cache(reply)
            if isinstance(reply, str):
                report.step.usage = read_tokens((response.llm_output or {}).get("token_usage"))
            take_outputs(report.step, reply)
        elif not self._tokens:
            super().on_llm_end(response, run_id=run_id)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if report := self._end(run_id):
            # A ToolMessage has a status of its own.
            if not isinstance(output, ToolMessage) and tool_handled_an_error():
                take_tool_error(report.step, output)
            else:
                take_outputs(report.step, container_copy(output))

    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **_: Any) -> None:
        self.on_chain_end(documents, run_id=run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if (report := self._end(run_id)) is None:
            return
        if is_graph_error(error, "GraphInterrupt"):
            report.interrupts = {one.id: one.value for one in (error.args or [()])[0]}
        elif is_graph_error(error, "ParentCommand"):  # a hand-over to another agent
            report.step.status = "done"
        else:
            report.step.fail(error_line(repr(error)))

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def on_interrupt(self, event: Any) -> None:
        """LangGraph says that a graph has paused."""
        if self._tokens and (report := self.reports.get(str(event.run_id))):
            report.step.kind = "agent"  # even if it paused before its first node
            report.interrupts = {one.id: one.value for one in event.interrupts}


BYSTANDER = _Bystander()
listener: ContextVar[_Listener | None] = ContextVar("customeval_listener", default=BYSTANDER)
"""LangChain gives it every step that has no listener yet. The default is there on every thread."""
register_configure_hook(listener, inheritable=True, handle_class=_Listener)


def current_recorder() -> Recorder | None:
    found = listener.get()
    return found if isinstance(found, Recorder) else None


def listening_recorder() -> Recorder | None:
    """Inside a step: also one that a thread without the row's context was given in a config."""
    given = (handler for handler in inherited_handlers() if isinstance(handler, Recorder))
    return next(given, None) or current_recorder()


def recording() -> AbstractContextManager[Recorder]:
    """The row's recorder or, outside `evaluate`, one that listens beside any tracer."""
    found = current_recorder()
    return nullcontext(found) if found else Recorder(is_private=False)


@cache
def _traceables_root() -> RunTree:
    """LangSmith holds it weakly, and a task that outlives its run may serve the next."""

    def report(run: RunTree) -> None:
        if recorder := current_recorder():
            recorder.on_traceable(run)

    return listening_root(report)


@contextmanager
def hearing_traceables() -> Iterator[None]:
    """Have `@traceable` calls in this block go to a `Recorder` inside it, and nowhere else.

    Outside a recorder, the block's steps are the runner's own, and are no strays.
    """
    token = listener.set(None)
    try:
        with hear_traceables(_traceables_root()):
            yield
    finally:
        listener.reset(token)
