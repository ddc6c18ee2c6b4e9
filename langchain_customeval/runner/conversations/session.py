"""One conversation with an agent: giving it each message, and reading what it added."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.copying import container_copy, private_copy
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import RETURNED_CALLS
from langchain_customeval.failures import Failure
from langchain_customeval.messages.conversation import conversation_in
from langchain_customeval.messages.graphs import INTERRUPT
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.runner.calling import Target
from langchain_customeval.runner.conversations.agent_input import AgentInput, Turn
from langchain_customeval.runner.conversations.scenario import Scenario
from langchain_customeval.runner.reviewer import Review
from langchain_customeval.traces.building import build_trace
from langchain_customeval.traces.callbacks import recording
from langchain_customeval.traces.evidence import with_returned_trace
from langchain_customeval.traces.proof import PAUSED, is_paused
from langchain_customeval.traces.reported import Reported
from langchain_customeval.traces.trace import Trace

_AGENT_MESSAGE_TYPES = ("ai", "tool")


class Session:
    """Talks to an agent.

    Attributes:
        messages: The conversation so far, with the agent's tool calls and their results.
        failure: Why no further message can be sent, as when a graph waits at an interrupt.
    """

    def __init__(
        self,
        agent: Target,
        agent_input: AgentInput,
        scenario: Scenario,
        review: Review | None,
    ) -> None:
        self.messages = list(scenario.opening)
        self.failure: Failure | None = None
        self._review = review
        self._state: dict[str, Any] = {}
        self._returned_calls: list[Any] | None = None
        self._returned_trace: Trace | None = None
        self._agent = agent
        self._agent_input = agent_input
        self._thread_id = str(uuid4())
        self._fields = dict(scenario.others)
        self._history: list[Any] = list(scenario.opening)  # as the agent last had it
        self._seen_ids: set[str] = set()
        self._has_begun = False

    def outputs(self) -> dict[str, Any]:
        """The conversation, the agent's last state, and the evidence that it returned."""
        outputs = {**self._state, "messages": self.messages}
        if self._returned_calls is not None:
            outputs[RETURNED_CALLS] = self._returned_calls
        if self._returned_trace is not None:
            outputs["trace"] = self._returned_trace
        return outputs

    async def say(self, message: BaseMessage, *, on_callers_loop: bool) -> None:
        """Send the user's message, and add it and the agent's reply to `messages`."""
        agent_input = self._agent_input
        history = [*self._history, message]
        # An agent may change what it is given, as LangGraph does in giving each message an id.
        sent = private_copy([message] if agent_input.keeps_history and self._has_begun else history)
        turn = Turn(sent, str(message.text), self._thread_id, self._fields)
        value = agent_input.value(turn)
        ids = dict.fromkeys(("thread_id", "session_id"), self._thread_id)
        self.messages.append(message)
        with recording() as recorder:
            earlier = len(recorder.reports)
            output = await self._agent.call(
                value,
                ids,
                agent_input.keywords(turn),
                on_callers_loop=on_callers_loop,
                review=self._review,
            )
        reports = recorder.since(earlier)
        steps = build_trace(reports)
        outputs = self._without_evidence(output if isinstance(output, dict) else {"output": output})
        given = value if isinstance(value, dict) else {"input": turn.text}
        case = Case({**given, "messages": history}, outputs, _app_ran=True)
        self.failure = PAUSED if is_paused(steps) else case._interruption
        added = self._added(case, _given_to_nodes(reports))
        self.messages += added
        if conversation_in(outputs) is not None and isinstance(output, dict):
            self._state = {name: outputs[name] for name in outputs if name != INTERRUPT}
            if not steps.of_kind(
                "agent"
            ):  # Only its messages vouch for a graph that ran elsewhere.
                self._returned_trace = self._returned_trace or Trace()
        self._has_begun = True
        # A graph's own messages keep what a provider wants back, and it may have trimmed them.
        state = conversation_in(outputs) if _is_whole_conversation(case) else None
        self._history = list(state) if state else [*history, *added]
        if agent_input.form == "state":
            self._fields = {} if agent_input.keeps_history else outputs

    def _without_evidence(self, outputs: Any) -> Any:
        """A copy of a turn's outputs. A trace or a list of calls in them joins the earlier ones."""
        trace, outputs = with_returned_trace(None, container_copy(outputs))
        if trace is not None:
            self._returned_trace = (self._returned_trace or Trace()).followed_by(trace)
        if isinstance(outputs.get(RETURNED_CALLS), list) and not read_messages(outputs):
            self._returned_calls = (self._returned_calls or []) + outputs.pop(RETURNED_CALLS)
        return outputs

    def _added(self, case: Case, watched: dict[str, BaseMessage]) -> list[BaseMessage]:
        """The agent's messages of this turn. Silence is a blank reply, so that no turn is lost."""
        added = case._added_messages
        returned = conversation_in(case.outputs)
        final = _by_id(returned)
        if final and len(final) == len(returned) and _is_whole_conversation(case):
            added = self._unseen(final, watched)
        added = [message for message in added if message.type in _AGENT_MESSAGE_TYPES]
        if self.failure:
            return added
        if not case._returned_messages or case.outputs.get("structured_response") is not None:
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


def _given_to_nodes(reports: list[Reported]) -> dict[str, BaseMessage]:
    """Each message that the outermost graph's nodes were given, as a summary may replace it."""
    messages: dict[str, BaseMessage] = {}
    inside_nodes = set()
    for report in reports:
        if report.parent_id in inside_nodes:
            inside_nodes.add(report.step.id)
        elif report.is_node:
            inside_nodes.add(report.step.id)
            if isinstance(report.step.inputs, dict):
                messages |= _by_id(report.step.inputs.get("messages"))
    return messages


def _is_whole_conversation(case: Case) -> bool:
    """Whether the output is the whole conversation, and not only the reply."""
    return any(message.type == "human" for message in case._returned_messages)


def _by_id(messages: Any) -> dict[str, BaseMessage]:
    items = messages if isinstance(messages, list) else ()
    return {item.id: item for item in items if isinstance(item, BaseMessage) and item.id}
