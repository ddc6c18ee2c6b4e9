"""A stored experiment, from `evaluate` or from LangSmith's runners."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from langchain_customeval.core.label import Label, settled
from langchain_customeval.core.metadata import value_texts
from langchain_customeval.core.metric import check_numbers
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.calls import inputs_to_replay
from langchain_customeval.datasets.dataset import Dataset, Example, Identities, of_records
from langchain_customeval.failures import InputError
from langchain_customeval.reports import pages, tables
from langchain_customeval.results import export, label_samples, labelling, overview, saved
from langchain_customeval.results.classification import (
    Classes,
    ClassificationReport,
    key_to_classify_by,
)
from langchain_customeval.results.decision import Decision, Demands, check_run
from langchain_customeval.results.repeats import Flaky, Repeats
from langchain_customeval.results.report import report_of
from langchain_customeval.results.slices import By
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.results.summary import (
    Gate,
    RunCheck,
    Summary,
)
from langchain_customeval.results.thresholds import check_thresholds
from langchain_customeval.results.trend import Period, Trend, trend_of
from langchain_customeval.stats.columns import (
    CRASHED,
    NOT_APPLICABLE,
    SCORED,
    UNSCORED,
    Column,
    Mask,
    MetricSummary,
)
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.verdicts import Verdict
from langchain_customeval.store.labels import output_digest

if TYPE_CHECKING:
    import pandas

Moment = datetime | timedelta
TRAFFIC = "traffic_project"
"""The field of an experiment's metadata that names the project or file whose calls it holds."""
RowStatus = Literal["scored", "unscored", "crashed", "not_applicable"]
_STATUS = {
    "scored": SCORED,
    "unscored": UNSCORED,
    "crashed": CRASHED,
    "not_applicable": NOT_APPLICABLE,
}
REPORT_ROWS = 1000


class Experiment(StoredExperiment):
    """The results of one run: its rows, their scores, and the statistics over them.

    Get one from `evaluate`, `load_experiment` or `list_experiments`. It is a view of a store, so
    rows are read when they are asked for. It prints as a summary, and `len` counts its rows.

    Attributes:
        store: The opened store that holds it.
        id: Its id in that store.
        path: The file that it was loaded from, if it is a saved one.
        unsaved: Finished rows that the store could not take.

    Args:
        store: The opened store.
        project_id: The experiment's id.
        path: The file that the store was filled from, if any.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> len(experiment), experiment.summary()["exact_match"].mean
        (2, 0.5)
        >>> [row.texts()["prediction"] for row in experiment.worst("exact_match")]
        ['Quito']
    """

    _decided: Decision | None = None

    @property
    def verdict(self) -> Verdict:
        """One of "pass", "fail" and "inconclusive", as the command and the pytest fixture have it.

        It covers the `baseline` and the `thresholds` that the run was given, any rule that neither
        gates, and whether the application ran and was measured.
        """
        return self._outcome()[0]

    @property
    def reasons(self) -> list[str]:
        """Why the `verdict` is no pass."""
        return self._outcome()[1]

    def _outcome(self) -> tuple[Verdict, list[str]]:
        plan = self._project.plan
        if self._decided:
            return self._decided.verdict, self._decided.reasons
        if plan and plan.verdict:
            return plan.verdict, plan.reasons
        decision = Demands().decide(self)
        return decision.verdict, decision.reasons

    def _keep_verdict(self, demands: Demands) -> None:
        """Decide whether it meets these, and store that as its `verdict`."""
        self._decided = demands.decide(self)
        with suppress(sqlite3.Error):  # a failing disk has stopped the run already
            self.store.projects.amend_plan(self.id, verdict=self.verdict, reasons=self.reasons)

    def __repr__(self) -> str:
        return f"<Experiment {self.name!r}: {len(self):,} rows>"

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in tables.experiment(self.to_dict()))

    def _repr_html_(self) -> str:
        return pages.fragment(tables.experiment(self.to_dict()))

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
        """Select the rows that meet all the conditions that are given.

        Args:
            key: The metric that `below`, `above` and `status` are about.
            below: The score must be less than this. A crash counts as the worst score.
            above: The score must be more than this.
            status: "scored", "unscored", "crashed" or "not_applicable".
            metadata: A value, or a list of values, for each of some metadata columns.
            since: The earliest start time: a datetime, or a span back from now.
            until: The start time must be before this, in the same forms.
            test: A function of the `Row`. The row is kept where the result is true.

        Raises:
            InputError: If `key` comes without a condition on it or the reverse, or a column or the
                metric is missing.
        """
        return Selection(self).where(
            key,
            below=below,
            above=above,
            status=status,
            metadata=metadata,
            since=since,
            until=until,
            test=test,
        )

    def to_dataset(self, name: str | None = None) -> Dataset:
        """Its examples without their outputs. See `Selection.to_dataset`."""
        return Selection(self).to_dataset(name)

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
        return Selection(self).trend(key, by, zone=zone, cluster=cluster)

    def pass_at(
        self, k: int, key: str, *, by: str | None = None, threshold: float | None = None
    ) -> MetricSummary:
        """pass@k: the chance that at least one of k trials of a task passes.

        Its counts and its interval are over tasks. A crash is a trial that failed.

        Args:
            k: The number of trials.
            key: The metric.
            by: A metadata column that names each row's task, for trials that were recorded as
                rows of their own. By default a task is an example with its repeats.
            threshold: The score from which a trial passes, for a metric that is not pass or fail.
        """
        repeats = Repeats(self._grid, key, by, threshold)
        return repeats.trials.column(repeats.rate(k, is_all=False)).summary()

    def pass_all(
        self, k: int, key: str, *, by: str | None = None, threshold: float | None = None
    ) -> MetricSummary:
        """pass^k: the chance that all of k trials of a task pass. See `pass_at`."""
        repeats = Repeats(self._grid, key, by, threshold)
        return repeats.trials.column(repeats.rate(k, is_all=True)).summary()

    def flaky(
        self, key: str, *, by: str | None = None, threshold: float | None = None
    ) -> list[Flaky]:
        """The tasks that both passed and failed, those that passed least often first."""
        return Repeats(self._grid, key, by, threshold).flaky()

    def check(self, thresholds: Mapping[str, float], *, by: By | None = None) -> Gate:
        """Whether each mean is at least its threshold, or at most where lower is better.

        A crashed row counts as the worst score. Where rows without a score could decide it, or the
        run is unfinished, the verdict is "inconclusive". So it is where the run stopped early and
        its rows do not settle it, where no row was scored, where no score could miss the threshold,
        or where the direction is unknown. A mean that misses fails even in an unfinished run.

        Args:
            thresholds: The worst mean that passes, by feedback key or by a name such as
                "outcome.pass^4", "label.macro_f1" or "label.recall.spam".
            by: Metadata columns, each of whose slices must meet the thresholds too.

        Raises:
            InputError: If a metric is missing, or a threshold is not a number.
        """
        return check_thresholds(self._grid, thresholds, by)

    def check_run(self, *, has_thresholds: bool) -> RunCheck:
        """Whether the application ran and every metric was measured, whatever the scores.

        Crashes fail a run, unless it has thresholds for them to count against.
        """
        return check_run(self, has_thresholds=has_thresholds)

    def worst(self, key: str, count: int = 5) -> list[Row]:
        """The scored rows with the worst scores. Those with the best possible are left out."""
        grid = self._grid
        return list(self.rows(grid.numbers[grid.column(key).worst_first()[:count]].tolist()))

    def sample(self, count: int = 100, *, name: str = label_samples.SHARED) -> list[Row]:
        """Draw rows at random for people to label. Their labels then store the sample's name.

        Args:
            count: How many. Repeats with one output count once. A larger sample starts with
                the smaller.
            name: One name draws the same examples in every experiment and store. People who
                divide the work each use another.
        """
        numbers = []
        by_output: dict[tuple[str, str], Row] = {}
        for row in self.rows(label_samples.in_order(self._grid, name).tolist()):
            if len(by_output) >= count:
                break
            numbers.append(row.number)
            by_output.setdefault((row.example, output_digest(row)), row)
        self.store.labels.note_drawn(self._project, numbers, name)
        return list(by_output.values())

    def label(
        self,
        number: int,
        key: str,
        score: float | str,
        *,
        author: str | None = None,
        comment: str | None = None,
        scale: tuple[float, float] | None = None,
    ) -> None:
        """Save a person's verdict on a row's output, for `calibrate`.

        It holds in every experiment of the store where the example has the same output. It
        replaces the same author's label there, and stands beside those of others.

        Args:
            number: The row's number.
            key: The metric that the verdict is about, or a criterion that no evaluator has.
            score: A number on the metric's scale, or a bool, "yes", "no", "pass" or "fail".
            author: Who gave it.
            comment: Why.
            scale: The lowest and highest label, where they are not on a metric's scale.

        Raises:
            InputError: If the score is off its scale, the key's other labels are on another one,
                or the experiment is a saved file.
        """
        self._check_in_a_store("labelled")
        on_scale, value = labelling.read(self, key, score, scale)
        labelling.add(self, number, key, on_scale, value, author=author, comment=comment)

    def remove_label(self, number: int, key: str, *, author: str | None = None) -> None:
        """Take back everyone's labels on a row's output, or one author's, wherever given."""
        self._check_in_a_store("labelled")
        labelling.remove(self, number, key, None if author is None else [author])

    def labels(self, key: str) -> dict[int, Label]:
        """By row number, the label that counts: the one that most people gave, or the latest.

        A row's `all_labels` has everyone's.
        """
        found = labelling.by_key(self).get(key, {})
        return {number: settled(labels) for number, labels in found.items()}

    def _stored_labels(self) -> list[Label]:
        """Every label that holds for one of the rows."""
        by_row = (labels for found in labelling.by_key(self).values() for labels in found.values())
        return list(dict.fromkeys(label for labels in by_row for label in labels))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all of it to one file, which can be committed. Its path works as its name does.

        Each row is one line. Messages, judge calls and traces follow, with all ids and times last,
        so that a diff is short. It replaces a saved experiment, but no other kind of file.
        """
        saved.write(path, self.store, self._project, self.state, self._stored_labels())

    def delete(self) -> None:
        """Remove the experiment from its store, with its traces. People's labels stay."""
        self._check_in_a_store("deleted")
        if (self.kind, self.state) == ("evaluate", "running"):
            raise InputError(f"{self.name!r} is still running. Wait for it, or end it first.")
        self.store.projects.delete(self.id)

    def _check_in_a_store(self, action: str) -> None:
        if self.path is not None:
            raise InputError(
                f"{self.path} is a file, and only a stored experiment can be {action}."
            )

    def classification(
        self, positive: str | None = None, *, key: str | None = None
    ) -> ClassificationReport:
        """Precision, recall, F1 and the confusion matrix, where predictions are labels.

        Args:
            positive: The label to report on. Without one, the figures are macro averages.
            key: The metric whose `prediction_key` and `reference_key` to read, if metrics differ.
        """
        grid = self._grid
        return Classes(grid, key or key_to_classify_by(grid)).report(positive)

    def _overview(self) -> dict[str, Any]:
        """The name, counts, cost and summary, as JSON. The store keeps it until rows change."""
        return overview.overview_of(self)

    def to_dict(self, worst: int = 3) -> dict[str, Any]:
        """The overview, with each metric's worst rows and one unscored row for each reason."""
        return self._overview() | {"worst": overview.rows_to_show(self, worst)}

    def to_pandas(self) -> "pandas.DataFrame":
        """One line a row: its texts and metadata, and each metric's score, reasoning and error.

        For an unfinished run, or one that stopped early, a column `not_run` has the number of rows
        that are missing.
        """
        frame: pandas.DataFrame = export.to_pandas(
            self.rows(), list(self._grid.metrics), self._grid.missing
        )
        return frame

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the columns of `to_pandas`. A text that could run as a formula starts with '.

        `load_dataset` removes that prefix, given the file's path. `pandas.read_csv` does not.
        """
        export.to_csv(path, self.rows, list(self._grid.metrics), self._grid.missing)

    def to_jsonl(self, path: str | os.PathLike[str]) -> None:
        """Every row in full, with its trace, as strict JSON. `load_dataset` reads it back."""
        export.to_jsonl(path, self.rows(), list(self._grid.metrics), self._grid.missing)

    def to_html(self, max_rows: int = REPORT_ROWS) -> str:
        """One self-contained page, which lists each metric's worst rows, and failures apart."""
        return report_of(self, max_rows)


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

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.grid = experiment._grid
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
                if inputs is None:
                    raise InputError(
                        f"The input of row {row.number} was not recorded, as with content off, so "
                        "it makes no test. Select rows that have one."
                    )
                trace = None if row.outputs else next(self.experiment.rows([row.number])).recording
                inputs = inputs_to_replay(row.inputs, row.outputs, trace)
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
