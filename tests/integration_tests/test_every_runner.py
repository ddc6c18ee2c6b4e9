"""Every evaluator in the package, through every runner, against its own direct call."""

import pickle

import langsmith
import pytest
from langchain_classic.smith import RunEvalConfig
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langsmith.evaluation import evaluate_comparative

import langchain_customeval as ce
from tests.integration_tests.runners import COLUMNS, RUNNERS, catalogue, found
from tests.support import Scripted, scores, section

INPUTS = {"question": "How many legs has a spider?", "context": ["A spider has 8 legs.", "8"]}
REFERENCE, METADATA = {"answer": "8"}, COLUMNS
USED = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
REPLY = AIMessage("8", usage_metadata=USED, response_metadata={"model_name": "gpt-4o"})
PROMPT = ChatPromptTemplate.from_template("{question}")


@pytest.fixture(scope="module")
def loaded():
    """Keeps the local models in memory from test to test."""
    return []


def dataset(client, count=1):
    rows = [
        {
            "inputs": INPUTS | {"question": INPUTS["question"] + " " * n},
            "outputs": REFERENCE,
            "metadata": METADATA,
        }
        for n in range(count)
    ]
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=rows)


@pytest.mark.parametrize("runner", RUNNERS)
def test_the_same_keys_and_scores_everywhere(client, judge_server, loaded, runner):
    dataset(client)
    # One reply does not show whether a tool was called, and a conversation does.
    app = (
        PROMPT
        | Scripted(REPLY)
        | (lambda reply: {"messages": [("user", INPUTS["question"]), reply]})
    )
    evaluators = catalogue()
    evaluators = [one for one in evaluators if not isinstance(one, ce.RetrievalEvaluator)]
    loaded.append(evaluators)
    row = {"input": INPUTS["question"], "context": INPUTS["context"], "reference": "8", **METADATA}
    pipe = (
        app
        | RunnableLambda(lambda reply: {"prediction": reply, **row})
        | ce.combine(pickle.loads(pickle.dumps(evaluators)))
    )
    expected = scores(pipe.invoke(INPUTS)) | {"latency_ok": True}  # a pipe has no timed run
    RUNNERS[runner](client, app, evaluators)
    assert None not in expected.values()
    assert len(expected) > 35
    assert found() == pytest.approx(
        {key: float(score) for key, score in expected.items()}, rel=1e-4
    )


APPS = {
    "text": lambda inputs: "8",
    "dict": lambda inputs: {"reply": "8"},
    "message": lambda inputs: REPLY,
    "blocks": lambda inputs: AIMessage(
        [{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": "8"}]
    ),
    "parser": PROMPT | Scripted("8") | StrOutputParser(),
    "graph": lambda inputs: {"messages": [("user", "q"), REPLY]},
}


@pytest.mark.parametrize("runner", ["run_on_dataset", "langsmith.evaluate", "evaluate"])
@pytest.mark.parametrize("app", APPS)
def test_every_shape_of_output(client, runner, app):
    dataset(client)
    RUNNERS[runner](client, APPS[app], [ce.ExactMatchEvaluator()])
    assert found() == {"exact_match": 1}
    assert (
        ce.evaluate(None, ce.list_experiments()[0], [ce.ExactMatchEvaluator()])
        .summary()["exact_match"]
        .mean
        == 1
    )


@pytest.mark.parametrize("model", [Scripted("8"), FakeListLLM(responses=["8"])])
def test_a_bare_model_in_run_on_dataset(client, model):
    client.create_examples(
        dataset_id=client.create_dataset("d").id,
        examples=[{"inputs": {"input": "q"}, "outputs": REFERENCE}],
    )
    RUNNERS["run_on_dataset"](client, model, [ce.ExactMatchEvaluator()])
    assert found() == {"exact_match": 1}


@pytest.mark.parametrize("runner", [name for name in RUNNERS if name != "handler"])
def test_failures_are_typed_and_spare_the_other_evaluators(client, runner):
    dataset(client, 10)
    llm = Scripted("80")
    app = RunnableLambda(lambda inputs: str(1 / (not inputs["question"].endswith(" " * 7))))
    evaluators = [
        ce.as_evaluator(lambda text: 1 / 0, key="broken"),
        ce.RelevanceEvaluator(llm),
        ce.BlocklistEvaluator(["x"]),
    ]
    RUNNERS[runner](client, app, evaluators)
    [experiment] = ce.list_experiments()
    assert {key: (one.scored, one.reasons) for key, one in experiment.summary().items()} == {
        "broken": (0, {"evaluator_error": 7, "application_error": 3}),
        "scored_relevance": (7, {"application_error": 3}),
        "blocklist": (7, {"application_error": 3}),
    }
    assert (len(llm.prompts), "7 of 10" in str(experiment)) == (7, True)


@pytest.mark.parametrize(
    "runner",
    ["run_on_dataset", "arun_on_dataset", "langsmith.evaluate", "langsmith.aevaluate", "combined"],
)
def test_the_judges_trace_is_linked_to_its_feedback(client, judge_server, runner):
    dataset(client)
    RUNNERS[runner](client, RunnableLambda(lambda inputs: "8"), [ce.RelevanceEvaluator()])
    [feedback] = client.list_feedback()
    trace = list(client.list_runs(trace_id=feedback.feedback_source.metadata["__run"]["run_id"]))
    assert [run.name for run in trace if run.run_type == "llm"] == ["ChatOpenAI"]
    assert {run.session_id for run in trace} == {client.read_project(project_name="evaluators").id}


def test_a_criterion_that_does_not_apply_is_counted_apart(client, judge_server):
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=[{"inputs": INPUTS}])
    RUNNERS["run_on_dataset"](client, lambda inputs: "8", [ce.RagEvaluator()])
    correctness = ce.list_experiments()[0].summary()["correctness"]
    assert (correctness.not_applicable, correctness.unscored) == (1, 0)
    assert {f.key for f in client.list_feedback()} == {"faithfulness", "relevance"}


def test_summary_evaluators_in_both_langsmith_runners(client):
    dataset(client, 2)
    summaries = [ce.classification_summary(measure) for measure in ("f1", "confusion_matrix")]
    client.run_on_dataset(
        "d", lambda inputs: "8", evaluation=RunEvalConfig(batch_evaluators=summaries)
    )
    langsmith.evaluate(lambda inputs: "8", "d", summary_evaluators=summaries, client=client)
    given = sorted((f.key, f.score or f.value) for f in client.list_feedback() if f.key == "f1")
    assert given == [("f1", 1)] * 2
    assert [f.value for f in client.list_feedback(feedback_key=["confusion_matrix"])] == [
        {"8": {"8": 2}}
    ] * 2


def test_pairwise_in_evaluate_comparative(client):
    dataset(client, 2)
    names = [
        langsmith.evaluate(lambda inputs, text=text: text, "d", client=client).experiment_name
        for text in ("six", "eight")
    ]
    judge = ce.PairwiseEvaluator(
        Scripted(lambda p: "[[A]]" if section(p, "response_A") == "eight" else "[[B]]")
    )
    evaluate_comparative(tuple(names), [judge], client=client)
    given = sorted(
        (client.read_run(f.run_id).outputs["output"], f.score) for f in client.list_feedback()
    )
    assert given == [("eight", 1)] * 2 + [("six", 0)] * 2
