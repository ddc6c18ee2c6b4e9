"""Keeping a test on this machine when `langsmith.test` or its mark is given a `LocalClient`.

The SDK gives that client the data set and the feedback, but sends the test's own trace to the
default endpoint.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langsmith import get_tracing_context, tracing_context

from langchain_customeval._support.compat.langsmith_testing import (
    decorators_options,
    default_client,
    suites_client,
)
from langchain_customeval.failures import InputError
from langchain_customeval.smith.client import local_store


@contextmanager
def tracing_locally(test: Callable[..., Any], marks_options: Mapping[str, Any]) -> Iterator[None]:
    """Trace a test that runs in this block to its client, if that is a `LocalClient`."""
    options = marks_options or decorators_options(test)
    client = options.get("client")
    if client is None or local_store(client) is None:
        yield
        return
    # The SDK sends all of a suite's examples and feedback through the client of its first test.
    suite_client = suites_client(test, options)
    if suite_client is not None and local_store(suite_client) is None:
        raise InputError(
            f"This test has a LocalClient, but its suite already reports to "
            f"{suite_client.api_url}. Pass test_suite_name= to give it a suite of its own."
        )
    context: dict[str, Any] = get_tracing_context() | {"client": client}
    # `expect`, and threads that the test starts, heed no context.
    with tracing_context(**context), default_client(client):
        yield
