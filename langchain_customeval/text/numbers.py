"""The one grammar of a written number: where it starts and ends, and what it is worth."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

MOST_DIGITS = 300
CURRENCIES = "$€£¥₹"
_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {
    **dict(zip(_BELOW_TWENTY.split(), range(20), strict=True)),
    **dict(zip(_TENS.split(), range(20, 100, 10), strict=True)),
}
SCALE_WORDS = {
    "dozen": 12,
    "hundred": 10**2,
    "thousand": 10**3,
    "lakh": 10**5,
    "million": 10**6,
    "crore": 10**7,
    "billion": 10**9,
    "trillion": 10**12,
    "quadrillion": 10**15,
    "百": 10**2,
    "千": 10**3,
    **dict.fromkeys("万萬", 10**4),
    **dict.fromkeys("亿億", 10**8),
}
_SCALE_LETTERS = {"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}
_SCALE = "|".join(SCALE_WORDS)

# A hyphen after a word or a digit joins, as in "COVID-19" and "1990-1995".
_MINUS = r"(?<![A-Za-zÀ-ÿА-я\d)%-])-"
_CURRENCY = f"[{CURRENCIES}]"
SIGN = rf"{_MINUS}(?={_CURRENCY}?\.?\d)"
"""The pattern of a number's minus sign."""
DIGITS = (
    # In groups: 1 500 and 1'500; 1,500, India's 1,00,000 and LaTeX's 1{,}500.
    r"(?:\d{1,3}(?:[ ']\d{3}){1,20}(?!\d)"
    r"|\d{1,3}(?:(?:\{,\}|,\\! ?|\\,|,)\d{2,3}){1,20}(?<=\d{3})(?!\d)"
    # With a decimal comma, or plain.
    r"|(?<![\d,])\d++(?:,|\{[,.]\})\d++(?!,\d)|\d++|(?<![\w.])\.\d++)"
    # Decimals, or the further parts of a time or a version.
    r"(?:[.:]\d++)*+(?:(?<=\.\d{3}),\d++)?"
)
"""The pattern of a number's digits, with the marks between them."""
_DENOMINATOR = r"\d++(?![/.,]\d)"
_IN_DIGITS = (
    # After a slash comes the next part of a date, so "1/5/2024" has no fraction.
    r"(?P<in_date>(?<=\d/))?+"
    rf"(?:(?P<whole>\d{{1,9}}) (?=\d{{1,9}}/{_DENOMINATOR}))?(?P<digits>{DIGITS})"
    r"(?:[eE](?P<exponent>[-+]?\d++)"
    r"|(?P<times_ten> ?[x×*·] ?10)?\^(?P<power>[-+]?\d++(?!\.\d)|[{(][-+]?\d++[})])"
    rf"|(?(in_date)(?!)|[/\u2044](?P<denominator>{_DENOMINATOR})))?"
)
_IN_LATEX = (
    r"(?:(?P<latex_whole>\d{1,9}) ?)?"
    r"\\[dtc]?frac ?(?P<top>\{-?\d++\}|\d) ?(?P<bottom>\{-?\d++\}|\d)"
)
_WORD = rf"(?:{'|'.join(NUMBER_WORDS)})\b"
_PART = r"(?:half|(?:third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th)s?)\b"
_IN_WORDS = (
    rf"\b(?P<words>(?i:(?:{_WORD}|half\b|a(?= (?:{_SCALE})\b| {_PART} of\b))"
    rf"(?:(?: a)?[ -](?:{_SCALE})\b|(?:(?<=ty)|(?<=teen))[ -]{_WORD}"
    # "One hundred and two hundred" are two numbers.
    rf"|(?<=dred|sand|lion)(?: and(?! {_WORD} hundred))?[ -]{_WORD}"
    rf"| point(?: {_WORD})++| and a half\b|[ -]{_PART}(?!-)|-(?:first|second)\b)*+))"
)
_SCALED = (
    rf"(?P<scale>(?:[ -]?(?i:{_SCALE})s?(?![A-Za-z])){{1,3}}"
    # Only beside money is "5m" not five metres.
    r"|(?(currency) ?(?i:mm|[mbt]n?|k)|(?:[kKMB]| ?bn))(?![A-Za-z\d]))"
)
_START = rf"(?P<sign>{_MINUS})?(?P<currency>{_CURRENCY} ?)?(?P<late_sign>(?<={_CURRENCY})-)?"
_END = r"(?P<percent> ?(?:%|per ?cent\b))?"
_NUMBER = re.compile(rf"{_START}(?P<body>(?:{_IN_LATEX}|{_IN_DIGITS}|{_IN_WORDS}){_SCALED}?){_END}")
_NUMERAL = re.compile(DIGITS)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_ZERO_DECIMALS = re.compile(r"\.0++")
_HOLDS_A_PART = re.compile(rf"(?i)\d|\b(?:{_WORD}|{_PART}|{_SCALE}|[ex]\b)")


@dataclass(frozen=True)
class Number:
    """A number in a text, with its sign, currency, scale and percent sign.

    >>> [(number.text, number.value()) for number in numbers_in("-$1.5k, or twenty-five")]
    [('-$1.5k', Fraction(-1500, 1)), ('twenty-five', Fraction(25, 1))]
    """

    _parts: re.Match[str]

    @property
    def text(self) -> str:
        return self._parts[0]

    @property
    def start(self) -> int:
        return self._parts.start()

    @property
    def end(self) -> int:
        return self._parts.end()

    @property
    def currency(self) -> str:
        return (self._parts["currency"] or "").strip()

    @property
    def is_percent(self) -> bool:
        return self._parts["percent"] is not None

    @property
    def is_in_words(self) -> bool:
        return self._parts["words"] is not None

    @property
    def scale(self) -> int:
        """What its last word or letter multiplies it by: a million for "$5M"."""
        written = self._parts["scale"] or (self._parts["words"] or "").rpartition(" ")[2]
        words = re.findall(_SCALE, written.lower())
        if self._parts["scale"] and not words:
            return _SCALE_LETTERS[written.strip()[0].lower()]
        scale = 1
        for word in words:
            scale *= SCALE_WORDS[word]
        return scale

    def value(self, decimal: str = ".") -> Fraction | None:
        """What it is worth, with 50% as 50. None for a time, a version or "two thirds"."""
        parts = self._parts
        if len(self.text) > MOST_DIGITS:
            return None
        try:
            value = _of_words(parts["words"]) if parts["words"] else _of_digits(parts, decimal)
        except (ValueError, ZeroDivisionError):
            return None
        if parts["scale"]:
            value *= self.scale
        return -value if parts["sign"] or parts["late_sign"] else value


def numbers_in(text: str) -> list[Number]:
    """Each number of a text whose dashes and powers are plain, in order."""
    return [Number(parts) for parts in _NUMBER.finditer(text)]


def as_number(text: str) -> Number | None:
    """The number that is all of the text."""
    parts = _NUMBER.match(text)
    return Number(parts) if parts and parts.end() == len(text) else None


def without_thousands_marks(text: str) -> str:
    """Write 1,200.5 as 1200.5, and leave any other comma.

    >>> without_thousands_marks("1,200 and 3,5")
    '1200 and 3,5'
    """
    if "," not in text:
        return text
    return _NUMERAL.sub(
        lambda digits: digits[0].replace(",", "") if _THOUSANDS.fullmatch(digits[0]) else digits[0],
        text,
    )


def with_bare_digits(text: str) -> str:
    """Also drop decimals that are all zero, so that 1,000.00 is 1000."""
    return re.sub(r"(?<=\d)\.0++\b", "", without_thousands_marks(text))


class NumberSpans:
    """Where the numbers of one text lie, so that a match never takes a part of one.

    Args:
        text: It is read only once a match may hold a part of a number.
        digits_only: Whether to leave out the numbers in words and in LaTeX.
    """

    def __init__(self, text: str, *, digits_only: bool = False) -> None:
        self._text = text
        self._digits_only = digits_only

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        spans = []
        for parts in _NUMBER.finditer(self._text):
            is_spelled = parts["words"] or "\\" in parts[0] or "{" in parts[0]
            if self._digits_only and is_spelled:
                continue
            # A match need not repeat the currency, the percent sign, or the "a" of "a dozen".
            start, end = parts.span("body")
            if parts["sign"] or parts["late_sign"]:
                start = parts.start()
            elif parts["body"].startswith(("a ", "A ")):
                start += len("a ")
            spans.append((start, end))
        return spans

    def are_cut_by(self, start: int, end: int) -> bool:
        """True when the text from `start` to `end` has only a part of some number."""
        if not _HOLDS_A_PART.search(self._text[start:end]):
            return False
        # The "-5" in "3-5" is no negative number.
        if self._text[start] == "-" and self._text[start - 1 : start].isdigit():
            return True
        if self._end_of_number_around(start):
            return True
        number_end = self._end_of_number_around(end)
        # "$5" is all of the value of "$5.00".
        return bool(number_end) and not _ZERO_DECIMALS.fullmatch(self._text, end, number_end)

    def _end_of_number_around(self, position: int) -> int:
        """0 unless a number has characters on both sides of the position."""
        index = bisect_right(self._spans, (position, 0)) - 1
        end = self._spans[index][1] if index >= 0 else 0
        return end if position < end else 0


def _of_digits(parts: re.Match[str], decimal: str) -> Fraction:
    if parts["top"]:
        value = Fraction(int(parts["top"].strip("{}")), int(parts["bottom"].strip("{}")))
        return value + int(parts["latex_whole"] or 0)
    value = _of_numeral(parts["digits"], decimal)
    if exponent := parts["exponent"] or parts["power"]:
        power = int(exponent.strip("{}()"))
        if abs(power) > MOST_DIGITS:
            raise ValueError("The power is too large.")
        is_of_ten = parts["exponent"] or parts["times_ten"]
        value = value * Fraction(10) ** power if is_of_ten else value**power
    return value / int(parts["denominator"] or 1) + int(parts["whole"] or 0)


def _of_numeral(digits: str, decimal: str) -> Fraction:
    if digits.isdecimal():
        return Fraction(int(digits))
    group = "," if decimal == "." else "."
    whole, _, decimals = re.sub(r"\\,|[\\!{}' ]", "", digits).partition(decimal)
    if not re.fullmatch(rf"\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}", whole):
        raise ValueError("The marks are not in their places.")
    return Fraction(f"{whole.replace(group, '') or 0}.{decimals or 0}")


def _of_words(words: str) -> Fraction:
    """A whole number. Each word must fill places that those before it left empty."""
    total = 0
    group = 0
    last_scale = 1
    for index, word in enumerate(re.findall(r"\w+", words.lower())):
        if word in ("dozen", "hundred"):
            group *= SCALE_WORDS[word]
        elif word in SCALE_WORDS and (total == 0 or SCALE_WORDS[word] < last_scale):
            last_scale = SCALE_WORDS[word]
            total += group * last_scale
            group = 0
        elif word == "a" and index == 0:
            group = 1
        elif word in NUMBER_WORDS and group % (10 if NUMBER_WORDS[word] < 10 else 100) == 0:
            group += NUMBER_WORDS[word]
        elif word != "and":
            raise ValueError("The words are no whole number.")
    return Fraction(total + group)
