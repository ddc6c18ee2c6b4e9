"""Limits on how an agent works."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Unpack

from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_customeval._support.secrets import MASK
from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.agents.calls_made import CallMade, CallsMade, calls_made
from langchain_customeval.evaluators.agents.matching import show_call, show_calls
from langchain_customeval.evaluators.agents.results import (
    FailureTest,
    check_results_known,
    checked_test,
    failed_steps,
    has_failed,
    places_of,
    show_at,
)
from langchain_customeval.evaluators.agents.tools import Tool
from langchain_customeval.evaluators.agents.unfinished import KeepsBreaches
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.evaluators.heuristics.schema_validator import SchemaValidator
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.text import as_data, to_json
from langchain_customeval.traces.proof import masked

_MOST_SHOWN = 5


@dataclass(frozen=True)
class _Problem:
    """One reason why a row fails, with the calls that are to blame."""

    message: str
    calls: list[CallMade]


class StepsEvaluator(KeepsBreaches, Heuristic):
    """Passes when the agent stays within limits on its steps, repeats and tool errors.

    The result has its counts of `steps`, `repeats` and `errors`. The feedback key is `steps`.

    Args:
        max_steps: The most model calls and tool calls allowed, together.
        max_repeats: The most calls allowed that repeat an earlier one's tool and arguments.
        max_errors: The most failed tool calls allowed.
        tools: The agent's tools, or their JSON definitions. Each call must name one of them, and
            have arguments that fit its schema.
        is_failure: A function that tells whether a tool's `Step` failed, as in `OutcomeEvaluator`.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If there is neither a limit nor `tools`, a limit is negative, or a tool cannot
            be read.

    Example:
        >>> search = {"name": "search", "args": {"query": "tea"}}
        >>> StepsEvaluator(max_repeats=0).invoke([search, search])["reasoning"]
        'Repeated calls: 1, over the limit of 0: search({"query": "tea"}).'
    """

    evaluation_name = "steps"
    requires_prediction = False
    reads_trace = True

    def __init__(
        self,
        max_steps: int | None = None,
        *,
        max_repeats: int | None = None,
        max_errors: int | None = None,
        tools: Sequence[Tool] | None = None,
        is_failure: FailureTest | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        limits = [limit for limit in (max_steps, max_repeats, max_errors) if limit is not None]
        if (not limits and tools is None) or any(not limit >= 0 for limit in limits):
            raise InputError(
                "Give tools=, or max_steps=, max_repeats= or max_errors= of 0 or more."
            )
        self.max_steps = max_steps
        self.max_repeats = max_repeats
        self.max_errors = max_errors
        self.is_failure = checked_test(is_failure)
        self.blocking = self.blocking or is_failure is not None
        self._schemas = None if tools is None else dict(map(_schema_of, tools))
        self._validators = {
            name: SchemaValidator(schema, check_formats=False)
            for name, schema in (self._schemas or {}).items()
        }

    def _settings(self) -> Mapping[str, Any]:
        return {**self._constructor_args, "tools": self._schemas}

    def _evaluate_strings(self, *, case: Case) -> Score:
        evidence = calls_made(case)
        calls = evidence.calls
        steps = len(calls) + (len(case.trace.model_calls()) if case.trace else 0)
        times_called = Counter(_identity(made.call) for made in calls if made.call.args is not None)
        repeats = times_called.total() - len(times_called)
        failed = [made for made in calls if has_failed(made, self.is_failure)]
        errors = len(failed) + sum(made.failed_attempts for made in calls)

        problems = []
        if self.max_steps is not None and steps > self.max_steps:
            problems.append(_Problem(f"Steps: {steps}, over the limit of {self.max_steps}.", []))
        if self.max_repeats is not None and repeats > self.max_repeats:
            problems.append(self._too_many_repeats(repeats, calls, times_called))
        if self.max_errors is not None and errors > self.max_errors:
            problems.append(self._too_many_errors(errors, calls, failed))
        if self._schemas is not None:
            problems.extend(islice(self._invalid_calls(calls, case), _MOST_SHOWN))

        totals = {"steps": steps, "repeats": repeats, "errors": errors}
        if not problems:
            self._check_evidence(evidence, totals)
            summary = f"Steps: {steps}, repeated calls: {repeats}, tool errors: {errors}."
            return Score("steps", True, summary, details=totals)
        reasoning = " ".join(problem.message for problem in problems)
        wrong_calls = [made for problem in problems for made in problem.calls]
        details = {**totals, **failed_steps(wrong_calls, calls, case.trace)}
        return Score("steps", False, reasoning, details=details)

    def _too_many_repeats(
        self, repeats: int, calls: list[CallMade], times_called: Counter[tuple[str, str]]
    ) -> _Problem:
        """Blame the repeats of the commonest call, but not its first use."""
        commonest = max(calls, key=lambda made: times_called[_identity(made.call)]).call
        identical = [made for made in calls if _identity(made.call) == _identity(commonest)]
        message = (
            f"Repeated calls: {repeats}, over the limit of {self.max_repeats}: "
            f"{show_call(commonest)}."
        )
        return _Problem(message, identical[1:])

    def _too_many_errors(
        self, errors: int, calls: list[CallMade], failed: list[CallMade]
    ) -> _Problem:
        retried = [made for made in calls if made.failed_attempts]
        message = (
            f"Tool errors: {errors}, over the limit of {self.max_errors}: "
            f"{show_calls(failed or retried)}."
        )
        return _Problem(message, failed)

    def _check_evidence(self, evidence: CallsMade, totals: Mapping[str, int]) -> None:
        """Refuse a pass where something that is limited could not be counted."""
        strays: Counter[str] = Counter()
        for stray in evidence.trace.strays:
            strays[stray.kind] += stray.times
        most = (
            (totals["steps"] + strays["tool"] + strays["model"], self.max_steps),
            (totals["repeats"] + strays["tool"], self.max_repeats),
            (totals["errors"] + strays["tool"], self.max_errors),
            (strays["tool"], None if self._schemas is None else 0),
        )
        could_fail = any(limit is not None and count > limit for count, limit in most)
        if unseen := evidence.gap(lambda _: could_fail):
            raise unseen
        calls = evidence.calls
        needs_arguments = self.max_repeats is not None or self._schemas is not None
        if needs_arguments and any(made.call.args is None for made in calls):
            raise EvaluationError(ErrorKind.NO_EVIDENCE, "The calls' arguments are not known.")
        if self.max_errors is not None and any(made.step is None for made in calls):
            raise EvaluationError(ErrorKind.NO_EVIDENCE, "The calls' results are not known.")
        if self.max_errors is not None and len(calls) > self.max_errors:
            check_results_known(calls, self.is_failure)

    def _invalid_calls(self, calls: list[CallMade], case: Case) -> Iterator[_Problem]:
        for made, place in zip(calls, places_of(calls, case.trace), strict=True):
            if problem := self._schema_problem(made.call):
                message = f"{show_at(made, place)}: {problem.rstrip('.')}."
                yield _Problem(message, [made])

    def _schema_problem(self, call: ToolCall) -> str | None:
        if call.name not in self._validators:
            return "there is no such tool"
        if call.args is None:
            return None
        text = to_json(call.args)
        if MASK in text:
            raise masked()
        return next(self._validators[call.name].problems(json.loads(text)), None)


def _identity(call: ToolCall) -> tuple[str, str]:
    return call.name, json.dumps(call.args, sort_keys=True, default=as_data)


def _schema_of(tool: Any) -> tuple[str, dict[str, Any]]:
    try:
        function = convert_to_openai_tool(tool)["function"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{tool!r:.80} is not a tool, or the definition of one.") from None
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    # A tool drops an argument that it does not know, so the call does not do what was meant.
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return function["name"], closed | schema
