"""Whether two numeric answers are equal."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction

from langchain_customeval.evaluators.heuristics.answer import Answer, Formula
from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.evaluators.heuristics.change import Change
from langchain_customeval.evaluators.heuristics.conversion import is_same_amount
from langchain_customeval.evaluators.heuristics.dates import is_same_date
from langchain_customeval.evaluators.heuristics.direction import are_opposed
from langchain_customeval.evaluators.heuristics.notation import (
    UNCLEAR_BOUND,
    UNCLEAR_SIGN,
    spelling,
)
from langchain_customeval.evaluators.heuristics.parts import total
from langchain_customeval.evaluators.heuristics.quantity import (
    SUM_OF_PARTS,
    Number,
    Quantity,
    mentions,
)
from langchain_customeval.evaluators.heuristics.symbolic import compare_formulas
from langchain_customeval.evaluators.heuristics.units import Unit
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import excerpt

# These may be a single number in another form, as 1:30 is 90 minutes.
_CONVERTIBLE_SHAPES = frozenset({"time or ratio", SUM_OF_PARTS})
# In 1/5/2024 the last two numbers are read as a fraction. 2024-01-05 looks like two ranges.
_SHAPES_OF_DATES = frozenset({("date",), ("range", "range")})
_TO_LATEX = str.maketrans(
    {"×": r"\times ", "·": r"\cdot ", "÷": "/", "≤": r"\le ", "≥": r"\ge ", "≠": r"\ne "}
    | {"±": r"\pm ", "%": r"\%", "°": r"^\circ ", "¤": "", "\n": " "}
)
_TIMES_X = re.compile(r"(-?\d[\d.,]*+) ?[xX×]")
_MOST_BITS = 6_000


@dataclass(frozen=True)
class Equality:
    """Compares answers under the settings of a `NumericEvaluator`.

    Attributes:
        asks_how_far_below: Whether the question makes "20 below" a plain 20.
    """

    tolerance: Fraction
    relative: Fraction
    decimal: str
    symbolic_timeout: float
    asks_how_far_below: bool = False

    def matches_any(self, found: Answer, references: list[Answer]) -> bool:
        """Whether the answer equals one of the references.

        Raises:
            EvaluationError: If it equals none for certain, and one comparison cannot be decided.
        """
        undecided = None
        for expected in references:
            try:
                if self._equal(found, expected):
                    return True
            except EvaluationError as error:
                undecided = error  # Another reference may still match.
        if undecided:
            raise undecided
        return False

    def _equal(self, found: Answer, expected: Answer) -> bool:
        if not (isinstance(found, Quantity) and isinstance(expected, Quantity)):
            if found.unit.differs_from(expected.unit):
                return False
            return self._equal_with_formula(found, expected)
        if are_opposed(found.direction, expected.direction):
            return False
        if _has_sign(found) and _has_sign(expected):
            return self._equal_with_signs(found, expected)
        return self._equal_values(found, expected)

    def _equal_with_signs(self, found: Quantity, expected: Quantity) -> bool:
        """Compare two values that each say which way they go: "fell by 5%" is -5%."""
        are_both_falls = Change.UP not in (found.change, expected.change)
        if are_both_falls and _is_negative(found) == _is_negative(expected):
            return self._equal_values(found, expected)
        is_doubtful = any(
            # "Fell by more than 5%" turns its bound around as well.
            (value.change is Change.PERHAPS_DOWN or (value.change is Change.DOWN and value.bound))
            and not _is_negative(value)
            for value in (found, expected)
        )
        if not is_doubtful:
            return self._equal_values(_signed(found), _signed(expected))
        if found.bound and expected.bound:
            found = replace(found, bound=expected.bound)
        if self._equal_values(_negated(found), _negated(expected)):
            raise _undecided(
                "The numbers are equal but for a sign, which the words may or may not give. "
                "Ask for a signed number."
            )
        return False

    def _equal_with_formula(self, found: Answer, expected: Answer) -> bool:
        """The x of "2.5x" may be a variable, unless the other answer is a multiplier."""
        factor = self._as_quantity(found)
        other = self._as_quantity(expected)
        if factor is None or other is None:
            return self._equal_formulas(found, expected)
        if not self._equal_values(factor, other):
            return False
        if factor.is_multiplier and other.is_multiplier:
            return True
        raise _undecided(
            "The numbers are equal, but 'x' may mean 'times' or be a variable. "
            "Ask for the reference's form, or add this form as another reference."
        )

    def _as_quantity(self, answer: Answer) -> Quantity | None:
        if isinstance(answer, Quantity):
            return answer
        factor = _TIMES_X.fullmatch(answer.text)
        values = mentions(f"{factor[1]} times") if factor else []
        return values[0].read(self.decimal) if values else None

    def _equal_values(self, found: Quantity, expected: Quantity) -> bool:
        # The units tell "in March 500 km" from "in March 500 miles".
        if found.date and expected.date and not found.unit.differs_from(expected.unit):
            return is_same_date(found.date, expected.date)
        if found.shape != expected.shape:
            _check_not_convertible(found, expected)
            return False
        if _parts_differ_in_unit(found, expected):
            _check_not_the_same_total(found, expected)
            return False
        if found.unit.differs_from(expected.unit):
            _check_not_the_same_amount(found, expected)
            return False
        if found.bound == expected.bound and self._equal_quantities(found, expected):
            _check_units_are_known(found, expected)
            self._check_nothing_is_left_out(found, expected)
            return True
        if not found.shape:
            self._check_not_a_count(found, expected)
            self._check_not_a_count(expected, found)
            self._check_bound_is_clear(found, expected)
            self._check_below_is_no_sign(found, expected)
        return False

    def _equal_formulas(self, found: Answer, expected: Answer) -> bool:
        if spelling(found.text) == spelling(expected.text):
            return True
        result = compare_formulas(self._latex(found), self._latex(expected), self.symbolic_timeout)
        if result.predicted is None or result.expected is None:
            return result.equal
        # math-verify rounds to six places, under which all small numbers are equal.
        if result.equal and math.isclose(result.predicted, result.expected, rel_tol=1e-5):
            return True
        has_tolerance = bool(self.tolerance or self.relative)
        return has_tolerance and self._close(Fraction(result.predicted), Fraction(result.expected))

    def _equal_quantities(self, found: Quantity, expected: Quantity) -> bool:
        if self._equal_numbers(_on_24_hour_clock(found), _on_24_hour_clock(expected)):
            return True
        if found.half_of_day and expected.half_of_day:
            return False
        return self._equal_numbers(_in_order(found), _in_order(expected))  # "5 pm" answers "5".

    def _equal_numbers(self, found: list[Number], expected: list[Number]) -> bool:
        return all(map(self._equal_number, found, expected))

    def _equal_number(self, found: Number, expected: Number) -> bool:
        if self._close(found.value, expected.value):
            return True
        return found.percent != expected.percent and self._close(found.share, expected.share)

    def _close(self, found: Fraction, expected: Fraction) -> bool:
        return abs(found - expected) <= max(self.tolerance, self.relative * abs(expected))

    def _check_nothing_is_left_out(self, found: Quantity, expected: Quantity) -> None:
        """Equal numbers are no match yet, if a word beside only one of them changes its meaning."""
        are_seconds = "s" in found.unit.measure & expected.unit.measure  # "1200s" and "1200 s"
        if found.is_decade != expected.is_decade and not are_seconds:
            doubt = "only one names a decade or a century"
        elif found.unit.may_be_another_rate_than(expected.unit):
            doubt = f"{found.unit.written!r} and {expected.unit.written!r} are not the same rate"
        elif _only_one_is_below(found, expected) and not self.asks_how_far_below:
            doubt = "only one is below something, and so may be negative"
        else:
            return
        raise _undecided(
            f"The numbers are equal, but {doubt}. "
            "Ask for the reference's form, or add this form as another reference."
        )

    def _check_below_is_no_sign(self, found: Quantity, expected: Quantity) -> None:
        are_opposite = self._close(-found.numbers[0].value, expected.numbers[0].value)
        if are_opposite and _only_one_is_below(found, expected):
            raise _undecided("'Below' may stand for a minus sign. Ask for a signed number.")

    def _check_not_a_count(self, share: Quantity, other: Quantity) -> None:
        count = share.numbers[0].count
        number = other.numbers[0]
        if share.bound != other.bound or count is None or number.count is not None:
            return
        if self._close(count, number.value):
            raise _undecided(
                f"{shown(share)} may be meant as a value or as a count, and only the count is "
                f"{shown(other)}. Ask for a single number, or add this form as another reference."
            )

    def _check_bound_is_clear(self, found: Quantity, expected: Quantity) -> None:
        bounds = {found.bound, expected.bound}
        value = found.numbers[0].value
        expected_value = expected.numbers[0].value
        if bounds == {UNCLEAR_SIGN, None} and self._close(abs(value), abs(expected_value)):
            raise _undecided("An amount in brackets may be a loss. Ask for a minus sign instead.")
        is_unclear = bounds in ({UNCLEAR_BOUND, None}, {UNCLEAR_BOUND, ">"})
        if is_unclear and self._close(value, expected_value):
            raise _undecided("'Over' may mean 'during' or 'more than'. Ask for a single number.")

    def _latex(self, answer: Answer) -> str:
        if isinstance(answer, Formula) or answer.shape or answer.bound:
            text = answer.text.replace(",", ".") if self.decimal == "," else answer.text
            return re.sub(r"(?<=\d) x (?=\d)", "×", text).translate(_TO_LATEX)
        number = answer.numbers[0]
        bits = number.value.numerator.bit_length() + number.value.denominator.bit_length()
        check_size(bits, _MOST_BITS, "The number's size in bits")
        # A decimal stays one, as math-verify takes only that for a rounded value.
        is_decimal = re.fullmatch(r"-?\d*\.\d+", answer.text)
        text = answer.text if is_decimal else str(number.value)
        return rf"{text}\%" if number.percent else text


def shown(answer: Answer) -> str:
    """The answer for a message, without the signs that standardizing put in."""
    if isinstance(answer, Quantity) and answer.date:
        return answer.date.written
    text = answer.text.replace("¤", "$").replace(UNCLEAR_BOUND, "over ")
    return excerpt(f"({text[1:]})" if text.startswith(UNCLEAR_SIGN) else text)


def _undecided(message: str) -> EvaluationError:
    return EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)


def _is_negative(value: Quantity) -> bool:
    return any(number.value < 0 for number in value.numbers)


def _has_sign(value: Quantity) -> bool:
    return value.change is not None or _is_negative(value)


def _signed(value: Quantity) -> Quantity:
    return _negated(value) if value.change is Change.DOWN else value


def _negated(value: Quantity) -> Quantity:
    """With a minus before each number that has none."""
    numbers = (replace(number, value=-abs(number.value)) for number in value.numbers)
    return replace(value, numbers=tuple(numbers))


def _only_one_is_below(found: Quantity, expected: Quantity) -> bool:
    return {found.direction, expected.direction} == {"below", None}


def _check_not_convertible(found: Quantity, expected: Quantity) -> None:
    are_dates = all(value.date or value.shape in _SHAPES_OF_DATES for value in (found, expected))
    names_month = bool(found.date or expected.date)
    if (are_dates and names_month) or _CONVERTIBLE_SHAPES.intersection(
        found.shape + expected.shape
    ):
        raise _in_different_forms(found, expected)


def _in_different_forms(found: Quantity, expected: Quantity) -> EvaluationError:
    return _undecided(
        f"{shown(found)} and {shown(expected)} are in different forms. "
        "Ask for the reference's form, or add this form as another reference."
    )


def _parts_differ_in_unit(found: Quantity, expected: Quantity) -> bool:
    if not (found.larger_units and expected.larger_units):
        return False
    pairs = zip(_units(found), _units(expected), strict=True)
    return any(unit.differs_from(other) for unit, other in pairs)


def _units(quantity: Quantity) -> list[Unit]:
    return [*quantity.larger_units, quantity.unit]


def _check_not_the_same_total(found: Quantity, expected: Quantity) -> None:
    amount, expected_amount = (
        total([number.value for number in quantity.numbers], _units(quantity), expected.unit)
        for quantity in (found, expected)
    )
    # The sizes of the units are kept to six digits.
    if amount and expected_amount and abs(amount / expected_amount - 1) < 1e-5:
        raise _in_different_forms(found, expected)


def _check_units_are_known(found: Quantity, expected: Quantity) -> None:
    is_time = bool(found.half_of_day or expected.half_of_day)  # "PM" is no unit.
    if not is_time and found.unit.may_differ_from(expected.unit):
        raise _undecided(
            f"The numbers are equal, but {found.unit.written!r} and {expected.unit.written!r} may "
            "be different units. Ask for the reference's unit, or add this form as another "
            "reference."
        )


def _check_not_the_same_amount(found: Quantity, expected: Quantity) -> None:
    """Such an answer is right, unless the task was to convert it or named the unit to use."""
    pairs = zip(found.numbers, expected.numbers, strict=True)
    if found.bound == expected.bound and all(
        is_same_amount(number.value, found.unit, other.value, expected.unit)
        for number, other in pairs
    ):
        raise _undecided(
            f"{shown(found)} in {found.unit.written!r} is about {shown(expected)} in "
            f"{expected.unit.written!r}. Ask for the reference's unit, or add this form as "
            "another reference."
        )


def _in_order(quantity: Quantity) -> list[Number]:
    """The numbers, sorted where their order means nothing: "4 or 5" is "5 or 4"."""
    if set(quantity.shape) == {"alternatives"}:
        return sorted(quantity.numbers, key=lambda number: number.share)
    return list(quantity.numbers)


def _on_24_hour_clock(quantity: Quantity) -> list[Number]:
    if quantity.half_of_day is None:
        return _in_order(quantity)
    first, *others = _in_order(quantity)
    hour = first.value % 12
    if quantity.half_of_day == "p":
        hour += 12
    return [Number(hour), *others]
