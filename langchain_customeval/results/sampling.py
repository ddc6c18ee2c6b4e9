"""The random order in which a run that may stop early takes its examples."""

import hashlib
from collections.abc import Hashable, Iterable
from typing import Any

from langchain_customeval.core.row import Row
from langchain_customeval.datasets.dataset import canonical
from langchain_customeval.messages.text import display_text


def cluster_of(value: Any, example: str) -> Hashable:
    """A row's cluster, from its value in the cluster column. With a blank one it stands alone."""
    return display_text(value).strip() or (example,)


def in_drawn_order(units: Iterable[Hashable], seed: int) -> list[Hashable]:
    """The distinct units, shuffled. Their order depends on neither the file's nor the others."""

    def place(unit: Hashable) -> bytes:
        return hashlib.blake2b(ascii((seed, unit)).encode(), digest_size=16).digest()

    return sorted(set(units), key=place)


def question(row: Row, *, app_ran: bool) -> tuple[bytes, bytes | None]:
    """The input with the reference, and the context. In a file of outputs, that is an output."""
    return canonical(row.inputs, row.expected), canonical(row.context) if app_ran else None


def questions_digest(rows: Iterable[Row], *, app_ran: bool) -> str:
    """A hash of what was asked, in whatever order and however often."""
    hashes = {
        hashlib.sha256(ascii((row.example, question(row, app_ran=app_ran))).encode()).digest()
        for row in rows
    }
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()
