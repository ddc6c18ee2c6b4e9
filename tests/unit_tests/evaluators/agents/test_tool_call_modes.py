import json

import pytest
from langchain_core.messages import AIMessage

import langchain_customeval as ce

CALLS = [
    {"name": "f", "args": {"x": 1, "y": 2}, "id": "1"},
    {"name": "f", "args": {"x": 2}, "id": "2"},
    {"name": "g", "args": {}, "id": "3"},
]


OPENAI = {
    "role": "assistant",
    "content": None,
    "tool_calls": [
        {"function": {"name": c["name"], "arguments": json.dumps(c["args"])}} for c in CALLS
    ],
}


@pytest.mark.parametrize("output", [AIMessage("", tool_calls=CALLS), OPENAI, CALLS])
@pytest.mark.parametrize(
    ("expected", "options", "passes"),
    [
        (CALLS, {}, True),
        (json.dumps(CALLS), {}, True),
        (CALLS[::-1], {"mode": "any_order"}, True),
        (["f", CALLS[0], "g"], {"mode": "any_order"}, True),
        (["f", "g"], {"mode": "any_order"}, False),
        (["g"], {"mode": "superset"}, True),
        (["g", "g"], {"mode": "superset"}, False),
        (["f", "f", "g", "h"], {"mode": "subset"}, True),
        (["f", "g", "h"], {"mode": "subset"}, False),
        ([{"name": "f", "args": {"y": 2}}], {"mode": "superset"}, False),
        ([{"name": "f", "args": {"y": 2}}], {"mode": "superset", "arguments": "partial"}, True),
        ([], {}, False),
    ],
)
def test_calls_match_by_mode_and_arguments(output, expected, options, passes):
    assert (
        ce.ToolCallEvaluator(**options).evaluate_strings(prediction=output, reference=expected)[
            "score"
        ]
        is passes
    )
