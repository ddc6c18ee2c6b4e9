"""Tracing projects and experiments."""

import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.secrets import Redactor
from langchain_customeval._support.values import encode, from_bytes
from langchain_customeval.failures import Failure
from langchain_customeval.messages.usage import Usage
from langchain_customeval.store.database import (
    Database,
    NotFoundError,
    TakenError,
    timestamp,
    where,
)
from langchain_customeval.store.liveness import Liveness

Kind = Literal["evaluate", "langsmith", "traces"]
"""What made a project: `evaluate`, a LangSmith runner, or tracing alone."""
State = Literal["running", "finished", "stopped", "died"]
ROWS_PER_PROJECT = 2**32
"""A row's pk is its project's pk times this, plus its number, so a project's rows are a range."""
_SELECT = """
    SELECT pk, body, plan, revision, kind, metadata, state, owed, stopped,
        requests, input_tokens, output_tokens, cost, unreported
    FROM projects"""


class Sampling(BaseModel):
    """How a run that stopped early drew its rows, and why it needed no more.

    Attributes:
        population: The fields of a `Population`.
        questions: A hash of all the examples, also those that were not run, in any order.
        margin: The one that it was compared with.
        key: The metric that a sweep settled it on.
        behind: The id of the experiment that a sweep dropped it for.
        booleans: The metrics whose scores were all True or False. None in format 3.
    """

    seed: int
    population: dict[str, int]
    questions: str
    margin: float | None = None
    reason: str = ""
    key: str | None = None
    behind: str | None = None
    booleans: list[str] | None = None

    def takes_for_boolean(self, key: str) -> bool:
        return self.booleans is not None and key in self.booleans

    def is_behind(self, key: str, rivals: Collection[str]) -> bool:
        """Whether it was dropped on this metric, for one of the experiments with these ids."""
        return self.key == key and self.behind in rivals


class RunPlan(BaseModel):
    """What `evaluate` set out to do.

    Attributes:
        columns: Which of the data set's columns were taken for what.
        application: Whether an application was run.
        app: A description of that application, as for an evaluator's spec.
        data: A hash of the examples, with their metadata and any predictions that are graded.
        examples: A hash of what was asked alone: the ids, inputs, references and contexts.
        questions: The same without the contexts, for a file of outputs that has some.
        metrics: Each `Metric` as a dict, with its evaluator's spec.
        sampling: Set once a run has stopped because its result was settled.
        work_tree: Hashes of the files that the application may have read.
        uses_resources: Whether the application got what `setup` made. None in format 3.
        verdict, reasons: The outcome against the baseline and the thresholds, if it was given any.
    """

    dataset: str
    columns: dict[str, str] | None
    repeats: int
    application: bool
    data: str
    metrics: list[dict[str, Any]]
    cluster: str | None
    app: Any = None
    examples: str | None = None
    questions: str | None = None
    sampling: Sampling | None = None
    work_tree: dict[str, str] | None = None
    uses_resources: bool | None = None
    verdict: Literal["pass", "fail", "inconclusive"] | None = None
    reasons: list[str] = []


@dataclass(frozen=True)
class Project:
    """A tracing project or an experiment, as it stood when it was read.

    Attributes:
        body: The project as LangSmith's API gives it.
        plan: None unless `evaluate` made it.
        revision: A count of its changes, which tells whether a cached summary still holds.
        owed: How many rows it is meant to have, if that is known.
        stopped: The failure that stopped it.
        usage: What its judges spent.
    """

    pk: int
    body: dict[str, Any]
    plan: RunPlan | None
    revision: int
    kind: Kind
    metadata: dict[str, Any]
    state: State
    owed: int | None
    stopped: Failure | None
    usage: Usage

    @property
    def id(self) -> str:
        return str(self.body["id"])

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def is_experiment(self) -> bool:
        return self.kind != "traces"

    @property
    def cluster(self) -> str | None:
        return self.plan.cluster if self.plan else None

    @property
    def sampling(self) -> Sampling | None:
        return self.plan.sampling if self.plan else None

    @property
    def first_row(self) -> int:
        return self.pk * ROWS_PER_PROJECT

    @property
    def rows(self) -> tuple[int, int]:
        """The lowest and highest pk that its rows can have."""
        return self.first_row, self.first_row + ROWS_PER_PROJECT - 1


class Projects:
    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._db = database
        self._liveness = liveness

    def create(
        self,
        body: dict[str, Any],
        *,
        plan: RunPlan | None = None,
        metadata: Mapping[str, Any] | None = None,
        owed: int | None = None,
    ) -> Project:
        """Add a project. An experiment counts as running until `end`, or this process's exit."""
        body = {"reference_dataset_id": None, **body, "id": body.get("id") or str(uuid4())}
        body["start_time"] = timestamp(body.get("start_time"))
        dataset = body["reference_dataset_id"]
        if plan:
            kind = "evaluate"
        elif dataset:
            kind = "langsmith"
        else:
            kind = "traces"
        values = {
            "id": body["id"],
            "name": body["name"],
            "dataset": dataset,
            "body": _stored(loads(dumps(body))),
            "plan": dumps(plan.model_dump()) if plan else None,
            "kind": kind,
            "metadata": _stored(metadata or {}),
            "owed": owed,
        }
        columns = ", ".join(values)
        parameters = ", ".join(f":{name}" for name in values)
        with self._db.transaction() as connection:
            try:
                connection.execute(
                    f"INSERT INTO projects ({columns}) VALUES ({parameters})", values
                )
            except sqlite3.IntegrityError:
                # run_on_dataset looks for "already exists " to explain the error.
                raise TakenError(
                    f"An experiment named {body['name']!r} already exists in the store."
                ) from None
            project = self.get(body["id"])
            return self.begin(project) if project.is_experiment else project

    def begin(self, project: Project) -> Project:
        """Mark an experiment as running. Only one run at a time may write it."""
        if not self._liveness.claim(project.pk):
            raise TakenError(f"{project.name!r} is still running. Wait for it, or end it first.")
        self._set(project, state="running", stopped=None)
        return self.get(project.id)

    def end(self, project: Project, state: State, stopped: Failure | None = None) -> None:
        try:
            self._set(project, state=state, stopped=dumps(stopped.to_dict()) if stopped else None)
        finally:
            self._liveness.release(project.pk)

    def replan(self, project: Project, plan: RunPlan) -> None:
        self._set(project, plan=dumps(plan.model_dump()))

    def amend_plan(self, project_id: str, **fields: Any) -> None:
        project = self.get(project_id)
        assert project.plan is not None
        self.replan(project, project.plan.model_copy(update=fields))

    def set_owed(self, project: Project, owed: int | None) -> None:
        self._set(project, owed=owed)

    def describe(self, project: Project, metadata: Mapping[str, Any]) -> None:
        """Add to the metadata."""
        self._set(project, metadata=_stored({**project.metadata, **metadata}))

    def _set(self, project: Project, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._db.query(
            f"UPDATE projects SET {assignments}, revision = revision + 1 WHERE pk = ?",
            [*columns.values(), project.pk],
        )

    def find(
        self,
        *,
        ids: list[str] | None = None,
        name: str | None = None,
        dataset: str | None = None,
        limit: int = -1,
    ) -> list[Project]:
        """The newest first."""
        clause, values = where({"id": ids, "name = ?": name, "dataset = ?": dataset})
        rows = self._db.query(
            f"{_SELECT} WHERE {clause} ORDER BY pk DESC LIMIT ?", [*values, limit]
        )
        return [self._project(row) for row in rows]

    def _project(self, row: tuple[Any, ...]) -> Project:
        pk, body, plan, revision, kind, metadata, state, owed, stopped, *usage = row
        if state == "running" and not self._liveness.is_claimed(pk):
            # Read again, as it may have ended well since.
            state = self._db.value("SELECT state FROM projects WHERE pk = ?", [pk])
            state = "died" if state == "running" else state
        return Project(
            pk=pk,
            body=loads(body),
            plan=RunPlan.model_validate(loads(plan)) if plan else None,
            revision=revision,
            kind=kind,
            metadata=from_bytes(metadata) if metadata else {},
            state=state,
            owed=owed,
            stopped=Failure.from_dict(loads(stopped)) if stopped else None,
            usage=Usage(*usage),
        )

    def get(self, project_id: str) -> Project:
        if found := self.find(ids=[project_id]):
            return found[0]
        raise NotFoundError(f"There is no project with the id {project_id}.")

    def named(self, name: str) -> Project:
        """The project of this name, which tracing makes on demand."""
        with self._db.transaction():
            found = self.find(name=name)
            return found[0] if found else self.create({"name": name})

    def id_named(self, name: str) -> str:
        """The id of `named`, without reading the project. Every new run asks for it."""
        found: str | None = self._db.value("SELECT id FROM projects WHERE name = ?", [name])
        return found or self.named(name).id

    def experiments(self) -> list[Project]:
        return [project for project in self.find() if project.is_experiment]

    def experiment(self, name: str) -> Project:
        found = self.find(name=name)
        if found and found[0].is_experiment:
            return found[0]
        names = ", ".join(project.name for project in self.experiments()[:10]) or "none"
        raise NotFoundError(
            f"There is no experiment {name!r} in {self._db.path.parent}. The latest are: {names}."
        )

    def update(self, project_id: str, changes: dict[str, Any]) -> Project:
        """Change the fields that LangSmith's API has. A null leaves its field as it is."""
        with self._db.transaction():
            project = self.get(project_id)
            given = {name: value for name, value in changes.items() if value is not None}
            body = project.body | given
            try:
                self._set(project, name=body["name"], body=_stored(loads(dumps(body))))
            except sqlite3.IntegrityError:
                raise TakenError(f"A project named {body['name']!r} already exists here.") from None
            return self.get(project_id)

    def delete(self, project_id: str) -> None:
        with self._db.transaction() as connection:
            project = self.get(project_id)
            for table in ("rows", "records", "app_usage", "traces", "drawn_rows"):
                connection.execute(f"DELETE FROM {table} WHERE pk BETWEEN ? AND ?", project.rows)
            of_its_metrics = "metric IN (SELECT pk FROM metrics WHERE project = ?)"
            for statement, value in (
                (f"scores WHERE {of_its_metrics}", project.pk),
                (f"score_arrays WHERE {of_its_metrics}", project.pk),
                ("record_fields WHERE project = ?", project.pk),
                ("metrics WHERE project = ?", project.pk),
                ("failure_causes WHERE project = ?", project.pk),
                ("feedback WHERE run_id IN (SELECT id FROM runs WHERE project = ?)", project.id),
                ("feedback WHERE project = ?", project.id),
                ("attachments WHERE owner IN (SELECT id FROM runs WHERE project = ?)", project.id),
                ("runs WHERE project = ?", project.id),
                ("projects WHERE pk = ?", project.pk),
            ):
                connection.execute(f"DELETE FROM {statement}", [value])
        self._liveness.release(project.pk)

    def digest(self, project: Project) -> Any:
        """What `keep_digest` was given at this revision, or None."""
        kept = self._db.value("SELECT digest FROM projects WHERE pk = ?", [project.pk])
        if not kept:
            return None
        revision, digest = loads(kept)
        return digest if revision == project.revision else None

    def keep_digest(self, project: Project, digest: Any) -> None:
        """Cache a JSON summary of the project, until its next change."""
        with suppress(sqlite3.OperationalError):  # a read-only store can still be read
            kept = dumps([project.revision, digest])
            self._db.query("UPDATE projects SET digest = ? WHERE pk = ?", [kept, project.pk])


def _stored(value: Any) -> bytes:
    return dumps(Redactor().json(encode(value)))
