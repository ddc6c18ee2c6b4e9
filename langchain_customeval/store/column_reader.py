"""Reading one field of all of an experiment's rows, without building the rows."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_customeval._support.codec import loads
from langchain_customeval._support.values import TAG, decode, from_bytes
from langchain_customeval.messages.usage import AppUsage, Usage
from langchain_customeval.store.metrics import Metrics
from langchain_customeval.store.projects import Project

_CACHED_FROM = 5000
"""A column of this many rows is cached, once its experiment has ended."""


class ColumnReader(Metrics):
    """The part of `Results` that summaries, comparisons and searches read."""

    def heads(self, project: Project) -> tuple[list[int], list[str], list[int]]:
        """Every row's number and example, and the numbers of the rows that crashed."""
        # One JSON array crosses into Python far faster than a tuple for each row.
        [columns] = self._db.query(
            "SELECT json_group_array(pk - ?1), json_group_array(example), "
            "json_group_array(pk - ?1) FILTER (WHERE failed) FROM rows WHERE pk BETWEEN ?1 AND ?2",
            project.rows,
        )
        numbers, examples, failed = (loads(column.encode()) for column in columns)
        return numbers, examples, failed

    def scored(self, project: Project, name: str) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The numbers of the rows that have a score, and those scores, in no order."""
        pk = self._metric_pks(project).get(name)
        sql = "SELECT numbers, scores FROM score_arrays WHERE metric = ? AND revision = ?"
        if cached := self._db.query(sql, [pk, project.revision]):
            [(number_bytes, score_bytes)] = cached
            return np.frombuffer(number_bytes, "<i8"), np.frombuffer(score_bytes, "<f8")
        number_list, score_list = self._scan_scores(pk)
        numbers = np.array(number_list, "<i8")
        scores = np.array(score_list, "<f8")
        if len(numbers) >= _CACHED_FROM and project.state != "running":
            self._cache("score_arrays", [pk, project.revision, numbers.tobytes(), scores.tobytes()])
        return numbers, scores

    def _scan_scores(self, pk: int | None) -> tuple[list[int], list[float]]:
        # Passes and fails cross as two arrays. SQLite's JSON would round any other score.
        [ends] = self._db.query(
            "SELECT json_group_array(number) FILTER (WHERE score = 0), "
            "json_group_array(number) FILTER (WHERE score = 1) FROM scores WHERE metric = ?",
            [pk],
        )
        zeros, ones = (loads(numbers.encode()) for numbers in ends)
        rest = self._db.query(
            "SELECT number, score FROM scores WHERE metric = ? AND score NOT IN (0, 1)", [pk]
        )
        numbers = zeros + ones + [number for number, _ in rest]
        return numbers, [0.0] * len(zeros) + [1.0] * len(ones) + [score for _, score in rest]

    def not_scored(self, project: Project, name: str) -> list[tuple[int, str | None, str | None]]:
        """The number, error kind and label of each other result. No kind means not applicable."""
        pk = self._metric_pks(project).get(name)
        return self._db.query(
            "SELECT number, error, label FROM scores WHERE metric = ? AND score IS NULL", [pk]
        )

    def metadata(self, project: Project, numbers: Sequence[int]) -> list[dict[str, Any]]:
        """The metadata of these rows, in their order."""
        text = self._field_as_json(project, "metadata")
        found = json.loads(text)
        if not found:
            return [{}] * len(numbers)
        metadata = [found.get(str(number)) or {} for number in numbers]
        return list(map(decode, metadata)) if TAG in text else metadata

    def times(self, project: Project) -> dict[int, float | None]:
        """When each row was started, by its number."""
        return dict(
            self._db.query(
                "SELECT pk - ?1, time FROM rows WHERE pk BETWEEN ?1 AND ?2", project.rows
            )
        )

    def latencies(self, project: Project) -> list[float]:
        """The application's seconds, for each row that has them."""
        sql = "SELECT json_group_array(latency) FROM rows WHERE pk BETWEEN ? AND ? AND latency >= 0"
        found: list[float] = loads(self._db.value(sql, project.rows).encode())
        return found

    def app_usage(self, project: Project) -> AppUsage:
        """The application's model calls in all. The cost is None if any is not known."""
        [totals] = self._db.query(
            "SELECT total(requests), total(input_tokens), total(output_tokens), "
            "total(cost), total(unreported), total(cost IS NULL) "
            "FROM app_usage WHERE pk BETWEEN ? AND ?",
            project.rows,
        )
        requests, sent, received, cost, unreported, unpriced = totals
        known_cost = None if unpriced or unreported else cost
        return AppUsage(int(requests), int(sent), int(received), known_cost, int(unreported))

    def app_models(self, project: Project) -> list[str]:
        """The names of the application's models that reported tokens."""
        found = self._db.query(
            "SELECT DISTINCT key FROM app_usage, json_each(CAST(by_model AS TEXT)) "
            "WHERE pk BETWEEN ? AND ? AND key IS NOT NULL ORDER BY key",
            project.rows,
        )
        return [name for (name,) in found]

    def simulator_usage(self, project: Project) -> Usage:
        """What simulated users spent in all."""
        found = self.record_fields(project, "simulator_usage")
        return Usage.total(Usage(**fields) for fields in found.values())

    def record_fields(self, project: Project, name: str) -> dict[int, dict[str, Any]]:
        """A field of the records that holds a plain dict, by the number of each row that has it."""
        found = loads(self._field_as_json(project, name).encode())
        return {int(number): fields for number, fields in found.items()}

    def _field_as_json(self, project: Project, name: str) -> str:
        """A field of the records, as an object by the number of each row that has it."""
        key = [project.pk, name, project.revision]
        sql = "SELECT by_number FROM record_fields WHERE project = ? AND name = ? AND revision = ?"
        if cached := self._db.query(sql, key):
            return str(cached[0][0])
        # `instr` spares SQLite from parsing the records that have none.
        text: str = self._db.value(
            "WITH found AS (SELECT CAST(pk - ?1 AS TEXT) AS number, "
            "json_extract(CAST(record AS TEXT), ?3) AS field FROM records "
            "WHERE pk BETWEEN ?1 AND ?2 AND instr(record, ?4)) "
            "SELECT json_group_object(number, json(field)) FROM found WHERE field != '{}'",
            [*project.rows, f"$.{name}", f'"{name}"'.encode()],
        )
        if (project.owed or 0) >= _CACHED_FROM and project.state != "running":
            self._cache("record_fields", [*key, text])
        return text

    def _cache(self, table: str, values: list[Any]) -> None:
        with suppress(sqlite3.OperationalError):  # a read-only store can still be read
            self._db.query(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?)", values)

    def numbers_by_repeat(self, project: Project) -> dict[tuple[str, int], int]:
        """Each row's number, by its example and repeat."""
        sql = "SELECT example, repeat, pk - ?1 FROM rows WHERE pk BETWEEN ?1 AND ?2"
        found = self._db.query(sql, project.rows)
        return {(example, repeat): number for example, repeat, number in found}

    def records_holding(
        self, project: Project, words: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """The number and the record of each row whose JSON has these ASCII words in order."""
        found = self._db.query(
            "SELECT pk - ?1, record FROM records "
            "WHERE pk BETWEEN ?1 AND ?2 AND CAST(record AS TEXT) LIKE ?3",
            [*project.rows, "%".join(["", *words, ""])],
        )
        return ((number, from_bytes(record)) for number, record in found)

    def retrievals_holding(self, project: Project, words: Sequence[str]) -> list[int]:
        """The same for the rows' traces that have a retriever's step: their numbers."""
        found = self._db.query(
            "SELECT pk - ?1 FROM traces WHERE pk BETWEEN ?1 AND ?2 "
            "AND instr(trace, CAST('\"retriever\"' AS BLOB)) AND CAST(trace AS TEXT) LIKE ?3",
            [*project.rows, "%".join(["", *words, ""])],
        )
        return [number for (number,) in found]

    def count_ended(self, project: Project) -> int:
        """The rows that the application is done with. A LangSmith run is a row from its start."""
        sql = "SELECT count(*) FROM rows WHERE pk BETWEEN ? AND ? AND (failed OR latency >= 0)"
        return int(self._db.value(sql, project.rows))
