"""Calling the application under test."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from traceback import TracebackException
from typing import Any
from uuid import uuid4

from langchain_core.exceptions import ModelError
from langchain_core.runnables import Runnable

from langchain_customeval._support.copying import container_copy, private_copy
from langchain_customeval._support.secrets import redact
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.fields import BARE_INPUT, FAILURE_OUTPUT
from langchain_customeval.core.row import Row
from langchain_customeval.failures import FATAL_KINDS, ErrorKind, Failure
from langchain_customeval.llm.errors import classify
from langchain_customeval.runner.calling import Target
from langchain_customeval.runner.conversations.converse import Conversation
from langchain_customeval.runner.graphs import resumable
from langchain_customeval.runner.inputs import input_adapter
from langchain_customeval.runner.options import ApplicationLike
from langchain_customeval.runner.reviewer import Reviewer, ReviewError
from langchain_customeval.runner.row_context import RowContext

_MAX_WAIT_SECONDS = 60.0
_PACKAGE = str(Path(__file__).parents[1])


class Application:
    """A function, sync or async, or a Runnable.

    Args:
        alias: The input's own column, which the application also gets as "input".
        reviewer: Answers its interrupts, if it is a graph.
        on_callers_loop: Whether this runs on the user's event loop, where their async clients live.
    """

    def __init__(
        self,
        target: ApplicationLike,
        alias: str | None,
        timeout: float | None,
        reviewer: Reviewer | None,
        *,
        on_callers_loop: bool,
    ) -> None:
        if reviewer and isinstance(target, Conversation):
            target = target.reviewed_by(reviewer)
        elif reviewer:
            target = resumable(target)
        self._target = Target(target)
        self._reviewer = reviewer
        self._alias = alias
        self._timeout = timeout
        self._on_callers_loop = on_callers_loop
        self._running_calls: set[object] = set()
        self._adapt = input_adapter(target, alias) if isinstance(target, Runnable) else None

    async def wait_for_room(self, concurrency: int) -> Failure | None:
        """Wait while twice `concurrency` calls are running, counting those that timed out.

        A thread cannot be stopped, so without this each timeout would add one more call.
        """
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while len(self._running_calls) >= 2 * concurrency:
            if time.monotonic() > deadline:
                return Failure(
                    ErrorKind.TIMEOUT,
                    f"{len(self._running_calls)} calls of the application have not returned since "
                    "their timeout. Give its own requests a timeout, and resume.",
                )
            await asyncio.sleep(0.01)
        return None

    async def _in_thread(self, function: Callable[..., Any], *args: Any) -> Any:
        """`in_thread`, counting the call in `_running_calls` until it really returns."""
        token = object()
        self._running_calls.add(token)

        def call() -> Any:
            try:
                return function(*args)
            finally:
                self._running_calls.discard(token)

        return await in_thread(call)

    async def run(self, context: RowContext) -> Failure | None:
        """Fill in the row's outputs, or its error. Returns a failure that every row would meet."""
        row = context.row
        row.outputs = None
        row.error = None
        row.traceback = None
        fatal = None
        started = time.perf_counter()
        limit = None if self._timeout is None else asyncio.timeout(self._timeout)
        try:
            if limit is None:
                output = await self._call(self._inputs(row), row)
            else:
                async with limit:
                    context.deadline = limit, asyncio.get_running_loop()
                    output = await self._call(self._inputs(row), row)
                if limit.expired():  # it caught its cancellation
                    raise TimeoutError
            # The application may go on to change a list that it returned, such as its history.
            row.outputs = container_copy(output if isinstance(output, dict) else {"output": output})
        except KeyboardInterrupt:
            raise
        except ReviewError as error:
            row.outputs = {FAILURE_OUTPUT: Failure.of(error).to_dict()}
        except BaseException as error:  # sys.exit, or a cancellation of its own, is a crash too
            if _is_cancelled_from_outside(error):
                raise
            if limit and limit.expired():
                row.error = f"TimeoutError: No output after {self._timeout:g} s."
            else:
                row.error = Failure.of(error).message
                row.traceback = _traceback(error)
            if context.outputs_so_far:
                row.outputs = context.outputs_so_far()
            if kind := _fatal_model_error(error):
                fatal = Failure(kind, f"The application's model cannot be used. {row.error}")
        context.deadline = None
        row.latency = time.perf_counter() - started - context.idle_seconds
        return fatal

    def _inputs(self, row: Row) -> dict[str, Any]:
        """A copy, as applications append to the messages that they are given."""
        inputs: dict[str, Any] = private_copy(row.inputs or {})
        if len(inputs) == 1 and self._alias in inputs:
            inputs["input"] = inputs[self._alias]
        if row.context is not None:
            inputs.setdefault("context", private_copy(row.context))
        return inputs

    def _call(self, inputs: dict[str, Any], row: Row) -> Awaitable[Any]:
        callee = self._target.callee
        if isinstance(callee, Conversation):  # played on this loop, so that a timeout ends it
            return callee.play(inputs, on_callers_loop=self._on_callers_loop)
        value = inputs
        settings = {}
        review = None
        if self._reviewer:
            review = self._reviewer.review(inputs, row.metadata)
            value = inputs = self._reviewer.hidden_from(inputs)
        if self._adapt is not None:
            was_bare = row.metadata.get(BARE_INPUT) and len(row.inputs or ()) == 1
            value = next(iter(inputs.values())) if was_bare else self._adapt(inputs)
            # A graph with a checkpointer would otherwise go on with another row's conversation.
            settings["thread_id"] = str(uuid4())
        return self._target.call(
            value,
            settings,
            {},
            on_callers_loop=self._on_callers_loop,
            run=in_thread if self._timeout is None else self._in_thread,
            review=review,
        )


def _traceback(error: BaseException) -> str:
    """Without our own frames, which are the same for every crash."""
    found = TracebackException.from_exception(error, lookup_lines=False)
    found.stack[:] = [frame for frame in found.stack if not frame.filename.startswith(_PACKAGE)]
    return redact("".join(found.format()))


def _is_cancelled_from_outside(error: BaseException) -> bool:
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0


def _fatal_model_error(error: BaseException) -> ErrorKind | None:
    """The kind of a model's error that every row would meet, such as a bad key."""
    # By module name, so that the SDK is not imported for an application that does not use it.
    packages = {cls.__module__.partition(".")[0] for cls in type(error).__mro__}
    is_from_model = isinstance(error, ModelError) or "openai" in packages
    if not is_from_model or not isinstance(error, Exception):
        return None
    kind = classify(error).kind
    return kind if kind in FATAL_KINDS else None
