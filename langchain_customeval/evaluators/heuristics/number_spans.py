"""Where the numbers of a text lie, so that a match never takes a part of one."""

import re
from bisect import bisect_right
from functools import cached_property

from langchain_customeval.evaluators.heuristics.number_words import NUMBER_IN_WORDS
from langchain_customeval.text.normalize import SCALE_WORDS

_NUMBER = re.compile(
    # A hyphen after a word or a digit joins, as in "COVID-19" and "1990-1995".
    r"(?:(?<![a-zà-ÿа-я\d)%-])-[$€£¥₹]?)?"
    # The digits: in groups, with a decimal comma, or plain.
    r"(?:\d{1,3}(?:[ ']\d{3}){1,20}(?!\d)|\d{1,3}(?:,\d{2,3}){1,20}(?<=\d{3})(?!\d)"
    r"|(?<![\d,])\d++,\d++(?!,\d)|\d++|(?<![\w.])\.\d++)"
    # Decimals, or the further parts of a time or a version.
    r"(?:[.:]\d++)*+(?:(?<=\.\d{3}),\d++)?"
    # A fraction, an exponent and scale words.
    r"(?:(?: \d++)?[/\u2044]\d++(?!/\d))?"
    r"(?:e[-+]?\d++|(?: ?[x×*] ?10)?\^\{?-?\d++\}?)?"
    rf"(?: ?(?:{'|'.join(SCALE_WORDS)})(?![a-z]))*+"
    # Matched only to be skipped, so that "1/5/2024" has no fraction "5/2024".
    r"|(?P<date_part>/\d++)",
    re.IGNORECASE,
)
_GROUP = r"\{(?:[^{}]|\{[^{}]{0,40}+\}){0,40}+\}"
_SPELLED_NUMBER = re.compile(
    # LaTeX's fractions and roots, with their sign and whole part.
    rf"-?(?:(?<!\d)\d++ ?)?\\(?:[dtc]?frac(?: ?(?:{_GROUP}|\d)){{2}}"
    rf"|sqrt(?:\[\d\])? ?(?:{_GROUP}|\d))"
    # LaTeX's marks between digits, and an exponent.
    r"|(?<!\d)\d++(?:(?:\{[,.]\}|,\\! ?|\\,)\d++)++(?:\.\d++)?"
    r"|\^(?:-?\d++|\{-?\d++\})"
    rf"|{NUMBER_IN_WORDS}",
    re.IGNORECASE,
)
_WORDS_IN_NUMBERS = frozenset([*SCALE_WORDS, "e", "x"])
_ZERO_DECIMALS = re.compile(r"\.0++")


class NumberSpans:
    """The numbers in digits of one text. They are looked for only when a match is found."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [found.span() for found in _NUMBER.finditer(self._text) if not found["date_part"]]

    def are_cut_by(self, start: int, end: int) -> bool:
        """True when the text from `start` to `end` has only a part of some number."""
        matched = self._text[start:end].lower()
        if matched.isalpha() and matched not in _WORDS_IN_NUMBERS:
            return False
        if _around(self._spans, start):
            return True
        # The "-5" in "3-5" is no negative number.
        if self._text[start] == "-" and self._text[start - 1 : start].isdigit():
            return True
        return _ends_early(self._text, self._spans, end)


class SpelledNumberSpans:
    """The numbers of one text that are in words or in LaTeX."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [found.span() for found in _SPELLED_NUMBER.finditer(self._text)]

    def are_cut_by(self, start: int, end: int) -> bool:
        """True when the text from `start` to `end` has only a part of some number."""
        matched = self._text[start:end]
        # A term that can hold no part of a number needs no scan of the text.
        if not (any(map(str.isdigit, matched)) or _SPELLED_NUMBER.search(matched)):
            return False
        return bool(_around(self._spans, start)) or _ends_early(self._text, self._spans, end)


def _ends_early(text: str, spans: list[tuple[int, int]], end: int) -> bool:
    number = _around(spans, end)
    # "$5" is all of the value of "$5.00".
    return number is not None and not _ZERO_DECIMALS.fullmatch(text, end, number[1])


def _around(spans: list[tuple[int, int]], position: int) -> tuple[int, int] | None:
    """The span that has characters on both sides of the position."""
    index = bisect_right(spans, (position, 0)) - 1
    if index >= 0 and position < spans[index][1]:
        return spans[index]
    return None
