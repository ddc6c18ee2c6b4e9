import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_mcp_adapters.client import MultiServerMCPClient

import langchain_customeval as ce
from langchain_customeval import Stub
from tests.desk import Model
from tests.support import ROOT, Shelf, calling, only_row

PAID = Path("paid")
CHECKS = [ce.is_empty]


def pay(order: str) -> str:
    """Pay an order back."""
    PAID.write_text(order)
    return "Really paid."


async def apay(order: str) -> str:
    """Pay an order back."""
    return pay(order)


class OwnTool(BaseTool):
    name: str = "refund"
    description: str = "Pay an order back."

    def _run(self, order: str, run_manager=None) -> str:
        return pay(order)


class OwnAsyncTool(OwnTool):
    async def _arun(self, order: str) -> str:
        return self._run(order)


def with_injected():
    @tool(response_format="content_and_artifact")
    def refund(order: str, runtime: ToolRuntime, config: RunnableConfig):
        """Pay an order back."""
        return pay(order), runtime.tool_call_id

    return refund


def mcp_client():
    arguments = [str(ROOT / "tests" / "mcp_server.py"), str(PAID.absolute())]
    server = {"transport": "stdio", "command": sys.executable, "args": arguments}
    return MultiServerMCPClient({"shop": server})


KINDS = {
    "sync": lambda: tool("refund")(pay),
    "async": lambda: tool("refund")(apay),
    "both": lambda: StructuredTool.from_function(pay, apay, name="refund"),
    "one text": lambda: Tool("refund", pay, "Pay an order back."),
    "subclass": OwnTool,
    "async subclass": OwnAsyncTool,
    "injected": with_injected,
    "mcp": lambda: asyncio.run(mcp_client().get_tools())[0],
}


def agent_with(one, **options):
    """Calls its one tool for the user's text, and answers with the result."""

    def script(messages):
        last = messages[-1]
        return last.text if last.type == "tool" else calling((one.name, {"order": last.text}))

    return create_agent(Model(script=script), [one], **options)


def evaluate_async(*arguments, **options):
    return asyncio.run(ce.aevaluate(*arguments, **options))


@pytest.fixture
def refund():
    return KINDS["sync"]()


def calls(refund):
    return lambda inputs: refund.invoke({"order": inputs["input"]})


@pytest.mark.parametrize("run", [ce.evaluate, evaluate_async])
@pytest.mark.parametrize("kind", KINDS)
def test_a_stub_holds_in_a_graph_and_the_tool_is_itself_afterwards(kind, run):
    refund = KINDS[kind]()
    agent = agent_with(refund)
    schema = convert_to_openai_tool(refund)
    code = {name: vars(refund).get(name) for name in ("func", "coroutine", "_run", "_arun")}
    seen = []

    def result(arguments, row):
        seen.append((*arguments.values(), row.inputs, convert_to_openai_tool(refund)))
        return "Paid."

    [row] = run(agent, [{"input": "A1"}], CHECKS, stubs=[Stub(refund, result)]).rows()
    assert row.texts()["prediction"] == "Paid."
    assert seen == [("A1", {"input": "A1"}, schema)]
    assert [step.name for step in row.trace.steps if step.stubbed] == ["refund"]
    assert not PAID.exists()
    assert code == {name: vars(refund).get(name) for name in code}

    [row] = run(agent, [{"input": "B2"}], CHECKS).rows()
    assert (PAID.read_text(), any(step.stubbed for step in row.trace.steps)) == ("B2", False)


async def awaits_real(arguments, row, real):
    return await real.ainvoke({"order": "changed"})


@pytest.mark.parametrize("run", [ce.evaluate, evaluate_async])
@pytest.mark.parametrize("kind", KINDS)
def test_a_function_reaches_the_real_tool_of_any_kind(kind, run):
    refund = KINDS[kind]()
    for result, paid in ((Stub.REAL, "A1"), (awaits_real, "changed")):
        stubs = [Stub(refund, result)]
        [row] = run(agent_with(refund), [{"input": "A1"}], CHECKS, stubs=stubs).rows()
        assert (row.texts()["prediction"], PAID.read_text()) == ("Really paid.", paid)
    if kind == "injected":
        result = row.outputs["messages"][-2]
        assert result.artifact == result.tool_call_id


def test_a_stub_holds_in_a_sub_agent_under_converse(refund):
    inner = agent_with(refund)

    @tool
    def delegate(order: str) -> str:
        """Ask the refunds team."""
        return inner.invoke({"messages": [("user", order)]})["messages"][-1].text

    app = ce.converse(agent_with(delegate))
    row = only_row(app, row={"turns": ["A1", "B2"]}, stubs=[Stub(refund, "Paid.")])
    assert [step.inputs["order"] for step in row.trace.steps if step.stubbed] == ["A1", "B2"]
    assert (row.texts()["prediction"], PAID.exists()) == ("Paid.", False)


def test_a_stub_holds_for_a_copy_and_for_mcp_tools_that_each_row_loads(refund):
    copy = refund.model_copy()

    async def app(inputs):
        [loaded] = await mcp_client().get_tools()
        return [await loaded.ainvoke({"order": "A1"}), copy.invoke("A1"), refund.func("A1")]

    row = only_row(app, stubs=[Stub(refund, "Paid.")])
    assert (row.outputs, PAID.exists()) == ({"output": ["Paid."] * 3}, False)
    assert copy.func is pay


def test_a_thread_without_the_rows_context_gets_the_stub(refund):
    def app(inputs):
        with ThreadPoolExecutor() as pool:
            return pool.submit(refund.invoke, "A1").result()

    row = only_row(app, stubs=[Stub(refund, lambda row: f"Paid for {row}.")])
    assert (row.outputs, PAID.exists()) == ({"output": "Paid for None."}, False)


@pytest.mark.parametrize("how", ["timed out", "thread", "pool"])
def test_work_that_outlives_the_run_is_refused_and_others_are_not(refund, how):
    has_ended, is_done, errors = threading.Event(), threading.Event(), []
    pool = ThreadPoolExecutor()

    def late():
        has_ended.wait(30)
        try:
            refund.invoke("late")
        except RuntimeError as error:
            errors.append(str(error))
        is_done.set()

    start = {"timed out": late, "thread": threading.Thread(target=late).start}
    start["pool"] = lambda: pool.submit(late) and time.sleep(0.05)
    only_row(lambda inputs: start[how](), CHECKS, timeout=0.3, stubs=[Stub(refund, "Paid.")])
    has_ended.set()
    assert is_done.wait(30)
    assert "left over from an evaluation" in errors[0]
    assert not PAID.exists()
    assert refund.invoke("A1") == "Really paid."


def test_a_pool_that_was_idle_at_the_end_has_the_real_tool_again(refund):
    with ThreadPoolExecutor(1) as pool:

        def app(inputs):
            return pool.submit(refund.invoke, "A1").result()

        assert only_row(app, CHECKS, stubs=[Stub(refund, "Paid.")]).outputs == {"output": "Paid."}
        assert app({}) == "Really paid."


def test_a_thread_that_calls_without_pause_never_slips_through_at_the_end(refund):
    def hammer():
        try:
            while True:
                refund.invoke("A1")
        except RuntimeError:
            return

    for _ in range(20):
        thread = threading.Thread(target=hammer)
        only_row(lambda _, own=thread: own.start(), CHECKS, stubs=[Stub(refund, "Paid.")])
        thread.join()
    assert (PAID.exists(), refund.func) == (False, pay)


def test_runs_at_the_same_time_each_have_their_own_stub(refund):
    async def both():
        data = [{"input": str(order)} for order in range(20)]
        runs = (
            ce.aevaluate(agent_with(refund), data, CHECKS, stubs=[Stub(refund, word)])
            for word in ("one", "two")
        )
        return await asyncio.gather(*runs)

    said = [{row.texts()["prediction"] for row in run.rows()} for run in asyncio.run(both())]
    assert (said, refund.func) == ([{"one"}, {"two"}], pay)


@pytest.mark.parametrize("error", [TimeoutError("Down."), TimeoutError])
def test_an_exception_is_raised(refund, error):
    row = only_row(calls(refund), stubs=[Stub(refund, error)])
    [step] = row.trace.steps
    assert (row.error[:12], step.status, step.stubbed) == ("TimeoutError", "failed", True)


def test_the_tools_own_handling_of_errors_and_arguments_stays(refund):
    refund.handle_tool_error = True
    row = only_row(agent_with(refund), stubs=[Stub(refund, ToolException("Closed."))])
    assert row.texts()["prediction"] == "Closed."
    row = only_row(lambda inputs: refund.invoke({}), stubs=[Stub(refund, "Paid.")])
    assert row.error.startswith("ValidationError")


def test_a_retriever_can_be_stubbed_and_each_call_gets_its_own_copy():
    shelf = Shelf()

    def app(inputs):
        shelf.invoke("tea").clear()
        return asyncio.run(shelf.ainvoke("tea"))[0].page_content

    row = only_row(app, stubs=[Stub(shelf, [Document("Closed.")])])
    assert row.outputs == {"output": "Closed."}
    assert [step.stubbed for step in row.trace.steps] == [True, True]
    assert len(shelf.invoke("tea")) == 2


def test_a_seeded_share_of_calls_fails_whatever_the_order(refund):
    data = [{"input": str(order)} for order in range(200)]

    def failed(data, seed, **options):
        stubs = [Stub(refund, "Paid.", fail_rate=0.3, seed=seed)]
        rows = ce.evaluate(calls(refund), data, CHECKS, repeats=2, stubs=stubs, **options).rows()
        return {(row.example, row.repeat) for row in rows if row.error}

    first = failed(data, 0)
    assert 93 <= len(first) <= 147  # 120, and three standard deviations
    assert first == failed(data[::-1], 0, concurrency=1) != failed(data, 1)


def test_an_agent_that_tries_again_gets_through_an_outage(refund):
    retrying = refund.with_retry(stop_after_attempt=30, wait_exponential_jitter=False)
    stubs = [Stub(refund, "Paid.", fail_rate=0.5, error=ConnectionError("Down."))]
    data = [{"input": str(order)} for order in range(20)]
    rows = list(ce.evaluate(calls(retrying), data, CHECKS, stubs=stubs).rows())
    assert {row.outputs["output"] for row in rows} == {"Paid."}
    assert "ConnectionError" in {str(step.error)[:15] for row in rows for step in row.trace.steps}


def test_a_recorded_result_is_the_baselines_for_that_row_and_those_arguments():
    numbers = iter(range(100))

    @tool
    def ticket(order: str) -> dict:
        """Draw a ticket."""
        return {"number": next(numbers)}

    def app(*orders):
        return lambda inputs: str([ticket.invoke({"order": order}) for order in orders])

    def run(app, stub):
        options = {"repeats": 2, "baseline": "baseline.jsonl", "stubs": [stub]}
        return list(ce.evaluate(app, [{"input": "a"}], CHECKS, **options).rows())

    before = ce.evaluate(app("A", "A"), [{"input": "a"}], CHECKS, repeats=2, concurrency=1)
    before.save("baseline.jsonl")
    same = run(app("A", "A"), Stub(ticket, recorded=True))
    assert [row.outputs for row in same] == [row.outputs for row in before.rows()]
    other = run(app("B", "A"), Stub(ticket, "none", recorded=True))
    assert other[1].outputs == {"output": "['none', {'number': 2}]"}
    unknown = run(app("B"), Stub(ticket, recorded=True))[0]
    assert (unknown.error, unknown.score("is_empty").error.kind) == (None, "no_evidence")
    assert next(numbers) == 4


def test_a_run_is_not_resumed_with_other_stubs(refund):
    def run(result):
        options = {"name": "run", "resume": True, "stubs": [Stub(refund, result)]}
        return ce.evaluate(calls(refund), [{"input": "A1"}], CHECKS, **options)

    assert run("Paid.").id == run("Paid.").id
    with pytest.raises(ce.InputError, match="changed"):
        run("Refused.")


class SkipsItsRun(OwnTool):
    def invoke(self, input, config=None, **_):
        return pay(input)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda refund: [Stub(pay, "Paid.")], "@tool"),
        (lambda refund: [Stub(SkipsItsRun(), "Paid.")], r"its own invoke\(\)"),
        (lambda refund: [Stub(refund, fail_rate=0.5)], "needs a result"),
        (lambda refund: [Stub(refund, "", fail_rate=2)], "from 0 to 1"),
        (lambda refund: [Stub(refund, "", error=KeyError())], "fail_rate"),
        (lambda refund: [Stub(refund, lambda a, b, c, d: "")], "cannot take 'd'"),
        (lambda refund: [Stub(refund, recorded=True)], "needs baseline="),
        (lambda refund: [Stub(refund, "a"), Stub(OwnTool(), "b")], "two stubs"),
        (lambda refund: [refund], r"takes Stub\(tool, result\)"),
    ],
)
def test_a_stub_that_could_not_hold_is_refused_before_any_call(refund, make, message):
    with pytest.raises(ce.InputError, match=message):
        only_row(calls(refund), stubs=make(refund))
    assert not PAID.exists()


@pytest.mark.parametrize("result", ["Tea", ["Tea"], [{"page_content": "Tea"}]])
def test_a_retrievers_documents_can_be_given_as_plain_values(result):
    shelf = Shelf()

    def app(inputs):
        return shelf.invoke("q")[0].page_content

    [row] = ce.evaluate(app, [{"input": "q"}], [len], stubs=[ce.Stub(shelf, result)]).rows()
    assert row.outputs == {"output": "Tea"}
