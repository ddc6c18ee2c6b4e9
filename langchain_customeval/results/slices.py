"""The slices of a data set: the examples that share a value in a metadata column."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import TypeAlias

import numpy as np

from langchain_customeval.core.metadata import value_texts
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.failures import InputError
from langchain_customeval.results.grid import Grid, find_field
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.pairing import Slice

By: TypeAlias = str | Sequence[str]
"""One metadata column, or several."""
MOST_VALUES = 250
"""A column with more values, or with fewer than two examples for each, is no grouping."""


def column_names(by: By) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise InputError(f"by must be a metadata column or a list of them, not {by!r}.")
    return list(dict.fromkeys(names))


def rows_by_value(grid: Grid, name: str, most: float = np.inf) -> dict[str, Integers]:
    """The positions of the rows with each value. A list, such as tags, has each of its items.

    It is empty where there are more than `most` values.
    """
    rows: dict[str, list[int]] = {}
    known: dict[int, tuple[str, ...]] = {}  # by identity, as True, 1 and 1.0 are one key
    for position, value in enumerate(grid.field(name)):
        if (texts := known.get(id(value))) is None:
            texts = known[id(value)] = value_texts(value)
        for text in texts:
            rows.setdefault(text, []).append(position)
        if len(rows) > most:
            return {}
    return {text: np.array(rows[text]) for text in sorted(rows)}


def rows_by_values(grid: Grid, names: Sequence[str]) -> dict[tuple[str, ...], Integers]:
    """The same for each combination of the values of several columns that occurs."""
    rows: dict[tuple[str, ...], list[int]] = {}
    for position, values in enumerate(zip(*map(grid.field, names), strict=True)):
        for texts in product(*map(value_texts, values)):
            rows.setdefault(texts, []).append(position)
    return {texts: np.array(rows[texts]) for texts in sorted(rows)}


def groupings(grid: Grid, most: int = MOST_VALUES) -> dict[str, dict[str, Integers]]:
    """`rows_by_value` for each column that has few values, and more than one."""
    most = min(most, len(set(grid.examples)) // 2)
    # The rows of one cluster are one observation, and so no slice to test.
    cluster = normalised_name(grid.project.cluster or "")
    names = [name for name in grid.field_names() if normalised_name(name) != cluster]
    found = {name: rows_by_value(grid, name, most) for name in names}
    return {name: rows for name, rows in found.items() if len(rows) > 1}


def paired_slices(
    old: Grid, new: Grid, old_examples: Integers, new_examples: Integers, by: By | None
) -> list[Slice]:
    """The slices of two experiments, given the number of each row's example.

    Where both have a column, an example is in a slice only if both say so. Otherwise a column
    that tells of the output, such as a person's verdict, would pick out the rows that got worse.
    """
    names = None if by is None else column_names(by)
    if names == []:
        return []
    sides = [(old, old_examples)]
    if not _have_the_same_data(old, new):
        sides.append((new, new_examples))
    elif old.missing and not new.missing:
        sides = [(new, new_examples)]
    if names is not None:
        known = dict.fromkeys(name for grid, _ in sides for name in grid.field_names())
        names = [find_field(name, known, "The data") for name in names]
    found: dict[str, dict[str, Integers]] = {}
    for grid, examples in sides:
        if names is None:
            columns = groupings(grid)
        else:
            columns = {
                name: rows_by_value(grid, name) for name in names if name in grid.field_names()
            }
        for name, rows in columns.items():
            own = {value: np.unique(examples[positions]) for value, positions in rows.items()}
            if name not in found:
                found[name] = own
            elif not grid.not_needed:
                earlier = found[name]
                found[name] = {
                    value: np.intersect1d(earlier[value], own[value], assume_unique=True)
                    for value in earlier
                    if value in own
                }
    return [Slice(name, value, found[name][value]) for name in found for value in found[name]]


def _have_the_same_data(old: Grid, new: Grid) -> bool:
    """If so, the metadata is read once."""
    before, now = old.project.plan, new.project.plan
    return before is not None and now is not None and before.data == now.data
