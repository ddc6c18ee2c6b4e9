import os
import sqlite3
import subprocess
import sys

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


def test_a_corrupt_cache_is_a_warning_and_a_miss(judge_server, tmp_path, caplog):
    (tmp_path / "cache.sqlite").write_bytes(b"junk" * 1000)
    experiment = ce.evaluate(echo, DATA, [ce.RelevanceEvaluator()], store=tmp_path)
    assert experiment.summary()["scored_relevance"].scored == 10
    assert caplog.text.count("cache is not usable") == 1
    assert not (tmp_path / ".gitignore").exists()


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
