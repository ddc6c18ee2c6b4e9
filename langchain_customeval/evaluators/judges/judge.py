"""The one judge: put a question about some texts, and read the verdict."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, Literal, TypedDict, TypeVar, get_args

from langchain_core.prompt_values import ChatPromptValue

from langchain_customeval.core.row_secrets import outgoing_redactor
from langchain_customeval.core.score import JudgeCall, Score
from langchain_customeval.evaluators.judges.parsing.verdicts import no_verdict
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, load, messages_of
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, InputError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.caller import Caller
from langchain_customeval.llm.live import LiveTransport
from langchain_customeval.llm.model import LLM, Model
from langchain_customeval.llm.pickling import picklable
from langchain_customeval.llm.request import Reply, Request
from langchain_customeval.llm.sender import Sender
from langchain_customeval.messages.blocks import Block
from langchain_customeval.messages.prices import Price

T = TypeVar("T")
Explain = Literal["always", "failures", "never"]
_KEPT_CHARS = 100_000
_REASON_TOKENS = 60


class JudgeSettings(TypedDict, total=False):
    """How a judge is called.

    Attributes:
        explain: Which verdicts get a reason: "always", "failures" or "never".
        timeout: Seconds for one attempt, not counting time spent waiting for a turn.
        cache: Where replies are kept, such as `SQLiteCache()`. False turns off `evaluate`'s.
        price: Dollars per million input and output tokens, for a model that is not listed.
        requests_per_second: A known limit. Without it the pace adapts to 429 replies.
        structured: Whether to ask for structured output. By default, where the model suits it.
        max_chars: Shorten each text to this, keeping both ends, and flag the result.

    Example:
        >>> from langchain_customeval import RelevanceEvaluator
        >>> RelevanceEvaluator(**JudgeSettings(timeout=30)).judge.timeout
        30
    """

    explain: Explain
    timeout: float
    cache: ReplyCache | bool | None
    price: Price | None
    requests_per_second: float | None
    structured: bool | None
    max_chars: int | None


@dataclass(frozen=True, eq=False)
class Question:
    """A prompt, and the reply that it calls for."""

    prompt: JudgePrompt
    schema: dict[str, Any] | None = None
    output_tokens: int = 120
    """A guess, for estimates."""
    logprobs: bool = False
    is_verdict_alone: bool = False

    @cached_property
    def version(self) -> str:
        return self.prompt.version


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What was read from the judge's reply or, with no `value`, why nothing was."""

    value: T | None
    failure: Failure | None
    calls: tuple[JudgeCall, ...]

    def unscored(self, key: str) -> Score:
        assert self.failure is not None
        return Score.unscored(key, self.failure, self.calls)


@dataclass
class Judge:
    """A model that is asked for verdicts. See `JudgeSettings`."""

    llm: LLM = None
    timeout: float = 120.0
    cache: ReplyCache | bool | None = None
    price: Price | None = None
    requests_per_second: float | None = None
    structured: bool | None = None
    max_chars: int | None = None
    explain: Explain = "always"
    sampled: bool = False
    guidance: str = ""

    def __post_init__(self) -> None:
        for name in ("timeout", "requests_per_second", "max_chars"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}.")
        if self.explain not in get_args(Explain):
            raise InputError(f"explain must be one of {', '.join(get_args(Explain))}.")
        if self.cache is True:
            raise InputError("cache= takes a cache, such as SQLiteCache(), or False.")

    def __reduce__(self) -> tuple[Any, ...]:
        settings = [getattr(self, name) for name in self.__dataclass_fields__]
        return type(self), (picklable(self.llm), *settings[1:])

    @cached_property
    def model(self) -> Model:
        return Model(self.llm, sampled=self.sampled)

    @cached_property
    def _caller(self) -> Caller:
        transport = LiveTransport(self.model, self.timeout, self.requests_per_second)
        return Caller(self.model, Sender(self.model, transport, self.price), self.cache)

    @cached_property
    def _guided(self) -> dict[Question, Question]:
        return {}

    def guided(self, question: Question) -> Question:
        """The question, with `guidance` after its instructions."""
        if self.guidance and question not in self._guided:
            text = f"{question.prompt.instructions}\n{self.guidance}"
            prompt = question.prompt.model_copy(update={"instructions": text})
            self._guided[question] = replace(question, prompt=prompt)
        return self._guided.get(question, question)

    async def ask(
        self,
        question: Question,
        texts: Mapping[str, str | None],
        read: Callable[[Reply], T],
        *,
        images: Sequence[Block] = (),
        draw: tuple[int, int] = (0, 0),
        follow_up: str = "",
    ) -> Answer[T]:
        """Put a question about `texts`.

        Args:
            draw: Numbers the repeat and the sample.
            follow_up: Asks for free text instead. It comes last, so a server's cache has the rest.
        """
        question = self.guided(question)
        texts = outgoing_redactor().json(dict(texts))
        sent = {name: self._shorten(text) for name, text in texts.items()}
        ending = f"\n\n{follow_up}" if follow_up else ""
        request = self._request(question, {**sent, "reminder": ending}, tuple(images), draw)
        if follow_up:
            request = replace(request, schema=None, logprobs=False, output_tokens=_REASON_TOKENS)

        def with_reminder() -> Request:
            reminded = {**sent, "reminder": f"\n\n{load('reminder')}"}
            return self._request(question, reminded, request.images, draw)

        if question.is_verdict_alone and not follow_up:
            read = partial(_read_unquoted, read)
        again = None if follow_up else with_reminder
        outcome = await self._caller.ask(request, partial(_read_reply, read), again)
        reply = outcome.reply
        call = JudgeCall(
            model=(reply and reply.model) or self.model.name,
            prompt_version=question.version,
            prompt=request.text[:_KEPT_CHARS],
            reply=reply.text[:_KEPT_CHARS] if reply else None,
            usage=outcome.usage,
            cached=outcome.cached,
            shortened=sent != texts,
        )
        return Answer(outcome.value, outcome.failure, (call,))

    def _request(
        self,
        question: Question,
        texts: Mapping[str, str | None],
        images: tuple[Block, ...],
        draw: tuple[int, int],
    ) -> Request:
        system, user = question.prompt.texts(texts)
        structured = self.model.suits_schema if self.structured is None else self.structured
        return Request(
            ChatPromptValue(messages=messages_of(system, user, images)),
            f"{system}\n\n{user}" if system else user,
            images,
            question.schema if structured else None,
            question.logprobs or (question.is_verdict_alone and self.model.first.gives_logprobs),
            question.output_tokens,
            draw,
        )

    def _shorten(self, text: str | None) -> str | None:
        if text is None or self.max_chars is None or len(text) <= self.max_chars:
            return text
        half = self.max_chars // 2
        gap = f"\n[{len(text) - 2 * half} characters left out]\n"
        return text[:half] + gap + text[len(text) - half :]


def _read_reply(read: Callable[[Reply], T], reply: Reply) -> T:
    if reply.unreadable:
        raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, reply.unreadable)
    if reply.refused:
        raise EvaluationError(ErrorKind.REFUSAL, f"The judge declined. {reply.text[:200]}".strip())
    if not reply.text.strip():
        raise no_verdict("", reply.cut_off)
    return read(reply)


def _read_unquoted(read: Callable[[Reply], T], reply: Reply) -> T:
    """A bare label may come as a JSON string, which the parser would take for a quotation."""
    text = reply.text.strip()
    is_string = text.startswith('"') and text.endswith('"') and text.count('"') == 2
    return read(replace(reply, text=text[1:-1]) if is_string else reply)


async def ask_all(asks: Iterable[Awaitable[Answer[T]]]) -> Answer[list[T]]:
    """Several requests for one row. If any fails the row fails, and all are counted."""
    pending = list(asks)
    # A lone request needs no task of its own.
    answers = await asyncio.gather(*pending) if len(pending) > 1 else [await pending[0]]
    calls = tuple(call for answer in answers for call in answer.calls)
    if failure := next((answer.failure for answer in answers if answer.failure), None):
        return Answer(None, failure, calls)
    return Answer([answer.value for answer in answers if answer.value is not None], None, calls)
