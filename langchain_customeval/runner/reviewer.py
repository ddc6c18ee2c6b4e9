"""Answering a graph's interrupts in a reviewer's place."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import Any, TypeAlias

from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.records import listed
from langchain_customeval._support.signatures import signature_of
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.resources import current_resources
from langchain_customeval.datasets.cells import is_blank, parse_structure
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, InputError
from langchain_customeval.traces.pauses import actions_in, is_approval
from langchain_customeval.traces.reported import Interrupts

OnInterrupt: TypeAlias = str | Callable[..., Any]
"""The column with a reviewer's decision, or a function of the question that gives it."""
_FURTHER_PARAMETERS = ("inputs", "metadata", "resources")
_BOOLEANS = {"true": True, "false": False}


class ReviewError(EvaluationError):
    """The reviewer failed, which is no crash of the application."""


class Reviewer:
    """What `on_interrupt=` was given.

    Attributes:
        column: The column that holds the decisions, unless a function gives them.
    """

    def __init__(self, on_interrupt: OnInterrupt) -> None:
        self.given = on_interrupt
        self.column = None
        self._further: list[str] = []
        if isinstance(on_interrupt, str):
            self.column = normalised_name(on_interrupt)
        elif callable(on_interrupt):
            self._further = _further_parameters(on_interrupt)
        else:
            raise InputError("on_interrupt must be a column's name, or a function of the question.")

    def hidden_from(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs without the decision, which the application must not know in advance."""
        return {name: inputs[name] for name in inputs if normalised_name(name) != self.column}

    def review(self, inputs: Mapping[str, Any], metadata: Mapping[str, Any]) -> "Review":
        """The review of one row."""
        if isinstance(self.given, str):
            columns = {**metadata, **inputs}
            cells = (columns[name] for name in columns if normalised_name(name) == self.column)
            decisions = _decisions_in(next(cells, None))
            return Review(lambda _: next(decisions, None), is_for_each_call=True)
        function = self.given

        def decide(question: Any) -> Any:
            known = {"inputs": inputs, "metadata": dict(metadata)}
            arguments = {
                name: private_copy(known[name]) if name in known else current_resources()
                for name in self._further
            }
            return function(private_copy(question), **arguments)

        return Review(decide, is_for_each_call=False)


def _further_parameters(function: Callable[..., Any]) -> list[str]:
    further = [name for name in signature_of(function).parameters if name in _FURTHER_PARAMETERS]
    try:
        signature_of(function).bind("the question", **dict.fromkeys(further))
    except TypeError:
        raise InputError(
            "on_interrupt must take the interrupt's question first. After that it may take "
            f"{listed(_FURTHER_PARAMETERS)}."
        ) from None
    return further


def _decisions_in(cell: Any) -> Iterator[Any]:
    """A list has one decision for each question in turn. Anything else answers them all."""
    cell = parse_structure(cell)
    if isinstance(cell, str):
        cell = _BOOLEANS.get(cell.strip().lower(), cell)
    return iter(cell) if isinstance(cell, list | tuple) else repeat(cell)


class Review:
    """One row's decisions, in the form that each interrupt takes.

    Args:
        decide: Gives the decision on a question. A blank one leaves the graph paused.
        is_for_each_call: Whether to ask it once for each call of a question about several.
    """

    def __init__(self, decide: Callable[[Any], Any], *, is_for_each_call: bool) -> None:
        self._decide = decide
        self._is_for_each_call = is_for_each_call

    async def answers(self, questions: Interrupts) -> dict[str, Any] | None:
        """The answers by the interrupts' ids. None where the graph is to stay paused."""
        if not questions:  # A static interrupt asks nothing, and cannot be told no.
            return {} if is_approval(await self._decision(None)) else None
        answers = {name: await self._answer(question) for name, question in questions.items()}
        return None if any(answer is None for answer in answers.values()) else answers

    async def _answer(self, question: Any) -> Any:
        decision = await self._decision(question)
        if decision is None:
            return None
        actions = actions_in(question)
        if actions is None:
            is_per_call = isinstance(question, Mapping) and question.get("type") == "tool_approval"
            return _for_middleware(decision) if is_per_call else decision
        if isinstance(decision, Mapping) and "decisions" in decision:
            return decision
        if isinstance(decision, list):
            decisions = decision
        elif self._is_for_each_call:
            decisions = [decision, *[await self._decision(question) for _ in actions[1:]]]
        else:
            decisions = [decision] * len(actions)
        if any(one is None for one in decisions):
            return None
        return {"decisions": list(map(_for_middleware, decisions))}

    async def _decision(self, question: Any) -> Any:
        try:
            decision = await in_thread(self._decide, question)
            if inspect.isawaitable(decision):
                decision = await decision
        except Exception as error:
            message = f"on_interrupt failed: {Failure.of(error).message}"
            raise ReviewError(ErrorKind.SIMULATOR_ERROR, message) from error
        return None if is_blank(decision) else decision


def _for_middleware(decision: Any) -> Any:
    """A yes or a no as `HumanInTheLoopMiddleware` takes it."""
    if isinstance(decision, Mapping) and "type" in decision:
        return decision
    says_yes = is_approval(decision)
    if says_yes is None or str(decision).strip().lower() in ("edit", "respond"):
        raise ReviewError(
            ErrorKind.INVALID_INPUT,
            f"on_interrupt gave {decision!r}. Give 'approve', 'reject', or one of the "
            "middleware's decisions as a dict.",
        )
    return {"type": "approve" if says_yes else "reject"}
