"""Finding the sentences of a context that bear on a claim."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import pairwise

from langchain_customeval.evaluators.local.records import Statement
from langchain_customeval.evaluators.local.words import (
    FUNCTION_WORDS,
    compounds,
    content_words,
)
from langchain_customeval.text.words import fitted_words

# Evidence is this many sentences or, of short ones such as a record's fields, this much text.
_EVIDENCE_SENTENCES = 4
_EVIDENCE_CHARS = 320
_FEWEST_ID_DIGITS = 3  # A shorter number is as likely an amount as a record's id.


def _features(text: str) -> set[Hashable]:
    """What a text is found by. Function words alone would find any long sentence."""
    pairs = (pair for pair in pairwise(fitted_words(text)) if not FUNCTION_WORDS.issuperset(pair))
    return {*content_words(text), *compounds(text), *pairs}


def _record_name(statement: Statement) -> frozenset[str]:
    """The words of the name of the record that a statement is about, if it has a telling one."""
    name = statement.about
    if name.isdigit() and len(name) < _FEWEST_ID_DIGITS:
        return frozenset()
    return frozenset(fitted_words(name))


class SentenceIndex:
    """A context's sentences, by the words and word pairs that they hold.

    Attributes:
        stems: Those of every word in the context that can carry a fact.
    """

    def __init__(self, context: list[Statement], question: str = "") -> None:
        self.sentences = [statement.text for statement in context]
        self._record_names = [_record_name(statement) for statement in context]
        self._distinct_names = set(filter(None, self._record_names))
        self._asked_about = self._names_in(question)
        self._sentences_by_feature: dict[Hashable, list[int]] = defaultdict(list)
        self._words_and_pairs: set[Hashable] = set()
        for position, sentence in enumerate(self.sentences):
            words = fitted_words(sentence)
            self._words_and_pairs.update(words, pairwise(words))
            for feature in _features(sentence):
                self._sentences_by_feature[feature].append(position)
        self.stems = frozenset(
            feature for feature in self._sentences_by_feature if isinstance(feature, str)
        )

    def share_copied(self, claim: str) -> float:
        """The share of the claim's word pairs, or of its only word, that the context has."""
        words = fitted_words(claim)
        parts: list[Hashable] = [*pairwise(words)] or [*words]
        return sum(part in self._words_and_pairs for part in parts) / max(len(parts), 1)

    def covering(self, claim: str) -> list[int]:
        """Sentences that between them hold most of the claim's features, the most useful first."""
        named = self._subjects(claim)
        candidates = {
            feature: [
                position
                for position in self._sentences_by_feature[feature]
                if self._is_relevant(position, named)
            ]
            for feature in _features(claim) & self._sentences_by_feature.keys()
        }
        needed = {feature for feature, positions in candidates.items() if positions}
        chosen: list[int] = []
        size = 0
        while needed and (len(chosen) < _EVIDENCE_SENTENCES or size < _EVIDENCE_CHARS):
            counts = Counter(position for feature in needed for position in candidates[feature])
            best = min(counts, key=lambda position: (-counts[position], position))
            chosen.append(best)
            size += len(self.sentences[best])
            needed -= _features(self.sentences[best])
        return chosen

    def opening(self, claim: str) -> list[int]:
        """The first sentence, unless it is about another record than the claim is."""
        return [0] if self.sentences and self._is_relevant(0, self._subjects(claim)) else []

    def _subjects(self, claim: str) -> set[frozenset[str]]:
        """The records that a claim names, or else those that the question does."""
        return self._names_in(claim) or self._asked_about

    def _names_in(self, text: str) -> set[frozenset[str]]:
        words = set(fitted_words(text))
        return {name for name in self._distinct_names if name <= words}

    def _is_relevant(self, position: int, named: set[frozenset[str]]) -> bool:
        """What is said of one record is no evidence for a claim that names only others."""
        return (
            not named or not self._record_names[position] or self._record_names[position] in named
        )
