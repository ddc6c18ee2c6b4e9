"""Bringing a judge closer to people's labels, with a test of whether that worked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, zip_longest
from typing import Any

import numpy as np

from langchain_customeval._support.records import listed
from langchain_customeval._support.secrets import redact
from langchain_customeval.analysis.asking import Asking, Predictions
from langchain_customeval.core.evaluator import DEFAULT_CONCURRENCY
from langchain_customeval.core.metric import Bounds
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import Score
from langchain_customeval.core.wording import argument
from langchain_customeval.evaluators.judges.base import JudgeEvaluator, object_schema
from langchain_customeval.evaluators.judges.guidance import Guidance
from langchain_customeval.evaluators.judges.judge import Question
from langchain_customeval.evaluators.judges.parsing.scale import Labels, Range, Scale, unreadable
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, instructions
from langchain_customeval.evaluators.judges.saved import save_judge
from langchain_customeval.failures import InputError
from langchain_customeval.labels.gathering import (
    LabelSource,
    as_label_list,
    label_column,
    labels_of,
    question_digest,
)
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.messages.text import to_json
from langchain_customeval.messages.usage import Usage
from langchain_customeval.reports import judge_tables, pages
from langchain_customeval.reports.formats import counted, one_line
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.grid import numbered
from langchain_customeval.results.label_values import is_a_word, read_label
from langchain_customeval.results.sampling import in_drawn_order
from langchain_customeval.runner.run import load_data
from langchain_customeval.stats.gates import SIGNIFICANT
from langchain_customeval.stats.intervals import Floats, group_totals, mean_interval
from langchain_customeval.stats.paired import drop_p_value
from langchain_customeval.stats.scale import SLACK
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder


def as_scores(
    labels: Sequence[Any],
    scale: Scale,
    higher_is_better: bool | None,
    label_scale: tuple[float, float] | None,
) -> list[float]:
    """Each label from 0 to 1, as the judge's own scores are. A yes is 1 whatever the scale."""
    worth = {}
    if isinstance(scale, Labels) and label_scale is None:
        worth = {name.strip().lower(): value for name, value in scale.worth.items()}
    names = [str(label).strip().lower().removesuffix(".0") for label in labels]
    if all(name in worth for name in names):
        return [worth[name] for name in names]
    numbers = []
    for label in labels:
        if not isinstance(number := read_label(label, higher_is_better), float):
            raise InputError(f"The label {label!r} is not a number, a yes, a no, a pass or a fail.")
        numbers.append(number)
    is_graded = label_scale not in (None, (0, 1)) or max(numbers) > 1
    if is_graded and (word := next(filter(is_a_word, labels), None)):
        raise InputError(
            f"The label {word!r} is not a grade, as others are. Use one scale for all."
        )
    label_range = Range(*label_scale) if label_scale else _likely_range(numbers, scale)
    for number in numbers:
        if not label_range.low <= number <= label_range.high:
            raise InputError(f"The label {number:g} is not {label_range.wording}.")
    return [label_range.to_unit(number) for number in numbers]


def _likely_range(numbers: Sequence[float], scale: Scale) -> Range:
    low, high = min(numbers), max(numbers)
    if low >= 0 and high <= 1:
        return Range(0, 1)
    # Labels that all lie in the lower half of the judge's scale are more likely on a smaller one.
    if isinstance(scale, Range) and low >= scale.low and 0.5 < scale.to_unit(high) <= 1:
        return scale
    raise InputError(
        f"The labels go from {low:g} to {high:g}, and the judge gives {scale.wording}, so they "
        f"may be on another scale. Give its lowest and highest with {argument('label_scale')}."
    )


def as_verdict(score: float, scale: Scale) -> float | str:
    """What the judge would have to answer for a score from 0 to 1."""
    if isinstance(scale, Labels):
        return min(scale.worth, key=lambda name: abs(scale.to_unit(name) - score))
    number = round(scale.low + score * (scale.high - scale.low), 2)
    return int(number) if float(number).is_integer() else number


@dataclass(frozen=True)
class Alignment:
    """A judge's agreement with the held-out labels, before and after it learnt from the others.

    Attributes:
        key: The metric that was aligned.
        judge: The aligned judge if it `improved`, and otherwise the original.
        improved: Whether the gain is significant, and the scores still rise with the labels.
        before: The original judge's agreement. With pass/fail labels, the share of rows on which
            it agrees. With grades, 1 minus its mean distance from them, on a scale from 0 to 1.
        after: The aligned judge's agreement.
        gain: `after` minus `before`.
        intervals: The 95% interval of `before`, `after` and `gain`.
        p_value: Of the gain, by a one-sided paired test.
        built_from: How many rows it learnt from.
        held_out: How many rows it was tested on.
        guidance: The guidelines and examples that were tried.
        usage: The requests, tokens and cost.
        notes: What was left out or not tried, and why.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import RubricEvaluator, align
        >>> judge = RubricEvaluator({"tone": "Is it polite?"}, FakeListChatModel(responses=["5"]))
        >>> rows = [{"input": f"q{n}", "output": "Gladly.", "label": "pass"} for n in range(20)]
        >>> result = align(judge, rows)
        >>> result.built_from, result.held_out
        (10, 10)
    """

    key: str
    judge: JudgeEvaluator
    improved: bool
    before: float
    after: float
    gain: float
    intervals: dict[str, tuple[float | None, float | None]]
    p_value: float
    built_from: int
    held_out: int
    guidance: Guidance = field(repr=False)
    usage: Usage
    notes: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `judge` as JSON, for `load_judge` or a suite. It holds the examples' texts."""
        save_judge(self.judge, path)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON, without the judge."""
        as_json = {"guidance": self.guidance.model_dump(), "usage": vars(self.usage)}
        return {name: value for name, value in vars(self).items() if name != "judge"} | as_json

    def __str__(self) -> str:
        return judge_tables.alignment(self.to_dict()).text()

    def _repr_html_(self) -> str:
        return pages.fragment([judge_tables.alignment(self.to_dict())])


FEWEST_QUESTIONS = 20
_MOST_BUILT_FROM = 200
_MOST_GUIDELINES = 5
_DISAGREEMENTS_SHOWN = 20
_EXAMPLE_CHARS = 1500
_CLOSE = 0.125  # half a step on a scale from 1 to 5


@dataclass(frozen=True)
class _Labelled:
    """`label` is from 0 to 1. Rows with the same `question` are never in both parts."""

    row: Row
    label: float
    question: str


def align(
    judge: JudgeEvaluator,
    labelled: Predictions,
    *,
    labels: LabelSource = None,
    key: str | None = None,
    label_scale: tuple[float, float] | None = None,
    held_out: float = 0.5,
    max_examples: int = 8,
    seed: int = 0,
    store: Folder = DEFAULT_FOLDER,
    cache: bool | ReplyCache = True,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
) -> Alignment:
    """Give a judge examples and guidelines from some labels, and test it on the others.

    The training set has at most 200 inputs, and rows with the same input stay together. Its
    disagreements become few-shot examples, and the judge's own model writes up to five guidelines
    from them. Both judges then grade the held-out rows, where one that only the aligned judge
    leaves unscored is a disagreement. The gain must have p < 0.05 in a one-sided sign-flip test.

    Args:
        judge: One of this package's judges that grades on a scale, such as `RubricEvaluator`.
            Not a pairwise judge, or the faithfulness of `RagEvaluator`.
        labelled: An experiment, or anything with predictions that `load_dataset` takes.
        labels: As in `calibrate`. By default the stored ones, or a column named `label`.
        key: The criterion that the labels are about, where the judge has several.
        label_scale: The lowest and highest label, where they are not on the judge's scale. Also
            give it if they all lie in the lower half of that scale.
        held_out: The share of the examples to keep for the test.
        max_examples: The most disagreements to add to the prompt as examples.
        seed: The seed of the split. Trying several until one passes voids the test.
        store: The folder for cached replies.
        cache: False asks the model again. A cache object replaces the store's.
        concurrency: How many requests are in flight.
        max_cost: Stop before the requests would cost more US dollars than this.

    Returns:
        An `Alignment`, whose `judge` is the aligned one only if it improved.

    Raises:
        InputError: If the judge has no scale, fewer than 20 inputs are labelled, or the labels'
            scale is unclear.
        EvaluationError: If a bad key, a spent quota or `max_cost` stops the requests.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_customeval import RubricEvaluator, align
        >>> judge = RubricEvaluator({"tone": "Is it polite?"}, FakeListChatModel(responses=["5"]))
        >>> rows = [{"input": f"q{n}", "output": "Gladly.", "label": "pass"} for n in range(20)]
        >>> result = align(judge, rows)
        >>> result.before, result.improved
        (1.0, False)
    """
    if not isinstance(judge, JudgeEvaluator) or judge.scale is None:
        raise InputError("align takes a judge that grades on a scale, such as RubricEvaluator.")
    if not 0 < held_out < 1 or max_examples < 0:
        raise InputError("held_out must be between 0 and 1, and max_examples 0 or more.")
    if key is not None and key not in judge.feedback_keys:
        raise InputError(f"The judge has no key {key!r}, only {listed(judge.feedback_keys)}.")
    if key is None and len(judge.metrics) > 1:
        raise InputError(
            f"Say which metric to align with {argument('key')}: {listed(judge.feedback_keys)}."
        )
    key = key or judge.feedback_keys[0]
    rows, given, label_scale = _labelled_rows(labelled, labels, key, label_scale)
    scores = as_scores(given, judge.scale, judge.metric(key).higher_is_better, label_scale)
    all_rows = [
        _Labelled(row, score, question_digest(row)) for row, score in zip(rows, scores, strict=True)
    ]
    training, test_rows = _split(all_rows, judge.guidance, held_out, seed)
    asking = Asking(store=store, cache=cache, concurrency=concurrency, max_cost=max_cost)
    aligner = _Aligner(judge, judge.scale, key, asking, is_pass_or_fail=set(scores) <= {0, 1})
    return aligner.test(aligner.learn(training, max_examples), training, test_rows)


def _labelled_rows(
    source: Predictions, labels: LabelSource, key: str, label_scale: Bounds | None
) -> tuple[list[Row], list[Any], Bounds | None]:
    """The rows that have a label, their labels as they were typed, and the ends of their scale."""
    data = load_data(source)
    if isinstance(data, Experiment):
        rows = list(data.rows())
        gathered = labels_of(data, key, labels, label_scale)
        values = gathered.values
        if gathered.stored and gathered.stored.by_row and gathered.scale:
            has_ends = np.isfinite(gathered.scale.bounds).all()
            label_scale = gathered.scale.bounds if has_ends else label_scale
    elif not data.columns.prediction:
        raise InputError(f"The data has no predictions for the labels ({data.columns}).")
    else:
        rows = list(data.rows(1, with_outputs=True))
        if isinstance(labels, str | None):
            column = label_column(data.metadata_names(), labels)
            values = [row.metadata.get(column) for row in rows]
        else:
            values = as_label_list(labels)
    if len(values) != len(rows):
        raise InputError(f"There are {len(rows)} rows and {len(values)} labels.")
    has_label = [read_label(value) is not None for value in values]
    if not any(has_label):
        raise InputError(f"No row has a label for {key}.")
    return list(compress(rows, has_label)), list(compress(values, has_label)), label_scale


def _split(
    rows: list[_Labelled], earlier: Guidance, held_out: float, seed: int
) -> tuple[list[_Labelled], list[_Labelled]]:
    """The training and the held-out rows. What an earlier alignment learnt from is not held out."""
    questions = in_drawn_order({item.question for item in rows} - set(earlier.built_from), seed)
    if len(questions) < FEWEST_QUESTIONS:
        raise InputError(
            f"There are labels for {counted(len(questions), 'example')} that the judge has not "
            f"learnt from. Aligning needs {FEWEST_QUESTIONS}, and 100 or more is better."
        )
    wanted = round((1 - held_out) * len(questions))
    training_count = max(1, min(wanted, len(questions) - 1, _MOST_BUILT_FROM))
    tested = set(questions[training_count:])
    training = [item for item in rows if item.question not in tested]
    return training, [item for item in rows if item.question in tested]


class _Aligner:
    def __init__(
        self,
        judge: JudgeEvaluator,
        scale: Scale,
        key: str,
        asking: Asking,
        *,
        is_pass_or_fail: bool,
    ) -> None:
        self._judge = judge
        self._scale = scale
        self._key = key
        self._criterion = judge.criterion_of(key)
        self._asking = asking
        self._is_pass_or_fail = is_pass_or_fail
        self._notes: list[str] = []

    def _grade(self, judge: JudgeEvaluator, rows: Sequence[_Labelled]) -> list[Score]:
        graded = self._asking.grade(judge, [item.row.case() for item in rows])
        return [scores[self._key] for scores in graded]

    def _agreement(self, score: Score, label: float) -> float:
        """No score is no agreement."""
        if score.score is None:
            return 0.0
        if self._is_pass_or_fail:
            return float((score.score >= 0.5) == label)
        return 1 - abs(score.score - label)

    def _disagreements(self, rows: list[_Labelled]) -> list[tuple[_Labelled, Score]]:
        """The largest first, alternately too high and too low, so that no bias is taught."""
        by_error: list[tuple[float, _Labelled, Score]] = []
        for item, score in zip(rows, self._grade(self._judge, rows), strict=True):
            # A score that took no request is none that a prompt could change.
            if score.score is None or not score.calls:
                continue
            if self._agreement(score, item.label) < 1 - _CLOSE:
                by_error.append((score.score - item.label, item, score))
        by_error.sort(key=lambda entry: -abs(entry[0]))
        too_high = [(item, score) for error, item, score in by_error if error > 0]
        too_low = [(item, score) for error, item, score in by_error if error <= 0]
        return [pair for turn in zip_longest(too_high, too_low) for pair in turn if pair]

    def _example(self, item: _Labelled) -> dict[str, Any]:
        texts = self._judge.sections(item.row.case()).items()
        example: dict[str, Any] = {
            "response" if name == "prediction" else name: _shortened(text)
            for name, text in texts
            if text is not None
        }
        verdict = as_verdict(item.label, self._scale)
        has_one_criterion = len(self._judge.metrics) == 1
        return example | {
            "score": verdict if has_one_criterion else {self._criterion.name: verdict}
        }

    def learn(self, rows: list[_Labelled], max_examples: int) -> Guidance:
        disagreements = self._disagreements(rows)
        earlier = self._judge.guidance
        if not disagreements:
            self._notes.append(
                "It agrees on every row that it could learn from, so nothing was tried."
            )
            return earlier
        examples = [self._example(item) for item, _ in disagreements[:max_examples]]
        guidelines = self._guidelines(disagreements[:_DISAGREEMENTS_SHOWN])
        return Guidance(
            guidelines=list(dict.fromkeys([*earlier.guidelines, *guidelines])),
            examples=[*earlier.examples, *(new for new in examples if new not in earlier.examples)],
            built_from=sorted({*earlier.built_from, *(item.question for item in rows)}),
        )

    def _guidelines(self, disagreements: list[tuple[_Labelled, Score]]) -> list[str]:
        lines = []
        for item, score in disagreements:
            fields = self._example(item)
            fields["people"] = fields.pop("score")
            fields["judge"] = as_verdict(score.score or 0, self._scale)
            lines.append(to_json(fields | {"judge_reasoning": _shortened(score.reasoning or "")}))
        criterion = self._criterion
        texts = {
            "criterion": f"{criterion.name}: {criterion.description}",
            "scale": self._scale.wording,
            "rows": "\n".join(lines),
        }
        prompt = JudgePrompt(
            instructions=instructions("write_guidelines", most=str(_MOST_GUIDELINES))
        )
        schema = object_schema(guidelines={"type": "array", "items": {"type": "string"}})
        question = Question(prompt, schema, 200)
        judge = self._judge.with_guidance(Guidance()).judge
        answer = self._asking.ask_once(judge, question, texts, _read_guidelines)
        if answer.failure:
            self._notes.append(f"There are no guidelines. {answer.failure.message}")
        prefix = "" if len(self._judge.metrics) == 1 else f"For {criterion.name}: "
        return [prefix + line for line in answer.value or ()]

    def test(
        self, guidance: Guidance, training: list[_Labelled], held_out: list[_Labelled]
    ) -> Alignment:
        rows, old_scores = self._scored_by_original(held_out)
        aligned = self._judge.with_guidance(guidance)
        is_unchanged = guidance is self._judge.guidance
        new_scores = old_scores if is_unchanged else self._grade(aligned, rows)
        before = self._agreements(old_scores, rows)
        after = self._agreements(new_scores, rows)

        questions = numbered((item.question for item in rows), {})
        p_value = drop_p_value(group_totals(before - after, questions))
        improved = p_value < SIGNIFICANT and _rise_with_labels(new_scores, rows)
        if p_value < SIGNIFICANT and not improved:
            self._notes.append("Its scores no longer rise with the labels, so that is no gain.")
        intervals = {
            "before": mean_interval(before, (0, 1), questions),
            "after": mean_interval(after, (0, 1), questions),
            "gain": mean_interval(after - before, (-1, 1), questions),
        }
        return Alignment(
            key=self._key,
            judge=aligned if improved else self._judge,
            improved=improved,
            before=intervals["before"].mean,
            after=intervals["after"].mean,
            gain=intervals["gain"].mean,
            intervals={name: (low, high) for name, (_, low, high) in intervals.items()},
            p_value=p_value,
            built_from=len(training),
            held_out=len(rows),
            guidance=guidance,
            usage=self._asking.usage,
            notes=self._notes,
        )

    def _scored_by_original(self, rows: list[_Labelled]) -> tuple[list[_Labelled], list[Score]]:
        """A row that the original left unscored, perhaps by chance, must not count as a gain."""
        scores = self._grade(self._judge, rows)
        is_scored = [score.score is not None for score in scores]
        if not any(is_scored):
            raise InputError(
                "The judge scored none of the held-out rows, so nothing can be tested."
            )
        if left_out := is_scored.count(False):
            self._notes.append(f"Held-out rows that it gave no score ({left_out:,}) are left out.")
        return list(compress(rows, is_scored)), list(compress(scores, is_scored))

    def _agreements(self, scores: Sequence[Score], rows: Sequence[_Labelled]) -> Floats:
        pairs = zip(scores, rows, strict=True)
        return np.array([self._agreement(score, item.label) for score, item in pairs])


def _rise_with_labels(scores: Sequence[Score], rows: Sequence[_Labelled]) -> bool:
    """Always giving the commonest label can raise the agreement, and makes a useless judge."""
    pairs = [
        (score.score, item.label)
        for score, item in zip(scores, rows, strict=True)
        if score.score is not None
    ]
    if len({label for _, label in pairs}) < 2:
        return True
    return bool(np.cov(np.array(pairs).T)[0, 1] > SLACK)


def _shortened(text: str) -> str:
    """Without secrets, as an example is saved, and is sent with every later request."""
    text = redact(text)
    half = _EXAMPLE_CHARS // 2
    return text if len(text) <= _EXAMPLE_CHARS else f"{text[:half]} […] {text[-half:]}"


def _read_guidelines(fields: dict[str, Any]) -> list[str]:
    given = fields.get("guidelines")
    if not isinstance(given, list) or not all(isinstance(line, str) for line in given):
        raise unreadable("has no list of guidelines")
    return [one_line(line, 300) for line in given if line.strip()][:_MOST_GUIDELINES]
