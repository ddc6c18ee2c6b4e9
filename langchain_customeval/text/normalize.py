"""Making texts equal that differ only in how they are encoded or typeset."""

import unicodedata

import regex

SCALE_WORDS = {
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
    "万": 10**4,
    "萬": 10**4,
    "亿": 10**8,
    "億": 10**8,
}
"""Words that multiply the number before them."""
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

NAME_STAR = "\u2217"
"""The asterisk operator, which is neither punctuation nor Markdown."""
_STAR_OF_NAME = regex.compile(r"(?<=(?<![\w'’])[A-Za-z])\*++(?![\w(])")
_STARS = regex.compile(
    r"(?P<escaped>(?<=\b[A-Za-z])\\\*)|(?P<opens>(?<![^\s(\[\"'“])\*++(?=\S))"
    r"|(?P<closes>(?<=\S)\*++)|\*++"
)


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


def starred_names(text: str) -> str:
    """Write the star of a name such as A* as `NAME_STAR`, to tell it from Markdown's emphasis."""
    if "*" not in text:
        return text
    return "\n".join(map(_starred_names_in_line, text.split("\n")))


def _starred_names_in_line(line: str) -> str:
    pieces = []
    position = 0
    open_stars = 0
    for run in _STARS.finditer(line):
        stars = run[0]
        if run["escaped"]:
            stars = NAME_STAR
        elif run["opens"]:
            open_stars += len(stars)
        elif run["closes"]:
            spare_stars = len(stars)
            # A run too short to close the emphasis stands inside it, as in "**A* search**".
            if spare_stars >= open_stars:
                spare_stars -= open_stars
                open_stars = 0
            if spare_stars == 1 and _STAR_OF_NAME.match(line, run.start()):
                stars = NAME_STAR + stars[1:]
        pieces += [line[position : run.start()], stars]
        position = run.end()
    return "".join(pieces) + line[position:]
