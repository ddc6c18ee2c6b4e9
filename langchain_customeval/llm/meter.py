"""Counting the model calls that an evaluator makes by itself, and holding them to the budget."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from langchain_customeval._support.compat.langchain import is_from_cache
from langchain_customeval.core.score import JudgeCall, Score
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure
from langchain_customeval.llm.bare_model import LIMIT_FIELDS, LONGEST_REPLY
from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.errors import classify
from langchain_customeval.llm.request import tokens_of
from langchain_customeval.llm.scope import current_scope
from langchain_customeval.messages.prices import cost_of
from langchain_customeval.messages.usage import Tokens, Usage, read_tokens, tier_in
from langchain_customeval.traces.reported import JUDGE_MARK

_USUAL_REPLY = 512
_WAIT_SECONDS = 0.01


@dataclass(frozen=True)
class _Call:
    """One in flight. No token of its prompt is shorter than a byte."""

    model: str | None
    prompt_bytes: int
    settings: dict[str, Any]

    def cost(self, reply_tokens: int | None = None) -> float | None:
        """With a reply of this length, or else the longest that it may have."""
        limits = (self.settings.get(name) for name in LIMIT_FIELDS)
        longest = next(filter(None, limits), LONGEST_REPLY)
        written = min(reply_tokens or longest, longest) * (self.settings.get("n") or 1)
        tokens = {"input_tokens": self.prompt_bytes, "output_tokens": written}
        return cost_of(self.model, None, None, tokens | tier_in(self.settings))


class _Meter(BaseCallbackHandler):
    """One evaluator's calls for one row.

    A callback may run on the event loop, and so cannot wait for money. The row waits before it
    starts, and a call for which too little is left is refused.
    """

    raise_error = True
    run_inline = True
    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self, budget: Budget | None, held: float) -> None:
        self.calls: list[JudgeCall] = []
        self.cost = 0.0
        self.refusal: EvaluationError | None = None
        self._budget = budget
        self._held = held
        self._open: dict[UUID, _Call] = {}
        self._lock = threading.Lock()

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **details: Any
    ) -> None:
        self.on_llm_start(serialized, [str(one.content) for one in messages[0]], **details)

    def on_llm_start(self, serialized: Any, prompts: list[str], **details: Any) -> None:
        metadata = details.get("metadata") or {}
        if metadata.get(JUDGE_MARK):  # One of our judges, which counts its own.
            return
        if current_scope().estimate is not None:
            raise EvaluationError(ErrorKind.DRY_RUN, "A dry run makes no requests.")
        settings = details.get("invocation_params") or {}
        size = len(f"{prompts}{settings}".encode(errors="replace"))
        call = _Call(metadata.get("ls_model_name"), size, settings)
        with self._lock:
            if self._budget:
                self._make_room(self._budget, call)
            self._open[details["run_id"]] = call

    def _make_room(self, budget: Budget, call: _Call) -> None:
        usual = budget.costliest_call or call.cost(_USUAL_REPLY) or 0.0
        lacking = max(0.0, usual * (len(self._open) + 1) - self._held)
        if self.refusal is None and not budget.hold(lacking, own=0 if self._open else self._held):
            self.refusal = budget.exhausted()
        if self.refusal:
            raise self.refusal
        self._held += lacking

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if (call := self._open.get(run_id)) is None:
            return
        choices = response.generations[0] if response.generations else []
        reply = getattr(choices[0], "message", None) if choices else None
        tokens: Tokens | None = read_tokens((response.llm_output or {}).get("token_usage"))
        names = [call.model]
        if isinstance(reply, AIMessage):
            tokens = tokens_of(reply) or tokens
            names.insert(0, reply.response_metadata.get("model_name"))
        if is_from_cache(reply):
            self._count(run_id, Usage())
        elif tokens is None:
            self._count(run_id, Usage(1, cost=call.cost() if self._budget else None, unreported=1))
        else:
            costs = (cost_of(name, None, None, tokens) for name in names)
            cost = next((cost for cost in costs if cost is not None), None)
            self._count(run_id, Usage(1, tokens["input_tokens"], tokens["output_tokens"], cost))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if call := self._open.get(run_id):
            may_be_billed = not isinstance(error, Exception) or classify(error).may_be_billed
            most = Usage(1, cost=call.cost(), unreported=1)
            self._count(run_id, most if may_be_billed else Usage())

    def close(self) -> None:
        """A call that outlives its evaluator, as after a timeout, is billed all the same."""
        for run_id, call in list(self._open.items()):
            self._count(run_id, Usage(1, cost=call.cost(), unreported=1))
        with self._lock:
            if self._budget:
                self._budget.release(self._held)
                self._held = 0.0
                self.refusal = self.refusal or self._budget.exhausted()

    def _count(self, run_id: UUID, usage: Usage) -> None:
        with self._lock:
            if (call := self._open.pop(run_id, None)) is None or not usage.requests:
                return
            self.calls.append(JudgeCall(call.model, usage=usage))
            if self._budget is None:
                return
            if usage.cost is None:
                self._budget.end(_unknown_price(call.model))
                self.refusal = self._budget.exhausted()
                return
            self._budget.has_unreported_call |= bool(usage.unreported)
            covered = min(usage.cost, self._held)
            self._held -= covered
            self.cost += usage.cost
            self._budget.release(covered, usage.cost)


def _unknown_price(model: str | None) -> str:
    return (
        f"max_cost needs the price of {model or 'the model'}, which an evaluator calls by itself. "
        "Leave out max_cost, or make it a judge with price=(input, output)."
    )


_meter: ContextVar[_Meter | None] = ContextVar("customeval_meter", default=None)
register_configure_hook(_meter, inheritable=True)


async def metered(evaluator: Hashable, grade: Callable[[], Awaitable[list[Score]]]) -> list[Score]:
    """The scores of `grade`, with the calls that it made. Past the limit they are unscored."""
    if _meter.get() is not None:
        return await grade()
    budget = current_scope().budget
    meter = _Meter(budget, await _admitted(budget, evaluator) if budget else 0.0)
    token = _meter.set(meter)
    try:
        scores = await grade()
        refusal = meter.refusal  # which the evaluator may have caught, and scored as a fail
    finally:
        _meter.reset(token)
        meter.close()
        if budget:
            budget.costliest_row[evaluator] = max(budget.costliest_row[evaluator] or 0, meter.cost)
    if refusal:
        scores = [Score.unscored(one.key, Failure.of(refusal), one.calls) for one in scores]
    if meter.calls:
        scores[0] = replace(scores[0], calls=(*scores[0].calls, *meter.calls))
    return scores


async def _admitted(budget: Budget, evaluator: Hashable) -> float:
    """Hold what its costliest row has cost. That is known once its first row has gone alone."""
    if evaluator not in budget.costliest_row:
        budget.costliest_row[evaluator] = None
        return 0.0
    while budget.spent < budget.limit:
        amount = budget.costliest_row[evaluator]
        if amount is None and current_scope().batches:  # The first row may take a day.
            break
        if amount is not None and (not amount or budget.hold(amount)):
            return amount
        await asyncio.sleep(_WAIT_SECONDS)
    return 0.0
