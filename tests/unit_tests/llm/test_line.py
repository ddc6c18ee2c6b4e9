"""A server that answers few requests at a time."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from langchain_openai import ChatOpenAI

from langchain_customeval import RelevanceEvaluator, evaluate
from tests.support import Endpoint, completion, section

KEY = "scored_relevance"
TIMEOUT = 1.5


@pytest.fixture
def server():
    made = Endpoint()
    yield made
    made.close()


def row_of(request):
    return section(request.body["messages"][-1]["content"])


def graded(server, count):
    llm = ChatOpenAI(model="m", base_url=server.url, api_key="made-up-key-1")
    rows = [{"input": "q", "prediction": str(n)} for n in range(count)]
    judge = RelevanceEvaluator(llm, timeout=TIMEOUT)
    return evaluate(None, rows, [judge], concurrency=24).summary()[KEY]


@pytest.mark.parametrize("slots", [1, 2])
def test_waiting_behind_our_own_requests_is_no_timeout(server, slots):
    pool = ThreadPoolExecutor(slots)
    waiting = set()
    line_lengths = []

    def answer(request):
        waiting.add(row_of(request))
        line_lengths.append(len(waiting))
        pool.submit(time.sleep, 0.125 * slots).result()
        waiting.remove(row_of(request))
        return completion("80")

    server.answer = answer
    assert graded(server, 60).scored == 60
    assert len(server.requests) == 60
    assert line_lengths[-1] <= 14  # Twelve are answered within one timeout.


def test_a_stuck_request_times_out_while_the_others_are_answered(server):
    is_over = Event()

    def answer(request):
        if [row_of(one) for one in server.requests].count("0") == 1 and row_of(request) == "0":
            is_over.wait(60)
        return completion("80")

    server.answer = answer
    assert graded(server, 60).scored == 60
    is_over.set()
    sent = Counter(map(row_of, server.requests))
    assert [row for row, count in sent.items() if count > 1] == ["0"]


def test_those_behind_a_stuck_request_are_not_sent_again(server):
    pool = ThreadPoolExecutor(1)
    seconds = iter([0.05, 0.05, 0.05, 1.3 * TIMEOUT])

    def answer(_):
        pool.submit(lambda: time.sleep(next(seconds, 0.05))).result()
        return completion("80")

    server.answer = answer
    assert graded(server, 12).scored == 12
    assert len(server.requests) <= 14  # The first to be sent may not be the first to arrive.
