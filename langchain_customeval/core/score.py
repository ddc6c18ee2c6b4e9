"""What an evaluator measures, and one measurement."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval.core.failure import ErrorKind, Failure

Bounds = tuple[float, float]
UNIT: Bounds = (0.0, 1.0)


@dataclass(frozen=True, slots=True)
class Metric:
    """One feedback key and how to read its scores.

    Attributes:
        higher_is_better: None when unknown. Such a metric is reported and never gated.
        bounds: The lowest and highest possible score, which may be infinite. None when unknown.
        geometric: Whether scores are averaged on a log scale, as perplexity is.
        fingerprint: Changes when the evaluator's settings, prompt or model change.
    """

    key: str
    higher_is_better: bool | None = True
    bounds: Bounds | None = None
    geometric: bool = False
    fingerprint: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, in which an infinite bound is null."""
        return {
            "key": self.key,
            "higher_is_better": self.higher_is_better,
            "bounds": self.bounds and [b if math.isfinite(b) else None for b in self.bounds],
            "geometric": self.geometric,
            "fingerprint": self.fingerprint,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Metric":
        bounds = None
        if data.get("bounds"):
            low, high = data["bounds"]
            bounds = (-math.inf if low is None else low, math.inf if high is None else high)
        return cls(
            data["key"],
            data.get("higher_is_better"),
            bounds,
            data.get("geometric", False),
            data.get("fingerprint", ""),
        )


@dataclass(slots=True)
class Score:
    """One result, which is scored, unscored (`error` is set) or not applicable (neither).

    Attributes:
        details: What else the evaluator found. These names have a fixed meaning: `value` (a
            label), `usage` (`requests`, `input_tokens`, `output_tokens` and `cost`, on one
            score per request), `model`, `prompt_version`, `prompt`, `reply`, `cached`,
            `trace_id`, `probability` (of a pass) and
            `unsupported` (sentences of the prediction, verbatim).
    """

    key: str
    score: float | bool | None = None
    reasoning: str | None = None
    error: Failure | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def unscored(cls, key: str, error: Failure, details: dict[str, Any] | None = None) -> "Score":
        return cls(key, None, error.message, error, details or {})

    @property
    def applicable(self) -> bool:
        return self.score is not None or self.error is not None

    def to_dict(self) -> dict[str, Any]:
        """The shape that `evaluate_strings` and `invoke` return."""
        return {
            "key": self.key,
            "score": self.score,
            "reasoning": self.reasoning,
            "error": self.error and self.error.to_dict(),
            **self.details,
        }


def read_score(result: Any, key: str, bounds: Bounds | None) -> Score:
    """Check what an evaluator's author returned: a bare score, or a dict with `score`.

    The dict may also hold `reasoning`, `error` (a `Failure`, or its kind and message),
    `applicable: False`, and any details.
    """
    if isinstance(result, dict):
        details = result.copy()
    elif isinstance(result, Mapping):
        details = dict(result)
    else:
        details = {"value": result} if isinstance(result, str) else {"score": result}
    details.pop("key", None)
    score = details.pop("score", None)
    reasoning = details.pop("reasoning", None)
    if reasoning is None:
        reasoning = details.pop("comment", None)
    if reasoning is not None:
        reasoning = str(reasoning)
    if error := details.pop("error", None):
        failure = _read_failure(error)
        return Score(key, None, reasoning or failure.message, failure, details)
    if score is None and (details.get("applicable") is False or details.get("value") is not None):
        return Score(key, None, reasoning, None, details)
    number = score if score is True or score is False else _finite(score)
    if number is None:
        problem = f"The evaluator returned {score!r:.80}, which is not a finite number."
    elif bounds and not bounds[0] <= number <= bounds[1]:
        problem = f"The evaluator returned {number}, outside {bounds[0]:g} to {bounds[1]:g}."
    else:
        return Score(key, number, reasoning, None, details)
    return Score(
        key, None, reasoning or problem, Failure(ErrorKind.INVALID_SCORE, problem), details
    )


def _finite(score: Any) -> float | bool | None:
    if score is None or isinstance(score, str | bytes):
        return None
    try:
        plain = score.item() if hasattr(score, "item") else score  # NumPy and torch scalars
        number = plain if isinstance(plain, int) else float(plain)
        return number if math.isfinite(number) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _read_failure(error: Any) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, Mapping) and error.get("kind") in set(ErrorKind):
        return Failure(ErrorKind(error["kind"]), str(error.get("message", "")))
    return Failure.of(error if isinstance(error, BaseException) else RuntimeError(error))
