"""Uploading a local experiment to LangSmith. Every id is derived, so nothing is sent twice."""

import hashlib
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID, uuid5

from langsmith import Client
from langsmith.schemas import Feedback, TracerSession
from langsmith.utils import LangSmithNotFoundError

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.loops import map_bounded, run_sync
from langchain_customeval._support.records import as_record
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.feedback import INFO_KEY, to_feedback
from langchain_customeval.core.masking import Masking, example_as_run, hides_inputs, hides_texts
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.failures import InputError
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.smith.push_dataset import push_dataset
from langchain_customeval.smith.queries import IDS_IN_A_URL, feedback_by_run, run_pages, source_info
from langchain_customeval.smith.retrying import with_retries
from langchain_customeval.smith.sending import delete_feedback, post_feedback, post_runs, send
from langchain_customeval.smith.trees import RunTrees

Json = dict[str, Any]
_MARK = "Uploaded by langchain_customeval."
_CONCURRENCY = 8
_HALF_DAY = timedelta(hours=12)


@dataclass
class Pushed:
    """Where `push` put an experiment, and how much that call added.

    Attributes:
        url: Its address in LangSmith.
        examples: How many examples were added.
        runs: How many rows were added.
        feedback: How many scores and labels were added.

    Example:
        >>> from langchain_customeval import LocalClient, evaluate, is_empty
        >>> experiment = evaluate(None, [{"input": "Hi", "prediction": "Hello."}], [is_empty])
        >>> with LocalClient("remote") as client:  # in place of hosted LangSmith
        ...     first = push(experiment, client)
        ...     second = push(experiment, client)
        >>> first.feedback, second.feedback
        (1, 0)
    """

    url: str | None = None
    examples: int = 0
    runs: int = 0
    feedback: int = 0


def push(
    experiment: Experiment | Dataset,
    client: Client | None = None,
    *,
    name: str | None = None,
    extend_trace_retention: bool = False,
) -> Pushed:
    """Upload an experiment to LangSmith, with its data set, runs, feedback, labels and traces.

    What the client was told to hide is not sent. Calling it again, also after an interruption, adds
    what is missing and replaces feedback that changed, but changes no run. Labels become feedback
    named `<key>.label`. Runs get the time of the push, as LangSmith is reported to reject runs that
    are more than a day old.

    Args:
        experiment: The experiment. Or a `Dataset`, whose examples are added or updated, and never
            deleted.
        client: The LangSmith client. By default, one made from the environment.
        name: Its name in LangSmith, where its own is taken there.
        extend_trace_retention: Whether the feedback makes LangSmith keep the scored traces longer,
            which it bills.

    Returns:
        Its `url`, and how many `examples`, `runs` and `feedback` entries this call added.

    Raises:
        InputError: If LangSmith has another project of that name, or other data sets of the names
            that it would use.

    Example:
        >>> from langchain_customeval import LocalClient, evaluate, is_empty
        >>> experiment = evaluate(None, [{"input": "Hi", "prediction": "Hello."}], [is_empty])
        >>> with LocalClient("remote") as client:  # in place of hosted LangSmith
        ...     push(experiment, client).runs
        1
    """
    client = client or Client()
    if isinstance(experiment, Dataset):
        url, examples = push_dataset(experiment, client, name or experiment.name)
        return Pushed(url, examples)
    upload = _Upload(experiment, client, name, extend_trace_retention)
    for start in range(0, len(upload.numbers), IDS_IN_A_URL):
        upload.send_rows(upload.numbers[start : start + IDS_IN_A_URL])
    return upload.pushed


@dataclass
class _Outgoing:
    """A row on its way. Its runs and its example are not masked yet."""

    row: Row
    runs: list[Json]
    example: Json
    masking: Masking

    @property
    def root(self) -> Json:
        return self.runs[0]

    def masked(self, tree: list[Json]) -> list[Json]:
        return [self.masking.stored_run(run) for run in tree]


class _Upload:
    """One call of `push`. Making it finds or creates the project and its data set."""

    def __init__(
        self, experiment: Experiment, client: Client, name: str | None, extend_trace_retention: bool
    ) -> None:
        self.store = experiment.store
        self.client = client
        self.extend_trace_retention = extend_trace_retention
        self.project = self.store.projects.get(experiment.id)
        self.metrics = {metric.key: metric for metric in self.store.results.metrics(self.project)}
        self.numbers, examples, _ = self.store.results.heads(self.project)
        first_example = examples[0] if examples else ""
        self.remote = with_retries(
            self._find_or_create_project, name or self.project.name, first_example
        )
        self.dataset_id = UUID(str(self.remote.reference_dataset_id))
        dataset = with_retries(client.read_dataset, dataset_id=self.dataset_id)
        self.owns_dataset = dataset.description == _MARK
        self.began = self.remote.start_time.replace(tzinfo=self.remote.start_time.tzinfo or UTC)
        self.trees = RunTrees(self.store, self.remote.id, _time_for_runs(self.began))
        self.pushed = Pushed(self.remote.url)

    def _find_or_create_project(self, name: str, first_example: str) -> TracerSession:
        """The project in LangSmith. Its metadata is our id alone, and none of the user's."""
        try:
            remote: TracerSession | None = self.client.read_project(project_name=name)
        except LangSmithNotFoundError:
            remote = None
        if remote is None:
            remote = self.client.create_project(
                name,
                reference_dataset_id=self._find_or_create_dataset(first_example),
                metadata={INFO_KEY: self.project.id},
            )
        if remote.metadata.get(INFO_KEY) != self.project.id:
            raise InputError(
                f"LangSmith already has another project named {name!r}. "
                f"Choose one with {argument('name')}."
            )
        return remote

    def _find_or_create_dataset(self, first_example: str) -> UUID:
        """The data set that the examples came from, or else one of ours. Never a stranger's."""
        client = self.client
        try:
            return UUID(str(client.read_example(UUID(first_example)).dataset_id))
        except (ValueError, LangSmithNotFoundError):
            wanted = self._local_dataset_name()
        if hides_texts(self.client):  # Its examples would spoil a data set that is run again.
            wanted += " (masked)"
        for name in (wanted, f"{wanted} (customeval)"):
            if not client.has_dataset(dataset_name=name):
                return client.create_dataset(name, description=_MARK).id
            if (found := client.read_dataset(dataset_name=name)).description == _MARK:
                return UUID(str(found.id))
        raise InputError(f"LangSmith already has other data sets named {wanted!r} and {name!r}.")

    def _local_dataset_name(self) -> str:
        if stored := self.store.datasets.find(ids=[self.project.body["reference_dataset_id"]]):
            return str(stored[0]["name"])
        return self.project.plan.dataset if self.project.plan else "data"

    def send_rows(self, numbers: list[int]) -> None:
        rows = list(map(self._outgoing, self.store.results.rows(self.project, numbers)))
        run_ids = [outgoing.root["id"] for outgoing in rows]
        present = self._start_times(run_ids)
        new = [outgoing for outgoing in rows if outgoing.root["id"] not in present]
        for outgoing, example_id in zip(new, self._examples(new), strict=True):
            outgoing.root["reference_example_id"] = example_id
        post_runs(self.client, (outgoing.masked(outgoing.runs) for outgoing in new))
        self.pushed.runs += len(new)
        existing = feedback_by_run(self.client, run_ids)

        async def feedback(outgoing: _Outgoing) -> int:
            run_id = outgoing.root["id"]
            started = present.get(run_id) or outgoing.root["start_time"]
            return await in_thread(self._feedback, outgoing, existing[run_id], started)

        self.pushed.feedback += sum(run_sync(map_bounded(feedback, rows, _CONCURRENCY)))

    def _outgoing(self, row: Row) -> _Outgoing:
        example = example_as_run(
            as_record(row.inputs, "input"),
            as_record(row.expected, "output") if row.expected else row.expected,
            dict(row.metadata),
        )
        # The data's context is shown with the outputs, but the application got it as an input.
        context = None if hides_inputs(self.client) else row.context
        runs = self.trees.of_application(row, context)
        return _Outgoing(row, runs, example, Masking(self.client, [*runs, example]))

    def _examples(self, rows: list[_Outgoing]) -> list[UUID]:
        if not self.owns_dataset:
            return [UUID(outgoing.row.example) for outgoing in rows]
        examples = list(map(self._example, rows))
        if examples:
            self.pushed.examples += with_retries(self._add_examples, examples)
        return [example["id"] for example in examples]

    def _example(self, outgoing: _Outgoing) -> Json:
        masked = outgoing.masking.stored_run(outgoing.example)
        # Experiments on the same examples share them, so LangSmith can compare the two. A masked
        # example is another one, or it would stand in for the whole one in a later push.
        content = (
            [outgoing.row.inputs, outgoing.row.expected] if masked == outgoing.example else [masked]
        )
        return {
            "id": uuid5(self.dataset_id, _digest(outgoing.row.example, *loads(dumps(content)))),
            "inputs": masked["inputs"],
            "reference_outputs": masked["outputs"],
            "metadata": masked["extra"].get("metadata"),
        }

    def _add_examples(self, examples: list[Json]) -> int:
        new = {example["id"]: example for example in examples}
        for found in self.client.list_examples(dataset_id=self.dataset_id, example_ids=list(new)):
            new.pop(found.id, None)
        if new:
            self.client.create_examples(dataset_id=self.dataset_id, examples=list(new.values()))
        return len(new)

    def _start_times(self, run_ids: list[UUID]) -> dict[UUID, datetime]:
        pages = run_pages(
            self.client,
            self.remote.id,
            self.began - _HALF_DAY,
            datetime.now(UTC) + _HALF_DAY,
            ids=list(map(str, run_ids)),
            selects=["ID", "START_TIME"],
        )
        return {UUID(str(run.id)): run.start_time for page in pages for run in page}

    def _feedback(self, outgoing: _Outgoing, existing: list[Feedback], started: datetime) -> int:
        """Bring a row's scores and labels up to date, and count those that were added."""
        scores = self._scores_by_id(outgoing)
        labels = _labels_by_id(outgoing)
        for entry in existing:
            if entry.id in scores or entry.id in labels:
                scores.pop(entry.id, None)
                labels.pop(entry.id, None)
            elif source_info(entry).get("pushed"):  # resumed or labelled again since the last push
                delete_feedback(self.client, entry.id)
        address = {
            "run_id": outgoing.root["id"],
            "session_id": self.remote.id,
            "start_time": started,
            "extend_trace_retention": self.extend_trace_retention,
        }
        self._post_scores(outgoing, scores, address)
        self._post_labels(labels, address)
        return len(scores) + len(labels)

    def _scores_by_id(self, outgoing: _Outgoing) -> dict[UUID, Score]:
        """The id of a feedback entry changes with the score, so an outdated one is recognised."""
        scores = {}
        for key in self.metrics:
            score = outgoing.row.score(key)
            if score.applicable or score.label is not None:
                error = asdict(score.error) if score.error else None
                scores[uuid5(outgoing.root["id"], _digest(score.key, score.score, error))] = score
        return scores

    def _post_scores(self, outgoing: _Outgoing, scores: dict[UUID, Score], address: Json) -> None:
        traces = self._post_judges(outgoing, list(scores.values()))
        for feedback_id, score in scores.items():
            trace = traces.get(score.key)
            [result] = to_feedback([replace(score, trace_id=None)], self.metrics, trace)
            result.evaluator_info["pushed"] = True
            send(self.client, [result], outgoing.masking, feedback_id=feedback_id, **address)

    def _post_labels(self, labels: dict[UUID, tuple[str, float]], address: Json) -> None:
        for feedback_id, (key, label) in labels.items():
            post_feedback(
                self.client,
                key=f"{key}.label",
                score=label,
                feedback_id=feedback_id,
                source_info={"pushed": True},
                **address,
            )

    def _post_judges(self, outgoing: _Outgoing, scores: list[Score]) -> dict[str, UUID]:
        """Send the judges' traces, and give the id of each by its feedback key."""
        if not scores or outgoing.masking.withholds_judges:
            return {}
        judged = self.trees.of_judges(outgoing.row, scores)
        distinct = {tree[0]["id"]: tree for tree in judged.values()}  # keys may share a trace
        post_runs(self.client, map(outgoing.masked, distinct.values()))
        return {key: tree[0]["id"] for key, tree in judged.items()}


def _time_for_runs(began: datetime) -> datetime:
    """A recent start time that moves on only every half day since the project began.

    LangSmith refuses a run over 24 hours old, and one that is sent twice must keep its time.
    """
    half_days = max(0, (datetime.now(UTC) - began) // _HALF_DAY)
    return began + half_days * _HALF_DAY


def _labels_by_id(outgoing: _Outgoing) -> dict[UUID, tuple[str, float]]:
    return {
        uuid5(outgoing.root["id"], _digest("label", key, label)): (key, label)
        for key, label in outgoing.row.labels.items()
    }


def _digest(*parts: Any) -> str:
    """Ids in LangSmith are made from this, so a change here would upload everything again."""
    return hashlib.sha256(ascii(_in_order(parts)).encode()).hexdigest()[:16]


def _in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return [[name, _in_order(value[name])] for name in sorted(value)]
    return [_in_order(item) for item in value] if isinstance(value, list | tuple) else value
