"""The one importer from LangSmith's projects, runs and feedback to experiments and rows.

The local server keeps what it is sent as it came. A root run with an example is also a row, the
runs below it are the row's trace, and its feedback gives the row's scores and labels.
"""

from dataclasses import replace
from typing import Any

from langchain_customeval.core.feedback import from_feedback
from langchain_customeval.core.fields import OUTPUTS_MASKED
from langchain_customeval.core.label import ANY_NUMBER, YES_OR_NO, Label, LabelScale
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score, spent_on
from langchain_customeval.messages.usage import Usage
from langchain_customeval.store.database import timestamp
from langchain_customeval.store.inbox import LABEL_INFO, metadata_of, seconds, source_of
from langchain_customeval.store.projects import Project
from langchain_customeval.store.store import Store
from langchain_customeval.traces.runs import seconds_since_epoch, trace_of_runs

Json = dict[str, Any]


class Importer:
    """Each method stores what was sent, and updates the rows, in one transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def create_project(self, body: Json) -> Project:
        store = self._store
        metadata = metadata_of(body)
        examples = body.get("num_examples")
        if examples is None and (dataset := body.get("reference_dataset_id")):
            examples = store.examples.count(dataset, metadata.get("dataset_version"))
        repeats = body.get("num_repetitions") or 1
        owed = None if examples is None else examples * repeats
        return store.projects.create(body, metadata=metadata, owed=owed)

    def update_project(self, project_id: str, changes: Json) -> Project:
        projects = self._store.projects
        with self._store.database.transaction():
            project = projects.update(project_id, changes)
            projects.describe(project, metadata_of(changes))
            if project.kind == "langsmith" and _ends_experiment(changes):
                if project.body.get("num_examples") is None:  # so the whole data set was a guess
                    projects.set_owed(project, None)
                projects.end(project, "finished")
        return project

    def put_run(self, changes: Json) -> None:
        inbox = self._store.inbox
        with self._store.database.transaction():
            run = inbox.put_run(changes)
            if not run.get("parent_run_id"):
                self._put_row(run)
            elif root := inbox.ended_root(run["trace_id"]):  # a batch may bring a child late
                self._put_row(root)

    def add_feedback(self, given: Json) -> Json:
        with self._store.database.transaction():
            entry, is_new = self._store.inbox.add_feedback(given)
            if is_new and (place := self._place_of(entry["run_id"])):
                self._add_scores(*place, [entry])
                put_labels(self._store, *place, [entry])
        return entry

    def change_feedback(self, feedback_id: str, changes: Json | None) -> None:
        """Update an entry, or with None delete it."""
        store = self._store
        with store.database.transaction():
            before = store.inbox.change_feedback(feedback_id, changes)
            if place := self._place_of(before["run_id"]):
                project, number = place
                store.labels.remove(_labels(store, project, number, [before]))
                self._save(project, replace(self._row(project, number), scores={}))
                entries = store.inbox.feedback(runs=[before["run_id"]])
                self._add_scores(project, number, entries, is_counted=True)
                put_labels(self._store, project, number, entries)

    def _place_of(self, run_id: str | None) -> tuple[Project, int] | None:
        """The experiment and the number of the row that a run became."""
        if (place := self._store.results.place_of_run(run_id)) is None:
            return None
        project_id, number = place
        return self._store.projects.get(project_id), number

    def _row(self, project: Project, number: int) -> Row:
        return next(self._store.results.rows(project, [number], traces=False))

    def _put_row(self, run: Json) -> None:
        if not run.get("reference_example_id") or "session_id" not in run:
            return
        store = self._store
        if place := self._place_of(run["id"]):
            project, number = place
            row = self._row(project, number)
        else:
            project = store.projects.get(run["session_id"])
            if project.kind != "langsmith":
                return
            row = self._new_row(project, run)
        row.outputs = run.get("outputs")
        row.error = run.get("error")
        row.latency = seconds(run)
        if run.get("end_time"):
            row.take_recording(trace_of_runs(run, store.inbox.runs_of_trace(run["trace_id"])))
        row.outputs_masked = (run.get("extra") or {}).get(OUTPUTS_MASKED)
        self._save(project, row)
        feedback = store.inbox.feedback(runs=[run["id"]])
        if not place:
            self._add_scores(project, row.number, feedback)
        # A label that came before the run ended is about the output that it ended with.
        put_labels(self._store, project, row.number, feedback)

    def _new_row(self, project: Project, run: Json) -> Row:
        example_id = run["reference_example_id"]
        metadata = metadata_of(run)
        version = metadata.get("example_version") or metadata.get("dataset_version")
        example = self._store.examples.last_known(example_id, version) or {}
        number, repeat = self._store.results.next_place(project, example_id)
        return Row(
            number,
            example_id,
            repeat,
            inputs=example.get("inputs") or run.get("inputs"),
            expected=example.get("outputs"),
            metadata=example.get("metadata") or {},
            app_ran=True,
            time=seconds_since_epoch(run["start_time"]),
            run_id=run["id"],
        )

    def _metrics(self, project: Project) -> dict[str, Metric]:
        return {metric.key: metric for metric in self._store.results.metrics(project)}

    def _save(self, project: Project, row: Row) -> None:
        results = self._store.results
        results.save(project, [row], lambda name: self._metrics(project)[name], Usage())

    def _add_scores(
        self, project: Project, number: int, feedback: list[Json], *, is_counted: bool = False
    ) -> None:
        """`is_counted` says that what the judges cost is already in the experiment's usage."""
        if not any(map(is_score, feedback)):
            return
        metrics = self._metrics(project)
        scores = named_scores(feedback, metrics, self._store.results.scored_names(project, number))
        spent = Usage() if is_counted else spent_on(scores)
        self._store.results.add_scores(project, number, scores, metrics.__getitem__, spent)


def _ends_experiment(changes: Json) -> bool:
    """Whether this update of a project is a runner's last.

    `run_on_dataset` ends with a time, `langsmith.evaluate` by naming the splits, and the SDK's
    pytest plugin by naming itself.
    """
    metadata = metadata_of(changes)
    return (
        bool(changes.get("end_time")) or "dataset_splits" in metadata or "__ls_runner" in metadata
    )


def is_score(feedback: Json) -> bool:
    """Whether an evaluator gave it, and not a person."""
    return source_of(feedback) == "model" and not _is_comparative(feedback)


def named_scores(feedback: list[Json], metrics: dict[str, Metric], used: set[str]) -> list[Score]:
    """A row's scores. `metrics`, and `used` with the names that the row has, gain the new ones."""
    scores = []
    for entry in filter(is_score, feedback):
        for metric, score in from_feedback(entry):
            name = _free_name(metric, metrics, used)
            metrics.setdefault(name, metric)
            used.add(name)
            scores.append(replace(score, key=name))
    return scores


def is_from_a_person(feedback: Json) -> bool:
    return source_of(feedback) != "model" and not _is_comparative(feedback)


def put_labels(store: Store, project: Project, number: int, feedback: list[Json]) -> None:
    """Store the scores that people gave as labels of the row."""
    for label in _labels(store, project, number, feedback):
        store.labels.add([label])


def _labels(store: Store, project: Project, number: int, feedback: list[Json]) -> list[Label]:
    given = [one for one in feedback if is_from_a_person(one) and one.get("score") is not None]
    if not given:
        return []
    [row] = store.results.rows(project, [number])
    metrics = {metric.key: metric for metric in store.results.metrics(project)}
    labels = []
    for entry in given:
        scale, value = _on_scale(entry, metrics.get(entry["key"]) or Metric(entry["key"]))
        label = store.results.new_label(
            project,
            row,
            entry["key"],
            value,
            author=author_of(entry),
            time=timestamp(entry.get("modified_at")),
            comment=entry.get("comment"),
            scale=str(scale),
            sample=_label_info(entry).get("sample"),
        )
        labels.append(label)
    return labels


def _source_info(feedback: Json) -> Json:
    return (feedback.get("feedback_source") or {}).get("metadata") or {}


def _label_info(feedback: Json) -> Json:
    """What `label_feedback` wrote, where the entry is the copy of a stored label."""
    return _source_info(feedback).get(LABEL_INFO) or {}


def author_of(feedback: Json) -> str | None:
    source = feedback.get("feedback_source") or {}
    name = (
        _label_info(feedback).get("author")
        or _source_info(feedback).get("author")
        or source.get("user_name")
        or source.get("user_id")
    )
    return str(name) if name else None


def _on_scale(feedback: Json, metric: Metric) -> tuple[LabelScale, float]:
    """The scale that the entry declares, if its score is on it, and the label's value."""
    config = feedback.get("feedback_config") or {}
    low = config.get("min")
    high = config.get("max")
    scale = ANY_NUMBER
    value = float(feedback["score"])
    if isinstance(feedback["score"], bool):
        scale = YES_OR_NO
    elif stored := _label_info(feedback).get("scale"):
        scale = LabelScale.parse(stored)
    elif low is not None and high is not None and low < high:
        scale = LabelScale.given_for(metric, low, high)
        value = scale.value_of(value)
    return (scale, value) if scale.holds(value) else (ANY_NUMBER, float(feedback["score"]))


def _is_comparative(feedback: Json) -> bool:
    """Such a score ranks a run against another, and says nothing of it alone."""
    return bool(feedback.get("comparative_experiment_id"))


def _free_name(metric: Metric, taken: dict[str, Metric], used: set[str]) -> str:
    """The key, or "key (2)" where another evaluator has it: neither overwrites the other."""
    name = metric.key
    count = 1
    while name in used or taken.get(name, metric).spec != metric.spec:
        count += 1
        name = f"{metric.key} ({count})"
    return name
