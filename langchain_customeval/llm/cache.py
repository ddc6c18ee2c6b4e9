"""Paying for each answer once."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from langchain_customeval._support.codec import dumps
from langchain_customeval.failures import Failure
from langchain_customeval.llm.request import Request


class ReplyCache(Protocol):
    """Replies by key. Both calls are thread-safe, never raise, and are quick enough for a loop."""

    def get(self, key: str) -> dict[str, Any] | None: ...

    def put(self, key: str, reply: dict[str, Any]) -> None: ...


def cache_key(model_identity: str, request: Request) -> str:
    parts = (model_identity, request.schema, request.logprobs, request.draw, request.images)
    return hashlib.sha256(dumps([*parts, request.text])).hexdigest()


@dataclass
class Turn:
    """Set `failure` to hand it to those that are waiting. It starts as what was handed on."""

    failure: Failure | None = None


class InFlight:
    """Lets one caller at a time work on a key, so that the others find its reply in the cache."""

    def __init__(self) -> None:
        self._holders: dict[str, Future[Turn]] = {}

    @asynccontextmanager
    async def holding(self, key: str) -> AsyncIterator[Turn]:
        mine: Future[Turn] = Future()  # not asyncio's, as callers may be on different loops
        turn = Turn()
        while (other := self._holders.setdefault(key, mine)) is not mine:
            turn.failure = (await asyncio.shield(asyncio.wrap_future(other))).failure
        try:
            yield turn
        finally:
            del self._holders[key]
            mine.set_result(turn)
