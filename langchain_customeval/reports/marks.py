"""How a page draws a text: its direction, and the parts to highlight."""

import re
from collections.abc import Iterable, Iterator

import regex
from rapidfuzz.distance import Indel

Parts = list[tuple[str, bool]]
"""Each part of a text, and whether it is marked."""
_MOST_WORDS = 20_000  # a difference takes time in the product of the lengths
_RIGHT_TO_LEFT_WORD = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}][\w\p{M}]*")
_LEFT_TO_RIGHT_WORD = regex.compile(r"\p{Bidi_Class=L}[\w\p{M}]*")
_SAMPLE = 2000
_CODE = re.compile(r"```.*?(?:```|\Z)\n?|`[^`\n]+`", re.DOTALL)
# Also each whole line without a right-to-left letter, as code often comes without a fence.
_LEFT_TO_RIGHT_RUN = regex.compile(
    rf"{_CODE.pattern}|^(?:[^\p{{Bidi_Class=R}}\p{{Bidi_Class=AL}}\n`]++(?:\n|\Z))++",
    regex.DOTALL | regex.MULTILINE,
)


def direction(text: object) -> str:
    """The `dir` attribute for a text. "auto" goes by the first letter, which may be a name's.

    >>> direction("iPhone הוא טלפון"), direction("שלום means hello"), direction("Hello")
    ('rtl', 'ltr', 'auto')
    """
    sample = str(text)[:_SAMPLE]
    if sample.isascii() or not _RIGHT_TO_LEFT_WORD.search(sample):
        return "auto"
    prose = _CODE.sub(" ", sample)
    count = len(_RIGHT_TO_LEFT_WORD.findall(prose))
    return "rtl" if count and count >= len(_LEFT_TO_RIGHT_WORD.findall(prose)) else "ltr"


def runs(parts: Parts) -> Iterator[tuple[Parts, str]]:
    """A right-to-left text, cut at its code, whose brackets would otherwise be mirrored.

    Each run comes with "block" or "inline" for code, and "" for the rest.

    >>> [kind for _, kind in runs([("שלום `f(x)` שלום", False)])]
    ['', 'inline', '']
    """
    text = "".join(piece for piece, _ in parts)
    position = 0
    for code in _LEFT_TO_RIGHT_RUN.finditer(text) if direction(text) == "rtl" else ():
        is_block = "\n" in code[0] or not code[0].startswith("`")
        yield _between(parts, position, code.start()), ""
        yield _between(parts, *code.span()), "block" if is_block else "inline"
        position = code.end()
    yield _between(parts, position, len(text)) if position else parts, ""


def _between(parts: Parts, start: int, end: int) -> Parts:
    found = []
    for piece, is_marked in parts:
        if kept := piece[max(start, 0) : max(end, 0)]:
            found.append((kept, is_marked))
        start -= len(piece)
        end -= len(piece)
    return found


def highlight(text: str, passages: Iterable[str]) -> Parts:
    wanted = sorted(
        {passage for passage in passages if isinstance(passage, str) and passage.strip()},
        key=len,
        reverse=True,
    )
    if not wanted:
        return [(text, False)]
    pieces = re.split(f"({'|'.join(map(re.escape, wanted))})", text)
    return [(piece, place % 2 == 1) for place, piece in enumerate(pieces) if piece]


def difference(before: str, after: str) -> tuple[Parts, Parts]:
    """Both texts, with the words that the other lacks marked.

    >>> difference("It is red.", "It is blue.")[1]
    [('It is ', False), ('blue', True), ('.', False)]
    """
    old, new = (re.findall(r"\w+ ?|\W", text) for text in (before, after))
    if max(len(old), len(new)) > _MOST_WORDS:
        return [(before, False)], [(after, False)]
    left: Parts = []
    right: Parts = []
    for step in Indel.opcodes(old, new):
        for parts, words in (
            (left, old[step.src_start : step.src_end]),
            (right, new[step.dest_start : step.dest_end]),
        ):
            if words:
                parts.append(("".join(words), step.tag != "equal"))
    return left, right
