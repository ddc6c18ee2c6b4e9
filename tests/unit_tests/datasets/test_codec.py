"""What is saved or exported comes back, and a table has no second copy of a cell."""

import csv
import datetime
import random
from itertools import count
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage

import langchain_customeval as ce
from tests.support import outcomes

CHECKS = [ce.is_empty]
CELLS = ("input", "prediction", "reference", "context")


def random_rows(seed):
    """Examples and the application's outputs, in which every text has a mark of its own."""
    chance = random.Random(seed)
    numbers = count()

    def text():
        return chance.choice(["{}", "={}", '{} "é"\nx', "['{}']"]).format(f"<{next(numbers)}>")

    inputs = [
        lambda: {"question": text()},
        lambda: {"question": text(), "language": text()},
        lambda: {"city": text(), "days": 3},
        lambda: {"messages": [{"role": "user", "content": text()}]},
        lambda: {"messages": [HumanMessage(text(), id="1")]},
    ]
    references = [
        lambda: {"output": text()},
        lambda: {"output": [text(), text()]},
        lambda: {"output": datetime.date(2026, 1, 2)},
        lambda: {"output": [{"name": "look", "args": {"for": text()}}]},
        lambda: {"answer": text(), "source": text()},
    ]
    outputs = [
        text,
        lambda: 7,
        lambda: [text(), text()],
        lambda: AIMessage(text()),
        lambda: {"city": text(), "land": text()},
        lambda: {"answer": text(), "confidence": 0.5},
        lambda: {"answer": text(), "context": [text(), text()]},
        lambda: {"answer": text(), "context": [Document(text(), metadata={"page": 1})]},
        lambda: {"messages": [HumanMessage("Hi"), AIMessage(text())]},
    ]
    for number in range(12):
        example = {
            "id": f"e{number}",
            "inputs": chance.choice(inputs)(),
            "outputs": chance.choice(references)(),
            "context": chance.choice([None, text(), [text(), text()]]),
        }
        output = chance.choice(outputs)()
        if isinstance(output, dict) and "context" in output and chance.random() < 0.5:
            output |= example["inputs"]  # as a graph returns its whole state
        yield example, output


@pytest.fixture(params=range(5))
def experiment(request):
    examples, outputs = zip(*random_rows(request.param), strict=True)
    remaining = iter(outputs)
    return ce.evaluate(lambda _: next(remaining), examples, CHECKS, concurrency=1)


def exported(experiment, name):
    if name == "frame":
        return experiment.to_pandas()
    (experiment.to_csv if name.endswith(".csv") else experiment.to_jsonl)(name)
    return name


def data_of(row):
    return row.example, row.inputs, row.expected, row.context


def test_a_saved_experiment_and_a_jsonl_export_give_each_row_back(experiment):
    experiment.save("saved.jsonl")
    export = ce.load_dataset(exported(experiment, "a.jsonl"))
    wanted = [(data_of(row), row.outputs) for row in experiment.rows()]
    for rows in (ce.load_experiment("saved.jsonl").rows(), export.rows(1, with_outputs=True)):
        assert [(data_of(row), row.outputs) for row in rows] == wanted


@pytest.mark.parametrize("name", ["a.csv", "frame", "a.jsonl"])
def test_an_export_grades_as_the_run_did_and_keeps_its_data(experiment, name):
    data = ce.load_dataset(exported(experiment, name))
    regraded = ce.evaluate(None, data, CHECKS)
    assert [(row.texts(), outcomes(row)) for row in regraded.rows()] == [
        (row.texts(), outcomes(row)) for row in experiment.rows()
    ]
    data.save("data.jsonl")
    for source in (data, ce.load_dataset("data.jsonl")):
        rows = source.rows(1, with_outputs=False)
        assert list(map(data_of, rows)) == list(map(data_of, experiment.rows()))


def test_each_text_stands_once_in_a_table(experiment):
    written = Path(exported(experiment, "a.csv")).read_text("utf-8")
    assert max(written.count(f"<{number}>") for number in range(200)) == 1


@pytest.mark.parametrize("column", CELLS)
def test_a_redacted_cell_is_what_is_read(experiment, column):
    with open(exported(experiment, "a.csv"), encoding="utf-8-sig", newline="") as file:
        lines = [line | {column: "[removed]"} for line in csv.DictReader(file)]
    for row in ce.load_dataset(lines).rows(1, with_outputs=True):
        assert row.texts()[column] in ("[removed]", ["[removed]"])


def test_a_returned_conversation_keeps_the_users_message():
    state = {"messages": [HumanMessage("Peru?"), AIMessage("Lima")]}
    experiment = ce.evaluate(lambda _: state, [{"messages": [("user", "Peru?")]}], CHECKS)
    [row] = ce.load_dataset(exported(experiment, "a.jsonl")).rows(1, with_outputs=True)
    assert [message.text for message in row.outputs["messages"]] == ["Peru?", "Lima"]


@pytest.mark.parametrize("name", ["a.csv", "frame", "a.jsonl"])
@pytest.mark.parametrize("app", [None, lambda _: "No."])
def test_a_masked_reference_is_not_graded_as_the_original(name, app):
    data = [{"input": "q", "reference": "Use sk-proj-" + "a1B2" * 12}]
    experiment = ce.evaluate(lambda _: "No.", data, CHECKS)
    [row] = ce.evaluate(app, exported(experiment, name), [ce.ContainsEvaluator()]).rows()
    assert "masked" in row.score("contains").error.message
    assert row.texts()["reference"] == "Use [redacted]"
