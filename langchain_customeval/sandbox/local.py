"""The default sandbox: a pool of `worker.py` processes, which all evaluators share."""

import atexit
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_customeval._support.extras import require
from langchain_customeval.failures import ErrorKind, EvaluationError

_PACKAGES = ("nono_py", "psutil")
_OTHER_SANDBOX = "Pass sandbox= to use another, such as a container."
_VARIABLES = {
    "PATH": "/usr/bin:/bin",
    "PYTHONHASHSEED": "0",  # The order of a set must not change a verdict from run to run.
    "MALLOC_ARENA_MAX": "1",  # Each thread would reserve 64 MiB of the limit.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_idle: list[subprocess.Popen[bytes]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def run_locally(job: dict[str, Any]) -> dict[str, Any]:
    """Give a job to a worker. There are as many as there have been callers at once."""
    worker = _take_worker()
    assert worker.stdin
    assert worker.stdout
    try:
        worker.stdin.write(json.dumps(job).encode() + b"\n")
        worker.stdin.flush()
        result: dict[str, Any] = json.loads(worker.stdout.readline())
    except (OSError, ValueError):
        cause = _stop(worker) or f"Its status is {worker.returncode}."
        raise EvaluationError(
            ErrorKind.EVALUATOR_ERROR, f"The sandbox's own process ended. {cause}"
        ) from None
    _idle.append(worker)
    return result


def _take_worker() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _stop(worker)
        return worker
    script = Path(__file__).with_name("worker.py")
    return subprocess.Popen(
        [sys.executable, "-BPSu", "-Xutf8", script, *_libraries()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=tempfile.gettempdir(),
        env=_VARIABLES,
        start_new_session=True,  # Ctrl-C must not end it before it has ended its program.
    )


def _libraries() -> list[str]:
    """The folders of installed packages. The user's own project is not among them."""
    if not (sys.platform == "linux" or sys.platform == "darwin"):
        raise unavailable(f"The default sandbox needs Linux or macOS. {_OTHER_SANDBOX}")
    folders = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    for name in _PACKAGES:
        try:
            spec = importlib.util.find_spec(name) or require(name, "sandbox").__spec__
        except ImportError as error:
            raise unavailable(f"{error}. {_OTHER_SANDBOX}") from None
        folders.append(str(Path(str(spec.origin)).parent.parent))
    return list(dict.fromkeys(map(os.path.abspath, folders)))


def unavailable(reason: str) -> EvaluationError:
    return EvaluationError(ErrorKind.SANDBOX_UNAVAILABLE, f"No code was run. {reason}")


def _stop(worker: subprocess.Popen[bytes]) -> str:
    """End a worker, and give the last line of its errors."""
    worker.kill()
    with suppress(OSError), worker:
        assert worker.stderr
        return worker.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
    return ""


@atexit.register
def _stop_idle_workers() -> None:
    while _idle:
        _stop(_idle.pop())
