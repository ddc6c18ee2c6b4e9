"""What a request costs, from the price list that genai-prices ships."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

Price = tuple[float, float]
"""US dollars per million input tokens and per million output tokens."""

_STEP = 1000  # price tiers begin at whole thousands of input tokens


def cost_of(
    model: str | None, endpoint: str | None, price: Price | None, usage: Mapping[str, Any]
) -> float | None:
    """The cost in US dollars of LangChain's `usage_metadata`. None where no price is known."""
    input_tokens: int = usage["input_tokens"]
    output_tokens: int = usage["output_tokens"]
    cached_tokens: int = (usage.get("input_token_details") or {}).get("cache_read") or 0
    if price is not None:
        return (input_tokens * price[0] + output_tokens * price[1]) / 1e6
    rates = model and _rates(model, endpoint, (input_tokens // _STEP + 1) * _STEP)
    if not rates:
        return None
    return (
        (input_tokens - cached_tokens) * rates[0]
        + cached_tokens * rates[1]
        + output_tokens * rates[2]
    )


@lru_cache(maxsize=1024)
def _rates(model: str, endpoint: str | None, size: int) -> tuple[float, float, float] | None:
    """Dollars for one fresh, cached and output token. A look-up costs as much as a request."""
    from genai_prices import Usage, calc_price

    # Open weights cost whatever their host asks, so only a closed model is priced by name alone.
    closed = model.startswith(("gpt-", "o1", "o3", "o4", "claude", "gemini")) and "oss" not in model
    for url in [*filter(None, [endpoint]), *([None] if closed else [])]:
        try:
            fresh, cached = (
                calc_price(
                    Usage(input_tokens=size, cache_read_tokens=read, output_tokens=1),
                    model,
                    provider_api_url=url,
                )
                for read in (0, size)
            )
        except LookupError:
            continue
        per_token = float(fresh.input_price / size), float(cached.input_price / size)
        return *per_token, float(fresh.output_price)
    return None
