"""What the benchmarks and tests share: the scripted judge, timers and child processes."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def call(url, body=None):
    """GET, or POST `body` as JSON, without going through any proxy."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    data = None if body is None else json.dumps(body).encode()
    with opener.open(url, data, timeout=10) as response:
        return json.load(response)


def wait_until_up(process, url, seconds):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call(url)
        except OSError:
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                raise
            time.sleep(0.05)


class JudgeServer:
    """Runs `judge_server.py` on a free loopback port."""

    def __enter__(self):
        port = free_port()
        self.root = f"http://127.0.0.1:{port}"
        self.url = f"{self.root}/v1"
        self.environment = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "scripted-judge-key"}
        script = Path(__file__).with_name("judge_server.py")
        self._process = subprocess.Popen([sys.executable, script, "--port", str(port)])
        wait_until_up(self._process, f"{self.root}/stats", 60)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def configure(self, **settings):
        """Replace the settings and reset the counts."""
        call(f"{self.root}/configure", settings)

    def stats(self):
        return call(f"{self.root}/stats")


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
