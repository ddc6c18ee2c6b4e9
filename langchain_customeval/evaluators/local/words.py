"""The stems of English words, and which words carry no fact."""

import re
from itertools import pairwise

from langchain_customeval.text.numbers import NUMBER_WORDS
from langchain_customeval.text.words import fitted_words

# "One" is left out, as it is as often a pronoun. The weights were fitted with words up to twelve.
_DIGITS = {word: str(value) for word, value in NUMBER_WORDS.items() if value != 1 and value <= 12}
_FUNCTION_WORDS = """
    a about above additionally after again all also although am an and another any are as at be
    because been before being below between both but by can could d did do does doing don down
    during each either else even for from further furthermore had has have having he her here him
    his how however i if in including into is it its just like ll m may me might more moreover most
    much must my no nor not now of off on once one only or other our out over overall own re s same
    shall she should so some such t than that the their them then there therefore these they this
    those though through thus to too under until up us ve very was we well were what when where
    whether which while who whom whose why will with within would yes you your
"""
_SMALL_TALK = """
    absolutely additional anything answer apologies apologize ask assist assistance awesome based
    best brief briefly certainly clarification clarify clear concern conclusion confusion context
    course day detail enjoy excellent explain feel find follow following found give glad good great
    happy hear hello help helpful hesitate hey hi hope information interesting kind know let look
    luck need nice note ok okay overview passage please provide question quick reach regards
    response short sorry step summarize summary sure thank thanks think today understand
    unfortunately useful want welcome wonderful words
"""
_REPORTING = """
    according aim among appear appreciate argue article author average cite claim comment complain
    consider consist criticize customer describe despite discuss due emphasize establishment example
    experience express feature feedback generally guest highlight include indicate involve issue
    item known locate mainly mention offer operate option others particularly patron people
    potential praise range rating receive regarding relate remain report review say said seem
    serve several specifically state suggest terms type use user variety various visitor way
"""
_NO_FACT = re.compile(
    r"\bfeel free\b|^(?:safe travels|stay safe|take care)(?=[.!]|$)"
    r"|\bpassages? \d+(?:(?:,|,? and) \d+)*|\bout of (?:5|five)(?= stars)",
    re.IGNORECASE,
)
_NUMBER_SUFFIX = re.compile(r"(?<=\d)(?:(?:st|nd|rd|th)\b|(?=[^\W\d]))")
_TRAILING_ZEROS = re.compile(r"(?<=\d)(\.\d{0,9}?)0+\b")
_STEM_CHARS = 6


def stem(word: str) -> str:
    """Enough of a word to know its other forms by. A number or a name from code stays whole."""
    if "_" in word:
        return word
    if word[0].isdigit():
        return word.lstrip("0") or "0"
    return _DIGITS.get(word) or re.sub(r"(?<=...)(?:ing|ed|es|s|e|ly)$", "", word)[:_STEM_CHARS]


FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
SMALL_TALK = frozenset(map(stem, _SMALL_TALK.split()))
REPORTING = frozenset(map(stem, _REPORTING.split()))
"""Words that a retelling adds to what it retells. That the context lacks one shows nothing."""


def content_words(text: str) -> list[str]:
    """The stems of the words that are not function words."""
    text = _TRAILING_ZEROS.sub(r"\1", _NO_FACT.sub("", text))
    words = fitted_words(_NUMBER_SUFFIX.sub(" ", text))
    return [stem(word) for word in words if word not in FUNCTION_WORDS]


def compounds(text: str) -> list[str]:
    """The stems of short neighbours written as one word, so that "take out" finds "takeout"."""
    return [
        stem(first + second)
        for first, second in pairwise(fitted_words(text))
        if len(first) < _STEM_CHARS and first not in FUNCTION_WORDS and (first + second).isalpha()
    ]


def new_words(text: str, known: frozenset[str]) -> list[str]:
    """The content words that are not known, alone or joined to a neighbour as in "Wi-Fi"."""
    joined: set[str] = set()
    for first, second in re.findall(r"\b([^\W\d]{1,5})-([^\W\d]+)", text.lower()):
        if stem(first + second) in known:
            joined.update((stem(first), stem(second)))
    return [word for word in content_words(text) if word not in known and word not in joined]
