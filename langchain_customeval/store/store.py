"""The store: one folder with one SQLite file."""

from importlib import resources
from pathlib import Path

from langchain_customeval.store.database import DEFAULT_FOLDER, Database, Folder, NotFoundError
from langchain_customeval.store.datasets import Datasets
from langchain_customeval.store.projects import Projects
from langchain_customeval.store.results import Results
from langchain_customeval.store.traces import Traces

FORMAT_VERSION = 1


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
        self.database = Database(path, schema, FORMAT_VERSION)
        self.projects = Projects(self.database)
        self.datasets = Datasets(self.database)
        self.results = Results(self.database)
        self.traces = Traces(self.database, self.projects, self.datasets, self.results)
