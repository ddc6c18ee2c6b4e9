"""Two experiments, which the viewer and the HTML comparison must show alike, and several."""

import pytest
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import HTML, numbered, right_on, run_rag
from tests.support import Scripted, experiment_of, used

EXACT = [ce.ExactMatchEvaluator()]


@pytest.fixture(params=["viewer", "report"])
def open_comparison(request, visit, open_html):
    def open_comparison(old, new):
        if request.param == "viewer":
            assert visit(f"compare?baseline={old.id}&candidate={new.id}").ok
        else:
            open_html(ce.compare(old, new).to_html())

    return open_comparison


def test_regressions_show_what_changed_in_the_text(page, open_comparison):
    open_comparison(run_rag("v1", 2), run_rag("v2", 20))
    expect(page.locator("[data-verdict]")).to_have_text("fail")
    expect(page.locator("[data-list=worse]")).to_have_count(18)
    expect(page.locator(".pair mark.better").first).to_have_text("table")
    expect(page.locator(".pair mark.worse").first).to_have_text("moon")


def test_what_changed_comes_first_then_slices_then_examples(page, open_comparison):
    def run(system, model, count, reply, **options):
        answer = Scripted(lambda prompt: AIMessage(reply(prompt), **used(1000, 0, model)))
        app = ChatPromptTemplate([("system", system), ("user", "{input}")]) | answer
        data = [{"input": f"q{n}", "reference": "yes", "odd": n % 2} for n in range(count)]
        return ce.evaluate(app, data, EXACT, **options)

    old = run("Be kind.", "gpt-4o", 40, lambda _: "yes", name="v1")
    new = run(HTML, "gpt-4o-mini", 42, lambda text: "no" if int(text[-1]) % 2 else "yes", repeats=2)
    open_comparison(old, new)
    expect(page.locator(".lead")).to_have_text(f"{new.name} is worse than v1 on exact_match.")
    for name, cells in {
        "model": ["gpt-4o", "gpt-4o-mini"],
        "prompt": ["Be kind.", HTML],
        "cost": ["$2.50 for 1,000 rows", "$0.15 for 1,000 rows"],
        "data": ["40 examples", "42 examples, 2 of them only here"],
        "repeats": ["1", "2"],
    }.items():
        expect(page.locator(f".setups tr:has(th:text-is('{name}')) td")).to_contain_text(cells)
    parts = ["[data-setups]", "td:has-text('exact_match where odd is 1')", ".pair"]
    tops = [page.locator(part).first.bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    expect(page.locator(".pair > [data-reference] .text").first).to_have_text("yes")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def is_green(mark):
    red, green = mark.evaluate("mark => getComputedStyle(mark).color.match(/\\d+/g).map(Number)")[
        :2
    ]
    return green > red


def test_the_right_answer_is_green_on_either_side(page, open_comparison):
    answers = [{"q0": "yes", "q1": "no"}, {"q0": "no", "q1": "yes"}]
    open_comparison(
        *(ce.evaluate(lambda row, a=a: a[row["input"]], numbered(2), EXACT) for a in answers)
    )
    marks = page.locator(".answer mark").all()
    assert [(mark.inner_text(), is_green(mark)) for mark in marks] == [
        ("yes", True),
        ("no", False),
        ("no", False),
        ("yes", True),
    ]
    expect(marks[0]).to_have_css("text-decoration-line", "none")


def test_new_breaches_changed_labels_and_unscored_rows_are_listed(page, open_comparison):
    def tone(prediction):
        return "curt" if prediction == "No." else "polite"

    def length(prediction):
        return 1 / len(prediction)

    def run(answers):
        data = [{"input": f"q{n}", "prediction": text} for n, text in enumerate(answers)]
        return ce.evaluate(None, data, [ce.PiiEvaluator(), tone, length])

    open_comparison(run(["Yes", "Yes"]), run(["No.", "", "Mail help@example.com."]))
    for key, kind, question in [
        ("no_pii", "breach", "q2"),
        ("tone", "relabelled", "q0"),
        ("length", "unscored", "q1"),
    ]:
        page.locator(".tabs, .contents").get_by_role("link", name=key).click()
        expect(page.locator(f"[data-list={kind}] > * > strong")).to_have_text(question)


def test_the_html_comparison_has_contents_and_explains_its_words(page, open_html):
    open_html(ce.compare(experiment_of([1] * 30), experiment_of([0] * 30)).to_html(max_rows=20))
    page.get_by_role("link", name="quality: Got worse (30)").click()
    expect(page.locator("h2:target")).to_contain_text("the first 20 of 30 examples")
    expect(page.locator("dt:text-is('margin') + dd")).to_contain_text("0.02")


def test_a_comparison_and_a_leaderboard_split_and_filter_by_metadata(page, visit):
    def run(name, scores):
        return experiment_of(
            scores * 20, name, metadata=lambda n: {"language": ["de", "en"][n % 2]}
        )

    old, new = run("old", [1, 0]), run("new", [0, 1])
    for path, decided, said in [
        (f"compare?baseline={old.id}&candidate={new.id}", ".lead", "new is worse than old"),
        (f"leaderboard?e={old.id}&e={new.id}", "main", "old is the best"),
    ]:
        visit(path)
        page.get_by_role("link", name="language", exact=True).click()
        expect(page.locator("[data-split] tbody tr").first.locator("td")).to_contain_text(
            ["de", "20", "1.000", "0.000"]
        )
        page.get_by_role("link", name="de", exact=True).first.click()
        expect(page.locator(decided)).to_contain_text(said)


def test_repeats_show_each_examples_mean_and_every_repeat(page, open_comparison):
    old, new = right_on(lambda _: 1), right_on(lambda _: 2)
    open_comparison(old, new)
    pair = page.locator(".pair").first
    expect(pair.locator("[data-mean]")).to_have_text(["0.333", "0.667"])
    expect(pair.locator(".repeats li")).to_have_count(6)
    expect(pair.locator("mark.worse")).to_have_text("no")
    expect(pair.locator("mark.better")).to_have_text("yes")
    assert "0.667 (mean of 3) to 0.333 (mean of 3)" in ce.compare(new, old).to_markdown()


def crashing_below(count):
    return lambda inputs: "yes" if int(inputs["input"][1:]) >= count else 1 / 0


def test_crashes_are_named_above_the_figures(page, open_comparison):
    old, new = (ce.evaluate(crashing_below(n), numbered(60), [ce.is_empty]) for n in (0, 15))
    open_comparison(old, new)
    expect(page.locator(".notice")).to_have_text("The candidate crashed on 15 of 60 rows.")


def test_a_crash_with_a_dropped_evaluator_is_shown(page, open_comparison):
    old = ce.evaluate(crashing_below(0), numbered(9), [*EXACT, ce.is_empty])
    open_comparison(old, ce.evaluate(crashing_below(1), numbered(9), [ce.is_empty]))
    expect(page.locator("main")).to_contain_text("The candidate has no metric exact_match.")
    expect(page.locator(".pair")).to_contain_text("ZeroDivisionError")


def test_an_interrupted_run_is_unfinished_and_not_other_data(page, open_comparison):
    def app(inputs):
        if inputs["input"] == "q5":
            raise KeyboardInterrupt
        return "yes"

    old = ce.evaluate(crashing_below(0), numbered(30), EXACT)
    with pytest.raises(KeyboardInterrupt):
        ce.evaluate(app, numbered(30), EXACT, name="cut", concurrency=1)
    for pair in [(old, ce.load_experiment("cut")), (ce.load_experiment("cut"), old)]:
        open_comparison(*pair)
        expect(page.locator(".notice")).to_contain_text("is unfinished")
        expect(page.locator("main")).not_to_contain_text("data sets differ")


def test_a_sweep_has_a_leaderboard(page, visit):
    variants = {"weak": lambda inputs: "no", "strong": lambda inputs: "yes"}
    ce.evaluate(variants["weak"], numbered(30), [ce.is_empty], name="other")
    ce.sweep(variants, numbered(30), EXACT, name="prompts")
    visit()
    page.get_by_role("link", name="Leaderboard").click()
    expect(page.locator("main")).to_contain_text("strong is the best")
    expect(page.locator(".notice")).to_contain_text("other")
    page.get_by_role("link", name="compare with strong").click()
    expect(page.locator("h1")).to_contain_text("prompts-weak against prompts-strong")


def test_a_dropped_variant_is_not_the_best_on_another_metric(page, visit):
    def is_short(prediction):
        return len(prediction) < 3

    variants = {"weak": lambda inputs: "no", "strong": lambda inputs: "yes"}
    board = ce.sweep(variants, numbered(300), [*EXACT, is_short], key="exact_match")
    visit()
    page.get_by_role("link", name="Leaderboard").click()
    page.get_by_role("link", name="is_short").click()
    rows = board.variants["weak"].rows
    expect(page.locator("main")).to_contain_text(f"dropped on exact_match after {rows} of 300 rows")
    expect(page.locator("main")).not_to_contain_text("is the best")
