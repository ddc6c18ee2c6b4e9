"""When two values are equal, when they differ, and when that cannot be told."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.evaluators.numeric.notation import as_latex, spelling
from langchain_customeval.evaluators.numeric.symbolic import compare_formulas
from langchain_customeval.evaluators.numeric.units import FUNCTION_WORDS, unit_name
from langchain_customeval.evaluators.numeric.values import MONTH, Value
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import excerpt
from langchain_customeval.text.numbers import MOST_DIGITS

_FALL = re.compile(
    r"(?i)\b(?:(?:decreas|declin|reduc|contract)\w+|fall\w*|fell|drop\w*|los[st]\w*|shr[aiu]nk"
    r"|down|deficit|below|lower|less|minus|negative|outflow|cut|owe[sd]?|debt)\b"
    r"|[—负負]|\(\W?\d"  # Accountants put a loss in brackets.
)
_FALL_BEFORE = re.compile(
    r"(?i)\b(?:loss|deficit|decrease|decline|drop|fell)(?:d|ped)?(?: by| of)?(?: [a-z]+ly)? \Z"
)
_RISE = re.compile(r"(?i)\b(?:increas\w+|ris\w+|rose|gr[eo]w\w*|gain\w*|profit|up)\b|\+\W?\d")
_MONTH = re.compile(MONTH)
_WORD_BEFORE = re.compile(r"[^\W\d]+(?: of)? \Z")
_WORDS_AFTER = re.compile(r"(?:[ °-]{0,2}[^\W\d]++){0,3}")
_MOST_BITS = 6_000
_UNSIGNED = "A word or a bracket may stand for the sign. Ask for a signed number."
_ANOTHER_REFERENCE = "Ask for the reference's form, or add this form as another reference."


def undecided(message: str) -> EvaluationError:
    return EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)


@dataclass(frozen=True)
class Equality:
    """Compares values under the settings of a `NumericEvaluator`.

    Attributes:
        scale: The one that the question asks for, such as a million. A plain number is in it.
    """

    tolerance: Fraction
    relative: Fraction
    decimal: str
    symbolic_timeout: float
    scale: int = 1

    def are_equal(self, found: Value, expected: Value) -> bool:
        """True and False are certain.

        Raises:
            EvaluationError: If the two may or may not be equal.
        """
        if found.number and expected.number:
            equal = self._equal_numbers(found, expected)
        else:
            equal = self._equal_formulas(found, expected)
        if equal:
            check_same_sense(found, expected)
        elif found.unit.is_known and expected.unit.is_known:
            _check_same_unit(found, expected)
        return equal

    def may_be_meant(self, found: Value, expected: Value) -> bool:
        """Whether the two are the same amount, whatever stands around them."""
        if found.number is None or expected.number is None:
            return spelling(found.text) == spelling(expected.text)
        unscaled = replace(self, scale=1)
        pairs = self._pairs(found, expected) + unscaled._pairs(found, expected)
        return any(self._close(*pair) for pair in pairs)

    def is_repeat(self, value: Value, other: Value) -> bool:
        """Whether one text says the same thing twice, as in "0.5, or 50%"."""
        amounts = self._amounts(value)
        others = self._amounts(other)
        if not (amounts and others) or value.bounds != other.bounds or value.is_a_part:
            return False
        has_another_unit = value.unit.is_known and value.unit.differs_from(other.unit)
        return not has_another_unit and self._close(amounts[-1], others[-1])

    def _amounts(self, value: Value) -> list[Fraction]:
        """What a number may be worth: 50% is 50 and 0.5, unless the question states a scale."""
        amount = value.number.value(self.decimal) if value.number else None
        if amount is None:
            return []
        is_share = value.unit.measure in ("%", "percentage") and self.scale == 1
        return [amount, amount / 100] if is_share else [amount]

    def _pairs(self, found: Value, expected: Value) -> list[tuple[Fraction, Fraction]]:
        """Each way to read the two numbers, in the scale that the reference is written in."""
        amounts = self._amounts(found)
        others = self._amounts(expected)
        if len(amounts) == len(others) == 2:
            return [(amounts[0], others[0])]
        if self.scale > 1 and expected.scale == 1:
            in_scale = [amount / self.scale for amount in amounts]
            amounts = in_scale if found.scale > 1 else amounts + in_scale
        elif self.scale > 1 and found.scale == 1:
            amounts += [amount * self.scale for amount in amounts]
        return list(product(amounts, others))

    def _equal_numbers(self, found: Value, expected: Value) -> bool:
        for value in (found, expected):
            if value.is_a_part:
                raise self._not_one_number(value)
        if found.text == expected.text:
            return True
        pairs = self._pairs(found, expected)
        if not pairs:
            raise self._not_one_number(expected if self._amounts(found) else found)
        if any(self._close(*pair) for pair in pairs):
            return True
        unsigned = expected if pairs[0][0] < 0 else found
        is_opposite = any(self._close(-one, another) for one, another in pairs)
        if is_opposite and _FALL.search(unsigned.sentence):
            raise undecided(_UNSIGNED)
        if self.scale == 1 and self._equal_in_some_scale(found, expected):
            raise undecided(
                f"{shown(found)} is {shown(expected)} but for its scale. State the scale in the "
                "row's input, as in 'in millions', or in the reference."
            )
        return False

    def _equal_in_some_scale(self, found: Value, expected: Value) -> bool:
        """True for "$1.5 billion" and 1500, which may be in millions."""
        if (found.scale > 1) == (expected.scale > 1):
            return False
        scales = {found.scale, expected.scale, 10**3, 10**6, 10**9}
        return any(
            self._close(*pair)
            for scale in scales
            for pair in replace(self, scale=scale)._pairs(found, expected)
        )

    def _not_one_number(self, value: Value) -> EvaluationError:
        check_size(len(value.text), MOST_DIGITS, "The number of digits")
        other = "," if self.decimal == "." else "."
        if value.number and not self._amounts(value) and value.number.value(other) is not None:
            message = (
                f"{value.text} has the other decimal mark. If it is meant, pass decimal={other!r}."
            )
            return EvaluationError(ErrorKind.INVALID_INPUT, message)
        return undecided(
            f"{shown(value)} is no single number in {excerpt(value.sentence)}. Ask for a number in "
            r"digits or a formula in \boxed{}, or add this form as another reference."
        )

    def _close(self, found: Fraction, expected: Fraction) -> bool:
        return abs(found - expected) <= max(self.tolerance, self.relative * abs(expected))

    def _equal_formulas(self, found: Value, expected: Value) -> bool:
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

    def _latex(self, value: Value) -> str:
        if value.number is None:
            return as_latex(value.text.replace(",", ".") if self.decimal == "," else value.text)
        amount = value.number.value(self.decimal)
        if amount is None or value.is_a_part or value.bounds:
            raise self._not_one_number(value)
        bits = amount.numerator.bit_length() + amount.denominator.bit_length()
        check_size(bits, _MOST_BITS, "The number's size in bits")
        # A decimal stays one, as math-verify takes only that for a rounded value.
        text = value.text if re.fullmatch(r"-?\d*\.\d+", value.text) else str(amount)
        return rf"{text}\%" if value.number.is_percent else text


def check_same_sense(found: Value, expected: Value) -> None:
    """Equal numbers are no match yet, if the words around them may say different things."""
    _check_same_unit(found, expected)
    if (
        found.bounds != expected.bounds
        or _go_opposite_ways(found.sentence, expected.sentence)
        or _have_other_words(found, expected)
    ):
        raise undecided(
            f"The numbers are equal, but {excerpt(found.sentence)} may not mean "
            f"{excerpt(expected.sentence)}. {_ANOTHER_REFERENCE}"
        )


def check_same_direction(found: Value, expected: Value, question: str) -> None:
    """A "loss of $5" is no answer of $5 to a question about income."""
    is_signed = "-" in found.text
    if not question or is_signed or not _FALL_BEFORE.search(found.before):
        return
    if not (_FALL.search(question) or _FALL.search(expected.sentence)):
        raise undecided(_UNSIGNED)


def shown(value: Value) -> str:
    return excerpt(value.text)


def _check_same_unit(found: Value, expected: Value) -> None:
    if found.unit.differs_from(expected.unit):
        units = f"'{found.unit}' and '{expected.unit}'"
        raise undecided(f"The units are {units}, and none is converted. {_ANOTHER_REFERENCE}")


def _go_opposite_ways(sentence: str, other: str) -> bool:
    return any(
        _FALL.search(one) and _RISE.search(another) and not _FALL.search(another)
        for one, another in ((sentence, other), (other, sentence))
    )


def _have_other_words(found: Value, expected: Value) -> bool:
    """True if each has a word on one side that the other lacks: "Monday 5" and "Tuesday 5"."""
    if not set(_MONTH.findall(expected.sentence)) <= set(_MONTH.findall(found.sentence)):
        return True
    sides = zip(_neighbours(found), _neighbours(expected), strict=True)
    return any(words - others and others - words for words, others in sides)


def _neighbours(value: Value) -> list[set[str]]:
    """The words right before the value, and those right after it."""
    sides = (_WORD_BEFORE.search(value.before), _WORDS_AFTER.match(value.after))
    words = (re.findall(r"[^\W\d]+", side[0].lower()) if side else [] for side in sides)
    return [{unit_name(word) for word in side if word not in FUNCTION_WORDS} for side in words]
