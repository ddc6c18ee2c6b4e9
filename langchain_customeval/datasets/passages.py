"""Documents cut into passages, for writing questions about them."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from langchain_core.documents import Document
from langchain_text_splitters import RecursiveCharacterTextSplitter

from langchain_customeval.datasets.tables import LARGEST_FILE
from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import as_document
from langchain_customeval.text.words import counted_words, quoted_word_spans, quoted_words

TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".rst")
_PASSAGE_CHARS = 2000
_FEWEST_WORDS = 4
_FEWEST_QUOTED_WORDS = 2
_PASSAGE_NUMBER = re.compile(r"^\s*\[\d+\]")
# A word in more passages than this says little, and would make the search slow.
_MOST_PASSAGES_OF_A_WORD = 200


@dataclass(frozen=True)
class Passage:
    """A piece of a document, and the id of that document."""

    source: str
    text: str

    def find(self, quotation: str) -> str | None:
        """The quotation as the passage has it: the same whole words and numbers, in order."""
        wanted = quoted_words(_PASSAGE_NUMBER.sub("", quotation))
        if len(wanted) < _FEWEST_QUOTED_WORDS:
            return None
        words = quoted_words(self.text)
        for first in range(len(words) - len(wanted) + 1):
            if words[first : first + len(wanted)] == wanted:
                spans = quoted_word_spans(self.text)
                start, _ = spans[first]
                _, end = spans[first + len(wanted) - 1]
                return self.text[start:end]
        return None


def read_passages(documents: object, seed: int) -> list[Passage]:
    """Shuffled passages, one from each document in turn, so that the first few cover them all."""
    splitter = RecursiveCharacterTextSplitter(chunk_size=_PASSAGE_CHARS, chunk_overlap=0)
    shuffler = random.Random(seed)
    by_document = []
    for source, text in _with_unique_ids(list(_sources(documents))):
        passages = [
            Passage(source, piece)
            for piece in splitter.split_text(text)
            if len(counted_words(piece)) >= _FEWEST_WORDS
        ]
        by_document.append(shuffler.sample(passages, len(passages)))
    if not any(by_document):
        raise InputError("The documents have no text to write questions about.")
    shuffler.shuffle(by_document)
    return [passage for turn in zip_longest(*by_document) for passage in turn if passage]


def _with_unique_ids(sources: list[tuple[str | None, str]]) -> Iterator[tuple[str, str]]:
    """Add its position to each id that is missing or repeated."""
    counts = Counter(source for source, _ in sources)
    for position, (source, text) in enumerate(sources, 1):
        if source and counts[source] == 1:
            yield source, text
        else:
            yield f"{source or ''}#{position}", text


def _sources(documents: object) -> Iterator[tuple[str | None, str]]:
    """Each document's id, where it has one, and its text."""
    if isinstance(documents, str | Path):
        # A file's id is its path, as with LangChain's loaders.
        for file in _text_files(Path(documents).expanduser()):
            yield str(file), _read_text(file)
    elif (document := as_document(documents)) is not None:
        yield _id_of(document), document.page_content
    elif isinstance(documents, Mapping) and all(
        isinstance(text, str) for text in documents.values()
    ):
        for source, text in documents.items():
            yield str(source), text
    elif isinstance(documents, Iterable) and not isinstance(documents, Mapping | bytes):
        for item in documents:
            if isinstance(item, Mapping) and as_document(item) is None:
                raise InputError("A document that is a dict needs 'page_content'.")
            if isinstance(item, str):  # In a list, a string is a text and not a path.
                yield None, item
            else:
                yield from _sources(item)
    else:
        raise InputError(f"{type(documents).__name__} is not a Document, a text or a path.")


def _id_of(document: Document) -> str | None:
    for name in (document.id, document.metadata.get("id"), document.metadata.get("source")):
        if name is not None:
            return str(name)
    return None


def _text_files(path: Path) -> list[Path]:
    """The file itself, or the text files in a folder that are not hidden."""
    if not path.is_dir():
        if path.suffix.lower() not in TEXT_SUFFIXES:
            raise InputError(
                f"{path} is not a folder or a {', '.join(TEXT_SUFFIXES)} file. Load other kinds "
                "with a LangChain loader, and put plain texts in a list."
            )
        return [path]
    files = []
    for file in path.rglob("*"):
        is_hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if file.suffix.lower() in TEXT_SUFFIXES and not is_hidden and not file.is_dir():
            files.append(file)
    return sorted(files)


def _read_text(file: Path) -> str:
    not_utf8 = f"{file}: it is not UTF-8. Save it with that encoding."
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise InputError(f"{file}: it is larger than 1 GB. Split it.")
        text = file.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(not_utf8) from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    if "\0" in text:  # UTF-16 without a byte order mark decodes, with a zero after each letter.
        raise InputError(not_utf8)
    return text


class PassageIndex:
    """Finds the passages that share the most rare words with a text."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._positions_by_word: dict[str, list[int]] = {}
        for position, passage in enumerate(passages):
            for word in set(quoted_words(passage.text)):
                self._positions_by_word.setdefault(word, []).append(position)

    def nearest(self, text: str, count: int) -> list[Passage]:
        """Up to `count` passages, the best first."""
        weights: dict[int, float] = defaultdict(float)
        # Sorted, so that the sums round alike in every process.
        for word in sorted(set(quoted_words(text))):
            positions = self._positions_by_word.get(word, [])
            if not 0 < len(positions) <= _MOST_PASSAGES_OF_A_WORD:
                continue
            rarity = math.log(1 + len(self._passages) / len(positions))
            for position in positions:
                weights[position] += rarity
        ranked = sorted(weights, key=lambda position: (-weights[position], position))
        return [self._passages[position] for position in ranked[:count]]
