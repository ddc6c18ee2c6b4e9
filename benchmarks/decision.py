"""Calls, dollars and seconds to a decision, beside running every row with openevals.

    python -m benchmarks.decision

The application waits 50 ms and costs nothing. The scripted judge waits 50 ms, and gives its lowest
score to the answers that are marked as wrong. Its tokens are priced as the model's would be.
"""

import argparse
import asyncio
import json
import statistics
import sys
from pathlib import Path
from uuid import uuid4

from benchmarks.harness import in_child, timed
from benchmarks.texts import rows
from tests.processes import JudgeServer

CONCURRENCY, MODEL, WRONG, LATENCY = 64, "gpt-6-luna", "[mistaken]", 0.05
REPLY_TOKENS = 20  # what the scripted judge reports


def application(name, is_right):
    async def answer(inputs):
        await asyncio.sleep(LATENCY)
        number = int(inputs["input"].split(".")[0])
        return {"output": f"{name} says {number}. {'' if is_right[number] else WRONG}"}

    return answer


def ours(task, apps, data):
    import langchain_customeval as ce

    checks = [ce.RubricEvaluator(["correctness"], MODEL)]
    if task == "sweep":
        return lambda: ce.sweep(apps, data, checks).best
    baseline = ce.evaluate(apps["0"], data, checks)

    def gate():
        candidate = ce.evaluate(apps["1"], data, checks, baseline=baseline, stop_early=True)
        return ce.compare(baseline, candidate).verdict

    return gate


def openevals(task, apps, data):
    import langsmith
    import openai
    from langchain_openai import ChatOpenAI
    from langsmith.schemas import Example
    from openevals.llm import create_async_llm_as_judge
    from openevals.prompts import CORRECTNESS_PROMPT

    transport = openai.DefaultAioHttpClient()  # the faster of the SDK's two
    llm = ChatOpenAI(model=MODEL, reasoning_effort="none", http_async_client=transport)
    judge = create_async_llm_as_judge(prompt=CORRECTNESS_PROMPT, judge=llm)
    dataset, loop = uuid4(), asyncio.new_event_loop()
    examples = [
        Example(
            id=uuid4(),
            dataset_id=dataset,
            inputs={"input": row["input"]},
            outputs={"output": row["reference"]},
        )
        for row in data
    ]

    async def correct(inputs, outputs, reference_outputs):
        return await judge(inputs=inputs, outputs=outputs, reference_outputs=reference_outputs)

    async def mean(app):
        results = await langsmith.aevaluate(
            app,
            examples,
            [correct],
            max_concurrency=CONCURRENCY,
            upload_results=False,
            disable_evaluator_tracing=True,
        )
        return statistics.mean([r["evaluation_results"]["results"][0].score async for r in results])

    def score(name):
        return loop.run_until_complete(mean(apps[name]))

    if task == "sweep":
        return lambda: max(apps, key=score)
    baseline = score("0")
    return lambda: "fail" if score("1") < baseline - 0.02 else "pass"


def run_one(library, task, results_path, judge_root):
    """In a process of its own. A gate's baseline is run first, and is not counted."""
    from tests.processes import call

    results = json.loads(Path(results_path).read_text())
    data = [
        {"input": f"{number}. {row['input']}", "reference": row["reference"]}
        for number, row in enumerate(rows(len(results[0])))
    ]
    apps = {str(at): application(f"Variant {at}", one) for at, one in enumerate(results)}
    decide = {"ours": ours, "openevals": openevals}[library](task, apps, data)
    call(f"{judge_root}/configure", {"latency": LATENCY, "low_on": WRONG})
    seconds, decision = timed(decide)
    print(json.dumps({"seconds": seconds, "decision": decision}))


def main():
    import tempfile

    import numpy as np

    from benchmarks.early_stopping import BASELINE, SIX, answers
    from benchmarks.peers import peers_python
    from langchain_customeval.messages.prices import cost_of

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--seeds", type=int, default=5, help="for ours; every row is run once")
    options = parser.parse_args()
    pythons = {"ours": sys.executable, "openevals": peers_python(options.environment)}
    tasks = {"drop": [BASELINE, BASELINE - 0.1], "gain": [BASELINE, BASELINE + 0.1], "sweep": SIX}
    with JudgeServer() as judge, tempfile.NamedTemporaryFile("w") as file:
        environment = judge.environment | {"LANGSMITH_ENDPOINT": judge.root}

        def measure(library, task, seed):
            results = answers(np.random.default_rng(seed), tasks[task])
            Path(file.name).write_text(json.dumps([one.tolist() for one in results]))
            judge.configure(latency=LATENCY, low_on=WRONG)
            arguments = "--one", library, task, file.name, judge.root
            done = in_child(
                "decision", *arguments, python=pythons[library], environment=environment
            )
            sent = judge.stats()
            tokens = {
                "input_tokens": sent["prompt_chars"] // 4 // sent["requests"],
                "output_tokens": REPLY_TOKENS,
            }
            dollars = cost_of(MODEL, None, None, tokens) * sent["requests"]
            return sent["requests"], dollars, done["seconds"], done["decision"]

        for task in tasks:
            for library, seeds in (("ours", options.seeds), ("openevals", 1)):
                *figures, decisions = zip(
                    *(measure(library, task, seed) for seed in range(seeds)), strict=True
                )
                calls, dollars, seconds = map(statistics.mean, figures)
                print(
                    f"{task:6} {library:10} {calls:7,.0f} calls  ${dollars:.3f}  {seconds:6.1f} s  "
                    f"{', '.join(decisions)}",
                    flush=True,
                )


if __name__ == "__main__":
    run_one(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main()
