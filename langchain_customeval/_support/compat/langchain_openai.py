"""What we use of langchain-openai beyond its documented interface."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.outputs import ChatResult

if TYPE_CHECKING:  # The SDK is slow to import, and only an OpenAI model needs it.
    from langchain_openai.chat_models.base import BaseChatOpenAI


class NotACompletionError(ValueError):
    """The server answered with success, and with something other than a chat completion."""

    status_code = 200

    def __str__(self) -> str:
        return f"The server sent {self.args[0]!r:.300}"


def uses_responses_api(llm: BaseChatOpenAI) -> bool:
    """Whether a plain call goes to the Responses API, by the model's name or its settings."""
    return llm._use_responses_api(llm.model_kwargs)


def openai_result(llm: BaseChatOpenAI, body: dict[str, Any]) -> ChatResult:
    """What a call would have made of this reply."""
    from langchain_openai.chat_models.base import _construct_lc_result_from_responses_api
    from openai.types.responses import Response

    if body.get("object") == "response":
        return _construct_lc_result_from_responses_api(
            Response.model_construct(**_with_logprobs(body))
        )
    return _chat_result(llm._create_chat_result, body)


def reading_every_reply(llm: BaseChatOpenAI) -> BaseChatOpenAI:
    """A copy that reads what LangChain would raise on, or else says that the server did answer."""
    from langchain_openai import AzureChatOpenAI
    from langchain_openai.chat_models.base import BaseChatOpenAI

    create: Callable[..., ChatResult] = llm._create_chat_result
    if isinstance(llm, AzureChatOpenAI):  # It raises on what its filter cut, losing the usage.
        create = partial(BaseChatOpenAI._create_chat_result, llm)
    copy = llm.model_copy()
    vars(copy)["_create_chat_result"] = partial(_chat_result, create)
    return copy


def _chat_result(
    create: Callable[..., ChatResult], response: Any, *others: Any, **named: Any
) -> ChatResult:
    """`response` is a dict, the SDK's object, or the text of a body that is not JSON."""
    if _field(response, "error"):  # which LangChain raises, with the provider's codes
        return create(response, *others, **named)
    try:
        _set_roles(response)
        result = create(response, *others, **named)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise NotACompletionError(response) from error
    if not result.generations:
        raise NotACompletionError(response)
    return result


def _field(response: Any, name: str) -> Any:
    return response.get(name) if isinstance(response, dict) else getattr(response, name, None)


def _set_roles(response: Any) -> None:
    """Some servers give no role, or their own. LangChain then raises, or drops the usage."""
    for choice in _field(response, "choices") or ():
        if isinstance(choice, dict):
            choice["message"]["role"] = "assistant"
        else:
            choice.message.role = "assistant"


def with_plain_replies(llm: BaseChatOpenAI) -> BaseChatOpenAI:
    """A copy whose chat completions reach LangChain as dicts, as those of a batch do.

    The SDK would build typed objects, which LangChain at once turns into dicts again.
    """
    from langchain_openai.chat_models.base import BaseChatOpenAI

    if type(llm)._create_chat_result is not BaseChatOpenAI._create_chat_result:
        return llm  # A subclass that reads replies in its own way may expect the objects.
    client = llm.root_async_client.with_options()
    client._process_response_data = lambda *, data, **_: data
    return llm.model_copy(update={"async_client": client.chat.completions})


def keep_logprobs(client: Any) -> None:
    """Have an SDK client of our own copy a response's logprobs to where LangChain keeps them."""
    process = client._process_response_data

    def with_logprobs(*, data: Any, **others: Any) -> Any:
        return process(data=_with_logprobs(data), **others)

    client._process_response_data = with_logprobs


def _with_logprobs(response: dict[str, Any]) -> dict[str, Any]:
    """LangChain drops them from the Responses API's text, and keeps its `metadata`."""
    tokens: list[dict[str, Any]] = []
    for item in response.get("output") or ():
        for part in item.get("content") or ():
            tokens += part.get("logprobs") or ()
    if not tokens:
        return response
    return response | {"metadata": {"logprobs": {"content": tokens}}}
