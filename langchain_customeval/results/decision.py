"""The one verdict on a run: for code, for pytest and for the command."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from langchain_customeval._support.records import listed
from langchain_customeval.results.changes import (
    EXAMPLES_NAMED,
    Changes,
    example_names,
    find_changes,
)
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.slices import By
from langchain_customeval.results.stored import StoredExperiment
from langchain_customeval.results.summary import Gate, RunCheck
from langchain_customeval.results.thresholds import check_thresholds, metric_key
from langchain_customeval.stats.thresholds import ThresholdResult, check_rule
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, Verdict, overall


def check_run(experiment: StoredExperiment, *, has_thresholds: bool) -> RunCheck:
    grid = experiment._grid
    found: dict[str, Verdict] = {}
    crashed = grid.crash_count
    total = len(grid.numbers)
    has_app = grid.project.plan is None or grid.project.plan.application or grid.crashed.any()
    # Thresholds count a crash as the worst score, and so allow for some.
    are_allowed = has_thresholds and crashed < total
    if has_app and crashed and not are_allowed and not experiment.stopped:
        found[f"The application gave no output on {crashed:,} of {total:,} rows."] = "fail"
    if experiment.stopped or grid.not_run:
        found["The run is unfinished."] = "inconclusive"
    for key, metric in experiment.summary().items():
        if not metric.scored and (metric.unscored or metric.label_only):
            found[f"{key} has no scored row."] = "inconclusive"
        elif metric.unscored - metric.crashed - grid.not_run > metric.scored:
            found[f"{key} is unscored on most rows."] = "inconclusive"
    return RunCheck(overall(["pass", *found.values()]), list(found))


@dataclass(frozen=True)
class Decision:
    """What each check says. `gate` has the thresholds, and the rules that nothing else gates."""

    run: RunCheck
    gate: Gate | None
    changes: Changes | None

    @property
    def verdict(self) -> Verdict:
        return overall(part.verdict for part in (self.run, self.gate, self.changes) if part)

    @property
    def reasons(self) -> list[str]:
        """Why it is no pass."""
        found = list(self.run.reasons)
        for result in self.gate.thresholds if self.gate else ():
            if result.verdict != "pass":
                where = f" where {result.slice}" if result.slice else ""
                found.append(f"{result.key}{where}: {result.reason}")
        if self.changes and self.changes.verdict != "pass":
            changes = self.changes.metrics.values()
            found += [f"{one.key}: {one.reason}" for one in changes if one.verdict in _NO_PASS]
            found += self.changes.flaws + self.changes.notes
        return found


_NO_PASS = ("fail", "inconclusive")


@dataclass(frozen=True)
class Demands:
    """What a run is held to. With neither a baseline nor thresholds, it must keep its rules."""

    baseline: StoredExperiment | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    margin: float = DEFAULT_MARGIN
    by: By | None = None

    def decide(self, experiment: StoredExperiment) -> Decision:
        run = check_run(experiment, has_thresholds=bool(self.thresholds))
        return Decision(run, self.gate(experiment._grid), self.changes(experiment._grid))

    def changes(self, grid: Grid) -> Changes | None:
        if self.baseline is None:
            return None
        return find_changes(self.baseline, self.baseline._grid, grid, self.margin, None, self.by)

    def gate(self, grid: Grid) -> Gate | None:
        keys = {name: metric_key(name, grid.metrics) for name in self.thresholds}
        known = {name: bar for name, bar in self.thresholds.items() if keys[name] in grid.metrics}
        results = check_thresholds(grid, known, self.by).thresholds
        unknown = f"No evaluator gave this key. The keys are {listed(grid.metrics)}."
        results += [
            ThresholdResult(name, bar, None, "inconclusive", unknown)
            for name, bar in self.thresholds.items()
            if name not in known
        ]
        compared = self.baseline._grid.metrics if self.baseline else {}
        for key, metric in grid.metrics.items():
            # A threshold is about all rows, and so does not stand in for a rule on some.
            has_threshold = key in keys.values() and metric.rule_for is None
            is_compared = key in compared and compared[key].higher_is_better is not None
            if metric.has_rule and not (has_threshold or is_compared):
                results.append(_check_rule(grid, key))
        return Gate(overall(result.verdict for result in results), results) if results else None


def _check_rule(grid: Grid, key: str) -> ThresholdResult:
    column = grid.column(key)
    result = check_rule(column)
    if examples := {grid.examples[row] for row in column.breached.nonzero()[0][:EXAMPLES_NAMED]}:
        return replace(result, reason=f"{result.reason} See {example_names(grid, examples)}.")
    return result
