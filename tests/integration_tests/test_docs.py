"""Runs each page's examples in order, in one folder, against the scripted judge."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
import ray
import yaml
from langsmith.utils import get_env_var

from langchain_customeval import LocalClient
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# test_package.py installs the package and runs the demo, and `make test` is this run.
COVERED_ELSEWHERE = ("make ", "pip ")


@pytest.fixture
def workplace(judge_server, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "examples", "examples")
    judge_server.configure(latency=0, reply='{"justification": "Close.", "match_level": 4}')
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    with LocalClient(tmp_path / "hosted") as hosted:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", hosted.api_url)
        monkeypatch.setenv("LANGSMITH_API_KEY", hosted.api_key)
        get_env_var.cache_clear()
        yield
    ray.shutdown()


def run_commands(script):
    for line in script.splitlines():
        if line.startswith("customeval view"):
            with subprocess.Popen(
                ["customeval", "view"], stdout=subprocess.PIPE, text=True
            ) as viewer:
                link = viewer.stdout.readline()
                viewer.terminate()
            assert link.startswith("http://127.0.0.1:")
        elif not line.startswith(COVERED_ELSEWHERE):
            done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
            status = int(line.partition("# exits with ")[2] or 0)
            assert done.returncode == status, f"{line}\n{done.stdout}\n{done.stderr}"


def apply_change(block):
    name, old, new = block.splitlines()
    path = Path(name.removeprefix("--- "))
    assert old[1:] in path.read_text()
    path.write_text(path.read_text().replace(old[1:], new[1:]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(workplace, page):
    text, names = page.read_text("utf-8"), {"__name__": "example"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if file := re.match(r"# file: (\S+)", block):
            Path(file[1]).write_text(block)
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "bash":
            run_commands(block)
        elif language == "diff":
            apply_change(block)
        elif language == "yaml":  # what `init` wrote, in fewer lines
            assert yaml.safe_load(block) == yaml.safe_load(Path(block.split()[1]).read_text())
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_notebook_runs_without_a_key_and_draws_its_result(path):
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    drawn = notebook.cells[-1].outputs[-1]["data"]["text/html"]
    assert "95% interval" in drawn
    assert "is unscored" not in drawn
