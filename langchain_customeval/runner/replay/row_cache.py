"""Replaying the judges and the simulated user, whose cache a fresh clone does not have."""

from dataclasses import dataclass
from typing import Any

from langchain_customeval.core.row import Row
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.runner.replay.baseline import has_mask

Reply = dict[str, Any]


@dataclass
class RowCache:
    """The run's cache, with the baseline's replies before it. The row keeps those that it used."""

    shared: ReplyCache
    row: Row
    earlier: dict[str, Reply]

    def get(self, key: str) -> Reply | None:
        reply = self.earlier.get(key)
        if reply is None or has_mask(reply):
            reply = self.shared.get(key)
        if reply is not None:
            self._keep(key, reply)
        return reply

    def put(self, key: str, reply: Reply) -> None:
        self.shared.put(key, reply)
        self._keep(key, reply)

    def _keep(self, key: str, reply: Reply) -> None:
        if self.row.replies is None:
            self.row.replies = {}
        self.row.replies[key] = {name: item for name, item in reply.items() if item is not None}
