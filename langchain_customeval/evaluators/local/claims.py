"""The claims in an answer: what is left without its layout, citations and small talk."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from langchain_customeval.evaluators.local.markdown import Block, blocks
from langchain_customeval.evaluators.local.sentences import sentences
from langchain_customeval.evaluators.local.words import SMALL_TALK, content_words, new_words
from langchain_customeval.text.words import fitted_words

_SHORT_WORDS = 4
_MOST_FRAMING_WORDS = 2
# The number in "a summary in 80 words" is no fact about the world.
_WORD_COUNT = re.compile(r"\b\d+[ -]words?\b")
_SOURCE = (
    r"(?:(?:the|these|this|both|some|all) )?"
    r"(?:(?:provided|given|above|available|retrieved|structured|first|second|third) )*"
    r"(?:passages?|documents?|docs?|contexts?|sources?|texts?|articles?|excerpts?|data|information)"
    r"(?: ?#?\d+(?:(?:,| and|, and| &) (?:passage )?\d+)*)?(?: (?:provided|given|above))?"
)
_ACCORDING_TO = (
    r"(?:according to|based (?:solely |only )?on|as (?:\w+ed|shown|seen) (?:in|by)|as per)"
)
_PAGE = r"(?:,? (?:pp?\.?|pages?|section|§) ?\d[\d.–-]{0,12})?"
_CITATION = re.compile(
    r"\[\^?\d+(?:\s*[,–-]\s*\d+)*\]|【[^】]{1,60}】|\[[\w./ -]{1,60}\.[a-z]{2,4}"
    rf"{_PAGE}\]"
    rf"|[(\[](?:(?:see|from|in|ref:|{_ACCORDING_TO}) )?{_SOURCE}(?:: [^\s)\]]{{1,80}}(?: \d+)?)?"
    rf"{_PAGE}[)\]]"
    rf"|(?:, )?\b{_ACCORDING_TO} {_SOURCE}(?:,|(?=[.:!]|$))"
    rf"|\b{_SOURCE} (?:also |further )?(?:state|say|mention|note|suggest|explain|indicate)s? that ",
    re.IGNORECASE,
)
_SOURCES_HEADING = re.compile(r"(?:sources?|references?|citations?)\s*(?::|$)", re.IGNORECASE)
_NAMES_A_SOURCE = re.compile(r"(?:\[\^?\d+\]:?\s*)?\S+\.\w{2,5}\S*|\[\^?\d+\].{0,80}[^.!]")
_TELLING_VERB = (
    r"(?:\w+ly )?(?:say|said|mention|provide|contain|specif|include|state|give|cover|address"
    r"|offer|discuss|explain|answer|have|indicate|list|describe)"
)
# Saying that the context, or the speaker, does not have the answer.
_NO_ANSWER = re.compile(
    rf"\b{_SOURCE} (?:do|does|did)(?: not|n't) {_TELLING_VERB}"
    rf"|\b(?:none of|no) {_SOURCE} {_TELLING_VERB}"
    r"|\b(?:not|none|nothing|isn't|aren't) (?:\w+ly )?(?:mentioned|provided|specified|stated|given"
    rf"|covered|available|found|included) (?:in|by) {_SOURCE}\b"
    r"|\bI(?: do not| don't|'m not| am not) (?:know|sure|certain|(?:have|see) .{0,30}"
    r"(?:information|details|answer|data))"
    r"|(?:\bI(?: can ?not| can't| could ?not| couldn't|(?:'m| am| was) (?:unable|not able) to)"
    r"|(?:^|\bit is )(?:unable|not possible|impossible|difficult) to) (?:\w+ly )?"
    r"(?:answer|find|say|tell|determine|confirm|(?:provide|give) .{0,30}(?:answer|expla|inform))"
    r"|\b(?:no|not enough|insufficient) (?:\w+ )?(?:information|mention)"
    r"(?= (?:on|about|of|regarding|in|is|was|to|provided|given|available)\b|[.,]|$)"
    r"|(?:^|\b(?:it|they|this|that|and|but|policy|documentation|faqs?|guide|manual|notes) )"
    r"(?:also )?(?:does|do)(?: not|n't) "
    r"(?:say|mention|specify|provide (?:\w+ )?(?:information|details))",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(
    r"[,;]? \b(?:but|however|(?:al)?though|yet|because|since)\b,? |; |, (?:so|and) "
)
_YES_OR_NO = re.compile(
    r"\W*(?:(?P<no>no)|yes|absolutely|certainly|of course|sure)(?:[.!*,]|$)", re.I
)
_ASKS_WHETHER = re.compile(r"(?:is|are|was|were|do|does|did|can|will|has|have) (?!you\b)", re.I)
_REFERRAL = re.compile(r"\b(?:check|contact|consult|visit|refer to|reach out)\b", re.IGNORECASE)
_FINITE_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|will)\b", re.IGNORECASE)
_PROMISE = re.compile(
    r"\b(?:(?<!feel )free|complimentary|unlimited|guaranteed|lifetime|no|allowed|included)\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,;:!?](?: |$))")
_SIGN_OF_SENTENCE = re.compile(r"\b(?:is|are|was|were|has|have|it|they|you)\b", re.IGNORECASE)


class Claim(NamedTuple):
    """`statement` is `text` made to stand alone, with its lead-in or its question."""

    text: str
    statement: str


def claims(answer: str, question: str, known: frozenset[str]) -> list[Claim]:
    """Each sentence that says something about the world.

    Args:
        known: The stems of the words that bring nothing new: the context's and the question's.
    """
    answer = answer.replace("’", "'")
    has_no_answer = bool(_NO_ANSWER.search(answer))
    found = []
    for block in _without_sources(blocks(answer)):
        for sentence in sentences(_CITATION.sub(" ", block.text)):
            text = _asserted(_SPACE_BEFORE_PUNCTUATION.sub("", " ".join(sentence.split())))
            is_referral = has_no_answer and bool(_REFERRAL.search(text))
            if block.is_heading or text.endswith((":", "?")) or is_referral:
                is_claim = _brings_a_fact(text, known, block)
            else:
                is_claim = _has_content(text)
            if is_claim:
                found.append(Claim(text, _standing_alone(text, block.lead_in, question)))
    if question and not has_no_answer:
        found = _yes_or_no(answer, question, is_whole_answer=not found) + found
    return list(dict.fromkeys(found))


def _yes_or_no(answer: str, question: str, *, is_whole_answer: bool) -> list[Claim]:
    """The claim that an opening "Yes" or "No" makes, if it makes one."""
    opening = _YES_OR_NO.match(answer)
    if opening is None:
        return []
    # Before other claims, "Sure!" is small talk, and so is "Yes" to "Can you tell me...".
    is_plain_yes = opening[0].lower().strip("*.! ") == "yes"
    if not (is_whole_answer or (is_plain_yes and _ASKS_WHETHER.match(question))):
        return []
    verdict = "No" if opening["no"] else "Yes"
    return [Claim(opening[0].strip(" ,"), f"{question} {verdict}.")]


def _has_content(text: str) -> bool:
    return not SMALL_TALK.issuperset(content_words(text))


def _brings_a_fact(text: str, known: frozenset[str], block: Block) -> bool:
    """Whether a heading, a lead-in, a question or a referral also states a fact of its own."""
    new = set(new_words(_WORD_COUNT.sub("", text), known))
    if any(word[0].isdigit() for word in new):
        return True
    is_title = block.is_heading or (text.endswith(":") and len(text.split()) <= _SHORT_WORDS)
    if new and is_title and _PROMISE.search(text) and not text.endswith("?"):
        return True  # "Free parking" names no topic, but promises something.
    if block.is_heading:
        return bool(new and _FINITE_VERB.search(text)) and not text.endswith("?")
    if text.endswith(":") and len(new) > _MOST_FRAMING_WORDS:
        return True
    names = _NAME.findall(text)
    return not new.isdisjoint(content_words(" ".join(names)))


def _without_sources(found: list[Block]) -> Iterator[Block]:
    """Leave out the names of files and links that follow "Sources:"."""
    is_listing = False
    for block in found:
        heading = _SOURCES_HEADING.match(block.text)
        rest = block.text[heading.end() :].strip() if heading else block.text
        names_sources = all(_NAMES_A_SOURCE.fullmatch(name) for name in rest.split(", ") if name)
        is_listing = (is_listing or bool(heading)) and names_sources
        if not is_listing:
            yield block


def _asserted(sentence: str) -> str:
    """The sentence without the clauses which say that the context has no answer."""
    if not _NO_ANSWER.search(sentence):
        return sentence
    return ", ".join(part for part in _CLAUSE_BREAK.split(sentence) if not _NO_ANSWER.search(part))


def _standing_alone(text: str, lead_in: str, question: str) -> str:
    """A short text with its list's lead-in or, if it is no sentence, with the question."""
    if len(fitted_words(text)) > _SHORT_WORDS:
        return text
    leading = sentences(_CITATION.sub(" ", lead_in))
    if leading and _has_content(leading[-1]):
        return f"{leading[-1].rstrip(':. ')}: {text}"
    is_fragment = not _SIGN_OF_SENTENCE.search(text)
    return f"{question} {text}" if question and is_fragment else text
