"""The wheel, installed without extras into a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support import ROOT


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's bin folder. INSTALL_FROM names another source, such as a git URL."""
    folder = tmp_path_factory.mktemp("package")
    if not (source := os.environ.get("INSTALL_FROM")):
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
        [source] = folder.glob("*.whl")
    run(sys.executable, "-m", "venv", folder / "env")
    run(folder / "env/bin/pip", "install", "--quiet", source)
    return folder / "env/bin"


def test_the_main_job_the_report_and_the_viewer(installed):
    shutil.copytree(ROOT / "examples", "examples")
    printed = " ".join(run(installed / "python", "examples/demo.py").split())
    assert "contains 0.700 0.457 to 0.881 20 0" in printed
    assert "tool_calls 0.950" in printed
    assert 'Forbidden: refund({"euros":' in printed  # The table wraps the rest.
    run(installed / "customeval", "run", "examples/suite.yaml", "--name", "v1")
    run(installed / "customeval", "report", "v1")
    assert "Do you deliver to Norway?" in Path("v1.html").read_text("utf-8")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        [installed / "customeval", "view"], stdout=subprocess.PIPE, text=True
    ) as viewer:
        try:
            link = viewer.stdout.readline().strip()
            assert b"Bike shop" in opener.open(link).read()
            assert b"color-scheme" in opener.open(f"{link}static/style.css").read()
        finally:
            viewer.terminate()


def test_the_base_install_is_typed_and_under_350_mb(installed):
    [packages] = installed.parent.glob("lib/*/site-packages")
    assert (packages / "langchain_customeval/py.typed").exists()
    assert sum(path.stat().st_size for path in packages.rglob("*")) < 350e6


BARE = """
import os, sys
def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("socket.connect", "socket.getaddrinfo", "os.mkdir"):
        os._exit(9)
sys.addaudithook(refuse)
from langchain_customeval import *
import langchain_customeval.providers
print(PerplexityEvaluator().invoke("a b")["error"]["message"])
"""


def test_importing_touches_nothing_and_a_missing_extra_is_named(installed):
    printed = run(installed / "python", "-B", "-c", BARE, env={"HOME": "/nonexistent"})
    assert 'pip install "langchain-customeval[local]"' in printed


WITHOUT_SANDBOX = """
import os
import langchain_customeval as ce
row = {"prediction": f"open({os.path.abspath('ran')!r}, 'w')", "tests": "assert 1"}
print(ce.CodeEvaluator().invoke(row)["error"])
"""


def test_without_the_sandbox_extra_no_code_runs(installed):
    printed = run(installed / "python", "-c", WITHOUT_SANDBOX)
    assert "sandbox_unavailable" in printed
    assert 'pip install ".[sandbox]"' in printed
    assert not Path("ran").exists()
