"""Running a loaded model on batches of inputs of similar length."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from langchain_customeval._support.extras import require
from langchain_customeval.text.normalize import well_formed

Encoding = dict[str, list[int]]
"""One tokenized input: its `input_ids`, and whatever else the tokenizer gives for each token."""
Result = TypeVar("Result")

USUAL_MAX_TOKENS = 512
"""The window to assume for an encoder that states none."""
_NO_LIMIT = 10**9  # A tokenizer without a limit states a huge one.
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 8192
# A little padding is cheaper than one more pass over the weights.
_FREE_PADDING_TOKENS = 24
_FREE_PADDING_SHARE = 0.1


class Window(NamedTuple):
    """A part of a text that fits the model, and the index of that text."""

    text_index: int
    encoding: Encoding


@dataclass
class LoadedModel:
    """A model and its tokenizer, used by one batch at a time.

    Attributes:
        may_be_changed: False for a caller's model, whose layers must stay as they are.
    """

    model: Any
    tokenizer: Any
    may_be_changed: bool
    lock: threading.RLock = field(default_factory=threading.RLock)

    @property
    def max_tokens(self) -> int | None:
        """The longest input, if the model or the tokenizer states one."""
        config = self.model.config.get_text_config()
        limits = (getattr(config, "max_position_embeddings", None), self.tokenizer.model_max_length)
        return min((limit for limit in limits if limit and 0 < limit < _NO_LIMIT), default=None)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Inference mode, without dropout. A caller's model is left as it was."""
        torch = require("torch", "local")
        with self.lock, torch.inference_mode():
            training = [module for module in self.model.modules() if module.training]
            for module in training:
                module.training = False
            try:
                yield
            finally:
                for module in training:
                    module.training = True

    def encode(self, *columns: Sequence[str], **settings: bool) -> list[Encoding]:
        """Tokenize texts, or pairs of them, whole. One that spells a special token stays text."""
        if not columns[0]:
            return []
        texts = [[well_formed(text) for text in column] for column in columns]
        with self.lock:
            encoded = self.tokenizer(*texts, verbose=False, split_special_tokens=True, **settings)
        names = list(encoded)
        return [
            {name: encoded[name][index] for name in names}
            for index in range(len(encoded["input_ids"]))
        ]

    def windows(self, texts: Sequence[str], size: int, overlap: int = 0) -> list[Window]:
        """Tokenize each text into as many inputs of at most `size` tokens as it takes."""
        encodings = self.encode(texts, return_special_tokens_mask=True)
        return [
            Window(text_index, part)
            for text_index, encoding in enumerate(encodings)
            for part in _split(encoding, size, overlap)
        ]

    def run(
        self,
        encodings: Sequence[Encoding],
        forward: Callable[[dict[str, Any], list[int]], Sequence[Result]],
    ) -> list[Result]:
        """Call `forward` on each batch's tensors and indexes. It gives one result an index."""
        results: dict[int, Result] = {}
        lengths = [len(encoding["input_ids"]) for encoding in encodings]
        batch_tokens = _CPU_BATCH_TOKENS if self.model.device.type == "cpu" else _GPU_BATCH_TOKENS
        with self.running():
            for batch in by_length(lengths, batch_tokens):
                tensors = self._padded([encodings[index] for index in batch])
                results.update(zip(batch, forward(tensors, batch), strict=True))
        return [results[index] for index in range(len(encodings))]

    def _padded(self, batch: list[Encoding]) -> dict[str, Any]:
        """Tensors for a batch whose longest input comes first, padded on the right."""
        torch = require("torch", "local")
        width = len(batch[0]["input_ids"])
        tensors = {}
        for name in batch[0]:
            padding = (self.tokenizer.pad_token_id or 0) if name == "input_ids" else 0
            rows = [
                encoding[name] + [padding] * (width - len(encoding[name])) for encoding in batch
            ]
            tensors[name] = torch.tensor(rows, device=self.model.device)
        return tensors


def _split(encoding: Encoding, size: int, overlap: int) -> Iterator[Encoding]:
    """Cut an input into parts, each with the special tokens that open and close the whole."""
    is_special = encoding.pop("special_tokens_mask")
    body = [position for position, special in enumerate(is_special) if not special]
    if not body:
        yield encoding
        return
    body_start = body[0]
    body_end = body[-1] + 1
    special_count = len(is_special) - (body_end - body_start)
    room = size - special_count
    for start in range(body_start, max(body_end - overlap, body_start + 1), room - overlap):
        end = min(start + room, body_end)
        yield {
            name: values[:body_start] + values[start:end] + values[body_end:]
            for name, values in encoding.items()
        }


def by_length(lengths: Sequence[int], most_tokens: int) -> Iterator[list[int]]:
    """Batches of indexes, longest first, that stay within `most_tokens` and hold little padding.

    >>> list(by_length([5, 100, 6, 98], 512))
    [[1, 3], [2, 0]]
    """
    batch: list[int] = []
    real_tokens = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            all_tokens = lengths[batch[0]] * (len(batch) + 1)
            padding = all_tokens - real_tokens - lengths[index]
            free_padding = max(_FREE_PADDING_TOKENS, _FREE_PADDING_SHARE * all_tokens)
            if all_tokens > most_tokens or padding > free_padding:
                yield batch
                batch = []
                real_tokens = 0
        batch.append(index)
        real_tokens += lengths[index]
    if batch:
        yield batch
