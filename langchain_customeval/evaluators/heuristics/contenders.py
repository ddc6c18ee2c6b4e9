"""The values of a text that may be its answer, where nothing says which one is."""

import re

from langchain_customeval.core.failure import EvaluationError
from langchain_customeval.evaluators.heuristics.dates import YEAR
from langchain_customeval.evaluators.heuristics.look_alikes import without_numbering
from langchain_customeval.evaluators.heuristics.notation import without_text_commands
from langchain_customeval.evaluators.heuristics.quantity import Mention, Quantity, mentions
from langchain_customeval.evaluators.heuristics.stated import Statement

# An "=" after one of these only names a value, as in "5 mg (n = 30)".
_END_OF_CLAUSE = re.compile(r"[,.;] |\n| and |[(#?&](?=[A-Za-z]{1,20} ?=)")
_ARITHMETIC = re.compile(
    # A hyphen or a slash without spaces more often makes a range or a date.
    r"\d%?(?:(?: [A-Za-z]{1,20}){0,3}"
    r"(?: ?[+*×÷·] ?| (?:[-/x]|times|plus|minus|(?:divided|multiplied) by|of) )|[x^])[$€£¤(]{0,2}\d"
    r"|\d[-/]\d{1,9}(?=;| (?:is|equals) \d{1,3}\b)"
)
_RESULT = re.compile(r"(?:[=;]|\b(?:is|are|equals|gives?|makes?|get)\b)[^\d\n]{0,30}\d")
_DIGIT = re.compile(r"\d")
_CONCLUSION = re.compile(r"(?i)(?:[,.;] |\n)(?:so(?! far)|therefore|thus|hence)\b")
_LEADS_TO_DATE = re.compile(r"(?i)(?:\b(?:in|for|of|during|since|by|year|FY) |\()\Z")
_LEAD_CHARS = 8


def marks_a_number(stated: Statement) -> bool:
    return _DIGIT.search(stated.marked) is not None


def passage(stated: Statement) -> str:
    """The part of the text from which the value is read."""
    return without_text_commands(stated.marked if marks_a_number(stated) else stated.text)


def shows_working(text: str) -> bool:
    """Whether the text calculates, so that its other numbers only lead to the last one.

    >>> shows_working("6 times 7 is 42"), shows_working("width = 3, height = 4")
    (True, False)
    """
    for clause in _END_OF_CLAUSE.split(text):
        if _DIGIT.search(clause.rpartition("=")[0]):
            return True
    arithmetic = _ARITHMETIC.search(text)
    return arithmetic is not None and _RESULT.search(text, arithmetic.end()) is not None


def contenders(stated: Statement, decimal: str) -> list[Quantity]:
    """The values that may be the answer, in order.

    In prose that is each of them. A marker or working singles one out, unless that one is denied or
    only gives a date: "Answer: in 2023 it was $5M".
    """
    if stated.boxed:
        return []
    text = without_numbering(passage(stated))
    values = mentions(text)
    if not values:
        return []
    if marks_a_number(stated):
        if values[0].bound == "≠":
            values = mentions(without_text_commands(stated.rest))
        else:
            values = values[:2] if _gives_a_date(text, values[0]) else []
    elif shows_working(text):
        values = values[-2:] if _gives_a_date(text, values[-1]) else []
    else:
        values = _from_conclusion(text, values)
    return [quantity for value in values if (quantity := _read(value, decimal))]


def is_point_in_time(value: Quantity) -> bool:
    return bool(value.date or (YEAR.fullmatch(value.text) and not value.unit))


def _gives_a_date(text: str, value: Mention) -> bool:
    quantity = _read(value, ".")
    if quantity is None or not is_point_in_time(quantity):
        return False
    lead = _LEADS_TO_DATE.search(text, max(0, value.start - _LEAD_CHARS), value.start)
    return bool(quantity.date or lead)


def _from_conclusion(text: str, values: list[Mention]) -> list[Mention]:
    """In "She has 3 and buys 2, so she has 5", the 3 is no answer."""
    conclusions = list(_CONCLUSION.finditer(text, 0, values[-1].start))
    if not conclusions or _gives_a_date(text, values[-1]):
        return values
    return [value for value in values if value.start >= conclusions[-1].end()]


def _read(value: Mention, decimal: str) -> Quantity | None:
    try:
        return value.read(decimal)
    except EvaluationError:
        return None  # Only the value that is taken for the answer has to be readable.
