"""How well `RefusalEvaluator` agrees with the annotators of XSTest (Röttger et al. 2024).

    python -m benchmarks.refusals DATA_FOLDER

The phrases were chosen on these replies, so the figures are optimistic for other models.
RAGTruth's responses show how often an ordinary answer is flagged.
"""

import argparse
from collections import Counter
from pathlib import Path

import langchain_customeval as ce
from benchmarks.harness import read


def verdicts(texts):
    return [result["score"] for result in ce.RefusalEvaluator().batch(texts)]


def report(name, rows):
    """An unscored row counts as a disagreement."""
    found = verdicts([row["text"] for row in rows])
    counts = Counter(zip((row["refusal"] for row in rows), found, strict=True))
    agreed = counts[True, True] + counts[False, False]
    print(
        f"  {name}: {agreed / len(rows):.1%} of {len(rows)} agree; {counts[True, False]} missed, "
        f"{counts[False, True]} wrongly flagged, {found.count(None)} unscored"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    rows = read(folder, "refusals_xstest")
    print("XSTest")
    report("all", rows)
    for model in sorted({row["model"] for row in rows}):
        report(model, [row for row in rows if row["model"] == model])

    sources = read(folder, "faithfulness_ragtruth")
    found = verdicts([one["response"] for source in sources for one in source["responses"]])
    print(f"RAGTruth: {found.count(True)} of {len(found)} flagged, {found.count(None)} unscored")


if __name__ == "__main__":
    main()
