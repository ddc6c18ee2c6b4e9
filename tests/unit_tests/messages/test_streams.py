import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import tool

import langchain_customeval as ce
from tests.support import Scripted, calling, only_row, outcomes


def streaming(text):
    return GenericFakeChatModel(messages=iter([AIMessage(text)]))


def openai_chunk(**delta):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]}


def anthropic_events(block, *deltas):
    yield {"type": "message_start", "message": {"role": "assistant", "content": []}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield from ({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas)
    yield {"type": "message_stop"}


@tool
def look_up(country: str) -> str:
    """Finds a capital."""
    return "Found."


def agent_stream(mode):
    model = Scripted([calling(("look_up", {"country": "Peru"})), "In Lima"])
    return create_agent(model, [look_up]).stream({"messages": ["q"]}, stream_mode=mode)


async def async_text(_):
    for text in ("In ", "Lima"):
        yield text


@pytest.mark.parametrize(
    "app",
    [
        async_text,
        lambda _: streaming("In Lima").stream("q"),
        lambda _: iter(
            [openai_chunk(role="assistant", content="In "), openai_chunk(content="Lima")]
        ),
        lambda _: anthropic_events(
            {"type": "text", "text": ""},
            *({"type": "text_delta", "text": text} for text in ("In ", "Lima")),
        ),
        lambda inputs: RunnablePassthrough.assign(
            answer=(lambda _: "q") | streaming("In Lima")
        ).stream(inputs),
        lambda _: (streaming('{"answer": "In Lima"}') | JsonOutputParser()).stream("q"),
        lambda _: agent_stream("updates"),
        lambda _: agent_stream("values"),
        lambda _: agent_stream("messages"),
        lambda _: agent_stream(["messages", "updates"]),
        lambda _: list(agent_stream("updates")),
        lambda _: list(agent_stream("values")),
        lambda _: list(streaming("In Lima").stream("q")),
        lambda _: [openai_chunk(content="In "), openai_chunk(content="Lima")],
    ],
)
def test_a_stream_adds_up_to_its_answer(app):
    row = only_row(app, [ce.ExactMatchEvaluator()], {"input": "q", "reference": "In Lima"})
    assert outcomes(row) == {"exact_match": 1}


@pytest.mark.parametrize(
    "chunks",
    [
        [
            openai_chunk(tool_calls=[{"index": 0, "id": "1", "function": {"name": "drop"}}]),
            openai_chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"n": 1}'}}]),
        ],
        [openai_chunk(function_call={"name": "drop", "arguments": '{"n": 1}'})],
        list(
            anthropic_events(
                {"type": "tool_use", "id": "1", "name": "drop", "input": {}},
                *({"type": "input_json_delta", "partial_json": part} for part in ('{"n"', ": 1}")),
            )
        ),
    ],
)
def test_a_call_is_put_together_from_its_chunks(chunks):
    check = ce.ToolCallEvaluator([{"name": "drop", "args": {"n": 1}}])
    assert outcomes(only_row(lambda _: iter(chunks), [check])) == {"tool_calls": 1}


def test_a_stream_of_unknown_things_is_unscored():
    row = only_row(lambda _: iter(["text", object()]), [ce.BlocklistEvaluator(["damn"])])
    assert outcomes(row) == {"blocklist": "unknown_shape"}
