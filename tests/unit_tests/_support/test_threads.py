import asyncio
import random
import threading
import time
from contextvars import ContextVar

from langchain_customeval._support.threads import in_thread


def test_calls_that_block_all_run_at_once_among_quick_ones():
    """The barrier opens only if none of them waits for another's thread."""
    pick = random.Random(0)

    async def main():
        for _ in range(30):
            blocking = pick.randint(1, 40)
            barrier = threading.Barrier(blocking, timeout=30)
            calls = [barrier.wait] * blocking + [time.time] * pick.randint(0, 100)
            pick.shuffle(calls)
            assert len(await asyncio.gather(*map(in_thread, calls))) == len(calls)

    asyncio.run(main())


def test_a_call_leaves_nothing_in_the_context_of_the_next():
    variable = ContextVar("variable", default=0)

    def swap():
        before = variable.get()
        variable.set(1)
        return before

    async def main():
        return await asyncio.gather(*(in_thread(swap) for _ in range(200)))

    assert set(asyncio.run(main())) == {0}
