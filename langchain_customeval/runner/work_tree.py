"""The files that an application may read its prompts from, by which a resume sees an edit."""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from langchain_customeval.core.spec import digest

_TIMEOUT_SECONDS = 5


def git_metadata() -> dict[str, Any]:
    """`{"git": {"commit", "branch", "dirty"}}` for the working directory. Empty outside git."""
    status = _git("status", "--porcelain=v2", "--branch", "-uno")
    if not status:
        return {}
    lines = status.splitlines()
    # Such as "# branch.head main". Every other line is a changed file.
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if headers["branch.oid"] == "(initial)":
        return {}
    branch = None if headers["branch.head"] == "(detached)" else headers["branch.head"]
    dirty = any(not line.startswith("# ") for line in lines)
    return {"git": {"commit": headers["branch.oid"], "branch": branch, "dirty": dirty}}


def tracked_files_digest() -> str | None:
    """A hash of the tracked files as they are on disk, whether or not an edit is committed."""
    if not (listing := _git("ls-files", "-z", "--stage", ":/")):
        return None
    blobs = {}
    for line in filter(None, listing.split("\0")):  # "mode hash stage", a tab, and the path
        fields, _, name = line.partition("\t")
        blobs[name] = fields.split()[1]
    edited = [
        name for name in (_git("ls-files", "-z", "--modified", ":/") or "").split("\0") if name
    ]
    present = [name for name in edited if os.path.isfile(name)]
    hashes = (
        _git("hash-object", "--stdin-paths", given="\n".join(map(os.path.abspath, present)))
        if present
        else ""
    )
    blobs |= dict.fromkeys(edited, "") | dict(zip(present, (hashes or "").split(), strict=False))
    return digest(sorted(blob for blob in blobs.values() if blob))


def _git(*arguments: str, given: str = "") -> str | None:
    """What it prints. None outside git."""
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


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
