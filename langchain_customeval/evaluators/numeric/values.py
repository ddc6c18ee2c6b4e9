"""The numbers and formulas of one sentence, and what stands around each."""

import re
from dataclasses import dataclass
from functools import cached_property

from langchain_customeval.evaluators.numeric.notation import FORMULA, is_formula, result_of
from langchain_customeval.evaluators.numeric.units import Unit, unit_around
from langchain_customeval.text.numbers import Number, as_number, numbers_in

MONTH = (
    r"\b(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_NEARBY_CHARS = 40
_END_OF_CLAUSE = re.compile(r"[,;:] | (?:and|or|so|because|since|after|for|when) |\((?=\w+ ?=)")
_IN_NAME = re.compile(
    r"(?<=[A-Za-z_])(?<!\d[xh])(?<!\dlb)\d"  # "FY2020", but not "6x7" or "2h30"
    r"|(?<=[A-Z]{2}-)\d"  # "COVID-19"
    r"|(?:(?<=m\^)|(?<=m\^\{)|(?<=ft\^))\d"  # "cm^2"
    r"|\d++(?:-[A-Z]\b|[A-Z]'s\b)"  # "10-K" and "3M's"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_HINTS = {
    **dict.fromkeys(("no", "none", "nothing", "neither"), 0),
    **{word: place for place, word in enumerate(_ORDINALS.split(), start=1)},
    "once": 1,
    "twice": 2,
    "both": 2,
}
_HINT = re.compile(rf"(?i)\b(?:{'|'.join(_HINTS)})\b", re.ASCII)

# None of what follows is interpreted. It only shows that a number is not the whole of a value.
_BOUND_BEFORE = re.compile(
    r"(?i)(?:(?:\bnot?|n't|\bequal to or) )?(?:"
    r"[<>≤≥≠±]|[<>!]=|\+/-"
    r"|[—负負(]|\b(?:minus|negative)"  # what may be a sign
    r"|[\w)] ?[+*×÷·^/]"  # an operator
    r"|(?:n't|\b(?:can)?not)(?: be| quite| equal(?: to)?)?"
    r"|\b(?:\w+ than(?: or equal to)?|least|most|(?<!adds )up to|over|under|above|below)"
    r"|\b(?:exceed\w*|surpass\w*|(?:excess|upwards) of|(?:a |\A)m(?:in|ax)(?:imum|\.)(?: of)?)"
    r") ?\Z"
)
_BOUND_BEFORE_TIME = re.compile(r"(?i)(?:\b(?:not|or) )?\b(?:before|after|prior to) (?:[a-z]+ )?\Z")
_BOUND_AFTER = re.compile(
    r"(?i)\+|'?s\b|[x×](?!\w)"  # "10+", "1990s" and "2.5x"
    r"| ?[*×÷·^/] ?\("
    r"| is (?:wrong|incorrect|not)\b"
    # After a unit of up to two words: "20 degrees below", "10 days or more".
    r"|(?: ?°?[a-z]{0,20}){0,2}?,? (?:below (?![1-9])|(?:minimum|maximum|at least|at most)\b(?! \w)"
    r"|(?:or|and) (?:more|less|fewer|greater|higher|lower|over|under|above|older|younger)\b)"
)
_OPERATOR = r"(?:[+*×÷·^/]|(?<= )(?:[-x]|times|plus|minus|to the power of)(?= ))"
_VARIABLE = r"(?<![A-Za-z'])[b-z](?![A-Za-z'])"
_JOINED_BEFORE = re.compile(
    rf"(?:(?:[\d}}%]|{_VARIABLE})\)* ?{_OPERATOR} ?\(*"  # the 3 of "2 + 3"
    r"|\\[A-Za-z]+ ?[{(/]?|\}\{"  # an argument in LaTeX
    r"|\b(?:sqrt|log|sin|cos|tan)\(|root of )\Z"
)
_JOINED_AFTER = re.compile(
    rf"\)* ?{_OPERATOR} ?\(*(?:\$?\d|\\|(?<!/){_VARIABLE})"  # the 2 of "2 + 3"
    r"| ?\\[A-Za-z]| ?pi\b|\(\d| squared| cubed"
    r"|'\d|-\d\d?-\d"  # feet and inches, and a date in digits
    r"|(?: [a-z]+){0,2}[ -](?:out[ -])?of[ -](?:every |the )?\d"  # "3 out of 4"
    r"|[ -](?:in|over)[ -](?:every )?(?!(?:19|20)\d\d\b)\d++(?! (?!chance)[a-z])"  # "1 in 4"
)
# A unit and then another number, as in "2 hours 30 minutes".
_NEXT_PART = re.compile(
    r"(?! (?:in|for|on|at|after|over) ) ?[A-Za-z]{0,12}\.?,? ?(?:and )?"
    r"(?:\d[\d.]*|[a-z-]+(?= cents))"
)


@dataclass(frozen=True)
class Value:
    """A number or a formula, by its place in a sentence.

    Attributes:
        number: None for a formula.
    """

    sentence: str
    start: int
    end: int
    number: Number | None = None

    @property
    def text(self) -> str:
        return self.sentence[self.start : self.end]

    @property
    def before(self) -> str:
        return self.sentence[max(0, self.start - _NEARBY_CHARS) : self.start].removesuffix(r"\(")

    @property
    def after(self) -> str:
        return self.sentence[self.end : self.end + _NEARBY_CHARS].removeprefix(r"\)")

    @property
    def scale(self) -> int:
        return self.number.scale if self.number else 1

    @property
    def is_year(self) -> bool:
        return bool(re.fullmatch(r"(?:19|20)\d\d", self.text)) and not self.unit.is_known

    @cached_property
    def unit(self) -> Unit:
        if self.number is None:
            return unit_around("", self.after)
        symbol = "%" if self.number.is_percent else self.number.currency
        return unit_around(self.before, self.after, symbol)

    @cached_property
    def bounds(self) -> tuple[str, ...]:
        """What makes it something other than itself, such as "at least", "not" or "or more"."""
        found = [_BOUND_BEFORE.search(self.before), _BOUND_AFTER.match(self.after)]
        is_time = ":" in self.text or self.unit.measure in ("am", "pm")
        if is_time or self.is_year or re.search(MONTH, self.before + self.after):
            found.append(_BOUND_BEFORE_TIME.search(self.before))
        return tuple(bound[0].strip().lower() for bound in found if bound)

    @cached_property
    def is_a_part(self) -> bool:
        """Whether it is only a part of a formula, of a share, or of "2 hours 30 minutes"."""
        if _JOINED_BEFORE.search(self.before) or _JOINED_AFTER.match(self.after):
            return True
        part = _NEXT_PART.match(self.after) if self.unit.is_known else None
        unit = unit_around("", self.after[part.end() :]) if part else self.unit
        return unit.is_known and unit != self.unit


def values_in(sentence: str) -> list[Value]:
    """The formulas and numbers of a plain sentence, without the working that leads to an "="."""
    sentence = sentence.replace("**", "").strip().rstrip(". ")
    result = result_of(sentence)
    if not FORMULA.search(sentence) and is_formula(sentence) and is_formula(result):
        return [Value(sentence, len(sentence) - len(result), len(sentence))]
    values = [
        Value(sentence, formula.end(1) - len(result_of(formula[1])), formula.end(1))
        for formula in FORMULA.finditer(sentence)
    ]
    outside = _without_working(FORMULA.sub(lambda formula: " " * len(formula[0]), sentence))
    for number in numbers_in(outside):
        if not _IN_NAME.match(outside, number.start):
            values.append(Value(sentence, number.start, number.end, number))
    return sorted(values, key=lambda value: value.start)


def hints_in(sentence: str) -> list[Value]:
    """The words that may stand for a number, such as "none", "both" and "third"."""
    return [
        Value(sentence, word.start(), word.end(), as_number(str(_HINTS[word[0].lower()])))
        for word in _HINT.finditer(sentence)
    ]


def _without_working(sentence: str) -> str:
    """Blank what stands before the last "=" of each clause."""
    if "=" not in sentence:
        return sentence
    clauses = []
    start = 0
    for end in [*(found.start() for found in _END_OF_CLAUSE.finditer(sentence)), len(sentence)]:
        working, equals, result = sentence[start:end].rpartition("=")
        clauses.append(" " * len(working) + equals + result)
        start = end
    return "".join(clauses)
