"""One spelling for the many ways to write mathematics: Unicode, LaTeX, Markdown and words."""

import re
import unicodedata

from langchain_customeval.evaluators.heuristics.dates import MONTH, YEAR
from langchain_customeval.text.normalize import plain_dashes, plain_powers

FUNCTION = r"(?:sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|sec(?= ?\()|csc|log|ln|exp|pi)"
_TEXT = r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf)|mbox|boldsymbol)"
UNCLEAR_SIGN = "∓"
"""Stands before an amount that was in brackets, which in accounts mean a loss."""
UNCLEAR_BOUND = "≳"
"""Stands for the "over" of "over 5 days", which may mean "during" or "more than"."""
_AMOUNT = r"\d[\d,.]*+(?: ?(?:[kKMB]|bn|thousand|[mb]illion))?"
_EXCEED = r"(?:exceed|surpass)(?:e?s|ed|ing)?"
_BEFORE_NUMBER = r" (?=[-$€£¤]{0,2}\d)"
_MORE = r"(?:more|greater|larger|bigger|higher)"
_LESS = r"(?:less|fewer|smaller|lower)"
_NO_NOUN = r"(?:in|at|on|by|for|and|but|when|the|it|he|she|they|was|were)\b"
# A year, a time of day or a date. "After 5 days" and "after 2000 steps" are no bounds.
_BEFORE_POINT_IN_TIME = (
    rf" (?:the year )?(?={YEAR.pattern}(?![\w%]|[.,]\d| (?!{_NO_NOUN})[a-z])"
    r"|\d{1,4} (?:BC|AD|CE)|\d\d?(?::\d\d| ?[ap]\.?m\b)"
    rf"|\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}|{MONTH}\.? \d)"
)
_DEGREES = r"(?: ?(?:°|degrees?))?(?: ?(?:[CF]|(?i:celsius|centigrade|fahrenheit)))?"
_ZERO = rf"(?:zero\b|0(?![\d/]|[.,]\d){_DEGREES})"
_PLAIN_NUMBER = r"(?<![\w.,/-])\d{1,9}(?:\.\d{1,9})?"
# "That adds up to 10" and "rounded up to 10" give no limit.
_UP_TO = re.compile(
    r"(?P<reaches>\b(?:add|sum|total|round|count|com(?:e|ing)|came|go|went|bring|brought)"
    rf"\w{{0,5}} (?:[\w$.,]{{1,20}} ){{0,3}})?\bup to{_BEFORE_NUMBER}",
    re.IGNORECASE,
)
# "Over" is no bound in "$50 over 5 days" and in LaTeX's `\over`.
_OVER_OR_UNDER = re.compile(
    rf"\b(?<![\d%] )(?<!\\)(?P<negated>not )?(?P<word>over|above|under|below){_BEFORE_NUMBER}",
    re.IGNORECASE,
)
_VERB_WITH_OVER = re.compile(r"\b(?:left|hand(?:s|ed)?|carr(?:y|ies|ied)|roll(?:s|ed)?) \Z")
_LEADS_TO_BOUND = re.compile(
    r"(?:\A|[:{] ?|\b(?:is|are|was|were|be|takes?|took|last(?:s|ed)?|for|in|just|well) )\Z"
)
_DURATION = re.compile(r"[\d.,]++ (?:second|minute|hour|day|night|week|month|year)s?\b")
_LEAD_CHARS = 12
_NOT = r"(?:\bnot|n['’]t)"
_VALUE = r"[-$€£¤]{0,2}\d(?:[\d/]|[.,]\d){0,30}+[%kKMB]?(?: (?!but\b)[a-z]{1,20})?"
_END_OF_CLAUSE = r"(?=[.,;!)](?!\d)| ?\n| ?\Z)"
_INSTEAD = r"(?:but(?: rather)?|rather|instead|(?:but )?it(?:['’]s| is| was)(?: actually)?)"
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # What is no part of a value: GSM8K's calculator notes, tags, emphasis and citations.
        (r"<<[^<>\n]{0,200}>>", ""),
        (r"(?i)<(?:final_?)?answer>", "\nAnswer: "),
        (r"</[A-Za-z_]{1,20}>|<(?:[A-Za-z_]{2,20}|[bip])/?>", " "),
        (r"(?<=\d)\*\*(?=-?\d)", "^"),
        (r"\*\*++|`|(?<=\n)> ", ""),
        (r"(?<=[\w.%]) ?(?<!\\sqrt)(?<!\bis )(?:\[\^?\d{1,3}\])++(?=[ .,;\n}$]|\Z)", ""),
        (r"[-=]>|[→⇒]|\\(?:[Rr]ightarrow|implies)\b", "; "),
        # LaTeX that only changes the look.
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![A-Za-z])|\\!", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad(?![A-Za-z])", " "),
        (r"[ \t]++", " "),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        (r"\{([,.:])\}", r"\1"),
        (r"\^ ?\{\\circ\}|\^ ?\\circ|\\degree", "°"),
        (r"\\%", "%"),
        # A dollar that is money becomes the general currency sign, and so opens no formula.
        (r"\\\$", "¤"),
        # A bare number needs no delimiters, which would part "$5$ million" from its scale.
        (r"(?<![\w$])\$(-?[\d.,]++)\$(?![\d$])|\\\( ?(-?[\d.,]++) ?\\\)", r"\1\2"),
        # Operators and constants.
        (r"\\approx|≈", "="),
        (r"\\times(?![A-Za-z])", "×"),
        (r"\\cdot(?![A-Za-z])|⋅", "·"),
        (r"\\leq?(?:slant)?(?![A-Za-z])|<=", "≤"),
        (r"\\geq?(?:slant)?(?![A-Za-z])|>=", "≥"),
        (r"\\pm(?![A-Za-z])|\+/-", "±"),
        (r"(?:√|square root of )(\d++(?:\.\d++)?|[a-z]\b)", r"\\sqrt{\1}"),
        (r"(?:√|(?<![\\A-Za-z])sqrt)\(([^()]{1,200})\)", r"\\sqrt{\1}"),
        (r"√", r"\\sqrt "),
        (r"π|(?<![\\A-Za-z])pi\b", r"\\pi "),
        (r"∞", r"\\infty "),
        # Words that are part of a number.
        (r"(?<=\d) squared\b", "^2"),
        (r"(?<=\d) cubed\b", "^3"),
        (r"(?<=\d) (?:raised )?to the power (?:of )?", "^"),
        (r"(?<=\d) and a half\b", " 1/2"),
        (r"(?i)(?<!\d )\b(?:negative|minus) (?=[$€£¤]?\d)|(?:[负負]|(?<!\S)—)(?=\d)", "-"),
        (
            rf"({_PLAIN_NUMBER})(?: to |-)(\d[\d.]{{0,18}}{_DEGREES}) below {_ZERO}",
            r"-\1 to -\2",
        ),
        (rf"({_PLAIN_NUMBER}{_DEGREES}) below {_ZERO}", r"-\1"),
        (rf"({_PLAIN_NUMBER}{_DEGREES}) above {_ZERO}", r"\1"),
        # A full stop that ends no sentence: "2 lb. 4 oz.", "Jan. 5".
        (
            r"(?<=\d)( ?(?:lbs?|ft|yds?|hrs?|mins?|yrs?))\.(?= \d{1,3} ?(?:oz|in|ft|min|sec|mo))",
            r"\1",
        ),
        (r"\b(Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.(?= \d)", r"\1"),
        # The parts of "2h30m" and "2lb4oz".
        (r"(?<=\d)(d|h|hr|m|min|ft|lb|kg)(?=\d{1,3}(?:h|m|min|s|in|oz|g)(?![A-Za-z]))", r"\1 "),
        # After a division by 12 the dozen is the unit: "84/12 = 7 dozen".
        (r"([/÷] ?12(?: [a-z]{1,20}){0,3} ?= ?\d[\d.,]*+) dozens?\b", r"\1"),
        (r"(?<=\d) over (?=\d++(?!\w| [a-z]|[.,]\d))", "/"),
        # A year in brackets dates an amount, and does not multiply it: "$5M (2023)".
        (rf"([$€£¥₹¤]{_AMOUNT}|\d ?[%kKMB]) \(({YEAR.pattern})\)", r"\1 in \2"),
        # A year's era, without its dots and after the year.
        (r"(?<=\d) ?B\. ?C\b(?:\. ?E\b)?", " BC"),
        (r"(?<=\d) ?(?:A\. ?D|C\. ?E)\b", " AD"),
        (r"\bA\.?D\.? ?(\d{1,4})\b", r"\1 AD"),
        # A second guess is an alternative, however it is set off.
        (
            r"(?<=[\d%])(?: [a-z]{1,20})?(?:(?:,? \(|, | ?[-—] ?)(?:or |but )?| or |\. Or )"
            r"(?:maybe|possibly|perhaps) (?:even )?([-$€£¤]{0,2}\d[\d.,/]*+%?)\)?",
            r" or \1",
        ),
        (r"(?<=\d) \(or (-?\d++)\)", r" or \1"),
        # Bounds.
        (rf"(?<=\d)\+(?= (?!{FUNCTION})[a-z]{{3}}|\.?\s*\Z)", " or more"),
        (r"(?<=\d) and (over|above|under|below)\b(?! \w)", r" or \1"),
        (rf"(?i)\bnot {_MORE} than or equal to{_BEFORE_NUMBER}", "<"),
        (rf"(?i)\bnot {_LESS} than or equal to{_BEFORE_NUMBER}", ">"),
        (rf"(?i)\b(?:{_MORE}(?: than)? or equal(?: to)?|at or above){_BEFORE_NUMBER}", "≥"),
        (rf"(?i)\b(?:{_LESS}(?: than)? or equal(?: to)?|at or below){_BEFORE_NUMBER}", "≤"),
        (rf"(?i)\b(?:at least|not? {_LESS} than|equal to or {_MORE} than){_BEFORE_NUMBER}", "≥"),
        (rf"(?i)\b(?:at most|not? {_MORE} than|equal to or {_LESS} than){_BEFORE_NUMBER}", "≤"),
        # "The maximum of 3 and 10" is no bound.
        (rf"(?i)(?:\ba |\A)min(?:imum|\.)(?: of)?{_BEFORE_NUMBER}", "≥"),
        (rf"(?i)(?:\ba |\A)max(?:imum|\.)(?: of)?{_BEFORE_NUMBER}", "≤"),
        (rf"(?i)\b(?:on or after|not before|not? earlier than){_BEFORE_POINT_IN_TIME}", "≥"),
        (rf"(?i)\b(?:on or before|not after|not? later than){_BEFORE_POINT_IN_TIME}", "≤"),
        (rf"(?i)\b(?:before|prior to|earlier than){_BEFORE_POINT_IN_TIME}", "<"),
        (rf"(?i)\b(?:after|later than){_BEFORE_POINT_IN_TIME}", ">"),
        (
            rf"(?i)(?:\b(?:can)?not(?: to)?|n['’]t|\bnever|\bwithout) {_EXCEED}{_BEFORE_NUMBER}",
            " ≤",
        ),
        (rf"(?i)\b{_EXCEED}{_BEFORE_NUMBER}", ">"),
        # An amount in brackets that is the whole of a value, and no remark on one.
        (
            r"(\A|[:=|] ?|\b(?:is|was|were|of) )"
            rf"(?:\(([$€£¥₹¤]{_AMOUNT})\)"
            rf"|([$€£¥₹¤]) ?\(({_AMOUNT})\)(?!\$))(?! ?[-+*/×x(] ?[\d$(])",
            rf"\1{UNCLEAR_SIGN}\2\3\4",
        ),
        # A value that is denied in favour of another: "not 12 but 15", "15, not 12".
        (
            rf"(?i) ?{_NOT} {_VALUE}(?:[,;:.]? | ?[-—] ?){_INSTEAD},? (?={_VALUE}{_END_OF_CLAUSE})",
            " ",
        ),
        (
            rf"(?<=[\d%])([kKMB]?(?: [a-z]{{1,20}})??)"
            rf"(?:(?:,? and|[,;]) not {_VALUE}{_END_OF_CLAUSE}| \(not {_VALUE}\))",
            r"\1",
        ),
        # The bounds that are left once "not more than" is taken.
        (r"\bnot (?=[-$€£¤]{0,2}\d)", "≠"),
        (rf"n['’]t{_BEFORE_NUMBER}", " ≠"),
        (rf"(?i)\b{_LESS} than{_BEFORE_NUMBER}", "<"),
        (rf"(?i)\b(?:{_MORE} than|in excess of|upwards of){_BEFORE_NUMBER}", ">"),
    )
]
_TEXT_GROUP = re.compile(rf"{_TEXT} ?\{{([^{{}}]*+)\}}")
_DELIMITER = re.compile(r"\$|(?<!\\)\\[()\[\]]")


def standardize(text: str) -> str:
    """Respell the text, so that its readers need to know one form of each thing."""
    if not text.isascii():
        text = re.sub(r"(\d)([¼-¾⅐-⅞])", r"\1 \2", plain_powers(text))
        text = plain_dashes(unicodedata.normalize("NFKC", text)).replace("\u2044", "/")
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    text = _OVER_OR_UNDER.sub(_as_bound, text)
    return _UP_TO.sub(lambda found: found[0] if found["reaches"] else "≤", text)


def _as_bound(found: re.Match[str]) -> str:
    word = found["word"].lower()
    if word in ("under", "below"):
        return "≥" if found["negated"] else "<"
    if found["negated"]:
        return "≤"
    if word == "over":
        before = found.string[max(0, found.start() - _LEAD_CHARS) : found.start()]
        if _VERB_WITH_OVER.search(before):
            return found[0]
        if _DURATION.match(found.string, found.end()) and not _LEADS_TO_BOUND.search(before):
            return UNCLEAR_BOUND
    return ">"


def without_text_commands(text: str) -> str:
    """Put the words of `\\text{...}` and its like in its place."""
    return re.sub(" {2,}", " ", _TEXT_GROUP.sub(r"\1", text))


def without_delimiters(text: str) -> str:
    """Remove what opens and closes a formula, and the full stop after it."""
    return _DELIMITER.sub("", text).strip().removesuffix(".").strip()


def spelling(text: str) -> str:
    """A form in which two answers are equal if only their spacing and wrappers differ."""
    text = without_delimiters(without_text_commands(text))
    # The space in "1 1/2" matters.
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(text.split()))
