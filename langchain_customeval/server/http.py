"""Requests, responses and routes, free of any web framework."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, list[str]] = field(default_factory=dict)
    body: bytes = b""

    def one(self, name: str, default: Any = None) -> Any:
        """A query parameter. An empty one counts as absent."""
        return self.query.get(name, [default])[-1] or default


@dataclass(frozen=True)
class Response:
    body: bytes
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


class Routes(Generic[Handler]):
    """Handlers by method and path, in which `{}` stands for one segment."""

    def __init__(self) -> None:
        self._routes: list[tuple[str, re.Pattern[str], Handler]] = []

    def __call__(self, route: str) -> Callable[[Handler], Handler]:
        method, path = route.split()

        def add(handler: Handler) -> Handler:
            self._routes.append((method, re.compile(path.replace("{}", "([^/]+)")), handler))
            return handler

        return add

    def match(self, request: Request) -> tuple[Handler, tuple[str, ...]] | None:
        for method, pattern, handler in self._routes:
            if method == request.method and (found := pattern.fullmatch(request.path)):
                return handler, found.groups()
        return None
