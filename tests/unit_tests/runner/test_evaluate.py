import asyncio
import gc
import os
import threading

import pytest
from langchain_core.runnables import RunnableLambda

import langchain_customeval as ce
from tests.support import Scripted, python
from tests.unit_tests.runner.support import DATA, MATCH, echo


async def async_echo(inputs):
    return {"answer": inputs["input"], "context": ["found"]}


def stream(inputs):
    yield from inputs["question"]


@pytest.mark.parametrize(
    "app",
    [
        echo,
        async_echo,
        stream,
        RunnableLambda(echo),
        RunnableLambda(async_echo),
        Scripted(lambda text: text),
    ],
)
def test_every_kind_of_application(app):
    for experiment in (ce.evaluate(app, DATA, MATCH), asyncio.run(ce.aevaluate(app, DATA, MATCH))):
        summary = experiment.summary()["exact_match"]
        assert (summary.mean, summary.scored, summary.high) == (1, 10, 1)
        assert summary.low == pytest.approx(0.025**0.1)


def test_the_application_never_sees_the_reference_or_the_metadata():
    seen = []
    ce.evaluate(
        seen.append, [{"question": "q", "expected": "r", "context": "c", "note": "n"}], MATCH
    )
    assert seen == [{"question": "q", "input": "q", "context": "c"}]


def test_rows_run_concurrently_and_the_collector_is_restored():
    meeting, before = threading.Barrier(10, timeout=20), gc.get_threshold()
    assert ce.evaluate(lambda _: meeting.wait(), DATA, MATCH).summary()["exact_match"].scored == 10
    assert gc.get_threshold() == before


def test_text_survives_under_an_ascii_locale():
    code = r"""
import json, langchain_customeval as ce
text = "\u4e2d\u6587 \U0001f600 \u2028 \x00 \ud800"
open("d.jsonl", "w", encoding="utf-8-sig").write(json.dumps({"input": text, "output": text}))
echo = lambda prediction: {"score": 0, "reasoning": prediction}
run = ce.evaluate(None, "d.jsonl", [echo], name="e")
[row] = ce.load_experiment("e").rows()
assert row.texts()["prediction"] == row.scores["lambda"].reasoning == text
run.to_jsonl("o.jsonl"), run.to_csv("o.csv"), run.to_html().encode(), run.to_pandas()
assert ce.load_dataset("o.jsonl")[0].prediction == text
import sys; from langchain_customeval.cli.main import main
sys.argv = ["customeval", "score", "d.jsonl", "-e", "length(99)"]
main()
"""
    printed = python(
        code, env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    )
    assert r"\u4e2d\u6587" in printed


def test_a_stored_experiment_is_graded_again_without_the_application():
    first = ce.evaluate(async_echo, DATA, MATCH, repeats=2)
    again = ce.evaluate(
        None, first, [lambda context, case: context == ["found"] and case.latency > 0]
    )
    assert (again.summary()["lambda"].mean, len(again)) == (1, 20)


def test_evaluate_traces_nothing_unless_asked(endpoint, judge_server):
    default = endpoint()
    code = """
import langchain_customeval as ce
from langchain_core.runnables import RunnableLambda
ce.evaluate(RunnableLambda(str), [{"input": "q"}], [ce.RelevanceEvaluator()])
"""
    python(
        code,
        env={
            **os.environ,
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": default.url,
            "LANGSMITH_API_KEY": "k",
        },
    )
    assert (default.requests, judge_server.stats()["requests"]) == ([], 1)


def test_the_progress_bar_shows_counts_and_cost(judge_server, capsys):
    ce.evaluate(echo, DATA, [ce.RelevanceEvaluator()], progress=True, name="v1")
    assert "10/10 0 unscored, $0.000" in capsys.readouterr().err
