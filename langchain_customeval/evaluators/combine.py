"""Several evaluators as one."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from langchain_customeval._support.loops import run_sync
from langchain_customeval._support.records import listed
from langchain_customeval.core.adapters import EvaluatorLike, as_evaluator
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import Metric, check_numbers
from langchain_customeval.core.score import Score
from langchain_customeval.failures import InputError
from langchain_customeval.llm.meter import metered


class Combined(Evaluator):
    """Runs its members at the same time. One that fails does not affect the others.

    `combine` makes one.

    Args:
        members: The evaluators, each with feedback keys of its own.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, is_empty
        >>> Combined([is_empty, ExactMatchEvaluator()]).feedback_keys
        ['is_empty', 'exact_match']
    """

    evaluation_name = "combined"
    returns_many = True
    _authored = ("grade",)
    _operational = frozenset({"members"})  # each metric has its own member's spec

    def __init__(self, members: Sequence[Evaluator]) -> None:
        self.members = list(members)
        self.blocking = any(member.blocking for member in members)
        self.calls_judge = any(member.calls_judge for member in members)
        self.runs_own_code = any(member.runs_own_code for member in members)
        self.learns_keys = any(member.learns_keys for member in members)
        self.reads_trace = any(member.reads_trace for member in members)
        keys = Counter(key for member in members for key in member.feedback_keys)
        if twice := [key for key, count in keys.items() if count > 1]:
            raise InputError(
                f"Two evaluators give the feedback key {twice[0]!r}. "
                "Give one another with key=, or with .with_options(key=...)."
            )

    def _copy_with(self, options: dict[str, Any]) -> Self:
        """The options go to every member, and `key` becomes a prefix."""
        prefix = options.pop("key", None)
        members = []
        for member in self.members:
            key = member.key
            if prefix:
                keys = member.feedback_keys
                key = f"{prefix}.{keys[0]}" if len(keys) == 1 else prefix
            members.append(member.with_options(**options, key=key))
        return type(self)(members)

    def _metrics(self) -> list[Metric]:
        return [metric for member in self.members for metric in member.metrics]

    def metric(self, key: str) -> Metric:
        known = (member.metric(key) for member in self.members if member.gives(key))
        return next(known, None) or Metric(key, None)

    def gives(self, key: str) -> bool:
        return any(member.gives(key) for member in self.members)

    def check_keys(self, keys: Iterable[str]) -> None:
        """Refuse a mistyped key before anything is run."""
        for key in keys:
            if not self.gives(key):
                raise InputError(
                    f"No evaluator gives the key {key!r}, only {listed(self.feedback_keys)}."
                )

    def check_thresholds(self, thresholds: Mapping[str, float]) -> None:
        """Refuse a threshold for an unknown key, or one that is not a number."""
        self.check_keys(thresholds)
        check_numbers(thresholds)

    @property
    def batched(self) -> bool:
        return any(member.batched for member in self.members)

    def grade(self, case: Case) -> list[Score]:
        if self.blocking:
            return run_sync(self.agrade(case))
        return [score for member in self.members for score in member.grade(case)]

    async def agrade(self, case: Case, *, timeout: float | None = None) -> list[Score]:
        async def grade(member: Evaluator) -> list[Score]:
            if not member.runs_own_code:
                return await member.agrade(case, timeout=timeout)
            return await metered(id(member), partial(member.agrade, case, timeout=timeout))

        slow = [member for member in self.members if member.blocking]
        if len(slow) > 1:
            results = await asyncio.gather(*map(grade, slow))
        else:  # A lone member needs no task of its own.
            results = [await grade(member) for member in slow]
        done = dict(zip(map(id, slow), results, strict=True))
        return [
            score
            for member in self.members
            for score in (done[id(member)] if member.blocking else member.grade(case))
        ]


def combine(evaluators: Iterable[EvaluatorLike]) -> Combined:
    """Make one evaluator that runs several at the same time.

    `run_on_dataset` and `langsmith.evaluate` run a row's evaluators in turn, so three judges
    combined take the time of one. A member that fails does not affect the others.

    Args:
        evaluators: Evaluators, or anything else that `as_evaluator` accepts.

    Returns:
        An `Evaluator` that gives the results of all members, each under its own key.

    Raises:
        InputError: If there are no evaluators, or two give the same feedback key.

    Example:
        >>> from langchain_customeval import LengthEvaluator, PiiEvaluator
        >>> checks = combine([LengthEvaluator(max=3), PiiEvaluator()])
        >>> {one["key"]: one["score"] for one in checks.invoke("far too many words")["results"]}
        {'length': False, 'no_pii': True}
    """
    given: Iterable[Any] = [evaluators] if callable(evaluators) else evaluators
    members: list[Evaluator] = []
    for one in given:
        evaluator: Evaluator = as_evaluator(one)
        members += evaluator.members if isinstance(evaluator, Combined) else [evaluator]
    if not members:
        raise InputError("No evaluators were given. Name at least one.")
    return Combined(members)
