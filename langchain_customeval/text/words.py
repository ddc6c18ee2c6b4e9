"""Splitting text into words. Each function says why it cannot be one of the others."""

import re
import string
import unicodedata

import regex

from langchain_customeval.text.normalize import (
    composed,
    fold,
    plain_dashes,
    plain_powers,
    without_emphasis,
)
from langchain_customeval.text.numbers import DIGITS, SIGN, without_thousands_marks
from langchain_customeval.text.unspaced import UNSPACED_LETTER, space_characters

_CHINESE_OR_JAPANESE = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_COUNTED_WORD = regex.compile(rf"(?V1){_CHINESE_OR_JAPANESE}|[\S--{_CHINESE_OR_JAPANESE}]+")
_ROUGE_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FITTED_WORD = re.compile(r"\w+")
_QUOTED_WORD = regex.compile(
    rf"(?V1)(?:{SIGN})?{DIGITS}"
    rf"|{UNSPACED_LETTER}\p{{M}}*"
    rf"|[\w--[\d_{UNSPACED_LETTER}]]+[+#]*"  # a word, or a name such as C++
    r"|[%\p{Sc}]"
)

_ARTICLES = frozenset({"an", "the"})
# "A" is a name after one of these nouns, as in "vitamin A deficiency" ...
_LETTERED_NOUN = (
    r"vitamin|hepatitis|influenza|type|group|class|grade|plan|option|category|series|serie"
    r"|section|appendix|exhibit|variant|team|company|model|product|zone|gate|terminal"
)
# ... and before a word that cannot follow an article, as in "A is right" and "A or B".
_NEVER_AFTER_ARTICLE = (
    r"and|or|but|is|are|was|were|has|have|had|does|did|would|could|should|of|in|on|at|to"
    r"|from|with|by|than|because|the"
)
_ARTICLE_A = regex.compile(
    rf"(?<![^\s(\[\"'“‘*_])a(?<!\b(?:{_LETTERED_NOUN})[*_]* [*_]*a)"
    # An article needs a word after it, and a last single letter is none: "A B".
    rf"(?=[*_]*+\s++(?!(?:{_NEVER_AFTER_ARTICLE})\s|[a-z]\W*+\Z)"
    r"[(\[\"'“‘«*_`#.\p{Sc}-]*+\w)"
)
_COMPARISONS = {"!=": "≠", "<>": "≠", "=/=": "≠", "<=": "≤", ">=": "≥"}
_COMPARISON = regex.compile(rf"(?<=[\w)] ?)(?:{'|'.join(_COMPARISONS)})(?!/?[a-z]+>)")
_PART_OF_NAME = (
    r"(?<=\p{L})[+#]++|(?<=\d)\++|(?<=(?<![\w'’])[a-z])\*(?![\w(])"  # C++, C#, 18+, A*
    # O-. After a longer word, or before "and", a hyphen is punctuation: "pre- and post-war".
    r"|(?<=(?<![a-z])[a-z]{1,3}\d{0,2})-(?![\w-]| (?:and|or|to) )"
    r"|(?<=\b[a-z]{1,2} )[-+](?=\.?\Z)"  # AB +
)
_LOSS = r"\A\((?=\p{Sc})"  # as accountants write one
_OPERATOR = (
    r"(?<=\d)[-+*/.,:^\u2044]++(?=\d)|(?<=\de)-(?=\d)|(?<![\w>-])[<>](?= ?-?\d)"  # 1/2, 1e-3, <5
    r"|(?<=\w )[<>](?= \w)|(?<=(?<![\w<'’/])[a-z])[<>](?=[a-z]\b(?!>))"  # x < y, but no HTML tag
    r"|(?<=(?<![\w'’])[a-z] )[-+*/^](?= (?:[a-z]\b|\d))"  # x + y
)
_PUNCTUATION = regex.compile(
    rf"(?P<kept>{SIGN}|{_LOSS}|{DIGITS}|{_PART_OF_NAME}|{_OPERATOR})"
    rf"|[\p{{P}}{regex.escape(string.punctuation)}]"
)


def counted_words(text: str) -> list[str]:
    """Words as a person counts them: between spaces, and each Chinese or Japanese character.

    A character of Thai or a similar script is only a letter, so it is not counted as a word.

    >>> counted_words("It's 3.5 km, 你好")
    ["It's", '3.5', 'km,', '你', '好']
    """
    return text.split() if text.isascii() else _COUNTED_WORD.findall(text)


def squad_words(text: str) -> list[str]:
    """Words as SQuAD's scorer compares them: without letter case, articles or punctuation.

    Unlike SQuAD, it keeps what changes an answer: a number's sign and punctuation, the sign that
    ends a name (O-, A*, C++), an operator between variables, and "A" as a name.

    >>> squad_words("The U.S. has -1,200 C++ jobs.")
    ['us', 'has', '-1200', 'c++', 'jobs']
    """
    text = without_thousands_marks(without_emphasis(plain_dashes(fold(plain_powers(text)))))
    text = _COMPARISON.sub(lambda found: _COMPARISONS[found[0]], text)
    text = _ARTICLE_A.sub("", text)
    text = _PUNCTUATION.sub(lambda found: found["kept"] or "", text)
    return [word for word in counted_words(text) if word not in _ARTICLES]


def rouge_words(text: str) -> list[str]:
    """Runs of letters and digits, which on ASCII text must equal the tokens of rouge-score.

    >>> rouge_words("It's 3.5 km")
    ['it', 's', '3', '5', 'km']
    """
    return _ROUGE_WORD.findall(space_characters(composed(text).lower()))


def fitted_words(text: str) -> list[str]:
    """Runs of word characters, without letter case or accents.

    The weights of groundedness and answer match were fitted on these words. After a change here,
    fit and measure them again.

    >>> fitted_words("Café no_5, 3.5")
    ['cafe', 'no_5', '3', '5']
    """
    return _FITTED_WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFD", fold(text))))


def quoted_words(text: str) -> list[str]:
    """What a quotation must share with its source: each word, whole number, currency and percent.

    Unlike `squad_words`, it keeps articles, and each word has a place in the text.

    >>> quoted_words("The fee: $3.50 (-5%)")
    ['the', 'fee', '$', '3.50', '-5', '%']
    """
    return [fold(word) for word in _QUOTED_WORD.findall(text)]


def quoted_word_spans(text: str) -> list[tuple[int, int]]:
    """Where each of the text's `quoted_words` starts and ends."""
    return [word.span() for word in _QUOTED_WORD.finditer(text)]
