"""Dates that name their month, such as "March 9, 2024"."""

import re
from dataclasses import dataclass, field

from langchain_customeval.failures import ErrorKind, EvaluationError

MONTH = (
    r"\b(?:(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
    # In lower case, "may" before a word is the verb.
    r"|May|MAY|may(?! [a-z]))\b"
)
_MONTH = re.compile(MONTH)
YEAR = re.compile(r"(?:1\d|20)\d\d")
_DAY = r"(?<![\d.,:/-])(?:3[01]|[12]\d|0?[1-9])(?![\d:]|[.,]\d\b)"
_ORDINAL = r"(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"(?P<bound>[<>≤≥≠])?"
    rf"(?:(?P<day_before>{_DAY}){_ORDINAL}(?: of)?[ -])?"
    rf"(?P<month>{MONTH})\.?"
    rf"(?(day_before)|(?: (?:the )?(?P<day_after>{_DAY}){_ORDINAL})?)"
    r"(?:(?: ?, ?| of |[ -])(?P<year>\d{3,4}(?!\d)|\d\d?(?= (?:BC|AD|CE)))(?P<bc> BC)?)?"
)
_DECADE = re.compile(
    r"(?:(?:1\d|20)\d0|(?:\b(?i:the|his|her|their|my|your|early|mid|late)[ -]|['’])\d{1,2}0)"
    r"['’]?s\b"
)
_DECADE_CHARS = 10
_MOST_CHARS = 40


@dataclass(frozen=True)
class Date:
    """A month with a day, a year or both.

    Attributes:
        year: Negative for a year BC.
        bound: The sign before it, such as "<" for "before".
    """

    year: int | None
    month: str
    day: int | None
    bound: str | None
    written: str = field(compare=False)


def date_around(text: str, position: int) -> Date | None:
    """The date whose day or year is at `position` in a standardized text."""
    for found in _DATE.finditer(text, max(0, position - _MOST_CHARS), position + _MOST_CHARS):
        if found.start() <= position < found.end():
            day = found["day_before"] or found["day_after"]
            year = int(found["year"]) if found["year"] else None
            return Date(
                year=-year if year and found["bc"] else year,
                month=_short_name(found["month"]),
                day=int(day) if day else None,
                bound=found["bound"],
                written=found[0],
            )
    return None


def is_decade(text: str, end: int) -> bool:
    """Whether the number that stops at `end` names a span of years: "1990s", "in her 30s"."""
    decades = _DECADE.finditer(text, max(0, end - _DECADE_CHARS), end + len("'s "))
    return any(found.start() < end < found.end() for found in decades)


def months(text: str) -> list[str]:
    """The months that a text names, in order.

    >>> months("from Sept. 5 to 9 October")
    ['sep', 'oct']
    """
    return [_short_name(name) for name in _MONTH.findall(text)]


def _short_name(month: str) -> str:
    return month[:3].lower()


def is_same_date(found: Date, expected: Date) -> bool:
    """Whether the found date agrees with all that the expected one states.

    Raises:
        EvaluationError: If it agrees as far as it goes, but leaves out the day or the year.
    """
    if found.month != expected.month or found.bound != expected.bound:
        return False
    pairs = [(found.year, expected.year), (found.day, expected.day)]
    if any(part and expected_part and part != expected_part for part, expected_part in pairs):
        return False
    if any(expected_part and not part for part, expected_part in pairs):
        message = (
            f"{found.written} is only a part of {expected.written}. "
            "Ask for the whole date, or add this form as another reference."
        )
        raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)
    return True
