"""OpenAI's Decisions API, which picks among verdicts and writes no text, seen as a chat model."""

import json
import math
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import SecretStr

from langchain_customeval._support.secrets import remember_secret
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.llm.request import SCHEMA_NAME


class DecisionModel(BaseChatModel):
    """Asks a `Choice` for each closed list in a reply's schema, and writes the picks as that reply.

    Attributes:
        model_name: With a prefix, so that the chat model's price is not taken for this API's.
        reply_schema: Of a bare verdict, or of an object of them.
    """

    decisions: Any
    model_name: str
    reply_schema: dict[str, Any] | None = None

    @property
    def _llm_type(self) -> str:
        return "openai-decisions"

    def answering(self, schema: dict[str, Any] | None) -> Self:
        if not schema or not all("enum" in part for part in _parts(schema).values()):
            message = 'A decision model gives only verdicts. Pass explain="never" to its judge.'
            raise EvaluationError(ErrorKind.INVALID_INPUT, message)
        return self.model_copy(update={"reply_schema": schema, "cache": False})

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        from langchain_openai.decisions import Choice

        assert self.reply_schema is not None
        instructions, *material = messages
        verdicts = {
            name: {str(verdict): verdict for verdict in part["enum"]}
            for name, part in _parts(self.reply_schema).items()
        }
        questions = {
            name: Choice(
                instructions=f"{instructions.text}\nThis question is for the {name} alone.",
                choices=dict.fromkeys(choices),
            )
            for name, choices in verdicts.items()
        }
        response = self.decisions.invoke({"input": material, "questions": questions})

        reply = AIMessage("", response_metadata={"model_name": self.model_name})
        if (read := response.usage.input_tokens) is not None:
            written = response.usage.output_tokens or 0
            reply.usage_metadata = {
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            }
        if response.refusals:
            reply.response_metadata["finish_reason"] = "content_filter"
        else:
            tokens = self._tokens(response.choices, verdicts)
            reply.content = "".join(token["token"] for token in tokens)
            reply.response_metadata["logprobs"] = {"content": tokens}
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _tokens(
        self, answers: dict[str, Any], verdicts: dict[str, dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """The reply as a chat model's logprobs would give it, with one token for each verdict."""
        is_object = "properties" in (self.reply_schema or {})
        tokens: list[dict[str, Any]] = []
        for name, answer in answers.items():
            if is_object:
                tokens.append({"token": f"{', ' if tokens else '{'}{json.dumps(name)}: "})
            weighed = {
                choice: {"token": json.dumps(verdict), "logprob": math.log(probability)}
                for choice, verdict in verdicts[name].items()
                if (probability := answer.probabilities.get(choice))
            }
            picked = weighed.get(answer.choice) or {"token": json.dumps(answer.choice)}
            tokens.append({**picked, "top_logprobs": list(weighed.values())})
        return [*tokens, {"token": "}"}] if is_object else tokens


def _parts(schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return schema.get("properties") or {SCHEMA_NAME: schema}


def as_chat_model(llm: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """A private copy of an `OpenAIDecisions` that does not retry. Any other model as it is."""
    decisions: Any = llm
    if type(llm).__name__ != "OpenAIDecisions":  # Importing it takes longer than many a run.
        return llm
    if isinstance(decisions.api_key, SecretStr):
        remember_secret(decisions.api_key.get_secret_value())
    fields = {name: getattr(llm, name) for name in type(decisions).model_fields}
    private = type(decisions).model_construct(**fields | {"max_retries": 0})
    return DecisionModel(decisions=private, model_name=f"{decisions.model} (decisions)")
