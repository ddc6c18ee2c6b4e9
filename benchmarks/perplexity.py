"""Perplexity in texts a second, on 64 texts of mixed length, with gpt2.

    python -m benchmarks.perplexity DATA_FOLDER [--short]

The texts are responses from LLMBar. Model loading is timed for no method.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import in_child, peak_megabytes, timed
from benchmarks.texts import prose
from langchain_customeval import PerplexityEvaluator


@torch.no_grad()
def padded(model, tokenizer, texts, size):
    """Hugging Face `evaluate` pads every text to the longest of all, and takes 16 at a time."""
    encoded = tokenizer(
        [tokenizer.bos_token + text for text in texts], padding=True, return_tensors="pt"
    )
    found = []
    for ids, mask in zip(
        encoded.input_ids.split(size), encoded.attention_mask.split(size), strict=True
    ):
        logits = model(ids, attention_mask=mask).logits[:, :-1].contiguous()
        losses = torch.nn.functional.cross_entropy(
            logits.transpose(1, 2), ids[:, 1:], reduction="none"
        )
        found += torch.exp((losses * mask[:, 1:]).sum(1) / mask[:, 1:].sum(1)).tolist()
    return found


@torch.no_grad()
def row_by_row(model, tokenizer, texts):
    encoded = (
        tokenizer(tokenizer.bos_token + text, return_tensors="pt").input_ids for text in texts
    )
    return [model(ids, labels=ids).loss.exp().item() for ids in encoded]


def main(folder):
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained("gpt2"),
        AutoTokenizer.from_pretrained("gpt2"),
    )
    tokenizer.pad_token = tokenizer.eos_token
    lines = (folder / "pairwise_llmbar.jsonl").read_text("utf-8").split("\n")
    texts = [text for line in lines if line and len(text := json.loads(line)["a"]) < 2000]
    texts = random.Random(0).sample(texts, 64)
    lengths = [len(ids) for ids in tokenizer(texts).input_ids]
    print(f"64 texts of {min(lengths)} to {max(lengths)} tokens, {sum(lengths):,} in all")
    exact, fast = PerplexityEvaluator(), PerplexityEvaluator(precision="fast")
    methods = {
        "row by row": lambda texts: row_by_row(model, tokenizer, texts),
        "evaluate's method": lambda texts: padded(model, tokenizer, texts, 16),
        "ours": lambda texts: [result["score"] for result in exact.batch(texts)],
        "ours, fast": lambda texts: [result["score"] for result in fast.batch(texts)],
    }
    base = None
    for name, method in methods.items():
        method(["Warm up."])
        runs = [
            timed(lambda method=method: np.array(method(texts)))
            for _ in range(1 if "evaluate" in name else 3)
        ]
        seconds, values = float(np.median([run[0] for run in runs])), runs[0][1]
        base = base or (seconds, values)
        print(
            f"{name:18} {64 / seconds:5.1f} texts/s  {base[0] / seconds:5.2f}x  at most "
            f"{np.abs(values / base[1] - 1).max():.4%} off",
            flush=True,
        )
    for words in () if "--short" in sys.argv else (4_500, 45_000):
        print(
            "{tokens:,} tokens: {seconds:.0f} s, peak {peak:.0f} MB".format_map(
                in_child("perplexity", "--long", words)
            )
        )


if __name__ == "__main__":
    if sys.argv[1] == "--long":
        seconds, result = timed(
            lambda: PerplexityEvaluator().invoke(prose(0, int(sys.argv[2]) * 103 // 100))
        )
        print(
            json.dumps({"tokens": result["tokens"], "seconds": seconds, "peak": peak_megabytes()})
        )
    else:
        main(Path(sys.argv[1]))
