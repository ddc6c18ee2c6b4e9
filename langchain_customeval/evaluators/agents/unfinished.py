"""Grading a row that is paused, or that broke off through no fault of the agent's."""

from dataclasses import replace

from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import UNIT
from langchain_customeval.core.score import Score
from langchain_customeval.failures import Failure, first_fatal


class KeepsBreaches(Evaluator):
    """Grades an unfinished row too. The worst score stands, and any other is unscored.

    Where `case._breaches_only`, a subclass must fail a row only for what no later turn could mend.
    """

    def grade(self, case: Case) -> list[Score]:
        if failure := self._interruption(case):
            return self._only_breaches(super().grade(replace(case, _breaches_only=True)), failure)
        return super().grade(case)

    async def agrade(self, case: Case, *, timeout: float | None = None) -> list[Score]:
        if failure := self._interruption(case):
            scores = await super().agrade(replace(case, _breaches_only=True), timeout=timeout)
            return self._only_breaches(scores, failure)
        return await super().agrade(case, timeout=timeout)

    def _interruption(self, case: Case) -> Failure | None:
        """Why the row is unfinished, if it is and is to be graded all the same."""
        # A user's own method has made no such promise, and a judge would cost requests.
        if not self._is_builtin or self.calls_judge:
            return None
        failure = case._interruption
        return None if first_fatal([failure]) else failure  # A fatal one must stop the run.

    def _only_breaches(self, scores: list[Score], failure: Failure) -> list[Score]:
        return [
            score if self._is_worst(score) else Score.unscored(score.key, failure)
            for score in scores
        ]

    def _is_worst(self, score: Score) -> bool:
        metric = self.metric(score.key)
        if metric.bounds is None and not isinstance(score.score, bool):
            return False
        low, high = metric.bounds or UNIT
        return score.score == (high if metric.higher_is_better is False else low)
