"""The commands that show and share people's labels."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from langchain_customeval.cli import options
from langchain_customeval.cli.command import as_command

_Author = Annotated[str | None, Option(metavar="NAME", help="Who gave those without an author.")]


def show(
    experiment: str, store: options.Store = options.STORE, as_json: options.Json = False
) -> None:
    """Print an experiment's labels by key, and how well people agree."""
    from langchain_customeval import load_experiment
    from langchain_customeval.cli import output
    from langchain_customeval.labels.people import of_every_key
    from langchain_customeval.reports import label_tables
    from langchain_customeval.reports.table import Table

    keys = of_every_key(load_experiment(experiment, store))
    tables = label_tables.labels(keys) if keys else [Table(notes=[f"{experiment} has no labels."])]
    output.show({"keys": keys}, tables, as_json=as_json)


def export(
    path: Annotated[Path, Argument(help="A .csv or .jsonl file.")],
    experiment: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Only the labels that hold for it.")
    ] = None,
    author: _Author = None,
    store: options.Store = options.STORE,
) -> None:
    """Write the store's labels to a file, for others to merge."""
    from langchain_customeval import InputError, load_experiment
    from langchain_customeval.labels.exchange import export_labels
    from langchain_customeval.reports.formats import counted
    from langchain_customeval.store.store import Store

    if experiment:
        labels = load_experiment(experiment, store)._stored_labels()
    else:
        labels = Store(store, create=False).labels.everything()
    if not labels:
        raise InputError(f"{experiment or store} has no labels to export.")
    export_labels(labels, path, author)
    print(f"Wrote {counted(len(labels), 'label')} to {path}.")


def merge(
    paths: Annotated[list[Path], Argument(help="Exported labels, or filled-in samples.")],
    *,
    author: _Author = None,
    experiment: Annotated[
        str | None, Option(metavar="NAME", help="The files are samples of this experiment.")
    ] = None,
    key: Annotated[str | None, Option(help="The samples' metric, or any criterion.")] = None,
    scale: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="The samples' own scale.")
    ] = None,
    store: options.Store = options.STORE,
) -> None:
    """Add the labels in files to the store. Each person's latest label on an output is kept."""
    from langchain_customeval import InputError, load_experiment
    from langchain_customeval.cli.output import say
    from langchain_customeval.labels.exchange import merge_labels, merge_sheets
    from langchain_customeval.labels.gathering import labelled_key
    from langchain_customeval.reports.formats import counted
    from langchain_customeval.store.store import Store

    if experiment is None:
        if key or scale:
            raise InputError("--key and --scale are for samples, and go with --experiment.")
        outcomes = merge_labels(Store(store), paths, author)
        print(
            f"Added {counted(outcomes['new'], 'label')} and changed {outcomes['changed']:,}. "
            f"The store had {outcomes['known']:,} already, or later ones."
        )
        return
    if not (author and author.strip()):
        raise InputError("Say who filled in the sample with --author.")
    found = load_experiment(experiment, store)
    count, notes = merge_sheets(found, key or labelled_key(found, None), paths, author, scale)
    for note in notes:
        say(note)
    print(f"Stored {counted(count, 'label')}.")


app = Typer(help="Show, export and merge people's labels.", no_args_is_help=True)
for _function in (show, export, merge):
    app.command()(as_command(_function))
