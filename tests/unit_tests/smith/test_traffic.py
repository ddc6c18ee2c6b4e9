from datetime import UTC, datetime, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langsmith import Client

import langchain_customeval as ce
from tests.support import Scripted


@tool
def look_up(order: str) -> str:
    """Find an order."""
    if order == "13":
        raise KeyError(order)
    return f"Order {order} has left."


def is_polite(prediction: str) -> bool:
    return "damn" not in prediction


@pytest.fixture
def client():
    """Its project has 60 calls of each of two versions. Half of the second's are rude."""
    with ce.LocalClient() as client:
        scorer = ce.LiveScorer([is_polite], client=client, project_name="prod")
        for version in ("v1", "v2"):

            def answer(order, is_rude=version == "v2"):
                return look_up.invoke(order) + " damn" * (is_rude and int(order) % 2 == 0)

            app = scorer.attach(RunnableLambda(answer))
            config = {"metadata": {"version": version}}
            app.batch([str(n) for n in range(60)], config, return_exceptions=True)
        scorer.flush()
        client.create_run("unscored", {"input": "q"}, "chain", project_name="prod")
        yield client


def table(traffic):
    return [
        (
            row.example,
            row.texts(),
            row.metadata,
            row.time,
            row.score("is_polite").score,
            [(step.kind, step.name) for step in row.trace.steps],
        )
        for row in traffic.rows()
    ]


def test_local_and_hosted_calls_are_the_same_rows(client):
    local = ce.load_traffic("prod", since=timedelta(days=7))
    hosted = Client(client.api_url, api_key=client.api_key, auto_batch_tracing=False)
    assert sorted(table(ce.load_traffic("prod", client=hosted))) == sorted(table(local))
    assert (len(local), local.state) == (120, "finished")
    assert table(local)[0][-1] == [("tool", "look_up")]
    by_version = {name: one["is_polite"] for name, one in local.summary("version").items()}
    assert [(round(one.mean * 60), one.crashed) for one in by_version.values()] == [
        (59, 1),
        (29, 1),
    ]


def test_it_can_be_regraded_labelled_and_reported(client):
    traffic = ce.load_traffic("prod")
    first, second = traffic.where("is_polite", status="scored").numbers[:2]
    traffic.label(first, "is_polite", "fail")
    client.create_feedback(next(traffic.rows([second])).example, "is_polite", score=1)
    again = ce.load_traffic("prod", client=client)
    assert {n: one.value for n, one in again.labels("is_polite").items()} == {first: 0, second: 1}
    regraded = ce.evaluate(None, again, [ce.ToolCallEvaluator(forbidden=["look_up"])])
    assert regraded.summary()["tool_calls"].mean == 0
    periods = regraded.trend("tool_calls").periods
    assert sum(one.scored + one.crashed for _, one in periods) == 120
    assert "has left" in again.to_html()


def test_the_bad_calls_become_a_data_set_without_their_answers(client):
    bad = ce.load_traffic("prod").where("is_polite", below=0.5)
    dataset = bad.to_dataset()
    assert (len(bad), len(dataset)) == (32, 31)  # the crash was met twice
    assert {(one.reference, one.prediction) for one in dataset} == {(None, None)}
    assert {one.input for one in dataset} == {"13", *map(str, range(0, 60, 2))}
    assert any("damn" in (one.metadata["origin"]["output"] or "") for one in dataset)


def kept_from(app, call):
    with ce.LocalClient() as client:
        scorer = ce.LiveScorer([is_polite], client=client, project_name="live")
        call(scorer.attach(app))
        scorer.flush()
    ce.load_traffic("live").to_dataset().save("kept.jsonl")
    return ce.load_dataset("kept.jsonl")


def rude_chat(state):
    state["messages"].append(AIMessage(f"{state['messages'][-1].content} damn"))
    return state["messages"][-1].content


@pytest.mark.parametrize(
    ("function", "given"),
    [
        (lambda text: "damn" if "helmet" in text else "fine", lambda: "a helmet?"),
        (rude_chat, lambda: {"messages": [HumanMessage("q")]}),
    ],
)
def test_an_application_fails_again_on_its_own_bad_calls(function, given):
    app = RunnableLambda(function)
    dataset = kept_from(app, lambda live: [live.invoke(given()), list(live.stream(given()))])
    assert (len(dataset), "damn" in str(dataset[0].input)) == (1, False)
    summary = ce.evaluate(app, dataset, [is_polite]).summary()["is_polite"]
    assert (summary.mean, summary.crashed) == (0, 0)


def test_a_turn_keeps_the_history_that_a_checkpointer_held():
    def talk(live):
        for thread, text in (
            ("a", "A bike."),
            ("b", "A helmet."),
            ("a", "Price?"),
            ("b", "Price?"),
        ):
            live.invoke({"messages": [HumanMessage(text)]}, {"configurable": {"thread_id": thread}})

    dataset = kept_from(create_agent(Scripted("Well."), checkpointer=InMemorySaver()), talk)
    assert [[message.text for message in one.input] for one in dataset][2:] == [
        ["A bike.", "Well.", "Price?"],
        ["A helmet.", "Well.", "Price?"],
    ]


def test_a_version_is_tested_against_another(client):
    traffic = ce.load_traffic("prod")
    old, new = (traffic.where(metadata={"version": one}) for one in ("v1", "v2"))
    assert ce.compare_unpaired(old, new).verdict == "fail"
    assert ce.compare_unpaired(new, old).metrics["is_polite"].improved
    assert (
        ce.compare_unpaired(old, traffic.where(metadata={"version": 3})).verdict == "inconclusive"
    )
    with pytest.raises(ce.InputError, match="share rows"):
        ce.compare_unpaired(old, traffic)


def test_days_follow_the_zone_and_the_window_is_kept():
    midnight = datetime(2026, 6, 2, tzinfo=UTC)
    with ce.LocalClient() as client:
        for hours in (-3, -1, 1, 30):
            run_id, start = uuid4(), midnight + timedelta(hours=hours)
            times = {"start_time": start, "end_time": start, "outputs": {"output": "a"}}
            client.create_run("app", {"input": "q"}, "chain", id=run_id, project_name="p", **times)
            client.create_feedback(run_id, "good", score=hours > 0, feedback_source_type="model")
    traffic = ce.load_traffic("p", until=midnight + timedelta(days=1))

    def counts(**options):
        return [(start.day, one.scored) for start, one in traffic.trend("good", **options).periods]

    assert counts() == [(1, 2), (2, 1)]
    assert counts(zone=ZoneInfo("Europe/Oslo")) == [(1, 1), (2, 2)]
    assert len(counts(by="hour")) == 3
    assert len(traffic.where(since=midnight)) == 1
    with pytest.raises(ce.InputError, match="no call in that time"):
        ce.load_traffic("p", since=timedelta(days=1))
    with pytest.raises(ce.InputError, match="no project 'q'"):
        ce.load_traffic("q")
