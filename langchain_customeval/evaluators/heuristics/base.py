"""What the heuristics share."""

from collections.abc import Iterable

from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import UNIT, Bounds
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import excerpt


class Heuristic(Evaluator):
    """A check that is quick and does no I/O. By default its score is a bool or from 0 to 1."""

    blocking = False
    reads_trace = False
    bounds: Bounds | None = UNIT


def check_size(size: int, limit: int, what: str) -> None:
    """Refuse a job whose algorithm is worse than linear before it takes minutes."""
    if size > limit:
        raise EvaluationError(
            ErrorKind.TOO_LONG, f"{what} is {size:,}, past the limit of {limit:,}."
        )


def quoted(items: Iterable[object], most: int = 10) -> str:
    """The first `most` items for a reasoning, each shortened, and a count of the rest."""
    excerpts = [excerpt(item) for item in items]
    shown = ", ".join(excerpts[:most])
    if len(excerpts) > most:
        return f"{shown} and {len(excerpts) - most} more"
    return shown


def question_of(case: Case) -> str:
    """The row's input, or an empty text if it has none that can be read."""
    try:
        return case.input or ""
    except EvaluationError:
        return ""  # The input is only a hint, so one with several fields is no failure.
