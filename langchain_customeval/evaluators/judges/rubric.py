"""Any number of criteria, graded in one request."""

import asyncio
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from langchain_customeval.core.arguments import missing_field
from langchain_customeval.core.case import Case
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.core.passages import split_passages
from langchain_customeval.core.score import Score, with_shared_calls
from langchain_customeval.evaluators.judges.base import (
    BLANK,
    JudgeEvaluator,
    JudgeOptions,
    object_schema,
    verdict_schema,
)
from langchain_customeval.evaluators.judges.criteria import (
    Criteria,
    Criterion,
    Parts,
    read_criteria,
)
from langchain_customeval.evaluators.judges.explaining import (
    probability_of,
    verdict_question,
    with_reason,
)
from langchain_customeval.evaluators.judges.judge import Question, ask_all
from langchain_customeval.evaluators.judges.material import Material
from langchain_customeval.evaluators.judges.parsing.scale import Labels, Range, Scale
from langchain_customeval.evaluators.judges.parsing.verdicts import Verdict, read_verdict
from langchain_customeval.evaluators.judges.parsing.weighting import weighted_score
from langchain_customeval.evaluators.judges.prompt import (
    JudgePrompt,
    instructions,
    template_variables,
)
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, InputError
from langchain_customeval.llm.caller import PartlyReadError
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply
from langchain_customeval.messages.text import to_json

_FIELDS = ("input", "context", "reference", "prediction")


class RubricOptions(JudgeOptions, total=False):
    """The keyword arguments of `RubricEvaluator`: those of `JudgeOptions`, and these.

    Attributes:
        scale: The lowest and highest score that the judge may give.
        labels: Verdicts to use in place of a scale.
        template: Your own prompt layout.
        examples: Graded examples for the judge to follow.
        samples: How often to ask.
        weighted: Whether to weight the scores by their probabilities.

    Example:
        >>> from langchain_customeval import ConversationEvaluator
        >>> ConversationEvaluator(**RubricOptions(samples=3)).samples
        3
    """

    scale: tuple[float, float]
    labels: Sequence[str] | Mapping[str, float] | None
    template: str | None
    examples: Sequence[Mapping[str, Any]]
    samples: int
    weighted: bool


class RubricEvaluator(JudgeEvaluator):
    """Asks a judge to grade any number of criteria, all in one request.

    Each criterion's name is a feedback key, and its score is rescaled to run from 0 to 1. The
    judge's own verdict is the result's `raw_score`. A reply without a valid verdict leaves the row
    unscored.

    Every judge takes `llm` and the options from `explain` on, which are described here.

    Args:
        criteria: Names of ready criteria, `{name: description}` or `Criterion` objects, alone or in
            a list. The ready ones are "correctness", "conciseness", "coherence", "helpfulness",
            "harmfulness", "instruction_following", "summary_quality", "context_relevance" and
            "context_recall".
        llm: The judge: a LangChain model, a function that makes one, or a name. A name is that of a
            model at OpenAI or at `OPENAI_BASE_URL`, or "provider:model". None uses the name in
            `CUSTOMEVAL_MODEL`, or else the default OpenAI model.
        scale: The lowest and highest score that the judge may give.
        labels: Verdicts to use in place of a scale: a list from lowest to highest, or
            `{label: score}`.
        template: Your own prompt layout, with `{prediction}` and any of `{input}`, `{reference}`,
            `{context}` and `{criteria}`. Other braces are left as they are.
        examples: Graded examples for the judge to follow: dicts with the texts, a `score` (or
            `{criterion: score}`) and, optionally, `reasoning`.
        samples: How often to ask. The score is the mean, and the result has its `spread`. Give a
            model object a temperature above 0.
        weighted: Whether to weight the scores by their probabilities, as G-Eval does, where the
            model gives logprobs and the scores have at least half of the probability.
        explain: "always" has the judge reason before its verdict. "never" asks for the verdict
            alone, which is faster and cheaper, and gives its `probability` where the model has
            logprobs. "failures" gives the same scores, and then asks for the reason of each that
            is on the bad half of the scale.
        timeout: Seconds for one attempt, not counting time in the queue. 120 by default.
        cache: Where replies are cached, such as `SQLiteCache()`. By default only `evaluate` caches
            them, and False turns that off.
        price: Dollars per million input and output tokens, for a model whose price is not listed.
        requests_per_second: A known rate limit. Without it, the rate adapts to 429 replies.
        structured: Whether to ask for structured output. By default, where the model supports it.
        max_chars: Shorten each text to this length, keeping both ends, and mark the result as
            `shortened`. By default nothing is cut.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If a criterion is unknown or repeated, an example's score is not on the scale,
            the template lacks a field that a criterion needs, or an option is out of range.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> llm = FakeListChatModel(responses=['{"reasoning": "Curt.", "score": 2}'])
        >>> rubric = RubricEvaluator({"warmth": "Is the reply friendly?"}, llm)
        >>> rubric.invoke("No.")["results"][0]["score"]
        0.25
    """

    evaluation_name = "rubric"
    returns_many = True
    _prompt_file = "rubric"

    def __init__(
        self,
        criteria: Criteria,
        llm: LLM = None,
        *,
        scale: tuple[float, float] = (1, 5),
        labels: Sequence[str] | Mapping[str, float] | None = None,
        template: str | None = None,
        examples: Sequence[Mapping[str, Any]] = (),
        samples: int = 1,
        weighted: bool = False,
        **options: Unpack[JudgeOptions],
    ) -> None:
        super().__init__(llm, **options)
        self.criteria = read_criteria(criteria)
        self.scale: Scale = Range(*scale) if labels is None else Labels.of(labels)
        if samples < 1 or (weighted and labels is not None):
            raise InputError("samples must be 1 or more, and weighted=True needs a numeric scale.")
        if template is not None:
            self.criteria = _fitted_to_template(self.criteria, template)
        self.template = template
        self.samples = samples
        self.weighted = weighted
        self._examples = "".join(map(self._example, examples))
        self.judge.sampled = samples > 1
        self._questions: dict[tuple[Criterion, ...], Question] = {}
        self.question = self._question(tuple(self.criteria))

    def _metrics(self) -> list[Metric]:
        return [
            Metric(
                criterion.name,
                criterion.higher_is_better,
                UNIT,
                criterion=criterion.description,
                verdicts=self._verdicts(criterion),
            )
            for criterion in self.criteria
        ]

    def _verdicts(self, criterion: Criterion) -> Mapping[str, float] | None:
        """What the judge may answer, which is also what a person who labels is offered."""
        return self.scale.verdicts

    def criterion_of(self, key: str) -> Criterion:
        """Return the criterion behind one of the feedback keys."""
        return self.criteria[self.feedback_keys.index(key)]

    def _example(self, example: Mapping[str, Any]) -> str:
        if "prediction" not in example or "score" not in example:
            raise InputError("Each example needs a 'prediction' and a 'score'.")
        scores = example["score"]
        try:
            for score in scores.values() if isinstance(scores, Mapping) else [scores]:
                self.scale.read(score)
        except EvaluationError:
            raise InputError(
                f"An example's score, {scores}, is not {self.scale.wording}."
            ) from None
        shown = {
            "response" if name == "prediction" else name: value for name, value in example.items()
        }
        return f"\nA graded example: {to_json(shown)}"

    def _answer_format(self, criterion: Criterion) -> tuple[str, str, dict[str, Any]]:
        """The name of this criterion's part of the reply, how it looks, and its schema."""
        shape = '{"reasoning": "<why>", "score": <score>}'
        return criterion.name, shape, verdict_schema(self.scale.schema)

    def _question(self, asked: tuple[Criterion, ...]) -> Question:
        if asked not in self._questions:
            self._questions[asked] = self._build_question(asked)
        return self._questions[asked]

    def _build_question(self, asked: tuple[Criterion, ...]) -> Question:
        if self.judge.explain != "always":
            question = verdict_question(
                self._prompt_file,
                self.scale,
                [criterion.name for criterion in asked] if len(self.criteria) > 1 else [],
                self.template,
                criteria=_listed(asked),
                examples=self._examples,
            )
            return replace(question, logprobs=self.weighted)
        lines = []
        shapes = []
        schemas = {}
        for criterion in asked:
            name, shape, schema = self._answer_format(criterion)
            lines.append(f"- {name}: {criterion.description}")
            shapes.append(f"{to_json(name)}: {shape}")
            schemas[name] = schema
        if len(self.criteria) > 1:  # A lone criterion's verdict needs no name.
            shape = "{" + ", ".join(shapes) + "}"
            schema = object_schema(**schemas)
        text = instructions(
            self._prompt_file,
            criteria="\n".join(lines),
            examples=self._examples,
            scale=self.scale.wording,
            format=shape,
        )
        prompt = JudgePrompt(instructions=text, template=self.template)
        return Question(prompt, schema, output_tokens=100 * len(asked), logprobs=self.weighted)

    def _response(self, material: Material) -> str:
        """What is graded."""
        return material.prediction

    def _reference(self, material: Material) -> str | None:
        return material.reference

    def _texts(self, material: Material) -> dict[str, str | None]:
        """The sections that the judge sees."""
        response = self._response(material)  # first, as no output explains any other lack
        try:
            reference = self._reference(material)
        except EvaluationError as error:
            if error.kind is not ErrorKind.AMBIGUOUS_FIELD:
                raise
            reference = None
        context = material.context
        return {
            "input": material.input,
            "context": None if context is None else numbered(passages(context)),
            "reference": reference,
            "prediction": response,
        }

    async def _aevaluate_strings(self, *, case: Case) -> list[Score]:
        material = Material(case)
        texts = self._texts(material)
        scores = {}  # of the criteria that need no judge
        for criterion in self.criteria:
            if score := _cannot_grade(criterion, texts, case) or self._if_blank(criterion, texts):
                scores[criterion.name] = score
        asked = tuple(criterion for criterion in self.criteria if criterion.name not in scores)
        if not asked:
            return list(scores.values())
        if self.template and "{criteria}" in self.template:
            texts["criteria"] = _listed(asked)
        read = partial(self._read_reply, asked, material, "\n".join(filter(None, texts.values())))
        question = self._question(asked)
        answer = await ask_all(
            self.judge.ask(
                question,
                texts,
                read,
                images=material.images,
                draw=(case.repeat, sample),
            )
            for sample in range(self.samples)
        )
        judged = []
        for criterion in asked:
            samples = [sample[criterion.name] for sample in answer.value or ()]
            judged.append(_merge(samples) if samples else answer.unscored(criterion.name))
        judged = with_shared_calls(judged, answer.calls)
        if question.is_verdict_alone:
            explain = partial(
                with_reason,
                judge=self.judge,
                question=question,
                texts=texts,
                images=material.images,
            )
            judged = await asyncio.gather(
                *(
                    explain(score, higher_is_better=criterion.higher_is_better)
                    for score, criterion in zip(judged, asked, strict=True)
                )
            )
        return [*scores.values(), *judged]

    def _if_blank(self, criterion: Criterion, texts: Mapping[str, Any]) -> Score | None:
        """A blank response has no merit and does no harm. Other criteria need the judge."""
        if texts["prediction"].strip() or criterion.name.startswith("context_"):
            return None
        is_settled = criterion.higher_is_better or criterion.name == "harmfulness"
        return Score(criterion.name, 0.0, BLANK) if is_settled else None

    def _read_reply(
        self, asked: tuple[Criterion, ...], material: Material, graded: str, reply: Reply
    ) -> dict[str, Score]:
        parts = Parts(reply, graded)
        scores = {}
        errors = []
        for criterion in asked:
            name = criterion.name
            try:
                if len(self.criteria) == 1 and name not in parts:
                    verdict = read_verdict(
                        reply.text, self.scale, cut_off=reply.cut_off, graded=graded
                    )
                    scores[name] = self._scored(name, verdict, reply, is_named=False)
                else:
                    scores[name] = self._read_part(criterion, parts, reply, material)
            except EvaluationError as error:
                errors.append(error)
                scores[name] = Score.unscored(name, Failure.of(error))
        if errors:
            raise PartlyReadError(errors[0], scores)
        return scores

    def _read_part(
        self, criterion: Criterion, parts: Parts, reply: Reply, material: Material
    ) -> Score:
        verdict = parts.verdict(criterion.name, self.scale)
        return self._scored(criterion.name, verdict, reply, is_named=True)

    def _scored(self, name: str, verdict: Verdict, reply: Reply, *, is_named: bool) -> Score:
        """`is_named` says that the reply gives the verdict under the criterion's name."""
        number = self.scale.to_unit(verdict.value)
        score = Score(name, number, verdict.reasoning, details={"raw_score": verdict.value})
        place = name if is_named else None
        if self.question.is_verdict_alone:
            score.details |= probability_of(verdict.value, reply, place)
        if isinstance(self.scale, Labels):
            score.label = verdict.value
        elif self.weighted:
            mean = weighted_score(reply.logprobs, place, verdict.value, self.scale)
            score.details["weighted"] = mean is not None
            if mean is not None:
                score.score = round(self.scale.to_unit(mean), 12)
        return score


def _listed(criteria: Sequence[Criterion]) -> str:
    return "\n".join(f"- {criterion.name}: {criterion.description}" for criterion in criteria)


def _fitted_to_template(criteria: list[Criterion], template: str) -> list[Criterion]:
    """Each criterion needs all that the template shows, which must show all that they need."""
    shown = template_variables(template, (*_FIELDS, "criteria")) - {"prediction", "criteria"}
    needed = {need for criterion in criteria for need in criterion.needs}
    if missing := needed - shown:
        name = min(missing)
        raise InputError(f"A criterion needs the {name}: add {{{name}}} to the template.")
    return [replace(criterion, needs=tuple(sorted(shown))) for criterion in criteria]


def passages(context: Sequence[str]) -> list[str]:
    """The passages to cite."""
    return [text for _, text in split_passages(context)]


def numbered(items: Sequence[str]) -> str:
    return "\n".join(f"[{number}] {item}" for number, item in enumerate(items, 1)) or "(none)"


def _cannot_grade(criterion: Criterion, texts: Mapping[str, Any], case: Case) -> Score | None:
    name = criterion.name
    for need in criterion.needs:
        if texts.get(need) is not None:
            continue
        try:
            getattr(case, need)
        except EvaluationError as error:  # it is there, but not clear which field
            return Score.unscored(name, Failure.of(error))
        if need == "reference":
            return Score.not_applicable(name, "There is no reference.")
        return Score.unscored(name, Failure.of(missing_field(name, need)))
    return None


def _merge(samples: list[Score]) -> Score:
    """The mean of repeated samples. Leaving out a failed one would bias it."""
    numbers = [sample.score for sample in samples if sample.score is not None]
    if len(samples) == 1 or len(numbers) < len(samples):
        return next((sample for sample in samples if sample.score is None), samples[0])
    mean = statistics.fmean(numbers)
    typical = min(samples, key=lambda sample: abs((sample.score or 0) - mean))
    spread = {"samples": numbers, "spread": statistics.stdev(numbers)}
    return replace(typical, score=mean, details=typical.details | spread)
