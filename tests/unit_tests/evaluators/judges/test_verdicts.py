"""The replies in the two files beside this one are model-written and model-labelled."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_customeval import InputError, parse_label, parse_score

CASES = [
    json.loads(line)
    for path in sorted(Path(__file__).parent.glob("*.jsonl"))
    for line in path.read_text("utf-8").splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_reply_gives_its_verdict_or_none(case):
    assert parse_score(case["reply"], case["scale"]) == case["expect"]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Yes, it is right.", "yes"),
        ("No doubt it is right.", None),
        ('{"verdict": "No"}', "no"),
        ("It holds up.\nVerdict: yes", "yes"),
        ("Verdict: yes or no", None),
        ('It says "Verdict: yes".', None),
    ],
)
def test_only_a_clearly_stated_label_is_read(reply, label):
    assert parse_label(reply, ["no", "yes"]) == label


@pytest.mark.parametrize("scale", [(5, 5), (5, 1)])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(InputError):
        parse_score("3", scale)


@pytest.mark.parametrize("size", [99_000, 1_000_000])
@pytest.mark.parametrize(
    "unit",
    [
        "{",
        "[",
        "9",
        '{"a":',
        '"',
        "<think>",
        "[[",
        "Score: ",
        " ",
        "`",
        "1\n\n2\n",
        "<reasoning>",
        "'a ",
        '{"a": "b", ',
    ],
)
def test_a_huge_reply_ends_without_a_score(unit, size):
    assert parse_score(unit * (size // len(unit))) is None


@given(
    st.lists(
        st.sampled_from([*'{}[]":,\n<>/`-. ', "score", "Score: ", "7", "85", "think", "final "])
    ).map("".join)
)
def test_any_reply_gives_none_or_a_number_on_the_scale(reply):
    found = parse_score(reply, (0, 10))
    assert found is None or 0 <= found <= 10


@given(st.text(), st.integers(0, 100))
def test_nothing_in_the_reasoning_changes_a_structured_verdict(reasoning, score):
    assert parse_score(json.dumps({"reasoning": reasoning + " Score: 3", "score": score})) == score
