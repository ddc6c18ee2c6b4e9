"""Dicts of fields, as runners and data sets hold values."""

from collections.abc import Iterable, Mapping
from typing import Any

ABSENT: Any = object()


def as_record(value: Any, name: str) -> dict[str, Any]:
    """A dict, with anything else wrapped in one field as LangSmith does."""
    if isinstance(value, dict):
        return value
    return {} if value is None else {name: value}


def lookup(record: Any, path: str) -> Any:
    """The field with this name, or at this dotted path. `ABSENT` where there is none."""
    if not isinstance(record, Mapping):
        record = record.model_dump() if hasattr(record, "model_dump") else {}
    if path in record:
        return record[path]
    head, _, rest = path.partition(".")
    if rest and head in record:
        return lookup(record[head], rest)
    # Runners wrap whatever is not a dict in one field.
    if len(record) == 1 and (wrapper := next(iter(record))) in ("output", "input"):
        return lookup(record[wrapper], path)
    return ABSENT


def listed(names: Iterable[object]) -> str:
    """Names for a message: 'a', 'b' and 'c'."""
    *most, last = [repr(name) for name in names] or ["(none)"]
    return f"{', '.join(most)} and {last}" if most else last
