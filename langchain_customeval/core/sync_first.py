"""Calling a Runnable's sync interface, and noticing a step that turns out to have none.

The sync interface comes first, as the Runnable's async clients may belong to the user's event loop.
"""

import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tracers.context import register_configure_hook

from langchain_customeval._support.threads import in_thread
from langchain_customeval.failures import InputError
from langchain_customeval.traces.callbacks import current_recorder

# How LangChain and LangGraph say that a step is async only.
_NO_SYNC_FORM = re.compile(r"\bsynchronous|\bsync invocation", re.IGNORECASE)


def _lacks_sync_form(error: BaseException) -> bool:
    is_of_kind = isinstance(error, TypeError | NotImplementedError)
    return is_of_kind and bool(_NO_SYNC_FORM.search(str(error)))


class _Attempt(BaseCallbackHandler):
    """What the steps of one sync call did.

    Attributes:
        failed_ids: The steps that raised.
        has_finished_step: Whether any step ran to its end.
        async_only: The error of a step without a sync form, even if the application caught it.
    """

    run_inline = True
    ignore_chat_model = True  # Its start would otherwise be turned into text for `on_llm_start`.

    def __init__(self) -> None:
        self.failed_ids: list[UUID] = []
        self.has_finished_step = False
        self.async_only: BaseException | None = None

    def _on_end(self, *_: Any, **__: Any) -> None:
        self.has_finished_step = True

    def _on_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.failed_ids.append(run_id)
        if _lacks_sync_form(error):
            self.async_only = error

    on_chain_end = on_llm_end = on_tool_end = on_retriever_end = _on_end
    on_chain_error = on_llm_error = on_tool_error = on_retriever_error = _on_error


_attempt: ContextVar[_Attempt | None] = ContextVar("customeval_sync_attempt", default=None)
register_configure_hook(_attempt, inheritable=True)


async def invoke_sync_first(
    runnable: Runnable[Any, Any],
    value: Any,
    config: RunnableConfig,
    run: Callable[..., Awaitable[Any]] = in_thread,
) -> Any:
    """Call `invoke` through `run`, or else `ainvoke` if that would repeat no step.

    Raises:
        InputError: If a step has no sync form, and others have run already.
    """
    attempt = _Attempt()
    token = _attempt.set(attempt)
    try:
        output = await run(runnable.invoke, value, config)
        if attempt.async_only is None:
            return output
    except (TypeError, NotImplementedError) as error:
        is_unwritten = isinstance(error, NotImplementedError) and not attempt.has_finished_step
        if not (_lacks_sync_form(error) or is_unwritten):
            raise
        attempt.async_only = error
    finally:
        _attempt.reset(token)
    if attempt.has_finished_step:
        raise InputError(
            "A step is async only, and trying again would repeat those that ran. "
            f"Use aevaluate, or an async function that calls ainvoke. {attempt.async_only}"
        )
    if recorder := current_recorder():
        recorder.forget(attempt.failed_ids)
    return await runnable.ainvoke(value, config)
