"""The files that an application may read its prompts from, by which a resume sees an edit."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from langchain_customeval.runner.git import tracked_files_digest

_TRACKED = "the files that git tracks"
_PROMPT_SUFFIXES = (".txt", ".md", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2", ".mustache")
_MOST_LOOKED_AT = 2000
_MOST_KEPT = 100
_LARGEST_BYTES = 200_000


def work_tree() -> dict[str, str]:
    """A hash of git's tracked files, and of each text file near the working directory.

    The names are hashed too, as a saved experiment has them.
    """
    return {_short(name.encode(errors="replace")): digest for name, digest in _digests()}


def edited_since(earlier: Mapping[str, str]) -> list[str]:
    """The names of what has changed. A file that is new was no prompt of the earlier run."""
    return [
        name
        for name, digest in _digests()
        if earlier.get(_short(name.encode(errors="replace")), digest) != digest
    ]


def _digests() -> Iterator[tuple[str, str]]:
    if digest := tracked_files_digest():
        yield _TRACKED, digest
    names = (name for name in islice(_files(), _MOST_LOOKED_AT) if name.endswith(_PROMPT_SUFFIXES))
    for path in map(Path, islice(names, _MOST_KEPT)):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST_BYTES:
                yield str(path), _short(path.read_bytes())


def _files() -> Iterator[str]:
    """The nearest first."""
    folders = ["."]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(islice(entries, _MOST_LOOKED_AT), key=lambda entry: entry.name):
                if entry.name.startswith((".", "__", "node_modules", "site-packages")):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                yield entry.path


def _short(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
