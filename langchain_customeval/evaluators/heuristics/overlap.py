"""How much of a reference's wording a prediction shares. The best reference counts."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, Unpack

from rapidfuzz.distance import LCSseq, Levenshtein

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic, check_size
from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import excerpt
from langchain_customeval.text.normalize import composed
from langchain_customeval.text.unspaced import is_unspaced, space_characters
from langchain_customeval.text.words import rouge_words, squad_words

if TYPE_CHECKING:
    from sacrebleu.metrics.base import Metric as Scorer

MOST_CELLS = 10**10
"""Edit distance and ROUGE-L take time in the product of the two lengths."""


def _f1(shared: int, predicted: int, expected: int) -> float:
    return 2 * shared / (predicted + expected) if shared else 0.0


def _bag_f1(predicted: Iterable[Hashable], expected: Iterable[Hashable]) -> float:
    """F1 over items in any order, each counted as often as it occurs."""
    predicted_counts = Counter(predicted)
    expected_counts = Counter(expected)
    shared = (predicted_counts & expected_counts).total()
    return _f1(shared, predicted_counts.total(), expected_counts.total())


class _Overlap(Heuristic):
    requires_reference = True

    def _similarity(self, prediction: str, reference: str) -> float:
        raise NotImplementedError

    def _evaluate_strings(self, *, prediction: str, case: Case) -> dict[str, Any]:
        score, best = max(
            (self._similarity(prediction, reference), reference) for reference in case.references
        )
        return {"score": score, "reasoning": f"Compared with {excerpt(best)}."}


class EditSimilarityEvaluator(_Overlap):
    """Scores one minus the Levenshtein distance to the reference, as a share of the longer text.

    With several references, the best counts. The feedback key is `edit_similarity`.

    Args:
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> EditSimilarityEvaluator().invoke({"prediction": "cart", "reference": "card"})["score"]
        0.75
    """

    evaluation_name = "edit_similarity"

    def _similarity(self, prediction: str, reference: str) -> float:
        check_size(len(prediction) * len(reference), MOST_CELLS, "The product of the lengths")
        return Levenshtein.normalized_similarity(composed(prediction), composed(reference))


class TokenF1Evaluator(_Overlap):
    """Scores SQuAD's F1 over words, without letter case, punctuation and articles.

    Unlike in SQuAD, a number keeps its value: -5 is not 5, and 3.5 is not 35. A name keeps its
    sign: C++ is not C. In a script without spaces, each character is a word.

    With several references, the best counts. The feedback key is `token_f1`.

    Args:
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> row = {"prediction": "The old red barn", "reference": "a red barn"}
        >>> TokenF1Evaluator().invoke(row)["score"]
        0.8
    """

    evaluation_name = "token_f1"
    version = 3

    def _similarity(self, prediction: str, reference: str) -> float:
        predicted = squad_words(space_characters(prediction))
        expected = squad_words(space_characters(reference))
        if not predicted and not expected:
            return float(prediction.strip().lower() == reference.strip().lower())
        return _bag_f1(predicted, expected)


class RougeEvaluator(_Overlap):
    """Scores the ROUGE-1, ROUGE-2 or ROUGE-L F-measure, without stemming.

    On ASCII text it equals Google's rouge-score, which drops every other letter; this keeps them.
    In a script without spaces, each character is a word. With several references, the best counts.

    Args:
        kind: "1", "2" or "L". The feedback key is `rouge1`, `rouge2` or `rougeL`.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `kind` is not one of those three.

    Example:
        >>> row = {"prediction": "the cat sat down", "reference": "the cat lay down"}
        >>> RougeEvaluator("L").invoke(row)["score"]
        0.75
    """

    version = 2

    def __init__(self, kind: Literal["1", "2", "L"] = "L", **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.kind = str(kind).upper()
        if self.kind not in ("1", "2", "L"):
            raise InputError(f"kind must be '1', '2' or 'L', not {kind!r}.")
        self.evaluation_name = f"rouge{self.kind}"

    def _similarity(self, prediction: str, reference: str) -> float:
        predicted = rouge_words(prediction)
        expected = rouge_words(reference)
        if self.kind == "1":
            return _bag_f1(predicted, expected)
        if self.kind == "2":
            return _bag_f1(pairwise(predicted), pairwise(expected))
        check_size(len(predicted) * len(expected), MOST_CELLS, "The product of the word counts")
        return _f1(LCSseq.similarity(predicted, expected), len(predicted), len(expected))


def _bleu(tokenize: str) -> "Scorer":
    from sacrebleu.metrics.bleu import BLEU  # slow to import

    return BLEU(tokenize=tokenize, effective_order=True)


class BleuEvaluator(Heuristic):
    """Scores sacreBLEU's sentence BLEU against all references, from 0 to 1.

    The feedback key is `bleu`.

    Args:
        tokenize: The name of a sacreBLEU tokenizer. By default "13a", and where the references are
            in a script without spaces, each character is a word.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> row = {"prediction": "the cat sat on a mat", "reference": "the cat sat on the mat"}
        >>> round(BleuEvaluator().invoke(row)["score"], 2)
        0.54
    """

    evaluation_name = "bleu"
    requires_reference = True
    version = 2

    def __init__(self, tokenize: str | None = None, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.tokenize = tokenize

    @cached_property
    def _scorer(self) -> "Scorer":
        return _bleu(self.tokenize or "13a")

    @cached_property
    def _unspaced_scorer(self) -> "Scorer":
        return _bleu("zh")  # which also splits off full-width punctuation

    def _evaluate_strings(self, *, prediction: str, case: Case) -> dict[str, Any]:
        if self.tokenize is None and is_unspaced(" ".join(case.references)):
            references = [space_characters(reference) for reference in case.references]
            result = self._unspaced_scorer.sentence_score(space_characters(prediction), references)
        else:
            result = self._scorer.sentence_score(prediction, case.references)
        # A perfect BLEU comes out as 100.00000000000004.
        return {"score": round(result.score / 100, 12), "reasoning": str(result)}


class ChrfEvaluator(BleuEvaluator):
    """Scores sacreBLEU's chrF, the F-score over character n-grams, from 0 to 1.

    The feedback key is `chrf`.

    Args:
        word_order: The longest word n-grams to count as well. 2 gives chrF++.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> ChrfEvaluator().invoke({"prediction": "Guten Tag", "reference": "Guten Tag"})["score"]
        1.0
    """

    evaluation_name = "chrf"

    def __init__(self, word_order: int = 0, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.word_order = word_order

    @cached_property
    def _scorer(self) -> "Scorer":
        from sacrebleu.metrics.chrf import CHRF

        return CHRF(word_order=self.word_order)

    @cached_property
    def _unspaced_scorer(self) -> "Scorer":
        return self._scorer
