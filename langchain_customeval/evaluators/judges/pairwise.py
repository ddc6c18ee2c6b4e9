"""Which of two responses is better, asked in both orders."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from langchain_classic.evaluation.schema import PairwiseStringEvaluator
from langsmith.evaluation.evaluator import ComparisonEvaluationResult
from langsmith.schemas import Example, Run

from langchain_customeval.core.case import Case
from langchain_customeval.core.runner_masking import RunnerMasking
from langchain_customeval.core.score import JudgeCall, Score
from langchain_customeval.evaluators.judges.base import (
    JudgeEvaluator,
    JudgeOptions,
    verdict_schema,
)
from langchain_customeval.evaluators.judges.explaining import (
    probability_of,
    verdict_question,
    with_reason,
)
from langchain_customeval.evaluators.judges.judge import Question, ask_all
from langchain_customeval.evaluators.judges.material import Material, optional
from langchain_customeval.evaluators.judges.parsing.scale import Labels
from langchain_customeval.evaluators.judges.parsing.verdicts import Verdict, read_verdict
from langchain_customeval.evaluators.judges.prompt import JudgePrompt, instructions, load
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, InputError
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply

_ASKED = Labels({"A": 1.0, "B": 0.0, "tie": 0.5})
_READ = Labels({**_ASKED.worth, "C": 0.5})  # MT-Bench taught many models to say C for a tie
_NAMES = {worth: label for label, worth in _ASKED.worth.items()}


class PairwiseEvaluator(JudgeEvaluator, PairwiseStringEvaluator):
    """Asks a judge which of two responses is better, in both orders.

    It compares `prediction` (A) with `prediction_b` (B), and scores 1 if A wins, 0 if B wins and
    0.5 for a tie. A verdict that flips with the order is a tie. The result also has `value` ("A",
    "B" or "tie"), `flipped` and both `verdicts`. The feedback key is `preference`. In a file,
    B is the column `prediction_b`.

    It is a LangChain `PairwiseStringEvaluator`, and LangSmith's `evaluate_comparative` takes it as
    it is.

    Args:
        llm: The judge: a LangChain model, a model's name, or a function that makes a model. None
            uses the default model. See `RubricEvaluator`.
        criteria: What makes a response better, in your own words. By default, it does what was
            asked more exactly and truthfully, and agrees with any reference.
        **options: `explain`, `timeout`, `cache`, `price`, `requests_per_second`, `structured` and
            `max_chars`, as in `RubricEvaluator`; and those that every `Evaluator` takes.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> llm = FakeListChatModel(responses=['{"reasoning": "Same city.", "winner": "tie"}'])
        >>> result = PairwiseEvaluator(llm).evaluate_string_pairs(
        ...     input="Capital of Peru?", prediction="Lima", prediction_b="It is Lima."
        ... )
        >>> result["value"], result["score"]
        ('tie', 0.5)
    """

    evaluation_name = "preference"

    def __init__(
        self, llm: LLM = None, *, criteria: str | None = None, **options: Unpack[JudgeOptions]
    ) -> None:
        super().__init__(llm, **options)
        self.__name__ = self.evaluation_name  # LangSmith names its trace after this
        criteria = criteria or load("preference")
        if self.judge.explain == "always":
            prompt = JudgePrompt(instructions=instructions("pairwise", criteria=criteria))
            self.question = Question(prompt, verdict_schema(_ASKED.schema, "winner"))
        else:
            self.question = verdict_question("pairwise", _ASKED, criteria=criteria)

    async def _aevaluate_strings(self, *, case: Case) -> Score:
        if case.metadata.get("prediction_b") is None:
            raise EvaluationError(
                ErrorKind.MISSING_FIELD, "There is no prediction_b to compare with."
            )
        material = Material(case)
        shared = {"input": material.input, "reference": optional(material, "reference")}
        ours = material.prediction
        other = material.response(case.metadata["prediction_b"])
        if not ours.strip() and not other.strip():
            return self._score([0.5, 0.5], "Both responses are blank.")
        if not ours.strip() or not other.strip():
            number = 1.0 if ours.strip() else 0.0
            return self._score([number, number], "A blank response loses.")

        def read(reply: Reply) -> tuple[Verdict, dict[str, float]]:
            graded = f"{ours}\n{other}"
            verdict = read_verdict(reply.text, _READ, cut_off=reply.cut_off, graded=graded)
            return verdict, probability_of(verdict.value, reply)

        orders = [
            {**shared, "response_A": shown_first, "response_B": shown_second}
            for shown_first, shown_second in ((ours, other), (other, ours))
        ]
        answer = await ask_all(
            self.judge.ask(
                self.question, texts, read, images=material.images, draw=(case.repeat, 0)
            )
            for texts in orders
        )
        if answer.value is None:
            score = answer.unscored(self.evaluation_name)
        else:
            (first, first_detail), (second, second_detail) = answer.value
            score = self._score(
                [_READ.to_unit(first.value), 1 - _READ.to_unit(second.value)],
                f"A first: {first.reasoning}\nB first (shown as A): {second.reasoning}",
                answer.calls,
            )
            if first_detail and second_detail:
                score.details["probabilities"] = [*first_detail.values(), *second_detail.values()]
        if self.question.is_verdict_alone:
            return await with_reason(score, self.judge, self.question, orders[0], material.images)
        return score

    def _score(
        self, worth: list[float], reasoning: str, calls: tuple[JudgeCall, ...] = ()
    ) -> Score:
        """`worth` has A's score in each order."""
        flipped = worth[0] != worth[1]
        number = 0.5 if flipped else worth[0]
        details = {"flipped": flipped, "verdicts": [_NAMES[score] for score in worth]}
        return Score(self.evaluation_name, number, reasoning, None, details, _NAMES[number], calls)

    def _evaluate_string_pairs(self, **fields: Any) -> dict[str, Any]:
        return self.evaluate_strings(**fields)

    async def _aevaluate_string_pairs(self, **fields: Any) -> dict[str, Any]:
        return await self.aevaluate_strings(**fields)

    def _check_evaluation_args(self, *_: Any, **__: Any) -> None:
        """The input and the reference are both optional, which LangChain cannot express."""

    def paired(self, a: Case, b: Case) -> Case:
        """Make the case that compares two outputs for one example.

        Args:
            a: The case with response A.
            b: The case with response B.

        Returns:
            `a`, with the answer of `b` as its `prediction_b`.

        Raises:
            EvaluationError: If `b` has no answer.
        """
        other: Case = self._arguments_for(b)["case"]
        if other._answer is None:
            raise EvaluationError(ErrorKind.NO_OUTPUT, "The application returned nothing to grade.")
        return replace(a, metadata={**a.metadata, "prediction_b": other._answer})

    def __call__(  # type: ignore[override]
        self, runs: Sequence[Run], example: Example | None = None
    ) -> ComparisonEvaluationResult:
        if len(runs) != 2:
            raise InputError(f"PairwiseEvaluator compares two experiments, not {len(runs)}.")
        key = self.feedback_keys[0]
        masking = RunnerMasking(runs, example)
        try:
            with masking.tracing():
                [result] = self.grade(self.paired(*(Case.from_run(run, example) for run in runs)))
        except EvaluationError as error:
            result = Score.unscored(key, Failure.of(error))
        score_b = None if result.score is None else 1 - result.score
        scores: Any = {runs[0].id: result.score, runs[1].id: score_b}
        return ComparisonEvaluationResult(
            key=key, scores=scores, comment=masking.comment(result.reasoning)
        )
