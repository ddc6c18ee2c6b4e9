"""What `sweep` does once its arguments are read."""

from typing import Any

from langchain_customeval.analysis.sweep import sweep
from langchain_customeval.cli.options import ReportOptions, without_none
from langchain_customeval.cli.output import (
    STATUS,
    how_to_resume,
    say,
    show,
    show_estimate,
    write_file,
)
from langchain_customeval.cli.suite import Suite
from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError
from langchain_customeval.reports import boards
from langchain_customeval.runner.plan import default_name


def sweep_suite(
    suite: Suite, model: str | None, flags: dict[str, Any], reports: ReportOptions, *, dry_run: bool
) -> int:
    """Run, print, and return the exit status. `flags` take the place of the suite's settings."""
    variants, grid = suite.applications(model)
    evaluators = suite.make_evaluators(model)
    data = suite.dataset()
    options = without_none(key=suite.key) | suite.run_options() | flags
    if options.get("replay"):
        if suite.baseline is None:
            raise InputError(f"{argument('replay')} needs the suite's baseline:.")
        options["replay"] = suite.baseline_source()
    if suite.thresholds or suite.baseline:
        say("A sweep ranks the variants. The suite's thresholds and baseline are not checked.")
    if dry_run:
        estimate = sweep(variants, data, evaluators, grid=grid, dry_run=True, **options)
        show_estimate(estimate, as_json=reports.as_json)
        return STATUS["pass"]
    if not options.get("resume"):
        options.setdefault("name", default_name(data.name))
    try:
        board = sweep(variants, data, evaluators, grid=grid, **options)
    except KeyboardInterrupt:
        say(f"Interrupted. {how_to_resume(options.get('name'))}")
        raise
    if reports.html:
        write_file(reports.html, board.to_html())
    result = board.to_dict()
    show(result, boards.tables(result), as_json=reports.as_json, markdown=reports.markdown)
    if board.best is None:
        say(how_to_resume(options.get("name")))
    return STATUS["inconclusive" if board.best is None else "pass"]
