"""What `calibrate` does once its arguments are read."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_customeval._support.records import listed
from langchain_customeval.cli.output import STATUS, say, show
from langchain_customeval.cli.running import start
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.evaluators.combine import combine
from langchain_customeval.failures import InputError
from langchain_customeval.labels.audit import audit
from langchain_customeval.labels.calibrate import calibrate
from langchain_customeval.labels.gathering import label_column, write_sample
from langchain_customeval.reports import judge_tables
from langchain_customeval.results.experiment import Experiment


@dataclass
class Calibrator:
    """The three things that `calibrate` does. Each prints, and returns the exit status.

    Where no evaluators are given, the scores are those that `data`, an experiment, already has.
    """

    data: Dataset | Experiment
    labels: str | None
    key: str | None
    threshold: float | None
    store: Path
    as_json: bool
    label_scale: tuple[float, float] | None

    def write_sample(self, evaluators: list[Any], path: Path, rows: int, name: str) -> int:
        """Write random rows for a person to label."""
        experiment = self._graded(evaluators)
        count = write_sample(experiment, path, rows, self.key, name)
        say(f"Wrote {count} random rows. Fill in the label column with pass or fail, then run:")
        metric = self.key or next(iter(experiment._grid.metrics), "")
        flags = ["--key", metric, "--labels", str(path), "--store", str(self.store)]
        print(shlex.join(["customeval", "calibrate", experiment.source, *flags]))
        return STATUS["pass"]

    def measure(self, evaluators: list[Any], audit_rows: int | None) -> int:
        """Print how one judge agrees with the labels, and audit it if `audit_rows` is given."""
        if not evaluators and (audit_rows or isinstance(self.data, Dataset)):
            raise _no_judge()
        labels = self.labels
        if evaluators:  # mistakes are found before the judge is paid
            self._check_key(evaluators)
            if labels or not audit_rows:  # an audit needs no labels
                labels = self._checked_labels()
        experiment = self._graded(evaluators)
        if experiment.stopped and evaluators:
            return STATUS["inconclusive"]
        calibration = calibrate(
            experiment, labels, key=self.key, threshold=self.threshold, label_scale=self.label_scale
        )
        result: dict[str, Any] = calibration.to_dict() | {"experiment": experiment.name}
        printed = judge_tables.calibration(result)
        if audit_rows:
            result["audit"] = audit(evaluators[0], experiment, rows=audit_rows).to_dict()
            printed.append(judge_tables.audit(result["audit"]))
        show(result, printed, as_json=self.as_json)
        lacks_mean = calibration.notes and calibration.mean is None
        return STATUS["inconclusive" if lacks_mean and not audit_rows else "pass"]

    def compare(self, judges: dict[str, list[Any]]) -> int:
        """Print several judges side by side."""
        if isinstance(self.data, Dataset) and not all(judges.values()):
            raise InputError("Name the first judge with -e.")
        labels = self._checked_labels()
        experiments = {name: self._graded(evaluators) for name, evaluators in judges.items()}
        if any(experiment.stopped for experiment in experiments.values()):
            return STATUS["inconclusive"]
        result = calibrate(
            experiments,
            labels,
            key=self.key,
            threshold=self.threshold,
            label_scale=self.label_scale,
        ).to_dict()
        show(result, [judge_tables.side_by_side(result)], as_json=self.as_json)
        return STATUS["pass"]

    def _graded(self, evaluators: list[Any]) -> Experiment:
        if evaluators:
            return start(None, self.data, evaluators, store=self.store)
        if isinstance(self.data, Dataset):
            raise _no_judge()
        return self.data

    def _check_key(self, evaluators: list[Any]) -> None:
        combined = combine(evaluators)
        combined.check_keys([self.key] if self.key else [])
        if not self.key and len(combined.feedback_keys) > 1:
            raise InputError(
                f"Say which metric to calibrate with {argument('key')}: "
                f"{listed(combined.feedback_keys)}."
            )

    def _checked_labels(self) -> str | None:
        """Where the labels are a data set's column, its name. It is an error if there is none."""
        is_file = self.labels and Path(self.labels).is_file()
        if isinstance(self.data, Dataset) and not is_file:
            return label_column(self.data.metadata_names(), self.labels)
        return self.labels


def _no_judge() -> InputError:
    return InputError("Name the judge to run with -e.")
