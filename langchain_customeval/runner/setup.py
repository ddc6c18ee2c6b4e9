"""Entering and leaving the user's context manager around one row."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import copy_context
from typing import Any

from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.records import ABSENT
from langchain_customeval._support.signatures import signature_of
from langchain_customeval._support.threads import in_thread
from langchain_customeval.core.resources import resources_variable
from langchain_customeval.core.row import Row
from langchain_customeval.failures import ErrorKind, Failure, InputError
from langchain_customeval.traces.callbacks import Recorder

_PARAMETERS = ("inputs", "metadata")
_logger = logging.getLogger("langchain_customeval")


class Setup:
    """A function that gives a context manager, sync or async, or a generator that yields once."""

    def __init__(self, make: Callable[..., Any]) -> None:
        if not callable(make) or isinstance(make, AbstractContextManager):
            raise InputError(
                "setup must be a function that gives a context manager, so that each row gets its "
                "own. Pass the function, without calling it."
            )
        self._make = make
        self._roles = _parameter_roles(make)

    async def enter(self, row: Row, stack: AsyncExitStack) -> Failure | None:
        """Make the row's resources current until `stack` is closed, or else say why not."""
        try:
            # Its own steps are not the row's. Those of a task that it leaves running are strays.
            with Recorder():
                await self._enter(row, stack)
        except Exception as error:
            return Failure(ErrorKind.SETUP_ERROR, f"setup failed: {Failure.of(error).message}")
        return None

    async def _enter(self, row: Row, stack: AsyncExitStack) -> None:
        given = {"inputs": row.inputs or {}, "metadata": dict(row.metadata)}
        arguments = {name: private_copy(given[role]) for name, role in self._roles.items()}
        made = await in_thread(self._make, **arguments)
        if inspect.isawaitable(made) and not hasattr(made, "__aenter__"):
            made = await made
        resources = await stack.enter_async_context(_as_async_manager(made))
        token = resources_variable.set(resources)
        stack.callback(resources_variable.reset, token)


def _parameter_roles(make: Callable[..., Any]) -> dict[str, str]:
    """For each parameter to fill, whether it gets the row's "inputs" or its "metadata"."""
    roles: dict[str, str] = {}
    unknown: list[str] = []
    for name, parameter in signature_of(make).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name in _PARAMETERS:
            roles[name] = name
        elif parameter.default is parameter.empty:
            unknown.append(name)
    if len(unknown) == 1 and not roles:  # An only parameter may have any name.
        return {unknown[0]: "inputs"}
    if unknown:
        raise InputError(f"setup takes {unknown[0]!r}. It may take only inputs and metadata.")
    return roles


async def clean_up(stack: AsyncExitStack, row: Row) -> None:
    """The manager is never shown an error, so that what follows a bare `yield` runs too."""
    try:
        await stack.aclose()
    except Exception as error:
        _logger.warning("Cleaning up row %s failed. %s", row.number, Failure.of(error).message)


def _as_async_manager(made: Any) -> Any:
    if inspect.isasyncgen(made):
        return asynccontextmanager(lambda: made)()
    if inspect.isgenerator(made):
        return _on_threads(contextmanager(lambda: made)())
    if hasattr(made, "__aenter__"):
        return made
    if hasattr(made, "__enter__"):
        return _on_threads(made)
    raise TypeError(f"setup gave {type(made).__name__}, which is not a context manager.")


@asynccontextmanager
async def _on_threads(manager: AbstractContextManager[Any]) -> AsyncIterator[Any]:
    """Enter and leave it on threads, as it may block. The row sees its context variables."""
    context = copy_context()
    resources = await in_thread(context.run, manager.__enter__)
    tokens = []
    for variable, value in context.items():
        if variable.get(ABSENT) is not value:
            tokens.append(variable.set(value))
    try:
        yield resources
    finally:
        for token in tokens:
            token.var.reset(token)
        await in_thread(context.run, manager.__exit__, None, None, None)
