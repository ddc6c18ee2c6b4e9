"""Whatever an application returns, as text. What is not understood raises, and is never a repr."""

import dataclasses
import enum
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.prompt_values import StringPromptValue
from pydantic import BaseModel, SecretStr

from langchain_customeval._support.codec import jsonable
from langchain_customeval._support.values import SCALAR_TYPES, Opaque, is_array
from langchain_customeval.failures import EvaluationError, unknown_shape
from langchain_customeval.messages.blocks import is_content
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.messages.reader import calls_of, read_messages, role_of

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)


def as_messages(value: Any, role: str = "assistant") -> list[BaseMessage] | None:
    """`read_messages`, which also takes bare content blocks for one message of `role`."""
    if (messages := read_messages(value)) is None and is_content(value):
        return read_messages({"role": role, "content": value})
    return messages


def message_text(message: BaseMessage) -> str:
    """A message's text, or its tool calls as JSON where it holds nothing else."""
    if message.text.strip() or not (calls := calls_of(message)):
        return str(message.text)
    return to_json([{"name": call.name, "args": call.args} for call in calls])


def as_text(value: Any) -> str:
    """The text of a string, message or Document, and readable JSON for other data.

    None gives "", and a conversation gives its last assistant message.

    Raises:
        EvaluationError: For an object that is not data, and for a message that is not known.

    >>> as_text({"city": "Zürich", "open": False})
    '{"city": "Zürich", "open": false}'
    """
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if (document := as_document(value)) is not None:
        return document.page_content
    if messages := as_messages(value):
        replies = [message for message in messages if isinstance(message, AIMessage)]
        return message_text((replies or messages)[-1])
    data = value if isinstance(value, Mapping | list | tuple | int | float) else as_data(value)
    return data if isinstance(data, str) else to_json(data)


def display_text(value: Any) -> str:
    """`as_text` for a page or a table, which must show something whatever the value is."""
    try:
        return as_text(value)
    except EvaluationError:
        if isinstance(value, Opaque):
            return value.shown
        data = jsonable(value) if not isinstance(value, list | tuple) else value
        return data if isinstance(data, str) else json.dumps(data, default=jsonable, skipkeys=True)


def as_document(value: Any) -> Document | None:
    """A Document, also from its JSON or from a vector store's (Document, score)."""
    if isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], int | float):
        value = value[0]
    if isinstance(value, Document):
        return value
    if not isinstance(value, Mapping):
        return None
    fields = value["kwargs"] if value.get("lc") and "kwargs" in value else value
    if not isinstance(fields.get("page_content"), str):
        return None
    metadata = fields.get("metadata") or {}
    return Document.model_construct(
        page_content=fields["page_content"], metadata=metadata, id=fields.get("id")
    )


def as_data(value: Any) -> Any:
    """One step towards JSON for an object that is data: the `default` of an encoder."""
    if isinstance(value, StringPromptValue):
        return value.text
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise unknown_shape("bytes that are not text") from None
    known = (BaseModel, SecretStr, Mapping, set, frozenset, *SCALAR_TYPES)
    is_data = isinstance(value, known) or is_array(value) or dataclasses.is_dataclass(value)
    if isinstance(value, Opaque | type) or not is_data:
        name = value.type_name if isinstance(value, Opaque) else type(value).__name__
        raise unknown_shape(f"an object of the type {name}")
    return jsonable(value)


def to_json(value: Any) -> str:
    """JSON for people and judges to read, with non-ASCII characters left as they are."""
    return json.dumps(value, ensure_ascii=False, default=as_data)


def without_escapes(text: str) -> str:
    """JSON with its names and quotes but no escapes. Any other text as it is."""
    if "\\" not in text or parse_json(text) is None:
        return text
    return _JSON_STRING.sub(lambda found: f'"{json.loads(found[0], strict=False)}"', text)


def strings_in(data: Any, *, names: bool) -> Iterator[str]:
    """Each value in parsed JSON as text, and with `names` each field's name too."""
    pending = [data]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            for name, value in reversed(item.items()):
                pending += (value, name) if names else (value,)
        elif isinstance(item, list):
            pending += reversed(item)
        elif item is not None:
            yield item if isinstance(item, str) else json.dumps(item)


def transcript(messages: Sequence[BaseMessage]) -> str:
    """A conversation as text, one `role: text` entry a message."""
    return "\n".join(f"{role_of(message)}: {message_text(message)}" for message in messages)


def excerpt(value: Any, most: int = 80) -> str:
    """A value in quotes for a reasoning, shortened where it is long."""
    if isinstance(value, str) and len(value) > most:
        value = value[: most - 1] + "…"
    return repr(value)


def same_json(a: Any, b: Any) -> bool:
    """Equality in which 1 equals 1.0, but not True as it does in Python."""
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same_json, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
