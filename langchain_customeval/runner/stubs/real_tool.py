"""The real tool, for a stub that asks for it."""

import inspect
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_customeval._support.threads import in_thread


@dataclass
class RealTool:
    """One call of a stubbed tool. A `Stub`'s function gets it as `real`.

    It runs the tool's own code inside the stub's step, with whatever LangChain injected.

    Example:
        >>> from langchain_core.tools import tool
        >>> from langchain_customeval import Stub, evaluate, is_empty
        >>> @tool
        ... def search(query: str) -> str:
        ...     '''Search the shop.'''
        ...     return f"Found {query}."
        >>> stub = Stub(search, lambda arguments, row, real: real.invoke(arguments).upper())
        >>> app = lambda inputs: search.invoke({"query": inputs["input"]})
        >>> [row] = evaluate(app, [{"input": "tea"}], [is_empty], stubs=[stub]).rows()
        >>> row.outputs
        {'output': 'FOUND TEA.'}
    """

    _function: Callable[..., Any]
    _by_position: dict[str, Any]
    _by_name: dict[str, Any]
    _injected: dict[str, Any]
    _wait: Callable[[Coroutine[Any, Any, Any]], Any]
    _has_artifact: bool
    _artifact: Any = field(default=None, init=False)
    _is_called: bool = field(default=False, init=False)

    def invoke(self, arguments: Mapping[str, Any] | None = None) -> Any:
        """Run the real tool, sync or async, and return its result.

        Args:
            arguments: By default, those of the call.
        """
        return self._content(self._finished(self._start(arguments)))

    async def ainvoke(self, arguments: Mapping[str, Any] | None = None) -> Any:
        """The async form of `invoke`."""
        result = await in_thread(self._start, arguments)
        return self._content(await result if inspect.iscoroutine(result) else result)

    @property
    def _arguments(self) -> dict[str, Any]:
        return self._by_position | self._by_name

    def _start(self, arguments: Mapping[str, Any] | None) -> Any:
        self._is_called = True
        by_name = self._arguments if arguments is None else dict(arguments)
        by_position = [by_name.pop(name, value) for name, value in self._by_position.items()]
        return self._function(*by_position, **by_name, **self._injected)

    def _finished(self, result: Any) -> Any:
        return self._wait(result) if inspect.iscoroutine(result) else result

    def _content(self, result: Any) -> Any:
        if self._has_artifact:
            result, self._artifact = result
        return result

    def _as_returned(self, result: Any) -> Any:
        """A stub's result in the form that the tool's own code gives."""
        is_pair = isinstance(result, tuple) and len(result) == 2
        return (result, self._artifact) if self._has_artifact and not is_pair else result
