"""Relevance of a response to its input."""

from dataclasses import replace
from typing import Unpack

from langchain_customeval.core.arguments import missing_field
from langchain_customeval.core.case import Case
from langchain_customeval.core.metric import Metric
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.judges.base import (
    BLANK,
    JudgeEvaluator,
    JudgeOptions,
    verdict_schema,
)
from langchain_customeval.evaluators.judges.explaining import (
    probability_of,
    verdict_question,
    with_reason,
)
from langchain_customeval.evaluators.judges.judge import Question
from langchain_customeval.evaluators.judges.material import Material
from langchain_customeval.evaluators.judges.parsing.scale import Range
from langchain_customeval.evaluators.judges.parsing.verdicts import read_verdict
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, instructions
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply

_SCALE = Range(0, 100)


class RelevanceEvaluator(JudgeEvaluator):
    """Asks a judge how relevant the response is to the input.

    It needs no reference. The judge's 0 to 100 is the `raw_score`, and the score is that from 0 to
    1. The feedback key is `scored_relevance`.

    Args:
        llm: The judge: a LangChain model, a model's name, or a function that makes a model. None
            uses the default model. See `RubricEvaluator`.
        **options: `explain`, `timeout`, `cache`, `price`, `requests_per_second`, `structured` and
            `max_chars`, as in `RubricEvaluator`; and those that every `Evaluator` takes.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> judge = RelevanceEvaluator(FakeListChatModel(responses=["It answers it.\\n85"]))
        >>> judge.evaluate_strings(input="Capital of Peru?", prediction="Lima")["score"]
        0.85
    """

    evaluation_name = "scored_relevance"
    scale = _SCALE
    question = Question(
        JudgePrompt(
            instructions=instructions("relevance"), input_variables=["input", "prediction"]
        ),
        verdict_schema(_SCALE.schema),
    )

    def __init__(self, llm: LLM = None, **options: Unpack[JudgeOptions]) -> None:
        super().__init__(llm, **options)
        if self.judge.explain != "always":
            self.question = verdict_question("relevance", _SCALE)

    def _metrics(self) -> list[Metric]:
        criterion = "How relevant the response is to the input."
        [metric] = super()._metrics()
        return [replace(metric, criterion=criterion, verdicts=_SCALE.verdicts)]

    async def _aevaluate_strings(self, *, case: Case) -> Score:
        material = Material(case)
        key = self.evaluation_name
        texts = self._texts(material)
        if material.input is None:
            raise missing_field(key, "input")
        if not material.prediction.strip():
            return Score(key, 0.0, BLANK)

        def read(reply: Reply) -> Score:
            graded = f"{material.input}\n{material.prediction}"
            verdict = read_verdict(reply.text, _SCALE, cut_off=reply.cut_off, graded=graded)
            details = {"raw_score": verdict.value, **probability_of(verdict.value, reply)}
            return Score(key, _SCALE.to_unit(verdict.value), verdict.reasoning, details=details)

        answer = await self.judge.ask(
            self.question, texts, read, images=material.images, draw=(case.repeat, 0)
        )
        score = replace(answer.value, calls=answer.calls) if answer.value else answer.unscored(key)
        if self.question.is_verdict_alone:
            return await with_reason(score, self.judge, self.question, texts, material.images)
        return score
