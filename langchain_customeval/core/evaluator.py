"""The evaluator base: a `Grader` behind every LangChain and LangSmith interface."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, cast
from uuid import UUID

from langchain_core.callbacks import Callbacks
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_config_list
from langsmith.evaluation import EvaluationResult, EvaluationResults, RunEvaluator
from langsmith.schemas import Example, Run

from langchain_customeval._support.batching import MAX_BATCH
from langchain_customeval._support.loops import map_bounded, run_sync
from langchain_customeval.core.case import Case
from langchain_customeval.core.feedback import reported, to_feedback
from langchain_customeval.core.grader import Grader
from langchain_customeval.core.options import (
    UNCHANGED,
    Unchanged,
    without_none,
)
from langchain_customeval.core.row_secrets import redactor_of
from langchain_customeval.core.runner_masking import RunnerMasking
from langchain_customeval.core.score import Score
from langchain_customeval.core.tracing import (
    OwnClient,
    Span,
    case_of_run,
    grading,
    runner_client,
    span,
)

if TYPE_CHECKING:
    # Its signatures would forbid an author to name only the arguments that they use.
    class StringEvaluator: ...
else:
    from langchain_classic.evaluation.schema import StringEvaluator

Result = dict[str, Any]
Feedback = EvaluationResult | EvaluationResults
Configs = RunnableConfig | Sequence[RunnableConfig] | None
DEFAULT_CONCURRENCY = 64


class Evaluator(Grader, Runnable[Any, Result], StringEvaluator, RunEvaluator):
    """The base class of evaluators: a `StringEvaluator`, a `RunEvaluator` and a `Runnable` at once.

    Define one of `_evaluate_strings`, `_aevaluate_strings` and `_evaluate_batch`, and every
    interface is derived from it. Return a number, a `Score`, or a dict with `score`, `reasoning`
    and any details. Whatever the method raises leaves that row unscored, with the reason.

    Every evaluator takes these options, which are described here.

    Args:
        key: The feedback key, in place of `evaluation_name`. An evaluator with several keys uses it
            as their prefix.
        input_key: The field that holds the input, where a run has several: a name, a dotted path,
            or "*" for all fields as JSON.
        prediction_key: The field that holds the prediction, in the same forms.
        reference_key: The field that holds the reference, in the same forms.
        context_key: The field that holds the context, in the same forms.
        is_rule: Whether any score short of the best fails a gate. A dict such as
            `{"critical": True}` makes it a rule on the examples with that metadata.
        higher_is_better: The direction of the scores, in place of the evaluator's own.
        bounds: The lowest and highest possible score, in place of the evaluator's own.
        timeout: Seconds after which grading one row leaves it unscored. By default no limit.

    Attributes:
        higher_is_better: The direction of the scores. None means unknown, which is never gated.
        bounds: The lowest and highest possible score, if known.
        geometric: Whether summaries give the geometric mean, as for perplexity.
        requires_prediction: Whether a row without a prediction is unscored.
        requires_input: Whether a row without an input is unscored.
        requires_reference: Whether a row without a reference is unscored.
        requires_context: Whether a row without a context is unscored.

    Raises:
        TypeError: If the class defines none of the three methods, or an option is unknown.
        InputError: If `timeout` is not above 0.

    Example:
        >>> class MaxWords(Evaluator):
        ...     evaluation_name = "max_words"
        ...
        ...     def _evaluate_strings(self, *, prediction, **_):
        ...         return {"score": len(prediction.split()) <= 3}
        >>> MaxWords().invoke("far too many words")
        {'key': 'max_words', 'score': False, 'reasoning': None, 'error': None}
    """

    def with_options(
        self,
        *,
        key: str | Unchanged | None = UNCHANGED,
        input_key: str | Unchanged | None = UNCHANGED,
        prediction_key: str | Unchanged | None = UNCHANGED,
        reference_key: str | Unchanged | None = UNCHANGED,
        context_key: str | Unchanged | None = UNCHANGED,
        is_rule: bool | Mapping[str, Any] | Unchanged | None = UNCHANGED,
        higher_is_better: bool | Unchanged | None = UNCHANGED,
        bounds: tuple[float, float] | Unchanged | None = UNCHANGED,
        timeout: float | Unchanged | None = UNCHANGED,
    ) -> Self:
        """Return a copy with other options. None takes an option back to its default.

        Args:
            key: The feedback key, or the prefix of several.
            input_key: The field that holds the input.
            prediction_key: The field that holds the prediction.
            reference_key: The field that holds the reference.
            context_key: The field that holds the context.
            is_rule: Whether it is a rule, or the metadata of the examples on which it is.
            higher_is_better: The direction of the scores.
            bounds: The lowest and highest possible score.
            timeout: Seconds after which grading one row leaves it unscored.
        """
        options = {
            "key": key,
            "input_key": input_key,
            "prediction_key": prediction_key,
            "reference_key": reference_key,
            "context_key": context_key,
            "is_rule": is_rule,
            "higher_is_better": higher_is_better,
            "bounds": bounds,
            "timeout": timeout,
        }
        changes = {name: value for name, value in options.items() if value is not UNCHANGED}
        return self._copy_with(changes)

    def _copy_with(self, options: dict[str, Any]) -> Self:
        changed = copy.copy(self)
        Grader.__init__(changed, **options)
        return changed

    # Runnable

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Result:
        """Grade one prediction.

        Args:
            input: The prediction, or a dict with `prediction` and any of `input`, `reference` and
                `context`.
            config: LangChain's callbacks, tags and metadata for this call.

        Returns:
            A dict with `key`, `score`, `reasoning`, `error` and any details. An evaluator with
            several keys gives `{"results": [...]}`. A failure has a `score` of None and an `error`.
        """
        with span(self.evaluation_name, input, config) as step:
            return self._to_result(self.grade(Case.from_value(input)), step)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Result:
        """The async form of `invoke`."""
        with span(self.evaluation_name, input, config) as step:
            return self._to_result(await self.agrade(Case.from_value(input)), step)

    def batch(self, inputs: list[Any], config: Configs = None, **_: Any) -> list[Result]:
        """Grade many predictions, at the same time unless the evaluator is a quick check.

        Args:
            inputs: One input of `invoke` for each.
            config: One config, or one for each input. `max_concurrency` limits the calls in flight.

        Returns:
            The results of `invoke`, in the order of the inputs.
        """
        if self.blocking:
            return run_sync(self.abatch(inputs, config))
        return list(map(self.invoke, inputs, get_config_list(config, len(inputs))))

    async def abatch(self, inputs: list[Any], config: Configs = None, **_: Any) -> list[Result]:
        """The async form of `batch`."""
        configs = get_config_list(config, len(inputs))
        default = 2 * MAX_BATCH if self.batched else DEFAULT_CONCURRENCY
        given = configs[0].get("max_concurrency") if configs else None
        jobs = list(zip(inputs, configs, strict=True))
        return await map_bounded(lambda job: self.ainvoke(*job), jobs, given or default)

    def _to_result(self, scores: list[Score], step: Span) -> Result:
        results = [score.to_dict() for score in reported(scores)]
        result = {"results": results} if self._gives_many(scores) else results[0]
        step.outputs = result
        return result

    def _gives_many(self, scores: list[Score]) -> bool:
        return self.returns_many or len(scores) != 1

    # StringEvaluator

    def evaluate_strings(
        self,
        *,
        prediction: object,
        input: object = None,
        reference: object = None,
        context: object = None,
        callbacks: Callbacks = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **columns: object,
    ) -> Result:
        """Grade one prediction, as a LangChain `StringEvaluator`.

        Args:
            prediction: The output to grade: text, a message, messages or structured data.
            input: What the application was given.
            reference: The expected answer, or a list of acceptable ones.
            context: The retrieved passages.
            callbacks: LangChain's callbacks for this call.
            tags: The tags of this call's trace.
            metadata: The metadata of this call's trace.
            **columns: The row's other columns, which become the case's metadata.

        Returns:
            The same dict as `invoke`.
        """
        fields = without_none(input=input, reference=reference, context=context)
        config = cast(
            RunnableConfig, without_none(callbacks=callbacks, tags=tags, metadata=metadata)
        )
        return self.invoke({"prediction": prediction, **fields, **columns}, config)

    async def aevaluate_strings(
        self,
        *,
        prediction: object,
        input: object = None,
        reference: object = None,
        context: object = None,
        callbacks: Callbacks = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **columns: object,
    ) -> Result:
        """The async form of `evaluate_strings`."""
        fields = without_none(input=input, reference=reference, context=context)
        config = cast(
            RunnableConfig, without_none(callbacks=callbacks, tags=tags, metadata=metadata)
        )
        return await self.ainvoke({"prediction": prediction, **fields, **columns}, config)

    # RunEvaluator

    def evaluate_run(
        self, run: Run, example: Example | None = None, evaluator_run_id: UUID | None = None
    ) -> Feedback:
        """Grade a traced run, as a LangSmith `RunEvaluator`. Calling the evaluator does the same.

        Args:
            run: The application's run.
            example: The run's example, which holds the reference.
            evaluator_run_id: The id for the evaluator's own trace, which is linked to the feedback.

        Returns:
            LangSmith's `EvaluationResult`, or `EvaluationResults` where there are several keys.
        """
        masking = RunnerMasking([run], example)
        with masking.tracing(), self._run_span(run, example, evaluator_run_id) as (case, step):
            return masking.feedback(self._to_feedback(self.grade(case), case, step))

    async def aevaluate_run(
        self, run: Run, example: Example | None = None, evaluator_run_id: UUID | None = None
    ) -> Feedback:
        """The async form of `evaluate_run`."""
        masking = RunnerMasking([run], example)
        with masking.tracing(), self._run_span(run, example, evaluator_run_id) as (case, step):
            return masking.feedback(self._to_feedback(await self.agrade(case), case, step))

    def __call__(self, run: Run, example: Example | None = None) -> Feedback:
        return self.evaluate_run(run, example)

    @contextmanager
    def _run_span(
        self, run: Run, example: Example | None, run_id: UUID | None
    ) -> Iterator[tuple[Case, Span]]:
        case = case_of_run(run, example)
        if not self.blocking:  # A trace would cost more than a quick check does.
            yield case, Span()
            return
        inputs = {"inputs": case.inputs, "outputs": case.outputs, "reference": case.expected}
        with grading(run), span(self.evaluation_name, inputs, {"run_id": run_id}) as step:
            yield case, step

    def _to_feedback(self, scores: list[Score], case: Case, step: Span) -> Feedback:
        self._to_result(scores, step)  # for the outputs of the span
        client = runner_client(case.run)
        hosted = client is not None and not (
            isinstance(client, OwnClient) and client.keeps_any_score
        )
        metrics = {score.key: self.metric(score.key) for score in scores}
        redactor = redactor_of(case).keeping(str) if any(map(Score.notes, scores)) else None
        results = to_feedback(scores, metrics, step.run_id, hosted=hosted, redactor=redactor)
        return EvaluationResults(results=results) if self._gives_many(scores) else results[0]
