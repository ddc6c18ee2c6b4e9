"""The one table of known formats. A format is told by its names alone."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import Fields, contents, follow
from langchain_customeval.datasets.names import names_of, normalised_name
from langchain_customeval.failures import InputError


@dataclass(frozen=True)
class Format:
    """How a format departs from the usual names.

    Attributes:
        marks: The columns that it has, all of them; or else one path into a column.
        fields: The columns to make of that column, each with its paths. Lists are joined.
        single: Where that column must list one item, the argument with which a user picks one.
        inputs: Columns that are joined into the input.
        gold: A column that holds the right answer, although its name is a prediction's.
        optional: Columns that the tool always writes, and that count only if they hold something.
        metadata: Columns that have a role's name, but not that role.
        separator: What stands between the passages of a context that is one text.
        label: A pattern for what the tool writes before a passage.
        has_turn_references: Whether its reference lists one for each turn, and not alternatives.
        has_run: Whether it is an experiment's, whose outputs are predictions.
    """

    name: str = ""
    marks: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    single: tuple[str, str] | None = None
    inputs: str = ""
    gold: str = ""
    optional: str = ""
    metadata: str = ""
    separator: str = ""
    label: str = ""
    has_turn_references: bool = False
    has_run: bool = False


def _bedrock_rag(name: str, asked: str) -> Format:
    """`asked` is the path to the prompt and the references, which a job's results hold deeper."""
    fields = {
        "prompt": f"{asked}.prompt.content.0.text",
        "referenceResponses": f"{asked}.referenceResponses.*.content.0.text",
        "referenceContexts": f"{asked}.referenceContexts.*.content.0.text",
        "output": "0.output.text",
        "retrieved_context": "0.output.retrievedPassages.retrievalResults.*.content.text "
        "0.output.retrievedResults.retrievalResults.*.content.text",
    }
    single = ("input", f"conversationTurns.{fields['prompt']}")
    return Format(name, f"conversationTurns.{asked}.prompt.content", fields, single)


_DEEPEVAL = "actual_output expected_output retrieval_context context"
EXPORT = Format("our exports", "row example input prediction reference", has_run=True)
# Every format with `fields` that fits is applied. Of the others, the first that fits is.
FORMATS = (
    Format("SQuAD", "answers.answer_start", {"answers": "text"}),
    Format("SQuAD's own files", "answers.0.answer_start", {"answers": "*.text"}),
    Format("TriviaQA", "answer.normalized_aliases", {"answer": "aliases"}),
    Format("TriviaQA's own files", "answer.NormalizedAliases", {"answer": "Aliases HumanAnswers"}),
    Format(
        "Bedrock's results",
        "inputRecord.prompt",
        {name: name for name in ("prompt", "referenceResponse", "category")},
    ),
    Format(
        "Bedrock",
        "modelResponses.0.response",
        {"model_response": "0.response", "modelIdentifier": "0.modelIdentifier"},
        single=("prediction", "modelResponses.0.response"),
    ),
    _bedrock_rag("Bedrock RAG", "0"),
    _bedrock_rag("Bedrock RAG's results", "0.inputRecord"),
    EXPORT,
    Format(
        "deepeval's save_as",
        f"input {_DEEPEVAL} source_file",
        optional=_DEEPEVAL,
        separator="|",
        label=r"(?s)\Adeepeval_source=.*?,deepeval_context=",
    ),
    Format("MT-Bench", "question_id turns", has_turn_references=True),
    Format("deepeval", f"input {_DEEPEVAL}", optional=_DEEPEVAL),
    Format("AlpacaEval", "instruction input generator", inputs="instruction input"),
    Format("Alpaca", "instruction input", inputs="instruction input", gold="output"),
    Format("AlpacaEval without input", "instruction output generator"),
    Format("Alpaca without input", "instruction output", gold="output"),
    Format("Dolly", "instruction context response category", gold="response"),
    # Its `id` is the run's, which differs in each experiment.
    Format(
        "LangSmith's to_pandas", "example_id id execution_time error", metadata="id", has_run=True
    ),
)


def format_of(columns: Collection[str]) -> Format:
    present = set(map(normalised_name, columns))
    flat = (form for form in FORMATS if not form.fields)
    return next((form for form in flat if present.issuperset(names_of(form.marks))), Format())


def squad_rows(article: Fields) -> list[Fields]:
    """A row for each question of one of SQuAD's own articles. Any other record is one row."""
    if "paragraphs" not in article or follow(article, "paragraphs.0.qas") is None:
        return [article]
    return [
        row for paragraph in _inside(article, "paragraphs") for row in _inside(paragraph, "qas")
    ]


def _inside(record: Fields, name: str) -> list[Fields]:
    """The rows that a field lists, each with the fields around it."""
    around = dict(record)
    items = around.pop(name, None)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{name!r} must be a list of rows, not {items!r:.60}.")
    return [around | item for item in items]


def add_nested_columns(rows: list[Fields], columns: list[str], given: Collection[str]) -> bool:
    """Add the columns that the user named by a path, and those of the known formats.

    Returns:
        Whether the rows were changed.
    """
    by_name = {normalised_name(name): name for name in columns}
    read_by_path = set()
    for path in given:
        first, _, rest = path.partition(".")
        column = first if first in columns else by_name.get(normalised_name(first))
        if rest and column and path not in columns:
            _add_path_column(rows, column, path)
            read_by_path.add(column)
    is_changed = bool(read_by_path)
    for form in FORMATS:
        first, _, mark = form.marks.partition(".")
        column = by_name.get(normalised_name(first))
        if not form.fields or column is None or column in read_by_path:
            continue
        if column in given and first not in form.fields:
            continue
        if any(follow(contents(row.get(column)), mark) is not None for row in rows):
            for row in rows:
                _unnest(row, column, form)
            is_changed = True
    return is_changed


def _add_path_column(rows: list[Fields], column: str, path: str) -> None:
    for row in rows:
        row[path] = follow(contents(row.get(column)), path.partition(".")[2])
    if all(row[path] is None for row in rows):
        raise InputError(f"no row has a value at {path!r}.")


def _unnest(row: Fields, column: str, form: Format) -> None:
    value = contents(row.get(column))
    if form.single and isinstance(value, list) and len(value) > 1:
        raise InputError(
            f"a row has {len(value)} items in {column!r}. Say which to read, such as "
            f"{argument(*form.single)}."
        )
    found = {}
    for name, paths in form.fields.items():
        values = [part for path in paths.split() if (part := follow(value, path)) is not None]
        if len(values) > 1 and all(isinstance(part, list) for part in values):
            values = [list(chain(*values))]
        if values:
            found[column if form.marks.startswith(f"{name}.") else name] = values[0]
    if found:
        del row[column]
        row.update(found)


# promptfoo's `__expected` column, in which only an equality states a reference

_WITH_VALUE = (
    "answer-relevance|bleu|classifier|contains|cost|eval|factuality|file|fn|g-eval|gleu|grade|"
    "icontains|javascript|latency|levenshtein|llm-rubric|meteor|moderation|perplexity|python|"
    "regex|rouge-n|ruby|select-best|similar|starts-with|webhook|word-count|"
    "(?:i?contains|context|is|model-graded)-[a-z-]+"
)
_ASSERTION = re.compile(
    rf"(?:not-)?(?:{_WITH_VALUE})(?:\([\d.]+\))?:|not-equals:"
    r"|(?:not-)?(?:is|contains)-[a-z-]+\Z|[a-z-]+\([\d.]+\)\Z"
    r"|(?:not-)?(?:answer-relevance|context-(?:faithfulness|recall|relevance))\Z"
)
_TEMPLATE = re.compile(r"\{\{ *[A-Za-z_][^{}]*\}\}")


def holds_assertions(column: str | None) -> bool:
    """True for `__expected`, and for `__expected1` and so on, which a test with several has."""
    return bool(re.fullmatch(r"(?i)__expected\d*", column or ""))


def asserted_value(cell: Any, *, is_named: bool) -> Any:
    """The reference that a cell states. `is_named` is whether the user said that it is one."""
    if not isinstance(cell, str):
        return cell
    if not is_named and (_ASSERTION.match(cell.strip()) or _TEMPLATE.search(cell)):
        raise InputError(
            f"__expected holds promptfoo's assertion or template {cell!r:.60}, which is not a "
            f"reference. Pass {argument('reference', False)} and check it with an evaluator, or "
            f"name another column with {argument('reference')}."
        )
    return cell.removeprefix("equals:").strip() if cell.startswith("equals:") else cell
