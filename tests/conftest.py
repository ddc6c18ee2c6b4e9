"""Servers on loopback, a local client and a fast clock."""

import asyncio
import time

import pytest
from hypothesis import settings

from langchain_customeval import LocalClient
from langchain_customeval.llm import pace
from tests.processes import JudgeServer
from tests.support import Endpoint

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def _judge_process():
    with JudgeServer() as server:
        yield server


@pytest.fixture
def judge_server(_judge_process, monkeypatch):
    """The scripted judge with fresh counts and no latency, as the default judge's endpoint."""
    _judge_process.configure(latency=0)
    for name, value in _judge_process.environment.items():
        monkeypatch.setenv(name, value)
    return _judge_process


@pytest.fixture
def endpoint():
    """Makes recording servers, and closes them."""
    made = []

    def make(*answer):
        server = Endpoint(*answer)
        made.append(server)
        return server

    yield make
    for server in made:
        server.close()


@pytest.fixture
def client():
    with LocalClient() as local:
        yield local


@pytest.fixture
def waits(monkeypatch):
    """Runs the judge's clock 100 times as fast, and lists the waits that it asked for."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)
        await asyncio.sleep(seconds / 100)

    monkeypatch.setattr(pace, "sleep", sleep)
    monkeypatch.setattr(pace, "monotonic", lambda: time.monotonic() * 100)
    monkeypatch.setattr(pace, "_paces", {})
    return asked
