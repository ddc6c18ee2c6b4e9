"""Images that the data holds as bytes or in base64."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

# How each kind of file starts, in base64.
_STARTS = {"png": "iVBORw0KGgo", "jpeg": "/9j/", "gif": "R0lGOD[dl]h", "webp": "UklGR.{6}XRUJQ"}
_DIGIT = "[A-Za-z0-9+/]"
_ANY_START = "|".join(f"(?P<{kind}>{start})" for kind, start in _STARTS.items())
_IMAGE = re.compile(
    rf"(?:data:image/[\w.+-]+;base64,|(?<![\w+/])(?={_ANY_START})(?={_DIGIT}{{40}}))"
    rf"(?:{_DIGIT}{{60,76}}\r?\n)*+{_DIGIT}*+={{0,2}}"
)
_MARK = re.compile("data:image/|iVBORw0KGgo|/9j/|R0lGOD|UklGR")


def is_image_address(text: str) -> bool:
    return text.startswith("data:") and _IMAGE.fullmatch(text.strip()) is not None


def split_at_images(text: str) -> Iterator[tuple[str, bool]]:
    """Each part of a text, and whether it is an image. An image is given as a `data:` address."""
    position = 0
    for found in _IMAGE.finditer(text) if _MARK.search(text) else ():
        if before := text[position : found.start()]:
            yield before, False
        prefix = f"data:image/{found.lastgroup};base64," if found.lastgroup else ""
        yield prefix + found[0], True
        position = found.end()
    if text[position:].strip() or not position:
        yield text[position:], False


def bytes_as_text(data: bytes) -> str:
    """An image in base64, a text as it is, and otherwise the size."""
    if _IMAGE.match(b64encode(data[:60]).decode()):
        return b64encode(data).decode()
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"[{len(data):,} bytes]"


def without_images(value: Any) -> Any:
    """Data for a place that shows only text, with a word in place of each image.

    >>> without_images({"photo": "data:image/png;base64,AAAA", "file": b"\\xff\\xfe"})
    {'photo': '[image]', 'file': '[2 bytes]'}
    """
    if isinstance(value, bytes):
        value = bytes_as_text(value)
    if isinstance(value, str) and _MARK.search(value):
        return "".join("[image]" if is_image else part for part, is_image in split_at_images(value))
    if type(value) is dict:
        return {name: without_images(item) for name, item in value.items()}
    return list(map(without_images, value)) if type(value) is list else value
