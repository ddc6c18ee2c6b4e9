"""The base of custom providers."""

import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Unpack

from langchain_core.messages import AIMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableLambda

from langchain_customeval._support.signatures import signature_of
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.metric import UNIT
from langchain_customeval.core.score import JudgeCall, Score
from langchain_customeval.core.spec import digest
from langchain_customeval.evaluators.judges.base import (
    BLANK,
    OPERATIONAL,
    JudgeOptions,
    split_options,
)
from langchain_customeval.evaluators.judges.judge import Answer, Judge, Question
from langchain_customeval.evaluators.judges.material import Material
from langchain_customeval.evaluators.judges.parsing.reply_text import VERDICT_KEY
from langchain_customeval.evaluators.judges.parsing.scale import Range
from langchain_customeval.evaluators.judges.parsing.verdicts import Verdict, read_verdict
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, delimit
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply
from langchain_customeval.messages.blocks import Block
from langchain_customeval.messages.text import as_text, to_json
from langchain_customeval.providers.schemas import EvaluationConfig, EvaluationResult

MATCH_LEVELS = Range(0, 5)
_ASKED_FOR = "user_message_given"


class BaseEvaluator(Evaluator):
    """The base class of custom providers: write `build_prompt` and `call_llm` to make a judge.

    The judge around them reads the verdict, asks again once if it cannot, retries temporary
    failures, and caches. A `call_llm` with a tenacity `@retry` of its own is not retried again. It
    is an `Evaluator` too, with the feedback key `match_level` rescaled to run from 0 to 1.

    Args:
        config: The provider's address, key and model. Your methods read it as `self.config`.
        logger: Where a failure is logged. By default "langchain_customeval.providers".
        **options: `timeout`, `cache`, `price`, `requests_per_second`, `structured` and `max_chars`,
            as in `RubricEvaluator`; and `key`, `input_key`, `prediction_key`, `reference_key` and
            `context_key`, as in `Evaluator`.

    Example:
        >>> class MyProvider(BaseEvaluator):
        ...     def build_prompt(self, generated_text, expected_text):
        ...         texts = self.delimit(generated=generated_text, expected=expected_text)
        ...         return f"Give JSON with match_level (0-5) and justification. {texts}"
        ...
        ...     async def call_llm(self, prompt):
        ...         return {"match_level": 4, "justification": "Close."}
        >>> MyProvider().invoke({"prediction": "In Lima.", "reference": "Lima"})["score"]
        0.8
    """

    evaluation_name = "match_level"
    requires_prediction = False  # `Material` reads it, with its images
    requires_reference = True
    calls_judge = True
    bounds = UNIT
    question = Question(JudgePrompt())
    _operational = OPERATIONAL

    def __init__(
        self,
        config: EvaluationConfig | None = None,
        logger: logging.Logger | None = None,
        **options: Unpack[JudgeOptions],
    ) -> None:
        common, self._judge_settings = split_options(options)
        if self._judge_settings.get("explain", "always") != "always":
            raise InputError("A provider writes its own prompt, so it takes no explain=.")
        super().__init__(**common)
        self.config = config or EvaluationConfig()
        self.logger = logger or logging.getLogger("langchain_customeval.providers")

    @abstractmethod
    def build_prompt(self, generated_text: str, expected_text: str) -> str:
        """Write the prompt. Add a parameter `user_message` to get that message, or a row's input.

        Args:
            generated_text: The output to rate.
            expected_text: The reference.

        Returns:
            A prompt that asks for JSON with `match_level` (0-5) and `justification`.
        """

    @abstractmethod
    async def call_llm(self, prompt: str) -> dict[str, Any] | str:
        """Send the prompt to your service.

        Args:
            prompt: What `build_prompt` returned.

        Returns:
            The parsed dict, the reply as text, or `{"error": ..., "details": ...}`. A returned
            error is not retried. The dict's "metadata" is kept, and `inputTokens` and
            `outputTokens` in it count as usage.
        """

    @staticmethod
    def delimit(**texts: str) -> str:
        """Put each text between tags that it cannot close, for use in `build_prompt`.

        Args:
            **texts: The texts, by the names of their tags.

        Returns:
            The tagged texts, one after another.
        """
        return "\n".join(delimit(texts).values())

    def _parse_json_output(self, output: str) -> dict[str, Any]:
        """Read the verdict from fenced, wrapped or sloppy JSON, or return an error dict."""
        try:
            verdict = read_verdict(as_text(output), MATCH_LEVELS)
        except EvaluationError as error:
            return {"error": error.kind.value, "details": error.message, "reply": output}
        others = {k: v for k, v in verdict.fields.items() if not VERDICT_KEY.fullmatch(k)}
        return {**others, "match_level": verdict.value, "justification": verdict.reasoning}

    async def evaluate(
        self, generated_text: str, expected_text: str, user_message: str | None = None
    ) -> EvaluationResult:
        """Rate one text against the expected one.

        Args:
            generated_text: The output to rate.
            expected_text: The reference.
            user_message: The message that both texts answer.

        Returns:
            The verdict from 0 to 5. A failure is returned in its `error`, and is not raised.
        """
        case = Case(user_message, generated_text, expected_text, metadata={_ASKED_FOR: True})
        [score] = await self.agrade(case)
        if score.error:
            self.logger.warning("%s gave no verdict: %s", type(self).__name__, score.error.message)
        call = score.calls[0] if score.calls else JudgeCall()
        metadata = {
            "inputTokens": score.usage.input_tokens,
            "outputTokens": score.usage.output_tokens,
            "model": call.model or self.config.model_id,
            "timestamp": datetime.now(UTC).isoformat(),
            **({"reply": call.reply} if score.error and call.reply is not None else {}),
            **score.details.get("metadata", {}),
        }
        return EvaluationResult(
            match_level=score.details.get("raw_score"),
            justification=score.reasoning or "",
            metadata=metadata,
            error=score.error.to_dict() if score.error else None,
        )

    async def _aevaluate_strings(self, *, case: Case) -> Score:
        material = Material(case)
        key = self.evaluation_name
        generated = material.prediction
        expected = material.reference or ""
        if expected and not generated.strip():
            return Score(key, 0.0, BLANK, details={"raw_score": 0})
        if "user_message" in signature_of(self.build_prompt).parameters:
            prompt = self.build_prompt(generated, expected, user_message=material.input)  # type: ignore[call-arg]
        else:
            prompt = self.build_prompt(generated, expected)
            if _ASKED_FOR in case.metadata and material.input:  # a runner's input is not added
                message = self.delimit(message=material.input)
                prompt += f"\n\nBoth texts answer this message:\n{message}"
        answer = await self._ask(prompt, generated, case.repeat, material.images)
        if answer.value is None:
            return answer.unscored(key)
        verdict, metadata = answer.value
        details = {"raw_score": verdict.value, "metadata": metadata}
        number = MATCH_LEVELS.to_unit(verdict.value)
        return Score(key, number, verdict.reasoning, details=details, calls=answer.calls)

    async def _ask(
        self, prompt: str, graded: str = "", repeat: int = 0, images: Sequence[Block] = ()
    ) -> Answer[tuple[Verdict, dict[str, Any]]]:
        def read(reply: Reply) -> tuple[Verdict, dict[str, Any]]:
            verdict = read_verdict(reply.text, MATCH_LEVELS, cut_off=reply.cut_off, graded=graded)
            return verdict, reply.metadata or {}

        return await self.judge.ask(
            self.question, {"prompt": prompt}, read, images=images, draw=(repeat, 0)
        )

    @cached_property
    def judge(self) -> Judge:
        """What sends the prompts, with retries and the cache."""
        return Judge(self._llm(), **self._judge_settings)

    def _llm(self) -> LLM:
        return _ProviderModel(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "judge"}

    def _settings(self) -> Mapping[str, Any]:
        config = {"model_id": self.config.model_id, "llm_config": self.config.llm_config}
        return {**self._constructor_args, "config": config}


class _ProviderModel(RunnableLambda[PromptValue, AIMessage]):
    """A provider's `call_llm` as the model of the judge's chain."""

    async_only = True
    text_only = True

    def __init__(self, provider: BaseEvaluator) -> None:
        super().__init__(self._call, name=type(provider).__name__)
        self.provider = provider
        self.model_name = provider.config.model_id
        self.api_url = provider.config.api_url
        self.identity = digest([provider.spec, self.api_url])

    async def _call(self, prompt: PromptValue) -> AIMessage:
        result: Any = await self.provider.call_llm(as_text(prompt.to_messages()[0]))
        if isinstance(result, AIMessage):
            return result
        if not isinstance(result, Mapping):
            return AIMessage(as_text(result))
        fields = dict(result)
        given = fields.pop("metadata", None)
        metadata = dict(given) if isinstance(given, Mapping) else {}
        if fields.get("error") and "reply" not in fields:
            cause = f"{fields['error']}: {fields.get('details') or ''}".rstrip(": ")
            raise EvaluationError(ErrorKind.PROVIDER_ERROR, f"The provider reported: {cause}")
        # A reply that _parse_json_output could not read goes back as it came, to be asked again.
        text = as_text(fields["reply"]) if fields.get("error") else to_json(fields)
        about = {"provider_metadata": metadata, "model_name": metadata.get("model")}
        message = AIMessage(text, response_metadata=about)
        used = metadata.get("inputTokens"), metadata.get("outputTokens")
        if isinstance(used[0], int) and isinstance(used[1], int):
            message.usage_metadata = {
                "input_tokens": used[0],
                "output_tokens": used[1],
                "total_tokens": used[0] + used[1],
            }
        return message
