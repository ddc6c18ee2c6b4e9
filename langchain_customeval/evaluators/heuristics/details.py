"""What a reference and a prediction hold beside the one value that is read from each."""

import re
from itertools import product

from langchain_customeval.evaluators.heuristics.answer import Answer
from langchain_customeval.evaluators.heuristics.contenders import (
    contenders,
    is_point_in_time,
    marks_a_number,
    passage,
    reading,
)
from langchain_customeval.evaluators.heuristics.dates import months
from langchain_customeval.evaluators.heuristics.equality import Equality, shown
from langchain_customeval.evaluators.heuristics.quantity import Mention, Quantity, mentions
from langchain_customeval.evaluators.heuristics.stated import Statement
from langchain_customeval.evaluators.heuristics.working import shows_working
from langchain_customeval.failures import ErrorKind, EvaluationError

# In a longer reference, a month or what follows a marked answer is only an explanation.
_MOST_CHARS = 80
_OPERATOR = r"(?:[-+*/×÷·^]|\b(?:x|times|plus|minus|divided|multiplied|of)\b)"
_REMARK = re.compile(rf" \([^()]{{0,80}}\d ?{_OPERATOR} ?\d[^()]{{0,80}}\)")
# Kinds of names that say which 5 is meant. Two names of one kind exclude each other.
_NAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(mon|tue|wed|thu|fri|sat|sun)(?:(?:s|nes|rs|ur)?days?\b|(?=(?:s|rs)?[.,]{0,2} \d))",
        r"\b(spring|summer|autumn|fall|winter)(?=(?: of)? \d{4}\b)",
        r"\b(page|line|chapter|verse|section|article|volume|table|figure|season|episode|act|scene"
        r"|room|floor|gate|platform|terminal|row|column|seat)s?(?= \d)",
    )
]
# Comparing each value of one text with each of the other takes quadratic time.
_MOST_PAIRED = 20


def holds_details(prediction: Statement, reference: Statement, equality: Equality) -> bool:
    """Whether the prediction has all the values and months of a reference in prose, in its order.

    "9 apples and 3 pears" ends on the same number as "12 apples and 3 pears", and is no match.
    """
    expected_text = passage(reference)
    is_long = len(expected_text) > _MOST_CHARS
    is_undecided = reading(prediction).is_undecided or reading(reference).is_undecided
    if shows_working(expected_text) or (is_long and marks_a_number(reference)):
        return not is_undecided and not _dates_another_amount(prediction, reference, equality)
    text = passage(prediction)
    if _names_differ(text, expected_text):
        return False
    if not is_long and " ".join(months(expected_text)) not in " ".join(months(text)):
        return False
    expected = mentions(_REMARK.sub("", expected_text))
    repeats_one_value = is_long and len({value.text for value in expected}) == 1
    if len(expected) < 2 or repeats_one_value:
        return not is_undecided
    values = mentions(text)
    # A marked answer is read from its start, and any other from its end.
    run = values[: len(expected)] if marks_a_number(prediction) else values[-len(expected) :]
    return len(run) == len(expected) and all(
        _is_same(value, other, equality) for value, other in zip(run, expected, strict=True)
    )


def check_no_other_value_matches(
    found: Answer, prediction: Statement, expected: Answer, reference: Statement, equality: Equality
) -> None:
    """Leave a row that fails unscored, if the wrong value of either text may have been read."""
    if not isinstance(found, Quantity):
        return
    if not isinstance(expected, Quantity):
        # Only plain values contend, and the formula may be among the rest.
        if reading(prediction).is_undecided:
            raise unclear_prediction("A formula may be among them.")
        return
    values = contenders(prediction, equality.decimal)
    expected_values = contenders(reference, equality.decimal)
    for other in expected_values:
        if _may_be_equal(found, other, equality):
            raise _unclear_reference(other)
    for value in values:
        if _may_be_equal(value, expected, equality):
            raise unclear_prediction(f"{shown(value)} matches, but may not be its answer.")
    # "12 apples and 4 pears" contradicts "12 apples and 3 pears", whatever else the two share.
    if not _are_of_one_kind(found, expected):
        for value, other in product(values[:_MOST_PAIRED], expected_values[:_MOST_PAIRED]):
            if not is_point_in_time(other) and _may_be_equal(value, other, equality):
                raise _unclear_reference(other)


def unclear_prediction(doubt: str) -> EvaluationError:
    message = (
        f"The prediction holds several values. {doubt} "
        "Ask for the value alone right after 'Answer:', or use a judge."
    )
    return EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)


def _unclear_reference(value: Quantity) -> EvaluationError:
    message = (
        f"The reference holds several values. {shown(value)} matches, but may not be its answer. "
        "Put its answer after '####', give each value a row of its own, or use a judge."
    )
    return EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)


def _are_of_one_kind(found: Quantity, expected: Quantity) -> bool:
    are_both_or_neither_dates = is_point_in_time(found) == is_point_in_time(expected)
    return are_both_or_neither_dates and not found.unit.differs_from(expected.unit)


def _may_be_equal(found: Quantity, expected: Quantity, equality: Equality) -> bool:
    try:
        return equality.matches_any(found, [expected])
    except EvaluationError:
        # A time is undecided against any number at all, which is no sign of a match.
        return found.shape == expected.shape


def _dates_another_amount(prediction: Statement, reference: Statement, equality: Equality) -> bool:
    """True for "$9M in 2023" against "2 + 3 = $5M in 2023" or "Answer: in 2023, $5M"."""
    amounts = [value for value in contenders(reference, equality.decimal) if value.unit]
    if not amounts:
        return False
    values = [value for value in contenders(prediction, equality.decimal) if value.unit]
    return bool(values) and not _may_be_equal(values[-1], amounts[-1], equality)


def _names_differ(text: str, expected_text: str) -> bool:
    """True for "Monday 5" against "Tuesday 5". A text that has no such name agrees with any."""
    for kind in _NAMES:
        names = _names(kind, text)
        expected_names = _names(kind, expected_text)
        if names and expected_names and names.isdisjoint(expected_names):
            return True
    return False


def _names(kind: re.Pattern[str], text: str) -> set[str]:
    return {name.lower().replace("fall", "autumn") for name in kind.findall(text)}


def _is_same(value: Mention, other: Mention, equality: Equality) -> bool:
    try:
        found = value.read(equality.decimal)
        expected = other.read(equality.decimal)
        if found is None or expected is None:
            return value.text == other.text
        return equality.matches_any(found, [expected])
    except EvaluationError:
        return value.text == other.text
