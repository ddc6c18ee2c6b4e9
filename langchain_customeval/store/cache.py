"""Judge replies, kept beside the store in a file that is safe to delete."""

import logging
import sqlite3
from functools import cached_property
from pathlib import Path
from typing import Any

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.store.database import DEFAULT_FOLDER, Database, Folder, StoreError

_SCHEMA = "CREATE TABLE replies (key TEXT PRIMARY KEY, reply BLOB NOT NULL)"
_logger = logging.getLogger(__name__)


class SQLiteCache:
    """The cache of judge replies that `evaluate` uses, for a judge in any other runner.

    Give it to a judge as `cache=`. A cache that cannot be read or written logs one warning, and
    the judge is asked as if there were no cache.

    The key is the endpoint, the model's settings, the prompt and the repeat number. Failed
    requests, unreadable replies and the replies of a model with no name are not cached.

    Args:
        folder: The store's folder. The replies go in its file `cache.sqlite`.

    Attributes:
        path: That file, which is safe to delete.

    Example:
        >>> SQLiteCache().put("request", {"text": "Yes."})
        >>> SQLiteCache().get("request")
        {'text': 'Yes.'}
    """

    def __init__(self, folder: Folder = DEFAULT_FOLDER) -> None:
        self.path = Path(folder).expanduser().resolve() / "cache.sqlite"
        self._warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path.parent,)

    @cached_property
    def _writer(self) -> Database:
        return Database(self.path, _SCHEMA, 1)

    @cached_property
    def _reader(self) -> Database:
        """A connection of its own, so that a look-up never waits for a commit."""
        return Database(self.path, _SCHEMA, 1)

    def get(self, key: str) -> dict[str, Any] | None:
        """Return a stored reply, or None if there is none.

        Args:
            key: A hash of the request.
        """
        try:
            found = self._reader.value("SELECT reply FROM replies WHERE key = ?", [key])
            return None if found is None else dict(loads(found))
        except (sqlite3.Error, StoreError, ValueError, TypeError) as error:
            self._warn(error)
            return None

    def put(self, key: str, reply: dict[str, Any]) -> None:
        """Store a reply, in place of any other under its key.

        Args:
            key: A hash of the request.
            reply: The reply, as JSON.
        """
        try:
            self._writer.query("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, dumps(reply)])
        except (sqlite3.Error, StoreError) as error:
            self._warn(error)

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            _logger.warning(
                "The reply cache is not usable (%s). Deleting %s resets it.", error, self.path
            )
