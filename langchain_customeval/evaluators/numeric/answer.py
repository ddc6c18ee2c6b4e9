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
    # "#### 2. Conclusion" is a Markdown heading, and "#### 2" is GSM8K's answer.
    r"####(?=[ $]*+[-\d.])(?! *+\d++(?:\.\d++)*[.):] ++[^\W\d])"
    r"(?! *+[\d.]++ [A-Z][a-z].{0,200}\n\s*+\S)"
    r"|(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|(?i:answer(?: is)?\W{0,4}:|(?<!what the )answer is\b(?! not))|答案(?:[是为]:?|:)"
)
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(r"\}(?:[\s,]|\band\b|\bor\b){1,12}\\boxed\{")
_END_OF_SENTENCE = re.compile(r"\n|[.!?](?<!\b[A-Z]\.)\**+ (?![a-z\d])|(?<=\d)!(?!\S)|(?<=\d)\. ")
_BEFORE_CONCLUSION = re.compile(r"[,;] (?=(?:so|therefore|thus|hence) )")
_CONCLUDES = re.compile(r"(?i)\b(?:so|therefore|thus|hence)\b|=")
_RETRACTS = re.compile(
    r"(?i)\b(?:wait|actually|oops|sorry|wrong|mistake|correction|meant|no(?=,))\b|\A ?or\b"
)
_PRECISION = re.compile(r" (?:\d\d?|one|two|three|four) (?:decimal|significant) [a-z]+")
_EXPLAINS = re.compile(
    r",? (?:because|since|for|with|after|which)\b|, \"| \((?=[^()]{0,80}\d [-+*×x] )"
)
_OPENS = re.compile(r"\W*(?:(?:about|approximately|around|\w{1,2} =) )?")
_STATES = re.compile(r"(?:=|\b(?:is|are|was|were|get|gives(?: us)?)(?: about| approximately)?) \Z")
_CONJUNCTION = re.compile(r"\b(?:and|or|but|if|when|while|where|since|because)\b")
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,40})\*\*")
_LABEL_BEFORE = re.compile(rf"(?:{MONTH}\.?|\b(?i:step|note|page|item|figure|table)) \Z")
_MONTH_AFTER = re.compile(rf"(?:st|nd|rd|th)?(?: of)? {MONTH}")
_LEADS_TO_YEAR = re.compile(
    rf"(?:\b(?i:in|of|for|from|to|and|between|since|until|by|the|year|fiscal|FY)|{MONTH},?|\d,|'s)"
    r" \Z|[(-]\Z"
)
_LEADS_TO_AMOUNT = re.compile(r"(?:[=:]|\b(?:is|are|was|were|total of|gets?|has|or)|\d to) \Z")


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
        if re.search(r"\d", shorter := _PRECISION.sub("", text)):
            text = shorter
        markers = list(_MARKER.finditer(text))
        marked = self._after_marker(markers[-1]) if markers else None
        return marked or self._unmarked(without_numbering(text))

    def _after_marker(self, marker: re.Match[str]) -> Answer | None:
        rest = marker.string[marker.end() :]
        if marker["box"]:
            values, rest = _in_box(rest)
            answer = Answer(values)
        else:
            rest = without_numbering(rest).lstrip(" \n*:")
            end = _END_OF_SENTENCE.search(rest)
            sentence = rest[: end.start()] if end else rest
            rest = rest[end.end() :] if end else ""
            answer = self._weighed(_without_explanation(sentence), is_final=True)
            if not answer.values:
                return None
            if not _OPENS.fullmatch(answer.values[0].before) and marker[0].endswith(":"):
                # The marker may head a whole solution, of which this is only the first step.
                closing = self._unmarked(rest).values
                if closing and closing[-1].text not in [value.text for value in answer.values]:
                    return Answer(rivals=answer.values + answer.rivals + closing)
        retraction = _RETRACTS.search(rest)
        later = _sentences(rest[retraction.start() :]) if retraction else []
        if corrections := [value for sentence in later for value in values_in(sentence)]:
            return Answer(rivals=answer.values + corrections)
        return answer

    def _unmarked(self, text: str) -> Answer:
        """The last sentence with a value. A text that concludes nothing may answer first."""
        sentences = _sentences(text)
        is_alone = len(sentences) == 1
        rivals: list[Value] = []
        closing = Answer()
        while sentences and not closing.values:
            sentence = sentences.pop()
            concludes = bool(_CONCLUDES.search(sentence))
            closing = self._weighed(sentence, is_final=concludes or is_alone)
            rivals += closing.rivals
        if not closing.values:
            return Answer(rivals=rivals)
        bold = _in_bold([*sentences, sentence])
        if bold and (not concludes or bold.text in [value.text for value in closing.values]):
            return Answer([bold], rivals)
        if sentences and as_number(sentences[0].strip(" *.")):
            return Answer(rivals=values_in(sentences[0]) + closing.values + rivals)
        if concludes or any(map(_CONCLUDES.search, sentences)):
            return Answer(closing.values, rivals)
        answers = (self._weighed(earlier, is_final=False).values for earlier in sentences)
        opening = next(filter(None, answers), [])
        if len(opening) == 1 < len(closing.values) and _STATES.search(opening[0].before):
            return Answer(opening, rivals + closing.values)
        return Answer(closing.values, rivals + opening)

    def _weighed(self, sentence: str, *, is_final: bool) -> Answer:
        """The sentence's values, without those that only describe its answer."""
        is_table_row = " | " in sentence
        answer = Answer(values_in(sentence), hints_in(sentence)).without(_is_manner_of_speech)
        if self._keeps_all:
            return answer
        answer = answer.without(lambda value: is_table_row or self._is_date(value))
        new = answer.without(self._is_echo)
        answer = new if new.values or not is_final else answer
        if _has_values_in_subject(answer.values):
            return Answer(answer.values[-1:], answer.rivals + answer.values[:-1])
        if len(answer.values) == 1 and _STATES.search(answer.values[0].before) and answer.values[0].number and not answer.values[0].number.is_in_words:
            return Answer(answer.values)
        return answer

    def _is_date(self, value: Value) -> bool:
        if value.is_year:
            return not self._keeps_years and bool(_LEADS_TO_YEAR.search(value.before))
        return _is_label(value)

    def _is_echo(self, value: Value) -> bool:
        """Whether the question has the number, with the same word before it or after it."""
        text = value.text.lower()
        if text not in self._question or _LEADS_TO_AMOUNT.search(value.before):
            return False
        if value.before.endswith("-") or re.match(r"(?:-| to | or )\W?\d", value.after):
            return False
        before = re.search(r"[^\W\d]+ \Z", value.before)
        after = re.match(r"[ -][^\W\d]+", value.after)
        phrases = [before and before[0] + text, after and text + after[0]]
        return any(
            re.search(rf"(?<![\w.]){re.escape(phrase.lower())}(?!\w|[.,]\d)", self._question)
            for phrase in filter(None, phrases)
        )


def _sentences(text: str) -> list[str]:
    sentences = _END_OF_SENTENCE.split(_BEFORE_CONCLUSION.sub("\n", text))
    return [sentence for sentence in sentences if sentence.strip()]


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


def _without_explanation(sentence: str) -> str:
    """In "Answer: 45 for 3 shirts", the value that directly follows the marker is the answer."""
    head = _EXPLAINS.split(sentence, maxsplit=1)[0]
    values = values_in(head)
    if len(values) != 1 or re.search(r"=|\bor\b", sentence[len(head) :]):
        return sentence
    is_direct = _OPENS.fullmatch(values[0].before) and len(values[0].after.split()) <= 1
    return head if is_direct else sentence


def _has_values_in_subject(values: list[Value]) -> bool:
    """True for "The cost of 3 shirts is $45", where only the last value is stated."""
    if len(values) < 2 or not _STATES.search(values[-1].before):
        return False
    *subject, last = values
    if any(_STATES.search(value.before) or value.start == 0 for value in subject):
        return False
    return not _CONJUNCTION.search(last.sentence, subject[0].end, last.start)


def _in_bold(sentences: list[str]) -> Value | None:
    """The one value that is in bold, however often."""
    found = []
    for sentence in sentences:
        bold = {value.text for span in _BOLD.findall(sentence) for value in values_in(span)}
        found += [value for value in values_in(sentence) if value.text in bold] if bold else []
    return found[-1] if len({value.text for value in found}) == 1 else None


def _is_label(value: Value) -> bool:
    """True for the number of a day, a page or a step."""
    is_named = _LABEL_BEFORE.search(value.before) or _MONTH_AFTER.match(value.after)
    return bool(is_named) and value.text.isdecimal()


def _is_manner_of_speech(value: Value) -> bool:
    """True for the number words of "this one", "the two lines" and "a three-year average"."""
    if not (value.number and value.number.is_in_words) or value.after.startswith((" or ", " to ")):
        return False
    if value.text.lower() in ("one", "zero", "half"):
        if value.before.lower().endswith(("there is ", "there are ", "only ", "answer is ")):
            return False
        return value.start > 0 or len(value.after.split()) > 1
    return value.before.lower().endswith(("the ", "these ")) or value.after.startswith("-")
