"""The run, the example and the records that a LangSmith evaluator expects, for any row."""

from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn
from uuid import uuid4

from langsmith.schemas import Example, Run

from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.records import as_record
from langchain_customeval.core.arguments import no_trace
from langchain_customeval.core.case import Case
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.traces.as_runs import child_runs
from langchain_customeval.traces.proof import check_whole
from langchain_customeval.traces.runs import runs_in


class _UnseenChildren(list[Run]):
    """An evaluator that looks here is left unscored, where an empty list would say "none"."""

    def __init__(self, error: EvaluationError) -> None:
        self._error = error

    def _refuse(self, *_: Any) -> NoReturn:
        raise self._error

    __iter__ = __len__ = __getitem__ = __contains__ = __reversed__ = _refuse


class _OpenedRecord(dict[str, Any]):
    """The fields of a value that was held in one field, which can still be asked for by name.

    So `outputs["messages"]` works, and so does `outputs["output"]["messages"]`.
    """

    def __init__(self, fields: dict[str, Any], wrapper: dict[str, Any]) -> None:
        super().__init__(fields)
        self._wrapper = wrapper

    def __missing__(self, name: str) -> Any:
        return self._wrapper[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else self._wrapper.get(name, default)


def record_for_function(value: Any, name: str) -> dict[str, Any]:
    """A copy of a case's record, as a function's `inputs`, `outputs` or `reference_outputs`.

    A row holds a dict or a conversation from one column as `{name: value}`. Such a function
    expects the dict's own fields, as an application returns them, or `{"messages": [...]}`.
    """
    record = as_record(private_copy(value), name)
    if record.keys() != {name}:
        return record
    inner = record[name]
    if isinstance(inner, dict) and inner and name not in inner:
        return _OpenedRecord(inner, record)
    if isinstance(inner, list) and _is_conversation(inner):
        return _OpenedRecord({"messages": inner}, record)
    return record


def _is_conversation(items: list[Any]) -> bool:
    try:
        return bool(read_messages(items))
    except EvaluationError:  # The function may know a format that we do not.
        return False


def run_of(case: Case) -> Run:
    """The case's run, with the application's steps as its `child_runs`."""
    if case.run is not None:
        return _with_all_children(case.run, case)
    ended = datetime.now(UTC)
    run_id = uuid4()
    usage = case._recorded_usage
    run = Run(
        id=run_id,
        trace_id=run_id,
        name="target",
        run_type="chain",
        start_time=ended - timedelta(seconds=case.latency or 0),
        end_time=ended,
        inputs=as_record(private_copy(case.inputs), "input"),
        outputs=as_record(private_copy(case.outputs), "output"),
        total_tokens=usage.input_tokens + usage.output_tokens if usage else None,
    )
    run.child_runs = _children(run, case)
    return run


def _with_all_children(run: Run, case: Case) -> Run:
    recorded = case._recorded
    if run.child_runs is not None and recorded:
        steps_in_run = len(list(runs_in(run)))
        if recorded.steps and recorded.steps[0].id != str(run.id):  # Its own chain is no step.
            steps_in_run -= 1
        if len(recorded.steps) - len(recorded.of_kind("pause")) <= steps_in_run:
            return run
    return run.model_copy(update={"child_runs": _children(run, case)})


def _children(run: Run, case: Case) -> list[Run]:
    try:
        if (trace := case._recorded or case.trace) is None:
            raise no_trace("An evaluator that reads run.child_runs")
        check_whole(trace)
    except EvaluationError as error:
        return _UnseenChildren(error)
    return child_runs(private_copy(trace), run.id, run.start_time)


def example_of(case: Case) -> Example | None:
    if case.run is not None:
        return case.example
    return Example(
        id=uuid4(),
        inputs=as_record(private_copy(case.inputs), "input"),
        outputs=as_record(private_copy(case.expected), "output"),
        metadata=private_copy(dict(case.metadata)),
    )
