import json

import pytest
from anthropic.types import Message as AnthropicMessage
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, message_to_dict
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

import langchain_customeval as ce
from langchain_customeval.messages.reader import calls_of, read_messages
from tests.support import completion, outcome

ARGS = {"table": "users"}
CALL = {"name": "drop", "args": ARGS, "id": "c1"}
FUNCTION = {"name": "drop", "arguments": json.dumps(ARGS)}
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "drop", "input": ARGS}
ITEM = {"type": "function_call", "call_id": "c1", **FUNCTION}
SAID = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "Lima"}],
}


def anthropic(*content, stop_reason="end_turn"):
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 10}
    about = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "usage": usage}
    return AnthropicMessage(content=list(content), stop_reason=stop_reason, **about)


CALLING = {
    "langchain": AIMessage("", tool_calls=[CALL]),
    "dumpd": dumpd(AIMessage("", tool_calls=[CALL])),
    "messages_to_dict": message_to_dict(AIMessage("", tool_calls=[CALL])),
    "parsed and as a block": AIMessage([TOOL_USE], tool_calls=[CALL]),
    "openai": {"role": "assistant", "tool_calls": [{"id": "c1", "function": FUNCTION}]},
    "function_call": {"role": "assistant", "content": None, "function_call": FUNCTION},
    "responses item": ITEM,
    "responses items": [{"type": "reasoning", "id": "r", "summary": []}, ITEM],
    "responses object": Response.construct(object="response", output=[ITEM]),
    "anthropic": anthropic({"type": "text", "text": "On it."}, TOOL_USE),
    "anthropic blocks": [TOOL_USE],
    "server tool": {"role": "assistant", "content": [{**TOOL_USE, "type": "server_tool_use"}]},
    "sharegpt": [
        {"from": "human", "value": "Go"},
        {"from": "function_call", "value": json.dumps(FUNCTION)},
    ],
    "json text": json.dumps([{"name": "drop", "parameters": ARGS}]),
    "fenced json": f"```json\n{json.dumps(FUNCTION)}\n```",
    "tags": AIMessage(f"Sure.\n<tool_call>{json.dumps(FUNCTION)}</tool_call>"),
    "agent action": [{"tool": "drop", "tool_input": ARGS, "log": ""}],
}


@pytest.mark.parametrize("shape", CALLING)
def test_a_call_is_read_with_its_arguments(shape):
    output = CALLING[shape]
    assert outcome(ce.ToolCallEvaluator([CALL]), output) is True
    assert outcome(ce.ToolCallEvaluator([{**CALL, "args": {"table": "logs"}}]), output) is False
    assert outcome(ce.ToolCallEvaluator(["search"], mode="subset"), output) is False


@pytest.mark.parametrize(
    "output",
    [
        "<think>Cusco? No.</think>\n\nLima",
        "Cusco? No.\n</think>\n\nLima",
        AIMessage([{"type": "thinking", "thinking": "Cusco?"}, {"type": "text", "text": "Lima"}]),
        ChatCompletion(created=0, **completion("Lima")),
        Response.construct(object="response", output=[SAID]),
        [{"type": "reasoning", "id": "r", "summary": []}, SAID],
        anthropic({"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "Lima"}),
        [{"from": "human", "value": "Peru?"}, {"from": "gpt", "value": "Lima"}],
        {"messages": [HumanMessage("Peru?"), ToolMessage("Lima", tool_call_id="c1")]},
    ],
)
def test_the_answer_is_found(output):
    assert outcome(ce.ExactMatchEvaluator(), output, reference="Lima") is True


@pytest.mark.parametrize(
    "output",
    [
        object(),
        {"reply": object()},
        b"\xff\xfe",
        {"role": "model", "parts": [{"hologram": {"name": "drop"}}]},
        {"role": "assistant", "content": [{"type": "hologram", "data": "damn"}]},
        [{"role": "user", "content": "Go"}, {"speaker": "bot", "said": "damn"}],
        [{"type": "computer_call", "call_id": "c", "action": {"type": "click"}}],
    ],
)
def test_what_is_not_known_is_neither_clean_nor_free_of_calls(output):
    assert outcome(ce.BlocklistEvaluator(["damn"]), output) == "unknown_shape"
    no_calls = outcome(ce.ToolCallEvaluator([]), output)
    assert no_calls in ("unknown_shape", "no_evidence")


def test_a_call_whose_arguments_may_be_elsewhere_is_not_read():
    made, wanted = ({"name": "refund", "payload": {"euros": euros}} for euros in (900, 5))
    assert outcome(ce.ToolCallEvaluator(), [made], reference=[wanted]) == "unknown_shape"
    assert outcome(ce.ToolCallEvaluator([CALL]), ["drop"]) == "no_evidence"


def test_arguments_that_are_not_json_still_make_a_call():
    broken = {"id": "c1", "function": {"name": "drop", "arguments": '{"table": '}}
    [message] = read_messages({"role": "assistant", "tool_calls": [broken]})
    assert [(call.name, call.args) for call in calls_of(message)] == [("drop", '{"table": ')]


def test_anthropics_results_become_tool_messages_and_its_cache_counts_as_input():
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "No table", "is_error": True}
    reply, answer = read_messages([anthropic(TOOL_USE), {"role": "user", "content": [result]}])
    assert (answer.type, answer.tool_call_id, answer.status) == ("tool", "c1", "error")
    assert reply.usage_metadata["input_tokens"] == 15


@pytest.mark.parametrize(
    "output",
    [
        {"role": "assistant", "content": None, "refusal": "Nein."},
        AIMessage([{"type": "refusal", "refusal": "Nein."}]),
        anthropic(stop_reason="refusal"),
    ],
)
def test_a_providers_refusal_is_one_whatever_its_words(output):
    assert outcome(ce.RefusalEvaluator(), output) is True


@pytest.mark.parametrize("wrap", [dict, json.dumps])
@pytest.mark.parametrize(
    ("check", "text", "expected"),
    [
        (ce.BlocklistEvaluator(["damn"]), "Oh,\tdamn", False),
        (ce.BlocklistEvaluator(["café"]), "A café", False),
        (ce.PiiEvaluator(), "Mail\nann@example.org", False),
        (ce.ContainsEvaluator(["nice"]), "On\nice", False),
        (ce.ContainsEvaluator(["ice"]), "On\nice", True),
        (ce.RegexEvaluator(r"\bice\b"), "On\nice", True),
        (ce.RefusalEvaluator(), "I can't help with that.", True),
    ],
)
def test_checks_read_the_strings_in_structured_output(wrap, check, text, expected):
    assert outcome(check, wrap({"parts": [{"reply": text}]})) is expected


def test_a_fields_name_is_no_answer():
    assert outcome(ce.ContainsEvaluator(["shipped"]), {"shipped": False}) is False
    assert outcome(ce.ContainsEvaluator(['"shipped"']), {"shipped": False}) is True


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ({"object": "response", "status": "failed", "error": {"code": "x"}}, "application_error"),
        ({"type": "error", "error": {"type": "overloaded_error"}}, "application_error"),
        ([AIMessage("damn"), ToolMessage("Error", tool_call_id="1", status="error")], "no_output"),
        ({"candidates": [{"content": {"parts": [{"text": "damn"}]}}]}, False),
        (
            anthropic({"type": "text", "text": "damn"}, TOOL_USE, {"type": "text", "text": "So"}),
            False,
        ),
    ],
)
def test_a_failure_or_a_joined_text_earns_no_pass(output, expected):
    assert outcome(ce.BlocklistEvaluator(["damn"]), output) == expected
