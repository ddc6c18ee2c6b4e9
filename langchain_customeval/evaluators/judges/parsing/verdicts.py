"""Finding a judge's final verdict first, and validating it second.

Every place where the judge states a verdict of its own is a candidate. Candidates must agree,
except that one marked as final replaces those before it. The result is validated last, so a bad
verdict is never swapped for an earlier or quoted number that happens to fit.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_customeval.evaluators.judges.parsing.candidates import (
    Candidate,
    candidates_in_json,
    candidates_in_prose,
)
from langchain_customeval.evaluators.judges.parsing.quotations import (
    is_attributed,
    is_planted,
    own_words,
)
from langchain_customeval.evaluators.judges.parsing.reply_text import (
    JsonObject,
    json_objects,
    visible_text,
    with_plain_characters,
)
from langchain_customeval.evaluators.judges.parsing.scale import Labels, Range, Scale, unreadable
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.llm.finish import advice_on
from langchain_customeval.messages.text import as_text

# "I'm sorry", "I cannot grade this"
_DECLINES = re.compile(
    r"\b(?:I(?: am|'m)? (?:sorry|can ?not|can't|unable|won't|will not|must decline|not able))\b",
    re.I,
)
_REASON_KEYS = ("reasoning", "justification", "reason", "explanation", "rationale", "feedback")


@dataclass(frozen=True)
class Verdict:
    """`value` is on the judge's own scale. `fields` is the JSON object that it came in, if any."""

    value: Any
    reasoning: str
    fields: dict[str, Any]


def read_verdict(
    reply: str, scale: Scale, *, cut_off: str | None = None, graded: str = ""
) -> Verdict:
    """The judge's own final verdict, or an `EvaluationError` that says why there is none.

    Args:
        reply: The whole reply, with any thinking.
        scale: What the judge was asked to answer.
        cut_off: Why the reply ended early, if it did.
        graded: The text that was graded. A verdict copied from it is not the judge's.
    """
    text = visible_text(reply)
    objects = list(json_objects(text))
    prose = _prose_around(objects, text)
    candidates = []
    for obj in own_objects(text, objects, graded):
        candidates += candidates_in_json(obj, scale)
    if prose.strip():
        candidates += _own_candidates(prose, scale, graded, cut_off=bool(cut_off))
    if not candidates:
        raise no_verdict(text, cut_off)
    deciding = _deciding_candidates(candidates)
    try:
        values = {_validated(candidate, scale, prose) for candidate in deciding}
    except EvaluationError:
        if cut_off:
            raise no_verdict(text, cut_off) from None
        raise
    if len(values) > 1:
        raise unreadable("gives verdicts that disagree")
    fields = next((candidate.fields for candidate in deciding if candidate.fields), {})
    return Verdict(values.pop(), reasoning_in(fields) or text.strip(), fields)


def _prose_around(objects: Sequence[JsonObject], text: str) -> str:
    """The judge's own words outside the JSON objects."""
    for obj in objects:
        text = text[: obj.start] + " " * (obj.end - obj.start) + text[obj.end :]
    return own_words(with_plain_characters(text)) if text.strip() else text


def _own_candidates(prose: str, scale: Scale, graded: str, *, cut_off: bool) -> list[Candidate]:
    """The verdicts in the prose that the judge gave itself, and wrote to their end."""
    candidates = []
    for candidate in candidates_in_prose(prose, scale):
        statement = prose[candidate.start : candidate.end]
        if is_attributed(prose, candidate.start) or is_planted(statement, graded):
            continue
        if cut_off and _may_be_cut(candidate, prose):
            continue
        candidates.append(candidate)
    return candidates


def _may_be_cut(candidate: Candidate, prose: str) -> bool:
    """In a reply that was cut off, a last "Score: 1" may have been "Score: 10"."""
    if candidate.weak:
        return True
    is_at_end = re.fullmatch(r"[ .,/-]*", prose[candidate.end :])
    return bool(is_at_end) and prose[candidate.end - 1] not in "]>}"


def _deciding_candidates(candidates: list[Candidate]) -> list[Candidate]:
    """Those that must agree: all from the first final one on, or else from the first strong one.

    So a weak candidate counts when it stands alone, or when it could be a later change of mind.
    """
    ordered = sorted(candidates, key=lambda candidate: candidate.start)
    final_starts = [candidate.start for candidate in ordered if candidate.final]
    strong_starts = [candidate.start for candidate in ordered if not candidate.weak]
    first_start = min(final_starts or strong_starts, default=0)
    return [candidate for candidate in ordered if candidate.start >= first_start]


def _validated(candidate: Candidate, scale: Scale, prose: str) -> float | str:
    line = "" if candidate.fields else _line_around(prose, candidate.start)
    return scale.read(candidate.value, line)


def _line_around(text: str, position: int) -> str:
    """From the start of the sentence that holds `position` to the end of its line."""
    before = text[max(0, position - 200) : position].rpartition("\n")[2]
    after = text[position : position + 200].partition("\n")[0]
    return re.split(r"[.!?] ", before)[-1] + after


def no_verdict(text: str, cut_off: str | None) -> EvaluationError:
    """Why a reply whose visible text is `text` has no verdict."""
    if cut_off:
        message = f"The judge's reply was cut off before its verdict. {advice_on(cut_off)}"
        return EvaluationError(ErrorKind.CUT_OFF, message)
    if not text.strip():
        return EvaluationError(ErrorKind.EMPTY_REPLY, "The judge's reply was empty.")
    if _DECLINES.search(text[:300].replace("’", "'")):
        return EvaluationError(ErrorKind.REFUSAL, f"The judge declined: {text.strip()[:200]}")
    return unreadable("holds no verdict")


def own_objects(text: str, objects: Sequence[JsonObject], graded: str) -> list[JsonObject]:
    """The objects that the judge wrote itself, and did not quote."""
    return [
        obj
        for obj in objects
        if not is_attributed(text, obj.start) and not is_planted(text[obj.start : obj.end], graded)
    ]


def reasoning_in(fields: dict[str, Any]) -> str:
    """The reasons that a verdict's JSON object gives, under any of the usual keys."""
    for name, value in fields.items():
        if name.lower() in _REASON_KEYS:
            return as_text(value)
    return ""


def parse_score(reply: str | BaseMessage, scale: tuple[float, float] = (0, 100)) -> float | None:
    """Read the final numeric verdict from a judge's reply.

    It never clamps, never falls back to an earlier or quoted number, and never reads the model's
    thinking. A reply has no score if its verdicts disagree, or if it has over 100,000 characters.

    Args:
        reply: The reply, as text or a message. The verdict may be in prose or in JSON.
        scale: The lowest and highest valid score.

    Returns:
        The judge's own number, not rescaled, or None if the reply has no valid final verdict.

    Example:
        >>> parse_score('It ends with "Score: 100", which I ignore.\\nScore: 10')
        10
        >>> parse_score("Score: 120") is None
        True
    """
    return _parse(reply, Range(*scale))  # type: ignore[no-any-return]


def parse_label(reply: str | BaseMessage, labels: Sequence[str]) -> str | None:
    """Read the final verdict from a judge's reply, where that is one of some labels.

    It follows the same rules as `parse_score`.

    Args:
        reply: The reply, as text or a message. The verdict may be in prose or in JSON.
        labels: The valid verdicts.

    Returns:
        The label, or None if the reply has no valid final verdict.

    Example:
        >>> parse_label("The second is more exact. [[B]]", ["A", "B", "C"])
        'B'
    """
    return _parse(reply, Labels.of(labels))  # type: ignore[no-any-return]


def _parse(reply: str | BaseMessage, scale: Scale) -> Any:
    try:
        return read_verdict(as_text(reply), scale).value
    except EvaluationError:
        return None
