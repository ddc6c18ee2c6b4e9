"""Tracing an evaluation, and keeping that trace with the client of the run being graded."""

import inspect
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import (
    ensure_config,
    get_callback_manager_for_config,
    patch_config,
)
from langchain_core.tracers.langchain import LangChainTracer
from langsmith import Client, get_tracing_context, tracing_context
from langsmith.schemas import Example, Run

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.compat.langchain import context_tracer, inherited_config
from langchain_customeval._support.compat.langsmith import client_of
from langchain_customeval._support.secrets import Redactor, redact
from langchain_customeval.core.case import Case
from langchain_customeval.traces.callbacks import BYSTANDER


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


T = TypeVar("T")
EVALUATORS_PROJECT = "evaluators"


class OwnClient(ABC):
    """What evaluators may ask of our LangSmith clients, which also mask the feedback they send."""

    keeps_any_score = False
    """Whether scores beyond hosted LangSmith's limit may be sent as numbers."""

    @abstractmethod
    def has_parent(self, run_id: UUID | str) -> bool: ...

    @abstractmethod
    def runs_of_trace(self, trace_id: UUID | str) -> list[dict[str, Any]]: ...


@dataclass
class Span:
    """Set `outputs` before the span ends. `run_id` is None unless LangSmith records the span."""

    run_id: UUID | None = None
    outputs: Any = None


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def span(name: str, inputs: Any, config: RunnableConfig | None = None) -> Iterator[Span]:
    """Report a step to the callbacks. Runnables called inside it become its children."""
    config = ensure_config(config)
    manager = get_callback_manager_for_config(config)
    current = Span()
    if all(handler is BYSTANDER for handler in manager.handlers):
        yield current
        return
    mask_errors(manager)
    redactor = Redactor()
    run = manager.on_chain_start(
        None,
        _masked(inputs, redactor),
        name=config.get("run_name") or name,
        run_id=config.pop("run_id", None),
    )
    if any(isinstance(handler, LangChainTracer) for handler in manager.handlers):
        current.run_id = run.run_id
    try:
        with _setting(inherited_config, patch_config(config, callbacks=run.get_child())):
            yield current
    except BaseException as error:
        run.on_chain_error(error)
        raise
    run.on_chain_end(_masked(current.outputs, redactor))


def _masked(value: Any, redactor: Redactor) -> Any:
    """The value itself, unless it holds a secret."""
    if not redactor.may_mask(data := dumps(value)):
        return value
    plain = loads(data)
    masked = redactor.json(plain)
    return value if masked == plain else masked


@contextmanager
def tracing_to(client: Client | None, project: str = EVALUATORS_PROJECT) -> Iterator[None]:
    """Trace the block to `client` alone, or nowhere, whatever the caller or environment set."""
    with (
        _setting(inherited_config, None),
        _setting(context_tracer, None),
        tracing_context(
            enabled=client is not None, client=client, project_name=project, parent=False
        ),
    ):
        yield


def runner_client(run: Any) -> Client | None:
    """The client of the runner that asks for this run to be graded, if there is one."""
    if tracer := context_tracer.get():  # run_on_dataset and EvaluatorCallbackHandler
        return tracer.client
    client: Client | None = get_tracing_context()["client"] or client_of(run)
    return client


def case_of_run(run: Run, example: Example | None) -> Case:
    """The case of a run that a runner asks to have graded.

    `run_on_dataset` leaves `@traceable` calls out of the run that it gives its evaluators, and a
    run that is read back has no children. Our clients can supply both.
    """
    client = runner_client(run)
    if not isinstance(client, OwnClient):
        return Case.from_run(run, example)
    other_runs = cache(partial(client.runs_of_trace, run.trace_id or run.id))
    return Case.from_run(run, example, other_runs)


@contextmanager
def grading(run: Any) -> Iterator[None]:
    """Keep all that is traced in the block with the client of the runner.

    `run_on_dataset` gives its client to LangChain's tracer only, so `@traceable` code would use
    the default one. LangChain's tracer in turn uploads even with `upload_results=False`.
    """
    context = get_tracing_context()
    tracer = context_tracer.get()
    context["client"] = runner_client(run)
    if tracer:
        context.update(project_name=tracer.project_name, address=None)
    elif context["enabled"] == "local":
        context["enabled"] = False
    with _setting(inherited_config, None), tracing_context(**context):
        yield
