import pytest
from langchain_openai import ChatOpenAI

import langchain_customeval as ce
from tests.support import Scripted, completion
from tests.unit_tests.runner.support import DATA, echo


def test_the_cache_follows_everything_that_matters(endpoint, monkeypatch):
    replies = iter(["Hm.", "Hm."])
    first, second = (endpoint(lambda _: completion(next(replies, "Fine.\nScore: 4"))) for _ in "ab")

    def requests(url=first.url, llm=None, rubric=None, reference="r", **options):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        model = ChatOpenAI(**{"model": "m", "api_key": "k", **(llm or {})})
        judge = ce.RubricEvaluator(
            **{"criteria": {"tone": "Polite?"}, "llm": model, **(rubric or {})}
        )
        before = len(first.requests + second.requests)
        experiment = ce.evaluate(
            None, [{"prediction": "a", "reference": reference}] * 2, [judge], **options
        )
        assert experiment.usage.requests == len(first.requests + second.requests) - before
        return experiment.usage.requests, [
            (r.scores["tone"].score, r.scores["tone"].reasoning) for r in experiment.rows()
        ]

    assert requests()[0] == 3  # the failure is not replayed for the second row
    assert requests() == (0, [(0.75, "Fine.\nScore: 4")] * 2)
    assert requests(llm={"api_key": "another", "timeout": 5})[0] == 0
    changes = [
        {"llm": {"model": "n"}},
        {"url": second.url},
        {"llm": {"temperature": 0.5}},
        {"llm": {"max_tokens": 9}},
        {"rubric": {"criteria": {"tone": "Rude?"}}},
        {"rubric": {"scale": (0, 5)}},
        {"reference": "s"},
    ]
    assert [requests(**change)[0] for change in changes] == [1] * 7
    assert requests(reference="t", repeats=3)[0] == 3
    assert requests(cache=False)[0] == 2


def test_only_changed_rows_are_estimated_and_paid_for(judge_server):
    rows = [{"input": "q", "prediction": str(n)} for n in range(50)]
    ce.evaluate(None, rows, [ce.RelevanceEvaluator()])
    rows[::5] = [{"input": "q", "prediction": f"new {n}"} for n in range(10)]

    estimate = ce.evaluate(None, rows, [ce.RelevanceEvaluator()], dry_run=True)
    assert estimate.requests == 10
    assert judge_server.stats()["requests"] == 50
    assert len(ce.list_experiments()) == 1

    paid = ce.evaluate(None, rows, [ce.RelevanceEvaluator()]).usage
    assert paid.requests == 10
    assert 0.3 < estimate.cost / paid.cost < 3


def test_a_judge_outside_a_run_can_read_the_runs_cache(judge_server):
    row = {"input": "q", "prediction": "a"}
    ce.evaluate(None, [row], [ce.RelevanceEvaluator()])
    assert ce.RelevanceEvaluator(cache=ce.SQLiteCache()).invoke(row)["cached"]
    assert judge_server.stats()["requests"] == 1


def test_a_model_that_cannot_be_identified_is_not_cached():
    for reply, mean in (("10", 0.1), ("90", 0.9)):
        experiment = ce.evaluate(echo, DATA, [ce.RelevanceEvaluator(Scripted(reply))])
        assert experiment.summary()["scored_relevance"].mean == pytest.approx(mean)


def test_max_cost_stops_cleanly_and_resumes(endpoint):
    server = endpoint(lambda _: completion("80"))
    llm = ChatOpenAI(model="m", base_url=server.url, api_key="k")
    judge = ce.RelevanceEvaluator(llm, price=(1000, 0))  # a dollar for each request's 1,000 tokens
    stopped = ce.evaluate(echo, DATA, [judge], max_cost=4.5, name="v1")
    assert stopped.stopped.kind == "budget"
    assert stopped.usage.cost == 4
    assert len(server.requests) == 4
    resumed = ce.evaluate(echo, DATA, [judge], name="v1", resume=True)
    assert resumed.stopped is None
    assert resumed.usage.cost == 10


def test_max_cost_asks_for_a_price_that_it_does_not_know():
    experiment = ce.evaluate(echo, DATA, [ce.RelevanceEvaluator(Scripted("1"))], max_cost=1)
    assert "price=" in experiment.stopped.message


def test_a_corrupt_cache_is_a_warning_and_a_miss(judge_server, tmp_path, caplog):
    (tmp_path / "cache.sqlite").write_bytes(b"junk" * 1000)
    experiment = ce.evaluate(echo, DATA, [ce.RelevanceEvaluator()], store=tmp_path)
    assert experiment.summary()["scored_relevance"].scored == 10
    assert caplog.text.count("cache is not usable") == 1
    assert not (tmp_path / ".gitignore").exists()
