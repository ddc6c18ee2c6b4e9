"""A real agent and a real RAG chain that return only text, under every evaluator and runner."""

from datetime import timedelta

import langsmith
import pytest
import ray
from langchain.agents import create_agent
from langchain_classic.smith import RunEvalConfig, run_on_dataset
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tools import tool

import langchain_customeval as ce
from tests.integration_tests.runners import COLUMNS, catalogue
from tests.support import ROOT, Scripted, Shelf, calling, outcomes, used

QUESTION = "How many legs has a spider?"


@langsmith.traceable(run_type="tool")
def write_log(line):
    return "Logged."


@tool
def search(query: str) -> str:
    """Finds documents."""
    return Shelf(sources=("8", "6")).invoke(query)[0].page_content


@tool
def refund(euros: int) -> str:
    """Pays money back."""
    write_log("refund")
    return "Paid."


def decide(prompt):
    if "Paid." in prompt:
        return AIMessage("8", **used(300, 10))
    return calling(("search", {"query": "spider"}), ("refund", {"euros": 400}), **used(100, 10))


def agent(inputs):
    graph = create_agent(Scripted(decide), [search, refund])
    return graph.invoke({"messages": [inputs["question"]]})["messages"][-1].text


def rag_chain(inputs):
    chain = (
        {"context": Shelf(sources=("8", "6")), "question": RunnablePassthrough()}
        | ChatPromptTemplate.from_template("{context} {question}")
        | Scripted(AIMessage("8", **used(300, 10)))
        | StrOutputParser()
    )
    return chain.invoke(inputs["question"])


def tool_runs(run, example):
    def count(run):
        return (run.run_type == "tool") + sum(map(count, run.child_runs or []))

    return count(run)


def model_steps(trace):
    return len(trace.of_kind("model"))


def shows(text):
    return Scripted(lambda prompt: "5" if text in prompt else "1")


def evaluators():
    passage = ce.Criterion("sees_passage", "Is it there?", needs=("context",))
    return [
        *catalogue(),
        ce.ToolCallEvaluator(["search"], mode="subset", key="only_search"),
        ce.ToolCallEvaluator(["refund", "search", "write_log"], mode="any_order", key="all_calls"),
        ce.TokenLimitEvaluator(400, key="under_400"),
        ce.TrajectoryEvaluator(shows("Paid."), key="sees_result"),
        ce.RubricEvaluator(passage, shows("Text of 6")),
        ce.as_evaluator(tool_runs),
        ce.as_evaluator(model_steps),
    ]


EXPECTED = {
    agent: {"only_search": 0, "all_calls": 1, "under_400": 0, "sees_result": 1, "tool_runs": 3},
    rag_chain: {"only_search": "no_evidence", "under_400": 1, "tool_runs": 0},
}


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    yield
    ray.shutdown()


@pytest.mark.parametrize("app", EXPECTED, ids=lambda app: app.__name__)
def test_every_evaluator_gives_the_same_score_in_every_runner(
    client, judge_server, monkeypatch, app
):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # for Ray's workers
    example = {
        "inputs": {"question": QUESTION},
        "outputs": {"answer": "8"},
        "metadata": COLUMNS,
    }
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=[example])
    checks = evaluators()
    config = RunEvalConfig(custom_evaluators=checks)
    ce.evaluate(app, "d", checks, client=client, name="evaluate")
    ce.evaluate(app, "d", checks, client=client, name="traced", trace=client)
    ce.evaluate(app, "d", checks, client=client, name="ray", executor="ray", workers=1)
    run_on_dataset(client, "d", app, evaluation=config, project_name="run_on_dataset")
    langsmith.evaluate(app, "d", checks, client=client)
    run_on_dataset(client, "d", app, project_name="score_project")
    ce.score_project("score_project", checks, client=client, since=timedelta(hours=1))
    for name in ("evaluate", "ray", "run_on_dataset"):
        ce.evaluate(None, ce.load_experiment(name), checks, name=f"{name} regraded")
    ce.load_experiment("evaluate").to_jsonl("rows.jsonl")
    ce.evaluate(None, "rows.jsonl", checks, name="exported")

    found = {one.name: outcomes(next(one.rows())) for one in ce.list_experiments()}
    assert len(found) == 10
    first = found["evaluate"]
    unscored = {score for score in first.values() if isinstance(score, str)}
    assert unscored == (
        set() if app is agent else {"no_evidence"}
    )  # A chain shows no agent's loop.
    everywhere = {"sees_passage": 1, "recall": 1, "precision": 0.5, "exact_match": 1}
    assert first.items() >= (EXPECTED[app] | everywhere).items()
    close = {
        key: score if score in unscored else pytest.approx(score, rel=1e-4)
        for key, score in first.items()
    }
    for name, scores in found.items():
        assert scores == close, name


@pytest.mark.parametrize("traced", [False, True])
def test_live_scoring_and_a_guard_see_the_same_steps(client, traced):
    checks = [ce.ToolCallEvaluator(["search", "refund"], mode="subset"), tool_runs]
    seen = []
    scorer = ce.LiveScorer(checks, on_result=lambda run, results: seen.extend(results))
    with langsmith.tracing_context(enabled=traced, client=client):
        assert scorer.attach(RunnableLambda(agent)).invoke({"question": QUESTION}) == "8"
        with pytest.raises(ce.GuardError, match="Not expected: write_log"):
            ce.guard(checks[:1], app=RunnableLambda(agent)).invoke({"question": QUESTION})
    scorer.flush()
    assert [(result.key, result.score) for result in seen] == [("tool_calls", 0), ("tool_runs", 3)]


def test_a_hosted_client_supplies_traceable_calls_to_run_on_dataset(client):
    hosted = ce.SmithClient(client.api_url, api_key=client.api_key)
    example = {"inputs": {"question": QUESTION}}
    hosted.create_examples(dataset_id=hosted.create_dataset("d").id, examples=[example])
    config = RunEvalConfig(custom_evaluators=[ce.as_evaluator(tool_runs)])
    result = hosted.run_on_dataset("d", agent, evaluation=config)
    hosted.close()
    assert [one.score for row in result["results"].values() for one in row["feedback"]] == [3]
