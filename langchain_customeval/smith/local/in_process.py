"""A `requests` session that hands its calls to the API on the caller's own thread.

A socket and a hop to the server's thread cost several times what the answer does. An adapter
would save those, but `requests` would still take as long as the answer to merge cookies, hooks
and proxy settings that play no part here.
"""

import io
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import requests

from langchain_customeval.smith import local as api


class InProcessSession(requests.Session):
    """Calls for any other address, such as the viewer's, are sent as usual."""

    def __init__(self, site: api.Site) -> None:
        super().__init__()
        self.trust_env = False  # or a proxy would get the traffic
        self._site = site

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        site = self._site
        if args or not url.startswith(f"{site.api_url}/") or url.startswith(site.web_url):
            return super().request(method, url, *args, **options)
        path, _, query = url.removeprefix(site.api_url).partition("?")
        query = "&".join(filter(None, [query, _encoded(options.get("params") or {})]))
        answered = api.answer(site, api.Request(method.upper(), path, query, *_body(options)))
        response = requests.Response()
        response.status_code = answered.status
        response.reason = HTTPStatus(answered.status).phrase
        response.headers["Content-Type"] = answered.content_type
        response.encoding = "utf-8"
        response.raw = io.BytesIO(answered.body)
        response.url = url
        return response


def _encoded(params: Mapping[str, Any]) -> str:
    """As `requests` writes them: a name once for each of its values, and not at all for None."""
    pairs = []
    for name, given in params.items():
        is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        values = given if is_many else [given]
        pairs += [(name, value) for value in values if value is not None]
    return urlencode(pairs, doseq=True)


def _body(options: Mapping[str, Any]) -> tuple[str, bytes]:
    """The content type and the bytes."""
    content_type = (options.get("headers") or {}).get("Content-Type", "")
    body = options.get("data")
    if options.get("files") or options.get("json") is not None:
        prepared = requests.PreparedRequest()
        prepared.prepare_headers(None)
        prepared.prepare_body(body, options.get("files"), options.get("json"))
        content_type = prepared.headers["Content-Type"]
        body = prepared.body
    if body is not None and hasattr(body, "read"):  # the SDK streams a large multipart body
        body = body.read()
    if isinstance(body, str):
        body = body.encode()
    return content_type, body or b""
