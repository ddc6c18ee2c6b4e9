"""Any LangChain model, seen the same way by the judge."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

from langchain_core.runnables import Runnable

from langchain_customeval.core.spec import describe, digest
from langchain_customeval.failures import InputError
from langchain_customeval.llm.bare_model import BareModel
from langchain_customeval.llm.decisions import as_chat_model
from langchain_customeval.llm.naming import named_model
from langchain_customeval.llm.request import Request
from langchain_customeval.llm.wrappers import as_configured, inner_models, with_models
from langchain_customeval.messages.prices import Price, cost_of
from langchain_customeval.messages.usage import Tokens

LLM = Runnable[Any, Any] | str | Callable[[], Runnable[Any, Any]] | None
"""A model, its name, a function that makes one, or None for the default."""


class Model:
    """The user's model with its wrappers.

    Attributes:
        bare_models: The bare models inside, of which `first` is asked unless it fails.
    """

    def __init__(self, llm: LLM, *, sampled: bool = False) -> None:
        if llm is None or isinstance(llm, str):
            llm = named_model(llm, sampled=sampled)
        elif not isinstance(llm, Runnable):
            llm = llm()
        if not isinstance(llm, Runnable):
            raise InputError(f"llm= gave {type(llm).__name__}, which is not a LangChain model.")
        self.runnable: Runnable[Any, Any] = as_configured(as_chat_model(llm))
        self.bare_models = [BareModel(inner) for inner in inner_models(self.runnable)]
        self.first = self.bare_models[0]
        self.name = self.first.name
        self.uses_openai = any(model.openai for model in self.bare_models)
        self.expects_finish = any(model.expects_finish for model in self.bare_models)
        self.is_async = all(model.is_async for model in self.bare_models)
        self.takes_images = all(model.takes_images for model in self.bare_models)
        self.suits_schema = any(model.suits_schema for model in self.bare_models)

    @cached_property
    def endpoint(self) -> Hashable:
        """Models with the same endpoint share a pace."""
        if self.first.url:
            return self.first.url
        return type(self.first.llm) if self.name else id(self.first.llm)

    @cached_property
    def settings(self) -> Any:
        """What decides the model's answers."""
        if not all(model.name for model in self.bare_models):
            return describe(self.runnable)
        first, *fallbacks = (model.settings for model in self.bare_models)
        return {"first": first, "fallbacks": fallbacks} if fallbacks else first

    @cached_property
    def identity(self) -> str | None:
        """The model's part of a cache key. None where it cannot be told from another model."""
        identities = [model.identity for model in self.bare_models]
        return digest(identities) if all(identities) else None

    def that_replied(self, name: str | None) -> BareModel:
        """A reply names its model more exactly than the user did, such as with a date."""
        named = [
            model
            for model in self.bare_models
            if model.name and (name or "").startswith(model.name)
        ]
        return max(named, key=lambda model: len(model.name or ""), default=self.first)

    def cost(self, tokens: Tokens, price: Price | None, replied_as: str | None) -> float | None:
        """A deployment, an alias or a router bills the model that it names in the reply."""
        model = self.that_replied(replied_as)
        costs = (
            cost_of(name, model.url, price, tokens, model.vendor.price_list)
            for name in (replied_as, model.name)
        )
        return next((cost for cost in costs if cost is not None), None)

    def prepared(self, request: Request, timeout: float) -> Runnable[Any, Any]:
        """The model to put after the prompt. Call it on the loop that will use it."""
        # Where none suits a schema and the request has one, the user asked for it.
        # `with_models` visits the models in the order of `bare_models`.
        copies = (
            model.prepared(
                request, timeout, with_schema=model.suits_schema or not self.suits_schema
            )
            for model in self.bare_models
        )
        prepared: Runnable[Any, Any] = with_models(self.runnable, lambda _: next(copies))
        return prepared
