"""What we use of langchain-openai beyond its documented interface."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from langchain_core.outputs import ChatResult

if TYPE_CHECKING:  # The SDK is slow to import, and only an OpenAI model needs it.
    from langchain_openai.chat_models.base import BaseChatOpenAI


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
    return llm._create_chat_result(body)


def keeping_filtered_replies(llm: BaseChatOpenAI) -> BaseChatOpenAI:
    """A copy that returns what Azure's filter cut. `AzureChatOpenAI` raises, losing its usage."""
    from langchain_openai.chat_models.base import BaseChatOpenAI

    def create(response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        return BaseChatOpenAI._create_chat_result(llm, response, generation_info)

    copy = llm.model_copy()
    vars(copy)["_create_chat_result"] = create
    return copy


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
