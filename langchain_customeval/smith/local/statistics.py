"""Summaries of feedback and of times, in the form of LangSmith's statistics."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from langchain_customeval.smith.importer import is_from_a_person, is_score
from langchain_customeval.smith.local.routing import Json
from langchain_customeval.store.inbox import source_of

_COMMENTS = 20


def percentile(values: Sequence[float], percent: int) -> float | None:
    if len(values) < 2:
        return values[0] if values else None
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def feedback_stats(entries: Iterable[Json]) -> dict[str, Json]:
    """People's feedback under an evaluator's key is counted apart, as `<key>.label`."""
    entries = list(entries)
    judged = {entry["key"] for entry in entries if is_score(entry)}
    by_key: dict[str, list[Json]] = {}
    for entry in entries:
        is_label = entry["key"] in judged and is_from_a_person(entry)
        by_key.setdefault(entry["key"] + (".label" if is_label else ""), []).append(entry)
    return {key: _stats_of_key(found) for key, found in by_key.items()}


def _stats_of_key(entries: list[Json]) -> Json:
    """An evaluator's failure is counted in `errors`, and never as a score."""
    succeeded = [entry for entry in entries if not _has_failed(entry)]
    scores = [float(entry["score"]) for entry in succeeded if entry.get("score") is not None]
    values = Counter(entry["value"] for entry in succeeded if isinstance(entry.get("value"), str))
    return {
        "n": len(scores) or values.total(),
        "avg": statistics.fmean(scores) if scores else None,
        "stdev": statistics.stdev(scores) if len(scores) > 1 else None,
        "min": min(scores, default=None),
        "max": max(scores, default=None),
        "errors": len(entries) - len(succeeded),
        "values": dict(values),
        "comments": [entry["comment"] for entry in entries if entry.get("comment")][:_COMMENTS],
        "sources": sorted({source for entry in entries if (source := source_of(entry))}),
        "contains_thread_feedback": any(entry.get("feedback_thread_id") for entry in entries),
    }


def _has_failed(entry: Json) -> bool:
    # `update_feedback` can give a failed entry a score, but cannot clear its flag.
    return bool(entry.get("error")) and entry.get("score") is None
