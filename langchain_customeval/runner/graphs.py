"""Running a LangGraph graph to its end, through its interrupts."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase

from langchain_customeval._support.compat.langgraph import (
    is_local_graph,
    is_remote_graph,
    resume_command,
    with_own_checkpointer,
)
from langchain_customeval._support.threads import in_thread
from langchain_customeval.messages.graphs import interrupts_in
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.runner.inputs import first_step
from langchain_customeval.runner.options import ApplicationLike
from langchain_customeval.runner.reviewer import Review
from langchain_customeval.runner.row_context import off_the_clock
from langchain_customeval.traces.callbacks import Recorder
from langchain_customeval.traces.reported import Interrupts, Reported

MAX_RESUMES = 100
"""An agent that asks again after each no must not run for ever."""


def graph_in(app: ApplicationLike) -> Any:
    """The graph that gets the application's input, and so can be resumed. None for others."""
    first = first_step(app) if isinstance(app, Runnable) else None
    return first if is_local_graph(first) or is_remote_graph(first) else None


def resumable(app: Any) -> Any:
    """The application, with a checkpointer for its graph if that has none."""
    if isinstance(app, RunnableSequence) and graph_in(app):
        return app.model_copy(update={"first": resumable(app.first)})
    if isinstance(app, RunnableBindingBase) and graph_in(app):
        return app.model_copy(update={"bound": resumable(app.bound)})
    return with_own_checkpointer(app) if is_local_graph(app) and not app.checkpointer else app


async def run_graph(
    graph: Any,
    invoke: Callable[[Any], Awaitable[Any]],
    value: Any,
    thread: str,
    recorder: Recorder,
    review: Review | None,
) -> Any:
    """Invoke it, and resume it for as long as `review` has an answer."""
    for _ in range(1 + MAX_RESUMES):
        earlier = len(recorder.reports)
        run = recorder.add_remote_run(graph.name, value, thread) if is_remote_graph(graph) else None
        output = await invoke(value)
        if run:
            run.interrupts = await _remote_questions(graph, output, thread)
        graphs = (report for report in recorder.since(earlier) if report.is_graph)
        paused = next((report for report in graphs if report.thread == thread), None)
        if review is None or paused is None or paused.interrupts is None:
            break
        with off_the_clock():
            answers = await review.answers(_in_order(paused.interrupts, recorder.since(0)))
        if answers is None:
            break
        value = resume_command(answers) if answers else None
    return output


def _in_order(questions: Interrupts, reports: list[Reported]) -> Interrupts:
    """In the order in which the model asked for their calls, and not that in which threads ran."""
    places: dict[str | None, int] = {}
    call_ids: dict[str, str | None] = {}
    for report in reports:
        step = report.step
        if step.kind == "model" and isinstance(step.outputs, AIMessage):
            places |= {call.id: place for place, call in enumerate(calls_of(step.outputs))}
        elif step.kind == "tool":
            call_ids |= dict.fromkeys(report.interrupts or (), step.call_id)

    def place(name: str) -> int:
        question = questions[name]
        named = question.get("tool_call_id") if isinstance(question, Mapping) else None
        return places.get(call_ids.get(name, named), 0)

    return {name: questions[name] for name in sorted(questions, key=place)}


async def _remote_questions(graph: Any, output: Any, thread: str) -> Interrupts | None:
    """What a deployed graph waits at. A static interrupt shows only in its thread's state."""
    asked = interrupts_in(output)
    if not asked:
        with off_the_clock(), suppress(Exception):  # A server need not let its threads be read.
            state = await in_thread(graph.get_state, {"configurable": {"thread_id": thread}})
            if state.next:
                return dict(map(_id_and_question, state.interrupts))
        return None
    return dict(map(_id_and_question, asked))


def _id_and_question(interrupt: Any) -> tuple[str, Any]:
    if isinstance(interrupt, Mapping):
        return interrupt.get("id", ""), interrupt.get("value")
    return interrupt.id, interrupt.value
