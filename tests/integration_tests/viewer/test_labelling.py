import json
import re

import pytest
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import HTML, command, numbered, run_agent, run_rag
from tests.support import Scripted, experiment_of, section


def label_rows(page, count, key_for):
    """Press the key that `key_for` gives for each output."""
    for done in range(1, count + 1):
        page.wait_for_load_state()
        assert page.locator(".score, mark").count() == 0
        page.keyboard.press(key_for(page.locator("[data-output]").inner_text()))
        expect(page.locator("[data-count]")).to_have_text(re.compile(f"^{done} label"))


def figure(page, name):
    return page.locator(f"[data-calibration] tr:has(td:text-is('{name}')) td").nth(1)


def test_yes_and_no_by_keyboard(page, visit):
    experiment = run_rag("v2", 20)
    visit(experiment, "/label?key=faithfulness")
    label_rows(page, 10, lambda text: "n" if "moon" in text else "y")
    expect(figure(page, "agreement")).to_have_text("1.000")
    assert len(experiment.labels("faithfulness")) == 10


@pytest.mark.parametrize("bounds", [(1, 5), None])
def test_a_metric_from_one_to_five_is_labelled_on_that_scale(page, visit, bounds):
    @ce.as_evaluator(bounds=bounds)
    def stars(prediction):
        """How many stars the answer deserves.

        Not this part.
        """
        return int(prediction) % 5 + 1

    visit(ce.evaluate(None, numbered(20), [stars]), "/label")
    expect(page.locator(".choices button")).to_have_text(["1", "2", "3", "4", "5"])
    expect(page.locator("[data-criterion]")).to_have_text("How many stars the answer deserves.")
    label_rows(page, 20, lambda text: str(int(text) % 5 + 1))
    expect(figure(page, "corrected mean")).to_have_text("3.000")
    expect(page.locator(".notice")).to_have_text("Every row has a label.")


def test_a_first_label_of_one_star_is_no_yes(page, visit):
    experiment = experiment_of([1, 5], bounds=(1, 5))
    experiment.label(0, "quality", 1)
    visit(experiment, "/label")
    expect(figure(page, "agreement")).to_have_text("1.000")


def test_a_judge_is_labelled_on_its_own_scale_with_its_criterion(page, visit):
    def judge(prompt):
        return json.dumps({"reasoning": "So.", "score": int(section(prompt)) + 1})

    rubric = ce.RubricEvaluator({"warmth": f"Is it friendly? {HTML}"}, Scripted(judge))
    experiment = ce.evaluate(None, numbered(5), [rubric])
    visit(experiment, "/label")
    expect(page.locator("[data-criterion]")).to_have_text(f"Is it friendly? {HTML}")
    label_rows(page, 5, lambda text: str(int(text) + 1))
    assert [row.labels["warmth"] for row in experiment.rows()] == [0, 0.25, 0.5, 0.75, 1]
    expect(figure(page, "agreement")).to_have_text("1.000")


def test_an_unknown_direction_is_asked_for_as_a_score(page, visit):
    is_odd = ce.as_evaluator(lambda prediction: int(prediction) % 2, key="odd")
    is_odd.higher_is_better = None
    visit(ce.evaluate(None, numbered(6), [is_odd]), "/label")
    expect(page.locator(".card h3")).to_have_text("What should this row score on odd?")
    label_rows(page, 6, lambda text: str(int(text) % 2))
    expect(figure(page, "agreement")).to_have_text("1.000")


def test_a_label_can_be_seen_again_removed_and_skipped(page, visit):
    experiment = experiment_of([1, 0])
    first, second = experiment.sample(2)
    visit(experiment, "/label")
    label_rows(page, 1, lambda _: "n")
    page.get_by_role("link", name="Back").click()
    expect(page.locator("[data-given]")).to_have_text("Labelled: No")
    page.get_by_role("button", name="Remove the label").click()
    expect(page.locator("[data-count]")).to_have_text("0 labels")
    page.get_by_role("link", name="Skip").click()
    expect(page.locator("[name=row]")).to_have_value(str(second.number))
    label_rows(page, 1, lambda _: "y")
    assert list(experiment.labels("quality")) == [second.number]
    page.get_by_role("link", name="1 row without a label").click()
    expect(page.locator("[name=row]")).to_have_value(str(first.number))


def test_a_label_on_identical_repeats_counts_once(page, visit):
    visit(experiment_of([1] * 40, options={"repeats": 10}), "/label")
    label_rows(page, 2, lambda _: "y")
    # Clopper and Pearson's interval for 2 of 2.
    expect(page.locator("[data-calibration]")).to_contain_text("0.158 to 1.000")
    expect(page.locator("[data-calibration] .notes")).to_contain_text("too few labels: 2")


def test_a_number_off_the_scale_is_not_saved(page, visit):
    experiment = experiment_of([0.2, 0.7])
    visit(experiment, "/label")
    page.get_by_label("Or a score from 0 to 1").fill("7")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("The label was not saved")
    assert not experiment.labels("quality")


def test_with_nothing_to_label_it_says_so(page, visit):
    visit(experiment_of(["crash"] * 3), "/label")
    expect(page.locator(".notice")).to_contain_text("There is nothing to label")


def test_an_agents_steps_show_without_the_evaluators_marks(page, visit):
    visit(run_agent(), "/label")
    expect(page.locator(".steps")).to_contain_text("refund")
    expect(page.locator(".steps")).not_to_contain_text("fails tool_calls")


def test_a_tab_that_outlives_the_viewer_says_that_the_label_is_lost(page):
    experiment = experiment_of([1, 0])
    with command() as (_, link):
        page.goto(f"{link}e/{experiment.id}/label")
    page.keyboard.press("y")
    expect(page.locator("[data-not-saved]")).to_be_visible()
    with command("--port", re.search(r":(\d+)/", link)[1]):
        page.keyboard.press("y")
        expect(page.locator("h1")).to_have_text("The label was not saved")
    assert not experiment.labels("quality")


def test_another_sites_form_is_refused(page, client):
    here = f"e/{experiment_of([1]).id}"
    posted = page.request.post(
        f"{client.server.web_url}/{here}/label?key=quality",
        form={"row": 0, "label": 1},
        headers={"Origin": "http://other.example"},
    )
    assert posted.status == 403
