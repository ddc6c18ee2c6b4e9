"""Rows a second, ours and the peers', against the scripted judge in one run.

    python -m benchmarks.peers

The peers are installed in an environment of their own, with every URL on loopback. Each is tried
on both of the OpenAI SDK's transports, and keeps the faster.
"""

import argparse
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.harness import in_child
from tests.processes import JudgeServer

PEERS = [
    *("openevals", "autoevals", "pydantic-evals", "pydantic-ai-slim[openai]"),
    *("langchain-openai", "openai[aiohttp]"),
]
TRANSPORTS = ("aiohttp", "default")
TASKS = {
    "one": (1000, 1, ["ours", "openevals", "autoevals", "pydantic_evals"]),
    "three": (1000, 3, ["ours", "openevals", "autoevals", "pydantic_evals"]),
    "heuristics": (5000, 3, ["ours", "openevals"]),
}


def peers_python(folder):
    python = folder.resolve() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
    return python


def environment_for(judge):
    endpoints = ("LANGSMITH_ENDPOINT", "BRAINTRUST_API_URL", "BRAINTRUST_AI_GATEWAY_URL")
    quiet = {"LANGSMITH_TRACING": "false", "LOGFIRE_SEND_TO_LOGFIRE": "false", "DO_NOT_TRACK": "1"}
    return judge.environment | dict.fromkeys(endpoints, judge.root) | quiet


def rows_a_second(judge, python, name, task, transport):
    count, keys, _ = TASKS[task]
    judge.configure(latency=0.05)
    result = in_child(
        "contenders",
        name,
        task,
        count,
        python=sys.executable if name == "ours" else python,
        environment=environment_for(judge) | {"TRANSPORT": transport},
    )
    assert result["scored"] == count * keys, (name, result)
    return count / result["seconds"]


def compare_on(task, names, judge, python, rounds):
    transports = dict.fromkeys(names, TRANSPORTS[0])
    for name in names if task != "heuristics" else ():
        if name != "ours":
            rate_on = partial(rows_a_second, judge, python, name, task)
            transports[name] = max(TRANSPORTS, key=rate_on)
    rates = {name: [] for name in names}
    traffic = {}
    for name in names * rounds:
        rates[name].append(rows_a_second(judge, python, name, task, transports[name]))
        traffic[name] = judge.stats()
    rows_sent = TASKS[task][0] + 2  # with the two that warm it up
    for name in names:
        rate = statistics.median(rates[name])
        print(
            f"{task:10} {name:14} {transports[name]:8} {rate:8,.0f} rows/s "
            f"({min(rates[name]):,.0f} to {max(rates[name]):,.0f})"
            f"  ours is {statistics.median(rates['ours']) / rate:5.2f}x"
            f"  {traffic[name]['requests'] / rows_sent:.0f} requests, "
            f"{traffic[name]['prompt_chars'] / rows_sent:,.0f} bytes a row",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--peers", nargs="+", help="the libraries to keep beside ours")
    options = parser.parse_args()
    python = peers_python(options.environment)
    with JudgeServer() as judge:
        for task in options.tasks:
            _, _, names = TASKS[task]
            kept = [name for name in names if name in ("ours", *(options.peers or names))]
            compare_on(task, kept, judge, python, options.rounds)


if __name__ == "__main__":
    main()
