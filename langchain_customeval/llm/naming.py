"""A model from its name."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel

from langchain_customeval.failures import InputError
from langchain_customeval.llm.openai_model import NO_KEY, OPENAI_HOST
from langchain_customeval.llm.vendors import package_classes

if TYPE_CHECKING:
    from langchain_openai import ChatOpenAI

DEFAULT_MODEL = "gpt-6-luna"
# A colon alone says nothing: "llama3:8b" is a model's name on an OpenAI-compatible server.
_PROVIDERS = frozenset(
    """
    anthropic anthropic_bedrock azure_ai azure_openai baseten bedrock bedrock_converse
    bedrock_mantle_anthropic bedrock_mantle_openai cohere deepseek fireworks google_anthropic_vertex
    google_genai google_vertexai groq huggingface ibm langsmith litellm meta mistralai nvidia ollama
    openrouter perplexity together upstage xai
    """.split()  # noqa: SIM905
)


def named_model(name: str | None, *, sampled: bool = False) -> BaseChatModel:
    """As repeatable as the model allows, unless it is to be `sampled`."""
    name = name or os.environ.get("CUSTOMEVAL_MODEL") or DEFAULT_MODEL
    provider, _, model = name.partition(":")
    if not (model and provider in _PROVIDERS):
        return named_openai_model(name.removeprefix("openai:"), sampled=sampled)
    llm = _openrouter(model) if provider == "openrouter" else _other(model, provider)
    if not sampled:
        _make_repeatable(llm)
    return llm


def named_openai_model(name: str | None, *, sampled: bool = False, **settings: Any) -> "ChatOpenAI":
    from langchain_openai import ChatOpenAI  # slow to import
    from openai import OpenAIError

    name = name or os.environ.get("CUSTOMEVAL_MODEL") or DEFAULT_MODEL
    if name == DEFAULT_MODEL:
        settings.setdefault("reasoning_effort", "none")
    try:
        llm = ChatOpenAI(model=name, **settings)
    except OpenAIError:  # No key was found, neither OpenAI's nor that of LangSmith's gateway.
        settings["api_key"] = NO_KEY
        llm = ChatOpenAI(model=name, **settings)
    is_foreign = ":" in name and not name.startswith("ft:")
    if is_foreign and llm.root_async_client.base_url.host == OPENAI_HOST:
        raise InputError(
            f"{name.partition(':')[0]!r} is not a known provider, and OpenAI has no model "
            f"{name!r}. Pass the model itself, or set OPENAI_BASE_URL to the server that has it."
        )
    if not (sampled or "temperature" in settings):
        _make_repeatable(llm)
    return llm


def _other(model: str, provider: str) -> BaseChatModel:
    """langchain knows more providers than langchain-classic, but need not be installed."""
    package = "langchain" if find_spec("langchain") else "langchain_classic"
    init_chat_model = import_module(f"{package}.chat_models").init_chat_model
    llm: BaseChatModel = init_chat_model(model, model_provider=provider)
    return llm


def _openrouter(model: str) -> BaseChatModel:
    """langchain-classic's `init_chat_model` does not know it."""
    try:
        from langchain_openrouter import ChatOpenRouter
    except ImportError:
        raise InputError("An openrouter: model needs: pip install langchain-openrouter") from None
    return ChatOpenRouter(model=model)


def _make_repeatable(llm: BaseChatModel) -> None:
    profile = llm.profile or {}
    if profile.get("temperature") is False or "temperature" not in type(llm).model_fields:
        return
    # OpenAI's models reject a temperature while they reason.
    is_openai = "BaseChatOpenAI" in package_classes(llm)
    if is_openai and profile.get("reasoning_output") and vars(llm)["reasoning_effort"] != "none":
        return
    setattr(llm, "temperature", 0)  # noqa: B010
