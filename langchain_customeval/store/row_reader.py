"""Reading whole rows, with their scores, traces and labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from langchain_customeval._support.codec import loads
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.store.database import Database, comma_separated
from langchain_customeval.store.labels import Label, Labels, labels_for
from langchain_customeval.store.metrics import Metrics
from langchain_customeval.store.projects import Project
from langchain_customeval.store.records import READ_ROWS, UNREAD, from_tables
from langchain_customeval.traces.trace import (
    Trace,
    trace_from_json,
)

_PAGE = 500


class RowReader(Metrics):
    """The part of `Results` that builds `Row`s."""

    def __init__(self, database: Database, labels: Labels) -> None:
        super().__init__(database)
        self._labels = labels

    def rows(
        self, project: Project, numbers: Sequence[int], *, traces: bool = True
    ) -> Iterator[Row]:
        """The rows with these numbers, in that order, read a page at a time.

        Args:
            traces: False leaves the traces unread. Such a row can be saved without losing its own.
        """
        for row, labels in self._rows_with_labels(project, numbers, traces=traces):
            if labels:
                row.labels = {key: label.value for key, label in labels.items()}
            yield row

    def labels(self, project: Project, numbers: Sequence[int]) -> dict[int, dict[str, Label]]:
        """The labels that hold for these rows, by number and key."""
        found = self._rows_with_labels(project, numbers, traces=False)
        return {row.number: labels for row, labels in found if labels}

    def _rows_with_labels(
        self, project: Project, numbers: Sequence[int], *, traces: bool
    ) -> Iterator[tuple[Row, dict[str, Label]]]:
        """Each row with its labels. The trace of a labelled example is read in any case."""
        names = {pk: name for name, pk in self._metric_pks(project).items()}
        for start in range(0, len(numbers), _PAGE):
            page = [int(number) for number in numbers[start : start + _PAGE]]
            found = self._page(project, page, names)
            labels = self._labels.of_examples([row.example for row in found.values()])
            field_keys = self._field_keys(project) if labels else {}
            for number in page:
                if number not in found:
                    continue
                row = found[number]
                candidates = labels.get(row.example, [])
                if row.recording is UNREAD and (traces or candidates):
                    row = replace(row, recording=self._trace(project, row.number))
                own = labels_for(row, project.id, candidates, field_keys) if candidates else {}
                yield row, own

    def _page(self, project: Project, numbers: list[int], names: dict[int, str]) -> dict[int, Row]:
        first = project.first_row
        pks = comma_separated(first + number for number in numbers)
        rows = {}
        notes = {}
        for values in self._db.query(f"{READ_ROWS} WHERE rows.pk IN ({pks})"):
            row, noted = from_tables(first, values)
            rows[row.number] = row
            notes[row.number] = noted
        for metric, number, score in self._db.query(
            f"SELECT metric, number, score FROM scores WHERE metric IN ({comma_separated(names)}) "
            f"AND number IN ({comma_separated(rows)})"
        ):
            name = names[metric]
            rows[number].scores[name] = Score.from_notes(name, score, notes[number].get(name, {}))
        return rows

    def _trace(self, project: Project, number: int) -> Trace:
        """Read one at a time, as a page of large traces would fill the memory."""
        sql = "SELECT trace FROM traces WHERE pk = ?"
        stored = self._db.value(sql, [project.first_row + number])
        return trace_from_json(loads(stored))
