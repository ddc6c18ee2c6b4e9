"""Reading whole rows, with their scores, traces and labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from langchain_customeval._support.codec import loads
from langchain_customeval.core.label import Label, settled
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.store.database import Database, comma_separated
from langchain_customeval.store.labels import Labels, labels_for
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
            traces: False leaves the traces unread, apart from those of labelled examples. Such a
                row can be saved without losing its own.
        """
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
                if candidates:
                    row.all_labels = labels_for(row, project.id, candidates, field_keys)
                    row.labels = _settled_values(row.all_labels)
                yield row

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


def _settled_values(labels: Sequence[Label]) -> dict[str, float]:
    keys = dict.fromkeys(label.key for label in labels)
    return {key: settled([one for one in labels if one.key == key]).value for key in keys}
