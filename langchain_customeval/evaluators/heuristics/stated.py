"""Finding the part of a text that states its answer."""

import re
from dataclasses import dataclass

from langchain_customeval.evaluators.heuristics.notation import standardize, without_text_commands
from langchain_customeval.evaluators.heuristics.units import NO_UNIT, Unit, unit_after

_MARKER = re.compile(
    # "#### 2. Conclusion" is a Markdown heading, and "#### 2" is GSM8K's answer.
    r"####(?=[ $¤]*+[-\d.])(?! *+\d++(?:\.\d++)*[.):] ++[^\W\d])"
    r"(?! *+[\d.]++ (?-i:[A-Z][a-z]).{0,200}\n\s*+\S)"
    r"|(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|\b(?:final )?answer(?: is)?\W{0,4}:|\banswer is\b|答案(?:[是为]:?|:)",
    re.IGNORECASE,
)
# "To see what the answer is" states no answer.
_ASKS = re.compile(r"\bwhat(?:ever)? (?:the|y?our|my) (?:\w+ )?\Z", re.IGNORECASE)
_ASKS_CHARS = 40
_RETRACTS = re.compile(
    r"(?:\A|(?<=[.!?,\n])) ?(?:"
    r"(?:(?:but|oh|hmm|wait|actually|no|oops|sorry)[,.!: —-]{1,3}){1,3}"
    r"(?:(?:that|this)(?:['’]s| is) (?:wrong|incorrect|not (?:right|correct))|scratch that)\b"
    # These also open an apology for an earlier turn, so the new value must follow.
    r"|(?:correction|I meant?|(?:oops|sorry|wait)[,.!] I (?:meant?|made a mistake)|wait[,.!] no"
    r"|no[,.!]? wait|(?:wait|actually|no|sorry)[,.!]? it(?:['’]s| is| should be)(?: actually)?)"
    r"(?=[,.:]? (?:it(?:['’]s| is| should be) )?[-$€£¤]{0,2}\d))",
    re.IGNORECASE,
)
_DIGITS_KEPT = (
    r"\d{1,2} ?(?:decimals?(?: places?| digits?| points?)?\b|places\b"
    r"|sig(?:nificant|\.)? (?:fig(?:ure)?|digit)s?\b|d\.?p\b|s\.?f\b)"
)
_ROUNDED_TO = (
    r"(?:(?:rounded|rounding|correct|accurate) (?:off |up |down )?)?"
    rf"\bto (?:{_DIGITS_KEPT}|the nearest [$¤]?\d[\d,]*+(?:\.\d++)?)"
)
_PRECISION = re.compile(
    rf" ?\((?:{_ROUNDED_TO}|{_DIGITS_KEPT})\.?\)|,? ?{_ROUNDED_TO}", re.IGNORECASE
)
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]++)\*\*")
_WRITTEN_SENTENCE = re.compile(r"[\s*:]*+.*?(?:\.\*{0,2} |。|$)", re.MULTILINE)
_BRACE = re.compile(r"\\.|[{}]")
_NEXT_BOX = re.compile(r"(?:[\s$,]|\\[()]|\band\b|\bor\b){1,12}")
_END_OF_FORMULA = re.compile(r"\A ?(?:\$++|\\[)\]])")
_DISPLAY_FORMULA = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.DOTALL)


@dataclass(frozen=True)
class Statement:
    """A standardized text, and the part of it that is marked as the answer.

    Attributes:
        marked: What is in the last box, or the sentence after the last marker.
        rest: Everything after that marker.
        bold: What is in bold in the marked sentence.
        unit_after_box: The kilometres of `\\boxed{5} km`.
    """

    text: str
    marked: str = ""
    rest: str = ""
    boxed: bool = False
    unit_after_box: Unit = NO_UNIT
    bold: tuple[str, ...] = ()


def statement(written: str) -> Statement:
    """Find the last marked answer. If the text takes it back, only what follows counts."""
    text = _without_precision(standardize(written))
    markers = [marker for marker in _MARKER.finditer(text) if not _only_asks(marker)]
    if retractions := list(_RETRACTS.finditer(text, markers[-1].end() if markers else 0)):
        return Statement(text[retractions[-1].end() :].lstrip(",.:! "))
    if not markers:
        return Statement(text)
    if markers[-1]["box"]:
        content = _last_boxes(text, markers)
        unit = _unit_after_box(text, markers[-1])
        return Statement(text, content, content, boxed=True, unit_after_box=unit)
    rest = text[markers[-1].end() :].lstrip()
    display = _DISPLAY_FORMULA.match(rest)
    sentence = display[0] if display else re.split(r"\n|\. |。", rest, maxsplit=1)[0]
    return Statement(text, sentence, rest, bold=_bold_after_marker(written))


def _bold_after_marker(written: str) -> tuple[str, ...]:
    """Standardizing drops emphasis, so it is looked for in the text as it was written."""
    start = max((marker.end() for marker in _MARKER.finditer(written)), default=None)
    sentence = None if start is None else _WRITTEN_SENTENCE.match(written, start)
    if sentence is None:
        return ()
    spans = _BOLD.finditer(written, 0, sentence.end())
    return tuple(standardize(span[1]) for span in spans if span.start() >= sentence.start())


def _without_precision(text: str) -> str:
    """Remove "to 2 decimal places", unless it holds the only number."""
    shorter = _PRECISION.sub("", text)
    return shorter if re.search(r"\d", shorter) else text


def _only_asks(marker: re.Match[str]) -> bool:
    if marker[0].lower() != "answer is":
        return False
    start = marker.start()
    return bool(_ASKS.search(marker.string, max(0, start - _ASKS_CHARS), start))


def _last_boxes(text: str, markers: list[re.Match[str]]) -> str:
    """What is in the last box, and in those beside it: `\\boxed{2} or \\boxed{3}` is one answer."""
    contents: list[str] = []
    limit = len(text)
    for marker in reversed(markers):
        if not marker["box"]:
            break
        end = _closing_brace(text, marker.end(), limit)
        if contents and not _NEXT_BOX.fullmatch(text, end + 1, limit):
            break
        contents.append(text[marker.end() : end])
        limit = marker.start()
    return ", ".join(dict.fromkeys(reversed(contents)))


def _unit_after_box(text: str, box: re.Match[str]) -> Unit:
    end = _closing_brace(text, box.end(), len(text))
    return unit_after(_END_OF_FORMULA.sub("", without_text_commands(text[end + 1 :])))


def _closing_brace(text: str, start: int, limit: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start, limit):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.start()
    return limit
