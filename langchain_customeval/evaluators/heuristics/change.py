"""Words that stand for a number's sign: "fell by 5%", "a 5% rise", "a loss of $3M"."""

import re
from enum import Enum


class Change(Enum):
    UP = "up"
    DOWN = "down"
    PERHAPS_DOWN = "perhaps down"
    """The clause speaks of a fall, but the value may be something other than its size."""


_UP_NOUN = r"increase|rise|gain|growth|profit|surplus"
_DOWN_NOUN = r"decrease|decline|fall|drop|reduction|loss|deficit"
# "Picks up 5" and "puts down $500" are no changes.
_MOVES = r"(?:\A|(?:is|are|was|were|went|goes|gone) )"
_UP = (
    rf"{_UP_NOUN}|increas(?:e[ds]|ing)|ris(?:e[ns]|ing)|rose|gain(?:s|ed)|grew|grow[ns]?"
    rf"|{_MOVES}up"
)
_DOWN = (
    rf"{_DOWN_NOUN}|(?:decreas|declin|reduc)(?:e[ds]?|ing)|fall(?:s|en|ing)|fell|drop(?:s|ped|ping)"
    rf"|los(?:t|es?|ses)|shr[aiu]nks?|{_MOVES}down"
)
_BEFORE = re.compile(
    rf"(?i)\b(?:(?P<up>{_UP})|{_DOWN})(?::| of| by| is| was|(?P<level> to| from))?"
    r"(?: about| approximately| around| roughly| nearly)? \Z"
)
# In "$5M down from $6M" and "$5M fell by 10%", the value is not the change.
_AFTER = re.compile(rf"(?i)(?: [a-z]{{1,12}})?? (?:(?P<up>{_UP_NOUN})|{_DOWN_NOUN})\b")
_NO_NOUN = re.compile(r"(?i) (?:an?|the|in|after|before|and|but|to|of|at|with|this|last|will)\b")
_PLUS = re.compile(r"(?<![\d)%])(?<![\d)%] )\+\Z")
_ANY_DOWN = re.compile(
    rf"(?i)\b(?:{_DOWN}|down|lower|less|fewer|cut|negative"
    r"|(?:contract|plung|plummet|slump|tumbl|slipp|dipp)(?:ed|ion)|slid|sank)\b"
)
_NEGATION = re.compile(r"(?i)\b(?:not|no|never)\b|n['’]t\b")
_END_OF_CLAUSE = re.compile(r"[,.;] |[\n=]")
_CLAUSE_CHARS = 60


def change_around(text: str, start: int, end: int) -> Change | None:
    """The sign that words or a plus give to the value that runs from `start` to `end`."""
    before = _END_OF_CLAUSE.split(text[max(0, start - _CLAUSE_CHARS) : start])[-1]
    after = _END_OF_CLAUSE.split(text[end : end + _CLAUSE_CHARS])[0]
    if _PLUS.search(before):
        return Change.UP
    word = _BEFORE.search(before)
    if word and word["level"]:  # "Fell to 5%" gives no change, but "the loss rose to $3M" a loss.
        return Change.PERHAPS_DOWN if _ANY_DOWN.search(before, 0, word.start()) else None
    if word is None and not _NO_NOUN.match(after):
        word = _AFTER.match(after)
    if word and not _NEGATION.search(before):
        return Change.UP if word["up"] else Change.DOWN
    return Change.PERHAPS_DOWN if _ANY_DOWN.search(f"{before} {after}") else None
