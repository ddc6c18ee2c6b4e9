"""Records from a file of any kind, and the rows in a parsed document."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO

import yaml

from langchain_customeval._support.extras import require
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import follow
from langchain_customeval.datasets.formats import FORMATS
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.datasets.tables import (
    LARGEST_FILE,
    SURELY_COLUMNS,
    Recognise,
    Record,
    read_csv,
    read_workbook,
)
from langchain_customeval.failures import InputError

DEFAULT_ENCODING = "utf-8-sig"
_CSV = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_YAML = (".yaml", ".yml")
_DOCUMENTS = (".json", *_JSON_LINES, *_YAML)
_ALWAYS_UNPACKED = 2**27
"""Up to this size, a file is unpacked however well it was compressed."""
_HIGHEST_RATIO = 200
_LONG_LINE = 2**20


def by_position(rows: Iterable[Any]) -> Iterator[Record]:
    """Records for rows that have no line numbers."""
    return ((-position, row) for position, row in enumerate(rows, 1))


def place(number: int) -> str:
    return f"line {number}" if number > 0 else f"row {-number}"


def as_row(number: int, record: object) -> dict[Any, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{place(number)} is {record!r:.60}, not a row with named fields.")
    return record


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def has_cells(path: Path) -> bool:
    """Whether every value in the file is text, so that a list has to be spelled out."""
    return unpacked_name(path).suffix.lower() in (*_CSV, *_WORKBOOKS)


@contextmanager
def open_records(
    path: Path,
    recognise: Recognise,
    *,
    rows: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[Iterator[Record]]:
    """`encoding` is None where the user cannot choose one, and the file must be UTF-8."""
    suffix = unpacked_name(path).suffix.lower()
    with _read_errors(encoding):
        if path.stat().st_size > LARGEST_FILE:
            raise InputError("it is larger than 1 GB. Split it.")
        if rows and suffix not in _DOCUMENTS:
            raise InputError(f"{argument('rows')} is only for JSON and YAML. Leave it out.")
        if path.suffix.lower() in _WORKBOOKS:
            if zipfile.is_zipfile(path):  # the older .xls is not compressed
                with zipfile.ZipFile(path) as archive:
                    _check_unpacked(path, sum(member.file_size for member in archive.infolist()))
            yield read_workbook(path, recognise, sheet)
        elif path.suffix.lower() in _PARQUET:
            yield by_position(_parquet_rows(path))
        elif suffix in _CSV:
            with _open_text(path, encoding) as file:
                yield read_csv(file, recognise)
        elif suffix in _DOCUMENTS:
            with _open_text(path, encoding) as file:
                documents = _yaml_documents(file) if suffix in _YAML else _json_documents(file)
                yield _records_in(documents, recognise, rows, lines=suffix in _JSON_LINES)
        else:
            raise InputError(
                "its name must end in .csv, .tsv, .json, .jsonl or .yaml, with or without .gz, "
                "or in .xlsx or .parquet."
            )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with _read_errors(None):
        _check_gzip(path)
        with io.BufferedReader(_opener(path)(path, "rb"), _LONG_LINE) as file:
            yield file


def first_bytes(path: Path, count: int) -> bytes:
    """Empty where the file cannot be read, which opening it then reports."""
    with suppress(InputError), _read_errors(None), _opener(path)(path, "rb") as file:
        return bytes(file.read(count))
    return b""


@contextmanager
def errors_about(source: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: it is nested too deeply.") from None


@contextmanager
def _read_errors(encoding: str | None) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error}).") from None
    except zipfile.BadZipFile as error:
        raise InputError(f"it cannot be read as a workbook ({error}).") from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None
    except UnicodeError as error:
        raise _encoding_error(encoding, error) from None


def _encoding_error(encoding: str | None, cause: Exception) -> InputError:
    name = (encoding or DEFAULT_ENCODING).removesuffix("-sig")
    message = f"it cannot be read as {name} ({cause}). Save it as UTF-8"
    if encoding is None:
        return InputError(f"{message}.")
    examples = f"{argument('encoding', 'cp1252')} or {argument('encoding', 'utf-16')}"
    return InputError(f"{message}, or name its encoding, such as {examples}.")


def _open_text(path: Path, encoding: str | None) -> TextIO:
    _check_gzip(path)
    try:
        "".encode(encoding or DEFAULT_ENCODING)
    except LookupError as error:
        raise _encoding_error(encoding, error) from None
    file: TextIO = _opener(path)(path, "rt", encoding=encoding or DEFAULT_ENCODING)
    return file


def _opener(path: Path) -> Callable[..., Any]:
    return open if unpacked_name(path) == path else gzip.open


def _check_gzip(path: Path) -> None:
    if unpacked_name(path) != path:
        # The size that gzip states wraps at 4 GB and covers only the last member.
        with gzip.open(path) as file:
            while file.read(2**20):
                _check_unpacked(path, file.tell())


def _check_unpacked(path: Path, size: int) -> None:
    """Refuse a compressed file that has been found to hold at least `size` bytes, if too many."""
    if size > LARGEST_FILE:
        raise InputError("it unpacks to more than 1 GB. Split it.")
    if size > _ALWAYS_UNPACKED and size > _HIGHEST_RATIO * path.stat().st_size:
        raise InputError(
            f"it unpacks to more than {_HIGHEST_RATIO} times its size. If you trust it, save it "
            "as plain CSV or JSONL."
        )


# The rows in a document

_ROW_LISTS = frozenset(
    {"cases", "data", "dataset", "examples", "goldens", "items", "records", "rows", "samples"}
    | {"questions", "results", "test_cases", "tests"}
)
"""Usual names of the list of rows, in an object that also has a title or settings."""
_LISTS_IN_ONE_ROW = frozenset(form.marks.partition(".")[0] for form in FORMATS if form.single)
_MESSAGE_FIELDS = ({"role"}, {"from", "value"}, {"type", "content"})
_MOST_SHOWN = 3


def _records_in(
    documents: Iterator[Record], recognise: Recognise, rows: str | None, *, lines: bool
) -> Iterator[Record]:
    """Of several documents, each is a row."""
    first = list(islice(documents, 2))
    if len(first) == 1:
        return by_position(rows_in(first[0][1], recognise, rows, lines=lines))
    if rows:
        return by_position(rows_in([item for _, item in chain(first, documents)], recognise, rows))
    return chain(first, documents)


def rows_in(
    document: Any, recognise: Recognise, path: str | None, *, lines: bool = False
) -> list[Any]:
    """The rows at a path, or else those that a document is or holds at its top level.

    Args:
        lines: Whether the document is a line of JSON Lines, and so most likely one row.
    """
    if path:
        return _rows_at(document, path, recognise)
    if isinstance(document, list | None):
        return document or []
    if not isinstance(document, dict):
        return [document]
    if (rows := _rows_of_object(document, recognise, lines=lines)) is not None:
        return rows
    tables = [name for name, value in document.items() if _is_table(name, value)]
    score = _row_score(document, recognise)
    is_row = score > 0 or (lines and len(document) > 1)
    is_wrapper = score < SURELY_COLUMNS and not _ROW_LISTS.isdisjoint(tables)
    if is_row and not is_wrapper:
        return [document]
    if len(tables) == 1:
        return list(document[tables[0]])
    if paths := list(islice(_table_paths(document, recognise), _MOST_SHOWN)):
        options = " or ".join(argument("rows", path) for path in paths)
        raise InputError(f"Cannot tell where the rows are. Pass {options}.")
    return [document]


def _rows_at(document: Any, path: str, recognise: Recognise) -> list[Any]:
    """In a list of documents, the path may start inside each."""
    is_in_each = isinstance(document, list) and follow(document, path) is None
    whole_path = f"*.{path}" if is_in_each else path
    depth = whole_path.split(".").count("*")
    found = [follow(document, whole_path)]
    for _ in range(depth):
        found = [item for items in found for item in items or ()]
    rows = []
    for value in found:
        if isinstance(value, list):
            rows += value
        elif isinstance(value, dict):
            rows += _rows_of_object(value, recognise) or ([value] if depth else [])
    if not rows:
        paths = _table_paths(document, recognise) if isinstance(document, dict) else ()
        hint = next((f" Did you mean {argument('rows', other)}?" for other in paths), "")
        raise InputError(f"there are no rows at {argument('rows', path)}.{hint}")
    return rows


def _table_paths(document: dict[Any, Any], recognise: Recognise) -> Iterator[str]:
    for name, value in document.items():
        if _is_table(name, value) or (isinstance(value, dict) and _is_keyed(value, recognise)):
            yield str(name)
        elif isinstance(value, dict):
            yield from (f"{name}.{path}" for path in _table_paths(value, recognise))


def _row_score(record: dict[Any, Any], recognise: Recognise) -> int:
    """How much its own fields, apart from any lists of rows, look like a row's."""
    names = [name for name, value in record.items() if name != "id" and not _is_table(name, value)]
    return recognise(names)


def _is_table(name: Any, value: Any) -> bool:
    if name in _LISTS_IN_ONE_ROW or not isinstance(value, list) or not value:
        return False
    return all(isinstance(row, dict) and not _is_message(row) for row in value)


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and any(fields <= item.keys() for fields in _MESSAGE_FIELDS)


def _is_keyed(document: dict[Any, Any], recognise: Recognise) -> bool:
    """Whether its values are rows and its keys their ids, a few of which may be usual names."""
    if not document or not all(isinstance(row, dict) for row in document.values()):
        return False
    rows = document.values()
    are_alike = len(rows) > 1 and len(set(map(frozenset, rows))) == 1
    has_rows = are_alike or any(_row_score(row, recognise) for row in rows)
    return has_rows and recognise(list(document)) < len(document) / 2


def _rows_of_object(
    document: dict[Any, Any], recognise: Recognise, *, lines: bool = False
) -> list[Any] | None:
    """The rows of an object of columns, as pandas writes one, or of rows by id. Else None."""
    if document.keys() - {"index"} == {"columns", "data"}:  # orient="split"
        try:
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
        except (TypeError, ValueError):
            return None
    columns = list(document.values())
    if _are_indexed_columns(columns):  # orient="columns"
        return [{name: column[index] for name, column in document.items()} for index in columns[0]]
    if _are_list_columns(columns, are_named=not lines and recognise(list(document)) > 0):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if _is_keyed(document, recognise):
        own_ids = "id" in map(normalised_name, set(chain(*columns)))
        return [{"key" if own_ids else "id": key, **row} for key, row in document.items()]
    return None


def _are_indexed_columns(values: list[Any]) -> bool:
    if not values or not all(isinstance(value, dict) and value for value in values):
        return False
    indexes = values[0].keys()
    are_numbers = all(str(index).isdecimal() for index in indexes)
    return are_numbers and all(value.keys() == indexes for value in values)


def _are_list_columns(values: list[Any], *, are_named: bool) -> bool:
    """Lists of records are columns only under a column's name. Others are tables, or one row's."""
    if len(values) < 2 or not all(isinstance(value, list) for value in values):
        return False
    if len({len(value) for value in values}) > 1:
        return False
    records = [item for item in chain(*values) if isinstance(item, dict)]
    return not records or (are_named and not any(map(_is_message, records)))


# JSON

_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # joined files have a byte order mark each


def _json_documents(file: TextIO) -> Iterator[Record]:
    """Each document with its first line. JSON Lines is read a line at a time."""
    decoder = json.JSONDecoder()
    line = 1  # the one that `position` is on
    is_first = True
    for text in file:
        position = 0
        has_rest_of_file = False
        while found := _NOT_SPACE.search(text, position):
            start = found.start()
            try:
                document, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if is_first and not has_rest_of_file:  # a document may take more than one line
                    text += file.read()
                    has_rest_of_file = True
                    continue
                if has_rest_of_file:
                    line += text.count("\n", position, error.pos)
                raise InputError(
                    f"line {line} is not valid JSON: {error.msg} (column {error.colno})."
                ) from None
            except (RecursionError, ValueError):
                raise InputError(
                    f"line {line} is nested too deeply or holds a huge number."
                ) from None
            yield line + text.count("\n", position, start), document
            line += text.count("\n", position, end)
            position = end
            is_first = False
        line += text.count("\n", position)


# YAML

_DEEPEST = 100
_MOST_ALIASED_BYTES = 100_000_000
_NODE_BYTES = 10
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _TextLoader(_Loader):  # type: ignore[misc]
    """Leaves 007, no and 1.10 as they were typed."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in _Loader.yaml_implicit_resolvers.items()
    }


def check_yaml(text: str) -> None:
    """Refuse what would exhaust the stack or the memory when it is built."""
    anchor_sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = 0
    aliased = 0
    for event in yaml.parse(text, Loader=_Loader):
        before = total
        total += _NODE_BYTES
        if isinstance(event, yaml.ScalarEvent):
            total += len(event.value.encode(errors="replace"))
            anchor_sizes[event.anchor] = total - before
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, before))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            anchor_sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            total += anchor_sizes.get(event.anchor, 0)
            aliased += total - before
        if len(open_nodes) > _DEEPEST or aliased > _MOST_ALIASED_BYTES:
            raise InputError("it is nested too deeply, or its aliases expand to over 100 MB.")


def yaml_problem(error: yaml.YAMLError) -> str:
    mark = getattr(error, "problem_mark", None)
    place = f"line {mark.line + 1}" if mark else "it"
    return f"{place} is not valid YAML: {getattr(error, 'problem', error)}."


def _yaml_documents(file: TextIO) -> Iterator[Record]:
    text = file.read()
    try:
        check_yaml(text)
        return by_position([item for item in yaml.load_all(text, _TextLoader) if item is not None])
    except yaml.YAMLError as error:
        raise InputError(yaml_problem(error)) from None


# Parquet

_BATCH_ROWS = 1024
_BATCH_BYTES = 2**27
_BYTES_PER_VALUE = 8


def _parquet_rows(path: Path) -> list[dict[str, Any]]:
    arrow = require("pyarrow", "parquet")
    parquet = require("pyarrow.parquet", "parquet")
    try:
        with parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            if len(set(names)) < len(names):
                raise InputError("two columns have the same name. Rename one.")
            return _parquet_batches(path, file, arrow)
    except arrow.ArrowException as error:
        raise InputError(f"it cannot be read as Parquet ({error}).") from None


def _parquet_batches(path: Path, file: Any, arrow: Any) -> list[dict[str, Any]]:
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    _check_unpacked(path, sum(chunk.total_uncompressed_size for chunk in chunks))
    _check_unpacked(path, _BYTES_PER_VALUE * sum(chunk.num_values for chunk in chunks))
    # The stated sizes count a repeated text once, so the rows are measured as they are read, in
    # batches that stay small even if each row repeats all the text of its group.
    largest = max([1, *(group.total_byte_size for group in groups)])
    batch_size = max(1, min(_BATCH_ROWS, _BATCH_BYTES // largest))
    rows = []
    size = 0
    for batch in file.iter_batches(batch_size, use_threads=False):
        columns = [
            column.dictionary_decode() if arrow.types.is_dictionary(column.type) else column
            for column in batch.columns
        ]
        size += sum(column.nbytes for column in columns)
        _check_unpacked(path, size)
        rows += batch.to_pylist(maps_as_pydicts="lossy")
    return rows
