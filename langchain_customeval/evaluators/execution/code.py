"""Grading Python by its tests."""

import io
import re
import tokenize
from collections.abc import Mapping
from typing import Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.options import Options, without_none
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.execution.reading import (
    check_limits,
    column,
    fenced_blocks,
    start_of,
    with_hash_of,
    written_text,
)
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.sandbox.programs import Outcome, Sandbox, SandboxLimits, run_tests

_LANGUAGES = ("python", "python3", "py")
_DEFINITION = re.compile(r"^(?:async def|def|class) ", re.MULTILINE)
_OUTPUT_KEPT = 2000


class CodeEvaluator(Evaluator):
    """Passes when a Python answer passes the row's tests, in a sandbox.

    The answer is the prediction, or its Python fences joined. The tests run after it, with its
    names, and then so do the `test*` functions and classes that they define. An answer that
    raises, exits early or reaches a limit scores 0. A broken sandbox, or tests that check nothing,
    leave the row unscored. The default sandbox needs the `sandbox` extra, on Linux or macOS.

    Fences after the last that defines a function or a class are not run, nor is code under `if
    __name__ == "__main__"`. Tests also leave the row unscored if they catch their own assertion,
    are skipped, import a missing package, or need pytest's marks, fixtures or set-up. So does
    HumanEval's `check` without the line that calls it.

    Args:
        tests_key: The column with the tests: Python source, or a list of statements. "reference"
            is the column that was loaded as the reference, whatever its name.
        sandbox: Another sandbox: a function that takes a whole program's source and the
            `SandboxLimits`, runs it with Python 3.9 or later, and returns a `SandboxResult`.
        max_seconds: How long an answer and its tests may run, without the wait for a core.
        max_memory_mb: How much memory it may take beyond Python's own, in MiB.
        max_output_bytes: How much it may print.
        **options: Those that every `Evaluator` takes, such as `key` and `prediction_key`.

    Raises:
        InputError: If a limit is not above 0, or `sandbox` is not a function.

    Example:
        >>> row = {"prediction": "def double(n): return n + 2", "tests": "assert double(3) == 6"}
        >>> print(CodeEvaluator(tests_key="tests").invoke(row)["reasoning"])
        Line 1 of the tests failed: assert double(3) == 6
        AssertionError
    """

    evaluation_name = "tests_pass"
    bounds = (0, 1)
    reads_trace = False

    def __init__(
        self,
        tests_key: str = "tests",
        *,
        sandbox: Sandbox | None = None,
        max_seconds: float = 10,
        max_memory_mb: int = 1024,
        max_output_bytes: int = 1_000_000,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        check_limits(max_seconds, max_memory_mb=max_memory_mb, max_output_bytes=max_output_bytes)
        if not isinstance(tests_key, str):
            raise InputError(f"tests_key must be the name of a column, not {tests_key!r}.")
        if sandbox is not None and not callable(sandbox):
            raise InputError("sandbox must be a function that takes a program and its limits.")
        self.tests_key = tests_key
        self.sandbox = sandbox
        self.limits = SandboxLimits(max_seconds, max_memory_mb, max_output_bytes)
        self._keeps_time = sandbox is None

    def _settings(self) -> Mapping[str, object]:
        settings = self._constructor_args
        return with_hash_of("sandbox", settings) if self.sandbox else settings

    def _evaluate_strings(self, *, case: Case) -> Score:
        tests = self._tests(case)
        outcome = run_tests(_answer(written_text(case)), tests, self.limits, self.sandbox)
        printed = start_of(outcome.output, _OUTPUT_KEPT)
        details = without_none(failed_test=outcome.test, printed=printed or None)
        passed = outcome.error is None
        return Score(self.evaluation_name, passed, _reasoning(outcome), details=details)

    def _tests(self, case: Case) -> str:
        tests = case._raw_reference if self.tests_key == "reference" else None
        if tests is None:
            remedy = 'Set tests_key= to that of the tests, or to "reference" if they are that.'
            tests = column(case, self.tests_key, remedy)
        if isinstance(tests, str) and tests.lstrip().startswith("["):  # a list in a CSV file's cell
            tests = parse_json(tests) or tests
        statements = tests if isinstance(tests, list | tuple) else [tests]
        if not all(isinstance(statement, str) for statement in statements):
            raise EvaluationError(
                ErrorKind.INVALID_INPUT,
                f"The column {self.tests_key!r} must hold Python source, or a list of statements.",
            )
        return "\n".join(statements)


def _answer(text: str) -> str:
    blocks = fenced_blocks(text, _LANGUAGES)
    defining = [place for place, block in enumerate(blocks) if _DEFINITION.search(block)]
    if defining:  # Any later ones show how to use it, or what it prints.
        blocks = blocks[: defining[-1] + 1]
    return "\n\n".join(blocks) if blocks and not _quotes_its_fences(text) else text


def _quotes_its_fences(text: str) -> bool:
    """Whether it is Python in which every fence is part of a string or a comment."""
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    except (SyntaxError, ValueError, tokenize.TokenError):
        return False
    return not any(token.string == "`" or token.line.startswith("~~~") for token in tokens)


def _reasoning(outcome: Outcome) -> str:
    if outcome.error is None:
        return "The tests ran to their end."
    if outcome.test is None:
        return f"The program failed. {outcome.error}"
    return f"Line {outcome.line} of the tests failed: {outcome.test}\n{outcome.error}"
