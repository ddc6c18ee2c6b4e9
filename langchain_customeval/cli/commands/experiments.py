"""The commands on stored experiments."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from langchain_customeval.cli import options
from langchain_customeval.cli.sources import hosted_client
from langchain_customeval.stats.verdicts import DEFAULT_MARGIN


def list_(
    evaluators: Annotated[
        bool, Option("--evaluators", help="List the evaluators instead.")
    ] = False,
    store: options.Store = options.STORE,
    as_json: options.Json = False,
) -> None:
    """List the stored experiments."""
    from langchain_customeval import list_experiments
    from langchain_customeval.cli.catalogue import descriptions
    from langchain_customeval.cli.output import say, show
    from langchain_customeval.reports import tables
    from langchain_customeval.reports.table import Table

    if evaluators:
        described = descriptions()
        table = Table("", ["name", "what it gives"], list(described.items()))
        show(described, [table], as_json=as_json)
        return
    overviews = [experiment._overview() for experiment in list_experiments(store)]
    if not overviews:
        say(
            f"There are no experiments in {store}. `customeval list --evaluators` lists evaluators."
        )
    show(overviews, [tables.experiments(overviews)], as_json=as_json)


def compare(
    baseline: str,
    candidate: str,
    margin: Annotated[
        float | None, Option(help=f"The drop to tolerate.  [default: {DEFAULT_MARGIN}]")
    ] = None,
    by: options.By = None,
    cluster: options.Cluster = None,
    pairwise: Annotated[
        bool, Option("--pairwise", help="Also ask a judge which is better.")
    ] = False,
    model: options.Model = None,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    html: options.Html = None,
    store: options.Store = options.STORE,
    as_json: options.Json = False,
) -> None:
    """Say whether the candidate is worse than the baseline."""
    import langchain_customeval as ce
    from langchain_customeval.cli.output import STATUS, show
    from langchain_customeval.cli.running import write_reports
    from langchain_customeval.reports import comparison_tables

    comparison = ce.compare(
        baseline, candidate, margin, by=options.columns(by), cluster=cluster, store=store
    )
    result = comparison.to_dict()
    printed = comparison_tables.comparison(result)
    if pairwise:
        judge = ce.PairwiseEvaluator(model)
        preference = ce.compare_pairwise(baseline, candidate, judge, store=store)
        result["preference"] = preference.to_dict()
        printed.append(comparison_tables.preference(result["preference"]))
    write_reports(options.ReportOptions(junit=junit, html=html), {}, comparison)
    show(result, printed, as_json=as_json, markdown=markdown)
    raise Exit(STATUS[comparison.verdict])


def view(
    port: Annotated[int, Option(help="By default the store's last, or any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the link in a browser, from a terminal.")] = True,
    store: options.Store = options.STORE,
) -> None:
    """Read experiments, compare them and label rows in a browser."""
    import gc
    import threading
    import webbrowser
    from contextlib import closing, suppress

    from langchain_customeval.reports.pages import compile_templates
    from langchain_customeval.store.store import Store
    from langchain_customeval.viewer.server import LoopbackServer, on_last_port

    compile_templates()
    gc.freeze()  # so that no request waits for a collection over all the imported modules
    server = LoopbackServer(Store(store), port) if port else on_last_port(Store(store))
    with closing(server), suppress(KeyboardInterrupt):
        print(f"{server.web_url}/\nPress Ctrl-C to stop.", flush=True)
        if browser and sys.stdout.isatty():
            webbrowser.open(f"{server.web_url}/")
        threading.Event().wait()


def report(
    experiment: str,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An .html, .csv or .jsonl file.  [default: NAME.html]"),
    ] = None,
    store: options.Store = options.STORE,
) -> None:
    """Write an experiment as one self-contained page, or export its rows."""
    from langchain_customeval import InputError, load_experiment
    from langchain_customeval.cli.output import write_file
    from langchain_customeval.results.saved import is_saved

    found = load_experiment(experiment, store)
    path = output or Path(re.sub(r"[^\w.-]", "_", found.name) + ".html")
    if is_saved(path):
        raise InputError(f"{path} is a saved experiment. Choose another file.")
    match path.suffix.lower():
        case ".html" | ".htm":
            write_file(path, found.to_html())
        case ".csv":
            found.to_csv(path)
        case ".jsonl":
            found.to_jsonl(path)
        case _:
            raise InputError(f"{path} must end in .html, .csv or .jsonl.")
    print(path)


def save(experiment: str, path: Path, store: options.Store = options.STORE) -> None:
    """Write an experiment as one file, to commit as a baseline."""
    from langchain_customeval import load_experiment

    load_experiment(experiment, store).save(path)
    print(path)


def delete(experiments: list[str], store: options.Store = options.STORE) -> None:
    """Remove experiments from the store, with their traces. People's labels stay."""
    from langchain_customeval import load_experiment

    found = [load_experiment(name, store) for name in dict.fromkeys(experiments)]
    for experiment in found:  # only once every name is known to be right
        name = experiment.name
        experiment.delete()
        print(f"Deleted {name}.")


def push(
    experiment: str,
    name: options.Name = None,
    extend_trace_retention: Annotated[
        bool, Option("--extend-trace-retention", help="Keep scored traces longer, which is billed.")
    ] = False,
    store: options.Store = options.STORE,
    as_json: options.Json = False,
) -> None:
    """Upload an experiment to the LangSmith that LANGSMITH_API_KEY is for."""
    from langsmith.utils import LangSmithError

    import langchain_customeval as ce
    from langchain_customeval.cli.output import show
    from langchain_customeval.reports.table import Table

    found = ce.load_experiment(experiment, store)
    client = hosted_client()
    try:
        pushed = ce.push(found, client, name=name, extend_trace_retention=extend_trace_retention)
    except LangSmithError as error:
        raise ce.InputError(
            f"The push stopped, and can be run again to finish it. {error}"
        ) from None
    note = (
        f"Added {pushed.examples:,} examples, {pushed.runs:,} runs, {pushed.feedback:,} feedback."
    )
    show(pushed, [Table(notes=[note, pushed.url or ""])], as_json=as_json)
