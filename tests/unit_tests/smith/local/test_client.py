import asyncio
import os
import socket
from datetime import UTC, datetime
from uuid import uuid4

import pytest
import requests
from langchain_classic.smith import RunEvalConfig
from langsmith import get_tracing_context
from langsmith.utils import LangSmithConflictError, LangSmithError

import langchain_customeval as ce
from tests.support import python


def dataset_of(client, count=3):
    dataset = client.create_dataset("d")
    examples = [
        {
            "inputs": {"q": str(n)},
            "outputs": {"a": str(n)},
            "metadata": {"odd": n % 2},
            "split": "test" if n else "train",
        }
        for n in range(count)
    ]
    return dataset, client.create_examples(dataset_id=dataset.id, examples=examples)["example_ids"]


def test_examples_are_paged_filtered_and_versioned(client):
    dataset, ids = dataset_of(client, 250)

    def listed(**query):
        return [e.outputs["a"] for e in client.list_examples(dataset_name="d", **query)]

    assert listed() == list(map(str, range(250)))
    assert (listed(splits=["train"]), len(listed(metadata={"odd": 1}))) == (["0"], 125)
    before = datetime.now(UTC)
    client.update_example(ids[0], outputs={"a": "new"})
    client.delete_example(ids[1])
    assert (listed(limit=2), listed(limit=2, as_of=before)) == (["new", "2"], ["0", "1"])
    assert (listed(splits=["train"]), client.read_dataset(dataset_id=dataset.id).example_count) == (
        ["new"],
        249,
    )
    with pytest.raises(LangSmithConflictError):
        client.create_dataset("d")
    client.delete_dataset(dataset_name="d")
    assert not client.has_dataset(dataset_name="d")


def test_runs_and_feedback_read_back_through_old_and_new_calls(client):
    dataset_of(client)
    config = RunEvalConfig(custom_evaluators=[ce.ExactMatchEvaluator()])
    client.run_on_dataset("d", lambda inputs: inputs["q"], evaluation=config, project_name="p")
    with pytest.raises(ValueError, match="use a different name"):
        client.run_on_dataset("d", lambda inputs: inputs["q"], project_name="p")
    runs, project = (
        list(client.list_runs(project_name="p", is_root=True)),
        client.read_project(project_name="p"),
    )

    async def query():
        return [
            run
            async for run in client.runs.query(
                project_ids=[str(project.id)], selects=["OUTPUTS"], page_size=2
            )
        ]

    assert [run.outputs for run in asyncio.run(query())] == [run.outputs for run in runs]
    first, *_ = feedback = list(client.list_feedback(run_ids=[run.id for run in runs]))
    assert [(f.key, f.score, f.session_id) for f in feedback] == [
        ("exact_match", True, project.id)
    ] * 3
    client.update_feedback(first.id, score=0)
    client.create_feedback(runs[0].id, "exact_match", score=1)
    experiment = ce.load_experiment("p")
    assert (experiment.summary()["exact_match"].mean, ce.calibrate(experiment).labelled) == (
        pytest.approx(2 / 3),
        1,
    )
    client.delete_project(project_name="p")
    assert (ce.list_experiments(), list(client.list_feedback())) == ([], [])


def test_same_named_results_are_both_kept(client):
    dataset_of(client)
    evaluators = [ce.BlocklistEvaluator(["0"]), ce.BlocklistEvaluator(["0", "1"])]
    client.run_on_dataset(
        "d",
        lambda inputs: inputs["q"],
        evaluation=RunEvalConfig(custom_evaluators=evaluators),
        project_name="p",
    )
    assert {key: round(one.mean, 2) for key, one in ce.load_experiment("p").summary().items()} == {
        "blocklist": 0.67,
        "blocklist (2)": 0.33,
    }


def test_what_is_not_supported_is_said_and_not_ignored(client):
    for call in (
        lambda: client.create_annotation_queue(name="q"),
        lambda: list(client.list_runs(query="slow runs")),
    ):
        with pytest.raises(LangSmithError, match="LocalClient does not support"):
            call()


def test_the_server_checks_key_host_and_origin_and_closes():
    client = ce.LocalClient()
    session, key = requests.Session(), {"X-API-Key": client.api_key}
    session.trust_env = False
    headers = [
        key,
        {},
        {"X-API-Key": "wrong"},
        key | {"Host": "other.example"},
        key | {"Origin": "http://other.example"},
    ]
    assert [session.get(f"{client.api_url}/info", headers=h).status_code for h in headers] == [
        200,
        401,
        401,
        403,
        403,
    ]
    assert session.post(f"{client.api_url}/runs", data="{", headers=key).status_code == 422
    client.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", client.server.port))


LEAKY = """
import asyncio, langsmith
from langchain_classic.smith import RunEvalConfig, arun_on_dataset, run_on_dataset
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda
import langchain_customeval as ce

client, llm = ce.LocalClient(), FakeListChatModel(responses=["80"])
client.create_examples(dataset_id=client.create_dataset("d").id, examples=[{"inputs": {"q": "a"}}])
helper = langsmith.traceable(lambda: 1, name="helper")
def foreign(run, example):
    return {"key": "foreign", "score": helper()}
ours = [ce.RelevanceEvaluator(llm), ce.as_evaluator(lambda prediction: helper(), key="f")]
evaluators = [ce.combine(ours), foreign]
app = RunnableLambda(lambda inputs: helper() and "text")
config = RunEvalConfig(custom_evaluators=evaluators)
run_on_dataset(client, "d", app, evaluation=config)
run_on_dataset(client, "d", app, evaluation=config, concurrency_level=0)
assert langsmith.get_tracing_context()["client"] is None
asyncio.run(arun_on_dataset(client, "d", app, evaluation=config))
langsmith.evaluate(app, "d", evaluators, client=client)
asyncio.run(langsmith.aevaluate(app, "d", evaluators, client=client))
examples = list(client.list_examples(dataset_name="d"))
langsmith.evaluate(lambda inputs: "text", examples, ours, upload_results=False)
for experiment in ce.list_experiments():
    [row] = experiment.rows()
    print(row.texts()["prediction"], *(row.scores[k].score for k in sorted(row.scores)))
"""


@pytest.mark.parametrize(
    "more",
    [
        {},
        {
            "LANGSMITH_TRACING_SAMPLING_RATE": "0",
            "LANGSMITH_HIDE_OUTPUTS": "true",
            "LANGSMITH_TRACING_MODE": "hybrid",
            "LANGSMITH_PROJECT": "production",
        },
    ],
)
def test_nothing_leaves_whatever_the_environment_says(endpoint, more):
    default = endpoint()
    variables = {
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_API_KEY": "k",
        "NO_PROXY": "",
        "no_proxy": "",
        **more,
    }
    variables |= dict.fromkeys(
        ("LANGSMITH_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        default.url,
    )
    printed = python(LEAKY, env=os.environ | variables)
    assert printed.splitlines()[-5:] == ["text 1.0 1.0 0.8"] * 5
    assert [(r.method, r.path) for r in default.requests if not r.path.endswith("/info")] == []


def test_an_evaluator_that_raises_leaves_no_diversion_behind(client):
    dataset_of(client, 1)
    config = RunEvalConfig(custom_evaluators=[lambda run, example: 1 / 0])
    client.run_on_dataset("d", lambda inputs: "a", evaluation=config, concurrency_level=0)
    assert get_tracing_context()["client"] is None


def test_replica_endpoints_are_refused(monkeypatch):
    monkeypatch.setenv("LANGSMITH_RUNS_ENDPOINTS", '{"http://127.0.0.1:9": "k"}')
    with pytest.raises(ce.InputError, match="LANGSMITH_RUNS_ENDPOINTS"):
        ce.LocalClient()


def test_feedback_that_arrives_before_its_run_is_kept(client):
    dataset, ids = dataset_of(client, 1)
    project, run_id = client.create_project("p", reference_dataset_id=dataset.id), uuid4()
    client.create_feedback(
        run_id, "k", score=0.5, session_id=project.id, feedback_source_type="model"
    )
    client.create_run("app", {}, "chain", id=run_id, project_name="p", reference_example_id=ids[0])
    experiment = ce.load_experiment("p")
    assert experiment.summary()["k"].mean == 0.5
    assert ce.compare(experiment, experiment).metrics["k"].verdict is None
