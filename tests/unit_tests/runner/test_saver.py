import asyncio
import os
import sqlite3
import subprocess
import sys
import threading

import pytest

import langchain_customeval as ce
from langchain_customeval.store.results import Results
from tests.unit_tests.runner.support import DATA, MATCH, echo


def test_four_processes_share_a_store(judge_server):
    code = """
import langchain_customeval as ce
rows = [{"input": "q", "prediction": str(n)} for n in range(200)]
ce.evaluate(None, rows, [ce.RelevanceEvaluator()])
"""
    children = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [child.wait(300) for child in children] == [0] * 4
    assert [e.summary()["scored_relevance"].scored for e in ce.list_experiments()] == [200] * 4
    assert sqlite3.connect(".customeval/cache.sqlite").execute(
        "SELECT count(*) FROM replies"
    ).fetchone() == (200,)


def test_a_bad_store_fails_before_any_call(tmp_path, monkeypatch):
    calls = []
    (tmp_path / "file").touch()
    with pytest.raises(ce.InputError, match="Cannot open the store"):
        ce.evaluate(calls.append, DATA, MATCH, store=tmp_path / "file" / "store")
    if os.path.isdir("/proc"):  # read-only even to root
        monkeypatch.chdir("/proc")
        with pytest.raises(ce.InputError, match="Cannot open the store"):
            ce.evaluate(calls.append, DATA, MATCH)
    assert calls == []


def test_a_failing_write_keeps_the_scores(monkeypatch):
    save = Results.save

    def fill_up(self, project, rows, *rest, **options):
        if rows[0].number >= 4:
            raise sqlite3.OperationalError("database or disk is full")
        save(self, project, rows, *rest, **options)

    monkeypatch.setattr(Results, "save", fill_up)
    experiment = ce.evaluate(echo, DATA, MATCH, concurrency=1)
    assert "disk is full" in experiment.stopped.message
    assert (len(experiment), [row.scores["exact_match"].score for row in experiment.unsaved]) == (
        4,
        [True],
    )


def test_the_event_loop_goes_on_while_a_commit_waits():
    ce.evaluate(None, [{"prediction": "a"}], [ce.is_empty])
    blocker = sqlite3.connect(".customeval/store.sqlite", check_same_thread=False)
    graded = threading.Event()

    async def app(inputs):
        blocker.execute("BEGIN IMMEDIATE")
        return "a"

    async def main():
        run = asyncio.ensure_future(ce.aevaluate(app, DATA[:1], [lambda case: graded.set() or 1]))
        while not graded.is_set():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)  # which would not end if the commit held the loop
        blocker.rollback()
        return await run

    assert len(asyncio.run(main())) == 1
    assert ce.list_experiments()[0].stopped is None
