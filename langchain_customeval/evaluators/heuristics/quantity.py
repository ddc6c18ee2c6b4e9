"""Numbers, and the values made of several: ranges, times, bounds and alternatives."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.evaluators.heuristics.change import Change, change_around
from langchain_customeval.evaluators.heuristics.dates import YEAR, Date, date_around, is_decade
from langchain_customeval.evaluators.heuristics.direction import direction_around
from langchain_customeval.evaluators.heuristics.notation import UNCLEAR_BOUND, UNCLEAR_SIGN
from langchain_customeval.evaluators.heuristics.parts import (
    is_cents,
    start_of_next_part,
    unit_of_next_part,
)
from langchain_customeval.evaluators.heuristics.units import Unit, unit_after, unit_around
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.text.normalize import SCALE_WORDS

_MOST_DIGITS = 300
_MOST_YEARS_ACROSS_CENTURIES = 30
_SCALES = {
    **SCALE_WORDS,
    "dozen": 12,
    "k": 10**3,
    **dict.fromkeys(("m", "mm", "mn"), 10**6),
    **dict.fromkeys(("b", "bn"), 10**9),
    **dict.fromkeys(("t", "tn"), 10**12),
}
_SCALE_WORD = "|".join([*SCALE_WORDS, "dozen"])
_NUMBER = re.compile(
    # The sign and the currency, in either order.
    r"(?P<sign>(?<![A-Za-z\d)])-)?"
    r"(?P<money>(?:(?<![\w$\\])[A-Z]{1,2}(?=[$¤]-?\d))?[$€£¥₹¤] ?)?"  # "US$5" too
    r"(?P<late_sign>(?<=[$€£¥₹¤])-)?"
    # A LaTeX fraction, perhaps after a whole number ...
    r"(?:(?:(?<![\d.,])(?P<latex_whole>\d{1,18}) ?)?"
    r"\\frac\{(?P<latex_numerator>-?\d{1,99})\}"
    r"\{(?P<latex_denominator>-?[1-9]\d{0,99})\}"
    # ... or digits, perhaps after a whole number as in "1 1/2" ...
    r"|(?<![\d.,A-Za-z^])(?:(?P<whole>\d{1,18}) (?:and )?(?=\d{1,9}/[1-9]\d{0,9}(?![\d/]|\.\d)))?"
    r"(?P<digits>\d{1,3}(?: \d{3})+(?![\d,])(?:\.\d+)?|\d++(?:[.,]\d++)*+|\.\d++)"
    # ... and then an exponent, a power or a denominator.
    r"(?:[eE](?P<exponent>[-+]?\d{1,3})\b"
    r"|(?P<times_ten> ?[x×*·] ?10)?\^(?P<power>[-+]?\d{1,3}(?!\.?\d)|[{(][-+]?\d{1,3}[})])"
    r"| ?/ ?(?P<denominator>[1-9]\d{0,17})(?![\d/^]|[.,]\d))?)"
    # A percent sign, or a scale such as "million".
    r"(?: ?(?P<percent>%|per ?cent\b)"
    rf"|(?P<scale>(?:[ -]?(?i:{_SCALE_WORD})s?(?![A-Za-z])){{1,3}}"
    # Only beside money is "5m" not five metres.
    r"|(?(money) ?(?i:mm|[mbt]n?|k)|(?:[kKMB]| ?bn))(?![A-Za-z\d])))?"
)
SUM_OF_PARTS = "sum of parts"
# As in "8 days to 10 days". With another unit, the second number restates the first.
_SAME_UNIT = r" ([A-Za-z]{{1,20}}) {} (?=[-\d.,/]{{1,20}} \1\b)"
# What stands between two numbers of one value, for each shape of value.
_JOINS = {
    "range": re.compile(rf" ?[-~至到] ?| to |{_SAME_UNIT.format('to')}"),
    "time or ratio": re.compile(r":"),
    "date": re.compile(r"/"),
    "margin": re.compile(r" ?± ?"),
    "alternatives": re.compile(
        rf",? or (?:maybe |possibly )?| ?或 ?|{_SAME_UNIT.format('or')}"
        r"|, (?=(?:-?[\d./]{1,20},? ){1,9}or -?\d)"
    ),
    SUM_OF_PARTS: re.compile(
        r"(?:(?<=llion)|(?<=thousand)) (?=\d)|(?<=[万萬亿億千])(?=\d)|' ?(?=\d)"
    ),
}
_PART_OF_WHOLE = "part of a whole"
_OUT_OF = re.compile(
    r"(?i)(?:(?: [a-z]{1,20}){0,2} out of|-out-of-| of| in(?= every))"
    r" ?(?:every |the |a total of |a possible )?"
    # A bare "in" more often leads to a year or a duration: "5 in 2020", "1 in 3 days".
    r"|[ -]in[ -](?=[\d,]{1,20} (?:chance|odds)\b)"
    r"|(?<=\b1) in (?!(?:19|20)\d\d\b)(?=[\d,]{1,20}+(?! [a-z]))"
)
_AND = re.compile(" and ")
_BOUND = re.compile(rf"([<>≤≥±≠{UNCLEAR_SIGN}{UNCLEAR_BOUND}]) ?\Z")
_BOUND_AFTER = re.compile(
    r"(?: [a-z]{1,20})?,? (?:or (?:(?P<lower>more|greater|higher|above|over|older|longer)"
    r"|less|fewer|lower|below|under|younger)"
    r"|(?:(?P<least>at least|minimum)|at most|max(?:imum)?)(?![ ]\w))"
    r"\b(?! than| \w+ly\b)"
)
_MULTIPLIER = re.compile(r" times\b|[ -]?fold\b| ?×|[xX] [a-z]{2}")
_HALF_OF_DAY = re.compile(r" ?([ap])\.?m\b\.?", re.IGNORECASE)


@dataclass(frozen=True)
class Number:
    """A number as it was written.

    Attributes:
        count: What it is if meant as a count: the 3 of "3 out of 4", or the 2 of "2 dozen".
    """

    value: Fraction
    percent: bool = False
    count: Fraction | None = None

    @property
    def share(self) -> Fraction:
        """The value, with 50% as 0.5."""
        return self.value / 100 if self.percent else self.value


@dataclass(frozen=True)
class Quantity:
    """One value.

    Attributes:
        shape: What joins each number to the next, such as "range". Empty for a single number.
        bound: The sign before it, such as "≤".
        half_of_day: "a" for a.m., and "p" for p.m.
        larger_units: In a sum of parts, the unit of each number but the last.
        direction: Which way it counts, such as "earlier" for "5 days ago".
        date: The date of which it is the day or the year.
        is_decade: Whether it names a span of years, as "1990s" does.
        change: The sign that words or a plus give it, as in "fell by 5%".
        is_multiplier: Whether it is written as one, as "3 times" and "3-fold" are.
    """

    text: str
    numbers: tuple[Number, ...]
    shape: tuple[str, ...]
    bound: str | None
    half_of_day: str | None
    unit: Unit
    larger_units: tuple[Unit, ...] = ()
    direction: str | None = None
    date: Date | None = None
    is_decade: bool = False
    change: Change | None = None
    is_multiplier: bool = False


@dataclass(frozen=True)
class Mention:
    """The place of a value in a text. Only the mention that is the answer has to be readable."""

    start: int
    end: int
    numbers: tuple[re.Match[str], ...]
    shape: tuple[str, ...]
    bound: str | None
    half_of_day: str | None

    @property
    def text(self) -> str:
        return self.numbers[0].string[self.start : self.end]

    def read(self, decimal: str) -> Quantity | None:
        """The value, or None for digits that are no number, such as a list or a version."""
        numbers = [_read_number(found, decimal) for found in self.numbers]
        known = [number for number in numbers if number is not None]
        if len(known) < len(numbers):
            return None
        if self.shape == ("range",):
            known[1] = self._upper_end(known[0], known[1])
            known[0] = self._lower_end(known[0], known[1])
        shape = list(self.shape)
        while _PART_OF_WHOLE in shape:
            index = shape.index(_PART_OF_WHOLE)
            part, whole = known[index : index + 2]
            if whole.value == 0:
                return None
            known[index : index + 2] = [Number(part.value / whole.value, count=part.value)]
            del shape[index]
        if set(shape) == {"alternatives"} and len({number.share for number in known}) == 1:
            # "1/2 or 0.5" says one thing twice.
            known = known[:1]
            shape = []
        first = self.numbers[0]
        *larger_units, unit = self._units()
        quantity = Quantity(
            text=self.text,
            numbers=tuple(known),
            shape=tuple(shape),
            bound=self.bound,
            half_of_day=self.half_of_day,
            unit=unit,
            larger_units=tuple(larger_units),
            direction=direction_around(first.string, self.start, self.end),
            date=None if self.shape else date_around(first.string, first.end() - 1),
            is_decade=is_decade(first.string, self.end),
            change=change_around(first.string, self.start, self.end),
            is_multiplier=bool(_MULTIPLIER.match(first.string, self.end)),
        )
        if self.shape == (SUM_OF_PARTS,) and is_cents(unit) and larger_units[0].measure:
            return _as_one_amount(quantity, is_negative=bool(first["sign"] or first["late_sign"]))
        return quantity

    def _units(self) -> list[Unit]:
        """The unit of each part in a sum of parts, and otherwise the one unit of the value."""
        first, *others = self.numbers
        if set(self.shape) != {SUM_OF_PARTS}:
            return [_unit(first, self.numbers[-1])]
        units = [_unit(first, first)]
        for number in others:
            units.append(unit_of_next_part(number.string, number.end(), units[-1]))
        if not units[-1] and first["money"]:  # "$2 million 500 thousand"
            units[-1] = units[0]
        return units

    def _upper_end(self, low: Number, high: Number) -> Number:
        """In "1939-45" and "1999-00" the second year leaves out its first digits."""
        first, last = (number[0] for number in self.numbers)
        is_shortened = last.isdecimal() and len(last) <= 2 and self.text.endswith(f"{first}-{last}")
        if not (is_shortened and YEAR.fullmatch(first)):
            return high
        years = (high.value - low.value) % 10 ** len(last)
        # "2024-01" is a month, and does not run to 2101.
        is_in_next_century = low.value % 100 + years >= 100
        if years == 0 or (is_in_next_century and years > _MOST_YEARS_ACROSS_CENTURIES):
            return high
        return Number(low.value + years)

    def _lower_end(self, low: Number, high: Number) -> Number:
        """In "5-10 million" and "5-10%" the last word belongs to both ends."""
        scaled = low.value * _scale(self.numbers[1])
        shares_scale = not self.numbers[0]["scale"] and scaled <= high.value
        return Number(scaled if shares_scale else low.value, low.percent or high.percent)


def _unit(first: re.Match[str], last: re.Match[str]) -> Unit:
    """The unit of the value that runs from the first number to the last."""
    if last["percent"]:
        return unit_after("%")
    digits_start = first.end("money") if first["money"] else first.start()
    return unit_around(first.string, digits_start, last.end())


def _as_one_amount(money: Quantity, *, is_negative: bool) -> Quantity:
    """Add the cents: "5 dollars and 50 cents" is how $5.50 is said, and no conversion of it."""
    whole, cents = money.numbers
    value = abs(whole.value) + cents.value / 100
    return replace(
        money,
        numbers=(Number(-value if is_negative else value),),
        shape=(),
        unit=replace(money.larger_units[0], per=money.unit.per, denominator=money.unit.denominator),
        larger_units=(),
    )


def mentions(text: str) -> list[Mention]:
    """Every value in a standardized text, in order."""
    found = []
    position = 0
    while first := _NUMBER.search(text, position):
        found.append(_mention(first))
        position = found[-1].end
    return found


def _mention(first: re.Match[str]) -> Mention:
    """The whole value that starts with this number."""
    text = first.string
    numbers = [first]
    shape = []
    while following := _following(numbers[-1]):
        join, number = following
        shape.append(join)
        numbers.append(number)
    start = first.start()
    end = numbers[-1].end()
    half_of_day = None
    if suffix := _HALF_OF_DAY.match(text, end):
        half_of_day = suffix[1].lower()
        end = suffix.end()
    bound = None
    if before := _BOUND.search(text, max(0, start - 2), start):
        bound = before[1]
        start = before.start()
    elif after := _BOUND_AFTER.match(text, end):
        bound = "≥" if after["lower"] or after["least"] else "≤"
        end = after.end()
    return Mention(start, end, tuple(numbers), tuple(shape), bound, half_of_day)


def _following(number: re.Match[str]) -> tuple[str, re.Match[str]] | None:
    """The next number of the same value, and what joins the two."""
    text = number.string
    joins = list(_JOINS.items())
    if text.endswith(("between ", "Between "), 0, number.start()):
        joins.append(("range", _AND))
    # "20% of 50" and "1/2 of 10" are products.
    if not (number["percent"] or number["denominator"] or number["latex_numerator"]):
        joins.append((_PART_OF_WHOLE, _OUT_OF))
    for name, pattern in joins:
        join = pattern.match(text, number.end())
        if join and (following := _NUMBER.match(text, join.end())):
            return name, following
    start = start_of_next_part(text, number.end(), _unit(number, number))
    if start is not None and (following := _NUMBER.match(text, start)):
        return SUM_OF_PARTS, following
    return None


def _read_number(found: re.Match[str], decimal: str) -> Number | None:
    if found["latex_numerator"]:
        value = Fraction(int(found["latex_numerator"]), int(found["latex_denominator"]))
    elif (digits := _read_digits(found["digits"].replace(" ", ""), decimal)) is None:
        return None
    else:
        value = (
            digits * Fraction(10) ** int(found["exponent"] or 0) / int(found["denominator"] or 1)
        )
    if found["power"]:
        power = int(found["power"].strip("{}()"))
        if found["times_ten"]:
            value *= Fraction(10) ** power
        elif value == 0 and power <= 0:
            return None
        else:
            value **= power
    value = (value + int(found["whole"] or found["latex_whole"] or 0)) * _scale(found)
    if found["sign"] or found["late_sign"]:
        value = -value
    dozens = value / 12 if "dozen" in (found["scale"] or "").lower() else None
    return Number(value, bool(found["percent"]), count=dozens)


def _scale(found: re.Match[str]) -> int:
    scale = 1
    for word in re.findall(rf"{_SCALE_WORD}|[kmbt][mn]?", (found["scale"] or "").casefold()):
        scale *= _SCALES[word]
    return scale


def _read_digits(digits: str, decimal: str) -> Fraction | None:
    check_size(len(digits), _MOST_DIGITS, "The number of digits")
    other = "," if decimal == "." else "."
    value = _value(digits, decimal, other)
    if value is None and _value(digits, other, decimal) is not None:
        message = f"{digits} has the other decimal mark. If it is meant, pass decimal={other!r}."
        raise EvaluationError(ErrorKind.INVALID_INPUT, message)
    return value


def _value(digits: str, decimal: str, group: str) -> Fraction | None:
    """None unless the marks are in their places. Groups of two are Indian: 1,00,000."""
    whole, _, part = digits.partition(decimal)
    grouped = re.fullmatch(rf"\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}", whole)
    if not grouped or (part and not part.isdecimal()):
        return None
    return Fraction(f"{whole.replace(group, '') or 0}.{part or 0}")
