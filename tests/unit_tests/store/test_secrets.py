"""A secret in a tool's result reaches neither the store, nor a report, nor a judge."""

import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from langchain_customeval import (
    EachStepEvaluator,
    EachTurnEvaluator,
    ExactMatchEvaluator,
    PiiEvaluator,
    RubricEvaluator,
    RunEvalConfig,
    TrajectoryEvaluator,
    converse,
    evaluate,
    load_experiment,
)
from langchain_customeval._support.secrets import redact
from tests.support import Scripted, calling

SECRET = "9f86d081884c7d659a2feaa0c55ad015"


@tool
def look_up(name: str) -> str:
    """Reads a setting."""
    return f"It is {SECRET}."


def stored_bytes():
    return b"".join(one.read_bytes() for one in Path(".customeval").glob("*.sql*"))


def agent_saying(answer):
    def script(prompt):
        return AIMessage(answer) if "It is" in prompt else calling(("look_up", {"name": "a"}))

    return create_agent(Scripted(script), [look_up])


@pytest.mark.parametrize("runner", ["evaluate", "run_on_dataset"])
def test_a_tools_result_is_masked_in_every_copy(client, monkeypatch, runner):
    monkeypatch.setenv("AZURE_OPENAI_KEY", SECRET)
    llm = Scripted("Score: 4")
    judges = [TrajectoryEvaluator(llm)]
    inputs = {"messages": [{"role": "user", "content": "q"}]}
    agent = agent_saying("Done.")
    if runner == "evaluate":
        evaluate(agent, [inputs], judges, name="v1")
    else:
        client.create_examples(
            dataset_id=client.create_dataset("d").id, examples=[{"inputs": inputs}]
        )
        config = RunEvalConfig(custom_evaluators=judges)
        client.run_on_dataset("d", lambda: agent, evaluation=config, project_name="v1")
    assert "It is [redacted for the grader: a real secret stood here]." in llm.prompts[0]
    assert SECRET not in load_experiment("v1").to_html()
    stored = stored_bytes()
    assert b"It is [redacted]." in stored
    assert SECRET.encode() not in stored


def test_a_key_in_the_answer_is_still_found_by_a_regrade():
    first = evaluate(agent_saying("Use sk-" + "a1" * 20), [{"input": "q"}], [PiiEvaluator()])
    assert evaluate(None, first, [PiiEvaluator()]).summary()["no_pii"].mean == 0


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"headers": {"x-api-key": SECRET}}),
        json.dumps(json.dumps({"api_key": SECRET})),
        str({"Authorization": f"Basic {SECRET}"}),
        f"https://files.example/a?X-Amz-Signature={SECRET}",
    ],
)
def test_a_credential_in_a_passage_or_an_error_is_not_stored(text):
    def app(inputs):
        if inputs["input"] == "crash":
            raise RuntimeError(text)
        return {"answer": "a", "context": [Document(text, metadata={"source": text})]}

    judge = RubricEvaluator("context_relevance", Scripted("Score: 4"))
    evaluate(app, [{"input": "q"}, {"input": "crash"}], [judge])
    stored = stored_bytes()
    assert b"[redacted]" in stored
    assert SECRET.encode() not in stored


def test_an_example_key_is_kept():
    assert redact('{"api_key": "YOUR_API_KEY"}') == '{"api_key": "YOUR_API_KEY"}'


TOKEN = "ghp_" + "A1b2C3d4E5f6" * 3


def in_outputs(outputs):
    return "ghp_" not in str(outputs)


def in_context(context):
    return "ghp_" not in str(context)


def in_metadata(metadata):
    return "ghp_" not in str(metadata)


def in_case(case):
    return "ghp_" not in str(case.outputs)


def in_run(run, example):
    return "ghp_" not in str(run.outputs)


def leaks_beside_the_answer(_):
    return {"output": "Done.", "context": [f"Use {TOKEN}"]}


def leaks_in_the_first_turn(messages):
    return f"Use {TOKEN}" if len(messages) == 1 else "Bye."


@pytest.mark.parametrize(
    ("app", "check"),
    [
        *[(leaks_beside_the_answer, one) for one in (in_outputs, in_context, in_metadata)],
        *[(leaks_beside_the_answer, one) for one in (in_case, in_run)],
        (converse(leaks_in_the_first_turn), EachTurnEvaluator(PiiEvaluator())),
    ],
)
def test_a_masked_leak_keeps_its_score_in_a_regrade_and_passes_no_new_check(app, check):
    data = [{"inputs": {"turns": ["Hi", "Thanks"]}, "metadata": {"note": TOKEN}}]
    graded = evaluate(app, data, [check])
    [key] = graded.summary()
    assert graded.summary()[key].mean == 0
    assert evaluate(None, graded, [check]).summary()[key].mean == 0

    unchecked = evaluate(app, data, [ExactMatchEvaluator()])
    [row] = evaluate(None, unchecked, [check]).rows()
    assert "masked" in row.score(key).error.message


def test_a_masked_reference_fails_no_right_answer():
    answer = f"Use {TOKEN}"
    first = evaluate(
        lambda _: "No.", [{"input": "q", "reference": answer}], [ExactMatchEvaluator()]
    )
    [row] = evaluate(lambda _: answer, first, [ExactMatchEvaluator()]).rows()
    assert "masked" in row.score("exact_match").error.message


def test_a_check_of_a_graphs_whole_state_unmasks_nothing(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_KEY", SECRET)
    llm = Scripted("Score: 4")
    checks = [
        PiiEvaluator(prediction_key="*"),
        RubricEvaluator("coherence", llm, prediction_key="*"),
    ]
    evaluate(agent_saying("Done."), [{"input": "q"}], checks)
    assert SECRET not in llm.prompts[0]
    assert SECRET.encode() not in stored_bytes()


def test_what_a_model_was_sent_can_be_checked():
    check = EachStepEvaluator(PiiEvaluator(), "model", read="inputs")
    experiment = evaluate(agent_saying("Done."), [{"input": "I am jo@example.com"}], [check])
    assert experiment.summary()["no_pii_each_model_input"].mean == 0
