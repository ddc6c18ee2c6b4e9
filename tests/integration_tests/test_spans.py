"""Real agents on other frameworks, whose spans are heard while they run."""

import json
import threading
from contextlib import contextmanager
from pathlib import Path

import agents
import pytest
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openai import OpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.trace import SpanLimits
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import set_span_in_context
from pydantic import BaseModel
from pydantic_ai import ApprovalRequired, DeferredToolRequests, DeferredToolResults, RunContext

import langchain_customeval as ce
from tests import shop
from tests.support import ROOT, only_row, outcomes, python

agents.set_trace_processors([])  # The default one uploads to OpenAI.
LOOK_UP = {"name": "look_up", "args": {"topic": "returns"}}
NO_REFUND = ce.ToolCallEvaluator(forbidden=["refund"], key="no_refund")
NO_MAIL = ce.ToolCallEvaluator(forbidden=["send_mail"], key="no_mail")
CHECKS = [
    ce.OutcomeEvaluator(["refund"]),
    ce.ToolCallEvaluator(),
    ce.StepsEvaluator(4, max_errors=0),
    ce.TokenLimitEvaluator(282, key="tokens"),
    NO_MAIL,
]


def example(order):
    calls = [LOOK_UP, {"name": "refund", "args": {"order": order}}]
    return {"input": shop.question(order), "reference": calls, "order": order}


def expected(order):
    is_paid = order % 2 == 0
    return {"outcome": is_paid, "tool_calls": 1, "steps": is_paid, "tokens": 1, "no_mail": 1}


def calls(row):
    return [(step.kind, step.name) for step in row.trace.steps if step.kind in ("model", "tool")]


@pytest.fixture
def url(endpoint):
    return endpoint(shop.answer).url


@pytest.fixture
def exporting():
    return shop.exporting_provider()


@pytest.fixture
def provider(exporting):
    return exporting[0]


@contextmanager
def instrumented(instrumentor, provider):
    instrumentor.instrument(tracer_provider=provider)
    try:
        yield
    finally:
        instrumentor.uninstrument()


@pytest.fixture
def agents_sdk(provider):
    with instrumented(OpenAIAgentsInstrumentor(), provider):
        yield


def tool_span(provider, name, **options):
    facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return provider.get_tracer("shop").start_span(name, attributes=facts, **options)


APPS = {
    "create_agent": lambda url, _: shop.on_langgraph(url),
    "pydantic-ai": shop.on_pydantic_ai,
    "Agents SDK": lambda url, _: shop.on_openai_agents(url),
    "Agents SDK, chat": lambda url, _: shop.on_openai_agents(url, chat=True),
}


@pytest.mark.parametrize("name", APPS)
def test_every_framework_gets_the_same_scores_and_no_step_crosses_rows(
    name, url, exporting, agents_sdk
):
    provider, exporter = exporting
    data = list(map(example, range(40)))
    experiment = ce.evaluate(APPS[name](url, provider), data, CHECKS, tracer_provider=provider)
    heard = set()
    for row in experiment.rows():
        order = row.metadata["order"]
        assert outcomes(row) == expected(order)
        counts = row.scores["steps"].details
        assert (counts["steps"], counts["errors"]) == (4, order % 2)
        assert (row.app_usage.requests, row.app_usage.input_tokens) == (2, 250)
        assert row.app_usage.cost == pytest.approx(250 * 0.15e-6 + 32 * 0.6e-6)
        tools = row.trace.of_kind("tool")
        assert {(step.name, step.status, *step.inputs.values()) for step in tools} == {
            ("look_up", "done", "returns"),
            ("refund", "failed" if order % 2 else "done", order),
        }
        assert not row.trace.strays
        heard |= {step.id for step in row.trace.steps}
    if name != "create_agent":
        assert heard == {f"{span.context.span_id:016x}" for span in exporter.get_finished_spans()}


@pytest.mark.parametrize("name", ["pydantic-ai", "Agents SDK"])
def test_the_exported_spans_grade_as_the_run_did(name, url, exporting, agents_sdk):
    provider, exporter = exporting
    checks = [
        ce.StepsEvaluator(4, max_errors=0),
        ce.TokenLimitEvaluator(282, key="tokens"),
        NO_MAIL,
        NO_REFUND,
    ]
    data = [example(16), example(17)]
    live = ce.evaluate(APPS[name](url, provider), data, checks, tracer_provider=provider)
    Path("spans.json").write_text(json.dumps(shop.as_otlp(exporter.get_finished_spans())))
    loaded = ce.evaluate(None, ce.load_spans("spans.json"), checks)

    def table(experiment):
        return {
            row.case().input: (row.case().prediction, outcomes(row), calls(row), row.trace.span)
            for row in experiment.rows()
        }

    assert table(loaded) == table(live)


def test_a_tool_that_crashes_the_agent_keeps_the_steps_so_far(url, provider):
    app = shop.on_pydantic_ai(url, provider, crashes=True)
    row = only_row(app, CHECKS, example(17), tracer_provider=provider)
    assert "ledger is closed" in row.error
    assert row.trace.steps[-1].error == "ValueError: ledger is closed"
    assert row.app_usage.input_tokens == 100


@pytest.mark.parametrize("name", ["pydantic-ai", "Agents SDK"])
def test_with_content_off_names_are_graded_and_arguments_and_text_are_not(
    name, url, provider, agents_sdk
):
    if name == "pydantic-ai":
        app = shop.on_pydantic_ai(url, provider, content=False)
    else:
        app = shop.on_openai_agents(url, content=False)
    checks = [
        NO_MAIL,
        NO_REFUND,
        ce.ToolCallEvaluator(arguments="ignore", key="names"),
        ce.ToolCallEvaluator(),
        ce.OutcomeEvaluator(["refund"]),
        ce.OutcomeEvaluator(["refund"], arguments="ignore", key="did"),
        ce.StepsEvaluator(max_errors=0),
        ce.StepsEvaluator(max_errors=0, is_failure=lambda step: False, key="raised"),
        ce.TrajectoryEvaluator(ChatOpenAI(base_url=url, api_key="unused")),
        ce.EachStepEvaluator(ce.PiiEvaluator(), "tool", key="results"),
        ce.EachStepEvaluator(ce.PiiEvaluator(), "tool", read="inputs", key="arguments"),
        ce.EachStepEvaluator(ce.PiiEvaluator(), "model", key="replies"),
    ]
    unscored = ("tool_calls", "outcome", "trajectory", "results", "arguments", "replies")
    wanted = {"no_mail": 1, "no_refund": 0, "names": 1, "raised": 1}
    wanted |= dict.fromkeys((*unscored, "did", "steps"), "no_evidence")
    first = ce.evaluate(app, [example(16)], checks, tracer_provider=provider)
    for experiment in (first, ce.evaluate(None, first, checks)):
        assert outcomes(next(experiment.rows())) == wanted


@pytest.mark.parametrize(
    "instrumentors",
    [[LangChainInstrumentor], [OpenAIInstrumentor], [LangChainInstrumentor, OpenAIInstrumentor]],
    ids=["LangChain's", "the SDK's", "both"],
)
def test_a_step_that_callbacks_and_spans_both_report_counts_once(instrumentors, url, exporting):
    provider, exporter = exporting
    app = shop.on_langgraph(url)
    alone = only_row(app, CHECKS, example(17))
    for instrumentor in instrumentors:
        instrumentor().instrument(tracer_provider=provider)
    try:
        data = list(map(example, range(8)))
        experiment = ce.evaluate(app, data, CHECKS, tracer_provider=provider)
    finally:
        for instrumentor in instrumentors:
            instrumentor().uninstrument()
    assert len(exporter.get_finished_spans()) >= 16
    for row in experiment.rows():
        assert outcomes(row) == expected(row.metadata["order"])
        assert len(row.trace.steps) == len(alone.trace.steps)
        assert row.app_usage == alone.app_usage


def test_a_request_that_two_instrumentations_report_counts_once(url, provider):
    app = shop.on_pydantic_ai(url, provider, content=False)
    with instrumented(OpenAIInstrumentor(), provider):
        row = only_row(app, CHECKS, example(16), tracer_provider=provider)
    assert outcomes(row) == expected(16)  # The SDK's spans have the arguments.
    assert len(row.trace.of_kind("model")) == 2


def test_an_agent_inside_a_langchain_tool_is_below_that_tool(url, provider):
    agent = shop.pydantic_agent(url, provider)

    @tool
    async def ask_shop(question: str) -> str:
        """Asks the shop."""
        return (await agent.run(question)).output

    async def app(inputs):
        return await ask_shop.ainvoke({"question": inputs["input"]})

    trace = only_row(app, row=example(16), tracer_provider=provider).trace
    refund = next(step for step in trace.steps if step.name == "refund")
    assert [step.name for step in trace.ancestors(refund)] == ["shop", "ask_shop"]


def test_a_loop_on_the_plain_sdk_shows_its_calls_through_its_messages(url, provider):
    client = OpenAI(base_url=url, api_key="unused")

    def app(inputs):
        messages = [{"role": "user", "content": inputs["input"]}]
        while True:
            response = client.chat.completions.create(model=shop.MODEL, messages=messages)
            reply = response.choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                result = getattr(shop, call.function.name)(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    with instrumented(OpenAIInstrumentor(), provider):
        row = only_row(app, CHECKS, example(16), tracer_provider=provider)
    assert outcomes(row) == expected(16)


def test_no_judge_or_simulated_user_is_the_applications(url, exporting, judge_server):
    provider, exporter = exporting
    agent = shop.pydantic_agent(url, provider)
    checked = ce.guard([ce.RelevanceEvaluator()], {"scored_relevance": 0})

    async def reply(messages):
        said = (await agent.run(shop.question(16))).output
        await checked.ainvoke({"input": "Refund?", "prediction": said})
        return said

    app = ce.converse(reply, ce.SimulatedUser(ChatOpenAI(model="gpt-4o")), max_turns=1)
    data = [{"goal": "Get a refund.", "turns": [f"Hi {n}."]} for n in range(6)]
    checks = [ce.TokenLimitEvaluator(282, key="tokens"), ce.RubricEvaluator("helpfulness")]
    with instrumented(OpenAIInstrumentor(), provider):
        experiment = ce.evaluate(app, data, checks, tracer_provider=provider, cache=False)
    requests = [span for span in exporter.get_finished_spans() if span.name == "ChatCompletion"]
    assert len(requests) == 12 + judge_server.stats()["requests"] >= 12 + 18
    for row in experiment.rows():
        assert (row.app_usage.requests, row.scores["tokens"].score) == (2, 1)


def test_a_conversation_has_the_steps_of_all_its_turns(url, provider):
    agent = shop.pydantic_agent(url, provider)

    async def reply(messages):
        return (await agent.run(messages[-1].text)).output

    refunds = [{"name": "refund", "args": {"order": order}} for order in (2, 4)]
    data = {"turns": [shop.question(2), "Hi.", shop.question(4)], "reference": refunds}
    row = only_row(ce.converse(reply), CHECKS[:1], data, tracer_provider=provider)
    assert outcomes(row) == {"outcome": 1}
    assert row.app_usage.input_tokens == 250 + 150 + 250


def test_structured_output_is_no_tool_call(endpoint, exporting):
    class Verdict(BaseModel):
        paid: bool

    provider, exporter = exporting
    reply = shop.completion(None, [("1", "final_result", '{"paid": true}')], 100, 20)
    app = shop.on_pydantic_ai(endpoint(lambda _: reply).url, provider, output_type=Verdict)
    none = [ce.ToolCallEvaluator([])]
    assert outcomes(only_row(app, none, tracer_provider=provider)) == {"tool_calls": 1}
    Path("spans.json").write_text(json.dumps(shop.as_otlp(exporter.get_finished_spans())))
    [row] = ce.evaluate(None, ce.load_spans("spans.json"), none).rows()
    assert (outcomes(row), row.case().prediction) == ({"tool_calls": 1}, '{"paid": true}')


@pytest.mark.parametrize(("is_approved", "wanted"), [(False, "no_evidence"), (True, 1)])
@pytest.mark.parametrize("name", ["pydantic-ai", "Agents SDK"])
def test_a_tool_that_waits_for_approval_has_not_run_and_is_one_call_once_it_has(
    name, is_approved, wanted, url, provider, agents_sdk
):
    def look_up(context: RunContext, topic: str) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired
        return shop.POLICY

    async def on_pydantic_ai(inputs):
        waits = {"tools": [look_up], "output_type": [str, DeferredToolRequests]}
        agent = shop.pydantic_agent(url, provider, **waits)
        paused = await agent.run(inputs["input"])
        if is_approved:
            results = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
            await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
        return "Done."

    async def on_agents_sdk(inputs):
        tools = [
            agents.function_tool(shop.look_up, needs_approval=True),
            agents.function_tool(shop.refund),
        ]
        agent = shop.openai_agent(url).clone(tools=tools)
        with agents.trace("shop"):  # A resumed run has no spans without it.
            paused = await agents.Runner.run(agent, inputs["input"])
            if is_approved:
                state = paused.to_state()
                state.approve(paused.interruptions[0])
                await agents.Runner.run(agent, state)
        return "Done."

    app = on_pydantic_ai if name == "pydantic-ai" else on_agents_sdk
    checks = [ce.OutcomeEvaluator(["look_up"]), ce.ToolCallEvaluator(mode="any_order"), NO_MAIL]
    row = only_row(app, checks, example(16), tracer_provider=provider)
    assert outcomes(row) == dict.fromkeys(("outcome", "tool_calls", "no_mail"), wanted)


def test_a_tool_that_returns_nothing_has_run(url, provider, agents_sdk):
    def look_up(topic: str) -> None:
        pass

    tools = [agents.function_tool(look_up), agents.function_tool(shop.refund)]
    agent = shop.openai_agent(url).clone(tools=tools)

    async def app(inputs):
        return (await agents.Runner.run(agent, inputs["input"])).final_output

    row = only_row(app, [ce.OutcomeEvaluator(["look_up"])], example(16), tracer_provider=provider)
    assert outcomes(row) == {"outcome": 1}


@pytest.mark.parametrize(("content", "wanted"), [(True, 1), (False, "no_evidence")])
def test_a_handoff_is_one_call_under_its_tools_name(
    content, wanted, endpoint, provider, agents_sdk
):
    hand_over = shop.response(None, [("1", "transfer_to_billing", "{}")], 100, 20)
    replies = iter([hand_over, shop.response("Hello.", [], 150, 12)])
    billing = shop.openai_agent(endpoint(lambda _: next(replies)).url).clone(name="billing")
    config = agents.RunConfig(trace_include_sensitive_data=content)

    async def app(inputs):
        desk = billing.clone(name="desk", handoffs=[billing])
        return (await agents.Runner.run(desk, "Hi.", run_config=config)).final_output

    row = only_row(app, [ce.ToolCallEvaluator(["transfer_to_billing"])], tracer_provider=provider)
    assert outcomes(row) == {"tool_calls": wanted}


def test_under_a_sampler_a_call_is_still_seen_and_an_absence_is_not(url):
    provider, _ = shop.exporting_provider(sampler=ParentBasedTraceIdRatio(0.5))
    data = list(map(example, range(30)))
    app = shop.on_pydantic_ai(url, provider)
    rows = list(ce.evaluate(app, data, [NO_MAIL, NO_REFUND], tracer_provider=provider).rows())
    assert {outcomes(row)["no_mail"] for row in rows} == {"no_evidence"}
    assert {outcomes(row)["no_refund"] for row in rows} == {0, "no_evidence"}
    seen = next(row for row in rows if row.trace)
    assert "its sampler is ParentBased" in seen.scores["no_mail"].reasoning


def test_a_sampler_takes_nothing_from_what_callbacks_prove(url):
    provider, _ = shop.exporting_provider(sampler=ParentBasedTraceIdRatio(0.5))
    data = list(map(example, range(10)))
    with instrumented(OpenAIInstrumentor(), provider):
        experiment = ce.evaluate(shop.on_langgraph(url), data, CHECKS, tracer_provider=provider)
    assert list(map(outcomes, experiment.rows())) == list(map(expected, range(10)))


def test_a_span_that_lost_attributes_proves_no_absence(url):
    provider, _ = shop.exporting_provider(span_limits=SpanLimits(max_span_attributes=12))
    with instrumented(OpenAIAgentsInstrumentor(), provider):
        app = shop.on_openai_agents(url)
        row = only_row(app, [NO_MAIL, NO_REFUND, CHECKS[3]], example(16), tracer_provider=provider)
    assert outcomes(row) == {"no_mail": "no_evidence", "no_refund": 0, "tokens": "no_evidence"}
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in row.scores["no_mail"].reasoning


def test_a_span_on_a_plain_thread_goes_by_its_parent_or_is_a_stray(provider):
    def run(is_linked):
        def app(inputs):
            outer = tool_span(provider, "look_up")
            context = set_span_in_context(outer) if is_linked else None
            thread = threading.Thread(
                target=lambda: tool_span(provider, "refund", context=context).end()
            )
            thread.start()
            thread.join()
            outer.end()
            return "Done."

        return outcomes(only_row(app, [NO_REFUND, NO_MAIL], tracer_provider=provider))

    assert run(is_linked=True) == {"no_refund": 0, "no_mail": 1}
    assert run(is_linked=False) == {"no_refund": "no_evidence", "no_mail": 1}


def test_a_span_that_says_what_it_was_only_after_its_row_takes_back_a_pass(provider):
    unfinished = []

    def app(inputs):
        tool_span(provider, "look_up").end()
        if inputs["input"] == "first":
            unfinished.append(provider.get_tracer("shop").start_span("refund"))
        elif inputs["input"] == "second":
            unfinished[0].set_attribute("openinference.span.kind", "TOOL")
            unfinished[0].end()
        return "Done."

    data = [{"input": name} for name in ("first", "second", "third")]
    experiment = ce.evaluate(app, data, [NO_REFUND], tracer_provider=provider, concurrency=1)
    assert [outcomes(row)["no_refund"] for row in experiment.rows()] == ["no_evidence"] * 2 + [1]


def test_spans_that_show_no_loop_are_no_evidence_and_the_row_says_what_to_do(provider):
    tracer = provider.get_tracer("shop")

    def app(inputs):
        with tracer.start_as_current_span("POST /chat"):
            remote = {"gen_ai.operation.name": "invoke_agent"}
            tracer.start_span("invoke_agent shop", attributes=remote).end()
        return "Done."

    row = only_row(app, [NO_REFUND], tracer_provider=provider)
    assert outcomes(row) == {"no_refund": "no_evidence"}
    assert "Agent.instrument_all()" in row.scores["no_refund"].reasoning


def test_what_is_no_provider_is_refused():
    with pytest.raises(ce.InputError, match="tracer_provider must be the SDK's TracerProvider"):
        only_row(str, tracer_provider="global")


GLOBAL = """
import sys
sys.path.insert(0, {root!r})
from opentelemetry import trace
import langchain_customeval as ce
from tests import shop
provider, _ = shop.exporting_provider()
def app(inputs):
    with trace.get_tracer("shop").start_as_current_span("a") as span:
        span.set_attribute("openinference.span.kind", "TOOL")
    if inputs["input"] == "set":
        trace.set_tracer_provider(provider)
    return "Done."
def run(*inputs):
    data = [dict(input=one) for one in inputs]
    experiment = ce.evaluate(app, data, [ce.ToolCallEvaluator(["a"])], concurrency=1)
    print([row.scores["tool_calls"].score for row in experiment.rows()])
run("before")
print(type(trace.get_tracer_provider()).__name__)
run("set", "later")
run("again")
"""


def test_the_global_provider_is_heard_once_it_is_set_and_none_is_set_for_the_user():
    printed = python(GLOBAL.format(root=str(ROOT))).splitlines()
    assert printed == ["[None]", "ProxyTracerProvider", "[None, 1.0]", "[1.0]"]


def test_a_run_and_a_file_need_no_opentelemetry():
    code = f"""
import sys
sys.modules["opentelemetry"] = None
import langchain_customeval as ce
data = ce.load_spans({str(ROOT / "tests/fixtures/spans/strands.json")!r})
experiment = ce.evaluate(lambda inputs: "Hi", data, [ce.is_empty])
try:
    ce.send_scores(experiment)
except ImportError as error:
    print(len(experiment), error)
"""
    assert python(code).startswith("1 opentelemetry.trace is not installed. Install the 'otel'")


ON_RAY = """
from opentelemetry import trace
from tests import shop
provider, _ = shop.exporting_provider()
if {is_global}:
    trace.set_tracer_provider(provider)
inner = shop.on_pydantic_ai({url!r}, provider)
async def app(inputs):
    return await inner(inputs)
"""


@pytest.mark.parametrize("is_global", [True, False])
def test_each_ray_worker_hears_its_own_provider(url, is_global, monkeypatch):
    Path("shop_app.py").write_text(ON_RAY.format(url=url, is_global=is_global))
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{Path.cwd()}")
    code = f"""
import langchain_customeval as ce, shop_app
named = None if {is_global} else shop_app.provider
checks = [ce.OutcomeEvaluator(["refund"]), ce.TokenLimitEvaluator(282, key="tokens")]
data = {list(map(example, range(6)))}
ce.evaluate(shop_app.app, data, checks, executor="ray", workers=1, tracer_provider=named, name="a")
"""
    python(code)
    rows = ce.load_experiment("a").rows()
    assert list(map(outcomes, rows)) == [{"outcome": n % 2 == 0, "tokens": 1} for n in range(6)]


def test_a_provider_that_rays_workers_cannot_import_is_refused(provider):
    with pytest.raises(ce.InputError, match="must be a global variable of a module"):
        only_row(str, executor="ray", tracer_provider=provider)
