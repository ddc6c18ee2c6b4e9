"""Amounts that are written in several units, such as "2 lb 4 oz"."""

import re
from collections.abc import Sequence
from fractions import Fraction

from langchain_customeval.evaluators.heuristics.conversion import factors
from langchain_customeval.evaluators.heuristics.units import Unit, unit_after

_GAP = re.compile(
    r"(?P<unit> ?(?!and\b)[A-Za-zμ]{1,12})?"
    r"(?P<comma>,)? (?:and )?(?=(?P<digits>\d{1,9}+(?:\.\d{1,9}+)?))"
)
_IN = re.compile(r" ?in\b")
_CENTS = frozenset({"cent", "penny"})


def start_of_next_part(text: str, end: int, unit: Unit) -> int | None:
    """Where a number in a smaller unit of the same kind follows the one that stops at `end`."""
    gap = _GAP.match(text, end)
    if gap is None or not unit.measure:
        return None
    smaller = unit_of_next_part(text, gap.end("digits"), unit)
    if not smaller.measure:
        return None
    ratio = max(factors(unit.measure, smaller.measure), default=0)
    if ratio <= 1:
        return None
    # A comma may also end a clause: "In 2 weeks, 14 days pass", "Of the $5, 50 cents are left".
    if gap["comma"] and (smaller.per or not gap["unit"] or float(gap["digits"]) >= ratio):
        return None
    return gap.end()


def unit_of_next_part(text: str, end: int, larger: Unit) -> Unit:
    """After feet, "in" is no preposition: "5 ft 10 in tall"."""
    if "foot" in larger.measure and _IN.match(text, end):
        return unit_after("inches")
    return unit_after(text, end)


def total(values: Sequence[Fraction], units: Sequence[Unit], unit: Unit) -> Fraction | None:
    """The sum of the parts in the given unit, or None if one of them is of another kind."""
    amount = Fraction(0)
    for value, own_unit in zip(values, units, strict=True):
        ratios = factors(own_unit.measure, unit.measure)
        if not ratios:
            return None
        amount += value * max(ratios)
    return amount


def is_cents(unit: Unit) -> bool:
    return bool(unit.measure & _CENTS)
