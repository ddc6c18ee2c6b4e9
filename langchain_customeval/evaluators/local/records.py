"""A context's records and tables as sentences, which is what an entailment model can read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_customeval.evaluators.local.markdown import Block, blocks
from langchain_customeval.evaluators.local.sentences import sentences
from langchain_customeval.messages.calls import parse_json

_NAMING_FIELDS = ("name", "title", "id")
_CONTAINERS = ("attributes", "properties", "fields", "data", "metadata")
_YES = ("yes", "true", "✓", "✔", "✅")
_NO = ("no", "false", "✗", "✘", "❌")
_PROSE_WORDS = 12
_SMALL_RECORD_CHARS = 300
_TABLE_RULE = re.compile(r"^[ |:]*-[ |:-]*\|[ |:-]*$", re.MULTILINE)
_HOURS = re.compile(r"(\d{1,2}):(\d{1,2}) ?- ?(\d{1,2}):(\d{1,2})")


class Statement(NamedTuple):
    """`about` is the name of the record or the table's row that it comes from, if any."""

    text: str
    about: str = ""


def statements(text: str) -> list[Statement]:
    """One piece of context, sentence by sentence.

    >>> statements('{"city": "Leeds", "freeParking": false}')[0].text
    'The city of it is Leeds; it has no free parking.'
    """
    if isinstance(record := parse_json(text), dict | list):
        lines = list(_facts(record, "it", []))
    elif _TABLE_RULE.search(text):
        lines = list(map(_block_statement, blocks(text)))
    else:
        lines = [Statement(text)]
    return [Statement(sentence, line.about) for line in lines for sentence in sentences(line.text)]


def _block_statement(block: Block) -> Statement:
    """A row is about its first cell. A model takes "SSO: No" for a mention of SSO."""
    if not block.cells:
        return Statement(block.text)
    name = block.cells[0][1]
    parts = []
    for column, cell in block.cells:
        if cell.lower() in _YES:
            parts.append(f"{name} has {column}")
        elif cell.lower() in _NO:
            parts.append(f"{name} has no {column}")
        else:
            parts.append(f"{column}: {cell}" if column else cell)
    return Statement(", ".join(parts) + ".", name)


def _name_of(record: dict[str, Any]) -> tuple[str, str] | None:
    """Its name, and how to speak of it: "A1" and "order A1" for an `order_id`."""
    scalars = {
        _as_words(key): value for key, value in record.items() if isinstance(value, str | int)
    }
    for naming in _NAMING_FIELDS:
        if scalars.get(naming):
            return str(scalars[naming]), str(scalars[naming])
    for key, value in scalars.items():
        kind, _, last = key.rpartition(" ")
        if kind and value and last in (*_NAMING_FIELDS, "number"):
            return str(value), f"{kind} {value}"
    return None


def _record_facts(
    record: dict[str, Any], subject: str, path: list[str], about: str
) -> list[Statement]:
    if named := _name_of(record):
        name, phrase = named
        about = about or name
        subject = phrase if subject == "it" else f"{phrase} of {subject}"
        path = []
    fields = _same_together(record) if path else record
    facts = [
        fact
        for key, item in fields.items()
        for fact in _facts(item, subject, [*path, _as_words(key)], about)
    ]
    # Whatever finds a small record finds all of it, so that two are never mixed up.
    is_one_record = all(fact.about in (about, "") for fact in facts)
    is_small = sum(len(fact.text) for fact in facts) < _SMALL_RECORD_CHARS
    if facts and not path and is_one_record and is_small:
        return [Statement("; ".join(fact.text.rstrip(".") for fact in facts) + ".", about)]
    return facts


def _facts(value: Any, subject: str, path: list[str], about: str = "") -> Iterator[Statement]:
    """Sentences for any JSON value.

    Args:
        subject: How to speak of the record that holds the value.
        path: The field names from that record down to the value.
        about: The name of the outermost record that has one.
    """
    field = " ".join([name for name in path if name not in _CONTAINERS][-2:]) or "value"
    if isinstance(value, dict):
        yield from _record_facts(value, subject, path, about)
    elif isinstance(value, list):
        for item in value:
            yield from _facts(item, subject, path, about)
    elif isinstance(value, bool):
        yield Statement(_has_or_is(subject, field, value), about)
    elif isinstance(value, str) and len(value.split()) > _PROSE_WORDS and "." in value:
        yield Statement(value)  # Prose may be about anything.
    elif value not in (None, ""):
        yield Statement(f"The {field} of {subject} is {_with_clock_times(str(value))}.", about)


def _has_or_is(subject: str, field: str, is_true: bool) -> str:
    if field.endswith("ed") and " " not in field:  # as in "refunded"
        return f"{subject} is {'' if is_true else 'not '}{field}."
    return f"{subject} has {'' if is_true else 'no '}{field}."


def _same_together(fields: dict[str, Any]) -> dict[str, Any]:
    """Join the keys that have the same text, as an answer does with "Monday to Friday"."""
    keys_of: dict[str, list[str]] = defaultdict(list)
    others = {}
    for key, item in fields.items():
        if isinstance(item, str):
            keys_of[item].append(key)
        else:
            others[key] = item
    return {", ".join(keys): text for text, keys in keys_of.items()} | others


def _as_words(key: str) -> str:
    """Write `freeParking` and `free_parking` as "free parking"."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_", " ", key).lower()


def _with_clock_times(text: str) -> str:
    """Add to opening hours such as "11:30-20:0" the form in which an answer gives them."""
    hours = _HOURS.fullmatch(text)
    if hours is None:
        return text
    start = _clock_time(int(hours[1]), int(hours[2]))
    end = _clock_time(int(hours[3]), int(hours[4]))
    return f"{text}, from {start} to {end}"


def _clock_time(hour: int, minute: int) -> str:
    half_of_day = "AM" if hour % 24 < 12 else "PM"
    return f"{hour % 12 or 12}:{minute:02} {half_of_day}"
