import asyncio
import json
import threading
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.messages.content import create_text_block
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from langsmith import traceable
from pydantic import BaseModel

import langchain_customeval as ce
from langchain_customeval.runner.replay.fingerprint import fingerprint
from tests.desk import Model, StreamingModel, clerk, desk, requests_for, tasks
from tests.judge_server import fit
from tests.support import completion, python

CHECKS = [ce.ContainsEvaluator()]
HI = [{"input": "Hi", "reference": "Hello"}]


def answers(experiment):
    return [row.texts()["prediction"] for row in experiment.rows(traces=False)]


def fresh_model(kind=Model, **fields):
    return kind(script=lambda messages: f"Hello {uuid4()}", **fields)


def twice(app, data=HI, checks=CHECKS, first=None, **options):
    baseline = ce.evaluate(app, data, checks, **(first or {}), **options)
    return baseline, ce.evaluate(app, data, checks, replay=baseline, **options)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    """A file with 50 tasks and 5 repeats, whose store no test has."""
    folder = tmp_path_factory.mktemp("baseline")
    experiment = ce.evaluate(desk(clerk(0)), tasks(50), CHECKS, repeats=5, store=folder)
    experiment.save(folder / "baseline.jsonl")
    return folder / "baseline.jsonl"


def test_an_unchanged_agent_sends_nothing_and_passes(baseline):
    model = clerk(1)
    again = ce.evaluate(desk(model), tasks(50), CHECKS, repeats=5, baseline=baseline, replay=True)
    before = ce.load_experiment(baseline)
    assert (model.sent, again.verdict) == ([], "pass")
    assert answers(again) == answers(before)
    assert len(set(answers(again))) > 240  # each repeat has its own
    assert again.app_usage == before.app_usage
    summary = again.replay
    assert (summary.replayed, summary.sent, summary.unreplayable) == (625, 0, 0)
    assert summary.tokens_saved == 625 * 1100
    assert summary.cost_saved == pytest.approx(625 * 0.0035)
    assert "Replayed 625 of 625 model requests, which saved 687,500 tokens, $2.19" in str(again)
    assert before.replay is None


def test_a_changed_result_is_paid_for_only_after_that_tool(baseline):
    model = clerk(1)
    run = ce.evaluate(desk(model, stock="Sold out."), tasks(50), CHECKS, repeats=5, replay=baseline)
    assert [messages[-1].text for messages in model.sent] == ["Sold out."] * 125
    assert (run.replay.replayed, run.replay.sent, run.replay.unreplayable) == (500, 125, 0)


@pytest.mark.parametrize(
    ("setting", "change"),
    [({}, {"prompt": "Help!"}), ({"temperature": 0.5}, {}), ({}, {"description": "Count it."})],
)
def test_another_prompt_setting_or_description_replays_nothing(baseline, setting, change):
    model = clerk(1, **setting)
    run = ce.evaluate(desk(model, **change), tasks(50), CHECKS, repeats=5, replay=baseline)
    assert (len(model.sent), run.replay.replayed) == (625, 0)


def test_rows_are_found_by_example_and_repeat_and_others_are_sent(baseline):
    model = clerk(1)
    run = ce.evaluate(desk(model), tasks(52)[:47:-1], CHECKS, repeats=6, replay=baseline)
    assert run.replay.replayed == requests_for(2, repeats=5)
    assert len(model.sent) == run.replay.sent == requests_for(4, 6) - requests_for(2, 5)


def test_a_new_process_needs_only_the_file(baseline):
    code = f"""
import asyncio, langchain_customeval as ce
from tests.desk import clerk, desk, tasks
model = clerk(2)
run = asyncio.run(ce.aevaluate(desk(model), tasks(4), [ce.is_empty], replay={str(baseline)!r}))
print(len(model.sent), run.replay.replayed)"""
    root = Path(ce.__file__).parent.parent
    assert python(f"import sys; sys.path.insert(0, {str(root)!r}){code}").split() == ["0", "10"]


def test_a_replayed_run_is_a_baseline_too_and_is_never_fast_or_free():
    limits = [ce.LatencyEvaluator(0.35), ce.TokenLimitEvaluator(3000), ce.CostLimitEvaluator(0.01)]
    model = clerk(0, seconds=0.15)
    run = ce.evaluate(desk(model), tasks(1), limits)
    for _ in range(2):
        run.save("baseline.jsonl")
        run = ce.evaluate(desk(model), tasks(1), limits, replay="baseline.jsonl")
        [row] = run.rows()
        assert [score.score for score in row.scores.values()] == [0, 0, 0]
        assert all(step.replayed and step.latency >= 0.15 for step in row.trace.of_kind("model"))
        assert row.trace.steps[0].latency >= run.replay.seconds_saved >= 0.45
    assert len(model.sent) == 3


def test_requests_that_ran_together_count_their_time_once():
    model = fresh_model(seconds=0.3)
    parallel = RunnableParallel({name: model.bind(stop=[name]) for name in "abcd"})
    before, again = twice(lambda inputs: parallel.invoke(inputs["input"])["a"])
    assert again.replay.replayed == 4
    assert 0.3 <= again.replay.seconds_saved <= before.latency.median


@pytest.mark.parametrize("is_async", [False, True])
def test_each_request_of_a_batch_and_each_sample_gets_its_own_reply(is_async):
    model = fresh_model()
    batch = [[HumanMessage(text)] for text in "aba"]

    def app(inputs):
        result = asyncio.run(model.agenerate(batch)) if is_async else model.generate(batch)
        return " ".join([*(one.text for [one] in result.generations), model.invoke("a").text])

    before, again = twice(app)
    assert answers(again) == answers(before)
    assert len(set(answers(again)[0].split())) == 5
    assert len(model.sent) == 4


def test_what_the_application_does_to_a_reply_is_not_done_twice():
    model = fresh_model()

    def app(inputs):
        reply = model.invoke(inputs["input"])
        reply.content += "!"
        return reply.text

    before, again = twice(app)
    assert answers(again) == answers(before)
    assert again.replay.replayed == 1


def streams(model):
    return lambda inputs: "".join(chunk.text for chunk in model.stream("Hi"))


def listens_for_tokens(model):
    async def app(inputs):
        events = RunnableLambda(lambda text: model.invoke(text)).astream_events("Hi")
        chunks = [one["data"]["chunk"] async for one in events if "model_stream" in one["event"]]
        return "".join(chunk.text for chunk in chunks)

    return app


def has_no_cache(model):
    return model.model_copy(update={"cache": False})


def is_another_framework(model):
    @traceable(run_type="llm")
    def complete(inputs):
        model.sent.append(inputs)
        return "Hello"

    return complete


@pytest.mark.parametrize("make", [streams, listens_for_tokens, has_no_cache, is_another_framework])
def test_what_cannot_be_replayed_is_sent_and_counted(make):
    model = fresh_model(StreamingModel)
    _, again = twice(make(model))
    assert len(model.sent) == 2
    assert answers(again)[0].startswith("Hello")
    assert (again.replay.replayed, again.replay.sent, again.replay.unreplayable) == (0, 1, 1)
    assert "1 of those sent could not be replayed" in str(again)


def test_a_request_that_now_streams_is_sent_for_its_tokens():
    model = fresh_model(StreamingModel)
    before = ce.evaluate(lambda inputs: model.invoke("Hi"), HI, CHECKS)
    again = ce.evaluate(listens_for_tokens(model), HI, CHECKS, replay=before)
    assert answers(again)[0].startswith("Hello")


def test_a_text_model_never_gets_the_reply_of_a_stream_that_is_open():
    model = fresh_model(StreamingModel)
    before = ce.evaluate(lambda inputs: model.invoke("Hi"), HI, CHECKS)

    class Asks(BaseCallbackHandler):
        def on_chat_model_start(self, *_, **__):
            heard.append(FakeListLLM(responses=["text"]).invoke("Hi"))

    heard = []
    model.callbacks = [Asks()]
    ce.evaluate(streams(model), HI, CHECKS, replay=before)
    assert heard == ["text"]


def test_a_masked_reply_is_asked_for_again_and_no_key_is_saved():
    key = "sk-" + "a1b2c3d4" * 4
    model = Model(script=lambda messages: f"Use {key}" if messages[0].text == "key" else "Hello")
    seen = []

    def app(inputs):
        seen.append(model.invoke("key").text)
        return model.invoke("Hi").text

    before, again = twice(app)
    assert seen == [f"Use {key}"] * 2
    assert (again.replay.replayed, again.replay.unreplayable) == (1, 1)
    before.save("baseline.jsonl")
    assert key not in Path("baseline.jsonl").read_text()


@pytest.mark.parametrize("size", [0, 4000])
def test_the_steps_that_were_cut_are_sent(size):
    before, again = twice(desk(clerk(0)), tasks(1), first={"max_trace_bytes": size})
    [row] = before.rows()
    kept = len(row.recording.of_kind("model"))
    assert (0 < kept < 3) == bool(size)
    assert (again.replay.replayed, again.replay.unreplayable) == (kept, 3 - kept)


def test_the_rest_of_the_process_keeps_its_own_cache_and_replies():
    model = fresh_model()
    outside = []

    def app(inputs):
        other = threading.Thread(target=lambda: outside.append(model.invoke("Hi").text))
        other.start()
        other.join()
        return model.invoke("Hi")

    before, again = twice(app)
    assert answers(again) == answers(before)
    assert len({*outside, *answers(again)}) == 3
    assert get_llm_cache() is None

    set_llm_cache(own := InMemoryCache())
    try:
        cached = model.invoke("Hi").text
        again = ce.evaluate(app, HI, CHECKS, replay=before)
        assert (outside[-1], answers(again)) == (cached, answers(before))
        assert get_llm_cache() is own
    finally:
        set_llm_cache(None)


def test_a_sweep_replays_the_variant_that_is_unchanged(baseline):
    same, other = clerk(1), clerk(2)
    variants = {"same": desk(same), "other": desk(other, prompt="Be brief.")}
    ce.sweep(variants, tasks(4), CHECKS, replay=baseline, stop_early=False)
    assert (len(same.sent), len(other.sent), get_llm_cache()) == (0, 10, None)


class Verdict(BaseModel):
    word: str


def test_a_real_client_is_replayed_with_another_key_and_its_structured_output(endpoint):
    server = endpoint(lambda request: completion(json.dumps({"word": f"Hello {uuid4()}"})))

    def app(key):
        model = ChatOpenAI(model="gpt-4o", base_url=server.url, api_key=key)
        return lambda inputs: model.with_structured_output(Verdict).invoke("Hi").word

    before = ce.evaluate(app("first"), HI, CHECKS)
    before.save("baseline.jsonl")
    again = ce.evaluate(app("second"), HI, CHECKS, replay="baseline.jsonl")
    assert (len(server.requests), answers(again)) == (1, answers(before))


def test_a_fresh_clone_pays_neither_the_judge_nor_the_simulated_user(endpoint):
    def answer(request):
        is_user = b"gave_up" in request.raw
        move = {"status": "continue", "message": f"Hi {uuid4()}"}
        schema = request.body["response_format"]["json_schema"]["schema"]
        return completion(json.dumps(move if is_user else fit(schema, schema, is_low=False)))

    server = endpoint(answer)
    llm = ChatOpenAI(model="gpt-4o", base_url=server.url, api_key="none")
    model = fresh_model()
    app = ce.converse(model, ce.SimulatedUser(llm), max_turns=2)
    data = [{"goal": "Get a greeting"}]
    checks = [ce.RelevanceEvaluator(llm)]
    ce.evaluate(app, data, checks, repeats=2, store="first").save("baseline.jsonl")
    paid = len(server.requests)
    options = {"repeats": 2, "baseline": "baseline.jsonl", "replay": True}
    again = ce.evaluate(app, data, checks, store="second", **options)
    assert again.reasons == []
    assert (len(server.requests), len(model.sent)) == (paid, 4)
    ce.evaluate(app, data, checks, store="third", cache=False, **options)
    assert len(server.requests) == 2 * paid


@pytest.mark.parametrize(
    ("app", "options", "message"),
    [
        (str, {"replay": True}, "needs baseline="),
        (None, {"replay": "any"}, "needs an application"),
        (str, {"replay": "missing.jsonl"}, "does not exist"),
        (str, {"replay": 3}, "replay must be"),
    ],
)
def test_a_replay_that_cannot_work_is_refused(app, options, message):
    with pytest.raises((ce.InputError, ce.NotFoundError), match=message):
        ce.evaluate(app, [{"input": "a", "prediction": "a"}], [ce.is_empty], **options)


class NotSentError(Exception):
    pass


def fingerprint_of(model, messages="Hi"):
    class Stop(BaseCallbackHandler):
        raise_error = True

        def on_chat_model_start(self, serialized, messages, **details):
            raise NotSentError(fingerprint(serialized, messages[0], details))

    with pytest.raises(NotSentError) as stopped:
        model.invoke(messages, {"callbacks": [Stop()]})
    return stopped.value.args[0]


@pytest.mark.parametrize(
    ("kind", "setting"),
    [(ChatOpenAI, {"seed": 1}), (ChatAnthropic, {"top_k": 3}), (ChatOllama, {"num_ctx": 512})],
)
def test_each_providers_model_and_settings_count(kind, setting):
    def of(**settings):
        return fingerprint_of(kind(**{"model": "m", "api_key": "none", **settings}))

    assert of() == of()
    assert len({of(), of(model="n"), of(temperature=0.3), of(**setting), None}) == 5


def test_a_setting_that_cannot_be_described_is_never_taken_for_the_same():
    assert fingerprint_of(fresh_model().bind(sampler=object())) is None


_TEXTS = st.sampled_from(["a", "b", "1"])
_TURNS = st.lists(st.tuples(_TEXTS, _TEXTS, _TEXTS, st.booleans()), max_size=2)


def conversation(turns):
    """With new ids each time. A turn has two calls, whose results may be the other way round."""
    messages = [HumanMessage("Hi", id=str(uuid4()))]
    for name, argument, result, is_swapped in turns:
        calls = [{"name": name, "args": {"id": one}, "id": str(uuid4())} for one in (argument, "z")]
        blocks = [{"type": "tool_use", "id": call["id"]} for call in calls]
        messages.append(AIMessage(blocks, tool_calls=calls, response_metadata={"id": str(uuid4())}))
        for call, text in zip(calls[:: -1 if is_swapped else 1], (result, "z"), strict=True):
            messages.append(ToolMessage([create_text_block(text)], tool_call_id=call["id"]))
    return messages


@given(_TURNS, _TURNS)
def test_conversations_are_the_same_exactly_when_only_their_ids_differ(first, second):
    one, again, other = (
        fingerprint_of(fresh_model(), conversation(turns)) for turns in (first, first, second)
    )
    assert one == again
    assert (one == other) == (first == second)


def test_another_server_in_the_environment_is_asked(endpoint, monkeypatch):
    baseline = False
    for text in ("Hello", "Bye"):
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint(lambda _, text=text: completion(text)).url)
        model = ChatOpenAI(model="gpt-4o", api_key="none")
        baseline = ce.evaluate(model, HI, CHECKS, replay=baseline)
        assert answers(baseline) == [text]
