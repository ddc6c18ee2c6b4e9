import asyncio
import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langsmith import traceable

import langchain_customeval as ce
from tests.support import Scripted, only_row, outcomes, python

NO_CALLS = ce.ToolCallEvaluator([])


@tool
def refund(order: str) -> str:
    """Pays money back."""
    return "Paid."


traced_refund = traceable(name="refund", run_type="tool")(lambda order: "Paid.")
REFUNDS = [refund.invoke, traced_refund]


def after_a_model(work):
    """With a model step, a trace without tool steps would show that no tool was called."""

    def app(inputs):
        Scripted("Thinking.").invoke("q")
        work(inputs["input"])
        return "Done."

    return app


@pytest.mark.parametrize("call", REFUNDS)
def test_a_task_on_a_shared_pool_is_recorded_in_the_row_that_submitted_it(call):
    data = [{"input": str(number)} for number in range(40)]
    with ThreadPoolExecutor(3) as pool:
        app = after_a_model(lambda order: pool.submit(call, order).result())
        rows = list(ce.evaluate(app, data, [NO_CALLS]).rows())
    assert len(rows) == 40
    for row in rows:
        [step] = row.trace.of_kind("tool")
        assert list(step.inputs.values()) == [row.inputs["input"]]
        assert outcomes(row) == {"tool_calls": 0}


def test_a_task_is_below_the_step_that_submitted_it():
    async def app(inputs):
        return await asyncio.get_running_loop().run_in_executor(None, refund.invoke, "7")

    steps = only_row(RunnableLambda(app, name="outer").ainvoke).trace.steps
    assert [(step.name, step.parent) for step in steps] == [("outer", None), ("refund", 0)]


def test_a_task_that_outlives_its_row_earns_no_pass(caplog):
    released = threading.Event()
    with ThreadPoolExecutor() as pool:
        row = only_row(after_a_model(lambda _: pool.submit(released.wait, 30)), [NO_CALLS])
        released.set()
    assert outcomes(row) == {"tool_calls": "no_evidence"}
    assert "wait for each result" in caplog.text


@pytest.mark.parametrize(
    ("call", "expected"), [(REFUNDS[0], "no_evidence"), (REFUNDS[1], "no_evidence"), (str, 1)]
)
def test_a_step_on_a_bare_thread_earns_no_pass(call, expected):
    def on_a_thread(order):
        thread = threading.Thread(target=call, args=(order,))
        thread.start()
        thread.join()

    assert outcomes(only_row(after_a_model(on_a_thread), [NO_CALLS])) == {"tool_calls": expected}


@pytest.mark.parametrize("in_pool", [False, True])
def test_a_worker_that_one_row_started_gives_its_steps_to_no_row(in_pool):
    jobs = queue.Queue()

    def serve():
        for order, result in iter(jobs.get, None):
            result.set_result(refund.invoke(order))

    def through_the_queue(order):
        if order == "0" and in_pool:
            pool.submit(serve)
        elif order == "0":
            threading.Thread(target=serve).start()
        result = Future()
        jobs.put((order, result))
        result.result(30)

    data = [{"input": str(number)} for number in range(3)]
    with ThreadPoolExecutor() as pool:
        experiment = ce.evaluate(after_a_model(through_the_queue), data, [NO_CALLS], concurrency=1)
        jobs.put(None)
    assert [outcomes(row) for row in experiment.rows()] == [{"tool_calls": "no_evidence"}] * 3
    assert [row.trace.of_kind("tool") for row in experiment.rows()] == [[]] * 3


def test_the_hosts_work_on_the_same_pool_is_left_alone_and_the_wrappers_are_removed():
    originals = (threading.Thread.start, ThreadPoolExecutor.submit)
    row_is_running = threading.Event()
    host_is_done = threading.Event()

    def host():
        row_is_running.wait(30)
        pool.submit(refund.invoke, "the host's").result()
        host_is_done.set()

    def wait_for_the_host(order):
        pool.submit(str).result()  # so that the row starts the pool's only worker
        row_is_running.set()
        assert host_is_done.wait(30)

    with ThreadPoolExecutor(1) as pool:
        threading.Thread(target=host).start()
        row = only_row(after_a_model(wait_for_the_host), [NO_CALLS])
    assert outcomes(row) == {"tool_calls": 1}
    assert (threading.Thread.start, ThreadPoolExecutor.submit) == originals


WITH_TRACING = """
import threading
from concurrent.futures import ThreadPoolExecutor
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.langchain import wait_for_all_tracers
import langchain_customeval as ce

step_is_done, run_is_over = threading.Event(), threading.Event()

def work():
    RunnableLambda(str.upper, name="during_the_run").invoke("q")
    step_is_done.set()
    run_is_over.wait()
    RunnableLambda(str.upper, name="after_the_run").invoke("q")

worker = threading.Thread(target=work)

def app(inputs):
    worker.start()
    step_is_done.wait()
    with ThreadPoolExecutor() as pool:
        return pool.submit(RunnableLambda(str.upper, name="during_the_run").invoke, "q").result()

ce.evaluate(app, [dict(input="q")], [ce.is_empty])
run_is_over.set()
worker.join()
wait_for_all_tracers()
"""


def test_the_applications_threads_upload_only_what_they_do_after_the_run(endpoint, monkeypatch):
    default = endpoint()
    monkeypatch.setenv("LANGSMITH_ENDPOINT", default.url)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    python(WITH_TRACING)
    uploaded = repr(default.requests)
    assert "after_the_run" in uploaded
    assert "during_the_run" not in uploaded


def test_a_call_in_a_futures_callback_is_no_pass():
    def work(order):
        may_end = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(may_end.wait).add_done_callback(lambda _: refund.invoke(order))
            may_end.set()

    assert outcomes(only_row(after_a_model(work), [NO_CALLS])) == {"tool_calls": "no_evidence"}
