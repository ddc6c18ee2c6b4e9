"""Providers by name."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable

from langchain_customeval._support.loops import map_bounded
from langchain_customeval._support.records import listed
from langchain_customeval.core.evaluator import DEFAULT_CONCURRENCY
from langchain_customeval.failures import InputError
from langchain_customeval.providers.base import BaseEvaluator
from langchain_customeval.providers.builtin import (
    ChatModelEvaluator,
    IonosEvaluator,
    OpenAIEvaluator,
)
from langchain_customeval.providers.schemas import EvaluationConfig, EvaluationResult

Provider = Callable[[EvaluationConfig, logging.Logger], BaseEvaluator]


class EvaluationService:
    """Rates texts with providers chosen by name: "openai", "ionos" and those that you register.

    To choose a provider's evaluator yourself, override `_select_evaluator(provider)`.

    Args:
        logger: Where the providers log a failure. By default "langchain_customeval.providers".

    Example:
        >>> import asyncio
        >>> from langchain_core.language_models import FakeListChatModel
        >>> llm = FakeListChatModel(responses=['{"justification": "Close.", "match_level": 4}'])
        >>> service = EvaluationService()
        >>> service.register("mine", llm)
        >>> asyncio.run(service.evaluate_response("mine", "In Lima.", "Lima")).match_level
        4
    """

    def __init__(self, logger: logging.Logger | None = None) -> None:
        self.logger = logger or logging.getLogger("langchain_customeval.providers")
        self.configs: dict[str, EvaluationConfig] = {}
        self._providers: dict[str, Provider] = {"openai": OpenAIEvaluator, "ionos": IonosEvaluator}
        self._built: dict[str, tuple[EvaluationConfig, BaseEvaluator]] = {}

    def set_config(self, provider: str, config: EvaluationConfig) -> None:
        """Set a provider's settings. "openai" and "ionos" need this before their first use.

        Args:
            provider: The provider's name.
            config: Its address, key and model.
        """
        self.configs[provider] = config

    def register(
        self,
        provider: str,
        evaluator: Provider | Runnable[Any, Any],
        config: EvaluationConfig | None = None,
    ) -> None:
        """Add a provider, or replace the one of this name.

        Args:
            provider: Its name.
            evaluator: A `BaseEvaluator` class or instance, or any LangChain chat model.
            config: The settings that a class is built with. By default, those already set for this
                name, or else empty ones.
        """
        if isinstance(evaluator, BaseEvaluator):
            self._providers[provider] = lambda *_: evaluator
        elif isinstance(evaluator, Runnable):
            self._providers[provider] = partial(ChatModelEvaluator, llm=evaluator)
        else:
            self._providers[provider] = evaluator
        self._built.pop(provider, None)
        self.configs[provider] = config or self.configs.get(provider) or EvaluationConfig()

    def _select_evaluator(self, provider: str) -> BaseEvaluator:
        """The evaluator of a provider. Override this to choose in your own way."""
        if provider not in self._providers:
            raise InputError(
                f"There is no provider {provider!r}. The known ones are {listed(self._providers)}; "
                "add yours with register()."
            )
        if provider not in self.configs:
            raise InputError(f"Provider {provider!r} has no settings. Call set_config() first.")
        config = self.configs[provider]
        if provider not in self._built or self._built[provider][0] != config:
            evaluator = self._providers[provider](config, self.logger)
            self._built[provider] = config.model_copy(deep=True), evaluator
        return self._built[provider][1]

    async def evaluate_response(
        self, provider: str, output_text: str, reference_text: str, user_message: str | None = None
    ) -> EvaluationResult:
        """Rate one text against its reference, from 0 to 5.

        Args:
            provider: The provider's name.
            output_text: The output to rate.
            reference_text: The expected output.
            user_message: The message that both texts answer.

        Returns:
            The verdict. The judge's failure is returned in its `error`, and is not raised.

        Raises:
            InputError: If the provider is unknown, or has no settings.
        """
        return await self._select_evaluator(provider).evaluate(
            output_text, reference_text, user_message
        )

    async def evaluate_batch(
        self,
        provider: str,
        items: Iterable[tuple[str, str] | tuple[str, str, str | None]],
        concurrency: int = DEFAULT_CONCURRENCY,
    ) -> list[EvaluationResult]:
        """Rate many texts at the same time.

        Args:
            provider: The provider's name.
            items: Tuples of `output_text`, `reference_text` and, optionally, `user_message`.
            concurrency: How many are in flight at once.

        Returns:
            The verdicts, in the order of the items.

        Raises:
            InputError: If the provider is unknown, or has no settings.
        """
        evaluator = self._select_evaluator(provider)
        return await map_bounded(lambda item: evaluator.evaluate(*item), list(items), concurrency)
