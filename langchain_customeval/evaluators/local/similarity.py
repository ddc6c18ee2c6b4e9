"""Semantic similarity, on any embeddings."""

import json
import os
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from langchain_customeval._support.extras import require
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.row_secrets import redactor_of
from langchain_customeval.evaluators.language import for_readable, not_english
from langchain_customeval.evaluators.local.inference import USUAL_MAX_TOKENS
from langchain_customeval.evaluators.local.loading import (
    LocalModel,
    ModelOptions,
    ModelSource,
    Precision,
    TokenizerSource,
    split_options,
)
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import excerpt

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Each pooling that is supported, with its name in the older form of the configuration.
_POOLINGS = {"cls": "cls_token", "mean": "mean_tokens", "lasttoken": "lasttoken"}

Vector = NDArray[np.floating]


class LocalEmbeddings(Embeddings):
    """LangChain `Embeddings` from a sentence-transformers model, run on transformers alone.

    Any other encoder is used with mean pooling. Where sentence-transformers would cut a long text,
    this averages over all of its windows. It needs the `local` extra, and loads the model on first
    use.

    Args:
        model_id: The model's Hugging Face name, its folder, or a loaded model.
        tokenizer: A tokenizer, or its name or folder. By default, the model's own.
        device: A torch device. By default, a GPU if there is one. A loaded model is not moved.
        precision: "exact" (the default), or "fast" to compute in bfloat16 where the hardware has
            it, at a small error.

    Example:
        >>> embeddings = LocalEmbeddings()
        >>> len(embeddings.embed_query("Where is my order?"))  # doctest: +SKIP
        384
    """

    def __init__(
        self,
        model_id: ModelSource = DEFAULT_MODEL,
        tokenizer: TokenizerSource | None = None,
        device: str | None = None,
        precision: Precision = "exact",
    ) -> None:
        self.local = LocalModel(model_id, "AutoModel", tokenizer, device, precision)
        self.model_name = self.local.name

    def _config(self, file_name: str) -> Any:
        """One of sentence-transformers' JSON files, or an empty dict if the model lacks it."""
        if not self.model_name:
            return {}
        if os.path.isdir(self.model_name):
            path = os.path.join(self.model_name, file_name)
        else:
            cached_file = require("transformers.utils", "local").cached_file
            path = cached_file(
                self.model_name, file_name, _raise_exceptions_for_missing_entries=False
            )
        if not path or not os.path.exists(path):
            return {}
        with open(path, encoding="utf-8") as file:
            return json.load(file)

    @cached_property
    def _pooling(self) -> str:
        """The pooling that the model was trained with."""
        config = self._config("1_Pooling/config.json") or {"pooling_mode": "mean"}
        poolings = [
            pooling
            for pooling, older_name in _POOLINGS.items()
            if config.get("pooling_mode") == pooling or config.get(f"pooling_mode_{older_name}")
        ]
        has_dense_layer = any("Dense" in module["type"] for module in self._config("modules.json"))
        if len(poolings) != 1 or has_dense_layer:
            message = f"{self.model_name!r} has extra layers. Pass it as HuggingFaceEmbeddings."
            raise EvaluationError(ErrorKind.MODEL_UNAVAILABLE, message)
        return poolings[0]

    @cached_property
    def _window_tokens(self) -> int:
        trained_with = self._config("sentence_bert_config.json").get("max_seq_length")
        return int(trained_with or self.local.load().max_tokens or USUAL_MAX_TOKENS)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Embed several texts.

        Args:
            texts: The texts, of any length.

        Returns:
            One vector of unit length for each text.

        Raises:
            EvaluationError: If the model cannot be loaded, or has layers after its pooling.
        """
        loaded = self.local.load()
        pooling = self._pooling
        windows = loaded.windows([text.strip() for text in texts], self._window_tokens)
        lengths = [len(window.encoding["input_ids"]) for window in windows]

        def forward(inputs: dict[str, Any], batch: list[int]) -> list[Vector]:
            states = loaded.model(**inputs).last_hidden_state.float().cpu().numpy()
            return [
                _pool(padded[: lengths[index]], pooling)
                for padded, index in zip(states, batch, strict=True)
            ]

        vectors = loaded.run([window.encoding for window in windows], forward)
        weighted: list[list[Vector]] = [[] for _ in texts]
        for window, length, vector in zip(windows, lengths, vectors, strict=True):
            weighted[window.text_index].append(length * vector)
        totals = [np.sum(parts, axis=0) for parts in weighted]
        return [(total / np.linalg.norm(total)).tolist() for total in totals]

    def embed_query(self, text: str) -> list[float]:
        """Embed one text, as `embed_documents` does."""
        return self.embed_documents([text])[0]


def _pool(states: Vector, pooling: str) -> Vector:
    """One vector from those of a window's tokens."""
    if pooling == "mean":
        return np.asarray(states.mean(0))
    # A copy, as a view would keep the whole batch in memory.
    return np.array(states[0] if pooling == "cls" else states[-1])


class SimilarityEvaluator(Evaluator):
    """Scores the cosine similarity of the prediction's embedding to the nearest reference's.

    The score runs from -1 to 1. The default model reads English, needs the `local` extra, and loads
    on first use. The feedback key is `similarity`.

    Args:
        model_id: Any LangChain `Embeddings`, or a local model by Hugging Face name or folder.
        tokenizer: A tokenizer, or its name or folder. By default, the model's own.
        device: A torch device. By default, a GPU if there is one. A loaded model is not moved.
        precision: "exact" (the default), or "fast" to compute in bfloat16 where the hardware has
            it, at a small error.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> from langchain_core.embeddings import DeterministicFakeEmbedding
        >>> evaluator = SimilarityEvaluator(DeterministicFakeEmbedding(size=8))
        >>> round(evaluator.invoke({"prediction": "Lima", "reference": "Lima"})["score"], 2)
        1.0
    """

    evaluation_name = "similarity"
    requires_reference = True
    bounds = (-1.0, 1.0)

    def __init__(
        self, model_id: Embeddings | ModelSource = DEFAULT_MODEL, **options: Unpack[ModelOptions]
    ) -> None:
        loading, others = split_options(options)
        super().__init__(**others)
        self.embeddings = (
            model_id if isinstance(model_id, Embeddings) else LocalEmbeddings(model_id, **loading)
        )

    def _evaluate_batch(self, cases: list[Case]) -> list[dict[str, Any] | EvaluationError]:
        return for_readable(cases, list(map(self._unreadable, cases)), self._compare)

    def _unreadable(self, case: Case) -> EvaluationError | None:
        if getattr(self.embeddings, "model_name", None) != DEFAULT_MODEL:
            return None
        advice = f"Pass a multilingual model, such as model_id={_MULTILINGUAL_MODEL!r}."
        return not_english([case.prediction, *case.references], DEFAULT_MODEL, advice)

    def _texts(self, case: Case) -> list[str]:
        texts = [case.prediction, *case.references]
        if isinstance(self.embeddings, LocalEmbeddings):
            return texts
        return list(map(redactor_of(case).text, texts))  # They may go to a hosted service.

    def _compare(self, cases: list[Case]) -> list[dict[str, Any]]:
        rows = list(map(self._texts, cases))
        vectors = self._unit_vectors([text for texts in rows for text in texts])
        results = []
        for prediction, *references in rows:
            predicted = vectors.get(prediction)
            score, nearest = max(
                (_cosine(predicted, vectors.get(reference)), reference) for reference in references
            )
            results.append({"score": score, "reasoning": f"Compared with {excerpt(nearest)}."})
        return results

    def _unit_vectors(self, texts: list[str]) -> dict[str, Vector]:
        """A blank text gets no vector, because hosted services reject one."""
        distinct = [text for text in dict.fromkeys(texts) if text.strip()]
        if not distinct:
            return {}
        vectors = np.array(self.embeddings.embed_documents(distinct))
        unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return dict(zip(distinct, unit_vectors, strict=True))


def _cosine(first: Vector | None, second: Vector | None) -> float:
    if first is None or second is None:
        return 0.0
    return float(np.clip(first @ second, -1, 1))
