"""Running a query so that it changes nothing, and stops at its limits."""

import math
import sqlite3
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from langchain_customeval.evaluators.execution.statements import only_reads
from langchain_customeval.evaluators.execution.tables import Row, Table
from langchain_customeval.evaluators.execution.watchdog import WATCHDOG
from langchain_customeval.failures import ErrorKind, EvaluationError

Connect = Callable[[], Any]
_MOST_RESULT_BYTES = 2**28
_MOST_VALUE_BYTES = 2**26
_ONLY_READING = "Only one query that reads is allowed."
_PLAIN_TYPES = frozenset({str, int, bytes, type(None)})
_ALLOWED_ACTIONS = frozenset(
    {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
    # Reading json_each or an R-tree prepares these too. `query_only` keeps them from running.
    | {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
)
_READING_PRAGMAS = frozenset(
    {"data_version", "foreign_key_list", "index_info", "index_list", "table_info", "table_xinfo"}
)
_UNSAFE_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer"})
_FAULTS_OF_THE_FILE = frozenset(
    {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_CORRUPT}
    | {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOTADB}
)


class QueryError(Exception):
    """A query was refused, was not valid or reached a limit."""


@dataclass(frozen=True)
class QueryLimits:
    seconds: float
    rows: int


class Database:
    """An open connection, and the dialect of its SQL in sqlglot's terms."""

    def __init__(self, connection: Any, dialect: str | None, limits: QueryLimits) -> None:
        self._connection = connection
        self._is_sqlite = isinstance(connection, sqlite3.Connection)
        self.dialect = "sqlite" if self._is_sqlite else dialect
        self.limits = limits
        if self._is_sqlite:
            _restrict(connection)

    def run(self, query: str) -> Table:
        """Give all the rows of a query.

        Raises:
            QueryError: If the query fails.
            EvaluationError: If the database does.
        """
        # A rollback cannot undo a COMMIT, or anything at all on a connection that commits itself.
        if not (self._is_sqlite or only_reads(query, self.dialect)):
            raise QueryError(_ONLY_READING)
        seconds = self.limits.seconds
        with (
            self._cursor() as cursor,
            WATCHDOG.watching(seconds, _stop_function(cursor, self._connection)) as watch,
        ):
            try:
                cursor.execute(query)
                table = self._fetch(cursor)
            except Exception as error:  # Drivers share no class of error.
                if not watch.has_expired:
                    raise _failure(error) from None
        if watch.has_expired:
            raise QueryError(f"It was stopped after {seconds:g} s (max_seconds=).")
        return table

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            cursor = self._connection.cursor()
        except Exception as error:
            raise _broken(error) from None
        try:
            yield cursor
        finally:
            with suppress(Exception):  # as where rows are left unread
                cursor.close()
            with suppress(Exception):  # as where there is no transaction
                self._connection.rollback()

    def _fetch(self, cursor: Any) -> Table:
        if not cursor.description:
            raise QueryError("There is no query that gives a result.")
        columns = [str(column[0]) for column in cursor.description]
        rows: list[Row] = []
        size = 0
        while (record := cursor.fetchone()) is not None:
            is_plain = type(record) is tuple and _PLAIN_TYPES.issuperset(map(type, record))
            row = record if is_plain else _comparable_row(record)
            rows.append(row)
            size += sum(map(sys.getsizeof, row))
            if len(rows) > self.limits.rows:
                raise QueryError(f"It was stopped after {self.limits.rows:,} rows (max_rows=).")
            if size > _MOST_RESULT_BYTES:
                raise QueryError(f"It was stopped after {_MOST_RESULT_BYTES >> 20} MiB of rows.")
        return Table(columns, rows)


@contextmanager
def opened(source: Path | Connect, dialect: str | None, limits: QueryLimits) -> Iterator[Database]:
    """A new connection for each row, so that no query leaves anything to another."""
    if isinstance(source, Path) and not source.is_file():
        raise EvaluationError(ErrorKind.INVALID_INPUT, f"There is no database at {source}.")
    try:
        if isinstance(source, Path):
            connection = sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)
        else:
            connection = source()
        database = Database(connection, dialect, limits)
    except Exception as error:
        raise _broken(error) from None
    if not hasattr(connection, "cursor"):
        message = f"database= must give a DB-API connection, not a {type(connection).__name__}."
        raise EvaluationError(ErrorKind.EVALUATOR_ERROR, message)
    with closing(connection):
        yield database


def _restrict(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA query_only = ON")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_VALUE_BYTES)
    connection.set_authorizer(_authorize)
    connection.row_factory = None
    connection.text_factory = partial(str, encoding="utf-8", errors="backslashreplace")


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == sqlite3.SQLITE_FUNCTION:
        is_allowed = second not in _UNSAFE_FUNCTIONS
    elif action == sqlite3.SQLITE_PRAGMA:
        is_allowed = str(first).lower() in _READING_PRAGMAS
    else:
        is_allowed = action in _ALLOWED_ACTIONS
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _failure(error: Exception) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in _FAULTS_OF_THE_FILE:
        return _broken(error)
    if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
        return QueryError(f"{error}. {_ONLY_READING}")
    return QueryError(str(error).strip() or type(error).__name__)


def _broken(error: Exception) -> EvaluationError:
    message = f"The database cannot be used: {type(error).__name__}: {error}"
    if isinstance(error, sqlite3.ProgrammingError):
        message += " A function must give a new connection each time."
    return EvaluationError(ErrorKind.EVALUATOR_ERROR, message)


def _stop_function(cursor: Any, connection: Any) -> Callable[[], object]:
    """DB-API has no way to stop a query, and these are the names that drivers give theirs."""
    owners = (cursor, connection)
    methods = (getattr(owner, name, None) for owner in owners for name in ("interrupt", "cancel"))
    return next(filter(None, methods), lambda: None)


def _comparable_row(record: Any) -> Row:
    cells = record.values() if isinstance(record, Mapping) else record
    return tuple(map(_comparable, cells))


def _comparable(cell: Any) -> Any:
    """A value that can be hashed and equals itself, with any number as an int or a float."""
    if type(cell) in _PLAIN_TYPES:
        return cell
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        return int(cell)
    if isinstance(cell, float | Decimal):
        return "NaN" if math.isnan(cell) else float(cell)
    if isinstance(cell, memoryview | bytearray):
        return bytes(cell)
    if isinstance(cell, Mapping):
        return tuple((name, _comparable(cell[name])) for name in sorted(cell, key=str))
    if isinstance(cell, list | tuple):
        return tuple(map(_comparable, cell))
    return cell if isinstance(cell, Hashable) else repr(cell)
