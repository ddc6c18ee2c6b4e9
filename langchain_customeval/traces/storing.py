"""A trace as it is stored: without secrets, and within a size."""

from collections.abc import Callable
from dataclasses import replace

from langchain_customeval._support.codec import dumps
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.traces.proof import shows_loop
from langchain_customeval.traces.trace import WRAPPERS, Step, Trace, trace_to_json

DEFAULT_TRACE_BYTES = 5_000_000


def trace_to_store(
    recording: Trace, limit: int, redactor: Redactor, graded: Callable[[], Trace | None]
) -> bytes:
    """The recorded steps as JSON without secrets, cut to `limit` bytes.

    Chains and graphs go first, as no built-in evaluator reads them. Then the latest steps go.

    Args:
        graded: Gives the trace that evaluators saw, which may also have steps from messages.
    """
    kept = recording if limit else recording.keeping(())
    data = trace_to_json(kept)
    while kept.steps and len(dumps(data)) > limit:
        if not kept.omitted:
            kept = _with_uncut_indexes(kept, graded() or kept)
            kept.shows_loop = shows_loop(kept)
        calls = [index for index, step in enumerate(kept.steps) if step.kind not in WRAPPERS]
        if len(calls) < len(kept.steps):
            kept = kept.keeping(calls)
        else:
            kept = kept.keeping(range(len(kept.steps) * 3 // 4))
        data = trace_to_json(kept)
    safe = redactor.json(data)
    return dumps(safe | {"masked": kept.masked or safe != data})


def _with_uncut_indexes(recording: Trace, graded: Trace) -> Trace:
    """Scores name steps by their indexes in `graded`, which has the recorded ones in order."""

    def identity(step: Step) -> tuple[object, ...]:
        return step.kind, step.name, step.start, step.call_id

    rest = enumerate(graded.steps)  # Each search goes on from where the last one stopped.
    steps = []
    for step in recording.steps:
        index = next((index for index, other in rest if identity(other) == identity(step)), None)
        steps.append(replace(step, uncut_index=index))
    return replace(recording, steps=steps)
