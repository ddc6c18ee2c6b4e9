"""What `setup=` yielded for the row that is being run."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_customeval._support.records import ABSENT
from langchain_customeval.failures import ErrorKind, EvaluationError

resources_variable: ContextVar[Any] = ContextVar("customeval_resources", default=ABSENT)
on_use: ContextVar[Callable[[], None] | None] = ContextVar("customeval_on_use", default=None)
"""What to call when the application asks for them."""


def current_resources() -> Any:
    """Return what `setup=` yielded for the row that is being run.

    A tool, an application or an evaluator may call it.

    Returns:
        The row's resources.

    Raises:
        EvaluationError: Outside such a row.

    Example:
        >>> from langchain_customeval import evaluate
        >>> def fresh_cart():
        ...     yield []
        >>> def app(inputs):
        ...     current_resources().append(inputs["input"])
        ...     return "Added."
        >>> def has_tea(prediction):
        ...     return current_resources() == ["tea"]
        >>> experiment = evaluate(app, [{"input": "tea"}], [has_tea], setup=fresh_cart)
        >>> experiment.summary()["has_tea"].mean
        1.0
    """
    if (resources := resources_variable.get()) is ABSENT:
        raise EvaluationError(
            ErrorKind.NO_EVIDENCE,
            "There are no resources here. They exist only while evaluate(..., setup=) runs a row, "
            "and not in a regrade of an application that used them. A thread of your own must be "
            "given the context.",
        )
    note_use()
    return resources


def note_use() -> None:
    if tell := on_use.get():
        tell()
