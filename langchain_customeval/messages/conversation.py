"""Telling what an application added to a conversation from what it was given."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from langchain_customeval._support.records import ABSENT, lookup
from langchain_customeval.messages.blocks import fields_of
from langchain_customeval.messages.reader import calls_of


def added_messages(given: Sequence[BaseMessage], returned: list[BaseMessage]) -> list[BaseMessage]:
    """The returned messages that follow the given ones, which a graph repeats.

    An application may put a system message first, or drop old messages. So the end of the input
    is looked for, where most of the messages before it are also the input's.
    """
    if not given or not any(isinstance(message, HumanMessage) for message in returned):
        return returned
    end = _end_of_longest_match(list(map(_identity, given)), list(map(_identity, returned)))
    if not end and (question := given[-1].text.strip()):
        # The application put the question into a message of its own wording.
        for index, message in enumerate(returned):
            if message.type == "human" and question in message.text:
                end = index + 1
    return returned[end:]


def _end_of_longest_match(given: Sequence[object], returned: Sequence[object]) -> int:
    """Where in `returned` the longest copy of the end of `given` stops. 0 where there is none."""
    best_length = 0
    best_end = 0
    for end in range(1, len(returned) + 1):
        length = 0
        while length < min(end, len(given)) and returned[end - 1 - length] == given[-1 - length]:
            length += 1
        if length > best_length:
            best_length = length
            best_end = end
    return best_end


def last_turn(messages: list[BaseMessage]) -> list[BaseMessage]:
    """The messages after the user's last one."""
    for index in reversed(range(len(messages))):
        if isinstance(messages[index], HumanMessage):
            return messages[index + 1 :]
    return list(messages)


def _identity(message: BaseMessage) -> tuple[Any, ...]:
    return message.type, message.text, [(call.name, call.args) for call in calls_of(message)]


def final_answer(added: Sequence[BaseMessage]) -> BaseMessage | None:
    """The last message, unless it is the user's or an error. A tool's result may end a run."""
    said = [message for message in added if not isinstance(message, SystemMessage)]
    if not said or isinstance(said[-1], HumanMessage):
        return None
    return None if getattr(said[-1], "status", None) == "error" else said[-1]


def conversation_in(record: Any) -> Any:
    """The `messages` field of a graph's state, also where that state is wrapped. Else None."""
    found = lookup(record, "messages") if fields_of(record) else ABSENT
    return None if found is ABSENT else found
