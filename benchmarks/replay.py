"""What replay saves on a real `create_agent` agent, and how the gate fares with it.

    python -m benchmarks.replay

The model is scripted and noisy. There are 50 tasks with 5 repeats, and the baseline is a file.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import langchain_customeval as ce
from benchmarks.harness import timed
from tests.desk import clerk, desk, tasks
from tests.simulations import half_replayed_shares

CHANGES = {
    "unchanged": {},
    "one tool's result": {"stock": "Sold out."},
    "prompt": {"prompt": "Hi."},
}


def run(model, store, change=None, **options):
    checks = [ce.ContainsEvaluator()]
    agent = desk(model, **(change or {}))
    return ce.evaluate(agent, tasks(50), checks, repeats=5, store=store, **options)


def speed(baseline, store, seconds, concurrency):
    """Each time includes reading the baseline's file and deciding the verdict."""
    gated = partial(run, store=store, baseline=baseline, concurrency=concurrency)
    model = clerk(1, seconds=seconds)
    full, _ = timed(partial(gated, model))
    print(f"Concurrency {concurrency}, without replay: {len(model.sent)} requests, {full:.1f} s")
    for name, change in CHANGES.items():
        model = clerk(1, seconds=seconds)
        took, _ = timed(partial(gated, model, change=change, replay=True))
        print(
            f"  {name}: {len(model.sent)} requests, {took:.1f} s, {full / took:.1f} times as fast"
        )


def unchanged_trials(trials):
    """Each trial has its own noise and an empty store. Every tenth has a new baseline."""
    passed = sent = 0
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "baseline.jsonl")
        for trial in range(trials):
            if trial % 10 == 0:
                run(clerk(2 * trial), folder).save(baseline)
            model = clerk(2 * trial + 1)
            again = run(
                model, Path(folder, str(trial)), baseline=baseline, replay=True, concurrency=4
            )
            passed += again.verdict == "pass"
            sent += len(model.sent)
    print(f"Unchanged: {passed} of {trials} trials pass, and {sent} requests are sent")


def error_rates(trials):
    print("Half of the examples are unchanged. The shares that pass and fail, fresh and replayed:")
    for examples, repeats in ((50, 5), (30, 3), (100, 1)):
        for drop in (0, 0.05, 0.1):
            shares = half_replayed_shares(drop, examples, repeats, trials)
            cells = "; ".join(f"{one['pass']:.1%}, {one['fail']:.1%}" for one in shares)
            print(f"  {examples} examples, {repeats} repeats, a drop of {drop}: {cells}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each model request")
    parser.add_argument("--concurrency", type=int, nargs="*", default=[4, 8, 64])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--simulations", type=int, default=4000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        baseline = Path(store, "baseline.jsonl")
        run(clerk(0), store).save(baseline)
        for concurrency in arguments.concurrency:
            speed(baseline, store, arguments.seconds, concurrency)
    if arguments.trials:
        unchanged_trials(arguments.trials)
    if arguments.simulations:
        error_rates(arguments.simulations)


if __name__ == "__main__":
    main()
