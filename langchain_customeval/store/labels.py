"""People's labels. Each is about an example and an output, and holds wherever those two recur."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from typing import Literal

from langchain_customeval._support.codec import dumps
from langchain_customeval.core.fields import NO_KEYS, FieldKeys
from langchain_customeval.core.label import Label
from langchain_customeval.core.row import Row
from langchain_customeval.store.database import Database, insert, where
from langchain_customeval.store.projects import Project

Outcome = Literal["new", "changed", "known"]
COLUMNS = ", ".join(field.name for field in fields(Label))
_PERSONS_LABEL = "example = ? AND output = ? AND key = ? AND author IS ?"


def output_digest(row: Row, keys: FieldKeys = NO_KEYS) -> str:
    """A hash of what a labeller sees: the row's texts, its tool calls and whether it crashed."""
    trace = row.trace
    calls = [(step.name, step.inputs) for step in trace.of_kind("tool")] if trace else []
    texts = row.texts(keys)
    parts = [texts, sorted(dumps(call).decode() for call in calls), row.error is not None]
    return hashlib.blake2b(dumps(parts), digest_size=12).hexdigest()


class Labels:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, labels: Iterable[Label]) -> Counter[Outcome]:
        """Of one person's labels on an output for a key, the latest is kept, wherever given."""
        # Earlier formats let such labels differ from row to row, so there may be several.
        groups: dict[tuple[str | None, ...], list[Label]] = {}
        for label in labels:
            groups.setdefault(label.identity, []).append(label)
        outcomes: Counter[Outcome] = Counter()
        with self._db.transaction() as connection:
            for identity, given in groups.items():
                stored = self._select(_PERSONS_LABEL, identity)
                if stored and (set(given) <= set(stored) or _latest(given) < _latest(stored)):
                    outcomes["known"] += len(given)
                    continue
                outcomes["changed" if stored else "new"] += len(given)
                self.remove(stored)
                insert(connection, "labels", [(None, *astuple(label)) for label in given])
        return outcomes

    def remove(self, labels: Iterable[Label]) -> None:
        sql = "DELETE FROM labels WHERE experiment = ? AND key = ? AND number = ? AND author IS ?"
        for label in labels:
            self._db.query(sql, [label.experiment, label.key, label.number, label.author])

    def name_author(self, label: Label) -> None:
        """Where this very label is stored without an author, give it the name."""
        self._db.query(
            "UPDATE OR IGNORE labels SET author = ? WHERE experiment = ? AND key = ? "
            "AND number = ? AND author IS NULL AND time IS ?",
            [label.author, label.experiment, label.key, label.number, label.time],
        )

    def _select(self, clause: str, values: Sequence[object]) -> list[Label]:
        sql = f"SELECT {COLUMNS} FROM labels WHERE {clause} ORDER BY time, pk"
        return [Label(*columns) for columns in self._db.query(sql, values)]

    def everything(self) -> list[Label]:
        return self._select("1", [])

    def revision(self) -> object:
        """A value that changes whenever a label does."""
        return self._db.query("SELECT count(*), count(author), max(pk) FROM labels")

    def keys(self, experiment: str) -> list[str]:
        """Those of the labels that were given in an experiment."""
        sql = "SELECT DISTINCT key FROM labels WHERE experiment = ?"
        return [key for (key,) in self._db.query(sql, [experiment])]

    def counts(self, experiment: str, key: str) -> list[tuple[str, float, int]]:
        """Each scale and value that was given in an experiment, and how often."""
        return self._db.query(
            "SELECT scale, value, count(*) FROM labels WHERE experiment = ? AND key = ? "
            "GROUP BY scale, value",
            [experiment, key],
        )

    def note_drawn(self, project: Project, numbers: Sequence[int], sample: str) -> None:
        with self._db.transaction() as connection:
            drawn = [(project.first_row + number, sample) for number in numbers]
            insert(connection, "drawn_rows", drawn)

    def sample_of(self, project: Project, number: int) -> str | None:
        """The sample in which a row was last drawn."""
        sql = "SELECT sample FROM drawn_rows WHERE pk = ?"
        sample: str | None = self._db.value(sql, [project.first_row + number])
        return sample

    def examples(self) -> set[str]:
        """The examples that have any label."""
        return {example for (example,) in self._db.query("SELECT DISTINCT example FROM labels")}

    def of_examples(self, examples: Sequence[str]) -> dict[str, list[Label]]:
        """By example, the oldest first."""
        found: dict[str, list[Label]] = {}
        if self._db.value("SELECT 1 FROM labels LIMIT 1"):
            for label in self._select(*where({"example": list(examples)})):
                found.setdefault(label.example, []).append(label)
        return found


def _latest(labels: Sequence[Label]) -> str:
    return max(label.time or "" for label in labels)


def labels_for(
    row: Row, experiment: str, candidates: Sequence[Label], field_keys: Mapping[str, FieldKeys]
) -> list[Label]:
    """For each key and person: the label given on this row, or else on an identical output.

    Args:
        field_keys: The fields that each metric grades, which are what must be identical.
    """
    digests = {keys: output_digest(row, keys) for keys in {NO_KEYS, *field_keys.values()}}
    inherited = {}
    own = {}
    for label in candidates:
        if (label.experiment, label.number) == (experiment, row.number):
            # It may have come before the metric's first score, when no fields were known.
            if label.output in digests.values():
                own[label.key, label.author] = label
        elif label.output == digests[field_keys.get(label.key, NO_KEYS)]:
            inherited[label.key, label.author] = label
    return list((inherited | own).values())
