"""Tracing an evaluation, and keeping that trace with the client of the run being graded."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar
from uuid import UUID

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
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.core.case import Case
from langchain_customeval.core.masked_errors import mask_errors
from langchain_customeval.traces.callbacks import BYSTANDER

T = TypeVar("T")
EVALUATORS_PROJECT = "evaluators"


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
    find_runs = getattr(runner_client(run), "runs_of_trace", None)
    other_runs = cache(partial(find_runs, run.trace_id or run.id)) if find_runs else None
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
