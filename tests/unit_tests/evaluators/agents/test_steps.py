import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from langchain_customeval import (
    EachStepEvaluator,
    EachTurnEvaluator,
    ExactMatchEvaluator,
    InputError,
    PiiEvaluator,
    RelevanceEvaluator,
    StepsEvaluator,
    TrajectoryEvaluator,
    evaluate,
)
from tests.support import Scripted, Shelf, calling, only_row, outcome, outcomes, section


@tool
def mail(to: str, copies: int = 1) -> str:
    """Send a letter."""
    return "Sent."


def answered(name, arguments, result="Sent."):
    request = calling((name, arguments))
    return [request, ToolMessage(result, tool_call_id=request.tool_calls[0]["id"])]


LOOP = [
    *answered("mail", {"to": "a"}, "Error: down"),
    *answered("mail", {"to": "a"}),
    AIMessage("OK"),
]


@pytest.mark.parametrize(
    ("limits", "result"),
    [
        ({"max_steps": 5, "max_repeats": 1, "max_errors": 1}, True),
        ({"max_steps": 4}, False),
        ({"max_repeats": 0}, False),
        ({"max_errors": 0}, False),
    ],
)
def test_steps_repeats_and_errors_are_held_to_their_limits(limits, result):
    assert outcome(StepsEvaluator(**limits), LOOP) is result


def test_no_limit_is_kept_without_evidence():
    assert outcome(StepsEvaluator(5), "Done.") == "no_evidence"
    assert outcome(StepsEvaluator(max_errors=0), ["mail"]) == "no_evidence"
    with pytest.raises(InputError):
        StepsEvaluator()


def test_arguments_that_fit_the_tools_schema_pass():
    result = StepsEvaluator(tools=[mail]).invoke(answered("mail", {"to": "a", "copies": 2}))
    assert result["score"] is True


@pytest.mark.parametrize(
    ("name", "arguments", "why"),
    [
        ("mail", {"copies": 2}, "'to' is a required property"),
        ("mail", {"to": "a", "copies": "two"}, "is not of type 'integer'"),
        ("mail", {"to": "a", "urgent": True}, "'urgent' was unexpected"),
        ("fax", {"to": "a"}, "at step 1: there is no such tool"),
    ],
)
def test_arguments_must_fit_the_tools_schema(name, arguments, why):
    result = StepsEvaluator(tools=[mail]).invoke(answered(name, arguments))
    assert result["score"] is False
    assert why in result["reasoning"]


def agent(_):
    Shelf().invoke("post")
    mail.invoke({"to": "the shop"})
    mail.invoke({"to": "jo@example.com"})
    return "Done."


def test_an_evaluator_on_each_step_of_a_kind_or_a_name():
    checks = [
        EachStepEvaluator(PiiEvaluator(), "tool"),
        EachStepEvaluator(PiiEvaluator(), name="mail", read="inputs"),
        EachStepEvaluator(PiiEvaluator(), "tool", read="inputs", reduce="mean", key="mean"),
        EachStepEvaluator(lambda context: len(context) == 2, "retriever", key="found"),
        EachStepEvaluator(PiiEvaluator(), name="fax"),
    ]
    row = only_row(agent, checks)
    assert outcomes(row) == {
        "no_pii_each_tool": True,
        "no_pii_each_mail_input": False,
        "mean": 0.5,
        "found": True,
        "no_pii_each_fax": None,
    }
    assert row.scores["no_pii_each_mail_input"].details["step"] == 2
    assert checks[0].metrics[0].is_rule
    assert outcomes(only_row(lambda _: "Done.", checks[:1])) == {"no_pii_each_tool": "no_evidence"}


CHAT = [HumanMessage("One?"), AIMessage("1"), HumanMessage("Two?"), *LOOP[:2], AIMessage("2")]


def test_a_judge_on_each_turn_sees_the_conversation_so_far():
    llm = Scripted(lambda prompt: "90" if section(prompt) == "1" else "30")
    row = {"input": "q", "prediction": CHAT}
    experiment = evaluate(None, [row], [EachTurnEvaluator(RelevanceEvaluator(llm))])
    [score] = next(experiment.rows()).scores.values()
    assert (score.score, score.details["turn"], experiment.usage.requests) == (0.3, 2, 2)
    assert sorted("Two?" in prompt for prompt in llm.prompts) == [False, True]


def test_a_turn_without_a_score_is_not_passed_over():
    llm = Scripted(lambda prompt: "90" if section(prompt) == "1" else "Hm.")
    assert outcome(EachTurnEvaluator(RelevanceEvaluator(llm)), CHAT) == "unreadable_reply"


def test_each_turn_has_its_own_reference():
    check = EachTurnEvaluator(ExactMatchEvaluator())
    assert outcome(check, CHAT, turn_references=["1", "2"]) is True
    assert outcome(check, CHAT, turn_references=["2", "2"]) is False


def test_replies_in_the_input_are_not_the_applications():
    history = [("user", "Hi"), ("assistant", "Mail jo@example.com."), ("user", "No")]
    row = only_row(lambda _: "Fine.", [EachTurnEvaluator(PiiEvaluator())], {"messages": history})
    assert outcomes(row) == {"no_pii_each_turn": True}


@pytest.mark.parametrize(
    ("named", "text"),
    [
        (2, 'mail({"to": "jo@example.com"}) at step 2'),
        (3, "the answer"),
        (4, None),
        (0, None),
        (None, None),
    ],
)
def test_the_judges_first_wrong_step_must_exist(named, text):
    llm = Scripted(json.dumps({"reasoning": "Hm.", "first_wrong_step": named, "score": 2}))
    score = only_row(agent, [TrajectoryEvaluator(llm)]).scores["trajectory"]
    assert (score.score, (score.details["first_wrong_step"] or {}).get("text")) == (0.25, text)
    assert '{"step": 2, "name": "mail", "args": {"to": "jo@example.com"}}' in llm.prompts[0]
    assert '"text": "Done.", "step": 3' in llm.prompts[0]
