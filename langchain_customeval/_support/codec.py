"""Strict JSON for any value, as bytes that read back the same."""

import dataclasses
import json
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import orjson

_MAX_DEPTH = 100
LONGEST_INT_BITS = 14_000
"""Python refuses to write or read an integer of over 4,300 digits."""


def dumps(value: Any) -> bytes:
    """NaN becomes null, and an object that JSON lacks becomes its fields or its text."""
    try:
        return orjson.dumps(value, default=jsonable, option=orjson.OPT_NON_STR_KEYS)
    except TypeError:
        # orjson refuses lone surrogates, huge integers and cycles. The space tells `loads`.
        return b" " + json.dumps(_builtin_json(value, ())).encode()


def loads(data: bytes) -> Any:
    return json.loads(data) if data.startswith(b" ") else orjson.loads(data)


def jsonable(value: Any) -> Any:
    """One step towards JSON for an object that is not JSON: the `default` of an encoder."""
    if hasattr(type(value), "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _builtin_json(value: Any, path: tuple[int, ...]) -> Any:
    """A value that the standard library can write. `path` has the ids of its containers."""
    if isinstance(value, int) and value.bit_length() > LONGEST_INT_BITS:
        return str(Decimal(value))
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if id(value) in path or len(path) > _MAX_DEPTH:
        return "…"
    path = (*path, id(value))
    if isinstance(value, dict):
        return {str(key): _builtin_json(item, path) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin_json(item, path) for item in value]
    return _builtin_json(jsonable(value), path)
