"""`LiveScorer`: its feedback, its queue and its exit."""

import asyncio
import threading

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda
from langsmith import tracing_context

import langchain_customeval as ce
from tests.support import python

CHAIN = (
    PromptTemplate.from_template("{q}")
    | FakeListChatModel(responses=["bad day"])
    | StrOutputParser()
)
seen_texts = ce.as_evaluator(
    lambda input, prediction: {"score": 1, "reasoning": f"{input}/{prediction}"}, key="seen"
)


def test_live_feedback_lands_on_the_calls_own_traces(remote):
    scorer = ce.LiveScorer([seen_texts])
    app = scorer.attach(CHAIN)

    async def asynchronously():
        return await app.ainvoke({"q": "3"}), "".join(
            [chunk async for chunk in app.astream({"q": "4"})]
        )

    with tracing_context(enabled=True, client=remote, project_name="live"):
        said = [
            app.invoke({"q": "1"}),
            "".join(app.stream({"q": "2"})),
            *asyncio.run(asynchronously()),
        ]
        said += [(RunnableLambda(lambda q: {"q": q}) | app).invoke("5"), *app.batch([{"q": "6"}])]
    assert (said, scorer.flush(30), scorer.counts.scored) == (["bad day"] * 6, True, 6)
    feedback = list(remote.list_feedback())
    assert sorted(f.comment for f in feedback) == [f"{n}/bad day" for n in range(1, 7)]
    runs = {run.id: run for run in remote.list_runs(project_name="live")}
    assert all(runs[f.run_id].trace_id == f.trace_id for f in feedback)


def test_an_untraced_call_is_recorded_with_its_feedback(remote):
    scorer = ce.LiveScorer([seen_texts], client=remote, project_name="live")
    scorer.attach(FakeListChatModel(responses=["hi"])).invoke("q")
    with pytest.raises(ZeroDivisionError):
        scorer.attach(RunnableLambda(lambda _: 1 / 0)).invoke("q")
    scorer.flush(30)
    assert {f.run_id for f in remote.list_feedback()} == {
        run.id for run in remote.list_runs(project_name="live", is_root=True)
    }
    assert {f.comment[:22] for f in remote.list_feedback()} == {"q/hi", "The application failed"}


def test_a_full_queue_drops_and_a_failing_server_breaks_nothing(fail, remote):
    release = threading.Event()
    scorer = ce.LiveScorer([lambda text: release.wait(30)], client=remote, max_queue=3)
    fail("/feedback", 1)
    assert [scorer.attach(CHAIN).invoke({"q": "q"}) for _ in range(10)] == ["bad day"] * 10
    release.set()
    scorer.flush(30)
    assert vars(scorer.counts) == {"scored": 1, "dropped": 7, "failed": 2}


def test_a_sample_of_zero_scores_no_call():
    graded = []
    scorer = ce.LiveScorer([ce.is_empty], sample=0, on_result=lambda run, _: graded.append(run))
    scorer.attach(CHAIN).invoke({"q": "q"})
    assert scorer.flush(30)
    assert graded == []
    assert vars(scorer.counts) == {"scored": 0, "dropped": 0, "failed": 0}


def test_the_queue_is_flushed_at_exit(judge_server, client):
    judge_server.configure(latency=0.5)
    python(
        """
import langchain_customeval as ce
from langchain_core.runnables import RunnableLambda
scorer = ce.LiveScorer([ce.RelevanceEvaluator()], client=ce.LocalClient())
scorer.attach(RunnableLambda(str.upper)).batch(list("abc"))
"""
    )
    assert [f.score for f in client.list_feedback()] == [1] * 3
