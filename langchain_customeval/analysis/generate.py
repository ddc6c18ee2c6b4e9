"""Writing a test set from documents."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.documents import Document

from langchain_customeval.analysis.asking import Asking
from langchain_customeval.core.evaluator import DEFAULT_CONCURRENCY
from langchain_customeval.core.fields import QUOTATIONS, SOURCE_IDS, WRITTEN_BY
from langchain_customeval.datasets.dataset import Dataset, Example, Identities
from langchain_customeval.datasets.names import Columns
from langchain_customeval.datasets.passages import Passage, PassageIndex, read_passages
from langchain_customeval.evaluators.judges.base import object_schema
from langchain_customeval.evaluators.judges.judge import Judge, Question
from langchain_customeval.evaluators.judges.parsing.scale import YES_OR_NO, unreadable
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, instructions, load
from langchain_customeval.evaluators.judges.rubric import numbered
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.llm.model import LLM
from langchain_customeval.reports import formats
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder
from langchain_customeval.text.words import quoted_words

DocumentSource = Document | str | os.PathLike[str]
SINGLE, MULTI, UNANSWERABLE = "single_passage", "multi_passage", "unanswerable"
KINDS = {SINGLE: 0.6, MULTI: 0.2, UNANSWERABLE: 0.2}
MOST_QUESTIONS = 100_000
_QUOTATIONS = {SINGLE: 1, MULTI: 2, UNANSWERABLE: 0}
_ROUNDS = 5
_DUPLICATE_OVERLAP = 0.6  # the share of their words that two questions have in common
_EARLIER_SHOWN = 20
_CHECKED_PASSAGES = 3
_THE = r"(?:the|this|these|both) (?:(?:given|provided|above|following|first|second|two) )?"
_SOURCE = r"(?:text|document|context|paragraph|article|passage|excerpt)s?"
_ABOUT_THE_SOURCE = re.compile(
    rf"\b{_THE}(?:passage|excerpt)s?\b(?! (?:of|from|to|between|through)\b)|\bpassage \[?\d"
    rf"|\b(?:according to|in|from|based on|per) {_THE}{_SOURCE}"
    r"(?:\s*[,?.:]|$| (?:above|provided|given|what|which|who|when|where|why|how|as|that|about)\b)"
    rf"|\b{_THE}{_SOURCE} (?:say|mention|state|describe|discuss|suggest|refer|list|about)"
    rf"|\bthis {_SOURCE}\b|\b(?:mentioned|described|stated) above\b"
    r"|\b(?:im|laut(?: dem)?|in diesem) (?:text|abschnitt|dokument)\b"
    r"|\b(?:seg[uú]n el|en el|selon le|dans le|d.après le|segundo o|no|secondo il|nel) "
    r"(?:texto|texte|testo|pasaje|passage|trecho|brano)(?:\s*[,?.:]|$)"
    r"|\b(?:в|согласно) (?:тексте|тексту|отрывке|отрывку)\b"
    r"|(?<![中英])文中|本文|上文|这段[文话]|根据文[章本档]|この文章",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"<[^<>]*>")
_STRING = {"type": "string"}
_BOOLEAN = {"type": "boolean"}
_SCHEMA = object_schema(
    question=_STRING, answer=_STRING, quotations={"type": "array", "items": _STRING}
)
_logger = logging.getLogger("langchain_customeval")


def generate_dataset(
    documents: DocumentSource | Iterable[DocumentSource] | Mapping[str, str],
    count: int,
    *,
    llm: LLM = None,
    kinds: Mapping[str, float] | None = None,
    seed: int = 0,
    name: str = "generated",
    store: Folder = DEFAULT_FOLDER,
    cache: bool | ReplyCache = True,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
) -> Dataset:
    """Have a model write questions about documents, with answers, sources and quotations.

    The examples have no context, so an application has to retrieve its own. The passages that a
    question was written from are in its metadata, as `source_passages`.

    Args:
        documents: LangChain Documents, texts, `{id: text}`, or the path of a text file or a folder.
        count: How many questions to write.
        llm: The model that writes them, or its name. By default, the default judge.
        kinds: The shares of "single_passage", "multi_passage" and "unanswerable" questions. By
            default 0.6, 0.2 and 0.2.
        seed: Decides which passages are used.
        name: The data set's name.
        store: The folder for cached replies.
        cache: False asks the model again. A cache object replaces the store's.
        concurrency: How many requests are in flight.
        max_cost: Stop before the requests would cost more US dollars than this.

    Returns:
        A `Dataset`. Where it has fewer than `count` questions, its `notes` say why.

    Raises:
        InputError: If the documents have no text, or `count` or `kinds` is out of range.
        EvaluationError: If no question could be written that passes the checks.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> reply = '{"question": "When?", "answer": "Nine", "quotations": ["We open at nine."]}'
        >>> model = FakeListChatModel(responses=[reply])
        >>> [example] = generate_dataset(["We open at nine. We sell bikes."], 1, llm=model)
        >>> example.input, example.reference
        ('When?', 'Nine')
    """
    if not isinstance(count, int) or not 1 <= count <= MOST_QUESTIONS:
        raise InputError(f"count must be from 1 to {MOST_QUESTIONS:,}, not {count!r}.")
    wanted = _counts(count, KINDS if kinds is None else kinds)
    asking = Asking(store=store, cache=cache, concurrency=concurrency, max_cost=max_cost)
    writer = _Writer(Judge(llm, sampled=True), read_passages(documents, seed), asking)
    writer.write(wanted)
    shortfall = writer.shortfall(wanted)
    notes = (*shortfall, *writer.notes())
    if not writer.examples:
        kind = writer.stopped.kind if writer.stopped else ErrorKind.UNREADABLE_REPLY
        raise EvaluationError(kind, " ".join(notes))
    if shortfall:
        _logger.warning("%s", " ".join(notes))
    columns = Columns(("input",), None, "reference", None, "id")
    return Dataset(name, writer.examples, columns, notes=notes)


def _counts(count: int, kinds: Mapping[str, float]) -> Counter[str]:
    total = sum(kinds.values())
    if not kinds.keys() <= KINDS.keys() or not total > 0 or min(kinds.values()) < 0:
        raise InputError(f"kinds must give shares, not all 0, to some of {', '.join(KINDS)}.")
    exact = {kind: count * share / total for kind, share in kinds.items()}
    counts = Counter({kind: int(value) for kind, value in exact.items()})
    by_remainder = sorted(exact, key=lambda kind: counts[kind] - exact[kind])
    counts.update(by_remainder[: count - counts.total()])
    return Counter({kind: number for kind, number in counts.items() if number})


@dataclass(frozen=True)
class _Draft:
    """A question that is to be written or, with its texts, that was. `flaw` drops it."""

    kind: str
    passages: tuple[Passage, ...]
    attempt: int
    question: str = ""
    answer: str = ""
    quotations: tuple[str, ...] = ()
    flaw: str | None = None


class _Writer:
    """Writes in rounds. Each asks again for as many questions as the last one dropped."""

    def __init__(self, judge: Judge, passages: list[Passage], asking: Asking) -> None:
        self._judge = judge
        self._passages = passages
        self._index = PassageIndex(passages)
        self._asking = asking
        self._attempts = 0
        self._identities = Identities()
        self._earlier: dict[Passage, list[str]] = {}
        self._questions: set[tuple[str, ...]] = set()
        self._by_answer: dict[frozenset[str], list[frozenset[str]]] = {}
        self._written = Counter[str]()
        self._dropped = Counter[str]()
        self.examples: list[Example] = []
        self.stopped: EvaluationError | None = None

    def write(self, wanted: Counter[str]) -> None:
        if len(self._passages) < 2 and wanted[MULTI]:
            wanted = wanted.copy()
            wanted[SINGLE] += wanted.pop(MULTI)
        for _ in range(_ROUNDS):
            self._round(list((wanted - self._written).elements()))
        # The plainest kind makes up for what the others lack, unless it failed as well.
        if wanted[SINGLE] and self._written[SINGLE] >= wanted[SINGLE]:
            for _ in range(_ROUNDS):
                self._round([SINGLE] * (wanted.total() - len(self.examples)))

    def _round(self, kinds: list[str]) -> None:
        """A batch uses each passage once, so that the next can be shown what it wrote."""
        size = len(self._passages)
        for first in range(0, len(kinds), size):
            drafts = [self._plan(kind) for kind in kinds[first : first + size]]
            for draft in self._asking.each(self._write, drafts):
                self._take(draft)

    def _plan(self, kind: str) -> _Draft:
        attempt = self._attempts
        self._attempts += 1
        first = self._passages[attempt % len(self._passages)]
        if kind != MULTI:
            return _Draft(kind, (first,), attempt)
        following = self._passages[(attempt + 1) % len(self._passages)]
        similar = self._index.nearest(first.text, 3)
        second = next((passage for passage in similar if passage.text != first.text), following)
        return _Draft(kind, (first, second), attempt)

    async def _write(self, draft: _Draft) -> _Draft | None:
        """None once the model can be asked no more. What was paid for until then is kept."""
        try:
            return None if self.stopped else await self._checked(await self._drafted(draft))
        except EvaluationError as error:
            self.stopped = self.stopped or error
            return None

    async def _drafted(self, draft: _Draft) -> _Draft:
        quotations = ", ".join(['"<a sentence>"'] * _QUOTATIONS[draft.kind])
        text = instructions("write_question", task=load(draft.kind), quotations=quotations)
        earlier = self._earlier.get(draft.passages[0], [])[-_EARLIER_SHOWN:]
        texts = {
            "passages": numbered([passage.text for passage in draft.passages]),
            "earlier": "\n".join(earlier) or None,
        }
        question = Question(JudgePrompt(instructions=text), _SCHEMA, 200)
        answer = await self._asking.ask(self._judge, question, texts, _read_draft, draft.attempt)
        if answer.failure:
            return replace(draft, flaw=f"no usable reply ({answer.failure.kind.value})")
        return replace(draft, **(answer.value or {}))

    async def _checked(self, draft: _Draft) -> _Draft:
        if draft.flaw:
            return draft
        if _ABOUT_THE_SOURCE.search(draft.question):
            return replace(draft, flaw="it speaks of the passage")
        if draft.kind == UNANSWERABLE:
            return replace(draft, quotations=(), flaw=await self._unanswerable_flaw(draft))
        if (quotations := _found_quotations(draft)) is None:
            return replace(draft, flaw="a quotation is missing or not in its source")
        return replace(draft, quotations=quotations)

    async def _unanswerable_flaw(self, draft: _Draft) -> str | None:
        """The writer saw one passage, and another may have the answer."""
        near = dict.fromkeys(
            [*draft.passages, *self._index.nearest(draft.question, _CHECKED_PASSAGES)]
        )
        texts = {
            "passages": numbered([passage.text for passage in near]),
            "question": draft.question,
            "reply": draft.answer,
        }
        prompt = JudgePrompt(instructions=instructions("is_answerable"))
        question = Question(prompt, object_schema(answerable=_BOOLEAN, declines=_BOOLEAN), 20)
        answer = await self._asking.ask(self._judge, question, texts, _read_answerable)
        if answer.failure:
            return f"no usable reply ({answer.failure.kind.value})"
        is_answerable, declines = answer.value or (True, False)
        if is_answerable:
            return "the documents answer it after all"
        return None if declines else "its answer is invented"

    def _take(self, draft: _Draft | None) -> None:
        if draft is None:
            return
        if flaw := draft.flaw or self._repetition(draft):
            self._dropped[flaw] += 1
            return
        self._written[draft.kind] += 1
        self._earlier.setdefault(draft.passages[0], []).append(draft.question)
        metadata = {
            "kind": draft.kind,
            SOURCE_IDS: [passage.source for passage in draft.passages] if draft.quotations else [],
            QUOTATIONS: list(draft.quotations),
            # As the example's context, they would be handed to the application, and would be graded
            # as what it retrieved.
            "source_passages": [passage.text for passage in draft.passages],
            WRITTEN_BY: "model",
            "model": self._judge.model.name,
        }
        identity = self._identities.hashed(draft.question, draft.answer)
        self.examples.append(Example(identity, draft.question, None, draft.answer, None, metadata))

    def _repetition(self, draft: _Draft) -> str | None:
        """The same words, or most of them with the same answer from the same sentences."""
        wording = tuple(quoted_words(draft.question))
        asked = frozenset(wording)
        answered = frozenset([*quoted_words(draft.answer), *draft.quotations])
        alike = self._by_answer.setdefault(answered, []) if draft.quotations else []
        if wording in self._questions or any(
            len(asked & earlier) >= _DUPLICATE_OVERLAP * len(asked | earlier) for earlier in alike
        ):
            return "it repeats another"
        self._questions.add(wording)
        alike.append(asked)
        return None

    def shortfall(self, wanted: Counter[str]) -> list[str]:
        """What was asked for and not written."""
        found = [
            f"Only {self._written[kind]:,} of {count:,} {kind} questions were written."
            for kind, count in wanted.items()
            if self._written[kind] < count
        ]
        if len(self.examples) < wanted.total():
            cause = self.stopped or f"{_ROUNDS} rounds gave no more that pass the checks."
            found.insert(
                0, f"There are {len(self.examples):,} of {wanted.total():,} questions: {cause}"
            )
        if wanted[MULTI] and len(self._passages) < 2:
            found.append("The documents are only one passage.")
        return found

    def notes(self) -> list[str]:
        dropped = [f"Dropped {count:,}: {flaw}." for flaw, count in self._dropped.most_common()]
        return [*dropped, f"It took {formats.usage(vars(self._asking.usage), 'request')}."]


def _found_quotations(draft: _Draft) -> tuple[str, ...] | None:
    """A different quotation from each passage, as it is written there. None if any is made up."""
    for quotation in draft.quotations:
        if not any(passage.find(quotation) for passage in draft.passages):
            return None
    found: list[str] = []
    for passage in draft.passages:
        first = next(filter(None, map(passage.find, draft.quotations)), None)
        if first is None or first in found:
            return None
        found.append(first)
    return tuple(found)


def _read_draft(fields: dict[str, Any]) -> dict[str, Any]:
    question, answer = fields.get("question"), fields.get("answer")
    answer = str(answer) if isinstance(answer, int | float) else answer
    if not (isinstance(question, str) and isinstance(answer, str)):
        raise unreadable("lacks the question or the answer")
    if not all(_PLACEHOLDER.sub("", text).strip() for text in (question, answer)):
        raise unreadable("has a blank question or answer")
    given = fields.get("quotations") or fields.get("quotation") or []
    quotations = tuple(map(str, given if isinstance(given, list) else [given]))
    return {"question": question.strip(), "answer": answer.strip(), "quotations": quotations}


def _read_answerable(fields: dict[str, Any]) -> tuple[bool, ...]:
    verdicts = (YES_OR_NO.read(fields.get(name)) for name in ("answerable", "declines"))
    return tuple(bool(YES_OR_NO.to_unit(verdict)) for verdict in verdicts)
