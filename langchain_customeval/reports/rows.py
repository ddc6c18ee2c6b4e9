"""A row as a page shows it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from langchain_customeval.core.fields import (
    CONTEXT_NAMES,
    NO_KEYS,
    FieldKeys,
    pick,
)
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.passages import split_passages
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import (
    FAILED_STEPS,
    FAILED_TURNS,
    LISTINGS,
    QUERY_RESULTS,
    Score,
)
from langchain_customeval.failures import ErrorKind, EvaluationError, error_line
from langchain_customeval.messages.reader import restored_messages
from langchain_customeval.messages.text import as_document, display_text
from langchain_customeval.reports.content import (
    Content,
    Conversation,
    Passage,
    Series,
    Text,
    content_of,
    json_text,
    source_of,
)
from langchain_customeval.reports.steps import StepTree, step_tree
from langchain_customeval.reports.turns import count_turns, numbered

_SUPPORTED_FROM = 0.5
_DRAWN_DETAILS = frozenset(
    {"claims", "sentences", "unsupported", "applicable", FAILED_STEPS, FAILED_TURNS}
)


@dataclass(frozen=True)
class Output:
    """An output or a reference. `field` is the one that the metrics in `graded_by` were given."""

    content: Content
    field: str | None
    graded_by: list[str]


@dataclass(frozen=True)
class Context:
    """`texts` are the passages as evaluators read them, and `anchor` starts each one's id."""

    field: str | None
    passages: list[Passage]
    texts: list[str]
    anchor: str


@dataclass(frozen=True)
class Claim:
    """`passages` are the numbers of those that it was checked against."""

    text: str
    is_supported: bool
    passages: list[int]
    evidence: Sequence[str] = ()


@dataclass(frozen=True)
class QueryResult:
    """The first `rows` of `row_count`."""

    title: str
    columns: list[str]
    rows: list[list[Any]]
    row_count: int


_QUERY_RESULTS = TypeAdapter(list[QueryResult])


@dataclass(frozen=True)
class ScoreView:
    """`details` are the evaluator's extras that the page has no other place for, as JSON."""

    metric: Metric
    score: Score
    claims: list[Claim]
    context: Context | None
    listings: dict[str, str]
    query_results: list[QueryResult]
    details: str | None
    only_repeats_the_crash: bool


class RowView:
    """The parts of a row, each read when a template asks for it.

    Args:
        anchor: Starts every id, where a page has several rows.
        step_pages: The address below which each step has a page. Without one, all show in place.
    """

    def __init__(
        self,
        row: Row,
        metrics: Sequence[Metric],
        *,
        anchor: str = "",
        step_pages: str | None = None,
    ) -> None:
        self.row = row
        self.anchor = anchor
        self._metrics = metrics
        self.step_pages = step_pages
        self._scores = list(row.scores.values())
        self._case = row.case()

    @cached_property
    def _asked(self) -> Content | None:
        return _record(self._without_context(self.row.inputs), "input")

    @cached_property
    def input(self) -> Content | None:
        """Every field, apart from a context that is shown as passages."""
        if self.row.app_ran or not isinstance(self._asked, Conversation):
            return self._asked
        return self._numbered(self._asked, count_turns(self.history))

    @property
    def references(self) -> list[Output]:
        """The one that each `reference_key` picks, and all fields for the metrics without one."""
        references = []
        for field in dict.fromkeys(m.field_keys.reference for m in self._metrics) or [None]:
            content = _record(self._without_context(self.row.expected), "output")
            if field is not None:
                with suppress(EvaluationError):
                    picked = pick(self.row.expected, "reference_key", field, self.row.metadata)
                    content = _record(picked, None)
            keys = [metric.key for metric in self._metrics if metric.field_keys.reference == field]
            if content is not None:
                references.append(Output(content, field, keys))
        return references

    @property
    def error(self) -> str | None:
        return self.row.error and error_line(self.row.error)

    @property
    def traceback(self) -> str | None:
        """A tracer's error has its own."""
        error = self.row.error or ""
        return self.row.traceback or error.removeprefix(self.error or "").strip() or None

    @cached_property
    def metadata(self) -> Content | None:
        return _record(dict(self.row.metadata), None)

    @cached_property
    def _graded(self) -> dict[str | None, Any]:
        """The value that each `prediction_key` picks. One that picks nothing is left out."""
        graded: dict[str | None, Any] = {}
        for keys in [metric.field_keys for metric in self._metrics] or [NO_KEYS]:
            try:
                if (output := self._case.with_keys(keys).output) is not None:
                    graded.setdefault(keys.prediction, output)
            except EvaluationError:
                continue
        return graded

    @cached_property
    def outputs(self) -> list[Output]:
        return [
            Output(
                _without_speaker(self._own_turns(content_of(value))),
                field,
                [metric.key for metric in self._metrics if metric.field_keys.prediction == field],
            )
            for field, value in self._graded.items()
        ]

    @cached_property
    def other_outputs(self) -> Content | None:
        """What the application returned beside what was graded."""
        outputs = self._without_context(self.row.outputs)
        graded = list(self._graded.values())
        if not isinstance(outputs, dict) or _is_among(self.row.outputs, graded):
            return None if graded else _record(outputs, None)
        # A lone "output" is what was graded, even where reading it made another object of it.
        if graded and list(outputs) == ["output"]:
            return None
        others = {name: value for name, value in outputs.items() if not _is_among(value, graded)}
        content = _record(others, "output")
        return content and self._own_turns(content)

    @cached_property
    def _echo(self) -> tuple[int, int, int]:
        """Where the input's messages start and end among those returned, and the count of all."""
        try:
            given = self._case._given_messages
            returned = self._case._returned_messages
            end = len(returned) - len(self._case._added_messages)
        except EvaluationError:
            return 0, 0, 0
        if 0 < end < len(returned) and returned[end - 1].text == given[-1].text:
            return max(0, end - len(given)), end, len(returned)
        return 0, 0, len(returned)

    @cached_property
    def history(self) -> Content | None:
        """The messages that a graph had before the input's, as from its checkpointer."""
        start, _, _ = self._echo
        if not start:
            return None
        content = content_of(self._case._returned_messages[:start])
        return content if self.row.app_ran else self._numbered(content, 0)

    def _own_turns(self, content: Content) -> Content:
        """A returned conversation without the input that it repeats, and with numbered turns."""
        _, end, count = self._echo
        if isinstance(content, Conversation) and len(content.turns) == count:
            content = Conversation(content.turns[end:])
        # In a recorded conversation, the replies in the input are graded too.
        earlier = 0 if self.row.app_ran else count_turns(self.history) + count_turns(self._asked)
        if earlier or count_turns(content) > 1:
            return self._numbered(content, earlier)
        return content

    def _numbered(self, content: Content, earlier: int) -> Content:
        return numbered(content, earlier, self.failed_turns, self.anchor)

    @cached_property
    def failed_turns(self) -> dict[int, list[str]]:
        return self._failed(FAILED_TURNS)

    def _failed(self, detail: str) -> dict[int, list[str]]:
        """For each step or turn that an evaluator named as wrong, the keys of those scores."""
        found: dict[int, list[str]] = {}
        for score in self._scores:
            numbers = score.details.get(detail)
            for number in numbers if isinstance(numbers, list) else ():
                if isinstance(number, int):
                    found.setdefault(number, []).append(score.key)
        return found

    @cached_property
    def _documents(self) -> dict[str | None, list[Any]]:
        """The context that each `context_key` picks."""
        found = {}
        for field in dict.fromkeys(m.field_keys.context for m in self._metrics) or [None]:
            try:
                if documents := self._case.with_keys(FieldKeys(context=field)).documents:
                    found[field] = documents
            except EvaluationError:
                continue
        return found

    @cached_property
    def contexts(self) -> list[Context]:
        return [
            _context(field, documents, f"{self.anchor}passage-{place}-")
            for place, (field, documents) in enumerate(self._documents.items())
        ]

    def _without_context(self, record: Any) -> Any:
        if not isinstance(record, dict):
            return record
        passages = [list(map(display_text, documents)) for documents in self._documents.values()]
        names = {*CONTEXT_NAMES, *self._documents}
        return {
            name: value
            for name, value in record.items()
            if name not in names or _texts(value) not in passages
        }

    @cached_property
    def unsupported(self) -> list[str]:
        """The sentences to mark in the output."""
        given = (score.details.get("unsupported") for score in self._scores)
        return [text for texts in given if isinstance(texts, list) for text in texts]

    @cached_property
    def steps(self) -> StepTree | None:
        if (trace := self.row.trace) is None:
            return None
        return step_tree(trace, self._failed(FAILED_STEPS), all_bodies=not self.step_pages)

    @property
    def scores(self) -> Iterator[ScoreView]:
        for metric in self._metrics:
            score = self.row.score(metric.key)
            field = metric.field_keys.context
            context = next((one for one in self.contexts if one.field == field), None)
            claims = _claims(score.details, context)
            drawn = _DRAWN_DETAILS if claims else _DRAWN_DETAILS - {"claims", "sentences"}
            details = {name: value for name, value in score.details.items() if name not in drawn}
            listings = {
                name: details.pop(name) for name in LISTINGS if isinstance(details.get(name), str)
            }
            if results := _query_results(details):
                del details[QUERY_RESULTS]
            rest = json_text(details) if details else None
            is_crash = score.error is not None and score.error.kind is ErrorKind.APPLICATION_ERROR
            is_known = is_crash and self.row.error is not None and not score.details
            yield ScoreView(metric, score, claims, context, listings, results, rest, is_known)


def _is_among(value: Any, graded: list[Any]) -> bool:
    """A tracer stores messages as their fields, and grading makes messages of those again."""
    if any(value is one for one in graded):
        return True
    restored = restored_messages(value)
    return restored is not value and any(
        type(one) is type(restored) and one == restored for one in graded
    )


def _record(record: Any, wrapper: str | None) -> Content | None:
    """`wrapper` is the name that runners give to a value that is not a dict."""
    if record is None or (isinstance(record, dict) and not record):
        return None
    if isinstance(record, dict) and list(record) in ([wrapper], ["messages"]):
        [record] = record.values()
    return content_of(record)


def _without_speaker(content: Content) -> Content:
    """An output of one plain message reads as that message's text."""
    if isinstance(content, Conversation) and len(content.turns) == 1:
        [turn] = content.turns
        if turn.parts and not (turn.calls or turn.reasoning or turn.others or turn.number):
            return Series(turn.parts)
    return content


def _texts(context: Any) -> list[str]:
    is_list = isinstance(context, list | tuple) and as_document(context) is None
    return list(map(display_text, context if is_list else [context]))


def _context(field: str | None, documents: list[Any], anchor: str) -> Context:
    """The passages have the numbers that a judge saw."""
    contents = list(map(content_of, documents))
    is_text = [isinstance(content, Text | Passage) for content in contents]
    # An image has no text, and is a passage all the same.
    texts = [
        display_text(one) or ("" if is_text[place] else "…") for place, one in enumerate(documents)
    ]
    parts = split_passages(texts)
    passages = []
    for number, (place, text) in enumerate(parts, 1):
        document = as_document(documents[place])
        content = Text(text) if is_text[place] else contents[place]
        passages.append(Passage(number, content, source_of(document) if document else ""))
    return Context(field, passages, [text for _, text in parts], anchor)


def _claims(details: Mapping[str, Any], context: Context | None) -> list[Claim]:
    """From a judge, which cites passages, or from the local model, which quotes sentences."""
    passages = context.passages if context else []
    statements = _statements(context) if context and "sentences" in details else []
    try:
        if "claims" in details:
            known = range(1, len(passages) + 1)
            return [
                Claim(one["claim"], one["supported"], [n for n in one["passages"] if n in known])
                for one in details["claims"]
            ]
        return [
            Claim(
                one["text"],
                one["support"] >= _SUPPORTED_FROM,
                _quoting(one["evidence"], statements),
                one["evidence"],
            )
            for one in details.get("sentences", ())
        ]
    except (KeyError, TypeError, AttributeError):  # a user's own details, under the same names
        return []


def _query_results(details: Mapping[str, Any]) -> list[QueryResult]:
    try:
        return _QUERY_RESULTS.validate_python(details.get(QUERY_RESULTS, []))
    except ValidationError:  # a user's own detail, under the same name
        return []


def _statements(context: Context) -> list[str]:
    """Each passage as the local model quotes it, with tables and JSON turned into sentences."""
    from langchain_customeval.evaluators.local.records import statements  # slow to import

    rewritten = (
        " ".join([text, *(one.text for one in statements(text))]) for text in context.texts
    )
    return [" ".join(text.split()) for text in rewritten]


def _quoting(evidence: Sequence[str], passages: Sequence[str]) -> list[int]:
    """The numbers of the passages that hold one of these sentences."""
    quotes = [" ".join(sentence.split()).strip(" .") for sentence in evidence]
    return [
        number
        for number, text in enumerate(passages, 1)
        if any(quote in text for quote in quotes if quote)
    ]
