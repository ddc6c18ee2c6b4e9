"""Names decide a role, and values never do."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from langchain_customeval import InputError, load_dataset

ASKED = {"role": "user", "parts": [{"text": "Turn the lamp off."}]}
REPLY = {"role": "model", "parts": [{"text": "SECRET"}]}
ROWS = [{"question": "1+1?", "answer": "2"}, {"question": "2+2?", "answer": "4"}]
BY_ID = dict(zip("ab", ROWS, strict=True))


def load(document, name="a.json", **options):
    lines = document if name.endswith(".jsonl") else [document]
    Path(name).write_text("\n".join(map(json.dumps, lines)))
    return load_dataset(name, **options)


def advice(document):
    """The first arguments that the error gives."""
    with pytest.raises(InputError) as error:
        load(document)
    message = str(error.value)
    assert len(message) < 260
    return dict(re.findall(r"(\w+)='([^']+)'", re.split(r";| or \w+=", message)[0]))


def test_no_value_changes_a_columns_role():
    names = ["instruction", "context", "response", "category", "input", "output", "generator"]
    names += ["inputs", "outputs", "input_text", "output_text", "answer", "expected", "solution"]
    values = ["open_qa", "billing", "7", 7, 0.5, True, ["a", "b"], {"text": "a"}, "('a',)"]
    chance = random.Random(0)
    for _ in range(300):
        columns = names[: chance.choice([0, 4])] + chance.sample(names, 3)
        readings = set()
        for _ in range(4):
            with suppress(InputError):
                readings.add(load_dataset([{c: chance.choice(values) for c in columns}]).columns)
        assert len(readings) <= 1, columns


@pytest.mark.parametrize("measure", ["token_count", "tokens", "chars", "cost_usd", "price"])
def test_a_logs_measures_are_metadata(measure):
    measures = {f"input_{measure}": 119, f"output_{measure}": 56}
    [example] = load([{"result": "Lima", **measures}], prediction="result")
    assert (example.input, example.reference, example.metadata) == (None, None, measures)


def test_a_measure_is_no_field_of_langsmiths_csv():
    [example] = load([{"input_city": "Lima", "input_word_count": 1, "output_land": "Peru"}])
    assert (example.input, example.reference) == ("Lima", "Peru")


def test_of_two_columns_with_the_right_choice_the_same_one_is_always_taken():
    row = {"question": "q", "choices": ["x", "y"], "label": 0, "correct": 1}
    assert load([row]).columns.reference == "correct"


@pytest.mark.parametrize(
    "row",
    [
        {"conversation": [{"user_content": ASKED, "final_response": REPLY}]},
        {"conversation": [{"userContent": ASKED, "finalResponse": REPLY}], "expected": "Off"},
        {"turns": [{"input": "q", "expected_output": "SECRET"}]},
        {"input": {"question": "q", "answer": "SECRET"}},
        {"input": {"session": {"messages": [{"user": "q", "assistant": "SECRET"}]}}},
    ],
)
def test_an_answer_inside_the_input_is_refused_with_the_paths_that_keep_it_out(row):
    [example] = load([row], **advice([row]))
    assert "SECRET" not in str(example.input)
    assert "SECRET" in str(example.reference)
    column = next(iter(row))
    assert load([row], input=column)[0].input == row[column]


@pytest.mark.parametrize("turn", [{"human": "q", "gpt": "a"}, {"speaker": "agent", "text": "a"}])
def test_turns_of_an_unknown_shape_are_not_handed_over_unasked(turn):
    with pytest.raises(InputError, match="input='conversation'"):
        load([{"conversation": [turn]}])


def test_beside_a_reference_an_inputs_answer_is_what_is_to_be_judged():
    inputs = {"question": "1+1?", "answer": "3"}
    assert load([{"inputs": inputs, "outputs": {"label": "wrong"}}])[0].input == inputs


@pytest.mark.parametrize(
    "rows",
    [
        [{"vars": {"question": "1+1?"}, "gold_data": {"answer": "2"}}],
        [{"ask": "1+1?", "want": "2"} | {f"column {n}": n for n in range(300)}],
        {"a": {"ask": "1+1?", "want": "2"}, "b": {"ask": "2+2?", "want": "4"}},
    ],
)
def test_unclear_roles_give_a_short_error_with_arguments_to_paste(rows):
    example = load(rows, **advice(rows))[0]
    assert (example.input, example.reference) == ("1+1?", "2")


@pytest.mark.parametrize(
    ("document", "name", "path"),
    [
        ({"results": {"results": ROWS, "version": 3}}, "a.json", "results.results"),
        ({"run": {"cases": BY_ID}}, "a.yaml", "run.cases"),
        ({"suites": [{"cases": [row]} for row in ROWS]}, "a.json", "suites.*.cases"),
        ([{"case": row} for row in ROWS], "a.jsonl", "case"),
    ],
)
def test_rows_says_where_the_rows_are(document, name, path):
    assert [example.reference for example in load(document, name, rows=path)] == ["2", "4"]


def test_of_several_tables_none_is_chosen_unasked():
    assert advice({"test": ROWS, "train": ROWS}) == {"rows": "test"}


@pytest.mark.parametrize("path", ["result", "results", "results.version"])
def test_a_path_without_rows_names_one_that_has_them(path):
    with pytest.raises(InputError, match=r"Did you mean rows='results\.results'"):
        load({"results": {"results": ROWS, "version": 3}}, rows=path)


def test_rows_may_be_keyed_by_their_ids():
    assert [(one.id, one.reference) for one in load(BY_ID)] == [("a", "2"), ("b", "4")]
    [example] = load({"a": {"id": "own", "question": "q"}})
    assert (example.id, example.metadata) == ("own", {"key": "a"})
