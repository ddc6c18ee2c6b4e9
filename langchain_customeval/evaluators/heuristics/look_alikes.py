"""Places where a text has a term's letters, but does not say the term."""

import regex

from langchain_customeval.evaluators.heuristics.dates import YEAR

# "[2]" after a word or opening a line, but not as a value: "it returns [2]".
_CITATION = regex.compile(
    r"(?<=[\w.,;%)\]\"”*] ?)(?<!\b(?:is|are|be|returns?|equals) )"
    r"\[\^?\d{1,3}(?:[,–-] ?\d{1,3})*+\]|^\[\^?\d{1,3}\](?=:? \w)",
    regex.MULTILINE,
)
_LIST_MARK = regex.compile(r"^[ \t#>*]*+\(?\d{1,3}[.)](?=\**+ ++\S)", regex.MULTILINE)
_NEGATED_START = regex.compile(r"(?i)(?<=\b(?:non[- ]|un-|anti-))")
_NEGATED_END = regex.compile(r"(?i)(?<=n)'t\b|-(?:free|less)\b")
# The 19 of "COVID-19". Four digits are a year or an id, as in "mid-2019", and after a number the
# hyphen joins two values: "9 am-5 pm".
_NUMBER_IN_NAME = regex.compile(r"(?i)(?<=[a-z]-)(?<!\d[ -]?(?:[a-z]{2}|for)-)\d{1,3}(?![\d:]|,\d)")
_END_OF_RANGE = r"[$€£¥₹]?\d++(?:[.,:]\d++)*+%?"
# Three numbers are a date or a code, and "from 5 to 10" is often a change that ends at 10.
_RANGE = regex.compile(
    rf"(?<![\w.,$€£¥₹-])(?<!\d:)(?:{_END_OF_RANGE}-|(?<![Ff]rom ){_END_OF_RANGE} to )"
    rf"{_END_OF_RANGE}(?!-\d)"
)
# Each end of "1879-1955" is a fact of its own.
_YEARS = regex.compile(rf"{YEAR.pattern}(?:-| to ){YEAR.pattern}")
_LONGEST_RANGE_CHARS = 60


def without_numbering(text: str) -> str:
    """Remove the numbers of citations and of a list's items."""
    # One line that opens with "2." may be the answer 2.
    if len(_LIST_MARK.findall(text)) > 1:
        text = _LIST_MARK.sub("", text)
    return _CITATION.sub(" ", text)


def is_altered(text: str, start: int, end: int) -> bool:
    """True when the match is negated by an affix, is a name's number, or is one end of a range."""
    if _NUMBER_IN_NAME.match(text, start):
        return True
    if _NEGATED_START.match(text, start) or _NEGATED_END.match(text, end):
        return True
    ranges = _RANGE.finditer(text, max(0, start - _LONGEST_RANGE_CHARS), end + _LONGEST_RANGE_CHARS)
    for found in ranges:
        if _YEARS.fullmatch(found[0]):
            continue
        # A term need not repeat the currency or the percent sign.
        first = found.start() + (0 if found[0][0].isdigit() else 1)
        last = found.start() + len(found[0].removesuffix("%"))
        if first < start < last or first < end < last:
            return True
    return False
