"""Limits on the application's time, tokens and cost, read from its trace."""

from typing import Any, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.prices import Price, cost_of
from langchain_customeval.messages.usage import AppUsage
from langchain_customeval.traces.proof import gap_in_usage


class _Limit(Heuristic):
    requires_prediction = False
    _unit: str

    def __init__(self, limit: float, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        if not limit > 0:
            raise InputError(f"The limit must be above 0, not {limit}.")
        self.limit = limit

    def _measure(self, case: Case) -> float:
        raise NotImplementedError

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        used = self._measure(case)
        reasoning = f"{used:g} of {self.limit:g} {self._unit}"
        return {"score": used <= self.limit, "reasoning": reasoning, "measured": used}


class LatencyEvaluator(_Limit):
    """Passes when the application took at most `limit` seconds.

    The result has the `measured` time. A row without a timed run is unscored. The feedback key is
    `latency_ok`.

    Args:
        limit: The longest time allowed, in seconds.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `limit` is not above 0.

    Example:
        >>> from langchain_customeval import Case
        >>> [score] = LatencyEvaluator(2).grade(Case(outputs="Done.", latency=3.5))
        >>> score.score, score.reasoning
        (False, '3.5 of 2 seconds')
    """

    evaluation_name = "latency_ok"
    _unit = "seconds"

    def _measure(self, case: Case) -> float:
        if case.latency is None:
            raise EvaluationError(ErrorKind.MISSING_FIELD, "There is no timed run to read.")
        return case.latency


class _UsageLimit(_Limit):
    reads_trace = True

    def _used(self, usage: AppUsage) -> float:
        raise NotImplementedError

    def _measure(self, case: Case) -> float:
        usage = case.app_usage or _totals_of(case.run)
        used = self._used(usage) if usage and usage.unreported < usage.requests else 0
        # Past the limit, what was not seen cannot help.
        if used <= self.limit and (unseen := gap_in_usage(case._recorded, usage)):
            raise unseen
        return used


class TokenLimitEvaluator(_UsageLimit):
    """Passes when the application's model calls used at most `limit` tokens in all.

    The result has the `measured` count. A row is unscored if no model call was seen, or if one
    reported no tokens and the others are within the limit. The feedback key is `tokens_ok`.

    Args:
        limit: The most input and output tokens allowed, together.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `limit` is not above 0.

    Example:
        >>> from langchain_core.messages import AIMessage
        >>> usage = {"input_tokens": 900, "output_tokens": 300, "total_tokens": 1200}
        >>> TokenLimitEvaluator(1000).invoke(AIMessage("Done.", usage_metadata=usage))["reasoning"]
        '1200 of 1000 tokens'
    """

    evaluation_name = "tokens_ok"
    _unit = "tokens"

    def _used(self, usage: AppUsage) -> float:
        return float(usage.input_tokens + usage.output_tokens)


class CostLimitEvaluator(_UsageLimit):
    """Passes when the application's model calls cost at most `limit` US dollars.

    Each call is priced on its own, and the result has the `measured` cost. A row is unscored if a
    price is unknown, or where `TokenLimitEvaluator` would be. The feedback key is `cost_ok`.

    Args:
        limit: The highest cost allowed for one row, in US dollars.
        price: Dollars per million input and output tokens, for a model whose price is not listed.
            It applies to all of the row's calls.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `limit` is not above 0.

    Example:
        >>> from langchain_core.messages import AIMessage
        >>> usage = {"input_tokens": 1000, "output_tokens": 500, "total_tokens": 1500}
        >>> reply = AIMessage("Done.", usage_metadata=usage)
        >>> CostLimitEvaluator(0.01, price=(1.0, 4.0)).invoke(reply)["reasoning"]
        '0.003 of 0.01 dollars'
    """

    evaluation_name = "cost_ok"
    _unit = "dollars"

    def __init__(
        self, limit: float, price: Price | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(limit, **options)
        self.price = price

    def _used(self, usage: AppUsage) -> float:
        cost = cost_of(None, None, self.price, vars(usage)) if self.price else usage.cost
        if cost is None:
            message = "The price of one of the application's models is not known. Pass price=."
            raise EvaluationError(ErrorKind.MISSING_FIELD, message)
        return cost


def _totals_of(run: Any) -> AppUsage | None:
    """What LangSmith added up for a run that was read back without its children."""
    total_tokens = getattr(run, "total_tokens", None)
    if not total_tokens:
        return None
    output_tokens = run.completion_tokens or 0
    return AppUsage(
        requests=1,
        input_tokens=total_tokens - output_tokens,
        output_tokens=output_tokens,
        cost=None if run.total_cost is None else float(run.total_cost),
    )
