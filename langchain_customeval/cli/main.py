"""The `customeval` program: its commands, and how an error ends it."""

import gc
import io
import sys
import traceback
from collections.abc import Callable

import typer

from langchain_customeval.cli.command import as_command
from langchain_customeval.cli.commands import (
    experiments,
    generate,
    grading,
    judges,
    labels,
    starting,
    traffic,
)

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
app = typer.Typer(
    help="Grade what your LLM application produces, and see whether it got worse.\n\n"
    "Exit status: 0 pass, 1 fail, 2 wrong use or bad input, 3 inconclusive.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


_COMMANDS: dict[str, Callable[..., None]] = {
    "init": starting.init,
    "score": grading.score,
    "run": grading.run,
    "sweep": grading.sweep,
    "list": experiments.list_,
    "compare": experiments.compare,
    "calibrate": judges.calibrate,
    "view": experiments.view,
    "report": experiments.report,
    "save": experiments.save,
    "delete": experiments.delete,
    "push": experiments.push,
    "traffic": traffic.traffic,
    "generate": generate.generate,
    "align": judges.align,
    "schema": starting.schema,
}
for _name, _function in _COMMANDS.items():
    app.command(_name)(as_command(_function))
app.add_typer(labels.app, name="labels")


def main() -> None:
    # Imports make many objects and little garbage. Collecting at the default rate slows the start.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every terminal is UTF-8
    try:
        app(prog_name="customeval")
    except Exception as error:
        _print_error(error)
        sys.exit(2)  # 1 would say that the application failed its gate


def _print_error(error: Exception) -> None:
    """A message for a mistake of the user's, and a traceback for anything else."""
    from langchain_customeval._support.secrets import redact
    from langchain_customeval.cli.output import say
    from langchain_customeval.failures import EvaluationError, InputError

    if isinstance(error, InputError | EvaluationError | OSError | ImportError):
        say(f"Error: {redact(str(error))}")
    else:
        print(redact("".join(traceback.format_exception(error))), file=sys.stderr)
