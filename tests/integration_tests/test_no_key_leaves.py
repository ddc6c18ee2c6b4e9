"""A key in every place but the input and the answer, under every evaluator and every export."""

import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_classic.evaluation import load_evaluator
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langsmith import Client
from pydantic import BaseModel

import langchain_customeval as ce
from tests.integration_tests.runners import RUNNERS, catalogue
from tests.support import Scripted, calling, completion, used

MARK = "9f8e7d6c5b4a"
"""In each key, so that one which is cut or respelled is found too."""
IN_ENVIRONMENT = f"Env{MARK}"
PASSWORD = f'pass "{MARK}"'
SHAPES = f"ghp_{MARK}{MARK} xoxb-1-{MARK} https://me:{MARK}@shop.example/?sig={MARK}"


class Settings(BaseModel):
    client_secret: str = f"Client{MARK}"


def keys_in(text):
    return f"{text} {IN_ENVIRONMENT} {SHAPES}"


@tool
def log_in(password: str) -> dict:
    """Logs in."""
    return {"access_token": f"Token{MARK}", "note": keys_in(f"Let in by {password}.")}


@tool
def refund(session: str) -> str:
    """Pays money back."""
    raise ValueError(keys_in(f"{session} has ended."))


def decide(prompt):
    if "Let in" in prompt:
        return AIMessage("8", additional_kwargs={"debug": keys_in("")}, **used(300, 10))
    return calling(("log_in", {"password": PASSWORD}), **used(100, 10))


def app(inputs):
    graph = create_agent(Scripted(decide), [log_in], system_prompt=keys_in("Be brief."))
    config = {"metadata": {"api_key": f"Meta{MARK}"}}
    state = graph.invoke({"messages": [inputs["question"]]}, config)
    with pytest.raises(ValueError, match="has ended"):
        refund.invoke({"session": f"Token{MARK}"})
    passage = Document(keys_in("Spiders have 8 legs."), metadata={"secret_key": f"Doc{MARK}"})
    return {**state, "settings": Settings(), "context": [passage]}


def quoting(case):
    shown = f"{case.outputs} {case.metadata} {case.expected} {case.trace}"
    return {"score": 1, "reasoning": shown, "value": keys_in(""), "seen": case.metadata}


@pytest.fixture
def provider(endpoint, monkeypatch):
    def answer(request):
        if request.path.endswith("/embeddings"):
            return {"data": [{"embedding": [1.0, 0.0]} for _ in request.body["input"]]}
        return completion(json.dumps({"reasoning": "Fine.", "score": 4, "match_level": 4}))

    server = endpoint(answer)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("SHOP_API_KEY", IN_ENVIRONMENT)
    return server


def evaluators():
    hosted = ce.SimilarityEvaluator(OpenAIEmbeddings(check_embedding_ctx_length=False))
    theirs = load_evaluator("labeled_criteria", llm=ChatOpenAI(), criteria="correctness")
    theirs = ce.as_evaluator(theirs, higher_is_better=True)
    inner = {"judge": ce.RelevanceEvaluator(), "hosted": hosted, "theirs": theirs}
    return [
        *catalogue(),
        *(one.with_options(key=name) for name, one in inner.items()),
        *(ce.EachStepEvaluator(one, "tool", key=f"step_{name}") for name, one in inner.items()),
        ce.ToolCallEvaluator(forbidden=["log_in"], key="no_login"),
        ce.as_evaluator(quoting),
    ]


def places_with(text, provider):
    files = {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    sent = {f"request {n}": request.raw for n, request in enumerate(provider.requests)}
    found = {
        name: data[max(0, place - 200) : place + 20]
        for name, data in (files | sent).items()
        if (place := data.find(text.encode())) >= 0
    }
    print(*found.items(), sep="\n")  # as the assertion cuts them short
    return found


def export(experiment):
    experiment.save("baseline.jsonl")
    experiment.to_csv("rows.csv")
    experiment.to_jsonl("rows.jsonl")
    experiment.to_dataset().save("data.jsonl")
    comparison = ce.compare(experiment, "baseline.jsonl")
    shown = [experiment.to_html(), experiment, experiment.to_dict(), comparison.to_html()]
    Path("shown.txt").write_text("\n".join(map(str, shown)), "utf-8")


def test_no_key_is_in_a_request_a_file_or_a_page(provider):
    about = {"password": f"Column{MARK}", "note": keys_in("")}
    row = {"question": "Legs?", "reference": keys_in("8"), "context": [keys_in("")], **about}
    experiment = ce.evaluate(app, [row], evaluators(), metadata={"config": about})
    export(experiment)
    with ce.LocalClient("remote") as remote:
        ce.push(experiment, remote)
        ce.push(ce.load_dataset([row]), remote, name="data set")
    assert experiment.summary()["step_judge"].scored == 1
    assert len(provider.requests) > 10
    assert places_with(MARK, provider) == {}
    assert about["password"] == f"Column{MARK}"  # A copy was masked.


@pytest.mark.parametrize("runner", ["run_on_dataset", "langsmith.evaluate", "evaluate"])
def test_nor_under_langsmiths_runners(provider, client, runner):
    example = {"inputs": {"question": "Legs?"}, "outputs": {"answer": "8"}}
    client.create_examples(dataset_id=client.create_dataset("d").id, examples=[example])
    RUNNERS[runner](client, app, evaluators())
    client.flush()
    export(*ce.list_experiments())
    assert places_with(MARK, provider) == {}


def test_a_check_still_finds_a_key_in_the_stored_answer(provider):
    leak = f"Use sk-proj-{MARK}{MARK}."
    answer = {"answer": leak, "draft": f"Or ghp_{MARK}{MARK}{MARK}."}
    checks = [ce.RelevanceEvaluator(prediction_key="answer")]
    first = ce.evaluate(lambda _: answer, [{"input": "q"}], checks)
    assert leak.encode() in provider.requests[0].raw
    again = [ce.PiiEvaluator(prediction_key=name, key=name) for name in answer]
    [row] = ce.evaluate(None, first, again).rows()
    assert row.scores["answer"].score == 0
    assert "A key was masked" in row.scores["draft"].error.message


def test_push_sends_no_text_of_a_client_that_hides_them(provider):
    hidden = "Quilliam"
    row = {"question": hidden, "reference": hidden, "context": [hidden], "quotations": [hidden]}
    experiment = ce.evaluate(app, [row], evaluators(), store="own", metadata={"about": hidden})
    with ce.LocalClient("remote") as remote:
        hiding = Client(remote.api_url, api_key=remote.api_key, hide_inputs=True, hide_outputs=True)
        assert ce.push(experiment, hiding).feedback > 30
    assert [name for name in places_with(hidden, provider) if name.startswith("remote")] == []
