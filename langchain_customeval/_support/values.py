"""Any value as JSON that reads back as it was, so that a stored row grades like a live one.

What JSON lacks is written as an object whose `TAG` field names its kind. Reading imports
nothing and runs no constructor or validator of the user's.
"""

import base64
import dataclasses
import datetime
import decimal
import enum
import fractions
import math
import pathlib
import sys
import uuid
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from pydantic import BaseModel, Secret, SecretBytes, SecretStr

from langchain_customeval._support.codec import LONGEST_INT_BITS, dumps, loads
from langchain_customeval._support.secrets import MASK

TAG = "$customeval"
_DEEPEST = 100
_SHOWN_CHARS = 2000
_JSON_SCALARS = frozenset({str, int, bool, type(None)})
_SHAREABLE = (BaseMessage, Document)
_TEXT = frozenset({str})
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
# Each is written as its str(). A datetime is also a date, so it comes first.
_SCALARS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "float": (float, float),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "fraction": (fractions.Fraction, fractions.Fraction),
    "uuid": (uuid.UUID, uuid.UUID),
    "path": (pathlib.PurePath, pathlib.Path),
}
SCALAR_TYPES = (*(kind for kind, _ in _SCALARS.values()), datetime.timedelta)
"""Types whose `str()` is their value, and not a description of it."""
# A class made inside a function cannot be looked up by its name.
_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Opaque:
    """Stands for an object that could not be stored. `shown` is for people, and is never graded."""

    type_name: str
    shown: str = ""


class Fields(dict[str, Any]):
    """The fields of a stored object whose class is not loaded, by name or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def model_dump(self) -> dict[str, Any]:
        return dict(self)


class Encoder:
    """Turns values into plain JSON, which may share its innermost lists and dicts with them.

    Args:
        shared: A list that takes each message and document once. They are then written as
            their place in it, as an agent's steps each repeat the whole conversation.
    """

    def __init__(self, shared: list[Any] | None = None) -> None:
        self._shared = shared
        self._places: dict[int, tuple[object, int]] = {}
        self._by_content: dict[bytes, int] = {}
        self._conversations: dict[int | None, Any] = {}  # a tree of places; None has a list's own
        self._ancestor_ids: list[int] = []

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is int and value.bit_length() > LONGEST_INT_BITS:
            return {TAG: "int", "text": hex(value)}
        if kind in _JSON_SCALARS or (kind is float and math.isfinite(value)):
            return value
        if kind is list and _JSON_SCALARS.issuperset(map(type, value)):
            return value
        if kind is dict and _is_flat(value):
            return value
        if id(value) in self._places:
            return _reference(self._places[id(value)][1])
        if id(value) in self._ancestor_ids or len(self._ancestor_ids) > _DEEPEST:
            return {TAG: "opaque", "type": "cycle or deep nesting", "shown": "…"}
        self._ancestor_ids.append(id(value))
        try:
            encoded = self._compound(value)
        finally:
            self._ancestor_ids.pop()
        if self._shared is None or not isinstance(value, _SHAREABLE):
            return encoded
        self._places[id(value)] = value, self._share(encoded)  # held, so that its id is not reused
        return self.encode(value)

    def _share(self, encoded: Any) -> int:
        """The place of what is equal to it, as a checkpointer makes new messages for each turn."""
        assert self._shared is not None
        place = self._by_content.setdefault(dumps(encoded), len(self._shared))
        if place == len(self._shared):
            self._shared.append(encoded)
        return place

    def _list(self, items: list[Any]) -> Any:
        """A conversation is the longest earlier one that it starts with, and its further places."""
        if not (self._shared is not None and items and all(map(_is_message, items))):
            return [self.encode(item) for item in items]
        places = list(map(self._place, items))
        entry: dict[str, Any] = {TAG: "shared_list", "places": places}
        node = self._conversations
        for count, place in enumerate(places, 1):
            node = node.setdefault(place, {})
            if None in node:
                entry |= {"after": node[None], "places": places[count:]}
        if None not in node:
            node[None] = self._share(entry)
        return _reference(node[None])

    def _place(self, item: Any) -> int:
        if id(item) not in self._places:
            encoded = self.encode(item)
            if id(item) not in self._places:
                self._places[id(item)] = item, self._share(encoded)
        return self._places[id(item)][1]

    def _compound(self, value: Any) -> Any:
        if isinstance(value, dict):
            return self._mapping(value)
        if isinstance(value, list):
            return self._list(value)
        if isinstance(value, BaseModel):
            return self._object(value, _model_fields(value))
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, Opaque):
            return {TAG: "opaque", "type": value.type_name, "shown": value.shown}
        if isinstance(value, enum.Enum):
            return {TAG: "enum", "class": _remember(type(value)), "value": self.encode(value.value)}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in dataclasses.fields(value))
            return self._object(value, {name: getattr(value, name, None) for name in names})
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self._object(value, value._asdict())
        for name, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                items: Any = value
                items = items if collection is tuple else sorted(items, key=repr)
                return {TAG: name, "items": [self.encode(item) for item in items]}
        return self._scalar(value)

    def _mapping(self, value: Mapping[Any, Any]) -> Any:
        if TAG not in value and all(type(name) is str for name in value):
            return {name: self.encode(item) for name, item in value.items()}
        pairs = [[self.encode(name), self.encode(item)] for name, item in value.items()]
        return {TAG: "dict", "items": pairs}

    def _object(self, value: object, fields: dict[str, Any]) -> Any:
        return {TAG: "object", "class": _remember(type(value)), "fields": self._mapping(fields)}

    def _scalar(self, value: Any) -> Any:
        if isinstance(value, SecretStr | SecretBytes | Secret):
            return MASK
        if isinstance(value, str):
            return "".join(value)  # the plain text, whatever its class's __str__ does
        if isinstance(value, bytes):
            return {TAG: "bytes", "text": base64.b64encode(value).decode()}
        if isinstance(value, datetime.timedelta):
            return {TAG: "timedelta", "seconds": value.total_seconds()}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return {TAG: "array", "items": self.encode(value.tolist())}
        if is_array(value):
            return self.encode(value.tolist())
        for name, (kind, _) in _SCALARS.items():
            if isinstance(value, kind):
                return {TAG: name, "text": str(value)}
        return self.encode(opaque(value))


def _is_flat(record: dict[Any, Any]) -> bool:
    has_plain_names = _TEXT.issuperset(map(type, record)) and TAG not in record
    return has_plain_names and _JSON_SCALARS.issuperset(map(type, record.values()))


def first_opaque(value: Any, seen: set[int] | None = None) -> Opaque | None:
    """An `Opaque` anywhere in a value that was read back, if there is one."""
    if isinstance(value, Opaque):
        return value
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        value = getattr(value, "__dict__", {})
    seen = set() if seen is None else seen
    if id(value) in seen or not isinstance(value, dict | list | tuple):
        return None
    seen.add(id(value))
    parts = value.values() if isinstance(value, dict) else value
    for part in parts:
        if found := first_opaque(part, seen):
            return found
    return None


def is_array(value: object) -> bool:
    """Whether this is an array or a scalar of NumPy, pandas or torch."""
    return hasattr(type(value), "tolist")


def opaque(value: object) -> Opaque:
    try:
        shown = str(value)[:_SHOWN_CHARS]
    except Exception:
        shown = ""
    return Opaque(type(value).__name__, shown)


def _is_message(value: Any) -> bool:
    return isinstance(value, _SHAREABLE) or (type(value) is dict and "role" in value)


def _reference(place: int) -> dict[str, Any]:
    return {TAG: "shared", "place": place}


def _model_fields(model: BaseModel) -> dict[str, Any]:
    fields = {**vars(model), **(model.__pydantic_extra__ or {})}
    if isinstance(model, BaseMessage):  # most of whose fields are empty
        return {name: item for name, item in fields.items() if item or name == "content"}
    declared = type(model).model_fields
    return {
        name: item
        for name, item in fields.items()
        if not (name in declared and declared[name].exclude)
    }


def _remember(cls: type) -> str:
    name = f"{cls.__module__}:{cls.__qualname__}"
    if "<locals>" in name or cls.__module__ not in sys.modules:
        _classes[name] = cls
    return name


def _loaded_class(name: str) -> type | None:
    module, _, path = name.partition(":")
    found: object = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else _classes.get(name)


def decode(data: Any, shared: list[Any] | None = None) -> Any:
    """The value that `Encoder` wrote. `shared` is its list of that name, already decoded."""
    if isinstance(data, list):
        return [decode(item, shared) for item in data]
    if not isinstance(data, dict):
        return data
    if TAG not in data:
        return {name: decode(item, shared) for name, item in data.items()}
    match kind := data[TAG]:
        case "shared" if shared is not None:
            return shared[data["place"]]
        case "shared_list" if shared is not None:
            earlier = shared[data["after"]] if "after" in data else []
            return [*earlier, *(shared[place] for place in data["places"])]
        case "int":
            return int(data["text"], 16)
        case "object":
            return _rebuild(_loaded_class(data["class"]), decode(data["fields"], shared))
        case "enum":
            value = decode(data["value"])
            cls = _loaded_class(data["class"])
            members = cls if cls and issubclass(cls, enum.Enum) else ()
            return next((member for member in members if member.value == value), value)
        case "dict":
            return dict(decode(data["items"], shared))
        case "array":
            return np.array(decode(data["items"]))
        case "bytes":
            return base64.b64decode(data["text"])
        case "timedelta":
            return datetime.timedelta(seconds=data["seconds"])
        case "opaque":
            return Opaque(data["type"], data["shown"])
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](decode(data["items"], shared))
    _, parse = _SCALARS[kind]
    return parse(data["text"])


@lru_cache(256)
def _empty_fields(cls: type[BaseModel]) -> list[tuple[str, Any]]:
    """The fields that default to a new list or dict, for which pydantic inspects a signature."""
    factories = {name: field.default_factory for name, field in cls.model_fields.items()}
    return [(name, factory) for name, factory in factories.items() if factory in (list, dict)]


def _rebuild(cls: type | None, fields: dict[str, Any]) -> Any:
    if cls and issubclass(cls, BaseModel):
        if issubclass(cls, BaseMessage):
            fields = {name: empty() for name, empty in _empty_fields(cls)} | fields
        # BaseModel's own, as the OpenAI SDK's version would convert the fields again.
        return BaseModel.model_construct.__func__(cls, **fields)  # type: ignore[attr-defined]
    if cls and dataclasses.is_dataclass(cls):
        rebuilt: object = object.__new__(cls)
        for field in dataclasses.fields(cls):
            object.__setattr__(rebuilt, field.name, fields.get(field.name))
        return rebuilt
    if cls and issubclass(cls, tuple) and getattr(cls, "_fields", None) == tuple(fields):
        return tuple.__new__(cls, fields.values())
    return Fields(fields)


def encode(value: Any) -> Any:
    return Encoder().encode(value)


def to_bytes(value: Any) -> bytes:
    return dumps(encode(value))


def from_bytes(data: bytes) -> Any:
    return decode(loads(data)) if TAG.encode() in data else loads(data)
