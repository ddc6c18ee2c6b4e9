"""The small results that an experiment gives."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from langchain_customeval.reports import pages, tables
from langchain_customeval.reports.table import Table
from langchain_customeval.stats.columns import Column, MetricSummary
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.thresholds import ThresholdResult
from langchain_customeval.stats.verdicts import Verdict


class Summary(dict[str, MetricSummary]):
    """Each metric's `MetricSummary`, by feedback key. It prints as a table.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> {key: metric.mean for key, metric in experiment.summary().items()}
        {'exact_match': 0.5}
    """

    reliability: Sequence[Mapping[str, Any]] = ()
    """For a run with repeats: pass@k, pass^k and the flaky examples of each pass rate."""

    def _tables(self) -> list[Table]:
        return [tables.metrics(self.to_list()), *tables.reliability(self.reliability)]

    def to_list(self) -> list[dict[str, Any]]:
        """Return each metric's summary as a dict."""
        return [asdict(metric) for metric in self.values()]

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return pages.fragment(self._tables())


class Summaries(dict[Any, Summary]):
    """A `Summary` for each value of a column, or each tuple of several's. It prints as one table.

    Args:
        by: The metadata columns.
        columns: Each metric on all rows.
        rows: For each combination of values, the positions of its rows.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": "a", "reference": one, "topic": one} for one in "ab"]
        >>> evaluate(None, data, [ExactMatchEvaluator()]).summary("topic")["b"]["exact_match"].mean
        0.0
    """

    def __init__(
        self, by: Sequence[str], columns: Sequence[Column], rows: Mapping[tuple[str, ...], Integers]
    ) -> None:
        self._by = list(by)
        self._sizes = {values: len(positions) for values, positions in rows.items()}
        for values, positions in rows.items():
            summary = Summary({column.key: column.where(positions).summary() for column in columns})
            self[values[0] if len(by) == 1 else values] = summary

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON, with each slice's `values`, `rows` and `metrics`."""
        slices = [
            {"values": list(values), "rows": size, "metrics": summary.to_list()}
            for (values, size), summary in zip(self._sizes.items(), self.values(), strict=True)
        ]
        return {"by": self._by, "slices": slices}

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in tables.slices(self.to_dict()))

    def _repr_html_(self) -> str:
        return pages.fragment(tables.slices(self.to_dict()))


@dataclass(frozen=True)
class Latency:
    """The application's seconds for a row.

    Attributes:
        median: The median.
        p95: The 95th percentile.

    Example:
        >>> from langchain_customeval import evaluate, is_empty
        >>> latency = evaluate(lambda row: "Hello.", [{"input": "Hi"}], [is_empty]).latency
        >>> latency.median <= latency.p95
        True
    """

    median: float
    p95: float


@dataclass
class ReplaySummary:
    """What `replay=` did with the application's model requests.

    Attributes:
        replayed: How many got the baseline's reply.
        sent: How many went to the model.
        unreplayable: How many of those sent could not have been replayed even if unchanged, such
            as streams.
        tokens_saved: The input and output tokens of the replayed ones.
        cost_saved: What those had cost in US dollars. None if not known.
        seconds_saved: How long the baseline's rows had waited for them, in all.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import evaluate, is_empty
        >>> model, data = FakeListChatModel(responses=["Hello."]), [{"input": "Hi"}]
        >>> baseline = evaluate(model, data, [is_empty])
        >>> summary = evaluate(model, data, [is_empty], replay=baseline).replay
        >>> summary.replayed, summary.sent
        (1, 0)
    """

    replayed: int = 0
    sent: int = 0
    unreplayable: int = 0
    tokens_saved: int = 0
    cost_saved: float | None = 0.0
    seconds_saved: float = 0.0


@dataclass(frozen=True)
class EarlyStop:
    """Why a run needed no more rows.

    Attributes:
        reason: What was settled.
        rows_used: How many rows were run.
        rows_saved: How many were not needed.
        cost_saved: US dollars, had the other rows cost as much as those used. None if not known.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"id": n, "prediction": "Quito", "reference": "Lima"} for n in range(200)]
        >>> gate = {"stop_early": True, "thresholds": {"exact_match": 0.9}}
        >>> evaluate(None, data, [ExactMatchEvaluator()], **gate).early_stop.reason
        'It was settled as a fail.'
    """

    reason: str
    rows_used: int
    rows_saved: int
    cost_saved: float | None


@dataclass(frozen=True)
class Gate:
    """An experiment's means against their thresholds. It prints as a table.

    Attributes:
        verdict: "pass", "fail" or "inconclusive": the worst of the thresholds' verdicts.
        thresholds: The result for each.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> experiment.check({"exact_match": 0.9}).verdict
        'fail'
    """

    verdict: Verdict
    thresholds: list[ThresholdResult]

    def __str__(self) -> str:
        return tables.gate(asdict(self)).text()


@dataclass(frozen=True)
class RunCheck:
    """Whether the application ran and every metric was measured, whatever the scores.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        reasons: Why it is not a pass.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> experiment.check_run(has_thresholds=False)
        RunCheck(verdict='pass', reasons=[])
    """

    verdict: Verdict
    reasons: list[str]
