import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import langsmith
import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

import langchain_customeval as ce
from tests.support import Shelf, outcomes

ROWS = [{"input": str(n)} for n in range(4)]


def test_metadata_kind_state_and_each_rows_time():
    before = time.time()
    first = ce.evaluate(lambda _: "a", ROWS, [ce.is_empty], metadata={"prompt": "v2"})
    stored = ce.load_experiment(first.name)
    assert (stored.kind, stored.state, stored.owed) == ("evaluate", "finished", 4)
    assert (
        stored.metadata["prompt"]
        == ce.evaluate(None, first, [ce.is_empty]).metadata["prompt"]
        == "v2"
    )
    assert all(before <= row.time <= time.time() for row in stored.rows())


HANGS = """
import threading, langchain_customeval as ce
def app(inputs):
    if inputs["input"] == "2":
        print("hanging", flush=True)
        threading.Event().wait()
    return "a"
ce.evaluate(app, [{"input": str(n)} for n in range(4)], [ce.is_empty], name="v", concurrency=1)
"""


def test_a_running_experiment_is_told_from_one_that_died():
    with subprocess.Popen([sys.executable, "-c", HANGS], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            experiment = ce.load_experiment("v")
            assert (experiment.state, len(experiment), experiment.owed) == ("running", 2, 4)
            with pytest.raises(ce.InputError, match="still running"):
                ce.evaluate(lambda _: "a", ROWS, [ce.is_empty], name="v", resume="force")
        finally:
            process.kill()
    assert (experiment.state, experiment.to_dict()["state"]) == ("died", "died")


@pytest.mark.parametrize("finishes", [True, False])
def test_a_langsmith_run_owes_its_rows(finishes):
    calls = []

    def app(inputs):
        calls.append(inputs)
        if len(calls) == 3 and not finishes:
            raise KeyboardInterrupt
        return "a"

    with ce.LocalClient() as client, contextlib.suppress(KeyboardInterrupt):
        examples = [{"inputs": row} for row in ROWS]
        client.create_examples(dataset_id=client.create_dataset("d").id, examples=examples)
        options = {"max_concurrency": 0, "num_repetitions": 2, "metadata": {"prompt": "v2"}}
        langsmith.evaluate(app, "d", [ce.is_empty], client=client, **options)
    [experiment] = ce.list_experiments()
    assert (experiment.kind, experiment.owed, experiment.metadata["prompt"]) == (
        "langsmith",
        8,
        "v2",
    )
    assert experiment.state == ("finished" if finishes else "died")


class Order(BaseModel):
    sizes: tuple[int, ...]


def exact_types(outputs):
    return outputs["order"] == Order(sizes=(1, 2)) and outputs["output"].content == "a"


def app(inputs):
    if inputs["input"] == "0":
        raise RuntimeError("down")
    Shelf().invoke("q")
    return {"output": AIMessage("a"), "order": Order(sizes=(1, 2))}


def test_the_store_and_its_export_grade_like_the_live_rows():
    checks = [exact_types, ce.RetrievalEvaluator(), ce.LatencyEvaluator(60)]
    data = [{"id": f"e{n}", "input": str(n), "reference": ["returns.md"]} for n in range(2)]
    live = ce.evaluate(app, data, checks, repeats=2)
    live.to_jsonl("rows.jsonl")
    expected = [(row.example, row.repeat, outcomes(row)) for row in live.rows()]
    assert [scores["exact_types"] for *_, scores in expected] == ["application_error"] * 2 + [1] * 2
    for source in (ce.load_experiment(live.name), "rows.jsonl"):
        again = ce.evaluate(None, source, checks)
        assert [(row.example, row.repeat, outcomes(row)) for row in again.rows()] == expected
    assert [row.example for row in ce.evaluate(app, "rows.jsonl", checks).rows()] == ["e0", "e1"]


def test_a_text_that_is_edited_in_the_export_counts():
    checks = [ce.ExactMatchEvaluator()]
    ce.evaluate(app, [{"input": "1", "reference": "b"}], checks).to_jsonl("rows.jsonl")
    line = json.loads(Path("rows.jsonl").read_text())
    Path("rows.jsonl").write_text(json.dumps(line | {"reference": "a"}))
    assert ce.evaluate(None, "rows.jsonl", checks).summary()["exact_match"].mean == 1


def test_an_object_that_could_not_be_stored_is_not_graded_again():
    def no_error(outputs):
        return not isinstance(outputs["output"], Exception)

    live = ce.evaluate(lambda _: ValueError("x"), ROWS[:1], [no_error])
    assert outcomes(next(live.rows())) == {"no_error": 0}
    assert outcomes(next(ce.evaluate(None, live, [no_error]).rows())) == {
        "no_error": "unknown_shape"
    }


def test_the_export_of_an_unfinished_run_still_owes_its_rows():
    def no_key(prediction):
        raise ce.EvaluationError("authentication", "No key.")

    ce.evaluate(lambda _: "a", ROWS, [no_key], concurrency=1).to_jsonl("rows.jsonl")
    assert ce.evaluate(None, "rows.jsonl", [ce.is_empty]).summary()["is_empty"].unscored == 3


def test_the_cached_metadata_of_a_large_run_follows_a_resume_and_goes_with_it(monkeypatch):
    monkeypatch.setattr("langchain_customeval.store.column_reader._CACHED_FROM", 1)
    data = [{"input": n, "prediction": "x", "tier": n % 2} for n in range(4)]
    ce.evaluate(None, data, [ce.is_empty], name="run")
    assert [len(ce.load_experiment("run").where(metadata={"tier": 1})) for _ in "12"] == [2, 2]
    again = ce.evaluate(None, data, [ce.is_empty, len], name="run", resume="force")
    assert len(again.where(metadata={"tier": 0})) == 2
    again.delete()
    assert again.store.database.query("SELECT * FROM record_fields") == []
