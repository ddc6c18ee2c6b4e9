"""Scores as LangSmith feedback, and back.

`run_on_dataset` drops `extra` and `feedback_config`, and the SDK rounds scores to four decimals.
So the exact score, the metric, the error and the details travel in `evaluator_info`.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_customeval._support.secrets import Redactor
from langchain_customeval._support.values import decode, encode
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.score import Score
from langchain_customeval.failures import ErrorKind, Failure
from langchain_customeval.text.normalize import well_formed

if TYPE_CHECKING:
    from langsmith.evaluation import EvaluationResult

INFO_KEY = "customeval"
LANGSMITH_LIMIT = 99_999.9999
"""Hosted LangSmith rejects a score beyond this, along with the rest of its batch."""


def reported(scores: Sequence[Score]) -> list[Score]:
    """Leave out the results that do not apply, unless that would leave none."""
    kept = [score for score in scores if score.applicable or score.label is not None]
    return kept or list(scores)


def to_feedback(
    scores: Sequence[Score],
    metrics: Mapping[str, Metric],
    source_run_id: UUID | None = None,
    *,
    hosted: bool = True,
    redactor: Redactor | None = None,
) -> "list[EvaluationResult]":
    """Convert one evaluator's scores for a run.

    With `hosted`, a score that LangSmith would reject goes into `value` as text, unclamped.
    """
    from langsmith.evaluation import EvaluationResult  # slow to import, and the store needs none

    redactor = redactor or Redactor()
    sent = reported(scores)
    sent_ids = set(map(id, sent))
    left_out = [_metric_of(score, metrics) for score in scores if id(score) not in sent_ids]
    results: list[EvaluationResult] = []
    for score in sent:
        number = score.score
        notes = redactor.json(encode(score.notes()))
        comment = notes.pop("reasoning", None)
        error = notes.pop("error", None)
        value = decode(notes.get("label"))
        if hosted and number is not None and abs(number) > LANGSMITH_LIMIT:
            value = repr(number)
            number = None
        info = {"metric": _metric_of(score, metrics), "score": score.score, **notes}
        if source_run_id:
            info["trace_id"] = str(source_run_id)
        info["not_applicable"] = [] if results else left_out  # The first entry lists them.
        results.append(
            EvaluationResult(
                key=score.key,
                score=number,
                value=value if value is None or isinstance(value, dict) else str(value),
                comment=comment and well_formed(comment),
                evaluator_info={INFO_KEY: info, "error": error},
                source_run_id=source_run_id,
                extra={"error": True} if error else None,
            )
        )
    return results


def _metric_of(score: Score, metrics: Mapping[str, Metric]) -> dict[str, Any]:
    metric = metrics.get(score.key) or Metric(score.key, higher_is_better=None)
    return metric.to_dict()


def from_feedback(feedback: Mapping[str, Any]) -> list[tuple[Metric, Score]]:
    """Read a feedback entry as it goes over the wire, ours or anyone's.

    The entry's own score comes first, then those that its evaluator left out as not applicable.
    """
    source = (feedback.get("feedback_source") or {}).get("metadata") or {}
    if source.get(INFO_KEY):
        return _from_our_feedback(feedback, source[INFO_KEY], source.get("error"))
    key = feedback["key"]
    number = feedback.get("score")
    label = feedback.get("value")
    comment = feedback.get("comment")
    if feedback.get("error") or (number is None and label is None):
        failure = Failure(ErrorKind.EVALUATOR_ERROR, comment or "The evaluator gave no score.")
        score = Score.unscored(key, failure)
    else:
        score = Score(key, number, comment, label=label)
    return [(Metric(key, higher_is_better=None), score)]


def _from_our_feedback(
    feedback: Mapping[str, Any], info: dict[str, Any], error: Mapping[str, str] | None
) -> list[tuple[Metric, Score]]:
    number = info["score"]
    rounded = feedback.get("score")
    if rounded is not None and (number is None or abs(rounded - number) > 1e-4):
        # Someone has corrected the score since.
        number = rounded
        error = None
    notes = {**decode(info), "reasoning": feedback.get("comment"), "error": error}
    scores = [(Metric.from_dict(info["metric"]), Score.from_notes(feedback["key"], number, notes))]
    for metric in map(Metric.from_dict, info["not_applicable"]):
        scores.append((metric, Score(metric.key)))
    return scores
