"""Any value of a row or a step, as the parts that a page draws."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, ToolMessage

from langchain_customeval._support.codec import dumps, jsonable, loads
from langchain_customeval._support.values import Opaque
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.blocks import MEDIA, Block, is_block, is_content
from langchain_customeval.messages.reader import calls_of, media_of, role_of
from langchain_customeval.messages.text import as_document, as_messages, display_text
from langchain_customeval.messages.thinking import thinking_in
from langchain_customeval.reports.images import (
    bytes_as_text,
    is_image_address,
    split_at_images,
    without_images,
)

_DEEPEST = 4
_SOURCE_NAMES = ("source", "url", "title", "file_path")
# What a message is drawn from, and what providers and LangChain add to each one.
_MESSAGE_FIELDS = frozenset(
    {"role", "type", "from", "value", "content", "parts", "name", "id", "status", "refusal"}
    | {"tool_calls", "invalid_tool_calls", "function_call", "tool_call_id", "tool_call_chunks"}
    | {"additional_kwargs", "response_metadata", "usage_metadata", "usage", "model", "example"}
    | {"stop_reason", "reasoning", "reasoning_content", "chunk_position"}
)


@dataclass(frozen=True, slots=True)
class Text:
    kind: ClassVar = "text"
    text: str


@dataclass(frozen=True, slots=True)
class Code:
    """Data, as JSON."""

    kind: ClassVar = "code"
    text: str


@dataclass(frozen=True, slots=True)
class Image:
    """`source` is always a `data:` address, so that showing it asks no server."""

    kind: ClassVar = "image"
    source: str


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file, a sound, or an image that is somewhere else."""

    kind: ClassVar = "attachment"
    text: str


@dataclass(frozen=True, slots=True)
class Passage:
    kind: ClassVar = "passage"
    number: int
    content: "Content"
    source: str


@dataclass(frozen=True, slots=True)
class Fields:
    kind: ClassVar = "fields"
    fields: list[tuple[str, "Content"]]


@dataclass(frozen=True, slots=True)
class Series:
    kind: ClassVar = "series"
    items: list["Content"]


@dataclass(frozen=True, slots=True)
class Turn:
    """One message.

    Attributes:
        calls: The name and the arguments of each tool that it asks for.
        others: Its fields that are no part of a message.
        number, id: Those of the turn that it starts, where turns are numbered.
        failed_by: The metrics that name that turn as one that went wrong.
    """

    role: str
    name: str | None
    parts: list["Content"]
    calls: Sequence[tuple[str, str]] = ()
    is_error: bool = False
    reasoning: str = ""
    others: Fields | None = None
    number: int | None = None
    id: str | None = None
    failed_by: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Conversation:
    """`earlier` counts the messages before these, which the page has already shown."""

    kind: ClassVar = "conversation"
    turns: list[Turn]
    earlier: int = 0


Content = Text | Code | Image | Attachment | Passage | Fields | Series | Conversation


def json_text(value: Any, indent: int | None = 2) -> str:
    return json.dumps(loads(dumps(without_images(value))), indent=indent, ensure_ascii=False)


def source_of(document: Document) -> str:
    """Where a passage is from, and then the rest of its metadata."""
    metadata = dict(document.metadata)
    names = [display_text(metadata.pop(name)) for name in _SOURCE_NAMES if metadata.get(name)]
    if not names and document.id:
        names.append(document.id)
    return " · ".join(
        [*names, *(f"{name}: {display_text(value)}" for name, value in metadata.items())]
    )


def content_of(value: Any) -> Content:
    return ContentReader().read(value)


def data_content(value: Any) -> Content:
    """For a tool's arguments, which are data however much they look like a message."""
    return ContentReader(reads_messages=False).read(value)


class ContentReader:
    """Reads the values of one trace, in the order in which they are shown.

    Each step of an agent repeats the whole conversation so far. A message that this reader has
    already given is counted, and not given again.
    """

    def __init__(self, *, reads_messages: bool = True) -> None:
        self._reads_messages = reads_messages
        self._seen: set[str] = set()
        self._seen_objects: dict[int, BaseMessage] = {}

    def read(self, value: Any, depth: int = 0) -> Content:
        if isinstance(value, str | bytes):
            parts = _text_parts(value if isinstance(value, str) else bytes_as_text(value))
            return parts[0] if len(parts) == 1 else Series(parts)
        if value is None or isinstance(value, int | float):
            return Text(json.dumps(value))
        if (document := as_document(value)) is not None:
            return Passage(1, Text(document.page_content), source_of(document))
        if self._reads_messages and (messages := self._messages(value)) is not None:
            return messages
        if hasattr(type(value), "model_dump"):
            value = value.model_dump()
        elif dataclasses.is_dataclass(value) and not isinstance(value, Opaque):
            value = jsonable(value)  # such as LangGraph's Command
        if not isinstance(value, Mapping | list | tuple):
            return Text(display_text(value))
        if depth > _DEEPEST or not value:
            return Code(json_text(value))
        if isinstance(value, Mapping):
            return Fields([(str(name), self.read(item, depth + 1)) for name, item in value.items()])
        return self._series(value, depth)

    def _series(self, values: Sequence[Any], depth: int) -> Content:
        if all(isinstance(item, int | float) for item in values):
            return Code(json_text(values, indent=None))
        items = [self.read(item, depth + 1) for item in values]
        return Series(
            [
                Passage(number, item.content, item.source) if isinstance(item, Passage) else item
                for number, item in enumerate(items, 1)
            ]
        )

    def _messages(self, value: Any) -> Content | None:
        """None where the value is not messages, or has a part that is not understood."""
        earlier = 0
        if isinstance(value, list):  # Most repeats are the very same objects, and need no reading.
            while earlier < len(value) - 1 and id(value[earlier]) in self._seen_objects:
                earlier += 1
            value = value[earlier:]
        blocks = [value] if is_block(value) and _is_drawn_whole(value) else value
        try:
            messages = as_messages(blocks, "user")
        except EvaluationError:
            return None
        if not messages:
            return None
        turns = list(map(_turn, messages))
        originals = value if isinstance(value, list) else [value]
        if is_content(blocks):  # a message's content, without a speaker
            as_reply = list(map(_turn, as_messages(blocks) or ()))  # Only a reply has calls.
            if as_reply[0].calls:
                return Conversation(as_reply)
            parts = [part for turn in turns for part in turn.parts]
            return Series(parts) if parts else None
        marks = list(map(repr, turns))
        repeated = 0
        while repeated < len(turns) - 1 and marks[repeated] in self._seen:
            repeated += 1
        self._seen.update(marks)
        # They are held, so that no other object gets the same id.
        self._seen_objects |= {id(one): one for one in originals if isinstance(one, BaseMessage)}
        if len(originals) == len(turns):
            turns = list(map(_with_what_was_left_out, turns, originals))
        return Conversation(turns[repeated:], earlier + repeated)


def _is_drawn_whole(block: Any) -> bool:
    """Whether a value that looks like one block of a message has no field beside its own."""
    if not isinstance(block, Mapping) or block["type"] in MEDIA:
        return True
    return block.keys() <= {"type", "id", block["type"], "name", "args", "input", "annotations"}


def _text_parts(text: str) -> list[Content]:
    return [Image(part) if is_image else Text(part) for part, is_image in split_at_images(text)]


def _turn(message: BaseMessage) -> Turn:
    text = str(message.text)
    parts = _text_parts(text) if text else []
    parts += map(_media, media_of(message))
    calls = [(call.name, json_text(call.args, indent=None)) for call in calls_of(message)]
    is_error = isinstance(message, ToolMessage) and message.status == "error"
    return Turn(role_of(message), message.name, parts, calls, is_error)


def _with_what_was_left_out(turn: Turn, original: Any) -> Turn:
    """The reader of messages keeps only what is graded."""
    if turn.role == "assistant" and (reasoning := thinking_in(original)):
        turn = replace(turn, reasoning=reasoning)
    if isinstance(original, Mapping) and not original.keys().isdisjoint(("content", "value")):
        others = [
            (str(name), data_content(item))
            for name, item in original.items()
            if name not in _MESSAGE_FIELDS and item not in (None, [], {})
        ]
        return replace(turn, others=Fields(others)) if others else turn
    return turn


def _media(block: Block) -> Content:
    address = str(block.get("url") or "")
    if block.get("base64"):
        address = f"data:{block.get('mime_type') or 'image/png'};base64,{block['base64']}"
    if block["type"] == "image" and is_image_address(address):
        return Image(address)
    is_remote = address and not address.startswith("data:")
    about = address if is_remote else block.get("file_id") or block.get("mime_type") or "no address"
    return Attachment(f"{block['type'].capitalize()}, not loaded: {about}")
