"""The labels that 0663a30 stored gain a scale and a sample, and keep their values."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import langchain_customeval as ce
from langchain_customeval.store.store import Store
from tests.fixtures.labels_format_3.write import read
from tests.support import ROOT

FIXTURE = ROOT / "tests/fixtures/labels_format_3"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _store_of_format_3(_clean_environment):
    Path(".customeval").mkdir()
    shutil.copy(FIXTURE / "store.sqlite", ".customeval")


def answers(name):
    rows = ce.load_experiment(name).rows()
    return [(one.answer, one.scale_wording) for row in rows for one in row.all_labels]


def test_every_label_is_kept_as_it_was():
    sql = (
        "SELECT experiment, number, key, value, example, output, author, time, comment FROM labels"
    )
    with closing(sqlite3.connect(".customeval/store.sqlite")) as connection:
        before = connection.execute(sql).fetchall()
    assert len(before) == 98
    assert set(Store().database.query(sql)) == set(before)


def test_rows_and_calibrations_read_as_they_did():
    assert {one.name: read(one) for one in ce.list_experiments()} == EXPECTED
    assert read(ce.load_experiment(FIXTURE / "drawn.jsonl")) == EXPECTED["drawn"]


def test_each_label_gains_its_scale():
    assert answers("ones") == [("1", "1 to 5")] * 3
    assert answers("judged") == [("1", "1 to 5"), ("4", "1 to 5"), ("5", "1 to 5")]
    assert set(answers("passed")) == {("yes", "yes/no"), ("no", "yes/no")}
    assert answers("mixed") == [("no", "yes/no"), ("3", "1 to 5"), ("5", "1 to 5")]
    assert "such as the no of row 0" in ce.calibrate("mixed").notes[0]


def test_a_sample_that_it_wrote_is_still_random():
    assert ce.calibrate("sheet", FIXTURE / "sample.csv").mean == 1


def test_its_sample_and_a_new_one_add_up():
    experiment = ce.load_experiment("chosen")
    for row in experiment.sample(20):
        experiment.label(row.number, "even", 0)
    assert ce.calibrate(experiment).mean == 0


def test_a_correction_replaces_labels_that_differed_between_repeats():
    experiment = ce.load_experiment("repeated")
    experiment.label(1, "even", "yes")
    assert answers("repeated") == [("yes", "yes/no")] * 2


def test_a_label_does_not_come_back_from_its_feedback_as_another():
    with ce.LocalClient() as client:
        [score] = client.list_feedback(feedback_source_type=["model"])
        client.update_feedback(score.id, comment="Read again.")
    [row] = ce.load_experiment("traced").rows()
    assert [(label.author, label.value) for label in row.all_labels] == [("first", 0)]
