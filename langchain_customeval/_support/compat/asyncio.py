"""What we read of asyncio beyond its documented interface."""

from asyncio import AbstractEventLoop


def waiting_callbacks(loop: AbstractEventLoop) -> int | None:
    """How many callbacks are ready to run. None for a loop that does not show it, as uvloop's."""
    ready = getattr(loop, "_ready", None)
    return None if ready is None else len(ready)
