"""The replies of OpenAI-compatible servers, where they differ from OpenAI's."""

import json

import pytest

from langchain_customeval import RelevanceEvaluator, evaluate
from tests.providers import PROVIDERS, VERDICT, chat_reply, in_turn, responses_reply

ROW = {"input": "q", "prediction": "a"}
ROWS = [{"input": "q", "prediction": str(n)} for n in range(20)]
PROSE = "Excellent.\nScore: 10"


def judge_of(server, name="openai", **settings):
    return RelevanceEvaluator(PROVIDERS[name].build(server.url, **settings))


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


def chunk(text, finish=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    return {"id": "1", "model": "gpt-4o", "choices": [choice]}


@pytest.mark.parametrize(
    "finish", ["abort", "model_length", "insufficient_system_resource", "error", "other"]
)
def test_an_unknown_ending_is_a_cut_off_that_does_not_blame_the_token_limit(endpoint, finish):
    error = judge_of(endpoint(in_turn(chat_reply(PROSE, finish)))).invoke(ROW)["error"]
    assert error["kind"] == "cut_off"
    assert repr(finish) in error["message"]
    assert "token limit" not in error["message"]


@pytest.mark.parametrize("finish", ["stop", "STOP", "eos", "eos_token", "end_turn", "", None])
def test_a_normal_ending_in_any_servers_words_is_scored(endpoint, finish):
    assert judge_of(endpoint(in_turn(chat_reply(PROSE, finish)))).invoke(ROW)["score"] == 0.1


@pytest.mark.parametrize("name", PROVIDERS)
def test_each_providers_normal_ending_is_scored(endpoint, name):
    server = endpoint(in_turn(PROVIDERS[name].reply(PROSE)))
    assert judge_of(server, name).invoke(ROW)["score"] == 0.1


def test_a_whole_response_without_a_status_is_scored(endpoint):
    server = endpoint(in_turn(responses_reply(PROSE) | {"status": None}))
    assert judge_of(server, "responses").invoke(ROW)["score"] == 0.1


def test_a_closed_verdict_stands_whatever_the_ending(endpoint):
    assert judge_of(endpoint(in_turn(chat_reply(VERDICT, "abort")))).invoke(ROW)["score"] == 0.7


def test_a_stream_without_a_finish_reason_is_cut_off_unless_the_user_says_otherwise(endpoint):
    server = endpoint(in_turn(events(chunk(PROSE))))
    error = judge_of(server, streaming=True).invoke(ROW)["error"]
    assert error["kind"] == "cut_off"
    assert "require_finish_signal=False" in error["message"]
    trusting = judge_of(server, streaming=True, require_finish_signal=False)
    assert trusting.invoke(ROW)["score"] == 0.1


def test_a_stream_that_repeats_its_finish_reason_is_scored(endpoint):
    server = endpoint(in_turn(events(chunk(PROSE, "stop"), chunk("", "stop"))))
    assert judge_of(server, streaming=True).invoke(ROW)["score"] == 0.1


def test_a_budget_does_not_raise_its_limit_for_an_aborted_reply(endpoint):
    server = endpoint(in_turn(chat_reply(PROSE, "abort") | {"usage": None}))
    evaluate(None, [ROW], [judge_of(server)], max_cost=5)
    assert len(server.requests) == 1


GRADE = {"title": "grade", "type": "object", "properties": {"score": {"type": "integer"}}}


def calling(text=None, **scores):
    """A reply that calls each of these tools with its score."""
    reply = chat_reply(text, "tool_calls")
    reply["choices"][0]["message"]["tool_calls"] = [
        {
            "id": name,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps({"score": score})},
        }
        for name, score in scores.items()
    ]
    return reply


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (calling(search=5), None),
        (calling(VERDICT, search=5), 0.7),
        (calling(verdict=40, search=5), 0.4),
    ],
)
def test_a_call_of_another_tool_is_no_verdict(endpoint, reply, score):
    assert judge_of(endpoint(in_turn(reply))).invoke(ROW)["score"] == score


def test_the_users_own_structured_output_is_the_verdict(endpoint):
    llm = PROVIDERS["openai"].build(endpoint(in_turn(calling(grade=40))).url)
    forced = llm.bind_tools([GRADE], tool_choice="grade")
    parsed = llm.with_structured_output(GRADE, method="function_calling", include_raw=True)
    assert RelevanceEvaluator(forced).invoke(ROW)["score"] == 0.4
    assert RelevanceEvaluator(parsed).invoke(ROW)["score"] == 0.4


@pytest.mark.parametrize("name", ["openai", "azure"])
@pytest.mark.parametrize("role", [{}, {"role": None}, {"role": "model"}])
def test_a_reply_is_read_and_counted_whatever_its_role(endpoint, name, role):
    reply = chat_reply()
    reply["choices"][0]["message"] = {"content": VERDICT, **role}
    result = judge_of(endpoint(in_turn(reply)), name).invoke(ROW)
    assert result["score"] == 0.7
    assert result["usage"]["cost"] == pytest.approx(0.0035)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("openai", chat_reply(choices=[])),
        ("openai", chat_reply(choices=None)),
        ("openai", chat_reply(choices=[{"text": "It is too long."}])),
        ("openai", b"<html>Please log in</html>"),
        ("responses", responses_reply() | {"output": 3}),
    ],
)
def test_an_answer_that_cannot_be_read_counts_against_max_cost(endpoint, name, body):
    server = endpoint(in_turn(body))
    judge = judge_of(server, name)
    experiment = evaluate(None, ROWS, [judge], max_cost=0.02)
    assert experiment.stopped.kind == "budget"
    assert experiment.usage.requests == len(server.requests)
    assert experiment.usage.unreported == len(server.requests)
    assert "answered in a form that cannot be read" in judge.invoke(ROW)["error"]["message"]


def test_an_error_inside_a_success_may_be_billed(endpoint):
    server = endpoint(in_turn({"error": "Unexpected endpoint"}))
    result = judge_of(server).invoke(ROW)
    assert "Unexpected endpoint" in result["error"]["message"]
    assert result["usage"]["unreported"] == 1


def streamed(request):
    """A server that only streams, and reports tokens if it is asked to."""
    assert request.body["stream"]
    chunks = [chunk(VERDICT), chunk("", "stop")]
    if request.body.get("stream_options") == {"include_usage": True}:
        chunks.append(chat_reply(choices=[]))
    return events(*chunks)


def test_a_streaming_judge_reports_its_cost(endpoint):
    result = judge_of(endpoint(streamed), streaming=True).invoke(ROW)
    assert result["score"] == 0.7
    assert result["usage"]["cost"] == pytest.approx(0.0035)


def test_a_server_that_rejects_stream_options_is_asked_without(endpoint):
    def answer(request):
        if "stream_options" in request.body:
            return 400, {"error": {"message": "Unknown field: stream_options"}}
        return streamed(request)

    server = endpoint(answer)
    judge = judge_of(server, streaming=True)
    assert [judge.invoke(ROW)["score"] for _ in range(2)] == [0.7, 0.7]
    assert ["stream_options" in sent.body for sent in server.requests] == [True, False, False]
    assert "response_format" in server.requests[-1].body


def test_an_error_in_place_of_a_stream_keeps_its_text(endpoint):
    server = endpoint(in_turn({"error": {"message": "Wrong key", "code": "invalid_api_key"}}))
    error = judge_of(server, streaming=True).invoke(ROW)["error"]
    assert error["kind"] == "authentication"
    assert "Wrong key" in error["message"]


def test_an_error_inside_a_stream_keeps_its_text(endpoint, waits):
    server = endpoint(in_turn(events(chunk(PROSE), {"error": {"message": "boom", "code": 502}})))
    assert "boom" in judge_of(server, streaming=True).invoke(ROW)["error"]["message"]


def test_a_server_that_does_not_stream_is_asked_for_whole_replies(endpoint):
    server = endpoint(in_turn(chat_reply()))
    judge = judge_of(server, streaming=True)
    assert [judge.invoke(ROW)["score"] for _ in range(2)] == [0.7, 0.7]
    assert [sent.body["stream"] for sent in server.requests] == [True, False, False]
