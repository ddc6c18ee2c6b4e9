"""A label as people type it."""

import math
import re
import unicodedata
from typing import Any

from langchain_customeval.core.label import YES_OR_NO, LabelScale
from langchain_customeval.failures import InputError

# With a decimal point, or a decimal comma that cannot be a separator of thousands.
_NUMBER = re.compile(r"-?(\d+(\.\d*|,\d{1,2})?|\.\d+)(e[-+]?\d+)?")
_YES_OR_NO = {
    **dict.fromkeys(("true", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "no", "n"), 0.0),
    **dict.fromkeys(("", "n/a", "na", "nan", "none", "null", "-", "?")),
}
_PASSES = {
    **dict.fromkeys(("pass", "passed", "correct", "good", "right"), True),
    **dict.fromkeys(("fail", "failed", "incorrect", "bad", "wrong"), False),
}


def read_label(value: Any, higher_is_better: bool | None = True) -> float | str | None:
    """A number, a category, or None for no label.

    Yes and no, as people type them, are 1 and 0. A pass is 1, or 0 where lower is better.
    """
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).strip().lower()
        if _NUMBER.fullmatch(text):
            return float(text.replace(",", "."))
        if text in _PASSES:
            passing_score = 0.0 if higher_is_better is False else 1.0
            return passing_score if _PASSES[text] else 1 - passing_score
        return _YES_OR_NO.get(text, text)
    try:
        return None if value is None or math.isnan(value) else float(value)
    except TypeError:  # no number, such as pandas' mark for a missing value
        return None if str(value) == "<NA>" else str(value)


def read_answer(answer: object, scale: LabelScale, higher_is_better: bool | None = True) -> float:
    """The value of a label that is written as `LabelScale.name_of` writes it."""
    value = scale.value_named(str(answer))
    if value is not None:
        return value
    number = read_label(answer, higher_is_better)
    if isinstance(number, float) and (scale.takes(YES_OR_NO, number) or not is_a_word(answer)):
        value = scale.value_of(number)
    if value is None or not scale.holds(value):
        raise InputError(f"The label {answer!r:.60} is not on the scale of {scale.wording}.")
    return value


def is_a_word(value: object) -> bool:
    """Whether this label says yes, no, pass or fail, and so is not a grade."""
    text = str(value).strip().lower()
    return text in _PASSES or _YES_OR_NO.get(text) is not None
