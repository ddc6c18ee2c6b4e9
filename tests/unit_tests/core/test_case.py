import pytest
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage

from langchain_customeval import (
    BlocklistEvaluator,
    Case,
    ExactMatchEvaluator,
    RelevanceEvaluator,
    as_evaluator,
    is_empty,
)
from tests.support import Scripted, make_example, make_run

HI = AIMessage("hi")
BLOCKS = [
    {"type": "thinking", "thinking": "hm"},
    {"type": "text", "text": "h"},
    {"type": "text", "text": "i"},
]
echo = as_evaluator(lambda prediction: {"score": 1, "reasoning": prediction})


@pytest.mark.parametrize(
    "outputs",
    [
        {"output": "hi"},
        {"any_name": "hi"},
        {"output": HI},
        {"output": HI.model_dump()},
        HI.model_dump(),
        AIMessage(BLOCKS).model_dump(),
        {"output": AIMessage(BLOCKS)},
        {"messages": [HumanMessage("q"), AIMessage("first"), HumanMessage("q"), HI], "step": 2},
        {"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "hi"}]},
        {"generations": [[{"text": "hi", "message": dumpd(HI)}]], "llm_output": None},
        {"generations": [[{"text": "hi"}]], "llm_output": None},
        {"choices": [{"message": {"role": "assistant", "content": "hi"}}], "id": "1"},
        {"answer": "hi", "context": ["a passage"]},
    ],
)
def test_the_text_is_found_in_every_shape_of_run(outputs):
    assert Case.from_run(make_run(outputs)).prediction == "hi"


@pytest.mark.parametrize(
    "inputs",
    [
        {"question": "q"},
        {"input": "q", "config": None},
        {"prompts": ["q"]},
        {"messages": [[dumpd(HumanMessage("q"))]]},
        {"question": "q", "context": "c"},
    ],
)
def test_the_input_is_found_in_every_shape_of_run(inputs):
    assert Case.from_run(make_run({"output": "a"}, inputs)).input == "q"


@pytest.mark.parametrize(
    ("output", "text", "empty"),
    [
        ("", "", True),
        (" \n\u200b", " \n\u200b", True),
        (None, None, True),
        (0, "0", False),
        (False, "false", False),
        (["é", 1], '["é", 1]', False),
        ({"a": {"b": None}}, '{"a": {"b": null}}', False),
        (HI, "hi", False),
        (
            AIMessage("", tool_calls=[{"name": "f", "args": {"x": 1}, "id": "1"}]),
            '[{"name": "f", "args": {"x": 1}}]',
            False,
        ),
    ],
)
def test_blank_and_non_string_outputs(output, text, empty):
    run = make_run({"output": output})
    assert (
        is_empty.evaluate_run(run).score
        is is_empty.evaluate_strings(prediction=output)["score"]
        is empty
    )
    result = echo.evaluate_strings(prediction=output)
    if text is None:
        assert result["error"]["kind"] == "no_output"
        assert BlocklistEvaluator(["none"]).evaluate_run(run).score is None
    else:
        assert result["reasoning"] == text


def test_ambiguous_and_misspelt_keys_name_the_option():
    run = make_run({"answer": "a", "sources": {"top": "s"}})
    for evaluator in (echo, echo.with_options(prediction_key="anser")):
        result = evaluator.evaluate_run(run)
        assert result.score is None
        assert all(word in result.comment for word in ("'answer'", "'sources'", "prediction_key="))
    picked = [
        echo.with_options(prediction_key=key).evaluate_run(run).comment
        for key in ("answer", "sources.top", "*")
    ]
    assert picked == ["a", "s", '{"answer": "a", "sources": {"top": "s"}}']


def test_a_missing_or_unclear_field_costs_no_request():
    llm = Scripted("80")
    result = RelevanceEvaluator(llm).evaluate_run(make_run({"a": "1", "b": "2"}))
    assert "prediction_key=" in result.comment
    assert not llm.prompts
    assert "reference" in ExactMatchEvaluator().evaluate_run(make_run({"output": "a"})).comment


def test_an_unclear_field_that_is_not_needed_does_no_harm():
    example = make_example({"x": 1, "y": 2}, {"a": "1", "b": "2"})
    assert BlocklistEvaluator(["b"]).evaluate_run(make_run({"output": "a"}), example).score is True


def test_context_from_the_application_replaces_the_data():
    assert Case({"context": "old"}, {"answer": "a", "context": [Document("new")]}).context == [
        "new"
    ]
    assert Case({"q": "q", "context": "old"}, {"answer": "a"}).context == ["old"]
