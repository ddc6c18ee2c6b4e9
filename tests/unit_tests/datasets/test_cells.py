from pathlib import Path

import numpy
import pandas
import pytest

from langchain_customeval import (
    ExactMatchEvaluator,
    RetrievalEvaluator,
    compare,
    evaluate,
    load_dataset,
)


def graded(data, app=None):
    return evaluate(app, data, [ExactMatchEvaluator()])


def matches(data, app=None):
    return [row.scores["exact_match"].score for row in graded(data, app).rows()]


def table(name, **columns):
    pandas.DataFrame(columns).to_csv(name, index=False)
    return name


@pytest.mark.parametrize(
    ("cell", "reference"),
    [
        (numpy.array(["a b " * 30, "c"]), ["a b " * 30, "c"]),
        (["St. John's"], ["St. John's"]),
        ([numpy.str_("a"), numpy.str_("(b)")], ["a", "(b)"]),
        ('["a", "b"]', '["a", "b"]'),
        ("['tis] so", "['tis] so"),
    ],
)
def test_list_cells(cell, reference):
    pandas.DataFrame([{"input": "q", "expected": cell}]).to_csv("a.csv")
    assert load_dataset("a.csv")[0].reference == reference


@pytest.mark.parametrize("cell", ["['Rome']", "['a', 'b']", "['a' 'b']"])
def test_a_list_that_a_prediction_repeats_changes_no_other_row(cell):
    expected = [cell, "['Lima', 'Lima, Peru']", "['Oslo']"]
    path = table("a.csv", input=["q", "r", "s"], output=[cell, "Lima", "Bern"], expected=expected)
    assert matches(path) == [True, True, False]


def test_files_whose_lists_are_read_differently_still_compare_row_by_row():
    columns = {"input": range(20), "expected": ["['a', 'b']"] * 20}
    right = graded(table("a.csv", output=["['a', 'b']"] * 20, **columns))
    wrong = graded(table("b.csv", output=["c"] * 20, **columns))
    assert compare(right, wrong).verdict == "fail"


def test_beside_a_context_a_repeated_list_still_names_the_relevant_items():
    path = table(
        "a.csv", input=["q"], output=["['a', 'b']"], expected=["['a', 'b']"], context=["['a', 'b']"]
    )
    assert {
        metric.mean for metric in evaluate(None, path, [RetrievalEvaluator()]).summary().values()
    } == {1}


def test_text_that_looks_like_pandas_integers_is_kept_with_a_warning(caplog):
    Path("a.csv").write_text("input,expected\n7.0,7.0\n12.0,12.0\n1.0,\n")
    assert matches("a.csv", lambda inputs: inputs["input"])[:2] == [True, True]
    assert "'expected' has blanks and numbers such as 7.0" in caplog.text


@pytest.mark.parametrize("source", [pandas.DataFrame, list])
def test_a_missing_number_does_not_make_integers_fractions(source):
    rows = [{"question": "a", "expected": 7.0}, {"question": "b", "expected": None}]
    assert [str(example.reference) for example in load_dataset(source(rows))] == ["7", "None"]


@pytest.mark.parametrize("source", [pandas.DataFrame, list])
@pytest.mark.parametrize(
    ("outputs", "references"),
    [([7.0, 8.0], [7.0, None]), ([7.0, None], [7.0, 8.0]), (["7.0", "8"], [7.0, None])],
)
def test_a_blank_in_one_column_leaves_equal_numbers_equal(source, outputs, references):
    rows = [
        {"output": output, "expected": reference}
        for output, reference in zip(outputs, references, strict=True)
    ]
    assert matches(source(rows))[0] == 1


@pytest.mark.parametrize("texts", [["Quito", "St. John's"], ["Oslo"], ["user", "admin"]])
@pytest.mark.parametrize("in_file", [False, True])
def test_a_tuple_is_read_as_a_list_is(texts, in_file):
    def load(kind):
        columns = {"input": ["q"], "expected": [kind(texts)], "context": [kind(texts)]}
        return load_dataset(table("a.csv", **columns) if in_file else columns)

    [example] = load(tuple)
    assert (example.reference, example.context) == (texts, texts)
    assert example.id == load(list)[0].id
