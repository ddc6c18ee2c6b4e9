"""Words beside a number that say which way it counts: "5 days earlier", "5°S", "5th century BC"."""

import re

# For each axis, its directions with their wordings.
_AXES = {
    "time": {
        "earlier": r"before|earlier|early|ago|prior|until",
        "later": r"after|later|late|since|from now",
    },
    "era": {"BC": r"B\.? ?C(?:\.? ?E)?", "AD": r"(?-i:A\.? ?D|C\.? ?E)"},
    "height": {"above": r"above", "below": r"below"},
    "compass": {
        "north": r"north|(?<=°)N|(?<=° )N",
        "south": r"south|(?<=°)S|(?<=° )S",
        "east": r"east|(?<=°)E|(?<=° )E",
        "west": r"west|(?<=°)W|(?<=° )W",
    },
    "change": {
        "up": r"increased?|rise|rose|gain|profit",
        "down": r"decreased?|fall|fell|drop|reduction|loss",
    },
}
_AXIS_OF = {name: axis for axis, directions in _AXES.items() for name in directions}
_WORD = "|".join(
    f"(?P<{name}>{wording})"
    for directions in _AXES.values()
    for name, wording in directions.items()
)
_BEFORE = re.compile(rf"\b(?:{_WORD})(?: of| by| to)? \Z", re.IGNORECASE)
# The word may follow an ordinal's ending, and a unit.
_AFTER = re.compile(
    rf"(?:st|nd|rd|th)?(?:[ -]?[A-Za-z°]{{1,12}})??(?: |(?<=°))(?:{_WORD})\b", re.IGNORECASE
)
_MOST_CHARS_BEFORE = 16


def direction_around(text: str, start: int, end: int) -> str | None:
    """The direction of the value that runs from `start` to `end`, if one is stated."""
    found = _AFTER.match(text, end)
    if found is None:
        found = _BEFORE.search(text, max(0, start - _MOST_CHARS_BEFORE), start)
    return found.lastgroup if found else None


def are_opposed(first: str | None, second: str | None) -> bool:
    """True for two different directions on one axis."""
    if first is None or second is None:
        return False
    return first != second and _AXIS_OF[first] == _AXIS_OF[second]
