from types import SimpleNamespace

import pytest
from aiohttp import web
from langsmith import Client

from langchain_customeval.smith import retrying, sending
from langchain_customeval.store.store import Store
from langchain_customeval.viewer import server as loopback
from langchain_customeval.viewer.server import LoopbackServer, refusal
from tests.unit_tests.smith.gateway import Gateway


@pytest.fixture
def server(tmp_path, fail):
    """A second local server, standing in for hosted LangSmith."""
    running = LoopbackServer(Store(tmp_path / "remote"))
    yield running
    running.close()


@pytest.fixture
def remote(server):
    """The SDK's own client, with its default batching."""
    client = Client(server.api_url, api_key=server.api_key)
    yield client
    client.close()


@pytest.fixture
def fail(monkeypatch):
    """Has the server refuse a route's POSTs after so many. Also lists every request."""
    explain_errors, rule, seen = loopback.explain_errors, {}, []

    @web.middleware
    async def flaky(request, handler):
        seen.append(SimpleNamespace(path=request.path, body=await request.read()))
        if request.method == "POST" and request.path in rule:
            rule[request.path] -= 1
            if rule[request.path] < 0:
                return refusal(400, "refused")
        return await explain_errors(request, handler)

    def set_rule(path=None, after=0):
        rule.clear()
        rule[path] = after
        return seen

    monkeypatch.setattr(loopback, "explain_errors", flaky)
    return set_rule


@pytest.fixture
def hosted(server):
    """The second server behind a gateway, which shows and can change what goes over the wire."""
    gateway = Gateway(server)
    yield gateway
    gateway.close()


@pytest.fixture
def slept(monkeypatch):
    """Lists our own waits for LangSmith, and skips them."""
    waits = []
    monkeypatch.setattr(retrying, "sleep", waits.append)
    monkeypatch.setattr(sending, "sleep", waits.append)
    return waits
