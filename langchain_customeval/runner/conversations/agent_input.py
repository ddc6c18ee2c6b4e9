"""The form in which an agent takes a conversation."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.prompts import MessagesPlaceholder
from langchain_core.runnables import Runnable, RunnableLambda, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.history import RunnableWithMessageHistory

from langchain_customeval._support.compat.langgraph import is_remote_graph
from langchain_customeval._support.records import listed
from langchain_customeval._support.signatures import signature_of
from langchain_customeval.failures import InputError
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.text import transcript
from langchain_customeval.runner.calling import parameter_names
from langchain_customeval.runner.inputs import first_step, input_schema, takes_text
from langchain_customeval.runner.options import ApplicationLike

InputForm = Literal["messages", "text", "state", "variables", "fields"]
_LIST_PARAMETERS = ("messages", "history", "conversation", "chat")
_TEXT_PARAMETERS = ("message", "text", "question", "query", "prompt")
_FURTHER_PARAMETERS = ("history", "chat_history", "thread_id", "session_id", "config")


@dataclass(frozen=True)
class Turn:
    """What there is to give an agent.

    Attributes:
        messages: All so far, or only the new one where the agent keeps the others.
        text: The user's new message.
        fields: The row's other inputs, or a graph's last state.
    """

    messages: list[BaseMessage]
    text: str
    thread_id: str
    fields: Mapping[str, Any]


class AgentInput:
    """How an agent takes a turn. It is found once, from the agent's signature or its parts.

    Attributes:
        keeps_history: Whether the agent remembers earlier turns, and so gets only the new message.
        form: A list of "messages"; the new message's "text"; a graph's "state"; a prompt's
            "variables"; or, where nothing is known, a dict with all the "fields".
    """

    def __init__(self, agent: ApplicationLike) -> None:
        self.keeps_history = False
        self.form: InputForm = "fields"
        self._names: list[str] = []
        self._placeholders: list[str] = []
        self._further: list[str] = []
        if isinstance(agent, Runnable):
            self._read_runnable(agent)
        elif callable(agent):
            self._read_first_parameter(agent)
            self._read_further_parameters(agent)

    def _read_runnable(self, agent: Runnable[Any, Any]) -> None:
        parts = list(_parts(agent))
        for part in parts:
            if isinstance(part, RunnableWithMessageHistory):
                self.keeps_history = True
                if part.input_messages_key:
                    self.form = "variables"
                    self._names = [part.input_messages_key]
                else:
                    self.form = "messages"
                return
        self.keeps_history = any(
            is_remote_graph(part) or getattr(part, "checkpointer", None) for part in parts
        )
        # pydantic names the field of a schema that is not an object "root".
        self._names = [name for name in input_schema(agent).get("properties", {}) if name != "root"]
        first = first_step(agent)
        if isinstance(first, BaseLanguageModel):
            self.form = "messages"
        elif takes_text(agent):
            self.form = "text"
        elif isinstance(first, RunnableLambda):
            self._read_first_parameter(getattr(first, "func", None) or first.afunc)
        elif "messages" in self._names:
            self.form = "state"
        else:
            self.form = "variables"
            self._read_prompts(agent)

    def _read_prompts(self, chain: Runnable[Any, Any]) -> None:
        """A chain that passes its input on, as `create_retrieval_chain` does, names no field."""
        histories: list[str] = []
        for prompt in chain.get_prompts():
            histories += [name for name in prompt.input_variables if "history" in name]
            for message in getattr(prompt, "messages", ()):
                is_placeholder = isinstance(message, MessagesPlaceholder)
                if is_placeholder and message.variable_name != "agent_scratchpad":
                    self._placeholders.append(message.variable_name)
        self._names = [*(self._names or ["input"]), *self._placeholders, *histories]

    def _read_first_parameter(self, function: Callable[..., Any]) -> None:
        first = next(iter(parameter_names(function)), None)
        if first in _LIST_PARAMETERS:
            self.form = "messages"
        elif first in _TEXT_PARAMETERS:
            self.form = "text"

    def _read_further_parameters(self, function: Callable[..., Any]) -> None:
        for name in parameter_names(function)[1:]:
            parameter = signature_of(function).parameters[name]
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if name in _FURTHER_PARAMETERS:
                self._further.append(name)
            elif name != "resources" and parameter.default is parameter.empty and not is_variadic:
                raise InputError(
                    f"The agent takes {name!r}, which converse cannot supply. After its first "
                    f"parameter it may take {listed([*_FURTHER_PARAMETERS, 'resources'])}."
                )

    def value(self, turn: Turn) -> Any:
        """The Runnable's input, or the function's first argument."""
        if self.form == "messages":
            return turn.messages
        if self.form == "text":
            return turn.text
        if self.form == "fields":
            given = {"messages": turn.messages, "input": turn.text, "thread_id": turn.thread_id}
            return {**turn.fields, **given}
        own = {name: turn.fields[name] for name in self._names if name in turn.fields}
        if self.form == "state":
            return own | {"messages": turn.messages}
        return {name: self._variable(name, turn) for name in self._names} | own

    def _variable(self, name: str, turn: Turn) -> Any:
        if name in self._placeholders:
            has_text = not set(self._placeholders).issuperset(self._names)
            return turn.messages[:-1] if has_text else turn.messages
        if "history" in name:
            return transcript(read_messages(turn.messages[:-1]) or [])
        return turn.text

    def keywords(self, turn: Turn) -> dict[str, Any]:
        """A function's further arguments."""
        earlier = turn.messages[:-1]
        known = {
            "history": earlier,
            "chat_history": earlier,
            "thread_id": turn.thread_id,
            "session_id": turn.thread_id,
            "config": {"configurable": {"thread_id": turn.thread_id}},
        }
        return {name: known[name] for name in self._further}


def _parts(runnable: Runnable[Any, Any]) -> Iterator[Runnable[Any, Any]]:
    yield runnable
    if isinstance(runnable, RunnableBindingBase):
        yield from _parts(runnable.bound)
    elif isinstance(runnable, RunnableSequence):
        for step in runnable.steps:
            yield from _parts(step)
