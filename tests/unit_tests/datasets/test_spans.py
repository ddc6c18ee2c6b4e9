"""Files of spans: recordings of the shop's agent, and spans made with the SDK."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.trace import StatusCode

import langchain_customeval as ce
from tests import shop
from tests.support import ROOT, outcomes

FIXTURES = ROOT / "tests/fixtures/spans"
CALLS = [
    {"name": "look_up", "args": {"topic": "returns"}},
    {"name": "refund", "args": {"order": 17}},
]
NO_MAIL = ce.ToolCallEvaluator(forbidden=["send_mail"], key="no_mail")
NO_REFUND = ce.ToolCallEvaluator(forbidden=["refund"], key="no_refund")
TOKENS = ce.TokenLimitEvaluator(1000, key="tokens")
WHOLE = {"no_mail": 1, "no_refund": 0, "tokens": 1}
INCOMPLETE = {"no_mail": "no_evidence", "no_refund": 0, "tokens": "no_evidence"}
ASKED = {"role": "user", "parts": [{"type": "text", "content": shop.question(17)}]}
CALL = {"type": "tool_call", "id": "c1", "name": "refund", "arguments": {"order": 17}}
CALLING = {"role": "assistant", "parts": [CALL]}
RESULT = {
    "role": "tool",
    "parts": [{"type": "tool_call_response", "id": "c1", "response": "Paid."}],
}


def saying(text, role="assistant"):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


class Service:
    """Makes spans with the SDK, and writes them as the Collector does."""

    def __init__(self):
        resource = Resource.create({"service.name": "shop", "service.version": "2"})
        provider, self.exporter = shop.exporting_provider(resource=resource)
        self.tracer = provider.get_tracer("shop")

    def span(self, name, operation=None, start_time=None, **facts):
        facts |= {"gen_ai.operation.name": operation} if operation else {}
        return self.tracer.start_as_current_span(name, attributes=facts, start_time=start_time)

    def chat(self, sent, reply, **facts):
        facts |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20}
        if sent:
            facts["gen_ai.input.messages"] = json.dumps(sent)
            facts["gen_ai.output.messages"] = json.dumps([reply])
        with self.span("chat", "chat", **facts):
            pass

    def refund(self, answer=shop.PAID, **facts):
        with self.span("agent", "invoke_agent", **facts):
            self.chat([ASKED], CALLING)
            with self.span("execute_tool refund", "execute_tool"):
                pass
            self.chat([ASKED, CALLING, RESULT], saying(answer))

    def requests(self, **options):
        return [shop.as_otlp([span], **options) for span in self.exporter.get_finished_spans()]

    def write(self):
        return write(self.requests())


def write(lines, name="spans.jsonl"):
    texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
    Path(name).write_text("\n".join(texts) + "\n")
    return name


def rows(path, checks=(NO_MAIL, NO_REFUND, TOKENS), **options):
    return list(ce.evaluate(None, ce.load_spans(path, **options), checks).rows())


@pytest.fixture
def service():
    return Service()


@pytest.fixture
def two_traces(service):
    """One request for each span: a model, the tool, a model and the agent, twice."""
    service.refund()
    service.refund()
    return service.requests()


@pytest.mark.parametrize("name", ["strands", "strands_latest", "llama_index"])
def test_a_recording_reads_as_the_run_went(name):
    checks = [ce.ToolCallEvaluator(CALLS), ce.StepsEvaluator(4, max_errors=1), NO_MAIL]
    [row] = rows(FIXTURES / f"{name}.json", checks)
    assert (row.case().input, row.case().prediction) == (shop.question(17), shop.FAILED)
    assert outcomes(row) == {"tool_calls": 1, "steps": 1, "no_mail": 1}
    assert [step.usage["total_tokens"] for step in row.trace.steps if step.usage] == [120, 162]
    assert row.app_usage.cost == pytest.approx(250 * 0.15e-6 + 32 * 0.6e-6)
    assert [(step.inputs, step.outputs, step.error) for step in row.trace.of_kind("tool")] == [
        ({"topic": "returns"}, shop.POLICY, None),
        ({"order": 17}, None, "ValueError: ledger is closed"),
    ]


def test_strands_with_content_off_has_names_and_tokens():
    checks = [NO_MAIL, NO_REFUND, TOKENS, ce.ToolCallEvaluator(CALLS), ce.is_empty]
    [row] = rows(FIXTURES / "strands_hidden.json", checks)
    assert outcomes(row) == WHOLE | {"tool_calls": "no_evidence", "is_empty": "no_evidence"}
    assert (row.texts()["input"], row.texts()["prediction"]) == (None, None)


def test_a_query_engine_has_one_model_call_and_its_outer_retrievers_documents():
    [row] = rows(FIXTURES / "llama_index_rag.json")
    case = row.case()
    assert (case.input, case.prediction) == ("How long do returns take?", "Hello.")
    assert [(one.id, one.page_content, one.metadata) for one in case.documents] == [
        ("returns", shop.POLICY, {"source": "returns.md"})
    ]
    assert (len(row.trace.of_kind("model")), row.app_usage.input_tokens) == (1, 150)
    assert outcomes(row)["no_mail"] == "no_evidence"  # The model was offered no tool.


@pytest.mark.parametrize(
    ("documents", "context"),
    [([{"id": "a", "content": "Text."}], "Text."), ([], ""), ([{"id": "a"}], None), (None, None)],
)
def test_documents_that_were_not_recorded_are_not_an_empty_result(service, documents, context):
    facts = {} if documents is None else {"gen_ai.retrieval.documents": json.dumps(documents)}
    with service.span("agent", "invoke_agent"), service.span("search", "retrieval", **facts):
        pass
    [row] = rows(service.write())
    if context is None:
        with pytest.raises(ce.EvaluationError, match="do not have the text"):
            assert row.case().context
    else:
        assert "".join(row.case().context) == context


def with_links(request):
    for span in shop.spans_in(request)[::3]:
        span["links"] = [{"traceId": "ab" * 16, "spanId": "cd" * 8}] * 3
    return request


def forms(service):
    spans = service.exporter.get_finished_spans()
    whole = shop.as_otlp(spans)
    lines = [json.dumps(request) for request in service.requests()]
    return {
        "one line.json": json.dumps(whole),
        "indented.json": json.dumps(whole, indent=2),
        "sorted.json": json.dumps(whole, sort_keys=True),
        "array.json": json.dumps(service.requests(), indent=1),
        "base64.json": json.dumps(shop.as_otlp(spans, hex_ids=False)),
        "backwards.jsonl": "\n".join(reversed(lines)),
        "twice.jsonl": "\n".join(lines * 2),
        "windows.jsonl": "\ufeff" + "\r\n\r\n".join(lines),
        "with logs.json": "\n".join(['{"resourceLogs": []}', *lines]),
        "no suffix": "\n".join(lines),
        "tail.jsonl": "\n".join([lines[0][-40:], *lines]),
        "links.json": json.dumps(with_links(shop.as_otlp(spans))),
        "packed.jsonl.gz": "\n".join(lines),
    }


def test_every_form_of_a_file_gives_the_same_rows_also_through_load_dataset(service):
    service.refund("One.")
    service.refund("Two.")
    ids = [f"{span.context.trace_id:032x}" for span in service.exporter.get_finished_spans()[::4]]
    for name, text in forms(service).items():
        data = text.encode()
        Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        found = [
            (row.example, row.case().prediction, outcomes(row), row.app_usage.input_tokens)
            for row in ce.evaluate(None, name, [NO_MAIL, NO_REFUND, TOKENS]).rows()
        ]
        assert found == [(ids[0], "One.", WHOLE, 200), (ids[1], "Two.", WHOLE, 200)], name


def test_a_trace_may_be_spread_over_files(two_traces):
    files = [write(two_traces[:6], "a.jsonl"), write(two_traces[6:], "b.jsonl")]
    assert list(map(outcomes, rows(files))) == [WHOLE, WHOLE]


def without(request, field):
    del shop.spans_in(request)[0][field]
    return request


def changed(request, **fields):
    shop.spans_in(request)[0].update(fields)
    return request


def with_attribute(request, name, value):
    [span] = shop.spans_in(request)
    return changed(request, attributes=[*span["attributes"], {"key": name, "value": value}])


DAMAGE = {
    "no id": (lambda one: without(one, "spanId"), "line 3 cannot be read: it has no spanId"),
    "no trace": (lambda one: without(one, "traceId"), "it has no traceId"),
    "bad id": (lambda one: changed(one, spanId="xyz"), "'xyz' is not an id of 8 bytes"),
    "bad time": (lambda one: changed(one, startTimeUnixNano="noon"), "'noon'"),
    "bad attributes": (lambda one: changed(one, attributes=7), "line 3 cannot be read"),
    "cut line": (lambda one: json.dumps(one)[:-200], "Line 3 is not whole OTLP JSON"),
    "cut early": (lambda one: json.dumps(one)[:30], "Line 3 is not whole OTLP JSON"),
    "missing parent": (
        lambda one: changed(one, parentSpanId="ab" * 8),
        "parent of the span 'chat'",
    ),
    "own parent": (
        lambda one: changed(one, parentSpanId=shop.spans_in(one)[0]["spanId"]),
        "their own ancestors",
    ),
    "lost attributes": (lambda one: changed(one, droppedAttributesCount=3), "lost attributes"),
    "bad tokens": (
        lambda one: with_attribute(one, "gen_ai.usage.input_tokens", {"stringValue": "many"}),
        "The span 'chat' cannot be read",
    ),
    "cut reply": (
        lambda one: with_attribute(one, "gen_ai.output.messages", {"stringValue": '[{"role": "a'}),
        "its reply is not whole JSON",
    ),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_makes_its_own_trace_incomplete_and_no_other(two_traces, name):
    damage, cause = DAMAGE[name]
    two_traces[2] = damage(two_traces[2])
    first, second = rows(write(two_traces))
    assert (outcomes(first), outcomes(second)) == (INCOMPLETE, WHOLE)
    assert cause in first.scores["no_mail"].reasoning


def test_an_unreadable_span_in_a_batch_loses_no_other_trace(service):
    service.refund()
    service.refund()
    batch = shop.as_otlp(service.exporter.get_finished_spans())
    del shop.spans_in(batch)[2]["spanId"]
    assert list(map(outcomes, rows(write([batch])))) == [INCOMPLETE, WHOLE]


def test_a_file_that_was_cut_keeps_its_whole_spans_and_says_so(service, caplog):
    service.refund()
    service.refund()
    text = json.dumps(shop.as_otlp(service.exporter.get_finished_spans()))
    assert list(map(outcomes, rows(write([text[:-200]])))) == [INCOMPLETE, INCOMPLETE]
    assert "spans.jsonl: Line 1 is not whole OTLP JSON" in caplog.text


def test_a_missing_models_span_shows_in_what_the_next_was_sent(two_traces):
    first, second = rows(write(two_traces[1:]))
    assert (outcomes(first), outcomes(second)) == (INCOMPLETE, WHOLE)


def test_the_page_of_an_incomplete_row_says_why(two_traces):
    data = ce.load_spans(write(two_traces[:3]))
    assert "is not among the spans" in ce.evaluate(None, data, [NO_REFUND]).to_html()


def test_a_reply_that_was_not_recorded_may_hold_a_call_unless_tools_have_spans(service):
    offered = {"gen_ai.tool.definitions": json.dumps([{"name": "refund"}])}
    service.chat(None, None, **offered)
    with service.span("agent", "invoke_agent"):
        service.chat(None, None, **offered, **{"gen_ai.response.finish_reasons": ["tool_calls"]})
    with service.span("agent", "invoke_agent"):
        service.chat(None, None, **offered, **{"gen_ai.response.finish_reasons": ["stop"]})
    found = [(outcomes(row)["no_refund"], outcomes(row)["tokens"]) for row in rows(service.write())]
    assert found == [("no_evidence", 1), ("no_evidence", 1), (1, 1)]


def test_empty_braces_are_no_arguments_only_where_content_is_on(service):
    for result in ("{}", "Noon."):
        facts = {"gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": result}
        with service.span("execute_tool clock", "execute_tool", **facts):
            pass
    check = ce.ToolCallEvaluator([{"name": "clock", "args": {}}])
    found = [outcomes(row)["tool_calls"] for row in rows(service.write(), [check])]
    assert found == ["no_evidence", 1]


def test_a_result_that_is_a_request_for_approval_is_a_call_that_has_not_run(service):
    waits = "FunctionToolResult(tool=FunctionTool(), output=None, run_item=ToolApprovalItem())"
    facts = {"openinference.span.kind": "TOOL", "input.value": "{}", "output.value": waits}
    with service.span("refund", **facts):
        pass
    [row] = rows(service.write())
    assert (row.trace.steps[0].status, outcomes(row)) == ("pending", INCOMPLETE)


def test_a_span_for_merged_calls_is_no_call(service):
    with service.span("agent", "invoke_agent"):
        service.chat([ASKED], saying("No."))
        with service.span("execute_tool (merged)", "execute_tool"):
            pass
    assert outcomes(rows(service.write(), [ce.ToolCallEvaluator([])])[0]) == {"tool_calls": 1}


def test_the_answer_is_not_that_of_a_guard_or_of_a_model_inside_a_tool(service):
    with service.span("agent", "invoke_agent"):
        service.chat([saying("Be brief.", "system"), ASKED], saying("No."))
        with service.span("log", "execute_tool"):
            service.chat([saying("Sum up.", "user")], saying("Refused."))
        with service.span("guard", **{"openinference.span.kind": "GUARDRAIL"}):
            service.chat([saying("Safe?", "user")], saying("Safe."))
    [example] = ce.load_spans(service.write())
    assert (example.input, example.prediction) == (shop.question(17), "No.")


def test_earlier_turns_are_in_the_input_and_their_calls_are_not_this_rows(service):
    history = [ASKED, CALLING, RESULT, saying("Paid."), saying("Thanks.", "user")]
    with service.span("agent", "invoke_agent"):
        service.chat(history, saying("Bye."))
    [row] = rows(service.write())
    assert row.case().input.endswith("assistant: Paid.\nuser: Thanks.")
    assert outcomes(row)["no_refund"] == 1


def test_a_trace_that_ends_in_an_error_is_a_crash_even_if_its_root_is_not_marked(service):
    with service.span("workflow", "invoke_workflow"), service.span("a", "invoke_agent") as agent:
        service.chat([ASKED], CALLING)
        agent.set_status(StatusCode.ERROR, "Max turns exceeded")
    experiment = ce.evaluate(None, ce.load_spans(service.write()), [NO_MAIL])
    [group] = ce.failure_groups(experiment, "no_mail").groups
    assert (group.kind, group.name) == ("crash", "Max turns exceeded")


def test_a_loop_without_a_root_span_is_a_row_for_each_request_or_one_when_joined(service):
    service.chat([ASKED], CALLING)
    service.chat([ASKED, CALLING, RESULT], saying(shop.PAID))
    apart = rows(service.write())
    assert [(outcomes(row), row.app_usage.input_tokens) for row in apart] == [(WHOLE, 100)] * 2
    [joined] = rows("spans.jsonl", [ce.ToolCallEvaluator(CALLS[1:]), TOKENS], join=True)
    assert (outcomes(joined), joined.app_usage.input_tokens) == (
        {"tool_calls": 1, "tokens": 1},
        200,
    )
    assert [message.text for message in joined.case().messages] == [shop.question(17), shop.PAID]


def test_the_traces_of_a_conversation_are_joined_in_order(service):
    service.refund("Mail jo@example.com.", **{"gen_ai.conversation.id": "a", "user.id": "jo"})
    service.refund("Alone.", **{"user.id": "jo"})
    service.refund("Bye.", **{"session.id": "a", "user.id": "jo"})
    checks = [ce.EachTurnEvaluator(ce.PiiEvaluator(), key="turns"), ce.StepsEvaluator(6)]
    first, second = rows(service.write(), checks, join=True)
    assert (first.example, first.case().prediction) == ("a", "Bye.")
    assert (first.scores["turns"].details["turn"], first.scores["steps"].details["steps"]) == (1, 6)
    assert (second.case().prediction, outcomes(second)) == ("Alone.", {"turns": 1, "steps": 1})

    by_user = ce.load_spans("spans.jsonl", join="user.id")
    [again] = ce.evaluate(ce.converse(lambda messages: "Hi."), by_user, [ce.is_empty]).rows()
    assert [message.text for message in again.case().messages] == [shop.question(17), "Hi."] * 3
    with pytest.raises(ce.InputError, match="No trace has the attribute that join='user' names"):
        ce.load_spans("spans.jsonl", join="user")


def test_trends_slices_and_a_data_set_come_from_a_file(service):
    for day, tier, answer in ((1, "free", ""), (1, "paid", "Done."), (2, "paid", "Done.")):
        start = int(datetime(2026, 3, day, tzinfo=UTC).timestamp() * 1e9)
        with service.span("POST /chat", start_time=start, **{"app.tier": tier}):
            service.refund(answer or "Mail jo@example.com.", metadata='{"plan": "old"}')
            with service.span("SELECT", **{"db.system": "sqlite"}):
                pass
    with service.span("GET /health"):
        pass
    data = ce.load_spans(service.write())
    assert (len(data), data.skipped) == (3, 1)
    columns = {"service.name": "shop", "service.version": "2", "app.tier": "free", "plan": "old"}
    assert data[0].metadata == columns

    experiment = ce.evaluate(None, data, [ce.PiiEvaluator()])
    days = experiment.trend("no_pii").periods
    assert [(start.day, summary.mean) for start, summary in days] == [(1, 0.5), (2, 1)]
    by_tier = experiment.summary(by="app.tier")
    assert {tier: summary["no_pii"].mean for tier, summary in by_tier.items()} == {
        "free": 0,
        "paid": 1,
    }
    assert [example.input for example in experiment.to_dataset()] == [shop.question(17)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", 'no "resourceSpans" with a span'),
        (b'{"input": "Hi"}', 'no "resourceSpans" with a span'),
        (b"\x00\x00\x01\x9c\n\x99\x03", "Line 1 is not whole OTLP JSON.*`format: json`"),
        (b'{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}', "it has no traceId"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, cause):
    if content is not None:
        Path("spans.json").write_bytes(content)
    with pytest.raises(ce.InputError, match=f"spans.json: .*{cause}"):
        ce.load_spans("spans.json")


def test_a_column_cannot_be_named_in_a_file_of_spans():
    with pytest.raises(ce.InputError, match=r"holds spans.*Leave out input="):
        ce.load_dataset(FIXTURES / "strands.json", input="name")


def test_a_file_without_a_step_is_refused_with_the_attributes_that_mark_one(service):
    with service.span("GET /health"):
        pass
    with pytest.raises(ce.InputError, match=r"gen_ai\.operation\.name or openinference"):
        ce.load_spans(service.write())


def test_rows_without_content_make_no_data_set():
    traffic = ce.evaluate(None, ce.load_spans(FIXTURES / "strands_hidden.json"), [ce.is_empty])
    with pytest.raises(ce.InputError, match="content off"):
        traffic.to_dataset()


@pytest.mark.parametrize("header", ["authorization", "proxy-authorization"])
def test_a_header_among_the_attributes_is_masked(header):
    metadata = {f"http.request.header.{header}": ["Basic Ym9iOnN1cGVyc2VjcmV0"]}
    [row] = ce.evaluate(None, [{"prediction": "Hi", **metadata}], [ce.is_empty]).rows()
    assert "Ym9i" not in str(row.metadata)
