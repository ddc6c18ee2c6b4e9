"""How much a file may hold."""

from pathlib import Path

from langchain_customeval.failures import InputError

LARGEST_FILE = 2**30
_ALWAYS_UNPACKED = 2**27
"""Up to this size, a file is unpacked however well it was compressed."""
_HIGHEST_RATIO = 200


def check_unpacked(path: Path, size: int) -> None:
    """Refuse a compressed file that has been found to hold at least `size` bytes, if too many."""
    if size > LARGEST_FILE:
        raise InputError("it unpacks to more than 1 GB. Split it.")
    if size > _ALWAYS_UNPACKED and size > _HIGHEST_RATIO * path.stat().st_size:
        raise InputError(
            f"it unpacks to more than {_HIGHEST_RATIO} times its size. If you trust it, save it "
            "as plain CSV or JSONL."
        )
