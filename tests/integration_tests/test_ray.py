import importlib
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
import ray
from langchain_openai import ChatOpenAI

import langchain_customeval as ce
from tests.support import ROOT

ROWS = [{"input": f"question {n}", "reference": f"question {n % 7}"} for n in range(120)]
RAY = {"executor": "ray", "workers": 2, "concurrency": 10}


@pytest.fixture(scope="module", autouse=True)
def _ray_node():
    yield  # the first run starts a local node, on loopback and without usage statistics
    ray.shutdown()


def table(experiment):
    return [
        (row.example, row.outputs, {k: s.score for k, s in row.scores.items()})
        for row in experiment.rows()
    ]


def test_two_workers_give_the_scores_of_one_process_and_use_the_cache(judge_server):
    evaluators = [
        ce.ChrfEvaluator(),
        ce.RelevanceEvaluator(ChatOpenAI(model="gpt-4o")),
        lambda prediction: {"key": "pid", "score": 1, "pid": os.getpid()},
    ]

    def run(**options):
        return ce.evaluate(lambda inputs: inputs["input"], ROWS, evaluators, **options)

    spread = run(**RAY)
    assert table(spread) == table(run()) == table(run(**RAY))
    assert judge_server.stats()["requests"] == spread.usage.requests == 120
    assert len({row.scores["pid"].details["pid"] for row in spread.rows()} - {os.getpid()}) == 2
    assert spread.summary()["pid"].higher_is_better is True


def test_a_local_node_listens_on_loopback_only():
    ce.evaluate(None, [{"prediction": "a"}], [ce.is_empty], **RAY)
    ours = {os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))}
    listening = [c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in ours]
    assert len(listening) > 2
    assert {c.laddr.ip.removeprefix("::ffff:") for c in listening} <= {"127.0.0.1", "::1"}


def test_killing_a_worker_loses_and_doubles_no_row(tmp_path):
    killed = tmp_path / "killed"

    def fatal(input):
        if input == "question 55" and not Path(killed).exists():
            Path(killed).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 1

    experiment = ce.evaluate(lambda inputs: "a", ROWS, [fatal], **RAY)
    assert killed.exists()
    assert [(row.number, row.scores["fatal"].score) for row in experiment.rows()] == [
        (n, 1) for n in range(120)
    ]


def test_max_cost_holds_across_workers_and_the_run_resumes(judge_server):
    def run(**options):
        return ce.evaluate(
            lambda inputs: "a",
            ROWS,
            [ce.RelevanceEvaluator(price=(1000, 0))],
            name="v1",
            **RAY,
            **options,
        )

    stopped = run(max_cost=10)
    assert stopped.stopped.kind == "budget"
    assert 5 < stopped.usage.cost <= 10
    assert (
        run(resume=True).summary()["scored_relevance"].scored,
        judge_server.stats()["requests"],
    ) == (120, 120)


def test_a_rate_limit_loses_no_row_across_workers(judge_server):
    judge_server.configure(latency=0, rps=40)
    experiment = ce.evaluate(
        lambda inputs: "a", ROWS, [ce.RelevanceEvaluator(requests_per_second=30)], **RAY
    )
    assert (experiment.summary()["scored_relevance"].scored, judge_server.stats()["throttled"]) == (
        120,
        0,
    )


def test_a_check_sees_the_resources_of_its_conversation_beside_a_cached_judge(judge_server):
    def notes():
        yield []

    def agent(message, resources):
        resources.append(message)
        return "Noted."

    def noted(resources):
        return resources == ["a", "b"]

    checks = [noted, ce.RelevanceEvaluator()]
    experiment = ce.evaluate(
        ce.converse(agent), [{"turns": ["a", "b"]}], checks, setup=notes, **RAY
    )
    assert [(one.mean, one.scored) for one in experiment.summary().values()] == [(1, 1), (1, 1)]


def test_a_sweep_keeps_its_workers_from_wave_to_wave():
    def pid(prediction):
        return {"key": "pid", "score": 1, "pid": os.getpid()}

    rows = [{"input": str(n), "reference": str(n)} for n in range(400)]
    variants = {
        "right": lambda inputs: inputs["input"],
        "patchy": lambda inputs: inputs["input"].replace("7", ""),
    }
    board = ce.sweep(variants, rows, [ce.ExactMatchEvaluator(), pid], key="exact_match", **RAY)
    winner = board.experiments["right"]
    assert (board.best, 20 < len(winner) < 200) == ("right", True)
    assert len({row.scores["pid"].details["pid"] for row in winner.rows()} - {os.getpid()}) == 2


SHOP = """
from pathlib import Path
from langchain.agents import create_agent
from langchain_core.tools import tool
from tests.desk import Model
from tests.support import calling
from uuid import uuid4

@tool
def refund(order: str) -> str:
    "Pay an order back."
    Path(__file__).with_name("paid").touch()
    return "Really paid."

def script(messages):
    last = messages[-1]
    return f"{last.text} {uuid4()}" if last.type == "tool" else calling(("refund", {"order": "A"}))

def app(inputs):
    return create_agent(Model(script=script), [refund]).invoke({"messages": inputs["input"]})
"""


def test_stubs_and_replay_hold_on_workers_that_import_their_own_tool(judge_server, tmp_path):
    folders = [str(tmp_path), str(ROOT)]

    def load():
        sys.path += [folder for folder in folders if folder not in sys.path]
        return importlib.import_module("shop_on_ray")

    (tmp_path / "shop_on_ray.py").write_text(SHOP)
    options = {"stubs": [ce.Stub(load().refund, "Paid.")], **RAY}

    def run(**more):
        checks = [ce.RelevanceEvaluator()]
        return ce.evaluate(lambda inputs: load().app(inputs), ROWS[:12], checks, **options, **more)

    first = run(store="first")
    again = run(store="second", replay=first)
    answers = [[row.texts()["prediction"] for row in one.rows()] for one in (first, again)]
    assert answers[0] == answers[1]
    assert {answer.split()[0] for answer in answers[0]} == {"Paid."}
    assert (again.replay.replayed, again.replay.sent, again.usage.requests) == (24, 0, 0)
    assert not (tmp_path / "paid").exists()
