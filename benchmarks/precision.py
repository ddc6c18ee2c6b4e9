"""Local models with precision="fast", beside a checkout of 0.1.0, on the same rows.

python -m benchmarks.precision DATA_FOLDER CHECKOUT
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import read

ROWS = 64
CHILD = """
import json, sys, time
import langchain_customeval as ce
name, options, rows = json.load(sys.stdin)
evaluator = getattr(ce, name)(**options)
evaluator.batch(rows[:4])
started = time.perf_counter()
results = evaluator.batch(rows[4:])
print(json.dumps([time.perf_counter() - started, [one["score"] for one in results]]))
"""


def run(checkout, name, options, rows):
    done = subprocess.run(
        [sys.executable, "-c", CHILD],
        input=json.dumps([name, options, rows]),
        env=os.environ | {"PYTHONPATH": str(checkout)},
        cwd=checkout,
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def main(folder, released):
    answers = [
        {"input": one["question"], "prediction": one["responses"][1]["response"]}
        | {"context": one["context"]}
        for one in read(folder, "faithfulness_ragtruth")[1::2]
    ]
    short = [
        {"input": row["question"], "prediction": row["answer"], "reference": row["gold"]}
        for row in read(folder, "answers_nq301")
    ]
    work = {
        "GroundednessEvaluator": answers[::5],
        "AnswerMatchEvaluator": short[::10],
        "ToxicityEvaluator": answers[:ROWS],
    }
    for name, rows in work.items():
        before, old = run(released, name, {}, rows)
        now, new = run(Path(__file__).parent.parent, name, {"precision": "fast"}, rows)
        gap = max(abs(a - b) for a, b in zip(old, new, strict=True) if None not in (a, b))
        print(
            f"{name}, {len(old)} rows: {before:.1f} s and {now:.1f} s, {before / now:.1f} times as "
            f"fast; scores differ by at most {gap:.3f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
