"""How well `numeric`, `contains` and `exact_match` agree with recorded verdicts.

    python -m benchmarks.numeric_answers DATA_FOLDER

Each row of `numeric_answers.jsonl` has a source, question, reference, response and `right`.
An unscored row counts as a disagreement. The comparison with math-verify needs the `math` extra.
"""

import argparse
import math
from collections import Counter
from pathlib import Path

import math_verify

import langchain_customeval as ce
from benchmarks.harness import read

# FinanceBench's reviewers accept rounding.
RELATIVE_TOLERANCES = {"financebench": 0.01, "mathvista": 0.0, "gsm8k": 0.0}


def report(name, found, verdicts):
    counts = Counter(zip(map(bool, verdicts), found, strict=True))
    agreed = counts[True, True] + counts[False, False]
    print(
        f"  {name}: {agreed / len(found):.1%} agree ({agreed} of {len(found)}); "
        f"{counts[False, True]} wrong passes, {counts[True, False]} wrong fails, "
        f"{found.count(None)} unscored"
    )


def scores(evaluator, cases):
    return [evaluator.invoke(case)["score"] for case in cases]


def math_verify_passes(row, relative):
    """math-verify has no relative tolerance, so that is applied to the numbers that it finds."""
    expected = math_verify.parse(row["reference"])
    found = math_verify.parse(row["response"])
    if math_verify.verify(expected, found):
        return True
    try:
        return math.fabs(found[0] - expected[0]) <= relative * math.fabs(expected[0])
    except (IndexError, TypeError):  # Nothing was found, or no real number.
        return False


def numeric_answers(folder):
    every_row = read(folder, "numeric_answers")
    for source, relative in RELATIVE_TOLERANCES.items():
        rows = [row for row in every_row if row["source"] == source]
        cases = [
            {"input": row["question"], "prediction": row["response"], "reference": row["reference"]}
            for row in rows
        ]
        verdicts = [row["right"] for row in rows]
        print(source)
        report("numeric", scores(ce.NumericEvaluator(relative=relative), cases), verdicts)
        report("math-verify", [math_verify_passes(row, relative) for row in rows], verdicts)


def short_answers(folder):
    rows = read(folder, "answers_nq301")
    cases = [{"prediction": row["answer"], "reference": row["gold"]} for row in rows]
    verdicts = [row["human"] for row in rows]
    print("NQ301")
    report("contains", scores(ce.ContainsEvaluator(), cases), verdicts)
    report("exact_match", scores(ce.ExactMatchEvaluator(normalize=True), cases), verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    numeric_answers(folder)
    short_answers(folder)


if __name__ == "__main__":
    main()
