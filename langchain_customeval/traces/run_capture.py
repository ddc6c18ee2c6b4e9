"""Getting the run tree of one call of a Runnable, whether or not that call is traced."""

from collections.abc import Callable
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config
from langchain_core.tracers.langchain import LangChainTracer
from langsmith.schemas import Run

from langchain_customeval._support.compat.langchain import (
    open_run,
    tool_handled_an_error,
)
from langchain_customeval._support.compat.langsmith import NO_CLIENT
from langchain_customeval._support.copying import container_copy
from langchain_customeval.traces.callbacks import current_recorder


class RunCapture(BaseCallbackHandler):
    """Follows one call, to which `callbacks` are added.

    Attributes:
        run: The call's own run, with its children. It is whole once the call has ended.
        inputs: What the call was given.
        metadata: The call's metadata. A client that hides it also takes it out of `run`.
        tracer: The tracer that sends the call to LangSmith, or None where it is not traced.
    """

    run_inline = True

    def __init__(
        self,
        config: RunnableConfig,
        on_end: Callable[["RunCapture", Any, BaseException | None], None] | None = None,
    ) -> None:
        handlers = get_callback_manager_for_config(config).handlers
        tracers = [handler for handler in handlers if isinstance(handler, LangChainTracer)]
        # @traceable functions join the tree of a LangChainTracer, and of no other handler.
        self._builder = tracers[0] if tracers else LangChainTracer(client=NO_CLIENT)
        self.tracer = None if self._builder.client is NO_CLIENT else self._builder
        given = config.get("callbacks") or []
        explicit = given.handlers if isinstance(given, BaseCallbackManager) else given
        # A tracer that the environment asks for is made anew for each call, unless one is passed.
        is_passed = any(isinstance(handler, LangChainTracer) for handler in explicit)
        self.callbacks: list[BaseCallbackHandler] = [self] if is_passed else [self._builder, self]
        self.run: Run | None = None
        self.inputs: Any = None
        self.metadata: dict[str, Any] = {}
        self._has_whole_input = False
        self._run_id: UUID | None = None
        self._handled_errors: dict[UUID, str] = {}
        self._on_end = on_end

    def will_get(self, inputs: Any) -> None:
        """A stream reports its input only at its end, and may have changed it by then."""
        self.inputs = container_copy(inputs)
        self._has_whole_input = True

    def _find_run(self, run_id: UUID) -> None:
        # The tracer may hear of an event before or after this handler, so both events try.
        self.run = self.run or cast(Run | None, open_run(self._builder, run_id))

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        if self._run_id is None:
            self._run_id = run_id
            if not self._has_whole_input:
                self.inputs = container_copy(inputs)
            self.metadata = container_copy(details.get("metadata") or {})
            self._find_run(run_id)

    def on_llm_start(self, serialized: Any, prompts: Any, **details: Any) -> None:
        self.on_chain_start(serialized, prompts[0], **details)

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        self.on_chain_start(serialized, details.pop("inputs", None) or input_str, **details)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, outputs, None, details.get("inputs"))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, None, error, details.get("inputs"))

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if not isinstance(output, ToolMessage) and tool_handled_an_error():
            self._handled_errors[run_id] = str(output).strip() or "Tool execution error"
        self._end(run_id, output, None, details.get("inputs"))

    def _end(self, run_id: UUID, outputs: Any, error: BaseException | None, inputs: Any) -> None:
        if run_id != self._run_id:
            return
        if inputs is not None and not self._has_whole_input:
            self.inputs = inputs
        self._find_run(run_id)
        if self.run:
            if self._handled_errors:
                self._mark_handled_errors(self.run)
            # @traceable calls went to this tree, and so not to a run of `evaluate` around it.
            if recorder := current_recorder():
                recorder.adopt(self.run)
        if self._on_end:
            self._on_end(self, outputs, error)

    def _mark_handled_errors(self, run: Run) -> None:
        for child in run.child_runs or ():
            if child.id in self._handled_errors:
                child.error = self._handled_errors[child.id]
            self._mark_handled_errors(child)

    on_chat_model_start = on_llm_start  # type: ignore[assignment]
    on_retriever_start = on_chain_start  # type: ignore[assignment]
    on_llm_end = on_retriever_end = on_chain_end  # type: ignore[assignment]
    on_llm_error = on_tool_error = on_retriever_error = on_chain_error
