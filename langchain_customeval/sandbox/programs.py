"""Running an answer with its tests in any sandbox, and reading the proof that they passed."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.sandbox.cores import a_core
from langchain_customeval.sandbox.local import run_locally, unavailable


@dataclass(frozen=True)
class SandboxLimits:
    """What a sandbox is to allow one program.

    Attributes:
        seconds: How long it may run.
        memory_mb: How much memory it may take, in MiB.
        output_bytes: How much it may print.

    Example:
        >>> SandboxLimits(seconds=10, memory_mb=1024, output_bytes=1_000_000).seconds
        10
    """

    seconds: float
    memory_mb: int
    output_bytes: int


@dataclass(frozen=True)
class SandboxResult:
    """What a sandbox returns for one program.

    Attributes:
        output: All that it printed. Unless it was stopped, this must include its standard output,
            which has the verdict.
        stopped_by: The limit at which the sandbox ended it, if any: "time", "memory" or "output".
        status: Its exit status, where that is known. Below 0 for a signal.

    Example:
        >>> SandboxResult("", stopped_by="time").stopped_by
        'time'
    """

    output: str
    stopped_by: Literal["time", "memory", "output"] | None = None
    status: int | None = None


Sandbox = Callable[[str, SandboxLimits], SandboxResult]


@dataclass(frozen=True)
class Outcome:
    """How the tests went. `error` is None for a pass, and `test` is the statement at `line`."""

    output: str
    error: str | None = None
    test: str | None = None
    line: int | None = None


def run_tests(answer: str, tests: str, limits: SandboxLimits, sandbox: Sandbox | None) -> Outcome:
    """Run them in the given sandbox, or else the default one.

    Raises:
        EvaluationError: If the sandbox or the tests are broken.
    """
    token = secrets.token_hex(16)
    arguments = {"answer": answer, "tests": tests, "token": token}
    with a_core():
        if sandbox is None:
            result = SandboxResult(**run_locally({"arguments": arguments, "limits": vars(limits)}))
        else:
            result = _run_in(sandbox, arguments, limits)
    output, reports = _split_reports(result.output, token)
    if sandbox is not None and result.stopped_by:  # It may have lost the output.
        return Outcome(output, _ending(result, limits))
    if not reports:
        cause = output.strip().rpartition("\n")[2][:500] or _ending(result, limits)
        if sandbox is None and result.status == 1:
            raise unavailable(f"The default sandbox does not work here: {cause}")
        raise EvaluationError(
            ErrorKind.EVALUATOR_ERROR, f"The sandbox did not start the program: {cause}"
        )
    report = reports[-1]
    if report["outcome"] == "broken":
        raise EvaluationError(
            ErrorKind.INVALID_INPUT, f"This row's tests cannot grade an answer. {report['error']}"
        )
    if result.stopped_by or report["outcome"] == "started":
        return Outcome(output, _ending(result, limits))
    if report["outcome"] == "passed":
        return Outcome(output)
    return Outcome(output, report["error"], report.get("test"), report.get("line"))


def _run_in(sandbox: Sandbox, arguments: dict[str, str], limits: SandboxLimits) -> SandboxResult:
    harness = Path(__file__).with_name("harness.py").read_text("utf-8")
    result: object = sandbox(f"{harness}\nrun(**{arguments!a})\n", limits)
    if not (isinstance(result, SandboxResult) and isinstance(result.output, str)):
        raise TypeError("sandbox= must return a SandboxResult whose output is text.")
    return result


def _split_reports(printed: str, token: str) -> tuple[str, list[dict[str, Any]]]:
    """The program's own output, and the harness's reports."""
    output, *parts = printed.replace("\r\n", "\n").split(f"\n{token}")
    reports = []
    for part in parts:
        report, is_whole, rest = part.partition("\n")
        if is_whole:
            reports.append(json.loads(report))
        output += rest
    return output, reports


def _ending(result: SandboxResult, limits: SandboxLimits) -> str:
    match result.stopped_by:
        case "time":
            return f"It was stopped after {limits.seconds:g} s (max_seconds=)."
        case "memory":
            return f"It was stopped at {limits.memory_mb} MiB (max_memory_mb=)."
        case "output":
            return f"It was stopped at {limits.output_bytes} bytes of output (max_output_bytes=)."
    status = "" if result.status is None else f" with status {result.status}"
    return f"It exited{status} before the tests had ended."
