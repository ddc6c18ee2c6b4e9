"""Records from Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langchain_customeval._support.extras import require
from langchain_customeval.datasets.limits import check_unpacked
from langchain_customeval.datasets.records import Record, by_position
from langchain_customeval.failures import InputError

_BATCH_ROWS = 1024
_BATCH_BYTES = 2**27
_BYTES_PER_VALUE = 8


def read_parquet(path: Path) -> Iterator[Record]:
    arrow = require("pyarrow", "parquet")
    parquet = require("pyarrow.parquet", "parquet")
    try:
        with parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            if len(set(names)) < len(names):
                raise InputError("two columns have the same name. Rename one.")
            rows = _rows(path, file, arrow)
    except arrow.ArrowException as error:
        raise InputError(f"it cannot be read as Parquet ({error}).") from None
    return by_position(rows)


def _rows(path: Path, file: Any, arrow: Any) -> list[dict[str, Any]]:
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_unpacked(path, sum(chunk.total_uncompressed_size for chunk in chunks))
    check_unpacked(path, _BYTES_PER_VALUE * sum(chunk.num_values for chunk in chunks))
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
        check_unpacked(path, size)
        rows += batch.to_pylist(maps_as_pydicts="lossy")
    return rows
