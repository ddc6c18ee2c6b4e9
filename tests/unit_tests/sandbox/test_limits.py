"""Harmless programs that meet each limit of the default sandbox, on these tests' own things."""

import os
import signal
import socket
import subprocess
import sys
import threading
from itertools import accumulate
from pathlib import Path

import psutil
import pytest

import langchain_customeval as ce
from langchain_customeval.sandbox import local
from langchain_customeval.sandbox.cores import count_cores

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has this.")


def run(program, **limits):
    return ce.CodeEvaluator(**limits).invoke({"prediction": program, "tests": "assert True"})


def why_it_fails(program, **limits):
    result = run(program, **limits)
    assert result["score"] is False
    assert run("pass")["score"] is True  # The next program is not harmed.
    return result["reasoning"]


@pytest.fixture
def no_workers(monkeypatch):
    """The next program starts a worker, in the test's own environment."""
    local._stop_idle_workers()
    yield
    local._stop_idle_workers()


@pytest.mark.parametrize(
    "program",
    [
        "while True: pass",
        "import time; time.sleep(99)",
        "import os, time; os.closerange(0, 99); time.sleep(99)",
        "import signal as s; s.signal(s.SIGTERM, s.SIG_IGN); sum(range(10**12))",
    ],
)
def test_a_program_that_never_ends_is_stopped(program):
    assert "stopped after 0.3 s" in why_it_fails(program, max_seconds=0.3)


def test_a_program_that_fills_memory_is_stopped():
    fill = "kept = [b'x' * 2**20 for _ in range(300)]"
    assert run(fill)["score"] is True
    assert run("import time; time.sleep(0.3)", max_memory_mb=20)["score"] is True
    reasoning = why_it_fails(fill, max_memory_mb=200)
    assert "MemoryError" in reasoning or "stopped at 200 MiB" in reasoning


def test_the_memory_of_all_its_processes_counts():
    program = "import os, time; os.fork(); os.fork(); kept = b'x' * 80 * 2**20; time.sleep(99)"
    assert "stopped at 300 MiB" in why_it_fails(program, max_memory_mb=300, max_seconds=60)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_program_that_prints_without_end_is_stopped(stream):
    result = run(f"import sys\nwhile True: print('x' * 999, file=sys.{stream})")
    assert (result["score"], len(result["printed"])) == (False, 2001)
    assert "stopped at 1000000 bytes of output" in result["reasoning"]


@pytest.mark.parametrize("ending", ["pass", "time.sleep(99)"])
@pytest.mark.parametrize("leaving", ["pass", pytest.param("os.setsid()", marks=on_linux)])
def test_no_child_outlives_its_program(leaving, ending):
    program = f"""
import os, time
reader, writer = os.pipe()
if not os.fork():
    {leaving}
    if not os.fork():
        os.write(writer, str(os.getpid()).encode())
        time.sleep(99)
    os._exit(0)
print(os.read(reader, 99).decode())
{ending}
"""
    result = run(program, max_seconds=2)
    assert result["score"] is (ending == "pass")
    assert not psutil.pid_exists(int(result["printed"]))


@pytest.mark.parametrize(
    "action",
    [
        "open(folder + '/new', 'w')",
        "open(folder + '/planted', 'a')",
        "open(folder + '/planted').read()",
        "os.remove(folder + '/planted')",
        "os.listdir(folder)",
        "os.symlink(folder + '/planted', 'link'); open('link').read()",
    ],
)
def test_files_outside_its_folder_are_out_of_reach(tmp_path, action):
    (tmp_path / "planted").write_text("as it was")
    assert "PermissionError" in why_it_fails(f"import os; folder = {str(tmp_path)!r}; {action}")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"planted": "as it was"}


def test_a_command_that_it_starts_is_confined_too(tmp_path):
    start = "import subprocess; subprocess.run(['touch', {!r}], check=True)"
    assert run(start.format("inside"))["score"] is True
    assert "CalledProcessError" in why_it_fails(start.format(str(tmp_path / "outside")))
    assert list(tmp_path.iterdir()) == []


def test_each_program_has_a_new_folder_and_new_modules():
    first = run("import json, os; json.kept = open('kept', 'w'); print(os.getcwd(), end='')")
    assert first["score"] is True
    assert not Path(first["printed"]).exists()
    assert run("import json, os; assert not os.listdir() and not hasattr(json, 'kept')")["score"]


def test_a_planted_variable_cannot_be_read(no_workers, monkeypatch):
    monkeypatch.setenv("PLANTED", "marker")
    assert "KeyError: 'PLANTED'" in why_it_fails("import os; os.environ['PLANTED']")
    assert "marker" not in run("import os; print(dict(os.environ))")["printed"]
    if sys.platform == "linux":
        assert "PermissionError" in why_it_fails(f"open('/proc/{os.getpid()}/environ')")


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_loopback_port_cannot_be_reached(kind):
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            server.listen()
        address = server.getsockname()
        program = (
            f"import socket; s = socket.socket(type={kind}); s.connect({address}); s.send(b'1')"
        )
        assert "PermissionError" in why_it_fails(program)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept() if kind == socket.SOCK_STREAM else server.recv(1)


def test_as_many_programs_run_at_once_as_there_are_cores():
    cores = count_cores()
    program = "import time; print(time.time()); time.sleep(0.5); print(time.time())"
    rows = [{"prediction": program, "tests": "assert True"}] * (4 * cores)
    check = ce.CodeEvaluator(max_seconds=1.5)
    experiment = ce.evaluate(None, rows, [check], concurrency=4 * cores, evaluator_timeout=0.1)
    assert experiment.summary()["tests_pass"].mean == 1
    spans = [row.scores["tests_pass"].details["printed"].split() for row in experiment.rows()]
    changes = sorted(
        (float(at), step) for span in spans for at, step in zip(span, (1, -1), strict=True)
    )
    assert max(accumulate(step for _, step in changes)) == cores


@on_linux
def test_time_spent_waiting_for_a_busy_core_does_not_count():
    core = min(os.sched_getaffinity(0))
    pinned = f"import os, time; os.sched_setaffinity(0, [{core}])\n"
    rival = [sys.executable, "-c", f"{pinned}while time.process_time() < 9: pass"]
    with subprocess.Popen(rival) as busy:
        result = run(f"{pinned}while time.process_time() < 0.35: pass", max_seconds=0.5)
        busy.kill()
    assert result["score"] is True


def test_a_worker_that_dies_leaves_one_row_unscored_and_is_replaced(no_workers):
    assert run("pass")["score"] is True
    [worker] = local._idle
    threading.Timer(0.3, worker.send_signal, [signal.SIGKILL]).start()
    assert run("import time; time.sleep(2)")["error"]["kind"] == "evaluator_error"
    assert run("pass")["score"] is True


def test_without_the_package_the_run_stops_with_the_install_command(no_workers, monkeypatch):
    monkeypatch.setitem(sys.modules, "nono_py", None)
    rows = [{"prediction": f"open({os.path.abspath('ran')!r}, 'w')", "tests": "assert True"}] * 200
    experiment = ce.evaluate(None, rows, [ce.CodeEvaluator()], concurrency=1)
    assert 'pip install "langchain-customeval[sandbox]"' in experiment.stopped.message
    assert len(list(experiment.rows())) < 200
    assert not Path("ran").exists()


def test_where_the_system_cannot_confine_nothing_runs(no_workers, monkeypatch, tmp_path):
    package = tmp_path / "site-packages" / "nono_py.py"
    package.parent.mkdir()
    package.write_text(
        "from unittest.mock import Mock\n"
        "AccessMode = CapabilitySet = Mock()\n"
        "apply = apply_seccomp = Mock(side_effect=RuntimeError('No Landlock'))"
    )
    monkeypatch.syspath_prepend(package.parent)
    error = run(f"open({str(tmp_path / 'ran')!r}, 'w')")["error"]
    assert (error["kind"], "No Landlock" in error["message"]) == ("sandbox_unavailable", True)
    assert not (tmp_path / "ran").exists()
