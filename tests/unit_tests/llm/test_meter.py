"""Whoever calls a model, and whatever comes back, the limit holds."""

import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_classic.evaluation import load_evaluator
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

import langchain_customeval as ce
from tests.support import Scripted, completion, used

ROWS = [{"input": f"q{n}", "prediction": f"a{n}"} for n in range(40)]
PRICE = 0.0035
"""Of 1,000 tokens in and 100 out, on gpt-4o."""


def model_on(server, **settings):
    return ChatOpenAI(model="gpt-4o", base_url=server.url, api_key="k", **settings)


def own_judge(model):
    return lambda prediction: bool(model.invoke(prediction).content)


def async_judge(model):
    async def check(prediction):
        return bool((await model.ainvoke(prediction)).content)

    return check


def forgiving_judge(model):
    def check(prediction):
        try:
            return bool(model.invoke(prediction).content)
        except Exception:
            return False

    return check


def langchains_judge(model):
    return load_evaluator("criteria", llm=model, criteria="conciseness")


def inside_a_wrapper(model):
    return ce.EachTurnEvaluator(own_judge(model))


@pytest.mark.parametrize(
    "make", [own_judge, async_judge, forgiving_judge, langchains_judge, inside_a_wrapper]
)
def test_an_evaluators_own_calls_are_counted_and_stopped(endpoint, make):
    server = endpoint(lambda _: time.sleep(0.02) or completion("Y"))
    checks = [make(model_on(server))]
    assert "Not priced" in str(ce.evaluate(None, ROWS, checks, dry_run=True))
    assert not server.requests
    stopped = ce.evaluate(None, ROWS, checks, max_cost=0.02, name="run")
    assert stopped.stopped.kind == "budget"
    assert 5 <= stopped.usage.requests == len(server.requests) <= 6
    assert stopped.usage.cost == pytest.approx(PRICE * len(server.requests))
    finished = ce.evaluate(None, ROWS, checks, max_cost=0.135, name="run", resume=True)
    [summary] = finished.summary().values()
    assert (summary.scored, summary.mean, finished.usage.requests) == (40, 1, 40)


def test_calls_that_begin_only_on_later_rows_are_held_too(endpoint):
    server = endpoint(lambda _: time.sleep(0.02) or completion("Y"))
    ask = own_judge(model_on(server))
    ce.evaluate(
        None, ROWS, [lambda prediction: prediction == "a0" or ask(prediction)], max_cost=0.02
    )
    assert 1 <= len(server.requests) <= 6


def test_a_copy_from_langchains_cache_is_free():
    model = Scripted(AIMessage("Y", **used(1000, 100)), cache=InMemoryCache())
    rows = [{"input": f"q{n}", "prediction": "same"} for n in range(3)]
    assert ce.evaluate(None, rows, [own_judge(model)], concurrency=1).usage.requests == 1


def test_a_model_without_a_price_stops_a_run_with_a_limit():
    model = Scripted("Y")
    experiment = ce.evaluate(None, ROWS, [own_judge(model)], max_cost=1)
    assert "max_cost needs the price" in experiment.stopped.message
    assert len(model.prompts) == 1


class Billing:
    """Bills each request by its tokens, and then answers in one of several ways."""

    def __init__(self, seed):
        self.billed = 0.0
        self.costliest_prompt = 0.0
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            fate = self._random.choice(["whole", "cut", "empty", "unreadable", "broken", "late"])
            limit = request.body["max_completion_tokens"]
            written = limit if fate == "cut" else self._random.randint(1, limit)
            sent = len(request.raw) // 4
            self.costliest_prompt = max(self.costliest_prompt, sent * 2.5e-6)
            self.billed += sent * 2.5e-6 + written * 1e-5
        if fate == "late":
            time.sleep(0.4)
        if fate == "unreadable":
            return b"<html>Please log in</html>"
        if fate == "broken":
            return {"error": {"type": "server_error", "message": "Lost."}}
        text = "" if fate == "empty" else json.dumps({"reasoning": "Fine.", "score": 80})
        reply = completion(text, "length" if fate == "cut" else "stop")
        return reply | {"usage": {"prompt_tokens": sent, "completion_tokens": written}}


@pytest.mark.parametrize("seed", range(12))
def test_what_is_billed_never_passes_the_bound(endpoint, waits, seed):
    billing = Billing(seed)
    server = endpoint(billing)
    limit = random.Random(seed).uniform(0.01, 0.1)
    judge = ce.RelevanceEvaluator(model_on(server), timeout=0.3)
    experiment = ce.evaluate(None, ROWS, [judge], max_cost=limit, concurrency=1 + seed)
    assert experiment.stopped.kind == "budget"
    assert 0 < billing.billed <= limit + billing.costliest_prompt
    assert billing.billed <= experiment.usage.cost + 1e-9
    assert experiment.usage.requests == len(server.requests)


def test_a_request_that_may_be_billed_is_shown_and_one_that_was_not_sent_is_free(endpoint, waits):
    lost = endpoint(lambda _: {"error": {"type": "server_error", "message": "Lost."}})
    closed = endpoint()
    closed.close()
    first, second = (
        ce.evaluate(None, ROWS[:1], [ce.RelevanceEvaluator(model_on(server, max_tokens=100))])
        for server in (lost, closed)
    )
    assert first.usage.unreported == 3
    assert first.usage.cost > 3 * 100 * 1e-5
    assert "(3 reported no tokens)" in str(first)
    assert second.usage == ce.Usage()


def test_a_faster_tier_is_priced_in_the_run_and_in_the_dry_run(endpoint):
    server = endpoint(lambda _: completion("80") | {"model": "gpt-6.2-sol", "service_tier": tier})
    costs = {}
    for tier in ("default", "ultrafast"):
        settings = {"base_url": server.url, "api_key": "k", "use_responses_api": False}
        judge = ce.RelevanceEvaluator(
            ChatOpenAI(model="gpt-6.2-sol", service_tier=tier, **settings)
        )
        estimate = ce.evaluate(None, ROWS[:1], [judge], dry_run=True)
        costs[tier] = estimate.cost, ce.evaluate(None, ROWS[:1], [judge]).usage.cost
    assert costs["ultrafast"] == pytest.approx([3 * cost for cost in costs["default"]])


def test_a_403_about_one_conversation_leaves_only_that_row_unscored(endpoint):
    blocked = {"error": {"code": "misalignment_policy_violation", "message": "Stopped."}}
    server = endpoint(lambda sent: (403, blocked) if b"q1\\n" in sent.raw else completion("80"))
    experiment = ce.evaluate(None, ROWS[:5], [ce.RelevanceEvaluator(model_on(server))])
    assert experiment.summary()["scored_relevance"].reasons == {"refusal": 1}
    assert experiment.stopped is None


@pytest.mark.parametrize("streaming", [False, True])
def test_a_connection_that_breaks_inside_a_reply_may_be_billed(waits, streaming):
    requests = []

    class Breaking(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{")

    with ThreadingHTTPServer(("127.0.0.1", 0), Breaking) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none", streaming=streaming)
        experiment = ce.evaluate(None, ROWS[:1], [ce.RelevanceEvaluator(model)])
        server.shutdown()
    assert experiment.usage.unreported == len(requests) == 3
