"""Searching the texts of an experiment's rows."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.text import as_document, as_messages, display_text
from langchain_customeval.store.projects import Project
from langchain_customeval.store.store import Store
from langchain_customeval.text.normalize import fold

_SEARCHED = ("inputs", "outputs", "expected", "context", "error")
_WORDS_FOR_SQLITE = 5
_PLAIN_TYPES = frozenset({str, int, float, type(None)})
_MARKS_OF_A_MESSAGE = frozenset({"role", "type", "from", "page_content"})


def search(store: Store, project: Project, query: str) -> list[int]:
    """The numbers of the rows with a text that holds `query`, in any letter case and spacing.

    The names of fields, and the ids and token counts of messages, are no part of a text.
    """
    wanted = re.compile(r"\s+".join(map(re.escape, fold(query).split())))
    # SQLite rules out most rows by the ASCII letters and digits, which JSON never escapes.
    words = re.findall(r"[A-Za-z0-9]+", query)[:_WORDS_FOR_SQLITE]
    return [
        number
        for number, record in store.results.records_holding(project, words)
        if any(wanted.search(fold(text)) for text in _texts_of_record(record))
    ]


def _texts_of_record(record: dict[str, Any]) -> Iterator[str]:
    for name in _SEARCHED:
        if name in record:
            yield from _texts(record[name])


def _texts(value: Any) -> Iterator[str]:
    if value is None:
        return
    if isinstance(value, str):
        if not value.startswith("data:"):
            yield value
        return
    if not _is_plain_record(value):
        if document := as_document(value):
            yield document.page_content
            return
        with suppress(EvaluationError):  # what is not understood is searched as other data is
            if messages := as_messages(value):
                for message in messages:
                    yield str(message.text)
                    for call in calls_of(message):
                        yield from _texts([call.name, call.args])
                return
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    else:
        yield display_text(value)


def _is_plain_record(value: Any) -> bool:
    """Most records are like this, and trying to read them as messages is slow."""
    return (
        isinstance(value, dict)
        and _MARKS_OF_A_MESSAGE.isdisjoint(value)
        and _PLAIN_TYPES.issuperset(map(type, value.values()))
    )
