"""Finding which rows of a reference's result could have come in another order, or not at all.

The sort keys need not be in the result, and only the database knows how they compare. So it runs
the reference twice more, with ties broken by the result's own columns, once upwards and once
downwards. A tie ends wherever both runs have given the same rows so far.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from langchain_customeval.evaluators.execution.connections import Database, QueryError
from langchain_customeval.evaluators.execution.statements import (
    Ordering,
    ordering_of,
    other_ties_broken,
    outer_ties_broken,
)
from langchain_customeval.evaluators.execution.tables import (
    Row,
    Table,
    Tie,
    first_difference,
    unmatched,
)


@dataclass(frozen=True)
class Expected:
    """What a reference gave, and what else it could have.

    Attributes:
        depends_on_ties: Whether it could have given other rows, or ordered them otherwise.
        ties_are_known: False where the database could not show them, so that no rows may swap.
    """

    table: Table
    ties: list[Tie]
    is_ordered: bool
    depends_on_ties: bool
    ties_are_known: bool = True


def run_reference(reference: str, database: Database, tolerance: float) -> Expected:
    table = database.run(reference)
    ordering = ordering_of(reference, database.dialect)
    ties = [Tie(len(table.rows), table.rows)]
    if not table.rows:
        return Expected(table, ties, ordering.is_ordered, depends_on_ties=False)
    is_arbitrary = ordering.has_other_cuts and _cuts_a_tie(reference, table, database, tolerance)
    if not ordering.is_ordered:
        return Expected(table, ties, False, is_arbitrary)
    with suppress(QueryError):  # as for a column of a type that cannot be sorted
        ties = _outer_ties(reference, table, ordering, database)
        if ties and first_difference(table.rows, ties, tolerance) is None:
            has_choices = any(len(set(tie.rows)) > 1 for tie in ties)
            return Expected(table, ties, True, is_arbitrary or has_choices)
    in_order = [Tie(1, [row]) for row in table.rows]
    return Expected(table, in_order, True, is_arbitrary, ties_are_known=False)


def _cuts_a_tie(reference: str, table: Table, database: Database, tolerance: float) -> bool:
    try:
        queries = other_ties_broken(reference, database.dialect, len(table.columns))
        upwards, downwards = map(database.run, queries)
    except QueryError:
        return True
    return any(unmatched(upwards.rows, downwards.rows, tolerance))


def _outer_ties(reference: str, table: Table, ordering: Ordering, database: Database) -> list[Tie]:
    end = ordering.offset + len(table.rows)

    def run_both_ways(first: int | None) -> tuple[list[Row], list[Row]]:
        queries = outer_ties_broken(reference, database.dialect, len(table.columns), first)
        upwards, downwards = map(database.run, queries)
        return upwards.rows, downwards.rows

    upwards, downwards = run_both_ways(end if ordering.is_cut else None)
    if ordering.is_cut and Counter(upwards) != Counter(downwards):  # A tie goes on past the cut.
        upwards, downwards = run_both_ways(database.limits.rows)
    if len(upwards) < database.limits.rows and Counter(upwards) != Counter(downwards):
        raise QueryError("It gives other rows each time.")
    ties = []
    for start, stop in _spans(upwards, downwards):
        count = min(stop, end) - max(start, ordering.offset)
        if count > 0:
            # The two differ only in a tie that goes on past all the rows that were fetched.
            rows = Counter(upwards[start:stop]) | Counter(downwards[start:stop])
            ties.append(Tie(count, list(rows.elements())))
    return ties


def _spans(upwards: list[Row], downwards: list[Row]) -> Iterator[tuple[int, int]]:
    """Where each tie starts and stops."""
    surplus: dict[Row, int] = {}
    start = 0
    for stop, (up, down) in enumerate(zip(upwards, downwards, strict=False), 1):
        for row, change in ((up, 1), (down, -1)):
            if count := surplus.pop(row, 0) + change:
                surplus[row] = count
        if not surplus or stop == len(upwards):
            yield start, stop
            start = stop
