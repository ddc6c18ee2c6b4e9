"""From a request to a response, with no sockets or threads in it.

A handler's keyword arguments are all that its route takes, from the query and the body alike.
Anything else is refused before the handler runs, so no argument can be ignored by oversight.
"""

import inspect
import json
import logging
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin
from urllib.parse import parse_qsl, unquote

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    validate_call,
)

from langchain_customeval._support.codec import dumps
from langchain_customeval.smith.local.multipart import read_parts
from langchain_customeval.store.database import NotFoundError, TakenError, timestamp
from langchain_customeval.store.store import Store

Json = dict[str, Any]
Time = Annotated[str, AfterValidator(timestamp)]
Count = Annotated[int, Field(ge=0)]
Handler = TypeVar("Handler", bound=Callable[..., Any])
T = TypeVar("T")
TENANT = "00000000-0000-0000-0000-000000000000"
LARGEST_BODY = 256 * 2**20
TOO_LARGE = f"A request may hold {LARGEST_BODY // 2**20} MB at most."
_logger = logging.getLogger(__name__)


class UnsupportedError(Exception):
    """Ignoring this part of a request would give a wrong answer."""


class Fields(BaseModel):
    """An object inside a request. It too refuses the fields that it does not declare."""

    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True, repr=False)  # a repr would show the key
class Site:
    """What every handler is given first: the store, and the server's addresses."""

    store: Store
    api_url: str
    web_url: str
    api_key: str


@dataclass(frozen=True)
class Request:
    """`path` and `query` are as they were sent, with their percent signs."""

    method: str
    path: str
    query: str
    content_type: str
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes
    content_type: str = "application/json"


@dataclass(frozen=True)
class _Route:
    """A handler with what it takes.

    Attributes:
        names: All the fields that a request may have.
        lists: Those that a query may repeat.
        kept: Those that the handler gets even when they are null.
    """

    pattern: re.Pattern[str]
    handler: Callable[..., Any]
    names: frozenset[str]
    lists: frozenset[str]
    kept: frozenset[str]


_routes: dict[tuple[str, str], list[_Route]] = {}
"""By method and first part of the path."""


def route(method: str, path: str, keeps: Collection[str] = ()) -> Callable[[Handler], Handler]:
    """Serve a function of the site, the `{parts}` of the path, and keyword arguments.

    A JSON list comes as `items`, and a multipart body as `parts`.

    Args:
        keeps: Further fields, which the handler takes as `**fields` and stores as they came.
    """

    def register(handler: Handler) -> Handler:
        parameters = inspect.signature(handler).parameters.values()
        named = [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
        config = ConfigDict(arbitrary_types_allowed=True)
        added = _Route(
            pattern=re.compile(re.sub(r"\{\w+\}", "([^/]+)", path)),
            handler=validate_call(config=config)(handler),
            names=frozenset([*(parameter.name for parameter in named), *keeps]),
            lists=frozenset(
                parameter.name for parameter in named if _is_list(parameter.annotation)
            ),
            kept=frozenset(keeps),
        )
        routes = _routes.setdefault((method, path.split("/")[1]), [])
        routes.append(added)
        routes.sort(key=lambda known: known.pattern.groups)  # /examples/bulk before /examples/{id}
        return handler

    return register


def _is_list(annotation: Any) -> bool:
    options = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    return any(get_origin(option) is list for option in options)


def refuse_unknown(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    """A null asks for nothing, and the SDK sends many."""
    unknown = [name for name, value in given.items() if name not in known and value is not None]
    if unknown:
        names = ", ".join(f"{name}=" for name in unknown)
        raise UnsupportedError(f"{names} in {where}")


def page_of(items: Iterable[T], offset: int, limit: int) -> list[T]:
    return list(islice(items, offset, offset + limit))


def cursor_page(items: Iterable[T], cursor: int, size: int) -> tuple[list[T], str | None]:
    """A page, and the cursor of the next one if there is any."""
    page = page_of(items, cursor, size + 1)
    next_cursor = str(cursor + size) if len(page) > size else None
    return page[:size], next_cursor


def answer(site: Site, request: Request) -> Response:
    if len(request.body) > LARGEST_BODY:
        return _refusal(413, TOO_LARGE)
    try:
        result = _dispatch(site, request)
    except UnsupportedError as error:
        return _unsupported(str(error))
    except ValidationError as error:
        return _invalid(error, request)
    except NotFoundError as error:
        return _refusal(404, str(error))
    except TakenError as error:
        return _refusal(409, str(error))
    except ValueError as error:
        return _refusal(422, f"The request is not valid: {error}")
    except (AttributeError, KeyError, TypeError, OverflowError, RecursionError) as error:
        return _refusal(422, f"The request is not valid: {error!r}")
    except sqlite3.Error as error:
        detail = f"The store at {site.store.folder} failed: {error}"
        _logger.error(detail)
        return _refusal(507, detail)  # the SDK would meet a 500 with minutes of retries
    return result if isinstance(result, Response) else Response(200, dumps(result))


def _dispatch(site: Site, request: Request) -> Any:
    where = f"{request.method} {request.path}"
    first_part = request.path.removeprefix("/").partition("/")[0]
    for candidate in _routes.get((request.method, first_part), ()):
        if found := candidate.pattern.fullmatch(request.path):
            given = _query_fields(request.query, candidate.lists) | _body_fields(request)
            refuse_unknown(given, candidate.names, where)
            arguments = {
                name: value
                for name, value in given.items()
                if value is not None or name in candidate.kept
            }
            return candidate.handler(site, *map(unquote, found.groups()), **arguments)
    raise UnsupportedError(where)


def _query_fields(query: str, lists: Collection[str]) -> Json:
    fields: Json = {}
    for name, value in parse_qsl(query, keep_blank_values=True) if query else ():
        if name in lists:
            fields.setdefault(name, []).append(value)
        elif name in fields:
            raise UnsupportedError(f"more than one {name}=")
        else:
            fields[name] = value
    return fields


def _body_fields(request: Request) -> Json:
    if request.content_type.startswith("multipart/"):
        return {"parts": read_parts(request.content_type, request.body)}
    body = json.loads(request.body) if request.body else {}
    return body if isinstance(body, dict) else {"items": body}


def _invalid(error: ValidationError, request: Request) -> Response:
    problems = []
    for problem in error.errors(include_url=False):
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            return _unsupported(f"{name}= in {request.method} {request.path}")
        problems.append(f"{name}: {problem['msg']}")
    return _refusal(422, f"The request is not valid: {'; '.join(problems[:5])}")


def _unsupported(what: str) -> Response:
    detail = f"LocalClient does not support {what}. Use a langsmith.Client for it."
    _logger.warning(detail)  # the SDK swallows the errors of some calls
    return _refusal(501, detail)


def _refusal(status: int, detail: str) -> Response:
    return Response(status, dumps({"detail": detail}))
