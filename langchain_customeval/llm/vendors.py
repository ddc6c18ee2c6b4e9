"""What sets one provider's LangChain class apart from the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_customeval._support.compat import chat_models
from langchain_customeval.llm import openai_model

SETTINGS_PREFIXES = tuple(
    """
    CUSTOMEVAL_ OPENAI_ ANTHROPIC_ AWS_ AZURE_ CO_API_ COHERE_ DEEPSEEK_ FIREWORKS_ GEMINI_ GOOGLE_
    GROQ_ HF_TOKEN HUGGINGFACEHUB_ MISTRAL_ NVIDIA_ OLLAMA_ OPENROUTER_ PERPLEXITY_ PPLX_ TOGETHER_
    UPSTAGE_ WATSONX_ XAI_ BASETEN_ LITELLM_ META_ MODEL_API_KEY LANGSMITH_GATEWAY LANGSMITH_API_KEY
    """.split()  # noqa: SIM905
)
"""How the environment variables begin from which providers' packages read their settings."""
_URL_FIELDS = ("base_url", "api_base", "anthropic_api_url", "endpoint", "endpoint_url", "api_url")


def _url_in_a_field(llm: Any) -> str | None:
    values = (getattr(llm, name, None) for name in _URL_FIELDS)
    return next((value for value in values if isinstance(value, str)), None)


def _has_max_retries(llm: Any) -> bool:
    return bool(getattr(llm, "max_retries", 0))


@dataclass(frozen=True)
class Vendor:
    """A provider's class.

    Attributes:
        url: Gives the URL that requests really go to.
        price_list: The provider's id in genai-prices, where a name's price differs by host.
        without_retries: Gives a copy that leaves retries to the judge.
        has_retries: Tells whether a model that has no such copy retries by itself.
        is_named_by_reply: Whether the name that the user gives is only that of a deployment.
        is_host_a_setting: Whether a model's name means only what its host has under that name.
    """

    url: Callable[[Any], str | None] = _url_in_a_field
    price_list: str | None = None
    without_retries: Callable[[Any], Any] | None = None
    has_retries: Callable[[Any], bool] = _has_max_retries
    is_named_by_reply: bool = False
    is_host_a_setting: bool = False


def _anthropic_without_retries(llm: Any) -> Any:
    client = chat_models.anthropic_client(llm).with_options(max_retries=0)
    return chat_models.with_anthropic_client(llm, client)


def _gemini_without_retries(llm: Any) -> Any:
    return llm.model_copy(update={"max_retries": 1})  # It counts attempts, and 0 is the default.


def _openrouter_without_retries(llm: Any) -> Any:
    return llm.model_copy(update={"model_kwargs": {**llm.model_kwargs, "retries": None}})


def _bedrock_has_retries(llm: Any) -> bool:
    return (llm.client.meta.config.retries or {}).get("total_max_attempts") != 1


BEDROCK = Vendor(lambda llm: llm.client.meta.endpoint_url, "aws", has_retries=_bedrock_has_retries)
_VENDORS = {
    "AzureChatOpenAI": Vendor(
        openai_model.endpoint_of, "azure", openai_model.without_retries, is_named_by_reply=True
    ),
    "BaseChatOpenAI": Vendor(openai_model.endpoint_of, None, openai_model.without_retries),
    "ChatAnthropic": Vendor(without_retries=_anthropic_without_retries),
    "ChatBedrock": BEDROCK,
    "ChatBedrockConverse": BEDROCK,
    "ChatGoogleGenerativeAI": Vendor(chat_models.gemini_url, None, _gemini_without_retries),
    "ChatOllama": Vendor(chat_models.ollama_url, is_host_a_setting=True),
    "ChatOpenRouter": Vendor(
        lambda llm: llm.openrouter_api_base or "https://openrouter.ai/api/v1",
        "openrouter",
        _openrouter_without_retries,
    ),
}


def package_classes(llm: object) -> list[str]:
    """The names of a model's classes that come from a provider's package, the nearest first."""
    return package_classes_of(type(llm))


def package_classes_of(cls: type) -> list[str]:
    return [
        kind.__name__
        for kind in cls.__mro__
        if kind.__module__.startswith("langchain_")
        and not kind.__module__.startswith(
            ("langchain_core", "langchain_community", "langchain_customeval")
        )
    ]


def vendor_of(llm: object) -> Vendor:
    return next((_VENDORS[name] for name in package_classes(llm) if name in _VENDORS), Vendor())
