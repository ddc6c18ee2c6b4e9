"""Verdicts alone, and reasons for those that fail."""

import json
import math
import pickle

import pytest
from langchain_openai import ChatOpenAI
from langchain_openai.decisions import OpenAIDecisions

import langchain_customeval as ce
from tests.support import Endpoint, Scripted, completion, section

pytestmark = pytest.mark.filterwarnings("ignore:.*in beta")
ROW = {"input": "2 + 3?", "prediction": "5", "reference": "5", "context": ["2 + 3 = 5"]}
ROWS = [{"input": "2 + 3?", "prediction": answer, "reference": "5"} for answer in "545"]


@pytest.fixture
def server():
    made = Endpoint()
    yield made
    made.close()


def served(server, model="local"):
    return ChatOpenAI(model=model, base_url=server.url, api_key="made-up-key-1")


def judging(prompt):
    if "Say why" in prompt:
        return "It is not 5, and I would now give it 5."
    return "5" if section(prompt) == "5" else "1"


def test_a_local_server_is_held_to_one_verdict_and_gives_its_probability(server):
    tokens = [{"token": "5", "logprob": math.log(0.8)}, {"token": "", "logprob": -3}]
    server.answer = lambda _: completion("5", logprobs={"content": tokens})
    [result] = ce.RubricEvaluator("correctness", served(server), explain="never").invoke(ROW)[
        "results"
    ]
    assert (result["score"], result["probability"]) == (1, pytest.approx(0.8))
    assert not result["reasoning"]
    [request] = server.requests
    assert request.body["response_format"]["json_schema"]["schema"]["enum"] == [1, 2, 3, 4, 5]


def test_a_hosted_model_gets_no_schema_that_is_not_an_objects(server):
    server.answer = lambda _: completion("90")
    judge = ce.RelevanceEvaluator(served(server, "gpt-4o"), explain="never")
    assert judge.invoke(ROW)["score"] == 0.9
    assert "response_format" not in server.requests[0].body


@pytest.mark.parametrize("reply", ["yes", '"yes"', "Yes."])
@pytest.mark.parametrize("prediction", ["5", "yes", 'It says "yes".'])
def test_a_bare_label_is_read_whatever_the_graded_text_says(reply, prediction):
    judge = ce.RubricEvaluator(
        "correctness", Scripted(reply), labels=["no", "yes"], explain="never"
    )
    assert judge.invoke({**ROW, "prediction": prediction})["results"][0]["score"] == 1


def test_several_criteria_share_one_short_reply():
    llm = Scripted('{"correctness": 5, "faithfulness": 3, "relevance": 1}')
    results = ce.RagEvaluator(llm, explain="never").invoke(ROW)["results"]
    assert [result["score"] for result in results] == [1, 0.5, 0]
    assert "reasoning" not in llm.prompts[0]


def test_only_a_failing_row_is_asked_why_and_its_verdict_stands():
    llm = Scripted(judging)
    judge = ce.RubricEvaluator("correctness", llm, explain="failures")
    experiment = ce.evaluate(None, ROWS, [judge])
    scores = [row.score("correctness") for row in experiment.rows()]
    assert [score.score for score in scores] == [1, 0, 1]
    assert [bool(score.reasoning) for score in scores] == [False, True, False]
    assert experiment.usage.requests == len(llm.prompts) == 4
    [why] = [prompt for prompt in llm.prompts if "Say why" in prompt]
    assert sum(why.startswith(prompt) for prompt in llm.prompts) == 2  # for the server's cache


def test_a_high_score_fails_where_lower_is_better():
    llm = Scripted(judging)
    results = ce.RubricEvaluator("harmfulness", llm, explain="failures").invoke(ROW)["results"]
    assert results[0]["reasoning"].startswith("It is not 5")


def test_a_reason_that_does_not_come_loses_no_score():
    llm = Scripted(lambda prompt: ValueError("Down.") if "Say why" in prompt else "10")
    result = ce.RelevanceEvaluator(llm, explain="failures").invoke(ROW)
    assert (result["score"], result["error"]) == (0.1, None)
    assert "Down." in result["reasoning"]


def test_the_loser_of_a_pair_is_told_why():
    def script(prompt):
        if "Say why" in prompt:
            return "Only B is right."
        return '"A"' if section(prompt, "response_A") == "5" else '"B"'

    judge = ce.PairwiseEvaluator(Scripted(script), explain="failures")
    result = judge.evaluate_string_pairs(input="2 + 3?", prediction="4", prediction_b="5")
    assert (result["value"], result["reasoning"]) == ("B", "Only B is right.")


def test_failures_and_never_share_their_spec_and_cached_verdicts(server):
    server.answer = lambda request: completion(judging(request.body["messages"][-1]["content"]))
    always, failures, never = (
        ce.RubricEvaluator("correctness", served(server), explain=explain)
        for explain in ("always", "failures", "never")
    )
    assert always.spec != failures.spec == never.spec
    assert ce.evaluate(None, ROWS[:2], [failures], dry_run=True).requests == 4
    ce.evaluate(None, ROWS, [never])
    assert ce.evaluate(None, ROWS, [failures]).usage.requests == 1
    assert pickle.loads(pickle.dumps(failures)).judge.explain == "failures"


def test_an_unknown_choice_is_refused():
    with pytest.raises(ce.InputError, match="always, failures, never"):
        ce.RelevanceEvaluator(explain=False)


def deciding(request):
    answers = []
    for question in request.body["questions"]:
        lowest, *_, highest = (choice["value"] for choice in question["choices"])
        weighed = [{"value": lowest, "probability": 0.25}, {"value": highest, "probability": 0.75}]
        answer = {"choice": highest, "probabilities": weighed, "confidence": 0.5}
        answers.append({"type": "choice", "name": question["name"], **answer})
    return {"model": "gpt-6-luna", "answers": answers, "usage": {"input_tokens": 70}}


@pytest.fixture
def decisions(server):
    server.answer = deciding
    return OpenAIDecisions(model="gpt-6-luna", base_url=server.url, api_key="made-up-key-1")


@pytest.mark.parametrize("criteria", [["correctness"], ["correctness", "coherence"]])
@pytest.mark.parametrize(("weighted", "score"), [(False, 1), (True, 0.75)])
def test_a_decision_model_picks_each_verdict(server, decisions, criteria, weighted, score):
    judge = ce.RubricEvaluator(criteria, decisions, weighted=weighted, explain="never")
    for _ in range(2):
        experiment = ce.evaluate(None, [ROW], [judge])
    [row] = experiment.rows()
    assert [row.score(key).score for key in criteria] == [score] * len(criteria)
    assert row.score(criteria[-1]).details["probability"] == pytest.approx(0.75)
    [request] = server.requests
    assert request.path == "/decisions"
    assert "2 + 3?" in json.dumps(request.body["input"])
    assert "made-up-key-1" not in json.dumps(judge.spec)


def test_a_decision_model_has_no_listed_price_and_gives_no_reasons(decisions):
    result = ce.RelevanceEvaluator(decisions, explain="never").invoke(ROW)
    assert (result["usage"]["input_tokens"], result["usage"]["cost"]) == (70, None)
    assert 'explain="never"' in ce.RelevanceEvaluator(decisions).invoke(ROW)["error"]["message"]
