"""How long the viewer's pages take on 100,000 rows, and on a row of 2,000 steps.

python -m benchmarks.viewer
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

import langchain_customeval as ce
from benchmarks.harness import timed
from benchmarks.limits import heuristics, write_rows

TRIALS = 3
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


@tool
def look_up(order: int) -> str:
    """Find an order."""
    return f"Order {order} was delivered on time, and signed for at the door."


def long_agent_run():
    """500 turns of four steps each, in which every step repeats the conversation so far."""
    calls = ({"name": "look_up", "args": {"order": n}, "id": f"call_{n}"} for n in range(500))
    replies = [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("Done.")]
    agent = create_agent(ScriptedModel(messages=iter(replies)), [look_up])
    data = [{"input": "Check every order."}]
    checks = [ce.StepsEvaluator(max_steps=8)]
    return ce.evaluate(agent.with_config(recursion_limit=5000), data, checks)


def with_a_column(path):
    with open(path) as file:
        return [
            json.loads(line) | {"language": ("en", "de", "he")[n % 3]}
            for n, line in enumerate(file)
        ]


def first_and_again(page):
    """On a new server, so that no other page has helped."""
    command = [Path(sys.executable).with_name("customeval"), "view"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip() + page
        seconds = [timed(lambda: OPENER.open(url).read())[0] for _ in range(2)]
        server.terminate()
    return seconds


def main():
    path = write_rows(100_000)
    evaluators = [*heuristics(), ce.TokenF1Evaluator()]
    old = ce.evaluate(None, path, evaluators)
    new = ce.evaluate(lambda inputs: inputs["input"], path, evaluators)
    tagged = ce.evaluate(None, with_a_column(path), evaluators)
    agent = long_agent_run()
    steps = len(next(agent.rows()).trace.steps)
    pages = {
        "experiments": "",
        "one experiment": f"e/{old.id}",
        "sorted and filtered": f"e/{old.id}?key=blocklist&max=0&sort=exact_match&page=200",
        "search": f"e/{old.id}?q=Wooden+Bridge",
        "one row": f"e/{old.id}/rows/99000",
        "a row beside the list": f"e/{old.id}?page=1981&row=99000",
        "split by a column": f"e/{tagged.id}?split=language",
        "filtered by a column": f"e/{tagged.id}?m.language=de",
        "compare": f"compare?baseline={old.id}&candidate={new.id}",
        "leaderboard": f"leaderboard?e={old.id}&e={new.id}",
        "failure groups": f"e/{old.id}/traffic",
        "label": f"e/{old.id}/label",
        f"a row of {steps:,} steps": f"e/{agent.id}/rows/0",
        "that row beside the list": f"e/{agent.id}?row=0",
    }
    for name, page in pages.items():
        trials = [first_and_again(page) for _ in range(TRIALS)]
        first, again = map(statistics.median, zip(*trials, strict=True))
        print(f"{name}: {first:.2f} s at first, then {again:.2f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
