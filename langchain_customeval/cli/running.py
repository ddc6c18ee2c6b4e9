"""What `score` and `run` do once their arguments are read."""

import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_customeval.analysis.compare import Comparison, comparison_of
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
from langchain_customeval.failures import ErrorKind, InputError
from langchain_customeval.reports import comparison_tables, tables
from langchain_customeval.reports.junit import junit
from langchain_customeval.reports.table import Table
from langchain_customeval.results.decision import Decision, Demands
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.saved import check_replaceable
from langchain_customeval.results.thresholds import metric_key
from langchain_customeval.runner.evaluate import evaluate
from langchain_customeval.runner.plan import default_name
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN

_PASSING_TROUBLE = (
    ErrorKind.RATE_LIMIT,
    ErrorKind.PROVIDER_ERROR,
    ErrorKind.TIMEOUT,
    ErrorKind.PENDING,
    ErrorKind.SETUP_ERROR,
    ErrorKind.SIMULATOR_ERROR,
)
"""Why a row may lack a score that another try would give it."""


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
    by: list[str] | None = None
    is_first_baseline: bool = False

    def run(self, *, dry_run: bool) -> int:
        """Run, print, and return the exit status."""
        # Stricter than `evaluate`, which allows for a key that a function has yet to show.
        combine(self.evaluators).check_keys(map(metric_key, self.thresholds))
        if self.reports.save:
            check_replaceable(self.reports.save)
        demands = Demands(self.baseline, self.thresholds, self.margin, self.by)
        options: dict[str, Any] = self.options | vars(demands)
        if dry_run:
            estimate = evaluate(self.app, self.data, self.evaluators, dry_run=True, **options)
            show_estimate(estimate, as_json=self.reports.as_json)
            return STATUS["pass"]
        experiment = start(self.app, self.data, self.evaluators, **options)
        decision = demands.decide(experiment)
        if self.reports.save:
            self._save(experiment, self.reports.save, decision)
        self._report(experiment, decision)
        return STATUS[decision.verdict]

    def _report(self, experiment: Experiment, decision: Decision) -> None:
        result = experiment.to_dict()
        result["run"] = asdict(decision.run)
        if self.by:
            summaries = experiment.summary(self.by)
            result["slices"] = summaries.to_dict()
            if len(self.by) == 1:
                result["groups"] = {name: part.to_list() for name, part in summaries.items()}
        shown = tables.experiment(result | {"verdict": None})  # Each check has a table below.
        if decision.run.reasons:
            shown.append(Table(f"The run: {decision.run.verdict}", notes=decision.run.reasons))
        if decision.gate:
            result["gate"] = asdict(decision.gate)
            shown.append(tables.gate(result["gate"]))
        subject: Experiment | Comparison = experiment
        if self.baseline is not None and decision.changes:
            comparison = comparison_of(self.baseline, experiment, self.margin, decision.changes)
            result["comparison"] = comparison.to_dict()
            shown += comparison_tables.comparison(result["comparison"])
            # Its page has the whole run's verdict, with the other checks' reasons as notes.
            others = replace(decision, changes=None).reasons
            subject = replace(comparison, verdict=decision.verdict, notes=others + comparison.notes)
        write_reports(self.reports, result, subject)
        result |= {"verdict": decision.verdict, "reasons": decision.reasons}
        show(result, shown, as_json=self.reports.as_json, markdown=self.reports.markdown)

    def _save(self, experiment: Experiment, path: Path, decision: Decision) -> None:
        """Only a whole run replaces a file, and only one that passes its own baseline."""
        baseline_file = None if self.baseline is None else self.baseline.path
        is_baseline = baseline_file and path.exists() and path.samefile(baseline_file)
        command = shlex.join(["customeval", "save", experiment.name, str(path)])
        if path.exists() and (gap := _why_not_whole(experiment, decision)):
            say(
                f"{path} is kept, as {gap}. To finish the run, add --name "
                f"{shlex.quote(experiment.name)} --resume. To replace the file as it is: {command}"
            )
        elif is_baseline and decision.verdict != "pass":
            say(f"The baseline is kept, as the run did not pass. To replace it: {command}")
        elif self.is_first_baseline and decision.verdict == "fail":
            say(f"No baseline was saved, as it would excuse what failed. To save it: {command}")
        else:
            experiment.save(path)
            say(f"Saved to {path}.")


def _why_not_whole(experiment: Experiment, decision: Decision) -> str | None:
    grid = experiment._grid
    if grid.missing or experiment.stopped:
        return "the run stopped early"
    if grid.crashed.any():
        return "the application crashed"
    kinds = {kind for metric in experiment.summary().values() for kind in metric.reasons}
    if decision.run.verdict != "pass" or not kinds.isdisjoint(_PASSING_TROUBLE):
        return "rows are unscored"
    return None
