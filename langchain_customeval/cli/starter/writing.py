"""The files of a first suite."""

import json
import shlex
from importlib import resources
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from langchain_customeval.cli.output import write_file
from langchain_customeval.cli.starter.plan import Plan
from langchain_customeval.cli.suite_schema import suite_schema
from langchain_customeval.failures import InputError

WORKFLOW = Path(".github/workflows/evals.yml")


def write_files(folder: Path, plan: Plan) -> list[Path]:
    """Write all of them, or none if one would replace a file."""
    suite = folder / "suite.yaml"
    files = {
        suite: _rendered("suite.yaml", plan=plan),
        folder / "suite.schema.json": json.dumps(suite_schema(), indent=1) + "\n",
        folder / "examples.jsonl": _examples(plan) if plan.is_proposal else _text("examples.jsonl"),
    }
    if not plan.is_proposal:
        files[folder / "shop_agent.py"] = _text("shop_agent.py.txt")
    for path in (*files, folder / "baseline.jsonl"):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists, so nothing was written. Name another folder.")
    if not (WORKFLOW.exists() or WORKFLOW.is_symlink()):
        files[WORKFLOW] = _rendered("workflow.yml", suite=shlex.quote(suite.as_posix()))
    for path, text in files.items():
        write_file(path, text)
    return list(files)


def _examples(plan: Plan) -> str:
    """Only the user knows real requests. These two show the columns."""
    rows: list[dict[str, object]] = [{"input": "Hello!"}, {"input": "What can you do for me?"}]
    for row in rows:
        if plan.actions:
            row["expected_calls"] = []
        else:
            row["reference"] = "help"
        if plan.approvals:
            row["decision"] = "approve"
    return "".join(json.dumps(row) + "\n" for row in rows)


def _text(name: str) -> str:
    return (resources.files(__package__) / "files" / name).read_text("utf-8")


def _rendered(name: str, **values: object) -> str:
    environment = Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
    )
    environment.filters["yaml"] = json.dumps  # JSON is YAML, in which a text stays a text.
    return environment.from_string(_text(f"{name}.jinja")).render(values)
