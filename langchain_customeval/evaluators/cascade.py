"""A cheap judge first, and a costly one only where the cheap one is unsure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from langchain_customeval.core.adapters import EvaluatorLike, as_evaluator
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import Score
from langchain_customeval.failures import InputError, first_fatal


def pass_probability(score: Score) -> float | None:
    """What a cascade's thresholds apply to: the evaluator's `probability`, or else its score."""
    return None if score.score is None else float(score.details.get("probability", score.score))


class CascadeEvaluator(Evaluator):
    """Passes or fails by a cheap evaluator, and asks a costly one only where that is unsure.

    Between the thresholds, or where `cheap` gives no score, the row passes if `costly` gives 0.5 or
    more. The result's `decided_by` says which one decided. `fit_cascade` finds the thresholds from
    labels. The feedback key is `cascade`.

    Args:
        cheap: The evaluator that grades every row. The thresholds apply to its `probability`, or
            else to its score.
        costly: The evaluator for the rows that `cheap` leaves open.
        low: Below this, the row fails.
        high: From this up, the row passes.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If an evaluator has several keys, their directions differ, `low` is above
            `high`, or the bounds of `costly` go above 1.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import RubricEvaluator, TokenF1Evaluator
        >>> judge = RubricEvaluator("correctness", FakeListChatModel(responses=["Score: 5"]))
        >>> cascade = CascadeEvaluator(TokenF1Evaluator(), judge)
        >>> cascade.invoke({"prediction": "Lima", "reference": "Lima"})["decided_by"]
        'cheap'
        >>> cascade.invoke({"prediction": "It is Lima", "reference": "Lima"})["decided_by"]
        'costly'
    """

    evaluation_name = "cascade"
    requires_prediction = False

    def __init__(
        self,
        cheap: EvaluatorLike,
        costly: EvaluatorLike,
        low: float = 0.2,
        high: float = 0.8,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self.cheap: Evaluator = as_evaluator(cheap)
        self.costly: Evaluator = as_evaluator(costly)
        self.low = low
        self.high = high
        directions = [
            metric.higher_is_better for metric in (*self.cheap.metrics, *self.costly.metrics)
        ]
        if len(directions) != 2 or set(directions) == {True, False} or not low <= high:
            raise InputError(
                "A cascade needs two evaluators with one key each and the same direction, and "
                "low <= high."
            )
        bounds = self.costly.metrics[0].bounds
        if bounds and bounds[1] > 1:  # On a scale from 1 to 5, every row would reach 0.5.
            raise InputError(f"costly must score from 0 to 1, and its bounds are {bounds}.")
        self.higher_is_better = self._declared.get("higher_is_better", False not in directions)
        self.calls_judge = self.cheap.calls_judge or self.costly.calls_judge
        self.runs_own_code |= self.cheap.runs_own_code or self.costly.runs_own_code

    def _metrics(self) -> Sequence[Metric]:
        return [Metric(self.evaluation_name, self.higher_is_better, UNIT)]

    def _settings(self) -> Mapping[str, Any]:
        return {**self._constructor_args, "cheap": self.cheap.spec, "costly": self.costly.spec}

    async def _aevaluate_strings(self, *, case: Case) -> Score:
        [first] = await self.cheap.agrade(case)
        chance = pass_probability(first)
        sure = chance is not None and not self.low <= chance < self.high
        # A cheap judge that cannot load must stop the run, not send every row to the costly one.
        if sure or first_fatal([first.error]):
            passed = None if chance is None else chance >= self.high
            return replace(first, score=passed, details=first.details | {"decided_by": "cheap"})
        [second] = await self.costly.agrade(case)
        return replace(
            second,
            score=None if second.score is None else second.score >= 0.5,
            details=second.details | {"decided_by": "costly"},
            calls=second.calls + first.calls,
        )
