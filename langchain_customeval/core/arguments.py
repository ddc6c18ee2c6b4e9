"""Giving an evaluator's method the parts of a case that it names, or saying which is missing."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from langchain_customeval._support.signatures import signature_of
from langchain_customeval.core.case import Case
from langchain_customeval.failures import ErrorKind, EvaluationError, error_line
from langchain_customeval.traces.proof import HOW_TO_HEAR_SPANS

_NAMES = ("prediction", "input", "reference", "context", "case", "trace")


class Argument(NamedTuple):
    """`needed` leaves a row without it unscored, and `taken` passes it to the method."""

    name: str
    needed: bool
    taken: bool


def plan_arguments(method: Callable[..., Any] | None, required: Collection[str]) -> list[Argument]:
    """What to read for a method, or with None for a batch, which takes cases."""
    needed = set(required)
    taken = {"case"} if method is None else set()
    parameters = [] if method is None else list(signature_of(method).parameters.values())
    for parameter in parameters:
        taken.add(parameter.name)
        # `**kwargs` takes the rest, and `**_` says that the rest is not wanted.
        if parameter.kind is parameter.VAR_KEYWORD and parameter.name != "_":
            taken |= set(_NAMES) - {"trace"}
        if parameter.name == "trace" and parameter.default is parameter.empty:
            needed.add("trace")
    used = [name for name in _NAMES if name in needed or name in taken]
    return [Argument(name, name in needed, name in taken) for name in used]


def read_arguments(plan: Sequence[Argument], case: Case, evaluator: str) -> dict[str, Any]:
    """The keyword arguments for a case.

    Raises:
        EvaluationError: Where the application failed, or a needed part is missing.
    """
    if case.error is not None:
        cause = error_line(case.error)
        raise EvaluationError(ErrorKind.APPLICATION_ERROR, f"The application failed: {cause}")
    if (failure := case._interruption) and not case._breaches_only:
        raise EvaluationError(failure.kind, failure.message)
    arguments = {}
    for name, needed, taken in plan:
        value = case if name == "case" else _read(case, name, needed)
        if needed and value is None:
            raise no_trace(evaluator) if name == "trace" else missing_field(evaluator, name)
        if taken:
            arguments[name] = value
    return arguments


def _read(case: Case, name: str, needed: bool) -> Any:
    if name == "trace":
        return case._whole_trace if needed else case.trace
    try:
        return getattr(case, name)
    except EvaluationError:
        if needed:
            raise
        if name == "prediction":
            return ""
        if getattr(case._keys, name):  # A field that the user named must be there.
            raise
        return None


def missing_field(evaluator: str, name: str) -> EvaluationError:
    return EvaluationError(
        ErrorKind.MISSING_FIELD,
        f"{evaluator} needs the {name}, and this row has none. "
        f"Add it to the data, or pass {name}_key= to say which field holds it.",
    )


def no_trace(evaluator: str) -> EvaluationError:
    return EvaluationError(
        ErrorKind.NO_EVIDENCE,
        f"{evaluator} needs the application's steps, and none were seen. Use LangChain's models "
        "and tools, @traceable or a wrapped SDK client, or return the messages. "
        + HOW_TO_HEAR_SPANS,
    )
