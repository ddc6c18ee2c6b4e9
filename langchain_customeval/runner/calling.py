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
from langchain_customeval._support.threads import in_thread, is_async
from langchain_customeval.core.resources import current_resources, resources_variable
from langchain_customeval.failures import InputError
from langchain_customeval.messages.streams import join_stream
from langchain_customeval.runner.options import ApplicationLike
from langchain_customeval.runner.sync_first import invoke_sync_first

InThread = Callable[..., Awaitable[Any]]


def parameter_names(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a builtin
        return []


@dataclass
class Target:
    """A function, sync or async, or a Runnable."""

    callee: ApplicationLike
    _is_async: bool = field(init=False)
    _takes_resources: bool = field(init=False)

    def __post_init__(self) -> None:
        callee: object = self.callee
        if not (callable(callee) or isinstance(callee, Runnable)):
            raise InputError(
                f"The application must be a function, a Runnable or None, not "
                f"{type(callee).__name__}."
            )
        if isinstance(callee, Runnable):
            self._is_async = has_async_only_step(callee)
            self._takes_resources = False
        else:
            self._is_async = is_async(callee)
            self._takes_resources = "resources" in parameter_names(callee)[1:]

    async def call(
        self,
        value: Any,
        settings: Mapping[str, Any],
        keywords: Mapping[str, Any],
        *,
        on_callers_loop: bool,
        run: InThread = in_thread,
    ) -> Any:
        """Call it with one value.

        Args:
            settings: What a Runnable gets as `configurable`.
            keywords: A function's further arguments.
            on_callers_loop: Whether this is the user's event loop, where their clients live.
            run: Makes a blocking call on a thread.
        """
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
            return join_stream([container_copy(chunk) async for chunk in output])
        if isinstance(output, Iterator):
            return join_stream(await run(list, map(container_copy, output)))
        return output


def _config(settings: Mapping[str, Any]) -> RunnableConfig:
    resources = resources_variable.get()
    if resources is ABSENT:
        return {"configurable": dict(settings)}
    return {"configurable": {**settings, "resources": resources}}
