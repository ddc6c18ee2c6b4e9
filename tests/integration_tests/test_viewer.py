import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import langsmith
import pytest
from langchain_classic.smith import RunEvalConfig
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.support import Scripted, section

HTML = '<script>window.ran = 1</script><img src="http://127.0.0.1:9/x" onerror="window.ran = 1">'


def judge(prompt):
    text = section(prompt)
    if "unreadable" in text:
        return "Hm."
    claims = [{"claim": text.split(". ")[-1], "passages": [1], "supported": "moon" not in text}]
    return json.dumps({"claims": claims, "relevance": {"reasoning": HTML, "score": 5}})


def run(name, wrong):
    texts = [f"Fact {n}. It is on the {'moon' if n < wrong else 'table'}." for n in range(58)]
    rows = [
        {"input": f"Question {n}", "prediction": text, "context": "On the table.", HTML: HTML}
        for n, text in enumerate([*texts, HTML, "unreadable"])
    ]
    return ce.evaluate(None, rows, [ce.RagEvaluator(Scripted(judge))], name=name)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on(
        "request",
        lambda r: (
            re.match(r"http://127\.0\.0\.1:\d\d+/|data:|file:", r.url) or problems.append(r.url)
        ),
    )
    yield page
    page.close()
    assert not problems


@pytest.fixture
def link():
    run("v1", 2), run("v2", 20)
    command = [Path(sys.executable).with_name("customeval"), "view"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_open_filter_and_read_a_row(page, link):
    page.goto(link)
    page.get_by_role("link", name="v2", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("link", name="1 unreadable_reply").first.click()
    expect(page.locator("[data-count]")).to_have_text("1 row")
    page.get_by_role("link", name="Clear the filters").click()
    page.wait_for_load_state()
    page.get_by_label("Feedback key").select_option("faithfulness")
    page.locator("[name=max]").fill("0.5")
    page.get_by_label("Search").fill("FACT 1")
    page.get_by_label("Search").press("Enter")
    expect(page.locator("[data-count]")).to_have_text("11 rows")
    page.wait_for_load_state()
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Row 10")
    expect(page.locator("mark")).to_have_text("It is on the moon.")
    page.get_by_text("Prompt", exact=True).click()
    expect(page.locator("details[open]")).to_contain_text("List each factual claim")


def test_compare_two(page, link):
    page.goto(link)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("[data-verdict]")).to_have_text("fail")
    expect(page.locator(".pair")).to_have_count(18)
    assert (page.locator("del").first.inner_text(), page.locator("ins").first.inner_text()) == (
        "table",
        "moon",
    )


def test_label_ten_rows_by_keyboard(page, link):
    experiment = ce.load_experiment("v2")
    page.goto(f"{link}e/{experiment.id}/label?key=faithfulness")
    for count in range(1, 11):
        page.wait_for_load_state()
        assert page.locator(".score, mark").count() == 0
        page.keyboard.press("n" if "moon" in page.locator("[data-output]").inner_text() else "y")
        expect(page.locator("[data-count]")).to_contain_text(f"{count} label")
    expect(page.locator("[data-calibration]")).to_contain_text(re.compile(r"agreement\s*1\.000"))
    assert all(row.labels for row in experiment.sample(10))
    for row in experiment.sample(25)[10:]:
        experiment.label(row.number, "faithfulness", row.number >= 20)
    page.reload()
    expect(page.locator("[data-calibration]")).to_contain_text("corrected mean")


def test_html_in_outputs_shows_as_text(page, link, tmp_path):
    experiment = ce.load_experiment("v2")
    (tmp_path / "report.html").write_text(experiment.to_html(), "utf-8")
    (tmp_path / "cell.html").write_text(
        ce.evaluate(None, [{"prediction": HTML}], [lambda text: 0])._repr_html_()
    )
    pages = [
        f"{link}e/{experiment.id}/rows/58",
        f"{link}e/{experiment.id}?page=2",
        *((tmp_path / n).as_uri() for n in ("report.html", "cell.html")),
    ]
    for url in pages:
        page.goto(url)
        assert "<script>window.ran = 1</script>" in page.locator("body").text_content()
        assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_the_links_that_the_runners_print_open_their_experiment(page, client, capsys):
    client.create_examples(
        dataset_id=client.create_dataset("d").id, examples=[{"inputs": {"q": "a"}}]
    )
    evaluators = [ce.RelevanceEvaluator(Scripted("80"))]
    client.run_on_dataset(
        "d",
        lambda inputs: "x",
        evaluation=RunEvalConfig(custom_evaluators=evaluators),
        project_name="first",
    )
    langsmith.evaluate(
        lambda inputs: "x", "d", evaluators, client=client, experiment_prefix="second"
    )
    links = re.findall(r"http://\S+", capsys.readouterr().out)
    for url, title in zip(links, ("first", "Experiments", "second"), strict=True):
        page.goto(url)
        expect(page.locator("h1")).to_contain_text(title)
    page.locator("[data-row]").click()
    expect(page.locator("h2")).to_have_text(["Trace", "Trace of scored_relevance"])


def test_pages_need_the_token_and_explain_mistakes(browser, link):
    http, root = browser.new_context().request, link.rstrip("/").rpartition("/")[0]
    here = f"{link}e/{ce.load_experiment('v1').id}"
    statuses = [
        http.get(url).status
        for url in (
            f"{root}/",
            f"{root}/wrong/",
            f"{link}e/none",
            f"{here}?min=x",
            f"{here}/rows/99",
        )
    ]
    assert statuses == [401, 401, 404, 400, 404]
    posted = http.post(
        f"{here}/label?key=relevance",
        form={"row": 0, "label": 1},
        headers={"Origin": "http://other.example"},
    )
    assert posted.status == 403
