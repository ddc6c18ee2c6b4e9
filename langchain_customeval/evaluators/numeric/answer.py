"""Where a text gives its answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from langchain_customeval.evaluators.numeric.notation import plain
from langchain_customeval.evaluators.numeric.units import unit_around
from langchain_customeval.evaluators.numeric.values import MONTH, Value, hints_in, values_in
from langchain_customeval.text.normalize import without_numbering
from langchain_customeval.text.numbers import as_number

_MARKER = re.compile(
    # "#### 2" is GSM8K's answer, and "#### 2. Conclusion" is a Markdown heading.
    r"####(?=[ $]*+[-\d.])(?! *+\d++(?:\.\d++)*[.):] ++[^\W\d])"
    r"(?! *+[\d.]++ [A-Z][a-z].{0,200}\n\s*+\S)"
    r"|(?P<box>\\(?:boxed|fbox) ?\{)"
    # A list that follows the marker is the working.
    r"|(?i:answer(?: is)?\W{0,4}:(?![ *]*+\n\s*+1\. )|(?<!what the )answer is\b(?! not))"
    r"|答案(?:[是为]:?|:)"
)
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(r"\}(?:[\s,]|\band\b|\bor\b){1,12}\\boxed\{")
_END_OF_SENTENCE = re.compile(r"\n|[.!?](?<!\b[A-Z]\.)\**+ (?![a-z\d])|(?<=\d)!(?!\S)|(?<=\d)\. ")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,40})\*\*")

# Words that show what a sentence or a clause does.
_CONCLUDES = re.compile(r"(?i)\b(?:so|therefore|thus|hence)\b|=")
_RETRACTS = re.compile(
    r"(?i)\b(?:wait|actually|oops|sorry|wrong|mistake|correction|meant|no(?=,))\b|\A ?or\b"
)
_TABLE_ROW_OR_CHECK = re.compile(r" \| |\A\W*+(?:Check|Verification)\W{0,2}:")
_EXPLAINS = re.compile(
    r",? (?:because|since|for|with|after|which)\b"
    r"|, \""  # the next field of a JSON object
    r"| \((?=[^()]{0,80}\d [-+*×x] )"  # working in brackets
)
_CONJUNCTION = re.compile(r"\b(?:and|or|but|if|when|while|where|since|because)\b")

# Words right before a value, or right after it, that show what it is.
_NOTHING_BEFORE = re.compile(r"\W*(?:(?:about|approximately|around|\w{1,2} =) )?")
_STATES = re.compile(
    r"(?:=|\b(?:is|are|was|were|get|gives(?: us)?)(?: about| approximately| only)?) \Z"
)
_BEFORE_YEAR = re.compile(
    r"(?:\b(?i:in|of|for|from|to|and|between|since|until|by|the|year|fiscal|FY)"
    rf"|{MONTH},?|\d,|'s) \Z"
)
_BEFORE_LABEL = re.compile(rf"(?:{MONTH}\.?|\b(?i:step|note|page|item|figure|table)) \Z")
_AFTER_LABEL = re.compile(rf"(?:st|nd|rd|th)?(?: of)? {MONTH}| decimal place| significant")
_REST_OF_RANGE = re.compile(r"(?:-| to | or )\W?\d")
_START_OF_RANGE = re.compile(r"\d(?:-| to | or )\Z")


@dataclass(frozen=True)
class Answer:
    """What a text gives as its answer.

    Attributes:
        values: Those that stand in the answer's place. The answer is clear if there is one.
        rivals: Other values that may be meant instead. They cannot pass, but a match is no fail.
    """

    values: list[Value] = field(default_factory=list)
    rivals: list[Value] = field(default_factory=list)

    def without(self, is_aside: Callable[[Value], bool]) -> "Answer":
        """The same, with some of its values as rivals."""
        kept: list[Value] = []
        rivals = list(self.rivals)
        for value in self.values:
            (rivals if is_aside(value) else kept).append(value)
        return Answer(kept, rivals)


class Reader:
    """Finds the answer of a reference, or of a prediction.

    Args:
        question: A number that only repeats it is no answer.
        expected: For a prediction, the references. They show whether a date can be an answer.
    """

    def __init__(self, question: str = "", expected: list[Answer] | None = None) -> None:
        values = [value for answer in expected or [] for value in answer.values]
        self._question = question.lower()
        self._keeps_all = (
            expected is None
            or any(len(answer.values) > 1 for answer in expected)
            or any(map(_is_label, values))
        )
        self._keeps_years = any(value.is_year for value in values)

    def read(self, written: str) -> Answer:
        text = _BETWEEN_BOXES.sub(", ", plain(written))
        markers = list(_MARKER.finditer(text))
        marked = self._marked(markers[-1]) if markers else None
        return marked or self._unmarked(without_numbering(text))

    def _marked(self, marker: re.Match[str]) -> Answer | None:
        """What is in the marker's box, or in the rest of its sentence."""
        rest = marker.string[marker.end() :]
        if marker["box"]:
            values, rest = _in_box(rest)
            answer = Answer(values)
        else:
            sentence, rest = _split_first_sentence(without_numbering(rest))
            answer = self._in_sentence(_without_explanation(sentence))
            if not answer.values:
                return None
            # "Answer:" may head a whole solution, of which this is only the first step.
            if marker[0].endswith(":") and not _NOTHING_BEFORE.fullmatch(answer.values[0].before):
                closing = self._unmarked(rest).values
                if closing and not _is_among(closing[-1], answer.values):
                    return Answer(rivals=answer.values + answer.rivals + closing)
        if corrections := _corrections(rest):
            return Answer(rivals=answer.values + corrections)
        return answer

    def _unmarked(self, text: str) -> Answer:
        """What is in the last sentence with a value, unless an earlier one stands out."""
        earlier = _sentences(text)
        rivals: list[Value] = []
        closing: list[Value] = []
        while earlier and not closing:
            answer = self._in_sentence(earlier.pop())
            closing = answer.values
            rivals += answer.rivals
        if not closing:
            return Answer(rivals=rivals)

        last = closing[0].sentence
        concludes = bool(_CONCLUDES.search(last))
        bold = _only_value_in_bold(text)
        if bold and (not concludes or _is_among(bold, closing)):
            return Answer([bold], rivals)
        if earlier and as_number(earlier[0].strip(" *.")):  # a bare number, then its reasons
            return Answer(rivals=values_in(earlier[0]) + closing + rivals)
        if concludes or any(map(_CONCLUDES.search, earlier)):
            return Answer(closing, rivals)

        # A text that concludes nothing may give its answer first, and then the details.
        opening = self._first_values(earlier)
        if len(opening) == 1 and len(closing) > 1 and _is_stated(opening[0]):
            return Answer(opening, rivals + closing)
        if self._is_about_another_year(closing[0].sentence) and opening:
            return Answer(rivals=closing + rivals + opening)
        return Answer(closing, rivals + opening)

    def _is_about_another_year(self, sentence: str) -> bool:
        asked = set(_YEAR.findall(self._question))
        named = set(_YEAR.findall(sentence))
        return bool(asked and named) and asked.isdisjoint(named)

    def _first_values(self, sentences: list[str]) -> list[Value]:
        for sentence in sentences:
            if values := self._in_sentence(sentence).values:
                return values
        return []

    def _in_sentence(self, sentence: str) -> Answer:
        """The sentence's values. Those that only describe its answer are rivals."""
        answer = Answer(values_in(sentence), hints_in(sentence)).without(_is_manner_of_speech)
        if self._keeps_all:
            return answer
        if _TABLE_ROW_OR_CHECK.search(sentence):
            return Answer(rivals=answer.values + answer.rivals)
        answer = answer.without(self._is_date_or_label).without(self._is_echo)
        if _has_values_in_subject(answer.values):
            return Answer(answer.values[-1:], answer.rivals + answer.values[:-1])
        # "The gap between the two bars is 3" leaves no doubt.
        if len(answer.values) == 1 and _is_stated(answer.values[0]):
            return Answer(answer.values)
        return answer

    def _is_date_or_label(self, value: Value) -> bool:
        if value.is_year:
            return not self._keeps_years and bool(_BEFORE_YEAR.search(value.before))
        return _is_label(value)

    def _is_echo(self, value: Value) -> bool:
        """Whether the question has the number, with the same word before it or after it."""
        text = value.text.lower()
        if text not in self._question or _is_stated(value):
            return False
        if _START_OF_RANGE.search(value.before) or _REST_OF_RANGE.match(value.after):
            return False
        phrases = []
        if before := re.search(r"[^\W\d]+ \Z", value.before):
            phrases.append(before[0].lower() + text)
        if after := re.match(r"[ -][^\W\d]+", value.after):
            phrases.append(text + after[0].lower())
        return any(
            re.search(rf"(?<![\w.]){re.escape(phrase)}(?!\w|[.,]\d)", self._question)
            for phrase in phrases
        )


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _END_OF_SENTENCE.split(text) if sentence.strip()]


def _split_first_sentence(text: str) -> tuple[str, str]:
    sentence, *rest = _END_OF_SENTENCE.split(text.lstrip(" \n*:"), maxsplit=1)
    return sentence, "".join(rest)


def _in_box(text: str) -> tuple[list[Value], str]:
    """The values of the box that opened before the text, and what follows the box."""
    depth = 1
    end = len(text)
    for brace in _BRACE.finditer(text):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            end = brace.start()
            break
    content = " ".join(text[:end].split())
    rest = text[end + 1 :]
    values = values_in(content)
    unit = unit_around("", rest)
    if len(values) == 1 and values[0].number and unit.is_known:
        values = values_in(f"{content} {unit}")
    return values, rest


def _corrections(text: str) -> list[Value]:
    """The values after a word such as "wait", which may replace the answer before them."""
    retraction = _RETRACTS.search(text)
    sentences = _sentences(text[retraction.start() :]) if retraction else []
    return [value for sentence in sentences for value in values_in(sentence)]


def _without_explanation(sentence: str) -> str:
    """In "Answer: 45 for 3 shirts", the value that directly follows the marker is the answer."""
    head = _EXPLAINS.split(sentence, maxsplit=1)[0]
    values = values_in(head)
    if len(values) != 1 or re.search(r"=|\bor\b", sentence[len(head) :]):
        return sentence
    is_direct = _NOTHING_BEFORE.fullmatch(values[0].before) and len(values[0].after.split()) <= 1
    return head if is_direct else sentence


def _has_values_in_subject(values: list[Value]) -> bool:
    """True for "The cost of 3 shirts is $45", where only the last value is stated."""
    if len(values) < 2 or not _is_stated(values[-1]):
        return False
    *subject, last = values
    if any(_is_stated(value) or value.start == 0 for value in subject):
        return False
    return not _CONJUNCTION.search(last.sentence, subject[0].end, last.start)


def _only_value_in_bold(text: str) -> Value | None:
    """The one value that is in bold, however often."""
    found = []
    for sentence in _sentences(text):
        bold = {value.text for span in _BOLD.findall(sentence) for value in values_in(span)}
        if bold:
            found += [value for value in values_in(sentence) if value.text in bold]
    return found[-1] if len({value.text for value in found}) == 1 else None


def _is_among(value: Value, others: list[Value]) -> bool:
    return any(value.text == other.text for other in others)


def _is_stated(value: Value) -> bool:
    return bool(_STATES.search(value.before))


def _is_label(value: Value) -> bool:
    """True for the number of a day, a page, a step or of decimal places."""
    is_named = _BEFORE_LABEL.search(value.before) or _AFTER_LABEL.match(value.after)
    return bool(is_named) and value.text.isalnum()


def _is_manner_of_speech(value: Value) -> bool:
    """True for the number words of "this one", "the two lines" and "a three-year average"."""
    if not (value.number and value.number.is_in_words) or value.after.startswith((" or ", " to ")):
        return False
    if value.text.lower() in ("one", "zero", "half"):
        is_alone = value.start == 0 and len(value.after.split()) <= 1
        return not (is_alone or _is_stated(value))
    return value.before.lower().endswith(("the ", "these ")) or value.after.startswith("-")
