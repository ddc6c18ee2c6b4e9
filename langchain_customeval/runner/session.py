"""One conversation with an agent: giving it each message, and reading what it added."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tracers.context import register_configure_hook

from langchain_customeval._support.copying import container_copy, private_copy
from langchain_customeval.core.case import Case
from langchain_customeval.messages.conversation import conversation_in
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.runner.agent_input import AgentInput, Turn
from langchain_customeval.runner.calling import Target

_AGENT_MESSAGE_TYPES = ("ai", "tool")


class _StateWatcher(BaseCallbackHandler):
    """Keeps each message that a graph's nodes were given, as a summary may replace it."""

    run_inline = True
    ignore_chat_model = True  # Its start would otherwise be turned into text for `on_llm_start`.

    def __init__(self) -> None:
        self.messages: dict[str, BaseMessage] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        namespace = (details.get("metadata") or {}).get("langgraph_checkpoint_ns")
        # The nodes of a sub-agent have a namespace of several parts.
        if namespace and "|" not in namespace and isinstance(inputs, dict):
            self.messages |= _by_id(inputs.get("messages"))


_watcher: ContextVar[_StateWatcher | None] = ContextVar("customeval_state_watcher", default=None)
register_configure_hook(_watcher, inheritable=True)


class Session:
    """Talks to an agent.

    Attributes:
        messages: The conversation so far, with the agent's tool calls and their results.
        is_paused: Whether a graph is waiting at an interrupt, which no message can answer.
    """

    def __init__(
        self,
        agent: Target,
        agent_input: AgentInput,
        opening: list[BaseMessage],
        others: Mapping[str, Any],
    ) -> None:
        self.messages = list(opening)
        self.is_paused = False
        self._agent = agent
        self._agent_input = agent_input
        self._thread_id = str(uuid4())
        self._fields = dict(others)
        self._history: list[Any] = list(opening)  # as the agent last had it
        self._seen_ids: set[str] = set()
        self._has_begun = False

    async def say(self, message: BaseMessage, *, on_callers_loop: bool) -> None:
        """Send the user's message, and add it and the agent's reply to `messages`."""
        agent_input = self._agent_input
        history = [*self._history, message]
        # An agent may change what it is given, as LangGraph does in giving each message an id.
        sent = private_copy([message] if agent_input.keeps_history and self._has_begun else history)
        turn = Turn(sent, str(message.text), self._thread_id, self._fields)
        value = agent_input.value(turn)
        ids = dict.fromkeys(("thread_id", "session_id"), self._thread_id)
        watcher = _StateWatcher()
        token = _watcher.set(watcher)
        try:
            output = await self._agent.call(
                value, ids, agent_input.keywords(turn), on_callers_loop=on_callers_loop
            )
        finally:
            _watcher.reset(token)
        outputs = container_copy(output if isinstance(output, dict) else {"output": output})
        given = value if isinstance(value, dict) else {"input": turn.text}
        case = Case({**given, "messages": history}, outputs, app_ran=True)
        added = self._added(case, watcher)
        self.messages += [message, *added]
        self.is_paused = bool(outputs.get("__interrupt__"))
        self._has_begun = True
        # A graph's own messages keep what a provider wants back, and it may have trimmed them.
        state = conversation_in(outputs) if _is_whole_conversation(case) else None
        self._history = list(state) if state else [*history, *added]
        if agent_input.form == "state":
            self._fields = {} if agent_input.keeps_history else outputs

    def _added(self, case: Case, watcher: _StateWatcher) -> list[BaseMessage]:
        """The agent's messages of this turn. Silence is a blank reply, so that no turn is lost."""
        added = case.added_messages
        returned = conversation_in(case.outputs)
        final = _by_id(returned)
        if final and len(final) == len(returned) and _is_whole_conversation(case):
            added = self._unseen(final, watcher.messages)
        added = [message for message in added if message.type in _AGENT_MESSAGE_TYPES]
        if not case.returned_messages or case.outputs.get("structured_response") is not None:
            return [*added, AIMessage(case.prediction)]
        return added or [AIMessage("")]

    def _unseen(
        self, final: dict[str, BaseMessage], watched: dict[str, BaseMessage]
    ) -> list[BaseMessage]:
        """The messages whose ids no earlier turn had.

        Args:
            final: Those that the graph returned.
            watched: Those that its nodes were given on the way.
        """
        new_questions = [
            message_id
            for message_id, message in watched.items()
            if message.type == "human" and message_id not in self._seen_ids
        ]
        # A summary that replaced this turn's question may have replaced tool calls too.
        is_trimmed = bool(new_questions) and new_questions[0] not in final
        messages = watched | final if is_trimmed else final
        unseen = [messages[id_] for id_ in messages if id_ not in self._seen_ids]
        self._seen_ids.update(messages)
        return read_messages(unseen) or []


def _is_whole_conversation(case: Case) -> bool:
    """Whether the output is the whole conversation, and not only the reply."""
    return any(message.type == "human" for message in case.returned_messages)


def _by_id(messages: Any) -> dict[str, BaseMessage]:
    items = messages if isinstance(messages, list) else ()
    return {item.id: item for item in items if isinstance(item, BaseMessage) and item.id}
