import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import HTML
from tests.support import Scripted


def record_calls(client, days=3, calls=10):
    """On each day, one more call than the day before scores 0, and the last one crashes."""
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    for day in range(days):
        for call in range(calls):
            run_id = uuid4()
            start = noon - timedelta(days=days - day, seconds=call)
            crashed = call == calls - 1
            client.create_run(
                "app",
                {"input": f"Question {day}.{call}"},
                "chain",
                id=run_id,
                project_name="prod",
                start_time=start,
                end_time=start + timedelta(seconds=2),
                extra={"metadata": {"version": "v2" if call <= day else "v1"}},
                outputs=None if crashed else {"output": "No idea." if call <= day else "Fine."},
                error=f"TimeoutError('after {day}1 s')" if crashed else None,
            )
    helpful = ce.as_evaluator(lambda prediction: prediction == "Fine.", key="helpful")
    ce.score_project("prod", [helpful], client=client, since=timedelta(days=days + 1))


def judge(prompt):
    causes = [{"name": "Gives up", "description": HTML}]
    return json.dumps({"causes": causes, "cause": "Gives up"})


@pytest.fixture
def traffic(client):
    record_calls(client)
    return ce.load_traffic("prod", client=client)


def test_a_projects_scores_show_over_time(page, visit, client):
    record_calls(client)
    visit()
    page.get_by_role("link", name="prod").click()
    page.get_by_role("button", name="Show over time").click()
    page.get_by_role("link", name="day", exact=True).click()
    expect(page.locator("circle")).to_have_count(3)
    means = page.locator("tbody td:nth-child(2)").all_text_contents()
    assert means == ["0.800", "0.700", "0.600"]
    page.locator("circle").last.click()
    expect(page.locator("[data-count]")).to_have_text("10 rows")


def test_failures_are_grouped_without_a_model_and_then_by_the_named_causes(page, visit, traffic):
    visit(traffic, "/traffic")
    names = page.locator("[data-group] h3 > :first-child")
    expect(names).to_contain_text(["cause not named", "TimeoutError"])

    ce.failure_groups(traffic, "helpful", llm=Scripted(judge))
    page.reload()
    expect(names).to_contain_text(["Gives up", "TimeoutError"])
    expect(page.locator("[data-group]").first).to_contain_text(HTML)
    page.get_by_role("link", name="All its rows").first.click()
    expect(page.locator("[data-count]")).to_have_text("6 rows")
    page.get_by_label("Feedback key").select_option("")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("main")).to_contain_text("6 rows where a metric failed for “Gives up”")


def test_showing_over_time_keeps_one_copy_with_new_calls_and_named_causes(
    page, visit, client, traffic
):
    def show(window):
        visit(f"projects/p/{client.read_project(project_name='prod').id}")
        page.get_by_label("Scored calls of").select_option(label=window)
        page.get_by_role("button", name="Show over time").click()
        return page.locator("[data-group] h3")

    ce.failure_groups(traffic, "helpful", llm=Scripted(judge))
    expect(show("the last 7 days").first).to_contain_text("Gives up6 rows")
    record_calls(client, days=9, calls=2)
    expect(show("all time").filter(has_text="Gives up")).to_contain_text("6 rows")
    expect(page.locator("main")).to_contain_text("27 of 48 rows failed")
    assert sorted(map(len, ce.list_experiments())) == [30, 48]


def test_a_fall_can_be_traced_to_a_version(page, visit, traffic):
    visit(traffic, "/traffic?by=day")
    page.get_by_role("link", name="version", exact=True).click()
    expect(page.locator(".legend span")).to_contain_text(["v1", "v2"])
    cells = page.locator("[data-split] td")
    expect(cells).to_contain_text(["v1", "24", "0.875", "v2", "6", "0.000"])
    expect(page.locator("[data-by-value]").first).to_have_text("v2: 6")
    page.locator(".line-1 circle").last.click()
    expect(page.locator("[data-count]")).to_have_text("3 rows")


def test_calls_show_their_time_and_sort_by_it(page, visit, traffic):
    visit(traffic)
    page.get_by_role("link", name="time (UTC)").click()
    latest = datetime.fromtimestamp(max(row.time for row in traffic.rows()), UTC)
    cells = page.locator(".rows tbody tr").first.locator("td")
    expect(cells).to_contain_text([f"{latest:%Y-%m-%d %H:%M:%S}", "2.00 s"])


@pytest.fixture
def chats(client):
    """Three conversations, of which two are alike, with an agent that crashes on "And then?"."""
    model = Scripted(lambda prompt: ValueError("Lost.") if "And then?" in prompt else "Noted.")
    scorer = ce.LiveScorer([ce.is_empty], client=client, project_name="chat")
    agent = scorer.attach(
        create_agent(model, system_prompt="Be kind.", checkpointer=InMemorySaver())
    )
    for thread, thing in enumerate(["kettle", "lamp", "lamp"]):
        config = {"configurable": {"thread_id": thread}}
        agent.invoke({"messages": [("user", f"My {thing} broke.")]}, config)
        agent.invoke({"messages": [("user", "It was new.")]}, config)
        with pytest.raises(ValueError, match="Lost"):
            agent.invoke({"messages": [("user", "And then?")]}, config)
    scorer.flush()
    return ce.load_traffic("chat", client=client)


def test_a_live_agents_conversation_shows_once(open_row, chats):
    said = open_row(chats, 1).locator(".split .box .text")
    expect(said).to_have_text(["My kettle broke.", "Noted.", "It was new.", "Noted."])


def test_crashed_turns_are_saved_with_their_history_and_counted(page, visit, chats, tmp_path):
    visit(chats, "/dataset?show=application_error")
    expect(page.locator("[data-count]")).to_have_text("3 rows")
    expect(page.locator("[data-examples]")).to_have_text("2 examples")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(tmp_path / "bad.jsonl")
    saved = [
        [one.text for one in example.input] for example in ce.load_dataset(tmp_path / "bad.jsonl")
    ]
    rest = ["Noted.", "It was new.", "Noted.", "And then?"]
    assert saved == [["My kettle broke.", *rest], ["My lamp broke.", *rest]]


def test_the_filtered_rows_download_as_a_data_set(page, visit, traffic, tmp_path):
    visit(traffic, "?key=helpful&max=0&q=question+2")
    page.get_by_role("link", name="Save as a data set").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(tmp_path / "bad.jsonl")
    saved = ce.load_dataset(tmp_path / "bad.jsonl")
    assert sorted(example.input for example in saved) == [f"Question 2.{n}" for n in (0, 1, 2, 9)]
    assert not any(example.reference for example in saved)


def test_two_windows_of_traffic_are_compared_without_pairing(page, visit, client, traffic):
    latest = ce.load_traffic("prod", client=client, since=timedelta(days=2, hours=12))
    visit(f"compare?baseline={traffic.id}&candidate={latest.id}")
    expect(page.locator("main")).to_contain_text("not paired")
