"""A limit on what a run may spend."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

from langchain_customeval.failures import ErrorKind, EvaluationError


class _Waiter(NamedTuple):
    most: float
    least: float
    granted: Future[float]  # not asyncio's, as callers may be on different loops


class Budget:
    """Reserves each request's worst-case cost before it is sent.

    Where that is more than what is left, the request waits to go alone. So the limit can be
    passed only by the last request.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0.0
        self._reserved = 0.0
        self._in_flight = 0
        self._largest_overrun = 0.0
        self._waiting: deque[_Waiter] = deque()
        self._lock = threading.Lock()

    async def reserve(self, most: float, least: float) -> float:
        """Return the amount to give to `settle`: `most`, or all that is left down to `least`."""
        waiter = _Waiter(most, least, Future())
        with self._lock:
            self._waiting.append(waiter)
            self._grant()
        try:
            return await asyncio.wrap_future(waiter.granted)
        except asyncio.CancelledError:
            if not waiter.granted.cancel() and not waiter.granted.exception():
                self.settle(waiter.granted.result(), 0.0)
            raise

    def settle(self, reserved: float, cost: float) -> None:
        """Swap a reservation for what the request cost."""
        with self._lock:
            self._in_flight -= 1
            self._reserved = self._reserved - reserved if self._in_flight else 0.0
            self.spent += cost
            if cost > reserved:  # The server does not keep to the limit that it is sent.
                self._largest_overrun = max(cost, self._largest_overrun)
            self._grant()

    def exhausted(self) -> EvaluationError:
        message = f"Another request could pass max_cost: ${self.spent:.4g} is spent."
        return EvaluationError(ErrorKind.BUDGET, message)

    def _grant(self) -> None:
        while self._waiting:
            free = self.limit - self.spent - self._reserved
            amount = max(self._waiting[0].most, self._largest_overrun)
            if amount > free and self._in_flight:
                return
            waiter = self._waiting.popleft()
            if not waiter.granted.set_running_or_notify_cancel():
                continue
            if free < waiter.least:
                waiter.granted.set_exception(self.exhausted())
                continue
            self._in_flight += 1
            self._reserved += min(amount, free)
            waiter.granted.set_result(min(amount, free))
