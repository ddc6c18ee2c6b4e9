"""A limit on what a run may spend."""

import asyncio
import threading
from collections import deque
from collections.abc import Hashable
from concurrent.futures import Future
from typing import NamedTuple

from langchain_customeval.failures import ErrorKind, EvaluationError

_ROUNDING = 1e-12


class _Waiter(NamedTuple):
    most: float
    least: float
    granted: Future[float]  # not asyncio's, as callers may be on different loops


class Budget:
    """Reserves each request's worst-case cost before it is sent.

    Where that is more than what is left, the request waits to go alone. So the limit can be
    passed only by the last request.

    Attributes:
        costliest_row, costliest_call: Of the calls that evaluators make by themselves, whose length
            cannot be limited. For those, as much is held as the costliest so far has cost.
        has_unreported_call: Whether one of those reported no tokens.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0.0
        self.costliest_row: dict[Hashable, float | None] = {}
        self.costliest_call = 0.0
        self.has_unreported_call = False
        self._cause: str | None = None
        self._held = 0.0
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

    def hold(self, amount: float, own: float = 0.0) -> bool:
        """Set money aside if it is free, or if some is left and only `own` is set aside."""
        with self._lock:
            left = self.limit - self.spent
            taken = self._reserved + self._held
            if left <= 0 or (amount and amount > left - taken and taken > own + _ROUNDING):
                return False
            self._held += amount
            return True

    def release(self, held: float, cost: float = 0.0) -> None:
        """Swap what was held for what a call cost."""
        with self._lock:
            self._held = max(0.0, self._held - held)
            self.spent += cost
            self.costliest_call = max(cost, self.costliest_call)
            self._grant()

    def end(self, cause: str) -> None:
        """Allow nothing more, as what was spent is not known."""
        with self._lock:
            self._cause = cause
            self.limit = min(self.limit, self.spent)

    def exhausted(self) -> EvaluationError:
        message = self._cause or f"Another request could pass max_cost: ${self.spent:.4g} is spent."
        if self.has_unreported_call and not self._cause:
            message += (
                " A call that reported no tokens counts as the most that it could cost. Give the "
                "evaluator's model max_tokens=, and stream_usage=True if it streams."
            )
        return EvaluationError(ErrorKind.BUDGET, message)

    def _grant(self) -> None:
        while self._waiting:
            free = self.limit - self.spent - self._reserved - self._held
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
