"""Starting servers in processes of their own. The benchmarks use the scripted judge too."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening_port(process):
    """The port that a server picked. One that we picked could be taken while the server starts."""
    import psutil  # The benchmarks' peers import this module in an environment without it.

    while process.poll() is None:
        for connection in psutil.Process(process.pid).net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN:
                return connection.laddr.port
        time.sleep(0.05)
    raise RuntimeError(f"{process.args} ended before it listened.")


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
        script = Path(__file__).with_name("judge_server.py")
        self._process = subprocess.Popen([sys.executable, script, "--port", "0"])
        self.root = f"http://127.0.0.1:{listening_port(self._process)}"
        self.url = f"{self.root}/v1"
        self.environment = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "scripted-judge-key"}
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
