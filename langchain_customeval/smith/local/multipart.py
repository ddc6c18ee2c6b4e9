"""Reading a multipart/form-data body.

aiohttp's reader needs a stream on a loop, and the standard library's mail parser takes longer
over an example's three parts than the store takes to save it.
"""

import re
from dataclasses import dataclass

_BOUNDARY = re.compile(r'boundary="?([^";]+)')
_NAME = re.compile(r'; name="([^"]*)"')
_FILE_NAME = re.compile(r'; filename="([^"]*)"')
_TYPE = re.compile(r"^content-type: *([^\r]*?)(?:; length=\d+)?\r?$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Part:
    name: str
    file_name: str | None
    content_type: str
    data: bytes


def read_parts(content_type: str, body: bytes) -> list[Part]:
    boundary = _BOUNDARY.search(content_type)
    if boundary is None:
        raise ValueError("A multipart body needs a boundary.")
    _, *chunks, end = (b"\r\n" + body).split(b"\r\n--" + boundary[1].encode())
    if not end.startswith(b"--"):
        raise ValueError("The multipart body is cut off.")
    return [_part(chunk) for chunk in chunks]


def _part(chunk: bytes) -> Part:
    head, _, data = chunk.partition(b"\r\n\r\n")
    headers = head.decode()
    name = _NAME.search(headers)
    if name is None:
        raise ValueError("A part of the multipart body has no name.")
    file_name = _FILE_NAME.search(headers)
    content_type = _TYPE.search(headers)
    return Part(
        name[1].replace("%22", '"'),
        file_name[1] if file_name else None,
        content_type[1] if content_type else "text/plain",
        data,
    )
