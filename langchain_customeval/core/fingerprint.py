"""A short hash that changes when an evaluator's settings or code change."""

import dataclasses
import hashlib
import inspect
import re
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath
from types import CodeType
from typing import Any

_DEEPEST = 12


def fingerprint(*parts: Any) -> str:
    """Hash the parts. The result is the same in every process."""
    return hashlib.sha256(ascii(describe(parts)).encode()).hexdigest()[:16]


def describe(value: Any, depth: int = 0) -> Any:
    """Reduce a value to nested lists of constants. An opaque object gives its type's name."""
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if depth > _DEEPEST:
        return None
    inner = partial(describe, depth=depth + 1)
    if isinstance(value, Mapping):
        return sorted(([str(k), inner(v)] for k, v in value.items()), key=lambda pair: pair[0])
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((inner(item) for item in value), key=ascii)
    if isinstance(value, PurePath | re.Pattern):
        return getattr(value, "pattern", None) or str(value)
    if isinstance(value, type):
        return [value.__qualname__, ascii(getattr(value, "model_fields", None))]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, inner(value.co_consts)]
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if inspect.isfunction(function := getattr(value, "__func__", value)):
        # Other captured values are left out: they are mostly state, such as lists and flags.
        captured = [v for v in _captured(function) if type(v) in (str, float, int, type(describe))]
        return inner([function.__code__, function.__defaults__, captured if depth < 4 else None])
    if isinstance(known := getattr(value, "fingerprint", None), str):
        return known
    if dataclasses.is_dataclass(value):
        return inner({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    names = ("name_or_path", "model_name", "model", "template")
    labels = [label for name in names if isinstance(label := getattr(value, name, None), str)]
    parts = [getattr(value, name, None) for name in ("steps", "func", "afunc")]
    return [type(value).__qualname__, labels, inner(parts)]


def _captured(function: Any) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            continue
    return values
