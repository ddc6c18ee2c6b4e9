"""The unit or currency that is written with a number."""

import re
from dataclasses import dataclass, field

from langchain_customeval.evaluators.heuristics.unit_names import CURRENCIES, MEASURES

_SPEEDS = {"mph": ("mile", "hour"), "kph": ("km", "hour"), "kmh": ("km", "hour")}
_LENGTHS = frozenset({"mm", "cm", "m", "km", "inch", "foot", "yard", "mile", "nautical mile"})
# "30 miles per day" is rather a day's distance than a speed.
_TIMES_OF_SPEEDS = frozenset({"s", "minute", "hour"})
_TIMES = _TIMES_OF_SPEEDS | {"ns", "μs", "ms", "day", "week", "month", "year", "decade", "century"}
# Times that have no fixed length, and so are no units.
_PERIODS = frozenset({"night", "morning", "evening", "weekend", "shift", "quarter", "season"})
_POWERS = {"square": 2, "sq": 2, "squared": 2, "2": 2, "cubic": 3, "cubed": 3, "3": 3}
_VOLUMES = {"cm^3": "ml"}

_SYMBOLS = "$€£¥₹₩₽"
_CURRENCY_BEFORE = re.compile(
    rf"(?:\b[A-Z]{{1,2}}\$|[{_SYMBOLS}]|\b(?:[A-Z]{{3}}|Rs))(?=\.? ?-?\Z)"
)
_CURRENCY_CHARS = 6
_SQUARE = r"(?:(?:square|sq\.?|cubic) )?"
_LONG_NAMES = "|".join(
    re.escape(spelling).replace("_", "[ -]")
    for spellings in (MEASURES | CURRENCIES).values()
    for spelling in spellings.split()
    if "_" in spelling
)
_PER = r"(?:per|an?|each|every|in an?|in one)"
_WORD = (
    rf"(?:(?i:{_LONG_NAMES})s?\b"
    # "In" is a unit only where it cannot be a preposition.
    rf"|(?!in [\w{_SYMBOLS}(])[A-Za-zμΩ]{{1,12}}+(?![A-Za-z'’])|[%‰°¢{_SYMBOLS}])"
    r"(?:\^?\{?[23]\}?(?!\d)| squared| cubed)?"
)
_UNIT_AFTER = re.compile(
    r"(?:(?<=\d)(?:st|nd|rd|th)\b)?"
    r"[ -]?(?:(?:°|deg(?:ree)?s?) ?(?=(?:[CFK]|(?i:celsius|centigrade|fahrenheit|kelvin))\b))?"
    rf"(?P<measure>(?!{_PER} ){_SQUARE}{_WORD})?"
    rf"(?:(?P<link> ?/ ?| ?\b{_PER} )(?P<per>{_SQUARE}{_WORD}))?"
)
# A word that describes the unit after it, as in "5 business days". The words that are left out
# start another part of the sentence, as in "5 last week" and "5 for seconds".
_QUALIFIER = re.compile(
    r" (?!(?i:an?|the|this|that|these|those|last|next|each|every|per|one|all|any|some|no|most|many"
    r"|my|your|his|her|its|our|their|in|on|at|of|to|by|for|from|with|within|after|before|during"
    r"|over|since|until|as|and|or|but|if|so|when|is|are|was|were|times|came|finished|placed)\b)"
    r"[A-Za-z]{2,20}(?= [A-Za-z]{2})"
)
# What has the look of a unit's symbol, such as "Gy", "dB" or "kN".
_SYMBOL = re.compile(r"(?!I\Z)[a-zμ]?[A-ZΩ][A-Za-z]{0,2}")
_DATA_RATE = re.compile(r"([kKMGT][bB])ps")
_POWER = re.compile(
    r"(?:(?P<before>square|sq|cubic)\.? )?(?P<name>.+?)[ ^{]*(?P<after>[23]|squared|cubed)?\}?"
)


def _by_spelling(units: dict[str, str]) -> dict[str, frozenset[str]]:
    meanings: dict[str, frozenset[str]] = {}
    for unit, spellings in units.items():
        for spelling in spellings.split():
            meanings[spelling] = meanings.get(spelling, frozenset()) | {unit}
    return meanings


_ANY_UNIT = _by_spelling(MEASURES | CURRENCIES)
_CURRENCY = _by_spelling(CURRENCIES)


@dataclass(frozen=True)
class Unit:
    """What a number's unit may mean. An empty set says that none is stated, or none that is known.

    Attributes:
        measure: The kilometres of "km/h". A spelling such as "pounds" has several meanings.
        per: The hours of "km/h".
        is_speed: Whether it is a speed, which no distance equals. Other rates may leave out their
            time, as "$18" does for "$18/h".
        denominator: What it is a rate of, unless that is a time: the kg of "mg/kg", or the person
            of "$5 per person".
        unknown_symbol: What stands in the unit's place and looks like one, but is not known.
        written: The unit as the text has it, for messages.
    """

    measure: frozenset[str] = frozenset()
    per: frozenset[str] = frozenset()
    is_speed: bool = False
    denominator: frozenset[str] = frozenset()
    unknown_symbol: str = ""
    written: str = field(default="", compare=False)

    def __bool__(self) -> bool:
        return bool(self.measure or self.per)

    def differs_from(self, other: "Unit") -> bool:
        """True if both state a part, and no meaning of it is the same, or only one is a speed."""
        if self._is_speed_against_amount(other) or other._is_speed_against_amount(self):
            return True
        return _conflict(self.measure, other.measure) or _conflict(self.per, other.per)

    def may_differ_from(self, other: "Unit") -> bool:
        """True if an unknown symbol stands against another symbol, or against a known unit."""
        both_stated = all(unit.measure or unit.unknown_symbol for unit in (self, other))
        return both_stated and self.unknown_symbol != other.unknown_symbol

    def may_be_another_rate_than(self, other: "Unit") -> bool:
        """True if both are stated, and one has a denominator that the other lacks."""
        if not (self and other and (self.denominator or other.denominator)):
            return False
        return (self.per | self.denominator).isdisjoint(other.per | other.denominator)

    def _is_speed_against_amount(self, other: "Unit") -> bool:
        return self.is_speed and bool(other.measure) and not other.per


NO_UNIT = Unit()


def _conflict(first: frozenset[str], second: frozenset[str]) -> bool:
    return bool(first and second and first.isdisjoint(second))


def unit_around(text: str, start: int, end: int) -> Unit:
    """The unit of the value whose digits run from `start` to `end` in a standardized text."""
    suffix = unit_after(text, end)
    before = text[max(0, start - _CURRENCY_CHARS) : start].replace("¤", "$")
    prefix = _CURRENCY_BEFORE.search(before)
    if prefix is None or prefix[0] not in _CURRENCY:
        return suffix
    written = _UNIT_AFTER.match(text, end)
    if prefix[0] == "$" and written and text.startswith("$", written.end()):
        return suffix  # "$5 km$" is LaTeX.
    currency = _CURRENCY[prefix[0]]
    # In "$5 CAD" the word narrows the sign.
    narrowed = currency & suffix.measure
    is_rate = suffix.per or suffix.denominator
    name = f"{prefix[0]} {suffix.written}" if narrowed or is_rate else prefix[0]
    return Unit(narrowed or currency, suffix.per, denominator=suffix.denominator, written=name)


def unit_after(text: str, position: int = 0) -> Unit:
    """The unit that is written at `position`.

    >>> unit_after("km/h").differs_from(unit_after("kilometres an hour"))
    False
    """
    unit = _unit_at(text, position)
    if not unit.measure and (qualifier := _QUALIFIER.match(text, position)):
        qualified = _unit_at(text, qualifier.end())
        if qualified.measure:
            return qualified
    return unit


def _unit_at(text: str, position: int) -> Unit:
    written = _UNIT_AFTER.match(text, position)
    if written is None:
        return NO_UNIT
    measure = written["measure"] or ""
    if measure == "$" and _has_another_dollar(text, written.start("measure")):
        return NO_UNIT  # It closes a formula.
    name = written[0].strip(" -")
    if data_rate := _DATA_RATE.fullmatch(measure):
        return Unit(_look_up(data_rate[1]), _look_up("s"), written=name)
    if speed := _SPEEDS.get(measure.lower()):
        distance, time = speed
        return Unit(frozenset([distance]), frozenset([time]), is_speed=True, written=name)
    measures = _meanings(measure)
    per = _meanings(written["per"] or "")
    # "60 km in an hour" may be a speed or a distance.
    is_ratio = (written["link"] or "").strip() in ("/", "per", "a", "an")
    is_speed = is_ratio and bool(measures & _LENGTHS) and bool(per & _TIMES_OF_SPEEDS)
    is_unknown_symbol = not measures and _SYMBOL.fullmatch(measure)
    return Unit(
        measures,
        per,
        is_speed,
        denominator=_denominator(written, per),
        unknown_symbol=measure if is_unknown_symbol else "",
        written=name,
    )


def _denominator(written: re.Match[str], per: frozenset[str]) -> frozenset[str]:
    if per:
        return frozenset() if per & _TIMES else per
    # Before a word that is no unit, "a" and "each" need not make a rate: "$5 a long time ago".
    if (written["link"] or "").strip() not in ("/", "per"):
        return frozenset()
    return frozenset({written["per"].lower().removesuffix("s")}) - _PERIODS


def _has_another_dollar(text: str, position: int) -> bool:
    # Searching outwards stops at the nearest one, so a text full of them is read in linear time.
    return text.rfind("$", 0, position) >= 0 or text.find("$", position + 1) >= 0


def _meanings(written: str) -> frozenset[str]:
    parts = _POWER.fullmatch(written)
    if parts is None:
        return frozenset()
    units = _look_up(parts["name"])
    if power := _POWERS.get(parts["before"] or parts["after"]):
        names = [f"{unit}^{power}" for unit in units]
        return frozenset(_VOLUMES.get(name, name) for name in names)
    return units


def _look_up(name: str) -> frozenset[str]:
    """Letter case counts in a single letter, and where it tells two units apart: mW and MW."""
    name = re.sub("[ -]", "_", name)
    spellings = [name]
    if len(name) > 1:
        spellings.append(name.lower())
    if len(name) > 2:
        spellings.append(name.lower().removesuffix("s"))
    for spelling in spellings:
        if spelling in _ANY_UNIT:
            return _ANY_UNIT[spelling]
    return frozenset()
