import json
import re

import pytest
from langsmith import evaluate
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.integration_tests.viewer.support import HTML, command, numbered, run_agent, run_rag
from tests.support import Scripted, experiment_of, section


def label_rows(page, count, key_for):
    """Press the key that `key_for` gives for each output."""
    for done in range(1, count + 1):
        page.wait_for_load_state()
        assert page.locator(".score, mark").count() == 0
        page.keyboard.type(key_for(page.locator("[data-output]").inner_text()))
        expect_count(page, done)


def expect_row(page, number):
    expect(page.locator("[data-saves]")).to_have_attribute("data-number", str(number))
    page.wait_for_load_state()


def shown_row(page):
    page.wait_for_load_state()
    return int(page.locator("[data-saves]").get_attribute("data-number"))


def expect_count(page, count):
    expect(page.locator("[data-count]")).to_have_text(re.compile(f"^{count} label"))
    page.wait_for_load_state()


def figure(page, name):
    return page.locator(f"[data-calibration] tr:has(td:text-is('{name}')) td").nth(1)


def test_yes_and_no_by_keyboard(page, visit):
    experiment = run_rag("v2", 20)
    visit(experiment, "/label?key=faithfulness")
    label_rows(page, 10, lambda text: "n" if "moon" in text else "y")
    expect(figure(page, "agreement")).to_have_text("1.000")
    assert len(experiment.labels("faithfulness")) == 10


@pytest.mark.parametrize(("bounds", "enter"), [((1, 5), ""), (None, "\n")])
def test_a_metric_from_one_to_five_is_labelled_on_that_scale(page, visit, bounds, enter):
    """Without bounds, a 1 may be the start of a 10."""

    @ce.as_evaluator(bounds=bounds)
    def stars(prediction):
        """How many stars the answer deserves.

        Not this part.
        """
        return int(prediction) % 5 + 1

    visit(ce.evaluate(None, numbered(20), [stars]), "/label")
    expect(page.locator(".choices button")).to_have_text(["1", "2", "3", "4", "5"])
    expect(page.locator("[data-criterion]")).to_have_text("How many stars the answer deserves.")
    label_rows(page, 20, lambda text: f"{int(text) % 5 + 1}{enter}")
    expect(figure(page, "corrected mean")).to_have_text("3.000")
    expect(page.locator(".notice:visible")).to_have_text("Every row has a label.")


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
    expect(page.locator("[data-question]")).to_have_text("What should this row score on odd?")
    label_rows(page, 6, lambda text: str(int(text) % 2))
    expect(figure(page, "agreement")).to_have_text("1.000")


def test_a_label_can_be_seen_again_removed_and_skipped(page, visit):
    experiment = experiment_of([1, 0])
    first, second = experiment.sample(2)
    visit(experiment, "/label")
    label_rows(page, 1, lambda _: "n")
    page.get_by_role("link", name="Back").click()
    expect(page.locator("[data-given]")).to_have_text("Labelled: no")
    page.get_by_role("button", name="Remove the label").click()
    expect(page.locator("[data-count]")).to_have_text("0 labels")
    page.get_by_role("link", name="Skip").click()
    expect_row(page, second.number)
    label_rows(page, 1, lambda _: "y")
    assert list(experiment.labels("quality")) == [second.number]
    page.get_by_role("link", name="1 row without a label").click()
    expect_row(page, first.number)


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
    expect(page.locator(".notice:visible")).to_contain_text("There is nothing to label")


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
        f"{client.server.web_url}/{here}/label?row=0",
        form={"key.0": "quality", "scale.0": "yes/no", "answer.0": "yes"},
        headers={"Origin": "http://other.example"},
    )
    assert posted.status == 403


def test_a_mistake_in_the_address_is_explained(page, visit):
    experiment = experiment_of([1])
    for query, status, message in (
        ("row=1.5", 400, "row must be a whole number"),
        ("row=9", 404, "has no row 9"),
        ("scale=stars", 400, "'stars' is not a scale"),
    ):
        assert visit(experiment, f"/label?{query}").status == status
        expect(page.locator(".notice")).to_contain_text(message)


def test_a_judges_5_is_shown_as_5(page, visit, open_row):
    judge = ce.RubricEvaluator({"warmth": "Is it friendly?"}, Scripted("Score: 4"))
    experiment = ce.evaluate(None, numbered(1), [judge])
    visit(experiment, "/label")
    page.get_by_label("Comment").fill("Kind.")
    page.keyboard.press("Enter")
    label_rows(page, 1, lambda _: "5")
    page.keyboard.press("b")
    expect(page.locator("[data-given]")).to_have_text("Labelled: 5 (1 to 5) Kind.")
    expect(open_row(experiment).locator("[data-label]")).to_have_text("warmth: 5 (1 to 5) Kind.")


@pytest.mark.parametrize(
    ("bounds", "typed"),
    [
        ((0, 10), {"10": 10, "7": 7, "1\n": 1, "0": 0}),
        ((0, 100), {"10\n": 10, "100\n": 100, "7.5\n": 7.5}),
        ((0, 1), {"0.5\n": 0.5, "1\n": 1, "n": 0}),
        ((-2, 2), {"-1": -1, "1": 1}),
    ],
)
def test_a_number_is_saved_as_it_was_typed(page, visit, bounds, typed):
    experiment = experiment_of([0.5 if bounds == (0, 1) else 1] * 4, bounds=bounds)
    visit(experiment, "/label")
    for done, (keys, value) in enumerate(typed.items(), 1):
        number = shown_row(page)
        page.keyboard.type(keys)
        expect_count(page, done)
        assert experiment.labels("quality")[number].value == value


def test_typing_75_for_a_judge_from_0_to_100(page, visit):
    rows = [{"input": "q", "prediction": "a"}]
    experiment = ce.evaluate(None, rows, [ce.RelevanceEvaluator(Scripted("80"))])
    visit(experiment, "/label")
    page.keyboard.type("75\n")
    expect_count(page, 1)
    [label] = experiment.labels("scored_relevance").values()
    assert (label.value, label.answer) == (0.75, "75")


def test_skipping_3_of_28_rows_leaves_a_corrected_mean(page, visit):
    experiment = experiment_of([1] * 100)
    rows = experiment.sample(28)
    for row in rows[:22]:
        experiment.label(row.number, "quality", "yes")
    visit(experiment, "/label")
    for row, key in zip(rows[22:], "syssyy", strict=True):
        expect_row(page, row.number)
        page.keyboard.press(key)
    expect_count(page, 25)
    expect(figure(page, "corrected mean")).to_have_text("1.000")
    expect(page.locator("[data-calibration]")).to_contain_text("3 of the sample's 28 rows")


def test_with_repeats_back_opens_the_row_that_was_just_labelled(page, visit):
    experiment = experiment_of([1] * 5, options={"repeats": 6})
    visit(experiment, "/label")
    shown = []
    for done in range(1, 6):
        shown.append(shown_row(page))
        page.keyboard.press("y")
        expect_count(page, done)
    for number in reversed(shown[-2:]):
        page.keyboard.press("b")
        expect_row(page, number)
    page.keyboard.press("n")
    expect(page.locator(".notice")).to_have_text("Every row has a label.")
    corrected = {number for number, one in experiment.labels("quality").items() if not one.value}
    assert corrected == {
        row.number for row in experiment.rows() if row.number // 6 == shown[-2] // 6
    }


def test_the_reference_is_the_one_that_the_metric_read(page, visit):
    data = [{"input": "q", "prediction": "Lima", "reference": "A long text.", "city": "Quito"}]
    visit(ce.evaluate(None, data, [ce.ExactMatchEvaluator(reference_key="city")]), "/label")
    expect(page.locator("main")).to_contain_text("Quito")
    expect(page.locator("main")).not_to_contain_text("A long text.")


def test_a_second_person_labels_blind_and_both_are_kept(page, visit, open_row):
    experiment = experiment_of([1])
    experiment.label(0, "quality", "yes", author="first", comment=HTML)
    visit(experiment, "/label")
    page.get_by_label("Your name").fill(f"second; {HTML[:30]} é")
    page.keyboard.press("Enter")
    expect(page.locator("[data-saves]")).to_have_attribute("action", "?row=0")
    page.wait_for_url("**row=0")
    expect(page.locator("[data-other-label]")).to_have_count(0)
    label_rows(page, 1, lambda _: "n")
    expect(figure(page, "people\\'s agreement with each other")).to_have_text("0.000")
    page.keyboard.press("b")
    expect(page.locator("[data-other-label]")).to_have_text(f"Also labelled: yes by first {HTML}")
    row = open_row(experiment)
    expect(row.locator("[data-label]").last).to_have_text(f"quality: no by second; {HTML[:30]} é")
    expect(row).to_contain_text("They differ, and no counts")


def test_a_criterion_that_no_evaluator_has(page, visit):
    experiment = experiment_of([1, 0])
    visit(experiment, "/label")
    page.get_by_text("Another criterion or sample").click()
    page.get_by_label("New criterion").fill("<b>tone</b>")
    page.get_by_label("Scale").select_option("1 to 5")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("[data-question]")).to_contain_text("<b>tone</b>")
    label_rows(page, 1, lambda _: "1")
    visit(experiment)
    page.get_by_text("People's labels").click()
    expect(page.locator("[data-label-summary] tbody")).to_contain_text("1 to 5")
    page.get_by_role("link", name="<b>tone</b>").click()
    expect(page.locator(".choices button")).to_have_text(["1", "2", "3", "4", "5"])


@pytest.fixture
def traced(client):
    examples = [{"inputs": {"input": n}, "outputs": {"output": "a"}} for n in range(3)]
    client.create_examples(dataset_id=client.create_dataset("data").id, examples=examples)
    results = evaluate(lambda _: {"output": "a"}, "data", [ce.ExactMatchEvaluator()], client=client)
    client.flush()
    return ce.load_experiment(results.experiment_name)


def test_a_stray_value_does_not_lock_the_page(page, visit, client, traced):
    first, second, _ = traced.sample(3)
    client.create_feedback(first.run_id, "exact_match", score=1)
    client.create_feedback(second.run_id, "exact_match", score=7)
    visit(traced, "/label")
    expect(page.locator("[data-calibration]")).to_contain_text(f"the 7 of row {second.number}")
    expect_row(page, second.number)
    page.keyboard.press("y")
    expect_count(page, 2)
    expect(page.locator("[data-calibration]")).not_to_contain_text("left out")


def test_feedback_under_a_new_key_shows(page, visit, client, traced):
    run_id = next(traced.rows()).run_id
    client.create_feedback(run_id, "thumbs", score=True)
    client.create_feedback(run_id, "mood", value="curt", comment=HTML)
    visit(traced)
    expect(page.locator("[data-label-summary] summary")).to_have_text("People's labels: thumbs")
    visit(traced, "/rows/0")
    expect(page.locator("[data-label]")).to_have_text("thumbs: yes")
    expect(page.locator("tr:has-text('mood') td")).to_have_text(["mood", "curt", HTML, "unnamed"])


def test_a_chosen_row_is_labelled_in_place(page, visit):
    experiment = experiment_of([0.2, 0.7])
    visit(experiment, "/rows/1")
    page.get_by_text("Label this row").click()
    page.get_by_label("Or a score from 0 to 1").fill("7")
    page.keyboard.press("Enter")
    expect(page.locator("[data-not-saved]")).to_contain_text("'7' is not on the scale of 0 to 1")
    page.get_by_label("Your name").fill("first")
    page.get_by_role("button", name="No", exact=True).click()
    expect(page.locator("[data-label]")).to_have_text("quality: no by first")
    assert experiment.labels("quality")[1].sample is None
    page.get_by_role("button", name="Remove my label").click()
    expect(page.locator("[data-label]")).to_have_count(0)
