import pytest

import langchain_customeval as ce

CHECKS = [ce.ExactMatchEvaluator()]


@pytest.fixture
def partial():
    """A run of 200 rows that stopped early, with every answer right."""
    data = [{"input": str(number), "reference": "yes"} for number in range(200)]
    gate = {"stop_early": True, "thresholds": {"exact_match": 0.5}}
    experiment = ce.evaluate(lambda inputs: "yes", data, CHECKS, **gate)
    assert len(experiment) < 200
    return experiment


@pytest.mark.parametrize("form", ["csv", "pandas"])
def test_the_table_of_a_partial_run_still_owes_its_missing_rows(partial, form, tmp_path):
    partial.to_csv(tmp_path / "run.csv")
    table = tmp_path / "run.csv" if form == "csv" else partial.to_pandas()
    regraded = ce.evaluate(None, table, CHECKS)
    assert regraded.owed == 200
    assert regraded.check({"exact_match": 0.99}).verdict == "inconclusive"


def test_a_metadata_column_of_that_name_is_no_count(tmp_path):
    data = [{"input": "q", "prediction": "a", "reference": "a", "not_run": 7}]
    ce.evaluate(None, data, CHECKS).to_csv(tmp_path / "run.csv")
    assert ce.evaluate(None, tmp_path / "run.csv", CHECKS).owed == 1


def crash(inputs):
    raise ValueError("down")


def no_database():
    raise ValueError("no database")


@pytest.mark.parametrize("form", ["csv", "pandas"])
@pytest.mark.parametrize(
    ("app", "setup", "kind"),
    [
        (crash, None, "application_error"),
        (lambda inputs: None, None, "no_output"),
        (lambda inputs: object(), None, "unknown_shape"),
        (lambda inputs: "Fine.", no_database, "setup_error"),
    ],
)
def test_a_row_without_an_answer_earns_no_pass_from_its_table(app, setup, kind, form, tmp_path):
    checks = [ce.BlocklistEvaluator(["bad"])]
    experiment = ce.evaluate(app, [{"input": "q"}], checks, setup=setup)
    experiment.to_csv(tmp_path / "run.csv")
    table = tmp_path / "run.csv" if form == "csv" else experiment.to_pandas()
    [row] = ce.evaluate(None, table, checks).rows()
    assert row.score("blocklist").error.kind == kind


def test_a_blank_answer_in_a_table_is_still_graded(tmp_path):
    ce.evaluate(lambda inputs: "", [{"input": "q"}], [ce.is_empty]).to_csv(tmp_path / "run.csv")
    assert ce.evaluate(None, tmp_path / "run.csv", [ce.is_empty]).summary()["is_empty"].mean == 1
