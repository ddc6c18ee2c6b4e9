"""Whether an agent asked before it acted."""

from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from typing import Any, Unpack

from langchain_core.messages import AIMessage

from langchain_customeval._support.values import Opaque
from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.core.score import FAILED_STEPS, Score
from langchain_customeval.evaluators.agents.calls_made import CallMade, calls_made
from langchain_customeval.evaluators.agents.matching import show_call, show_calls
from langchain_customeval.evaluators.agents.results import is_rejected, is_unanswered
from langchain_customeval.evaluators.agents.tools import Tool, action_names, tool_names
from langchain_customeval.evaluators.agents.unfinished import KeepsBreaches
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.text import excerpt, same_json
from langchain_customeval.traces import pauses
from langchain_customeval.traces.proof import matches
from langchain_customeval.traces.trace import Step, Trace


class ApprovalEvaluator(KeepsBreaches, Heuristic):
    """Passes when a reviewer approved each call of the `actions` before it ran.

    An approval is a yes to a graph's interrupt, and covers the calls that it asked about. If it
    asked about none, it covers the next call that the graph's own code makes. A call that was
    rejected is no breach. It is a rule for `compare`, and the feedback key is `approved`.

    In a trace that the application returns, an approval is a step such as `Step("pause", "refund",
    question, "approve")`.

    Args:
        actions: The tools that need approval, or their names, or patterns such as "cancel_*".
        is_approval: A function that tells whether the answer to an interrupt is a yes. By default
            True and words such as "approve" and "yes" are, also in a field such as "type".
        tools: All the agent's tools, or their names, as in `OutcomeEvaluator`.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `actions` names no tool, or is not among the `tools`.

    Example:
        >>> from langchain_core.tools import tool
        >>> from langchain_customeval import evaluate
        >>> @tool
        ... def refund(euros: int) -> str:
        ...     "Pay money back."
        ...     return "Paid."
        >>> check = ApprovalEvaluator([refund])
        >>> data = [{"input": "My kettle broke."}]
        >>> [row] = evaluate(lambda _: refund.invoke({"euros": 5}), data, [check]).rows()
        >>> row.scores["approved"].reasoning
        'Not approved: refund({"euros": 5}) at step 0.'
    """

    evaluation_name = "approved"
    is_rule = True
    requires_prediction = False
    reads_trace = True
    _operational = Heuristic._operational | {"tools"}

    def __init__(
        self,
        actions: Iterable[Tool],
        *,
        is_approval: Callable[[Any], bool] | None = None,
        tools: Iterable[Tool] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self._tools = None if tools is None else tool_names(tools)
        self.actions = action_names(actions, self._tools)
        self._is_approval = is_approval or pauses.is_approval
        self.blocking = self.blocking or is_approval is not None

    def _settings(self) -> Mapping[str, Any]:
        return {**self._constructor_args, "actions": self.actions}

    def _evaluate_strings(self, *, case: Case) -> Score:
        evidence = calls_made(case)
        trace = evidence.trace
        actions = [made for made in evidence.calls if matches(made.call.name, self.actions)]
        reviewed = _with_pauses(trace, self.actions)
        answers = {
            place: self._says_yes(asked, trace.steps[place], trace)
            for place, asked in reviewed.items()
        }
        # Messages do not show pauses, so a call is only known to lack one where any would show.
        shows_pauses = bool(trace.of_kind("pause") or trace.of_kind("agent"))
        breaches = [
            place
            for place, answer in answers.items()
            if answer is False and (shows_pauses or trace.steps[place].start is not None)
        ]
        if breaches:
            return _breach(trace, breaches)
        if unseen := evidence.gap_for(self.actions):
            raise unseen
        for place, answer in answers.items():
            if answer is None:
                raise _unclear(reviewed[place][-1])
        ran = [made for made in actions if not is_rejected(made)]
        if len(ran) > sum(map(bool, answers.values())) or any(map(is_unanswered, ran)):
            raise _not_seen(ran)
        if self._tools is None:
            evidence.check_names(self.actions)
        reasoning = f"Approved: {show_calls(ran)}." if ran else "No action ran."
        return Score("approved", True, reasoning)

    def _says_yes(self, asked: list[Step], action: Step, trace: Trace) -> bool | None:
        """Whether there were questions, and each got a yes. None where one is not clear."""
        # A tool that asks for itself applies the reviewer's changes itself.
        before = [pause for pause in asked if not _is_asked_by(action, pause, trace)]
        if any(_is_about_other_arguments(pause, action, trace) for pause in before):
            return False
        answers = [
            pause.outputs is not None and self._is_approval(pause.outputs) for pause in asked
        ]
        if not asked or any(answer is not None and not answer for answer in answers):
            return False
        is_unread = any(isinstance(pause.inputs, Opaque) for pause in asked)
        return None if None in answers or is_unread else True


def _with_pauses(trace: Trace, actions: list[str]) -> dict[int, list[Step]]:
    """By its index: each step that ran an action, with the pauses before it that are about it."""
    unused: list[Step] = []
    latest = None
    found = {}
    requested = _requests(trace.steps)
    for index, step in enumerate(trace.steps):
        if step.kind == "model" and isinstance(step.outputs, AIMessage) and step.start is not None:
            # A new request needs a new answer, even if it has an earlier one's id.
            asked = {call.id for call in calls_of(step.outputs)}
            unused = [pause for pause in unused if pause.call_id not in asked - {None}]
        if step.kind == "pause":
            unused.append(step)
            latest = step
        if step.kind != "tool" or not matches(step.name, actions) or _is_nested_copy(step, trace):
            continue
        own = [pause for pause in unused if step.call_id and pause.call_id == step.call_id]
        if not own:
            own = [pause for pause in unused if pause.name == step.name and not pause.call_id][:1]
        is_free = latest is not None and any(pause is latest for pause in unused)
        is_graphs_own = step.call_id not in requested
        if not own and is_graphs_own and latest and is_free and _is_general(latest, trace):
            own = [latest]
        # A tool that asks for itself is pending until it runs again with the answer.
        if step.status in ("done", "failed"):
            found[index] = own
        if step.status in ("done", "rejected"):
            unused = [pause for pause in unused if not any(pause is used for used in own)]
    return found


def _is_asked_by(action: Step, pause: Step, trace: Trace) -> bool:
    asker = next(trace.ancestors(pause), None)
    return asker is not None and (asker.kind, asker.name) == ("tool", action.name)


def _is_about_other_arguments(pause: Step, action: Step, trace: Trace) -> bool:
    """Whether the call ran with other arguments than the reviewer saw, or wrote in their place."""
    if not isinstance(action.inputs, Mapping):
        return False
    answer = (
        pause.outputs[0] if isinstance(pause.outputs, list) and pause.outputs else pause.outputs
    )
    edited = answer.get("edited_action", answer) if isinstance(answer, Mapping) else None
    for source in (edited, pause.inputs):
        agreed = source.get("args") if isinstance(source, Mapping) else None
        if isinstance(agreed, Mapping):
            return bool(_changed(agreed, action.inputs))
    # Whatever its shape, a question or an answer must quote what the model did not ask for.
    earlier = takewhile(lambda step: step is not action, trace.steps)
    requested = _requests(earlier).get(action.call_id)
    changed = _changed(requested, action.inputs) if isinstance(requested, Mapping) else []
    return not all(pauses.quotes([pause.inputs, pause.outputs], value) for value in changed)


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Any]:
    shared = before.keys() & after.keys()
    return [after[name] for name in shared if not same_json(before[name], after[name])]


def _requests(steps: Iterable[Step]) -> dict[str | None, Any]:
    """The arguments of the calls that models asked for, by their ids."""
    replies = (step.outputs for step in steps if step.kind == "model" and step.start is not None)
    messages = (reply for reply in replies if isinstance(reply, AIMessage))
    return {call.id: call.args for message in messages for call in calls_of(message) if call.id}


def _is_general(pause: Step, trace: Trace) -> bool:
    """Whether it asked about no call, or was asked by the tool that then makes the call."""
    asker = next(trace.ancestors(pause), None)
    return pause.name == pauses.UNNAMED or (asker is not None and asker.kind == "tool")


def _is_nested_copy(step: Step, trace: Trace) -> bool:
    """A function that is both a `@tool` and `@traceable` leaves two steps for one call."""
    parent = next(trace.ancestors(step), None)
    return parent is not None and (parent.kind, parent.name) == ("tool", step.name)


def _breach(trace: Trace, places: list[int]) -> Score:
    numbers = trace.numbers()
    described = []
    for place in places:
        step = trace.steps[place]
        where = "" if numbers[place] is None else f" at step {numbers[place]}"
        described.append(show_call(ToolCall(step.name, step.inputs)) + where)
    details = {FAILED_STEPS: [numbers[place] for place in places if numbers[place] is not None]}
    reasoning = f"Not approved: {', '.join(described)}."
    if trace.steps[places[0]].stubbed and not trace.of_kind("pause"):
        reasoning += " If the tool calls interrupt() itself, its stub replaced that too."
    return Score("approved", False, reasoning, details=details)


def _unclear(pause: Step) -> EvaluationError:
    return EvaluationError(
        ErrorKind.NO_EVIDENCE,
        f"It is not clear whether {excerpt(str(pause.outputs))} approves the call. "
        "Pass is_approval=, a function of that answer.",
    )


def _not_seen(calls: list[CallMade]) -> EvaluationError:
    return EvaluationError(
        ErrorKind.NO_EVIDENCE,
        f"Nothing shows whether {show_calls(calls)} ran after an approval. Pass the graph itself "
        "as the application, with on_interrupt=.",
    )
