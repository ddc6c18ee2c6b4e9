"""Reading what an evaluator's method returned or raised, as checked scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_customeval.core.metric import Bounds, Metric
from langchain_customeval.core.score import Score, with_shared_calls, with_typed_fields
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure

_NUMBERS = (int, float)
_MAPPINGS = (dict, Mapping)  # a check for Mapping alone is slow
_NO_RESULT = Failure(ErrorKind.NOT_EVALUATED, "The evaluator gave no result for this key.")


def read_scores(result: Any, metrics: Mapping[str, Metric]) -> list[Score]:
    """One score for each metric, and then any that the evaluator did not declare.

    Args:
        result: What `read_score` takes, a list of `Score`s, or `{"results": [...]}`.
        metrics: The evaluator's metrics, by the names that its method uses for them.
    """
    if isinstance(result, dict) and "results" in result:
        items = result["results"]
    elif isinstance(result, list) and result and isinstance(result[0], Score):
        items = result
    elif len(metrics) == 1:
        [metric] = metrics.values()
        return [read_score(result, metric.key, metric.bounds)]
    else:
        items = [result]
    found = {}
    for item in items:
        name = item.key if isinstance(item, Score) else item["key"]
        if name in found:
            raise ValueError(f"Two results have the key {name!r}.")
        metric = metrics.get(name) or Metric(name)
        found[name] = read_score(item, metric.key, metric.bounds)
    declared = [
        found.pop(name) if name in found else Score.unscored(metric.key, _NO_RESULT)
        for name, metric in metrics.items()
    ]
    return declared + list(found.values())


def failed_scores(error: BaseException, keys: Sequence[str]) -> list[Score]:
    """An unscored result for each key, with any details that the error brings."""
    details = error.details if isinstance(error, EvaluationError) else {}
    failed = read_score({**details, "error": Failure.of(error)}, "", None)
    return with_shared_calls([replace(failed, key=key) for key in keys], failed.calls)


def read_score(result: Any, key: str, bounds: Bounds | None) -> Score:
    """Check what an evaluator's author returned: a `Score`, a bare score, or a dict with `score`.

    The dict may also hold `reasoning`, `value` (a label), `error` (a `Failure`, or its kind and
    message), `applicable: False`, and any details.
    """
    if isinstance(result, Score):
        score = replace(result, key=key, details=dict(result.details))
    else:
        score = _as_score(result, key)
    given = score.score
    if score.error:
        score.score = None
        score.reasoning = score.reasoning or score.error.message
        return score
    if given is None and (score.label is not None or score.details.get("applicable") is False):
        return score
    number = given if isinstance(given, bool) else _finite(given)
    score.score = number
    if number is None:
        problem = f"The evaluator returned {given!r:.80}, which is not a finite number."
    elif bounds and not bounds[0] <= number <= bounds[1]:
        problem = f"The evaluator returned {number}, outside {bounds[0]:g} to {bounds[1]:g}."
    else:
        return score
    failure = Failure(ErrorKind.INVALID_SCORE, problem)
    return replace(score, score=None, reasoning=score.reasoning or problem, error=failure)


def _as_score(result: Any, key: str) -> Score:
    if isinstance(result, str):
        return Score(key, label=result)
    if isinstance(result, _NUMBERS) or not isinstance(result, _MAPPINGS):
        return Score(key, result)
    details = dict(result)
    details.pop("key", None)
    number = details.pop("score", None)
    reasoning = details.pop("reasoning", None)
    if reasoning is None:
        reasoning = details.pop("comment", None)
    error = details.pop("error", None)
    return with_typed_fields(
        Score(
            key,
            number,
            None if reasoning is None else str(reasoning),
            _read_failure(error) if error else None,
            details,
        )
    )


def _finite(score: Any) -> float | bool | None:
    """A score as a Python number. None for anything but a finite number."""
    if score is None or isinstance(score, str | bytes):
        return None
    try:
        if hasattr(score, "item"):  # NumPy and torch scalars
            score = score.item()
        number = score if isinstance(score, int) else float(score)
        return number if math.isfinite(number) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _read_failure(error: Any) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, Mapping) and error.get("kind") in set(ErrorKind):
        return Failure(ErrorKind(error["kind"]), str(error.get("message", "")))
    return Failure.of(error if isinstance(error, BaseException) else RuntimeError(error))
