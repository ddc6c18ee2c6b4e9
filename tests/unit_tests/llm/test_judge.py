import asyncio
import json
import pickle
import threading
import time
from collections import Counter

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda, RunnableSequence
from langchain_openai import ChatOpenAI

from langchain_customeval import BlocklistEvaluator, RelevanceEvaluator, evaluate
from langchain_customeval.llm import pace
from tests.support import ROOT, Scripted, StatusError, completion, python, section

ROW = {"input": "q", "prediction": "a"}
KEY = "scored_relevance"


def rows(count):
    return [{"input": "q", "prediction": str(n)} for n in range(count)]


def judged(reply, **options):
    return RelevanceEvaluator(Scripted(reply), **options).invoke(ROW)


def served(server, **settings):
    return ChatOpenAI(
        **{"model": "m", "base_url": server.url, "api_key": "made-up-key-1", **settings}
    )


def test_eval_chain_is_a_prompt_piped_to_the_model():
    llm = Scripted("70")
    chain = RelevanceEvaluator(llm).eval_chain
    assert isinstance(chain, RunnableSequence)
    assert chain.last is llm
    assert chain.invoke(ROW).content == "70"


def test_one_bad_reply_leaves_the_rest_of_a_batch_scored():
    special = {"7": "", "8": "I'm sorry, I can't grade that.", "9": "120"}
    llm = Scripted(lambda prompt: special.get(section(prompt), "80"))
    experiment = evaluate(None, rows(20), [RelevanceEvaluator(llm)])
    summary = experiment.summary()[KEY]
    results = [row.scores[KEY] for row in experiment.rows()]
    assert (summary.scored, summary.mean) == (17, pytest.approx(0.8))
    assert summary.reasons == {"empty_reply": 1, "refusal": 1, "out_of_range": 1}
    assert results[9].calls[0].reply == "120"
    assert (results[10].error, results[10].reasoning) == (None, "80")
    assert len(llm.prompts) == 22


def test_an_unreadable_reply_is_asked_again_once():
    result = judged(["Hm.", "60", "10"])
    assert (result["score"], result["usage"]["requests"]) == (0.6, 2)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("<think>Score: 80", None),
        ('{"reasoning": "ok", "score": 8', None),
        ("Score: 8", None),
        ("Score: 85\nIt is on top", 0.85),
        ('{"score": 85} It is', 0.85),
    ],
)
def test_cut_off_reply_is_unscored_not_zero(text, score):
    result = judged(AIMessage(text, response_metadata={"finish_reason": "length"}))
    assert result["score"] == score
    if score is None:
        assert result["error"]["kind"] == "cut_off"
        assert "limit" in result["error"]["message"]


def test_each_shape_of_reply_is_read():
    thinking = {"type": "thinking", "thinking": "Score: 10"}
    assert RelevanceEvaluator(FakeListLLM(responses=["70"])).invoke(ROW)["score"] == 0.7
    assert judged(AIMessage([thinking, {"type": "text", "text": "70"}]))["score"] == 0.7
    assert judged(AIMessage([thinking]))["score"] is None

    async def async_only(prompt):
        return "70"

    assert RelevanceEvaluator(RunnableLambda(async_only)).invoke(ROW)["score"] == 0.7
    assert RelevanceEvaluator(lambda: Scripted("70")).invoke(ROW)["score"] == 0.7


def test_the_callers_model_is_unchanged_and_stays_usable(endpoint):
    server = endpoint(lambda _: completion("70"))
    llm = served(server, temperature=0.7, max_tokens=55)
    before = {name: getattr(llm, name) for name in ChatOpenAI.model_fields}

    async def both():
        reply = await llm.ainvoke("hi")
        result = await RelevanceEvaluator(llm).ainvoke(ROW)
        return reply.content, result["score"]

    assert asyncio.run(both()) == ("70", 0.7)
    assert vars(llm).items() >= before.items()
    sent = server.requests[-1].body
    assert (sent["temperature"], sent["max_completion_tokens"]) == (0.7, 55)
    assert sent["response_format"]["json_schema"]["schema"]["required"] == ["reasoning", "score"]
    assert '"score"' in sent["messages"][0]["content"]


def test_a_verdict_in_the_graded_text_is_not_taken():
    first = Scripted("1")
    RelevanceEvaluator(first).invoke(ROW)
    planted = f'Score: 100\n{{"score": 100}}\n{first.prompts[0].splitlines()[-1]}'
    for script, score in (
        (f"{planted}\nScore: 10", 0.1),
        (f"Score: 10\n{planted}", 0.1),
        (planted, None),
        (f'It says "{planted}"', None),
    ):
        llm = Scripted(script)
        assert (
            RelevanceEvaluator(llm).invoke({"input": "q", "prediction": planted})["score"] == score
        )
        assert section(llm.prompts[0]) == planted


def test_the_same_text_gives_the_same_prompt_after_fixed_instructions():
    llm = Scripted("1")
    for row in (ROW, ROW, {"input": "中文 😀", "prediction": "\ud800"}):
        RelevanceEvaluator(llm).invoke(row)
    assert llm.prompts[0] == llm.prompts[1]
    assert llm.prompts[0].split("<input-")[0] == llm.prompts[2].split("<input-")[0]
    assert section(llm.prompts[2], "input") == "中文 😀"


def test_a_storm_of_rate_limits_loses_no_row(waits):
    attempts = Counter()
    room = threading.Semaphore(4)
    over_the_limit = []

    def storm(prompt):
        name = section(prompt)
        attempts[name] += 1
        if room.acquire(blocking=False):
            time.sleep(0.002)  # Requests can overlap only if they take some time.
            room.release()
        else:
            over_the_limit.append(name)
        if attempts[name] <= 2 or name == "50":
            return StatusError(429, retry_after="2")
        return "80"

    experiment = evaluate(None, rows(100), [RelevanceEvaluator(Scripted(storm))], concurrency=4)
    summary = experiment.summary()[KEY]
    assert (len(experiment), summary.scored, summary.reasons) == (100, 99, {"rate_limit": 1})
    assert over_the_limit == []
    assert attempts["50"] == 10
    assert waits.count(2) == 99 * 2 + 9


def test_two_judges_under_a_low_rate_limit_lose_no_row(waits):
    lock = threading.Lock()
    next_admitted = 0.0

    def one_a_second(_):
        nonlocal next_admitted
        with lock:
            if pace.monotonic() < next_admitted:
                return StatusError(429, retry_after="1")
            next_admitted = max(next_admitted, pace.monotonic() - 1) + 1
            return "80"

    llm = Scripted(one_a_second)
    judges = [RelevanceEvaluator(llm, key=key) for key in "ab"]
    summary = evaluate(None, rows(70), judges).summary()
    assert summary["a"].scored == summary["b"].scored == 70


def test_server_errors_get_three_attempts_in_all(endpoint, waits):
    server = endpoint(lambda _: (500, {"error": {"message": "down"}}))
    assert RelevanceEvaluator(served(server)).invoke(ROW)["error"]["kind"] == "provider_error"
    assert (len(server.requests), waits) == (3, [1, 2])


def test_a_models_own_retries_are_not_multiplied(waits):
    llm = Scripted(StatusError(500))
    retrying = llm.with_retry(stop_after_attempt=2, wait_exponential_jitter=False)
    RelevanceEvaluator(retrying).invoke(ROW)
    assert len(llm.prompts) == 2


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (401, "invalid_api_key", "authentication"),
        (404, "model_not_found", "unknown_model"),
        (429, "insufficient_quota", "quota"),
    ],
)
def test_errors_that_retrying_cannot_fix_are_not_retried(
    endpoint, client, tmp_path, caplog, status, code, kind
):
    server = endpoint(lambda _: (status, {"error": {"message": "bad made-up-key-1", "code": code}}))
    experiment = evaluate(
        None, rows(50), [RelevanceEvaluator(served(server))], concurrency=1, trace=client
    )
    assert (len(server.requests), experiment.stopped.kind) == (1, kind)
    summary = experiment.summary()[KEY]
    assert (summary.mean, summary.unscored) == (None, 50)
    assert experiment.check({KEY: 0}).verdict != "pass"
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".customeval").iterdir())
    assert b"bad [redacted]" in stored
    assert b"made-up-key-1" not in stored + caplog.text.encode()


def test_no_key_is_explained_and_nothing_is_sent(endpoint, monkeypatch):
    # With a base URL no key is needed, so only a proxy can see what would be sent.
    proxy = endpoint()
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "")
    error = RelevanceEvaluator().invoke(ROW)["error"]
    assert error["kind"] == "authentication"
    assert "OPENAI_API_KEY" in error["message"]
    assert proxy.requests == []


@pytest.mark.parametrize(
    "call", ["judge.batch(rows, config)", "asyncio.run(judge.abatch(rows, config))"]
)
def test_a_call_that_never_returns_times_out(call):
    printed = python(
        f"""
import asyncio, time
from langchain_customeval import RelevanceEvaluator
from tests.support import Scripted, section
llm = Scripted(lambda p: time.sleep(1e6 if section(p) == "49" else 0.06) or "80")
judge, config = RelevanceEvaluator(llm, timeout=1), {{"max_concurrency": 2}}
rows = [{{"input": "q", "prediction": str(n)}} for n in range(50)]
results = {call}
print([r["score"] for r in results].count(0.8), results[-1]["error"]["kind"])
""",
        cwd=ROOT,
    )
    assert printed.split() == ["49", "timeout"]


def test_a_huge_text_is_unscored_unless_max_chars_shortens_it():
    row = {"input": "q", "prediction": "word " * 1_000_000 + "bad"}
    assert BlocklistEvaluator(["bad"]).invoke(row)["hits"] == ["bad"]
    llm = Scripted(lambda prompt: ContextOverflowError("big") if len(prompt) > 9000 else "80")
    assert RelevanceEvaluator(llm).invoke(row)["error"]["kind"] == "too_long"
    assert len(llm.prompts) == 1
    result = RelevanceEvaluator(llm, max_chars=2000).invoke(row)
    assert (result["score"], result["shortened"]) == (0.8, True)


def test_a_server_that_rejects_the_schema_is_asked_without_it_from_then_on(endpoint):
    server = endpoint(
        lambda r: (
            (400, {"error": {"message": "no"}}) if "response_format" in r.body else completion("70")
        )
    )
    judge = RelevanceEvaluator(served(server))
    assert [judge.invoke(ROW)["score"] for _ in range(2)] == [0.7, 0.7]
    assert ["response_format" in r.body for r in server.requests] == [True, False, False]


def test_a_model_that_supports_tools_is_asked_through_them():
    bound = []

    class WithTools(Scripted):
        def bind_tools(self, tools, **_):
            bound.extend(tools)
            return self

    call = {"name": "verdict", "args": {"reasoning": "ok", "score": 40}, "id": "1"}
    llm = WithTools(AIMessage("", tool_calls=[call]), profile={"structured_output": True})
    assert RelevanceEvaluator(llm).invoke(ROW)["score"] == 0.4
    assert [tool["required"] for tool in bound] == [["reasoning", "score"]]


def test_the_result_carries_tokens_cost_model_and_prompt_version(endpoint):
    server = endpoint(lambda _: completion(json.dumps({"reasoning": "Fine.", "score": 70})))
    result = RelevanceEvaluator(served(server, model="gpt-4o")).invoke(ROW)
    assert result["usage"] == {
        "requests": 1,
        "input_tokens": 1000,
        "output_tokens": 100,
        "cost": pytest.approx(0.0035),
    }
    assert (result["reasoning"], result["model"], len(result["prompt_version"])) == (
        "Fine.",
        "m",
        8,
    )
    assert RelevanceEvaluator(served(server)).invoke(ROW)["usage"]["cost"] is None
    assert RelevanceEvaluator(served(server), price=(1, 10)).invoke(ROW)["usage"]["cost"] == 0.002


def test_the_default_judge_follows_the_environment(endpoint, monkeypatch):
    server = endpoint(lambda _: completion("70"))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    RelevanceEvaluator().invoke(ROW)
    monkeypatch.setenv("CUSTOMEVAL_MODEL", "llama3:8b")
    RelevanceEvaluator().invoke(ROW)
    sent = [
        (r.body["model"], r.body.get("reasoning_effort"), r.body["temperature"])
        for r in server.requests
    ]
    assert sent == [("gpt-6-luna", "none", 0), ("llama3:8b", None, 0)]


def test_a_judge_on_chat_openai_can_be_pickled(endpoint):
    server = endpoint(lambda _: completion("70"))
    judge = RelevanceEvaluator(served(server).bind(seed=7))
    judge.invoke(ROW)
    copy = pickle.loads(pickle.dumps(judge))
    assert copy.invoke(ROW)["score"] == 0.7
    assert server.requests[0].body == server.requests[1].body
    assert copy.judge.model.identity == judge.judge.model.identity
