"""Some of an experiment's rows."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from langchain_customeval.core.metadata import value_texts
from langchain_customeval.core.metric import check_numbers
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.calls import inputs_to_replay
from langchain_customeval.datasets.dataset import Dataset, Example, Identities, of_records
from langchain_customeval.failures import InputError
from langchain_customeval.results.summary import Summary
from langchain_customeval.results.trend import Period, Trend, trend_of
from langchain_customeval.stats.columns import (
    CRASHED,
    NOT_APPLICABLE,
    SCORED,
    UNSCORED,
    Column,
    Mask,
)
from langchain_customeval.stats.intervals import Integers

if TYPE_CHECKING:
    from langchain_customeval.results.experiment import Experiment

Moment = datetime | timedelta
TRAFFIC = "traffic_project"
"""The field of an experiment's metadata that names the project whose calls it holds."""
RowStatus = Literal["scored", "unscored", "crashed", "not_applicable"]
_STATUS = {
    "scored": SCORED,
    "unscored": UNSCORED,
    "crashed": CRASHED,
    "not_applicable": NOT_APPLICABLE,
}


def moment(given: Moment) -> datetime:
    """A span counts back from now, and a time without a zone is local."""
    if not isinstance(given, datetime | timedelta):
        raise InputError(f"A time must be a datetime or a timedelta, not {given!r}.")
    return datetime.now(UTC) - given if isinstance(given, timedelta) else given.astimezone(UTC)


class Selection:
    """Rows of an experiment, as it was when they were selected. It can be iterated and counted.

    Attributes:
        experiment: The experiment. A new selection has all of its rows.
        grid: The experiment's scores as arrays.
        positions: The rows' places in those arrays.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> wrong = experiment.where("exact_match", below=1)
        >>> [row.texts()["prediction"] for row in wrong]
        ['Quito']
    """

    def __init__(self, experiment: "Experiment") -> None:
        self.experiment = experiment
        self.grid = experiment.grid
        self.positions: Integers = np.arange(len(self.grid.numbers))

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Row]:
        return self.rows()

    def __repr__(self) -> str:
        return f"<{len(self):,} of {len(self.grid.numbers):,} rows of {self.grid.project.name!r}>"

    @property
    def numbers(self) -> list[int]:
        """The rows' numbers in the experiment."""
        numbers: list[int] = self.grid.numbers[self.positions].tolist()
        return numbers

    def rows(self, *, traces: bool = True) -> Iterator[Row]:
        """Read the rows. `traces=False` leaves the recorded steps unread, which is faster."""
        return self.experiment.rows(self.numbers, traces=traces)

    def only(self, kept: Mask) -> "Selection":
        """Narrow it by a mask, which has a value for each selected row."""
        narrower = Selection(self.experiment)
        narrower.grid = self.grid
        narrower.positions = self.positions[kept]
        return narrower

    def column(self, key: str, cluster: str | None = None) -> Column:
        """One metric over these rows, in the clusters of a metadata column if one is named."""
        return self.grid.clustered(key, cluster).where(self.positions)

    def summary(self, *, cluster: str | None = None) -> Summary:
        """Each metric's mean, 95% interval and counts, as in `Experiment.summary`."""
        return Summary({key: self.column(key, cluster).summary() for key in self.grid.metrics})

    def trend(
        self, key: str, by: Period = "day", *, zone: tzinfo | str = UTC, cluster: str | None = None
    ) -> Trend:
        """A metric's mean and 95% interval for each hour or day that has rows.

        Args:
            key: The metric.
            by: "hour" or "day".
            zone: The time zone that days start in, or its name.
            cluster: A metadata column whose rows depend on each other.
        """
        return trend_of(self.column(key, cluster), self.grid.times[self.positions], by, zone)

    def where(
        self,
        key: str | None = None,
        *,
        below: float | None = None,
        above: float | None = None,
        status: RowStatus | None = None,
        metadata: Mapping[str, object] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        test: Callable[[Row], object] | None = None,
    ) -> "Selection":
        """Select those of these rows that meet the conditions, as in `Experiment.where`."""
        is_about_scores = any(condition is not None for condition in (below, above, status))
        if is_about_scores != (key is not None):
            raise InputError("A metric's key goes with below=, above= or status=.")
        kept = np.ones(len(self), dtype=bool)
        if key is not None:
            kept &= self._scoring(key, below, above, status)
        for name, wanted in (metadata or {}).items():
            kept &= self._having(name, wanted)
        if since is not None:
            kept &= self.grid.times[self.positions] >= moment(since).timestamp()
        if until is not None:
            kept &= self.grid.times[self.positions] < moment(until).timestamp()
        found = self.only(kept)
        if test is None:
            return found
        return found.only(np.array([bool(test(row)) for row in found.rows()], dtype=bool))

    def _scoring(
        self, key: str, below: float | None, above: float | None, status: RowStatus | None
    ) -> Mask:
        column = self.grid.column(key)
        kept = np.ones(len(column.values), dtype=bool)
        if below is not None:
            check_numbers({key: below})
            kept &= column.counted_values < below
        if above is not None:
            check_numbers({key: above})
            kept &= column.counted_values > above
        if status is not None:
            if status not in _STATUS:
                raise InputError(f"status must be one of {', '.join(_STATUS)}.")
            kept &= column.status == _STATUS[status]
        return kept[self.positions]

    def _having(self, name: str, wanted: object) -> Mask:
        """A row whose value is a list, such as tags, needs one item that is wanted."""
        allowed = set(value_texts(wanted))
        values = self.grid.field(name)
        matches = [not allowed.isdisjoint(value_texts(values[row])) for row in self.positions]
        return np.array(matches, dtype=bool)

    def to_dataset(self, name: str | None = None) -> Dataset:
        """One example for each that was asked, with the data's own reference and context.

        The output never becomes the reference. It is in the metadata's `origin`, with the
        experiment and the row. Calls of live traffic that had the same input are one example.
        """
        if not len(self):
            raise InputError("No row is selected, so there is no data set to make.")
        source = self.grid.project
        examples: dict[str, Example] = {}
        for row in self.rows(traces=False):
            identity = row.example
            inputs = row.inputs
            if TRAFFIC in source.metadata:
                inputs = inputs_to_replay(row.inputs, row.outputs)
                identity = Identities().hashed(inputs, None)
            origin = {
                "experiment": source.name,
                "row": row.number,
                "example": row.example,
                "time": row.time and datetime.fromtimestamp(row.time, UTC).isoformat(),
                "output": row.texts()["prediction"],
            }
            metadata = {**row.metadata, _free_name("origin", row.metadata): origin}
            examples.setdefault(
                identity,
                Example(identity, inputs, None, row.expected or None, row.context, metadata),
            )
        return of_records(name or source.name, list(examples.values()))


def _free_name(name: str, metadata: Mapping[str, Any]) -> str:
    """A column of the user's, or an earlier origin, keeps its name."""
    return _free_name(f"{name}_", metadata) if name in metadata else name
