"""Groundedness against people's labels on RAGTruth.

    python -m benchmarks.groundedness DATA_FOLDER [--responses N] [--precision fast]

Its weights were chosen on the even-numbered sources. This reports the odd-numbered ones.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import langchain_customeval as ce
from benchmarks.harness import read

TASKS = ("qa", "summary", "data2txt")


def responses(sources, count):
    """Inputs, task and unsupported spans of `count` responses a source, by each model in turn."""
    return [
        (
            {"input": one["question"], "prediction": given["response"], "context": one["context"]},
            one["task"],
            given["spans"],
        )
        for at, one in enumerate(sources)
        for given in np.roll(one["responses"], -at)[:count]
    ]


def auroc(scores, is_faithful):
    ours, others = scores[is_faithful], scores[~is_faithful]
    return mannwhitneyu(ours, others).statistic / (len(ours) * len(others))


def report(rows, evaluator):
    results = evaluator.batch([inputs for inputs, _, _ in rows])
    if errors := [one["error"] for one in results if one["error"]]:
        raise SystemExit(f"{len(errors)} responses are unscored, such as: {errors[0]}")
    # An answer without a claim has invented nothing.
    scores = np.array([1.0 if one["score"] is None else one["score"] for one in results])
    flagged = np.array([bool(one.get("unsupported")) for one in results])
    tasks, faithful = np.array([row[1] for row in rows]), np.array([not row[2] for row in rows])
    print(f"{len(rows)} responses")
    areas = {task: auroc(scores[tasks == task], faithful[tasks == task]) for task in TASKS}
    for task, area in {**areas, "all": np.mean(list(areas.values()))}.items():
        kept = (tasks == task) | (task == "all")
        shares = (flagged[kept & side].mean() for side in (faithful, ~faithful))
        print(
            "  {}: flags {:.1%} of faithful, {:.1%} of others; AUROC {:.1%}".format(
                task, *shares, area
            )
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--responses", type=int, default=6)
    parser.add_argument("--precision", default="exact")
    arguments = parser.parse_args()
    evaluator = ce.GroundednessEvaluator(precision=arguments.precision)
    held_out = read(arguments.folder, "faithfulness_ragtruth")[1::2]
    report(responses(held_out, arguments.responses), evaluator)


if __name__ == "__main__":
    main()
