"""The store: one folder with one SQLite file."""

import hashlib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from langchain_customeval.store.database import DEFAULT_FOLDER, Database, Folder, NotFoundError
from langchain_customeval.store.datasets import Datasets
from langchain_customeval.store.examples import Examples
from langchain_customeval.store.failure_causes import FailureCauses
from langchain_customeval.store.inbox import Inbox
from langchain_customeval.store.labels import Labels
from langchain_customeval.store.liveness import Liveness
from langchain_customeval.store.migrations import MIGRATIONS
from langchain_customeval.store.projects import Projects
from langchain_customeval.store.results import Results


@dataclass
class Attachments:
    """A file is kept once for its owner, however many versions of an example hold it."""

    _db: Database

    def add(self, owner: str, mime_type: str, data: bytes) -> dict[str, str]:
        """Returns the entry for the `files` of the owner's body."""
        digest = hashlib.sha256(data).hexdigest()
        self._db.query("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)", [owner, digest, data])
        return {"mime_type": mime_type, "digest": digest}

    def read(self, owner: str, digest: str) -> bytes:
        data: bytes | None = self._db.value(
            "SELECT data FROM attachments WHERE owner = ? AND digest = ?", [owner, digest]
        )
        if data is None:
            raise NotFoundError("That attachment has been deleted.")
        return data


FORMAT_VERSION = 4


class Store:
    """Opens the store in `folder`, making it unless `create` is False."""

    def __init__(self, folder: Folder = DEFAULT_FOLDER, *, create: bool = True) -> None:
        self.folder = Path(folder).expanduser().resolve()
        path = self.folder / "store.sqlite"
        if not create and not path.exists():
            raise NotFoundError(
                f"There is no store in {self.folder}. Run an evaluation there first, or name "
                f"another folder."
            )
        schema = (resources.files(__package__) / "schema.sql").read_text("utf-8")
        self.database = Database(path, schema, FORMAT_VERSION, MIGRATIONS)
        self._liveness = Liveness(self.folder)
        self.projects = Projects(self.database, self._liveness)
        self.datasets = Datasets(self.database)
        self.examples = Examples(self.database, self.datasets)
        self.attachments = Attachments(self.database)
        self.labels = Labels(self.database)
        self.results = Results(self.database, self.labels)
        self.failure_causes = FailureCauses(self.database)
        self.inbox = Inbox(self.database, self.projects)

    def close(self) -> None:
        """An experiment that is still running through this object has died from now on."""
        self._liveness.release_all()
        self.database.close()
