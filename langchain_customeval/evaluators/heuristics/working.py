"""The calculations that lead to an answer."""

import re

from langchain_customeval.evaluators.heuristics.quantity import Mention, mentions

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
_TIGHT_OPERATOR = re.compile(r"(?<=\d) ?[-/] ?(?=\d)")
_BRACKETS = re.compile(r" \([^()=]*+\)")
_EQUALS = re.compile(r"(?:=|\bequals )[^\w\n=]*+(?:(?:about|approximately) )?\Z")
_EQUALS_IN_WORDS = re.compile(r"[^\n.]{0,30}(?:;|\b(?:is|are|gives?|makes?|get)(?: us| about)?) \Z")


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


def opens_with_working(text: str) -> bool:
    """True for "6 * 7 = 42", and not for "42, as 42 / 6 = 7"."""
    clause = re.split(r"[,;] | (?:because|since|as) |(?<=\w) \(", text, maxsplit=1)[0]
    return shows_working(clause)


def results(text: str, values: list[Mention], closing_start: int) -> list[Mention]:
    """Those of a text's values that a calculation arrives at.

    In the closing sentence, "x = 5 and y = 3" only lists values.
    """
    if not shows_working(text):
        return []
    clauses = _END_OF_CLAUSE.split(text[closing_start:])
    is_list = sum("=" in clause and not shows_working(clause) for clause in clauses) > 1
    found = []
    for index, value in enumerate(values[1:], start=1):
        previous = values[index - 1]
        between = text[previous.end : value.start]
        if _ARITHMETIC.match(text, value.end - 1):  # The 6 of "Total = 6 * 7"
            continue
        if _EQUALS.search(between):
            if value.start < closing_start or not is_list:
                found.append(value)
        elif _EQUALS_IN_WORDS.match(between):
            operands_start = values[max(0, index - 2)].start
            if _ARITHMETIC.search(text, operands_start, value.start):
                found.append(value)
    return found


def values_used(text: str) -> list[Mention]:
    """The values of working, in which "15-2" is two of them and no range."""
    return mentions(_TIGHT_OPERATOR.sub("; ", text))


def without_asides(text: str) -> str:
    """Remove arithmetic in brackets that explains an earlier value: "$45 (3 x $15)"."""
    first = _DIGIT.search(text)
    start = first.end() if first else 0
    rest = _BRACKETS.sub(
        lambda aside: "" if _ARITHMETIC.search(aside[0]) else aside[0], text[start:]
    )
    return text[:start] + rest
