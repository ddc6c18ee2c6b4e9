"""A run's rows in a random order, a wave at a time."""

from collections import deque
from collections.abc import Hashable
from dataclasses import asdict

from langchain_customeval.core.row import Row
from langchain_customeval.failures import InputError
from langchain_customeval.results.grid import find_field
from langchain_customeval.results.sampling import cluster_of, in_drawn_order, questions_digest
from langchain_customeval.runner.plan import Plan
from langchain_customeval.stats.sequential import Population, wave_rows
from langchain_customeval.store.projects import Sampling


def check_whole(plan: Plan) -> None:
    """Refuse to sample from data that is itself only a part."""
    if plan.missing:
        raise InputError(
            f"The data is of an experiment that lacks {plan.missing:,} rows, so no result on it "
            "can be settled. Resume that one, or do not stop early."
        )


class PendingRows:
    """One run's rows. A row is forgotten once it is taken, so that its output is not kept."""

    def __init__(self, plan: Plan) -> None:
        self.by_number = {row.number: row for row in plan.rows()}

    def take(self, numbers: list[int]) -> list[Row]:
        return [self.by_number.pop(number) for number in numbers]


class Waves:
    """The numbers of the rows in each wave. The variants of a sweep share them.

    A wave holds whole units: examples with all their repeats, or whole clusters.

    Attributes:
        done: How many rows the waves so far have held.
    """

    def __init__(self, plan: Plan, pending: PendingRows, seed: int) -> None:
        rows = list(pending.by_number.values())
        by_unit = _rows_by_unit(rows, plan.cluster)
        self._units: deque[list[int]] = deque()
        for unit in in_drawn_order(by_unit, seed):
            self._units.append([row.number for row in by_unit[unit]])
        self._total = len(rows)
        self.done = 0
        app_ran = plan.has_app or any(row.app_ran for row in rows)
        self.sampling = Sampling(
            seed=seed,
            population=asdict(_population(list(by_unit.values()))),
            questions=questions_digest(rows, app_ran=app_ran),
        )

    @property
    def are_over(self) -> bool:
        return not self._units

    def next(self, in_flight: int) -> list[int]:
        wanted = wave_rows(self.done, self._total, in_flight)
        wave: list[int] = []
        while self._units and len(wave) < wanted:
            wave += self._units.popleft()
        self.done += len(wave)
        return wave


def _rows_by_unit(rows: list[Row], cluster: str | None) -> dict[Hashable, list[Row]]:
    column = None
    if cluster:
        names = dict.fromkeys(name for row in rows for name in row.metadata)
        column = find_field(cluster, names, "The data")
    by_unit: dict[Hashable, list[Row]] = {}
    for row in rows:
        value = row.metadata.get(column) if column else ""
        by_unit.setdefault(cluster_of(value, row.example), []).append(row)
    return by_unit


def _population(units: list[list[Row]]) -> Population:
    example_counts = [len({row.example for row in unit}) for unit in units]
    return Population(
        units=len(units),
        most_examples=max(example_counts, default=0),
        most_rows=max(map(len, units), default=0),
        squares=sum(count**2 for count in example_counts),
    )
