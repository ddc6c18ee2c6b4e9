import csv
import json
from pathlib import Path

import pytest

import langchain_customeval as ce
from langchain_customeval.store.store import Store
from tests.support import Scripted, experiment_of


def in_store(store, rows=40):
    return experiment_of([n % 2 for n in range(rows)], "run", options={"store": store})


def label_a_sample(experiment, author, wrong=0):
    for place, row in enumerate(experiment.sample(25)):
        is_right = bool(row.score("quality").score)
        experiment.label(row.number, "quality", is_right != (place < wrong), author=author)


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def test_two_people_share_labels_without_a_store_in_common(cli):
    mine = in_store(".customeval")
    label_a_sample(in_store("theirs"), "second", wrong=5)
    assert cli("labels", "export", "second.csv", "--store", "theirs")[0] == 0
    assert "Added 25 labels" in cli("labels", "merge", "second.csv")[1]
    assert ce.calibrate(mine).mean == ce.calibrate(ce.load_experiment("run", "theirs")).mean > 0
    label_a_sample(mine, "first")
    [key] = json.loads(cli("labels", "show", "run", "--json")[1])["keys"]
    [pair] = key["pairs"]
    assert (pair["authors"], pair["outputs"]) == (["first", "second"], 25)
    assert pair["agreement"]["mean"] == ce.calibrate(mine).people_agreement == 0.8
    assert "first, second" in cli("labels", "show", "run")[1]


@pytest.mark.parametrize("path", ["labels.csv", "labels.jsonl"])
def test_every_kind_of_label_comes_back_as_it_was(cli, path):
    judge = ce.RubricEvaluator({"done": "Is it?"}, Scripted("yes"), labels=["no", "=1", "yes"])
    experiment = ce.evaluate(None, [{"id": "#007", "prediction": "Half."}], [judge])
    experiment.label(0, "done", "=1", author="=SUM(A1)", comment='-x; "y",\n שלום')
    experiment.label(0, "@tone", -1 / 3, author="007", scale=(-1, 1))
    experiment.label(0, "tiny", 1e-7, author="null")
    experiment.label(0, "safe", "no", author="first")
    cli("labels", "export", path)
    assert cli("labels", "merge", path, "--store", "new")[0] == 0
    assert Store("new").labels.everything() == Store().labels.everything()
    if path.endswith(".csv"):
        cells = [cell for row in read_csv(path) for cell in row.values()]
        assert not [cell for cell in cells if cell.startswith(("=", "@", "-x"))]


def test_the_later_label_wins_in_whatever_order_files_are_merged(cli):
    experiment = in_store("theirs", 1)
    for value, path in ((1, "early.csv"), (0, "late.csv")):
        experiment.label(0, "quality", value, author="second")
        cli("labels", "export", path, "--store", "theirs")
    assert "changed 1" in cli("labels", "merge", "early.csv", "late.csv")[1]
    assert "had 2 already" in cli("labels", "merge", "late.csv", "early.csv")[1]
    assert [label.value for label in Store().labels.everything()] == [0]


def test_labels_leave_only_with_a_name_and_come_back_as_the_same_labels(cli):
    experiment = in_store(".customeval", 1)
    experiment.label(0, "quality", 1)
    status, _, error = cli("labels", "export", "mine.csv")
    assert (status, "--author" in error, Path("mine.csv").exists()) == (2, True, False)
    cli("labels", "export", "mine.csv", "--author", "first", "--experiment", "run")
    cli("labels", "merge", "mine.csv")
    assert [label.author for label in Store().labels.everything()] == ["first"]


def test_an_export_overwrites_nothing_that_would_be_lost(cli):
    in_store("theirs", 1).label(0, "quality", 1, author="second")
    in_store(".customeval", 1).label(0, "quality", 0, author="first")
    cli("labels", "export", "team.csv", "--store", "theirs")
    assert "Merge it first" in cli("labels", "export", "team.csv")[2]
    assert "not a file of labels" in cli("labels", "export", "a.csv")[2]
    cli("labels", "merge", "team.csv")
    cli("labels", "export", "team.csv")
    assert [row["author"] for row in read_csv("team.csv")] == ["second", "first"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "7"}, "'7' is not on the scale of yes/no"),
        ({"label": "yes", "scale": "1 to 5"}, "'yes' is not on the scale of 1 to 5"),
        ({"scale": "stars"}, "'stars' is not a scale"),
        ({"scale": "5 to 1"}, "'5 to 1' is not a scale"),
        ({"scale": '{"yes": 9}'}, "is not a scale"),
        ({"time": "01/02/2026"}, "is not an ISO time"),
        ({"row": "x"}, "is not the number of a row"),
        ({"output": ""}, "it lacks 'output'"),
        ({"output": "1.2E+11"}, "is not the hash"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_merged(cli, change, message):
    label_a_sample(in_store("theirs"), "second")
    cli("labels", "export", "good.csv", "--store", "theirs")
    rows = read_csv("good.csv")
    write_csv("bad.csv", [rows[0], rows[1] | change])
    status, _, error = cli("labels", "merge", "good.csv", "bad.csv")
    assert (status, Store().labels.everything()) == (2, [])
    assert "bad.csv, line 3" in error
    assert message in error


def test_filled_in_samples_are_merged_under_each_persons_name(cli):
    experiment = in_store(".customeval")
    cli("calibrate", "run", "--sample", "blank.csv", "--rows", "20", "--sample-name", "round 1")
    write_csv("first.csv", [row | {"label": "pass"} for row in read_csv("blank.csv")])
    assert "--experiment" in cli("labels", "merge", "first.csv")[2]
    blank = cli("labels", "merge", "blank.csv", "--experiment", "run", "--author", "first")
    assert "blank.csv has no labels" in blank[2]
    assert "--author" in cli("labels", "merge", "first.csv", "--experiment", "run")[2]
    for author in ("first", "second"):
        merged = cli("labels", "merge", "first.csv", "--experiment", "run", "--author", author)
        assert merged[1] == "Stored 20 labels.\n"
    result = ce.calibrate(experiment)
    assert (result.mean, result.people_agreement) == (1, 1)
    assert {label.sample for label in Store().labels.everything()} == {"round 1"}


def test_merged_labels_count_once_for_all_repeats_in_either_store(cli):
    data = [{"input": f"q{number}", "reference": "q"} for number in range(10)]
    for store in ("first", "second"):
        run = ce.evaluate(str, data, [ce.ContainsEvaluator()], name="run", store=store, repeats=3)
        for row in run.sample(10):
            run.label(row.number, "contains", "pass", author=store)
        cli("labels", "export", f"{store}.csv", "--store", store)
    for store, other in (("first", "second"), ("second", "first")):
        cli("labels", "merge", f"{other}.csv", "--store", store)
        shown = cli("labels", "show", "run", "--store", store, "--json")[1]
        assert json.loads(shown)["keys"][0]["outputs"] == 10
