import json

import pandas
import pytest

from langchain_customeval import InputError, MultipleChoiceEvaluator, evaluate, load_dataset

USER = {"role": "user", "content": "Capital?"}
REPLY = {"role": "assistant", "content": "Quito"}
FLOATS = "Which floats?\n\nA. Lead\nB. Cork\nC. Iron"
THINGS = ["Lead", "Cork", "Iron"]
SAVERS = {
    "a.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "a.json": lambda frame, name: frame.to_json(name),
    "split.json": lambda frame, name: frame.to_json(name, orient="split"),
    "a.csv": lambda frame, name: frame.to_csv(name),
    "a.tsv.gz": lambda frame, name: frame.to_csv(name, sep="\t", index=False),
    "a.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "a.parquet": lambda frame, name: frame.to_parquet(name),
}
# For each format: a row, and its input, prediction, reference and context.
ROWS = {
    "deepeval": (
        {
            "input": "q",
            "actual_output": "a",
            "expected_output": "b",
            "retrieval_context": ["found"],
            "context": ["ideal"],
        },
        ("q", "a", "b", ["found"]),
    ),
    "deepeval's goldens": (
        {
            "input": "q",
            "actual_output": None,
            "expected_output": "b",
            "retrieval_context": None,
            "context": "one|two",
            "source_file": "a.pdf",
        },
        ("q", None, "b", ["one", "two"]),
    ),
    "ragas": (
        {
            "user_input": "q",
            "retrieved_contexts": ["it's", "b"],
            "reference_contexts": ["c"],
            "response": "a",
            "reference": "r",
            "faithfulness": 0.5,
        },
        ("q", "a", "r", ["it's", "b"]),
    ),
    "SQuAD": (
        {"question": "q", "context": "c", "answers": {"text": ["a", "b"], "answer_start": [1, 2]}},
        ("q", None, ["a", "b"], "c"),
    ),
    "Bedrock": (
        {"prompt": "q", "referenceResponse": "r", "modelResponses": [{"response": "a"}]},
        ("q", "a", "r", None),
    ),
    "Bedrock RAG": (
        {
            "conversationTurns": [
                {
                    "prompt": {"content": [{"text": "q"}]},
                    "referenceResponses": [{"content": [{"text": "r"}]}],
                    "output": {
                        "text": "a",
                        "retrievedPassages": {"retrievalResults": [{"content": {"text": "c"}}]},
                    },
                }
            ]
        },
        ("q", "a", ["r"], ["c"]),
    ),
    "MATH": ({"problem": "q", "solution": "So x.", "answer": "x"}, ("q", None, "x", None)),
    "TriviaQA": (
        {"question": "q", "answer": {"aliases": ["A", "B"], "normalized_aliases": ["a", "b"]}},
        ("q", None, ["A", "B"], None),
    ),
    "Dolly": (
        {"instruction": "q", "context": "c", "response": "r", "category": "closed_qa"},
        ("q", None, "r", "c"),
    ),
    "Dolly with a note": (
        {"instruction": "q", "context": "c", "response": "r", "category": "open_qa", "note": "n"},
        ("q", None, "r", "c"),
    ),
    "LangSmith experiment's CSV, retitled": (
        {"Inputs": {"q": "q"}, "Reference Outputs": {"a": "r"}, "Outputs": {"a": "a"}},
        ({"q": "q"}, {"a": "a"}, {"a": "r"}, None),
    ),
    "promptfoo in capitals": ({"QUESTION": "q", "__EXPECTED": "equals: r"}, ("q", None, "r", None)),
    "Alpaca": (
        {"instruction": "Translate", "input": "Hola", "output": "Hi"},
        ("Translate\n\nHola", None, "Hi", None),
    ),
    "Alpaca without input": (
        {"instruction": "Greet", "input": "", "output": "Hi"},
        ("Greet", None, "Hi", None),
    ),
    "LangSmith": (
        {"input_question": "q", "input_context": "c", "output_answer": "r", "output_source": "s"},
        ("q", None, "r", "c"),
    ),
    "LangSmith experiment": (
        {"inputs.question": "q", "outputs.answer": "a", "reference.answer": "r"},
        ("q", "a", "r", None),
    ),
    "chat": ({"messages": [USER, REPLY]}, ([USER], None, "Quito", None)),
    "chat log": ({"messages": [USER, REPLY], "ideal": "Lima"}, ([USER], "Quito", "Lima", None)),
    "ShareGPT": (
        {"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "r"}]},
        ([{"from": "human", "value": "q"}], None, "r", None),
    ),
    "MMLU": (
        {"question": "Which floats?", "choices": THINGS, "answer": 1},
        (FLOATS, None, "B", None),
    ),
    "counted from 1": (
        {"question": "Which floats?", "options": THINGS, "label": 3},
        (FLOATS, None, "C", None),
    ),
    "ARC": (
        {
            "question": "Which floats?",
            "choices": {"text": THINGS, "label": ["1", "2", "3"]},
            "answerKey": "2",
        },
        (FLOATS, None, "B", None),
    ),
    "a column a choice": (
        {"question": "Which floats?", "A": "Lead", "B": "Cork", "C": "Iron", "answer": "Cork"},
        (FLOATS, None, "B", None),
    ),
    "deepeval's passages with a source": (
        {
            "input": "q",
            "actual_output": "a",
            "expected_output": "b",
            "retrieval_context": "deepeval_source=a.pdf,deepeval_context=one|two",
            "context": None,
            "source_file": None,
        },
        ("q", "a", "b", ["one", "two"]),
    ),
    "TriviaQA's own files": (
        {
            "Question": "q",
            "Answer": {"Aliases": ["A"], "NormalizedAliases": ["a"], "HumanAnswers": ["B"]},
        },
        ("q", None, ["A", "B"], None),
    ),
    "Bedrock's results": (
        {
            "inputRecord": {"prompt": "q", "referenceResponse": "r"},
            "modelResponses": [{"response": "a"}],
        },
        ("q", "a", "r", None),
    ),
    "Bedrock RAG's results": (
        {
            "conversationTurns": [
                {
                    "inputRecord": {
                        "prompt": {"content": [{"text": "q"}]},
                        "referenceResponses": [{"content": [{"text": "r"}]}],
                    },
                    "output": {"text": "a"},
                }
            ]
        },
        ("q", "a", ["r"], None),
    ),
    "LangSmith experiment's CSV": (
        {"inputs": {"q": "q"}, "reference_outputs": {"a": "r"}, "outputs": {"a": "a"}},
        ({"q": "q"}, {"a": "a"}, {"a": "r"}, None),
    ),
    "promptfoo with an output": (
        {"question": "q", "__expected1": "equals: r", "__providerOutput": "a"},
        ("q", "a", "r", None),
    ),
    "promptfoo with a variable named answer": (
        {"question": "q", "answer": "r", "__expected": "r"},
        ("q", None, "r", None),
    ),
    "promptfoo": ({"question": "q", "__expected": "equals: r"}, ("q", None, "r", None)),
}


def fields(example):
    return example.input, example.prediction, example.reference, example.context


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("kind", ROWS)
def test_a_format_reads_the_same_however_it_is_saved(kind, name):
    row, expected = ROWS[kind]
    SAVERS[name](pandas.DataFrame([row]), name)
    [example] = load_dataset(name)
    assert fields(example) == expected
    assert example.id == load_dataset([row])[0].id


@pytest.mark.parametrize("kind", ROWS)
def test_a_csv_of_numpy_arrays_reads_the_same(kind):
    row, expected = ROWS[kind]
    pandas.DataFrame([row]).to_parquet("a.parquet")
    frame = pandas.read_parquet("a.parquet")
    frame.to_csv("a.csv", index=False)
    assert fields(load_dataset(frame)[0]) == fields(load_dataset("a.csv")[0]) == expected


def test_squads_own_file_has_a_row_for_each_question():
    asked = [{"id": n, "question": n, "answers": [{"text": "r", "answer_start": 0}]} for n in "ab"]
    article = {"title": "t", "paragraphs": [{"context": "c", "qas": asked}]}
    data = load_dataset({"version": "1.1", "data": [article]})
    assert [(e.id, *fields(e)) for e in data] == [(n, n, None, ["r"], "c") for n in "ab"]


def test_a_path_picks_one_of_several_responses():
    rows = [{"prompt": "q", "modelResponses": [{"response": "a"}, {"response": "b"}]}]
    with pytest.raises(InputError, match=r"prediction='modelResponses\.0\.response'"):
        load_dataset(rows)
    assert load_dataset(rows, prediction="modelResponses.1.response")[0].prediction == "b"


def test_a_closing_answer_is_never_the_input():
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    steps = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Quito"},
        REPLY,
    ]
    rows = [{"messages": [USER, REPLY, USER, *steps]}]
    assert fields(load_dataset(rows)[0]) == ([USER, REPLY, USER], None, steps, None)
    assert load_dataset(rows, reference=False)[0].prediction == steps
    [example] = load_dataset([{"messages": [USER, REPLY], "ideal": "a", "output": "b"}])
    assert (example.input, example.metadata) == ([USER], {"closing_answer": "Quito"})
    assert rows[0]["messages"][-1] == REPLY


def test_the_application_gets_lettered_choices():
    rows = [{"question": "Which floats?", "choices": THINGS, "answer": 1}]

    def app(inputs):
        return "B" if inputs["question"] == inputs["input"] == FLOATS else "A"

    assert evaluate(app, rows, [MultipleChoiceEvaluator()]).summary()["multiple_choice"].mean == 1
    assert fields(load_dataset(rows, choices=False)[0]) == ("Which floats?", None, 1, None)
    assert load_dataset([{**rows[0], "question": FLOATS}])[0].input == FLOATS


@pytest.mark.parametrize(
    ("rows", "option"),
    [
        ([{"question": "q", "choices": [1, 2, 3], "answer": 1}], "choices=False"),
        ([{"question": "q", "choices": THINGS, "answer": n} for n in (0, 3)], "choices=False"),
        ([{"question": "q", "choices": THINGS, "answer": "Wood"}], "choices=False"),
        ([{"inputs": "q", "outputs": "a"}], "prediction='outputs' or reference='outputs'"),
        ([{"question": "q", "__expected": "icontains:quito"}], "reference=False"),
        ([{"question": "q", "__expected": "is-json"}], "reference=False"),
        ([{"input_q": "q", "output_a": "a", "output_b": "b"}], "reference="),
    ],
)
def test_an_ambiguous_role_names_the_option(rows, option):
    with pytest.raises(InputError, match=option):
        load_dataset(rows)


def test_our_own_csv_loads_as_it_was():
    rows = [
        {"input": "=1", "output": "'-5", "expected": "-5"},
        {"input": "'tis", "output": "+", "expected": ["a", "b"]},
    ]
    evaluate(None, rows, [MultipleChoiceEvaluator()]).to_csv("a.csv")
    assert [e[:5] for e in load_dataset("a.csv")] == [e[:5] for e in load_dataset(rows)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.yaml"])
def test_one_row_with_a_list_inside_is_one_row(name, tmp_path):
    row = {"question": "Refund me", "steps": [{"input": "order 7"}, {"input": "order 8"}]}
    (tmp_path / name).write_text(json.dumps(row))
    assert [example.input for example in load_dataset(name)] == ["Refund me"]


def test_an_answer_that_is_no_index_leaves_the_others_lettered():
    rows = [{"question": "Which floats?", "choices": THINGS, "answer": a} for a in (1, "n/a", -1)]
    assert [example.reference for example in load_dataset(rows)] == ["B", "n/a", None]


def test_a_langsmith_experiment_without_references_keeps_its_predictions():
    run = {"error": None, "execution_time": 0.1, "example_id": "example", "id": "run"}
    [row] = load_dataset([{"inputs.question": "q", "outputs.answer": "a", **run}])
    assert (row.id, *fields(row)) == ("example", "q", "a", None, None)


@pytest.mark.parametrize(
    ("columns", "reference"),
    [
        ({"__expected1": "equals: r", "__expected2": "is-json"}, "__expected1"),
        ({"__expected": "{{answer}}", "answer": "r"}, "answer"),
    ],
)
def test_promptfoos_templates_and_several_assertions_need_the_reference_named(columns, reference):
    rows = [{"question": "q", **columns}]
    with pytest.raises(InputError, match="reference="):
        load_dataset(rows)
    assert fields(load_dataset(rows, reference=reference)[0]) == ("q", None, "r", None)


@pytest.mark.parametrize(
    ("more", "named", "roles"),
    [
        ({}, {}, (None, "Lima")),
        ({}, {"input": "instruction"}, (None, "Lima")),
        ({"input": ""}, {"input": "instruction"}, (None, "Lima")),
        ({}, {"prediction": "output"}, ("Lima", None)),
        ({"generator": "model"}, {}, ("Lima", None)),
        ({"expected": "Quito"}, {}, ("Lima", "Quito")),
        ({"question": "q"}, {"input": "question"}, ("Lima", None)),
    ],
)
def test_an_instructions_output_is_the_reference(more, named, roles):
    [example] = load_dataset([{"instruction": "Peru?", "output": "Lima", **more}], **named)
    assert (example.prediction, example.reference) == roles
