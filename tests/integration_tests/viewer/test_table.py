"""An experiment's table: its layout, its side panel, its order, and its metadata."""

import langsmith
import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import (
    HTML,
    fits_the_screen,
    numbered,
    right_on,
    run_agent,
)
from tests.support import experiment_of

PROMPT = "You are the support assistant of a shop that sells kettles. Always be brief and polite. "


@pytest.fixture
def wide():
    """Eleven metrics, texts that fill their cells, metadata, and a crash."""

    def app(inputs):
        return f"{PROMPT} {1 / int(inputs['input'].split()[0])}"

    checks = [
        ce.as_evaluator(lambda prediction: len(prediction) % 2, key=f"quality_of_part_{n}")
        for n in range(11)
    ]
    data = [
        {"input": f"{n} {PROMPT}", "reference": PROMPT, "language": ["en", "de", HTML][n % 3]}
        for n in range(120)
    ]
    return ce.evaluate(app, data, checks, metadata={"prompt": "v7"})


def place(page):
    return page.locator("[data-scroll]").evaluate("list => [list.scrollLeft, list.scrollTop]")


def test_ten_rows_and_every_mean_show_without_scrolling_and_the_headers_stay(page, visit, wide):
    visit(wide)
    expect(page.locator(".rows tbody tr").nth(9)).to_be_in_viewport(ratio=0.99)
    expect(page.locator("[data-mean]").nth(10)).to_be_in_viewport(ratio=0.99)
    page.locator("[data-row]").last.scroll_into_view_if_needed()
    expect(page.locator("[data-row]").first).not_to_be_in_viewport()
    expect(page.get_by_role("columnheader", name="reference")).to_be_in_viewport(ratio=0.99)


def test_no_page_is_wider_than_a_phone(page, visit, wide):
    agent = run_agent()
    page.set_viewport_size({"width": 375, "height": 700})
    for path in (
        "",
        f"e/{wide.id}?menu=1&split=language",
        f"e/{wide.id}?row=0",
        f"e/{wide.id}/traffic?split=language",
        f"e/{agent.id}/rows/0",
        f"compare?baseline={wide.id}&candidate={agent.id}",
    ):
        assert visit(path).ok
        assert fits_the_screen(page), path


def test_a_row_opens_in_a_panel_and_the_list_keeps_its_place(page, visit, wide):
    visit(wide)
    page.locator("#line-30").scroll_into_view_if_needed()
    before = place(page)
    page.locator("#line-30").click(position={"x": 200, "y": 10})
    expect(page.locator(".panel h2")).to_have_text("Row 30")
    assert place(page) == before != [0, 0]
    page.keyboard.press("j")
    expect(page.locator(".panel h2")).to_have_text("Row 31")
    page.keyboard.press("Escape")
    expect(page.locator(".panel")).to_have_count(0)
    page.go_back()
    page.get_by_role("link", name="Full page").click()
    expect(page.locator("h1")).to_have_text("Row 31")
    page.locator("[data-back]").click()
    page.wait_for_load_state()
    expect(page.locator(".panel h2")).to_have_text("Row 31")
    assert place(page) == before


def test_sorting_filtering_and_going_back_keep_the_place(page, visit, wide):
    visit(wide, "?col=language")
    last = page.get_by_role("link", name="quality_of_part_10")
    last.scroll_into_view_if_needed()
    page.locator("[data-scroll]").evaluate("list => list.scrollTop = 400")
    left, _ = place(page)
    last.click()
    expect(page.locator("[aria-sort]")).to_be_in_viewport()
    assert place(page) == [left, 0] != [0, 0]
    page.get_by_label("Search").fill("11 You")
    page.get_by_label("Search").press("Enter")
    expect(page.locator("[data-count]")).to_have_text("2 rows")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator("[data-count]")).to_have_text("120 rows")
    expect(page.get_by_label("Search")).to_have_value("")
    expect(page.locator("[aria-sort], th:text-is('language')")).to_have_count(2)
    page.evaluate("history.go(-3)")
    expect(page.locator("[aria-sort]")).to_have_count(0)
    assert place(page) == [left, 400]


def test_the_panel_and_the_steps_work_without_a_script(browser, client):
    page = browser.new_page(java_script_enabled=False)
    page.goto(f"{client.server.web_url}/e/{run_agent().id}")
    page.locator("[data-row]").click()
    page.locator(".step > summary", has_text="delivered").click()
    page.get_by_role("link", name="Open this step").click()
    expect(page.locator("[data-step] dd")).to_have_text("A-17")
    page.close()


@pytest.mark.parametrize(
    ("inputs", "shown"),
    [
        (lambda text: {"messages": [SystemMessage(PROMPT), HumanMessage(text)]}, "Why 1?"),
        (lambda text: {"system": PROMPT, "question": text}, "Why 1?"),
        (lambda text: {"input": f"{PROMPT}\n{text}"}, "… Why 1?"),
        (lambda text: {"name": text[4], "question": text}, "name: 1 · question: Why 1?"),
    ],
)
def test_the_input_is_the_users_question_and_not_a_shared_prompt(page, visit, inputs, shown):
    data = [{"inputs": inputs(f"Why {n}?"), "outputs": {"output": f"As {n}."}} for n in range(3)]
    visit(ce.evaluate(lambda _: "So.", data, [ce.is_empty]), "?q=why+1")
    expect(page.locator(".rows .cut")).to_have_text([shown, "So.", "As 1."])


def test_the_reference_is_the_one_that_the_metric_read(page, visit, open_row):
    data = [{"input": "Why?", "prediction": "So.", "reference": "A long story.", "short": "Thus."}]
    experiment = ce.evaluate(None, data, [ce.ExactMatchEvaluator(reference_key="short")])
    expect(open_row(experiment).locator("[data-reference]")).to_have_text("Thus.")
    visit(experiment)
    expect(page.locator(".rows .cut").last).to_have_text("Thus.")


def test_any_metadata_column_can_be_shown_split_by_and_filtered(page, visit):
    def metadata(n):
        return {"tier": ["free", HTML][n % 2], **({"ticket": "T-9"} if n == 77 else {})}

    visit(experiment_of([n % 2 for n in range(100)], metadata=metadata))
    page.get_by_role("link", name="Metadata columns").click()
    page.get_by_label("Show ticket").check()
    page.get_by_label("Split by tier").check()
    page.get_by_role("button", name="Apply").click()
    cells = page.locator("[data-split] td")
    expect(cells).to_contain_text(["<script>", "50", "1.000", "free", "50", "0.000"])
    cells.get_by_role("link").first.click()
    expect(page.locator("[data-count]")).to_have_text("50 rows")
    expect(page.locator("#line-77")).to_contain_text("T-9")
    page.get_by_role("link", name="Metadata columns").click()
    page.get_by_label("Only where ticket is").fill("(blank)")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("[data-count]")).to_have_text("49 rows")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_an_experiments_metadata_shows_and_filters_the_first_page(page, visit, client, open_html):
    client.create_examples(
        dataset_id=client.create_dataset("d").id, examples=[{"inputs": {"q": 1}}]
    )
    langsmith.evaluate(lambda inputs: "x", "d", client=client, metadata={"model": "large"})
    small = ce.evaluate(None, numbered(2), [ce.is_empty], name="b", metadata={"model": "small"})
    visit()
    expect(page.get_by_role("link", name="model large")).to_be_visible()
    page.get_by_role("link", name="model small").click()
    expect(page.locator("[data-row]")).to_have_text(["b"])
    visit(small)
    expect(page.locator(".more .tag")).to_have_text("model small")
    open_html(small.to_html())
    expect(page.locator("[data-metadata] dd")).to_have_text("small")


@pytest.mark.parametrize(
    ("about", "worst_first"),
    [
        ({"bounds": (0, 9)}, "3 0 2 1 4"),
        ({"higher_is_better": False}, "3 1 2 0 4"),
    ],
)
def test_a_first_click_sorts_the_worst_first_with_crashes_on_top(page, visit, about, worst_first):
    visit(experiment_of([1, 7, 4, "crash", None], **about))
    *scored, unscored = worst_first.split()
    for order in (scored, scored[::-1]):
        page.locator("thead").get_by_role("link", name="quality").click()
        expect(page.locator("[data-row]")).to_have_text([*order, unscored])


def test_flaky_examples_can_be_listed_and_a_row_links_to_its_repeats(page, visit):
    experiment = right_on(lambda example: {"q1": 1, "q2": 0}.get(example, 3))
    [flaky] = experiment.flaky("exact_match")
    visit(experiment)
    page.get_by_label("Show").select_option("flaky")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("[data-row]")).to_have_text(list(map(str, flaky.rows)))
    page.locator("[data-row]").first.click()
    repeats = page.get_by_role("navigation", name="Repeats").get_by_role("link")
    expect(repeats).to_have_text(["repeat 1", *(f"repeat {n} fails exact_match" for n in (2, 3))])
    repeats.last.click()
    expect(page.locator(".panel h2")).to_have_text(f"Row {flaky.rows[2]}")


def test_an_example_is_found_by_its_id(page, visit):
    data = [{"id": f"case-{letter}", "input": "Why?"} for letter in "abc"]
    visit(ce.evaluate(lambda _: "So.", data, [ce.is_empty], repeats=2), "?q=case-b")
    expect(page.locator("[data-row]")).to_have_text(["2", "3"])
    expect(page.locator("main")).to_contain_text("The means above are of all rows")
