"""The options that several commands share. `as_command` spreads the groups out for Typer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

STORE = Path(".customeval")
Store = Annotated[Path, Option(metavar="FOLDER", help="Where experiments are kept.")]
Source = Annotated[str, Argument(help="A data file, or an experiment's name or saved file.")]
Json = Annotated[bool, Option("--json", help="Print JSON for scripts.")]
Evaluators = Annotated[
    list[str] | None,
    Option(
        "--evaluator",
        "-e",
        metavar="NAME",
        help='A name, "name(arguments)" or module:attribute. Repeatable.',
    ),
]
Model = Annotated[str | None, Option(metavar="NAME", help="The judge's model.")]
Name = Annotated[str | None, Option(help="The experiment's name.")]
Key = Annotated[str | None, Option(help="The metric, where there are several.")]
Markdown = Annotated[bool, Option("--markdown", help="Print for a pull request.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write the verdicts as JUnit XML.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate requests, tokens and cost.")]
Cache = Annotated[bool, Option(help="Use cached judge replies.")]
MaxCost = Annotated[float | None, Option(metavar="DOLLARS", help="Stop before judges cost more.")]
Baseline = Annotated[str | None, Option(metavar="NAME|FILE", help="An experiment to compare with.")]
Replay = Annotated[
    bool | None, Option(help="Give unchanged model requests the baseline's replies.")
]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Gate each slice of this column, or '' for none. Repeatable."),
]
Cluster = Annotated[str | None, Option(metavar="COLUMN", help="Rows that share it are dependent.")]
_Column = Annotated[str | None, Option(metavar="COLUMN", help="Its column, or '' for none.")]


def without_none(**options: Any) -> dict[str, Any]:
    """The options that were given, so that the others keep the suite's or the library's default."""
    return {name: value for name, value in options.items() if value is not None}


def columns(by: list[str] | None) -> list[str] | None:
    """The columns of `--by`. None leaves them to the default."""
    return [name for name in by if name] if by else None


@dataclass
class DataOptions:
    """How to read a data file."""

    input: _Column = None
    prediction: _Column = None
    reference: _Column = None
    context: _Column = None
    choices: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Their column, or '' for none. Repeat it for a column each."),
    ] = None
    id: _Column = None
    rows_at: Annotated[  # `calibrate` has a --rows, which is a count
        str | None, Option(metavar="PATH", help="The dotted path to the rows, in JSON or YAML.")
    ] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None
    encoding: Annotated[str | None, Option(help="The file's encoding.  [default: utf-8]")] = None

    def arguments(self) -> dict[str, Any]:
        """Those that were given, for `load_data`."""
        arguments = vars(self) | {"choices": self.choices or None}
        arguments["rows"] = arguments.pop("rows_at")
        if self.choices and len(self.choices) == 1:
            arguments["choices"] = self.choices[0]  # so that a lone '' means none
        return without_none(**arguments)


@dataclass
class RunOptions:
    """How to run rows."""

    repeats: Annotated[int | None, Option(help="How often to run each example.")] = None
    concurrency: Annotated[int | None, Option(help="Rows in flight.  [default: 64]")] = None
    executor: Annotated[str | None, Option(metavar="local|ray", help="Where the rows are run.")] = (
        None
    )
    max_cost: MaxCost = None
    batch: Annotated[bool | None, Option(help="Judge at half price, within 24 hours.")] = None
    stop_early: Annotated[bool | None, Option(help="Run only until the result is settled.")] = None
    seed: Annotated[int | None, Option(help="Of the rows' order, to stop early.  [default: 0]")] = (
        None
    )
    cache: Cache = True
    resume: Annotated[
        bool, Option("--resume", help="Do only what is missing or failed in --name.")
    ] = False
    force: Annotated[bool, Option("--force", help="Resume although the code has changed.")] = False
    store: Store = STORE

    def arguments(self) -> dict[str, Any]:
        """Those that were given, for `evaluate` or `sweep`."""
        arguments = without_none(**vars(self))
        if arguments.pop("force"):
            arguments["resume"] = "force"
        return arguments


@dataclass
class ReportOptions:
    """How to print a run's results, and where else to write them."""

    save: Annotated[
        Path | None, Option(metavar="FILE", help="Also save the experiment as one file.")
    ] = None
    markdown: Markdown = False
    junit: Junit = None
    html: Html = None
    as_json: Json = False
