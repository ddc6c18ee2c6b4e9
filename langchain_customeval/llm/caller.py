"""The one way to call a model: from the cache if possible, and otherwise within the budget."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from langchain_customeval.failures import ErrorKind, EvaluationError, Failure
from langchain_customeval.llm.cache import InFlight, ReplyCache, cache_key
from langchain_customeval.llm.model import Model
from langchain_customeval.llm.request import Reply, Request
from langchain_customeval.llm.scope import current_scope
from langchain_customeval.llm.sender import Sender
from langchain_customeval.messages.usage import Usage

T = TypeVar("T")
_WORTH_ASKING_AGAIN = (ErrorKind.EMPTY_REPLY, ErrorKind.UNREADABLE_REPLY, ErrorKind.OUT_OF_RANGE)
_NOT_SENT = Failure(ErrorKind.DRY_RUN, "A dry run makes no requests.")


class PartlyReadError(EvaluationError):
    """Some of a reply could not be read. If asking again is no better, `value` stands."""

    def __init__(self, cause: EvaluationError, value: Any) -> None:
        super().__init__(cause.kind, cause.message)
        self.value = value


@dataclass
class Outcome(Generic[T]):
    """What was read from a reply, or the `failure`. Either way, `usage` is what was paid."""

    value: T | None = None
    failure: Failure | None = None
    reply: Reply | None = None
    usage: Usage = field(default_factory=Usage)
    cached: bool = False


@dataclass
class Caller:
    """A model, and how its replies are read and kept.

    Attributes:
        cache: None uses the run's, and False none.
    """

    model: Model
    sender: Sender
    cache: ReplyCache | bool | None = None
    _in_flight: InFlight = field(default_factory=InFlight)

    async def ask(
        self,
        request: Request,
        read: Callable[[Reply], T],
        again: Callable[[], Request] | None = None,
    ) -> Outcome[T]:
        """Get a reply that `read` accepts. Only such a reply is cached.

        Args:
            read: Raises `EvaluationError` for a reply that it cannot use.
            again: Makes the request to send, once, after an empty or unreadable reply.
        """
        if request.images and not self.model.takes_images:
            message = f"The row has an image, and {self.model.name or 'the judge'} takes none."
            return Outcome(failure=Failure(ErrorKind.UNSUPPORTED_CONTENT, message))
        cache = current_scope().cache if self.cache is None else self.cache
        if cache is None or isinstance(cache, bool) or self.model.identity is None:
            outcome, _ = await self._ask_model(request, read, again)
            return outcome
        key = cache_key(self.model.identity, request)
        async with self._in_flight.holding(key) as turn:
            if turn.failure:
                return Outcome(failure=turn.failure)
            if (kept := _from_cache(cache.get(key), read)) is not None:
                await self.sender.count_sent_earlier(request, kept.usage)
                return kept
            outcome, is_whole = await self._ask_model(request, read, again)
            if is_whole:
                cache.put(key, vars(outcome.reply))
            elif current_scope().batches:  # Each further try would take a batch of its own.
                turn.failure = outcome.failure
            return outcome

    async def _ask_model(
        self, request: Request, read: Callable[[Reply], T], again: Callable[[], Request] | None
    ) -> tuple[Outcome[T], bool]:
        """The outcome, and whether all of the reply was read."""
        if (estimate := current_scope().estimate) is not None:
            estimate.add(self.sender.estimate(request))
            return Outcome(failure=_NOT_SENT), False
        outcome: Outcome[T] = Outcome()
        while True:
            try:
                outcome.reply = await self.sender.send(request, outcome.usage)
                outcome.value = read(outcome.reply)
                return outcome, True
            except EvaluationError as error:
                if isinstance(error, PartlyReadError):
                    outcome.value = error.value
                if again is None or error.kind not in _WORTH_ASKING_AGAIN:
                    outcome.failure = Failure.of(error) if outcome.value is None else None
                    return outcome, False
            request = again()
            again = None


def _from_cache(kept: dict[str, Any] | None, read: Callable[[Reply], T]) -> Outcome[T] | None:
    if kept is None:
        return None
    try:
        reply = Reply(**kept)
        return Outcome(read(reply), reply=reply, cached=True)
    except (EvaluationError, TypeError):
        return None  # damaged, so it is a miss
