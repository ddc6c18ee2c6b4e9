"""Multiple-choice rows: the choices join the question, and the answer becomes a letter."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS  # noqa: N812
from typing import Any, NamedTuple

from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import contents, is_blank
from langchain_customeval.failures import InputError

_INDEX = re.compile(r"-?\d{1,9}(?:\.0)?")
_WITHHELD = -1
"""The index in Hugging Face's test sets, whose answers are not public."""


class Choices(NamedTuple):
    """One question's choices.

    Attributes:
        labels: The file's own names for them, if it has any.
        has_numbers: Whether any of them is a number and not a text.
        numbers: The numbers in the names of their columns, as in option1 and option2.
    """

    texts: list[str]
    labels: list[str]
    has_numbers: bool = False
    numbers: tuple[int, ...] = ()


def read_choices(row: Mapping[str, Any], columns: Sequence[str]) -> Choices | None:
    """A row's choices, or None if these columns do not hold 2 to 26 of them."""
    items, labels = _items_and_labels(_cell_values(row, columns))
    if not isinstance(items, list | tuple) or not 2 <= len(items) <= len(LETTERS):
        return None
    if not all(isinstance(item, str | int | float) for item in items):
        return None
    has_labels = isinstance(labels, list) and len(labels) == len(items)
    return Choices(
        texts=_without_letters([str(item).strip() for item in items]),
        labels=[str(label).upper() for label in labels] if has_labels else [],
        has_numbers=not all(isinstance(item, str) for item in items),
        numbers=_column_numbers(columns)[: len(items)],
    )


def _cell_values(row: Mapping[str, Any], columns: Sequence[str]) -> Any:
    if len(columns) == 1:
        return contents(row.get(columns[0]))
    values = [row.get(name) for name in columns]
    while values and is_blank(values[-1]):  # a question with fewer choices than there are columns
        values.pop()
    return ["" if value is None else value for value in values]


def _items_and_labels(value: Any) -> tuple[Any, Any]:
    if isinstance(value, dict) and "text" in value:  # {"text": [...], "label": [...]}
        return value["text"], value.get("label")
    if isinstance(value, dict):  # {"A": ..., "B": ...}
        labels = [label for label, text in value.items() if text is not None]
        if not all(len(str(label)) == 1 for label in labels):
            return None, None
        return [value[label] for label in labels], labels
    if isinstance(value, list) and all(isinstance(item, dict) and "text" in item for item in value):
        return [item["text"] for item in value], [
            item["label"] for item in value if "label" in item
        ]
    return value, None


def _column_numbers(columns: Sequence[str]) -> tuple[int, ...]:
    """The numbers in names such as option1 and option2, where every column has its own."""
    endings = [re.search(r"(?<![\d.])(\d{1,2})\W*$", name) for name in columns]
    numbers = tuple(int(ending[1]) for ending in endings if ending)
    return numbers if len(set(numbers)) == len(columns) > 1 else ()


def _without_letters(texts: list[str]) -> list[str]:
    """Without "A." or "(a)" and so on, if every choice starts with its own letter."""
    stripped = []
    for letter, text in zip(LETTERS, texts, strict=False):
        prefix = re.match(rf"(?i)\(?{letter}[.):]\s*", text)
        if prefix is None:
            return texts
        stripped.append(text[prefix.end() :])
    return stripped


def lettered(question: str | None, choices: Choices | None) -> str | None:
    """The question with its choices, unless it lists them already."""
    if not question or not choices:
        return question
    pairs = list(zip(LETTERS, choices.texts, strict=False))
    if all(re.search(rf"\b{letter}[.):]", question) and text in question for letter, text in pairs):
        return question
    return "\n".join([question.rstrip(), "", *(f"{letter}. {text}" for letter, text in pairs)])


def references_of(
    answers: Sequence[Any], choices: Sequence[Choices | None], *, keep_texts: bool, is_named: bool
) -> list[Any]:
    """Each answer as a letter, where it names a choice. One reading must fit the whole column.

    Args:
        keep_texts: Whether a choice's text stays, for predictions made without our letters.
        is_named: Whether the user said that these are the choices.
    """
    pairs = {
        row: (answer, options)
        for row, (answer, options) in enumerate(zip(answers, choices, strict=True))
        if options and answer is not None
    }
    numbers = {
        row: (answer, options)
        for row, (answer, options) in pairs.items()
        if _INDEX.fullmatch(str(answer).strip()) and not options.labels
    }
    # A stray "n/a" does not stop the others from being indexes, but a choice's text does.
    others = [pair for row, pair in pairs.items() if row not in numbers]
    if len(numbers) >= len(others) and not any(_is_named(*pair) for pair in others):
        positions = _numbered(numbers)
    else:
        positions = _named(pairs)
    references = list(answers)
    for row, (answer, options) in pairs.items():
        position = positions.get(row)
        if position is None:
            references[row] = None if _is_withheld(answer) else answer
        elif not (keep_texts and str(answer).strip() == options.texts[position]):
            references[row] = LETTERS[position]
    is_answered = any(references[row] is not None for row in pairs)
    if is_answered and not positions and not is_named:
        raise _unclear("no answer is one of its row's choices", "Mend them")
    return references


def _is_withheld(answer: Any) -> bool:
    return str(answer).strip().removesuffix(".0") == str(_WITHHELD)


def _as_label(answer: Any, choices: Choices) -> int | None:
    labels = choices.labels or list(LETTERS[: len(choices.texts)])
    text = str(answer).strip()
    label = text if text in labels else text.strip("().").upper()
    return labels.index(label) if label in labels else None


def _as_text(answer: Any, choices: Choices) -> int | None:
    text = str(answer).strip()
    return choices.texts.index(text) if text in choices.texts else None


def _as_index(answer: Any, choices: Choices) -> int | None:
    """Only beside labels: other numbers are left to `_numbered`."""
    return answer if type(answer) is int and 0 <= answer < len(choices.labels) else None


def _is_named(answer: Any, choices: Choices) -> bool:
    return any(read(answer, choices) is not None for read in (_as_label, _as_text, _as_index))


def _named(pairs: Mapping[int, tuple[Any, Choices]]) -> Mapping[int, int | None]:
    """The positions by the one reading that fits every answer that names a choice at all."""
    named = {row: pair for row, pair in pairs.items() if _is_named(*pair)}
    labels = {row: _as_label(*pair) for row, pair in named.items()}
    texts = {row: _as_text(*pair) for row, pair in named.items()}
    indexes = {row: _as_index(*pair) for row, pair in named.items()}
    fitting = [reading for reading in (labels, texts, indexes) if None not in reading.values()]
    if not fitting:
        raise _unclear(
            "the answers are neither all letters, all indexes nor all the choices' texts",
            "Write them in one way",
        )
    if labels in fitting and texts in fitting and labels != texts:
        raise _unclear(
            "each answer could be a choice's letter or the choice itself",
            "Write the answers as indexes",
        )
    return fitting[0]


def _unclear(problem: str, remedy: str) -> InputError:
    return InputError(
        f"{problem}. {remedy}, or pass {argument('choices', False)} to leave the answers as "
        "they are."
    )


def _position(index: int, first: int, choices: Choices) -> int | None:
    """Numbered columns say where the count starts, whatever `first` is."""
    numbers = choices.numbers or range(first, first + len(choices.texts))
    return numbers.index(index) if index in numbers else None


def _numbered(pairs: Mapping[int, tuple[Any, Choices]]) -> Mapping[int, int | None]:
    """The positions where the answers are numbers: indexes from 0, from 1, or else texts."""
    as_texts = {row: _as_text(answer, options) for row, (answer, options) in pairs.items()}
    are_texts = None not in as_texts.values()
    # A number beside texts is no choice itself, even where a text spells it.
    have_same_type = any(
        isinstance(answer, str) or options.has_numbers for answer, options in pairs.values()
    )
    for first in (0, 1):
        positions = {
            row: _position(int(float(answer)), first, options)
            for row, (answer, options) in pairs.items()
            if not _is_withheld(answer)
        }
        if None in positions.values():
            continue
        if are_texts and have_same_type and positions != as_texts:
            raise _unclear(
                "each answer could be a choice's index or the choice itself",
                "Write the answers as letters",
            )
        return positions
    if are_texts:
        return as_texts
    if any(options.numbers for _, options in pairs.values()):
        raise _unclear("an answer is not the number of any of its choices' columns", "Mend it")
    raise _unclear(
        "the answers are numbers that fit the choices counted neither from 0 nor from 1",
        "Mend them",
    )
