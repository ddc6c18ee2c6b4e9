"""The names that other tools and public data sets use."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval.datasets.names import normalised_name


@dataclass(frozen=True)
class Format:
    """How a format departs from the usual names.

    Attributes:
        marks: Columns that a file in the format has, all of them.
        is_exact: Whether any further column, other than an index, shows it to be something else.
        values: For some of the marks, all the values that the format has in that column.
        inputs: Columns that are joined into the input.
        gold: A column that holds the right answer, although its name is a prediction's.
        optional: Columns that the tool always writes, and that count only if they hold something.
        separators: For a column that holds a list as one text, what stands between the items.
        label: A pattern for what the tool writes before an item of such a list.
        metadata: Columns that have a role's name, but not that role.
        has_turn_references: Whether its reference lists one for each turn, and not alternatives.
        has_run: Whether it is an experiment's, whose outputs are predictions.
        is_ours: Whether it was written by `to_csv`, with formulas escaped and lists as JSON.
    """

    name: str = ""
    marks: tuple[str, ...] = ()
    is_exact: bool = False
    values: Mapping[str, frozenset[str]] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    gold: str | None = None
    optional: tuple[str, ...] = ()
    separators: Mapping[str, str] = field(default_factory=dict)
    label: str | None = None
    metadata: tuple[str, ...] = ()
    has_turn_references: bool = False
    has_run: bool = False
    is_ours: bool = False


_INDEXES = frozenset(map(normalised_name, ("id", "index", "column 1", "Unnamed: 0")))
_DEEPEVAL = ("input", "actual_output", "expected_output", "retrieval_context", "context")
_DOLLY = ("instruction", "context", "response", "category")
_DOLLY_CATEGORIES = frozenset(
    {"brainstorming", "classification", "closed_qa", "creative_writing", "general_qa"}
    | {"information_extraction", "open_qa", "summarization"}
)
FORMATS = (
    Format(
        "to_csv", ("row", "example", "input", "prediction", "reference"), has_run=True, is_ours=True
    ),
    Format(
        "deepeval's save_as",
        (*_DEEPEVAL, "source_file"),
        optional=_DEEPEVAL[1:],
        separators={"retrieval_context": "|", "context": "|"},
        label=r"(?s)\Adeepeval_source=.*?,deepeval_context=",
    ),
    Format("MT-Bench", ("question_id", "turns"), has_turn_references=True),
    Format("deepeval", _DEEPEVAL, optional=_DEEPEVAL[1:]),
    Format("AlpacaEval", ("instruction", "input", "generator"), inputs=("instruction", "input")),
    Format("Alpaca", ("instruction", "input"), inputs=("instruction", "input"), gold="output"),
    Format("AlpacaEval without input", ("instruction", "output", "generator")),
    Format("Alpaca without input", ("instruction", "output"), gold="output"),
    Format("Dolly", _DOLLY, is_exact=True, gold="response"),
    Format(
        "Dolly with more columns", _DOLLY, values={"category": _DOLLY_CATEGORIES}, gold="response"
    ),
    # Its `id` is the run's, which differs in each experiment.
    Format(
        "LangSmith's to_pandas",
        ("example_id", "id", "execution_time", "error"),
        metadata=("id",),
        has_run=True,
    ),
)


@dataclass(frozen=True)
class Nesting:
    """A format whose values lie inside a column.

    Attributes:
        column: That column.
        marks: Paths into it, one of which leads to a value in this format.
        fields: The columns to make, each with the paths to try. `*` is every item of a list.
        single: Where the column must list exactly one item, the argument and the path with which
            a user picks one.
        merges: Whether a column gets the items at all of its paths, not only the first's.
    """

    name: str
    column: str
    marks: tuple[str, ...]
    fields: Mapping[str, tuple[str, ...]]
    single: tuple[str, str] | None = None
    merges: bool = False


def _first_turn_paths(path: str) -> tuple[str, ...]:
    """A job's results hold what was asked one level deeper than its data set does."""
    return f"0.{path}", f"0.inputRecord.{path}"


NESTINGS = (
    Nesting(
        "SQuAD", "answers", ("answer_start", "0.answer_start"), {"answers": ("text", "*.text")}
    ),
    Nesting("TriviaQA", "answer", ("normalized_aliases",), {"answer": ("aliases",)}),
    Nesting(
        "TriviaQA's own files",
        "answer",
        ("NormalizedAliases",),
        {"answer": ("Aliases", "HumanAnswers")},
        merges=True,
    ),
    Nesting(
        "Bedrock's results",
        "inputRecord",
        ("prompt",),
        {name: (name,) for name in ("prompt", "referenceResponse", "category")},
    ),
    Nesting(
        "Bedrock",
        "modelResponses",
        ("0.response",),
        {"model_response": ("0.response",), "modelIdentifier": ("0.modelIdentifier",)},
        single=("prediction", "modelResponses.0.response"),
    ),
    Nesting(
        "Bedrock RAG",
        "conversationTurns",
        _first_turn_paths("prompt.content"),
        {
            "prompt": _first_turn_paths("prompt.content.0.text"),
            "referenceResponses": _first_turn_paths("referenceResponses.*.content.0.text"),
            "referenceContexts": _first_turn_paths("referenceContexts.*.content.0.text"),
            "output": ("0.output.text",),
            "retrieved_context": (
                "0.output.retrievedPassages.retrievalResults.*.content.text",
                "0.output.retrievedResults.retrievalResults.*.content.text",
            ),
        },
        single=("input", "conversationTurns.0.prompt.content.0.text"),
    ),
)
ROW_LISTS = (("paragraphs", "qas"),)
"""Lists within lists whose innermost items are the rows, as in SQuAD's own files."""
LANGSMITH_RECORDS = ("inputs", "outputs", "reference_outputs")
"""The columns in which the CSV of a LangSmith experiment holds objects as JSON."""


def format_of(columns: Collection[str], rows: Sequence[Mapping[str, Any]]) -> Format:
    present = {normalised_name(name): name for name in columns}
    for candidate in FORMATS:
        marks = set(map(normalised_name, candidate.marks))
        if not marks <= present.keys():
            continue
        if candidate.is_exact and present.keys() - marks - _INDEXES:
            continue
        allowed = candidate.values
        if all(
            _holds_only(rows, present[normalised_name(name)], allowed[name]) for name in allowed
        ):
            return candidate
    return Format()


def _holds_only(rows: Sequence[Mapping[str, Any]], column: str, known: frozenset[str]) -> bool:
    values = {str(row[column]).strip().lower() for row in rows if row.get(column)}
    return bool(values) and values <= known
