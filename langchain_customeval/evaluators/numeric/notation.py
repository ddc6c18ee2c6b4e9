"""One spelling for Unicode, LaTeX and Markdown, and telling a formula from a number."""

import re
import unicodedata

from langchain_customeval.text.normalize import plain_dashes, plain_powers
from langchain_customeval.text.numbers import numbers_in

MOST_FORMULA_CHARS = 2_000
_FUNCTION = r"(?<![A-Za-z])(?:sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|csc|log|ln|exp|pi)(?![A-Za-z])"
_SYMBOLS = {
    "times": "×",
    "cdot": "·",
    "div": "÷",
    "approx": "=",
    "pm": "±",
    "degree": "°",
    **dict.fromkeys(("le", "leq"), "≤"),
    **dict.fromkeys(("ge", "geq"), "≥"),
    **dict.fromkeys(("quad", "qquad"), " "),
    **dict.fromkeys(("left", "right", "displaystyle"), ""),
}
_TO_LATEX = str.maketrans(
    {
        "×": r"\times ",
        "·": r"\cdot ",
        "÷": "/",
        "≤": r"\le ",
        "≥": r"\ge ",
        "≠": r"\ne ",
        "±": r"\pm ",
        "%": r"\%",
        "°": r"^\circ ",
        "\n": " ",
    }
)
_FROM_UNICODE = str.maketrans(
    {"\u2044": "/", "≈": "=", "⋅": "·", "π": r"\pi ", "∞": r"\infty ", "’": "'", "。": ". "}
)
_COMMAND = re.compile(r"\\([A-Za-z]+)")
_DELIMITED = re.compile(
    r"\$\$([^$]++)\$\$|\\\(((?:(?!\\[()]).)++)\\\)|(?<!\\)\\\[((?:(?!\\[\[\]]).)++)\\\]"
    # Pandoc's rule, under which "$5 and $6" is money.
    r"|(?<!\\)\$(?! )((?:\\\$|[^$\n])++)(?<![ \\])\$(?![\d<(])",
    re.DOTALL,
)
_LATEX_SPELLINGS = [
    (re.compile(r"(?<!\\)\\[,;: ]"), " "),
    (re.compile(r"\^ ?\{\\circ\}|\^ ?\\circ"), "°"),
    (re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf)|mbox) ?\{([^{}]*+)\}"), r" \1"),
    (re.compile(r"\\([%$])"), r"\1"),
]
_SPELLINGS = [
    (re.compile("`"), ""),
    (re.compile(r"(?i)<(?:final_?)?answer>"), "\nAnswer: "),
    (re.compile(r"\*\*(?<=\d\*\*)(?=-?\d)"), "^"),  # Python's power, not Markdown's bold
    (re.compile(r"(?<!\d )\b(?:[Nn]egative|[Mm]inus) (?=\$?\d)"), "-"),
    (re.compile(r"  ++|\t"), " "),
]
_NOT_PROSE = re.compile(
    rf"\\(?:begin|end|operatorname)\{{\w*+\*?\}}|\\[A-Za-z]++|{_FUNCTION}|\b(?:or|and)\b"
)
_PROSE = re.compile(
    r"[A-Za-z]{3}|(?<!\S)[A-Za-z]{2}(?![\w^(])"  # a word
    r"|[^\W\d\x00-\u03ff]"  # a letter that is neither Latin nor Greek
    r"|[\"#;:'$€£°]"
)
# An operator, a command, a variable beside a digit, or a comma between items.
_ALGEBRA = re.compile(rf"\\[A-Za-z]|{_FUNCTION}|\w ?[-+*/^=×÷·<>≤≥]|(?<![A-Z])\d[a-z!(]|, ?-?\w")
# With each number written as 0: a bound, a range or alternatives, and perhaps a unit.
_NUMBER_OR_UNIT = re.compile(
    r"[-+*~<>≤≥ ]*0(?: ?(?:[-/]|or) ?0)*(?: [A-Za-z].*|[kmc]?[gmlsh]\d?|[x×]|(?:h|ft|lb)0\w*)?"
)
_NAME_OF_RESULT = re.compile(r"[A-Za-z\\ ]++(?:_\{?\w++\}?)?'*+(?:\([^()]*+\))? ?")  # "f'(x)"
_UNKNOWN = re.compile(r"(?<![A-Za-z\\])(?!x ?\d)[A-Za-z](?![A-Za-z])")
FORMULA = re.compile(r"\\\(((?:(?!\\[()]).)++)\\\)")
"""How `plain` marks a formula that is more than a number."""


def plain(text: str) -> str:
    """Respell a text, so that its readers need to know one form of each thing."""
    if not text.isascii():
        text = re.sub(r"(\d)([¼-¾⅐-⅞])", r"\1 \2", plain_powers(text))
        text = plain_dashes(unicodedata.normalize("NFKC", text)).translate(_FROM_UNICODE)
        text = re.sub(r"√(?:(\d++(?:\.\d++)?|[a-z])|\(([^()]{1,200})\))", r"\\sqrt{\1\2}", text)
    text = _DELIMITED.sub(_unless_a_number, text)
    if "\\" in text:
        text = _plain_latex(text)
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def _plain_latex(text: str) -> str:
    text = _COMMAND.sub(lambda command: _SYMBOLS.get(command[1], command[0]), text)
    for pattern, replacement in _LATEX_SPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def _unless_a_number(delimited: re.Match[str]) -> str:
    content = " ".join(delimited[delimited.lastindex or 0].split())
    if "\\boxed" in content or not is_formula(result_of(_plain_latex(content))):
        return content
    return rf"\({content}\)"


def is_formula(text: str) -> bool:
    """True for mathematics with no sentence around it, unless it is only a number or a range.

    >>> [is_formula(text) for text in ("2x + 1", "3 x 10^8", "8-10", "2 + 3 apples")]
    [True, False, False, False]
    """
    if _PROSE.search(_NOT_PROSE.sub("+", text)):
        return False
    for number in reversed(numbers_in(text[:MOST_FORMULA_CHARS])):
        # In "(1,2]" the comma is no decimal mark.
        if text.startswith(("(", "[")) and "," in number.text and number.value() is None:
            return True
        text = f"{text[: number.start]}0{text[number.end :]}"
    return bool(_ALGEBRA.search(text)) and not _NUMBER_OR_UNIT.fullmatch(text.strip())


def result_of(text: str) -> str:
    """The right side of `x = 5` or `6 * 7 = 42`. Any other equation is itself the answer."""
    first, *others = text.split("=")
    if not others or re.search(r"[,;&]\D|\b(?:or|and)\b", "=".join(others[:-1])):
        return text
    if _NAME_OF_RESULT.fullmatch(first) or not _UNKNOWN.search(first):
        return others[-1].strip()
    return text


def spelling(text: str) -> str:
    """A form in which two answers are equal if only their spacing and wrappers differ."""
    text = re.sub(r"\\[()]|\*\*", "", text).strip().removesuffix(".")
    # The space in "1 1/2" matters.
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(text.split()))


def as_latex(formula: str) -> str:
    formula = re.sub(r"(?<![\\A-Za-z])sqrt\(([^()]*+)\)", r"\\sqrt{\1}", formula)
    formula = re.sub(r"(?<![\\A-Za-z])pi\b", r"\\pi ", formula)
    return re.sub(r"(?<=\d) x (?=\d)", "×", formula).translate(_TO_LATEX)
