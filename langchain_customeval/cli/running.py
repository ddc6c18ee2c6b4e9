"""What `score` and `run` do once their arguments are read."""

import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_customeval.analysis.compare import Comparison, compare
from langchain_customeval.cli.options import ReportOptions
from langchain_customeval.cli.output import (
    STATUS,
    how_to_resume,
    say,
    show,
    show_estimate,
    write_file,
)
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import InputError
from langchain_customeval.reports import comparison_tables, tables
from langchain_customeval.reports.junit import junit
from langchain_customeval.reports.table import Table
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.saved import check_replaceable
from langchain_customeval.runner.evaluate import evaluate
from langchain_customeval.runner.plan import Plan, default_name
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN, Verdict, overall


def read_thresholds(texts: list[str]) -> dict[str, float]:
    thresholds = {}
    for text in texts:
        key, _, number = text.rpartition("=")
        try:
            thresholds[key.strip()] = float(number)
        except ValueError:
            raise InputError("Write a threshold as KEY=NUMBER, such as exact_match=0.8.") from None
    return thresholds


def start(
    app: Any, data: Dataset | Experiment, evaluators: list[Any], **options: Any
) -> Experiment:
    """`evaluate`, under a name that is known beforehand so that an interruption can give it."""
    if not options.get("resume"):
        options.setdefault("name", default_name(data.name))
    try:
        experiment: Experiment = evaluate(app, data, evaluators, **options)
    except KeyboardInterrupt:
        say(f"Interrupted. {how_to_resume(options.get('name'))}")
        raise
    return experiment


def write_reports(
    reports: ReportOptions, result: dict[str, Any], subject: Experiment | Comparison
) -> None:
    """Write the JUnit and the HTML file, where they are asked for."""
    if reports.junit:
        if isinstance(subject, Comparison):  # JUnit lists every regression, not only the first few
            result = result | {"comparison": subject.to_dict(regressions=None)}
        write_file(reports.junit, junit(result))
    if reports.html:
        write_file(reports.html, subject.to_html())


@dataclass
class _Outcome:
    """What a run prints, as JSON and as tables, and the verdict of each of its checks."""

    result: dict[str, Any]
    tables: list[Table]
    verdicts: list[Verdict] = field(default_factory=list)


@dataclass
class GatedRun:
    """A run with the checks that decide its exit status. `options` are those of `evaluate`."""

    app: Any
    data: Dataset | Experiment
    evaluators: list[Any]
    options: dict[str, Any]
    reports: ReportOptions
    thresholds: dict[str, float] = field(default_factory=dict)
    baseline: Experiment | None = None
    margin: float = DEFAULT_MARGIN
    by: str | None = None

    def run(self, *, dry_run: bool) -> int:
        """Run, print, and return the exit status."""
        self._check_before_spending()
        gates = {"baseline": self.baseline, "margin": self.margin, "thresholds": self.thresholds}
        options: dict[str, Any] = self.options | gates
        if dry_run:
            estimate = evaluate(self.app, self.data, self.evaluators, dry_run=True, **options)
            show_estimate(estimate, as_json=self.reports.as_json)
            return STATUS["pass"]
        return self._report(start(self.app, self.data, self.evaluators, **options))

    def _check_before_spending(self) -> None:
        repeats = self.options.get("repeats", 1)
        plan = Plan(self.data, combine(self.evaluators), self.app, repeats, self.by)
        plan.check_thresholds(self.thresholds)
        if self.reports.save:
            check_replaceable(self.reports.save)

    def _report(self, experiment: Experiment) -> int:
        outcome = self._summarise(experiment)
        self._add_checks(outcome, experiment)
        comparison = self._add_comparison(outcome, experiment)
        verdict = overall(outcome.verdicts)
        if self.reports.save:
            self._save(experiment, self.reports.save, verdict)
        if comparison is None:
            write_reports(self.reports, outcome.result, experiment)
        else:
            comparison = _with_overall_verdict(comparison, outcome.result, verdict)
            write_reports(self.reports, outcome.result, comparison)
        show(
            outcome.result | {"verdict": verdict},
            outcome.tables,
            as_json=self.reports.as_json,
            markdown=self.reports.markdown,
        )
        return STATUS[verdict]

    def _summarise(self, experiment: Experiment) -> _Outcome:
        result = experiment.to_dict()
        if self.by:
            groups = experiment.summary(self.by)
            result["groups"] = {name: summary.to_list() for name, summary in groups.items()}
        return _Outcome(result, tables.experiment(result))

    def _add_checks(self, outcome: _Outcome, experiment: Experiment) -> None:
        run = experiment.check_run(has_thresholds=bool(self.thresholds))
        outcome.result["run"] = asdict(run)
        outcome.verdicts.append(run.verdict)
        if run.reasons:
            outcome.tables.append(Table(f"The run: {run.verdict}", notes=run.reasons))
        if self.thresholds:
            gate = experiment.check(self.thresholds)
            outcome.result["gate"] = asdict(gate)
            outcome.tables.append(tables.gate(outcome.result["gate"]))
            outcome.verdicts.append(gate.verdict)

    def _add_comparison(self, outcome: _Outcome, experiment: Experiment) -> Comparison | None:
        if self.baseline is None:
            return None
        comparison = compare(self.baseline, experiment, self.margin)
        outcome.result["comparison"] = comparison.to_dict()
        outcome.tables += comparison_tables.comparison(outcome.result["comparison"])
        outcome.verdicts.append(comparison.verdict)
        return comparison

    def _save(self, experiment: Experiment, path: Path, verdict: Verdict) -> None:
        """Only a whole run replaces a file, and only one that passes its own baseline."""
        baseline_file = None if self.baseline is None else self.baseline.path
        is_baseline = baseline_file and path.exists() and path.samefile(baseline_file)
        if experiment.early_stop and path.exists():
            say(
                f"{path} is kept, as the run stopped early. To run the other rows, add "
                f"--name {shlex.quote(experiment.name)} --resume."
            )
        elif is_baseline and verdict != "pass":
            command = shlex.join(["customeval", "save", experiment.name, str(path)])
            say(f"The baseline is kept, as the run did not pass. To replace it: {command}")
        else:
            experiment.save(path)
            say(f"Saved to {path}.")


def _with_overall_verdict(
    comparison: Comparison, result: dict[str, Any], verdict: Verdict
) -> Comparison:
    """The comparison under the whole run's verdict, with the other checks' reasons as notes."""
    reasons = list(result["run"]["reasons"])
    for threshold in result.get("gate", {}).get("thresholds", ()):
        if threshold["verdict"] != "pass":
            reasons.append(f"{threshold['key']}: {threshold['reason']}")
    return replace(comparison, verdict=verdict, notes=reasons + comparison.notes)
