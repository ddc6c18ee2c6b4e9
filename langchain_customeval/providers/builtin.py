"""The built-in providers, all on the one judge."""

import logging
from collections.abc import Mapping
from typing import Any, Unpack

from langchain_core.runnables import Runnable
from langchain_openai import ChatOpenAI

from langchain_customeval.evaluators.judges.base import JudgeOptions, object_schema
from langchain_customeval.evaluators.judges.judge import Question
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, instructions
from langchain_customeval.failures import InputError
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.naming import named_openai_model
from langchain_customeval.llm.openai_model import NO_KEY
from langchain_customeval.llm.pickling import picklable
from langchain_customeval.providers.base import MATCH_LEVELS, BaseEvaluator
from langchain_customeval.providers.schemas import EvaluationConfig

IONOS_URL = "https://openai.inference.de-txl.ionos.com/v1"
IONOS_MODEL = "openai/gpt-oss-120b"


class ChatModelEvaluator(BaseEvaluator):
    """A provider that asks any LangChain model how well a text matches the expected one.

    Args:
        config: Accepted as for every provider. The model comes from `llm`.
        logger: Where a failure is logged.
        llm: The judge: a LangChain model, a model's name, or a function that makes a model. None
            uses the default model. See `RubricEvaluator`.
        **options: `timeout`, `cache`, `price`, `requests_per_second`, `structured` and `max_chars`,
            as in `RubricEvaluator`; and `key`, `input_key`, `prediction_key`, `reference_key` and
            `context_key`, as in `Evaluator`.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> llm = FakeListChatModel(responses=['{"justification": "Same city.", "match_level": 5}'])
        >>> row = {"prediction": "In Lima.", "reference": "Lima"}
        >>> ChatModelEvaluator(llm=llm).invoke(row)["score"]
        1.0
    """

    question = Question(
        JudgePrompt(),
        object_schema(justification={"type": "string"}, match_level=MATCH_LEVELS.schema),
    )

    def __init__(
        self,
        config: EvaluationConfig | None = None,
        logger: logging.Logger | None = None,
        *,
        llm: LLM = None,
        **options: Unpack[JudgeOptions],
    ) -> None:
        super().__init__(config, logger, **options)
        self.llm = llm

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"llm": picklable(self.llm)}

    def build_prompt(
        self, generated_text: str, expected_text: str, user_message: str | None = None
    ) -> str:
        """Return the built-in prompt, with both texts and any user message in tags."""
        asked = {"message": user_message} if user_message else {}
        texts = self.delimit(**asked, expected=expected_text, generated=generated_text)
        return f"{instructions('match_level')}\n\n{texts}"

    async def call_llm(self, prompt: str) -> dict[str, Any] | str:
        """Send a prompt directly, and return its verdict or an error. Grading bypasses this."""
        answer = await self._ask(prompt)
        if answer.failure:
            return {"error": answer.failure.kind.value, "details": answer.failure.message}
        assert answer.value is not None
        verdict, _ = answer.value
        return {"match_level": verdict.value, "justification": verdict.reasoning}

    def _llm(self) -> LLM:
        config = self.config
        if self.llm is None and (config.api_url or config.api_key or config.model_id):
            # The texts would go to the default model, and not where the config says.
            raise InputError(
                "ChatModelEvaluator does not make a model from config. Pass llm=, or use "
                "OpenAIEvaluator(config)."
            )
        return self.llm

    def _settings(self) -> Mapping[str, Any]:
        return {
            **super()._settings(),
            "llm": self.judge.model.settings,
            "prompt": self.build_prompt("", ""),
        }


class OpenAIEvaluator(ChatModelEvaluator):
    """A provider for OpenAI, or a compatible server such as vLLM, Ollama or llama.cpp.

    Args:
        config: The server's `api_url`, the `api_key` and the `model_id`. `llm_config` holds
            `ChatOpenAI` arguments, and what that does not know goes into the request. With an
            `api_url`, only the config's own key is sent.
        logger: Where a failure is logged.
        **options: `timeout`, `cache`, `price`, `requests_per_second`, `structured` and `max_chars`,
            as in `RubricEvaluator`; and `key`, `input_key`, `prediction_key`, `reference_key` and
            `context_key`, as in `Evaluator`.

    Example:
        >>> from langchain_customeval.providers import EvaluationConfig
        >>> config = EvaluationConfig(api_url="http://localhost:11434/v1", model_id="llama3:8b")
        >>> provider = OpenAIEvaluator(config)
    """

    default_url: str | None = None
    default_model: str | None = None

    def __init__(
        self,
        config: EvaluationConfig | None = None,
        logger: logging.Logger | None = None,
        **options: Unpack[JudgeOptions],
    ) -> None:
        if options.get("llm") is not None:  # which the parent would take
            raise InputError(
                f"{type(self).__name__} makes its model from config, and takes no llm=. To judge "
                "with a model of your own, use ChatModelEvaluator(llm=...)."
            )
        super().__init__(config, logger, **options)

    def _llm(self) -> Runnable[Any, Any]:
        config = self.config
        url = config.api_url or self.default_url
        fields = ChatOpenAI.model_fields
        known = {*fields, *(field.alias for field in fields.values())}
        if url:
            known.discard("max_tokens")  # ChatOpenAI renames it, and other servers want this name
        settings = {name: value for name, value in config.llm_config.items() if name in known}
        if extra := {name: value for name, value in config.llm_config.items() if name not in known}:
            settings["extra_body"] = {**settings.get("extra_body", {}), **extra}
        if url:
            settings["base_url"] = url.rstrip("/").removesuffix("/chat/completions")
        if url or config.api_key:
            settings["api_key"] = f"{config.api_key or NO_KEY}"
        named = settings.pop("model", None)
        return named_openai_model(config.model_id or named or self.default_model, **settings)


class IonosEvaluator(OpenAIEvaluator):
    """A provider for IONOS AI Model Hub, through its OpenAI-compatible endpoint.

    Args:
        config: As in `OpenAIEvaluator`. By default `api_url` is IONOS's endpoint, and `model_id` is
            "openai/gpt-oss-120b".
        logger: Where a failure is logged.
        **options: `timeout`, `cache`, `price`, `requests_per_second`, `structured` and `max_chars`,
            as in `RubricEvaluator`; and `key`, `input_key`, `prediction_key`, `reference_key` and
            `context_key`, as in `Evaluator`.

    Raises:
        InputError: On first use, if `api_url` is that of IONOS's retired native API.

    Example:
        >>> from langchain_customeval.providers import EvaluationConfig
        >>> provider = IonosEvaluator(EvaluationConfig(api_key="your-token"))
    """

    default_url = IONOS_URL
    default_model = IONOS_MODEL

    def _llm(self) -> Runnable[Any, Any]:
        url = self.config.api_url or ""
        if "/predictions" in url or url.rstrip("/").endswith("/models"):
            raise InputError(
                f"IONOS retired its native API on 2026-05-05. Use api_url={IONOS_URL!r}."
            )
        return super()._llm()
