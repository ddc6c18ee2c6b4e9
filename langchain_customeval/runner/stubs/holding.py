"""Holding a run's stubs in place, for the whole process, so that no thread gets past them."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook

from langchain_customeval._support.compat.langchain import enclosing_run_id, running_tool
from langchain_customeval._support.threads import is_idle_worker, started_since
from langchain_customeval.core.row import Row
from langchain_customeval.runner.replay.baseline import Earlier
from langchain_customeval.runner.stubs.guards import Guard
from langchain_customeval.runner.stubs.real_tool import RealTool
from langchain_customeval.runner.stubs.stub import Call, RowCalls, Stub, Target, key_of
from langchain_customeval.traces.callbacks import Recorder, listening_recorder
from langchain_customeval.traces.strays import note_stray
from langchain_customeval.traces.trace import Step


class Hold:
    """The stubs of one run."""

    def __init__(self, stubs: Sequence[Stub]) -> None:
        self.stubs = {key_of(stub.tool): stub for stub in stubs}
        self.stray_calls = RowCalls()

    def begin_row(self, recorder: Recorder, row: Row, earlier: Earlier | None) -> RowCalls:
        """The calls that this recorder hears are that row's."""
        calls = RowCalls(row, earlier)
        _rows[recorder] = self, calls
        return calls


_lock = threading.RLock()
_open_holds: list[Hold] = []
_guards: dict[int, Guard] = {}
_calls_under_way: dict[UUID, str] = {}
"""The names of the stubbed tools that have started, whose guards must stay until they end."""
_rows: WeakKeyDictionary[Recorder, tuple[Hold, RowCalls]] = WeakKeyDictionary()
_left_running: WeakKeyDictionary[threading.Thread, set[Hashable]] = WeakKeyDictionary()
"""The threads that outlived a run, and the tools that it had stubbed."""


@contextmanager
def holding(stubs: Sequence[Stub]) -> Iterator[Hold]:
    """After the block the tools are themselves, but refuse the work that it left running."""
    _watch_tools()
    hold = Hold(stubs)
    threads = set(threading.enumerate())
    try:
        with _lock:
            _open_holds.append(hold)
            for stub in stubs:
                _guard(stub.tool)
        yield hold
    finally:
        with _lock:
            for thread in started_since(threads):
                if not is_idle_worker(thread):
                    _left_running.setdefault(thread, set()).update(hold.stubs)
            _open_holds.remove(hold)
            _remove_idle_guards()


def _guard(target: Target) -> None:
    if id(target) not in _guards:
        _guards[id(target)] = Guard(target, partial(_answer, target))


def _remove_idle_guards() -> None:
    needed = {key for hold in _open_holds for key in hold.stubs} | {*_calls_under_way.values()}
    for guard in list(_guards.values()):
        if key_of(guard.target) not in needed:
            _guards.pop(id(guard.target)).remove()


def _hold_of(key: Hashable, recorder: Recorder | None) -> Hold | None:
    """The run whose stub answers this caller. None where the real tool may run.

    Raises:
        RuntimeError: If the caller is left over from a run that stubbed the tool.
    """
    own = _rows[recorder][0] if recorder is not None and recorder in _rows else None
    with _lock:
        holds = [hold for hold in _open_holds if key in hold.stubs]
    if holds:
        return own if own in holds else holds[-1]
    is_in_a_later_row = recorder is not None and recorder.is_open
    is_left_running = key in _left_running.get(threading.current_thread(), ())
    if (own and key in own.stubs) or (is_left_running and not is_in_a_later_row):
        raise RuntimeError(
            "The tool was not run: this thread or task is left over from an evaluation that "
            "stubbed it. Call it from a new one."
        )
    return None


def _answer(target: Target, real: RealTool) -> Any:
    recorder = listening_recorder()
    key = key_of(target)
    if (hold := _hold_of(key, recorder)) is None:  # a copy of the tool that kept its guard
        return real.invoke()
    stub = hold.stubs[key]
    if recorder is None or not recorder.is_open:
        return stub._answer(Call(real, hold.stray_calls, None))
    if step := _step_of(target, real, recorder):
        step.stubbed = True
    elif isinstance(key, str):  # Its function was called directly, which leaves no step.
        note_stray("tool", key)
    own, calls = _rows.get(recorder, (None, hold.stray_calls))
    return stub._answer(Call(real, calls if own is hold else hold.stray_calls, step))


def _step_of(target: Target, real: RealTool, recorder: Recorder) -> Step | None:
    if isinstance(target, BaseTool):
        report = recorder.reports.get(str(enclosing_run_id()))
        is_own = report and (report.step.kind, report.step.name) == ("tool", target.name)
        return report.step if report and is_own else None
    # A retriever's code is not told of its step, which is the last to start with its query.
    wanted = "retriever", "pending", None, next(iter(real._arguments.values()), None)
    steps = (report.step for report in reversed(recorder.since(0)))
    return next(
        (one for one in steps if (one.kind, one.status, one.stubbed, one.inputs) == wanted), None
    )


class _ToolWatch(BaseCallbackHandler):
    """Guards each tool of a stubbed name as it starts: a copy, a new one, or a worker's own."""

    run_inline = True
    raise_error = True
    ignore_chain = ignore_llm = ignore_chat_model = ignore_retriever = True

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **_: Any) -> None:
        name = (serialized or {}).get("name")
        with _lock:
            if _hold_of(name, listening_recorder()) is None:
                return
            tool = running_tool()
            if tool is None or tool.name != name:
                raise RuntimeError(f"{name} was not run: it is stubbed, and is no LangChain tool.")
            _guard(tool)
            _calls_under_way[run_id] = name

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        with _lock:
            if _calls_under_way.pop(run_id, None) and not _open_holds:
                _remove_idle_guards()

    on_tool_error = on_tool_end  # type: ignore[assignment]


@cache
def _watch_tools() -> None:
    """LangChain reads the variable's default on every thread."""
    watch = _ToolWatch()
    register_configure_hook(ContextVar("customeval_tools", default=watch), inheritable=False)
