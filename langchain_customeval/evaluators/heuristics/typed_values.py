"""A `Decimal` or a date has several forms in JSON, which are all the same value."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

Typed = Decimal | date | time
_DEEPEST = 50


def typed_texts(record: Any, depth: int = _DEEPEST) -> dict[Typed, Any]:
    """Each such value in a record, with the one form to compare it in."""
    if isinstance(record, Decimal) and record.is_finite():
        fits_a_float = Decimal(repr(float(record))) == record
        return {record: float(record) if fits_a_float else str(record.normalize())}
    if isinstance(record, date | time):
        return {record: record.isoformat()}
    found: dict[Typed, Any] = {}
    for part in _parts(record) if depth else ():
        if not isinstance(part, str | int | float):
            found |= typed_texts(part, depth - 1)
    return found


def _parts(record: Any) -> list[Any]:
    if isinstance(record, Mapping):
        return list(record.values())
    if isinstance(record, list | tuple | set):
        return list(record)
    if isinstance(record, BaseModel) and not isinstance(record, BaseMessage):
        return [value for _, value in record]
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return [getattr(record, field.name) for field in dataclasses.fields(record)]
    return []


def in_one_form(value: Any, typed: Mapping[Typed, Any]) -> Any:
    """Parsed JSON, in which each text that spells one of these values has that value's form.

    >>> in_one_form({"total": "100.50", "id": "007"}, typed_texts(Decimal("100.5")))
    {'total': 100.5, 'id': '007'}
    """
    if isinstance(value, dict):
        return {name: in_one_form(item, typed) for name, item in value.items()}
    if isinstance(value, list):
        return [in_one_form(item, typed) for item in value]
    is_a_code = isinstance(value, str) and value[:1] == "0" and value[1:2].isdigit()
    for read in _READERS[is_a_code:] if isinstance(value, str) else ():
        with suppress(ValueError, TypeError, InvalidOperation):
            if (parsed := read(value)) in typed:
                return typed[parsed]
    return value


_READERS = (Decimal, date.fromisoformat, datetime.fromisoformat, time.fromisoformat)
