"""A trace as the tree that a page draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage

from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.text import display_text
from langchain_customeval.reports import formats
from langchain_customeval.reports.content import (
    Content,
    ContentReader,
    Text,
    data_content,
    json_text,
)
from langchain_customeval.reports.images import without_images
from langchain_customeval.traces.trace import WRAPPERS, Step, Trace

_DEEPEST = 12
_GIST = 110
_THINNEST_BAR = 2.0
_STOCK_NODES = frozenset({"model", "tools", "agent", "call_model"})
"""What LangChain's and LangGraph's ready-made agents call the nodes around their calls."""
_HEADINGS = {
    "model": ("Prompt", "Reply"),
    "tool": ("Arguments", "Result"),
    "retriever": ("Query", "Documents"),
    "pause": ("Question", "Answer"),
}
Body = list[tuple[str, Content]]


@dataclass(slots=True)
class StepView:
    """One step, with the steps that it made.

    Attributes:
        place: Its index in `Trace.steps`.
        number: What scores call it, which differs from that in a trace that was cut.
        failed_by: The metrics that name it as the step that went wrong.
        is_first_error: Whether its error is its own, and not one that a step below it raised.
        bar: When it began and how long it took, in hundredths of the whole trace's time.
        body: Its inputs and outputs under their headings. None where they are on its own page.
    """

    place: int
    number: int | None
    step: Step
    failed_by: Sequence[str] = ()
    is_first_error: bool = False
    bar: tuple[float, float] | None = None
    body: Body | None = None
    children: list["StepView"] = field(default_factory=list)

    @property
    def is_marked(self) -> bool:
        return self.is_first_error or bool(self.failed_by)

    @property
    def title(self) -> str:
        return self.step.model or self.step.name

    @property
    def says_nothing(self) -> bool:
        """Whether it is a framework's wrapper around other steps, or a hook that did nothing."""
        step = self.step
        if step.kind != "chain" or self.is_marked:
            return False
        if not self.children:
            return step.status == "done" and step.outputs is None
        is_stock = step.name in _STOCK_NODES or step.name.startswith("Runnable")
        return is_stock or [child.step.name for child in self.children] == [step.name]

    @property
    def states(self) -> list[str]:
        """What sets it apart from a step that ran and ended as usual."""
        step = self.step
        states = [mark for mark in ("stubbed", "replayed") if getattr(step, mark)]
        if step.status == "rejected" or (step.kind, step.status) == ("pause", "pending"):
            states.append(str(step.status))
        elif step.start is not None and step.end is None:
            states.append("not ended")
        if step.hidden:
            states.append("not all recorded")
        return states

    @property
    def gist(self) -> str:
        """Its arguments and result on one line."""
        step = self.step
        if step.kind in WRAPPERS:
            return formats.one_line(step.error, _GIST)
        result = step.error if step.error is not None else _result(step)
        if step.kind == "model":
            return formats.one_line(result, _GIST)
        asked = step.inputs if isinstance(step.inputs, str) else json_text(step.inputs, indent=None)
        halves = [formats.one_line(half, _GIST // 2) for half in (asked, result)]
        return " → ".join(filter(None, halves))

    @property
    def facts(self) -> list[str]:
        """Its kind, time, tokens and cost."""
        step = self.step
        facts = [step.kind if self.title == step.name else f"{step.kind} {step.name}"]
        if step.latency is not None:
            facts.append(formats.seconds(step.latency))
        if step.usage:
            sent = formats.counted(step.usage["input_tokens"], "input token")
            cached = (step.usage.get("input_token_details") or {}).get("cache_read")
            facts.append(f"{sent} ({cached:,} cached)" if cached else sent)
            facts.append(formats.counted(step.usage["output_tokens"], "output token"))
            facts.append(formats.money(step.cost))
        return facts


@dataclass(frozen=True)
class StepTree:
    """`opened` is the step whose details show at first, and `hidden` counts the idle wrappers."""

    trace: Trace
    roots: list[StepView]
    marked: list[StepView]
    opened: StepView | None
    hidden: int


def step_tree(
    trace: Trace, failed_by: Mapping[int, list[str]] | None = None, *, all_bodies: bool = True
) -> StepTree:
    """Without `all_bodies`, only the step that is opened has one."""
    passed_on = {step.parent for step in trace.steps if step.error is not None}
    times = [time for step in trace.steps for time in (step.start, step.end) if time is not None]
    span = min(times, default=0), max(times, default=0)
    views = [
        StepView(
            place,
            number,
            step,
            failed_by=() if number is None else (failed_by or {}).get(number, ()),
            is_first_error=step.error is not None and place not in passed_on,
            bar=_bar(step, *span),
        )
        for place, (number, step) in enumerate(zip(trace.numbers(), trace.steps, strict=True))
    ]
    roots = _nested(views)
    opened = min(views, key=lambda view: _order_to_open(view, trace), default=None)
    reader = ContentReader()
    # A chain starts before its steps, and its output already has their messages.
    for view in sorted(views, key=lambda view: view.step.kind in WRAPPERS):
        if all_bodies or view is opened:
            view.body = step_body(view.step, reader.read)
    marked = [view for view in views if view.is_marked]
    return StepTree(trace, roots, marked, opened, sum(view.says_nothing for view in views))


def _order_to_open(view: StepView, trace: Trace) -> tuple[bool, ...]:
    """The cause of a crash, a step that an evaluator named, any error, or else the first call."""
    step = view.step
    is_crash = view.is_first_error and all(above.error for above in trace.ancestors(step))
    return not is_crash, not view.failed_by, not view.is_first_error, step.kind in WRAPPERS


def step_body(step: Step, read: Callable[[Any], Content]) -> Body:
    asked, answered = _HEADINGS.get(step.kind, ("Input", "Output"))
    body: Body = []
    if step.inputs is not None:
        body.append((asked, (data_content if step.kind == "tool" else read)(step.inputs)))
    if step.reasoning:
        body.append(("Reasoning", Text(step.reasoning)))
    if step.outputs is not None:
        body.append((answered, read(step.outputs)))
    return body


def _bar(step: Step, first: float, last: float) -> tuple[float, float] | None:
    if step.start is None or last <= first:
        return None
    scale = 100 / (last - first)
    width = max(_THINNEST_BAR, scale * ((last if step.end is None else step.end) - step.start))
    return round(min(scale * (step.start - first), 100 - width), 1), round(width, 1)


def _nested(views: list[StepView]) -> list[StepView]:
    """Steps past a depth that no page could indent stand beside their parents."""
    roots: list[StepView] = []
    siblings_of: list[list[StepView]] = []
    depths: list[int] = []
    for view in views:
        parent = view.step.parent
        if parent is None:
            siblings = roots
        elif depths[parent] < _DEEPEST:
            siblings = views[parent].children
        else:
            siblings = siblings_of[parent]
        siblings.append(view)
        siblings_of.append(siblings)
        depths.append(0 if parent is None else depths[parent] + 1)
    return roots


def _result(step: Step) -> str:
    outputs = step.outputs
    if step.kind == "retriever" and isinstance(outputs, list):
        return formats.counted(len(outputs), "document")
    if isinstance(outputs, AIMessage):
        names = ", ".join(call.name for call in calls_of(outputs))
        return f"asks for {names}" if names else str(outputs.text)
    return display_text(without_images(outputs))
