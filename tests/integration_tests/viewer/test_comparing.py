"""Two experiments, which the viewer and the HTML comparison must show alike, and several."""

from collections import Counter

import pytest
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import numbered, run_rag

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
    expect(page.locator(".pair")).to_have_count(18)
    expect(page.locator("del").first).to_have_text("table")
    expect(page.locator("ins").first).to_have_text("moon")


def right_on(times):
    """Right on this many of each example's three repeats."""
    calls = Counter()

    def app(inputs):
        calls[inputs["input"]] += 1
        return "yes" if calls[inputs["input"]] <= times else "no"

    return ce.evaluate(app, numbered(4), EXACT, repeats=3, concurrency=1)


def test_repeats_show_each_examples_mean_and_every_repeat(page, open_comparison):
    old, new = right_on(1), right_on(2)
    open_comparison(old, new)
    pair = page.locator(".pair").first
    expect(pair.locator("[data-mean]")).to_have_text(["0.333", "0.667"])
    expect(pair.locator(".repeats li")).to_have_count(6)
    expect(pair.locator("del")).to_have_text("no")
    expect(pair.locator("ins")).to_have_text("yes")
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
