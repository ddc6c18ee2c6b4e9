"""An experiment's scores as arrays, for statistics."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from langchain_customeval._support.records import listed
from langchain_customeval.core.metadata import Conditions, is_wanted
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.failures import APPLICATION_KINDS, ErrorKind, InputError
from langchain_customeval.results.sampling import cluster_of, in_drawn_order, questions_digest
from langchain_customeval.stats.columns import (
    CRASHED,
    NOT_APPLICABLE,
    SCORED,
    UNSCORED,
    Column,
    Mask,
)
from langchain_customeval.stats.intervals import Floats, Integers
from langchain_customeval.stats.sequential import Draws, Population
from langchain_customeval.store.projects import Project
from langchain_customeval.store.store import Store

T = TypeVar("T")


def numbered(values: Iterable[Hashable], known: dict[Any, int]) -> Integers:
    """A number for each value, the same for equal ones. `known` gains the new ones."""
    return np.array([known.setdefault(value, len(known)) for value in values], dtype=np.int64)


def find_field(name: str, names: Collection[str], owner: str) -> str:
    """The metadata column that is meant, whatever its letter case and separators."""
    found = (
        [name]
        if name in names
        else [other for other in names if normalised_name(other) == normalised_name(name)]
    )
    if len(found) != 1:
        raise InputError(f"{owner} has no metadata column {name!r}. It has {listed(names)}.")
    return found[0]


def meets(metadata: Mapping[str, Any], conditions: Conditions) -> bool:
    columns = {normalised_name(name): value for name, value in metadata.items()}
    return all(
        is_wanted(columns.get(normalised_name(name)), conditions[name]) for name in conditions
    )


def _status_without_score(error_kind: str | None) -> int:
    if error_kind is None:
        return NOT_APPLICABLE
    return CRASHED if error_kind in APPLICATION_KINDS else UNSCORED


class Grid:
    """One revision of an experiment. Position i in each array is the row `numbers[i]`."""

    def __init__(self, store: Store, project: Project) -> None:
        self.project = project
        self._results = store.results
        numbers, self.examples, crashed = store.results.heads(project)
        self.numbers = np.array(numbers, dtype=np.int64)
        self.crashed = np.isin(self.numbers, crashed)
        self.missing = max(0, (project.owed or 0) - len(numbers))
        """The rows that it lacks: those not needed if it was settled early, else those not run."""
        self.not_needed = self.missing if project.sampling else 0
        self.not_run = self.missing - self.not_needed
        # A run that stopped before its first row has stored no metric.
        planned = map(Metric.from_dict, project.plan.metrics if project.plan else ())
        stored = store.results.metrics(project) or planned
        self.metrics = {metric.key: metric for metric in stored}
        self._columns: dict[str, Column] = {}
        self._cluster_numbers: dict[str, Integers] = {}
        self._read_from_rows: dict[Hashable, list[Any]] = {}

    def only(self, positions: Integers) -> "Grid":
        """Some of its rows. Their metrics keep the scale that they have on all."""
        return self if len(positions) == len(self.numbers) else _Part(self, positions)

    def metric(self, key: str) -> Metric:
        if key not in self.metrics:
            raise InputError(
                f"{self.project.name} has no metric {key!r}, only {listed(self.metrics)}."
            )
        return self.metrics[key]

    def histograms(self) -> dict[str, list[tuple[float, float, int]]]:
        """For each metric, the two ends and the count of each bin of its scores."""
        return {key: self.column(key).histogram() for key in self.metrics}

    def column(self, key: str) -> Column:
        if key not in self._columns:
            self._columns[key] = self._read(self.metric(key))
        return self._columns[key]

    def clustered(self, key: str, cluster: str | None = None) -> Column:
        """The column in the clusters of a metadata column, by default those that the run had."""
        if cluster := cluster or self.project.cluster:
            return replace(self.column(key), groups=self.cluster_numbers(cluster))
        return self.column(key)

    def cluster_numbers(self, name: str) -> Integers:
        if name not in self._cluster_numbers:
            self._cluster_numbers[name] = numbered(self.clusters(name), {})
        return self._cluster_numbers[name]

    def _read(self, metric: Metric) -> Column:
        status, kinds = self._without_result(metric)
        values = np.full(len(status), np.nan)

        numbers, scores = self._results.scored(self.project, metric.key)
        positions, is_listed = self._positions(numbers)
        values[positions] = scores[is_listed]
        status[positions] = SCORED

        others = self._results.not_scored(self.project, metric.key)
        positions, is_listed = self._positions([number for number, _, _ in others])
        kinds[positions] = np.array([kind for _, kind, _ in others], object)[is_listed]
        status[positions] = [_status_without_score(kind) for kind in kinds[positions]]
        labels = None
        if any(label for _, _, label in others):
            labels = np.full(len(status), None, object)
            labels[positions] = np.array([label for _, _, label in others], object)[is_listed]
        sampling = self.project.sampling
        return Column(
            metric.key,
            values,
            status,
            groups=self.repeats,
            higher_is_better=metric.higher_is_better,
            declared_bounds=metric.bounds,
            geometric=metric.geometric,
            kinds=kinds,
            not_run=self.not_run,
            labels=labels,
            is_rule=metric.is_rule,
            rule_rows=self._rows_with(metric.rule_for) if metric.rule_for else None,
            is_boolean=sampling is not None and sampling.takes_for_boolean(metric.key),
            draws=self.draws,
        )

    def _without_result(self, metric: Metric) -> tuple[Integers, NDArray[Any]]:
        """The status and the error's kind that each row has, if it has no result."""
        if metric.part_of in self.metrics:
            whole = self.column(metric.part_of)
            assert whole.kinds is not None
            return np.where(whole.scored, NOT_APPLICABLE, whole.status), whole.kinds.copy()
        # A runner gives no feedback at all on a row that crashed or that it skipped.
        kinds = np.empty(len(self.crashed), object)
        kinds.fill(ErrorKind.NOT_EVALUATED.value)  # `np.full` would make a string for each row.
        kinds[self.crashed] = ErrorKind.APPLICATION_ERROR.value
        return np.where(self.crashed, CRASHED, UNSCORED), kinds

    def _rows_with(self, conditions: Conditions) -> Mask:
        """Where no row meets them, as the column is missing or misspelt, all are taken to."""
        rows = np.array([meets(metadata, conditions) for metadata in self._metadata], dtype=bool)
        return rows if rows.any() or self.missing else ~rows

    def read_each(self, name: Hashable, read: Callable[[Row], T]) -> list[T]:
        """What `read` gives for each row. It is kept under `name`."""
        if name not in self._read_from_rows:
            rows = self._results.rows(self.project, self.numbers.tolist(), traces=False)
            self._read_from_rows[name] = list(map(read, rows))
        return self._read_from_rows[name]

    def _positions(self, given: list[int] | Integers) -> tuple[Integers, Mask]:
        """A running experiment may have scored rows since these were listed."""
        numbers = np.array(given, dtype=np.int64)
        known = np.isin(numbers, self.numbers)
        return np.searchsorted(self.numbers, numbers[known]), known

    @cached_property
    def repeats(self) -> Integers | None:
        """Each row's example, or None where no example is repeated."""
        if len(set(self.examples)) == len(self.examples):
            return None
        return numbered(self.examples, {})

    @cached_property
    def draws(self) -> Draws | None:
        """Each row's place in the random order, if the run stopped early."""
        if (sampling := self.project.sampling) is None:
            return None
        if self.project.cluster:
            units = self.clusters(self.project.cluster)
        else:
            units = [cluster_of("", example) for example in self.examples]
        places = {unit: place for place, unit in enumerate(in_drawn_order(units, sampling.seed))}
        population = Population(**sampling.population)
        return Draws(population, numbered(units, places), len(places), population.most_rows)

    @cached_property
    def times(self) -> Floats:
        """When each row was started, in seconds since the epoch. NaN where that is not known."""
        times = self._results.times(self.project)
        return np.array([times.get(number) for number in self.numbers.tolist()], dtype=float)

    @cached_property
    def replays(self) -> dict[int, dict[str, Any]]:
        """The fields of each row's `ReplaySummary`, by its number."""
        return self._results.record_fields(self.project, "replay")

    def twins_in(self, baseline: "Grid") -> Integers | None:
        """For each row whose every reply was replayed, its position in the baseline. Else -1."""
        copies = {at for at, row in self.replays.items() if row["replayed"] and not row["sent"]}
        if not (copies and len(baseline.numbers)):
            return None
        theirs = baseline._results.numbers_by_repeat(baseline.project)
        own = self._results.numbers_by_repeat(self.project)
        twins = {number: theirs.get(place) for place, number in own.items() if number in copies}
        positions = {number: at for at, number in enumerate(baseline.numbers.tolist())}
        return np.array([positions.get(twins.get(number), -1) for number in self.numbers.tolist()])

    @cached_property
    def questions(self) -> str:
        """A hash of the examples, to set beside that of a run that stopped early."""
        rows = list(self.first_rows(set(self.examples)))
        return questions_digest(rows, app_ran=any(row.app_ran for row in rows))

    @cached_property
    def _metadata(self) -> list[dict[str, Any]]:
        return self._results.metadata(self.project, self.numbers.tolist())

    @cached_property
    def crash_count(self) -> int:
        """The rows on which the application raised, or gave an evaluator nothing to grade."""
        without_output = [self.column(key).crashed for key in self.metrics]
        return int(np.any([self.crashed, *without_output], axis=0).sum())

    def repeats_of(self, example: str) -> list[int]:
        """The numbers of an example's rows."""
        position = self.examples.index(example)
        rows = [position] if self.repeats is None else self.repeats == self.repeats[position]
        numbers: list[int] = self.numbers[rows].tolist()
        return numbers

    def first_rows(self, examples: Collection[str]) -> Iterator[Row]:
        """One row of each of these examples, without its trace."""
        pairs = zip(self.examples, self.numbers.tolist(), strict=True)
        numbers = {example: number for example, number in pairs if example in examples}
        return self._results.rows(self.project, list(numbers.values()), traces=False)

    def field_names(self) -> list[str]:
        return self._field_names

    @cached_property
    def _field_names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self._metadata)))

    def field(self, name: str) -> list[Any]:
        """Each row's value in a metadata column."""
        found = find_field(name, self.field_names(), self.project.name)
        return [row.get(found) for row in self._metadata]

    def clusters(self, name: str) -> list[Hashable]:
        """Each row's cluster. An example with a blank one stands alone."""
        return list(map(cluster_of, self.field(name), self.examples))


class _Part(Grid):
    """Some of a grid's rows. They are no random sample, even if the whole is."""

    draws = None

    def __init__(self, whole: Grid, positions: Integers) -> None:
        self._whole = whole
        self._kept = positions
        self._results = whole._results
        self._columns = {}
        self._cluster_numbers = {}
        self.project = whole.project
        self.metrics = whole.metrics
        self.numbers = whole.numbers[positions]
        self.examples = self._only(whole.examples)
        self.crashed = whole.crashed[positions]
        self.missing = whole.missing
        self.not_needed = whole.not_needed
        self.not_run = whole.not_run

    def _only(self, values: list[T]) -> list[T]:
        return [values[position] for position in self._kept.tolist()]

    def _read(self, metric: Metric) -> Column:
        whole = self._whole.column(metric.key)
        bounds = whole.declared_bounds or whole.known_bounds
        return replace(whole.where(self._kept), declared_bounds=bounds, not_run=self.not_run)

    def read_each(self, name: Hashable, read: Callable[[Row], T]) -> list[T]:
        return self._only(self._whole.read_each(name, read))

    def field_names(self) -> list[str]:
        return self._whole.field_names()

    @cached_property
    def _metadata(self) -> list[dict[str, Any]]:
        return self._only(self._whole._metadata)
