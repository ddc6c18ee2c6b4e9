"""Finding any of many terms in a text, in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import regex
from ahocorasick_rs import AhoCorasick, Implementation

from langchain_customeval.failures import InputError
from langchain_customeval.text.normalize import (
    MARKUP,
    composed,
    fold,
    plain_dashes,
    plain_powers,
    well_formed,
    without_emphasis,
    without_invisible,
    without_numbering,
)
from langchain_customeval.text.numbers import NumberSpans

# A letter of a script that sets its words apart. In the others a term may start anywhere.
_WORD_CHARACTER = regex.compile(
    r"(?V1)[[\p{L}\p{M}\p{N}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}"
    r"\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Variation_Selector}]]|[\u0300-\u036f]"
)
# A place inside a grade, a rating, a blood group or a language. After a longer word a sign is
# punctuation, which must not hide that word from a blocklist.
_INSIDE_SIGNED_NAME = regex.compile(
    r"(?i)(?<=(?<![\w'])(?:[a-z]|ab|aaa?|bbb?|ccc?))"
    r"(?:\+\+|#|[+*](?![\w(*])|-(?![\w>-]| (?:and|or|to) \w+-\w))|(?<=\b[a-z]\+)\+"
)
# Each pair matches where a hit starts, and where it ends. A year is a fact of its own.
_NOT_STATED = (  # "non-refundable", "can't", and one end of "5-10"
    regex.compile(r"(?i)(?<=\b(?:non[- ]|un-|anti-))|(?<=\d%?-\p{Sc}?)\p{Sc}?\d{1,3}(?!\d)"),
    regex.compile(r"(?i)(?<=n)'t\b|-(?:free|less)\b|(?<=(?<!\d)\d{1,3}%?)%?-\p{Sc}?\d"),
)
_PERHAPS_A_PART = (  # "COVID-19", "x^2", "\sqrt{2}", and one end of "5 to 10"
    regex.compile(
        r"(?i)(?<=[a-z](?<!\b[ap]m)-|\^\{?|(?:sqrt|frac|\})\{|\d%? to \p{Sc}?)"
        r"\p{Sc}?\d{1,3}(?!:?\d)"
    ),
    regex.compile(r"(?<=(?<!\d:?)\d{1,3}%?)(?:%? to \p{Sc}?\d| ?\\sqrt)"),
)


@dataclass(frozen=True)
class Hits:
    """The terms that a text states, and those that it has only as a part of something larger."""

    stated: list[str]
    doubtful: list[str]


class TermFinder:
    """An Aho-Corasick automaton, so the number of terms hardly affects the time for a text."""

    def __init__(self, terms: list[str], *, whole_words: bool, case_sensitive: bool) -> None:
        self.terms = terms
        self._whole_words = whole_words
        self._case_sensitive = case_sensitive
        self._is_substring_test = case_sensitive and not whole_words
        patterns = [self._normalize(term) for term in terms]
        if not all(patterns):
            raise InputError("A term holds only invisible characters.")
        # An edge such as the end of "c++" needs no word boundary.
        self._starts_in_word = [bool(_WORD_CHARACTER.match(pattern[0])) for pattern in patterns]
        self._ends_in_word = [bool(_WORD_CHARACTER.match(pattern[-1])) for pattern in patterns]
        # Such a term, as `__init__` is, is sought in the text as it was written.
        self._has_markup = [
            pattern.startswith(MARKUP) or without_emphasis(pattern) != pattern
            for pattern in patterns
        ]
        self._automaton = AhoCorasick(patterns, implementation=Implementation.ContiguousNFA)

    def __reduce__(self) -> tuple[Any, ...]:
        # The automaton cannot be pickled, so a copy builds its own.
        build = partial(
            type(self), whole_words=self._whole_words, case_sensitive=self._case_sensitive
        )
        return build, (self.terms,)

    def find(self, text: str) -> list[str]:
        """The terms that occur, each once, in order of appearance."""
        return list(dict.fromkeys(term for term, *_ in self._places(text, digits_only=True)))

    def find_stated(self, text: str) -> Hits:
        """As `find`, without what only looks like a term, such as "can" in "can't"."""
        if not self._whole_words:
            return Hits(self.find(text), [])
        stated: dict[str, None] = {}
        doubtful: dict[str, None] = {}
        for term, form, start, end in self._places(text, digits_only=False):
            if term in stated or _borders_on(_NOT_STATED, form, start, end):
                continue
            if _borders_on(_PERHAPS_A_PART, form, start, end):
                doubtful[term] = None
            else:
                stated[term] = None
        if any(map(str.isdigit, stated)) and (unnumbered := without_numbering(text)) != text:
            kept = self.find(unnumbered)
            stated = {term: None for term in stated if term in kept or not term.isdigit()}
        return Hits(list(stated), [term for term in doubtful if term not in stated])

    def _normalize(self, text: str) -> str:
        text = well_formed(text)
        if self._is_substring_test:
            return text
        text = plain_dashes(plain_powers(without_invisible(text))).replace("’", "'")
        text = composed(text) if self._case_sensitive else fold(text)
        return " ".join(text.split())

    def _places(self, text: str, *, digits_only: bool) -> Iterator[tuple[str, str, int, int]]:
        """Each occurrence of a term, with the normalised text and its start and end there."""
        written = self._normalize(text)
        plain = written if self._is_substring_test else without_emphasis(written)
        for form in dict.fromkeys((plain, written)):
            numbers = NumberSpans(form, digits_only=digits_only)
            for index, start, end in self._automaton.find_matches_as_indexes(
                form, overlapping=True
            ):
                if form != plain and not self._has_markup[index]:
                    continue
                if not self._whole_words or not (
                    self._cuts_a_word(index, form, start, end) or numbers.are_cut_by(start, end)
                ):
                    yield self.terms[index], form, start, end

    def _cuts_a_word(self, index: int, text: str, start: int, end: int) -> bool:
        if (
            self._starts_in_word[index]
            and start > 0
            and _stands_at(_WORD_CHARACTER, text, start - 1)
        ):
            return True
        if self._ends_in_word[index] and _stands_at(_WORD_CHARACTER, text, end):
            return True
        return _stands_at(_INSIDE_SIGNED_NAME, text, end)


def _borders_on(patterns: tuple[regex.Pattern[str], ...], text: str, start: int, end: int) -> bool:
    return _stands_at(patterns[0], text, start) or _stands_at(patterns[1], text, end)


def _stands_at(pattern: regex.Pattern[str], text: str, position: int) -> bool:
    # By default `regex` gives up the GIL, and getting it back takes far longer than this match.
    return pattern.match(text, position, concurrent=False) is not None
