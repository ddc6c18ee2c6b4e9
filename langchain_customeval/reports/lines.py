"""A row as one line of a list."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from rapidfuzz.distance import Prefix

from langchain_customeval.core.fields import CONTEXT_NAMES, NO_KEYS, FieldKeys
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.row import Row
from langchain_customeval.failures import ErrorKind, EvaluationError, error_line
from langchain_customeval.messages.text import as_messages, display_text
from langchain_customeval.reports.images import without_images

_LONG_START = 60
_UNREADABLE = (ErrorKind.AMBIGUOUS_FIELD, ErrorKind.UNKNOWN_SHAPE)


class Line(NamedTuple):
    question: str
    answer: str
    reference: str


class Lines:
    """Makes the lines of one experiment, without what all its inputs share, such as a prompt.

    Attributes:
        samples: Rows from all over the experiment, which show what that is.
    """

    def __init__(self, samples: Iterable[Row] = ()) -> None:
        self.samples = list(samples)
        asked = [_asked(row, NO_KEYS) for row in self.samples]
        self._same: dict[str, str] = {}
        self._starts: dict[str, str] = {}
        if all(fields == asked[0] for fields in asked):
            return
        for name in asked[0]:
            texts = [fields.get(name, "") for fields in asked]
            if len(set(texts)) == 1:
                self._same[name] = texts[0]
                continue
            start = texts[0][: Prefix.similarity(min(texts), max(texts))]
            end = max(start.rfind(mark) + len(mark) for mark in ("\n", ". ", ": "))
            if end >= _LONG_START:
                self._starts[name] = start[:end]

    def of(self, row: Row, metric: Metric | None = None) -> Line:
        """With the output and the reference that the metric read."""
        keys = metric.field_keys if metric else NO_KEYS
        shown = replace(
            row, outputs=without_images(row.outputs), expected=without_images(row.expected)
        )
        texts = shown.texts(keys)
        answer = error_line(row.error) if row.error else texts["prediction"]
        if answer and answer.startswith("{"):
            answer = _unread_fields(shown, keys) or answer
        reference = texts["reference"]
        if isinstance(reference, list):
            reference = " | ".join(reference)
        question = self._question(_asked(row, keys)) or texts["input"]
        return Line(*(without_images(text or "") for text in (question, answer, reference)))

    def _question(self, fields: dict[str, str]) -> str:
        own = {name: text for name, text in fields.items() if self._same.get(name) != text}
        for name, start in self._starts.items():
            if own.get(name, "").startswith(start):
                own[name] = "… " + own[name].removeprefix(start)
        if len(own) == 1:
            return next(iter(own.values()))
        return _joined(own)


def _joined(texts: dict[str, str]) -> str:
    return " · ".join(f"{name}: {text}" for name, text in texts.items())


def _unread_fields(row: Row, keys: FieldKeys) -> str | None:
    """The text of each field of the outputs, where no prediction can be read from them."""
    try:
        _ = row.case().with_keys(keys).prediction
    except EvaluationError as error:
        if error.kind in _UNREADABLE and isinstance(row.outputs, dict):
            return _joined({name: display_text(item) for name, item in row.outputs.items()})
    return None


def _asked(row: Row, keys: FieldKeys) -> dict[str, str]:
    """The text of each field of the input. Of a conversation, that is the user's last message."""
    try:
        value = row.case().with_keys(keys)._raw_input
    except EvaluationError:  # It has several fields.
        value = row.inputs
    if not isinstance(value, dict) or _last_question(value) is not None:
        value = {"input": value}
    return {
        str(name): _last_question(item) or display_text(without_images(item))
        for name, item in value.items()
        if name not in CONTEXT_NAMES
    }


def _last_question(value: Any) -> str | None:
    with suppress(EvaluationError):
        for message in reversed(as_messages(value, "user") or ()):
            if message.type == "human":
                return str(message.text) or ("[attachment]" if message.content else "")
    return None
