"""What is kept of a batch, so that another process can collect it."""

from dataclasses import dataclass
from typing import Protocol


@dataclass
class SentBatch:
    """It is kept before it is sent, and again once the provider has given it an `id`.

    Attributes:
        tag: Our own name for it.
    """

    tag: str
    time: float
    request_ids: list[str]
    id: str | None = None


class BatchLog(Protocol):
    """The batches of one experiment. Every call blocks."""

    def batches(self) -> list[SentBatch]: ...

    def put(self, batch: SentBatch) -> None: ...

    def remove(self, tag: str) -> None: ...
