"""Noticing that two amounts are the same in different units, as 1 km and 1000 m are."""

from fractions import Fraction
from itertools import product

from langchain_customeval.evaluators.heuristics.units import Unit

# For each kind of quantity, the size of each of its units, by their names in `unit_names.py`.
_SIZES: list[dict[str, float]] = [
    {"nm": 1e-9, "μm": 1e-6, "mm": 1e-3, "cm": 0.01, "m": 1, "km": 1000, "inch": 0.0254,
     "foot": 0.3048, "yard": 0.9144, "mile": 1609.344, "nautical mile": 1852},
    {"cm^2": 1e-4, "m^2": 1, "km^2": 1e6, "foot^2": 0.092903, "acre": 4046.86, "hectare": 1e4},
    {"ml": 1, "l": 1000, "m^3": 1e6, "teaspoon": 4.92892, "tablespoon": 14.7868, "ounce": 29.5735,
     "cup": 236.588, "pint": 473.176, "quart": 946.353, "gallon": 3785.41},
    {"μg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1000, "ton": 1e6, "ounce": 28.3495, "lb": 453.592},
    {"ns": 1e-9, "μs": 1e-6, "ms": 1e-3, "s": 1, "minute": 60, "hour": 3600, "day": 86_400,
     "week": 604_800, "month": 2_629_800, "year": 31_557_600, "decade": 315_576_000,
     "century": 3_155_760_000, "millennium": 31_557_600_000},
    {"J": 1, "kJ": 1000, "cal": 4.184, "kcal": 4184, "Wh": 3600, "kWh": 3.6e6, "MWh": 3.6e9},
    {"mW": 1e-3, "W": 1, "kW": 1000, "MW": 1e6, "GW": 1e9, "hp": 745.7},
    {"mV": 1e-3, "V": 1, "kV": 1000},
    {"mA": 1e-3, "A": 1},
    {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    {"Pa": 1, "kPa": 1000, "atm": 101_325, "psi": 6894.76},
    {"bit": 1, "kbit": 1e3, "Mbit": 1e6, "Gbit": 1e9, "Tbit": 1e12,
     "byte": 8, "kB": 8e3, "MB": 8e6, "GB": 8e9, "TB": 8e12,
     "KiB": 2**13, "MiB": 2**23, "GiB": 2**33, "TiB": 2**43},
    {"percent": 1e7, "percentage point": 1e7, "per mille": 1e6, "basis point": 1e5, "ppm": 1e3,
     "ppb": 1},
    *({"cent": 1.0, name: 100.0} for name in ("USD", "EUR", "CAD", "AUD", "NZD", "HKD", "SGD")),
    {"penny": 1, "GBP": 100},
]  # fmt: skip
# A converted amount is often rounded. This also covers 30 days to a month, and 1,024 MB to a GB.
_ROUNDING = Fraction(25, 1000)


def is_same_amount(value: Fraction, unit: Unit, other_value: Fraction, other_unit: Unit) -> bool:
    """Whether the first amount, converted to the other's unit, is about the other amount."""
    ratios = factors(unit.measure, other_unit.measure)
    if unit.per and other_unit.per:
        per_ratios = factors(unit.per, other_unit.per)
        ratios = [ratio / per_ratio for ratio, per_ratio in product(ratios, per_ratios)]
    elif unit.is_speed or other_unit.is_speed:
        return False
    allowed = _ROUNDING * abs(other_value)
    return any(abs(value * ratio - other_value) <= allowed for ratio in ratios)


def factors(meanings: frozenset[str], other_meanings: frozenset[str]) -> list[Fraction]:
    """How many of the other unit make one of the first, for each way to read the two."""
    if meanings & other_meanings or not (meanings and other_meanings):
        return [Fraction(1)]
    return [
        Fraction(sizes[name]) / Fraction(sizes[other_name])
        for sizes, name, other_name in product(_SIZES, meanings, other_meanings)
        if name in sizes and other_name in sizes
    ]
