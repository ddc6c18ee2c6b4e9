"""Which commit of the user's code a run was made at."""

import os
import subprocess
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
