"""Nothing that a client was told to hide goes over the wire."""

import re

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langsmith import tracing_context, utils
from langsmith.anonymizer import create_anonymizer

import langchain_customeval as ce
from tests.support import Scripted

SECRETS = {"inputs": "Quilliam", "outputs": "Okonedo", "metadata": "Mendoza"}
NAMES = create_anonymizer([{"pattern": re.compile("|".join(SECRETS.values())), "replace": "<n>"}])


def without(*names):
    return lambda record: {name: value for name, value in record.items() if name not in names}


SETTINGS = {
    "inputs": ({"hide_inputs": True}, ["inputs"]),
    "outputs": ({"hide_outputs": True}, ["outputs"]),
    "metadata": ({"hide_metadata": True}, ["metadata"]),
    "inputs by function": ({"hide_inputs": without("input", "who")}, ["inputs"]),
    "outputs by function": ({"hide_outputs": without("output")}, ["outputs"]),
    "metadata by function": ({"hide_metadata": without("customer")}, ["metadata"]),
    "anonymizer": ({"anonymizer": NAMES}, list(SECRETS)),
    "anonymizer of fields": ({"anonymizer": without("output")}, ["outputs"]),
    "anonymizer of all": ({"anonymizer": lambda _: {"masked": True}}, list(SECRETS)),
}
each_setting = pytest.mark.parametrize(("options", "hidden"), SETTINGS.values(), ids=SETTINGS)


@tool
def look_up(who: str) -> str:
    """Find a customer."""
    return "Okonedo"


def app(inputs):
    found = look_up.invoke({"who": inputs["input"]})
    if inputs["input"].endswith("!"):
        raise ValueError(f"{inputs['input']} is not {found}")
    return found


def quoting(input, prediction):
    quote = f"{input} {prediction} Mendoza"
    return {"score": 1, "value": prediction, "reasoning": quote, "found": [quote]}


def failing(prediction):
    raise ValueError(f"Cannot read {prediction}")


def evaluators():
    judge = Scripted(lambda _: "Quilliam got Okonedo.\n80")
    return [quoting, failing, ce.RelevanceEvaluator(judge)]


def experiment():
    about = {"reference": "Okonedo", "metadata": {"customer": "Mendoza"}}
    rows = [{"input": text, **about} for text in ("Quilliam", "Quilliam!")]
    return ce.evaluate(app, rows, evaluators(), metadata={"customer": "Mendoza"})


def assert_hidden(hosted, hidden):
    sent = hosted.everything()
    for name in hidden:
        assert re.findall(f".{{0,120}}{SECRETS[name]}", sent) == []
    scores = {(entry["key"], entry.get("score")) for entry in hosted.posted("/feedback")}
    assert {("quoting", 1), ("scored_relevance", 0.8), ("failing", None)} <= scores


@each_setting
def test_push_sends_nothing_hidden(hosted, server, options, hidden):
    local = experiment()
    client = hosted.client(**options)
    ce.push(local, client)
    assert_hidden(hosted, hidden)
    assert ce.load_experiment(local.name, server.store.folder).summary() == local.summary()
    again = ce.push(local, client)
    assert (again.examples, again.runs, again.feedback) == (0, 0, 0)


@pytest.mark.parametrize("name", SECRETS)
def test_the_environment_hides_too(hosted, monkeypatch, name):
    monkeypatch.setenv(f"LANGSMITH_HIDE_{name.upper()}", "true")
    utils.get_env_var.cache_clear()
    ce.push(experiment(), hosted.client())
    assert_hidden(hosted, [name])
    missing = {other for other, text in SECRETS.items() if text not in hosted.everything()}
    assert missing == {name, "metadata"}  # whose texts may repeat a hidden one


def test_a_function_that_fails_hides_the_whole_record(hosted):
    ce.push(experiment(), hosted.client(hide_outputs=lambda record: record["missing"]))
    assert_hidden(hosted, ["outputs"])


def test_a_function_over_whole_runs_hides_too(hosted):
    def process(runs):
        return [{**run, "outputs": {}} for run in runs]

    client = hosted.client(process_buffered_run_ops=process, run_ops_buffer_size=1)
    ce.push(experiment(), client)
    assert_hidden(hosted, ["outputs"])


def test_an_anonymizer_of_text_leaves_the_rest_of_comments_errors_and_judges(hosted):
    ce.push(experiment(), hosted.client(anonymizer=NAMES))
    assert "<n> got <n>.\n80" in {entry.get("comment") for entry in hosted.posted("/feedback")}
    assert "ValueError: <n>! is not <n>" in {run.get("error") for run in hosted.runs()}
    assert {"reply": "<n> got <n>.\n80"} in [run.get("outputs") for run in hosted.runs()]


def test_a_hidden_error_keeps_its_type_and_a_verdict_its_label(hosted):
    tone = ce.as_evaluator(lambda text: {"value": "polite"}, key="tone")
    rows = [{"input": "Quilliam", "context": ["Quilliam's file"]}, {"input": "Quilliam!"}]
    ce.push(ce.evaluate(app, rows, [tone]), hosted.client(hide_inputs=True))
    assert "Quilliam" not in hosted.everything()
    assert "ValueError: [hidden]" in {run.get("error") for run in hosted.runs()}
    assert "polite" in {entry.get("value") for entry in hosted.posted("/feedback")}


def test_masked_examples_do_not_stand_in_for_whole_ones(hosted, remote):
    local = experiment()
    ce.push(local, hosted.client(hide_inputs=True), name="masked")
    assert ce.push(local, remote, name="whole").examples == 2


@each_setting
@pytest.mark.parametrize("traced", [False, True])
def test_live_scoring_sends_nothing_hidden(hosted, options, hidden, traced):
    client = hosted.client(**options)
    scorer = ce.LiveScorer(evaluators(), client=client)
    with tracing_context(enabled=traced, client=client):
        served = scorer.attach(RunnableLambda(app))
        served.invoke({"input": "Quilliam"}, {"metadata": {"customer": "Mendoza"}})
    assert scorer.flush(30)
    client.flush()
    assert_hidden(hosted, hidden)


@each_setting
def test_project_scoring_sends_nothing_hidden(hosted, remote, options, hidden):
    with tracing_context(enabled=True, client=remote, project_name="live"):
        RunnableLambda(app).invoke({"input": "Quilliam"}, {"metadata": {"customer": "Mendoza"}})
    remote.flush()
    client = hosted.client(**options)
    ce.score_project("live", evaluators(), client=client)
    client.flush()
    assert_hidden(hosted, hidden)


def test_our_client_keeps_the_judges_prompt_out_of_the_runners_feedback(hosted, remote):
    examples = [{"inputs": {"input": "Quilliam"}}]
    remote.create_examples(dataset_id=remote.create_dataset("d").id, examples=examples)
    client = hosted.client(ce.SmithClient, hide_outputs=True)
    client.run_on_dataset("d", app, evaluation=ce.RunEvalConfig(custom_evaluators=evaluators()[2:]))
    [entry] = hosted.posted("/feedback")
    assert entry["score"] == 0.8
    assert "Okonedo" not in str(entry)


def test_keys_in_recorded_steps_are_not_uploaded(hosted):
    signed = RunnableLambda(lambda _: look_up.invoke({"who": "https://x.example/?sig=s1gned"}))
    scorer = ce.LiveScorer([ce.is_empty], client=hosted.client())
    scorer.attach(signed).invoke("q")
    scorer.flush(30)
    assert hosted.runs()[1]["inputs"] == {"who": "https://x.example/?sig=[redacted]"}
    assert "s1gned" not in hosted.everything()
