import csv
from pathlib import Path

import pytest

import langchain_customeval as ce
from langchain_customeval.labels.gathering import write_sample
from tests.support import experiment_of

TRUTH = [int(n % 4 == 0) for n in range(400)]
DATA = [
    {"id": n, "input": n, "prediction": "no" if n % 2 else "yes", "reference": "yes"}
    for n in range(400)
]
CHECKS = [ce.ContainsEvaluator()]


def same_outputs(inputs):
    return DATA[inputs["input"]]["prediction"]


def with_column(labels=TRUTH):
    return [row | {"label": label} for row, label in zip(DATA, labels, strict=True)]


def label_a_sample(experiment, key="contains", truth=TRUTH):
    for row in experiment.sample(100):
        experiment.label(row.number, key, truth[row.number])


def test_labels_come_from_a_column_a_file_or_the_store():
    assert ce.calibrate(ce.evaluate(None, with_column(), CHECKS)).mean == 0.25
    experiment = ce.evaluate(None, DATA, CHECKS)
    write_sample(experiment, "sample.csv", 100)
    with open("sample.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["row"]) for row in rows[:10]] == [row.number for row in experiment.sample(10)]
    with open("sample.csv", "w") as file:
        file.write("Example;Label\n")
        file.writelines(f"{r['example']};{'YES' if TRUTH[int(r['row'])] else 'no'}\n" for r in rows)
    from_file = ce.calibrate(experiment, "sample.csv")
    label_a_sample(experiment)
    assert from_file == ce.calibrate(experiment)
    assert (from_file.labelled, from_file.judge_mean, from_file.sensitivity) == (100, 0.5, 1)


def test_a_column_holds_only_for_the_outputs_that_it_was_written_for():
    assert ce.calibrate(ce.evaluate(same_outputs, with_column(), CHECKS)).mean == 0.25
    with pytest.raises(ce.InputError, match="about other outputs"):
        ce.calibrate(ce.evaluate(lambda _: "no idea", with_column(), CHECKS))


def test_a_label_follows_its_output_and_outlives_its_experiment():
    first = ce.evaluate(same_outputs, DATA, CHECKS)
    label_a_sample(first)
    expected = ce.calibrate(first)
    first.delete()
    later = ce.calibrate(ce.evaluate(same_outputs, DATA, CHECKS))
    assert (later.labelled, later.mean) == (100, expected.mean)
    assert ce.evaluate(lambda _: "no idea", DATA, CHECKS).labels("contains") == {}


def test_stored_labels_merge_with_a_column_and_win_their_row():
    experiment = ce.evaluate(None, with_column([1, 1, *[None] * 398]), CHECKS)
    experiment.label(1, "contains", 0)
    experiment.label(2, "contains", 1)
    result = ce.calibrate(experiment)
    assert (result.labelled, result.agreement) == (3, 1)


def test_chosen_rows_give_no_corrected_mean():
    experiment = ce.evaluate(None, DATA, CHECKS)
    for row in experiment.worst("contains", 40):
        experiment.label(row.number, "contains", 0)
    result = ce.calibrate(experiment)
    assert (result.labelled, result.mean) == (40, None)
    assert "not drawn at random" in result.notes[0]


def test_an_unknown_direction_gives_no_corrected_mean():
    foreign = ce.as_evaluator(lambda prediction: prediction == "yes", key="yes")
    foreign.higher_is_better = None
    result = ce.calibrate(ce.evaluate(None, with_column(), [foreign]))
    assert result.mean is None
    assert "direction is unknown" in result.notes[0]


@pytest.mark.parametrize(
    ("truth", "measure", "mean"),
    [("pass", "pass rate", 1), (True, "pass rate", 1), (1, "mean", 1), (4, "mean", 4)],
)
def test_labels_on_a_graded_metric(truth, measure, mean):
    experiment = experiment_of([n % 5 + 1 for n in range(400)], bounds=(1, 5))
    label_a_sample(experiment, "quality", [truth] * 400)
    result = ce.calibrate(experiment)
    assert (result.measure, result.mean) == (measure, pytest.approx(mean))
    assert measure in str(result)


def test_a_stray_label_is_named():
    with pytest.raises(ce.InputError, match="label 11 of row 7"):
        ce.calibrate(ce.evaluate(None, with_column([*TRUTH[:7], 11, *TRUTH[8:]]), CHECKS))
    with pytest.raises(ce.InputError, match="scale of 0 to 1"):
        ce.evaluate(None, DATA, CHECKS).label(0, "contains", 11)


def test_two_scales_are_never_mixed():
    with pytest.raises(ce.InputError, match="'pass' of row 2 is not a grade"):
        ce.calibrate([0.1, 0.5, 0.9], [2, 3, "pass"])
    experiment = ce.evaluate(None, with_column([n % 5 + 1 for n in range(400)]), CHECKS)
    experiment.label(0, "contains", "fail")
    with pytest.raises(ce.InputError, match="scale of yes/no, and the label 2 of row 1"):
        ce.calibrate(experiment)


def test_a_spreadsheet_may_rewrite_numbers_and_cut_long_cells():
    rows = [{"id": n, "prediction": text} for n, text in enumerate(["12.50", "a" * 40_000, "7"])]
    Path("labels.csv").write_text(f"id,prediction,label\n0,12.5,0\n1,{'a' * 32_767},0\n2,8,0\n")
    assert ce.calibrate(ce.evaluate(None, rows, [ce.is_empty]), "labels.csv").labelled == 2


def test_a_sample_shows_the_field_that_was_graded_and_reads_back():
    checks = [
        ce.ContainsEvaluator(prediction_key="summary", key="summary"),
        ce.ContainsEvaluator(prediction_key="answer", key="answer"),
    ]
    experiment = ce.evaluate(lambda _: {"answer": "no", "summary": "yes"}, DATA[:5], checks)
    write_sample(experiment, "sample.csv", key="summary")
    with open("sample.csv", encoding="utf-8-sig") as file:
        rows = [row | {"label": "pass"} for row in csv.DictReader(file)]
    assert {row["prediction"] for row in rows} == {"yes"}
    with open("sample.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    assert ce.calibrate(experiment, "sample.csv", key="summary").agreement == 1
    with pytest.raises(ce.InputError, match="other outputs"):
        ce.calibrate(experiment, "sample.csv", key="answer")


def test_a_label_follows_only_the_field_that_was_graded():
    def run(final):
        check = ce.ExactMatchEvaluator(prediction_key="final")
        return ce.evaluate(lambda _: {"output": "draft", "final": final}, DATA[:1], [check])

    run("yes").label(0, "exact_match", 1)
    assert (len(run("yes").labels("exact_match")), run("no").labels("exact_match")) == (1, {})


def test_a_sample_has_each_output_once_and_crashes_are_named():
    def app(inputs):
        return same_outputs(inputs) * (1 // (inputs["input"] > 4))

    data = [{"input": row["input"], "reference": "yes"} for row in DATA[:45]]
    experiment = ce.evaluate(app, data, CHECKS, repeats=5)
    sample = experiment.sample(20)
    assert len({row.example for row in sample}) == len(sample) == 20
    for row in sample:
        experiment.label(row.number, "contains", True, author="first")
    found = ce.calibrate(experiment)
    assert any("Crashed rows (25)" in note for note in found.notes)
    assert len({one["example"] for one in found.disagreements}) == len(found.disagreements) > 0
