"""Scripts that are written without spaces between words."""

import regex

# Line_Break=SA is Unicode's class for Thai, Lao, Khmer, Burmese and their neighbours.
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=SA}\p{Tibetan}\p{Yi}\p{Javanese}"
UNSPACED_LETTER = rf"[[{_SCRIPTS}]--[\p{{P}}\p{{Nd}}]]"
"""A set for a `regex` pattern in V1 mode."""
# The two code points are the voicing marks of half-width katakana.
_CHARACTER = regex.compile(rf"{UNSPACED_LETTER}[\p{{M}}\uff9e\uff9f]*", regex.V1)
_BESIDE_ASCII = regex.compile(
    rf"(?<={UNSPACED_LETTER})(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])(?={UNSPACED_LETTER})", regex.V1
)
_WORD = regex.compile(r"[\p{L}\p{M}]+")


def space_characters(text: str) -> str:
    """Make a word of each character of such a script, with its vowel and tone marks.

    >>> space_characters("วันนี้ is today").split()
    ['วั', 'น', 'นี้', 'is', 'today']
    """
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", text)


def space_ascii(text: str) -> str:
    """Put a space where such a script meets an ASCII letter or digit."""
    return _BESIDE_ASCII.sub(" ", text)


def is_unspaced(text: str) -> bool:
    """Whether the text is mainly in such a script, and does not only quote a name in one."""
    if text.isascii():
        return False
    rest, characters = _CHARACTER.subn(" ", text)
    return characters > len(_WORD.findall(rest))
