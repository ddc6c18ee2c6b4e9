"""Opening stored and saved experiments."""

import os
from pathlib import Path

from langchain_customeval.results import saved
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder, NotFoundError
from langchain_customeval.store.store import Store

Source = Experiment | str | os.PathLike[str]
"""An experiment, its name in a store, or the path that it was saved to."""


def load_experiment(name: str | os.PathLike[str], store: Folder = DEFAULT_FOLDER) -> Experiment:
    """Open a stored experiment by its name, or a saved one by its path.

    Args:
        name: Its name in the store, or the path that `Experiment.save` wrote.
        store: The store's folder.

    Returns:
        The `Experiment`.

    Raises:
        NotFoundError: If there is no such experiment.
        InputError: If the file is damaged, or a later release wrote it.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> _ = evaluate(None, data, [ExactMatchEvaluator()], name="cities")
        >>> load_experiment("cities")
        <Experiment 'cities': 2 rows>
    """
    path = Path(name).expanduser()
    if saved.is_saved(path):
        opened, project = saved.read(path)
        return Experiment(opened, project.id, os.fspath(name))
    try:
        opened = Store(store, create=False)
        return Experiment(opened, opened.projects.experiment(os.fspath(name)).id)
    except NotFoundError:
        if path.suffix.lower() != ".jsonl" and isinstance(name, str):
            raise
    problem = "was not written by Experiment.save or --save" if path.exists() else "does not exist"
    raise NotFoundError(f"{name} {problem}.")


def list_experiments(store: Folder = DEFAULT_FOLDER) -> list[Experiment]:
    """List the experiments in a store.

    Args:
        store: The store's folder.

    Returns:
        Every experiment, the newest first. The list is empty where there is no store.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator, evaluate
        >>> data = [{"prediction": city, "reference": "Lima"} for city in ("Lima", "Quito")]
        >>> _ = evaluate(None, data, [ExactMatchEvaluator()], name="cities")
        >>> [experiment.name for experiment in list_experiments()]
        ['cities']
    """
    try:
        opened = Store(store, create=False)
    except NotFoundError:
        return []
    return [Experiment(opened, project.id) for project in opened.projects.experiments()]


def as_experiment(given: Source, store: Folder) -> Experiment:
    return given if isinstance(given, Experiment) else load_experiment(given, store)
