"""Reading a stated answer whole, as a quantity or else as a formula."""

import re
from dataclasses import dataclass, replace

import regex

from langchain_customeval.evaluators.heuristics.contenders import reading
from langchain_customeval.evaluators.heuristics.notation import (
    FUNCTION,
    without_delimiters,
    without_text_commands,
)
from langchain_customeval.evaluators.heuristics.quantity import Mention, Quantity, mentions
from langchain_customeval.evaluators.heuristics.stated import Statement
from langchain_customeval.evaluators.heuristics.units import NO_UNIT, Unit, unit_after

# A letter alone, unless it is the word "a" or "I".
_VARIABLE = r"(?<![A-Za-z'’])(?![aAI] [A-Za-z]{2})[A-Za-z](?![A-Za-z'’])"
_OPERATOR = r"(?:[-+*/×÷·<>≤≥]|(?<= )x(?= ))"
_FUNCTION_NAME = rf"(?<![A-Za-z]){FUNCTION}(?![A-Za-z])"
# What, beside a number, makes it one part of a formula.
_JOINED_BEFORE = regex.compile(
    # A power, an index, a command or a function; an operator; an earlier item of a tuple.
    rf"(?r)(?:(?:\^|\b[A-Za-z]_|\\[A-Za-z]+|{_FUNCTION_NAME}) ?[({{\[]?|[}}\]]\{{"
    rf"|(?:[\d)}}]|\\[A-Za-z]+|{_VARIABLE}) ?{_OPERATOR} ?\(?|[(\[{{]-?[\d./]+, ?)"
)
_JOINED_AFTER = re.compile(
    # A power, a factorial, a command or a bracket; a variable or a tuple's end; an operator.
    rf"\^|!(?= ?[-+*/=])| ?\\(?![nt]\b)[A-Za-z]| ?{_FUNCTION_NAME}|\([\da-z]{{1,3}} ?[-+)]"
    rf"|[abinxyz](?![A-Za-z]| [A-Za-z]{{2}})|[a-z] ?[-+^] ?\d|, ?-?[\d./]++[)\]]"
    rf"|(?!/[hsmgLl]\b|-[A-Za-z]) ?{_OPERATOR} ?(?:[\d(\\]|{_VARIABLE})"
)
_FORMULA_PIECE = (
    rf"\\[A-Za-z]+|\\[{{}}]|{_FUNCTION_NAME}|{_VARIABLE}|\.(?=\d)|,(?=\S| [^ ]{{1,20}}[)\]])"
    r"|(?<=[(\[][^ ]{1,20}),"
    r"|[-+*/^_(){}\[\]!|<>×÷·≤≥± \d]"
)
_FORMULA_BEFORE = regex.compile(rf"(?r)(?:{_FORMULA_PIECE})*")
_FORMULA_AFTER = regex.compile(rf"(?:{_FORMULA_PIECE})*")
_DELIMITED = re.compile(
    r"\$\$[^$]++\$\$|\\\((?:(?!\\[()]).)++\\\)|(?<!\\)\\\[(?:(?!\\[\[\]]).)++\\\]"
    # Pandoc's rule, under which "$5 and $6" is money.
    r"|\$(?! )[^$\n]++(?<! )\$(?!\d)",
    re.DOTALL,
)
_NOT_PROSE = re.compile(
    rf"\\(?:begin|end|operatorname)\{{\w*+\*?\}}|\\[A-Za-z]++|{_FUNCTION_NAME}|\b(?:or|and)\b"
)
_PROSE = re.compile(r"[A-Za-z]{3}|(?<!\S)[A-Za-z]{2}(?![\w^(])|[^\W\d\x00-\u03ff]|\"")
_SIGN_OF_MATHS = re.compile(r"\d|\\[A-Za-z]|[-+^=/]")
_LIST_OR_LABEL = re.compile(r"[#;]|\d\. |\A[-*] |\A[A-Za-z]\d?: ")
_LOOKS_LIKE_UNIT = re.compile(
    r"(?: ?[¢¥₹₩₽×]|[°$€£]| ?°? ?[CF]| ?° ?[NSEW]|[mgshL]"
    r"|(?: [A-Z]| ?[^\W\d]{2,}| [mgsl])(?:[ /·][^\W\d]+|\^\{?-?\d\}?)*)?"
)
_AREA_OR_VOLUME = re.compile(r" ?[a-z]{1,2}[23]")
# Two letters that are no common unit, as in "2ab".
_PRODUCT = re.compile(
    r" ?+(?!(?:[kmc][gmlL]|ft|lb|oz|mi|hr|yd|in|ms|st|nd|rd|th)\b)[a-z]{2}(?:\^.+)?"
)
_TEXT_UNIT = re.compile(r"(?<=[\w})]) ?\\(?:text|mbox) ?\{[ A-Za-z./]++\}(?:\^\{?\d\}?)?\Z")
_REMARK = re.compile(r"(?<=[\d%]) \([^()]*+\)\Z")
_NAME_OF_RESULT = re.compile(r"[A-Za-z\\ ]++(?:_\{?\w++\}?)?'*+(?:\([^()]*+\))? ?")
_UNKNOWN = re.compile(r"(?<![A-Za-z\\])(?!x ?\d)[A-Za-z](?![A-Za-z])")


@dataclass(frozen=True)
class Formula:
    """An answer that only algebra can compare."""

    text: str
    unit: Unit = NO_UNIT


Answer = Quantity | Formula


def read_answer(stated: Statement, decimal: str) -> Answer | None:
    """The value that the text singles out, or else the first marked one, or else the last."""
    answer = _read_by_position(stated, decimal)
    if not isinstance(answer, Quantity):
        return answer
    value = reading(stated).answer
    if value is None:
        return answer
    text = value.numbers[0].string
    for formula in _delimited_formulas(text):
        if formula.start() <= value.start < formula.end():
            return _read_delimited(formula, decimal)
    singled_out = _read_mention(text, value, decimal)
    # A number that is only a part of a formula is not what the evidence was about.
    return singled_out if isinstance(singled_out, Quantity) else answer


def _read_by_position(stated: Statement, decimal: str) -> Answer | None:
    if stated.boxed and stated.marked.strip():
        return _with_unit(_read_box(stated.marked, decimal), stated.unit_after_box)
    marked = _REMARK.sub("", _without_final_punctuation(stated.marked))
    if _is_formula(marked):
        return _read_formula(marked, decimal)
    # In "the answer is 6 boxes * 7 = 42" the answer is the result.
    if answer := _read_first_value(marked, marked.rfind("=") + 1, decimal):
        return answer
    text = _without_final_punctuation(stated.text)
    if _is_formula(text) and ("\n" not in text or "\\begin" in text):
        return _read_formula(text, decimal)
    return _read_last_value(text, decimal)


def _with_unit(answer: Answer | None, unit: Unit) -> Answer | None:
    """Give the answer a unit that is written outside it, unless it has its own."""
    if answer is None or answer.unit:
        return answer
    return replace(answer, unit=unit)


def _read_box(text: str, decimal: str) -> Answer | None:
    """A box is one formula, unless it holds a sentence about a single value."""
    answer = _read_formula(text, decimal)
    if isinstance(answer, Formula) and not _is_formula(text) and len(mentions(text)) == 1:
        return _read_last_value(text, decimal)
    return answer


def _without_final_punctuation(text: str) -> str:
    """Outside a formula, "42!" is no factorial."""
    return re.sub(r"\A([-$\d.,]+)!\Z", r"\1", text.strip().rstrip(". "))


def _is_formula(text: str) -> bool:
    """True for mathematics with no sentence around it."""
    text = _TEXT_UNIT.sub("", without_delimiters(text))
    if not _SIGN_OF_MATHS.search(text) or _LIST_OR_LABEL.search(text):
        return False
    return not _PROSE.search(_NOT_PROSE.sub("+", text))


def _read_formula(text: str, decimal: str) -> Answer | None:
    """Read mathematics without prose: as a quantity if it is only that, and else as a formula."""
    text = _result(text)
    formula = without_delimiters(text)
    is_money = text.count("$") == 1
    plain = without_text_commands(text if is_money else formula)
    if is_money:
        plain = plain.strip().removesuffix(".")
    plain = plain.strip(" *_").removeprefix("~")
    plain = re.sub(r"\A- ", "-", plain)
    values = mentions(plain)
    is_one_value = len(values) == 1 and plain[: values[0].start] in ("", "+")
    suffix = plain[values[0].end :] if values else ""
    # "$18/h" divides by no variable.
    is_rate = is_money and re.fullmatch("/[a-z]+", suffix) and unit_after(suffix).per
    if is_one_value and (is_rate or _is_unit(suffix, formula)):
        quantity = values[0].read(decimal)
        if quantity is not None:
            return quantity
    if not _SIGN_OF_MATHS.search(plain):
        return None
    if unit := _TEXT_UNIT.search(formula):
        return Formula(formula[: unit.start()], unit_after(without_text_commands(unit[0])))
    return Formula(formula)


def _is_unit(suffix: str, formula: str) -> bool:
    """Whether what follows a number is its unit or nothing, and no further mathematics."""
    if _AREA_OR_VOLUME.fullmatch(suffix) and unit_after(suffix):  # "25 cm2"
        return True
    # Only \text{} tells the unit in "2\text{ab}" from the product "2ab".
    if _PRODUCT.fullmatch(suffix) and formula.endswith(suffix):
        return False
    return bool(_LOOKS_LIKE_UNIT.fullmatch(suffix)) and not re.search(_FUNCTION_NAME, suffix)


def _result(text: str) -> str:
    """The right side of `x = 5` or `6 * 7 = 42`. Any other equation is itself the answer."""
    first, *others = without_delimiters(text).split("=")
    if not others or re.search(r"[,;&]\D|\b(?:or|and)\b", "=".join(others[:-1])):
        return text
    first = without_text_commands(first)
    if _NAME_OF_RESULT.fullmatch(first) or not _UNKNOWN.search(first):
        return text.rpartition("=")[2]
    return text


def _read_first_value(text: str, start: int, decimal: str) -> Answer | None:
    """The first value or delimited formula of a sentence, from `start` on."""
    start = len(without_text_commands(text[:start]))
    text = without_text_commands(text)
    values = [value for value in mentions(text) if value.end > start]
    formulas = [formula for formula in _delimited_formulas(text) if formula.end() > start]
    if formulas and (not values or formulas[0].start() <= values[0].start):
        return _read_delimited(formulas[0], decimal)
    return _read_mention(text, values[0], decimal) if values else None


def _read_last_value(text: str, decimal: str) -> Answer | None:
    text = without_text_commands(text)
    values = mentions(text)
    formulas = _delimited_formulas(text)
    if formulas and (not values or formulas[-1].end() >= values[-1].end):
        return _read_delimited(formulas[-1], decimal)
    return _read_mention(text, values[-1], decimal) if values else None


def _delimited_formulas(text: str) -> list[re.Match[str]]:
    return [found for found in _DELIMITED.finditer(text) if _is_formula(found[0])]


def _read_delimited(formula: re.Match[str], decimal: str) -> Answer | None:
    return _with_unit(_read_formula(formula[0], decimal), unit_after(formula.string, formula.end()))


def _read_mention(text: str, value: Mention, decimal: str) -> Answer | None:
    """The value, or the whole formula where the value is only a part of one."""
    is_in_formula = (
        _JOINED_BEFORE.match(text, 0, value.start)
        or _JOINED_AFTER.match(text, value.end)
        or (value.bound and re.search(_VARIABLE + r" ?\Z", text[: value.start]))
    )
    if not is_in_formula:
        return value.read(decimal)
    before = _FORMULA_BEFORE.match(text, 0, value.start)
    after = _FORMULA_AFTER.match(text, value.end)
    start = before.start() if before else value.start
    end = after.end() if after else value.end
    return Formula(text[start:end].strip(" !"), unit_after(text, end))
