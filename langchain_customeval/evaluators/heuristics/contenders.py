"""Which of a text's several values is its answer, and which others may be."""

import re
from dataclasses import dataclass
from functools import lru_cache

from langchain_customeval.evaluators.heuristics.dates import YEAR
from langchain_customeval.evaluators.heuristics.look_alikes import without_numbering
from langchain_customeval.evaluators.heuristics.notation import without_text_commands
from langchain_customeval.evaluators.heuristics.quantity import Mention, Quantity, mentions
from langchain_customeval.evaluators.heuristics.stated import Statement
from langchain_customeval.evaluators.heuristics.working import (
    opens_with_working,
    results,
    shows_working,
    values_used,
    without_asides,
)
from langchain_customeval.failures import EvaluationError

_DIGIT = re.compile(r"\d")
_CONCLUSION = re.compile(r"(?i)(?:[,.;] |\n)(?:so(?! far)|therefore|thus|hence)\b")
_END_OF_SENTENCE = re.compile(r"[.!?] (?![a-z])|[\n。]")
# What may stand between a marker and a value that still follows it directly.
_DIRECT_LEAD = re.compile(
    r"(?i)(?:\W|_|(?:about|approx(?:imately)?|around|roughly|nearly|exactly|just|only|still"
    r"|a total of|an?|USD|EUR|GBP)\b)*+"
)
_NAME = re.compile(r"(?!(?i:with|for|if|when|at|given|using|since)\b)[^=\d,]{1,30}=(?=[^=]*+\Z)")
_LEADS_TO_DATE = re.compile(r"(?i)(?:\b(?:in|for|of|during|since|by|year|FY) |\()\Z")
_LEADS_TO_DURATION = re.compile(r"(?i)\b(?:in|after|over|for|during|within) (?:the |those )?\Z")
_LEADS_TO_PREMISE = re.compile(r"(?i)\b(?:at|after|since|from|given|using) \Z")
_DURATION = re.compile(r"[ -](?:second|minute|hour|day|night|week|month|year)s?\b")
_LEAD_CHARS = 16


@dataclass(frozen=True)
class Reading:
    """What a text says about which value is its answer.

    Attributes:
        answer: The value that something other than its position singles out.
        contenders: The values that may be the answer, or that may be meant in its place.
        is_undecided: Whether position is no guide either, so that no one value can pass.
    """

    answer: Mention | None = None
    contenders: tuple[Mention, ...] = ()
    is_undecided: bool = False


def marks_a_number(stated: Statement) -> bool:
    return _DIGIT.search(stated.marked) is not None


def passage(stated: Statement) -> str:
    """The part of the text from which the value is read."""
    return without_text_commands(stated.marked if marks_a_number(stated) else stated.text)


@lru_cache(maxsize=64)  # Several checks of one row ask, and long working is slow to read.
def reading(stated: Statement) -> Reading:
    """Weigh the values of the marked sentence, or of the one that closes the working."""
    if stated.boxed:
        return Reading()
    text = without_numbering(passage(stated))
    values = mentions(text)
    if not values:
        return Reading()
    if marks_a_number(stated):
        return _read_marked(stated, text, values)
    if not shows_working(text):
        return Reading(contenders=tuple(_from_conclusion(text, values)))
    return _read_closing(text, values, _start_of_sentence(text, values[-1]))


def contenders(stated: Statement, decimal: str) -> list[Quantity]:
    """The values that may be the answer, in order."""
    return [quantity for value in reading(stated).contenders if (quantity := _read(value, decimal))]


def is_point_in_time(value: Quantity) -> bool:
    return bool(value.date or (YEAR.fullmatch(value.text) and not value.unit))


def _read_marked(stated: Statement, text: str, values: list[Mention]) -> Reading:
    first = values[0]
    if first.bound == "≠":
        return Reading(contenders=tuple(mentions(without_text_commands(stated.rest))))
    if len(mentions(without_asides(text))) == 1:
        return Reading()
    in_bold = {_identity(value) for span in stated.bold for value in mentions(span)}
    bold = [value for value in values if _identity(value) in in_bold] if len(in_bold) == 1 else []
    if _follows_marker(text, first):
        if bold and bold[0] is not first:  # "Answer: 3 shirts cost **$45**"
            return Reading(contenders=(first, bold[0]), is_undecided=True)
        return Reading(first)
    if bold:
        return Reading(bold[0])
    before = without_text_commands(stated.text.removesuffix(stated.rest))
    whole = f"{before}\n{text}"
    return _read_closing(whole, mentions(whole), len(before))


def _follows_marker(text: str, value: Mention) -> bool:
    name = _NAME.match(text)
    is_direct = _DIRECT_LEAD.fullmatch(text, name.end() if name else 0, value.start)
    return bool(is_direct) and not opens_with_working(text)


def _read_closing(text: str, values: list[Mention], start: int) -> Reading:
    """Read the last sentence with values, which begins at `start`, in the light of the working."""
    calculated = results(text, values, start)
    if calculated:
        start = max(start, calculated[-1].start)
    closing = _from_conclusion(text, [value for value in values if value.start >= start])
    if len({_identity(value) for value in closing}) < 2:
        # "That is the total for 4 weeks" may only describe the result.
        is_remark = bool(closing) and _tells_when(text, closing[0])
        answer = closing[0] if closing and not _gives_a_date(text, closing[0]) else None
        return Reading(answer, tuple(calculated[-1:]) if is_remark else ())
    undecided = Reading(contenders=tuple(closing), is_undecided=True)
    if not calculated:
        return undecided
    result = _identity(calculated[-1])
    repeated = [value for value in closing if _identity(value) == result]
    repeated = [value for value in repeated if not _follows(_LEADS_TO_PREMISE, text, value)]
    # What the working starts from is no answer, but an earlier result may be.
    settled = {_identity(value) for value in values_used(text[:start])}
    settled -= {_identity(value) for value in calculated}
    settled.add(result)
    others = [value for value in closing if _identity(value) not in settled]
    # In "20 * 3 = 60. At $60 a week she saves $240", the last step is not written out.
    if repeated and all(_tells_when(text, value) for value in others):
        return Reading(repeated[0], tuple(others))
    return undecided


def _start_of_sentence(text: str, value: Mention) -> int:
    return max((end.end() for end in _END_OF_SENTENCE.finditer(text, 0, value.start)), default=0)


def _identity(value: Mention) -> object:
    """Equal for two spellings of one value, and for the day and the year of one date."""
    quantity = _read(value, ".")
    if quantity is None:
        return value.text
    if quantity.date:
        return quantity.date.written
    return quantity.shape, tuple(number.share for number in quantity.numbers)


def _tells_when(text: str, value: Mention) -> bool:
    """True for "in 2023" and "after 2 days"."""
    if _follows(_LEADS_TO_DURATION, text, value) and _DURATION.match(text, value.end):
        return True
    return _gives_a_date(text, value)


def _follows(lead: re.Pattern[str], text: str, value: Mention) -> bool:
    return lead.search(text, max(0, value.start - _LEAD_CHARS), value.start) is not None


def _gives_a_date(text: str, value: Mention) -> bool:
    quantity = _read(value, ".")
    if quantity is None or not is_point_in_time(quantity):
        return False
    return bool(quantity.date) or _follows(_LEADS_TO_DATE, text, value)


def _from_conclusion(text: str, values: list[Mention]) -> list[Mention]:
    """In "She has 3 and buys 2, so she has 5", the 3 is no answer."""
    if not values:
        return []
    conclusions = list(_CONCLUSION.finditer(text, 0, values[-1].start))
    if not conclusions or _gives_a_date(text, values[-1]):
        return values
    return [value for value in values if value.start >= conclusions[-1].end()]


def _read(value: Mention, decimal: str) -> Quantity | None:
    try:
        return value.read(decimal)
    except EvaluationError:
        return None  # Only the value that is taken for the answer has to be readable.
