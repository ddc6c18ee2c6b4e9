"""G-Eval's probability weighting (Liu et al. 2023)."""

import math
import re
from typing import Any

from langchain_customeval.evaluators.judges.parsing.scale import Range

_LEAST_PROBABILITY = 0.5
"""What the listed scores must add up to, for their mean to stand for the model's choice."""


def weighted_score(
    logprobs: list[dict[str, Any]] | None, name: str | None, verdict: Any, scale: Range
) -> float | None:
    """The mean of the scores that the model weighed where it wrote `verdict`.

    `name` is the criterion, where the reply grades several. None where the verdict is not one
    whole token of the reply, or the logprobs show too little of what the model weighed.
    """
    tokens = logprobs or []
    position = verdict_position("".join(token["token"] for token in tokens), name, f"{verdict:g}")
    if position is None:
        return None
    end = 0
    for token in tokens:
        end += len(token["token"])
        if end > position:
            is_whole = token["token"].strip() == f"{verdict:g}"
            return _mean_of_alternatives(token, scale) if is_whole else None
    return None


def verdict_position(text: str, name: str | None, verdict: str) -> int | None:
    """Where a reply gives its verdict, or that on the criterion of this name."""
    if name is not None:
        inside = r'(?:\{.*?(?<!\\)"score"\s*:\s*)?'
        match = re.search(rf'(?s)"{re.escape(name)}"\s*:\s*+{inside}"?', text)
        return match.end() if match else None
    written = re.finditer(rf"(?<![\d./]){re.escape(verdict)}(?!\.?\d)", text)
    starts = [match.start() for match in written]
    for start in reversed(starts):
        if re.search(r"(?i)score\W{1,4}$", text[max(0, start - 10) : start]):
            return start
    return starts[-1] if starts else None


def _mean_of_alternatives(token: dict[str, Any], scale: Range) -> float | None:
    alternatives = token.get("top_logprobs")
    if not alternatives:
        return None
    is_listed = any(other["token"].strip() == token["token"].strip() for other in alternatives)
    if not is_listed and token.get("logprob") is not None:
        alternatives = [*alternatives, token]
    weighted_sum = 0.0
    total = 0.0
    for alternative in alternatives:
        text = alternative["token"].strip()
        if text.isdecimal() and scale.low <= int(text) <= scale.high:
            probability = math.exp(alternative["logprob"])
            weighted_sum += int(text) * probability
            total += probability
    return weighted_sum / total if total >= _LEAST_PROBABILITY else None
