"""`score_project`, against a second local server."""

import asyncio
from datetime import timedelta

import pytest
from langsmith.utils import LangSmithError

import langchain_customeval as ce
from tests.support import Scripted, StatusError
from tests.unit_tests.smith.support import trace


def test_a_project_is_scored_page_by_page_and_resumed_after_a_failure(server, remote, fail):
    trace(server, 230, timedelta(hours=1))
    trace(server, 5, timedelta(days=500))
    trace(server, 1, timedelta(hours=1), end_time=None)
    fail("/feedback", 120)
    with pytest.raises(LangSmithError):
        ce.score_project("live", [ce.is_empty], client=remote, concurrency=1)
    seen = fail()
    counts = ce.score_project("live", [ce.is_empty], client=remote)
    assert (counts.seen, counts.already_scored, counts.scored) == (231, 120, 110)
    assert (
        ce.score_project("live", [ce.is_empty], client=remote, since=timedelta(days=600)).scored
        == 5
    )
    assert (
        len({f.run_id for f in remote.list_feedback()}) == len(list(remote.list_feedback())) == 235
    )
    assert "/runs/query" not in {request.path for request in seen}


def test_a_sample_is_the_same_each_time_and_failures_are_tried_again(server, remote):
    trace(server, 100, timedelta(hours=1))

    def score(reply):
        return ce.score_project(
            "live", [ce.RelevanceEvaluator(Scripted(reply))], client=remote, sample=0.3
        )

    with pytest.raises(ce.EvaluationError, match="API key"):
        score(StatusError(401))
    chosen = score("").unscored
    assert 5 < chosen < 60
    assert (score("80").scored, score("80").already_scored) == (chosen, chosen)
    assert [f.score for f in remote.list_feedback()] == [0.8] * chosen


def test_the_clients_async_calls_still_work_on_the_users_own_loop(server, remote):
    trace(server, 3, timedelta(hours=1))
    project = str(remote.read_project(project_name="live").id)

    async def main():
        before = await remote.runs.query(project_ids=[project])
        scored = ce.score_project("live", [ce.is_empty], client=remote).scored
        return (
            len(before.items),
            scored,
            len((await remote.runs.query(project_ids=[project])).items),
        )

    assert asyncio.run(main()) == (3, 3, 3)
