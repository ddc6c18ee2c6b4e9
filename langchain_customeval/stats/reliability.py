"""How often repeated trials of a task pass: pass@k and pass^k."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from langchain_customeval.stats.columns import NOT_APPLICABLE, SCORED, UNSCORED, Column, Mask
from langchain_customeval.stats.intervals import Floats, Integers
from langchain_customeval.stats.sequential import Draws
from langchain_customeval.stats.thresholds import ThresholdResult, check_threshold

_NAME = re.compile(r"(.+)\.pass([@^])([1-9]\d*)")


@dataclass(frozen=True)
class PassRate:
    """The chance that any of `k` trials of a task passes or, with `is_all`, that every one does."""

    key: str
    k: int
    is_all: bool

    @classmethod
    def named(cls, name: str) -> "PassRate | None":
        """Read a name such as "outcome.pass^4"."""
        found = _NAME.fullmatch(name)
        return cls(found[1], int(found[3]), found[2] == "^") if found else None

    @property
    def name(self) -> str:
        return f"{self.key}.pass{'^' if self.is_all else '@'}{self.k}"


def is_pass_or_fail(column: Column) -> bool:
    known = column.values[column.scored]
    is_binary = bool(np.all((known == 0) | (known == 1)))
    return is_binary and column.higher_is_better is not None and column.bounds == (0, 1)


@dataclass(frozen=True)
class Trials:
    """For each task, counts of its rows. A crash is a trial that did not pass.

    Attributes:
        clusters: Tasks with the same number may depend on each other.
        not_run: Rows that were planned and never run.
        draws: Each task's, where the run stopped early.
    """

    passed: Integers
    counted: Integers
    unscored: Integers
    clusters: Integers | None
    not_run: int
    draws: Draws | None = None
    is_rule: bool = False

    @classmethod
    def of(
        cls, column: Column, tasks: Integers, clusters: Integers | None, threshold: float | None
    ) -> "Trials":
        """`tasks` numbers each row's task from 0. Without a threshold, the best score passes."""
        if column.higher_is_better:
            passes = column.values >= (1 if threshold is None else threshold)
        else:
            passes = column.values <= (0 if threshold is None else threshold)
        size = int(tasks.max(initial=-1)) + 1

        def count(rows: Mask) -> Integers:
            return np.bincount(tasks[rows], minlength=size)

        first_rows = np.unique(tasks, return_index=True)[1]
        return cls(
            count(passes & column.scored),
            count(column.scored | column.crashed),
            count(column.status == UNSCORED),
            None if clusters is None else clusters[first_rows],
            column.not_run,
            column.draws and column.draws.of_examples(tasks, size),
            column.has_rule,
        )

    @property
    def most(self) -> int:
        """The most trials that a task has."""
        return int((self.counted + self.unscored).max(initial=0))

    @property
    def flaky(self) -> Integers:
        """The tasks that both passed and failed, those that passed least often first."""
        tasks = np.flatnonzero((self.passed > 0) & (self.passed < self.counted))
        return tasks[np.argsort(self.passed[tasks] / self.counted[tasks], kind="stable")]

    def column(self, rate: PassRate) -> Column:
        """An unbiased estimate for each task. One with fewer than k scored trials is unscored.

        pass@k is that of Chen et al. 2021, and pass^k that of Yao et al. 2024.
        """
        if rate.is_all:
            values = _all_among(self.passed, self.counted, rate.k)
        else:
            values = 1 - _all_among(self.counted - self.passed, self.counted, rate.k)
        status = np.where(self.counted >= rate.k, SCORED, UNSCORED)
        status[self.counted + self.unscored == 0] = NOT_APPLICABLE
        values[status != SCORED] = np.nan
        kinds = np.full(len(values), "too_few_trials", object)
        not_run = math.ceil(self.not_run / max(self.most, 1))
        return Column(
            rate.name,
            values,
            status,
            groups=self.clusters,
            declared_bounds=(0, 1),
            kinds=kinds,
            not_run=not_run,
            is_rule=self.is_rule,
            draws=self.draws,
        )

    def check(self, rate: PassRate, threshold: float, among: int = 1) -> ThresholdResult:
        """No threshold is passed by leaving trials out."""
        result = check_threshold(self.column(rate), threshold, among)
        as_failed = replace(self, counted=self.counted + self.unscored)
        if result.verdict != "pass" or not self.unscored.any():
            return result
        if check_threshold(as_failed.column(rate), threshold).verdict == "pass":
            return result
        reason = (
            f"Trials without a score ({self.unscored.sum():,}) could put it past {threshold:g}."
        )
        return replace(result, verdict="inconclusive", reason=reason)


def _all_among(chosen: Integers, total: Integers, k: int) -> Floats:
    """The chance that k draws without replacement are all among the chosen: C(c, k) / C(n, k)."""
    chance = np.ones(len(total))
    for drawn in range(k):
        chance *= np.maximum(chosen - drawn, 0) / np.maximum(total - drawn, 1)
    return chance
