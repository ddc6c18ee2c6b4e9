"""Numeric answers."""

import math
import re
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any, Literal, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import (
    Heuristic,
    check_size,
    question_of,
    quoted,
)
from langchain_customeval.evaluators.numeric.answer import Answer, Reader
from langchain_customeval.evaluators.numeric.equality import (
    Equality,
    check_same_direction,
    check_same_sense,
    shown,
    undecided,
)
from langchain_customeval.evaluators.numeric.notation import spelling
from langchain_customeval.evaluators.numeric.values import Value
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.text.numbers import SCALE_WORDS

_STATED_SCALE = re.compile(
    rf"(?i)(?:\b(?:in|how many|units?:) |\()(?:units of )?(?:(?:USD|EUR|GBP|US ?\$|[$€£]) ?)?"
    rf"({'|'.join(SCALE_WORDS)})s?\b"
)
# The second half of "1/6 ≈ 0.17".
_ROUNDING = re.compile(r" ?(?:≈|\\approx) ?-?\d[\d,]*+(?:\.\d++)?(?:\\?%)?")
_MOST_ROUNDING = Fraction(1, 20)
_MOST_PAIRS = 10_000


class NumericEvaluator(Heuristic):
    """Passes when the prediction's answer is one value, and equals a reference's.

    The answer is what is in the last `\\boxed{}`, or the sentence after the last `####`, "Answer:"
    or "answer is", or else the last sentence with a value. Working before an "=", dates, and
    numbers that repeat the question are not part of it. A value is a formula, or a number with its
    sign, scale and unit; `50%` is both 50 and 0.5, and a plain number is in the scale that the
    question states. Two values are equal within the tolerance, if no unit or word beside them
    tells them apart. A row fails if no value of the answer can equal the reference. Any other row
    is unscored, such as a range, a bound, a time or another unit, unless it is written as the
    reference is.

    The feedback key is `numeric`.

    Numbers may be written as `$5M`, `2.5 billion`, `3 x 10^8`, `1½` or in English words. `5m` is 5,
    and `$5m` five million. Formulas are compared by math-verify, one at a time in another process.
    The row is unscored without the `math` extra, or if a formula cannot be parsed.

    Args:
        tolerance: The allowed absolute difference.
        relative: The allowed difference as a share of the reference. The larger tolerance applies.
        decimal: The decimal mark, "." or ",", which decides whether `1,234` is above a thousand.
        symbolic_timeout: Seconds after which a comparison of formulas leaves the row unscored.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If a tolerance is negative, or `decimal` or `symbolic_timeout` is not valid.

    Example:
        >>> row = {"prediction": "That makes $1,234.50.", "reference": "#### 1234.5"}
        >>> NumericEvaluator().invoke(row)["score"]
        True
    """

    evaluation_name = "numeric"
    requires_reference = True
    version = 7
    blocking = True  # A formula waits for another process.

    def __init__(
        self,
        tolerance: float = 0.0,
        *,
        relative: float = 0.0,
        decimal: Literal[".", ","] = ".",
        symbolic_timeout: float = 5.0,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        if not (0 <= tolerance < math.inf and 0 <= relative < math.inf):
            raise InputError("A tolerance must be a finite number, and cannot be negative.")
        if decimal not in (".", ","):
            raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
        if not 0 < symbolic_timeout < math.inf:
            raise InputError("symbolic_timeout must be a number of seconds above 0.")
        self.tolerance = Fraction(str(tolerance))
        self.relative = Fraction(str(relative))
        self.decimal = decimal
        self.symbolic_timeout = symbolic_timeout

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        if case.prediction.strip() and case.prediction in case.references:
            return {"score": True, "reasoning": "The answer is written as the reference is."}
        question = question_of(case)
        equality = Equality(
            self.tolerance, self.relative, self.decimal, self.symbolic_timeout, _scale(question)
        )
        references = [Reader().read(text) for text in case.references]
        references = [expected for expected in references if expected.values]
        if not references:
            raise EvaluationError(ErrorKind.INVALID_INPUT, "The reference holds no number.")
        reader = Reader(question, references)
        found = reader.read(case._unescaped)
        unrounded, roundings = _ROUNDING.subn("", case._unescaped)
        exact = reader.read(unrounded) if roundings else None
        roughly = replace(equality, relative=max(self.relative, _MOST_ROUNDING))

        doubt = None
        for expected in references:
            try:
                if _matches(found, expected, equality) or (
                    exact
                    and _matches(found, expected, roughly)
                    and _matches(exact, expected, equality)
                ):
                    check_same_direction(found.values[-1], expected.values[-1], question)
                    return {"score": True, "reasoning": _reasoning(found, expected)}
            except EvaluationError as error:
                doubt = error  # Another reference may still match.
        if doubt:
            raise doubt
        return {"score": False, "reasoning": _reasoning(found, references[0])}


def _scale(question: str) -> int:
    """The scale in which the question asks for the answer, or 1."""
    scales = {SCALE_WORDS[word.lower()] for word in _STATED_SCALE.findall(question)}
    return scales.pop() if len(scales) == 1 else 1


def _matches(found: Answer, expected: Answer, equality: Equality) -> bool:
    """True and False are certain.

    Raises:
        EvaluationError: If the answer may or may not be the expected one.
    """
    candidates = [*found.values, *found.rivals]
    accepted = [*expected.values, *expected.rivals]
    check_size(len(candidates) * len(accepted), _MOST_PAIRS, "The number of values to compare")
    if _are_written_alike(found, expected):
        check_same_sense(found.values[0], expected.values[0])
        check_same_sense(found.values[-1], expected.values[-1])
        return True
    is_reference_clear = _is_one_value(accepted, equality)
    if is_reference_clear and _is_one_value(found.values, equality):
        if equality.are_equal(found.values[-1], expected.values[-1]):
            return True
    else:
        for value, other in product(found.values, expected.values):
            # One formula may say what several values do: "x = 2 or x = 3".
            if not (value.number and other.number) or equality.are_equal(value, other):
                raise _unclear(value, is_reference_clear=is_reference_clear)
    for value, other in product(candidates, accepted):
        if equality.may_be_meant(value, other):
            raise _unclear(value, is_reference_clear=is_reference_clear)
    return False


def _unclear(value: Value, *, is_reference_clear: bool) -> EvaluationError:
    if is_reference_clear:
        return undecided(
            f"The prediction may or may not give {shown(value)} as its answer. "
            "Ask for the value alone right after 'Answer:', or use a judge."
        )
    return undecided(
        f"The reference holds several values, and {shown(value)} may match one. "
        "Put its answer after '####', give each value a row of its own, or use a judge."
    )


def _are_written_alike(found: Answer, expected: Answer) -> bool:
    """True for a range, a date or a list that the prediction writes as the reference does."""
    if len(found.values) < 2 or expected.rivals:
        return False
    return _span(found.values) == _span(expected.values)


def _span(values: list[Value]) -> str:
    """How the values are written, with all that stands between them."""
    return spelling(values[0].sentence[values[0].start : values[-1].end].replace(" to ", "-"))


def _is_one_value(values: list[Value], equality: Equality) -> bool:
    return bool(values) and all(equality.is_repeat(value, values[-1]) for value in values[:-1])


def _reasoning(found: Answer, expected: Answer) -> str:
    if not found.values:
        return "The prediction gives no number as its answer."
    stated = quoted(value.text for value in found.values)
    return f"Found {stated}, expected {quoted(value.text for value in expected.values)}."
