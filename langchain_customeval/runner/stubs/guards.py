"""Putting a guard in place of a tool's own code, and that code back.

Only the object is changed, and not its class. A guard has the signature of the code that it stands
for, so LangChain shows a model the same schema and injects the same arguments.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, StructuredTool, Tool

from langchain_customeval._support.compat.langchain import injected_names
from langchain_customeval._support.loops import run_sync
from langchain_customeval._support.records import ABSENT
from langchain_customeval._support.threads import in_thread
from langchain_customeval.runner.calling import parameter_names
from langchain_customeval.runner.stubs.real_tool import RealTool
from langchain_customeval.runner.stubs.stub import Target

Answer = Callable[[RealTool], Any]
Function = Callable[..., Any]
_answering: ContextVar[tuple["Guard", RealTool] | None] = ContextVar(
    "customeval_stubbed_call", default=None
)


class Guard:
    """Sends each call of one tool to `answer`, until it is removed.

    Args:
        answer: Gives the result. It may block.
    """

    def __init__(self, target: Target, answer: Answer) -> None:
        self.target = target
        self._answer = answer
        self._before: dict[str, Any] = {}
        for name, guarded in zip(_own_code(target), (self._sync, self._async), strict=True):
            if name and (function := getattr(target, name)):
                self._before[name] = vars(target).get(name, ABSENT)
                vars(target)[name] = guarded(function)

    def remove(self) -> None:
        for name, before in self._before.items():
            if before is ABSENT:
                del vars(self.target)[name]
            else:
                vars(self.target)[name] = before

    def _sync(self, function: Function) -> Function:
        @wraps(function)
        def guard(*args: Any, **kwargs: Any) -> Any:
            return self._call(function, args, kwargs, run_sync)

        return guard

    def _async(self, function: Function) -> Function:
        @wraps(function)
        async def guard(*args: Any, **kwargs: Any) -> Any:
            wait = partial(_wait_on, asyncio.get_running_loop())
            return await in_thread(self._call, function, args, kwargs, wait)

        return guard

    def _call(
        self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], wait: Function
    ) -> Any:
        injected = injected_names(self.target, function, kwargs)
        names = [*parameter_names(function), *map(str, range(len(args)))]
        real = RealTool(
            function,
            dict(zip(names, args, strict=False)),
            {name: value for name, value in kwargs.items() if name not in injected},
            {name: kwargs[name] for name in injected},
            wait,
            getattr(self.target, "response_format", None) == "content_and_artifact",
        )
        if self._is_inside_other_form(function):
            return real._as_returned(real.invoke())
        token = _answering.set((self, real))
        try:
            return real._as_returned(self._answer(real))
        finally:
            _answering.reset(token)

    def _is_inside_other_form(self, function: Function) -> bool:
        """Whether a stub asked for the real tool, whose async code now calls its sync code."""
        if (outer := _answering.get()) is None:
            return False
        guard, real = outer
        return guard is self and real._is_called and real._function is not function


def _own_code(target: Target) -> tuple[str, str | None]:
    """The attributes with its sync and its async code. LangChain's async default calls the sync."""
    cls: Any = type(target)
    if isinstance(target, BaseRetriever):
        has_async = cls._aget_relevant_documents is not BaseRetriever._aget_relevant_documents
        return "_get_relevant_documents", "_aget_relevant_documents" if has_async else None
    if any((cls._run, cls._arun) == (base._run, base._arun) for base in (StructuredTool, Tool)):
        return "func", "coroutine"
    return "_run", None if cls._arun is BaseTool._arun else "_arun"


def _wait_on(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run it on the caller's loop, where its clients live, unless that would wait for itself."""
    if asyncio._get_running_loop() is loop:
        return run_sync(coroutine)
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()
