"""Loading a data set from a file, a DataFrame, dicts or LangSmith."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import codec, files
from langchain_customeval.datasets.cells import Fields, is_blank, unescape_formula, without_arrays
from langchain_customeval.datasets.chats import split_chat
from langchain_customeval.datasets.dataset import (
    OWN_CONTEXT,
    OWN_ID,
    Dataset,
    Example,
    Identities,
    canonical,
    id_text,
    of_records,
    only_field,
)
from langchain_customeval.datasets.examples import ExampleReader, Origin, Table, flat_metadata
from langchain_customeval.datasets.files import (
    DEFAULT_ENCODING,
    as_row,
    by_position,
    errors_about,
    place,
)
from langchain_customeval.datasets.formats import EXPORT, format_of, squad_rows
from langchain_customeval.datasets.names import (
    Columns,
    Named,
    column_names,
    input_name,
    normalised_name,
    recognised,
)
from langchain_customeval.datasets.spans import holds_spans, load_spans
from langchain_customeval.datasets.tables import Record
from langchain_customeval.failures import InputError

if TYPE_CHECKING:
    from langsmith import Client, schemas
    from langsmith.schemas import Dataset as LangSmithDataset

_logger = logging.getLogger(__name__)


class DataFrameLike(Protocol):
    """A DataFrame, named without importing its library."""

    @property
    def columns(self) -> object: ...


def load_dataset(
    source: "str | os.PathLike[str] | Iterable[object] | DataFrameLike | LangSmithDataset",
    *,
    input: Named = None,
    prediction: Named = None,
    reference: Named = None,
    context: Named = None,
    id: Named = None,
    choices: Named = None,
    rows: str | None = None,
    sheet: str | None = None,
    encoding: str = DEFAULT_ENCODING,
    client: "Client | None" = None,
) -> Dataset:
    """Load examples from a file, a DataFrame, dicts or LangSmith.

    Columns are found by their usual names, such as `question` and `expected_answer`, unless you
    name them. Every other column is kept as metadata.

    Args:
        source: A CSV, TSV, JSON, JSONL or YAML file, gzipped or not; an xlsx or Parquet file; a
            DataFrame; dicts; LangSmith examples; or, with `client`, a LangSmith data set or its
            name. A `Dataset` is returned as it is, and a file of OTLP JSON is read by `load_spans`.
        input: The input's column: a name, a dotted path into a column, a list of several, or False
            for none.
        prediction: The column of outputs to grade: a name, a dotted path, or False for none.
        reference: The column of expected outputs, in the same forms.
        context: The column of passages, in the same forms.
        id: The column of unique ids, in the same forms. Without one, ids are hashes of the input
            and the reference.
        choices: The column that lists a question's choices, the columns that hold one each, or
            False to leave the questions and answers as they are.
        rows: In JSON or YAML, the dotted path to the rows, where they are not at the top level.
        sheet: The sheet to read, where a workbook has several.
        encoding: A text file's encoding.
        client: The LangSmith client that has the data set.

    Returns:
        A `Dataset`. Printing it shows which columns were chosen.

    Raises:
        InputError: If the source cannot be read, a named column is missing, or an id is repeated.

    Example:
        >>> load_dataset([{"Question": "2 + 2?", "Expected Answer": "4"}])
        <Dataset 'data': 1 rows, input='Question', reference='Expected Answer'>
    """
    named = {
        "input": input,
        "prediction": prediction,
        "reference": reference,
        "context": context,
        "id": id,
        "choices": choices,
    }
    if isinstance(source, Dataset):
        return source
    if client is not None and (isinstance(source, str) or hasattr(source, "example_count")):
        name = str(getattr(source, "name", source))
        examples = list(client.list_examples(dataset_name=name))
        if not examples:
            raise InputError(f"The data set {name!r} has no examples.")
        return _of_langsmith(name, examples)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if rows is None and holds_spans(path):
            return _of_spans(path, named)
        origin: Origin = "cells" if files.has_cells(path) else "values"
        recognise = partial(recognised, named=named)
        opened = files.open_records(path, recognise, rows=rows, sheet=sheet, encoding=encoding)
        with errors_about(path), opened as records:
            dataset = _of_records(files.unpacked_name(path).stem, records, named, origin)
    else:
        with errors_about("The data"):
            dataset = _from_memory(source, named, rows)
    _logger.info("Loaded %r", dataset)
    return dataset


def read_records(
    path: Path, named: Mapping[str, Named], *, encoding_hint: bool = True
) -> list[tuple[str, Fields]]:
    """The rows of a UTF-8 file as they are, each with its place.

    Args:
        named: Names that help to find the header.
        encoding_hint: Whether an error may advise naming the encoding. Pass False if the user has
            no such option for this file.
    """
    encoding = DEFAULT_ENCODING if encoding_hint else None
    opened = files.open_records(path, partial(recognised, named=named), encoding=encoding)
    with errors_about(path), opened as records:
        return [(place(number), as_row(number, record)) for number, record in records]


def _of_spans(path: Path, named: Mapping[str, Named]) -> Dataset:
    if given := [argument(role) for role, column in named.items() if column is not None]:
        raise InputError(
            f"{path} holds spans, whose columns are fixed. Leave out {', '.join(given)}."
        )
    return load_spans(path)


def _from_memory(source: Any, named: Mapping[str, Named], path: str | None) -> Dataset:
    if hasattr(source, "example_count"):
        raise InputError(f"a LangSmith data set needs its client: pass {argument('client')} too.")
    if not hasattr(source, "__iter__"):
        raise InputError(f"{type(source).__name__} is not a path, a DataFrame or a list of rows.")
    is_frame = hasattr(source, "notna")
    if isinstance(source, Mapping):
        document: object = dict(source)
    else:
        document = _frame_rows(source) if is_frame else list(source)
    rows = files.rows_in(document, partial(recognised, named=named), path)
    if rows and all(hasattr(row, "dataset_id") for row in rows):
        return _of_langsmith(str(rows[0].dataset_id), rows)
    return _of_records("data", by_position(rows), named, "frame" if is_frame else "values")


def _frame_rows(frame: Any) -> list[Any]:
    """A DataFrame's rows in Python's own types. In pandas, NaN stands for no value."""
    if frame.columns.has_duplicates:
        raise InputError("two columns have the same name. Rename one.")
    if frame.index.name and frame.index.name not in frame:
        frame = frame.reset_index()
    values = frame.astype(object).where(frame.notna(), None).to_dict("list")
    columns = [without_arrays(column) for column in values.values()]
    return [dict(zip(values, row, strict=True)) for row in zip(*columns, strict=True)]


def _of_langsmith(name: str, stored_examples: "Sequence[schemas.Example]") -> Dataset:
    has_outputs = any(stored.outputs for stored in stored_examples)
    columns = Columns(("inputs",), reference="outputs")
    examples = []
    ids: set[str] = set()
    for stored in stored_examples:
        metadata = dict(stored.metadata or {})
        if OWN_ID in metadata:  # it was pushed from a data set, whose chats were already split
            inputs, answer = stored.inputs, None
        else:
            inputs, answer = split_chat(stored.inputs)
        identity = str(metadata.pop(OWN_ID, stored.id))
        if identity in ids:  # it was copied in LangSmith, with its metadata
            identity = str(stored.id)
        ids.add(identity)
        context = metadata.pop(OWN_CONTEXT, None)
        example = Example(identity, inputs, None, stored.outputs or None, context, metadata)
        if answer is not None and has_outputs:
            example = example._replace(prediction=answer)
            columns = replace(columns, prediction="inputs[-1]")
        elif answer is not None:
            example = example._replace(reference={"output": answer})
            columns = replace(columns, reference="inputs[-1]")
        examples.append(example)
    return Dataset(name, examples, columns, langsmith=True)


def _of_records(
    name: str, records: Iterable[Record], named: Mapping[str, Named], origin: Origin
) -> Dataset:
    table = Table(name, origin)
    spellings = _Spellings()
    for number, record in records:
        if codec.SAVED_EXPERIMENT in as_row(number, record):
            raise InputError("it is a saved experiment. Open it with load_experiment.")
        for row in squad_rows(record):
            if any(value is not None for value in row.values()):
                table.places.append(number)
                table.rows.append(spellings.respelled(row))
            else:
                table.skipped.append(number)
    if not table.rows:
        raise InputError("it holds no rows.")
    names_columns = any(column is not None for column in named.values())
    if codec.SAVED_EXAMPLE in table.rows[0] and not names_columns:
        return _of_saved(table)
    if format_of(table.rows[0]) is EXPORT:
        return _of_export(table, named)
    return ExampleReader(table, named).read()


class _Spellings:
    """Takes "Question" on one line for the "question" of the others."""

    def __init__(self) -> None:
        self._usual: dict[Any, str] = {}
        self._first: dict[str, str] = {}

    def respelled(self, record: Mapping[Any, Any]) -> dict[str, Any]:
        if not self._usual.keys() >= record.keys():
            self._learn(record)
        return {self._usual[name]: value for name, value in record.items()}

    def _learn(self, record: Mapping[Any, Any]) -> None:
        taken = {self._usual[name] for name in record if name in self._usual}
        for name in record:
            if name not in self._usual:
                first = self._first.setdefault(normalised_name(name), str(name))
                is_another_column = first in taken or first in record
                self._usual[name] = str(name) if is_another_column else first
                taken.add(self._usual[name])


def _of_saved(table: Table) -> Dataset:
    examples: list[Example] = []
    settings: Fields = {}
    identities = Identities()
    for number, line in zip(table.places, table.rows, strict=True):
        own_id = line.pop("id", None)
        settings |= {key: line.pop(key) for key in ("error_column", codec.NOT_RUN) if key in line}
        earlier_inputs = examples[0].input if examples else None
        with errors_about(place(number)):
            row = codec.from_saved_example(line, input_name(earlier_inputs or ()))
        if own_id is None:
            identity = identities.hashed(row.inputs, row.expected)
        else:
            identity = identities.own(own_id, number)
        examples.append(
            Example(identity, row.inputs, row.outputs, row.expected, row.context, row.metadata)
        )
    return of_records(table.name, examples, **settings)


def _of_export(table: Table, named: Mapping[str, Named]) -> Dataset:
    """One example for each value of the `example` column, with its repeats as `recorded` rows."""
    table.rows = _export_lines(table)
    table.skip_blank(["example", *codec.CELLS.values()])
    layouts = []
    for number, line in zip(table.places, table.rows, strict=True):
        with _whole_export(number):
            layouts.append(codec.layout_of(line.get(codec.LAYOUT)))
    # A line that was edited or added gets the others' name for its input.
    input_field = input_name({name for layout in layouts for name in codec.input_fields(layout)})
    read = []
    not_run = 0
    for number, line, layout in zip(table.places, table.rows, layouts, strict=True):
        with _whole_export(number):
            row, context = codec.from_cells(line, layout, input_field)
        row.example = id_text(line["example"])
        row.metadata = row.metadata if "app_ran" in layout else flat_metadata(row.metadata)
        not_run = max(not_run, _missing_rows(layout.get(codec.NOT_RUN) or line.get(codec.NOT_RUN)))
        prediction = None if line["prediction"] is None else {"output": line["prediction"]}
        read.append(Example("", None, prediction, None, context, row.metadata, [row]))
    columns = Columns((), "prediction", "reference", "context", "example")
    if any(column is not None for column in named.values()):
        columns = _take_named_columns(read, replace(table, skipped=[]), named)
    table.warn_of_skipped()
    dataset = of_records(table.name, _with_repeats(read), error_column="error", not_run=not_run)
    columns = replace(columns, input=dataset.columns.input)
    return replace(dataset, columns=columns, skipped=len(table.skipped))


def _export_lines(table: Table) -> list[Fields]:
    """The rows without the marks before formulas, and with our columns as we spell them."""
    names = {name: name for name in column_names(table.rows)}
    by_normalised = {normalised_name(name): name for name in names}
    for own in ("example", "error", *codec.CELLS.values(), *codec.OPTIONAL_COLUMNS):
        if own not in names and normalised_name(own) in by_normalised:
            names[by_normalised[normalised_name(own)]] = own
    blank = dict.fromkeys(("example", *codec.CELLS.values()))
    if table.origin == "cells":
        return [
            blank | {names[name]: unescape_formula(cell) for name, cell in row.items()}
            for row in table.rows
        ]
    return [blank | {names[name]: cell for name, cell in row.items()} for row in table.rows]


@contextmanager
def _whole_export(number: int) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"the {codec.LAYOUT!r} cell of {place(number)} is damaged, or a field is missing "
            f"({error!r:.80}). Delete that column to read only the texts."
        ) from None


def _missing_rows(cell: Any) -> int:
    try:
        return 0 if is_blank(cell) else int(float(cell))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"its column {codec.NOT_RUN!r} must count the missing rows.") from None


def _take_named_columns(read: list[Example], table: Table, named: Mapping[str, Named]) -> Columns:
    """Put the columns that the user named in place of the export's own."""
    for line in table.rows:
        line.pop(codec.LAYOUT, None)
    chosen = ExampleReader(table, named).read()
    others = zip(chosen, chosen.rows(1, with_outputs=True), strict=True)
    for index, (example, other) in enumerate(others):
        [row] = read[index].recorded
        if named["input"] not in (None, "input"):
            row.inputs = other.inputs
        if named["reference"] not in (None, "reference"):
            row.expected = other.expected
        if named["context"] not in (None, "context"):
            row.context = other.context
            read[index] = read[index]._replace(context=other.context)
        if named["id"] is not None:
            row.example = other.example
        if named["prediction"] not in (None, "prediction"):
            row = replace(other, example=row.example, inputs=row.inputs, expected=row.expected)
            prediction = None if example.prediction is None else other.outputs
            read[index] = read[index]._replace(prediction=prediction, recorded=[row])
    return chosen.columns


def _with_repeats(lines: list[Example]) -> list[Example]:
    """Join the lines of one example. One that was copied and edited is a new example."""
    identities = Identities()
    repeats: dict[str, tuple[Example, list[Row]]] = {}
    for line in lines:
        [row] = line.recorded
        _, earlier = repeats.get(row.example, (line, []))
        if not row.example or (earlier and _question(earlier[0]) != _question(row)):
            row.example = identities.hashed(only_field(row.inputs), only_field(row.expected))
        repeats.setdefault(row.example, (line, []))[1].append(row)
    return [
        first._replace(id=identity, input=rows[0].inputs, reference=rows[0].expected, recorded=rows)
        for identity, (first, rows) in repeats.items()
    ]


def _question(row: Row) -> bytes:
    return canonical(row.inputs, row.expected)
