"""Whether a call that was made is one that was expected."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from langchain_customeval._support.records import ABSENT, listed
from langchain_customeval._support.secrets import MASK, redact
from langchain_customeval._support.threads import is_async
from langchain_customeval.evaluators.agents.calls_made import CallMade, calls_in_value
from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.calls import ToolCall, parse_json
from langchain_customeval.messages.text import excerpt, same_json, to_json
from langchain_customeval.text.normalize import fold
from langchain_customeval.traces.proof import masked

Arguments = Literal["exact", "partial", "loose", "ignore"]
Comparison = Literal["exact", "partial", "loose", "ignore", "ignore_case", "ignore_order"]
Matcher = Comparison | Callable[[Any, Any], bool]
"""A way to compare, or a function of what was given and what was expected."""
MOST_CALLS = 500
"""Pairing calls off takes cubic time at worst."""
_MOST_SHOWN = 10
_ONE_OF = "$one_of"
_OPTIONAL = "$optional"
# What the Berkeley Function Calling Leaderboard overlooks in a text, beside its letter case.
_LOOSE = str.maketrans("'", '"', " ,./-_*^")


@dataclass(frozen=True)
class CallMatcher:
    """The options of `ToolCallEvaluator` that say how arguments are compared."""

    arguments: Arguments = "exact"
    matchers: Mapping[str, Matcher] = field(default_factory=dict)
    ignore_order: bool = False

    def __post_init__(self) -> None:
        if self.arguments not in get_args(Arguments):
            raise InputError(f"arguments must be one of {', '.join(get_args(Arguments))}.")
        for name, matcher in self.matchers.items():
            if is_async(matcher) or not (callable(matcher) or matcher in get_args(Comparison)):
                raise InputError(
                    f"The matcher of {name!r} must be a plain function, or one of "
                    f"{listed(get_args(Comparison))}. Name an argument as 'tool.argument'."
                )

    @property
    def has_functions(self) -> bool:
        return any(map(callable, self.matchers.values()))

    def fits(self, made: ToolCall, wanted: ToolCall) -> bool:
        if made.name != wanted.name:
            return False
        matcher = self.matchers.get(made.name, self.arguments)
        has_argument_matchers = any(
            name.startswith((f"{made.name}.", "*.")) for name in self.matchers
        )
        if (matcher == "ignore" and not has_argument_matchers) or wanted.args is None:
            return True
        if made.args is None:
            raise EvaluationError(
                ErrorKind.NO_EVIDENCE,
                f"The arguments of {made.name} are not known. To compare only names, pass "
                "arguments='ignore'.",
            )
        if MASK in to_json(made.args):
            raise masked()
        if callable(matcher):
            return bool(matcher(made.args, wanted.args))
        if not (isinstance(made.args, Mapping) and isinstance(wanted.args, Mapping)):
            return self._same(made.args, wanted.args, matcher)
        names = wanted.args.keys() if matcher == "partial" else made.args.keys() | wanted.args
        return all(
            self._argument_fits(made, wanted, name, "exact" if matcher == "partial" else matcher)
            for name in names
        )

    def _argument_fits(
        self, made: ToolCall, wanted: ToolCall, name: str, tool_matcher: Matcher
    ) -> bool:
        own_matcher = self.matchers.get(f"{made.name}.{name}") or self.matchers.get(f"*.{name}")
        actual = made.args.get(name, ABSENT)
        expected = wanted.args.get(name, ABSENT)
        if own_matcher == "exact":
            return replace(self, ignore_order=False)._same(actual, expected, own_matcher)
        return self._same(actual, expected, own_matcher or tool_matcher)

    def _same(self, actual: Any, expected: Any, matcher: Matcher) -> bool:
        """Either value is `ABSENT` where only the other side has the field."""
        if matcher == "ignore":
            return True
        if (accepted := _accepted_values(expected)) is not None:
            return any(self._same(actual, value, matcher) for value in accepted)
        if actual is ABSENT or expected is ABSENT:
            return actual is expected
        if callable(matcher):
            return bool(matcher(actual, expected))
        if isinstance(actual, Mapping) and isinstance(expected, Mapping):
            if matcher != "partial" and not actual.keys() <= expected.keys():
                return False
            return all(
                self._same(actual.get(name, ABSENT), expected[name], matcher) for name in expected
            )
        if isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
            return len(actual) == len(expected) and self._same_items(actual, expected, matcher)
        if isinstance(actual, str) and isinstance(expected, str):
            return _comparable(actual, matcher) == _comparable(expected, matcher)
        return same_json(actual, expected)

    def _same_items(self, actual: Sequence[Any], expected: Sequence[Any], matcher: Matcher) -> bool:
        pairs = zip(actual, expected, strict=True)
        if all(self._same(item, wanted, matcher) for item, wanted in pairs):
            return True
        if not (self.ignore_order or matcher == "ignore_order"):
            return False
        check_size(len(actual), MOST_CALLS, "The length of a list")
        options = [
            [index for index, item in enumerate(actual) if self._same(item, wanted, matcher)]
            for wanted in expected
        ]
        return len(pair_off(options)) == len(expected)

    def options(self, made: list[CallMade], wanted: list[CallMade]) -> list[list[int]]:
        """For each wanted call, the places of the made ones that fit it."""
        check_size(max(len(wanted), len(made)), MOST_CALLS, "The number of calls")
        return [
            [index for index, actual in enumerate(made) if self.fits(actual.call, expected.call)]
            for expected in wanted
        ]


def _accepted_values(expected: Any) -> Sequence[Any] | None:
    """The values that a `$one_of` or an `$optional` stands for. None for any other value."""
    if not isinstance(expected, Mapping) or expected.keys().isdisjoint((_ONE_OF, _OPTIONAL)):
        return None
    if expected.keys() == {_OPTIONAL}:
        return [ABSENT, None, expected[_OPTIONAL]]  # OpenAI's strict mode sends null for none.
    values = expected.get(_ONE_OF)
    if len(expected) == 1 and isinstance(values, list | tuple) and values:
        return values
    raise EvaluationError(
        ErrorKind.UNKNOWN_SHAPE,
        f'Cannot read the expected value {excerpt(expected)}. Write {{"{_ONE_OF}": [VALUE, ...]}} '
        f'or {{"{_OPTIONAL}": VALUE}}, or one inside the other.',
    )


def _comparable(text: str, comparison: Comparison) -> str:
    if comparison == "loose":
        return text.lower().translate(_LOOSE)
    return fold(text).strip() if comparison == "ignore_case" else text


def unpaired(
    made: list[CallMade], wanted: list[CallMade], options: list[list[int]]
) -> tuple[list[CallMade], list[CallMade]]:
    """The wanted calls that are missing, and the made ones that are extra."""
    paired = pair_off(options)
    paired_wanted = set(paired.values())
    missing = [call for index, call in enumerate(wanted) if index not in paired_wanted]
    return missing, [call for index, call in enumerate(made) if index not in paired]


def pair_off(options: list[list[int]]) -> dict[int, int]:
    """A largest matching, as made call to wanted call. Taking the first fit can miss one."""
    paired: dict[int, int] = {}
    for wanted in range(len(options)):
        _augment(paired, wanted, options, visited=set())
    return paired


def _augment(
    paired: dict[int, int], wanted: int, options: list[list[int]], visited: set[int]
) -> bool:
    """Pair `wanted` with a made call, moving earlier pairs if need be. False if it cannot be."""
    free_first = sorted(options[wanted], key=paired.__contains__)
    for made in free_first:
        if made in visited:
            continue
        visited.add(made)
        if made not in paired or _augment(paired, paired[made], options, visited):
            paired[made] = wanted
            return True
    return False


def expected_calls(value: Any) -> list[CallMade]:
    if value is None:
        raise EvaluationError(ErrorKind.MISSING_FIELD, "Give the expected calls, or a reference.")
    if isinstance(value, str):  # from a spreadsheet's cell
        parsed = parse_json(value)
        value = [value.strip()] if parsed is None else parsed
    if (calls := calls_in_value(value)) is None:
        raise EvaluationError(
            ErrorKind.UNKNOWN_SHAPE,
            f"Cannot read {excerpt(value)} as the expected calls. Give tool names, "
            '{"name": ..., "args": ...} dicts or messages.',
        )
    return calls


def show_call(call: ToolCall) -> str:
    if call.args is None:
        return call.name
    return f"{call.name}({redact(to_json(call.args)):.100})"  # A key that was cut is not found.


def show_calls(made: list[CallMade]) -> str:
    return ", ".join(show_call(attempt.call) for attempt in made[:_MOST_SHOWN]) or "no tool"
