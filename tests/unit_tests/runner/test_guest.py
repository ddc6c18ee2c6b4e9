"""A run changes nothing in the process around it, and never waits for it for ever."""

import asyncio
import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import uvloop
from langchain_classic.smith.evaluation.string_run_evaluator import StringRunEvaluatorChain
from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langsmith.testing import _internal

import langchain_customeval as ce
from langchain_customeval.runner import blocked_loop
from tests.support import Scripted, only_row, outcomes, python

MCP_SERVER = """
from mcp.server.fastmcp import FastMCP

server = FastMCP("shop")

@server.tool()
def refund(euros: int) -> str:
    raise ValueError("The order is locked.")

server.run()
"""


def what_could_be_patched():
    loop = asyncio.BaseEventLoop
    return [
        *(threading.Thread.start, ThreadPoolExecutor.submit, loop.create_task, loop.call_later),
        *(gc.get_threshold(), StringRunEvaluatorChain._prepare_output, _internal._run_test),
    ]


def test_nothing_is_patched_during_a_run():
    before = what_could_be_patched()
    assert only_row(lambda _: str(what_could_be_patched() == before)).outputs == {"output": "True"}


def test_no_patch_outlasts_run_on_dataset():
    code = """
from langchain_classic.smith.evaluation.string_run_evaluator import StringRunEvaluatorChain as Chain
import langchain_customeval as ce
before = Chain._prepare_output
client = ce.LocalClient()
client.create_examples(dataset_id=client.create_dataset("d").id, examples=[{"inputs": {"q": "a"}}])
config = ce.RunEvalConfig(custom_evaluators=[ce.is_empty])
client.run_on_dataset("d", lambda _: "b", evaluation=config)
print(Chain._prepare_output is before)
"""
    assert python(code).endswith("True\n")


def test_handlers_get_a_masked_copy_of_an_error_and_the_error_is_unchanged(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "a1b2c3d4e5f6")
    error = ValueError("bad a1b2c3d4e5f6")
    heard = []

    class Sync(BaseCallbackHandler):
        def on_llm_error(self, error, **_):
            heard.append(str(error))

    class Async(AsyncCallbackHandler):
        async def on_llm_error(self, error, **_):
            heard.append(str(error))

    check = ce.as_evaluator(lambda prediction: (RunnableLambda(str) | Scripted(error)).invoke("q"))
    check.invoke("a", {"callbacks": [Sync(), Async()]})
    assert heard == ["ValueError('bad [redacted]')"] * 2
    assert error.args == ("bad a1b2c3d4e5f6",)


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_an_open_mcp_session_needs_aevaluate(run, monkeypatch):
    monkeypatch.setattr(blocked_loop, "PATIENCE_SECONDS", 0.2)
    Path("shop.py").write_text(MCP_SERVER)
    connection = {"transport": "stdio", "command": sys.executable, "args": ["shop.py"]}
    data = [{"input": "q"}]
    checks = [ce.StepsEvaluator(max_errors=0)]

    async def main():
        async with MultiServerMCPClient({"shop": connection}).session("shop") as session:
            [refund] = await load_mcp_tools(session)

            async def app(_):
                call = {"type": "tool_call", "name": "refund", "args": {"euros": 7}, "id": "1"}
                return (await refund.ainvoke(call)).text

            [row] = (await ce.aevaluate(app, data, checks)).rows()
            assert outcomes(row) == {"steps": 0}
            with pytest.raises(ce.InputError, match="aevaluate"):
                ce.evaluate(app, data, checks)
            await session.send_ping()  # The session is still of use.

    run(main())


def test_a_slow_application_that_needs_no_loop_works_inside_one(monkeypatch):
    monkeypatch.setattr(blocked_loop, "PATIENCE_SECONDS", 0.01)

    async def app(_):
        await asyncio.sleep(0.1)
        return "Done."

    async def main():
        return only_row(app).outputs

    assert asyncio.run(main()) == {"output": "Done."}


def test_under_gevent_it_works_or_says_what_to_use():
    code = """
from gevent import monkey
monkey.patch_all()
import langchain_customeval as ce
data = [{"input": "a", "reference": "a"}]
def run(app):
    return next(ce.evaluate(app, data, [ce.ExactMatchEvaluator()]).rows())
async def nested(_):
    return run(lambda row: "a")
print([run(lambda row: row["input"]).score("exact_match").score for _ in range(2)])
print(run(nested).error)
"""
    scores, error = python(code).splitlines()
    assert scores == "[1.0, 1.0]"
    assert "aevaluate" in error
