"""Whole numbers that are written in English words."""

import re

_ONES = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = [
    "ten", "eleven", "twelve", "thirteen", "fourteen",
    "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {
    **dict(zip(["zero", *_ONES, *_TEENS], range(20), strict=True)),
    **dict(zip(_TENS, range(20, 100, 10), strict=True)),
    "a": 1,
}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_ONE = f"(?:{'|'.join(_ONES)})"
_SCALE = f"(?:{'|'.join(_SCALES)})"
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -]{_ONE}\b)?|{'|'.join(_TEENS)}|{_ONE})\b"
_GROUP = (
    rf"(?:(?:{_BELOW_100}|a) hundred\b(?: (?:and )?{_BELOW_100})?|{_BELOW_100}"
    rf"|a(?= (?:{_SCALE}|dozen)\b))"
)
_NUMBER = re.compile(
    rf"(?<!\bno )\b(?:zero\b|{_GROUP}(?: {_SCALE},? (?:and )?{_GROUP}){{0,4}}(?: {_SCALE}\b)?)",
    re.IGNORECASE,
)
_FRACTION = re.compile(
    r"\b(?:(?<!and a )half|halves|(?:third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th)s?"
    r"|(?:hundred|thousand)ths?)\b",
    re.IGNORECASE,
)
# What makes the number before it a part of something else: "two point five", "twenty-first".
_CONTINUATION = re.compile(
    rf"[ -](?:point |oh |first\b|{_BELOW_100}|hundred\b|{_SCALE}\b)|-second\b", re.IGNORECASE
)
_LARGE = rf"(?:hundred|{_SCALE})\b"
_PART = r"(?:half|(?:third|(?:four|fif|six|seven|eigh|nin|ten)th)s?)\b"
NUMBER_IN_WORDS = (
    rf"\b(?:{_BELOW_100}|zero\b|{_LARGE})(?:[ -](?:{_LARGE}|dozen\b)"
    # After "hundred" and its like. "One hundred and two hundred" are two numbers.
    rf"|(?<=dred|sand|lion)(?: and(?! {_BELOW_100} {_LARGE}))?[ -]{_BELOW_100}"
    rf"| point(?: (?:{_ONE}|zero)\b)++| and a half\b|[ -]{_PART}(?!-)|-(?:quarters?|first)\b)*+"
)
"""The pattern of all the words of one number, even of one that `with_digits` cannot read."""
_LONE_ONE = re.compile(r"one", re.IGNORECASE)
_MOST_WORDS = 10
_MOST_WORDS_WITH_ONE = 2


def with_digits(text: str) -> str:
    """Write each whole number in digits.

    >>> with_digits("Two hundred and forty-one, not a thousand")
    '241, not 1000'
    """
    return _NUMBER.sub(lambda number: str(_value(number[0])), text)


def _value(number: str) -> int:
    total = 0
    group = 0
    for word in re.findall("[a-z]+", number.lower()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total += group * _SCALES[word]
            group = 0
        else:
            group += _VALUES.get(word, 0)  # "and" adds nothing
    return total + group


def starts_with_number_word(text: str) -> bool:
    return _NUMBER.match(text.lstrip(" *_\"'")) is not None


def is_short_answer_in_words(text: str) -> bool:
    """Whether a number word in the text can be taken for its answer, and not for plain prose."""
    words = len(text.split())
    if words > _MOST_WORDS:
        return False
    numbers = _NUMBER.findall(text)
    if any(map(_LONE_ONE.fullmatch, numbers)):  # as often a pronoun: "this one"
        return words <= _MOST_WORDS_WITH_ONE and starts_with_number_word(text)
    return bool(numbers)


def has_unreadable_number(text: str) -> bool:
    """True if the text ends on a fraction, decimal, ordinal or year in words: "two thirds"."""
    text = " ".join(text.split()[-_MOST_WORDS:])
    if _FRACTION.search(text):
        return True
    return any(_CONTINUATION.match(text, number.end()) for number in _NUMBER.finditer(text))
