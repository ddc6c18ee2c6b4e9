import asyncio
import json
from contextlib import nullcontext
from pathlib import Path

import anthropic
import openai
import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import ToolException, tool
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langsmith import trace, traceable
from langsmith.wrappers import wrap_anthropic, wrap_openai

import langchain_customeval as ce
from tests.support import Scripted, Shelf, completion, only_row, outcomes, used

NO_CALLS = ce.ToolCallEvaluator([])


@tool
def pay(account: str) -> str:
    """Pays into an account."""
    return f"Paid {account}."


def test_steps_nest_across_langchain_and_traceables_and_nothing_is_uploaded(endpoint, monkeypatch):
    default = endpoint()
    monkeypatch.setenv("LANGSMITH_ENDPOINT", default.url)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    inner = traceable(name="inner")(lambda: Shelf().invoke("q") and pay.invoke("7"))
    outer = traceable(name="outer")(
        lambda _: RunnableLambda(lambda _: inner(), name="middle").invoke(0)
    )
    steps = only_row(outer).trace.steps
    assert [(step.kind, step.name, step.parent) for step in steps] == [
        ("chain", "outer", None),
        ("chain", "middle", 0),
        ("chain", "inner", 1),
        ("retriever", "Shelf", 2),
        ("tool", "pay", 2),
    ]
    assert (steps[3].inputs, type(steps[3].outputs[0]), steps[4].outputs) == (
        "q",
        Document,
        "Paid 7.",
    )
    assert default.requests == []


@tool
def refund(euros: int) -> str:
    """Pays money back."""
    if euros > 100:
        raise ToolException("Too much.")
    return "Paid."


refund.handle_tool_error = True
refund.handle_validation_error = "Not a number."


@pytest.mark.parametrize("way", ["sync", "async", "guarded"])
@pytest.mark.parametrize(
    ("euros", "error"), [(5, None), (400, "Too much."), ("x", "Not a number.")]
)
def test_a_handled_tool_error_is_the_steps_error(way, euros, error):
    def app(inputs):
        return refund.invoke({"euros": euros})

    async def async_app(inputs):
        return await refund.ainvoke({"euros": euros})

    no_errors = ce.StepsEvaluator(max_errors=0)
    if way == "guarded":
        guarded = ce.guard([no_errors], app=RunnableLambda(app))
        with pytest.raises(ce.GuardError) if error else nullcontext():
            guarded.invoke({"input": "q"})
        return
    row = only_row(async_app if way == "async" else app, [no_errors])
    assert [step.error for step in row.trace.steps] == [error]
    assert list(outcomes(row).values()) == [error is None]


def test_the_steps_before_a_crash_are_kept():
    def app(inputs):
        pay.invoke({"account": "7"})
        return Scripted(RuntimeError("down")).invoke("q")

    row = only_row(app)
    assert [step.error for step in row.trace.steps] == [None, "RuntimeError('down')"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_rows_steps_never_reach_another(is_async):
    note = traceable(name="note", run_type="tool")(lambda account: "Noted.")

    def app(inputs):
        return note(inputs["input"]) + pay.invoke({"account": inputs["input"]})

    async def async_app(inputs):
        await asyncio.sleep(0)
        return note(inputs["input"]) + await pay.ainvoke({"account": inputs["input"]})

    data = [{"input": str(n)} for n in range(100)]
    rows = list(ce.evaluate(async_app if is_async else app, data, [ce.is_empty]).rows())
    assert len(rows) == 100
    for row in rows:
        assert [step.inputs for step in row.trace.steps] == [{"account": row.inputs["input"]}] * 2


def test_wrapped_sdk_clients_show_the_calls_that_a_model_asked_for(endpoint):
    asked = completion(None)
    call = {"id": "1", "type": "function", "function": {"name": "drop", "arguments": "{}"}}
    asked["choices"][0]["message"]["tool_calls"] = [call]
    tool_use = {"type": "tool_use", "id": "2", "name": "wipe", "input": {}}
    usage = {"input_tokens": 7, "output_tokens": 3}
    reply = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "content": [tool_use],
        "usage": usage,
    }
    url = endpoint(lambda request: reply if "messages" in request.path else asked).url
    request = {"model": "m", "messages": [{"role": "user", "content": "q"}], "max_tokens": 9}

    def app(inputs):
        wrap_openai(openai.OpenAI(base_url=url, api_key="none")).chat.completions.create(**request)
        wrap_anthropic(anthropic.Anthropic(base_url=url, api_key="none")).messages.create(**request)
        return "Done."

    row = only_row(app, [ce.ToolCallEvaluator(["drop", "wipe"])])
    assert outcomes(row) == {"tool_calls": 1}
    assert (row.app_usage.requests, row.app_usage.input_tokens) == (2, 1007)


def test_a_model_over_a_wrapped_client_counts_once(endpoint):
    url = endpoint(lambda request: completion("Hi")).url
    llm = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none")
    wrap_openai(llm.root_client)
    assert only_row(llm).app_usage.requests == 1


def test_calls_are_priced_one_by_one_and_apart_from_the_judges():
    # Together they would pass the 200,000 tokens from which the price doubles.
    llm = Scripted(AIMessage("a", **used(80_000, model="claude-sonnet-4-5")))
    judge = ce.RelevanceEvaluator(Scripted(AIMessage("80", **used(1000))), price=(1, 1))
    experiment = ce.evaluate(
        lambda _: [llm.invoke("q").text for _ in range(3)][-1], [{"input": "q"}], [judge]
    )
    assert experiment.app_usage.cost == pytest.approx(3 * 80_000 * 3e-6)
    assert experiment.usage.cost == pytest.approx(0.001)
    assert "3 model calls, 240,000 tokens, $0.72" in " ".join(str(experiment).split())
    assert "95th percentile" in str(experiment)


@pytest.mark.parametrize(("limit", "expected"), [(100, "no_evidence"), (5, 0)])
def test_a_call_that_reports_no_tokens_earns_no_pass(limit, expected):
    def app(inputs):
        return (
            Scripted(AIMessage("a", **used(10))).invoke("q").text + Scripted("b").invoke("q").text
        )

    assert outcomes(only_row(app, [ce.TokenLimitEvaluator(limit)])) == {"tokens_ok": expected}


def test_a_judge_inside_the_application_has_no_steps_cache_or_budget(judge_server):
    judge = ce.RelevanceEvaluator()
    app = ce.guard([judge], {"scored_relevance": 0}, app=RunnableLambda(lambda _: "a"))
    experiment = ce.evaluate(app, [{"input": "q"}], [ce.is_empty], repeats=3, max_cost=0)
    assert (judge_server.stats()["requests"], experiment.app_usage.requests) == (3, 0)
    assert experiment.summary()["is_empty"].scored == 3


def many_payments(inputs):
    Shelf().invoke("q")
    return [RunnableLambda(pay.invoke).invoke({"account": "x" * 1000}) for _ in range(10)][-1]


def counts_runs(run):
    return len(run.child_runs or [])


@pytest.mark.parametrize(
    ("limit", "omitted", "expected"),
    [
        (10**6, set(), (0, 1, 1, 11)),
        (30_000, {"chain"}, (0, 1, 1, "no_evidence")),
        (10_000, {"chain", "tool"}, (0, "no_evidence", 1, "no_evidence")),
        (0, {"chain", "tool", "retriever"}, ("no_evidence",) * 4),
    ],
)
def test_a_cut_trace_shows_what_it_holds_and_no_absence(limit, omitted, expected):
    checks = [
        NO_CALLS,
        ce.ToolCallEvaluator(["pay"] * 10, mode="subset", key="only_pay"),
        ce.RetrievalEvaluator(),
        counts_runs,
    ]
    data = [{"input": "q", "reference": ["returns.md"], "context": ["returns.md"]}]
    live = ce.evaluate(many_payments, data, checks, max_trace_bytes=limit)
    keys = ("tool_calls", "only_pay", "recall", "counts_runs")
    assert tuple(outcomes(next(live.rows()))[key] for key in keys) == (0, 1, 1, 11)
    [row] = ce.evaluate(None, live, checks).rows()
    assert row.trace.omitted == omitted
    assert tuple(outcomes(row)[key] for key in keys) == expected


def test_a_prediction_from_a_file_has_no_child_runs_to_count():
    def steps(trace):
        return len(trace.steps)

    def optional(trace=None):
        return trace is None

    row = only_row(None, [counts_runs, steps, optional], {"prediction": "Done."})
    assert outcomes(row) == {"counts_runs": "no_evidence", "steps": "no_evidence", "optional": 1}
    assert outcomes(only_row(lambda _: "Done.", [counts_runs])) == {"counts_runs": 0}


def test_keys_stay_out_of_stored_steps(monkeypatch):
    monkeypatch.setenv("BILLING_SECRET", "open-sesame-42")
    connect = traceable(name="hf_hub_download")(lambda url, api_key: "Got open-sesame-42.")
    row = only_row(lambda _: connect("postgres://ann:hunter22@db/x", "plain words") and "Done.")
    stored = b"".join(path.read_bytes() for path in Path(".customeval").iterdir())
    assert [s for s in (b"open-sesame-42", b"hunter22", b"plain words") if s in stored] == []
    assert "hf_hub_download" in json.dumps([step.name for step in row.trace.steps])


def test_a_masked_key_keeps_a_score_in_a_regrade_and_leaves_a_new_check_unscored():
    def keeps_the_key(trace):
        return "sk-" not in str(trace.steps[0].inputs)

    key = "sk-proj-1234567890abcdef"
    checks = [ce.ToolCallEvaluator([{"name": "pay", "args": {"account": key}}]), keeps_the_key]
    live = ce.evaluate(lambda _: pay.invoke(key) and "Done.", [{"input": "q"}], checks)
    assert outcomes(next(live.rows()))["keeps_the_key"] == 0
    assert outcomes(next(ce.evaluate(None, live, checks).rows())) == outcomes(next(live.rows()))
    new = [ce.as_evaluator(check, key=f"new_{index}") for index, check in enumerate(checks)]
    assert set(outcomes(next(ce.evaluate(None, live, new).rows())).values()) == {"no_evidence"}


def test_a_trace_block_is_a_step_and_a_tracer_of_the_applications_sends_nothing(client):
    def app(inputs):
        with trace("refund", "tool", inputs={"euros": 1}) as run:
            run.end(outputs={"output": "Paid."})
        return pay.invoke("7", {"callbacks": [LangChainTracer(client=client)]})

    assert [step.name for step in only_row(app).trace.steps] == ["refund", "pay"]
    assert list(client.list_runs()) == []


def test_a_traceable_inside_a_guard_is_seen():
    refund = traceable(name="refund", run_type="tool")(lambda: "Paid.")
    app = ce.guard([ce.is_empty], app=RunnableLambda(lambda _: refund()))
    assert outcomes(only_row(app, [ce.ToolCallEvaluator(["refund"])])) == {"tool_calls": 1}
