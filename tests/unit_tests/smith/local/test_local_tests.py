"""A test that is given a `LocalClient` sends nothing to the default endpoint."""

import pytest
from langsmith import Client, expect, run_trees

import langchain_customeval as ce
from langchain_customeval._support.compat.langsmith_testing import default_client
from langchain_customeval.testing import local_tests
from langchain_customeval.testing.local_tests import tracing_locally

SUITE = """
import os, langsmith, pytest
from langchain_core.runnables import RunnableLambda
from langsmith import expect, testing, traceable
from langchain_customeval import LocalClient

client = LocalClient()

@pytest.fixture
def anyio_backend():
    return "asyncio"

@traceable
def app(question):
    return RunnableLambda(lambda _: "Paris", name="chain").invoke(question)

def check(question):
    answer = app(question)
    if os.environ["LANGSMITH_TRACING"] == "true":  # which these helpers need
        testing.log_inputs({"question": question})
        testing.log_outputs({"answer": answer})
        testing.log_feedback(key="short", score=1)
        expect(answer).to_contain("Par")

@MARK(client=client, test_suite_name="capitals")
def test_plain():
    check("France?")

@pytest.mark.anyio
@MARK(client=client, test_suite_name="capitals")
async def test_async():
    check("Spain?")
    raise AssertionError("wrong")
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("tracing", ["true", "false"])
@pytest.mark.parametrize("mark", ["pytest.mark.langsmith", "langsmith.test"])
def test_a_tests_trace_stays_with_its_local_client(pytester, endpoint, monkeypatch, tracing, mark):
    default = endpoint()
    monkeypatch.setenv("LANGSMITH_ENDPOINT", default.url)
    monkeypatch.setenv("LANGSMITH_API_KEY", "k")
    monkeypatch.setenv("LANGSMITH_TRACING", tracing)
    pytester.makepyfile(SUITE.replace("MARK", mark))
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=1)
    assert [(r.method, r.path) for r in default.requests if not r.path.endswith("/info")] == []
    assert "Traceback" not in result.stderr.str()
    with ce.LocalClient(pytester.path / ".customeval") as client:
        [project] = client.list_projects(reference_dataset_name="capitals", include_stats=True)
        assert (project.run_count, project.feedback_stats["pass"]["avg"]) == (2, 0.5)
        keys = {entry.key for entry in client.list_feedback()} - {"pass"}
        assert keys == ({"short", "expectation"} if tracing == "true" else set())
        steps = {run.name for run in client.list_runs(project_id=project.id, is_root=False)}
        assert steps == ({"app", "chain"} if tracing == "true" else set())
    experiment = ce.load_experiment(project.name, pytester.path / ".customeval")
    assert (experiment.state, len(list(experiment.rows()))) == ("finished", 2)


def test_the_default_client_is_swapped_and_put_back(client):
    before = run_trees._CLIENT
    with default_client(client):
        assert run_trees.get_cached_client() is expect.value(1)._client is client
    assert (run_trees._CLIENT, expect._client) == (before, None)


def test_a_suite_that_reports_elsewhere_takes_no_local_test(client, monkeypatch):
    elsewhere = Client(client.api_url, api_key=client.api_key, auto_batch_tracing=False)
    monkeypatch.setattr(local_tests, "suites_client", lambda *_: elsewhere)
    with (
        pytest.raises(ce.InputError, match="test_suite_name="),
        tracing_locally(print, {"client": client}),
    ):
        pass
