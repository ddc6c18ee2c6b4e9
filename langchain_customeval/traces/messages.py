"""The steps that a conversation's messages show."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_customeval.messages.reader import calls_of, is_rejection, results_of
from langchain_customeval.traces.trace import Step


def steps_from_messages(messages: Sequence[BaseMessage]) -> list[Step]:
    """A model step for each reply, and after it a tool step for each of its calls."""
    steps: list[Step] = []
    waiting: list[Step] = []
    for message in messages:
        if isinstance(message, AIMessage):
            model = Step("model", message.response_metadata.get("model_name") or "model")
            model.take_reply(message)
            called = [
                Step("tool", call.name, call.args, call_id=call.id, status="pending")
                for call in calls_of(message)
            ]
            steps += [model, *called]
            waiting = called + waiting
        for result in [message] if isinstance(message, ToolMessage) else results_of(message):
            if (step := _step_answered_by(result, waiting)) is None:
                step = Step("tool", result.name or "tool", call_id=result.tool_call_id)
                steps.append(step)
            waiting = [other for other in waiting if other is not step]
            take_result(step, result)
    return steps


def _step_answered_by(result: ToolMessage, waiting: Sequence[Step]) -> Step | None:
    """Some formats give a result no id, and the results then come in the calls' order."""
    for step in waiting:
        if not step.call_id or result.tool_call_id in (step.call_id, ""):
            return step
    return None


def take_result(step: Step, result: ToolMessage) -> None:
    """Make a message's content the output of a tool step, or its error."""
    step.call_id = step.call_id or result.tool_call_id or None
    if result.status == "error" and not is_rejection(result):
        step.fail(str(result.text))
    else:
        step.outputs = result.content
        step.status = "rejected" if is_rejection(result) else "done"
