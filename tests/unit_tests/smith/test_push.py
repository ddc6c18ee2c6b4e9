import json

import pytest
from langchain_classic.smith import RunEvalConfig, run_on_dataset
from langsmith.utils import LangSmithError

import langchain_customeval as ce
from langchain_customeval.smith import local as api
from tests.support import Scripted, experiment_of, section


def counts(server):
    return [
        server.store.database.value(f"SELECT count(*) FROM {table}")
        for table in ("examples", "runs", "feedback")
    ]


@pytest.mark.parametrize(
    ("path", "after"), [("/examples/bulk", 1), ("/runs/batch", 1), ("/feedback", 130)]
)
def test_an_interrupted_push_is_finished_without_duplicates(server, remote, fail, path, after):
    experiment = experiment_of([n / 250 for n in range(250)], "v1")
    fail(path, after)
    with pytest.raises(LangSmithError):
        ce.push(experiment, remote)
    seen = fail()
    ce.push(experiment, remote)
    again = ce.push(experiment, remote)
    assert (counts(server), again.examples, again.runs, again.feedback) == ([250] * 3, 0, 0, 0)
    assert ce.load_experiment("v1", server.store.folder).summary() == experiment.summary()
    assert "/runs/query" not in {request.path for request in seen}


def test_feedback_carries_reasoning_error_flag_trace_and_unclamped_scores(server, remote):
    judge = ce.RelevanceEvaluator(Scripted(lambda p: "Fine.\n80" if section(p) == "a" else ""))
    rows = [{"input": "q", "prediction": text} for text in "ab"]
    experiment = ce.evaluate(None, rows, [judge, ce.as_evaluator(lambda text: 1e6, key="big")])
    experiment.label(0, "big", 1)
    ce.push(experiment, remote)
    good, bad = sorted(
        remote.list_feedback(feedback_key=["scored_relevance"]), key=lambda f: f.score is None
    )
    assert (good.score, good.comment, bad.score, bad.extra) == (
        0.8,
        "Fine.\n80",
        None,
        {"error": True},
    )
    assert remote.read_run(good.feedback_source.metadata["__run"]["run_id"]).outputs == {
        "reply": "Fine.\n80"
    }
    assert {(f.score, f.value) for f in remote.list_feedback(feedback_key=["big"])} == {
        (None, "1000000.0")
    }
    assert [f.score for f in remote.list_feedback(feedback_key=["big.label"])] == [1]


def test_a_traced_experiment_keeps_its_trees_and_shares_examples(server, remote, client):
    client.create_examples(
        dataset_id=client.create_dataset("d").id, examples=[{"inputs": {"q": "a"}}]
    )
    remote.create_dataset("d")
    config = RunEvalConfig(custom_evaluators=[ce.RelevanceEvaluator(Scripted("80"))])
    for name in ("v1", "v2"):
        client.run_on_dataset(
            "d", (lambda inputs: inputs["q"]) | Scripted("hi"), evaluation=config, project_name=name
        )
        ce.push(ce.load_experiment(name), remote)
    assert {d.name: d.example_count for d in remote.list_datasets()} == {
        "d": 0,
        "d (customeval)": 1,
    }
    assert counts(server)[1:] == counts(client.server)[1:]
    root, *children = sorted(remote.list_runs(project_name="v1"), key=lambda run: run.dotted_order)
    assert [(run.parent_run_id, run.trace_id) for run in children] == [(root.id, root.id)] * 2


def test_a_strangers_project_is_left_alone(remote):
    remote.create_project("v1")
    with pytest.raises(ce.InputError, match="name="):
        ce.push(experiment_of([1], "v1"), remote)


def test_hosted_users_keep_their_feedback_where_session_id_is_required(
    server, remote, fail, monkeypatch
):
    monkeypatch.setitem(
        api.INFO, "instance_flags", {"ch_query_enabled": False, "sdb_query_enabled": True}
    )
    remote.create_examples(
        dataset_id=remote.create_dataset("d").id, examples=[{"inputs": {"q": "a"}}]
    )
    hosted, seen = ce.SmithClient(server.api_url, api_key=server.api_key), fail()
    config = RunEvalConfig(
        custom_evaluators=[ce.ExactMatchEvaluator(), ce.as_evaluator(lambda text: 1e6)]
    )
    run_on_dataset(hosted, "d", lambda inputs: "x", evaluation=config, project_name="p")
    hosted.close()
    sent = [json.loads(request.body) for request in seen if request.path == "/feedback"]
    project = str(remote.read_project(project_name="p").id)
    assert [(one["session_id"], one.get("error"), one.get("score")) for one in sent] == [
        (project, True, None),
        (project, None, None),
    ]
