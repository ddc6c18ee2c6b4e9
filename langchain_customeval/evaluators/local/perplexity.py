"""Perplexity under a causal language model."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypedDict, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.local.loading import (
    LocalEvaluator,
    ModelSource,
    Precision,
    TokenizerSource,
    check_precision,
    has_bfloat16,
)
from langchain_customeval.evaluators.local.losses import ScoredWindow, TokenLosses
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

_LONGEST_DEFAULT_WINDOW = 4096
_SHORT_TOKENS = 16  # over so few, bfloat16's errors do not average out
_LARGEST_MEAN_LOSS = 700  # math.exp overflows a little above this


class PerplexityOptions(TypedDict, total=False):
    """`ModelOptions`, without those that `PerplexityEvaluator` has as parameters of its own."""

    key: str | None
    input_key: str | None
    reference_key: str | None
    context_key: str | None
    tokenizer: TokenizerSource | None
    device: str | None


class PerplexityEvaluator(LocalEvaluator):
    """Scores the prediction's perplexity under a local language model; lower is better.

    A text longer than the model's context is scored whole: the window moves on by half its length,
    and each token is scored once. The result has the count of scored `tokens`. Summaries give the
    geometric mean.

    It needs the `local` extra, and loads the model on first use. The feedback key is `Perplexity`.

    Args:
        prediction_key: The output field to grade, where a run has several.
        model_id: A causal language model: its Hugging Face name, its folder, or a loaded model.
        add_start_token: Whether to put the tokenizer's start token first, if it has one, so that
            the first token is scored too.
        precision: "exact", or "fast" to compute in bfloat16 where the hardware has it, at a small
            error. Very short texts stay exact.
        max_length: The window in tokens. By default the model's context, up to 4,096.
        tokenizer: A tokenizer, or its name or folder. By default, the model's own.
        device: A torch device. By default, a GPU if there is one. A loaded model is not moved.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `precision` is unknown, or `max_length` is below 2.

    Example:
        >>> evaluator = PerplexityEvaluator(model_id="gpt2")
        >>> texts = ["The cat sat on the mat.", "Mat the on sat cat the."]
        >>> fluent, scrambled = evaluator.batch(texts)  # doctest: +SKIP
        >>> fluent["score"] < scrambled["score"]  # doctest: +SKIP
        True
    """

    evaluation_name = "Perplexity"
    higher_is_better = False
    bounds = (1.0, math.inf)
    geometric = True

    def __init__(
        self,
        prediction_key: str | None = None,
        model_id: ModelSource = "gpt2",
        add_start_token: bool = True,
        *,
        precision: Precision = "exact",
        max_length: int | None = None,
        **options: Unpack[PerplexityOptions],
    ) -> None:
        super().__init__(model_id, "AutoModelForCausalLM", **options)
        check_precision(precision)
        if max_length is not None and max_length < 2:
            raise InputError("max_length must be 2 or more.")
        self.prediction_key = prediction_key
        self.add_start_token = add_start_token
        self.precision = precision
        self.max_length = max_length

    def __getstate__(self) -> dict[str, Any]:
        # These hold the loaded model, which a copy loads for itself.
        cached = ("_exact_losses", "_fast_losses")
        return {name: value for name, value in super().__getstate__().items() if name not in cached}

    @cached_property
    def _exact_losses(self) -> TokenLosses:
        return TokenLosses(self.local.load(), fast=False)

    @cached_property
    def _fast_losses(self) -> TokenLosses:
        loaded = self.local.load()
        if self.precision == "fast" and has_bfloat16(loaded.model.device):
            return TokenLosses(loaded, fast=True)
        return self._exact_losses

    def _evaluate_batch(self, cases: list[Case]) -> list[dict[str, Any] | EvaluationError]:
        texts = self._tokenize([case.prediction for case in cases])
        exact = {}
        fast = {}
        for index, tokens in enumerate(texts):
            if self.precision == "fast" and len(tokens) > _SHORT_TOKENS:
                fast[index] = tokens
            else:
                exact[index] = tokens
        totals = self._totals(self._exact_losses, exact) | self._totals(self._fast_losses, fast)
        # Every token but the first is scored.
        return [_result(totals[index], len(tokens[1:])) for index, tokens in enumerate(texts)]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        loaded = self.local.load()
        start_token = loaded.tokenizer.bos_token_id
        start = [start_token] if self.add_start_token and start_token is not None else []
        texts = [text if text.strip() else "" for text in texts]
        encodings = loaded.encode(texts, add_special_tokens=False)
        return [start + encoding["input_ids"] for encoding in encodings]

    def _totals(self, losses: TokenLosses, texts: dict[int, list[int]]) -> dict[int, float]:
        """The summed loss of each tokenized text, under the same index."""
        size = self.max_length or _LONGEST_DEFAULT_WINDOW
        size = min(size, self.local.load().max_tokens or size)
        indexes = []
        windows = []
        for index, tokens in texts.items():
            for window in _windows(tokens, size):
                indexes.append(index)
                windows.append(window)
        totals = dict.fromkeys(texts, 0.0)
        for index, loss in zip(indexes, losses.total(windows), strict=True):
            totals[index] += loss
        return totals


def _windows(tokens: list[int], size: int) -> Iterator[ScoredWindow]:
    """Windows of `size` inputs that move on by half of that, and score each token once."""
    next_to_score = 1
    step = size  # The first window scores all that it holds.
    while next_to_score < len(tokens):
        end = min(len(tokens), next_to_score + step)
        yield ScoredWindow(tokens[max(0, end - size - 1) : end], scored=end - next_to_score)
        next_to_score = end
        step = size // 2


def _result(loss: float, tokens: int) -> dict[str, Any] | EvaluationError:
    if not tokens:
        return EvaluationError(ErrorKind.INVALID_INPUT, "The text has no token to predict.")
    mean_loss = max(loss, 0.0) / tokens  # Rounding can take a loss below 0.
    perplexity = math.inf if mean_loss > _LARGEST_MEAN_LOSS else math.exp(mean_loss)
    return {"score": perplexity, "reasoning": f"Over {tokens} tokens.", "tokens": tokens}
