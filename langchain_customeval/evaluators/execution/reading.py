"""What both evaluators read: the code in a reply, a row's column, and their limits."""

import math
import textwrap
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from markdown_it import MarkdownIt

from langchain_customeval._support.records import ABSENT, lookup
from langchain_customeval.core.case import Case
from langchain_customeval.core.spec import digest
from langchain_customeval.core.spec_changes import unknown_parts
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

_FENCE = "```"


def written_text(case: Case) -> str:
    """The prediction. Data would be run as its JSON, and fail for that alone."""
    if case.prediction.strip() and case.is_structured:
        raise EvaluationError(
            ErrorKind.AMBIGUOUS_FIELD,
            "The output is data or a tool call, and not text. Pass prediction_key= to say which "
            "field to run or, for a query in a tool call, tool=.",
        )
    return case.prediction


def fenced_blocks(text: str, languages: Collection[str]) -> list[str]:
    """The Markdown fences in these languages, or else those that name none, or else all."""
    if _FENCE not in text and "~~~" not in text:
        return []
    blocks = [
        (token.info.strip().lower().partition(" ")[0], token.content.rstrip().removesuffix(_FENCE))
        for token in _markdown().parse(text)
        if token.type == "fence" and token.content.strip()
    ]
    lines = (line.strip() for line in text.splitlines() if line.count(_FENCE) == 1)
    first_fence = next(lines, _FENCE)
    if not blocks or not first_fence.lstrip("-*> ").startswith(_FENCE):
        blocks = [_loose_block(part, languages) for part in text.split(_FENCE)[1::2]]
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


def column(case: Case, name: str, option: str) -> Any:
    """A value from the data. Never from the outputs, where an answer could choose its own."""
    for record in (case.metadata, case.expected, case.inputs):
        value = lookup(record, name)
        if value is not ABSENT and value is not None:
            case.check_stored(value)
            return value
    raise EvaluationError(
        ErrorKind.MISSING_FIELD, f"{option} names the column {name!r}, and this row has none."
    )


def check_limits(**limits: object) -> None:
    for name, limit in limits.items():
        kinds = int | float if name == "max_seconds" else int
        if isinstance(limit, bool) or not isinstance(limit, kinds) or not 0 < limit < math.inf:
            what = "a number" if name == "max_seconds" else "a whole number"
            raise InputError(f"{name} must be {what} above 0, not {limit!r}.")


def private_settings(settings: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    """With a hash for a function's description, as its arguments may hold any kind of key."""
    if name is None:
        return dict(settings)
    hashed: dict[str, Any] = {"hash": digest(settings.get(name))}
    if any(unknown_parts(settings.get(name))):
        hashed["part"] = {"unknown": "part"}
    return {**settings, name: hashed}
