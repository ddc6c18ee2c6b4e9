"""One bare model of a judge: its only one, or one of its fallbacks."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from langchain_core.language_models import BaseChatModel, BaseLanguageModel, BaseLLM
from langchain_core.runnables import RunnableBinding, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry
from pydantic import SecretStr

from langchain_customeval._support.compat.langchain import identifying_params
from langchain_customeval._support.secrets import is_secret_name, remember_secret
from langchain_customeval._support.signatures import signature_of
from langchain_customeval.core.spec import describe, digest
from langchain_customeval.llm import openai_model
from langchain_customeval.llm.decisions import DecisionModel
from langchain_customeval.llm.request import SCHEMA_NAME, Request
from langchain_customeval.llm.vendors import package_classes, vendor_of
from langchain_customeval.llm.wrappers import AnyRunnable, Inner
from langchain_customeval.messages.usage import TIER_FIELDS, tier_in

if TYPE_CHECKING:
    from langchain_openai.chat_models.base import BaseChatOpenAI

LONGEST_REPLY = 128_000
"""Tokens, for a model that does not say."""
_NAME_FIELDS = ("model_name", "model", "model_id", "deployment_name")
LIMIT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "num_predict")
# A field with one of these words in its name does not change a reply.
_OPERATIONAL_WORDS = frozenset(
    """
    timeout retries callback callbacks verbose tags metadata client stream streaming proxy profile
    credentials limiter alive config url endpoint region header headers
    """.split()  # noqa: SIM905
)
_OPERATIONAL_FIELDS = frozenset({"cache", "name", "openai_api_base", "openrouter_api_base"})
_DECIDING_FIELDS = frozenset({"guardrail_config", "output_config", "thinking_config"})


def _decides_replies(name: str, value: Any) -> bool:
    if isinstance(value, SecretStr) or is_secret_name(name) or name in _OPERATIONAL_FIELDS:
        return False
    return name in _DECIDING_FIELDS or _OPERATIONAL_WORDS.isdisjoint(name.split("_"))


class BareModel:
    """A model without its wrappers. The user's own object is only ever read."""

    def __init__(self, inner: Inner) -> None:
        self.llm = inner.llm
        self.arguments = inner.arguments
        # By name, as importing the class takes longer than many a run.
        is_openai = "BaseChatOpenAI" in package_classes(self.llm)
        self.openai = cast("BaseChatOpenAI", self.llm) if is_openai else None
        self.vendor = vendor_of(self.llm)
        self.profile: Mapping[str, Any] = getattr(self.llm, "profile", None) or {}
        self._has_retry = RunnableRetry in inner.wrappers
        self._has_fallbacks = RunnableWithFallbacks in inner.wrappers
        for value in vars(self.llm).values():
            if isinstance(value, SecretStr):
                remember_secret(value.get_secret_value())

    @cached_property
    def _passed(self) -> list[Mapping[str, Any]]:
        """What is passed around the model's own fields, and so beats them."""
        places = (self.setting("extra_body"), self.arguments, self.setting("model_kwargs"))
        return [place for place in places if isinstance(place, Mapping)]

    @cached_property
    def name(self) -> str | None:
        passed = [place.get("model") for place in self._passed]
        values = (*passed, *(self.setting(field) for field in _NAME_FIELDS))
        return next((value for value in values if isinstance(value, str)), None)

    @cached_property
    def url(self) -> str | None:
        return self.vendor.url(self.llm)

    def setting(self, name: str) -> Any:
        return self.arguments.get(name, getattr(self.llm, name, None))

    @cached_property
    def settings(self) -> Any:
        """What decides the model's answers. A default is left out, as upgrades add them."""
        declared = dict(identifying_params(self.llm))
        if isinstance(self.llm, BaseChatModel) and package_classes(self.llm):
            declared = {
                name: value
                for name, field in type(self.llm).model_fields.items()
                if (value := getattr(self.llm, name)) not in (None, field.default, {}, [])
            }
        settings = {
            **{name: value for name, value in declared.items() if _decides_replies(name, value)},
            "temperature": self.setting("temperature"),
            **self.arguments,
            "model": self.name,
        }
        settings.pop("model_name", None)
        if self.vendor.is_host_a_setting:
            settings["host"] = self.url
        return describe(settings)

    @cached_property
    def identity(self) -> str | None:
        """The model's part of a cache key. None where it cannot be told from another model."""
        if not self.name:
            return None
        if not isinstance(self.llm, BaseLanguageModel):  # a custom provider
            return getattr(self.llm, "identity", None)
        fields = {name: getattr(self.llm, name) for name in type(self.llm).model_fields}
        # A gateway may choose the model by a header.
        deciding = {
            name: value
            for name, value in fields.items()
            if _decides_replies(name, value) or name.endswith("_headers")
        }
        return digest([type(self.llm).__name__, self.url, self.settings, describe(deciding)])

    @property
    def is_async(self) -> bool:
        """Whether to await it. Any other model's async client may belong to the user's loop."""
        if self.openai:
            return not openai_model.has_own_transport(self.openai)
        return bool(getattr(self.llm, "async_only", False))

    @property
    def takes_images(self) -> bool:
        """A server with an unknown model is tried. A model that takes only text would drop them."""
        if isinstance(self.llm, BaseLLM) or getattr(self.llm, "text_only", False):
            return False
        return self.profile.get("image_inputs") is not False

    @property
    def retries_itself(self) -> bool:
        if self._has_retry or self._has_fallbacks:
            return True
        return not self.vendor.without_retries and self.vendor.has_retries(self.llm)

    @property
    def suits_schema(self) -> bool:
        """An OpenAI-compatible server with an unknown model is tried. Others must say so."""
        if (self.openai and not self.profile) or isinstance(self.llm, DecisionModel):
            return True
        return isinstance(self.llm, BaseChatModel) and bool(self.profile.get("structured_output"))

    @property
    def gives_logprobs(self) -> bool:
        """Whether to ask for them unasked. A listed model refuses them while it reasons."""
        return bool(self.openai) and not (self.profile and self.may_reason)

    @cached_property
    def forced_tool(self) -> str | None:
        """The tool that the user's `tool_choice` names. Each provider nests it in its own way."""
        choices = (place.get("tool_choice") or place.get("function_call") for place in self._passed)
        choice = next(filter(None, choices), None)
        while isinstance(choice, Mapping):
            choice = choice.get("name") or choice.get("function") or choice.get("tool")
        return choice if isinstance(choice, str) else None

    @property
    def expects_finish(self) -> bool:
        """LangChain lets the stream of an OpenAI-compatible server end without a finish reason."""
        return bool(self.openai) and self.setting("require_finish_signal") is not False

    @property
    def may_reason(self) -> bool:
        is_able = self.profile.get("reasoning_output", True)
        return bool(is_able) and self.setting("reasoning_effort") != "none"

    @property
    def thinking_tokens(self) -> int:
        """Anthropic refuses a limit on the reply that leaves no room for these."""
        thinking = self.setting("thinking")
        return int(thinking.get("budget_tokens") or 0) if isinstance(thinking, Mapping) else 0

    @cached_property
    def _passed_limit(self) -> int | None:
        limits = (place.get(name) for place in self._passed for name in LIMIT_FIELDS)
        return next(filter(None, limits), None)

    @cached_property
    def limit_field(self) -> str | None:
        """The field by which we can limit the length of a reply."""
        if self._passed_limit or not package_classes(self.llm):
            return None
        fields = [name for name in LIMIT_FIELDS if name in vars(self.llm)]
        if not fields:
            return None
        return next((name for name in fields if self.setting(name)), fields[-1])

    @cached_property
    def tier(self) -> dict[str, str]:
        """The faster or slower tier that it asks for, if any."""
        asked = tier_in({name: self.setting(name) for name in TIER_FIELDS})
        for place in self._passed:
            asked |= tier_in(place)
        return asked

    @cached_property
    def longest_reply(self) -> int:
        own = self._passed_limit
        if not own and self.limit_field:
            own = self.setting(self.limit_field)
        if own and own > 0:  # Ollama's -1 is no limit.
            return int(own)
        return int(self.profile.get("max_output_tokens") or LONGEST_REPLY)

    def prepared(self, request: Request, timeout: float, *, with_schema: bool) -> AnyRunnable:
        """A copy with the request's settings. Call it on the loop that will use it."""
        llm: Any = self.llm
        # Without its retries, a model would give way to its fallback sooner than the user meant.
        if self.vendor.without_retries and not self._has_fallbacks:
            llm = self.vendor.without_retries(llm)
        if not request.temperature and "temperature" in vars(llm):
            llm = llm.model_copy(update={"temperature": None})
        if request.max_tokens and self.limit_field:
            limit = min(request.max_tokens, self.longest_reply)
            llm = llm.model_copy(update={self.limit_field: limit})
        schema = request.schema if with_schema else None
        if isinstance(llm, DecisionModel):
            return llm.answering(request.schema)
        # Local servers can hold a model to a bare value. Hosted ones take only an object's schema.
        if schema and schema.get("type") != "object" and (self.profile or not self.openai):
            schema = None
        if self.openai:
            return openai_model.prepared(llm, timeout, schema, request)
        if schema and isinstance(llm, BaseChatModel):
            return _with_schema(llm, schema)
        prepared: AnyRunnable = llm
        return prepared


def _with_schema(llm: BaseChatModel, schema: dict[str, Any]) -> AnyRunnable:
    """The model of `with_structured_output` without its parser, which discards paid replies."""
    method = signature_of(llm.with_structured_output).parameters.get("method")
    # Not every model can be made to call a tool, which is the other way.
    options = {"method": "json_schema"} if "json_schema" in str(method) else {}
    titled = {"title": SCHEMA_NAME, "description": "Your verdict.", **schema}
    chain = llm.with_structured_output(titled, include_raw=False, **options)
    first = chain.first if isinstance(chain, RunnableSequence) else None
    return first if isinstance(first, RunnableBinding | BaseChatModel) else llm
