"""What is asked of a model, and what comes back."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.prompt_values import PromptValue

from langchain_customeval.failures import EvaluationError
from langchain_customeval.llm import finish
from langchain_customeval.messages.blocks import Block
from langchain_customeval.messages.reader import calls_of, is_refusal, read_messages
from langchain_customeval.messages.text import as_text
from langchain_customeval.messages.usage import Tokens, reported_tokens, tier_in

SCHEMA_NAME = "verdict"
"""The name of a request's schema, and so of the tool that a model may give its reply through."""
_CHARS_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 1500
_MOST_TOKENS_PER_IMAGE = 50_000  # gpt-4o-mini's count for a large one
_MOST_ADDED_TOKENS = 500  # roles, and what a provider writes about a schema


@dataclass(frozen=True, slots=True)
class Request:
    """One call of a model.

    Attributes:
        prompt: The filled-in prompt.
        text: All of its text.
        images: Its images.
        schema: The JSON Schema of the reply, for a model that can be held to one.
        output_tokens: A guess at the reply's length, for estimates.
        draw: The number of the repeat and of the sample, each of which is asked afresh.
        temperature: False leaves out the model's temperature.
        max_tokens: A limit on the reply, where the model's own is higher.
        stream: False asks for the whole reply, from a model that is set to stream.
        stream_usage: Whether a stream is asked to report its tokens.
    """

    prompt: PromptValue
    text: str
    images: tuple[Block, ...] = ()
    schema: dict[str, Any] | None = None
    logprobs: bool = False
    output_tokens: int = 120
    draw: tuple[int, int] = (0, 0)
    temperature: bool = True
    max_tokens: int | None = None
    stream: bool = True
    stream_usage: bool = True

    @property
    def settings(self) -> Hashable:
        """Requests with the same settings can go to the same prepared model."""
        return (
            id(self.schema),
            self.logprobs,
            self.temperature,
            self.max_tokens,
            self.stream,
            self.stream_usage,
        )

    def foreseen_tokens(self) -> Tokens:
        sent = len(self.text) // _CHARS_PER_TOKEN + len(self.images) * _TOKENS_PER_IMAGE
        return {"input_tokens": sent, "output_tokens": self.output_tokens}

    def most_input_tokens(self) -> int:
        """No token is shorter than a byte."""
        size = len(self.text.encode(errors="replace")) + len(json.dumps(self.schema))
        return size + len(self.images) * _MOST_TOKENS_PER_IMAGE + _MOST_ADDED_TOKENS


@dataclass(frozen=True)
class Reply:
    """What a model said, without thinking blocks. This is what the cache keeps.

    Attributes:
        cut_off: Why it ended early, if it did: `TOKEN_LIMIT`, `NO_FINISH_REASON`, or else the
            provider's finish reason.
        unreadable: Why its content could not be read, if so.
    """

    text: str
    cut_off: str | None = None
    refused: bool = False
    model: str | None = None
    logprobs: list[dict[str, Any]] | None = None
    metadata: dict[str, Any] | None = None
    unreadable: str | None = None


Answered = tuple[Reply, Tokens | None]


def read_output(
    output: Any, forced_tool: str | None = None, *, expects_finish: bool = False
) -> Answered:
    """The reply and the token usage in whatever a model returned.

    Args:
        forced_tool: A tool of the user's that the model must call, and so gives its reply through.
        expects_finish: Whether a stream that ends without a finish reason was cut off.
    """
    if isinstance(output, dict) and "raw" in output:  # from with_structured_output
        if output.get("parsed") is not None and (calls := calls_of(output["raw"])):
            forced_tool = calls[0].name
        output = output["raw"]
    if not isinstance(output, AIMessage):
        return Reply(as_text(output)), None
    about = output.response_metadata
    reasons = finish.finish_reasons(about)
    cut_off = finish.why_cut_off(reasons)
    if not reasons and expects_finish and finish.is_unfinished_stream(about):
        cut_off = finish.NO_FINISH_REASON
    tokens = tokens_of(output)  # It is billed whether or not it can be read.
    model = about.get("model_name") or about.get("model")
    try:
        text, is_declined = _text_and_refusal(output, forced_tool)
    except EvaluationError as error:
        return Reply("", model=model, unreadable=error.message), tokens
    is_blocked = bool((about.get("prompt_feedback") or {}).get("block_reason"))  # Gemini's
    reply = Reply(
        text,
        cut_off=cut_off,
        refused=is_declined or is_blocked or finish.is_refused(reasons),
        model=model,
        logprobs=_logprobs(about),
        metadata=about.get("provider_metadata"),
    )
    return reply, tokens


def _text_and_refusal(output: AIMessage, forced_tool: str | None) -> tuple[str, bool]:
    """The reply's text, and whether the provider marked it as a refusal."""
    has_calls = output.tool_calls or output.invalid_tool_calls
    # A string is kept whole, as the verdict's own reader deals with inline thinking.
    text = output.content if isinstance(output.content, str) else ""
    if text and not has_calls and not output.additional_kwargs:  # It holds nothing else to read.
        return text, False
    [message] = read_messages(output) or [output]
    text = text or message.text
    if has_calls or not text:
        text = _structured_output(message, forced_tool) or text
    return str(text), is_refusal(message)


def _structured_output(message: BaseMessage, forced_tool: str | None) -> str | None:
    """Some models give it as a tool call. The arguments of any other call are no reply."""
    calls = [call for call in calls_of(message) if call.name in (SCHEMA_NAME, forced_tool)]
    if not calls:
        return None
    arguments = calls[-1].args
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _logprobs(about: dict[str, Any]) -> list[dict[str, Any]] | None:
    given = about.get("logprobs") or (about.get("metadata") or {}).get("logprobs")
    return given.get("content") if isinstance(given, dict) else None


def tokens_of(message: AIMessage) -> Tokens | None:
    about = message.response_metadata
    if (tokens := reported_tokens(message.usage_metadata, about)) is None:
        return None
    tokens |= tier_in(about)
    billed = about.get("cost", (about.get("token_usage") or {}).get("cost"))  # OpenRouter's
    return tokens | {"cost": billed} if isinstance(billed, int | float) else tokens
