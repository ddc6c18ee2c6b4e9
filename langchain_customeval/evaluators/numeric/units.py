"""The unit that is written with a number. Units are compared, and never converted."""

import re
from dataclasses import dataclass

from langchain_customeval.text.numbers import CURRENCIES

# Each unit's spellings, without the plural's s. The first is its name.
_UNITS = """
    mm millimeter millimetre | cm centimeter centimetre | m meter metre | km kilometer kilometre
    | inch inches | ft foot feet | yd yard | mi mile | acre | ha hectare | mph | kph
    | mg milligram | g gram | kg kilo kilogram | ton tonne | oz ounce | lb pound
    | ml mL milliliter millilitre | l L liter litre | tsp teaspoon | tbsp tablespoon | cup | pint
    | qt quart | gal gallon | ms millisecond | s sec second | min minute | h hr hour | day
    | wk week | mo month | yr year | decade | century centuries | ° deg degree | rad radian
    | C °C celsius | F °F fahrenheit | K kelvin | J joule | kJ | cal calorie | kcal | Wh | kWh | MWh
    | mW | W watt | kW kilowatt | MW megawatt | GW | hp | mV | V volt | kV | mA | A amp ampere
    | Hz hertz | kHz | MHz | GHz | Pa | kPa | atm | psi | bit | byte | kB KB kilobyte
    | MB megabyte | GB gigabyte | TB terabyte | KiB | MiB | GiB | TiB
    | % | percentage | bp basis | ppm | ppb
    | $ USD dollar | € EUR euro | £ GBP | ¥ JPY yen | ₹ INR rupee | ¢ cent | penny pence
    | AD CE | BC BCE | am AM | pm PM
"""
_NAMES = {spelling: unit.split()[0] for unit in _UNITS.split("|") for spelling in unit.split()}
FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the this that these those it its is are was were be been has have had will would
        of in on at to by for from with as and or but if so when which because each every per
        about approximately around exactly total answer final i he she we they there""",
    )
)
"""Words that are no unit, and that say nothing of what a number is."""
_WORD = r"(?:° ?[CFNSEW]\b|[^\W\d_]++|[°¢€£])(?:\^\{?[23]\}?|[23]\b)?"
_UNIT = re.compile(rf"[ -]?(?:degrees? (?=[CF]))?(?P<measure>{_WORD})")
_RATE = re.compile(rf"(?: ?/ ?| (?:per|an?|each|every) )(?P<word>{_WORD})")
_CODE_BEFORE = re.compile(r"\b(?:[A-Z]{2,3} |[A-Z]{1,2})\Z")


@dataclass(frozen=True)
class Unit:
    """A currency or the word after a number, and what it is a rate of: the km and h of "km/h"."""

    measure: str = ""
    per: str = ""

    @property
    def is_known(self) -> bool:
        return self.measure.partition("^")[0] in _NAMES

    def differs_from(self, other: "Unit") -> bool:
        """A number without a unit has any, and money may leave out its time: "$18" for "$18/h"."""
        if not (self.measure and other.measure):
            return False
        are_words = (self.measure + other.measure).isalpha()
        if are_words and not (self.is_known or other.is_known):
            return self.per != other.per  # "Red apples" may be "apples".
        if self.measure != other.measure:
            return True
        if self.measure in CURRENCIES and "" in (self.per, other.per):
            return (self.per or other.per) not in ("", "h", "day", "wk", "mo", "yr")
        return self.per != other.per

    def __str__(self) -> str:
        return f"{self.measure}/{self.per}" if self.per else self.measure


def unit_around(before: str, after: str, symbol: str = "") -> Unit:
    """The unit of a value between two texts. `symbol` is its own currency or percent sign.

    >>> str(unit_around("It flies at ", " kilometres an hour"))
    'km/h'
    """
    measure = symbol
    if code := _CODE_BEFORE.search(before):  # "USD 5" and "C$5"
        is_prefix = symbol and not code[0].endswith(" ")
        measure = code[0] + symbol if is_prefix else symbol or _NAMES.get(code[0].strip(), "")
    written = _UNIT.match(after)
    if written and written["measure"] not in FUNCTION_WORDS:
        name = unit_name(written["measure"])
        # The word after "$5" is no unit, unless it is a currency's code.
        if not measure or (name.isupper() and len(name) == 3):
            measure = name
        after = after[written.end() :]
    rate = _RATE.match(after)
    return Unit(measure, unit_name(rate["word"]) if rate else "")


def unit_name(written: str) -> str:
    """Letter case counts in a symbol, as in mW and MW, and not in a word."""
    word = written.rstrip("^{}23").replace(" ", "")
    power = written[len(written.rstrip("^{}23")) :].strip("^{}")
    if word not in _NAMES and len(word) > 2 and word[1:].islower():
        word = word.lower() if word.lower() in _NAMES else word.lower().removesuffix("s")
    name = _NAMES.get(word, word)
    return f"{name}^{power}" if power else name
