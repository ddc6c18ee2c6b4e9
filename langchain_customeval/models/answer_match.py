"""Whether an answer means the same as a reference, given the question."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from langchain_customeval.core.case import Case
from langchain_customeval.core.failure import ErrorKind, EvaluationError
from langchain_customeval.core.normalize import fold
from langchain_customeval.models.entailment import EntailmentEvaluator, sigmoid
from langchain_customeval.models.sentences import sentences, tokens

_SHORT_WORDS = 25
_MOST_CANDIDATES = 8
_SURROUNDING_CHARS = 900
_QUESTION_CHARS = 400


class Signals(NamedTuple):
    """Log odds that the answer implies the reference, and the reverse; and shared words."""

    forward: float
    backward: float
    recall: float


# A logistic fit on the even-numbered questions of NQ301. See benchmarks/quality.py.
INTERCEPT, WEIGHTS = 0.24, Signals(0.088, 0.169, 0.94)
_CERTAIN = 0.99


def _words(text: str) -> list[str]:
    return [word for word in tokens(text) if word not in ("a", "an", "the")] or tokens(text)


def _recall(answer: str, reference: str) -> float:
    present = set(_words(answer))
    return fmean([word in present for word in _words(reference)] or [0])


@dataclass
class _Pair:
    """An answer against one reference. `focus` is the part of the answer that gives it."""

    question: str
    parts: list[str]
    reference: str
    focus: int = 0

    def stated(self, answer: str) -> str:
        return f"Question: {self.question}? Answer: {answer}" if self.question else answer

    def asking(self, answer: str) -> tuple[str, str]:
        return self.stated(answer), self.stated(self.reference)

    def candidates(self) -> list[int]:
        recalls = [_recall(part, self.reference) for part in self.parts]
        best = max(recalls)
        return [at for at, recall in enumerate(recalls) if recall == best][:_MOST_CANDIDATES]

    def surroundings(self) -> str:
        """The focus with its neighbours, which may take it back."""
        nearest = sorted(range(len(self.parts)), key=lambda at: abs(at - self.focus))
        kept: list[int] = []
        size = 0
        for at in nearest:
            size += len(self.parts[at])
            if kept and size > _SURROUNDING_CHARS:
                break
            kept.append(at)
        return " ".join(self.parts[at] for at in sorted(kept))


class AnswerMatchEvaluator(EntailmentEvaluator):
    """True when the prediction gives the same answer as any reference.

    An entailment model reads the two both ways round. In a long answer it reads the sentence
    that gives the answer, which the result names as `focus`, with its neighbours. The result has
    the `probability` of a match, and the `confidence` in the verdict. It was fitted for the
    default model on short factual answers in English.
    """

    evaluation_name = "answer_match"
    requires_reference = True

    def _evaluate_batch(self, cases: list[Case]) -> list[Any]:
        asked = [case for case in cases if _settled(case) is None]
        measured = iter(self.signals(asked) if asked else ())
        results: list[Any] = []
        for case in cases:
            if (settled := _settled(case)) is not None:
                results.append(settled)
                continue
            signals, focus = next(measured)
            odds = INTERCEPT + sum(w * s for w, s in zip(WEIGHTS, signals, strict=True))
            results.append(_result(sigmoid(odds), f"Read {focus!r:.200}.") | {"focus": focus})
        return results

    def signals(self, cases: list[Case]) -> list[tuple[Signals, str]]:
        """For each case, each signal at its best over the references, and the focus."""
        rows = [_pairs(case) for case in cases]
        pairs = [pair for row in rows for pair in row]
        choices = [(pair, pair.candidates()) for pair in pairs]
        # Of sentences with an equal claim to be the answer, small talk takes the least stance.
        stances = self._infer(
            [p.asking(p.parts[at]) for p, ats in choices if len(ats) > 1 for at in ats]
        )
        for pair, candidates in choices:
            pair.focus = candidates[0]
            if len(candidates) > 1:
                strength = [
                    abs(stances[pair.asking(pair.parts[at])].not_contradicted) for at in candidates
                ]
                pair.focus = candidates[strength.index(max(strength))]
        asked = {
            id(p): (p.asking(p.surroundings()), p.asking(p.parts[p.focus])[::-1]) for p in pairs
        }
        inferred = self._infer([one for both in asked.values() for one in both])

        def measure(pair: _Pair) -> Signals:
            forward, backward = (inferred[one].not_contradicted for one in asked[id(pair)])
            return Signals(forward, backward, _recall(pair.parts[pair.focus], pair.reference))

        results = []
        for row in rows:
            each = list(map(measure, row))
            best = row[each.index(max(each))]
            results.append((Signals(*map(max, zip(*each, strict=True))), best.parts[best.focus]))
        return results


def _pairs(case: Case) -> list[_Pair]:
    try:
        question = (case.input or "").strip().rstrip("?")
    except EvaluationError:
        if case.keys.input:
            raise
        question = ""
    answer = case.prediction.strip()
    short = len(answer.split()) <= _SHORT_WORDS and len(answer) <= _SURROUNDING_CHARS
    parts = [answer] if short else sentences(answer)
    # A prompt that is longer than this ends in its question.
    return [_Pair(question[-_QUESTION_CHARS:], parts, r) for r in case.references if r.strip()]


def _settled(case: Case) -> Any:
    """The result where no model is needed."""
    if not any(reference.strip() for reference in case.references):
        return EvaluationError(ErrorKind.MISSING_FIELD, "The reference is blank.")
    if fold(case.prediction).strip(" .\n") in (fold(r).strip(" .\n") for r in case.references):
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
