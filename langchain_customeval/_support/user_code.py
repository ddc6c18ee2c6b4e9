"""Telling the user's own code from that of installed libraries."""

import sys
import sysconfig
from types import FrameType

_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def is_users_code(module: str, path: str) -> bool:
    """Whether the module of this name and path is neither a library's nor this package's."""
    # In an editable install, this package is outside the libraries' folders.
    is_ours = module.partition(".")[0] == "langchain_customeval"
    return not is_ours and not path.startswith(_LIBRARY_FOLDERS)


def is_called_by_user() -> bool:
    """Whether the function that asks was called from the user's own code.

    Helpers such as `asyncio.create_task` and `asyncio.gather` count as whoever called them.
    """
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_globals.get("__name__") == "asyncio.tasks":
        frame = frame.f_back
    if frame is None:
        return False
    return is_users_code(frame.f_globals.get("__name__", ""), frame.f_code.co_filename)
