"""Each of these fails when a library changes a name that it does not document."""

from uuid import uuid4

import langsmith
from langchain_classic.smith import RunEvalConfig, run_on_dataset
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.context import tracing_v2_enabled
from langchain_openai import ChatOpenAI

from langchain_customeval._support.compat import langchain as lc
from langchain_customeval._support.compat import langsmith as ls
from langchain_customeval._support.compat.langchain_openai import (
    reading_every_reply,
    uses_responses_api,
    with_plain_replies,
)
from langchain_customeval._support.loops import run_sync
from tests.support import completion


def test_a_runnable_knows_its_run_and_the_tracer_holds_it():
    tracer = LangChainTracer(client=ls.NO_CLIENT)
    own_run = RunnableLambda(lambda _: lc.open_run(tracer, lc.enclosing_run_id()), name="mine")
    assert own_run.invoke("x", {"callbacks": [tracer]}).name == "mine"
    assert lc.enclosing_run_id() is None


def test_the_tracer_of_a_context_is_found(client):
    with tracing_v2_enabled(client=client) as tracer:
        assert lc.context_tracer.get() is tracer


def test_a_models_settings_and_its_api():
    llm = ChatOpenAI(model="gpt-4o", api_key="none", seed=7)
    assert lc.identifying_params(llm)["seed"] == 7
    assert not uses_responses_api(llm)
    assert uses_responses_api(llm.model_copy(update={"use_responses_api": True}))


def test_a_copy_gets_plain_replies_and_reads_them_as_the_users_model_does(endpoint):
    server = endpoint(lambda request: completion("Yes."))
    llm = ChatOpenAI(model="m", api_key="none", base_url=server.url)
    copy = with_plain_replies(llm)
    body = {"model": "m", "messages": []}
    assert isinstance(run_sync(copy.async_client.create(**body)), dict)
    assert run_sync(llm.async_client.create(**body)).choices[0].message.content == "Yes."
    ours = run_sync(copy.ainvoke("q"))
    theirs = run_sync(llm.ainvoke("q"))
    assert (ours.content, ours.usage_metadata) == (theirs.content, theirs.usage_metadata)


def test_a_subclass_that_reads_replies_itself_keeps_the_sdks_objects(endpoint):
    class Shouting(ChatOpenAI):
        def _create_chat_result(self, response, generation_info=None):
            response.choices[0].message.content = response.choices[0].message.content.upper()
            return super()._create_chat_result(response, generation_info)

    server = endpoint(lambda request: completion("Yes."))
    llm = Shouting(model="m", api_key="none", base_url=server.url)
    assert run_sync(with_plain_replies(llm).ainvoke("q")).content == "YES."


def test_a_copy_reads_a_reply_without_a_role(endpoint):
    server = endpoint(lambda request: completion("", message={"content": "Yes."}))
    llm = ChatOpenAI(model="m", api_key="none", base_url=server.url)
    assert reading_every_reply(llm).invoke("q").content == "Yes."


def test_structured_output_is_marked_on_its_run(endpoint):
    server, marked = endpoint(lambda request: completion("{}")), []

    class Listener(BaseCallbackHandler):
        def on_chat_model_start(self, *_, **about):
            marked.append(lc.asks_for_structured_output(about))

    llm = ChatOpenAI(model="m", api_key="none", base_url=server.url)
    schema = {"title": "Order", "type": "object", "properties": {}}
    for one in (llm, llm.with_structured_output(schema, method="function_calling")):
        one.invoke("q", {"callbacks": [Listener()]})
    assert marked == [False, True]


def test_traceables_are_heard_at_any_depth_and_send_nothing(endpoint, monkeypatch):
    default = endpoint()
    monkeypatch.setenv("LANGSMITH_ENDPOINT", default.url)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    inner = langsmith.traceable(name="inner", enabled=True)(lambda: 7)
    outer = langsmith.traceable(name="outer")(lambda: inner() + 1)
    heard = []
    root = ls.listening_root(heard.append)
    with ls.hear_traceables(root):
        ls.tracing_mode.set("local")
        assert outer() == 8
    assert [(run.name, run.outputs["output"]) for run in heard] == [("outer", 8), ("inner", 7)]
    assert (root.child_runs, ls.client_of(heard[0]), default.requests) == ([], None, [])


def test_a_clients_privacy_settings_are_found(endpoint):
    options = {"hide_inputs": True, "hide_outputs": dict, "anonymizer": str}
    client = langsmith.Client(endpoint().url, api_key="none", auto_batch_tracing=False, **options)
    assert ls.privacy_settings(client) == ls.PrivacySettings(True, dict, False, str, None)


def test_a_view_of_a_client_sends_what_its_sampling_would_drop(endpoint):
    server = endpoint()
    client = langsmith.Client(server.url, api_key="none", tracing_sampling_rate=0.0)
    run_id = uuid4()
    for one in (client, ls.without_sampling_or_queue(client)):
        one.create_feedback(run_id, "key", trace_id=run_id, session_id=uuid4())
    client.close()
    assert [request.path for request in server.requests].count("/feedback") == 1
    assert not ls.is_sampled(client, run_id)


def test_a_run_that_a_tracer_keeps_to_itself_is_known():
    tracer = LangChainTracer(client=ls.NO_CLIENT)
    muted = RunnableLambda(lambda _: lc.is_muted(lc.open_run(tracer, lc.enclosing_run_id())))
    assert not muted.invoke("x", {"callbacks": [tracer]})
    with langsmith.tracing_context(enabled=False):
        assert muted.invoke("x", {"callbacks": [tracer]})


def test_the_runners_evaluators_tracer_and_runs_are_reached(client):
    dataset = client.create_dataset("d")
    example = client.create_example({"q": "a"}, reference_outputs={"a": "b"}, dataset_id=dataset.id)
    config = RunEvalConfig(evaluators=["exact_match"])
    [built] = lc.build_run_evaluators(config, RunnableLambda(str), dataset, example)
    assert built.example_mapper.reference_key == "a"

    def finds_its_tracer(run, example):
        return {"score": lc.evaluators_tracer().client is client}

    config = RunEvalConfig(custom_evaluators=[finds_its_tracer])
    run_on_dataset(client, "d", RunnableLambda(str), evaluation=config, project_name="v1")
    assert [entry.score for entry in client.list_feedback()] == [True]
    assert lc.evaluators_tracer() is None
    [run] = ls.experiment_runs(client, client.read_project(project_name="v1"), is_root=True)
    assert run.reference_example_id == example.id
