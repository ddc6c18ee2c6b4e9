"""Finding the tracer providers to listen to, without importing OpenTelemetry or setting one."""

import importlib
import sys
import threading
from typing import Any, Protocol
from weakref import WeakSet

from langchain_customeval.failures import InputError

_NOT_ITS_HOME = ("__main__", "opentelemetry.trace")
_lock = threading.Lock()
_heard: WeakSet[Any] = WeakSet()


class TracerProviderLike(Protocol):
    """The `TracerProvider` of OpenTelemetry's SDK, named without importing it."""

    def add_span_processor(self, span_processor: Any) -> None: ...


def hear_spans(provider: TracerProviderLike) -> None:
    """Add our processor, once: a provider has no way to remove one."""
    with _lock:
        if provider not in _heard:
            from langchain_customeval.traces.spans.processor import RowProcessor

            provider.add_span_processor(RowProcessor(provider))
            _heard.add(provider)


def hear_global_spans() -> bool:
    """Listen to the global provider. False if there is none yet."""
    if "opentelemetry.sdk.trace" not in sys.modules:
        return False
    # Another thread may be in the middle of importing it.
    provider = importlib.import_module("opentelemetry.trace").get_tracer_provider()
    if not hasattr(provider, "add_span_processor"):
        return False
    hear_spans(provider)
    return True


class NamedProvider:
    """A private provider. It cannot be pickled, so like a function it travels by its name."""

    def __init__(self, provider: TracerProviderLike) -> None:
        self.provider = provider

    def __reduce__(self) -> tuple[Any, ...]:
        for module_name, module in list(sys.modules.items()):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if value is self.provider and module_name not in _NOT_ITS_HOME:
                    return _imported, (module_name, name)
        raise InputError(
            "On Ray, tracer_provider= must be a global variable of a module that the workers can "
            "import, as each of them needs its own."
        )


def _imported(module: str, name: str) -> NamedProvider:
    return NamedProvider(getattr(importlib.import_module(module), name))
