"""Calling a judge's model from our event loop."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_customeval._support.compat.langchain import has_async_only_step
from langchain_customeval._support.threads import in_thread


async def invoke_in_thread(runnable: Runnable[Any, Any], value: Any, config: RunnableConfig) -> Any:
    """Use the sync interface, as the Runnable's async client may belong to the user's loop."""
    if has_async_only_step(runnable):
        return await runnable.ainvoke(value, config)
    try:
        return await in_thread(runnable.invoke, value, config)
    except (TypeError, NotImplementedError) as error:
        # LangChain and LangGraph say "synchronous" when a step is async only.
        if isinstance(error, TypeError) and "synchronous" not in str(error):
            raise
    return await runnable.ainvoke(value, config)
