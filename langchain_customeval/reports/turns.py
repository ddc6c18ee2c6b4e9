"""Numbering the turns of a conversation as `EachTurnEvaluator` does."""

from collections.abc import Mapping
from dataclasses import replace

from langchain_customeval.reports.content import Content, Conversation, Text, Turn

_REPLYING = ("assistant", "tool")


def _starts(content: Content | None) -> list[int]:
    """Where each run of the assistant's and the tools' messages starts."""
    roles = [turn.role for turn in content.turns] if isinstance(content, Conversation) else []
    return [
        place
        for place, (before, role) in enumerate(zip(["", *roles], roles, strict=False))
        if role in _REPLYING and before not in _REPLYING
    ]


def count_turns(content: Content | None) -> int:
    return len(_starts(content))


def numbered(
    content: Content, earlier: int, failed_by: Mapping[int, list[str]], anchor: str
) -> Content:
    """A conversation with its turns numbered, after `earlier` ones. A text is then the next turn.

    Args:
        failed_by: For each turn that went wrong, the keys of the scores that say so.
        anchor: Starts each turn's id.
    """
    if earlier and isinstance(content, Text):
        content = Conversation([Turn("assistant", None, [content])])
    if not isinstance(content, Conversation):
        return content
    turns = list(content.turns)
    for number, place in enumerate(_starts(content), earlier + 1):
        turns[place] = replace(
            turns[place],
            number=number,
            failed_by=failed_by.get(number, ()),
            id=f"{anchor}turn-{number}",
        )
    return replace(content, turns=turns)
