"""An experiment's repeats as trials of tasks."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import display_text
from langchain_customeval.results.grid import Grid, numbered
from langchain_customeval.stats.reliability import PassRate, Trials, is_pass_or_fail

_FLAKY_SHOWN = 5


@dataclass(frozen=True)
class Flaky:
    """A task that both passed and failed.

    Attributes:
        task: The example's id, or the value of the column that the trials are grouped by.
        passed: How many of its trials passed.
        trials: How many were scored or crashed.
        rows: The numbers of its rows.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": text, "reference": "a", "task": "t"} for text in "ab"]
        >>> experiment = evaluate(None, data, [ExactMatchEvaluator()])
        >>> experiment.flaky("exact_match", by="task")
        [Flaky(task='t', passed=1, trials=2, rows=[0, 1])]
    """

    task: str
    passed: int
    trials: int
    rows: list[int]


class Repeats:
    """One metric's passes, by task.

    Args:
        by: A metadata column whose values are the tasks. By default they are the examples.
        threshold: The score from which a trial passes, for a metric that is not pass or fail.
    """

    def __init__(
        self, grid: Grid, key: str, by: str | None = None, threshold: float | None = None
    ) -> None:
        column = grid.column(key)
        if column.higher_is_better is None:
            raise InputError(f"The direction of {key} is unknown. Give it higher_is_better=.")
        if threshold is None and not is_pass_or_fail(column):
            raise InputError(f"{key} is not pass or fail. Pass threshold= to say what passes.")
        self._grid = grid
        self._key = key
        names: dict[Any, int] = {}
        self._tasks = numbered(grid.clusters(by) if by else grid.examples, names)
        self._names = list(names)
        cluster = grid.project.cluster
        clusters = grid.cluster_numbers(cluster) if cluster else None
        self.trials = Trials.of(column, self._tasks, clusters, threshold)

    def rate(self, k: int, *, is_all: bool) -> PassRate:
        most = self.trials.most
        if k < 1 or (k > most and not self._grid.not_run):
            raise InputError(
                f"k must be from 1 to {most}, the most trials that a task has. Run with repeats=, "
                "or group recorded trials with by=."
            )
        return PassRate(self._key, k, is_all)

    def flaky(self, count: int | None = None) -> list[Flaky]:
        trials = self.trials
        order = np.argsort(self._tasks, kind="stable")
        starts = np.searchsorted(self._tasks[order], np.arange(len(self._names) + 1))
        return [
            Flaky(
                display_text(self._names[task]),
                int(trials.passed[task]),
                int(trials.counted[task]),
                self._grid.numbers[order[starts[task] : starts[task + 1]]].tolist(),
            )
            for task in trials.flaky[:count]
        ]

    def to_dict(self) -> dict[str, Any]:
        """Both rates at the number of repeats, and the first flaky examples."""
        k = self.trials.most
        any_passes, all_pass = (
            asdict(self.trials.column(PassRate(self._key, k, is_all)).summary())
            for is_all in (False, True)
        )
        return {
            "key": self._key,
            "k": k,
            "pass_at": any_passes,
            "pass_all": all_pass,
            "flaky": len(self.trials.flaky),
            "first_flaky": [self._with_input(flaky) for flaky in self.flaky(_FLAKY_SHOWN)],
        }

    def _with_input(self, flaky: Flaky) -> dict[str, Any]:
        [row] = self._grid.first_rows({flaky.task})
        return asdict(flaky) | {"input": row.texts()["input"]}


def reliability(grid: Grid) -> list[dict[str, Any]]:
    """For each pass-or-fail metric of an experiment that has repeats."""
    if grid.repeats is None:
        return []
    columns = map(grid.column, grid.metrics)
    keys = [column.key for column in columns if column.scored.any() and is_pass_or_fail(column)]
    by_metric = [Repeats(grid, key) for key in keys]
    return [repeats.to_dict() for repeats in by_metric if repeats.trials.most > 1]
