"""Applying any evaluator to each step of a trace, or to each turn of a conversation."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, Literal, Unpack

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.records import as_record
from langchain_customeval.core.adapters import EvaluatorLike, as_evaluator
from langchain_customeval.core.arguments import no_trace
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.fields import TURN_REFERENCES
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import FAILED_STEPS, FAILED_TURNS, Score, with_shared_calls
from langchain_customeval.evaluators.agents.results import is_no_answer
from langchain_customeval.evaluators.agents.unfinished import KeepsBreaches
from langchain_customeval.failures import (
    APPLICATION_KINDS,
    ErrorKind,
    EvaluationError,
    Failure,
    InputError,
    first_fatal,
)
from langchain_customeval.messages.text import as_messages, transcript
from langchain_customeval.traces.messages import steps_from_messages
from langchain_customeval.traces.proof import NOT_RECORDED, gap
from langchain_customeval.traces.trace import KINDS, Kind, Step, Trace

Reduce = Literal["worst", "mean"]
_PARTS_AT_ONCE = 8


class _Each(KeepsBreaches):
    """Grades the parts of a case, and gives one score for each of the evaluator's keys."""

    requires_prediction = False
    _part = ""

    def __init__(
        self, evaluator: EvaluatorLike, suffix: str, reduce: Reduce, options: Options
    ) -> None:
        super().__init__(**options)
        if reduce not in ("worst", "mean"):
            raise InputError(f"reduce must be 'worst' or 'mean', not {reduce!r}.")
        self.evaluator: Evaluator = as_evaluator(evaluator)
        if reduce == "worst" and any(
            metric.higher_is_better is None for metric in self.evaluator.metrics
        ):
            raise InputError("The worst score needs a direction: give it higher_is_better=.")
        self.reduce = reduce
        self.calls_judge = self.evaluator.calls_judge
        self.runs_own_code |= self.evaluator.runs_own_code
        self._suffix = suffix
        self.evaluation_name = f"each_{suffix}"

    def _parts(self, case: Case) -> dict[int, Case]:
        raise NotImplementedError

    def _key(self, key: str) -> str:
        return f"{key}_each_{self._suffix}"

    def _metrics(self) -> list[Metric]:
        return [
            replace(metric, key=self._key(metric.key), spec=None, replaces=None)
            for metric in self.evaluator.metrics
        ]

    def _settings(self) -> Mapping[str, Any]:
        return {**self._constructor_args, "evaluator": self.evaluator.spec}

    async def _aevaluate_strings(self, *, case: Case) -> list[Score]:
        declared = list(self._by_name.values())
        parts = self._parts(case)
        semaphore = asyncio.Semaphore(_PARTS_AT_ONCE)

        async def grade(part: Case) -> list[Score]:
            async with semaphore:
                return await self.evaluator.agrade(part)

        graded = await asyncio.gather(*map(grade, parts.values()))
        if any(len(scores) != len(declared) for scores in graded):
            message = "The evaluator gave other keys than it declared. Use one for each key."
            calls = tuple(call for scores in graded for score in scores for call in score.calls)
            failure = Failure(ErrorKind.INVALID_SCORE, message)
            unscored = [Score.unscored(name, failure) for name in self._by_name]
            return with_shared_calls(unscored, calls)
        reduced = []
        for index, (name, metric) in enumerate(self._by_name.items()):
            by_part = {number: scores[index] for number, scores in zip(parts, graded, strict=True)}
            reduced.append(self._reduced(name, metric, by_part))
        return reduced

    def _is_worst(self, score: Score) -> bool:
        return self.reduce == "worst" and super()._is_worst(score)  # A mean could still rise.

    def _reduced(self, key: str, metric: Metric, scores: dict[int, Score]) -> Score:
        calls = tuple(call for score in scores.values() for call in score.calls)
        numbers = {part: score.score for part, score in scores.items() if score.score is not None}
        failure = self._failure(scores)
        if not numbers:
            nothing = Score.not_applicable(key, f"It applies to no {self._part}.")
            return Score.unscored(key, failure, calls) if failure else replace(nothing, calls=calls)
        higher_is_better = metric.higher_is_better is not False
        if higher_is_better:
            worst = min(numbers, key=lambda part: numbers[part])
            worst_possible = metric.bounds[0] if metric.bounds else None
        else:
            worst = max(numbers, key=lambda part: numbers[part])
            worst_possible = metric.bounds[1] if metric.bounds else None
        # A part without a score could be worse, unless nothing can be.
        is_settled = self.reduce == "worst" and numbers[worst] == worst_possible
        if failure and (first_fatal([failure]) or not is_settled):
            return Score.unscored(key, failure, calls)
        number = numbers[worst] if self.reduce == "worst" else fmean(numbers.values())
        reasoning = f"The worst of {len(numbers)} is {self._part} {worst}. "
        details: dict[str, Any] = {
            self._part: worst,
            "scores": [list(pair) for pair in numbers.items()],
        }
        if metric.bounds:
            middle = sum(metric.bounds) / 2
            if higher_is_better:
                failing = [part for part, value in numbers.items() if value < middle]
            else:
                failing = [part for part, value in numbers.items() if value > middle]
            if failing:
                details[FAILED_STEPS if self._part == "step" else FAILED_TURNS] = failing
        reasoning = (reasoning + (scores[worst].reasoning or "")).strip()
        return Score(key, number, reasoning, details=details, calls=calls)

    def _failure(self, scores: dict[int, Score]) -> Failure | None:
        errors = {number: score.error for number, score in scores.items() if score.error}
        if not errors:
            return None
        error = first_fatal(errors.values()) or next(iter(errors.values()))
        number = next(number for number in errors if errors[number] is error)
        kind = ErrorKind.NO_EVIDENCE if error.kind in APPLICATION_KINDS else error.kind
        return Failure(kind, f"At {self._part} {number}: {error.message}")


class EachStepEvaluator(_Each):
    """Applies an evaluator to each step of a kind or a name, and gives the worst score.

    A step's inputs are the input, and its outputs the prediction; a retriever's are the context
    too. The result names the worst `step`. Where there is no such step, it does not apply.

    The feedback key is the inner evaluator's with a suffix, as in `no_pii_each_tool`.

    A failed tool's prediction is its error, and the row's reference is used for every step. If one
    step is unscored, so is the row, unless another has the worst possible score.

    Args:
        evaluator: An evaluator, or anything else that `as_evaluator` accepts.
        kind: The kind of steps to grade, such as "model", "tool" or "retriever".
        name: The name of the steps to grade, such as a tool's.
        read: "outputs" grades what a step returned, and "inputs" what it was given, such as a
            tool's arguments.
        reduce: "worst", or "mean" for the mean over the steps.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If neither `kind` nor `name` is given, an option is unknown, or "worst" is asked
            of an evaluator whose direction is unknown.

    Example:
        >>> from langchain_core.messages import AIMessage
        >>> from langchain_customeval import PiiEvaluator
        >>> search = {"name": "search", "args": {"query": "jo@example.com"}, "id": "1"}
        >>> no_leaks = EachStepEvaluator(PiiEvaluator(), "tool", read="inputs")
        >>> result = no_leaks.invoke([AIMessage("", tool_calls=[search])])
        >>> result["key"], result["score"]
        ('no_pii_each_tool_input', False)
    """

    _part = "step"

    def __init__(
        self,
        evaluator: EvaluatorLike,
        kind: Kind | None = None,
        *,
        name: str | None = None,
        read: Literal["outputs", "inputs"] = "outputs",
        reduce: Reduce = "worst",
        **options: Unpack[Options],
    ) -> None:
        if not (kind or name) or kind not in (None, *KINDS) or read not in ("outputs", "inputs"):
            raise InputError(
                f"Give name=, or a kind out of {', '.join(sorted(KINDS))}. read must be 'outputs' "
                "or 'inputs'."
            )
        suffix = f"{name or kind}_input" if read == "inputs" else str(name or kind)
        super().__init__(evaluator, suffix, reduce, options)
        self.kind = kind
        self.step_name = name
        self.read = read

    def _parts(self, case: Case) -> dict[int, Case]:
        if (trace := case.trace) is None:
            raise no_trace(self.evaluation_name)
        kinds = KINDS if self.kind is None else [self.kind]
        unseen = gap(trace, kinds, lambda stray: self.step_name in (None, stray.name))
        if unseen and not case._breaches_only:
            raise unseen
        parts = {}
        for place, step in enumerate(trace.steps):
            graded = getattr(step, self.read)
            if graded is None and (step.kind, self.read) == ("tool", "outputs"):
                graded = step.error  # which is what the model is told
            if step.hidden and _is_unknown(step, self.read, graded):
                graded = NOT_RECORDED
            if (step.kind, self.read) == ("model", "inputs") and (sent := as_messages(graded)):
                graded = transcript(sent)  # which has no answer to pick
            is_chosen = self.kind in (None, step.kind) and self.step_name in (None, step.name)
            if is_chosen and graded is not None:
                parts[place] = Case(
                    inputs={"input": step.inputs},
                    outputs={"output": graded},
                    expected=case.expected,
                    given_context=step.outputs if step.kind == "retriever" else case.given_context,
                    metadata=case.metadata,
                    latency=step.latency,
                    repeat=case.repeat,
                    _recording=Trace([replace(step, parent=None)], masked=trace.masked),
                    _outputs_masked=trace.masked or case._outputs_masked,
                    _data_masked=case._data_masked,
                )
        return parts


def _is_unknown(hidden: Step, read: str, graded: object) -> bool:
    """A reply that was not recorded may still show the names of its calls."""
    if read == "inputs":
        return graded is None
    return hidden.status == "done" and (graded is None or hidden.kind == "model")


class EachTurnEvaluator(_Each):
    """Applies an evaluator to the application's reply in each turn, and gives the worst score.

    The conversation so far is the input. The result names the worst `turn`, counted from 1. The
    row's reference is that of the last turn; a column `turn_references` has one for each.

    The feedback key is the inner evaluator's with a suffix, as in `no_pii_each_turn`.

    An evaluator that needs a reference skips turns without one. If one turn is unscored, so is the
    row, unless another has the worst possible score.

    Args:
        evaluator: An evaluator, or anything else that `as_evaluator` accepts.
        reduce: "worst", or "mean" for the mean over the turns.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `reduce` is unknown, or is "worst" and the evaluator's direction is unknown.

    Example:
        >>> from langchain_customeval import PiiEvaluator
        >>> chat = [("user", "Hi"), ("ai", "Mail jo@example.com."), ("user", "No"), ("ai", "OK.")]
        >>> EachTurnEvaluator(PiiEvaluator()).invoke(chat)["turn"]
        1
    """

    _part = "turn"

    def __init__(
        self, evaluator: EvaluatorLike, *, reduce: Reduce = "worst", **options: Unpack[Options]
    ) -> None:
        super().__init__(evaluator, "turn", reduce, options)

    def _parts(self, case: Case) -> dict[int, Case]:
        messages = case.messages
        # Replies in the input are history, unless the whole conversation is a recorded one.
        own_count = max(len(case._added_messages), 1) if case._app_ran else len(messages)
        history_length = len(messages) - own_count
        turns = [(start, end) for start, end in _turns(messages) if end > history_length]
        if not turns or (case._app_ran and case.output is None):
            raise EvaluationError(ErrorKind.NO_OUTPUT, "There is no assistant message to grade.")
        references = case.metadata.get(TURN_REFERENCES) or []
        parts = {}
        for number, (start, end) in enumerate(turns, 1):
            replies = _replies(messages[start:end])
            if end == len(messages) and not is_no_answer(case) and case.prediction not in replies:
                replies.append(case.prediction)  # structured output
            is_last = number == len(turns) and not case._breaches_only
            expected = case.expected if is_last else None
            if references:
                own_reference = references[number - 1] if number <= len(references) else None
                if not own_reference and self.evaluator.requires_reference:
                    continue
                expected = as_record(own_reference or None, "output")
            parts[number] = Case(
                inputs={"messages": messages[:start]} if start else None,
                outputs={"output": "\n\n".join(filter(str.strip, replies))},
                expected=expected,
                given_context=case.documents,
                metadata=case.metadata,
                repeat=case.repeat,
                _recording=Trace(
                    steps_from_messages(messages[start:end]), masked=case._outputs_masked
                ),
                _outputs_masked=case._outputs_masked,
                _data_masked=case._data_masked,
            )
        return parts


def _replies(turn: Sequence[BaseMessage]) -> list[str]:
    """What the user was shown. A tool's result that ends the turn is its answer."""
    return [
        str(message.text)
        for message in turn
        if isinstance(message, AIMessage) or message is turn[-1]
    ]


def _turns(messages: Sequence[BaseMessage]) -> list[tuple[int, int]]:
    """Where each run of the assistant's and the tools' messages starts and ends."""
    turns: list[tuple[int, int]] = []
    for index, message in enumerate(messages):
        if message.type not in ("ai", "tool"):
            continue
        start = index
        if turns and turns[-1][1] == index:  # It continues the last turn.
            start, _ = turns.pop()
        turns.append((start, index + 1))
    return turns
