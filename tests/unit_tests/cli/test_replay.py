import json
from pathlib import Path
from uuid import uuid4

import pytest
from langchain_core.tools import tool

import langchain_customeval as ce
from tests.desk import Model

SUITE = f"data: desk.csv\napp: {__name__}:app\nevaluators: [contains]\n"
MODEL = Model(script=lambda messages: f"{messages[-1].text} {uuid4()}")


@tool
def refund(order: str) -> str:
    """Pay an order back."""
    return "Paid for real."


def fake(arguments):
    return f"Paid {arguments['order']}."


def app(inputs):
    return MODEL.invoke(refund.invoke(inputs["input"]))


@pytest.fixture
def run(cli):
    Path("desk.csv").write_text("question,reference\nA1,Paid\n")

    def run(settings, *flags, command="run"):
        Path("suite.yaml").write_text(SUITE + settings)
        return cli(command, "suite.yaml", *flags)

    assert run("", "--save", "baseline.jsonl")[0] == 0
    MODEL.sent.clear()
    return run


@pytest.mark.parametrize(
    ("setting", "flags", "sent"),
    [("", ["--replay"], 0), ("replay: true", [], 0), ("replay: true", ["--no-replay"], 1)],
)
def test_the_flag_or_the_suite_turns_replay_on(run, setting, flags, sent):
    status, printed, _ = run(f"baseline: baseline.jsonl\n{setting}", "--json", *flags)
    assert (status, len(MODEL.sent)) == (0, sent)
    assert (json.loads(printed)["replay"] is None) == bool(sent)


def test_a_sweep_replays_the_suites_baseline_and_a_regrade_nothing(run):
    variants = f"variants: {{a: '{__name__}:app', b: '{__name__}:app'}}\n"
    settings = f"{variants}baseline: baseline.jsonl\nreplay: true"
    assert run(settings, command="sweep")[0] == run(settings, "--regrade", "baseline.jsonl")[0] == 0
    assert MODEL.sent == []


def stub(settings):
    return f"stubs:\n  - tool: {__name__}:refund\n    {settings}\n"


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        ("result: {paid: 5}", {"paid": 5}),
        (f"function: {__name__}:fake", "Paid A1."),
        ("recorded: true", "Paid for real."),
        ("raises: KeyError", "KeyError"),
        ("real: true\n    fail_rate: 1\n    error: ConnectionError", "ConnectionError"),
    ],
)
def test_a_suite_names_stubs(run, settings, result):
    run(stub(settings), "--name", "stubbed", "--baseline", "baseline.jsonl")
    [row] = ce.load_experiment("stubbed").rows()
    step = row.trace.steps[0]
    assert (step.stubbed, step.outputs or step.error.rstrip("()")) == (True, result)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("replay: true", "replay: needs --baseline"),
        (stub("seed: 1"), "line 5: Give a stub one of"),
        (stub("raises: print"), "line 5: print is not an exception"),
        (stub("reslt: a"), "Did you mean 'result'?"),
    ],
)
def test_a_mistake_says_where_it_is(run, settings, message):
    status, _, said = run(settings)
    assert status != 0
    assert message in said
    assert MODEL.sent == []
