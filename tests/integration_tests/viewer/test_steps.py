"""A row's steps and turns, which the viewer and the report must show alike."""

import re
import time

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import find_order, run_agent
from tests.support import Scripted, calling, used


def test_the_tree_opens_at_the_failing_step_with_its_details_beside_it(open_row):
    row = open_row(run_agent())
    expect(row.locator(".step.failed summary strong")).to_have_text(["check_warranty", "refund"])
    details = row.locator(".step[open] > .step-body")
    expect(details).to_contain_text(re.compile(r"refund.*400.*Paid 400 euros", re.S))
    tree = row.locator(".tree").bounding_box()
    assert details.bounding_box()["x"] >= tree["x"] + tree["width"] - 1
    row.locator("[data-went-wrong]").get_by_role("link", name="check_warranty").click()
    expect(details).to_contain_text("The maker has no record of A-17.")


def test_the_tree_folds_and_hides_the_wrappers_that_say_nothing(open_row):
    row = open_row(run_agent())
    names = row.locator(".step > summary strong").filter(visible=True)
    calls = ["gpt-4o", "find_order", "gpt-4o", "check_warranty", "gpt-4o", "refund", "gpt-4o"]
    expect(names).to_have_text(["LangGraph", *calls])
    row.get_by_label("Show 7 wrappers").check()
    expect(names).to_have_count(15)
    row.get_by_label("Unfold LangGraph").uncheck()
    expect(names).to_have_text(["LangGraph"])


def test_a_node_with_a_name_of_its_own_stays(open_row):
    plan = RunnableLambda(lambda _: Scripted("Yes.").invoke("Well?"), name="plan")
    row = open_row(ce.evaluate(plan | RunnableLambda(str, name="tidy"), [{"input": "q"}], [len]))
    names = row.locator(".step > summary strong").filter(visible=True)
    expect(names).to_have_text(["plan", "Scripted", "tidy"])


def test_a_bar_shows_when_each_step_ran(open_row):
    def app(_):
        start = time.time()
        times = [("tool", 0, 1), ("retriever", 1, 4)]
        steps = [ce.Step(kind, kind, start=start + a, end=start + b) for kind, a, b in times]
        return {"output": "Done.", "trace": ce.Trace(steps)}

    bars = open_row(ce.evaluate(app, [{"input": "q"}], [ce.is_empty])).locator(".bar rect")
    drawn = bars.evaluate_all(
        "all => all.map(bar => [bar.x.baseVal.value, bar.width.baseVal.value])"
    )
    assert drawn == [[0, 25], [25, 75]]


@pytest.mark.parametrize(
    "reply",
    [
        {"content": [{"type": "thinking", "thinking": "Two and two."}, "Four."]},
        {"content": [{"type": "reasoning", "summary": [{"text": "Two and two."}]}, "Four."]},
        {"content": "Four.", "additional_kwargs": {"reasoning_content": "Two and two."}},
        {"content": "<think>Two and two.</think>Four."},
    ],
)
def test_a_models_step_has_its_name_tokens_and_reasoning(open_row, reply):
    model = Scripted(AIMessage(**reply, **used(310, 18)))
    details = open_row(ce.evaluate(model, [{"input": "Sum?"}], [len])).locator(".step-body")
    expect(details.locator("h3")).to_have_text("gpt-4o")
    # gpt-4o costs $2.50 a million tokens in and $10 out.
    expect(details).to_contain_text("310 input tokens · 18 output tokens · $0.0010")
    expect(details.locator("h4:text-is('Reasoning') + .text")).to_have_text("Two and two.")


def test_stubbed_and_replayed_steps_say_so(open_row):
    stubs = [ce.Stub(find_order, "Lost.")]
    row = open_row(run_agent(stubs=stubs, replay=run_agent(stubs=stubs)))
    expect(row.locator(".step > summary:has-text('stubbed') strong")).to_have_text(["find_order"])
    expect(row.locator(".step > summary:has-text('replayed') strong").first).to_have_text("gpt-4o")


def test_a_crash_has_its_traceback_without_keys(page, open_row):
    key = "sk-proj-" + "a1B2" * 12

    def look_up_price(inputs):
        raise KeyError(key)

    row = open_row(ce.evaluate(look_up_price, [{"input": "q"}], [ce.is_empty]))
    expect(row.locator("[data-traceback]")).to_contain_text("in look_up_price raise KeyError(key)")
    assert key not in page.content()


def test_a_trace_that_was_cut_marks_the_same_steps(open_row):
    whole = next(run_agent().rows()).score("tool_calls").details["failed_steps"]
    row = open_row(run_agent(max_trace_bytes=9000))
    expect(row.locator(".notice:visible")).to_contain_text("Some agent, chain steps are missing")
    expect(row.locator(".step > summary:has-text('fails tool_calls')")).to_contain_text(
        re.compile(rf"^\s*{whole[0]}\s+tool\s+refund")
    )


def test_a_forbidden_call_that_was_only_asked_for_marks_the_model(open_row):
    model = Scripted(calling(("refund", {})))
    check = ce.ToolCallEvaluator(forbidden=["refund"])
    row = open_row(ce.evaluate(model, [{"input": "Pay me."}], [check]))
    expect(row.locator(".step.failed .kind")).to_have_text("model")


def test_a_step_that_is_opened_has_its_whole_prompt(page, visit):
    visit(run_agent(), "?row=0")
    page.locator(".step:has(.kind.model) > summary").last.click()
    expect(page.locator(".step[open] .turn")).to_have_count(8)


def test_a_failing_step_opens_among_hundreds(page, visit):
    def app(inputs):
        for number in range(300):
            find_order.invoke({"order": str(number)})
        RunnableLambda(lambda _: 1 / 0, name="divide").invoke(0)

    visit(ce.evaluate(app, [{"input": "q"}], [ce.is_empty]), "/rows/0")
    expect(page.locator(".step")).to_have_count(301)
    expect(page.locator(".step[open] .step-body")).to_contain_text("ZeroDivisionError")
    page.locator(".steps").scroll_into_view_if_needed()
    expect(page.locator(".step[open] > summary")).to_be_in_viewport()


@pytest.mark.parametrize("source", ["played", "recorded"])
def test_turns_are_numbered_and_those_that_failed_are_marked(open_row, source):
    said = ["Hello.", "Mail help@example.com.", "Or sales@example.com."]
    checks = [ce.EachTurnEvaluator(ce.PiiEvaluator())]
    if source == "played":
        talk = ce.converse(lambda messages: said[len(messages) // 2])
        experiment = ce.evaluate(talk, [{"turns": ["Hi", "Who?", "And?"]}], checks)
    else:
        history = [
            ("user", "Hi"),
            ("ai", said[0]),
            ("user", "Who?"),
            ("ai", said[1]),
            ("user", "?"),
        ]
        experiment = ce.evaluate(None, [{"input": history, "prediction": said[2]}], checks)
    row = open_row(experiment)
    expect(row.locator("[data-turn] > small")).to_contain_text(["turn 1", "turn 2", "turn 3"])
    expect(row.locator("[data-turn].failed .text")).to_have_text(said[1:])
    expect(row.locator("[data-went-wrong] a")).to_have_text(["turn 2", "turn 3"])
