import re

import langsmith
import pytest
from langsmith.evaluation import evaluate_comparative
from playwright.sync_api import expect

import langchain_customeval as ce
from tests.support import Scripted


@pytest.fixture(autouse=True)
def _dataset(client):
    examples = [{"inputs": {"q": letter}, "metadata": {"early": letter < "c"}} for letter in "abcd"]
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=examples)


def test_the_links_that_the_runners_print_open_their_experiment(page, client, capsys):
    evaluators = [ce.RelevanceEvaluator(Scripted("80"))]
    config = ce.RunEvalConfig(custom_evaluators=evaluators)
    client.run_on_dataset("d", lambda inputs: "x", evaluation=config, project_name="first")
    langsmith.evaluate(
        lambda inputs: "x", "d", evaluators, client=client, experiment_prefix="second"
    )
    links = re.findall(r"http://\S+", capsys.readouterr().out)
    for url, title in zip(links, ("first", "Experiments", "second"), strict=True):
        page.goto(url)
        expect(page.locator("h1")).to_contain_text(title)


@pytest.mark.parametrize("is_combined", [False, True])
def test_a_judges_trace_has_the_judges_name(page, visit, client, is_combined):
    evaluators = [ce.RegexEvaluator("x"), ce.RelevanceEvaluator(Scripted("80"))]
    evaluators = [ce.combine(evaluators)] if is_combined else evaluators
    made = langsmith.evaluate(lambda inputs: "x", "d", evaluators, client=client)
    visit(ce.load_experiment(made.experiment_name), "/rows/0")
    over_a_model_call = page.locator("h3:has(+ .trace .kind.model)")
    expect(over_a_model_call).to_have_text(["Trace of scored_relevance"])


def test_summary_evaluators_scores_show(page, visit, client):
    def coverage(outputs):
        return {"key": "coverage", "score": 0.75, "comment": "Three of four."}

    made = langsmith.evaluate(lambda inputs: "x", "d", summary_evaluators=[coverage], client=client)
    experiment = ce.load_experiment(made.experiment_name)
    visit(experiment)
    expect(page.locator("tr:has-text('coverage') td")).to_have_text(
        ["coverage", "0.750", "Three of four."]
    )
    assert "Three of four." in experiment.to_html()


def test_the_pairwise_link_shows_who_won(page, client, capsys):
    def longer(outputs):
        return [len(one["output"]) for one in outputs]

    replies = [dict.fromkeys("abcd", "xx"), {"a": "xxx", "b": "xxx", "c": "xx", "d": "x"}]
    names = [
        langsmith.evaluate(lambda inputs, r=r: r[inputs["q"]], "d", client=client).experiment_name
        for r in replies
    ]
    evaluate_comparative(tuple(names), [longer], client=client)
    page.goto(re.findall(r"http://\S+", capsys.readouterr().out)[-1])
    standing = page.locator(f"tr:has-text('{names[1]}') td")
    assert standing.all_inner_texts()[1:6] == ["2", "1", "1", "0", "0.625"]
    expect(page.locator(".pair")).to_have_count(4)


def test_pairwise_repeats_count_by_their_mean_and_errors_as_unscored(page, client, capsys):
    def longer(inputs, outputs):
        return [len(one["output"]) // (inputs["q"] != "d") for one in outputs]

    names = [
        langsmith.evaluate(
            lambda _, t=text: t, "d", client=client, num_repetitions=2
        ).experiment_name
        for text in ("x", "xx")
    ]
    with pytest.raises(ZeroDivisionError):
        evaluate_comparative(tuple(names), [longer], client=client)
    page.goto(re.findall(r"http://\S+", capsys.readouterr().out)[-1])
    standing = page.locator(f"tbody tr:has-text('{names[1]}') td")
    assert standing.all_inner_texts()[1:6] == ["3", "0", "0", "1", "1.000"]
    expect(page.locator(".notes")).to_contain_text("gave nothing on 1 example")
    page.get_by_role("link", name="early").click()
    page.locator("[data-split]").get_by_role("link", name="true").click()
    expect(page.locator(".pair")).to_have_count(2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_runs_url_opens_its_row_or_its_trace(page, client):
    @langsmith.traceable(client=client, project_name="prod")
    def answer(question):
        return langsmith.traceable(lambda: "inner text", name="inner")()

    with langsmith.tracing_context(enabled=True):
        answer("Why?")
    made = langsmith.evaluate(lambda inputs: "x", "d", client=client)
    for project, heading in [("prod", "answer"), (made.experiment_name, "Row")]:
        run = next(client.list_runs(project_name=project, is_root=True))
        assert page.goto(client.get_run_url(run=run)).ok
        expect(page.locator("h1")).to_contain_text(heading)
