"""A LangSmith client on which `run_on_dataset` keeps its feedback."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any
from uuid import UUID

from langchain_core.runnables import Runnable
from langsmith import Client
from langsmith.client import ID_TYPE
from langsmith.evaluation import EvaluationResult, RunEvaluator
from langsmith.schemas import Feedback, FeedbackSourceType, Run, TracerSession
from pydantic import BaseModel

from langchain_customeval._support.compat.langchain import (
    StringResults,
    evaluators_tracer,
)
from langchain_customeval._support.copying import container_copy
from langchain_customeval.core.feedback import INFO_KEY
from langchain_customeval.core.masking import Masking
from langchain_customeval.core.tracing import OwnClient
from langchain_customeval.failures import Failure
from langchain_customeval.smith.older_calls import evaluate_live_run, runs_by_either_query
from langchain_customeval.store.store import Store
from langchain_customeval.traces.runs import TOOL_NAME

Application = Runnable[Any, Any] | Callable[..., Any]
"""A model, a Runnable, a function of the inputs, or a function that makes a chain."""
_logger = logging.getLogger("langchain_customeval")
_REMEMBERED_RUNS = 10_000
_REMEMBERED_TRACES = 500


class SmithClient(Client, OwnClient):
    """A `langsmith.Client` with which LangChain's runners keep all of their feedback.

    `run_on_dataset` and `EvaluatorCallbackHandler` send feedback without a `session_id`, which
    newer LangSmith servers refuse. This client fills it in. They leave `@traceable` calls out of
    the run that they give evaluators, and this client supplies those. They lose the results of
    LangChain's own evaluators, and this client keeps them. It also has the `run_on_dataset` and
    `arun_on_dataset` methods that the SDK dropped.

    `langsmith.evaluate` on an existing experiment and `EvaluatorCallbackHandler(project_name=None)`
    work on it without the API calls that LangSmith retires on 2027-02-15.

    Args:
        *args: As for `langsmith.Client`.
        **kwargs: As for `langsmith.Client`, such as `api_key` and `api_url`.

    Example:
        >>> from langchain_customeval import LocalClient
        >>> with LocalClient() as server:  # in place of hosted LangSmith
        ...     client = SmithClient(api_url=server.api_url, api_key=server.api_key)
        ...     client.create_dataset("Greetings").name
        'Greetings'
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._project_of_run: OrderedDict[str, str] = OrderedDict()
        self._project_ids: dict[str, UUID] = {}
        self._traces: OrderedDict[str, dict[str, dict[str, Any]]] = OrderedDict()
        self._tool_names: dict[str, str] = {}  # of the open runs that have another name
        self._lock = threading.Lock()

    def create_project(self, *args: Any, **kwargs: Any) -> TracerSession:
        """Create a project as the SDK does, and remember its id for feedback."""
        project = super().create_project(*args, **kwargs)
        self._project_ids[str(project.name)] = project.id
        if "project_extra" in kwargs:  # `run_on_dataset` starts with this call
            _string_results.begin(project.id)
        return project

    def update_project(self, project_id: ID_TYPE, **kwargs: Any) -> TracerSession:
        """Update a project as the SDK does, which is how `run_on_dataset` ends."""
        if kwargs.get("end_time"):
            _string_results.end(project_id)
        return super().update_project(project_id, **kwargs)

    def close(self, *args: Any, **kwargs: Any) -> None:
        """Close the client as the SDK does."""
        for project_id in list(self._project_ids.values()):
            _string_results.end(project_id)
        super().close(*args, **kwargs)

    def create_run(self, *args: Any, **kwargs: Any) -> None:
        """Create a run as the SDK does, and remember its project and its place in a trace."""
        project = kwargs.get("project_name") or kwargs.get("session_name")
        if project and not kwargs.get("parent_run_id"):
            with self._lock:
                self._project_of_run[str(kwargs.get("id"))] = project
                if len(self._project_of_run) > _REMEMBERED_RUNS:
                    self._project_of_run.popitem(last=False)
        own_name = (kwargs.get("serialized") or {}).get("name")
        if kwargs.get("run_type") == "tool" and own_name not in (None, kwargs.get("name")):
            self._tool_names[str(kwargs.get("id"))] = own_name
            kwargs = _with_tool_name(kwargs, own_name)
        self._remember(kwargs.get("id"), kwargs)
        super().create_run(*args, **kwargs)

    def update_run(self, run_id: ID_TYPE, **kwargs: Any) -> None:
        """Update a run as the SDK does, and remember the new fields for evaluators."""
        if own_name := self._tool_names.pop(str(run_id), None):
            kwargs = _with_tool_name(kwargs, own_name)
        self._remember(run_id, kwargs)
        super().update_run(run_id, **kwargs)

    def _remember(self, run_id: ID_TYPE | None, fields: dict[str, Any]) -> None:
        """Keep the runs of the latest traces that are rows of an experiment."""
        trace_id = str(fields.get("trace_id"))
        with self._lock:
            if fields.get("reference_example_id") and trace_id not in self._traces:
                self._traces[trace_id] = {}
                if len(self._traces) > _REMEMBERED_TRACES:
                    self._traces.popitem(last=False)
            if trace_id not in self._traces:
                return
            run = self._traces[trace_id].setdefault(str(run_id), {"id": run_id})
            for name, value in fields.items():
                if value is not None:
                    run[name] = container_copy(value)

    def has_parent(self, run_id: ID_TYPE) -> bool:
        """Return whether a run is a step within an experiment's row that was traced recently.

        Args:
            run_id: The run's id.
        """
        with self._lock:
            found = (runs.get(str(run_id)) for runs in self._traces.values())
            return any(run and run.get("parent_run_id") for run in found)

    def runs_of_trace(self, trace_id: ID_TYPE) -> list[dict[str, Any]]:
        """Return the runs of an experiment's row that this client traced recently, as dicts.

        Args:
            trace_id: The id of the row's trace.
        """
        with self._lock:
            return list(self._traces.get(str(trace_id), {}).values())

    def create_feedback(self, run_id: ID_TYPE | None = None, *args: Any, **kwargs: Any) -> Feedback:
        """Create feedback as the SDK does, and fill in a missing `session_id` and error flag."""
        addressed = any(kwargs.get(name) for name in ("session_id", "project_id", "address"))
        if run_id and not addressed and (project := self._project_id(str(run_id))):
            kwargs["session_id"] = project
        # run_on_dataset drops the error flag, so our evaluators also send it here.
        if kwargs.get("error") is None and (kwargs.get("source_info") or {}).get("error"):
            kwargs["error"] = True
        kwargs = self._with_safe_source(run_id, kwargs)
        try:
            return super().create_feedback(run_id, *args, **kwargs)
        except Exception as error:
            is_a_result = kwargs.get("feedback_source_type") is FeedbackSourceType.MODEL
            if not (is_a_result and _handlers_client() is self):
                raise
            # The handler would only log it too, and would skip the rest of the row's feedback.
            _logger.error(
                "Feedback on run %s was not stored. %s", run_id, Failure.of(error).message
            )
            return Feedback.model_construct(run_id=run_id)

    def _with_safe_source(self, run_id: ID_TYPE | None, fields: dict[str, Any]) -> dict[str, Any]:
        source = fields.get("source_info") or {}
        # LangChain's own evaluators name their trace by an object that the SDK cannot read.
        if isinstance(trace := source.get("__run"), BaseModel):
            return {**fields, "source_info": {**source, "__run": trace.model_dump()}}
        # Ours carry the judge's prompt, which holds what this client may have been told to hide.
        if INFO_KEY in source and not source[INFO_KEY].get("masked"):
            return Masking(self, self._runs_of_row(run_id)).feedback(fields)
        return fields

    def _runs_of_row(self, run_id: ID_TYPE | None) -> Iterator[dict[str, Any]]:
        """Lazy, as a client that hides nothing never reads them."""
        yield from self.runs_of_trace(str(run_id))

    def _project_id(self, run_id: str) -> ID_TYPE | None:
        """The project of a root run that this client traced recently."""
        name = self._project_of_run.get(run_id)
        if name is None:
            return None
        if name not in self._project_ids:
            self.create_project(name, upsert=True)  # a batched trace may not have made it yet
        return self._project_ids[name]

    def evaluate_run(
        self, run: Run | ID_TYPE, evaluator: RunEvaluator, **kwargs: Any
    ) -> EvaluationResult:
        """Grade a run and store the feedback.

        Args:
            run: A run, or its id. A run object does not need the SDK's deprecated method.
            evaluator: A `RunEvaluator`.
            **kwargs: The further arguments of the SDK's method, which is then used.

        Returns:
            The first result.
        """
        if kwargs or isinstance(run, str | UUID) or not hasattr(run, "session_id"):
            result: EvaluationResult = super().evaluate_run(run, evaluator, **kwargs)
            return result
        return evaluate_live_run(self, run, evaluator)[0]

    def list_runs(self, **query: Any) -> Iterator[Run]:
        """List runs as the SDK does. Experiments are read even where its route is gone."""
        return runs_by_either_query(self, super().list_runs(**query), query)

    def run_on_dataset(
        self, dataset_name: str, llm_or_chain_factory: Application, **kwargs: Any
    ) -> dict[str, Any]:
        """Call `run_on_dataset` with this client. A row's evaluators run at the same time.

        Args:
            dataset_name: The name of the LangSmith data set.
            llm_or_chain_factory: The application.
            **kwargs: `evaluation` and the other options of `run_on_dataset`.

        Returns:
            LangChain's `TestResult`.
        """
        from langchain_classic.smith import run_on_dataset  # slow to import

        options = self._with_evaluators_together(dataset_name, llm_or_chain_factory, kwargs)
        return run_on_dataset(self, dataset_name, llm_or_chain_factory, **options)

    async def arun_on_dataset(
        self, dataset_name: str, llm_or_chain_factory: Application, **kwargs: Any
    ) -> dict[str, Any]:
        """The async form of `SmithClient.run_on_dataset`."""
        from langchain_classic.smith import arun_on_dataset

        options = self._with_evaluators_together(dataset_name, llm_or_chain_factory, kwargs)
        return await arun_on_dataset(self, dataset_name, llm_or_chain_factory, **options)

    def _with_evaluators_together(
        self, dataset_name: str, target: Application, options: dict[str, Any]
    ) -> dict[str, Any]:
        from langchain_customeval.smith.together import with_evaluators_together  # slow to import

        return with_evaluators_together(self, dataset_name, target, options)


def local_store(client: Client | None) -> Store | None:
    """The store behind a `LocalClient`, or None for any other client."""
    store = getattr(client, "store", None)
    return store if isinstance(store, Store) else None


def _with_tool_name(run: dict[str, Any], own_name: str) -> dict[str, Any]:
    """The SDK sends only a tool's `run_name`."""
    extra = run.get("extra") or {}
    metadata = {**(extra.get("metadata") or {}), TOOL_NAME: own_name}
    return {**run, "extra": {**extra, "metadata": metadata}}


def _handlers_client() -> Client | None:
    """The client of the `EvaluatorCallbackHandler` that is at work here, if one is."""
    tracer = evaluators_tracer()
    return tracer.client if tracer else None


def _string_result(key: str, output: dict[str, Any]) -> EvaluationResult | None:
    """A `StringEvaluator`'s result as feedback. None leaves it to LangChain, for other clients."""
    if not isinstance(_handlers_client(), SmithClient):
        return None
    fields: dict[str, Any] = {"key": key, "comment": output.get("reasoning")}
    fields |= {name: output[name] for name in EvaluationResult.model_fields if name in output}
    result = EvaluationResult(**fields)
    if "__run" in output:
        result.evaluator_info["__run"] = output["__run"]
    return result


_string_results = StringResults(_string_result)
