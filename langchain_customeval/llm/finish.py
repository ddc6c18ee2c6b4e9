"""How a reply ended, in the words of any provider."""

import re
from collections.abc import Mapping
from typing import Any

TOKEN_LIMIT = "length"
NO_FINISH_REASON = "no_finish_reason"
# The provider's own word comes first, as LangChain normalises an unknown one to "other".
_FIELDS = ("finish_reason", "stop_reason", "done_reason", "normalized_finish_reason", "status")
_NORMAL = frozenset(
    {"stop", "stop_sequence", "end_turn", "end", "eos", "eos_token"}
    | {"tool_call", "tool_calls", "tool_use", "function_call"}
    | {"complete", "completed", "finished", "normal", "ok", "success"}
)
_AT_TOKEN_LIMIT = frozenset({"length", "max_tokens", "max_output_tokens", "incomplete"})
_REFUSED = frozenset(
    {"refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"}
    # Gemini's own reasons, which langchain-google-genai 4.3 does not normalise.
    | {"recitation", "prohibited_content", "blocklist", "spii"}
)


def finish_reasons(about: Mapping[str, Any]) -> list[str]:
    """Those that a reply's `response_metadata` states, the most exact first."""
    stated = (about.get(name) for name in _FIELDS)
    return [_once(reason.lower()) for reason in stated if reason and isinstance(reason, str)]


def _once(reason: str) -> str:
    """LangChain joins the reasons of a stream's chunks, so one sent twice is "stopstop"."""
    if reason in _NORMAL:
        return reason
    repeated = re.fullmatch(r"(.+?)\1+", reason)
    return repeated[1] if repeated else reason


def is_refused(reasons: list[str]) -> bool:
    return not _REFUSED.isdisjoint(reasons)


def why_cut_off(reasons: list[str]) -> str | None:
    """Servers make up reasons of their own, so any that is not a normal ending is a cut-off."""
    if not _AT_TOKEN_LIMIT.isdisjoint(reasons):
        return TOKEN_LIMIT
    if not reasons or reasons[0] in _NORMAL:
        return None
    return reasons[0]


def advice_on(cut_off: str) -> str:
    """What to do about a reply that was cut off for this reason."""
    if cut_off == TOKEN_LIMIT:
        return "Raise the model's token limit."
    if cut_off == NO_FINISH_REASON:
        return (
            "Its stream ended without a finish reason. If the server never sends one, give the "
            "model require_finish_signal=False."
        )
    return f"The provider ended it with {cut_off!r}. If that recurs, look in the provider's log."


def is_unfinished_stream(about: Mapping[str, Any]) -> bool:
    """For `ChatOpenAI`, whose whole replies have a `finish_reason`, if null, or an `object`."""
    return "model_provider" in about and "finish_reason" not in about and "object" not in about
