"""A model from its name."""

import os
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel

from langchain_customeval.failures import InputError
from langchain_customeval.llm.openai_model import NO_KEY
from langchain_customeval.llm.vendors import package_classes

if TYPE_CHECKING:
    from langchain_openai import ChatOpenAI

DEFAULT_MODEL = "gpt-6-luna"
# A colon alone says nothing: "llama3:8b" is a model's name on an OpenAI-compatible server.
_PROVIDERS = frozenset(
    """
    anthropic azure_ai azure_openai bedrock bedrock_converse cohere deepseek fireworks
    google_anthropic_vertex google_genai google_vertexai groq huggingface ibm mistralai nvidia
    ollama openrouter perplexity together upstage xai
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

    name = name or os.environ.get("CUSTOMEVAL_MODEL") or DEFAULT_MODEL
    if name == DEFAULT_MODEL:
        settings.setdefault("reasoning_effort", "none")
    if "api_key" not in settings and not os.environ.get("OPENAI_API_KEY"):
        settings["api_key"] = NO_KEY
    llm = ChatOpenAI(model=name, **settings)
    if not (sampled or "temperature" in settings):
        _make_repeatable(llm)
    return llm


def _other(model: str, provider: str) -> BaseChatModel:
    from langchain_classic.chat_models.base import init_chat_model

    return init_chat_model(model, model_provider=provider)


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
