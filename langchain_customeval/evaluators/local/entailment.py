"""Natural-language inference: does a premise entail a claim?"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.metric import UNIT
from langchain_customeval.evaluators.local.inference import USUAL_MAX_TOKENS, LoadedModel
from langchain_customeval.evaluators.local.loading import LocalEvaluator, ModelOptions, ModelSource
from langchain_customeval.failures import ErrorKind, EvaluationError

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
_QUESTION_CHARS = 400


class Inference(NamedTuple):
    """The log odds of entailment against all else, and against contradiction alone."""

    entailed: float
    not_contradicted: float


class _Labels(NamedTuple):
    """Indexes into a model's logits. `others` are all but entailment."""

    entailment: int
    contradiction: int
    others: list[int]


def sigmoid(log_odds: float) -> float:
    return 0.5 * (1 + math.tanh(log_odds / 2))  # Unlike exp, tanh cannot overflow.


def question_of(case: Case) -> str:
    """The input, if there is one. Of a long prompt only the end, where its question stands."""
    try:
        return (case.input or "").strip()[-_QUESTION_CHARS:]
    except EvaluationError:
        if case._keys.input:
            raise
        return ""


class EntailmentEvaluator(LocalEvaluator):
    """An evaluator on a sequence classifier that has an "entailment" label."""

    bounds = UNIT
    english_model = DEFAULT_MODEL
    other_languages = f"Pass a multilingual model, such as model_id={MULTILINGUAL_MODEL!r}."

    def __init__(
        self, model_id: ModelSource = DEFAULT_MODEL, **options: Unpack[ModelOptions]
    ) -> None:
        super().__init__(model_id, "AutoModelForSequenceClassification", **options)

    def _fits(self, premise: str, claim: str) -> bool:
        loaded = self.local.load()
        [encoding] = loaded.encode([premise], [claim])
        return len(encoding["input_ids"]) <= (loaded.max_tokens or USUAL_MAX_TOKENS)

    def _infer(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Inference]:
        """The model's log odds for each pair of a premise and a claim."""
        loaded = self.local.load()
        labels = self._labels(loaded)
        unique = list(dict.fromkeys(pairs))
        premises = [premise for premise, _ in unique]
        claims = [claim for _, claim in unique]
        encodings = loaded.encode(premises, claims)
        max_tokens = loaded.max_tokens or USUAL_MAX_TOKENS
        if any(len(encoding["input_ids"]) > max_tokens for encoding in encodings):
            message = "A sentence or reference does not fit the model."
            raise EvaluationError(ErrorKind.TOO_LONG, message)

        def forward(inputs: dict[str, Any], _: list[int]) -> list[Inference]:
            logits = loaded.model(**inputs).logits.float()
            entailment = logits[:, labels.entailment]
            entailed = entailment - logits[:, labels.others].logsumexp(-1)
            not_contradicted = entailment - logits[:, labels.contradiction]
            return list(map(Inference, entailed.tolist(), not_contradicted.tolist()))

        return dict(zip(unique, loaded.run(encodings, forward), strict=True))

    def _labels(self, loaded: LoadedModel) -> _Labels:
        names = loaded.model.config.id2label
        # Models differ in how the names end: "entailment", "entailed", "contradicts".
        by_prefix = {name.lower()[:6]: index for index, name in names.items()}
        if "entail" not in by_prefix:
            message = f"{self.local.name!r} has no 'entailment' label. Choose an NLI model."
            raise EvaluationError(ErrorKind.MODEL_UNAVAILABLE, message)
        entailment = by_prefix["entail"]
        others = [index for index in names if index != entailment]
        # A model with two labels has only "not entailment".
        return _Labels(entailment, by_prefix.get("contra", others[0]), others)
