"""Getting one reply: within the budget, and without any setting that the provider refuses."""

import asyncio
import logging
import math
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

import regex

from langchain_customeval.core.wording import argument
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.llm import openai_model
from langchain_customeval.llm.bare_model import BareModel
from langchain_customeval.llm.budget import Budget
from langchain_customeval.llm.errors import ADVICE, EMPTY_STREAM, RequestError
from langchain_customeval.llm.finish import TOKEN_LIMIT
from langchain_customeval.llm.model import Model
from langchain_customeval.llm.request import Answered, Reply, Request
from langchain_customeval.llm.scope import current_scope
from langchain_customeval.messages.prices import Price
from langchain_customeval.messages.usage import Tokens, Usage

# Tokenizers split at these before they merge, so a text has about this many tokens or more.
_PIECE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,3}|[\p{L}\p{M}'’]+|\p{N}{1,3}|[^\s\w]+(?!\p{L})"
)
_LEAST_TOKENS_PER_PIECE = 0.8
_SMALLEST_CUT = 1024  # A smaller count is as likely one that leaves out a cached prefix.
_WINDOWS = [2**power for power in range(11, 19)]
_KEPT_AT_START = 5


def was_cut(text: str, tokens_read: int, model: BareModel) -> bool:
    """Whether the server's count of prompt tokens shows that it read only part of `text`."""
    window = model.setting("num_ctx")
    # A hosted model, which has a profile, refuses what is too long.
    possible = [] if model.profile else _WINDOWS
    windows = [window] if window else possible
    if any(_is_cut_to(size, text, tokens_read) for size in windows):
        return True
    if tokens_read < _SMALLEST_CUT or len(text.encode(errors="replace")) < 4 * tokens_read:
        return False
    return tokens_read < _LEAST_TOKENS_PER_PIECE * len(_PIECE.findall(text))


def _is_cut_to(window: int, text: str, tokens_read: int) -> bool:
    """By its version, Ollama keeps a full window or half of one."""
    if window - 1 <= tokens_read <= window:
        return True
    is_half = 0 <= tokens_read - window // 2 <= _KEPT_AT_START
    return is_half and len(text.encode(errors="replace")) / 3 > window


T = TypeVar("T")
BATCH_PRICE = 0.5
# Under a budget, a reply is limited to so many tokens until one needs more.
_FIRST_LIMIT = 512
_FIRST_LIMIT_WITH_REASONING = 4096
_LIMIT_GROWTH = 4
# The settings that a request can do without, and what errors call them.
_OPTIONAL = {
    "temperature": re.compile(r"temperature", re.IGNORECASE),
    "logprobs": re.compile(r"logprobs", re.IGNORECASE),
    "schema": re.compile(r"response_format|schema|tool_?choice|output_?config|\.format", re.I),
    "max_tokens": re.compile(r"max_?(?:completion_|output_?)?tokens", re.IGNORECASE),
    "stream": re.compile(EMPTY_STREAM),
    "stream_usage": re.compile(r"stream_options|include_usage", re.IGNORECASE),
}
_logger = logging.getLogger("langchain_customeval")


class Transport(Protocol):
    is_batch: bool

    async def with_retries(self, attempt: Callable[[], Awaitable[T]]) -> T: ...

    async def send(self, request: Request) -> Answered: ...

    async def sent_earlier(self, request: Request) -> Answered | None:
        """The reply, where another process has sent this request and paid for it."""


class Sender:
    """Sends one model's requests, live or in the run's batches.

    Args:
        price: Dollars per million input and output tokens, for a model that is not listed.
    """

    def __init__(self, model: Model, live: Transport, price: Price | None) -> None:
        self._model = model
        self._live = live
        self._price = price
        self._refused: frozenset[str] = frozenset()
        self._choices: int = model.first.setting("n") or 1
        self._prompt_ratio = 1.0  # the most tokens that a prompt had for each that was foreseen
        self._replied_as: str | None = None
        self._limit = _FIRST_LIMIT_WITH_REASONING if model.first.may_reason else _FIRST_LIMIT

    @property
    def _transport(self) -> Transport:
        batches = current_scope().batches
        return batches.transport(self._model) if batches else self._live

    def estimate(self, request: Request) -> Usage:
        return self._usage(request.foreseen_tokens() | self._model.first.tier, self._replied_as)

    async def send(self, request: Request, paid: Usage) -> Reply:
        """Everything that is billed on the way is added to `paid`."""
        if (llm := self._model.first.openai) and openai_model.lacks_key(llm):
            raise EvaluationError(
                ErrorKind.AUTHENTICATION,
                "The judge has no API key. Set OPENAI_API_KEY, set OPENAI_BASE_URL to a local "
                f"server, or choose another provider's model with {argument('llm')}.",
            )
        refused = self._refused
        while True:
            wanted = self._with_settings(request, refused)
            try:
                attempt = partial(self._attempt, wanted, paid)
                reply = await self._transport.with_retries(attempt)
            except RequestError as error:
                dropped = _settings_to_drop(error, wanted)
                if not dropped:
                    raise
                refused |= dropped
                continue
            self._remember(refused)  # Only now is it certain that they were the cause.
            if reply is not None:
                return reply

    async def count_sent_earlier(self, request: Request, paid: Usage) -> None:
        """For a cached reply, add what it cost if a batch of this experiment brought it.

        The process that collected it ended before the row, which holds the cost, was saved.
        """
        with suppress(RequestError):  # The reply itself is at hand.
            if earlier := await self._transport.sent_earlier(request):
                self._counted(request, earlier, paid)

    def _remember(self, refused: frozenset[str]) -> None:
        if "temperature" in refused - self._refused:
            _logger.warning("%s takes no temperature, so it is asked without.", self._model.name)
        self._refused |= refused

    def _with_settings(self, request: Request, refused: frozenset[str]) -> Request:
        max_tokens = None
        if current_scope().budget and "max_tokens" not in refused:
            limit = max(self._limit, _LIMIT_GROWTH * request.output_tokens)
            limit += self._model.first.thinking_tokens
            can_limit = all(model.limit_field for model in self._model.bare_models)
            max_tokens = limit if can_limit and limit < self._longest_reply else None
        if not refused and max_tokens is None:
            return request
        return replace(
            request,
            schema=None if "schema" in refused else request.schema,
            logprobs=request.logprobs and "logprobs" not in refused,
            temperature="temperature" not in refused,
            max_tokens=max_tokens,
            stream="stream" not in refused,
            stream_usage="stream_usage" not in refused,
        )

    @property
    def _longest_reply(self) -> int:
        return max(model.longest_reply for model in self._model.bare_models)

    async def _attempt(self, request: Request, paid: Usage) -> Reply | None:
        """None where our own limit cut the reply off, so that it is to be asked for again."""
        transport = self._transport
        if earlier := await transport.sent_earlier(request):
            reply, tokens = self._counted(request, earlier, paid)
            is_short = tokens and tokens["output_tokens"] < self._longest_reply / 2
            if reply.cut_off and is_short:  # The earlier run's budget may have limited it.
                return None
            return self._checked(request, reply, tokens)
        if budget := current_scope().budget:
            return await self._attempt_within(budget, request, paid)
        reply, tokens = await self._send_and_count(request, paid)
        return self._checked(request, reply, tokens)

    async def _attempt_within(self, budget: Budget, request: Request, paid: Usage) -> Reply | None:
        reserved = await self._reserve(budget, request)
        sent = self._affordable(request, reserved)
        usage = Usage()
        try:
            reply, tokens = await self._send_and_count(sent, usage)
        finally:
            if usage.unreported:
                usage.cost = self._worst_cost(sent)
            paid.add(usage)
            budget.settle(reserved, reserved if usage.cost is None else usage.cost)
        if not (sent.max_tokens and _was_cut_by(sent.max_tokens, reply, tokens)):
            return self._checked(request, reply, tokens)
        if sent.max_tokens != request.max_tokens:
            raise budget.exhausted()
        self._limit = max(self._limit, _LIMIT_GROWTH * sent.max_tokens)
        return None

    async def _send_and_count(self, request: Request, paid: Usage) -> Answered:
        try:
            answered = await self._transport.send(request)
        except (RequestError, asyncio.CancelledError) as error:
            if not isinstance(error, RequestError) or error.may_be_billed:
                paid.add(Usage(requests=1, cost=self._worst_cost(request), unreported=1))
            raise
        return self._counted(request, answered, paid)

    def _counted(self, request: Request, answered: Answered, paid: Usage) -> Answered:
        reply, tokens = answered
        self._replied_as = reply.model or self._model.name
        foreseen = request.foreseen_tokens()
        if tokens:
            ratio = tokens["input_tokens"] / max(foreseen["input_tokens"], 1)
            self._prompt_ratio = max(ratio, self._prompt_ratio)
        billed = tokens
        if tokens is None and reply.refused:  # LangChain drops the count of a blocked prompt.
            billed = {**foreseen, "output_tokens": 0}
        paid.add(self._usage(billed, reply.model) if billed else Usage(1, cost=None, unreported=1))
        return answered

    def _checked(self, request: Request, reply: Reply, tokens: Tokens | None) -> Reply:
        read = tokens["input_tokens"] if tokens else 0
        if was_cut(request.text, read, self._model.that_replied(reply.model)):
            raise EvaluationError(
                ErrorKind.TOO_LONG,
                f"{ADVICE[ErrorKind.TOO_LONG]}. The server read only {read:,} tokens of the "
                "prompt. For Ollama, raise num_ctx.",
            )
        return reply

    async def _reserve(self, budget: Budget, request: Request) -> float:
        most = self._worst_cost(request)
        if most is not None:
            # A batch cannot wait a day for each of the last requests.
            least = max(self._least_cost(request), most if self._transport.is_batch else 0)
            reserved = await budget.reserve(max(most, least), least)
            if reserved >= self._least_cost(request):  # which may have grown while it waited
                return reserved
            budget.settle(reserved, 0.0)
            return await self._reserve(budget, request)
        # A deployment's model is known only from a reply, so the first request goes alone.
        if self._model.first.vendor.is_named_by_reply and self._replied_as is None:
            everything = await budget.reserve(math.inf, math.ulp(0))
            if self._replied_as is None:
                return everything
            budget.settle(everything, 0.0)
            return await self._reserve(budget, request)
        raise EvaluationError(
            ErrorKind.BUDGET,
            "max_cost needs the price of the judge's model, which is not known. "
            "Give the judge price=(input, output), in dollars per million tokens.",
        )

    def _least_cost(self, request: Request) -> float:
        return self._cost(request, request.output_tokens + self._model.first.thinking_tokens)

    def _worst_cost(self, request: Request) -> float | None:
        """With the costliest model that may reply, and the prompt written to a cache."""
        sent = request.most_input_tokens()
        written = (request.max_tokens or self._longest_reply) * self._choices
        tokens: Tokens = {"input_tokens": sent, "output_tokens": written}
        tokens |= self._model.first.tier
        details = {"cache_creation": sent}
        names = [model.name for model in self._model.bare_models[1:]]
        first, *others = (
            self._usage({**tokens, "input_token_details": details}, name).cost
            for name in (self._replied_as, *names)
        )
        return None if first is None else max([first, *filter(None, others)])

    def _affordable(self, request: Request, reserved: float) -> Request:
        """The last requests of a budget get the limit that the money left can pay for."""
        if not request.max_tokens:
            return request
        prompt = self._cost(request, 0)
        whole = self._cost(request, request.max_tokens)
        if whole <= reserved or whole == prompt:
            return request
        share = (reserved - prompt) / (whole - prompt)
        return replace(request, max_tokens=max(1, int(share * request.max_tokens)))

    def _cost(self, request: Request, reply_tokens: int) -> float:
        """Of a prompt of the foreseen size, and replies of this length."""
        sent = round(request.foreseen_tokens()["input_tokens"] * self._prompt_ratio)
        tokens = {"input_tokens": sent, "output_tokens": reply_tokens * self._choices}
        return self._usage(tokens | self._model.first.tier, self._replied_as).cost or 0.0

    def _usage(self, tokens: Tokens, replied_as: str | None) -> Usage:
        cost = self._model.cost(tokens, self._price, replied_as)
        if cost and current_scope().batches:
            cost *= BATCH_PRICE
        return Usage(1, tokens["input_tokens"], tokens["output_tokens"], cost)


def _was_cut_by(limit: int, reply: Reply, tokens: Tokens | None) -> bool:
    """A count tells best, as a server may have a lower limit, or a word of its own for ours."""
    if tokens is None:
        return reply.cut_off == TOKEN_LIMIT
    return bool(reply.cut_off and tokens["output_tokens"] > limit / 2)


def _settings_to_drop(error: RequestError, request: Request) -> set[str]:
    """The settings to do without: those that the error names, or else the two least usual."""
    if not error.rejected:
        return set()
    present = {name for name in _OPTIONAL if getattr(request, name)}
    named = {name for name in present if _OPTIONAL[name].search(error.message)}
    return named or present & {"schema", "logprobs"}
