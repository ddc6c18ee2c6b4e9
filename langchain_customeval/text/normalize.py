"""Making texts equal that differ only in how they are encoded or typeset."""

import re
import unicodedata

import regex

_DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-")
_SUPERSCRIPT = regex.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")

# The "prepended" format characters, such as the Arabic number sign, are visible.
_INVISIBLE = regex.compile(
    r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{Cf}]--\p{Prepended_Concatenation_Mark}]"
)
_SCRIPTS_WITHOUT_JOINERS = (
    r"\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}"
    r"\p{Common}\p{Inherited}"
)
_MEANINGFUL = regex.compile(
    # In Persian and the Indic scripts, the zero-width joiner and non-joiner are part of spelling.
    rf"(?V1)(?<=[[\p{{L}}\p{{M}}]--[{_SCRIPTS_WITHOUT_JOINERS}]])[\u200c\u200d]"
    # The parts of a composed emoji, of a keycap, and of a region's flag.
    r"|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)[\u200d\ufe0f]"
    r"|\ufe0f(?=\u20e3)"
    r"|(?<=\U0001f3f4[\U000e0020-\U000e007e]{0,6})[\U000e0020-\U000e007f]"
)
# An opening mark stands before a word, and the same mark closes after one.
_EMPHASIS = re.compile(
    r"(?<![\w*)])(\*{1,3}|_{1,3}|`|~~)(?=[^\s*])(.{1,300}?)(?<=\S)\1(?![\w*])", re.ASCII
)
MARKUP = ("*", "_", "`", "~")
# "[2]" after a word or opening a line, but not as a value: "it returns [2]".
_CITATION = regex.compile(
    r"(?<=[\w.,;%)\]\"”*] ?)(?<!\b(?:is|are|be|returns?|equals) |\\sqrt)"
    r"\[\^?\d{1,3}(?:[,–-] ?\d{1,3})*+\]|^\[\^?\d{1,3}\](?=:? \w)",
    regex.MULTILINE,
)
_LIST_MARK = re.compile(r"^[ \t#>*]*+\(?\d{1,3}[.)](?=\**+ ++\S)", re.MULTILINE)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 and so every HTTP body and tokenizer reject."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def fold(text: str) -> str:
    """Make texts that differ only in letter case or Unicode form equal."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def composed(text: str) -> str:
    """Make texts that differ only in how accents are encoded equal."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def plain_dashes(text: str) -> str:
    """Write each character that serves as a minus sign as a hyphen."""
    return text if text.isascii() else text.translate(_DASHES)


def plain_powers(text: str) -> str:
    """Write 10² as 10^2, which folding would turn into 102."""
    if text.isascii():
        return text
    return _SUPERSCRIPT.sub(lambda found: "^" + unicodedata.normalize("NFKC", found[0]), text)


def without_invisible(text: str) -> str:
    """Remove the characters that a reader cannot see, unless they spell a word or an emoji.

    >>> without_invisible("b\\u200da\\u00add")
    'bad'
    """
    if text.isascii():
        return text
    return _INVISIBLE.sub(_keep_if_meaningful, text)


def _keep_if_meaningful(invisible: regex.Match[str]) -> str:
    return invisible[0] if _MEANINGFUL.match(invisible.string, invisible.start()) else ""


def without_emphasis(text: str) -> str:
    """Remove Markdown's pairs of marks, and keep a lone one.

    >>> without_emphasis("**A* search** for `snake_case`")
    'A* search for snake_case'
    """
    if not any(mark in text for mark in MARKUP):
        return text
    for _ in MARKUP:  # One pair may stand inside another.
        text = _EMPHASIS.sub(r"\2", text)
    return text.replace("\\*", "*")


def without_numbering(text: str) -> str:
    """Remove the numbers of citations and of a list's items."""
    # One line that opens with "2." may be the answer 2.
    if len(_LIST_MARK.findall(text)) > 1:
        text = _LIST_MARK.sub("", text)
    return _CITATION.sub(" ", text) if "[" in text else text
