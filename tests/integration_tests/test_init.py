"""`customeval init`, and the suite that it writes."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from langchain_customeval import load_experiment
from langchain_customeval.cli.suite_schema import suite_schema
from tests.support import ROOT

OWN_APP = """
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool


@tool("delete_file")
def delete(name: str) -> str:
    'Delete a file.'
    Path("ran").touch()
    return "Deleted."


class Model(FakeMessagesListChatModel):
    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, **_):
        Path("asked").touch()
        call = {"name": delete.name, "args": {"name": "a"}, "id": "1"}
        reply = AIMessage("Ok.", tool_calls=[call] if messages[-1].text == "Delete a." else [])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def build():
    read = tool("read", description="Read a file.")(lambda name: "Text.")
    read.metadata = {"readOnlyHint": True}
    move = tool("move", description="Move a file.")(lambda name: "Moved.")
    asks = HumanInTheLoopMiddleware({delete.name: True})
    return create_agent(Model(responses=[]), [read, move, delete], middleware=[asks])


agent = build()
"""


def customeval(command):
    program = str(Path(sys.executable).with_name("customeval"))
    arguments = shlex.split(command.removeprefix("customeval "))
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def test_what_it_writes_passes_is_never_replaced_and_saves_again_with_a_short_diff():
    next_command = customeval("init").stdout
    baseline = Path("evals/baseline.jsonl")
    before = baseline.read_text().splitlines()
    assert customeval("init").returncode == 2
    assert baseline.read_text().splitlines() == before

    done = customeval(f"{next_command} --json --save {baseline}")
    assert json.loads(done.stdout)["verdict"] == "pass"
    after = baseline.read_text().splitlines()
    changed = [new for old, new in zip(before, after, strict=True) if old != new]
    assert [next(iter(json.loads(line))) for line in changed[1:]] == ["marks", "times"]
    stored = load_experiment(json.loads(done.stdout)["name"])
    for saved, row in zip(load_experiment(baseline).rows(), stored.rows(), strict=True):
        assert (saved.outputs, saved.trace.steps) == (row.outputs, row.trace.steps)

    schema = json.loads(Path("evals/suite.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(Path("evals/suite.yaml").read_text()), schema)
    [job] = yaml.safe_load(Path(".github/workflows/evals.yml").read_text())["jobs"].values()
    _, gate = (step["run"] for step in job["steps"] if "run" in step)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    subprocess.run(gate, shell=True, env=environment, check=True)
    assert "pass" in Path("summary.md").read_text()
    assert Path("out/comparison.html").exists()


def test_the_tools_of_ones_own_agent_become_checks_and_stubs():
    Path("desk.py").write_text(OWN_APP)
    workflow = Path(".github/workflows/evals.yml")
    workflow.parent.mkdir(parents=True)
    workflow.write_text("mine")
    started = customeval("init checks --app desk:agent")
    assert workflow.read_text() == "mine"
    assert not Path("asked").exists()
    assert "will really run: move." in started.stderr
    suite = yaml.safe_load(Path("checks/suite.yaml").read_text())
    outcome = suite["evaluators"][0]["outcome"]
    assert outcome == {"actions": ["move", "delete_file"], "tools": ["read", "move", "delete_file"]}
    assert suite["evaluators"][-1] == {"approval": ["delete_file"]}

    calls = [{"name": "delete_file", "args": {"name": "a"}}]
    with open("checks/examples.jsonl", "a") as file:
        file.write(json.dumps({"input": "Delete a.", "expected_calls": calls, "decision": "yes"}))
    Path("desk.py").write_text(OWN_APP.replace("{delete.name: True}", "{move.name: True}"))
    assert "No baseline was saved" in customeval(started.stdout).stderr
    Path("desk.py").write_text(OWN_APP)
    first = customeval(started.stdout)
    assert first.returncode == 0, first.stderr
    means = {
        key: one.mean for key, one in load_experiment("checks/baseline.jsonl").summary().items()
    }
    assert means == {"outcome": 1, "steps": 1, "approved": 1}
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("@tool\ndef price_of", "@tool('new')\ndef price_of", 3),
        ("euros=int", "euros=100 * int", 1),
    ],
)
def test_a_new_tool_or_an_edit_of_the_scripted_model_gets_no_pass(old, new, status):
    command = customeval("init").stdout
    agent = Path("evals/shop_agent.py")
    agent.write_text(agent.read_text().replace(old, new).replace('"price_of"', "price_of.name"))
    assert customeval(command).returncode == status


def documented_suites():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for block in page.read_text("utf-8").split("```yaml\n")[1:]:
            document = yaml.safe_load(block.partition("```")[0])
            if "evaluators" in document:
                yield document


def test_the_schema_accepts_every_suite_of_the_docs():
    validator = jsonschema.Draft202012Validator(suite_schema())
    suites = list(documented_suites())
    assert suites
    assert [error.message for suite in suites for error in validator.iter_errors(suite)] == []


@pytest.mark.parametrize(
    "mistake",
    [{"evaluators": ["contians"]}, {"evaluators": [{"length": {"maxi": 3}}]}, {"repeat": 3}],
)
def test_the_schema_marks_a_misspelt_name(mistake):
    validator = jsonschema.Draft202012Validator(suite_schema())
    suite = {"data": "rows.csv", "evaluators": ["contains"]}
    assert validator.is_valid(suite)
    assert not validator.is_valid(suite | mistake)
