"""The status, codes and advice in an error, wherever its SDK keeps them."""

import math
import re
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from langchain_customeval.messages.calls import parse_json

_MOST_CAUSES = 5
_CODE_FIELDS = frozenset({"code", "Code", "type", "status", "reason", "error_code", "quotaId"})
# langchain-openrouter keeps nothing of an error inside a 200 but this ending.
_STATUS_IN_TEXT = re.compile(r"\(code: (\d{3})\)$")
_NEVER_SENT = re.compile(
    r"Connect(?:Error|Timeout)|ClientConnector\w+|(?:New|Endpoint)ConnectionError"
    r"|ConnectionRefusedError|gaierror|PoolTimeout"
)
_GAVE_UP_WAITING = (408, 504, 524)
# Their use of tenacity is known from the model's settings.
_LIBRARIES = ("tenacity", "langchain_core.", "google.")


@dataclass(frozen=True)
class Facts:
    """What is known of a failed request.

    Attributes:
        error: The exception to show.
        codes: The provider's codes, and the names of the exception's classes.
        was_answered: Whether it came of a response with the status 200.
        may_be_billed: Whether the server may have worked on it: it was reached, and did not turn
            the request away with an HTTP status.
        was_retried: Whether it came through the user's own tenacity.
    """

    error: BaseException
    status: int | None
    codes: frozenset[str]
    text: str
    retry_after: float | None
    was_answered: bool
    may_be_billed: bool
    was_retried: bool


def facts_of(error: BaseException) -> Facts:
    was_retried = _came_through_tenacity(error)
    if attempt := getattr(error, "last_attempt", None):  # tenacity's RetryError
        error = attempt.exception() or error
    causes = list(_causes(error))
    fields = [field for cause in causes for field in _fields(_body(cause))]
    codes = {value for name, value in fields if name in _CODE_FIELDS and isinstance(value, str)}
    codes |= {kind.__name__ for kind in type(error).__mro__}
    if isinstance(code := getattr(error, "code", None), str):
        codes.add(code)
    named = dict(fields)
    statuses = _statuses(causes, fields)
    return Facts(
        error,
        next((status for status in statuses if 400 <= status < 600), None),
        frozenset(codes),
        f"{error} {named.get('param') or ''}",
        _retry_after(causes, named),
        200 in statuses,
        _may_be_billed(causes),
        was_retried,
    )


def _may_be_billed(causes: list[BaseException]) -> bool:
    if any(_NEVER_SENT.fullmatch(type(cause).__name__) for cause in causes):
        return False
    statuses = _http_statuses(causes)
    return not any(status >= 400 and status not in _GAVE_UP_WAITING for status in statuses)


def _came_through_tenacity(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    return any(
        callee.startswith("tenacity") and not caller.startswith(_LIBRARIES)
        for caller, callee in pairwise(modules)
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    """LangChain's errors are raised from the SDK's, which has the details."""
    for _ in range(_MOST_CAUSES):
        yield error
        if error.__cause__ is None:
            return
        error = error.__cause__


def _body(error: BaseException) -> Any:
    """The provider's JSON. An error inside a 200 is the argument of a ValueError."""
    places = [getattr(error, name, None) for name in ("body", "details", "response")]
    for found in (*places, *error.args[:1]):
        if isinstance(found, str):
            found = parse_json(found)
        elif isinstance(found, BaseModel):
            found = found.model_dump(warnings=False)
        if isinstance(found, Mapping | list):
            return found
    return None


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Each name with a plain value, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if isinstance(item, Mapping | list):
                yield from _fields(item)
            else:
                yield name, item


def _statuses(causes: list[BaseException], fields: list[tuple[str, Any]]) -> list[int]:
    """Also those of an error inside a response with the status 200."""
    found = [*_http_statuses(causes), *(value for name, value in fields if name == "code")]
    found += map(int, _STATUS_IN_TEXT.findall(str(causes[0])))
    return [value for value in found if isinstance(value, int)]


def _http_statuses(causes: list[BaseException]) -> list[int]:
    # aiohttp gives the status 400 to a response that it cannot parse, such as one that was cut.
    causes = [cause for cause in causes if not type(cause).__module__.startswith("aiohttp.")]
    holders = [holder for cause in causes for holder in (cause, getattr(cause, "response", None))]
    found = [
        getattr(holder, name, None) for holder in holders for name in ("status_code", "status")
    ]
    found += [getattr(cause, "code", None) for cause in causes]
    fields = (field for cause in causes for field in _fields(_body(cause)))
    found += [value for name, value in fields if name == "HTTPStatusCode"]
    return [value for value in found if isinstance(value, int)]


def _retry_after(causes: list[BaseException], fields: dict[str, Any]) -> float | None:
    """From a header or, for Gemini, from `retryDelay` in the body."""
    named = {str(name).lower(): value for name, value in fields.items()}
    for cause in causes:
        for holder in (cause, getattr(cause, "response", None)):
            headers = getattr(holder, "headers", None) or {}
            named |= {str(name).lower(): value for name, value in headers.items()}
    given = getattr(causes[0], "retry_after", None)
    value = str(named.get("retry-after", named.get("retrydelay", given)))
    try:
        if "retry-after-ms" in named:
            seconds = float(named["retry-after-ms"]) / 1000
        elif "GMT" in value:
            seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        else:
            seconds = float(value.removesuffix("s"))
    except (TypeError, ValueError):
        return None
    return max(0.0, seconds) if math.isfinite(seconds) else None
