"""The commands that help to write a suite."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from langchain_customeval.cli import options


def init(
    folder: Annotated[Path, Argument(help="Where the suite goes.")] = Path("evals"),
    app: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Your application. It is not run.")
    ] = None,
    store: options.Store = options.STORE,
) -> None:
    """Write a suite, examples and a workflow for GitHub Actions. No file is replaced."""
    from langchain_customeval.cli.output import say
    from langchain_customeval.cli.starter.plan import SHOP, plan_for
    from langchain_customeval.cli.starter.writing import WORKFLOW, write_files

    plan = plan_for(app, folder) if app else SHOP
    written = write_files(folder, plan)
    suite = folder / "suite.yaml"
    baseline = folder / "baseline.jsonl"
    command = ["customeval", "run", suite.as_posix()]
    if app:
        command += ["--save", baseline.as_posix()]
    else:
        _save_baseline(suite, baseline, store)
        written.append(baseline)
    for path in written:
        say(f"Wrote {path}")
    if WORKFLOW not in written:
        say(f"Kept {WORKFLOW}. Have it run {suite}.")
    if plan.unstubbed:
        say(
            f"These tools have no stub, and will really run: {', '.join(plan.unstubbed)}. To stub "
            "one, make it a @tool at the top level of a module."
        )
    if app and not plan.actions:
        say("No tool that may change something was found. Any that it has will really run.")
    if app:
        say(f"Read {suite}, and put your own cases in {folder / 'examples.jsonl'}.")
    say("Next, run:")
    print(shlex.join(command))


def _save_baseline(path: Path, baseline: Path, store: Path) -> None:
    from langchain_customeval import evaluate
    from langchain_customeval.cli.suite import read_suite

    suite = read_suite(path)
    own: dict[str, Any] = {"replay": False, "store": store, "progress": False}
    settings = suite.run_options() | own
    evaluators = suite.make_evaluators(None)
    evaluate(suite.application(None), suite.dataset(), evaluators, **settings).save(baseline)


def schema() -> None:
    """Print the JSON Schema of a suite, with which editors complete and check one."""
    from langchain_customeval.cli.suite_schema import suite_schema

    print(json.dumps(suite_schema(), indent=1))
