"""What a request costs, from the price list that genai-prices ships."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from langchain_customeval.messages.usage import tier_in

_Tier = tuple[tuple[str, str], ...]
Price = tuple[float, float]
"""US dollars per million input tokens and per million output tokens."""

_STEP = 1000  # price tiers begin at whole thousands of input tokens
_SERVICE_TIERS = ("flex", "priority")
_CLOSED = ("gpt-", "o1", "o3", "o4", "claude", "gemini")
_ON_BEDROCK = re.compile(r"(?:[a-z-]{2,6}\.)?(?:anthropic|amazon)\.")
# For each kind of input token that has its own rate: LangChain's names, and genai-prices' names.
_CACHED = {
    ("cache_read",): ("cache_read_tokens",),
    ("cache_creation", "ephemeral_5m_input_tokens"): ("cache_write_tokens",),
    ("ephemeral_1h_input_tokens",): ("cache_write_tokens", "cache_write_1h_tokens"),
}


def cost_of(
    model: str | None,
    endpoint: str | None,
    price: Price | None,
    usage: Mapping[str, Any],
    price_list: str | None = None,
) -> float | None:
    """The cost in US dollars of LangChain's `usage_metadata`. None where no price is known.

    Args:
        usage: Its `cost`, if it has one, is what the provider says that it billed.
        price_list: The provider's id in genai-prices, where the endpoint may not show it.
    """
    input_tokens: int = usage["input_tokens"]
    output_tokens: int = usage["output_tokens"]
    if price is not None:
        return (input_tokens * price[0] + output_tokens * price[1]) / 1e6
    if usage.get("cost") is not None:
        return float(usage["cost"])
    details = usage.get("input_token_details") or {}
    tier = next((name for name in _SERVICE_TIERS if name in details), None)
    if not model:
        return None
    context = tier_in({"service_tier": tier, **usage})
    size = _typical_size(input_tokens)
    rates = _rates(model, endpoint, price_list, tuple(context.items()), size)
    if rates is None:
        return None
    cached = _cached_tokens(details, tier)
    counts = (input_tokens - sum(cached), *cached, output_tokens)
    return float(sum(count * rate for count, rate in zip(counts, rates, strict=True)))


def _typical_size(input_tokens: int) -> int:
    """One size for all those inside a step, so that their rates are looked up once."""
    steps, rest = divmod(input_tokens, _STEP)
    if rest:
        return steps * _STEP + _STEP // 2
    return max(input_tokens, 1)


def _cached_tokens(details: Mapping[str, Any], tier: str | None) -> tuple[int, int, int]:
    """The input tokens that were read from a cache, written to it, and written for an hour."""
    prefix = f"{tier}_" if tier else ""
    read, written, written_for_hour = (
        sum(details.get(prefix + name) or 0 for name in names) for names in _CACHED
    )
    if details.get("cache_creation") and details.get("ephemeral_5m_input_tokens") is not None:
        written = details["cache_creation"] - written_for_hour  # It is the total of both kinds.
    return read, written, written_for_hour


@lru_cache(maxsize=1024)
def _rates(
    model: str, endpoint: str | None, price_list: str | None, tier: _Tier, size: int
) -> list[float] | None:
    """Dollars for a fresh token, each kind of cached one and an output token.

    A look-up costs as much time as a request.
    """
    from genai_prices import Usage, calc_price

    for host in _hosts(model, endpoint, price_list):
        try:
            prices = [
                calc_price(
                    Usage(input_tokens=size, output_tokens=1, **dict.fromkeys(names, size)),
                    model,
                    price_context=dict(tier) or None,
                    **host,
                )
                for names in ((), *_CACHED.values())
            ]
        except LookupError:
            continue
        input_rates = [float(price.input_price / size) for price in prices]
        return [*input_rates, float(prices[0].output_price)]
    return None


def _hosts(model: str, endpoint: str | None, price_list: str | None) -> list[dict[str, Any]]:
    """The ways to tell genai-prices who serves the model, the most exact first."""
    hosts: list[dict[str, Any]] = []
    if price_list or _ON_BEDROCK.match(model):
        hosts.append({"provider_id": price_list or "aws"})
    if endpoint:
        hosts.append({"provider_api_url": endpoint})
    # Open weights cost whatever their host asks, so only a closed model is priced by name alone.
    if model.startswith(_CLOSED) and "oss" not in model:
        hosts.append({})
    return hosts
