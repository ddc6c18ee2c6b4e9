"""Feedback arrives, or its loss is reported, and it costs nothing that was not asked for."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from langchain_core.runnables import RunnableLambda
from langsmith import RateLimitError, tracing_context
from langsmith.utils import LangSmithRateLimitError

import langchain_customeval as ce
from tests.support import Scripted, experiment_of
from tests.unit_tests.smith.support import trace

QUERY = "/api/v2/runs/query"
ROWS = 4


def push(server, client, **options):
    ce.push(experiment_of([1] * ROWS, "v1"), client, **options)


def score_project(server, client, **options):
    trace(server, ROWS, timedelta(hours=1))
    ce.score_project("live", [ce.is_empty], client=client, **options)


def score_live(server, client, **options):
    scorer = ce.LiveScorer([ce.is_empty], client=client, **options)
    for _ in range(ROWS):
        scorer.attach(RunnableLambda(str.upper)).invoke("q")
        assert scorer.flush(30)
    return scorer.counts


def score_live_traces(server, client, **options):
    with tracing_context(enabled=True, client=client, project_name="live"):
        score_live(server, None, **options)


SENDERS = [push, score_project, score_live, score_live_traces]


def runs_with_feedback(server):
    runs = {entry["run_id"] for entry in server.store.inbox.feedback()}
    return len(list(server.store.inbox.runs(ids=list(runs)))) if runs else 0


@pytest.mark.parametrize("sender", SENDERS)
def test_a_sampling_rate_loses_no_feedback_and_is_left_as_it_was(hosted, server, sender):
    client = hosted.client(tracing_sampling_rate=0.0)
    sender(server, client)
    assert runs_with_feedback(server) == ROWS
    assert client.tracing_sample_rate == 0


def test_feedback_does_not_link_to_a_judges_trace_that_sampling_left_out(hosted, server):
    trace(server, 1, timedelta(hours=1))
    judge = ce.RelevanceEvaluator(Scripted("80"))
    ce.score_project("live", [judge], client=hosted.client(tracing_sampling_rate=0.0))
    [entry] = hosted.posted("/feedback")
    assert "__run" not in entry["feedback_source"]["metadata"]


@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.parametrize("options", [{}, {"extend_trace_retention": True}])
def test_retention_is_extended_only_when_asked(hosted, server, sender, options):
    sender(server, hosted.client(), **options)
    sent = [entry["extend_trace_retention"] for entry in hosted.posted("/feedback")]
    assert sent == [bool(options)] * ROWS


@pytest.mark.parametrize(
    ("sender", "method", "path"),
    [
        *((sender, "POST", "/feedback") for sender in SENDERS),
        *((sender, "POST", "/runs/batch") for sender in (push, score_live)),
        *((sender, "POST", QUERY) for sender in (push, score_project)),
        *((sender, "GET", "/feedback") for sender in (push, score_project)),
        (push, "POST", "/examples/bulk"),
        (push, "POST", "/datasets"),
        (push, "POST", "/sessions"),
        (score_project, "GET", "/sessions"),
        (score_live, "POST", "/sessions"),
    ],
)
def test_a_rate_limit_is_waited_out_as_told(hosted, server, slept, sender, method, path):
    hosted.limit(method, path, times=4)
    sender(server, hosted.client())
    assert slept == [7] * 4
    assert runs_with_feedback(server) == len(server.store.inbox.feedback()) == ROWS


def test_a_rate_limit_that_outlasts_the_sdks_own_retries_is_waited_out(hosted, server, slept):
    trace(server, 1, timedelta(hours=1))
    hosted.limit("POST", "/feedback", times=4, retry_after="1")
    ce.score_project("live", [ce.is_empty], client=hosted.client(retry_config=None))
    assert (slept, runs_with_feedback(server)) == ([1], 1)


def test_a_wait_may_be_a_date_or_missing(hosted, server, slept):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100))
    for header in (soon, ""):
        hosted.limit("POST", QUERY, times=1, retry_after=header)
        score_project(server, hosted.client())
    assert slept == [pytest.approx(100, abs=20), 2]


def test_a_limit_that_stays_is_raised_or_counted(hosted, server, slept, caplog):
    hosted.limit("POST", "/feedback", times=10_000)
    for sender in (push, score_project):
        with pytest.raises(LangSmithRateLimitError):
            sender(server, hosted.client())
    assert vars(score_live(server, hosted.client())) == {"scored": 0, "dropped": 0, "failed": ROWS}
    assert "Live scoring failed" in caplog.text


def test_an_hours_wait_is_not_sat_out(hosted, server, slept):
    hosted.limit("POST", QUERY, times=1, retry_after="3600")
    with pytest.raises(RateLimitError):
        score_project(server, hosted.client())
    assert slept == []


def test_feedback_waits_for_a_run_that_the_server_does_not_know_yet(hosted, server, slept):
    def answer(request):
        is_early = request.path == "/feedback" and len(hosted.posted("/feedback")) == 1
        return (404, {}, {}) if is_early else None

    hosted.answer = answer
    assert score_live(server, hosted.client()).scored == runs_with_feedback(server) == ROWS


def test_roots_are_asked_for_with_their_subtrees_tokens_also_past_an_empty_page(hosted, server):
    trace(server, 1, timedelta(hours=1))
    [(_, stored)] = server.store.inbox.runs()
    root = {name: stored[name] for name in ("id", "name", "start_time", "end_time", "outputs")}

    def answer(request):
        if request.path != QUERY or not request.body.get("is_root"):
            return None
        if request.body.get("cursor") != "more":
            return 200, {"items": [], "next_cursor": "more"}, {}
        tokens = 900 if request.body.get("include_subtree_usage") else 0
        return 200, {"items": [{**root, "run_type": "CHAIN", "total_tokens": tokens}]}, {}

    hosted.answer = answer
    ce.score_project("live", [ce.TokenLimitEvaluator(500)], client=hosted.client())
    assert [entry["score"] for entry in hosted.posted("/feedback")] == [False]


def test_a_project_of_over_one_page_is_read_whole(hosted, server):
    trace(server, 1100, timedelta(hours=1))
    counts = ce.score_project("live", [ce.is_empty], client=hosted.client(), sample=0)
    assert (counts.seen, len(hosted.posted(QUERY))) == (1100, 2)


def test_a_query_that_fails_for_a_while_is_sent_again(hosted, server, slept):
    def answer(request):
        is_early = request.path == QUERY and not slept
        return (503, {}, {"x-should-retry": "false"}) if is_early else None

    hosted.answer = answer
    score_project(server, hosted.client())
    assert (slept, runs_with_feedback(server)) == ([1], ROWS)


def test_one_query_fetches_the_steps_of_many_traces(hosted, server):
    trace(server, 150, timedelta(hours=1))
    counts = ce.score_project("live", [ce.StepsEvaluator(max_steps=3)], client=hosted.client())
    assert (counts.seen, len(hosted.posted(QUERY))) == (150, 3)
