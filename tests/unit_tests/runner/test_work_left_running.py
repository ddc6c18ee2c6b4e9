import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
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


def test_a_call_in_an_asyncio_task_after_the_answer_is_recorded():
    tasks = []

    async def refund_later():
        await asyncio.sleep(0.1)
        await refund.ainvoke("7")

    app = agent_that(lambda: tasks.append(asyncio.create_task(refund_later())))
    assert outcomes(only_row(app, [NO_REFUND])) == {"tool_calls": 0}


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
