"""Feedback on runs, threads and projects."""

from typing import Any, Literal

from langsmith.schemas import FeedbackCreate

from langchain_customeval.smith.importer import Importer
from langchain_customeval.smith.local.routing import Count, Json, Site, Time, page_of, route
from langchain_customeval.store.database import NotFoundError, timestamp

FEEDBACK_FIELDS = set(FeedbackCreate.model_fields) - {"address"}


@route("POST", "/feedback", keeps=FEEDBACK_FIELDS)
def _create(site: Site, **fields: Any) -> Json:
    return Importer(site.store).add_feedback(fields)


@route("GET", "/feedback")
def _list(
    site: Site,
    *,
    run: list[str] | None = None,
    session: list[str] | None = None,
    sessions: list[str] | None = None,
    key: list[str] | None = None,
    source: list[str] | None = None,
    level: Literal["run", "session"] | None = None,
    has_score: bool | None = None,
    has_comment: bool | None = None,
    comparative_experiment_id: str | None = None,
    feedback_thread_id: str | None = None,
    min_created_at: Time | None = None,
    max_created_at: Time | None = None,
    offset: Count = 0,
    limit: Count = 100,
) -> list[Json]:
    conditions: Json = {
        "runs": run,
        "projects": [*(session or ()), *(sessions or ())] or None,
        "keys": key,
        "sources": [_source_type(text) for text in source] if source else source,
        "on_runs": None if level is None else level == "run",
    }
    # The store cannot test these, so with any of them it cannot do the paging either.
    tested_here = (
        has_score,
        has_comment,
        comparative_experiment_id,
        feedback_thread_id,
        min_created_at,
        max_created_at,
    )
    if all(condition is None for condition in tested_here):
        return site.store.inbox.feedback(**conditions, offset=offset, limit=limit)

    def is_kept(entry: Json) -> bool:
        created_at = timestamp(entry["created_at"])
        return (
            has_score in (None, entry.get("score") is not None)
            and has_comment in (None, bool(entry.get("comment")))
            and comparative_experiment_id in (None, entry.get("comparative_experiment_id"))
            and feedback_thread_id in (None, entry.get("feedback_thread_id"))
            and (min_created_at is None or created_at >= min_created_at)
            and (max_created_at is None or created_at <= max_created_at)
        )

    return page_of(filter(is_kept, site.store.inbox.feedback(**conditions)), offset, limit)


def _source_type(text: str) -> str:
    """The SDK may send an enum's own text, "FeedbackSourceType.MODEL"."""
    return text.rpartition(".")[2].lower()


@route("GET", "/feedback/{id}")
def _read(site: Site, feedback_id: str) -> Json:
    if not (found := site.store.inbox.feedback(ids=[feedback_id])):
        raise NotFoundError(f"There is no feedback with the id {feedback_id}.")
    return found[0]


@route("PATCH", "/feedback/{id}", keeps=("score", "value", "comment", "correction"))
def _update(site: Site, feedback_id: str, **changes: Any) -> None:
    Importer(site.store).change_feedback(feedback_id, changes)


@route("DELETE", "/feedback/{id}")
def _delete(site: Site, feedback_id: str) -> None:
    Importer(site.store).change_feedback(feedback_id, None)
