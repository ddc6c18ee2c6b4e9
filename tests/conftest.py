"""Fixtures for every test: a clean environment, and a scripted judge on loopback."""

import os

import pytest
from langsmith import utils

from benchmarks.harness import JudgeServer


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch, tmp_path):
    """No test sees a developer's keys or writes a store into the checkout."""
    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_", "CUSTOMEVAL_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    utils.get_env_var.cache_clear()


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
