"""Opening a file with the reader that its name calls for."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.csv_files import read_csv
from langchain_customeval.datasets.documents import read_json
from langchain_customeval.datasets.limits import LARGEST_FILE, check_unpacked
from langchain_customeval.datasets.parquet import read_parquet
from langchain_customeval.datasets.records import Recognise, Record
from langchain_customeval.datasets.workbooks import read_workbook
from langchain_customeval.datasets.yaml_files import read_yaml
from langchain_customeval.failures import InputError

DEFAULT_ENCODING = "utf-8-sig"
_TABLES = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_TEXT_READERS: dict[str, Callable[[TextIO, Recognise], Iterator[Record]]] = {
    **dict.fromkeys(_TABLES, read_csv),
    **dict.fromkeys((".jsonl", ".ndjson"), partial(read_json, lines=True)),
    **dict.fromkeys((".yaml", ".yml"), read_yaml),
    ".json": read_json,
}
_CHUNK = 2**20


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def has_cells(path: Path) -> bool:
    """Whether every value in the file is text, so that a list has to be spelled out."""
    return unpacked_name(path).suffix.lower() in (*_TABLES, *_WORKBOOKS)


@contextmanager
def open_records(
    path: Path, recognise: Recognise, sheet: str | None, encoding: str | None
) -> Iterator[Iterator[Record]]:
    """`encoding` is None where the user cannot choose one, and the file must be UTF-8."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError("it is larger than 1 GB. Split it.")
        if path.suffix.lower() in _WORKBOOKS:
            yield read_workbook(path, recognise, sheet)
        elif path.suffix.lower() in _PARQUET:
            yield read_parquet(path)
        elif reader := _TEXT_READERS.get(unpacked_name(path).suffix.lower()):
            with _open_text(path, encoding or DEFAULT_ENCODING) as file:
                yield reader(file, recognise)
        else:
            raise InputError(
                "its name must end in .csv, .tsv, .json, .jsonl or .yaml, with or without .gz, "
                "or in .xlsx or .parquet."
            )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error}).") from None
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


def _open_text(path: Path, encoding: str) -> TextIO:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise _encoding_error(encoding, error) from None
    if unpacked_name(path) == path:
        return path.open(encoding=encoding)
    # The size that gzip states wraps at 4 GB and covers only the last member, so it is measured.
    with gzip.open(path) as file:
        while file.read(_CHUNK):
            check_unpacked(path, file.tell())
    return gzip.open(path, "rt", encoding=encoding)
