"""What a run has to do: all of its rows, or on resuming, what is missing or failed."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from langchain_customeval._support.records import listed
from langchain_customeval.core.metric import check_numbers
from langchain_customeval.core.row import Row
from langchain_customeval.core.spec import describe, shortened
from langchain_customeval.core.spec_changes import unknown_parts
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.evaluators.combine import Combined
from langchain_customeval.failures import InputError
from langchain_customeval.results.experiment import TRAFFIC, Experiment
from langchain_customeval.results.grid import meets
from langchain_customeval.results.thresholds import metric_key
from langchain_customeval.runner.digests import DataDigests
from langchain_customeval.runner.options import ApplicationLike
from langchain_customeval.runner.resuming import changed_evaluators, check_resumable, remaining_job
from langchain_customeval.runner.runner import Job
from langchain_customeval.runner.stubs.stub import Stub
from langchain_customeval.runner.work_tree import git_metadata, work_tree
from langchain_customeval.stats.reliability import PassRate
from langchain_customeval.store.database import TakenError
from langchain_customeval.store.projects import Project, RunPlan
from langchain_customeval.store.store import Store
from langchain_customeval.text.normalize import well_formed

_PAGE = 500


def default_name(dataset: str) -> str:
    return f"{dataset}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"


@dataclass
class Plan:
    """The rows of a run, and the experiment that it stores them in.

    Attributes:
        data: A data set, or a stored experiment whose rows are used again.
        digests: The data's hashes, where several plans share them.
    """

    data: Dataset | Experiment
    evaluators: Combined
    app: ApplicationLike | None
    repeats: int
    cluster: str | None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    has_setup: bool = False
    digests: DataDigests | None = None
    stubs: Sequence[Stub] = ()

    def __post_init__(self) -> None:
        data = self.data
        if self.repeats < 1 or (self.repeats > 1 and isinstance(data, Experiment)):
            raise InputError("repeats must be 1 or more, and a stored experiment keeps its own.")
        self.check_columns("cluster", [self.cluster] if self.cluster else [])
        for metric in self.evaluators.metrics:
            if metric.rule_for and not any(
                meets(row.metadata, metric.rule_for) for row in self.rows()
            ):
                raise InputError(
                    f"{metric.key} is a rule for {metric.rule_for}, which no example has."
                )
        if isinstance(data, Experiment):
            return
        if not len(data):
            raise InputError("The data set has no examples.")
        if not self.has_app and not data.columns.prediction:
            raise InputError(
                f"There is no application, and the data has no predictions ({data.columns}). "
                f"Name their column with {argument('prediction')}."
            )
        if self.has_app and not data.columns.input:
            raise InputError(
                f"The data has no input for the application ({data.columns}). Name its column "
                f"with {argument('input')}."
            )

    def check_columns(self, option: str, wanted: Sequence[str]) -> None:
        """Refuse a name that is no metadata column."""
        data = self.data
        for name in wanted:
            names = (
                data._grid.field_names() if isinstance(data, Experiment) else data.metadata_names()
            )
            if normalised_name(name) not in map(normalised_name, names):
                raise InputError(
                    f"{argument(option, name)} is not one of the metadata columns {listed(names)}."
                )

    @property
    def has_app(self) -> bool:
        return self.app is not None

    @property
    def total(self) -> int:
        """How many rows there are to run."""
        if isinstance(self.data, Experiment):
            return len(self.data)
        return self.data.row_count(with_outputs=not self.has_app) * self.repeats

    @property
    def missing(self) -> int:
        """The rows that the experiment which the data came from never ran."""
        return self.data._grid.missing if isinstance(self.data, Experiment) else self.data.not_run

    @property
    def alias(self) -> str | None:
        """The name of the input's own column, which the application also gets as "input"."""
        _, columns = self._source()
        return columns.get("input") if columns else None

    def check_thresholds(self, thresholds: Mapping[str, float]) -> None:
        """Refuse a threshold that this run could not measure."""
        check_numbers(thresholds)
        if not self.evaluators.learns_keys:
            self.evaluators.check_keys(map(metric_key, thresholds))
        if not self.has_app or isinstance(self.data, Experiment):
            return  # The data brings its own repeats.
        for name in thresholds:
            rate = PassRate.named(name)
            if rate and rate.k > self.repeats:
                raise InputError(
                    f"{rate.name} needs {rate.k} repeats, and the run has {self.repeats}."
                )

    def check_decisions(self, column: str) -> None:
        """Refuse a column of reviewers' decisions that no row has."""
        names: dict[str, None] = {}
        for row in self.rows():
            names |= dict.fromkeys([*row.metadata, *(row.inputs or ())])
            if normalised_name(column) in map(normalised_name, names):
                return
        raise InputError(
            f"{argument('on_interrupt', column)} is not one of the columns {listed(names)}."
        )

    def _source(self) -> tuple[str, dict[str, str] | None]:
        """The data set's name, and which of its columns were taken for what."""
        if isinstance(self.data, Dataset):
            return self.data.name, self.data.columns.to_dict()
        overview = self.data._overview()
        return overview["dataset"], overview["columns"]

    def rows(self) -> Iterator[Row]:
        if isinstance(self.data, Dataset):
            return self.data.rows(self.repeats, with_outputs=not self.has_app)
        if not self.has_app:
            unchanged = self._unchanged_keys(self.data)
            return (_to_grade_again(row, unchanged) for row in self.data.rows())
        return map(_to_run_again, self.data.rows(traces=False))

    def _unchanged_keys(self, source: Experiment) -> set[str]:
        """The keys whose evaluators are known to be those that graded `source`."""
        stored = {one.key: one.spec for one in source.store.results.metrics(source._project)}
        return {
            metric.key
            for metric in self.evaluators.metrics
            if metric.spec == stored.get(metric.key) and not any(unknown_parts(metric.spec))
        }

    @cached_property
    def _described(self) -> RunPlan:
        """The plan as it is stored."""
        dataset, columns = self._source()
        digests = self.digests or DataDigests(self.data, with_predictions=not self.has_app)
        app = {"app": self.app, "stubs": self.stubs} if self.stubs else self.app
        return RunPlan(
            dataset=dataset,
            columns=columns,
            repeats=self.repeats,
            application=self.has_app,
            data=digests.data,
            metrics=[metric.to_dict() for metric in self.evaluators.metrics],
            cluster=self.cluster,
            app=shortened(describe(app)),
            examples=digests.examples,
            questions=digests.questions,
            work_tree=work_tree() if self.has_app else None,
            uses_resources=self.has_setup if self.has_app else self.outputs_rest_on_resources,
        )

    @property
    def outputs_rest_on_resources(self) -> bool:
        """Whether the rows are of an application that may have changed what `setup` gave it."""
        source = self.data._project.plan if isinstance(self.data, Experiment) else None
        return source is not None and source.uses_resources is not False

    def resumed(self, store: Store, name: str | None, *, force: bool) -> Project | None:
        """The experiment to go on with, if it exists. Its plan must not be seen to differ.

        Args:
            force: Go on with another application or other evaluators.
        """
        if name is None:
            raise InputError(
                f"{argument('resume', True)} needs the {argument('name')} of the experiment to "
                "resume."
            )
        found = store.projects.find(name=name)
        if not found:
            return None
        check_resumable(name, found[0].plan, self._described, force=force)
        return found[0]

    def reopen(self, store: Store, project: Project) -> Project:
        """Mark an experiment as running again.

        Unless the same evaluators gave them, all scores are made anew, so that the scores of two
        are never mixed.
        """
        with store.database.transaction():
            project = store.projects.begin(project)
            metrics = store.results.metrics(project)
            is_unknown = any(metric.spec is None for metric in metrics)
            if is_unknown or (project.plan and changed_evaluators(project.plan, self._described)):
                for metric in metrics:
                    store.results.remove_metric(project, metric.key)
            had_used = project.plan is not None and project.plan.uses_resources
            update = {"uses_resources": True} if had_used else {}
            store.projects.replan(project, self._described.model_copy(update=update))
            store.projects.describe(project, self.metadata)
            return store.projects.get(project.id)

    def start(self, store: Store, name: str | None) -> Project:
        """Create the experiment, marked as running."""
        described = self._described
        if name is None:
            name = default_name(described.dataset)
        if not name.strip():
            raise InputError("An experiment's name cannot be blank.")
        # A regraded experiment still owes the rows that its source never reached.
        owed = self.total + self.missing
        metadata = {**self._origin(), **self.metadata}
        if isinstance(self.data, Experiment) and self.data.store.folder != store.folder:
            store.labels.add(self.data._stored_labels())
        try:
            return store.projects.create(
                {"name": well_formed(name)}, plan=described, metadata=metadata, owed=owed
            )
        except TakenError as error:
            raise TakenError(
                f"{error} Choose another name, or pass {argument('resume', True)} to finish it."
            ) from None

    def _origin(self) -> Mapping[str, Any]:
        """Metadata on the code that made the outputs. In a regrade, that is the source's."""
        if isinstance(self.data, Experiment) and not self.has_app:
            return self.data.metadata
        if isinstance(self.data, Dataset) and self.data.is_traffic and not self.has_app:
            return {TRAFFIC: self.data.name}
        return git_metadata()

    def jobs(
        self,
        rows: Iterator[Row],
        resumed: Experiment | None,
        on_skip: Callable[[], None] | None = None,
    ) -> Iterator[Job]:
        """What is left to do for these rows.

        Args:
            resumed: The experiment being resumed, if any.
            on_skip: Called for each row that it has finished already.
        """
        if resumed is None:  # One at a time, so that a row is freed as soon as it is saved.
            yield from (Job(row, call_app=self.has_app) for row in rows)
            return
        project = resumed._project
        while page := list(islice(rows, _PAGE)):
            found = resumed.store.results.rows(project, [row.number for row in page])
            stored = {row.number: row for row in found}
            for row in page:
                if row.number not in stored:
                    yield Job(row, call_app=self.has_app)
                    continue
                job = remaining_job(
                    stored[row.number],
                    self.evaluators,
                    has_app=self.has_app,
                    has_setup=self.has_setup,
                )
                if job is not None:
                    yield job
                elif on_skip is not None:
                    on_skip()


def _to_grade_again(row: Row, unchanged: set[str]) -> Row:
    """A masked row keeps the scores of unchanged evaluators, which may not be able to grade it."""
    if not (row.outputs_masked or row.data_masked or (row.recording and row.recording.masked)):
        return replace(row, scores={})
    kept = [score for score in row.scores.values() if score.key in unchanged and not score.error]
    return replace(row, scores={score.key: replace(score, calls=()) for score in kept})


def _to_run_again(row: Row) -> Row:
    """A stored row, without what its earlier application and evaluators gave it."""
    given = row.data_prediction if row.app_ran else row.texts()["prediction"]
    return replace(
        row,
        scores={},
        run_id=None,
        recording=None,
        data_prediction=given,
        simulator_usage=None,
        replay=None,
        replies=None,
        failure=None,
    )
