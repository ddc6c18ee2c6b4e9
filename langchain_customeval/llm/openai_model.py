"""`ChatOpenAI` as a judge: a private copy that is fast and does not retry.

The OpenAI SDK takes a third of a second to import, so it is imported only where a model needs it.
"""

from __future__ import annotations

import asyncio
import atexit
import os
from collections import OrderedDict
from functools import cache
from typing import TYPE_CHECKING, Any

from langchain_customeval._support.compat.langchain_openai import (
    keep_logprobs,
    reading_every_reply,
    uses_responses_api,
    with_plain_replies,
)
from langchain_customeval._support.secrets import remember_secret
from langchain_customeval.llm.request import SCHEMA_NAME, Request

if TYPE_CHECKING:
    from langchain_openai.chat_models.base import BaseChatOpenAI

NO_KEY = "unused"
"""Local servers take any key, and `ChatOpenAI` cannot be built without one."""
OPENAI_HOST = "api.openai.com"
_LOGPROBS = 20


def endpoint_of(llm: BaseChatOpenAI) -> str:
    """The URL that requests go to, also where it came from the environment."""
    remember_secret(llm.root_async_client.api_key)
    return str(llm.root_async_client.base_url)


def lacks_key(llm: BaseChatOpenAI) -> bool:
    client = llm.root_async_client
    return bool(client.api_key == NO_KEY and client.base_url.host == OPENAI_HOST)


def has_own_transport(llm: BaseChatOpenAI) -> bool:
    """Whether the user set up the sync transport (a proxy, certificates), which must be kept."""
    return llm.http_client is not None and llm.root_client is not None


def without_retries(llm: BaseChatOpenAI) -> BaseChatOpenAI:
    return _with_client_options(llm, max_retries=0)


def _with_client_options(
    llm: BaseChatOpenAI, async_transport: Any = None, **options: Any
) -> BaseChatOpenAI:
    root = llm.root_async_client.with_options(**options, http_client=async_transport)
    update: dict[str, Any] = {"root_async_client": root, "async_client": root.chat.completions}
    if llm.root_client is not None:
        sync = llm.root_client.with_options(**options)
        update |= {"root_client": sync, "client": sync.chat.completions}
    return llm.model_copy(update=update)


def prepared(
    llm: BaseChatOpenAI, timeout: float, schema: dict[str, Any] | None, request: Request
) -> BaseChatOpenAI:
    """A copy for the running loop that leaves caching to the judge."""
    transport = llm.http_async_client or _transport(asyncio.get_running_loop())
    # The SDK's own limit would count the wait in line. Only a call on a thread needs it to end.
    limit = llm.request_timeout or (timeout if has_own_transport(llm) else None)
    llm = _with_client_options(llm, transport, timeout=limit)
    update = {"cache": False}
    if not request.stream:
        update["streaming"] = False
    if request.stream_usage and llm.stream_usage is None:  # LangChain asks only OpenAI for it.
        update["stream_usage"] = True
    llm = with_plain_replies(llm.model_copy(update=update))
    if request.logprobs:
        llm = _with_logprobs(llm)
    if schema:
        llm = _with_schema(llm, schema)
    return reading_every_reply(llm)


@cache
def _transport(loop: asyncio.AbstractEventLoop) -> Any:
    """One connection pool for all judges, on a shared loop."""
    import openai

    client = openai.DefaultAioHttpClient()
    owner = os.getpid()  # A forked child inherits the exit hook, and not the loop.

    @atexit.register
    def close() -> None:
        if os.getpid() == owner:
            asyncio.run_coroutine_threadsafe(client.aclose(), loop).exception(timeout=5)

    return client


def _with_logprobs(llm: BaseChatOpenAI) -> BaseChatOpenAI:
    if not uses_responses_api(llm):
        return llm.model_copy(update={"logprobs": True, "top_logprobs": _LOGPROBS})
    for client in filter(None, (llm.root_client, llm.root_async_client)):
        keep_logprobs(client)
    include = [*(llm.include or ()), "message.output_text.logprobs"]
    return llm.model_copy(update={"include": include, "top_logprobs": _LOGPROBS})


def _with_schema(llm: BaseChatOpenAI, schema: dict[str, Any]) -> BaseChatOpenAI:
    """A copy that asks for JSON of this schema, and returns the reply whatever it holds."""
    spec = {
        "type": "json_schema",
        "json_schema": {"name": SCHEMA_NAME, "strict": True, "schema": schema},
    }
    if uses_responses_api(llm):
        return llm.model_copy(
            update={"model_kwargs": {**llm.model_kwargs, "response_format": spec}}
        )
    # As an argument it would go through the SDK's parser, which is slow and drops a cut-off reply.
    # The SDK walks every plain dict of a request in search of large images, and skips a subclass.
    body = {**(llm.extra_body or {}), "response_format": OrderedDict(spec)}
    return llm.model_copy(update={"extra_body": body})
