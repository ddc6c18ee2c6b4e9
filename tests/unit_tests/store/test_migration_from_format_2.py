"""Format 3 added the tables `score_arrays` and `failure_causes`, and changed no other."""

import json
import sqlite3
from contextlib import closing

import pytest

import langchain_customeval as ce
from langchain_customeval.analysis.failure_groups import known_failure_groups
from langchain_customeval.store import column_reader
from tests.support import Scripted, outcomes

FILE = ".customeval/store.sqlite"
ANSWERS = {"q0": "yes", "q1": "I refuse", "q2": "yes"}
BACK_TO_FORMAT_2 = """
    DROP TABLE score_arrays;
    DROP TABLE failure_causes;
    DROP TABLE drawn_rows;
    DROP TABLE record_fields;
    ALTER TABLE projects DROP unreported;
    PRAGMA user_version = 2;
"""


def query(sql, *values):
    """Reaches the file without migrating it."""
    with closing(sqlite3.connect(FILE, isolation_level=None)) as connection:
        return connection.execute(sql, values).fetchall()


def app(inputs):
    return ANSWERS[inputs["input"]]


@pytest.fixture(autouse=True)
def _store_of_format_2(_clean_environment):
    """The experiment "old" has a pass, a labelled failure, a pass and a crash."""
    data = [{"id": f"e{n}", "input": f"q{n}", "reference": "yes"} for n in range(4)]
    experiment = ce.evaluate(app, data, [ce.ExactMatchEvaluator()], name="old")
    experiment.label(1, "exact_match", 0)
    experiment.store.close()
    with closing(sqlite3.connect(FILE)) as connection:
        connection.executescript(BACK_TO_FORMAT_2)


def test_rows_scores_and_labels_are_whole():
    experiment = ce.load_experiment("old")
    assert query("PRAGMA user_version") == [(4,)]
    assert [(row.example, row.outputs, outcomes(row), row.labels) for row in experiment.rows()] == [
        ("e0", {"output": "yes"}, {"exact_match": 1}, {}),
        ("e1", {"output": "I refuse"}, {"exact_match": 0}, {"exact_match": 0}),
        ("e2", {"output": "yes"}, {"exact_match": 1}, {}),
        ("e3", None, {"exact_match": "application_error"}, {}),
    ]


def test_scores_are_kept_as_arrays_and_read_back(monkeypatch):
    monkeypatch.setattr(column_reader, "_CACHED_FROM", 3)
    assert ce.load_experiment("old").summary()["exact_match"].mean == 0.5
    assert query("SELECT count(*) FROM score_arrays") == [(1,)]
    query("DELETE FROM scores WHERE score IS NOT NULL")  # so that only the arrays have them
    assert ce.load_experiment("old").summary()["exact_match"].mean == 0.5


def test_the_causes_that_a_judge_names_are_kept():
    causes = [{"name": "Refuses", "description": "It gives no answer."}]
    judge = Scripted(json.dumps({"causes": causes, "cause": "Refuses"}))
    ce.failure_groups("old", "exact_match", llm=judge)
    kept = known_failure_groups(ce.load_experiment("old").where(), "exact_match")
    assert {group.name: group.rows.numbers for group in kept}["Refuses"] == [1]


def test_an_overview_that_format_2_kept_is_made_again():
    [(revision,)] = query("SELECT revision FROM projects")
    query("UPDATE projects SET digest = ?", json.dumps([revision, {"name": "old"}]).encode())
    overview = ce.load_experiment("old")._overview()
    assert (overview["rows"], overview["crashed"]) == (4, 1)
