"""What we use of langsmith beyond its documented interface, for `langsmith.test` and its mark."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langsmith import Client, expect, run_trees

from langchain_customeval._support.closures import closure_of


def decorators_options(test: Callable[..., Any]) -> Mapping[str, Any]:
    """The arguments of the `@langsmith.test` that a function has, at any depth of decorators."""
    layer: Any = getattr(test, "__func__", test)
    while inspect.isfunction(layer):
        if options := closure_of(layer).get("langtest_extra"):
            return dict(options)
        layer = getattr(layer, "__wrapped__", None)
    return {}


def suites_client(test: Callable[..., Any], options: Mapping[str, Any]) -> Client | None:
    """The client of a test's suite, if an earlier test has started that."""
    from langsmith.testing import _internal  # it imports pytest, which is slow

    name = options.get("test_suite_name") or _internal._get_test_suite_name(test)
    suite = (_internal._LangSmithTestSuite._instances or {}).get(name)
    return suite.client if suite else None


@contextmanager
def default_client(client: Client) -> Iterator[None]:
    """Make this the process's default client for a while.

    `langsmith.configure` cannot put the earlier one back. `expect` remembers the first it used.
    """
    default = run_trees._CLIENT
    remembered = expect._client
    run_trees._CLIENT = client
    expect._client = client
    try:
        yield
    finally:
        run_trees._CLIENT = default
        expect._client = remembered
