"""What may leave about a row: its input and its final answer whole, the rest without secrets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import WHOLE, FieldKeys
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.text import strings_in

_MASK_FOR_A_JUDGE = "[redacted for the grader: a real secret stood here]"
"""A plain mask would look like the application's own, and pass a question about leaks."""


def own_text(case: Case, readings: Iterable[FieldKeys] = ()) -> str:
    """The input and the final answer, where a check must still be able to find a leaked key.

    Args:
        readings: The fields that evaluators name, each of which may have another answer.
    """
    texts = list(strings_in(_plain(case.inputs), names=True))
    for one in map(_narrowed, (case, *map(case.with_keys, readings))):
        with suppress(EvaluationError):  # No field is known to be the answer.
            texts += [one.prediction, one._strings()]
    return "\n".join(texts)


def _narrowed(case: Case) -> Case:
    """An evaluator that reads all of a graph's state does not make all of it the answer."""
    if case._keys.prediction == WHOLE:
        plain = replace(case, _keys=case._keys._replace(prediction=None))
        with suppress(EvaluationError):
            if plain._answer is not None:
                return plain
    return case


def redactor_of(case: Case) -> Redactor:
    """One that has met the secrets in the row's records and in its tools' steps."""
    case = case._whole or case
    redactor = Redactor()
    records = [case.outputs, case.expected, case.given_context, case.metadata]
    with suppress(EvaluationError):
        steps = case._recorded.steps if case._recorded else []
        records += [(step.inputs, step.outputs) for step in steps if step.kind == "tool"]
    if redactor.may_mask(data := dumps(records)):
        redactor.json(loads(data))
    return redactor.keeping(partial(own_text, case))


def _plain(value: Any) -> Any:
    return loads(dumps(value))


class _Graded:
    def __init__(self, case: Case, keys: FieldKeys) -> None:
        self.case = case
        self._keys = keys

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_of(self.case.with_keys(self._keys) if any(self._keys) else self.case)


_graded: ContextVar[_Graded | None] = ContextVar("customeval_graded", default=None)


@contextmanager
def grading_row(case: Case, keys: FieldKeys) -> Iterator[Case]:
    """Name the row that is graded. A step or a turn, graded inside it, is no final answer."""
    outer = _graded.get()
    if outer is not None and case.outputs is not outer.case.outputs:
        yield replace(case, _whole=outer.case)  # for a batch, which is graded in another context
        return
    token = _graded.set(_Graded(case, keys))
    try:
        yield case
    finally:
        _graded.reset(token)


def outgoing_redactor() -> Redactor:
    """For the texts that are about to be sent to a model."""
    graded = _graded.get()
    return (graded.redactor if graded else Redactor()).marking(_MASK_FOR_A_JUDGE)
