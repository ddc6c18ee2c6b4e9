"""Finding any of many terms in a text, in one pass."""

import re
from functools import partial
from typing import Any

import regex
from ahocorasick_rs import AhoCorasick, Implementation

from langchain_customeval.evaluators.heuristics.look_alikes import is_altered, without_numbering
from langchain_customeval.evaluators.heuristics.number_spans import NumberSpans, SpelledNumberSpans
from langchain_customeval.failures import InputError
from langchain_customeval.text.normalize import (
    NAME_STAR,
    composed,
    fold,
    plain_dashes,
    plain_powers,
    starred_names,
    well_formed,
    without_invisible,
)

# A letter of a script that sets its words apart. In the others a term may start anywhere.
_WORD_CHARACTER = regex.compile(
    r"(?V1)[[\p{L}\p{M}\p{N}]--[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}"
    r"\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Variation_Selector}]]|[\u0300-\u036f]"
)
# Markdown's emphasis, code and strike-through. It starts with a set, which re scans for quickly.
_MARKUP = re.compile(r"[*_`~](?:(?<!~)|~)(?:[*_`]|~~)*+")
# A place inside a grade, a blood group or a language. After a longer word a sign is punctuation,
# which must not hide that word from a blocklist.
_INSIDE_SIGNED_NAME = regex.compile(
    rf"(?i)(?<=(?<![\w'])(?:[a-z]|ab))"
    rf"(?:\+\+|[#{NAME_STAR}]|\+(?![\w(])|-(?![\w>-]| (?:and|or|to) \w+-\w))"
    r"|(?<=\b[a-z]\+)\+"
)


def _unless_emphasis(marks: re.Match[str]) -> str:
    """Keep the marks of `snake_case`, `2*3`, `2 * 3` and a list's bullets."""
    before = marks.string[max(0, marks.start() - 1) : marks.start()]
    after = marks.string[marks.end() : marks.end() + 1]
    stands_alone = not before.strip() and not after.strip()
    joins_words = _WORD_CHARACTER.match(before) and _WORD_CHARACTER.match(after)
    is_operator = before.isdigit() and after in ("-", "(")
    return marks[0] if stands_alone or joins_words or is_operator else ""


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
        self._automaton = AhoCorasick(patterns, implementation=Implementation.ContiguousNFA)

    def __reduce__(self) -> tuple[Any, ...]:
        # The automaton cannot be pickled, so a copy builds its own.
        build = partial(
            type(self), whole_words=self._whole_words, case_sensitive=self._case_sensitive
        )
        return build, (self.terms,)

    def find(self, text: str) -> list[str]:
        """The terms that occur, each once, in order of appearance."""
        return self._find(text, skip_altered=False)

    def find_stated(self, text: str) -> list[str]:
        """As `find`, without what only looks like a term, such as "can" in "can't"."""
        if not self._whole_words:
            return self.find(text)
        hits = self._find(text, skip_altered=True)
        if not any(hit.isdigit() for hit in hits):
            return hits
        stated = set(self._find(without_numbering(text), skip_altered=True))
        return [hit for hit in hits if hit in stated or not hit.isdigit()]

    def _normalize(self, text: str) -> str:
        text = well_formed(text)
        if self._is_substring_test:
            return text
        text = plain_dashes(plain_powers(without_invisible(text))).replace("’", "'")
        if self._whole_words:
            text = starred_names(text)
        text = composed(text) if self._case_sensitive else fold(text)
        return " ".join(text.split())

    def _find(self, text: str, *, skip_altered: bool) -> list[str]:
        text = self._normalize(text)
        hits = self._scan(text, skip_altered)
        if self._is_substring_test:
            return hits
        without_markup = _MARKUP.sub(_unless_emphasis, text)
        if without_markup == text:
            return hits
        # The hits in the text as written stay, as a term may itself hold markup: `__init__`.
        if skip_altered:
            # But there, emphasis hides the prefix in "non-**refundable**".
            hits = [term for term in hits if _MARKUP.search(term)]
        return list(dict.fromkeys(self._scan(without_markup, skip_altered) + hits))

    def _scan(self, text: str, skip_altered: bool) -> list[str]:
        numbers = NumberSpans(text)
        spelled = SpelledNumberSpans(text)
        found: dict[int, str] = {}
        for index, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            if index in found:
                continue
            if self._whole_words and (
                self._cuts_a_word(index, text, start, end) or numbers.are_cut_by(start, end)
            ):
                continue
            if skip_altered and (is_altered(text, start, end) or spelled.are_cut_by(start, end)):
                continue
            found[index] = self.terms[index]
        return list(found.values())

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


def _stands_at(pattern: regex.Pattern[str], text: str, position: int) -> bool:
    # By default `regex` gives up the GIL, and getting it back takes far longer than this match.
    return pattern.match(text, position, concurrent=False) is not None
