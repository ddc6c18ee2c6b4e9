"""Whether an answer means the same as a reference, given the question."""

from statistics import fmean
from typing import Any, NamedTuple, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.local.entailment import (
    DEFAULT_MODEL,
    EntailmentEvaluator,
    question_of,
    sigmoid,
)
from langchain_customeval.evaluators.local.loading import LocalModel, ModelOptions, ModelSource
from langchain_customeval.evaluators.local.sentences import sentences
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import excerpt
from langchain_customeval.text.normalize import fold
from langchain_customeval.text.words import fitted_words

_SHORT_WORDS = 25
_PASSAGE_CHARS = 900
_CERTAIN = 0.99
_FILLERS = frozenset(["a", "an", "the", "of", "in", "on", "at", "to", "and", "is", "it", "for"])
_READER_PROMPT = (
    "Question: {question}\nCorrect answer: {reference}\nCandidate answer: {answer}\n"
    "Is the candidate answer correct? yes or no"
)


class Signals(NamedTuple):
    """What the two models of `AnswerMatchEvaluator` say of an answer.

    Attributes:
        entailed: The log odds that the answer entails the reference rather than contradicts it.
        approved: The log odds that the reader calls the answer correct.

    Example:
        >>> Signals(entailed=4.0, approved=1.5).approved
        1.5
    """

    entailed: float
    approved: float


# A logistic fit on the even-numbered questions of NQ301. See benchmarks/quality.py.
INTERCEPT = -0.23
WEIGHTS = Signals(entailed=0.41, approved=1.22)


class _Pair(NamedTuple):
    """`focus` is the part of the answer that gives it. `passage` adds what may take it back."""

    question: str
    reference: str
    focus: str
    passage: str

    @property
    def statements(self) -> tuple[str, str]:
        lead = f"Question: {self.question}? Answer: " if self.question else ""
        return lead + self.passage, lead + self.reference


class AnswerMatchEvaluator(EntailmentEvaluator):
    """Passes when local models find that the prediction gives the same answer as a reference.

    Two small models vote, as they make different mistakes: one for entailment, and a reader that is
    asked yes or no. In a long answer they read around the sentence nearest to the reference, which
    the result names as `focus`. The result also has the `probability` of a match and the
    `confidence` in the verdict. It was fitted for the default models, on factual English answers.

    It needs the `local` extra, and loads the models on first use. The feedback key is
    `answer_match`.

    Args:
        model_id: An entailment (NLI) model: its Hugging Face name, its folder, or a loaded model.
        reader_id: An instruction-tuned encoder-decoder model, by name or folder.
        tokenizer: A tokenizer, or its name or folder. By default, the model's own.
        device: A torch device. By default, a GPU if there is one. A loaded model is not moved.
        precision: "exact" (the default), or "fast" to compute in bfloat16 where the hardware has
            it, at a small error.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> row = {"input": "Who wrote Emma?", "prediction": "Austen", "reference": "Jane Austen"}
        >>> evaluator = AnswerMatchEvaluator()
        >>> evaluator.invoke(row)["score"]  # doctest: +SKIP
        True
    """

    evaluation_name = "answer_match"
    requires_reference = True
    other_languages = "Use a judge, such as RubricEvaluator('correctness')."

    def __init__(
        self,
        model_id: ModelSource = DEFAULT_MODEL,
        reader_id: ModelSource = "google/flan-t5-base",
        **options: Unpack[ModelOptions],
    ) -> None:
        super().__init__(model_id, **options)
        self.reader = LocalModel(
            reader_id,
            "AutoModelForSeq2SeqLM",
            device=options.get("device"),
            precision=options.get("precision", "exact"),
        )

    def _evaluate_batch(self, cases: list[Case]) -> list[dict[str, Any] | EvaluationError]:
        early_results = [
            _result_without_models(case)
            or self._unreadable(f"{question_of(case)}\n{case.prediction}")
            for case in cases
        ]
        open_cases = [case for case, result in zip(cases, early_results, strict=True) if not result]
        # Without an open case, no model is loaded.
        measured = iter(self.signals(open_cases) if open_cases else [])
        return [result or _result_of_models(*next(measured)) for result in early_results]

    def signals(self, cases: list[Case]) -> list[tuple[Signals, str]]:
        """Run both models on some cases, without turning their log odds into a verdict.

        Args:
            cases: The cases, each with a prediction and a reference.

        Returns:
            For each case, each model's best log odds over the references, and the `focus`.
        """
        rows = [_pairs(case) for case in cases]
        pairs = list(dict.fromkeys(pair for row in rows for pair in row))
        inferred = self._infer([pair.statements for pair in pairs])
        approved = dict(zip(pairs, self._approval(pairs), strict=True))
        measured = []
        for row in rows:
            entailed = max(inferred[pair.statements].not_contradicted for pair in row)
            most_approved = max(row, key=lambda pair: approved[pair])
            measured.append((Signals(entailed, approved[most_approved]), most_approved.focus))
        return measured

    def _approval(self, pairs: list[_Pair]) -> list[float]:
        """For each pair, the log odds that the reader's first word is "yes" and not "no"."""
        loaded = self.reader.load()
        yes, no = loaded.encode(["yes", "no"], add_special_tokens=False)
        yes_token = yes["input_ids"][0]
        no_token = no["input_ids"][0]
        prompts = [
            _READER_PROMPT.format(
                question=pair.question, reference=pair.reference, answer=pair.focus
            )
            for pair in pairs
        ]

        def forward(inputs: dict[str, Any], batch: list[int]) -> list[float]:
            start_token = loaded.model.config.decoder_start_token_id
            start = inputs["input_ids"].new_full((len(batch), 1), start_token)
            logits = loaded.model(**inputs, decoder_input_ids=start, use_cache=False).logits
            log_odds = logits[:, 0, yes_token].float() - logits[:, 0, no_token].float()
            return list(log_odds.tolist())

        return loaded.run(loaded.encode(prompts), forward)


def _pairs(case: Case) -> list[_Pair]:
    """One pair for each reference that is not blank."""
    question = question_of(case).rstrip("?")
    answer = case.prediction.strip()
    is_short = len(answer.split()) <= _SHORT_WORDS and len(answer) <= _PASSAGE_CHARS
    parts = [answer] if is_short else sentences(answer)
    return [_pair(question, reference, parts) for reference in case.references if reference.strip()]


def _pair(question: str, reference: str, parts: list[str]) -> _Pair:
    """Focus on the part with most of the reference's words, or on a tie the question's."""
    reference_shares = _word_shares(reference, parts)
    question_shares = _word_shares(question, parts)
    best = max(
        range(len(parts)), key=lambda index: (reference_shares[index], question_shares[index])
    )
    passage = _passage_around(parts, best)
    focus = parts[best] if reference_shares[best] > 0 else passage
    return _Pair(question, reference, focus, passage)


def _word_shares(text: str, parts: list[str]) -> list[float]:
    """For each part, the share of the text's words that it has."""
    wanted = [word for word in fitted_words(text) if word not in _FILLERS]
    if not wanted:
        return [0.0] * len(parts)
    shares = []
    for part in parts:
        present = set(fitted_words(part))
        shares.append(fmean(word in present for word in wanted))
    return shares


def _passage_around(parts: list[str], centre: int) -> str:
    """One part, with as many of its nearest neighbours as fit."""
    nearest_first = sorted(range(len(parts)), key=lambda index: abs(index - centre))
    kept = [centre]
    size = len(parts[centre])
    for index in nearest_first[1:]:
        size += len(parts[index])
        if size > _PASSAGE_CHARS:
            break
        kept.append(index)
    return " ".join(parts[index] for index in sorted(kept))


def _result_of_models(signals: Signals, focus: str) -> dict[str, Any]:
    log_odds = INTERCEPT + sum(
        weight * signal for weight, signal in zip(WEIGHTS, signals, strict=True)
    )
    return {**_result(sigmoid(log_odds), f"Read {excerpt(focus, 200)}."), "focus": focus}


def _result_without_models(case: Case) -> dict[str, Any] | EvaluationError | None:
    """The result where no model is needed."""
    if not any(reference.strip() for reference in case.references):
        return EvaluationError(ErrorKind.MISSING_FIELD, "The reference is blank.")
    references = [fold(reference).strip(" .\n") for reference in case.references]
    if fold(case.prediction).strip(" .\n") in references:
        return _result(_CERTAIN, "It equals a reference.")
    if not any(map(str.isalnum, case.prediction)):
        return _result(1 - _CERTAIN, "It holds no answer.")
    return None


def _result(probability: float, reasoning: str) -> dict[str, Any]:
    return {
        "score": probability >= 0.5,
        "reasoning": f"{reasoning} The chance of a match is {probability:.2f}.",
        "probability": probability,
        "confidence": max(probability, 1 - probability),
    }
