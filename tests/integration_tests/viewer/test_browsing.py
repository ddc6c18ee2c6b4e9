"""The first page, an experiment's list of rows, and mistakes in an address."""

import shlex
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import langsmith
import pytest
from langchain_core.messages import AIMessage
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import HTML, command, numbered, right_on, run_rag
from tests.support import Shelf, experiment_of, python, used

EXACT = [ce.ExactMatchEvaluator()]


def test_open_filter_and_read_a_row(page):
    run_rag("v2", 20)
    with command() as (process, link):
        page.goto(link)
        page.get_by_role("link", name="v2", exact=True).click()
        expect(page.locator(".rows tbody tr")).to_have_count(50)
        page.get_by_text("Distributions").click()
        page.get_by_role("link", name="1 unreadable_reply").first.click()
        expect(page.locator("[data-count]")).to_have_text("1 row")
        page.get_by_role("link", name="Clear the filters").click()
        expect(page.locator("[data-count]")).to_have_text("60 rows")
        page.get_by_label("Feedback key").select_option("faithfulness")
        page.locator("[name=max]").fill("0.5")
        page.get_by_label("Search").fill("FACT 1")
        page.get_by_label("Search").press("Enter")
        expect(page.locator("[data-count]")).to_have_text("11 rows")
        for key in ("Escape", "j", "j", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".panel h2")).to_have_text("Row 10")
        expect(page.locator("mark")).to_have_text("It is on the moon.")
        page.get_by_text("Prompt", exact=True).click()
        expect(page.locator(".panel details[open]")).to_contain_text("List each factual claim")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_a_new_folder_says_how_to_start_and_then_shows_the_first_run(page):
    with command() as (_, link):
        page.goto(link)
        expect(page.locator("main")).to_contain_text("customeval score answers.csv")
        ce.evaluate(None, numbered(2), EXACT, name="first")
        expect(page.get_by_role("link", name="first")).to_be_visible(timeout=15_000)


def test_the_empty_pages_command_writes_to_the_store_that_is_shown(page):
    Path("answers.csv").write_text("prediction,reference\nx,x\n")
    with command("--store", "my results") as (_, link):
        page.goto(link)
        program, *arguments = shlex.split(page.locator("pre").inner_text())
        subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
        expect(page.locator("[data-row]")).to_contain_text("answers", timeout=15_000)


def test_after_a_restart_an_old_link_is_explained(page):
    with command() as (_, old):
        pass
    with command() as (_, new):
        assert page.goto(old).status == 401
        expect(page.locator("h1")).to_have_text("This link is out of date")
        assert page.goto(new).ok


def test_the_viewer_starts_where_its_last_port_is_taken(page):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        Path(".customeval").mkdir()
        Path(".customeval/viewer-port").write_text(str(taken.getsockname()[1]))
        with command() as (_, link):
            assert page.goto(link).ok


def test_answer_files_with_other_passages_share_a_trend(page, visit):
    for passage in ("In Peru.", "In Chile."):
        data = [{"id": 1, "input": "Where is Lima?", "prediction": "Peru", "context": [passage]}]
        ce.evaluate(None, data, [ce.is_empty])
    visit()
    expect(page.locator("[data-trend] circle")).to_have_count(2)


def test_lists_that_stop_say_so(page, visit):
    for _ in range(22):
        experiment_of([1, 0])
    labelled = ce.evaluate(
        None, numbered(13), [ce.as_evaluator(lambda text: f"No. {text}", key="k")]
    )
    visit()
    expect(page.locator("[data-trend]")).to_contain_text("2 older runs not drawn")
    expect(page.get_by_role("link", name="Leaderboard of the latest 20")).to_be_visible()
    expect(page.locator("main")).to_contain_text("other labels: 11")
    visit(labelled)
    expect(page.locator("[data-metric]")).to_contain_text("rarer labels3")
    visit(right_on(lambda _: 1, examples=7))
    expect(page.locator(".more")).to_contain_text("Another 2 are not shown.")


def test_experiments_are_grouped_by_their_examples_and_any_two_compare(page, visit):
    Path("a.csv").write_text("input,prediction,reference\nq1,x,x\nq2,y,y\n")
    Path("b.csv").write_text("input,prediction,reference\nq2,y,y\nq1,z,x\n")
    for name, data in [("one", "a.csv"), ("two", "b.csv")]:
        ce.evaluate(None, data, EXACT, name=name)
    for name in ("cats", "dogs"):
        data = [{"id": 1, "input": f"About {name}", "prediction": "x", "reference": "x"}]
        ce.evaluate(None, data, EXACT, name=name)
    visit()
    groups = [
        one.locator("[data-row]").all_inner_texts() for one in page.locator("[data-dataset]").all()
    ]
    assert groups == [["dogs"], ["cats"], ["two", "one"]]
    expect(page.locator("h2").first).to_contain_text("About dogs")
    expect(page.locator("[data-trend]")).to_have_count(1)
    page.get_by_label("Baseline: one").check()
    page.get_by_label("Candidate: cats").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_contain_text("cats against one")


def test_a_trend_shows_no_older_mean_for_a_run_without_a_score(page, visit):
    experiment_of([1, 1, 0, 1], "scored")
    experiment_of([None] * 4, "broken")
    visit()
    expect(page.locator("[data-trend] .figure")).to_have_text("no score")


def test_a_trend_leaves_out_another_evaluators_scores(page, visit):
    for pattern in "011":
        ce.evaluate(None, numbered(4), [ce.RegexEvaluator(pattern)])
    visit()
    expect(page.locator("[data-trend] circle")).to_have_count(2)
    expect(page.locator("[data-trend]")).to_contain_text("1 run by another evaluator")


def held_at(number, gate):
    def app(inputs):
        if int(inputs["input"][1:]) >= number:
            gate.wait(60)
        return "yes"

    return app


@pytest.mark.parametrize("runner", ["evaluate", "langsmith"])
def test_a_running_experiment_shows_progress_and_refreshes(page, visit, client, runner):
    gate = threading.Event()
    app = held_at(4, gate)
    examples = [{"inputs": {"input": f"q{n}"}, "outputs": {"output": "yes"}} for n in range(10)]
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=examples)
    with ThreadPoolExecutor() as pool:
        if runner == "evaluate":
            done = pool.submit(ce.evaluate, app, numbered(10), EXACT)
        else:
            done = pool.submit(
                langsmith.evaluate, app, "d", EXACT, client=client, max_concurrency=10
            )
        try:
            visit()
            expect(page.locator("tbody")).to_contain_text("4 of 10", timeout=30_000)
            expect(page.locator("[data-state]")).to_have_text("running")
            page.locator("[data-row]").click()
            expect(page.locator("main")).to_contain_text("Running: 4 of 10 rows")
            expect(page.locator("[data-metric]")).to_contain_text(
                "4 scored, 0 unscored, 6 waiting", timeout=15_000
            )
            expect(page.locator(".inconclusive")).to_have_count(0)
        finally:
            gate.set()
        done.result()
    expect(page.locator("[data-metric]")).to_contain_text("10 scored", timeout=15_000)
    expect(page.locator("[data-state], progress")).to_have_count(0, timeout=15_000)


DIES_ON_THE_LAST_ROW = """
import os
import langchain_customeval as ce

def app(inputs):
    if inputs["input"] == 2:
        os._exit(0)
    return "a"

# A single worker starts a row only once the one before it is saved.
ce.evaluate(app, [{"input": n} for n in range(3)], [ce.is_empty], name="killed", concurrency=1)
"""


WAITS_TO_BE_KILLED = """
import sys
import langchain_customeval as ce

def app(inputs):
    if inputs["input"] == 2:
        print("waiting", flush=True)
        sys.stdin.read()
    return "An answer"

ce.evaluate(app, [{"input": n} for n in range(3)], [ce.is_empty], name="killed", concurrency=1)
"""


def test_a_page_that_is_in_use_follows_its_run_and_keeps_what_was_chosen(page, visit):
    experiment_of([1], "first")
    experiment_of([1], "second")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WAITS_TO_BE_KILLED], **pipes) as run:
        run.stdout.readline()
        visit()
        page.get_by_label("Baseline: second").check()
        page.get_by_label("Candidate: first").check()
        page.get_by_role("link", name="first", exact=True).focus()
        experiment_of([1], "third")
        expect(page.get_by_role("link", name="third", exact=True)).to_be_visible(timeout=15_000)
        expect(page.get_by_label("Baseline: second")).to_be_checked()
        expect(page.get_by_role("link", name="first", exact=True)).to_be_focused()

        visit(ce.load_experiment("killed"), "?row=1")
        page.get_by_label("Search").fill("half a wo")
        run.kill()
    expect(page.locator("[data-state]")).to_have_text("died", timeout=15_000)
    expect(page.get_by_label("Search")).to_have_value("half a wo")
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.locator(".panel h2")).to_have_text("Row 1")


def test_a_killed_experiment_says_so(page, visit):
    python(DIES_ON_THE_LAST_ROW)
    visit(ce.load_experiment("killed"))
    expect(page.locator("[data-state]")).to_have_text("died")
    expect(page.locator("[data-metric]")).to_contain_text("2 scored, 0 unscored, 1 not run")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("output", 1),
        ("null", 0),
        ("30", 1),
        ("gpt", 0),
        ("FIRST line  second", 1),
        ('say "é"', 1),
        ("100%", 0),
        ("שלום", 1),
    ],
)
def test_search_finds_only_texts(page, visit, text, count):
    replies = ["The output", "Wait 30 days", "first line\n\nsecond line", 'Say "É"', "100", "שלום"]
    data = [{"input": letter, "note": None, "age": 30} for letter in "abcdef"]
    experiment = ce.evaluate(
        lambda inputs: AIMessage(replies["abcdef".index(inputs["input"])], **used(30, 30)),
        ce.load_dataset(data, input="input"),
        [ce.is_empty],
    )
    visit(experiment)
    page.get_by_label("Search").fill(text)
    page.get_by_label("Search").press("Enter")
    expect(page.locator("[data-count]")).to_have_text("1 row" if count else "0 rows")


@pytest.mark.parametrize(
    ("text", "row"),
    [("text of returns", 0), ("can't", 1), ("won\u2019t", 2), ("42 rows", 3)],
)
def test_search_finds_retrieved_passages_either_apostrophe_and_any_text(page, visit, text, row):
    def app(inputs):
        if inputs["input"] == 0:
            Shelf().invoke("returns")
        return ["Yes.", "I can\u2019t.", "I won't.", "data: 42 rows"][inputs["input"]]

    visit(ce.evaluate(app, [{"input": n} for n in range(4)], [ce.is_empty]), f"?q={text}")
    expect(page.locator("[data-row]")).to_have_text([str(row)])


def test_show_unscored_looks_in_every_metric(page, visit):
    def second(prediction):
        return 1 / (int(prediction) % 5)

    visit(ce.evaluate(None, numbered(10), [*EXACT, second]))
    page.get_by_label("Show").select_option("unscored")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("[data-row]")).to_have_text(["0", "5"])


def test_next_and_back_keep_the_filter_and_the_order(page, visit):
    experiment = experiment_of([0.5, 0.9, 0.1, 0.3, 1.0])
    visit(experiment, "?key=quality&max=0.6&sort=quality")
    page.locator("[data-row]").first.click()
    page.get_by_role("link", name="Full page").click()
    for number in (3, 0):
        page.get_by_role("link", name="Next").click()
        expect(page.locator("h1")).to_have_text(f"Row {number}")
    expect(page.get_by_role("link", name="Next")).to_have_count(0)
    page.locator("[data-back]").click()
    expect(page.locator("[data-row]")).to_have_text(["2", "3", "0"])


def test_labels_and_tiny_scores_read_as_they_are(page, visit):
    def tone(prediction):
        return HTML if prediction == "0" else "polite"

    def dollars(prediction):
        return 0.00012

    experiment = ce.evaluate(None, numbered(4), [tone, dollars])
    visit(experiment)
    page.get_by_text("Distributions").click()
    card = page.locator("[data-metric=tone]")
    expect(card).to_contain_text("4 with a label")
    expect(card).not_to_contain_text("not applicable")
    expect(page.locator("[data-metric=dollars] .figure")).to_contain_text("0.00012")
    card.get_by_role("link", name="polite").click()
    expect(page.locator("[data-count]")).to_have_text("3 rows")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)
    assert "polite (3)" in str(experiment)


def test_the_lowest_of_five_stars_is_not_drawn_as_good(page, visit):
    visit(experiment_of([1, 5], bounds=(1, 5)))
    expect(page.locator("tbody .bad")).to_have_text("1.000")
    expect(page.locator("tbody .good")).to_have_text("5.000")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("?page=x", 400, "page must be a number, not 'x'."),
        ("?min=low", 400, "min must be a number, not 'low'."),
        ("?since=x", 400, "since must be a time"),
        ("?sort=other", 400, "has no metric 'other'"),
        ("?m.other=x", 400, "has no metadata column 'other'"),
        ("?row=-1", 404, "has no row -1."),
        ("/rows/99", 404, "has no row 99."),
        ("/rows/0/steps/3", 404, "has no step 3."),
        ("x", 404, "There is no such experiment."),
    ],
)
def test_a_mistake_in_an_address_is_explained(page, visit, path, status, message):
    assert visit(experiment_of([1]), path).status == status
    expect(page.locator(".notice")).to_contain_text(message)


def test_pages_need_the_token(page, client):
    here = f"e/{experiment_of([1], 'secret').id}"
    for root in (client.api_url, f"{client.api_url}/earlier"):
        assert page.goto(f"{root}/{here}").status == 401
        expect(page.locator("h1")).to_have_text("This link is out of date")
