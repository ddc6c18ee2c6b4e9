"""Where a command's data comes from. These import late, like the commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_customeval.cli.options import DataOptions

if TYPE_CHECKING:
    from langsmith import Client

    from langchain_customeval.datasets.dataset import Dataset
    from langchain_customeval.results.experiment import Experiment


def open_source(source: str, store: Path, options: DataOptions) -> "Dataset | Experiment":
    """A stored or a saved experiment, or else a data file."""
    from langchain_customeval.core.wording import argument
    from langchain_customeval.failures import InputError

    arguments = options.arguments()
    experiment = _find_experiment(source, store)
    if experiment is None:
        return load_data(source, arguments)
    if arguments:
        flags = ", ".join(map(argument, arguments))
        raise InputError(f"{source} is an experiment, whose columns are fixed. Leave out {flags}.")
    return experiment


def _find_experiment(source: str, store: Path) -> "Experiment | None":
    from langchain_customeval.results.load import load_experiment
    from langchain_customeval.results.saved import is_saved
    from langchain_customeval.store.database import NotFoundError

    if Path(source).is_file() and not is_saved(source):
        return None
    try:
        return load_experiment(source, store)
    except NotFoundError:
        if Path(source).suffix:  # more likely a mistyped file, which loading it will report
            return None
        raise


def load_data(path: str | Path, arguments: dict[str, Any]) -> "Dataset":
    """Load a file, and say which columns were chosen. An empty name means no column."""
    from langchain_customeval.cli.output import say
    from langchain_customeval.datasets.load import load_dataset
    from langchain_customeval.reports.formats import counted

    options: dict[str, Any] = {}
    for name, value in arguments.items():
        if value:
            options[name] = value
        elif name not in ("rows", "sheet", "encoding"):
            options[name] = False
    dataset = load_dataset(path, **options)
    say(f"{path}: {counted(len(dataset), 'row')}, {dataset.columns}")
    return dataset


def hosted_client() -> "Client":
    from langsmith import Client

    from langchain_customeval.failures import InputError

    client = Client(auto_batch_tracing=False)
    if not client.api_key and "smith.langchain.com" in client.api_url:
        raise InputError("Set LANGSMITH_API_KEY to reach LangSmith.")
    return client
