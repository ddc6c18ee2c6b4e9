"""What a store holds of an experiment. `Experiment` adds what is worked out from that."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np

from langchain_customeval.core.row import Row
from langchain_customeval.failures import Failure
from langchain_customeval.messages.usage import AppUsage, Usage
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.repeats import reliability
from langchain_customeval.results.slices import By, column_names, rows_by_values
from langchain_customeval.results.summary import (
    EarlyStop,
    Latency,
    ReplaySummary,
    Summaries,
    Summary,
)
from langchain_customeval.stats.columns import Column
from langchain_customeval.store.projects import Kind, Project, State
from langchain_customeval.store.store import Store


class StoredExperiment:
    """A view of a store, so rows are read when they are asked for."""

    def __init__(self, store: Store, project_id: str, path: str | None = None) -> None:
        self.store = store
        self.id = project_id
        self.path = path
        self.unsaved: list[Row] = []
        self._read_grid: Grid | None = None
        self._stop: Failure | None = None

    @property
    def _project(self) -> Project:
        """The store's record of it, as it is now."""
        return self.store.projects.get(self.id)

    @property
    def name(self) -> str:
        """Its name, which is unique in its store."""
        return self._project.name

    @property
    def source(self) -> str:
        """What `load_experiment` and the command take to open it."""
        return self.path or self.name

    @property
    def usage(self) -> Usage:
        """The judges' requests, tokens and cost. Cached replies add nothing."""
        return self._project.usage

    @property
    def app_usage(self) -> AppUsage:
        """The application's requests, tokens and cost, over all rows. Replayed ones count too."""
        return self.store.results.app_usage(self._project)

    @property
    def simulator_usage(self) -> Usage:
        """The simulated user's requests, tokens and cost, which are in neither of the others."""
        return self.store.results.simulator_usage(self._project)

    @property
    def latency(self) -> Latency | None:
        """The application's seconds for a row. None where no application ran."""
        if not (seconds := self.store.results.latencies(self._project)):
            return None
        return Latency(*np.percentile(seconds, [50, 95]).tolist())

    @property
    def replay(self) -> ReplaySummary | None:
        """How many model requests were replayed, and what that saved. None without `replay=`."""
        if not (rows := self._grid.replays.values()):
            return None
        totals: dict[str, Any] = {}
        for name in vars(ReplaySummary()):
            values = [row[name] for row in rows]
            totals[name] = None if None in values else sum(values)
        return ReplaySummary(**totals)

    @property
    def kind(self) -> Kind:
        """Which runner made it: "evaluate", or "langsmith" for any of LangSmith's."""
        return self._project.kind

    @property
    def metadata(self) -> dict[str, Any]:
        """What was kept with the run, such as a prompt's version.

        Under "git" it has the working directory's "commit", "branch" and "dirty".
        """
        return self._project.metadata

    @property
    def state(self) -> State:
        """One of "running", "finished", "stopped" (early, or by Ctrl-C) and "died"."""
        project = self._project
        if self._stop:
            return "stopped"
        # Nothing ends a LangSmith project that was made by hand, for a callback handler.
        if (project.kind, project.state) == ("langsmith", "died") and not self._grid.not_run:
            return "finished"
        return project.state

    @property
    def owed(self) -> int:
        """How many rows it should have. Those missing count as unscored, unless not needed."""
        return len(self) + self._grid.missing

    @property
    def early_stop(self) -> EarlyStop | None:
        """What was used and saved, if `stop_early` ended the run because its result was settled."""
        grid = self._grid
        if (sampling := grid.project.sampling) is None:
            return None
        used = len(grid.numbers)
        costs = [self.usage.cost, self.app_usage.cost, self.simulator_usage.cost]
        cost_saved = None
        if None not in costs:
            cost_saved = sum(filter(None, costs)) * grid.not_needed / used
        return EarlyStop(sampling.reason, used, grid.not_needed, cost_saved)

    @property
    def stopped(self) -> Failure | None:
        """The failure that stopped the run, if one did."""
        return self._stop or self._project.stopped

    def _keep_stop(self, cause: Failure, unsaved: list[Row]) -> None:
        """Remember why the run stopped, in case the store takes no more writes."""
        self._stop = cause
        self.unsaved = unsaved

    @property
    def _grid(self) -> Grid:
        """Its scores as arrays, which are read again once rows have changed."""
        project = self._project
        if self._read_grid is None or self._read_grid.project.revision != project.revision:
            self._read_grid = Grid(self.store, project)
        return self._read_grid

    def __len__(self) -> int:
        return len(self._grid.numbers)

    def rows(self, numbers: Sequence[int] | None = None, *, traces: bool = True) -> Iterator[Row]:
        """Every row in the data's order, or those with these numbers.

        Args:
            numbers: The rows to read, in this order.
            traces: False leaves the recorded steps unread, which is faster.
        """
        numbers = self._grid.numbers.tolist() if numbers is None else numbers
        return self.store.results.rows(self._project, numbers, traces=traces)

    def column(self, key: str) -> Column:
        """One metric's rows, in the clusters that the run was given."""
        return self._grid.clustered(key)

    def columns(self, cluster: str | None = None) -> list[Column]:
        """Every metric's `column`, in the clusters of a metadata column if one is named."""
        grid = self._grid
        return [grid.clustered(key, cluster) for key in grid.metrics]

    @overload
    def summary(self, *, cluster: str | None = None) -> Summary: ...

    @overload
    def summary(self, by: By, *, cluster: str | None = None) -> Summaries: ...

    def summary(self, by: By | None = None, *, cluster: str | None = None) -> Summary | Summaries:
        """Each metric's mean, 95% interval and counts.

        Args:
            by: A metadata column, or several. The result is then a summary for each slice.
            cluster: A metadata column whose rows depend on each other, such as the questions on
                one document. Repeats of an example always count as dependent.
        """
        columns = self.columns(cluster)
        if by is not None:
            names = column_names(by)
            return Summaries(names, columns, rows_by_values(self._grid, names))
        summary = Summary({column.key: column.summary() for column in columns})
        summary.reliability = reliability(self._grid)
        return summary
