"""An experiment as one HTML file."""

from itertools import chain, zip_longest

import numpy as np

from langchain_customeval.reports import pages, tables
from langchain_customeval.reports.pages import Section
from langchain_customeval.reports.table import Table
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.overview import lines_of, overview_of, shown_metrics
from langchain_customeval.results.slices import groupings
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.stats.columns import UNSCORED

_MOST_VALUES = 30
_MOST_COLUMNS = 10


def report_of(experiment: StoredExperiment, max_rows: int) -> str:
    """The sections take turns to have a row shown in full, so that none crowds out another."""
    grid = experiment._grid
    sections = [section for section in _sections(grid) if section.numbers]
    turns = zip_longest(*(section.numbers[:max_rows] for section in sections))
    in_turn = [number for number in chain.from_iterable(turns) if number is not None]
    numbers = list(dict.fromkeys([*in_turn, *grid.numbers[:max_rows].tolist()]))[:max_rows]
    return pages.report(
        overview_of(experiment),
        grid.histograms(),
        shown_metrics(experiment),
        _slices(experiment),
        sections,
        lines=lines_of(experiment),
        in_full=experiment.rows(numbers),
        first_rows=lambda section: experiment.rows(section.numbers[:max_rows], traces=False),
    )


def _slices(experiment: StoredExperiment) -> list[Table]:
    names = list(groupings(experiment._grid, _MOST_VALUES))
    summaries = map(experiment.summary, names[:_MOST_COLUMNS])
    shown = [table for summary in summaries for table in tables.slices(summary.to_dict())]
    if others := names[_MOST_COLUMNS:]:
        shown.append(Table(notes=[f"The viewer also splits by: {', '.join(others)}."]))
    return shown


def _sections(grid: Grid) -> list[Section]:
    worst = []
    unscored = []
    crashed = grid.crashed.copy()
    for key in grid.metrics:
        column = grid.column(key)
        if column.higher_is_better is None:
            scored = np.flatnonzero(column.scored)
            lowest_first = scored[np.argsort(column.values[scored], kind="stable")]
            worst.append(Section(f"Lowest {key}", key, grid.numbers[lowest_first].tolist()))
        else:
            worst.append(Section(f"Worst {key}", key, grid.numbers[column.worst_first()].tolist()))
        numbers = grid.numbers[column.status == UNSCORED].tolist()
        unscored.append(Section(f"Unscored on {key}", key, numbers))
        crashed |= column.crashed
    return [*worst, Section("Crashed", None, grid.numbers[crashed].tolist()), *unscored]
