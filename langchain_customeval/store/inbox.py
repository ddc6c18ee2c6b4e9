"""LangSmith runs and feedback, kept as they came over the wire."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from typing import Any
from uuid import UUID, uuid4, uuid5

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import OUTPUTS_MASKED
from langchain_customeval.core.label import Label
from langchain_customeval.core.row_secrets import own_text
from langchain_customeval.core.tracing import EVALUATORS_PROJECT
from langchain_customeval.store.database import Database, NotFoundError, timestamp, where
from langchain_customeval.store.projects import Projects

Json = dict[str, Any]
RunPlace = tuple[str, int]
"""A run's start time and its place in the order of arrival, by which runs are sorted."""
LABEL_INFO = "customeval_label"
_PAGE = 128
_OPEN_TRACES = 1024
_MAY_HOLD_SECRETS = ("inputs", "outputs", "error", "extra", "events", "serialized", "tags")
_IS_SCORED = "EXISTS (SELECT 1 FROM feedback WHERE run_id = runs.id AND source = 'model')"


@dataclass
class Inbox:
    """`smith/importer.py` makes rows of what is here."""

    _db: Database
    _projects: Projects
    # A secret that one run of a trace has in a field may stand in the sentences of the next.
    _redactor_of_trace: Callable[[str], Redactor] = field(
        default_factory=lambda: lru_cache(_OPEN_TRACES)(lambda _: Redactor())
    )

    def put_run(self, changes: Json) -> Json:
        """Start or update a run. An update carries nulls for what it does not change."""
        with self._db.transaction() as connection:
            stored = self.run(changes["id"]) or {}
            run = self._updated(stored, changes)
            if stored and _indexed(stored) == _indexed(run):
                # SQLite rewrites the index of each column that is set, changed or not.
                connection.execute("UPDATE runs SET body = ? WHERE id = ?", [dumps(run), run["id"]])
            else:
                connection.execute(
                    "INSERT INTO runs VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) "
                    "ON CONFLICT (id) DO UPDATE "
                    "SET project = ?2, trace = ?3, is_root = ?4, start_time = ?5, body = ?6",
                    [run["id"], *_indexed(run), dumps(run)],
                )
        return run

    def _updated(self, stored: Json, changes: Json) -> Json:
        """The run with its changes, and with its project, trace and start time filled in."""
        run = stored | {name: value for name, value in changes.items() if value is not None}
        if files := stored.get("files", {}) | (changes.get("files") or {}):
            run["files"] = files
        project_name = run.pop("session_name", None)
        # An update that arrives before its run has no name, and says nothing of the project.
        if "session_id" not in run and (project_name or "name" in run):
            run["session_id"] = self._projects.id_named(project_name or "default")
        if "trace_id" not in run:  # as `create_run` by hand leaves it
            run["trace_id"] = self._trace_of(run.get("parent_run_id")) or run["id"]
        run["start_time"] = timestamp(run.get("start_time"))
        return run | self._without_secrets(run)

    def _without_secrets(self, run: Json) -> Json:
        """The fields to replace. An application's inputs and its answer are its own, and stay."""
        fields = {name: run[name] for name in _MAY_HOLD_SECRETS if run.get(name)}
        redactor = self._redactor_of_trace(run["trace_id"])
        masked: Json = redactor.json(fields)
        if masked == fields or run.get("parent_run_id") or self._is_of_an_evaluator(run):
            return masked
        case = Case(run.get("inputs"), run.get("outputs"))
        fields.pop("inputs", None)
        kept: Json = redactor.keeping(partial(own_text, case)).json(fields)
        if kept.get("outputs") != fields.get("outputs"):
            kept["extra"] = kept.get("extra", {}) | {OUTPUTS_MASKED: True}
        return kept

    def _is_of_an_evaluator(self, run: Json) -> bool:
        found = self._projects.find(name=EVALUATORS_PROJECT)
        return any(project.id == run.get("session_id") for project in found)

    def _trace_of(self, run_id: str | None) -> str | None:
        trace_id: str | None = self._db.value("SELECT trace FROM runs WHERE id = ?", [run_id])
        return trace_id

    def run(self, run_id: str) -> Json | None:
        found = self._db.documents("SELECT body FROM runs WHERE id = ?", [run_id])
        return found[0] if found else None

    def runs(self, **conditions: Any) -> list[tuple[RunPlace, Json]]:
        """All that `scan_runs` finds."""
        return list(self.scan_runs(**conditions))

    def scan_runs(
        self,
        *,
        projects: list[str] | None = None,
        ids: list[str] | None = None,
        trace: str | None = None,
        is_root: bool | None = None,
        since: str | None = None,
        until: str | None = None,
        fields: dict[str, list[str] | None] | None = None,
        failed: bool | None = None,
        is_scored: bool | None = None,
        newest_first: bool = False,
        after: RunPlace | None = None,
    ) -> Iterator[tuple[RunPlace, Json]]:
        """Runs in order of their start, read a page at a time.

        Args:
            fields: The allowed values of fields of the body.
            after: The place of the last run that an earlier call gave.
        """
        # The plus keeps SQLite from scanning by project or time where it has a better index.
        plus = "+" if ids or trace else ""
        clause, values = where(
            {
                f"{plus}project": projects,
                "id": ids,
                "trace = ?": trace,
                "is_root = ?": is_root,
                f"{plus}start_time >= ?": timestamp(since) if since else None,
                f"{plus}start_time < ?": timestamp(until) if until else None,
                f"(coalesce({_body_field('error')}, '') != '') = ?": failed,
                f"{_IS_SCORED} = ?": is_scored,
                **{_body_field(name): allowed for name, allowed in (fields or {}).items()},
            }
        )
        beyond = "<" if newest_first else ">"
        direction = "DESC" if newest_first else "ASC"
        while True:
            rest = f"AND ({plus}start_time, pk) {beyond} (?, ?)" if after else ""
            page = self._db.query(
                f"SELECT start_time, pk, body FROM runs WHERE {clause} {rest} "
                f"ORDER BY {plus}start_time {direction}, pk {direction} LIMIT {_PAGE}",
                [*values, *(after or ())],
            )
            for start_time, pk, body in page:
                after = (start_time, pk)
                run = loads(body)
                if "run_type" in run:  # an update can arrive before the run that it updates
                    yield after, run
            if len(page) < _PAGE:
                return

    def tree(self, run_id: str) -> list[Json]:
        """A run and all below it, each after its parent."""
        trace = self._trace_of(run_id)
        runs = self.runs_of_trace(trace) if trace else []
        children: dict[str | None, list[Json]] = {}
        for run in sorted(runs, key=lambda run: run["start_time"]):
            children.setdefault(run.get("parent_run_id"), []).append(run)
        found = []
        pending = [run for run in runs if run["id"] == run_id]
        while pending:
            run = pending.pop()
            found.append(run)
            pending += reversed(children.pop(run["id"], []))
        return found

    def runs_of_trace(self, trace_id: str) -> list[Json]:
        return self._db.documents("SELECT body FROM runs WHERE trace = ? ORDER BY pk", [trace_id])

    def ended_root(self, trace_id: str) -> Json | None:
        """A trace's root, if it has ended. Most children come before that."""
        found = self._db.documents(
            "SELECT body FROM runs WHERE id = ? AND is_root "
            "AND json_extract(CAST(body AS TEXT), '$.end_time') IS NOT NULL",
            [trace_id],
        )
        return found[0] if found else None

    def project_of(self, run_id: str | None) -> str | None:
        project: str | None = self._db.value("SELECT project FROM runs WHERE id = ?", [run_id])
        return project

    def add_feedback(self, given: Json) -> tuple[Json, bool]:
        """Store an entry, and say whether it is new. One that is sent again changes nothing."""
        now = timestamp()
        body = {
            "run_id": None,
            "trace_id": None,
            "id": str(uuid4()),
            "created_at": now,
            "modified_at": now,
        } | Redactor().json(given)
        with self._db.transaction() as connection:
            if not body.get("session_id"):
                body["session_id"] = self.project_of(body["run_id"])
            values = (
                body["id"],
                body["run_id"],
                body["session_id"],
                body["key"],
                source_of(body),
                dumps(body),
            )
            added = connection.execute(
                "INSERT OR IGNORE INTO feedback VALUES (NULL, ?, ?, ?, ?, ?, ?)", values
            )
        return body, bool(added.rowcount)

    def change_feedback(self, feedback_id: str, changes: Json | None) -> Json:
        """Update an entry, or with None delete it. Returns it as it was."""
        with self._db.transaction() as connection:
            if not (entries := self.feedback(ids=[feedback_id])):
                raise NotFoundError(f"There is no feedback with the id {feedback_id}.")
            if changes is None:
                connection.execute("DELETE FROM feedback WHERE id = ?", [feedback_id])
            else:
                body = entries[0] | Redactor().json(changes) | {"modified_at": timestamp()}
                connection.execute(
                    "UPDATE feedback SET body = ? WHERE id = ?", [dumps(body), feedback_id]
                )
        return entries[0]

    def feedback(
        self,
        *,
        ids: list[str] | None = None,
        runs: list[str] | None = None,
        projects: list[str] | None = None,
        keys: list[str] | None = None,
        sources: list[str] | None = None,
        on_runs: bool | None = None,
        offset: int = 0,
        limit: int = -1,
    ) -> list[Json]:
        # The plus keeps SQLite from scanning a project where it can look the runs up.
        clause, values = where(
            {
                "id": ids,
                "run_id": runs,
                "+project" if runs else "project": projects,
                "key": keys,
                "source": sources,
                "(run_id IS NOT NULL) = ?": on_runs,
            }
        )
        sql = f"SELECT body FROM feedback WHERE {clause} ORDER BY pk LIMIT ? OFFSET ?"
        return self._db.documents(sql, [*values, limit, offset])

    def put_label(self, run_id: str, label: Label) -> None:
        """Keep a person's verdict on a run as feedback, in place of their last one."""
        with self._db.transaction():
            self.remove_label(run_id, label)
            self.add_feedback(label_feedback(run_id, label))

    def remove_label(self, run_id: str, label: Label) -> None:
        entry_id = label_feedback_id(run_id, label.key, label.author)
        self._db.query("DELETE FROM feedback WHERE id = ?", [entry_id])

    def summary_feedback(self, project_id: str) -> list[Json]:
        """The entries about a whole project, which summary evaluators give."""
        sql = "SELECT body FROM feedback WHERE run_id IS NULL AND +project = ? ORDER BY pk"
        entries = self._db.documents(sql, [project_id])
        return [entry for entry in entries if not entry.get("feedback_thread_id")]

    def has_scored_runs(self, project_id: str) -> bool:
        sql = "SELECT 1 FROM feedback WHERE project = ? AND +run_id NOTNULL AND source = 'model'"
        return bool(self._db.value(f"{sql} LIMIT 1", [project_id]))


def _body_field(name: str) -> str:
    return f"json_extract(CAST(body AS TEXT), '$.{name}')"


def label_feedback_id(run_id: str, key: str, author: str | None) -> str:
    return str(uuid5(UUID(run_id), f"label {key}" + (f"\n{author}" if author else "")))


def label_feedback(run_id: str, label: Label) -> Json:
    """The entry from which `smith/importer.py` makes the same label again."""
    about = {"author": label.author, "scale": label.scale, "sample": label.sample}
    return {
        "id": label_feedback_id(run_id, label.key, label.author),
        "run_id": run_id,
        "key": label.key,
        "score": label.value,
        "comment": label.comment,
        "modified_at": timestamp(label.time),
        "feedback_source": {"type": "app", "metadata": {LABEL_INFO: about}},
    }


def _indexed(run: Json) -> tuple[str | None, str, int, str]:
    """The values of a run's columns `project`, `trace`, `is_root` and `start_time`."""
    is_root = int(not run.get("parent_run_id"))
    return run.get("session_id"), run["trace_id"], is_root, run["start_time"]


def seconds(run: Json) -> float | None:
    """How long a run took, or None while it has not ended."""
    if not run.get("end_time"):
        return None
    start = datetime.fromisoformat(timestamp(run["start_time"]))
    end = datetime.fromisoformat(timestamp(run["end_time"]))
    return (end - start).total_seconds()


def metadata_of(body: Json) -> Json:
    """The metadata of a run, a project or a data set, as LangSmith's API has them."""
    return (body.get("extra") or {}).get("metadata") or {}


def source_of(feedback: Json) -> str | None:
    source: str | None = (feedback.get("feedback_source") or {}).get("type")
    return source
