"""An agent's tool calls against the expected ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, get_args

from langchain_core.tools import BaseTool

from langchain_customeval.core.case import Case
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.agents.calls_made import CallMade, CallsMade, calls_made
from langchain_customeval.evaluators.agents.matching import (
    Arguments,
    CallMatcher,
    Matcher,
    expected_calls,
    pair_off,
    show_calls,
    unpaired,
)
from langchain_customeval.evaluators.agents.results import failed_steps
from langchain_customeval.evaluators.agents.tools import Tool, check_among_tools, tool_names
from langchain_customeval.evaluators.agents.unfinished import KeepsBreaches
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.failures import EvaluationError, Failure, InputError
from langchain_customeval.messages.calls import ToolCall, parse_json
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.traces.proof import check_names, matches
from langchain_customeval.traces.trace import Trace

Mode = Literal["in_order", "any_order", "subset", "superset"]
_MATCH = "tool_calls"
_RULE = "forbidden_tools"
_SHARES = ("tool_precision", "tool_recall")
_NAME = r"[\w.:/-]*\w"
_WRITTEN_CALLS = re.compile(
    rf"""[\[{{] | ```(?:json)?\s*[\[{{] | .*<tool_call>  # JSON, also where it is broken
      | {_NAME}\(                                     # search(query="tea")
      | {_NAME}(?:\s*[,;|>\n]\s*{_NAME})*\Z           # one name, or several
    """,
    re.VERBOSE | re.DOTALL,
)


class ToolCallEvaluator(KeepsBreaches, Heuristic):
    """Passes when the application's tool calls match the expected ones.

    It reads every call of the row, from the trace and from returned messages or calls. Where
    nothing shows them, the row is unscored. Expected calls are messages,
    `{"name": ..., "args": ...}` dicts, or bare names, which match any arguments. An expected value
    may be `{"$one_of": [...]}` or `{"$optional": ...}`. A chat whose reference is a reply in words
    expects no call. Calls made together have no order. The feedback key is `tool_calls`.

    A reference of `[]`, or an assistant's message without calls, also expects no call. Words beside
    an input that is not a chat leave the row unscored. Of the `matchers`, "tool.argument" comes
    first, then "*.argument", then "tool". `forbidden` counts a call that a reviewer rejected, as
    the agent tried it.

    Args:
        expected: The expected calls for every row. By default, each row's reference.
        mode: "in_order" and "any_order" require the same calls. "subset" allows only expected
            calls, and "superset" requires all the expected ones and allows more.
        arguments: How arguments are compared: "exact"; "ignore"; "partial", which allows arguments
            beyond those expected; or "loose", which overlooks letter case, spaces and `,./-_*^` in
            texts, as the Berkeley Function Calling Leaderboard does.
        matchers: Other comparisons, by "tool", "tool.argument" or "*.argument". Each is one of
            those four, "ignore_case", "ignore_order", or a function of the given and the expected
            value.
        ignore_order: Whether the items of every list in the arguments may come in any order.
        partial_credit: Whether to also give `tool_precision` and `tool_recall`: the share of the
            calls that were expected, and the share of the expected ones that were made.
        forbidden: Tools, names, patterns such as "delete_*", or calls that must not be made. It is
            a rule for `compare`. With only this, the reference is not read. Beside expected calls,
            the rule has the key `forbidden_tools`.
        tools: All the agent's tools, or their names. Any other name in `forbidden` is refused.
            Without them, a row is unscored where a name only nearly matches a tool's.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If the mode or a comparison is unknown, or `forbidden` cannot be read as calls
            or is not among the `tools`.

    Example:
        >>> calls = [{"name": "search", "args": {"query": "tea"}}]
        >>> ToolCallEvaluator(["search", "order"]).invoke(calls)["reasoning"]
        'Missing: order.'
        >>> ToolCallEvaluator(forbidden=["delete_account"]).invoke(calls)["score"]
        True
    """

    evaluation_name = _MATCH
    requires_prediction = False
    reads_trace = True
    _operational = Heuristic._operational | {"tools"}

    def __init__(
        self,
        expected: Sequence[Any] | None = None,
        *,
        mode: Mode = "in_order",
        arguments: Arguments = "exact",
        matchers: Mapping[str, Matcher] | None = None,
        ignore_order: bool = False,
        partial_credit: bool = False,
        forbidden: Sequence[Any] | None = None,
        tools: Sequence[Tool] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        if mode not in get_args(Mode):
            raise InputError(f"mode must be one of {', '.join(get_args(Mode))}.")
        self.expected = expected
        self.mode = mode
        self.partial_credit = partial_credit
        self._matcher = CallMatcher(arguments, matchers or {}, ignore_order)
        self.blocking = self.blocking or self._matcher.has_functions
        self._forbidden = None if forbidden is None else _forbidden_calls(forbidden)
        if isinstance(forbidden, list | tuple):  # A tool's code is no setting of this check.
            self._constructor_args["forbidden"] = [
                tool_names([given])[0] if _is_tool(given) else described
                for given, described in zip(
                    forbidden, self._constructor_args["forbidden"], strict=True
                )
            ]
        self._knows_tools = tools is not None
        if tools is not None:
            names = [banned.name for banned in self._forbidden or ()]
            check_among_tools(names, tool_names(tools), "forbidden")
        self._is_only_a_rule = forbidden is not None and expected is None and not partial_credit

    def _metrics(self) -> list[Metric]:
        is_allowlist = self.mode == "subset" and self.expected is not None
        is_rule = self._is_only_a_rule or (is_allowlist and self._forbidden is None)
        metrics = [Metric(_MATCH, bounds=self.bounds, is_rule=is_rule)]
        if self.partial_credit:
            metrics += [Metric(key, bounds=self.bounds) for key in _SHARES]
        if self._forbidden is not None and not self._is_only_a_rule:
            metrics.append(Metric(_RULE, bounds=self.bounds, is_rule=True))
        return metrics

    def _evaluate_strings(self, *, case: Case) -> list[Score]:
        if self._forbidden is None:
            wanted = self._wanted(case)
            return self._match(calls_made(case), wanted, case.trace)
        evidence = calls_made(case)
        rule = self._check_forbidden(evidence, self._forbidden, case.trace)
        if self._is_only_a_rule:
            return [replace(rule, key=_MATCH)]
        try:
            matched, *shares = self._match(evidence, self._wanted(case), case.trace)
        except EvaluationError as error:  # which must not hide a breach
            keys = (_MATCH, *_SHARES) if self.partial_credit else (_MATCH,)
            matched, *shares = (Score.unscored(key, Failure.of(error)) for key in keys)
        return [matched if rule.score else replace(rule, key=_MATCH), *shares, rule]

    def _wanted(self, case: Case) -> list[CallMade]:
        if self.expected is not None:
            return expected_calls(self.expected)
        return [] if _expects_reply(case) else expected_calls(case._raw_reference)

    def _check_forbidden(
        self, evidence: CallsMade, forbidden: list[ToolCall], trace: Trace | None
    ) -> Score:
        # An extra argument does not make a forbidden call another one.
        matcher = self._matcher
        if matcher.arguments == "exact":
            matcher = replace(matcher, arguments="partial")
        breaches = [
            (attempt, call)
            for attempt in evidence.calls
            for call in filter(None, (attempt.asked, attempt.call))
            for banned in forbidden
            if matches(call.name, [banned.name])
            and matcher.fits(call, replace(banned, name=call.name))
        ]
        if breaches:
            distinct = {id(call): replace(attempt, call=call) for attempt, call in breaches}
            shown = show_calls(list(distinct.values()))
            details = failed_steps([attempt for attempt, _ in breaches], evidence.calls, trace)
            return Score(_RULE, False, f"Forbidden: {shown}.", details=details)
        names = [banned.name for banned in forbidden]
        if unseen := evidence.gap_for(names):
            raise unseen
        if not self._knows_tools:
            evidence.check_names(names)
            _check_argument_names(forbidden, evidence.calls)
        return Score(_RULE, True, f"Called {show_calls(evidence.calls)}.")

    def _match(
        self, evidence: CallsMade, wanted: list[CallMade], trace: Trace | None
    ) -> list[Score]:
        made = evidence.calls
        options = self._matcher.options(made, wanted)
        missing, extra = unpaired(made, wanted, options)
        problems = []
        names = {call.call.name for call in missing}
        may_be_unseen = evidence.gap(lambda stray: stray.name in names)
        if missing and self.mode != "subset" and not may_be_unseen:
            problems.append(f"Missing: {show_calls(missing)}.")
        if extra and self.mode != "superset":
            problems.append(f"Not expected: {show_calls(extra)}.")
        # Part of a trace can show a call that was made, and never that there was no other.
        is_settled = problems or (self.mode == "superset" and wanted and not missing)
        if not is_settled and (
            unseen := may_be_unseen if self.mode == "superset" else evidence.gap()
        ):
            raise unseen
        if self.mode == "in_order" and not problems and not _in_order(made, wanted, options):
            problems.append(f"Out of order: {show_calls(made)}.")
        reasoning = " ".join(problems) or f"Called {show_calls(made)}."
        shares = (
            _shares(evidence, wanted, len(wanted) - len(missing)) if self.partial_credit else []
        )
        details = {} if self.mode == "superset" else failed_steps(extra, made, trace)
        return [Score(_MATCH, not problems, reasoning, details=details), *shares]


def _expects_reply(case: Case) -> bool:
    """Whether the reference is a chat's next turn, in words.

    Beside any other input it may be the answer to a question, which says nothing about the calls.
    """
    reference = case._raw_reference
    if not isinstance(reference, str) or not reference.strip():
        return False
    if _WRITTEN_CALLS.match(reference.strip()):
        return False
    fields = case.inputs.values() if isinstance(case.inputs, dict) else [case.inputs]
    return any(map(read_messages, fields))


def _is_tool(value: object) -> bool:
    return isinstance(value, BaseTool) or callable(value)


def _forbidden_calls(forbidden: Any) -> list[ToolCall]:
    """Each call's name may be a pattern."""
    calls = []
    for item in forbidden if isinstance(forbidden, list | tuple) else [forbidden]:
        if _is_tool(item) or (isinstance(item, str) and parse_json(item) is None):
            [name] = tool_names([item])
            if len(name.split()) != 1 or "," in name:
                raise InputError(f"forbidden= has {name!r}. Give each name or pattern on its own.")
            calls.append(ToolCall(name.strip()))
            continue
        try:
            calls += [made.call for made in expected_calls(item)]
        except EvaluationError as error:
            raise InputError(f"forbidden= takes tools, names, patterns or calls. {error}") from None
    return calls


def _check_argument_names(forbidden: list[ToolCall], made: list[CallMade]) -> None:
    for banned in forbidden:
        for attempt in made:
            call = attempt.call
            are_named = isinstance(banned.args, Mapping) and isinstance(call.args, Mapping)
            if are_named and matches(call.name, [banned.name]):
                check_names(list(map(str, banned.args)), list(map(str, call.args)))


def _shares(evidence: CallsMade, wanted: list[CallMade], matched: int) -> list[Score]:
    if unseen := evidence.gap():
        return [Score.unscored(key, Failure.of(unseen)) for key in _SHARES]
    reasoning = f"{matched} of {len(evidence.calls)} calls match the {len(wanted)} expected."
    # With nothing on one side, only nothing on the other earns anything.
    both_empty = float(not evidence.calls and not wanted)
    return [
        Score(key, matched / len(calls) if calls else both_empty, reasoning)
        for key, calls in zip(_SHARES, (evidence.calls, wanted), strict=True)
    ]


def _in_order(made: list[CallMade], wanted: list[CallMade], options: list[list[int]]) -> bool:
    """Whether some order of each batch, on either side, makes the two lists match."""
    made_places = _places(made)
    wanted_places = _places(wanted)
    possible = [
        [index for index in fits if made_places[index] & wanted_places[wanted_index]]
        for wanted_index, fits in enumerate(options)
    ]
    return len(pair_off(possible)) == len(wanted)


def _places(calls: list[CallMade]) -> list[set[int]]:
    """For each call, the places in the list that its batch takes up."""
    places: dict[int, set[int]] = {}
    for index, call in enumerate(calls):
        places.setdefault(id(call.batch), set()).add(index)
    return [places[id(call.batch)] for call in calls]
