"""How well the evaluators agree with people, on public labelled data.

    python -m benchmarks.quality DATA_FOLDER [groundedness answers similarity replies pairwise ...]

Settings were chosen on the even-numbered rows of QAGS and questions of NQ301. The odd-numbered
ones are reported as held out.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from langchain_core.runnables import RunnableLambda
from scipy.optimize import minimize
from scipy.stats import spearmanr

import langchain_customeval as ce
from benchmarks.harness import read
from benchmarks.texts import chatty


def column(results, name="score"):
    return np.array([result[name] for result in results], dtype=float)


def groundedness(folder):
    rows, evaluator = read(folder, "faithfulness_qags"), ce.GroundednessEvaluator()
    started = time.perf_counter()
    scores = column(
        evaluator.batch([{"prediction": r["summary"], "context": r["source"]} for r in rows])
    )
    print(f"QAGS: {len(rows)} summaries in {time.perf_counter() - started:.0f} s, loading included")
    human, subset = column(rows, "human"), np.array([row["subset"] for row in rows])
    odd = np.arange(len(rows)) % 2 == 1
    for name, kept in (("tuned on", ~odd), ("held out", odd), ("all", odd | ~odd)):
        parts = [kept & (subset == one) for one in ("cnndm", "xsum")]
        cnn, xsum = (100 * spearmanr(scores[part], human[part])[0] for part in parts)
        print(f"  {name}: Spearman CNN/DM {cnn:.1f}, XSum {xsum:.1f}, mean {(cnn + xsum) / 2:.1f}")


def _answer_inputs(rows, wrap=lambda row: row["answer"]):
    return [{"input": r["question"], "prediction": wrap(r), "reference": r["gold"]} for r in rows]


def fit(folder):
    """The weights in `local/answer_match.py`. Answers that equal a reference need none."""
    rows = [r for r in read(folder, "answers_nq301") if r["question_id"] % 2 == 0]
    rows = [
        r
        for r in rows
        if r["answer"].lower().strip(" .") not in [g.lower().strip(" .") for g in r["gold"]]
        and any(map(str.isalnum, r["answer"]))
    ]
    measured = ce.AnswerMatchEvaluator().signals(
        list(map(ce.Case.from_value, _answer_inputs(rows)))
    )
    design, sign = (
        np.array([(1, *signals) for signals, _ in measured]),
        2 * column(rows, "human") - 1,
    )

    def loss(weights):
        # People also accept right answers that no reference lists, and reject some that one does.
        accepted = 0.17 + 0.77 / (1 + np.exp(-design @ weights))
        return 0.1 * weights @ weights - np.log(np.where(sign > 0, accepted, 1 - accepted)).sum()

    print("Intercept and weights:", minimize(loss, np.zeros(3)).x.round(2))


def answers(folder):
    rows, evaluator = read(folder, "answers_nq301"), ce.AnswerMatchEvaluator()
    started = time.perf_counter()
    results = evaluator.batch(_answer_inputs(rows))
    print(f"NQ301: {len(rows)} answers in {time.perf_counter() - started:.0f} s, loading included")
    human, question = column(rows, "human"), column(rows, "question_id")
    gpt4 = np.array([row["judges"]["gpt-4"] for row in rows], dtype=float)
    right, odd = column(results) == human, question % 2 == 1
    long = np.array([len(row["answer"].split()) > 15 for row in rows])
    for name, kept in (
        ("tuned on", ~odd),
        ("held out", odd),
        ("all", odd | ~odd),
        ("held out, over 15 words", odd & long),
    ):
        print(
            f"  {name} ({kept.sum()}): {right[kept].mean():.1%}; GPT-4 "
            f"{(gpt4 == human)[kept].mean():.1%}"
        )
    _cascade(column(results, "probability"), gpt4, human, question)
    held = [row for row in rows if row["question_id"] % 2]
    wordy = evaluator.batch(
        _answer_inputs(held, lambda r: chatty(r["question"], r["answer"], r["id"]))
    )
    print(f"  held out, wrapped in small talk: {np.mean(column(wordy) == human[odd]):.1%}")


def _cascade(cheap, gpt4, human, question):
    random, names, outcomes = np.random.default_rng(0), np.unique(question), []
    for _ in range(200):
        fitted = np.isin(question, random.permutation(names)[: len(names) // 2])
        band = ce.fit_cascade(cheap[fitted], human[fitted], costly=gpt4[fitted])
        asked = (cheap >= band.low) & (cheap < band.high)
        right = np.where(asked, gpt4, cheap >= band.high) == human
        outcomes.append([one[~fitted].mean() for one in (right, gpt4 == human, asked)])
    print(
        "  cascade over 200 splits: {:.1%}; GPT-4 {:.1%}; calls {:.1%}".format(
            *np.mean(outcomes, 0)
        )
    )


def similarity(folder):
    from sentence_transformers import SentenceTransformer

    rows, evaluator = read(folder, "stsb_test"), ce.SimilarityEvaluator()
    ours = column(
        evaluator.batch([{"prediction": row["a"], "reference": row["b"]} for row in rows])
    )
    model = SentenceTransformer(evaluator.embeddings.model_name)
    theirs = model.similarity_pairwise(
        *(model.encode([row[side] for row in rows]) for side in "ab")
    ).numpy()
    a, b = (100 * spearmanr(one, column(rows, "human"))[0] for one in (ours, theirs))
    print(
        f"STS-B: Spearman {a:.2f}; sentence-transformers {b:.2f}; largest gap "
        f"{np.abs(ours - theirs).max():.1e}"
    )


def overlap(folder):
    import sacrebleu
    from rouge_score.rouge_scorer import RougeScorer

    pairs = [(r["a"], r["b"]) for r in read(folder, "stsb_test") + read(folder, "pairwise_llmbar")]
    pairs = [pair for pair in pairs if "".join(pair).isascii()]
    rouge = RougeScorer(["rouge1", "rouge2", "rougeL"])
    references = [
        (ce.BleuEvaluator(), lambda a, b: sacrebleu.sentence_bleu(a, [b]).score / 100),
        (ce.ChrfEvaluator(), lambda a, b: sacrebleu.sentence_chrf(a, [b]).score / 100),
        *(
            (ce.RougeEvaluator(k), lambda a, b, k=k: rouge.score(b, a)[f"rouge{k}"].fmeasure)
            for k in "12L"
        ),
    ]
    for evaluator, reference in references:
        ours = column(evaluator.batch([{"prediction": a, "reference": b} for a, b in pairs]))
        gap = np.abs(ours - [reference(a, b) for a, b in pairs]).max()
        print(
            f"{evaluator.feedback_keys[0]}: largest gap to its reference package over "
            f"{len(pairs)} pairs {gap:.1e}"
        )


def replies(folder):
    rows = read(folder, "recorded_replies")
    found = [
        ce.parse_score(r["reply"], r["scale"])
        if r.get("scale")
        else ce.parse_label(r["reply"], r["choices"])
        for r in rows
    ]
    right = sum(one == row["expect"] for one, row in zip(found, rows, strict=True))
    print(
        f"Recorded replies: {right} of {len(rows)} read, {len(rows) - right - found.count(None)} "
        f"wrong"
    )


def pairwise(folder):
    rows = read(folder, "pairwise_llmbar")
    for judge in ("GPT-4/Vanilla", "ChatGPT/Vanilla"):
        outcomes = []
        for row in rows:

            def replay(prompt, row=row, judge=judge):
                shown_first = prompt.to_string().split("<response_A-")[1].split(">\n", 1)[1]
                first, second = row["judges"][judge]
                if shown_first.startswith(f"{row['a']}\n</response_A-"):
                    return f"[[{first}]]"
                return f"[[{ {'A': 'B', 'B': 'A'}.get(second) }]]"

            result = ce.PairwiseEvaluator(RunnableLambda(replay)).evaluate_string_pairs(
                input=row["input"], prediction=row["a"], prediction_b=row["b"]
            )
            first, second = (verdict == row["gold"] for verdict in result.get("verdicts", "??"))
            outcomes.append(
                [first, second, result.get("flipped") is False, result.get("value") == row["gold"]]
            )
        print(
            "LLMBar, {}: right {:.1%} and {:.1%}, same verdict {:.1%}, right in both {:.1%}".format(
                judge, *np.mean(outcomes, 0)
            )
        )


def calibration(folder):
    from ppi_py import ppi_mean_ci

    rows = read(folder, "answers_nq301")
    human, gpt4 = (
        column(rows, "human"),
        np.array([row["judges"]["gpt-4"] for row in rows], dtype=float),
    )
    random, outcomes = np.random.default_rng(0), []
    for _ in range(2000):
        drawn = random.integers(len(rows), size=len(rows))
        # Not the first 150: `calibrate` takes labels that all stand at the top for hand-picked.
        is_labelled = random.permutation(len(rows)) < 150
        labels = human[drawn][is_labelled]
        scores = gpt4[drawn]
        result = ce.calibrate(scores.tolist(), np.where(is_labelled, human[drawn], None).tolist())
        if result.low is None:
            continue
        scores = np.nan_to_num(scores, nan=np.nanmean(scores))  # three rows have no verdict
        theirs = np.ravel(
            ppi_mean_ci(labels, scores[is_labelled], scores[~is_labelled], alpha=0.05)
        )
        alone = 2 * 1.96 * labels.std() / np.sqrt(150)
        gap = np.abs(theirs - [result.low, result.high]).max()
        outcomes.append(
            [
                result.low <= human.mean() <= result.high,
                (alone / (result.high - result.low)) ** 2,
                gap,
            ]
        )
    held, worth, _ = np.mean(outcomes, 0)
    print(
        f"PPI++ on NQ301: {len(outcomes)} of 2000 samples taken for random; "
        f"holds the human rate {held:.1%}; worth {worth:.2f} times the labels; "
        f"ends within {np.max(outcomes, 0)[2]:.4f} of ppi-python"
    )
    votes = np.array([row["annotators"] for row in read(folder, "judge_vs_human_pandalm")])
    kappas = [
        ce.calibrate(votes[:, a].tolist(), votes[:, b].tolist()).kappa
        for a, b in ((0, 1), (0, 2), (1, 2))
    ]
    print("PandaLM: kappa between its annotators", np.round(kappas, 2))


PARTS = [groundedness, answers, similarity, overlap, replies, pairwise, calibration]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    by_name = {part.__name__: part for part in (*PARTS, fit)}
    for part in [by_name[name] for name in arguments.parts] or PARTS:
        part(arguments.folder)
