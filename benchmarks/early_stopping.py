"""How many calls `stop_early` and `sweep` need, and how often they decide as the full run does.

    python -m benchmarks.early_stopping

Every trial goes through the real runner and store at the default concurrency. The applications are
simulated: a row's answer is right where its difficulty, plus noise, is under the variant's skill.
"""

import argparse
import asyncio
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from statistics import NormalDist

import numpy as np

from langchain_customeval import ExactMatchEvaluator, compare, evaluate, load_dataset, sweep

ROWS, CLUSTER_SIZE, BASELINE = 2000, 10, 0.7
SIX = [0.72, 0.69, 0.66, 0.63, 0.58, 0.53]
NEAR_TIE = [0.72, 0.715, 0.71, 0.705, 0.70, 0.69]
CHANGES = np.linspace(-0.1, 0.1, 21)
CHECKS = [ExactMatchEvaluator()]


def answers(random, rates, *, in_clusters=False):
    """Whether each variant is right on each row. Half of the variance is the rows' difficulty."""

    def noise():
        own = random.normal(size=ROWS)
        if not in_clusters:
            return own
        shared = np.repeat(random.normal(size=ROWS // CLUSTER_SIZE), CLUSTER_SIZE)
        return (own + shared) / math.sqrt(2)

    difficulty = noise()
    return [(difficulty + noise()) / math.sqrt(2) < NormalDist().inv_cdf(rate) for rate in rates]


class Application:
    def __init__(self, is_right, *, wrong_is_slow=False):
        self._is_right = is_right.tolist()
        self._wrong_is_slow = wrong_is_slow
        self.calls = 0

    async def answer(self, inputs):
        self.calls += 1
        is_right = self._is_right[int(inputs["input"])]
        if self._wrong_is_slow and not is_right:
            await asyncio.sleep(0.01)
        return "yes" if is_right else "no"


def rows(order, kind="plain"):
    def metadata(at):
        return {"clusters": {"topic": at // CLUSTER_SIZE}, "slices": {"language": at % 8}}.get(
            kind, {}
        )

    return load_dataset([{"input": str(at), "reference": "yes", **metadata(at)} for at in order])


def sweep_trial(rates, seed):
    """The share of the calls, and whether the winner is the full run's."""
    results = answers(np.random.default_rng(seed), rates)
    apps = [Application(one) for one in results]
    variants = {str(at): app.answer for at, app in enumerate(apps)}
    with tempfile.TemporaryDirectory() as store:
        best = int(sweep(variants, rows(range(ROWS)), CHECKS, store=store).best)
    share = sum(app.calls for app in apps) / (ROWS * len(apps))
    return share, results[best].sum() == max(one.sum() for one in results)


def gate_trial(kind, change, seed):
    """The share of the calls, and whether the verdict is the full run's."""
    random = np.random.default_rng(seed)
    old, new = answers(random, [BASELINE, BASELINE + change], in_clusters=kind == "clusters")
    gains_first = np.argsort(old.astype(int) - new, kind="stable").tolist()
    data = rows(gains_first if kind == "sorted" else range(ROWS), kind)
    app = Application(new, wrong_is_slow=kind == "slow")
    with tempfile.TemporaryDirectory() as store:
        options = {"store": store, "cluster": "topic" if kind == "clusters" else None}
        baseline = evaluate(Application(old).answer, data, CHECKS, **options)
        options["name"] = "candidate"
        early = evaluate(app.answer, data, CHECKS, baseline=baseline, stop_early=True, **options)
        share, verdict = app.calls / ROWS, compare(baseline, early).verdict
        if early.early_stop:
            evaluate(app.answer, data, CHECKS, resume="force", **options)
        return share, verdict == compare(baseline, early).verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=210)
    parser.add_argument("--only", default="", help="the cases whose name has this text")
    options = parser.parse_args()
    seeds = range(options.trials)
    cases = {
        "six variants": (sweep_trial, [(SIX, seed) for seed in seeds]),
        "six in a near tie": (sweep_trial, [(NEAR_TIE, seed) for seed in seeds]),
    }
    for change in (-0.1, 0.1):
        cases[f"change {change:+.2f}"] = gate_trial, [("plain", change, seed) for seed in seeds]
        cases[f"change {change:+.2f}, 8 slices"] = (
            gate_trial,
            [("slices", change, seed) for seed in seeds],
        )
    for kind in ("plain", "clusters", "sorted", "slow"):
        trials = [(kind, CHANGES[seed % len(CHANGES)], seed) for seed in seeds]
        cases[f"{kind}, -0.10 to +0.10"] = gate_trial, trials
    with ProcessPoolExecutor() as pool:
        for name, (trial, arguments) in cases.items():
            if options.only in name:
                shares, agreed = zip(*pool.map(trial, *zip(*arguments, strict=True)), strict=True)
                print(
                    f"{name:26} calls: mean {np.mean(shares):.1%}, median {np.median(shares):.1%}, "
                    f"9 in 10 within {np.quantile(shares, 0.9):.1%}; "
                    f"as the full run: {np.mean(agreed):.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
