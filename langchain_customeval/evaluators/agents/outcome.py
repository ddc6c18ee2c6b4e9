"""Whether an agent did the job, by whichever path."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.records import ABSENT, lookup
from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import Score
from langchain_customeval.core.wording import argument
from langchain_customeval.evaluators.agents.calls_made import (
    CallMade,
    CallsMade,
    calls_in_value,
    calls_made,
)
from langchain_customeval.evaluators.agents.matching import (
    Arguments,
    CallMatcher,
    Matcher,
    expected_calls,
    show_calls,
    unpaired,
)
from langchain_customeval.evaluators.agents.results import (
    FailureTest,
    check_results_known,
    checked_test,
    failed_steps,
    has_failed,
    is_no_answer,
    is_rejected,
    is_unanswered,
    places_of,
    show_at,
)
from langchain_customeval.evaluators.agents.tools import Tool, action_names, tool_names
from langchain_customeval.evaluators.agents.unfinished import KeepsBreaches
from langchain_customeval.evaluators.heuristics.base import Heuristic, quoted
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.messages.text import as_text, excerpt
from langchain_customeval.text.normalize import fold
from langchain_customeval.text.numbers import NumberSpans, with_bare_digits
from langchain_customeval.traces.proof import matches
from langchain_customeval.traces.trace import Trace

_CALLS_COLUMN = "expected_calls"


class OutcomeEvaluator(KeepsBreaches, Heuristic):
    """Passes when the agent made the expected changes and no others, and said what it had to.

    The successful calls of the `actions` must equal the expected ones, in any order. Other calls do
    not matter. The expected calls are the reference, or a column `expected_calls`, and an empty one
    means that nothing should change. The result lists the `missing` and `unwanted` calls, the
    latter with their `step`, and what was `unsaid`. The feedback key is `outcome`.

    A tool that ran twice for one request counts as two calls. An action that was requested and has
    no result leaves the row unscored, unless it would fail either way. Without `tools`, a reference
    of bare names that are neither actions nor calls, such as "Paris", does not pass. Texts to say
    match as whole words and numbers in any letter case, and "1,000.00" matches "1000".

    Args:
        actions: The tools that change state, or their names, or patterns such as "cancel_*".
        says_key: A column of texts that the agent must say, in any of its replies.
        is_failure: A function that tells from a tool's `Step` whether its result is a failure. By
            default, a result that starts with "Error" or is like `{"error": ...}` is. A call that
            raised has always failed.
        arguments: How arguments are compared: "exact", "partial", "loose" or "ignore".
        matchers: Other comparisons for single tools or arguments, as in `ToolCallEvaluator`.
        ignore_order: Whether the items of every list in the arguments may come in any order.
        tools: All the agent's tools, or their names. Any other name in `actions` is refused, and
            a row that ran another tool gets no pass. Without them, a row is unscored where a name
            only nearly matches a tool's.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `actions` names no tool or is not among the `tools`, or a
            comparison is unknown.

    Example:
        >>> refund = {"name": "refund", "args": {"euros": 5}}
        >>> row = {"prediction": [refund], "reference": []}
        >>> OutcomeEvaluator(["refund"]).invoke(row)["reasoning"]
        'Not wanted: refund({"euros": 5}).'
    """

    evaluation_name = "outcome"
    requires_prediction = False
    reads_trace = True
    _operational = Heuristic._operational | {"tools"}

    def __init__(
        self,
        actions: Iterable[Tool],
        *,
        says_key: str | None = None,
        is_failure: FailureTest | None = None,
        arguments: Arguments = "exact",
        matchers: Mapping[str, Matcher] | None = None,
        ignore_order: bool = False,
        tools: Iterable[Tool] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self._tools = None if tools is None else tool_names(tools)
        self.actions = action_names(actions, self._tools)
        self.says_key = says_key
        self.is_failure = checked_test(is_failure)
        self._matcher = CallMatcher(arguments, matchers or {}, ignore_order)
        self.blocking = self.blocking or self._matcher.has_functions or is_failure is not None

    def _settings(self) -> Mapping[str, Any]:
        return {**self._constructor_args, "actions": self.actions}

    def _is_action(self, call: CallMade) -> bool:
        return matches(call.call.name, self.actions)

    def _evaluate_strings(self, *, case: Case) -> Score:
        expected = _expected(case)
        wanted = list(filter(self._is_action, expected))
        self._check_is_whole_log(case)
        evidence = calls_made(case)
        calls = evidence.calls
        not_failed = self._actions_not_failed(calls)
        succeeded = [action for action in not_failed if not is_unanswered(action)]
        missing, unwanted = self._compare(succeeded, wanted)
        unsaid = self._unsaid(case)
        if case._breaches_only:  # A later turn might have said the rest.
            unsaid = []
        if unseen := evidence.gap_for(self.actions):
            if not (unwanted or unsaid):
                raise unseen
            missing = []

        passed = not (missing or unwanted or unsaid)
        if passed:
            self._check_names(expected, evidence)
            self._check_no_new_tool(evidence.trace)
            check_results_known(succeeded, self.is_failure)
        has_unanswered = len(succeeded) < len(not_failed)
        if has_unanswered and not unsaid and not unwanted:
            self._check_is_settled(not_failed, wanted, missing)

        places = dict(zip(map(id, calls), places_of(calls, case.trace), strict=True))
        placed_unwanted = [(action, places[id(action)]) for action in unwanted]
        if passed:
            reasoning = self._describe_success(succeeded, expected)
        else:
            reasoning = _describe_failure(missing, placed_unwanted, unsaid)
        details = {
            "missing": [_as_json(action) for action in missing],
            "unwanted": [_as_json(action) | {"step": place} for action, place in placed_unwanted],
            "unsaid": unsaid,
            **failed_steps(unwanted, calls, case.trace),
        }
        return Score("outcome", passed, reasoning, details=details)

    def _actions_not_failed(self, calls: list[CallMade]) -> list[CallMade]:
        """The actions that succeeded, and those that have no result."""
        actions = [call for call in calls if self._is_action(call) and not is_rejected(call)]
        return [action for action in actions if not has_failed(action, self.is_failure)]

    def _describe_success(self, succeeded: list[CallMade], expected: list[CallMade]) -> str:
        text = f"Did {show_calls(succeeded)}." if succeeded else "Nothing changed, as expected."
        ignored = [wanted.call.name for wanted in expected if not self._is_action(wanted)]
        if ignored:
            text += f" Expected, but not among the actions: {quoted(dict.fromkeys(ignored))}."
        return text

    def _check_names(self, expected: list[CallMade], evidence: CallsMade) -> None:
        """Refuse a pass that may rest on a misspelt name, or on a reference that is an answer."""
        called = [attempt.call.name for attempt in evidence.calls]
        named = [wanted.call.name for wanted in expected]
        if self._tools is not None:
            unknown = [name for name in named if name not in self._tools]
        else:
            evidence.check_names(self.actions, named)
            are_calls = any(
                wanted.call.args is not None
                or self._is_action(wanted)
                or wanted.call.name in called
                for wanted in expected
            )
            unknown = [] if are_calls else named
        if unknown:
            raise EvaluationError(
                ErrorKind.UNKNOWN_SHAPE,
                f"The reference has {quoted(unknown)}, which is not known to be a tool. Pass "
                "reference_key= to name the expected calls, or all the agent's tools as tools=.",
            )

    def _check_no_new_tool(self, trace: Trace) -> None:
        """One that was added after the list was written may change something."""
        if self._tools is None:
            return
        ran = (step for step in trace.of_kind("tool") if step.call_id and step.start is not None)
        if new := dict.fromkeys(step.name for step in ran if step.name not in self._tools):
            raise EvaluationError(
                ErrorKind.NO_EVIDENCE,
                f"The agent ran {quoted(new)}, which is not among its tools=. Add it there and, if "
                "it changes something, to actions=.",
            )

    def _check_is_whole_log(self, case: Case) -> None:
        """The last turn of a recorded chat is its prediction, and the others are its input."""
        prediction_has_history = len(case._added_messages) < len(case._returned_messages)
        if case._app_ran or case._keys.prediction or prediction_has_history:
            return
        if any(map(self._is_action, calls_in_value(case._given_messages) or ())):
            raise EvaluationError(
                ErrorKind.AMBIGUOUS_FIELD,
                "The input's earlier turns have actions too. To grade the whole conversation, load "
                f"its column as the prediction, with {argument('prediction', 'messages')}.",
            )

    def _compare(
        self, made: list[CallMade], wanted: list[CallMade]
    ) -> tuple[list[CallMade], list[CallMade]]:
        return unpaired(made, wanted, self._matcher.options(made, wanted))

    def _check_is_settled(
        self, made: list[CallMade], wanted: list[CallMade], missing: list[CallMade]
    ) -> None:
        """A call without a result may or may not have run. The row fails only if it must."""
        still_missing, _ = self._compare(made, wanted)
        if not (missing and still_missing):
            asked = show_calls(list(filter(is_unanswered, made)))
            raise EvaluationError(
                ErrorKind.NO_EVIDENCE,
                f"The model asked for {asked}, and no result shows whether that ran. Use "
                "LangChain's tools or @traceable, or return the tools' messages.",
            )

    def _unsaid(self, case: Case) -> list[str]:
        """The texts that the agent had to say, and did not."""
        required = [] if self.says_key is None else _required(case, self.says_key)
        if not required:
            return []
        replies = [str(message.text) for message in case._added_messages if message.type == "ai"]
        # The answer may be a tool's result, or structured output.
        said = _normalized("\n".join([*replies, "" if is_no_answer(case) else case._strings()]))
        return [text for text in required if not _is_in(_normalized(text), said)]


def _describe_failure(
    missing: list[CallMade], unwanted: list[tuple[CallMade, int | None]], unsaid: list[str]
) -> str:
    """`unwanted` has each call with its place in the trace."""
    problems = []
    if missing:
        problems.append(f"Missing: {show_calls(missing)}.")
    if unwanted:
        descriptions = [show_at(action, place) for action, place in unwanted]
        problems.append(f"Not wanted: {', '.join(descriptions)}.")
    if unsaid:
        problems.append(f"Not said: {quoted(unsaid)}.")
    return " ".join(problems)


def _expected(case: Case) -> list[CallMade]:
    columns = {**case.metadata, **(case.expected if isinstance(case.expected, dict) else {})}
    if case._keys.reference is None and _CALLS_COLUMN in columns:
        reference = columns[_CALLS_COLUMN]
    elif case.expected is None and case._keys.reference is None:
        raise EvaluationError(
            ErrorKind.MISSING_FIELD,
            "outcome needs the expected calls, and the data has no reference. Pass reference_key= "
            "to name their column, and write [] where nothing should change.",
        )
    else:
        reference = case._raw_reference
    if reference is None or (isinstance(reference, str) and not reference.strip()):
        return []
    calls = expected_calls(reference)
    # Taken for the name of a tool that only reads, an answer would let an idle agent pass.
    if any(wanted.call.args is None and not wanted.call.name[0].isalpha() for wanted in calls):
        message = (
            f"The reference {excerpt(reference)} is not calls. Pass reference_key= to name them."
        )
        raise EvaluationError(ErrorKind.UNKNOWN_SHAPE, message)
    return calls


def _column(case: Case, key: str) -> object:
    for record in (case.metadata, case.expected, case.inputs):
        value = lookup(record, key)
        if value is not ABSENT:
            return value
    raise EvaluationError(
        ErrorKind.MISSING_FIELD,
        f"The row has no column {key!r}. Leave it empty where nothing has to be said.",
    )


def _required(case: Case, key: str) -> list[str]:
    """The texts in a column that holds one text, a list, or a list as JSON."""
    value = _column(case, key)
    if isinstance(value, str) and isinstance(parsed := parse_json(value), list):
        value = parsed
    items = value if isinstance(value, list | tuple) else [value]
    texts = (as_text(item).strip() for item in items if item == item)  # NaN is pandas' blank.
    return list(filter(None, texts))


def _normalized(text: str) -> str:
    """So that "1,000.00" is "1000", in any letter case, spacing and emphasis."""
    return " ".join(with_bare_digits(fold(text).replace("*", "")).split())


def _is_in(part: str, text: str) -> bool:
    """As whole words and numbers: "4" is not in "14", "4.5" or "A4"."""
    before = "(?<![a-z0-9])" if part[:1].isalnum() else ""
    after = "(?![a-z0-9])" if part[-1:].isalnum() else ""
    numbers = NumberSpans(text, digits_only=True)
    places = re.finditer(before + re.escape(part) + after, text)
    return any(not numbers.are_cut_by(*place.span()) for place in places)


def _as_json(made: CallMade) -> dict[str, Any]:
    return {"name": made.call.name, "args": loads(dumps(made.call.args))}
