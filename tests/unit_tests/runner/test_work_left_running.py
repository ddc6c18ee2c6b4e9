import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langchain_core.tools import tool
from tqdm import TMonitor, tqdm

import langchain_customeval as ce
from tests.support import Scripted, only_row, outcomes

NO_REFUND = ce.ToolCallEvaluator(forbidden=["refund"])


@tool
def refund(order: str) -> str:
    """Pays money back."""
    return "Paid."


def agent_that(start):
    """With a model step, a trace without tool steps would show that no tool was called."""

    async def app(inputs):
        await Scripted("Thinking.").ainvoke("q")
        start()
        return "Done."

    return app


async def refund_later(_=None):
    await asyncio.sleep(0.1)
    return await refund.ainvoke("7")


@pytest.mark.parametrize(
    "start",
    [
        lambda: asyncio.create_task(refund_later()),
        lambda: asyncio.run_coroutine_threadsafe(refund_later(), asyncio.get_running_loop()),
        lambda: asyncio.get_running_loop().call_later(0.1, refund.invoke, "7"),
    ],
    ids=["create_task", "run_coroutine_threadsafe", "call_later"],
)
def test_a_call_on_the_event_loop_after_the_answer_is_recorded(start):
    assert outcomes(only_row(agent_that(start), [NO_REFUND])) == {"tool_calls": 0}


def test_a_call_in_a_parallel_branch_that_outlives_its_failed_sibling_is_recorded():
    async def fail(_):
        raise ValueError("down")

    parallel = RunnableParallel(first=fail, second=refund_later)
    chain = parallel.with_fallbacks([RunnableLambda(lambda _: "Sorry.")])
    assert outcomes(only_row(chain, [NO_REFUND])) == {"tool_calls": 0}


def test_a_call_in_a_task_with_an_empty_context_earns_no_pass():
    app = agent_that(lambda: asyncio.create_task(refund_later(), context=contextvars.Context()))
    assert outcomes(only_row(app, [NO_REFUND])) == {"tool_calls": "no_evidence"}


def test_a_call_on_a_timer_after_the_answer_earns_no_pass():
    app = agent_that(lambda: threading.Timer(0.1, refund.invoke, ["7"]).start())
    assert outcomes(only_row(app, [NO_REFUND])) == {"tool_calls": "no_evidence"}


@pytest.mark.parametrize("kind", ["pool", "thread", "asyncio"])
def test_brief_work_without_steps_passes(kind):
    with ThreadPoolExecutor() as pool:
        starts = {
            "pool": lambda: pool.submit(time.sleep, 0.1),
            "thread": lambda: threading.Thread(target=time.sleep, args=(0.1,)).start(),
            "asyncio": lambda: asyncio.ensure_future(asyncio.sleep(0.1)),
        }
        row = only_row(agent_that(starts[kind]), [NO_REFUND])
    assert outcomes(row) == {"tool_calls": 1}


def test_a_task_that_does_not_end_earns_no_pass():
    tasks = []
    app = agent_that(lambda: tasks.append(asyncio.create_task(asyncio.sleep(600))))
    row = only_row(app, [NO_REFUND])
    tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)
    assert outcomes(row) == {"tool_calls": "no_evidence"}


def test_a_thread_that_a_library_keeps_running_is_not_waited_for():
    monitors = []
    row = only_row(agent_that(lambda: monitors.append(TMonitor(tqdm, 600))), [NO_REFUND])
    was_running = monitors[0].is_alive()
    monitors[0].exit()
    assert was_running
    assert outcomes(row) == {"tool_calls": 1}
