"""One odd row or option ends no run, and a long conversation stays small."""

import math
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

import langchain_customeval as ce
from tests.support import Scripted


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize("wrap", [lambda odd: odd, lambda odd: [odd], lambda odd: {"a": odd}])
@pytest.mark.parametrize("make", [lambda: math.factorial(2000), lambda: nested(5000)])
def test_the_other_rows_are_scored_and_all_are_saved(make, wrap):
    data = [{"input": str(n), "reference": str(n)} for n in range(10)]

    def app(inputs):
        return wrap(make()) if inputs["input"] == "5" else inputs["input"]

    experiment = ce.evaluate(app, data, [ce.ExactMatchEvaluator()])
    assert sum(row.scores["exact_match"].score or 0 for row in experiment.rows()) == 9
    experiment.save("saved.jsonl")
    experiment.to_csv("rows.csv")
    assert ce.load_experiment("saved.jsonl").summary() == experiment.summary()
    assert "exact_match" in experiment.to_html()


def test_store_false_is_refused():
    with pytest.raises(ce.InputError, match="store must be a folder"):
        ce.evaluate(None, [{"prediction": "a"}], [ce.is_empty], store=False)


def test_a_criterion_takes_a_list_of_needs():
    criterion = ce.Criterion("apt", "Is it apt?", needs=["input"])
    judge = ce.RubricEvaluator(criterion, Scripted("5"))
    [result] = judge.invoke({"input": "q", "prediction": "a"})["results"]
    assert result["score"] == 1


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()])
def test_a_conversations_stored_size_grows_with_its_length(checkpointer):
    def size(turns):
        agent = create_agent(Scripted("Noted, thank you."), [], checkpointer=checkpointer)
        data = [{"turns": [f"Message {n}." for n in range(turns)]}]
        experiment = ce.evaluate(ce.converse(agent, max_turns=turns), data, [ce.is_empty])
        [row] = experiment.rows()
        assert len(row.trace.of_kind("model")[-1].inputs) == 2 * turns - 1
        experiment.save("saved.jsonl")
        return Path("saved.jsonl").stat().st_size

    assert size(60) < 11 * size(6)
