import asyncio
import json
import re

import pytest
from typer.testing import CliRunner

from langchain_customeval import (
    CascadeEvaluator,
    InputError,
    PairwiseEvaluator,
    RelevanceEvaluator,
    aevaluate,
    evaluate,
    is_empty,
)
from langchain_customeval.cli.main import app as command
from langchain_customeval.llm import batch_apis, batch_queue, batch_tracker
from tests.batch_server import BatchServer
from tests.providers import KEY, PROVIDERS
from tests.support import Scripted, outcomes

ROWS = [{"input": f"q{n}", "prediction": f"a{n}"} for n in range(12)]
WITH_BATCHES = ["openai", "responses", "anthropic"]


@pytest.fixture
def server(monkeypatch):
    async def sleep(seconds):
        await asyncio.sleep(seconds / 10)

    async def sleep_in_steps(seconds):
        # The queue sends a batch after a quiet spell. One stall of a busy machine would use up a
        # single short sleep, and so split a batch that a test expects whole.
        for _ in range(20):
            await sleep(seconds / 20)

    monkeypatch.setattr(batch_queue, "sleep", sleep_in_steps)
    monkeypatch.setattr(batch_tracker, "sleep", sleep)
    made = BatchServer()
    yield made
    made.close()


def judge_on(server, name="openai", **settings):
    return RelevanceEvaluator(PROVIDERS[name].build(server.url, **settings))


def results(experiment):
    return [outcomes(row) for row in experiment.rows()]


def number(prompt):
    return int(re.search(r"\\na(\d+)\\n", prompt)[1])


@pytest.mark.parametrize(
    ("name", "live_price"), [("openai", 0.0035), ("responses", 0.0035), ("anthropic", 0.003)]
)
def test_a_batch_asks_what_a_live_run_asks_at_half_the_price(server, name, live_price):
    judges = [judge_on(server, name), is_empty]
    live = evaluate(None, ROWS, judges, cache=False)
    asked = [{k: v for k, v in r.body.items() if k != "stream"} for r in server.requests]
    live_estimate = evaluate(None, ROWS, judges, dry_run=True)
    batch_estimate = evaluate(None, ROWS, judges, dry_run=True, batch=True)
    batched = evaluate(None, ROWS, judges, batch=True)

    [batch] = server.batches
    assert len(batch["requests"]) == 12
    assert all((one.get("params") or one["body"]) in asked for one in batch["requests"])
    assert batched.summary()["scored_relevance"].scored == 12
    assert results(batched) == results(live)
    assert live.usage.cost == pytest.approx(12 * live_price)
    assert batched.usage.cost == pytest.approx(12 * live_price / 2)
    assert live_estimate.cost > 0
    assert batch_estimate.cost == pytest.approx(live_estimate.cost / 2)
    assert evaluate(None, ROWS, judges).usage.requests == 0
    assert server.live_requests == len(ROWS)


@pytest.mark.parametrize("name", WITH_BATCHES)
def test_what_failed_expired_or_was_unreadable_is_asked_again(server, name):
    first_fates = {0: "error", 1: "expired", 2: "unreadable"}

    def fate(prompt, earlier):
        if number(prompt) == 3:
            return "error"
        # By row and not by `earlier`, as an unreadable reply is asked again in other words.
        return first_fates.pop(number(prompt), "ok")

    server.fate = fate
    experiment = evaluate(None, ROWS, [judge_on(server, name)], batch=True)
    assert experiment.summary()["scored_relevance"].reasons == {"provider_error": 1}
    assert [len(batch["requests"]) for batch in server.batches] == [12, 4, 1]
    assert experiment.usage.requests == server.paid.total() == 12


def test_a_request_that_is_rejected_is_asked_without_its_schema(server):
    server.fate = lambda prompt, earlier: "ok" if earlier else "invalid"
    experiment = evaluate(None, ROWS, [judge_on(server)], batch=True)
    assert experiment.summary()["scored_relevance"].scored == 12
    assert "response_format" not in server.batches[1]["requests"][0]["body"]


@pytest.mark.parametrize(("limit", "value"), [("most_requests", 5), ("most_bytes", 8000)])
def test_batches_are_split_at_the_limits(server, monkeypatch, limit, value):
    monkeypatch.setattr(batch_apis.OpenAIBatches, limit, value)
    experiment = evaluate(None, ROWS, [judge_on(server)], batch=True)
    assert experiment.summary()["scored_relevance"].scored == server.paid.total() == 12
    assert len(server.batches) > 1
    for batch in server.batches:
        size = len(json.dumps(batch["requests"], separators=(",", ":"))) - 1
        assert (size if limit == "most_bytes" else len(batch["requests"])) <= value


def test_a_batch_too_large_for_the_queue_is_halved(server):
    server.most_queued = 4
    experiment = evaluate(None, ROWS, [judge_on(server)], batch=True)
    assert experiment.summary()["scored_relevance"].scored == server.paid.total() == 12


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_batch_whose_creation_was_not_confirmed_is_not_sent_twice(server, name):
    server.after_create = lambda: (502, {})
    experiment = evaluate(None, ROWS, [judge_on(server, name)], batch=True)
    assert (experiment.summary()["scored_relevance"].scored, len(server.batches)) == (12, 1)


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_resuming_collects_the_batch_and_runs_no_application(server, name):
    calls = []

    def app(inputs):
        calls.append(inputs)
        return f"a{len(calls)}"

    async def interrupted():
        run = asyncio.create_task(aevaluate(app, ROWS, judges, name="v1", batch=True))
        while not any(request.path.endswith("batch_0") for request in server.requests):
            assert not run.done(), "The run ended before it asked after its batch."
            await asyncio.sleep(0.01)
        run.cancel()
        await asyncio.wait([run])

    judges = [judge_on(server, name)]
    server.is_done = lambda _: False
    asyncio.run(interrupted())
    server.is_done = lambda _: True
    resumed = evaluate(app, ROWS, judges, name="v1", resume="force", max_cost=0)
    assert resumed.summary()["scored_relevance"].scored == resumed.usage.requests == 12
    assert (len(calls), len(server.batches), server.live_requests) == (12, 1, 0)


def test_a_batch_that_was_collected_before_its_rows_were_saved_is_counted(server):
    class Replies(dict):
        put = dict.__setitem__

    cache = Replies()
    judges = [judge_on(server), judge_on(server, "anthropic").with_options(key="second")]
    options = {"name": "v1", "batch": True, "cache": cache}

    async def interrupted():
        run = asyncio.create_task(aevaluate(None, ROWS, judges, **options))
        while len(cache) < 12 or len(server.batches) < 2:
            assert not run.done(), "The run ended before its first batch was collected."
            await asyncio.sleep(0.01)
        run.cancel()
        await asyncio.wait([run])

    server.is_done = lambda number: number == 0
    asyncio.run(interrupted())
    server.is_done = lambda _: True
    resumed = evaluate(None, ROWS, judges, resume=True, **options)
    assert resumed.usage.requests == server.paid.total() == 24


def test_a_batch_that_cannot_be_reached_is_kept_for_a_resume(server):
    route = server.answer
    server.answer = lambda request: (401, {}) if "batch_0" in request.path else route(request)
    judges = [judge_on(server)]
    assert evaluate(None, ROWS, judges, name="v1", batch=True).stopped.kind == "authentication"
    server.answer = route
    assert evaluate(None, ROWS, judges, name="v1", resume=True).usage.requests == 12
    assert len(server.batches) == 1


@pytest.mark.parametrize(("cache", "paid"), [(True, 2), (False, 8)])
def test_rows_that_are_alike_share_a_request_as_they_do_live(server, cache, paid):
    run = evaluate(None, ROWS[:1] * 4, [judge_on(server)], batch=True, cache=cache, repeats=2)
    assert run.summary()["scored_relevance"].scored == 8
    assert run.usage.requests == server.paid.total() == paid


def test_judges_inside_other_evaluators_share_the_batch(server):
    llm = PROVIDERS["openai"].build(server.url)
    cascade = CascadeEvaluator(lambda prediction: 0.5, RelevanceEvaluator(llm))
    rows = [row | {"prediction_b": "b"} for row in ROWS]
    evaluate(None, rows, [cascade, PairwiseEvaluator(llm)], batch=True)
    assert (len(server.batches[0]["requests"]), server.live_requests) == (3 * 12, 0)


def test_max_cost_holds_in_a_batch(server):
    experiment = evaluate(None, ROWS, [judge_on(server)], batch=True, max_cost=0.015)
    assert experiment.stopped.kind == "budget"
    assert 0 < server.paid.total() * 0.00175 <= 0.015


def test_a_model_without_a_batch_api_is_refused_before_anything_runs(endpoint):
    other = endpoint(lambda _: (404, {}))
    models = [
        Scripted("70"),
        PROVIDERS["azure"].build(other.url),
        PROVIDERS["ollama"].build(other.url),
        PROVIDERS["openai"].build(other.url, model="qwen3:8b"),
        PROVIDERS["openai"].build(other.url).with_fallbacks([Scripted("70")]),
    ]
    app_calls = []

    def app(inputs):
        app_calls.append(inputs)
        return "a"

    for llm in models:
        judge = CascadeEvaluator(lambda prediction: 0.5, RelevanceEvaluator(llm))
        with pytest.raises(InputError, match="has no batch API"):
            evaluate(app, ROWS, [judge], batch=True)
    assert app_calls == []


def test_the_command_takes_batch(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    result = CliRunner().invoke(command, ["score", "rows.json", "-e", "relevance", "--batch"])
    assert (result.exit_code, server.paid.total(), server.live_requests) == (0, 12, 0)


def test_identical_rows_share_their_three_tries(server):
    server.fate = lambda *_: "error"
    experiment = evaluate(
        None, [ROWS[0] | {"id": n} for n in range(5)], [judge_on(server)], batch=True
    )
    assert len(server.batches) == 3
    assert experiment.summary()["scored_relevance"].reasons == {"provider_error": 5}


def test_a_request_that_timed_out_is_sent_again_and_uploads_are_deleted(server):
    server.fate = lambda _, earlier: "ok" if earlier else "timeout"
    experiment = evaluate(None, ROWS[:2], [judge_on(server)], batch=True)
    assert experiment.summary()["scored_relevance"].scored == 2
    assert experiment.usage.cost == pytest.approx(0.0035)
    deleted = [request.path for request in server.requests if request.method == "DELETE"]
    uploaded = [batch["body"]["input_file_id"] for batch in server.batches]
    assert [path.rpartition("/")[2] for path in deleted] == uploaded


def test_the_reasons_of_failing_rows_come_in_a_second_batch(server):
    judge = RelevanceEvaluator(PROVIDERS["openai"].build(server.url), explain="failures")
    experiment = evaluate(None, ROWS, [judge], batch=True)
    scores = [row.score("scored_relevance") for row in experiment.rows()]
    failing = [score.score < 0.5 for score in scores]
    assert [bool(score.reasoning) for score in scores] == failing
    assert [len(batch["requests"]) for batch in server.batches] == [12, sum(failing)]
