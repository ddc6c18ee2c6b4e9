"""Writing the rows, scores and labels of experiments."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.secrets import Redactor
from langchain_customeval._support.values import encode
from langchain_customeval.core.fields import NO_KEYS
from langchain_customeval.core.label import Label
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.messages.usage import Usage
from langchain_customeval.store.column_reader import ColumnReader
from langchain_customeval.store.database import comma_separated, insert
from langchain_customeval.store.labels import output_digest
from langchain_customeval.store.projects import ROWS_PER_PROJECT, Project
from langchain_customeval.store.records import UNREAD, label_text, to_tables
from langchain_customeval.store.row_reader import RowReader
from langchain_customeval.traces.storing import DEFAULT_TRACE_BYTES
from langchain_customeval.traces.trace import Trace, trace_to_json


class Results(RowReader, ColumnReader):
    """The rows of all experiments. This class writes them, and its bases read them."""

    def save(
        self,
        project: Project,
        rows: Sequence[Row],
        metric_of: Callable[[str], Metric],
        spent: Usage,
        *,
        max_trace_bytes: int = DEFAULT_TRACE_BYTES,
        may_replace: bool = True,
    ) -> None:
        """Add rows, or replace those with the same numbers, in one transaction.

        A row that was read without its trace leaves the stored one as it is.

        Args:
            may_replace: False promises that the rows are new, which saves looking for old parts.
        """
        first = project.first_row
        with self._db.transaction() as connection:
            pks = self._metric_pks(project)
            names = dict.fromkeys(name for row in rows for name in row.scores)  # in their order
            if new := {name: metric_of(name) for name in names if name not in pks}:
                self.add_metrics(project, new)
                rows = self._move_provisional_failures(project, rows)
                pks = self._metric_pks(project)
            if stale := [row.number for row in rows if len(row.scores) < len(pks)]:
                self._delete_scores(
                    project, stale
                )  # a result that is gone must not outlive its row
            if may_replace:
                pk_list = comma_separated(
                    first + row.number for row in rows if row.recording is not UNREAD
                )
                for table in ("app_usage", "traces"):
                    connection.execute(f"DELETE FROM {table} WHERE pk IN ({pk_list})")
            readings = cache(lambda: set(self._field_keys(project).values()))
            to_tables(first, rows, max_trace_bytes, readings).insert_into(connection)
            scores = [
                (pks[name], row.number, *_score_columns(score))
                for row in rows
                for name, score in row.scores.items()
            ]
            insert(connection, "scores", scores)
            self._record_change(project, spent)

    def add_scores(
        self,
        project: Project,
        number: int,
        scores: Sequence[Score],
        metric_of: Callable[[str], Metric],
        spent: Usage,
    ) -> None:
        """Give a stored row further scores, without reading or writing the rest of it."""
        with self._db.transaction() as connection:
            pks = self._metric_pks(project)
            if new := [score.key for score in scores if score.key not in pks]:
                self.add_metrics(project, {name: metric_of(name) for name in new})
                pks = self._metric_pks(project)
            values = [(pks[score.key], number, *_score_columns(score)) for score in scores]
            insert(connection, "scores", values)
            self._add_notes(project.first_row + number, scores)
            self._record_change(project, spent)
            if new:
                row = list(self.rows(project, [number], traces=False))
                self.save(
                    project, self._move_provisional_failures(project, row), metric_of, Usage()
                )

    def scored_names(self, project: Project, number: int) -> set[str]:
        """The names under which a row has a result of any kind."""
        found = self._db.query(
            "SELECT name FROM metrics JOIN scores ON metric = pk WHERE project = ? AND number = ?",
            [project.pk, number],
        )
        return {name for (name,) in found}

    def _add_notes(self, row_pk: int, scores: Sequence[Score]) -> None:
        added = {}
        for score in scores:
            if notes := score.notes():
                added[score.key] = Redactor().json(encode(notes))
        if added:
            stored = loads(self._db.value("SELECT notes FROM records WHERE pk = ?", [row_pk]))
            self._db.query(
                "UPDATE records SET notes = ? WHERE pk = ?", [dumps(stored | added), row_pk]
            )

    def _record_change(self, project: Project, spent: Usage) -> None:
        """Move the revision on, and add to what the judges spent."""
        self._db.query(
            "UPDATE projects SET revision = revision + 1, requests = requests + ?, "
            "input_tokens = input_tokens + ?, output_tokens = output_tokens + ?, "
            "cost = cost + ?, unreported = unreported + ? WHERE pk = ?",
            [*astuple(spent), project.pk],
        )

    def _move_provisional_failures(self, project: Project, rows: Sequence[Row]) -> Sequence[Row]:
        """Returns the rows to save, which may be more than were given.

        Until a function has run once its keys are not known, and its failures are filed under
        its name. When the keys show, those failures are filed under them.
        """
        metrics = self.metrics(project)
        pks = self._metric_pks(project)
        by_number = {row.number: row for row in rows}
        for provisional in pks.keys() & {metric.replaces for metric in metrics}:
            failed = [number for number, _, _ in self.not_scored(project, provisional)]
            stored = [number for number in failed if number not in by_number]
            by_number |= {row.number: row for row in self.rows(project, stored, traces=False)}
            keys = [metric.key for metric in metrics if metric.replaces == provisional]
            for row in by_number.values():
                if failure := row.scores.pop(provisional, None):
                    row.scores = {key: replace(failure, key=key) for key in keys} | row.scores
            self.remove_metric(project, provisional)
        return list(by_number.values())

    def _delete_scores(self, project: Project, numbers: Sequence[int]) -> None:
        keys = [(pk, number) for pk in self._metric_pks(project).values() for number in numbers]
        with self._db.transaction() as connection:
            connection.executemany("DELETE FROM scores WHERE metric = ? AND number = ?", keys)

    def put_trace(self, project: Project, number: int, trace: Trace) -> None:
        """Store a trace as it is, which has been cut and masked before."""
        values = [project.first_row + number, dumps(trace_to_json(trace))]
        self._db.query("INSERT OR REPLACE INTO traces VALUES (?, ?)", values)

    def place_of_run(self, run_id: str | None) -> tuple[str, int] | None:
        """The project's id and the number of the row that was imported from this run."""
        found = self._db.query(
            "SELECT projects.id, rows.pk % ?1 FROM rows "
            "JOIN projects ON projects.pk = rows.pk / ?1 WHERE run_id = ?2 AND kind = 'langsmith'",
            [ROWS_PER_PROJECT, run_id],
        )
        return found[0] if found else None

    def run_of_place(self, project_id: str, number: int) -> str | None:
        """The id of the run that a row has in LangSmith's API."""
        run_id: str | None = self._db.value(
            "SELECT run_id FROM rows, projects WHERE id = ? AND rows.pk = projects.pk * ? + ?",
            [project_id, ROWS_PER_PROJECT, number],
        )
        return run_id

    def next_place(self, project: Project, example: str) -> tuple[int, int]:
        """The number and the repeat of a further imported row of this example."""
        last = self._db.value("SELECT max(pk) FROM rows WHERE pk BETWEEN ? AND ?", project.rows)
        repeat = self._db.value(
            "SELECT count(*) FROM rows INDEXED BY traced_rows_by_example "
            "WHERE example = ? AND run_id IS NOT NULL AND pk BETWEEN ? AND ?",
            [example, *project.rows],
        )
        number = 0 if last is None else last - project.first_row + 1
        return number, repeat

    def new_label(self, project: Project, row: Row, key: str, value: float, **about: Any) -> Label:
        """A label of a row's output, not yet stored. `about` are its other attributes."""
        output = output_digest(row, self._field_keys(project).get(key, NO_KEYS))
        about["sample"] = about.get("sample") or self._labels.sample_of(project, row.number)
        return Label(project.id, row.number, key, value, row.example, output, **about)


def _score_columns(score: Score) -> tuple[float | None, str | None, str | None]:
    """The number, the error's kind and the label."""
    if score.score is not None:
        return float(score.score), None, None  # which binds several times as fast as a bool
    return None, score.error.kind.value if score.error else None, label_text(score)
