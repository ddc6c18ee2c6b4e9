"""What a short reference holds beside the one value that is read from it."""

import re

from langchain_customeval.core.failure import EvaluationError
from langchain_customeval.evaluators.heuristics.dates import months
from langchain_customeval.evaluators.heuristics.equality import Equality
from langchain_customeval.evaluators.heuristics.notation import without_text_commands
from langchain_customeval.evaluators.heuristics.quantity import Mention, mentions
from langchain_customeval.evaluators.heuristics.stated import Statement

# A longer reference is a worked solution, whose other numbers only lead to its result.
_MOST_CHARS = 80
_OPERATOR = r"(?:[-+*/×÷·^]|\b(?:x|times|plus|minus|divided|multiplied|of)\b)"
_WORKING = re.compile(
    rf"\A[^=]*\d[^=]*=|\d.*{_OPERATOR}.*(?:[=;]|\b(?:is|are|equals|gives?|makes?|get)\b)", re.DOTALL
)
_REMARK = re.compile(rf" \([^()]*\d ?{_OPERATOR} ?\d[^()]*\)")


def holds_details(prediction: Statement, reference: Statement, equality: Equality) -> bool:
    """Whether the prediction has all the numbers and months of a short reference, in its order.

    "9 apples and 3 pears" ends on the same number as "12 apples and 3 pears", and is no match.
    """
    expected_text = _passage(reference)
    if len(expected_text) > _MOST_CHARS or _WORKING.search(expected_text):
        return True
    text = _passage(prediction)
    named = " ".join(months(text))
    if " ".join(months(expected_text)) not in named:
        return False
    expected = mentions(_REMARK.sub("", expected_text))
    if len(expected) < 2:
        return True
    values = mentions(text)
    # A marked answer is read from its start, and any other from its end.
    run = values[: len(expected)] if _marks_a_number(prediction) else values[-len(expected) :]
    return len(run) == len(expected) and all(
        _is_same(value, other, equality) for value, other in zip(run, expected, strict=True)
    )


def _marks_a_number(stated: Statement) -> bool:
    return re.search(r"\d", stated.marked) is not None


def _passage(stated: Statement) -> str:
    """The part of the text from which the value is read."""
    return without_text_commands(stated.marked if _marks_a_number(stated) else stated.text)


def _is_same(value: Mention, other: Mention, equality: Equality) -> bool:
    try:
        found = value.read(equality.decimal)
        expected = other.read(equality.decimal)
        if found is None or expected is None:
            return value.text == other.text
        return equality.matches_any(found, [expected])
    except EvaluationError:
        return value.text == other.text
