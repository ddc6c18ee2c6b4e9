"""Telling the user's own code from that of installed libraries."""

import sysconfig
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})


def is_users_code(module: str, path: str) -> bool:
    """Whether the module of this name and path is neither a library's nor this package's."""
    # In an editable install, this package is outside the libraries' folders.
    is_ours = module.partition(".")[0] == "langchain_customeval"
    return not is_ours and not _is_installed(path)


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
