"""Many questions to one model outside an experiment, with a cache, a budget and their usage."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from langchain_customeval._support.loops import map_bounded, run_sync
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.score import Score, spent_on
from langchain_customeval.core.tracing import tracing_to
from langchain_customeval.evaluators.judges.judge import Answer, Judge, Question
from langchain_customeval.evaluators.judges.parsing.reply_text import json_objects, visible_text
from langchain_customeval.evaluators.judges.parsing.verdicts import no_verdict, own_objects
from langchain_customeval.failures import InputError, raise_if_fatal
from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.request import Reply
from langchain_customeval.llm.scope import Scope, use_scope
from langchain_customeval.messages.usage import Usage
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.store.cache import SQLiteCache
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder

Predictions = Experiment | str | os.PathLike[str] | Iterable[Any]
"""An experiment, or anything with predictions that `load_dataset` takes."""


T = TypeVar("T")
Item = TypeVar("Item")
Texts = Mapping[str, str | None]


class Asking:
    """A bad key, a spent quota or `max_cost` raises `EvaluationError`. Paid replies stay cached."""

    def __init__(
        self,
        *,
        cache: bool | ReplyCache,
        concurrency: int,
        store: Folder = DEFAULT_FOLDER,
        max_cost: float | None = None,
    ) -> None:
        if concurrency < 1 or not (max_cost is None or max_cost >= 0):
            raise InputError("concurrency must be 1 or more, and max_cost 0 or more.")
        self.usage = Usage()
        self._concurrency = concurrency
        if cache is True:
            cache = SQLiteCache(store)
        budget = None if max_cost is None else Budget(max_cost)
        self._scope = Scope(None if cache is False else cache, budget)

    def each(self, work: Callable[[Item], Awaitable[T]], items: Sequence[Item]) -> list[T]:
        """Run `work`, which may call `ask`, on each item."""
        with use_scope(self._scope), tracing_to(None):
            return run_sync(map_bounded(work, items, self._concurrency))

    async def ask(
        self,
        judge: Judge,
        question: Question,
        texts: Texts,
        read: Callable[[dict[str, Any]], T],
        attempt: int = 0,
    ) -> Answer[T]:
        """`read` gets the reply's JSON object. Each `attempt` has its own place in the cache."""
        shown = "\n".join(filter(None, texts.values()))
        answer = await judge.ask(
            question, texts, lambda reply: read(_object_in(reply, shown)), draw=(attempt, 0)
        )
        self.usage.add(Usage.total(call.usage for call in answer.calls if call.usage))
        raise_if_fatal([answer.failure])
        return answer

    def ask_once(
        self, judge: Judge, question: Question, texts: Texts, read: Callable[[dict[str, Any]], T]
    ) -> Answer[T]:
        """Ask one question, from outside `each`."""
        [answer] = self.each(partial(self.ask, judge, question, read=read), [texts])
        return answer

    def grade(self, evaluator: Evaluator, cases: Sequence[Case]) -> list[dict[str, Score]]:
        async def grade_one(case: Case) -> dict[str, Score]:
            scores = await evaluator.agrade(case)
            self.usage.add(spent_on(scores))
            raise_if_fatal(score.error for score in scores)
            return {score.key: score for score in scores}

        return self.each(grade_one, cases)


def _object_in(reply: Reply, shown: str) -> dict[str, Any]:
    """The last whole object that the model wrote itself, and did not copy."""
    text = visible_text(reply.text)
    objects = own_objects(text, list(json_objects(text)), shown)
    if not objects or not objects[-1].closed:
        raise no_verdict(text, reply.cut_off)
    return objects[-1].value
