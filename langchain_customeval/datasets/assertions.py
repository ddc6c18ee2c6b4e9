"""promptfoo's `__expected` column, in which only an equality states a reference."""

import re
from typing import Any

from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError

COLUMN = "__expected"
_WITH_VALUE = (
    "answer-relevance|bleu|classifier|contains|cost|eval|factuality|file|fn|g-eval|gleu|grade|"
    "icontains|javascript|latency|levenshtein|llm-rubric|meteor|moderation|perplexity|python|"
    "regex|rouge-n|ruby|select-best|similar|starts-with|webhook|word-count|"
    "(?:i?contains|context|is|model-graded)-[a-z-]+"
)
_ASSERTION = re.compile(
    rf"(?:not-)?(?:{_WITH_VALUE})(?:\([\d.]+\))?:|not-equals:"
    r"|(?:not-)?(?:is|contains)-[a-z-]+\Z|[a-z-]+\([\d.]+\)\Z"
    r"|(?:not-)?(?:answer-relevance|context-(?:faithfulness|recall|relevance))\Z"
)
_TEMPLATE = re.compile(r"\{\{ *[A-Za-z_][^{}]*\}\}")


def is_column(name: str | None) -> bool:
    """True for `__expected`, and for `__expected1` and so on, which a test with several has."""
    return bool(re.fullmatch(rf"{COLUMN}\d*", name or "", re.IGNORECASE))


def expected_value(cell: Any) -> Any:
    """The reference that a cell states. Any other assertion is an error."""
    if not isinstance(cell, str):
        return cell
    if _ASSERTION.match(cell.strip()):
        raise InputError(
            f"{COLUMN} holds the promptfoo assertion {cell!r:.60}, which is not a reference. "
            f"Pass {argument('reference', False)} and check it with an evaluator, or name another "
            "column."
        )
    if _TEMPLATE.search(cell):
        raise InputError(
            f"{COLUMN} holds the promptfoo template {cell!r:.60}, which is not a reference. "
            f"Name the column that holds the value with {argument('reference')}."
        )
    return without_equals(cell)


def without_equals(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith("equals:"):
        return cell.removeprefix("equals:").strip()
    return cell
