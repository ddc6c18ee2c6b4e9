"""Counting requests, tokens and cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

Tokens = dict[str, Any]
"""LangChain's `usage_metadata`, with any of the `TIER_FIELDS` that it was billed by."""
TIER_FIELDS = ("service_tier", "speed")
_STANDARD_TIERS = ("default", "standard", "auto", "standard_only")


@dataclass
class Usage:
    """The requests, tokens and cost of some model calls, made or estimated.

    Attributes:
        requests: How many requests.
        input_tokens: The tokens sent.
        output_tokens: The tokens received.
        cost: US dollars, or None if any price is unknown.
        unreported: How many of the `requests` may have been billed, and reported no tokens.
            `cost` has the most that each could cost, or is None.

    Example:
        >>> Usage.total([Usage(1, 100, 20, 0.25), Usage(1, 50, 10, 0.5)])
        Usage(requests=2, input_tokens=150, output_tokens=30, cost=0.75, unreported=0)
    """

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    unreported: int = 0

    def add(self, other: "Usage") -> None:
        """Add another usage to this one, in place."""
        self.requests += other.requests
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cost = None if other.cost is None or self.cost is None else self.cost + other.cost
        self.unreported += other.unreported

    def to_dict(self) -> dict[str, Any]:
        """Return its fields as JSON, with `unreported` only if there are any."""
        return {name: value for name, value in vars(self).items() if value or name != "unreported"}

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> Self:
        """Return the sum of several usages."""
        total = cls()
        for part in parts:
            total.add(part)
        return total


@dataclass
class AppUsage(Usage):
    """The `Usage` of the application's model calls, each priced on its own.

    Attributes:
        requests: How many model calls gave a reply.
        input_tokens: The tokens sent.
        output_tokens: The tokens received.
        cost: US dollars, or None if any price is unknown.
        unreported: How many of the `requests` reported no tokens. The tokens and the cost
            leave those out.

    Example:
        >>> from langchain_customeval import Step, Trace
        >>> Trace([Step("model", "local", outputs="Hi")]).usage()
        AppUsage(requests=1, input_tokens=0, output_tokens=0, cost=0.0, unreported=1)
    """


def reported_tokens(
    tokens: Mapping[str, Any] | None, response_metadata: Mapping[str, Any]
) -> Tokens | None:
    """A reply's `usage_metadata` as it is billed, or None if it holds no counts."""
    if not tokens or not _is_reported(tokens, response_metadata):
        return None
    received = tokens.get("output_tokens", 0)
    received += _uncounted_reasoning(tokens, counted=tokens["input_tokens"] + received)
    return {**tokens, "output_tokens": received}


def tier_in(fields: Mapping[str, Any]) -> dict[str, str]:
    """The tier that a reply's metadata or a model's settings name, unless it is the standard."""
    usage = fields.get("usage")  # where Anthropic names it
    fields = {**fields, **usage} if isinstance(usage, Mapping) else fields
    named = {name: fields.get(name) for name in TIER_FIELDS}
    return {
        name: value
        for name, value in named.items()
        if isinstance(value, str) and value not in _STANDARD_TIERS
    }


def _uncounted_reasoning(usage: Mapping[str, Any], counted: int) -> int:
    """xAI and Gemini's OpenAI-style API bill it as output, but count it only in the total."""
    rest: int = (usage.get("total_tokens") or 0) - counted
    details = usage.get("output_token_details") or usage.get("completion_tokens_details") or {}
    reasoning = details.get("reasoning", details.get("reasoning_tokens"))
    # Beside details of the input, the rest may be cached input or a built-in tool's prompt.
    is_unexplained = reasoning is None and not usage.get("input_token_details")
    return rest if rest > 0 and (rest == reasoning or is_unexplained) else 0


def _is_reported(tokens: Mapping[str, Any], response_metadata: Mapping[str, Any]) -> bool:
    """Whether a reply's `usage_metadata` holds counts, and not LangChain's zeros for null ones."""
    # No request is without input: LangChain's count includes what a provider had cached.
    if not tokens.get("input_tokens"):
        return False
    if tokens.get("output_tokens"):
        return True
    original = response_metadata.get("token_usage")
    if isinstance(original, Mapping) and "prompt_tokens" in original:
        return original.get("completion_tokens") is not None
    return True


def read_tokens(usage: object) -> Tokens | None:
    """LangChain's form of the token counts that it, OpenAI or Anthropic report, if they do."""
    if not isinstance(usage, Mapping):
        return None
    sent = usage.get("input_tokens", usage.get("prompt_tokens"))
    received = usage.get("output_tokens", usage.get("completion_tokens", 0))
    if not isinstance(sent, int) or received is None:
        return None
    cached_apart = {  # Anthropic counts these apart from the rest of the input.
        kind: count
        for kind in ("cache_read", "cache_creation")
        if (count := usage.get(f"{kind}_input_tokens"))
    }
    if not cached_apart:
        received += _uncounted_reasoning(usage, counted=sent + received)
    details = dict(usage.get("input_token_details") or {})
    openai = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    if openai.get("cached_tokens"):
        details["cache_read"] = openai["cached_tokens"]
    details |= cached_apart
    sent += sum(cached_apart.values())
    if not sent:
        return None
    tokens = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    return {**tokens, "input_token_details": details} if details else tokens
