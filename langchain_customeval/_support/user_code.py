"""Telling the user's own code from that of installed libraries."""

import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_FRAMEWORKS = frozenset(
    {"langchain", "langchain_classic", "langchain_core", "langchain_customeval", "langgraph"}
    | {"langchain_openai", "langsmith", "numpy", "pydantic"}
)
_users_packages: ContextVar[frozenset[str]] = ContextVar("customeval_packages", default=frozenset())


def is_users_code(module: str, path: str) -> bool:
    """Whether the module of this name and path is neither a library's nor this package's."""
    # In an editable install, this package is outside the libraries' folders.
    package = module.partition(".")[0]
    if package == "langchain_customeval":
        return False
    return package in _users_packages.get() or not _is_installed(path)


def is_framework(module: str) -> bool:
    """Whether it is Python's own, or a part of what evaluators are built on."""
    package = module.partition(".")[0]
    return package in sys.stdlib_module_names or package in _FRAMEWORKS


@contextmanager
def counting_as_users(code: Iterable[Any]) -> Iterator[None]:
    """Inside the block, the packages of these functions, classes or objects are the user's own."""
    modules = {getattr(getattr(one, "func", one), "__module__", None) or "" for one in code}
    packages = {module.partition(".")[0] for module in modules if not is_framework(module)}
    token = _users_packages.set(_users_packages.get() | packages)
    try:
        yield
    finally:
        _users_packages.reset(token)


@cache
def _is_installed(path: str) -> bool:
    """Libraries may lie outside this environment, as with `PYTHONPATH` or a user's own site."""
    file = Path(path)
    if path.startswith(_STANDARD_LIBRARY) or not _PACKAGE_FOLDERS.isdisjoint(file.parts):
        return True
    return any(
        file.relative_to(folder).parts[0] in _installed_in(folder) for folder in file.parents
    )


@cache
def _installed_in(folder: Path) -> frozenset[str]:
    """What `pip install --target` put in a folder, which may hold the user's own code too."""
    records = (package.read_text("RECORD") or "" for package in distributions(path=[str(folder)]))
    files = (line.partition(",")[0] for record in records for line in record.splitlines())
    return frozenset(file.partition("/")[0] for file in files)
