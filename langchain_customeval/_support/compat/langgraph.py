"""What we use of LangGraph. It need not be installed, and is imported only by those who use it."""

import sys
from functools import cache
from typing import Any


def is_graph_error(error: BaseException, name: str) -> bool:
    """Whether it is an instance of the class of this name in `langgraph.errors`."""
    return isinstance(error, getattr(sys.modules.get("langgraph.errors"), name, ()))


def hear_graph_events(handler: object) -> None:
    """In `on_chain_start`: have LangGraph call this handler's `on_interrupt`.

    It does so only for a subclass of its own handler, and looks for those just after a graph's
    start. The application may import LangGraph later than the handler is made.
    """
    base = getattr(sys.modules.get("langgraph.callbacks"), "GraphCallbackHandler", None)
    if base is not None and not isinstance(handler, base):
        own: type = type(handler)
        handler.__class__ = _subclass_of_both(own, base)


@cache
def _subclass_of_both(own: type, base: type) -> type:
    return type(own.__name__, (own, base), {})


def is_remote_graph(runnable: object) -> bool:
    remote = getattr(sys.modules.get("langgraph.pregel.remote"), "RemoteGraph", ())
    return isinstance(runnable, remote)


def is_local_graph(runnable: object) -> bool:
    return isinstance(runnable, getattr(sys.modules.get("langgraph.pregel"), "Pregel", ()))


def with_own_checkpointer(graph: Any) -> Any:
    """A copy that can be resumed, of a graph that was compiled to get one where it is deployed."""
    from langgraph.checkpoint.memory import InMemorySaver

    return graph.copy({"checkpointer": InMemorySaver()})


def resume_command(answers: dict[str, Any]) -> Any:
    """The input that answers interrupts, by their ids."""
    from langgraph.types import Command

    return Command(resume=answers)
