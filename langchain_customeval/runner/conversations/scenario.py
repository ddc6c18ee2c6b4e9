"""What a row says of the conversation to hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_customeval._support.records import listed
from langchain_customeval.core.fields import CONTEXT_NAMES
from langchain_customeval.datasets.cells import is_blank, parse_structure
from langchain_customeval.datasets.names import normalised_name
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.text import as_text
from langchain_customeval.runner.conversations.simulated_user import SimulatedUser

_TURNS = ("turns", "messages", "conversation")
_GOALS = ("goal", "scenario")
_PERSONAS = ("persona", "user_description")


@dataclass
class Scenario:
    """A row, read for a conversation.

    Attributes:
        opening: The system messages that the data's conversation begins with.
        turns: The user's messages that are written out. A simulated user goes on after them.
        others: The row's other inputs, which the agent may see.
    """

    opening: list[BaseMessage]
    turns: list[BaseMessage]
    goal: str
    persona: str | None
    others: dict[str, Any]


def read_scenario(
    inputs: Mapping[str, Any], metadata: Mapping[str, Any], user: SimulatedUser | None
) -> Scenario:
    columns = {**metadata, **inputs}
    script = _column(columns, _TURNS)
    goal = _column(columns, _GOALS, user.goal_key if user else None)
    persona = _column(columns, _PERSONAS, user.persona_key if user else None)
    only_input = _only_input(inputs, (script, goal, persona))
    if user and goal is None:
        goal = only_input
    elif user is None and script is None:
        script = only_input
    required = goal if user else script
    if required is None:
        needed = "a goal" if user else "turns, or converse a SimulatedUser"
        message = f"The row has the columns {listed(columns)}. Give it {needed}."
        raise EvaluationError(ErrorKind.MISSING_FIELD, message)
    messages = _messages(script)
    return Scenario(
        opening=[message for message in messages if message.type == "system"],
        turns=[message for message in messages if message.type == "human"],
        goal=as_text(goal),
        persona=as_text(persona) or None,
        others=_visible_inputs(inputs, (script, goal, persona)),
    )


def _visible_inputs(inputs: Mapping[str, Any], hidden_values: tuple[Any, ...]) -> dict[str, Any]:
    """The input's column is there under two names, so it is also hidden by its value."""
    hidden_names = set(
        map(normalised_name, (*_TURNS, *_GOALS, *_PERSONAS, "input", "expected_outcome"))
    )
    return {
        name: value
        for name, value in inputs.items()
        if normalised_name(name) not in hidden_names and value not in hidden_values
    }


def _column(columns: Mapping[str, Any], usual: tuple[str, ...], key: str | None = None) -> Any:
    """The value in the column `key`, or else in the first of the usual ones that has any."""
    by_name = {normalised_name(name): value for name, value in columns.items()}
    if key is not None and normalised_name(key) not in by_name:
        message = f"The row has the columns {listed(columns)}, but no {key!r}."
        raise EvaluationError(ErrorKind.MISSING_FIELD, message)
    for name in [key] if key else usual:
        value = by_name.get(normalised_name(name))
        if not is_blank(value) and value != []:
            return value
    return None


def _only_input(inputs: Mapping[str, Any], taken: tuple[Any, ...]) -> Any:
    """The row's single input, unless it already serves as something else."""
    own = [value for name, value in inputs.items() if name not in CONTEXT_NAMES]
    found = inputs.get("input", own[0] if len(own) == 1 else None)
    return None if is_blank(found) or found in taken else found


def _messages(script: Any) -> list[BaseMessage]:
    if script is None:
        return []
    if isinstance(script, str) and isinstance(parsed := parse_structure(script), list):
        script = parsed
    items = list(script) if isinstance(script, list | tuple) else [script]
    messages: list[BaseMessage] = []
    for item in items:
        if isinstance(item, Mapping) and len(item) == 1 and item.keys() <= {"user", "assistant"}:
            [item] = item.items()  # as YAML's "- user: Hello" gives it
        messages += read_messages([item]) or [HumanMessage(as_text(item))]
    if not any(message.type == "human" for message in messages):
        raise EvaluationError(ErrorKind.MISSING_FIELD, "The row's turns have no user message.")
    return messages
