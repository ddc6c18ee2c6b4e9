"""Numeric answers."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.answer import Answer, Formula, read_answer
from langchain_customeval.evaluators.heuristics.base import Heuristic, question_of
from langchain_customeval.evaluators.heuristics.change import Change
from langchain_customeval.evaluators.heuristics.contenders import contenders, reading
from langchain_customeval.evaluators.heuristics.details import (
    check_no_other_value_matches,
    holds_details,
    unclear_prediction,
)
from langchain_customeval.evaluators.heuristics.direction import are_opposed
from langchain_customeval.evaluators.heuristics.equality import Equality, shown
from langchain_customeval.evaluators.heuristics.notation import (
    spelling,
    without_text_commands,
)
from langchain_customeval.evaluators.heuristics.number_words import (
    has_unreadable_number,
    is_short_answer_in_words,
    starts_with_number_word,
    with_digits,
)
from langchain_customeval.evaluators.heuristics.quantity import Quantity
from langchain_customeval.evaluators.heuristics.stated import Statement, statement
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.text import excerpt

_LEADS_TO_RESULT = re.compile(r"\b(?:is|are|get|gives|have|obtain):?\s")
_ASKS_FOR_DOZENS = re.compile(r"\b(?:how many|in|number of) dozens?\b", re.IGNORECASE)
_ASKS_FOR_A_BOUND = re.compile(r"\b(?:least|most|minimum|maximum|fewest|smallest|largest)\b", re.I)
_WORDED_BOUNDS = (
    re.compile(r"\b(?:at least|a minimum of) ", re.IGNORECASE),
    re.compile(r"\b(?:at most|up to|a maximum of) ", re.IGNORECASE),
)
_ASKS_HOW_FAR_BELOW_ZERO = re.compile(r"\bhow (?:many degrees|far|much) below (?:zero|0)\b", re.I)
_ASKS_HOW_FAR_BELOW = re.compile(r"\bhow (?:\w+ ){1,3}below\b|\bhow deep\b|\bdepth\b", re.I)
_BELOW_ZERO = re.compile(r" below (?:zero|0)\b")
# A bound's sign, a wording in which it may be no bound, and what to tell the user.
_DOUBTFUL_BOUNDS = [
    (
        "≥",
        re.compile(r"(?i)\b(?:need|requir|must|ha(?:ve|s) to)\w*+(?: \w+){0,3} at least "),
        "'Needs at least' may give the number that is needed, or only a bound on it.",
    ),
    (
        "≥",
        re.compile(r"(?i)\bmin(?:imum\b|\.)"),
        "'A minimum of' may give the least value, or only a bound on it.",
    ),
    (
        "≤",
        re.compile(
            r"(?i)\b(?:can|could)(?: \w+){0,3} (?:at most|up to) "
            r"|\b(?:at most|up to) (?:\S+ ){1,4}(?:can|could)\b"
        ),
        "'At most' with 'can' may give the number that is possible, or only a bound on it.",
    ),
    (
        "≤",
        re.compile(r"\b(?:(?i:maximum|max\.)|max\b)"),
        "'A maximum of' may give the greatest value, or only a bound on it.",
    ),
    (">", re.compile(r"\A\s*> [-$€£]{0,2}\d"), "'>' may start a quote or mean 'more than'."),
]
_DOZEN = re.compile(r"\bdozens?\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class _Reference:
    text: str
    stated: Statement
    answer: Answer


class NumericEvaluator(Heuristic):
    """Passes when the prediction's value equals a reference's, within a tolerance.

    The value is the one after the last `####`, `\\boxed{` or "answer is", or else the last one. It
    is read whole, with its sign, scale word or power, or as a range, time, bound or formula. `50%`
    equals both `0.5` and `50`. Formulas that are spelled differently need the `math` extra. "3 out
    of 4" is 3/4. Against a reference of 3 it is unscored, as it may be meant as a count. So is "2
    dozen" against 2, and "($300)" against 300 or -300.

    Known units or currencies that differ do not match. The same amount in another unit is unscored,
    as the task may have been to convert it. A short answer may be in words, such as "forty-two".
    Prose with several values, such as "$5M in 2023", does not say which is its answer. A match on
    one value of such a reference is unscored, as is one on an earlier value of such a prediction.
    In a marked sentence, or one that closes working, position alone decides nothing: the answer
    directly follows the marker, is alone in bold after it, or repeats the last result.

    The feedback key is `numeric`.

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
    version = 6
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
        prediction, *texts = _texts(case)
        stated = statement(prediction)
        stated_references = [statement(text) for text in texts]
        is_verbatim = bool(case.prediction.strip()) and case.prediction in case.references
        if is_verbatim or _repeats(stated, stated_references):
            return {"score": True, "reasoning": "The answer is written as the reference is."}

        references = [
            _Reference(text, stated_reference, answer)
            for text, stated_reference in zip(texts, stated_references, strict=True)
            if (answer := self._read(text, stated_reference)) is not None
        ]
        expected = [reference.answer for reference in references]
        if not expected:
            raise EvaluationError(ErrorKind.INVALID_INPUT, "The reference holds no number.")
        found = self._read(prediction, stated)
        equality = Equality(
            self.tolerance,
            self.relative,
            self.decimal,
            self.symbolic_timeout,
            asks_how_far_below=bool(_ASKS_HOW_FAR_BELOW.search(question_of(case))),
        )
        passed = found is not None and _matches(found, stated, references, equality)
        if not passed and self._may_match_in_words(prediction, stated, equality, expected):
            message = "The answer may be a number in words. Ask for digits, or use a judge."
            raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)
        if not passed and found is not None:
            for reference in references:
                _check_bound_is_meant(prediction, found, reference.answer, equality)
                _check_bound_is_meant(reference.text, reference.answer, found, equality)
                check_no_other_value_matches(
                    found, stated, reference.answer, reference.stated, equality
                )
        return {"score": passed, "reasoning": _reasoning(found, references[0], passed, equality)}

    def _read(self, text: str, stated: Statement) -> Answer | None:
        words = _answer_without_digits(stated)
        if has_unreadable_number(words):
            # What is left to read is a formula such as "\pi", but no other number of the text.
            return None if _DIGIT.search(stated.text) else read_answer(stated, self.decimal)
        if is_short_answer_in_words(words):
            stated = statement(with_digits(text))
        return read_answer(stated, self.decimal)

    def _may_match_in_words(
        self, text: str, stated: Statement, equality: Equality, expected: list[Answer]
    ) -> bool:
        """Whether a prediction that fails has number words which could make it right."""
        if has_unreadable_number(_answer_without_digits(stated)):
            return True
        in_digits = with_digits(text)
        if in_digits == text:
            return False
        answer = read_answer(statement(in_digits), self.decimal)
        return isinstance(answer, Quantity) and equality.matches_any(answer, expected)


def _texts(case: Case) -> list[str]:
    """The prediction and the references, without the words that only echo the question."""
    texts = [case.unescaped, *case.references]
    if any(map(_DOZEN.search, texts)) and _ASKS_FOR_DOZENS.search(question_of(case)):
        # The dozen is then the unit, and multiplies nothing.
        texts = [_DOZEN.sub("units", text) for text in texts]
    bounds = [bound for bound in _WORDED_BOUNDS if bound.search(texts[0])]
    if bounds and _ASKS_FOR_A_BOUND.search(question_of(case)):
        # "At least 5" answers "What is the least...?" with 5. A reference keeps an opposite bound.
        for bound in bounds:
            texts = [bound.sub("", text) for text in texts]
    if any(map(_BELOW_ZERO.search, texts)) and _ASKS_HOW_FAR_BELOW_ZERO.search(question_of(case)):
        texts = [_BELOW_ZERO.sub("", text) for text in texts]
    return texts


def _matches(
    found: Answer, stated: Statement, references: list[_Reference], equality: Equality
) -> bool:
    """Whether the answer equals a reference, and leaves out nothing else that it holds."""
    whole = []
    partial = []
    is_undecided = reading(stated).is_undecided
    for reference in references:
        # A formula takes in all of its numbers.
        is_formula = isinstance(reference.answer, Formula)
        if (is_formula and not is_undecided) or holds_details(stated, reference.stated, equality):
            whole.append(reference.answer)
        else:
            partial.append(reference.answer)
    if equality.matches_any(found, whole):
        return True
    if equality.matches_any(found, partial):
        if is_undecided:
            raise unclear_prediction(f"{shown(found)} matches, but may not be its answer.")
        message = (
            f"The reference holds more numbers or names than the {shown(found)} that matches. "
            "Put its answer after '####', give each value a row of its own, or use a judge."
        )
        raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)
    return False


def _check_bound_is_meant(text: str, answer: Answer, other: Answer, equality: Equality) -> None:
    """Leave the row unscored if the text's answer differs only by a bound that may be none."""
    if not isinstance(answer, Quantity):
        return
    for sign, wording, doubt in _DOUBTFUL_BOUNDS:
        is_doubtful = answer.bound == sign and wording.search(text)
        if is_doubtful and equality.matches_any(replace(answer, bound=None), [other]):
            message = f"{doubt} Ask for a single number."
            raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)


def _answer_without_digits(stated: Statement) -> str:
    """The part of the text that may give its answer in words, or else an empty text."""
    if not _DIGIT.search(stated.text):
        return without_text_commands(stated.marked or stated.text)
    marked = without_text_commands(stated.marked)
    # "The answer is the sum of the two" only leads to the digits that follow.
    if starts_with_number_word(marked) and not _DIGIT.search(marked):
        return marked
    return ""


def _repeats(stated: Statement, references: list[Statement]) -> bool:
    """True when the answer is a reference to the letter, whatever it means."""
    texts = [stated.text, stated.marked, stated.rest]
    if not stated.marked:
        texts.append(_LEADS_TO_RESULT.split(stated.text)[-1])
    spellings = {spelling(text) for text in texts} - {""}
    return any(
        spelling(reference.marked if reference.boxed else reference.text) in spellings
        and not stated.unit_after_box.differs_from(reference.unit_after_box)
        for reference in references
    )


def _reasoning(
    found: Answer | None, reference: _Reference, passed: bool, equality: Equality
) -> str:
    if found is None:
        return "The prediction holds no number."
    expected = reference.answer
    if not passed and len(contenders(reference.stated, equality.decimal)) > 1:
        return f"Found {shown(found)}, which is no value of {excerpt(reference.text)}."
    reasoning = f"Found {shown(found)}, expected {shown(expected)}."
    if passed:
        return reasoning
    if found.unit.differs_from(expected.unit):
        return (
            f"{reasoning} Their units differ: "
            f"found {found.unit.written!r}, expected {expected.unit.written!r}."
        )
    if (
        isinstance(found, Quantity)
        and isinstance(expected, Quantity)
        and are_opposed(found.direction, expected.direction)
    ):
        return (
            f"{reasoning} Their directions differ: "
            f"found {found.direction!r}, expected {expected.direction!r}."
        )
    if isinstance(found, Quantity) and isinstance(expected, Quantity):
        for side, value in (("prediction", found), ("reference", expected)):
            if value.change is Change.DOWN:
                return f"{reasoning} The {side} gives it as a decrease."
    return reasoning
