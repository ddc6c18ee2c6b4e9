"""Loading a data set from a file, a DataFrame, dicts or LangSmith."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import saved
from langchain_customeval.datasets.build import Origin, build
from langchain_customeval.datasets.cells import without_arrays
from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.datasets.documents import records_in
from langchain_customeval.datasets.exported import SAVED, is_exported, of_export, texts_only
from langchain_customeval.datasets.files import (
    DEFAULT_ENCODING,
    has_cells,
    open_records,
    unpacked_name,
)
from langchain_customeval.datasets.langsmith_examples import of_langsmith
from langchain_customeval.datasets.names import Named, recognised
from langchain_customeval.datasets.records import Fields, Record, as_row, by_position, place
from langchain_customeval.failures import InputError

if TYPE_CHECKING:
    from langsmith import Client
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
            name. A `Dataset` is returned as it is.
        input: The input's column: a name, a dotted path into a column, a list of several, or False
            for none.
        prediction: The column of outputs to grade: a name, a dotted path, or False for none.
        reference: The column of expected outputs, in the same forms.
        context: The column of passages, in the same forms.
        id: The column of unique ids, in the same forms. Without one, ids are hashes of the input
            and the reference.
        choices: The column that lists a question's choices, the columns that hold one each, or
            False to leave the questions and answers as they are.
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
        return of_langsmith(name, examples)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        origin = Origin.CELLS if has_cells(path) else Origin.VALUES
        with _records(path, named, sheet, encoding) as records:
            dataset = _from_records(unpacked_name(path).stem, records, named, origin)
    else:
        with _errors_about("The data"):
            dataset = _from_memory(source, named)
    _logger.info("Loaded %r", dataset)
    return dataset


def _from_records(
    name: str, records: Iterator[Record], named: Mapping[str, Named], origin: Origin
) -> Dataset:
    """The package's own files are read back whole, unless the user names columns in them."""
    first = list(islice(records, 1))
    first_row = first[0][1] if first else None
    records = chain(first, records)
    names_columns = any(column is not None for column in named.values())
    if isinstance(first_row, dict) and SAVED in first_row:
        raise InputError("it is a saved experiment. Open it with load_experiment.")
    if saved.is_saved_example(first_row) and not names_columns:
        return saved.read(name, records)
    if not is_exported(first_row):
        return build(name, records, named, origin)
    if names_columns:
        return build(name, texts_only(records), named, Origin.VALUES)
    return of_export(name, records)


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
    with _records(path, named, None, encoding) as records:
        return [(place(number), as_row(number, record)) for number, record in records]


@contextmanager
def _errors_about(source: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: it is nested too deeply.") from None


@contextmanager
def _records(
    path: Path, named: Mapping[str, Named], sheet: str | None, encoding: str | None
) -> Iterator[Iterator[Record]]:
    recognise = partial(recognised, named=named)
    with _errors_about(path), open_records(path, recognise, sheet, encoding) as records:
        yield records


def _frame_rows(frame: Any) -> list[Any]:
    """A DataFrame's rows in Python's own types. In pandas, NaN stands for no value."""
    if frame.columns.has_duplicates:
        raise InputError("two columns have the same name. Rename one.")
    if frame.index.name and frame.index.name not in frame:
        frame = frame.reset_index()
    values = frame.astype(object).where(frame.notna(), None).to_dict("list")
    columns = [without_arrays(column) for column in values.values()]
    return [dict(zip(values, row, strict=True)) for row in zip(*columns, strict=True)]


def _from_memory(source: Any, named: Mapping[str, Named]) -> Dataset:
    if hasattr(source, "example_count"):
        raise InputError(f"a LangSmith data set needs its client: pass {argument('client')} too.")
    if hasattr(source, "notna"):
        return _from_records("data", by_position(_frame_rows(source)), named, Origin.FRAME)
    if isinstance(source, Mapping):
        rows = records_in(dict(source), partial(recognised, named=named))
    elif hasattr(source, "__iter__"):
        rows = list(source)
    else:
        raise InputError(f"{type(source).__name__} is not a path, a DataFrame or a list of rows.")
    if rows and all(hasattr(row, "dataset_id") for row in rows):
        return of_langsmith(str(rows[0].dataset_id), rows)
    return _from_records("data", by_position(rows), named, Origin.VALUES)
