"""What a printed experiment says once, and how it shows a row."""

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

import langchain_customeval as ce


def test_an_error_that_five_fields_share_is_printed_once():
    fields = dict.fromkeys("abcde", 1)
    data = [{"input": number, "reference": fields} for number in (0, 1)]
    checks = [ce.JsonMatchEvaluator(per_field=True)]
    experiment = ce.evaluate(lambda row: {**fields, "a": 1 // row["input"]}, data, checks)
    printed = " ".join(str(experiment).split())
    assert printed.count("ZeroDivisionError") == printed.count("unscored on 1") == 1
    assert str(ce.compare(experiment, experiment)).count("left out") == 1


def test_the_worst_rows_are_of_different_examples():
    data = [{"input": text, "reference": "Yes"} for text in "abcd"]
    experiment = ce.evaluate(lambda _: "No", data, [ce.ContainsEvaluator()], repeats=3)
    assert [row["input"] for row in experiment.to_dict()["worst"]] == ["a", "b", "c"]


def test_a_row_shows_its_question_and_the_text_of_each_field():
    inputs = {"messages": [SystemMessage("Be brief."), HumanMessage("Why?")]}
    data = [{"inputs": inputs, "outputs": {"reference": "So."}}]
    outputs = {"draft": AIMessage("Thus."), "source": Document("A book.")}
    [row] = ce.evaluate(lambda _: outputs, data, [ce.ContainsEvaluator()]).to_dict()["worst"]
    assert (row["input"], row["prediction"]) == ("Why?", "draft: Thus. · source: A book.")
