"""Sending a request to a model now, at its endpoint's pace and with retries."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_customeval._support.compat.langchain import has_async_only_step
from langchain_customeval._support.loops import on_shared_loop
from langchain_customeval.core.sync_first import invoke_sync_first
from langchain_customeval.failures import EvaluationError
from langchain_customeval.llm.errors import classify
from langchain_customeval.llm.line import line_at
from langchain_customeval.llm.model import Model
from langchain_customeval.llm.pace import SERVER_ATTEMPTS, pace_of, send_with_retries
from langchain_customeval.llm.request import Answered, Request, read_output
from langchain_customeval.llm.scope import current_scope
from langchain_customeval.traces.callbacks import listener
from langchain_customeval.traces.reported import JUDGE_MARK

T = TypeVar("T")
_MOST_COPIES = 64  # A budget's last requests each have a token limit of their own.


class LiveTransport:
    """Calls a copy of the model that has the request's settings.

    Args:
        timeout: Seconds for one attempt, from when its turn has come.
        requests_per_second: A known limit. Without it the pace adapts to 429 replies.
    """

    is_batch = False

    def __init__(self, model: Model, timeout: float, requests_per_second: float | None) -> None:
        self._model = model
        self._timeout = timeout
        self._requests_per_second = requests_per_second
        self._prepared: dict[Hashable, Runnable[Any, Any]] = {}

    async def with_retries(self, attempt: Callable[[], Awaitable[T]]) -> T:
        ceiling = self._requests_per_second
        if ceiling is not None:
            ceiling *= current_scope().rate_share
        return await send_with_retries(
            attempt,
            pace_of(self._model.endpoint),
            ceiling,
            1 if self._model.first.retries_itself else SERVER_ATTEMPTS,
        )

    async def sent_earlier(self, request: Request) -> None:
        """A live reply outlasts its process only in the cache."""

    async def send(self, request: Request) -> Answered:
        """One attempt."""
        if self._model.uses_openai:  # whose async client belongs to the shared loop
            output = await on_shared_loop(self._invoke(request))
        else:
            output = await self._invoke(request)
        forced_tool = self._model.first.forced_tool
        return read_output(output, forced_tool, expects_finish=self._model.expects_finish)

    async def _invoke(self, request: Request) -> Any:
        config: RunnableConfig = {"metadata": {JUDGE_MARK: True}}
        token = listener.set(None)  # The spans of a judge inside the application are no steps.
        try:
            llm = self._prepared_for(request)
            async with line_at(self._model.endpoint).turn(self._timeout):
                if self._model.is_async or has_async_only_step(llm):
                    return await llm.ainvoke(request.prompt, config)
                return await invoke_sync_first(llm, request.prompt, config)
        except EvaluationError:
            raise
        except Exception as error:
            raise classify(error) from None
        finally:
            listener.reset(token)

    def _prepared_for(self, request: Request) -> Runnable[Any, Any]:
        loop = asyncio.get_running_loop() if self._model.uses_openai else None
        key = (loop, request.settings)
        if (llm := self._prepared.get(key)) is None:
            if len(self._prepared) >= _MOST_COPIES:
                self._prepared.clear()
            llm = self._model.prepared(request, self._timeout)
            self._prepared[key] = llm
        return llm
