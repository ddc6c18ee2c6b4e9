"""What 0663a30 stored opens whole."""

import json
import shutil
from pathlib import Path

import pytest

import langchain_customeval as ce
from tests.fixtures.store_format_3.write import TASKS, checks, read
from tests.support import ROOT, outcomes

FIXTURE = ROOT / "tests/fixtures/store_format_3"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _store_of_format_3(_clean_environment):
    Path(".customeval").mkdir()
    shutil.copy(FIXTURE / "store.sqlite", ".customeval")


def as_json(experiment):
    return json.loads(json.dumps(read(experiment)))


def test_every_row_score_step_and_label_reads_as_it_did():
    assert {one.name: as_json(one) for one in ce.list_experiments()} == EXPECTED


def test_a_saved_baseline_reads_as_it_did():
    assert as_json(ce.load_experiment(FIXTURE / "baseline.jsonl")) == EXPECTED["agent"]


def test_a_saved_data_set_reads_as_it_did():
    assert list(ce.load_dataset(FIXTURE / "dataset.jsonl")) == list(ce.load_dataset(TASKS))


@pytest.mark.parametrize("source", ["agent", FIXTURE / "baseline.jsonl", FIXTURE / "export.jsonl"])
def test_its_rows_are_graded_again_as_they_were(source):
    data = ce.load_experiment(source) if source == "agent" else source
    graded = [outcomes(row)["tool_calls"] for row in ce.evaluate(None, data, checks()).rows()]
    assert graded[::2] == [0, "application_error", 1, "setup_error"]


def test_a_breach_stands_in_a_conversation_that_broke_off():
    [row] = ce.evaluate(None, ce.load_experiment("talk"), checks()).rows()
    assert outcomes(row) == {"contains": "simulator_error", "tool_calls": 0}
