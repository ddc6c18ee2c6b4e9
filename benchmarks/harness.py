"""What the benchmarks share: data files, timers and child processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def read(folder, name):
    return [
        json.loads(line)
        for line in (folder / f"{name}.jsonl").read_text("utf-8").split("\n")
        if line
    ]


def timed(work):
    """Seconds that `work()` took, and its result."""
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def peak_megabytes():
    """This process's highest resident memory, on Linux. `getrusage` would count its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def in_child(module, *arguments, python=sys.executable, environment=None):
    """Run a benchmark module in a new process and an empty folder. Returns its last line's JSON."""
    clean = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_"))
    }
    variables = clean | {"PYTHONPATH": str(Path(__file__).parent.parent), **(environment or {})}
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", f"benchmarks.{module}", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )
    if done.returncode:
        raise RuntimeError(done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1])
