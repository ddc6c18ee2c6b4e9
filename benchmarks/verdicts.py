"""How often `compare` gives each verdict, and how long slices take.

python -m benchmarks.verdicts
"""

import tempfile

import numpy as np

import langchain_customeval as ce
from benchmarks.harness import timed
from tests.simulations import ten_points_lower, two_break, unchanged, verdict_shares

TRIALS = 4000


def slices(rows=100_000):
    """Two metrics, and four columns of 50 values."""
    random = np.random.default_rng(0)
    values = random.integers(0, 50, (rows, 4)).tolist()
    checks = [ce.ExactMatchEvaluator(), ce.is_empty]
    with tempfile.TemporaryDirectory() as store:
        for name in ("old", "new"):
            answers = random.choice(["a", "b", ""], rows, p=[0.7, 0.25, 0.05]).tolist()
            data = [
                {
                    "id": n,
                    "prediction": answer,
                    "reference": "a",
                    **dict(zip("wxyz", own, strict=True)),
                }
                for n, (answer, own) in enumerate(zip(answers, values, strict=True))
            ]
            ce.evaluate(None, data, checks, name=name, store=store)
        return timed(lambda: ce.compare("old", "new", store=store))[0]


def main():
    print(f"Comparing 100,000 rows with 200 slices: {slices():.2f} s")
    print("The shares that pass and that fail")
    for examples, repeats in ((30, 5), (100, 1), (30, 1)):
        for metrics in (1, 5):
            for change in (unchanged, ten_points_lower, two_break):
                shares = verdict_shares(change, examples, repeats, metrics, TRIALS)
                case = (
                    f"{examples} examples, {repeats} repeats, {metrics} metrics, {change.__name__}"
                )
                print(f"  {case}: {shares['pass']:.1%}, {shares['fail']:.1%}")


if __name__ == "__main__":
    main()
