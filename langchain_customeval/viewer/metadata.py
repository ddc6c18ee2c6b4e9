"""Showing, filtering and splitting rows by their metadata columns, on any page."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from langchain_customeval.core.metadata import value_texts
from langchain_customeval.core.row import Row
from langchain_customeval.reports import formats
from langchain_customeval.reports.comparison_tables import tone
from langchain_customeval.reports.table import Table
from langchain_customeval.reports.tables import mean_with_interval
from langchain_customeval.results.experiment import Experiment, Selection
from langchain_customeval.results.slices import rows_by_value

PREFIX = "m."
"""Before a column's name, it makes the query parameter that filters by that column."""
BLANK = "(blank)"
Where = tuple[tuple[str, str], ...]
"""The value that a row must have in each of some columns."""
_MOST_VALUES = 50
_MOST_SUGGESTED = 4


def rows_where(experiment: Experiment, where: Where) -> Selection:
    wanted = {name: "" if value == BLANK else value for name, value in where}
    return Selection(experiment).where(metadata=wanted)


def has_values(metadata: Mapping[str, object], where: Where) -> bool:
    """`rows_where`, for what is no row of an experiment."""
    return all(
        ("" if value == BLANK else value) in value_texts(metadata.get(name))
        for name, value in where
    )


def columns_of(experiments: Sequence[Experiment]) -> dict[str, list[str]]:
    """The columns that all of them have, each with its values if those are few."""
    first, *others = (experiment._grid for experiment in experiments)
    return {
        name: [value or BLANK for value in rows_by_value(first, name, _MOST_VALUES)]
        for name in first.field_names()
        if all(name in other.field_names() for other in others)
    }


def suggested_splits(samples: Sequence[Row]) -> list[str]:
    """The first columns in which these rows have few values. To read all rows would be slow."""
    names = dict.fromkeys(name for row in samples for name in row.metadata)
    values = {name: {value_texts(row.metadata.get(name)) for row in samples} for name in names}
    return [name for name in names if 1 < len(values[name]) <= len(samples) / 2][:_MOST_SUGGESTED]


@dataclass(frozen=True)
class Split:
    """Some experiments' rows, by their value in one column.

    Attributes:
        parts: For each of the commonest values, each experiment's rows.
        more: How many further values there are.
    """

    column: str
    parts: dict[str, list[Selection]]
    more: int

    @classmethod
    def of(cls, sides: Sequence[Selection], column: str, most: int = _MOST_VALUES) -> "Split":
        found = [rows_by_value(side.grid.only(side.positions), column) for side in sides]
        sizes: Counter[str] = Counter()
        for by_value in found:
            sizes.update({value: len(places) for value, places in by_value.items()})
        parts = {
            value or BLANK: [
                side.only(np.isin(np.arange(len(side)), by_value.get(value, [])))
                for side, by_value in zip(sides, found, strict=True)
            ]
            for value in sorted(dict(sizes.most_common(most)))
        }
        return cls(column, parts, len(sizes) - len(parts))

    def table(
        self,
        headers: Sequence[str],
        cells: Callable[[list[Selection]], list[str]],
        link: Callable[..., str],
    ) -> Table:
        """A line for each value, which links to the page of only its rows."""
        rows = [
            [formats.one_line(value, 60), f"{len(sides[-1]):,}", *cells(sides)]
            for value, sides in self.parts.items()
        ]
        links = [
            link(**{PREFIX + self.column: value}, split="", page="", row="") for value in self.parts
        ]
        notes = [f"Another {self.more:,} rarer values are not shown."] if self.more else []
        all_headers = [self.column, "rows", *headers]
        return Table(f"By {self.column}", all_headers, rows, notes, len(headers) + 1, links=links)

    def by_metric(self, keys: Sequence[str], link: Callable[..., str]) -> Table:
        """Of one experiment."""
        return self.table(keys, lambda sides: [_mean(sides[0], key) for key in keys], link)

    def by_experiment(self, names: Sequence[str], key: str, link: Callable[..., str]) -> Table:
        table = self.table(names, lambda sides: [_mean(side, key) for side in sides], link)
        return replace(table, title=f"{key} by {self.column}")

    def before_and_after(self, names: Sequence[str], key: str, link: Callable[..., str]) -> Table:
        """Of a baseline and a candidate, whose means are coloured where they moved."""
        tones = {}
        for row, sides in enumerate(self.parts.values()):
            old, new = (side.column(key).summary() for side in sides)
            if old.mean is not None and new.mean is not None:
                tones[row, 3] = tone(new.mean - old.mean, new.higher_is_better)
        return replace(self.by_experiment(names, key, link), tones=tones)


def _mean(rows: Selection, key: str) -> str:
    return mean_with_interval(vars(rows.column(key).summary())) if len(rows) else formats.NOTHING
