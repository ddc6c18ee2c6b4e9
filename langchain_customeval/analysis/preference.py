"""Comparing two experiments by a judge's preference."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langsmith import Client

from langchain_customeval.core.evaluator import DEFAULT_CONCURRENCY
from langchain_customeval.core.row import Row
from langchain_customeval.datasets.dataset import Dataset, Example
from langchain_customeval.datasets.names import Columns
from langchain_customeval.evaluators.judges.pairwise import PairwiseEvaluator
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.reports import comparison_tables
from langchain_customeval.reports.formats import counted
from langchain_customeval.results.comparability import rewritten_examples
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.grid import numbered
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.runner.evaluate import evaluate
from langchain_customeval.stats.columns import Column, MetricSummary
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder

Outcome = tuple[str, float | None]
"""An example's id, and the candidate's score on it."""
_WIN = 1.0
_TIE = 0.5
_LOSS = 0.0


@dataclass(frozen=True)
class Preference:
    """Which of two experiments a judge prefers. It prints as a table.

    Attributes:
        win_rate: The candidate's, with a tie as half a win. Rows that either experiment has not
            run count as unscored.
        flip_rate: The share of pairs on which the judge's choice changed with the order.
        wins: On how many rows the candidate was preferred.
        ties: On how many neither was.
        losses: On how many the baseline was.
        experiment: The judge's verdict on each pair.

    Example:
        >>> from langchain_customeval import compare_pairwise
        >>> from langchain_customeval import ExactMatchEvaluator, PairwiseEvaluator, evaluate
        >>> from langchain_core.language_models import FakeListChatModel
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> undecided = PairwiseEvaluator(FakeListChatModel(responses=["[[A]]"]))
        >>> compare_pairwise(old, new, undecided).ties
        20
    """

    win_rate: MetricSummary
    flip_rate: MetricSummary
    wins: int
    ties: int
    losses: int
    experiment: Experiment

    def to_dict(self) -> dict[str, Any]:
        """Return the counts and the two rates as JSON."""
        counts = {"wins": self.wins, "ties": self.ties, "losses": self.losses}
        return {
            "experiment": self.experiment.name,
            **counts,
            "metrics": [vars(self.win_rate), vars(self.flip_rate)],
        }

    def __str__(self) -> str:
        return comparison_tables.preference(self.to_dict()).text()


def _answer(row: Row, judge: PairwiseEvaluator) -> Any:
    """None where the application failed or gave no answer."""
    if row.error is not None:
        return None
    try:
        return row.case().with_keys(judge._field_keys)._answer
    except EvaluationError as error:
        # Several fields are compared whole, and what cannot be read is refused by the judge.
        return None if error.kind is ErrorKind.MISSING_FIELD else row.outputs


def compare_pairwise(
    baseline: Source,
    candidate: Source,
    judge: PairwiseEvaluator | None = None,
    *,
    name: str | None = None,
    store: Folder = DEFAULT_FOLDER,
    cache: bool | ReplyCache = True,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
    repeats: int = 1,
    resume: bool | Literal["force"] = False,
    batch: bool | None = None,
    metadata: Mapping[str, Any] | None = None,
    cluster: str | None = None,
    progress: bool | None = None,
    trace: Client | bool = False,
    executor: Literal["local", "ray"] = "local",
    workers: int | None = None,
) -> Preference:
    """Ask a judge, in both orders, which experiment's output is better on each shared example.

    An application that failed on a row loses it. The verdicts are stored as an experiment.

    Args:
        baseline: The earlier experiment, its name in `store`, or the path that it was saved to.
        candidate: The new experiment, in the same forms.
        judge: By default, a `PairwiseEvaluator` with the default model.
        name: The name of the experiment of verdicts. By default one is made up.
        store: The folder that names are looked up in. The verdicts go in the candidate's store, or
            here if the candidate is a file.
        cache: False asks the model again. A cache object replaces the store's.
        concurrency: How many requests are in flight.
        max_cost: Stop before the requests would cost more US dollars than this.
        repeats: How often each pair is judged.
        resume: Whether to judge only what is missing in the experiment `name`, as in `evaluate`.
        batch: Whether to use the provider's batch API, as in `evaluate`.
        metadata: A dict to keep with the verdicts.
        cluster: A metadata column whose rows depend on each other, for the intervals.
        progress: Whether to show a progress bar. By default, where standard error is a terminal.
        trace: A LangSmith client to trace to, or True for the default one.
        executor: "ray" spreads the pairs over a Ray cluster.
        workers: How many Ray workers. By default, one for each of the cluster's CPUs.

    Returns:
        A `Preference`, with the candidate's win rate.

    Raises:
        InputError: If no example has an output in both, or one differs under the same id.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, PairwiseEvaluator, evaluate
        >>> from langchain_core.language_models import FakeListChatModel
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> undecided = PairwiseEvaluator(FakeListChatModel(responses=["[[A]]"]))
        >>> preference = compare_pairwise(old, new, undecided)
        >>> preference.win_rate.mean, preference.flip_rate.mean
        (0.5, 1.0)
    """
    baseline = as_experiment(baseline, store)
    candidate = as_experiment(candidate, store)
    if rewritten := rewritten_examples(baseline._grid, candidate._grid):
        raise InputError(
            f"The experiments differ in {counted(len(rewritten), 'example')} of the same id, such "
            f"as {min(rewritten)!r}. Run them on the same data."
        )
    judge = judge or PairwiseEvaluator()
    grid = candidate._grid
    units = grid.clusters(cluster) if cluster else grid.examples
    cluster_of = dict(zip(grid.examples, units, strict=True))
    examples, forfeits = _pairs(baseline, candidate, judge)
    if not examples:
        raise InputError("The two experiments have no example on which both gave an output.")
    columns = Columns(("input",), "prediction")
    data = Dataset(f"{candidate.name}-vs-{baseline.name}", examples, columns, langsmith=True)
    experiment = evaluate(
        None,
        data,
        [judge],
        name=name,
        store=store if candidate.path else candidate.store.folder,
        cache=cache,
        concurrency=concurrency,
        max_cost=max_cost,
        repeats=repeats,
        resume=resume,
        batch=batch,
        metadata=metadata,
        cluster=cluster,
        progress=progress,
        trace=trace,
        executor=executor,
        workers=workers,
    )
    [key] = judge.feedback_keys
    not_run = experiment._grid.missing + max(baseline._grid.missing, candidate._grid.missing)
    return _preference(experiment, key, forfeits, not_run, cluster_of)


def _pairs(
    baseline: Experiment, candidate: Experiment, judge: PairwiseEvaluator
) -> tuple[list[Example], list[Outcome]]:
    """The pairs to ask the judge about, and the outcomes of those that lack an answer."""
    old_answers = {(row.example, row.repeat): _answer(row, judge) for row in baseline.rows()}
    examples = []
    forfeits: list[Outcome] = []
    for row in candidate.rows():
        if (row.example, row.repeat) not in old_answers:
            continue
        old = old_answers[row.example, row.repeat]
        new = _answer(row, judge)
        if old is None:
            forfeits.append((row.example, _TIE if new is None else _WIN))
        elif new is None:
            forfeits.append((row.example, _LOSS))
        else:
            metadata = {**row.metadata, "prediction_b": old}
            examples.append(Example(row.example, row.inputs, new, row.expected, None, metadata))
    return examples, forfeits


def _preference(
    experiment: Experiment,
    key: str,
    forfeits: list[Outcome],
    not_run: int,
    cluster_of: Mapping[str, Hashable],
) -> Preference:
    judged = [(row.example, row.score(key)) for row in experiment.rows()]
    outcomes = [(example, score.score) for example, score in judged] + forfeits
    scores = [score for _, score in outcomes]
    groups = numbered((cluster_of[example] for example, _ in outcomes), {})
    wins = Column.of("win_rate", scores, groups=groups, not_run=not_run)
    flipped = [score.details.get("flipped") for _, score in judged]
    flips = Column.of("flip_rate", flipped, groups=groups[: len(judged)], higher_is_better=False)
    return Preference(
        win_rate=wins.summary(),
        flip_rate=flips.summary(),
        wins=scores.count(_WIN),
        ties=scores.count(_TIE),
        losses=scores.count(_LOSS),
        experiment=experiment,
    )
