import pytest
from langsmith import Client

from langchain_customeval.server import api
from langchain_customeval.server.http import Response
from langchain_customeval.server.loopback import LoopbackServer
from langchain_customeval.store.store import Store


@pytest.fixture
def server(tmp_path):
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
    handle, rule, seen = api.handle, {}, []

    def flaky(store, request):
        seen.append(request)
        if request.method == "POST" and request.path in rule:
            rule[request.path] -= 1
            if rule[request.path] < 0:
                return Response(b'{"detail": "refused"}', 400)
        return handle(store, request)

    def set_rule(path=None, after=0):
        rule.clear()
        rule[path] = after
        return seen

    monkeypatch.setattr(api, "handle", flaky)
    return set_rule
