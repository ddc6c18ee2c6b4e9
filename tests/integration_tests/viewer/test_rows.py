"""One row, which the viewer and the report must show alike."""

import base64
import json
import re

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from playwright.sync_api import expect

import langchain_customeval as ce
from langchain_customeval.reports import pages
from tests.integration_tests.viewer.support import (
    HTML,
    fits_the_screen,
    numbered,
    png,
    run_agent,
    run_rag,
)
from tests.support import Scripted, experiment_of, people_database


def test_a_claim_links_to_the_record_that_supports_it(open_row):
    context = ["Delivery takes three days.", '{"name": "mug", "price": "5 euros"}']
    data = [{"prediction": "The price of the mug is 5 euros.", "context": context}]
    row = open_row(ce.evaluate(None, data, [ce.GroundednessEvaluator()]))
    expect(row.locator(".claims a")).to_have_text(["[2]"])


def test_an_agents_output_reads_as_a_conversation(open_row):
    output = open_row(run_agent()).locator("[data-output]")
    roles = [text.split()[0] for text in output.locator(".turn > small").all_inner_texts()]
    assert roles == [*["assistant", "tool"] * 3, "assistant"]
    expect(output.locator(".call").first).to_have_text('find_order {"order": "A-17"}')


CALL = {"name": "refund", "args": {"order": "A-17"}, "id": "1", "type": "tool_call"}


def test_a_list_of_calls_shows_as_the_output_and_as_the_reference(open_row):
    data = [{"inputs": {"input": "Pay me."}, "outputs": {"output": [CALL]}}]
    row = open_row(ce.evaluate(lambda _: [CALL], data, [ce.ToolCallEvaluator()]))
    for box in ("[data-output]", "[data-reference]"):
        expect(row.locator(box)).to_contain_text('refund {"order": "A-17"}')


@pytest.mark.parametrize(
    "value",
    [
        {"role": "user", "content": "Hello", "channel": "sales"},
        {"type": "text", "text": "Hello", "channel": "sales"},
        {"from": "user", "value": "Hello", "channel": "sales"},
    ],
)
def test_what_looks_like_a_message_keeps_its_other_fields(open_row, value):
    def app(_):
        return {"output": value, "trace": ce.Trace([ce.Step("tool", "post", value, "Sent.")])}

    row = open_row(ce.evaluate(app, [{"input": "q"}], [ce.is_empty]))
    expect(row.locator(".step-body dd")).to_have_text(list(value.values()))
    expect(row.locator("[data-output]")).to_contain_text(re.compile("Hello.*channel.*sales", re.S))


@pytest.mark.parametrize(
    "picture",
    [
        png(300),
        base64.b64decode(png(300)),
        base64.encodebytes(base64.b64decode(png(300))).decode(),
        f"See ![it](data:image/png;base64,{png(300)}).",
    ],
    ids=["base64", "bytes", "wrapped", "markdown"],
)
def test_an_images_bytes_show_as_the_image(page, visit, open_row, picture):
    data = [{"inputs": {"question": "What colour?", "photo": picture}}]
    experiment = ce.evaluate(lambda _: {"output": picture}, data, [lambda outputs: True])
    row = open_row(experiment)
    assert row.locator("img").evaluate_all("all => all.map(one => one.naturalWidth)") == [300, 300]
    assert png(300)[:20] not in page.locator("body").text_content()
    visit(experiment)
    expect(page.locator(".rows .cut")).to_contain_text(["[image]", "[image]"])


@pytest.mark.parametrize("fence", ["```", ""])
def test_code_in_a_right_to_left_answer_is_not_mirrored(open_row, fence):
    answer = f"זה הקוד שביקשת, עם `go();` בסוף:\n{fence}\nif (a) {{\n{fence}\nבהצלחה"
    text = open_row(ce.evaluate(None, [{"prediction": answer}], [len])).locator(
        "[data-output] .text"
    )
    expect(text).to_have_css("direction", "rtl")
    assert text.text_content() == answer
    left_of = """(box, sign) => {
        const nodes = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
        while (!nodes.nextNode().data.includes(sign));
        const range = new Range();
        range.setStart(nodes.currentNode, nodes.currentNode.data.indexOf(sign));
        range.setEnd(nodes.currentNode, range.startOffset + 1);
        return range.getBoundingClientRect().left;
    }"""
    for first, last in [("i", "{"), ("g", ";")]:
        assert text.evaluate(left_of, first) < text.evaluate(left_of, last)


def test_images_show_and_one_elsewhere_is_not_fetched(page, open_row):
    content = [
        {"type": "text", "text": "What colour?"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(40)}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(9)}},
        {"type": "image_url", "image_url": {"url": "https://pictures.example/a.png"}},
        {"type": "image", "base64": png(), "mime_type": f'image/png">{HTML}'},
    ]
    data = [{"input": [HumanMessage(content)], "prediction": "Blue."}]
    row = open_row(ce.evaluate(None, data, [ce.is_empty]))
    assert row.locator("img").evaluate_all("all => all.map(one => one.naturalWidth)") == [40, 9]
    expect(row).to_contain_text("not loaded: https://pictures.example/a.png")
    assert page.evaluate("window.ran") is None


DOCUMENTS = [
    Document("Delivery takes three days.", metadata={"source": "delivery.md"}),
    Document("The kettle holds two litres of water.", metadata={"source": "kettle.pdf", "page": 4}),
]


def answer_with_documents(inputs):
    answer = "The kettle holds two litres of water. It was invented by a Swiss astronaut in 1999."
    return {"answer": answer, "context": DOCUMENTS}


@pytest.mark.parametrize("evaluator", ["judge", "local model"])
def test_claims_link_to_numbered_passages(page, open_row, evaluator):
    claims = [
        {"claim": "The kettle holds two litres of water.", "passages": [2], "supported": True},
        {
            "claim": "It was invented by a Swiss astronaut in 1999.",
            "passages": [],
            "supported": False,
        },
    ]
    reply = json.dumps({"claims": claims, "relevance": {"reasoning": "Fits.", "score": 5}})
    check = ce.RagEvaluator(Scripted(reply)) if evaluator == "judge" else ce.GroundednessEvaluator()
    row = open_row(ce.evaluate(answer_with_documents, [{"input": "How big is it?"}], [check]))
    expect(row.locator(".claims .pill")).to_have_text(["supported", "unsupported"])
    expect(row.locator("mark")).to_contain_text("Swiss astronaut")
    row.locator(".claims li").first.get_by_role("link").click()
    expect(page.locator(".passage:target")).to_contain_text("[2] kettle.pdf · page: 4")
    expect(row.locator(".passage")).to_have_count(2)


def test_every_field_shows_and_the_output_is_the_one_that_was_graded(page, visit, open_row):
    data = [{"inputs": {"input": "Hi", "tone": "formal"}, "outputs": {"output": "Good day"}}]
    check = ce.ExactMatchEvaluator(prediction_key="final")
    experiment = ce.evaluate(lambda _: {"output": "a draft", "final": "Hello"}, data, [check])
    row = open_row(experiment)
    expect(row.locator("[data-input] dd")).to_have_text(["Hi", "formal"])
    expect(row.locator("[data-output]")).to_have_text("Hello")
    expect(row.locator("[data-other-outputs]")).to_have_text("a draft")
    visit(experiment)
    expect(page.locator("tbody")).to_contain_text("Hello")
    assert experiment.to_dict()["worst"][0]["prediction"] == "Hello"


def test_long_texts_and_prompts_are_whole(open_row):
    data = [{"input": "Why?", "prediction": "word " * 9000 + "THE END"}]
    row = open_row(ce.evaluate(None, data, [ce.RelevanceEvaluator(Scripted("80"))]))
    expect(row.locator("[data-output]")).to_contain_text("THE END")
    expect(row.locator("details:has(> summary:text-is('Prompt')) pre")).to_contain_text("THE END")


def test_right_to_left_text_that_starts_with_a_latin_word_reads_from_the_right(open_row):
    data = [{"input": "What does שלום mean here?", "prediction": "iPhone هو هاتف من شركة Apple."}]
    row = open_row(ce.evaluate(None, data, [ce.is_empty]))
    expect(row.locator("[data-output] .text")).to_have_css("direction", "rtl")
    expect(row.locator("[data-input] .text")).to_have_css("direction", "ltr")


def test_html_in_steps_and_conversations_stays_text(page, open_row):
    row = open_row(run_agent(order=HTML))
    expect(row.locator(".step[open]")).to_contain_text("<script>window.ran = 1</script>")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_html_in_outputs_stays_text(page, visit, open_html):
    experiment = run_rag("v1", 2)
    cell = ce.evaluate(None, [{"prediction": HTML}], [lambda text: 0])._repr_html_()
    for open_page in (
        lambda: visit(experiment, "/rows/58"),
        lambda: visit(experiment, "?page=2"),
        lambda: open_html(experiment.to_html()),
        lambda: open_html(cell),
    ):
        open_page()
        assert "<script>window.ran = 1</script>" in page.locator("body").text_content()
        assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_a_large_report_lists_each_metrics_worst_rows_and_failures_apart(page, open_html):
    def first(prediction):
        return 1 / (int(prediction) % 10) > 0 and prediction != "11999"

    def second(prediction):
        return 0.5 + int(prediction) / 24_000

    def app(inputs):
        return str(int(inputs["input"][1:]) // (inputs["input"] != "q7"))

    open_html(ce.evaluate(app, numbered(12_000), [first, second]).to_html())
    tops = {
        one.get_attribute("data-section"): one.locator("td").first.inner_text()
        for one in page.locator("[data-section]").all()
    }
    assert tops == {
        "Worst first": "11999",
        "Worst second": "0",
        "Crashed": "7",
        "Unscored on first": "0",
    }
    expect(page.locator("details.row")).to_have_count(1000)
    page.get_by_role("link", name="11999").first.click()
    expect(page.locator("#row-11999")).to_be_visible()


def test_a_reports_worst_rows_have_no_gaps_and_say_where_they_stop(page, open_html):
    def rising(prediction):
        return int(prediction) / 2000

    def scattered(prediction):
        return int(prediction) * 7 % 2000 / 2000

    open_html(ce.evaluate(None, numbered(2000), [rising, scattered]).to_html())
    worst = page.locator("[data-section='Worst rising']")
    assert worst.locator("td:first-child").all_text_contents() == list(map(str, range(1000)))
    expect(worst.locator("h2")).to_contain_text("the first 1,000 of 2,000 rows")
    broken = "all => all.filter(link => !document.getElementById(link.hash.slice(1))).length"
    assert page.locator("a[href]").evaluate_all(broken) == 0


def test_a_report_stops_at_its_size_and_says_so(monkeypatch):
    monkeypatch.setattr(pages, "REPORT_CHARACTERS", 1)
    assert "1 of 3; customeval view has them all" in experiment_of([0, 1, 1]).to_html()


def test_on_a_phone_a_reports_scores_do_not_cover_the_text(page, open_html):
    checks = [
        ce.TokenF1Evaluator(),
        ce.ExactMatchEvaluator(),
        ce.is_empty,
        ce.PerplexityEvaluator(),
    ]
    data = [{"input": "Why " * 40, "prediction": AIMessage("It is so."), "reference": "So."}]
    page.set_viewport_size({"width": 375, "height": 700})
    open_html(ce.evaluate(None, data, checks).to_html())
    text = page.locator("details.row > summary .gist").bounding_box()
    scores = page.locator("details.row > summary .scores").bounding_box()
    assert text["width"] > 150
    assert scores["y"] >= text["y"] + text["height"]
    assert fits_the_screen(page)


def test_a_querys_results_are_tables_of_text(open_row):
    people = [(HTML, 1, None), *((f"P{n}", n, "Oslo") for n in range(2, 13))]
    check = ce.SqlEvaluator(people_database(people=people))
    data = {
        "prediction": '```sql\nSELECT name, city AS "<b>" FROM people WHERE age = 1\n```',
        "reference": "SELECT name, city FROM people",
    }
    card = open_row(ce.evaluate(None, [data], [check])).locator("[data-score=sql_match]")
    expect(card.locator("h4")).to_have_text(
        [
            "Query",
            "The query's result: 1 row",
            "The reference's result: 12 rows, of which the first 10",
        ]
    )
    predicted, expected = card.locator("table").all()
    expect(predicted.locator("th")).to_have_text(["name", "<b>"])
    expect(predicted.locator("td").first).to_contain_text(HTML[:50])
    expect(predicted.locator("td").last).to_have_text("NULL")
    expect(expected.locator("tbody tr")).to_have_count(10)
    expect(card.locator("b, img, script, details")).to_have_count(0)


def test_a_programs_failing_test_and_output_are_shown_as_text(open_row):
    data = {"prediction": f"print({HTML!r})", "tests": "assert 1 < 2\nassert '<b>' == 'b'"}
    row = open_row(ce.evaluate(None, [data], [ce.CodeEvaluator()]))
    expect(row.locator("[data-listing=failed_test]")).to_have_text("assert '<b>' == 'b'")
    expect(row.locator("[data-listing=printed]")).to_have_text(HTML)
