"""One row of an experiment: what went in, what came out and how it scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval.core.case import Case
from langchain_customeval.core.failure import ErrorKind, EvaluationError, Failure
from langchain_customeval.core.score import Score
from langchain_customeval.core.text import as_text

NOT_EVALUATED = Failure(ErrorKind.NOT_EVALUATED, "No evaluator gave this row a result.")


@dataclass(slots=True)
class Row:
    """One repeat of one example.

    Attributes:
        number: Its place in the experiment, from 0.
        example: The example's identity, by which two experiments are paired.
        run_id: The application's trace, where there is one.
        labels: People's verdicts, by feedback key.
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
    usage: Mapping[str, Any] | None = None
    run_id: str | None = None
    scores: dict[str, Score] = field(default_factory=dict)
    labels: Mapping[str, float] = field(default_factory=dict)

    def case(self) -> Case:
        return Case(
            self.inputs,
            self.outputs,
            self.expected,
            self.context,
            self.metadata,
            self.error,
            self.latency,
            self.usage,
            self.repeat,
        )

    def score(self, key: str) -> Score:
        """The result for a key. One that a runner never gave is unscored."""
        if key in self.scores:
            return self.scores[key]
        crash = self.error and Failure(ErrorKind.APPLICATION_ERROR, self.error)
        return Score.unscored(key, crash or NOT_EVALUATED)

    def texts(self) -> dict[str, Any]:
        """`input`, `prediction`, `reference` and `context` to show. Several fields show as JSON."""
        case, texts = self.case(), {}
        records = {"input": self.inputs, "prediction": self.outputs, "reference": self.expected}
        for name in (*records, "context"):
            try:
                texts[name] = getattr(case, name)
            except EvaluationError as error:
                several = error.kind is ErrorKind.AMBIGUOUS_FIELD
                texts[name] = as_text(records[name]) if several else None
        return texts
