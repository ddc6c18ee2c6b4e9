"""A process that forks a child for each program, which nono then confines.

Starting Python takes ten times as long as forking it. This runs as a script, with none of the
user's variables or modules, and never runs an answer itself. It reads one job a line, answers with
one line, and ends with its input.
"""

import ctypes
import gc
import json
import math
import os
import resource
import runpy
import select
import signal
import site
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from typing import Any, NoReturn

if __name__ == "__main__":  # Without `site`, which would run the code in `.pth` files.
    sys.path += sys.argv[1:]

import nono_py
import psutil

_IS_LINUX = sys.platform == "linux"
_SYSTEM_FOLDERS = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/System/Library", "/opt/homebrew/Cellar"),
)
_SYSTEM_FILES = ("/dev/urandom", "/etc/ld.so.cache", "/etc/localtime")
_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITY_VERSION_3 = 0x20080522
_SECONDS_BETWEEN_CHECKS = 0.1
_MOST_DELAY = 4
"""How many times its limit a program may be given back for the time it waited for a core."""


class Worker:
    """Does once all that the programs can share."""

    def __init__(self) -> None:
        self._confine = nono_py.apply_seccomp if _IS_LINUX else nono_py.apply
        self._harness = runpy.run_path(os.path.join(os.path.dirname(__file__), "harness.py"))
        folders = [*sys.path, os.path.join(sys.base_prefix, "lib"), *_SYSTEM_FOLDERS]
        files = [sys.executable, os.path.join(_environment(), "pyvenv.cfg"), *_SYSTEM_FILES]
        self._folders = _outermost(list(filter(os.path.isdir, folders)))
        self._files = list(filter(os.path.exists, files))
        if _IS_LINUX:
            libc = ctypes.CDLL(None)
            # A process that leaves its group and its parent becomes our child, and so is found.
            libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            # Root could otherwise raise its own limits.
            libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())
        self._child_ended, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        site.setquit()
        self._own_memory = psutil.Process().memory_info()
        gc.freeze()  # A collection in a child would copy every page.

    def run(self, job: dict[str, Any]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="customeval-", ignore_cleanup_errors=True) as home:
            reader, writer = os.pipe()
            if not (child := os.fork()):
                self._run_in_child(job, home, writer)
            os.close(writer)
            try:
                return self._watch(child, reader, job["limits"])
            finally:
                os.close(reader)
                _kill_all(child)

    def _run_in_child(self, job: dict[str, Any], home: str, output: int) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.closerange(3, 256)
            os.chdir(home)
            os.environ.update(HOME=home, TMPDIR=home)
            tempfile.tempdir = home
            self._confine(self._capabilities(home))
            _set_limits(job["limits"], self._own_memory.vms)
            self._harness["run"](**job["arguments"])
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _capabilities(self, home: str) -> Any:
        access = nono_py.AccessMode
        capabilities = nono_py.CapabilitySet()
        for folder in self._folders:
            capabilities.allow_path(folder, access.READ)
        for file in self._files:
            capabilities.allow_file(file, access.READ)
        capabilities.allow_file(os.devnull, access.READ_WRITE)
        capabilities.allow_path(home, access.READ_WRITE)
        capabilities.block_network()
        return capabilities

    def _watch(self, child: int, reader: int, limits: dict[str, Any]) -> dict[str, Any]:
        """Gather the output until the child ends or reaches a limit."""
        output = bytearray()
        sources = [reader, self._child_ended]
        started = time.monotonic()
        next_check = started + min(limits["seconds"], _SECONDS_BETWEEN_CHECKS)
        status = None
        stopped_by = None
        while stopped_by is None:
            wait = max(0, next_check - time.monotonic()) if status is None else 0
            ready, _, _ = select.select(sources, [], [], wait)
            if reader in ready:
                output += (chunk := os.read(reader, 65536))
                if not chunk:
                    sources.remove(reader)
            elif status is not None:
                break
            if self._child_ended in ready:
                os.read(self._child_ended, 4096)
                status = _status_of(child) if status is None else status
            if len(output) > limits["output_bytes"]:
                stopped_by = "output"
            elif time.monotonic() >= next_check:
                stopped_by = self._limit_reached(child, time.monotonic() - started, limits)
                next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        text = output.decode(errors="replace")
        return {"output": text, "stopped_by": stopped_by, "status": status}

    def _limit_reached(self, child: int, seconds: float, limits: dict[str, Any]) -> str | None:
        delay = min(_time_without_a_core(child), _MOST_DELAY * limits["seconds"])
        if seconds - delay >= limits["seconds"]:
            return "time"
        memory = -self._own_memory.rss
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                memory += process.memory_info().rss
        return "memory" if memory > limits["memory_mb"] * 2**20 else None


def _environment() -> str:
    return os.path.dirname(os.path.dirname(sys.executable))


def _outermost(folders: list[str]) -> list[str]:
    """Without those inside another, as each rule takes time for every program."""
    real = {os.path.join(os.path.realpath(folder), "") for folder in folders}
    return [one for one in real if not any(one.startswith(other) for other in real - {one})]


def _set_limits(limits: dict[str, Any], addresses_in_use: int) -> None:
    memory = limits["memory_mb"] * 2**20
    # This one ends a loop even if the worker is killed.
    processor = math.ceil(limits["seconds"] * (os.cpu_count() or 1)) + 1
    wanted = {resource.RLIMIT_CPU: processor, resource.RLIMIT_FSIZE: memory}
    wanted[resource.RLIMIT_CORE] = 0
    if _IS_LINUX:  # On macOS, only `_limit_reached` holds it.
        wanted[resource.RLIMIT_AS] = addresses_in_use + memory
    for kind, limit in wanted.items():
        _, highest = resource.getrlimit(kind)
        allowed = limit if highest == resource.RLIM_INFINITY else min(limit, highest)
        resource.setrlimit(kind, (allowed, allowed))


def _status_of(child: int) -> int | None:
    ended, status = os.waitpid(child, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _time_without_a_core(child: int) -> float:
    """Seconds for which it was ready to run while others did. Only Linux tells."""
    try:
        with open(f"/proc/{child}/schedstat") as file:
            return int(file.read().split()[1]) / 1e9
    except OSError:
        return 0


def _kill_all(child: int) -> None:
    """End the child's group, and then any process that left it."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):  # None is left.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()


def _kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main() -> None:
    # Not `sys.stdin` and `sys.stdout`, whose buffers a child would inherit.
    with open(os.dup(0), "rb") as jobs, open(os.dup(1), "wb") as results:
        worker = Worker()
        del sys.argv[1:]
        for line in jobs:
            results.write(json.dumps(worker.run(json.loads(line))).encode() + b"\n")
            results.flush()


if __name__ == "__main__":
    main()
