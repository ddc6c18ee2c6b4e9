"""`converse`: an application that holds a whole conversation with an agent."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from langchain_customeval._support.loops import run_sync
from langchain_customeval._support.records import as_record
from langchain_customeval.core.fields import ENDING, FAILURE_OUTPUT
from langchain_customeval.core.row import Row
from langchain_customeval.core.score import JudgeCall
from langchain_customeval.core.spec import Spec, describe
from langchain_customeval.failures import (
    FATAL_KINDS,
    ErrorKind,
    EvaluationError,
    Failure,
    InputError,
)
from langchain_customeval.llm.scope import current_scope, use_scope
from langchain_customeval.messages.usage import Usage
from langchain_customeval.runner.calling import Target
from langchain_customeval.runner.conversations.agent_input import AgentInput
from langchain_customeval.runner.conversations.scenario import Scenario, read_scenario
from langchain_customeval.runner.conversations.session import Session
from langchain_customeval.runner.conversations.simulated_user import Move, SimulatedUser, is_waiting
from langchain_customeval.runner.graphs import resumable
from langchain_customeval.runner.options import ApplicationLike
from langchain_customeval.runner.reviewer import OnInterrupt, Reviewer, ReviewError
from langchain_customeval.runner.row_context import off_the_clock, row_context

DEFAULT_MAX_TURNS = 10
Outputs = dict[str, Any]


class Conversation(Runnable[Any, Outputs]):
    """A Runnable that holds one conversation with an agent for each input. `converse` makes it.

    Args:
        agent: A function, a Runnable, or a graph with or without a checkpointer.
        user: Plays the user once the row's `turns` have run out. None ends the conversation there.
        max_turns: The simulated user stops once the user has sent this many messages.
        reviewer: Answers a graph's interrupts.

    Example:
        >>> converse(lambda messages: "Hello.").invoke({"turns": ["Hi."]})["ending"]
        'script_ended'
    """

    name = "conversation"

    def __init__(
        self,
        agent: ApplicationLike,
        user: SimulatedUser | None,
        max_turns: int,
        reviewer: Reviewer | None = None,
    ) -> None:
        agent = resumable(agent) if reviewer else agent
        self._reviewer = reviewer
        self._agent = Target(agent)
        self._agent_input = AgentInput(agent)
        self._user = user
        self._max_turns = max_turns

    @cached_property
    def spec(self) -> Spec:
        """The agent and the user as JSON, by which a resumed run knows them."""
        return dict(
            describe({"agent": self._agent.callee, "user": self._user, "turns": self._max_turns})
        )

    def reviewed_by(self, reviewer: Reviewer) -> "Conversation":
        """Return a copy in which a run's `on_interrupt` resumes the graph.

        Args:
            reviewer: Answers the graph's interrupts, unless it has its own `on_interrupt`.
        """
        agent = self._agent.callee
        return Conversation(agent, self._user, self._max_turns, self._reviewer or reviewer)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Outputs:
        """Hold the conversation of one row, and return its `messages` and `ending`.

        Args:
            input: The row's inputs, with its `turns` or its `goal`.
            config: LangChain's callbacks, tags and metadata for the call.
        """

        def play(inputs: Any) -> Outputs:
            return run_sync(self.play(inputs, on_callers_loop=False))

        return self._call_with_config(play, input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Outputs:
        """The async form of `invoke`."""

        async def play(inputs: Any) -> Outputs:
            return await self.play(inputs, on_callers_loop=True)

        outputs: Outputs = await self._acall_with_config(play, input, config)
        return outputs

    async def play(self, inputs: Any, *, on_callers_loop: bool) -> Outputs:
        """Play the turns. What the agent raises is raised, and any other failure is returned."""
        context = row_context.get()
        metadata: Mapping[str, Any] = context.row.metadata if context else {}
        inputs = as_record(inputs, "input")
        review = None
        if self._reviewer:
            review = self._reviewer.review(inputs, metadata)
            inputs = self._reviewer.hidden_from(inputs)
        try:
            scenario = read_scenario(inputs, metadata, self._user)
        except EvaluationError as error:
            return {"messages": [], **_ending(Failure.of(error))}
        session = Session(self._agent, self._agent_input, scenario, review)
        if context:
            context.outputs_so_far = lambda: session.outputs() | _ending("crashed")
        try:
            ending = await self._talk(session, scenario, on_callers_loop=on_callers_loop)
        except ReviewError as error:
            ending = Failure.of(error)
        return session.outputs() | _ending(ending)

    async def _talk(
        self, session: Session, scenario: Scenario, *, on_callers_loop: bool
    ) -> str | Failure:
        """Returns why the conversation ended."""
        for message in scenario.turns:
            await session.say(message, on_callers_loop=on_callers_loop)
            if session.failure:
                return session.failure
        if self._user is None:
            return "script_ended"
        turns = len(scenario.turns)
        said = ""
        while True:
            move = await _next_move(self._user, scenario, session.messages)
            if isinstance(move, Failure):
                return move
            # To say the same again, such as a yes, could have the agent act twice.
            if move.ending and move.message in ("", said):
                return move.ending
            if turns >= self._max_turns:
                return "turn_limit"
            await session.say(HumanMessage(move.message), on_callers_loop=on_callers_loop)
            turns += 1
            said = move.message
            if session.failure:
                return session.failure
            if move.ending and not is_waiting(str(session.messages[-1].text)):
                return move.ending


async def _next_move(
    user: SimulatedUser, scenario: Scenario, messages: list[BaseMessage]
) -> Move | Failure:
    context = row_context.get()
    repeat = context.row.repeat if context else 0
    with use_scope(context.scope if context else current_scope()), off_the_clock():
        answer = await user.next_move(scenario.goal, scenario.persona, messages, repeat)
    if context:
        _add_simulator_usage(context.row, answer.calls)
    if answer.failure:
        is_fatal = answer.failure.kind in FATAL_KINDS
        kind = answer.failure.kind if is_fatal else ErrorKind.SIMULATOR_ERROR
        return Failure(kind, f"The simulated user failed. {answer.failure.message}")
    assert answer.value is not None
    return answer.value


def _ending(cause: str | Failure) -> Outputs:
    if isinstance(cause, Failure):
        return {ENDING: "failed", FAILURE_OUTPUT: cause.to_dict()}
    return {ENDING: cause}


def _add_simulator_usage(row: Row, calls: Iterable[JudgeCall]) -> None:
    earlier = Usage(**(row.simulator_usage or {}))
    spent = [call.usage for call in calls if call.usage]
    row.simulator_usage = asdict(Usage.total([earlier, *spent]))


def converse(
    agent: ApplicationLike,
    user: SimulatedUser | None = None,
    *,
    max_turns: int = DEFAULT_MAX_TURNS,
    on_interrupt: OnInterrupt | None = None,
) -> Conversation:
    """Make an application that holds one conversation with an agent for each row.

    It plays the user's messages in the row's `turns` column, and then any simulated `user`.

    Args:
        agent: A function, a Runnable, or a graph with or without a checkpointer.
        user: Plays the user, with the row's goal, which the agent never sees.
        max_turns: The simulated user stops once the user has sent this many messages. The `turns`
            are always played in full.
        on_interrupt: What resumes a graph that pauses, as in `evaluate`.

    Returns:
        A Runnable for any runner. It gives the `messages`, the rest of a graph's state, and as
        `ending` one of "script_ended", "goal_met", "gave_up", "turn_limit", "failed" and "crashed".

    Raises:
        InputError: If `user` is not a `SimulatedUser`, or `max_turns` is below 1.

    Example:
        >>> talk = converse(lambda messages: f"That makes {len(messages)}.")
        >>> talk.invoke({"turns": ["One.", "More."]})["messages"][-1].text
        'That makes 3.'
    """
    if user is not None and not isinstance(user, SimulatedUser):
        raise InputError("user must be a SimulatedUser, such as SimulatedUser(llm).")
    if max_turns < 1:
        raise InputError(f"max_turns must be 1 or more, not {max_turns}.")
    reviewer = None if on_interrupt is None else Reviewer(on_interrupt)
    return Conversation(agent, user, max_turns, reviewer)
