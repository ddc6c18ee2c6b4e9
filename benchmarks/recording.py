"""What recording the application's steps costs. Each figure comes from a new process.

python -m benchmarks.recording [CHECKOUT]

With another checkout of this project, a plain function and the command are also timed there.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import in_child, peak_megabytes, timed
from benchmarks.texts import prose

ROUNDS = 5


def plain(count):
    """A function without steps, and three heuristics: seconds, and peak memory."""
    import langchain_customeval as ce

    with open("rows.jsonl", "w") as file:
        for n in range(int(count)):
            row = {"input": f"Question {n}: {prose(n, 10)}", "reference": prose(n % 977, 20)}
            file.write(json.dumps(row) + "\n")
    checks = [ce.is_empty, ce.ExactMatchEvaluator(), ce.BlocklistEvaluator(["damn", "harbour"])]
    evaluate = ce.evaluate
    seconds, _ = timed(lambda: evaluate(lambda row: row["input"], "rows.jsonl", checks).summary())
    return seconds, peak_megabytes()


def command(count):
    """Three heuristics through the command, with its start: seconds."""
    with open("rows.jsonl", "w") as file:
        for n in range(int(count)):
            row = {"prediction": prose(n, 30), "reference": prose(n % 977, 20)}
            file.write(json.dumps(row) + "\n")
    program = Path(sys.executable).with_name("customeval")
    arguments = [
        program,
        "score",
        "rows.jsonl",
        "-e",
        "is_empty",
        "-e",
        "exact_match",
        "-e",
        "contains",
    ]
    environment = os.environ | {"PYTHONPATH": os.environ["PACKAGE_PATH"]}
    return timed(
        lambda: subprocess.run(arguments, env=environment, capture_output=True, check=True)
    )[:1]


def applications():
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.tools import tool
    from langsmith import traceable

    class Model(BaseChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, *_, **__):
            return self

        def _generate(self, messages, **_):
            turn = len(messages)
            calls = [{"name": "look_up", "args": {"number": turn}, "id": str(turn)}]
            reply = AIMessage(
                prose(turn, 30),
                tool_calls=calls if turn < 10 else [],
                usage_metadata={"input_tokens": 900, "output_tokens": 40, "total_tokens": 940},
                response_metadata={"model_name": "gpt-4o"},
            )
            return ChatResult(generations=[ChatGeneration(message=reply)])

    @tool
    def look_up(number: int) -> str:
        """Finds an order."""
        return prose(number, 60)

    agent = create_agent(Model(), [look_up])
    chain = ChatPromptTemplate.from_template("{input}") | Model()
    traced = traceable(run_type="tool")(lambda number: "Found.")
    return {
        "agent": lambda row: agent.invoke({"messages": [row["input"]]})["messages"][-1].text,
        "chain": lambda row: [chain.invoke(row).text for _ in range(5)][-1],
        "traceable": lambda row: [traced(number) for number in range(20)][-1],
    }


def step(name):
    """Milliseconds that a step adds: `evaluate`, less a bare loop of the same calls."""
    import langchain_customeval as ce

    app, rows = applications()[name], [{"input": prose(n, 15)} for n in range(200)]
    steps = len(next(ce.evaluate(app, rows[:5], [ce.is_empty]).rows()).trace.steps)
    added = []
    for _ in range(ROUNDS):
        bare, _ = timed(lambda: list(map(app, rows)))
        recorded, _ = timed(lambda: ce.evaluate(app, rows, [ce.is_empty], concurrency=1))
        added.append((recorded - bare) / len(rows) / steps * 1000)
    return statistics.median(added), steps


def main(other=None):
    here = str(Path(__file__).parent.parent)
    checkouts = {"this checkout": here}
    if other:
        checkouts[Path(other).name] = str(Path(other).resolve())
    for part, title in (("plain", "of a plain function"), ("command", "through the command")):
        seconds = {name: [] for name in checkouts}
        for _ in range(ROUNDS):
            for name, path in checkouts.items():
                seconds[name].append(_child(part, 20_000, path)[0])
        for name, times in seconds.items():
            print(f"20,000 rows {title}, {name}: {statistics.median(times):.2f} s")
    print("200,000 rows: {:.1f} s, {:.0f} MB".format(*_child("plain", 200_000, here)))
    for name in ("agent", "chain", "traceable"):
        print("{}: {:.3f} ms a step, at {} steps a row".format(name, *_child("step", name, here)))


def _child(part, argument, path):
    return in_child("recording", "--part", part, argument, environment={"PACKAGE_PATH": path})


if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        sys.path.insert(0, os.environ["PACKAGE_PATH"])
        print(json.dumps(globals()[sys.argv[2]](sys.argv[3])))
    else:
        main(*sys.argv[1:])
