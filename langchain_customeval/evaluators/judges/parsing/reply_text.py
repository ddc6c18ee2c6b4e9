"""Removing the thinking from a judge's reply, and finding the JSON in it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import json_repair

from langchain_customeval.evaluators.judges.parsing.scale import unreadable
from langchain_customeval.messages.thinking import without_any_thinking
from langchain_customeval.text.normalize import without_invisible

LONGEST_REPLY = 100_000
"""Characters, thinking aside. A verdict with its reasons takes a few thousand."""
_MOST_OBJECTS = 50
_MOST_DEPTH = 20

_QUOTE = r"""["'“”‘’]?"""
# A brace, perhaps a comment, and a first key, however it is quoted.
_OBJECT_START = re.compile(
    rf"\{{\s*(?://[^\n]{{0,200}}\s*)?{_QUOTE}\w[\w -]{{0,60}}{_QUOTE}\s*[:=]"
)
# A string is one token, so that the brackets in "a {b}" are not counted.
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
# "score", "final_rating" or "Match Level".
_VERDICT_KEY = (
    r"(?:(?:final|overall|total|relevance)[ _-]?)?"
    r"(?:score|rating|grade|match[ _-]?level|verdict|label|winner)"
)
VERDICT_KEY = re.compile(_VERDICT_KEY, re.IGNORECASE)
# A verdict's key and, if it has no quotes, its value up to a comma, brace or comment.
_SLOPPY_VERDICT = re.compile(
    rf"(?P<key>[{{,\n]\s*+{_QUOTE}{_VERDICT_KEY}{_QUOTE})\s*[:=]\s*+"
    r"""(?P<bare>(?:[^"'“”‘’{\[,}\n#/]|/(?!/)|,(?=\d))(?:[^,}\n#/]|/(?!/)|,(?=\d))*+)?""",
    re.IGNORECASE,
)
# The number at which a reply breaks off, as in {"score": 8
_TRAILING_NUMBER = re.compile(r"""(:\s*)["']?[-\d.,/]+\Z""")
_AMBIGUOUS = "more than one value"
"""Stands in for a verdict that cannot be told, so that validating it fails."""


def visible_text(reply: str) -> str:
    """The reply without its thinking. A tag in quotes or mid-sentence is a mention of one."""
    if "<|channel|>" in reply:  # gpt-oss, served raw
        reply = reply.partition("<|channel|>final<|message|>")[2].partition("<|")[0]
    text = without_any_thinking(reply)
    if len(text) > LONGEST_REPLY:
        raise unreadable(f"is longer than {LONGEST_REPLY:,} characters")
    return text.replace("\r\n", "\n")


def with_plain_characters(text: str) -> str:
    """The text with ASCII's forms for full-width characters, and without invisible ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", without_invisible(text))


@dataclass(frozen=True)
class JsonObject:
    """An object in a reply. One that is not `closed` was cut short."""

    value: dict[str, Any]
    start: int
    end: int
    closed: bool


def json_objects(text: str) -> Iterator[JsonObject]:
    """The outermost objects in `text`, repaired where they are sloppy."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OBJECT_START.search(text, position)):
            return
        start = opening.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
            closed = True
        except (ValueError, RecursionError):
            end, closed = _extent(text, start)
            value = _repair(text[start:end], closed)
        if closed or text[start + 1 :].lstrip().startswith(('"', "'", "“")):
            yield JsonObject(value, start, end, closed)
            position = end
        else:  # a stray brace in prose or code
            position = opening.end()
    raise unreadable(f"holds more than {_MOST_OBJECTS} JSON objects")


def _marking_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object from its pairs. A key that is given two different values gets neither."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        result[key] = value if result.get(key, value) == value else _AMBIGUOUS
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_marking_conflicts, strict=False)


def _extent(text: str, start: int) -> tuple[int, bool]:
    """Where the object that opens at `start` ends, and whether it is closed there."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        if depth > _MOST_DEPTH:
            raise unreadable("is nested too deeply")
        if depth == 0:
            return token.end(), True
    return len(text), False


def _repair(source: str, closed: bool) -> dict[str, Any]:
    """Repair an object without letting the repair choose a verdict.

    The library would read `3 or 4` as 3, so a bare verdict is quoted first and validated later.
    """
    if not closed:
        source = _TRAILING_NUMBER.sub(r"\1", source)  # "8" may have been "85"
    quoted, verdict_count = _SLOPPY_VERDICT.subn(partial(_quote_verdict, closed=closed), source)
    if '"' not in source:
        quoted = quoted.replace("“", '"').replace("”", '"')
    try:
        value = json_repair.loads(quoted)
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict) and verdict_count == sum(map(len, verdicts_by_depth(value))):
        return value
    # The repair failed, or it lost or made up a verdict.
    return {"score": _AMBIGUOUS} if verdict_count else {}


def _quote_verdict(verdict: re.Match[str], *, closed: bool) -> str:
    if verdict["bare"] is None:
        return f"{verdict['key']}: "
    is_cut_off = not closed and verdict.end() == len(verdict.string)
    value = "" if is_cut_off else verdict["bare"].strip()
    return f"{verdict['key']}: {json.dumps(value)}"


def verdicts_by_depth(value: object) -> Iterator[list[tuple[dict[str, Any], str]]]:
    """For each level of nesting, the objects that hold a verdict, each with its key."""
    level = [value]
    while level:
        verdicts = []
        children: list[object] = []
        for item in level:
            if isinstance(item, dict):
                for key, child in item.items():
                    if VERDICT_KEY.fullmatch(key) and not isinstance(child, dict):
                        verdicts.append((item, key))
                children.extend(item.values())
            elif isinstance(item, list):
                children.extend(item)
        yield verdicts
        level = [child for child in children if isinstance(child, dict | list)]
