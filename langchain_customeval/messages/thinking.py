"""A model's thinking: between tags in the text of its reply, or in fields of its own."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

_USUAL_TAG = re.compile(r"<(?P<close>/?)think(?:ing)?>")
# Also "[/THINK]" and "◁think▷".
_ANY_TAG = re.compile(
    r"[<\[◁](?P<close>/?)(?:think|thinking|thought|thoughts|scratchpad|inner_monologue)[>\]▷]",
    re.IGNORECASE,
)
_QUOTE_CONTEXT_CHARS = 500
_THOUGHT_FIELDS = ("reasoning", "reasoning_content", "thinking", "summary", "reasoningContent")
# The fields that lead from a response, in any provider's or tracer's form, to its message's parts.
_HOLDERS = (
    *("generations", "choices", "candidates", "output", "message", "kwargs"),
    *("additional_kwargs", "content", "parts"),
)


def thinking_in(reply: Any) -> str:
    """What the reader of messages leaves out of a reply as thinking, for people to read.

    >>> thinking_in({"content": [{"type": "thinking", "thinking": "Two and two."}]})
    'Two and two.'
    """
    return "\n\n".join(dict.fromkeys(filter(None, _thoughts(reply, is_thought=False))))


def _thoughts(value: Any, *, is_thought: bool) -> Iterator[str]:
    if isinstance(value, BaseModel):
        value = vars(value) | (value.model_extra or {})
    if isinstance(value, str):
        thought = value if is_thought else value.removesuffix(without_thinking(value))
        yield _USUAL_TAG.sub("", thought).strip()
    elif isinstance(value, list):
        for item in value:
            yield from _thoughts(item, is_thought=is_thought)
    elif isinstance(value, dict):
        is_thought = is_thought or value.get("thought") is True or value.get("type") == "reasoning"
        for name, item in value.items():
            if name in _THOUGHT_FIELDS:
                yield from _thoughts(item, is_thought=True)
            elif name in _HOLDERS or name in ("text", "reasoningText"):
                yield from _thoughts(item, is_thought=is_thought)


def without_thinking(text: str) -> str:
    """An application's reply without the section that it starts with. Its user sees the rest."""
    if "think" not in text or (section := next(_sections(text, _USUAL_TAG), None)) is None:
        return text
    start, end, is_opened = section
    is_first = not text[:start].strip() if is_opened else text.find("\n</think>\n", 0, end + 1) >= 0
    return text[end:].lstrip() if is_first else text


def without_any_thinking(reply: str) -> str:
    """A judge's reply without any such section, as each may hold a verdict that it gave up."""
    kept: list[str] = []
    position = 0
    for start, end, is_opened in _sections(reply, _ANY_TAG):
        if is_opened:
            kept.append(reply[position:start] + "\n")
        else:
            kept.clear()
        position = end
    return "".join(kept) + reply[position:]


def _sections(text: str, tags: re.Pattern[str]) -> Iterator[tuple[int, int, bool]]:
    """Where each starts and ends, and whether a tag opens it, as a chat template may have done.

    A tag in quotes or mid-sentence is a mention of one.
    """
    position = 0
    opening = None
    for tag in tags.finditer(text):
        before = text[max(position, tag.start() - _QUOTE_CONTEXT_CHARS) : tag.start()]
        line = before.rpartition("\n")[2]
        if opening is not None:
            is_mention = tags is _ANY_TAG and line.endswith(('"', "`", "'"))
            if tag["close"] and not is_mention:
                yield opening, tag.end(), True
                position = tag.end()
                opening = None
        elif line.count('"') % 2 == 1 or line.count("`") % 2 == 1:
            continue
        elif tag["close"]:
            yield 0, tag.end(), False
            position = tag.end()
        elif not line.rstrip()[-1:].isalpha():
            opening = tag.start()
    if opening is not None:
        yield opening, len(text), True
