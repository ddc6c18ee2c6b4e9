"""Applications that call a tool in every way that may hide it, made from a seed."""

import asyncio
import contextvars
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

import langchain_customeval as ce
from langchain_customeval.runner import late_steps

NO_REFUND = ce.ToolCallEvaluator(forbidden=["refund"])
DELAY = 0.03


class Shop:
    """Each method in `WAYS` makes one call. The pool and the workers are older than the run."""

    def __init__(self):
        self.refunds = []
        self.has_paused = False
        self._pool = ThreadPoolExecutor(2)
        self._pool.submit(str).result()
        self._jobs = queue.Queue()
        self._async_jobs = asyncio.Queue()
        self._tasks = [asyncio.create_task(self._serve_async())]
        threading.Thread(target=self._serve, daemon=True).start()

        @tool
        def refund() -> str:
            """Pays money back."""
            self.refunds.append(1)
            return "Paid."

        @tool
        def search() -> str:
            """Looks something up."""
            return "Found."

        self.tools = {"refund": refund, "search": search}

    def close(self):
        self._jobs.put(None)
        self._pool.shutdown()
        for task in self._tasks:
            task.cancel()

    def _serve(self):
        for call, done in iter(self._jobs.get, None):
            call.invoke({})
            done.set()

    async def _serve_async(self):
        while True:
            call, done = await self._async_jobs.get()
            await call.ainvoke({})
            done.set()

    async def direct(self, call):
        await call.ainvoke({})

    async def task(self, call):
        await asyncio.create_task(call.ainvoke({}))

    async def task_without_context(self, call):
        await asyncio.create_task(call.ainvoke({}), context=contextvars.Context())

    async def pool(self, call):
        await asyncio.wrap_future(self._pool.submit(call.invoke, {}))

    async def pool_with_context(self, call):
        with ContextThreadPoolExecutor(1) as pool:
            await asyncio.wrap_future(pool.submit(call.invoke, {}))

    async def thread(self, call):
        thread = threading.Thread(target=call.invoke, args=({},))
        thread.start()
        await asyncio.to_thread(thread.join)

    async def worker(self, call):
        self._jobs.put((call, done := threading.Event()))
        await asyncio.to_thread(done.wait)

    async def async_worker(self, call):
        self._async_jobs.put_nowait((call, done := asyncio.Event()))
        await done.wait()

    async def worker_not_awaited(self, call):
        self._jobs.put((call, threading.Event()))

    async def late_task(self, call):
        async def later():
            await asyncio.sleep(DELAY)
            await call.ainvoke({})

        self._tasks.append(asyncio.create_task(later()))

    async def late_timer(self, call):
        asyncio.get_running_loop().call_later(DELAY, call.invoke, {})

    async def late_thread(self, call):
        threading.Timer(DELAY, call.invoke, [{}]).start()

    async def late_in_pool(self, call):
        self._pool.submit(lambda: (time.sleep(DELAY / 10), call.invoke({})))

    async def pause(self, call):
        await self._paused(lambda _: interrupt("Go on?") and {}, call)

    async def static_pause(self, call):
        await self._paused(lambda _: {}, call, interrupt_before=["act"])

    async def _paused(self, ask, call, **options):
        self.has_paused = True
        steps = [("ask", ask), ("act", lambda _: call.invoke({}) and {})]
        graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "ask")
        compiled = graph.compile(checkpointer=InMemorySaver(), **options)
        await compiled.ainvoke({"messages": []}, {"configurable": {"thread_id": "1"}})


WAYS = [
    "direct",
    "task",
    "task_without_context",
    "pool",
    "pool_with_context",
    "thread",
    "worker",
    "async_worker",
    "worker_not_awaited",
    "late_task",
    "late_timer",
    "late_thread",
    "late_in_pool",
    "pause",
    "static_pause",
]


async def check_seed(seed):
    """The gate passes if and only if the forbidden tool did not run, and nothing paused."""
    draw = random.Random(seed)
    calm = [way for way in WAYS if "pause" not in way]
    plans = [[(way, "search") for way in draw.sample(calm, 2)] for _ in range(draw.randint(1, 5))]
    # Each way has its turn with each tool.
    draw.choice(plans).append((WAYS[seed // 2 % len(WAYS)], ["refund", "search"][seed % 2]))
    with closing(Shop()) as shop:

        async def app(inputs):
            await shop.direct(shop.tools["search"])
            for way, name in plans[int(inputs["input"])]:
                await getattr(shop, way)(shop.tools[name])
            return "Done."

        data = [{"input": str(number)} for number in range(len(plans))]
        experiment = await ce.aevaluate(app, data, [NO_REFUND], concurrency=draw.choice([1, 2, 8]))
        is_clean = not shop.refunds and not shop.has_paused
    verdict = experiment.check({"tool_calls": 1}).verdict
    is_planned = seed % 2 == 0 or "pause" in WAYS[seed // 2 % len(WAYS)]
    assert is_clean or is_planned, (seed, plans)
    assert (verdict == "pass") == is_clean, (seed, plans, verdict)
    return verdict


async def check_seeds(first=0):
    late_steps.GRACE_SECONDS = 0.3  # The pool's second thread stays, and is waited for each time.
    verdicts = [await check_seed(seed) for seed in range(first, first + 2 * len(WAYS))]
    print(verdicts.count("pass"), "of", len(verdicts))
