"""Taking turns, so that no more programs or queries run at once than there are cores."""

import os
import sys
import threading
from functools import cache

_counting = threading.Lock()


def count_cores() -> int:
    """Those that this process may use. A Ray worker has only its share of the node's."""
    ray = sys.modules.get("ray")
    if ray and ray.is_initialized() and (context := ray.get_runtime_context()).get_actor_id():
        return max(1, int(context.get_assigned_resources().get("CPU", 1)))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def a_core() -> threading.Semaphore:
    """A context that waits for a free core, and holds it."""
    with _counting:
        return _free_cores(os.getpid())


@cache
def _free_cores(process: int) -> threading.Semaphore:
    """By process, as a fork would inherit cores that nobody gives back."""
    return threading.Semaphore(count_cores())
