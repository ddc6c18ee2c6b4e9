"""Numbers and texts as people read them."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from langchain_customeval.messages.text import display_text
from langchain_customeval.text.normalize import well_formed

NOTHING = "-"
_ROUNDING_ERROR = 1e-14
# A terminal would act on these, and the last ones reorder the text around them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def number(value: float | None) -> str:
    if value is None:
        return NOTHING
    size = abs(value)
    if size < _ROUNDING_ERROR:
        return "0.000"
    if size < 0.01 and round(value, 3) != float(f"{value:.2g}"):
        return f"{value:.2g}"  # three decimals would leave one digit of it, or none
    if size < 10:
        return f"{value:.3f}"
    return f"{value:,.1f}" if size < 1e7 else f"{value:.3g}"


def interval(low: float | None, high: float | None) -> str:
    return NOTHING if low is None or high is None else f"{number(low)} to {number(high)}"


def change(value: float | None, relative: bool) -> str:
    if value is None:
        return NOTHING
    sign = "-" if value < -_ROUNDING_ERROR else "+"
    size = abs(value)
    if relative:
        return f"{sign}{100 * size:.2g}%" if _ROUNDING_ERROR < size < 0.001 else f"{sign}{size:.1%}"
    return sign + (number(size) if size < 0.0005 else f"{size:.3f}")


def p_value(value: float | None) -> str:
    if value is None:
        return NOTHING
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    if dollars >= 0.1 or not dollars:
        return f"${dollars:,.2f}"
    return f"${dollars:.4f}" if dollars >= 1e-4 else f"${dollars:.6f}"


def moment(timestamp: str) -> str:
    """An ISO time, to the minute."""
    return timestamp[:16].replace("T", " ")


def clock(seconds_since_epoch: float | None) -> str:
    """In UTC, to the second."""
    if seconds_since_epoch is None:
        return NOTHING
    return f"{datetime.fromtimestamp(seconds_since_epoch, UTC):%Y-%m-%d %H:%M:%S}"


def flat_metadata(metadata: Mapping[str, Any]) -> dict[str, str]:
    """An experiment's metadata as texts, without the blank ones.

    >>> flat_metadata({"git": {"branch": "main", "tag": None}})
    {'git.branch': 'main'}
    """
    flat: dict[str, str] = {}
    for name, value in metadata.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": text for inner, text in flat_metadata(value).items()}
        elif text := display_text(value):
            flat[name] = text
    return flat


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds(value: float) -> str:
    return f"{value:,.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def usage(used: Mapping[str, Any], noun: str = "judge request") -> str:
    total = used["input_tokens"] + used["output_tokens"]
    tokens = f"{total:,} tokens, " if total else ""
    text = f"{counted(used['requests'], noun)}, {tokens}{money(used['cost'])}"
    unreported = used.get("unreported")
    return f"{text} ({unreported:,} reported no tokens)" if unreported else text


def one_line(text: Any, most: int = 10_000) -> str:
    """Text that is safe to print, on one line of at most `most` characters."""
    given = "" if text is None else str(text)
    start = given[: 4 * most]  # enough to fill the line, without working through a huge text
    flat = _CONTROLS.sub("�", " ".join(well_formed(start).split()))
    is_whole = start == given and len(flat) <= most
    return flat if is_whole else flat[: most - 1] + "…"


def said_once(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """Each remark, after the keys of all the metrics of which it is made."""
    keys_by_remark: dict[str, list[str]] = {}
    for key, remark in remarks:
        keys_by_remark.setdefault(remark, []).append(key)
    return [f"{', '.join(keys)}: {remark}" for remark, keys in keys_by_remark.items()]
