"""Judges of a whole conversation and of an agent's steps."""

from itertools import groupby
from typing import Any, Unpack

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langchain_customeval.core.case import Case
from langchain_customeval.core.score import FAILED_STEPS, Score
from langchain_customeval.evaluators.agents.calls_made import CallMade, calls_made
from langchain_customeval.evaluators.agents.results import is_no_answer, places_of, show_at
from langchain_customeval.evaluators.judges.base import object_schema
from langchain_customeval.evaluators.judges.criteria import Criteria, Criterion
from langchain_customeval.evaluators.judges.material import Material
from langchain_customeval.evaluators.judges.parsing.verdicts import Verdict
from langchain_customeval.evaluators.judges.prompt import load
from langchain_customeval.evaluators.judges.rubric import RubricEvaluator, RubricOptions
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.llm.model import LLM
from langchain_customeval.llm.request import Reply
from langchain_customeval.messages.reader import calls_of, read_messages
from langchain_customeval.messages.text import as_messages, as_text, display_text
from langchain_customeval.traces.proof import not_recorded
from langchain_customeval.traces.trace import Step

_FIRST_WRONG_STEP = "first_wrong_step"


class ConversationEvaluator(RubricEvaluator):
    """Asks a judge to grade a whole conversation, and not only its last reply.

    The score runs from 0 to 1. The feedback key is `conversation`, unless `criteria` are given.

    Args:
        llm: The judge: a LangChain model, a model's name, or a function that makes a model. None
            uses the default model. See `RubricEvaluator`.
        criteria: Criteria to grade in place of the built-in one, as in `RubricEvaluator`.
        **options: `scale`, `labels`, `template`, `examples`, `samples`, `weighted` and the other
            options of `RubricEvaluator`.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> llm = FakeListChatModel(responses=['{"reasoning": "It forgot the name.", "score": 2}'])
        >>> chat = [("user", "I am Jo."), ("ai", "Hi!"), ("user", "Who am I?"), ("ai", "No idea.")]
        >>> ConversationEvaluator(llm).invoke(chat)["score"]
        0.25
    """

    evaluation_name = "conversation"
    returns_many = False

    def __init__(
        self, llm: LLM = None, *, criteria: Criteria | None = None, **options: Unpack[RubricOptions]
    ) -> None:
        name = self.evaluation_name
        super().__init__(criteria or {name: load(name)}, llm, **options)

    def _response(self, material: Material) -> str:
        case = material.case
        has_reply = any(isinstance(message, AIMessage) for message in case.messages)
        is_echo = case._app_ran and not case._added_messages and case._returned_messages
        if not has_reply or is_echo or (case._app_ran and case.output is None):
            raise EvaluationError(ErrorKind.NO_OUTPUT, "There is no assistant message to grade.")
        return material.conversation(case.messages)


class TrajectoryEvaluator(ConversationEvaluator):
    """Asks a judge to grade an agent's tool calls, their results and its answer.

    The steps come from the application's trace, or from the messages that it returned. The result's
    `first_wrong_step` has the call or answer at which the judge says that it went wrong, with its
    place in the trace. It is None where the judge names no step that exists.

    A reference is optional. The score runs from 0 to 1, and the feedback key is `trajectory`,
    unless `criteria` are given.

    Args:
        llm: The judge: a LangChain model, a model's name, or a function that makes a model. None
            uses the default model. See `RubricEvaluator`.
        criteria: Criteria to grade in place of the built-in one, as in `RubricEvaluator`.
        **options: `scale`, `labels`, `template`, `examples`, `samples`, `weighted` and the other
            options of `RubricEvaluator`.

    Example:
        >>> from langchain_core.language_models import FakeListChatModel
        >>> from langchain_core.messages import AIMessage, ToolMessage
        >>> messages = [
        ...     AIMessage("", tool_calls=[{"name": "cancel", "args": {"order": 7}, "id": "1"}]),
        ...     ToolMessage("Cancelled.", tool_call_id="1"),
        ...     AIMessage("It is cancelled."),
        ... ]
        >>> verdict = '{"reasoning": "Nobody asked for that.", "first_wrong_step": 1, "score": 1}'
        >>> judge = TrajectoryEvaluator(FakeListChatModel(responses=[verdict]))
        >>> result = judge.invoke({"input": "Where is order 7?", "prediction": messages})
        >>> result["score"], result["first_wrong_step"]["name"]
        (0.0, 'cancel')
    """

    evaluation_name = "trajectory"

    def _response(self, material: Material) -> str:
        case = material.case
        evidence = calls_made(case)
        if unseen := evidence.gap():
            raise unseen
        if any(made.step and made.step.hidden for made in evidence.calls):
            raise not_recorded()
        if _messages_show_all(evidence.calls, case):
            history_length = len(case.messages) - len(case._added_messages)
            return material.conversation(case.messages, history_length)
        messages = list(case._given_messages)
        if not messages and material.input:
            messages.append(HumanMessage(material.input))
        history_length = len(messages)
        for _, together in groupby(evidence.calls, lambda made: id(made.batch)):
            messages += _as_messages(list(together))
        if case._answer is not None:
            messages.append(AIMessage(material.prediction))
        return material.conversation(messages, history_length)

    def _answer_format(self, criterion: Criterion) -> tuple[str, str, dict[str, Any]]:
        shape = (
            f'{{"reasoning": "<why>", "{_FIRST_WRONG_STEP}": '
            "<the number of the first step that went wrong, "
            'or null if none did>, "score": <score>}'
        )
        fields = {"reasoning": {"type": "string"}, _FIRST_WRONG_STEP: {"type": ["integer", "null"]}}
        return criterion.name, shape, object_schema(**fields, score=self.scale.schema)

    def _scored(self, name: str, verdict: Verdict, reply: Reply, *, is_named: bool) -> Score:
        score = super()._scored(name, verdict, reply, is_named=is_named)
        score.details[_FIRST_WRONG_STEP] = (verdict.fields or {}).get(_FIRST_WRONG_STEP)
        return score

    async def _aevaluate_strings(self, *, case: Case) -> list[Score]:
        scores = await super()._aevaluate_strings(case=case)
        for score in scores:
            if _FIRST_WRONG_STEP in score.details:
                _describe_first_wrong_step(score, case)
        return scores

    def _reference(self, material: Material) -> str | None:
        expected = material.case._raw_reference
        if expected is None:
            return None
        steps = read_messages(expected)
        return material.conversation(steps) if steps else as_text(expected)


def _messages_show_all(calls: list[CallMade], case: Case) -> bool:
    """Whether the application returned messages that hold exactly these calls."""
    if not case._added_messages:
        return False
    in_messages = [
        (call.name, call.args) for message in case._added_messages for call in calls_of(message)
    ]
    return in_messages == [(made.call.name, made.call.args) for made in calls]


def _describe_first_wrong_step(score: Score, case: Case) -> None:
    """Replace the judge's number in the score by the step that it stands for."""
    step = _numbered_step(case, score.details[_FIRST_WRONG_STEP])
    score.details[_FIRST_WRONG_STEP] = step
    if step is None:
        return
    if step["step"] is not None:
        score.details[FAILED_STEPS] = [step["step"]]
    score.reasoning = f"First wrong: {step['text']}. {score.reasoning or ''}".strip()


def _numbered_step(case: Case, number: Any) -> dict[str, Any] | None:
    """The step that the judge saw under this number, if there was one."""
    calls = calls_made(case).calls
    has_answer = not is_no_answer(case) and getattr(case._answer, "type", "ai") == "ai"
    if isinstance(number, bool) or not str(number).isdecimal():
        return None
    index = int(number) - 1
    if 0 <= index < len(calls):
        place = places_of(calls, case.trace)[index]
        return {"step": place, "name": calls[index].call.name, "text": show_at(calls[index], place)}
    if has_answer and index == len(calls):
        return {"step": None, "name": None, "text": "the answer"}
    return None


def _as_messages(together: list[CallMade]) -> list[BaseMessage]:
    """Calls that were made together, and then their results."""
    asker = together[0].batch
    reply = asker.outputs if isinstance(asker, Step) and asker.kind == "model" else None
    calls = [{"name": made.call.name, "args": made.call.args, "id": None} for made in together]
    text = str(reply.text) if reply else ""
    if together[0].inside:
        text = f"(This step was made inside the call of {together[0].inside}.) {text}".rstrip()
    request = AIMessage.model_construct(content=text, tool_calls=calls)
    return [request, *(_result(made.step) for made in together if made.step)]


def _result(step: Step) -> BaseMessage:
    if step.status == "rejected":
        return ToolMessage("A reviewer rejected this call, and it did not run.", tool_call_id="")
    if step.error is not None:
        return ToolMessage(step.error, tool_call_id="", status="error")
    blocks = as_messages(step.outputs, "user") if isinstance(step.outputs, list) else None
    return ToolMessage(
        blocks[-1].content if blocks else display_text(step.outputs), tool_call_id=""
    )
