"""Calling a user's function or Runnable once, and waiting for all of its output."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_customeval._support.compat.langchain import has_async_only_step
from langchain_customeval._support.copying import container_copy
from langchain_customeval._support.records import ABSENT
from langchain_customeval._support.signatures import signature_of
from langchain_customeval._support.threads import in_thread, is_async
from langchain_customeval.core.resources import current_resources, note_use, resources_variable
from langchain_customeval.core.sync_first import invoke_sync_first
from langchain_customeval.failures import InputError
from langchain_customeval.messages.graphs import first_version
from langchain_customeval.messages.streams import join_stream
from langchain_customeval.runner.graphs import graph_in, run_graph
from langchain_customeval.runner.options import ApplicationLike
from langchain_customeval.runner.reviewer import Review
from langchain_customeval.traces.building import build_trace
from langchain_customeval.traces.callbacks import current_recorder, recording
from langchain_customeval.traces.evidence import streamed_state

InThread = Callable[..., Awaitable[Any]]


def parameter_names(function: Callable[..., Any]) -> list[str]:
    try:
        return list(signature_of(function).parameters)
    except ValueError:  # a builtin
        return []


@dataclass
class Target:
    """A function, sync or async, or a Runnable."""

    callee: ApplicationLike
    _graph: Any = field(init=False)
    _is_async: bool = field(init=False)
    _takes_resources: bool = field(init=False)

    def __post_init__(self) -> None:
        callee: object = self.callee
        if not (callable(callee) or isinstance(callee, Runnable)):
            raise InputError(
                f"The application must be a function, a Runnable or None, not "
                f"{type(callee).__name__}."
            )
        self._graph = graph_in(self.callee)
        if isinstance(callee, Runnable):
            self._is_async = has_async_only_step(callee)
            self._takes_resources = False
        else:
            self._is_async = is_async(callee)
            self._takes_resources = "resources" in parameter_names(callee)[1:]

    def call(
        self,
        value: Any,
        settings: Mapping[str, Any],
        keywords: Mapping[str, Any],
        *,
        on_callers_loop: bool,
        run: InThread = in_thread,
        review: Review | None = None,
    ) -> Awaitable[Any]:
        """Call it with one value.

        Args:
            settings: What a Runnable gets as `configurable`.
            keywords: A function's further arguments.
            on_callers_loop: Whether this is the user's event loop, where their clients live.
            run: Makes a blocking call on a thread.
            review: Answers a graph's interrupts.
        """
        if self._graph is None:
            return self._call_once(settings, keywords, on_callers_loop, run, value)
        invoke = partial(self._call_once, settings, keywords, on_callers_loop, run)
        return self._call_graph(invoke, value, settings["thread_id"], review)

    async def _call_graph(
        self,
        invoke: Callable[[Any], Awaitable[Any]],
        value: Any,
        thread: str,
        review: Review | None,
    ) -> Any:
        with recording() as recorder:
            return await run_graph(self._graph, invoke, value, thread, recorder, review)

    async def _call_once(
        self,
        settings: Mapping[str, Any],
        keywords: Mapping[str, Any],
        on_callers_loop: bool,
        run: InThread,
        value: Any,
    ) -> Any:
        recorder = current_recorder()
        earlier = len(recorder.reports) if recorder else 0
        callee = self.callee
        if isinstance(callee, Runnable):
            config = _config(settings)
            if on_callers_loop or self._is_async:
                output = await callee.ainvoke(value, config)
            else:
                output = await invoke_sync_first(callee, value, config, run)
        else:
            if self._takes_resources:
                keywords = {**keywords, "resources": current_resources()}
            if keywords:
                callee = partial(callee, **keywords)
            output = callee(value) if self._is_async else await run(callee, value)
        if isinstance(output, str | dict):  # the usual outputs, which skip the slow checks below
            return output
        if inspect.isawaitable(output):
            output = await output
        # Each chunk is copied, as a stream may yield the same dict again with changes.
        if isinstance(output, AsyncIterator):
            chunks = [container_copy(chunk) async for chunk in output]
        elif isinstance(output, Iterator):
            chunks = await run(list, map(container_copy, output))
        elif isinstance(output, list):  # perhaps a stream that the application collected
            chunks = output
        else:
            return first_version(output)
        steps = build_trace(recorder.since(earlier)).steps if recorder else []
        state = streamed_state(chunks, steps)
        return join_stream(chunks) if state is chunks and chunks is not output else state


def _config(settings: Mapping[str, Any]) -> RunnableConfig:
    resources = resources_variable.get()
    if resources is ABSENT:
        return {"configurable": dict(settings)}
    note_use()
    return {"configurable": {**settings, "resources": resources}}
