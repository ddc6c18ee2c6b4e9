"""Work that runs outside its row, or after it, earns no pass and takes no other score away."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import tool
from langsmith import traceable

import langchain_customeval as ce
from tests.support import ROOT, Scripted, calling, only_row, outcomes, python

NO_REFUND = ce.ToolCallEvaluator(forbidden=["refund"])
HOSTS = {
    "asyncio": "run = asyncio.run",
    "uvloop": "from uvloop import run",
    "sentry": """
import sentry_sdk
from sentry_sdk.integrations.asyncio import enable_asyncio_integration
sentry_sdk.init(dsn="URL/1".replace("//", "//key@"))
async def traced(work):
    enable_asyncio_integration()
    await work
run = lambda work: asyncio.run(traced(work))
""",
    "opentelemetry": """
from opentelemetry.instrumentation.asyncio import AsyncioInstrumentor
from opentelemetry.sdk.trace import TracerProvider
AsyncioInstrumentor().instrument(tracer_provider=TracerProvider())
run = asyncio.run
""",
}


@tool
def refund(order: str) -> str:
    """Pays money back."""
    return "Paid."


@tool
def search(query: str) -> str:
    """Looks something up."""
    return "Found."


@pytest.mark.parametrize("host", HOSTS)
def test_the_gate_passes_only_if_the_forbidden_tool_ran_nowhere(host, endpoint, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    start = HOSTS[host].replace("URL", endpoint().url)
    first = 30 * list(HOSTS).index(host)
    code = f"import asyncio\n{start}\nfrom tests.unseen_work import *\nrun(check_seeds({first}))"
    assert python(code).endswith("of 30\n")


@pytest.mark.parametrize(
    "call", [refund.invoke, traceable(name="refund", run_type="tool")(lambda order: "Paid.")]
)
def test_a_pool_that_carries_the_context_gives_each_step_to_its_row(call):
    data = [{"input": str(number)} for number in range(20)]
    with ContextThreadPoolExecutor(3) as pool:
        experiment = ce.evaluate(
            lambda row: pool.submit(call, row["input"]).result(), data, [NO_REFUND]
        )
    for row in experiment.rows():
        [step] = row.trace.of_kind("tool")
        assert (list(step.inputs.values()), row.score("tool_calls").score) == (
            [row.inputs["input"]],
            0,
        )


def test_a_stray_voids_only_the_checks_that_it_could_change():
    def app(_):
        with ThreadPoolExecutor() as pool:
            pool.submit(search.invoke, "q").result()
        return search.invoke("q")

    checks = [
        NO_REFUND,
        ce.ToolCallEvaluator(["search"], key="once"),
        ce.ToolCallEvaluator(forbidden=["search"], key="seen"),
        ce.ContainsEvaluator(["Found"]),
    ]
    row = only_row(app, checks)
    assert outcomes(row) == {"tool_calls": 1, "once": "no_evidence", "seen": 0, "contains": 1}
    assert "ContextThreadPoolExecutor" in row.scores["once"].error.message


def test_a_late_step_is_stored_and_no_judge_is_asked_again():
    def app(_):
        threading.Timer(0.2, refund.invoke, ["7"]).start()
        return search.invoke("q")

    llm = Scripted("80")
    experiment = ce.evaluate(
        app, [{"input": "q"}], [NO_REFUND, ce.RelevanceEvaluator(llm)], cache=False
    )
    [row] = experiment.rows()
    assert outcomes(row) == {"tool_calls": "no_evidence", "scored_relevance": 0.8}
    assert (len(llm.prompts), experiment.summary()["tool_calls"].scored) == (1, 0)
    [again] = ce.evaluate(None, experiment, [NO_REFUND]).rows()
    assert outcomes(again) == {"tool_calls": "no_evidence"}


def test_a_task_that_setup_starts_hides_no_call():
    async def worker():
        jobs = asyncio.Queue()

        async def serve():
            done = await jobs.get()
            done.set_result(await refund.ainvoke("7"))

        await search.ainvoke("for the set-up")
        task = asyncio.create_task(serve())
        yield jobs
        await task

    async def app(_, resources):
        resources.put_nowait(done := asyncio.Future())
        return await done + await search.ainvoke("q")

    row = only_row(app, [NO_REFUND], setup=worker)
    assert outcomes(row) == {"tool_calls": "no_evidence"}
    assert len(row.trace.steps) == 1


def test_a_server_with_other_traffic_loses_no_score():
    def reply(prompt):
        time.sleep(0.005)
        return "Done." if "Found." in prompt else calling(("search", {"query": "q"}))

    agent = create_agent(Scripted(reply), [search, refund])
    server = FastAPI()
    served = []

    @server.get("/sync")
    def on_a_thread():
        served.append(agent.invoke({"messages": ["Hello"]}))

    @server.get("/async")
    async def on_the_loop():
        served.append(await agent.ainvoke({"messages": ["Hello"]}))

    @server.get("/evaluate")
    async def evaluate():
        data = [{"input": str(number)} for number in range(30)]
        checks = [NO_REFUND, ce.ContainsEvaluator(["Done"]), ce.ApprovalEvaluator([refund])]
        experiment = await ce.aevaluate(agent, data, checks, concurrency=4)
        assert any(row.trace.strays for row in experiment.rows())
        return [(metric.mean, metric.scored) for metric in experiment.summary().values()]

    async def main():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(server), base_url="http://shop"
        ) as client:
            run = asyncio.create_task(client.get("/evaluate"))
            while not run.done():
                await asyncio.gather(client.get("/sync"), client.get("/async"))
            return run.result().json()

    assert asyncio.run(main()) == [[1, 30]] * 3
    assert len(served) > 2
