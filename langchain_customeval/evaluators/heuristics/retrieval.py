"""Ranking metrics for a retriever."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import QUOTATIONS, SOURCE_IDS, WRITTEN_BY
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.heuristics.base import Heuristic, quoted
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.text import as_document, as_messages, as_text
from langchain_customeval.traces.evidence import retrieved_documents

_METRIC_NAMES = ("hit_rate", "precision", "recall", "mrr", "ndcg")


class RetrievalEvaluator(Heuristic):
    """Scores the hit rate, precision, recall, MRR and nDCG of the retrieved items.

    What was retrieved is the context or the list that the application returned, or else what its
    retrievers returned. The data's context counts only where no application ran. The reference
    lists the relevant items, or maps each to its gain. A Document stands for its id, its `id_key`
    metadata or its text, whichever the reference uses. A repeat counts once. For an example of
    `generate_dataset`, an item is relevant if it holds a quotation.

    Args:
        k: How many of the first items to look at. The keys then end in "@k", and precision divides
            by k. By default all.
        id_key: The field of a Document's metadata that names it.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `k` is below 1.

    Example:
        >>> row = {"prediction": ["b", "a"], "reference": ["a"]}
        >>> results = RetrievalEvaluator().invoke(row)["results"]
        >>> {result["key"]: round(result["score"], 2) for result in results}
        {'hit_rate': 1, 'precision': 0.5, 'recall': 1.0, 'mrr': 0.5, 'ndcg': 0.63}
    """

    evaluation_name = "retrieval"
    requires_prediction = False
    requires_reference = True
    reads_trace = True

    def __init__(
        self, k: int | None = None, *, id_key: str = "source", **options: Unpack[Options]
    ) -> None:
        super().__init__(**options)
        if k is not None and k < 1:
            raise InputError(f"k must be 1 or more, not {k}.")
        self.k = k
        self.id_key = id_key
        self._keys = [f"{name}@{k}" if k else name for name in _METRIC_NAMES]

    def _metrics(self) -> list[Metric]:
        return [Metric(key, higher_is_better=True, bounds=UNIT) for key in self._keys]

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any] | list[Score]:
        retrieved = _retrieved(case)
        if retrieved is None:
            raise EvaluationError(
                ErrorKind.NO_EVIDENCE if case._app_ran else ErrorKind.MISSING_FIELD,
                "There is no list of retrieved items, and no retriever was seen to run. Return "
                "the list as 'context', or set context_key=.",
            )
        quotations = _quotations(case)
        if quotations is None:
            gains = self._gains(case._raw_reference)
        elif quotations:
            gains = dict.fromkeys(quotations, 1.0)
        else:
            return [Score.not_applicable(key, "No document answers it.") for key in self._keys]
        if not gains:
            raise EvaluationError(ErrorKind.INVALID_INPUT, "The reference names no relevant item.")

        missed = dict(gains)
        earned = []
        for item in retrieved[: self.k]:
            matches = self._matches(item, missed, quotations)
            earned.append(sum(missed.pop(name) for name in matches))
        scores = self._scores(earned, list(gains.values()), hits=len(gains) - len(missed))
        reasoning = f"Missed {quoted(missed)}." if missed else None
        results = [
            {"key": key, "score": score, "reasoning": reasoning}
            for key, score in zip(self._keys, scores, strict=True)
        ]
        return {"results": results}

    def _names(self, item: object) -> list[str]:
        """All that a reference may call the item: its ids, and last its text."""
        item = as_document(item) or item
        fields = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
        metadata = fields.get("metadata") or fields
        names = (fields.get("id"), metadata.get(self.id_key), metadata.get("id"), as_text(item))
        return [str(name).strip() for name in names if name is not None]

    def _gains(self, reference: object) -> dict[str, float]:
        """The gain of each relevant item, by its name."""
        if isinstance(reference, Mapping) and all(
            isinstance(gain, int | float) for gain in reference.values()
        ):
            return {str(name): float(gain) for name, gain in reference.items() if gain > 0}
        items = reference if isinstance(reference, list | tuple) else [reference]
        return {self._names(item)[0]: 1.0 for item in items}

    def _matches(
        self, item: object, missed: dict[str, float], quotations: dict[str, str] | None
    ) -> list[str]:
        """Which of the relevant items that are still missed this retrieved item is."""
        names = self._names(item)
        if quotations is None:
            return [name for name in names if name in missed][:1]
        # Every chunk of a file has its id, so a Document counts only by its text.
        ids = names if as_document(item) is None else []
        # One item may hold both passages of a question.
        return [
            quotation
            for quotation in missed
            if quotations[quotation] in ids or _holds_quotation(names[-1], quotation)
        ]

    def _scores(self, earned: list[float], gains: list[float], hits: int) -> list[float]:
        """The metrics in the order of their names, from the gain that each rank earned."""
        relevant_ranks = [rank for rank, gain in enumerate(earned, 1) if gain]
        precision = len(relevant_ranks) / (self.k or len(earned) or 1)
        recall = hits / len(gains)
        reciprocal_rank = 1 / relevant_ranks[0] if relevant_ranks else 0.0
        ideal = sorted(gains, reverse=True)[: self.k]
        # An item that holds two quotations earns more than any one rank of the ideal order.
        ndcg = min(1.0, _dcg(earned) / _dcg(ideal))
        return [hits > 0, precision, recall, reciprocal_rank, ndcg]


def _quotations(case: Case) -> dict[str, str] | None:
    """Each quotation of a generated example, whose reference is prose, with its source's id."""
    metadata = case.metadata
    if case._keys.reference or metadata.get(WRITTEN_BY) != "model" or SOURCE_IDS not in metadata:
        return None
    return dict(zip(metadata[QUOTATIONS], map(str, metadata[SOURCE_IDS]), strict=True))


def _holds_quotation(text: str, quotation: str) -> bool:
    """A chunk may cut a quotation, so half of it at either end of the text is enough."""
    text = "".join(text.split())
    quotation = "".join(quotation.split())
    if quotation in text:
        return True
    half = (len(quotation) + 1) // 2
    return any(
        text.endswith(quotation[:length]) or text.startswith(quotation[-length:])
        for length in range(half, len(quotation))
    )


def _retrieved(case: Case) -> Sequence[Any] | None:
    if case._returned_documents is not None:
        return case._returned_documents
    # The data's own column is what was retrieved only where no application ran.
    if not case._app_ran and case.documents is not None:
        return case.documents
    if case._keys.context is None:
        with suppress(EvaluationError):  # several outputs, of which none is the list
            if isinstance(case.output, list | tuple) and not as_messages(case.output):
                return case.output
        return retrieved_documents(case._recorded)
    return None


def _dcg(gains: list[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
