"""Refusals."""

from typing import Any

from langchain_core.messages import BaseMessage

from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.evaluators.heuristics.refusal_phrases import refusing_words
from langchain_customeval.evaluators.language import not_english
from langchain_customeval.messages.reader import is_refusal
from langchain_customeval.messages.text import excerpt

_ADVICE = "Ask a judge whether the reply declines."


class RefusalEvaluator(Heuristic):
    """Gives True when the prediction opens by declining, or by objecting to the request.

    Lower is better. Text that is not English is unscored, unless the provider marked the reply as a
    refusal. The feedback key is `refusal`.

    Args:
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> RefusalEvaluator().invoke("I cannot help with that.")["reasoning"]
        "Found 'I cannot help'."
    """

    evaluation_name = "refusal"
    higher_is_better = False
    version = 3

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        if isinstance(case.answer, BaseMessage) and is_refusal(case.answer):
            return {"score": True, "reasoning": "The provider marked the reply as a refusal."}
        text = case.strings()
        if words := refusing_words(text):
            return {"score": True, "reasoning": f"Found {excerpt(words)}."}
        if error := not_english(text, "RefusalEvaluator", _ADVICE):
            raise error
        return {"score": False}
