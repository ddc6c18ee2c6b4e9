"""One SQLite file, shared by threads and processes."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from langchain_customeval._support.codec import loads
from langchain_customeval.failures import InputError

Folder = str | os.PathLike[str]
Migrations = Mapping[int, Callable[[sqlite3.Connection], None]]
DEFAULT_FOLDER = ".customeval"
_BUSY_SECONDS = 60
_ROWS_PER_INSERT = 500


class StoreError(InputError):
    """The store cannot be opened, or a name in it is taken or unknown.

    Example:
        >>> from pathlib import Path
        >>> from langchain_customeval import LocalClient
        >>> _ = Path("notes.txt").write_text("A file, where a folder is needed.")
        >>> try:
        ...     LocalClient("notes.txt")
        ... except StoreError:
        ...     print("Cannot open it.")
        Cannot open it.
    """


class TakenError(StoreError):
    """The store already has something of that name or id, or the experiment is still running.

    Example:
        >>> from langchain_customeval import evaluate, is_empty
        >>> data = [{"prediction": "Hello."}]
        >>> first = evaluate(None, data, [is_empty], name="v1")
        >>> try:
        ...     evaluate(None, data, [is_empty], name="v1")
        ... except TakenError:
        ...     print("Choose another name.")
        Choose another name.
    """


class NotFoundError(StoreError):
    """There is no such store, or no such experiment, project, data set or row in it.

    Example:
        >>> from langchain_customeval import load_experiment
        >>> try:
        ...     load_experiment("never-run")
        ... except NotFoundError:
        ...     print("No baseline yet.")
        No baseline yet.
    """


def timestamp(moment: str | None = None) -> str:
    """Now, or an ISO time, in one UTC form that sorts as text."""
    parsed = datetime.fromisoformat(moment) if moment else datetime.now(UTC)
    aware = parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    return aware.isoformat(timespec="microseconds")


class Database:
    """A write-ahead log makes each transaction whole or absent after a hard kill."""

    def __init__(
        self, path: Path, schema: str, version: int, migrations: Migrations | None = None
    ) -> None:
        self.path = path
        self._lock = threading.RLock()
        try:
            _make_folder(path.parent)
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self.close = weakref.finalize(self, self._connection.close)
            self.close.atexit = False  # a daemon thread may still be writing
            self._bring_to_version(schema, version, migrations or {})
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the store at {path}: {error}.") from error

    def _bring_to_version(self, schema: str, version: int, migrations: Migrations) -> None:
        found = self.value("PRAGMA user_version")  # 0 in a new file
        if found > version:
            raise StoreError(
                f"{self.path} has format version {found}, and this release reads up to {version}. "
                "Upgrade langchain-customeval."
            )
        self._connection.execute("PRAGMA synchronous = NORMAL")
        if not found:
            self._create(schema, version)
        elif found < version:
            self._migrate(version, migrations)

    def _create(self, schema: str, version: int) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # SQLite does not wait for its lock here, as it does everywhere else.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        with self.transaction() as connection:
            if not self.value("PRAGMA user_version"):  # another process may have been first
                for statement in schema.split(";\n"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {version}")

    def _migrate(self, version: int, migrations: Migrations) -> None:
        with self.transaction() as connection:
            # Read again inside the transaction, as another process may have been first.
            for older in range(self.value("PRAGMA user_version"), version):
                migrations[older](connection)
            connection.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. A transaction inside another is part of it."""
        with self._lock:
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def documents(self, sql: str, parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
        """The first column of each row, parsed as JSON."""
        return [loads(row[0]) for row in self.query(sql, parameters)]


def insert(connection: sqlite3.Connection, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Add or replace rows, many to a statement.

    `executemany` lets go of the GIL for each row, and waits for it again while other threads work.
    """
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        page = rows[start : start + _ROWS_PER_INSERT]
        one_row = f"({_placeholders(len(page[0]))})"
        places = ", ".join([one_row] * len(page))
        values = list(chain.from_iterable(page))
        connection.execute(f"INSERT OR REPLACE INTO {table} VALUES {places}", values)


def where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause from SQL fragments and their values. None leaves a fragment out.

    A column name with a list means "is one of".
    """
    parts = ["1"]  # true, so that a clause without conditions is valid
    values = []
    for fragment, value in conditions.items():
        if isinstance(value, list):
            parts.append(f"{fragment} IN ({_placeholders(len(value))})")
            values += value
        elif value is not None:
            parts.append(fragment)
            values += [value] * fragment.count("?")
    return " AND ".join(parts), values


def _placeholders(count: int) -> str:
    return ", ".join("?" * count)


def comma_separated(numbers: Iterable[int]) -> str:
    """Numbers for an IN clause. Written into the SQL, they meet no limit on parameters."""
    return ",".join(map(str, numbers))


def _make_folder(folder: Path) -> None:
    # A folder that already holds other things is the user's, and git must go on seeing it.
    if not folder.exists() or not any(folder.iterdir()):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
