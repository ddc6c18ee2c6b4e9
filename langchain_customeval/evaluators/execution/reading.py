"""What both evaluators read: the code in a reply, a row's column, and their limits."""

import textwrap
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from markdown_it import MarkdownIt

from langchain_customeval._support.records import ABSENT, lookup
from langchain_customeval.core.case import Case
from langchain_customeval.core.spec import hashed
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

FENCE = "```"
_MOST_SECONDS = 86_400


def written_text(case: Case) -> str:
    """The prediction. Data would be run as its JSON, and fail for that alone."""
    if case.prediction.strip() and case._is_structured:
        raise EvaluationError(
            ErrorKind.AMBIGUOUS_FIELD,
            "The output is data or a tool call, and not text. Pass prediction_key= to say which "
            "field to run or, for a query in a tool call, tool=.",
        )
    return case.prediction


def fenced_blocks(text: str, languages: Collection[str]) -> list[str]:
    """The Markdown fences in these languages, or else those that name none, or else all."""
    if FENCE not in text and "~~~" not in text:
        return []
    blocks = [
        (token.info.strip().lower().partition(" ")[0], token.content.rstrip().removesuffix(FENCE))
        for token in _markdown().parse(text)
        if token.type == "fence" and token.content.strip()
    ]
    lines = (line.strip() for line in text.splitlines() if line.count(FENCE) == 1)
    first_fence = next(lines, FENCE)
    if not blocks or not first_fence.lstrip("-*> ").startswith(FENCE):
        blocks = [_loose_block(part, languages) for part in text.split(FENCE)[1::2]]
    named = [code for language, code in blocks if language in languages]
    plain = [code for language, code in blocks if not language]
    return named or plain or [code for _, code in blocks]


def _loose_block(part: str, languages: Collection[str]) -> tuple[str, str]:
    """Models also open a fence in the middle of a line, which Markdown does not allow."""
    language, _, code = part.partition("\n" if "\n" in part else " ")
    if language.strip().lower() in languages:
        return language.strip().lower(), textwrap.dedent(code)
    return "", textwrap.dedent(part)


@cache
def _markdown() -> MarkdownIt:
    parser = MarkdownIt().disable(["inline", "html_block"])
    parser.parse("Its rules are compiled on first use, which threads must not share.")
    return parser


def column(case: Case, name: str, remedy: str) -> Any:
    """A value from the data. Never from the outputs, where an answer could choose its own."""
    for record in (case.metadata, case.expected, case.inputs):
        value = lookup(record, name)
        if value is not ABSENT and value is not None:
            case._check_stored(value)
            return value
    raise EvaluationError(ErrorKind.MISSING_FIELD, f"This row has no column {name!r}. {remedy}")


def check_limits(max_seconds: object, **counts: object) -> None:
    if not (isinstance(max_seconds, int | float) and 0 < max_seconds <= _MOST_SECONDS):
        raise InputError(f"max_seconds must be above 0 and at most a day, not {max_seconds!r}.")
    for name, count in counts.items():
        if not (isinstance(count, int) and count > 0):
            raise InputError(f"{name} must be a whole number above 0, not {count!r}.")


def start_of(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def with_hash_of(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a hash for one function's description, as its arguments may hold any kind of key."""
    return {**settings, name: hashed(settings.get(name))}
