"""Searching the texts of an experiment's rows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.text import as_document, as_messages, display_text
from langchain_customeval.reports.images import without_images
from langchain_customeval.store.projects import Project
from langchain_customeval.store.store import Store
from langchain_customeval.text.normalize import fold

_SEARCHED = ("inputs", "outputs", "expected", "context", "error")
_WORDS_FOR_SQLITE = 5
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u02bc\u201c\u201d\u201e", "'''\"\"\"")
_LISTS = (list, tuple)
_CONTAINERS = (dict, *_LISTS, Mapping)  # The test for a Mapping is slow.
_PLAIN_TYPES = frozenset({str, int, float, type(None)})
_MARKS_OF_A_MESSAGE = frozenset({"role", "type", "from", "page_content"})


def search(store: Store, project: Project, query: str) -> list[int]:
    """The numbers of the rows with a text that holds `query`, in any letter case and spacing.

    The names of fields, and the ids and token counts of messages, are no part of a text.
    """
    wanted = re.compile(r"\s+".join(map(re.escape, _plain(query).split())))

    def holds_it(values: Iterable[Any]) -> bool:
        return any(wanted.search(_plain(text)) for value in values for text in _texts(value))

    # SQLite rules out most rows by the ASCII letters and digits, which JSON never escapes.
    words = re.findall(r"[A-Za-z0-9]+", query)[:_WORDS_FOR_SQLITE]
    results = store.results
    found = {
        number
        for number, record in results.records_holding(project, words)
        if holds_it(record[name] for name in _SEARCHED if name in record)
    }
    others = [
        number for number in results.retrievals_holding(project, words) if number not in found
    ]
    for row in results.rows(project, others):
        assert row.recording is not None
        if holds_it(step.outputs for step in row.recording.of_kind("retriever")):
            found.add(row.number)
    return sorted(found)


def _plain(text: str) -> str:
    return text.lower() if text.isascii() else fold(text.translate(_STRAIGHT_QUOTES))


def _texts(value: Any) -> Iterator[str]:
    if value is None:
        return
    if isinstance(value, str):
        yield without_images(value)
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
    if isinstance(value, _CONTAINERS):
        for item in value if isinstance(value, _LISTS) else value.values():
            if isinstance(item, str):
                yield without_images(item)
            else:
                yield from _texts(item)
    else:
        yield display_text(without_images(value))


def _is_plain_record(value: Any) -> bool:
    """Most records are like this, and trying to read them as messages is slow."""
    return (
        isinstance(value, dict)
        and _MARKS_OF_A_MESSAGE.isdisjoint(value)
        and _PLAIN_TYPES.issuperset(map(type, value.values()))
    )
