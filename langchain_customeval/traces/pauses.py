"""A graph's interrupts as steps: which call each was about, and what the reviewer answered."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage

from langchain_customeval._support.codec import dumps
from langchain_customeval.messages.calls import ToolCall
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.traces.reported import Reported
from langchain_customeval.traces.trace import Step

UNNAMED = "interrupt"
"""The name of a pause that is about no known call."""
_YES = frozenset({"approve", "approved", "accept", "edit", "yes", "y", "true"})
_NO = frozenset({"reject", "rejected", "deny", "ignore", "respond", "response", "no", "n", "false"})
_DECISION_FIELDS = ("type", "action", "decision", "approved", "approve")


def is_approval(decision: Any) -> bool | None:
    """Whether a reviewer's answer says yes. None where it says neither yes nor no.

    >>> is_approval({"type": "approve"}), is_approval("No"), is_approval("Order 17")
    (True, False, None)
    """
    if isinstance(decision, list) and len(decision) == 1:
        decision = decision[0]
    if isinstance(decision, Mapping):
        said = {is_approval(decision[name]) for name in _DECISION_FIELDS if name in decision}
        return said.pop() if len(said) == 1 else None
    word = str(decision).strip().lower()
    return True if word in _YES else False if word in _NO else None


def actions_in(question: Any) -> list[Any] | None:
    """The calls that `HumanInTheLoopMiddleware` asks about at once. None for other questions."""
    actions = question.get("action_requests") if isinstance(question, Mapping) else None
    return actions if isinstance(actions, list) else None


def with_pauses(reports: list[Reported]) -> list[Reported]:
    """The steps in order, with the pauses of each graph's run after the last of its steps."""
    tree = _Tree(reports)
    last_steps = {id(tree.top_graph(report)): report for report in reports}
    questions = tree.questions_by_graph()
    graphs_by_last_step = {id(last_steps[id(graph)]): graph for graph, _ in questions.values()}
    waiting: list[ToolCall] = []
    refused_inside: set[tuple[str, str | None]] = set()
    result = []
    for report in reports:
        step = report.step
        result.append(report)
        if isinstance(step.outputs, AIMessage) and step.kind == "model":
            waiting = calls_of(step.outputs) + waiting
        elif step.kind == "tool":
            waiting = [call for call in waiting if call.id != step.call_id]
            if (step.name, step.call_id) in refused_inside and step.status == "done":
                refused_inside.remove((step.name, step.call_id))
                step.status = "rejected"
        if (graph := graphs_by_last_step.get(id(report))) is None:
            continue
        pauses = list(_pauses_of(graph, questions[id(graph)][1], tree, list(waiting)))
        result += pauses
        for pause in pauses:
            if pause.step.status != "rejected":
                continue
            waiting = [call for call in waiting if call.id != pause.step.call_id]
            if tree.by_id[pause.parent_id].step.kind == "tool":
                refused_inside.add((pause.step.name, pause.step.call_id))
    return result


Questions = dict[str | None, tuple[Any, Reported]]
"""By an interrupt's id: its question, and the innermost step that asked it."""


class _Tree:
    def __init__(self, reports: list[Reported]) -> None:
        self._reports = reports
        self.by_id = {report.step.id: report for report in reports}

    def lineage(self, report: Reported) -> Iterator[Reported]:
        """The step, its parent, and so on."""
        current: Reported | None = report
        while current is not None:
            yield current
            current = self.by_id.get(current.parent_id)

    def top_graph(self, report: Reported) -> Reported:
        """The outermost graph of the step's thread, which is the one to resume."""
        lineage = list(self.lineage(report))
        thread = next((above.thread for above in lineage if above.thread is not None), None)
        graphs = [
            above for above in lineage if above.step.kind == "agent" and above.thread == thread
        ]
        return graphs[-1] if graphs else report

    def questions_by_graph(self) -> dict[int, tuple[Reported, Questions]]:
        found: dict[int, tuple[Reported, Questions]] = {}
        for report in self._reports:  # An interrupt is raised through every step above it.
            if report.interrupts is not None:
                graph = self.top_graph(report)
                _, questions = found.setdefault(id(graph), (graph, {}))
                asked: Mapping[Any, Any] = report.interrupts or {None: None}
                questions |= {name: (question, report) for name, question in asked.items()}
        return found

    def next_run(self, graph: Reported) -> Step | None:
        """The run that took the graph's thread up again."""
        if graph.thread is None:
            return None
        later = iter(self._reports)
        next(report for report in later if report is graph)
        for report in later:
            if (
                report.is_graph
                and report.thread == graph.thread
                and self.top_graph(report) is report
            ):
                return report.step
        return None

    def asking_tool(self, asker: Reported) -> Step | None:
        """The tool whose own code interrupted, and not a graph that it called."""
        for above in self.lineage(asker):
            if above.step.kind in ("tool", "agent"):
                return above.step if above.step.kind == "tool" else None
        return None


def _pauses_of(
    graph: Reported, questions: Questions, tree: _Tree, waiting: list[ToolCall]
) -> Iterator[Reported]:
    """One pause for each call that a question is about, or one for a question about none."""
    resumed = tree.next_run(graph)
    for interrupt_id, (question, asker) in questions.items():
        answer = _answer(resumed, interrupt_id)
        tool = tree.asking_tool(asker)
        if tool is not None:
            reviews = [(question, answer, ToolCall(tool.name, id=tool.call_id))]
        else:
            reviews = _reviews(question, answer, waiting)
        parent_id = (tool or asker.step).id
        for number, (asked, decision, call) in enumerate(reviews):
            pause = Step("pause", call.name, asked, decision, call_id=call.id, start=graph.step.end)
            pause.id = f"{parent_id}/{interrupt_id}/{number}"
            if resumed is None:
                pause.status = "pending"
            else:
                pause.end = resumed.start
                pause.status = "rejected" if is_approval(decision) is False else "done"
            yield Reported(pause, parent_id)


def _answer(resumed: Step | None, interrupt_id: str | None) -> Any:
    """What a run's input answers. To go on from a static interrupt is to say yes."""
    if resumed is None:
        return None
    given = resumed.inputs
    command = given if isinstance(given, Mapping) else {"resume": getattr(given, "resume", None)}
    if interrupt_id is None:
        is_command = hasattr(given, "resume") or "resume" in (given or ())
        return True if given is None or is_command else None
    answer = command.get("resume")
    is_by_id = isinstance(answer, Mapping) and interrupt_id in answer
    return answer[interrupt_id] if answer is not None and is_by_id else answer


def _reviews(
    question: Any, answer: Any, waiting: list[ToolCall]
) -> list[tuple[Any, Any, ToolCall]]:
    """Each part of a question, with its answer and its call."""
    actions = actions_in(question)
    if actions is None:
        calls = _named_in(question, waiting)
        if not calls and isinstance(question, Mapping) and "tool_call_id" in question:
            calls = [ToolCall(question.get("name", UNNAMED), id=question["tool_call_id"])]
        return [(question, answer, call) for call in calls or [ToolCall(UNNAMED)]]
    decisions = answer.get("decisions") if isinstance(answer, Mapping) else None
    answers = iter(decisions or ())
    reviews = []
    for action in actions:
        call = ToolCall(action["name"])
        if named := [asked for asked in waiting if asked.name == call.name]:
            call = _named_in(action, named)[0]
            waiting.remove(call)
        reviews.append((action, next(answers, None), call))
    return reviews


def _named_in(question: Any, calls: list[ToolCall]) -> list[ToolCall]:
    """The calls whose tool, id and arguments a question quotes, as far as it quotes any."""
    text = dumps(question)
    calls = [call for call in calls if call.name.encode() in text] or calls
    calls = [call for call in calls if dumps(call.id) in text] or calls
    calls = [call for call in calls if dumps(call.args) in text] or calls
    return [call for call in calls if quotes(question, call.args)] or calls


def quotes(question: Any, value: Any) -> bool:
    """Whether a question, of any shape, has each text and number of a value whole.

    >>> quotes("Pay 420 for A1?", {"order": "A1", "euros": 420.0}), quotes("Pay 420?", 42)
    (True, False)
    """
    if isinstance(value, Mapping | list):
        parts = value.values() if isinstance(value, Mapping) else value
        return all(quotes(question, part) for part in parts)
    text = dumps(value).decode().removesuffix(".0").removeprefix('"').removesuffix('"')
    return bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", dumps(question).decode()))
