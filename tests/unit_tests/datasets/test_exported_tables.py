import pytest
from langchain_core.messages import AIMessage

import langchain_customeval as ce
from tests.support import outcomes

CHECKS = [ce.ExactMatchEvaluator()]


@pytest.fixture(params=["csv", "pandas"])
def table_of(request, tmp_path):
    def export(experiment):
        experiment.to_csv(tmp_path / "run.csv")
        return tmp_path / "run.csv" if request.param == "csv" else experiment.to_pandas()

    return export


@pytest.fixture
def partial():
    """A run of 200 rows that stopped early, with every answer right."""
    data = [{"input": str(number), "reference": "yes"} for number in range(200)]
    gate = {"stop_early": True, "thresholds": {"exact_match": 0.5}}
    experiment = ce.evaluate(lambda inputs: "yes", data, CHECKS, **gate)
    assert len(experiment) < 200
    return experiment


def test_the_table_of_a_partial_run_still_owes_its_missing_rows(partial, table_of):
    regraded = ce.evaluate(None, table_of(partial), CHECKS)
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


@pytest.mark.parametrize(
    ("app", "setup", "kind"),
    [
        (crash, None, "application_error"),
        (lambda inputs: None, None, "no_output"),
        (lambda inputs: object(), None, "unknown_shape"),
        (lambda inputs: "Fine.", no_database, "setup_error"),
    ],
)
def test_a_row_without_an_answer_earns_no_pass_from_its_table(app, setup, kind, table_of):
    checks = [ce.BlocklistEvaluator(["bad"])]
    experiment = ce.evaluate(app, [{"input": "q"}], checks, setup=setup)
    [row] = ce.evaluate(None, table_of(experiment), checks).rows()
    assert row.score("blocklist").error.kind == kind


def test_a_blank_answer_in_a_table_is_still_graded(tmp_path):
    ce.evaluate(lambda inputs: "", [{"input": "q"}], [ce.is_empty]).to_csv(tmp_path / "run.csv")
    assert ce.evaluate(None, tmp_path / "run.csv", [ce.is_empty]).summary()["is_empty"].mean == 1


CAPITALS = [{"id": f"q{n}", "input": f"Question {n}", "reference": "Lima"} for n in range(10)]


@pytest.mark.parametrize(
    ("output", "check", "outcome"),
    [
        ({"city": "Quito", "rejected": "Lima"}, ce.ContainsEvaluator(), "ambiguous_field"),
        ({"city": "Quito", "rejected": "Lima"}, ce.ContainsEvaluator(prediction_key="city"), 0),
        ({"output": {"Lima": "no", "Quito": "yes"}}, ce.ContainsEvaluator(), 0),
        ('{"Lima": "a text that the application wrote"}', ce.ContainsEvaluator(), 1),
        (AIMessage("", response_metadata={"stop_reason": "refusal"}), ce.RefusalEvaluator(), 1),
        (AIMessage("", additional_kwargs={"refusal": "Not that."}), ce.RefusalEvaluator(), 1),
        (None, ce.is_empty, 1),
    ],
)
def test_an_output_is_graded_from_its_table_as_it_was_in_the_run(table_of, output, check, outcome):
    experiment = ce.evaluate(lambda inputs: output, CAPITALS[:1], [check])
    regraded = ce.evaluate(None, table_of(experiment), [check])
    for graded in (experiment, regraded):
        [row] = graded.rows()
        assert list(outcomes(row).values()) == [outcome]


def test_a_table_keeps_ids_and_several_inputs_so_that_it_can_be_compared(table_of):
    rows = [{"id": n, "a": f"a{n}", "b": f"b{n}", "reference": "yes"} for n in range(10)]
    experiment = ce.evaluate(lambda inputs: "yes", ce.load_dataset(rows, input=["a", "b"]), CHECKS)
    table = ce.load_dataset(table_of(experiment))
    assert (table[3].id, table[3].input) == ("3", {"a": "a3", "b": "b3"})
    assert ce.compare(experiment, ce.evaluate(None, table, CHECKS)).verdict == "pass"


def test_repeats_in_a_table_do_not_narrow_the_interval(table_of):
    def app(inputs):
        return "Lima" if inputs["input"] < "Question 7" else "Quito"

    table = table_of(ce.evaluate(app, CAPITALS, CHECKS, repeats=5))
    summary = ce.evaluate(None, table, CHECKS).summary()["exact_match"]
    assert summary.scored == 50
    # Clopper and Pearson's interval for 7 of 10.
    assert (summary.low, summary.high) == pytest.approx((0.348, 0.933), abs=0.001)
    assert len(ce.evaluate(app, table, CHECKS)) == 10
    assert len(ce.load_dataset(table, id=False)) == 50


@pytest.mark.parametrize("example", ["q0", None])
def test_a_line_that_was_copied_and_edited_is_a_new_example(example):
    [line] = ce.evaluate(lambda inputs: "Lima", CAPITALS[:1], CHECKS).to_pandas().to_dict("records")
    table = ce.load_dataset([line, line | {"input": "Another question", "example": example}])
    assert [one.input for one in table] == ["Question 0", "Another question"]
    assert table[0].id == "q0" != table[1].id


@pytest.mark.parametrize("respell", [str.upper, lambda name: name.replace("_", " ").title()])
def test_a_table_whose_header_was_retyped_is_graded_alike(respell):
    outputs = iter([None, {"city": "Quito", "rejected": "Lima"}])
    checks = [ce.ContainsEvaluator()]
    experiment = ce.evaluate(lambda inputs: next(outputs), CAPITALS[:2], checks, concurrency=1)
    regraded = ce.evaluate(None, experiment.to_pandas().rename(columns=respell), checks)
    assert {row.example: outcomes(row)["contains"] for row in regraded.rows()} == {
        "q0": "no_output",
        "q1": "ambiguous_field",
    }


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(
    "example",
    [
        {"question": "Capital?", "reference": ["Lima", "Ciudad de los Reyes"]},
        {"input": "Capital?", "context": "It is Lima.", "reference": "Lima"},
        {"input": "Capital?", "context": ["It is Lima.", "It is in Peru."], "reference": "Lima"},
        {"messages": CHAT, "reference": "Hello"},
        {"input": "Weather?", "reference": [{"name": "weather", "args": {"city": "Oslo"}}]},
    ],
)
@pytest.mark.parametrize("output", ["Lima", {"answer": "Lima", "context": ["Its own passage."]}])
def test_a_new_run_on_a_table_gets_the_first_runs_data(table_of, example, output):
    given = []

    def app(inputs):
        given.append(inputs)
        return output

    first = ce.evaluate(app, [example], CHECKS)
    second = ce.evaluate(app, table_of(first), CHECKS)
    assert given[1] == given[0]
    assert [row.expected for row in second.rows()] == [{"output": example["reference"]}]


def test_an_edited_cell_replaces_its_record():
    data = [{"question": f"Question {n}", "reference": "Lima"} for n in range(2)]
    frame = ce.evaluate(lambda _: {"answer": "Lima", "context": ["Old."]}, data, CHECKS).to_pandas()
    frame.loc[0, ["input", "prediction"]] = ["Edited", "Quito"]
    frame.at[1, "context"] = ["New."]
    first, second = ce.evaluate(None, frame, CHECKS).rows()
    assert (first.inputs, first.texts()["prediction"]) == ({"question": "Edited"}, "Quito")
    assert (second.inputs, second.texts()["context"]) == ({"question": "Question 1"}, ["New."])


def test_a_reply_in_a_table_is_no_evidence_that_no_tool_was_called(table_of):
    refusal = AIMessage("", response_metadata={"stop_reason": "refusal"})
    table = table_of(ce.evaluate(lambda inputs: refusal, CAPITALS[:1], CHECKS))
    [row] = ce.evaluate(None, table, [ce.ToolCallEvaluator(forbidden=["refund"])]).rows()
    assert outcomes(row) == {"tool_calls": "no_evidence"}


def test_a_damaged_exact_cell_is_named():
    frame = ce.evaluate(lambda inputs: "Lima", [{"question": "Capital?"}], CHECKS).to_pandas()
    frame["customeval"] = frame["customeval"].str[:10]
    with pytest.raises(ce.InputError, match="'customeval' cell of row 1 is damaged"):
        ce.load_dataset(frame)


def test_another_column_chosen_as_the_input_keeps_its_name(table_of):
    data = [{"question": "Capital?", "topic": "Peru"}]
    table = table_of(ce.evaluate(lambda inputs: "Lima", data, CHECKS))
    [row] = ce.evaluate(None, ce.load_dataset(table, input="topic"), CHECKS).rows()
    assert row.inputs == {"topic": "Peru"}


def test_a_row_of_notes_in_a_table_is_skipped():
    ce.evaluate(lambda inputs: "Lima", CAPITALS[:2], CHECKS).to_csv("a.csv")
    with open("a.csv", "a") as file:
        file.write(",,,,,,,,seconds\n")
    table = ce.load_dataset("a.csv")
    assert ([one.id for one in table], table.skipped) == (["q0", "q1"], 1)
