"""Whether each claim of a prediction is supported by the context."""

from statistics import fmean
from typing import Any, NamedTuple

from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.language import for_readable
from langchain_customeval.evaluators.local.claims import Claim, claims
from langchain_customeval.evaluators.local.entailment import (
    EntailmentEvaluator,
    Inference,
    question_of,
    sigmoid,
)
from langchain_customeval.evaluators.local.index import SentenceIndex
from langchain_customeval.evaluators.local.questions import OpenQuestions
from langchain_customeval.evaluators.local.records import statements
from langchain_customeval.evaluators.local.words import (
    REPORTING,
    SMALL_TALK,
    content_words,
    new_words,
)
from langchain_customeval.failures import EvaluationError
from langchain_customeval.text.words import fitted_words

_REWORDED = 0.7
"""A claim with a lower share of copied word pairs counts as reworded."""
_SURE_ODDS = 7.0
"""The log odds of a claim that the model need not read: a copy, or one without evidence."""
_SUPPORTED = 0.5
_FEWEST_COPIED_WORDS = 4
_MOST_ADDED_WORDS = 4
_CONJUNCTIONS = ("and", "or")


class Signals(NamedTuple):
    """What is known of a claim.

    Attributes:
        entailed: The model's log odds of entailment against all else.
        not_contradicted: Its log odds of entailment against contradiction.
        word_pairs: The share of its word pairs that the context has.
        new_words: The share of its words that the context lacks.
        new_number: 1 where it has a number, or a name from code, that the context lacks.
    """

    entailed: float
    not_contradicted: float
    word_pairs: float
    new_words: float
    new_number: float


# Chosen on the even-numbered sources of RAGTruth and rows of QAGS. See docs/benchmarks.md.
_INTERCEPT = 1.0
_WEIGHTS = Signals(
    entailed=0.2, not_contradicted=0.2, word_pairs=2.0, new_words=-3.0, new_number=-2.0
)
_CONTRADICTED = -5.0


class Check(NamedTuple):
    """A claim, and what speaks for it.

    Attributes:
        premise: The text that the model reads the claim against.
        signals: Until the model has read the claim, its log odds here are `_SURE_ODDS`.
        is_copied: Whether the claim is a sentence of the context, word for word.
        is_extended_copy: Whether it is such a sentence with an added item that the context lacks.
    """

    claim: Claim
    premise: str
    evidence: list[str]
    signals: Signals
    is_copied: bool
    is_extended_copy: bool


class GroundednessEvaluator(EntailmentEvaluator):
    """Scores how well the context supports the prediction's claims, from 0 to 1, on a local model.

    Greetings, topic headings, citations, offers of help and saying that the context has no answer
    are not claims, and it does not apply to a prediction without any. An NLI model reads each
    claim against the few context sentences that cover its words, wherever they stand, so a context
    of any length is searched whole. The result lists the `unsupported` claims, and under
    `sentences` each one's support and evidence. The default model reads English.

    It needs the `local` extra, and loads the model on first use. The feedback key is
    `groundedness`.

    A heading, a question or a list's introduction is a claim only if it adds something, such as a
    number or a name that the context lacks. A list item or an answer of up to four words is read
    with its introduction or the question. A copied sentence with one short item added is supported
    only if the model finds it entailed. A yes-or-no question in the context is no evidence, unless
    the next sentence says yes. JSON records and Markdown tables are read field by field, and a
    claim that names a record is checked against that one.

    Args:
        model_id: An entailment (NLI) model: its Hugging Face name, its folder, or a loaded model.
        tokenizer: A tokenizer, or its name or folder. By default, the model's own.
        device: A torch device. By default, a GPU if there is one. A loaded model is not moved.
        precision: "exact" (the default), or "fast" to compute in bfloat16 where the hardware has
            it, at a small error.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> row = {"prediction": "The shop opens at 7.", "context": ["The shop opens at 9."]}
        >>> evaluator = GroundednessEvaluator()
        >>> evaluator.invoke(row)["unsupported"]  # doctest: +SKIP
        ['The shop opens at 7.']
    """

    evaluation_name = "groundedness"
    requires_context = True
    version = 2

    def _evaluate_batch(self, cases: list[Case]) -> list[dict[str, Any] | EvaluationError]:
        errors = [
            self._unreadable(case._strings(), "\n".join(case.context or [])) for case in cases
        ]
        return for_readable(cases, errors, self._grade_readable)

    def _grade_readable(self, cases: list[Case]) -> list[dict[str, Any]]:
        rows = [self._prepare_checks(case) for case in cases]
        pairs = [
            (check.premise, check.claim.statement)
            for row in rows
            for check in row
            if _needs_model(check)
        ]
        inferred = self._infer(pairs)
        return [_result([_with_inference(check, inferred) for check in row]) for row in rows]

    def _prepare_checks(self, case: Case) -> list[Check]:
        """Each claim of a case, with its evidence and the signals that need no model."""
        question = question_of(case)
        context = [statement for text in case.context or [] for statement in statements(text)]
        index = SentenceIndex(context, question)
        known = _known_words(index, question)
        open_questions = OpenQuestions(context)
        checks = []
        for claim in claims(case._strings(), question, known):
            if echoed := open_questions.echoed_by(claim.statement):
                # Neither the questions nor their words may count for this claim.
                rest = [
                    statement
                    for position, statement in enumerate(context)
                    if position not in echoed
                ]
                rest_index = SentenceIndex(rest, question)
                checks.append(self._check(claim, rest_index, _known_words(rest_index, question)))
            else:
                checks.append(self._check(claim, index, known))
        return checks

    def _check(self, claim: Claim, index: SentenceIndex, known: frozenset[str]) -> Check:
        covering = index.covering(claim.statement)
        word_pairs = index.share_copied(claim.text)
        # A reworded claim may name who "he" and "it" are, which the opening sentence tells.
        opening = index.opening(claim.statement) if word_pairs < _REWORDED else []
        premise = self._premise(index, covering + opening, claim)
        evidence = [index.sentences[position] for position in sorted(covering)]
        is_copied = claim.statement.strip(" .") in [sentence.strip(" .") for sentence in evidence]
        log_odds = _SURE_ODDS if is_copied else -_SURE_ODDS
        new = new_words(claim.text, known)
        signals = Signals(
            entailed=log_odds,
            not_contradicted=log_odds,
            word_pairs=word_pairs,
            new_words=len(new) / max(len(content_words(claim.text)), 1),
            new_number=any(word[0].isdigit() or "_" in word for word in new),
        )
        is_extended_copy = bool(new) and any(
            _extends(claim.text, sentence) for sentence in evidence
        )
        return Check(claim, premise, evidence, signals, is_copied, is_extended_copy)

    def _premise(self, index: SentenceIndex, positions: list[int], claim: Claim) -> str:
        """The sentences in the context's order, less the last chosen where they do not fit."""
        premise = ""
        for count in range(len(positions), 0, -1):
            kept = sorted(set(positions[:count]))
            premise = " ".join(index.sentences[position] for position in kept)
            if count == 1 or self._fits(premise, claim.statement):
                break
        return premise


def _known_words(index: SentenceIndex, question: str) -> frozenset[str]:
    """The stems that bring nothing new into a claim."""
    return index.stems.union(SMALL_TALK, REPORTING, content_words(question))


def _extends(claim: str, sentence: str) -> bool:
    """Whether the claim is the whole sentence with one more item, such as "and cyclists".

    Other additions are left to the weights, as people accept most of them.
    """
    claimed = fitted_words(claim)
    copied = fitted_words(sentence)
    added = len(claimed) - len(copied)
    if not 2 <= added <= _MOST_ADDED_WORDS or len(copied) < _FEWEST_COPIED_WORDS:
        return False
    for start in range(len(copied) + 1):
        end = start + added
        is_item = claimed[start] in _CONJUNCTIONS or claimed[end - 1] in _CONJUNCTIONS
        if is_item and claimed[:start] + claimed[end:] == copied:
            return True
    return False


def _needs_model(check: Check) -> bool:
    return bool(check.premise) and not check.is_copied


def _with_inference(check: Check, inferred: dict[tuple[str, str], Inference]) -> Check:
    if not _needs_model(check):
        return check
    inference = inferred[check.premise, check.claim.statement]
    signals = check.signals._replace(
        entailed=inference.entailed, not_contradicted=inference.not_contradicted
    )
    return check._replace(signals=signals)


def _support(check: Check) -> float:
    """The probability that the context supports the claim."""
    if not check.premise:
        return 0.0
    signals = check.signals
    log_odds = _INTERCEPT + sum(
        weight * signal for weight, signal in zip(_WEIGHTS, signals, strict=True)
    )
    # Copied words do not save a claim that the evidence plainly contradicts.
    log_odds = min(log_odds, signals.not_contradicted - _CONTRADICTED)
    if check.is_extended_copy:
        # Nor do they say anything for the words that were put in, so the model must agree.
        log_odds = min(log_odds, signals.entailed)
    return sigmoid(log_odds)


def _result(checks: list[Check]) -> dict[str, Any]:
    if not checks:
        return {"value": "no claims", "reasoning": "The prediction has no claim to check."}
    supports = [_support(check) for check in checks]
    details = []
    unsupported = []
    for check, support in zip(checks, supports, strict=True):
        details.append({"text": check.claim.text, "support": support, "evidence": check.evidence})
        if support < _SUPPORTED:
            unsupported.append(check.claim.text)
    reasoning = f"{len(checks) - len(unsupported)} of {len(checks)} claims are supported."
    return {
        "score": (fmean(supports) + min(supports)) / 2,
        "reasoning": reasoning + "".join(f"\nUnsupported: {claim}" for claim in unsupported),
        "unsupported": unsupported,
        "sentences": details,
    }
