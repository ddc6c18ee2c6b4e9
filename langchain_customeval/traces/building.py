"""Putting the steps that a source reports into a trace."""

from collections.abc import Iterable

from langchain_customeval.traces.pauses import with_pauses
from langchain_customeval.traces.reported import Reported
from langchain_customeval.traces.trace import Step, Trace


def build_trace(reports: Iterable[Reported]) -> Trace:
    """The steps in order of their start, each after its parent, with any pauses among them."""
    by_id = {report.step.id: report for report in reports}
    for report in by_id.values():
        if report.is_node and report.parent_id in by_id:
            by_id[report.parent_id].step.kind = "agent"
    _nest_wrapped_calls(by_id.values())
    ordered = _in_order(by_id)
    if any(report.interrupts is not None for report in ordered):
        ordered = with_pauses(ordered)
    indexes = {report.step.id: index for index, report in enumerate(ordered)}
    for report in ordered:
        report.step.parent = indexes.get(report.parent_id)
    return Trace([report.step for report in ordered])


def _in_order(by_id: dict[str | None, Reported]) -> list[Reported]:
    children: dict[str | None, list[Reported]] = {}
    for report in by_id.values():
        parent_id = report.parent_id if report.parent_id in by_id else None
        children.setdefault(parent_id, []).append(report)
    found: list[tuple[float, Reported]] = []
    pending = [(0.0, root) for root in reversed(children.pop(None, []))]
    while pending:
        parents_start, report = pending.pop()
        start = max(report.step.start or 0, parents_start)  # Clocks differ.
        found.append((start, report))
        pending += ((start, child) for child in reversed(children.pop(report.step.id, [])))
    found.sort(key=lambda pair: pair[0])
    return [report for _, report in found]


def _nest_wrapped_calls(reports: Iterable[Reported]) -> None:
    """Put a wrapped SDK client's step below that of the LangChain model that called it.

    Tracers make them siblings, so the one call would count twice.
    """
    models = [report for report in reports if report.step.kind == "model" and report.step.usage]
    of_langchain = [report.step for report in models if not report.is_traceable]
    for report in models:
        if not report.is_traceable:
            continue
        for index, outer in enumerate(of_langchain):
            if _is_same_call(outer, report.step):
                report.parent_id = of_langchain.pop(index).id
                break


def _is_same_call(outer: Step, inner: Step) -> bool:
    """Whether one ran within the other's time, and they report the same number of tokens."""
    if outer.start is None or outer.end is None or inner.start is None or inner.end is None:
        return False
    if not outer.start <= inner.start <= inner.end <= outer.end:
        return False
    return (outer.usage or {}).get("total_tokens") == (inner.usage or {}).get("total_tokens")
