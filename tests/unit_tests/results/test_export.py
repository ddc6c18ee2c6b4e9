import csv

import langchain_customeval as ce
from tests.support import experiment_of


def exported(experiment):
    experiment.to_csv("rows.csv")
    with open("rows.csv", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_table_of_a_partial_run_says_how_many_rows_are_missing():
    options = {"stop_early": True, "thresholds": {"quality": 0.9}}
    experiment = experiment_of([0] * 200, bounds=(0, 1), options=options)
    rows = exported(experiment)
    assert len(rows) < 200
    assert {row["not_run"] for row in rows} == {str(200 - len(rows))}
    assert set(experiment.to_pandas()["not_run"]) == {200 - len(rows)}


def test_the_table_of_a_whole_run_has_no_such_column():
    assert "not_run" not in exported(experiment_of([1, 0]))[0]


def test_csv_export_is_safe_to_open():
    texts = ["=1+1", " @x", "-2", "a;=1", "007"]
    experiment = ce.evaluate(
        None, [{"prediction": text, "row": 1} for text in texts], [lambda prediction: -1]
    )
    experiment.to_csv("out.csv")
    with open("out.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["prediction"] for row in rows] == ["'=1+1", "' @x", "'-2", "a;=1", "007"]
    assert (rows[0]["lambda"], rows[0]["metadata.row"]) == ("-1.0", "1")
    assert experiment.to_pandas()["prediction"].tolist() == texts
