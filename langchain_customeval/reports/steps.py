"""A trace as the tree that a page draws."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage

from langchain_customeval.core.score import FAILED_STEPS, Score
from langchain_customeval.messages.reader import calls_of
from langchain_customeval.messages.text import display_text
from langchain_customeval.reports import formats
from langchain_customeval.reports.content import Content, ContentReader, json_text
from langchain_customeval.traces.trace import WRAPPERS, Step, Trace

_DEEPEST = 12
_GIST = 110


@dataclass(slots=True)
class StepView:
    """One step, with the steps that it made.

    Attributes:
        place: Its index in `Trace.steps`.
        number: What scores call it, which differs from that in a trace that was cut.
        gist: Its arguments and result on one line.
        figures: Its time, tokens and cost.
        failed_by: The metrics that name it as the step that went wrong.
        is_first_error: Whether its error is its own, and not one that a step below it raised.
        body: Its inputs and outputs under their headings. None where they are on its own page.
    """

    place: int
    number: int | None
    step: Step
    gist: str
    figures: str
    failed_by: list[str]
    is_first_error: bool
    body: list[tuple[str, Content]] | None = None
    children: list["StepView"] = field(default_factory=list)

    @property
    def is_marked(self) -> bool:
        return self.is_first_error or bool(self.failed_by)


@dataclass(frozen=True)
class StepTree:
    trace: Trace
    roots: list[StepView]
    marked: list[StepView]


def failed_steps(scores: Iterable[Score]) -> dict[int, list[str]]:
    """For each step that an evaluator named as wrong, the keys of those scores."""
    found: dict[int, list[str]] = {}
    for score in scores:
        places = score.details.get(FAILED_STEPS)
        for place in places if isinstance(places, list) else ():
            if isinstance(place, int):
                found.setdefault(place, []).append(score.key)
    return found


def step_tree(
    trace: Trace, failed_by: Mapping[int, list[str]] | None = None, most_bodies: int | None = None
) -> StepTree:
    """With `most_bodies`, only that many of the first steps and of the marked ones have a body."""
    passed_on = {step.parent for step in trace.steps if step.error is not None}
    views = [
        StepView(
            place,
            number,
            step,
            _gist(step),
            step_figures(step),
            [] if number is None else (failed_by or {}).get(number, []),
            is_first_error=step.error is not None and place not in passed_on,
        )
        for place, (number, step) in enumerate(zip(trace.numbers(), trace.steps, strict=True))
    ]
    marked = [view for view in views if view.is_marked]
    with_body = {view.place: view for view in (*views[:most_bodies], *marked[:most_bodies])}
    reader = ContentReader()
    # A chain starts before its steps, and its output already has their messages.
    for view in sorted(with_body.values(), key=lambda view: view.step.kind in WRAPPERS):
        view.body = step_body(view.step, reader.read)
    return StepTree(trace, _nested(views), marked)


def step_body(step: Step, read: Callable[[Any], Content]) -> list[tuple[str, Content]]:
    headings = {
        "model": ("Prompt", "Reply"),
        "tool": ("Arguments", "Result"),
        "retriever": ("Query", "Documents"),
        "pause": ("Question", "Answer"),
    }.get(step.kind, ("Input", "Output"))
    values = zip(headings, (step.inputs, step.outputs), strict=True)
    return [(heading, read(value)) for heading, value in values if value is not None]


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


def _gist(step: Step) -> str:
    if step.kind in WRAPPERS:
        return formats.one_line(step.error, _GIST)
    result = step.error if step.error is not None else _result(step.outputs, step)
    if step.kind == "model":
        return formats.one_line(result, _GIST)
    asked = step.inputs if isinstance(step.inputs, str) else json_text(step.inputs, indent=None)
    halves = [formats.one_line(half, _GIST // 2) for half in (asked, result)]
    return " → ".join(filter(None, halves))


def _result(outputs: Any, step: Step) -> str:
    if step.kind == "retriever" and isinstance(outputs, list):
        return formats.counted(len(outputs), "document")
    if isinstance(outputs, AIMessage):
        names = ", ".join(call.name for call in calls_of(outputs))
        return f"asks for {names}" if names else str(outputs.text)
    return display_text(outputs)


def step_figures(step: Step) -> str:
    figures = [mark for mark in ("stubbed", "replayed") if getattr(step, mark)]
    if step.status == "rejected" or (step.kind, step.status) == ("pause", "pending"):
        figures.append(step.status)
    elif step.latency is not None:
        figures.append(formats.seconds(step.latency))
    elif step.start is not None:
        figures.append("not ended")
    if step.usage:
        figures.append(f"{step.usage['input_tokens'] + step.usage['output_tokens']:,} tokens")
        figures.append(formats.money(step.cost))
    return " · ".join(figures)
