"""Comparing formulas with math-verify, within a time limit.

math-verify's own limit is a signal, which only the main thread gets, and a thread cannot be
stopped. So the work is done in a process that ends itself at the limit.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from langchain_customeval._support.extras import require
from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.evaluators.numeric.notation import MOST_FORMULA_CHARS
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import excerpt


@dataclass(frozen=True)
class FormulaComparison:
    """Whether two formulas are equal, and the value of each that is a real number."""

    equal: bool
    predicted: float | None
    expected: float | None


class _Worker:
    """One process for all evaluators, started on first use and again after it has ended."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh, and leave any process running for its owner."""
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, prediction: str, reference: str, timeout: float) -> bytes:
        """The process's reply, as a line of JSON."""
        request = {"prediction": prediction, "reference": reference, "timeout": timeout}
        with self._lock:
            started = time.monotonic()
            reply = b""
            try:
                with suppress(BrokenPipeError):
                    reply = self._exchange(json.dumps(request).encode() + b"\n")
            finally:
                # Also after an interrupt, or the next row would get this row's reply.
                if not reply:
                    self.stop()
        if reply:
            return reply
        if time.monotonic() - started < timeout:
            message = "math-verify's process ended early. Check that `import math_verify` works."
            raise EvaluationError(ErrorKind.EVALUATOR_ERROR, message)
        message = f"Comparing the formulas took over {timeout:g} s. Raise symbolic_timeout=."
        raise EvaluationError(ErrorKind.TIMEOUT, message)

    def _exchange(self, request: bytes) -> bytes:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("symbolic_worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.write(request)
        process.stdin.flush()
        return process.stdout.readline()

    def stop(self) -> None:
        process = self._process
        self._process = None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()


_WORKER = _Worker()
atexit.register(_WORKER.stop)
if hasattr(os, "register_at_fork"):
    # A forked child must not share its parent's pipes.
    os.register_at_fork(after_in_child=_WORKER.forget)


def compare_formulas(prediction: str, reference: str, timeout: float) -> FormulaComparison:
    """Compare two formulas in LaTeX.

    Raises:
        EvaluationError: If the extra is missing, a formula cannot be read, or time runs out.
    """
    check_size(max(len(prediction), len(reference)), MOST_FORMULA_CHARS, "The formula's length")
    try:
        require("math_verify", "math")
    except ImportError as error:
        message = f"Comparing {excerpt(prediction)} with {excerpt(reference)} needs algebra."
        raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, f"{message} {error}") from None
    reply = json.loads(_WORKER.ask(prediction, reference, timeout))
    if "unread" in reply:
        message = f"{excerpt(reply['unread'])} is no number or formula. Grade it with a judge."
        raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)
    return FormulaComparison(**reply)
