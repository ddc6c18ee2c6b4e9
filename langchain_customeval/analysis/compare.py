"""Comparing two experiments, example by example."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

import numpy as np

from langchain_customeval.analysis.setups import compare_setups
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.reports import comparison_tables, pages
from langchain_customeval.reports.changed import LISTS, ChangedExample, Repeats
from langchain_customeval.results import export
from langchain_customeval.results.changes import Changes, check_margin, find_changes
from langchain_customeval.results.experiment import Experiment, Selection
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.results.overview import lines_of, shown_metrics
from langchain_customeval.results.slices import By
from langchain_customeval.results.thresholds import metric_key
from langchain_customeval.stats.columns import UNSCORED
from langchain_customeval.stats.gates import Change
from langchain_customeval.stats.intervals import Integers
from langchain_customeval.stats.pairing import Pairing, Side
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, Verdict
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder

_REPORT_ROWS = 200
_LISTS_OF_EXAMPLES = ("worse", "better", "newly_breached", "broke", "flaky")


@dataclass(frozen=True)
class Comparison:
    """Whether a candidate is worse than its baseline. It prints as tables.

    Attributes:
        baseline: The earlier experiment.
        candidate: The new one.
        margin: The drop that was tolerated.
        verdict: "pass", "fail" or "inconclusive": the worst of the metrics' verdicts.
        metrics: Each metric's `Change`, by feedback key.
        notes: How the data sets or the evaluators differ.
        flaws: The notes that keep it from passing, whatever the scores.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, compare, evaluate
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> [(before, after)] = compare(old, new).regressions("exact_match", 1)
        >>> before.texts()["prediction"], after.texts()["prediction"]
        ('q0', 'No idea.')
    """

    baseline: Experiment
    candidate: Experiment
    margin: float
    verdict: Verdict
    metrics: dict[str, Change]
    notes: list[str]
    flaws: list[str]
    _pairing: Pairing = field(repr=False)
    _grids: tuple[Grid, Grid] = field(repr=False)

    def changed_examples(self, key: str, examples: list[int]) -> Iterator[ChangedExample]:
        """Some of the examples in a `Change`'s `worse` and `better`, with all their repeats."""
        old, new = self._grids
        better = set(self.metrics[key].better if key in self.metrics else ())
        key = metric_key(key, new.metrics)  # A precision is that of some metric's rows.
        before = _repeats(self.baseline, old, key, self._pairing.baseline, examples)
        after = _repeats(self.candidate, new, key, self._pairing.candidate, examples)
        for example, was, now in zip(examples, before, after, strict=True):
            assert now is not None
            yield ChangedExample(was, now, is_better=example in better)

    def _lists(self, key: str) -> dict[str, list[int]]:
        """For a metric of the candidate, the examples in each of the `LISTS` that has any.

        An example is only in the first one that it belongs in.
        """
        old, new = self._grids
        change = self.metrics.get(key) or Change(key, None, "")
        count = len(self._pairing.expected)
        after = Side(new.column(key), self._pairing.candidate, count)
        lacks_score = after.count(after.column.status >= UNSCORED) > 0
        found = {"breach": change.newly_breached, "worse": change.worse, "better": change.better}
        if key in old.metrics:
            before = Side(old.column(key), self._pairing.baseline, count)
            lacks_score |= (before.count(before.column.status == UNSCORED) > 0) & after.has_example
            was, now = before.labels(), after.labels()
            found["relabelled"] = [one for one in now if was.get(one, now[one]) != now[one]]
        else:
            found["breach"] = np.flatnonzero(after.count(after.column.breached)).tolist()
        found["unscored"] = np.flatnonzero(lacks_score).tolist()
        lists = {}
        is_listed = np.zeros(count, dtype=bool)
        for kind in LISTS:
            examples = np.array(found.get(kind, []), dtype=int)
            if own := examples[~is_listed[examples]].tolist():
                lists[kind] = own
            is_listed[examples] = True
        return lists

    def regressions(self, key: str, count: int | None = None) -> list[tuple[Row, Row]]:
        """The (baseline, candidate) rows that got worse, the largest drop first.

        Of an example's repeats, they are the baseline's best and the candidate's worst.
        """
        changed = self.changed_examples(key, self.metrics[key].worse[:count])
        return [(example.old, example.new) for example in changed if example.old]

    def to_dict(self, regressions: int | None = 5) -> dict[str, Any]:
        """The comparison as JSON, with up to `regressions` examples of each metric."""
        old, new = self._grids
        return {
            "verdict": self.verdict,
            "baseline": self.baseline.name,
            "candidate": self.candidate.name,
            "margin": self.margin,
            "notes": self.notes,
            "flaws": self.flaws,
            "rows": {"baseline": len(old.numbers), "candidate": len(new.numbers)},
            "crashed": {"baseline": old.crash_count, "candidate": new.crash_count},
            "metrics": [_with_counts(change) for change in self.metrics.values()],
            "regressions": [
                _regression(example, new.metrics[key]) | {"kind": kind}
                for key, change in self.metrics.items()
                if change.verdict and key in new.metrics
                for kind, examples in _worse_by_kind(change).items()
                for example in self.changed_examples(key, examples[:regressions])
            ],
        }

    def to_markdown(self) -> str:
        """Return the tables as Markdown, for a pull request."""
        return (
            "\n\n".join(table.markdown() for table in comparison_tables.comparison(self.to_dict()))
            + "\n"
        )

    def to_html(self, max_rows: int = _REPORT_ROWS) -> str:
        """One self-contained page, with up to `max_rows` examples in each of a metric's lists."""
        metrics = shown_metrics(self.baseline), shown_metrics(self.candidate)
        lists = [
            pages.ExampleList(
                metric, kind, len(examples), self.changed_examples(metric.key, examples[:max_rows])
            )
            for metric in metrics[1]
            for kind, examples in self._lists(metric.key).items()
        ]
        setups = compare_setups(self.baseline, self.candidate)
        result = self.to_dict(regressions=0)
        return pages.comparison_report(result, setups, metrics, lists, lines_of(self.candidate))

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in comparison_tables.comparison(self.to_dict()))

    def _repr_html_(self) -> str:
        return pages.fragment(comparison_tables.comparison(self.to_dict()))


def _with_counts(change: Change) -> dict[str, Any]:
    """With the length of each list of examples in its place."""
    counts = {name: len(getattr(change, name)) for name in _LISTS_OF_EXAMPLES}
    return vars(change) | counts | {"slices": list(map(vars, change.slices))}


def _worse_by_kind(change: Change) -> dict[str, list[int]]:
    if change.broke or change.flaky:
        return {"broke": change.broke, "flaky": change.flaky}
    return {"worse": change.worse}


def _repeats(
    experiment: Experiment, grid: Grid, key: str, row_examples: Integers, examples: list[int]
) -> Iterator[Repeats | None]:
    """The rows of each example. `row_examples` has the example of each row in the grid."""
    if key not in grid.metrics:
        yield from [None] * len(examples)
        return
    column = grid.column(key)
    values = column.counted_values
    counted = column.counted
    # A crash is worse than any score.
    quality = np.where(column.crashed, -sys.float_info.max, column.scale.sign * column.values)
    wanted = np.flatnonzero(np.isin(row_examples, examples))
    for example in examples:
        positions = wanted[row_examples[wanted] == example]
        if not len(positions):
            yield None
            continue
        known = values[positions][counted[positions]]
        mean = None
        if len(known):
            mean = geometric_mean(known) if column.geometric else float(known.mean())
        rows = list(experiment.rows(grid.numbers[positions].tolist()))
        best = rows[int(np.argmax(np.nan_to_num(quality[positions], nan=-np.inf)))]
        worst = rows[int(np.argmin(np.nan_to_num(quality[positions], nan=np.inf)))]
        yield Repeats(rows, mean, best, worst)


def _regression(example: ChangedExample, metric: Metric) -> dict[str, Any]:
    def side(row: Row, repeats: Repeats) -> dict[str, Any]:
        about = {"mean": repeats.mean, "repeats": len(repeats.rows)}
        return export.summary_row(row, metric) | about

    assert example.old is not None
    assert example.before is not None
    return side(example.new, example.after) | {"baseline": side(example.old, example.before)}


def compare(
    baseline: Source | Selection,
    candidate: Source | Selection,
    margin: float | None = None,
    *,
    by: By | None = None,
    cluster: str | None = None,
    store: Folder = DEFAULT_FOLDER,
) -> Comparison:
    """Pair two experiments by example, and say whether the candidate is worse.

    The verdict is "fail" for a significant drop past the margin, on all examples or in a slice, or
    for a new breach of a rule. It is "pass" only where any drop is within the margin or its noise,
    and both were measured in full and in the same way. Otherwise it is "inconclusive".

    Args:
        baseline: The earlier experiment, its name in `store`, the path that it was saved to, or
            a selection of its rows.
        candidate: The new experiment, in the same forms.
        margin: The drop to tolerate: in score for a bounded metric, else as a share. By default
            0.02, or the one that the candidate stopped early with.
        by: The metadata columns whose slices are tested too. By default, every one with few
            values. `[]` is none.
        cluster: A metadata column whose rows depend on each other.
        store: The folder that names are looked up in.

    Returns:
        A `Comparison`.

    Raises:
        InputError: If the margin is negative, or a column is missing.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"input": f"q{n}", "reference": f"q{n}"} for n in range(20)]
        >>> old = evaluate(lambda row: row["input"], data, [ExactMatchEvaluator()], name="old")
        >>> new = evaluate(lambda row: "No idea.", data, [ExactMatchEvaluator()], name="new")
        >>> compare(old, new).verdict, compare("old", "old").verdict
        ('fail', 'pass')
    """
    baseline, old = _with_rows(baseline, store)
    candidate, new = _with_rows(candidate, store)
    if margin is None:
        used = new.project.sampling.margin if new.project.sampling else None
        margin = DEFAULT_MARGIN if used is None else used
    check_margin(margin)
    found = find_changes(baseline, old, new, margin, cluster, by)
    return comparison_of(baseline, candidate, margin, found)


def comparison_of(
    baseline: Experiment, candidate: Experiment, margin: float, found: Changes
) -> Comparison:
    notes = found.flaws + found.notes
    parts = (found.verdict, found.metrics, notes, found.flaws, found.pairing, found.grids)
    return Comparison(baseline, candidate, margin, *parts)


def _with_rows(given: Source | Selection, store: Folder) -> tuple[Experiment, Grid]:
    if isinstance(given, Selection):
        return given.experiment, given.grid.only(given.positions)
    experiment = as_experiment(given, store)
    return experiment, experiment._grid
