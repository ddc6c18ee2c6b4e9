"""Keeping a key out of the traces of an evaluator's calls, where a provider's error quotes it."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.outputs import LLMResult
from langchain_core.tracers.langchain import LangChainTracer

from langchain_customeval._support.secrets import redact


def mask_errors(manager: CallbackManager) -> None:
    """Have the manager's handlers get a masked copy of such an error."""
    # LangChain would add the context's own handlers a second time, unless they are tracers.
    of_context = CallbackManager.configure().handlers
    stand_ins: dict[int, Any] = {
        id(handler): _MaskedHandler(handler)
        for handler in manager.handlers
        if isinstance(handler, LangChainTracer) or handler not in of_context
    }
    manager.handlers = [stand_ins.get(id(one), one) for one in manager.handlers]
    manager.inheritable_handlers = [
        stand_ins.get(id(one), one) for one in manager.inheritable_handlers
    ]


class _MaskedHandler:
    """Passes for a handler in every way, its class included."""

    def __init__(self, handler: BaseCallbackHandler) -> None:
        object.__setattr__(self, "_handler", handler)

    def __getattribute__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_handler"), name)
        return _masking(found) if name in ("on_llm_error", "on_chain_error") else found

    def __setattr__(self, name: str, value: object) -> None:
        setattr(object.__getattribute__(self, "_handler"), name, value)


def _masking(on_error: Callable[..., Any]) -> Callable[..., Any]:
    def call(error: BaseException, **details: Any) -> Any:
        if isinstance(response := details.get("response"), LLMResult):
            details["response"] = _masked_response(response)
        return on_error(_masked_error(error), **details)

    async def acall(error: BaseException, **details: Any) -> Any:
        return await call(error, **details)

    return acall if inspect.iscoroutinefunction(on_error) else call


def _masked_error(error: BaseException) -> BaseException:
    text = "".join([repr(error), *traceback.format_exception(error)])
    return error if redact(text) == text else RuntimeError(redact(repr(error)))


def _masked_response(response: LLMResult) -> LLMResult:
    copy = response.model_copy(deep=True)
    for generations in copy.generations:
        for generation in generations:
            metadata = getattr(getattr(generation, "message", None), "response_metadata", {})
            if "body" in metadata:  # the provider's whole answer
                metadata["body"] = redact(str(metadata["body"]))
    return copy
