"""One row of an experiment: what went in, what came out and how it scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import NO_KEYS, FieldKeys, split_failure
from langchain_customeval.core.label import Label
from langchain_customeval.core.score import Score
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure
from langchain_customeval.messages.text import display_text
from langchain_customeval.messages.usage import AppUsage, Tokens
from langchain_customeval.traces.evidence import with_returned_trace
from langchain_customeval.traces.proof import PAUSED, is_paused, may_lack_a_model
from langchain_customeval.traces.trace import Trace

RECORD_FIELDS = (
    "inputs",
    "outputs",
    "expected",
    "context",
    "metadata",
    "error",
    "traceback",
    "data_prediction",
    "simulator_usage",
    "failure",
    "outputs_masked",
    "data_masked",
    "replay",
    "replies",
)
"""The fields that are stored together, as one record."""
_NOTHING_TO_SHOW = (ErrorKind.NO_OUTPUT, ErrorKind.MISSING_FIELD, ErrorKind.NO_EVIDENCE)
NOT_EVALUATED = Failure(ErrorKind.NOT_EVALUATED, "No evaluator gave this row a result.")


@dataclass(slots=True)
class Row:
    """One repeat of one example.

    Attributes:
        number: Its place in the experiment, from 0.
        example: The example's identity, by which two experiments are paired.
        repeat: Which repeat of the example it is, from 0.
        inputs: What the application was given.
        outputs: What it returned, or the data's prediction.
        expected: The example's reference outputs.
        context: The context that came with the data.
        metadata: The example's other columns.
        error: What the application raised, if it did.
        data_prediction: The data's own prediction, where an application ran in its place. A
            column of labels is about that one.
        latency: The seconds that the application took.
        usage: The application's tokens, by model.
        app_usage: Its requests, tokens and cost in all. None where no model call was seen.
        simulator_usage: The fields of a `Usage`, for the row's simulated user.
        app_ran: Whether the outputs are an application's, and not a column of the data.
        recording: The steps that were recorded, perhaps none. Read `trace`.
        time: When the row was started, in seconds since the epoch.
        run_id: The application's run in LangSmith, where there is one.
        scores: The results, by feedback key.
        labels: The value of the label that counts, by feedback key.
        failure: Why it could not be finished, where that is no crash: its set-up or its simulated
            user failed, or its graph is paused.
        outputs_masked: True if a key in the outputs was masked when they were stored.
        data_masked: The same of the reference, the context and the metadata.
        all_labels: Each person's `Label` for each key.
        replay: The fields of a `ReplaySummary`, where the run had `replay=`.
        replies: Those of its judges and its simulated user, by cache key, for a later `replay=`.
        traceback: Where the `error` was raised, if `evaluate` ran the application.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": "Lima", "reference": "Lima"}]
        >>> [row] = evaluate(None, data, [ExactMatchEvaluator()]).rows()
        >>> row.texts()["prediction"], row.score("exact_match").score
        ('Lima', 1.0)
    """

    number: int
    example: str
    repeat: int = 0
    inputs: Any = None
    outputs: Any = None
    expected: Any = None
    context: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    latency: float | None = None
    usage: Mapping[str, Tokens] | None = None
    app_usage: AppUsage | None = None
    app_ran: bool = False
    recording: Trace | None = None
    time: float | None = None
    run_id: str | None = None
    data_prediction: Any = None
    simulator_usage: dict[str, Any] | None = None
    scores: dict[str, Score] = field(default_factory=dict)
    labels: Mapping[str, float] = field(default_factory=dict)
    failure: Failure | None = None
    outputs_masked: bool | None = None
    data_masked: bool | None = None
    all_labels: Sequence[Label] = ()
    replay: dict[str, Any] | None = None
    replies: dict[str, dict[str, Any]] | None = field(default=None, repr=False, compare=False)
    traceback: str | None = None

    def record(self, encode: Callable[[Any], Any]) -> dict[str, Any]:
        """The `RECORD_FIELDS` that are not None, each as `encode` gives it."""
        record = {}
        for name in RECORD_FIELDS:
            value = getattr(self, name)
            if value is not None:
                record[name] = value.to_dict() if name == "failure" else encode(value)
        return record

    @classmethod
    def from_record(cls, number: int, example: str, repeat: int, record: dict[str, Any]) -> "Row":
        """Make a row from the decoded fields of `record`."""
        row = cls(number, example, repeat, **record)
        if "failure" in record:
            row.failure = Failure.from_dict(record["failure"])
        else:  # Format 3 has it among the outputs.
            row.outputs, row.failure = split_failure(row.outputs)
        return row

    def case(self) -> Case:
        """The row as an evaluator sees it."""
        return Case(
            inputs=self.inputs,
            outputs=self.outputs,
            expected=self.expected,
            given_context=self.context,
            metadata=self.metadata,
            error=self.error,
            latency=self.latency,
            repeat=self.repeat,
            _app_ran=self.app_ran,
            _recording=self.recording,
            _recorded_usage=self.app_usage,
            _failure=self.failure,
            _outputs_masked=bool(self.outputs_masked),
            _data_masked=bool(self.data_masked),
            _example_id=self.example,
        )

    @property
    def trace(self) -> Trace | None:
        """What the application did, as recorded or as its messages show. None for no evidence."""
        try:
            return self.case().trace
        except (EvaluationError, RecursionError):  # messages that cannot be read
            return self.recording if self.recording and self.recording.steps else None

    def take_recording(self, recording: Trace) -> None:
        """Keep the application's steps, with any that it returned, and what its models used."""
        self.app_ran = True
        self.recording = recording
        self.app_usage = None
        self.usage = None
        self.failure = None
        self.outputs_masked = None
        self.replay = None
        outputs = self.outputs if isinstance(self.outputs, dict) else {}
        if not recording.steps and len(outputs) == 1 and isinstance(outputs.get("output"), str):
            return  # Nothing more can show in it, so save reading the case.
        self.recording, self.outputs = with_returned_trace(recording, self.outputs)
        self.outputs, self.failure = split_failure(self.outputs)
        if self.failure is None and self.error is None and is_paused(recording):
            self.failure = PAUSED
        if (trace := self.trace) is None:
            return
        self.app_usage = trace.usage()
        if self.app_usage and may_lack_a_model(trace, self.app_usage):
            self.app_usage.unreported += 1
            self.app_usage.requests += 1
        self.usage = trace.tokens_by_model() or None

    def score(self, key: str) -> Score:
        """The result for a key. One that a runner never gave is unscored."""
        if key in self.scores:
            return self.scores[key]
        if self.error:
            return Score.unscored(key, Failure(ErrorKind.APPLICATION_ERROR, self.error))
        return Score.unscored(key, NOT_EVALUATED)

    def texts(self, keys: FieldKeys = NO_KEYS) -> dict[str, Any]:
        """`input`, `prediction`, `reference` and `context` to show. Several fields show as JSON.

        Args:
            keys: The fields to read, such as a metric's `field_keys`.
        """
        case = self.case()
        case._keys = keys
        # What was masked can be shown, if not graded.
        case._outputs_masked = False
        case._data_masked = False
        records = {"input": self.inputs, "prediction": self.outputs, "reference": self.expected}
        texts = {}
        for name in (*records, "context"):
            try:
                texts[name] = getattr(case, name)
            except EvaluationError as error:
                is_there = error.kind not in _NOTHING_TO_SHOW
                texts[name] = display_text(records[name]) if is_there and name in records else None
        return texts
