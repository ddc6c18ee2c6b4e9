"""The LangChain cache through which the application's chat models get replayed replies."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.outputs import ChatGeneration, Generation

from langchain_customeval._support.compat.langchain import is_chat_prompt
from langchain_customeval.runner.replay.recorder import replayed_reply

Replies = Sequence[Generation]


class _ReplayCache(BaseCache):
    """LangChain has one cache for the process. All but a row's replies go to the user's own.

    LangChain's async defaults would take each call to a thread, and past that cache's async side.
    """

    def __init__(self, own: BaseCache | None) -> None:
        self.own = own
        self.open_runs = 0

    def lookup(self, prompt: str, llm_string: str) -> Replies | None:
        if (replies := _replayed(prompt)) or self.own is None:
            return replies
        return self.own.lookup(prompt, llm_string)

    async def alookup(self, prompt: str, llm_string: str) -> Replies | None:
        if (replies := _replayed(prompt)) or self.own is None:
            return replies
        return await self.own.alookup(prompt, llm_string)

    def update(self, prompt: str, llm_string: str, return_val: Replies) -> None:
        if self.own is not None:
            self.own.update(prompt, llm_string, return_val)

    async def aupdate(self, prompt: str, llm_string: str, return_val: Replies) -> None:
        if self.own is not None:
            await self.own.aupdate(prompt, llm_string, return_val)

    def clear(self, **kwargs: Any) -> None:
        if self.own is not None:
            self.own.clear(**kwargs)


def _replayed(prompt: str) -> Replies | None:
    # A text model asks the cache before it starts a step, so the last request is another's.
    reply = replayed_reply() if is_chat_prompt(prompt) else None
    return None if reply is None else [ChatGeneration(message=reply)]


_lock = threading.Lock()


@contextmanager
def replaying() -> Iterator[None]:
    """Runs share the cache. The last to end puts the user's back, unless they have set another."""
    with _lock:
        found = get_llm_cache()
        cache = found if isinstance(found, _ReplayCache) else _ReplayCache(found)
        cache.open_runs += 1
        set_llm_cache(cache)
    try:
        yield
    finally:
        with _lock:
            cache.open_runs -= 1
            if not cache.open_runs and get_llm_cache() is cache:
                set_llm_cache(cache.own)
