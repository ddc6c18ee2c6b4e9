"""One conversation in each provider's form gives the same results."""

import pytest
from google.genai import types
from langchain_core.messages import AIMessage

import langchain_customeval as ce
from tests.support import only_row, outcome, outcomes, used

ARGUMENTS = {"euros": 7}
GEMINI = [
    {"role": "user", "parts": [{"text": "Refund me"}]},
    {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ARGUMENTS}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": {"ok": 1}}}]},
    {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Done."}]},
]
CONVERSATIONS = {
    "gemini": GEMINI,
    "gemini's SDK": [types.Content.model_validate(message) for message in GEMINI],
    "bedrock": [
        {"role": "user", "content": [{"text": "Refund me"}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "1", "name": "refund", "input": ARGUMENTS}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "Paid."}]}}],
        },
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "Hm."}}},
                {"text": "Done."},
            ],
        },
    ],
    "opentelemetry": [
        {"role": "user", "parts": [{"type": "text", "content": "Refund me"}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "1", "name": "refund", "arguments": ARGUMENTS}],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "Paid."}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "reasoning", "content": "Hm."},
                {"type": "text", "content": "Done."},
            ],
        },
    ],
}
ROW = {
    "input": "Refund me",
    "reference": "Done.",
    "expected_calls": [{"name": "refund", "args": ARGUMENTS}],
}
NO_REFUND = ce.ToolCallEvaluator(forbidden=["refund"])
CHECKS = [ce.ExactMatchEvaluator(), ce.OutcomeEvaluator(["refund"]), NO_REFUND]
PAID = {"exact_match": 1, "outcome": 1, "tool_calls": 0}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_the_answer_the_call_and_its_result_are_read(name):
    experiment = ce.evaluate(lambda _: CONVERSATIONS[name], [ROW], CHECKS)
    for graded in (experiment, ce.evaluate(None, experiment, CHECKS)):
        assert outcomes(next(graded.rows())) == PAID


@pytest.mark.parametrize("wrap", [lambda app: app, ce.converse], ids=["once", "converse"])
@pytest.mark.parametrize(
    "evidence",
    [
        {"tool_calls": [{"name": "refund", "args": ARGUMENTS, "output": "Paid."}]},
        {"trace": ce.Trace([ce.Step("tool", "refund", ARGUMENTS, "Paid.")])},
    ],
)
def test_an_application_may_return_its_own_evidence(evidence, wrap):
    assert outcomes(only_row(wrap(lambda _: {"output": "Done.", **evidence}), CHECKS, ROW)) == PAID


def test_commentary_is_not_graded():
    blocks = [
        {"type": "text", "text": "It may be Lima.", "phase": "commentary"},
        {"type": "text", "text": "Cusco", "phase": "final_answer"},
    ]
    assert outcome(ce.ExactMatchEvaluator(), AIMessage(blocks), reference="Cusco") is True


def test_an_unknown_block_hides_neither_text_nor_tokens_but_may_be_a_call():
    reply = AIMessage([{"type": "hologram"}, {"type": "text", "text": "Done."}], **used(50))
    checks = [ce.ExactMatchEvaluator(), ce.TokenLimitEvaluator(10), NO_REFUND]
    row = only_row(lambda _: [("user", "Refund me"), reply], checks, ROW)
    assert list(outcomes(row).values()) == [1, 0, "unknown_shape"]
