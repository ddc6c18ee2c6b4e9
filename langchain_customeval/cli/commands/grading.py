"""The commands that run or grade rows."""

import gc
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from langchain_customeval._support.garbage import collector_paused
from langchain_customeval.cli import options
from langchain_customeval.cli.options import DataOptions, ReportOptions, RunOptions, without_none
from langchain_customeval.cli.sources import open_source
from langchain_customeval.cli.spelling import spell_arguments

if TYPE_CHECKING:
    from langchain_customeval import Dataset, Experiment


def score(
    source: options.Source,
    *,
    evaluators: options.Evaluators = None,
    threshold: Annotated[
        list[str] | None, Option("--threshold", "-t", metavar="KEY=NUMBER", help="A mean to reach.")
    ] = None,
    baseline: options.Baseline = None,
    name: options.Name = None,
    model: options.Model = None,
    data_options: DataOptions,
    by: options.By = None,
    cluster: options.Cluster = None,
    run_options: RunOptions,
    dry_run: options.DryRun = False,
    reports: ReportOptions,
) -> None:
    """Grade the predictions in a file, or a stored experiment's."""
    _import_the_runner()
    from langchain_customeval import load_experiment
    from langchain_customeval.cli.catalogue import build_from_texts
    from langchain_customeval.cli.running import GatedRun, read_thresholds

    gated = GatedRun(
        app=None,
        evaluators=build_from_texts(evaluators, model),
        data=open_source(source, run_options.store, data_options),
        options=without_none(name=name, cluster=cluster) | run_options.arguments(),
        reports=reports,
        baseline=load_experiment(baseline, run_options.store) if baseline else None,
        thresholds=read_thresholds(threshold or []),
        by=options.columns(by),
    )
    raise Exit(gated.run(dry_run=dry_run))


def run(
    typer_context: Context,
    path: Annotated[Path, Argument(metavar="SUITE", help="A YAML file.")],
    *,
    regrade: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="Grade this experiment's outputs, in place of a new run."),
    ] = None,
    baseline: options.Baseline = None,
    replay: options.Replay = None,
    name: options.Name = None,
    model: options.Model = None,
    by: options.By = None,
    run_options: RunOptions,
    dry_run: options.DryRun = False,
    reports: ReportOptions,
) -> None:
    """Run a suite: data, application, evaluators and thresholds."""
    _import_the_runner()
    from langchain_customeval import load_experiment
    from langchain_customeval.cli.running import GatedRun
    from langchain_customeval.cli.suite import read_suite

    suite = read_suite(path)
    spell_arguments(typer_context, suite.keys_in_force(typer_context.params))
    model = model or suite.model
    evaluators = suite.make_evaluators(model)
    suite.check_thresholds(evaluators)
    data: Dataset | Experiment
    is_first_baseline = baseline is None and suite.lacks_baseline(reports.save)
    if regrade:
        data = load_experiment(regrade, run_options.store)
        app = None
    else:
        if is_first_baseline:
            replay = False
        else:
            baseline = baseline or suite.baseline_source()
        data = suite.dataset()
        app = suite.application(model)
    with suite.errors_at("baseline"):
        baseline_experiment = load_experiment(baseline, run_options.store) if baseline else None
    flags = without_none(name=name, replay=replay) | run_options.arguments()
    gated = GatedRun(
        app=app,
        data=data,
        evaluators=evaluators,
        options=suite.run_options(regrade=bool(regrade)) | flags,
        reports=reports,
        thresholds=suite.thresholds,
        baseline=baseline_experiment,
        margin=suite.margin,
        by=options.columns(by) if by else suite.by,
        is_first_baseline=is_first_baseline,
    )
    raise Exit(gated.run(dry_run=dry_run))


def sweep(
    typer_context: Context,
    path: Annotated[Path, Argument(metavar="SUITE", help="A YAML file with variants:.")],
    *,
    key: Annotated[str | None, Option(help="The metric to rank by.")] = None,
    name: Annotated[str | None, Option(help="What the experiments' names start with.")] = None,
    replay: options.Replay = None,
    model: options.Model = None,
    run_options: RunOptions,
    dry_run: options.DryRun = False,
    markdown: options.Markdown = False,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Find the best of a suite's variants, dropping those that are behind."""
    _import_the_runner()
    from langchain_customeval.cli.suite import read_suite
    from langchain_customeval.cli.sweeping import sweep_suite

    suite = read_suite(path)
    spell_arguments(typer_context, suite.keys_in_force(typer_context.params))
    flags = without_none(key=key, name=name, replay=replay) | run_options.arguments()
    reports = ReportOptions(markdown=markdown, html=html, as_json=as_json)
    raise Exit(sweep_suite(suite, model or suite.model, flags, reports, dry_run=dry_run))


@cache
def _import_the_runner() -> None:
    """Collections over LangChain's modules would take a fifth of a short command's time."""
    with collector_paused():
        import_module("langchain_customeval.cli.running")
        gc.freeze()
