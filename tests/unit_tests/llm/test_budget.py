import itertools
import re
import threading
import time

import pytest
from langchain_core.messages import AIMessage

from langchain_customeval import RelevanceEvaluator, evaluate
from tests.providers import PROVIDERS, VERDICT, chat_reply
from tests.support import Scripted, used

ROWS = [{"input": f"q{n}", "prediction": "a"} for n in range(100)]
CUT_OFF = {
    "responses": "max_output_tokens",
    "anthropic": "max_tokens",
    "gemini": "MAX_TOKENS",
    "bedrock": "max_tokens",
}


def wordy(name, lengths):
    """Replies of these lengths, cut at the limit that the request sets."""

    def answer(request):
        wanted = next(lengths)
        limit = re.search(rb'(?i)"(?:max_?\w*tokens|num_predict)": ?(\d+)', request.raw)
        time.sleep(0.02)
        if limit and int(limit[1]) < wanted:
            finish = CUT_OFF.get(name, "length")
            return PROVIDERS[name].reply("Well,", finish, sent=200, received=int(limit[1]))
        return PROVIDERS[name].reply(sent=200, received=wanted)

    return answer


@pytest.mark.parametrize("name", PROVIDERS)
def test_max_cost_holds_when_the_first_reply_is_short(endpoint, name):
    server = endpoint(wordy(name, itertools.chain([20], itertools.repeat(3000))))
    judge = RelevanceEvaluator(PROVIDERS[name].build(server.url), price=(1, 10))
    experiment = evaluate(None, ROWS, [judge], max_cost=0.1)
    assert experiment.stopped.kind == "budget"
    assert 0.09 < experiment.usage.cost <= 0.1 + 200 / 1e6
    assert set(experiment.summary()["scored_relevance"].reasons) <= {"budget", "not_evaluated"}


def test_a_reply_that_only_our_limit_cut_is_asked_for_again(endpoint):
    server = endpoint(wordy("openai", itertools.repeat(9000)))
    judge = RelevanceEvaluator(PROVIDERS["openai"].build(server.url))
    experiment = evaluate(None, ROWS[:5], [judge], max_cost=5, concurrency=1)
    assert experiment.summary()["scored_relevance"].scored == 5
    assert experiment.usage.requests == len(server.requests) == 5 + 3


def test_the_users_own_limit_stands(endpoint):
    server = endpoint(wordy("openai", itertools.repeat(9000)))
    judge = RelevanceEvaluator(PROVIDERS["openai"].build(server.url, max_tokens=300))
    experiment = evaluate(None, ROWS[:1], [judge], max_cost=5)
    assert experiment.summary()["scored_relevance"].reasons == {"cut_off": 1}
    assert [request.body["max_completion_tokens"] for request in server.requests] == [300]


def test_a_model_that_takes_no_limit_passes_max_cost_by_one_request_at_most():
    lengths = itertools.chain([20], itertools.repeat(4000))
    llm = Scripted(lambda _: time.sleep(0.02) or AIMessage(VERDICT, **used(200, next(lengths))))
    experiment = evaluate(None, ROWS, [RelevanceEvaluator(llm, price=(1, 10))], max_cost=0.1)
    assert 0.1 < experiment.usage.cost < 0.1 + 0.0402


def test_azures_price_is_learnt_from_its_first_reply(endpoint):
    server = endpoint(lambda _: chat_reply())
    judge = RelevanceEvaluator(PROVIDERS["azure"].build(server.url))
    experiment = evaluate(None, ROWS[:20], [judge], max_cost=5)
    assert experiment.usage.cost == pytest.approx(20 * 0.0035)


def test_a_request_that_timed_out_counts_against_max_cost(endpoint, waits):
    run_ended = threading.Event()

    def answer_too_late(_):
        run_ended.wait(60)
        return chat_reply()

    server = endpoint(answer_too_late)
    judge = RelevanceEvaluator(PROVIDERS["openai"].build(server.url), timeout=0.1, price=(0, 100))
    experiment = evaluate(None, ROWS, [judge], max_cost=0.1)
    run_ended.set()
    assert experiment.stopped.kind == "budget"
    assert len(server.requests) <= 3


def test_the_limit_leaves_room_for_claudes_thinking(endpoint):
    server = endpoint(wordy("anthropic", itertools.repeat(12_000)))
    thinking = {"type": "enabled", "budget_tokens": 10_000}
    llm = PROVIDERS["anthropic"].build(
        server.url, model="claude-sonnet-4-5", max_tokens=30_000, thinking=thinking
    )
    experiment = evaluate(None, ROWS, [RelevanceEvaluator(llm, price=(0, 10))], max_cost=0.35)
    assert 0.2 < experiment.usage.cost <= 0.35
    assert min(request.body["max_tokens"] for request in server.requests) > 10_000


def test_every_choice_is_reserved_for(endpoint):
    server = endpoint(lambda r: chat_reply(received=4 * r.body["max_completion_tokens"]))
    judge = RelevanceEvaluator(PROVIDERS["openai"].build(server.url, n=4), price=(0, 10))
    assert 0.04 < evaluate(None, ROWS, [judge], max_cost=0.05).usage.cost <= 0.05
