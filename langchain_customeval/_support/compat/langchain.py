"""What we use of langchain-core and langchain-classic beyond their documented interface."""

import inspect
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.tools.base import _get_runnable_config_param
from langchain_core.tracers.context import tracing_v2_callback_var
from langchain_core.tracers.langchain import LangChainTracer
from langsmith import RunTree

from langchain_customeval._support.closures import closure_of

if TYPE_CHECKING:
    from langchain_classic.smith import RunEvalConfig
    from langsmith.evaluation import EvaluationResult, RunEvaluator
    from langsmith.schemas import Dataset, Example

inherited_config = var_child_runnable_config
"""The config that a Runnable gets when it is called inside another without one."""

context_tracer = tracing_v2_callback_var
"""The tracer of `tracing_v2_enabled`, in which `run_on_dataset` calls its evaluators."""


# The fields in which LangChain's and LangGraph's Runnables hold other Runnables.
_STEP_FIELDS = (
    *("steps", "steps__", "mapper", "bound", "runnable", "runnables", "fallbacks"),
    *("branches", "default", "nodes", "builder", "tools", "tools_by_name"),
    *("func", "_wrap_tool_call", "__wrapped__"),
)
_AGENT_FACTORY = "langchain.agents.factory"
# What middleware inherits where it has only the async form of a hook. These raise.
_MISSING_SYNC_HOOKS = ("AgentMiddleware.wrap_model_call", "AgentMiddleware.wrap_tool_call")


def has_async_only_step(runnable: object) -> bool:
    """Whether a Runnable holds, at any depth, a function, tool or middleware with no sync form."""
    pending = [runnable]
    seen = {}  # by id, and held so that no id is reused
    while pending:
        part = pending.pop()
        if part is None or id(part) in seen:
            continue
        seen[id(part)] = part
        if isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, list | tuple):
            pending += part
        elif _is_async_only(part):
            return True
        else:
            pending += _step_fields(part) + _agent_hooks(part)
    return False


def _step_fields(part: object) -> list[object]:
    """A wrapper passes any name on to its model, so only the object's own are asked for."""
    own = getattr(part, "__dict__", {})
    names = [name for name in _STEP_FIELDS if name in own or name in vars(type(part))]
    return [getattr(part, name) for name in names]


def _agent_hooks(part: object) -> list[object]:
    """`create_agent` keeps its middleware's hooks only in the closures of its own functions."""
    if not inspect.isfunction(part) or part.__module__ != _AGENT_FACTORY:
        return []
    return list(closure_of(part).values())


def _is_async_only(part: object) -> bool:
    if inspect.ismethod(part):
        return getattr(part, "__qualname__", None) in _MISSING_SYNC_HOOKS
    fields = getattr(part, "__dict__", {})
    has_async_form = any(fields.get(name) for name in ("afunc", "coroutine", "_atransform"))
    return has_async_form and not any(fields.get(name) for name in ("func", "_transform"))


def enclosing_run_id() -> UUID | None:
    """The run of the Runnable that this code was called by, if there is one."""
    callbacks = (inherited_config.get() or {}).get("callbacks")
    return getattr(callbacks, "parent_run_id", None)


def tool_handled_an_error() -> bool:
    """In `on_tool_end` of an inline handler: whether the output is an error's message.

    With `handle_tool_error` or `handle_validation_error`, a tool that was given plain arguments
    reports its failure as an ordinary result. Only a variable of the calling frame tells.
    """
    return bool(_variable_of_tool_run("status") == "error")


def running_tool() -> BaseTool | None:
    """In `on_tool_start` of an inline handler: the tool, of which it is told only the name."""
    tool: BaseTool | None = _variable_of_tool_run("self")
    return tool


def _variable_of_tool_run(name: str) -> Any:
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code is BaseTool.run.__code__ or frame.f_code is BaseTool.arun.__code__:
            return frame.f_locals.get(name)
        frame = frame.f_back
    return None


def injected_names(
    target: object, function: Callable[..., Any], arguments: dict[str, Any]
) -> set[str]:
    """The arguments of a tool's or a retriever's own code that no model or caller chose."""
    if not isinstance(target, BaseTool):
        return arguments.keys() & {"run_manager"}
    chosen = target._filter_injected_args(arguments).keys() - {_get_runnable_config_param(function)}
    return arguments.keys() - chosen


def inherited_handlers() -> list[Any]:
    """The callback handlers of the Runnable that this code was called by."""
    callbacks: Any = (inherited_config.get() or {}).get("callbacks")
    return list(getattr(callbacks, "handlers", callbacks) or ())


def wants_tokens() -> bool:
    """Whether a model would stream here, as under `astream_events` or a graph's "messages"."""
    return any(hasattr(handler, "tap_output_iter") for handler in inherited_handlers())


def is_chat_prompt(prompt: str) -> bool:
    """Whether what a cache is asked for is a chat model's messages, and not a text model's text."""
    return prompt.startswith('[{"lc": ')


def is_from_cache(reply: object) -> bool:
    """Whether a model's message came from LangChain's own cache, which marks those as free."""
    return (getattr(reply, "usage_metadata", None) or {}).get("total_cost") == 0


def open_run(tracer: LangChainTracer, run_id: UUID) -> RunTree | None:
    """A run that the tracer has seen start and not end. Its children are added to it."""
    return tracer.run_map.get(str(run_id))


def is_muted(run: Any) -> bool:
    """Whether a tracer kept this run to itself, as under `tracing_context(enabled=False)`."""
    return bool((run.extra or {}).get("__disabled"))


def identifying_params(model: object) -> Any:
    """The settings by which LangChain's own cache tells one model from another."""
    return getattr(model, "_identifying_params", {})


def asks_for_structured_output(run_extra: dict[str, Any]) -> bool:
    """Whether a model was called through `with_structured_output`, which may pose as a tool."""
    parts = (run_extra.get(name) or {} for name in ("options", "invocation_params", "metadata"))
    return any("ls_structured_output_format" in part for part in parts)


def evaluators_tracer() -> LangChainTracer | None:
    """The tracer under which `EvaluatorCallbackHandler` is running an evaluator, if it is."""
    tracer = context_tracer.get()
    return tracer if isinstance(tracer, LangChainTracer) and "eval" in tracer.tags else None


def build_run_evaluators(
    config: "RunEvalConfig", target: Any, dataset: "Dataset", example: "Example"
) -> "list[RunEvaluator]":
    """The evaluators that `run_on_dataset` would make of a config, in its order."""
    from langchain_classic.smith.evaluation import runner_utils  # slow to import
    from langsmith.schemas import DataType

    wrapped = runner_utils._wrap_in_chain_factory(target, dataset.name)
    data_type = dataset.data_type or DataType.kv
    return runner_utils._setup_evaluation(wrapped, [example], config, data_type) or []


class StringResults:
    """Offers `read` each result of a `StringEvaluator` that `run_on_dataset` has wrapped.

    This is our one patch. LangChain's wrapper refuses a result with a `reasoning`, and drops its
    score before any client or callback hears of it. `run_on_dataset` builds the wrapper itself, so
    only its class can be reached. The patch lasts while a run on one of our clients is open, and
    where `read` returns None, LangChain goes on as it would have.
    """

    def __init__(self, read: "Callable[[str, dict[str, Any]], EvaluationResult | None]") -> None:
        self._read = read
        self._open_runs: set[str] = set()
        self._undo: Callable[[], None] | None = None
        self._lock = threading.Lock()

    def begin(self, project_id: object) -> None:
        module = sys.modules.get("langchain_classic.smith.evaluation.string_run_evaluator")
        if module is None:  # so nobody is in `run_on_dataset`
            return
        with self._lock:
            self._open_runs.add(str(project_id))
            if self._undo is None:
                self._patch(module.StringRunEvaluatorChain)

    def end(self, project_id: object) -> None:
        with self._lock:
            self._open_runs.discard(str(project_id))
            if self._undo and not self._open_runs:
                self._undo()
                self._undo = None

    def _patch(self, wrapper_class: Any) -> None:
        original = wrapper_class._prepare_output

        def prepare_output(wrapper: Any, output: dict[str, Any]) -> Any:
            result = self._read(wrapper.name, output)
            return original(wrapper, output) if result is None else {"feedback": result}

        wrapper_class._prepare_output = prepare_output
        self._undo = partial(setattr, wrapper_class, "_prepare_output", original)
