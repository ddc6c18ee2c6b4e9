"""A large run through each batch API, with failures and a kill."""

import subprocess
import sys
import time
import zlib

import pytest

from langchain_customeval import load_experiment
from tests.batch_server import BatchServer, prompt_of
from tests.providers import KEY
from tests.support import outcomes

ROWS = 5000
PROGRAM = f"""
import sys
from langchain_customeval import RelevanceEvaluator, evaluate

model, name = sys.argv[1:]
rows = [{{"input": f"q{{n}}"}} for n in range({ROWS})]
options = {{"name": name, "resume": True, "batch": name == "batch", "cache": name == "batch"}}
evaluate(lambda inputs: "a" + inputs["input"], rows, [RelevanceEvaluator(model)], **options)
"""


def fate(prompt, earlier):
    """A tenth fail once, and a tenth expire twice."""
    kind = zlib.crc32(prompt.encode()) % 10
    if kind == 0 and earlier == 0:
        return "error"
    if kind == 1 and earlier < 2:
        return "expired"
    return "ok"


@pytest.fixture
def server(monkeypatch):
    server = BatchServer()
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    yield server
    server.close()


def is_waiting_for_the_second_batch(server):
    """The second batch is sent, and every row that the first one answered is saved."""
    if len(server.batches) < 2:
        return False
    bodies = [one.get("params") or one["body"] for one in server.batches[0]["requests"]]
    answered = sum(fate(prompt_of(body), 0) == "ok" for body in bodies)
    return load_experiment("batch").summary()["scored_relevance"].scored == answered


@pytest.mark.parametrize("model", ["gpt-4o", "anthropic:claude-sonnet-5-6"])
def test_the_same_scores_as_live_at_half_the_cost(server, model):
    command = [sys.executable, "-c", PROGRAM, model]
    subprocess.run([*command, "live"], check=True)

    server.fate = fate
    server.is_done = lambda number: number == 0
    with subprocess.Popen([*command, "batch"]) as killed:
        try:
            while killed.poll() is None and not is_waiting_for_the_second_batch(server):
                time.sleep(0.1)
        finally:
            killed.kill()
    assert load_experiment("batch").summary()["scored_relevance"].reasons["pending"] > 0
    server.is_done = lambda number: True
    subprocess.run([*command, "batch"], check=True)

    live, batch = load_experiment("live"), load_experiment("batch")
    assert batch.summary()["scored_relevance"].scored == ROWS
    assert list(map(outcomes, batch.rows())) == list(map(outcomes, live.rows()))
    assert (len(server.paid), set(server.paid.values())) == (ROWS, {1})
    assert server.live_requests == ROWS
    assert batch.usage.cost == pytest.approx(live.usage.cost / 2)
