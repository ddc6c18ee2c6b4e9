"""Setting apart what differs between any two runs, so that a baseline's diff shows only changes.

Those marks of a run are the ids that are made up for it, its steps' times, and what it replayed.
"""

from collections.abc import Callable
from typing import Any

Line = dict[str, Any]
_STEP_FIELDS = ("start", "end", "replayed", "saved_seconds")
_ID_FIELDS = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "trace_id", "span"})
_SHORTEST_MADE_UP_ID = 16
_PLACEHOLDER = "#"


def take_marks(line: Line) -> tuple[Line, Line]:
    """The line without its marks, and the marks. Each id becomes its number in the line."""
    numbers: dict[str, int] = {}

    def numbered(name: str) -> str:
        if len(name) < _SHORTEST_MADE_UP_ID and not name.startswith(_PLACEHOLDER):
            return name
        return f"{_PLACEHOLDER}{numbers.setdefault(name, len(numbers))}"

    plain: Line = _with_ids(line, numbered)
    marks = {
        "ids": list(numbers),
        "replay": plain.pop("replay", None),
        "steps": [
            [step.pop(name, None) for name in _STEP_FIELDS] for step in plain.get("steps", ())
        ],
    }
    return plain, {name: value for name, value in marks.items() if value}


def with_marks(plain: Line, marks: Line) -> Line:
    def restored(name: str) -> str:
        return str(marks["ids"][int(name[1:])]) if name.startswith(_PLACEHOLDER) else name

    line: Line = _with_ids(plain, restored)
    if "replay" in marks:
        line["replay"] = marks["replay"]
    for step, values in zip(line.get("steps", ()), marks.get("steps", ()), strict=True):
        fields = zip(_STEP_FIELDS, values, strict=True)
        step.update({name: value for name, value in fields if value is not None})
    return line


def _with_ids(data: Any, replaced: Callable[[str], str]) -> Any:
    """A copy of the data, in which each id is replaced."""
    if isinstance(data, list | tuple):
        return [_with_ids(item, replaced) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        name: replaced(item)
        if name in _ID_FIELDS and isinstance(item, str)
        else _with_ids(item, replaced)
        for name, item in data.items()
    }
