"""Whether a query's result is one that the reference could have given."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any

from langchain_customeval.failures import ErrorKind, EvaluationError

Row = tuple[Any, ...]
"""Its cells are hashable, and a number is an int or a float."""
_MOST_TRIES = 20_000


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Tie:
    """The next `count` rows of a result may be any of `rows`, in any order.

    A result without an order is one tie. There are more `rows` than `count` where a LIMIT cuts it.
    """

    count: int
    rows: list[Row]


@dataclass(frozen=True)
class Difference:
    """The rows that only one side has, in the tie that begins at row number `start`, from 0."""

    start: int
    extra: list[Row]
    missing: list[Row]


def unmatched(rows: list[Row], others: list[Row], tolerance: float) -> tuple[list[Row], list[Row]]:
    """What is left of two bags of equally wide rows, when each row has been paired with its like.

    >>> unmatched([(0.1 + 0.2,), (1,), (1,)], [(1.0,), (0.3,), (2,)], 1e-9)
    ([(1,)], [(2,)])
    """
    if rows == others:
        return [], []
    both = rows + others
    if float not in set(map(type, chain.from_iterable(both))):
        mine, theirs = Counter(rows), Counter(others)
        return list((mine - theirs).elements()), list((theirs - mine).elements())
    return _unmatched_with_floats(both, len(rows), tolerance)


def _unmatched_with_floats(
    both: list[Row], count: int, tolerance: float
) -> tuple[list[Row], list[Row]]:
    """The first `count` rows are one bag, and the rest the other."""
    columns = [_coarse(column, tolerance) for column in zip(*both, strict=True)]
    keys = list(zip(*columns, strict=True))
    buckets: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for place, key in enumerate(keys):
        buckets[key][place >= count].append(place)
    left: list[int] = []
    for mine, theirs in buckets.values():
        # The rows of a bucket differ only in their numbers, and so can be sorted.
        theirs.sort(key=both.__getitem__, reverse=True)
        for place in sorted(mine, key=both.__getitem__):
            ascending = reversed(range(len(theirs)))
            alike = (at for at in ascending if _is_like(both[place], both[theirs[at]], tolerance))
            if (found := next(alike, None)) is None:
                left.append(place)
            else:
                del theirs[found]
        left += theirs
    left.sort()
    extra = [both[place] for place in left if place < count]
    return extra, [both[place] for place in left[len(extra) :]]


def _coarse(cells: Sequence[Any], tolerance: float) -> Sequence[Any]:
    """The same cells, with one number standing for all that a chain of close ones leads to."""
    if float not in set(map(type, cells)):
        return cells
    numbers = sorted({cell for cell in cells if isinstance(cell, int | float)})
    lowest = {numbers[0]: numbers[0]}
    for lower, number in pairwise(numbers):
        lowest[number] = lowest[lower] if _is_close(lower, number, tolerance) else number
    return [lowest.get(cell, cell) for cell in cells]


def _is_close(one: float, other: float, tolerance: float) -> bool:
    return math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance)


def _is_like(row: Row, other: Row, tolerance: float) -> bool:
    """For rows of one bucket. Two integers must be equal, as they are ids and counts."""
    return row == other or all(
        one == two or (float in (type(one), type(two)) and _is_close(one, two, tolerance))
        for one, two in zip(row, other, strict=True)
    )


def first_difference(rows: list[Row], ties: list[Tie], tolerance: float) -> Difference | None:
    """The first tie that the rows do not fill. The last one takes any rows that are too many."""
    start = 0
    for number, tie in enumerate(ties, 1):
        given = rows[start:] if number == len(ties) else rows[start : start + tie.count]
        extra, missing = unmatched(given, tie.rows, tolerance)
        if extra or len(given) != tie.count:
            return Difference(start, extra, missing)
        start += tie.count
    return None


class ColumnSearch:
    """Looks for an order of the prediction's columns in which its rows fill the ties."""

    def __init__(self, predicted: Table, ties: list[Tie], tolerance: float) -> None:
        self._rows = predicted.rows
        self._places = range(len(predicted.columns))
        self._ties = ties
        self._tolerance = tolerance
        self._known_candidates: dict[int, list[int]] = {}
        self._tries = 0

    def succeeds(self) -> bool:
        if len(self._rows) != sum(tie.count for tie in self._ties):
            return False
        if first_difference(self._rows, self._ties, self._tolerance) is None:
            return True
        return all(map(self._candidates, self._places)) and self._completes([])

    def likeliest_order(self) -> list[int]:
        """For each of the reference's columns, the one with which it shares most values."""
        expected = [row for tie in self._ties for row in tie.rows]
        wanted = [{row[place] for row in expected} for place in self._places]
        given = [set(column) for column in self._columns]
        pairs = [(target, source) for target in self._places for source in self._places]
        pairs.sort(key=lambda pair: (-len(wanted[pair[0]] & given[pair[1]]), pair[0] != pair[1]))
        sources: dict[int, int] = {}
        for target, source in pairs:
            if target not in sources and source not in sources.values():
                sources[target] = source
        return [sources[target] for target in self._places]

    @cached_property
    def _columns(self) -> list[list[Any]]:
        return [[row[place] for row in self._rows] for place in self._places]

    def _candidates(self, target: int) -> list[int]:
        """The prediction's columns that, taken alone, could be this one of the reference."""
        known = self._known_candidates
        if target not in known:
            known[target] = [place for place in self._places if self._fits([place], [target])]
        return known[target]

    def _completes(self, chosen: list[int]) -> bool:
        if len(chosen) == len(self._places):
            return True
        return any(
            self._fits(longer, range(len(longer))) and self._completes(longer)
            for longer in self._extensions(chosen)
        )

    def _extensions(self, chosen: list[int]) -> Iterator[list[int]]:
        tried: list[list[Any]] = []
        for place in self._candidates(len(chosen)):
            if place not in chosen and self._columns[place] not in tried:
                tried.append(self._columns[place])
                self._count_try()
                yield [*chosen, place]

    def _count_try(self) -> None:
        self._tries += 1
        if self._tries > _MOST_TRIES:
            message = "The results have too many similar columns to try in every order."
            raise EvaluationError(ErrorKind.TOO_LONG, message)

    def _fits(self, sources: Sequence[int], targets: Sequence[int]) -> bool:
        rows = iter(_picked(self._rows, sources))
        return not any(
            unmatched(list(islice(rows, tie.count)), _picked(tie.rows, targets), self._tolerance)[0]
            for tie in self._ties
        )


def _picked(rows: list[Row], places: Sequence[int]) -> list[Row]:
    return [tuple(map(row.__getitem__, places)) for row in rows]
