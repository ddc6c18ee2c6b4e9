"""The batches that providers are working on, by experiment."""

from pathlib import Path

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.llm.batch_log import SentBatch
from langchain_customeval.store.database import Database, Folder

_FILE = "batches.sqlite"
_SCHEMA = (
    "CREATE TABLE batches (tag TEXT PRIMARY KEY, experiment TEXT NOT NULL, body BLOB NOT NULL)"
)


class StoredBatches:
    """A `BatchLog` beside the store."""

    def __init__(self, folder: Folder, experiment_id: str) -> None:
        self._database = Database(Path(folder) / _FILE, _SCHEMA, 1)
        self._experiment = experiment_id

    @classmethod
    def has_any(cls, folder: Folder, experiment_id: str) -> bool:
        return (Path(folder) / _FILE).exists() and bool(cls(folder, experiment_id).batches())

    def batches(self) -> list[SentBatch]:
        found = self._database.query(
            "SELECT body FROM batches WHERE experiment = ? ORDER BY rowid", [self._experiment]
        )
        return [SentBatch(**loads(body)) for (body,) in found]

    def put(self, batch: SentBatch) -> None:
        self._database.query(
            "INSERT OR REPLACE INTO batches VALUES (?, ?, ?)",
            [batch.tag, self._experiment, dumps(vars(batch))],
        )

    def remove(self, tag: str) -> None:
        self._database.query("DELETE FROM batches WHERE tag = ?", [tag])
