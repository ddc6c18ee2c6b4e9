"""Waiting out LangSmith's rate limits and passing failures.

The SDK makes three or four quick attempts, which a limit for each minute outlasts.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import Any, ParamSpec, TypeVar

from langsmith import APIConnectionError, InternalServerError, RateLimitError
from langsmith.utils import (
    LangSmithAPIError,
    LangSmithConnectionError,
    LangSmithRateLimitError,
    LangSmithRequestTimeout,
)

P = ParamSpec("P")
T = TypeVar("T")

# Without a Retry-After these are the waits, which together outlast a minute.
_RATE_LIMIT_WAITS = (2.0, 4.0, 8.0, 16.0, 32.0)
_FAILURE_WAITS = (1.0, 2.0)
_PASSING_FAILURES = (
    *(LangSmithAPIError, LangSmithConnectionError, LangSmithRequestTimeout),
    *(APIConnectionError, InternalServerError),  # from `runs.query`
)
_LONGEST_WAIT = 600.0
"""A longer one is for an hour's or a month's allowance, which the caller should hear of."""


def with_retries(call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Make a call that is safe to repeat. If it keeps failing, its last error is raised."""
    rate_limit_waits = iter(_RATE_LIMIT_WAITS)
    failure_waits = iter(_FAILURE_WAITS)
    while True:
        try:
            return call(*args, **kwargs)
        except (LangSmithRateLimitError, RateLimitError) as error:
            wait = next(rate_limit_waits, None)
            asked = _retry_after(error)
            if wait is None or (asked or 0) > _LONGEST_WAIT:
                raise
            sleep(wait if asked is None else asked)
        except _PASSING_FAILURES:
            if (wait := next(failure_waits, None)) is None:
                raise
            sleep(wait)


def response_of(error: BaseException) -> Any:
    """The HTTP response behind an error of the SDK, or None."""
    cause: BaseException | None = error
    while cause is not None:
        if (response := getattr(cause, "response", None)) is not None:
            return response
        cause = cause.__cause__ or cause.__context__
    return None


def _retry_after(error: BaseException) -> float | None:
    """The seconds that the server asked for, as a number or as a date."""
    header = getattr(response_of(error), "headers", {}).get("Retry-After", "")
    try:
        return max(0.0, float(header))
    except ValueError:
        pass
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None
