"""What a trace proves.

Any step shows that something happened. That something did not happen takes a trace that is whole,
which is decided here and nowhere else. Each function that looks for a gap gives the error that
leaves a row unscored, or None where there is no gap.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

from langchain_core.messages import AIMessage

from langchain_customeval._support.records import listed
from langchain_customeval._support.values import Opaque
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure
from langchain_customeval.messages.reader import calls_of, check_all_read
from langchain_customeval.messages.usage import AppUsage
from langchain_customeval.traces.trace import KINDS, Kind, Step, Stray, Trace

Matters = Callable[[Stray], bool]
"""Whether stray steps could change a check's score, were they the row's own."""
PAUSED = Failure(
    ErrorKind.PAUSED,
    "The graph is waiting at an interrupt, and has not answered. Pass the graph itself as the "
    "application, with on_interrupt= and a decision for each of its questions.",
)
NOT_RECORDED = Opaque("content", "(not recorded)")
"""Stands for an answer that was given, and that its source did not record."""
HOW_TO_HEAR_SPANS = (
    "For another framework, set an OpenTelemetry tracer provider or pass tracer_provider=, and "
    "turn its spans on, as with pydantic-ai's Agent.instrument_all() or OpenInference's "
    "OpenAIAgentsInstrumentor().instrument()."
)
_CALL_KINDS: frozenset[Kind] = frozenset({"model", "tool"})
_MOST_NAMED = 3
_LETTERS_FOR_A_SLIP = 12


def is_paused(trace: Trace) -> bool:
    return any(step.kind == "pause" and step.status == "pending" for step in trace.steps)


def uses_tools(step: Step) -> bool:
    """Whether it is a model that could call a tool, and so the agent's and not a guard's."""
    if step.kind != "model" or step.structured:
        return False
    return bool(step.tools or (isinstance(step.outputs, AIMessage) and calls_of(step.outputs)))


def shows_loop(trace: Trace) -> bool:
    """Whether it shows the agent's own loop. A remote agent may stand behind any other reply."""
    return trace.shows_loop or any(
        step.kind in ("tool", "agent") or uses_tools(step) for step in trace.steps
    )


def gap(
    trace: Trace, kinds: Collection[Kind] = KINDS, matters: Matters | None = None
) -> EvaluationError | None:
    """Why there may have been more steps of these kinds than the trace has."""
    if not trace.omitted.isdisjoint(kinds):
        return _no_evidence(
            "Some of the application's steps are missing, as the trace was cut or not stored. Run "
            "it again with a larger max_trace_bytes=."
        )
    for lost in trace.gaps:
        if lost.kind is None or lost.kind in kinds:
            return _no_evidence(lost.cause)
    if is_paused(trace):
        return EvaluationError(PAUSED.kind, PAUSED.message)
    strays = [stray for stray in trace.strays if stray.kind in kinds]
    if strays := list(filter(matters, strays)):
        names = listed(stray.name for stray in strays[:_MOST_NAMED])
        return _no_evidence(
            f"{names} ran outside any row, or after its row had ended, and may be this row's. "
            "Wait for such work, and give it the row's context: use ContextThreadPoolExecutor, or "
            "start it with contextvars.copy_context().run. If it is other traffic, evaluate in a "
            "process of its own."
        )
    return None


def gap_in_calls(trace: Trace, matters: Matters | None = None) -> EvaluationError | None:
    """Why more tools may have been called than the trace shows."""
    if found := gap(trace, _CALL_KINDS, matters or (lambda stray: stray.kind == "tool")):
        return found
    try:
        for model in trace.of_kind("model"):
            if isinstance(model.outputs, AIMessage):
                check_all_read(model.outputs)
    except EvaluationError as error:
        return error
    return None if shows_loop(trace) else no_loop()


def gap_in_usage(recorded: Trace | None, usage: AppUsage | None) -> EvaluationError | None:
    """Why more tokens may have been used than were counted. The count outlasts a cut trace."""
    trace = recorded or Trace()
    if found := gap(trace if usage is None else replace(trace, omitted=frozenset()), ["model"]):
        return found
    if usage is None:
        return _no_evidence(f"No model call was seen to report tokens. {HOW_TO_HEAR_SPANS}")
    if usage.unreported:
        return _no_evidence(
            f"{usage.unreported} of {usage.requests} model calls reported no token usage. "
            "A model that streams may need stream_usage=True."
        )
    return None


def may_lack_a_model(trace: Trace, usage: AppUsage) -> bool:
    """Whether a model call may be missing that the count does not show as unreported already."""
    if "model" in trace.omitted:
        return True
    return not usage.unreported and any(lost.kind in (None, "model") for lost in trace.gaps)


def no_loop() -> EvaluationError:
    return _no_evidence(
        "Nothing shows whether a tool was called: no tool, graph or model with tools was seen. "
        "Use LangChain's tools, @traceable or a wrapped SDK client. Or return the whole "
        'conversation, or the calls as {"output": ..., "tool_calls": [...]}. ' + HOW_TO_HEAR_SPANS
    )


def not_recorded() -> EvaluationError:
    return _no_evidence(
        "The spans do not have the text that this check reads. Have the instrumentation record "
        "content, within the SDK's limits on attributes."
    )


def masked() -> EvaluationError:
    return _no_evidence(
        "A key was masked when the row was stored, so what this check reads is not as it was. Run "
        "the application again on the data. If the key was in the answer, name the answer with "
        "prediction_key=."
    )


def check_whole(trace: Trace) -> None:
    """Refuse a trace to code that would take it for all that happened, exactly as it did."""
    if found := gap(trace):
        raise found
    if trace.masked:
        raise masked()


def _no_evidence(message: str) -> EvaluationError:
    return EvaluationError(ErrorKind.NO_EVIDENCE, message)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def tool_names_in(trace: Trace) -> set[str]:
    """The tools that were offered to a model, or that ran."""
    names = {stray.name for stray in trace.strays if stray.kind == "tool"}
    for step in trace.steps:
        names.update([step.name] if step.kind == "tool" else step.tools or ())
    return names


def check_names(patterns: Collection[str], names: Collection[str]) -> None:
    """Refuse a pattern that matches no name, while another name may be the one that is meant."""
    others = sorted(name for name in names if not matches(name, patterns))
    for pattern in patterns:
        if any(fnmatchcase(name, pattern) for name in names):
            continue
        for name in others:
            if _may_be_meant(name, pattern):
                raise EvaluationError(
                    ErrorKind.INVALID_INPUT,
                    f"Nothing is named {pattern!r}, but this row has {name!r}. Correct the "
                    "name or, if both are right, pass all the agent's tools as tools=.",
                )


@lru_cache(maxsize=4096)
def _may_be_meant(name: str, pattern: str) -> bool:
    """Whether the name ends in the pattern, or is a slip away, in any case and separators."""
    from rapidfuzz.distance import OSA  # slow to import, and most runs never get here

    name, pattern = _bare(name), _bare(pattern)
    if fnmatchcase(name, "*" + pattern):
        return True
    letters = pattern.strip("*")
    if pattern.endswith("*"):
        name = name[: len(letters)]
    elif pattern.startswith("*"):
        name = name[-len(letters) :]
    slips = 1 + len(letters) // _LETTERS_FOR_A_SLIP
    # Two real tools often differ in their first letter, as get_price and set_price do.
    return name[:1] == letters[:1] and OSA.distance(name, letters) <= slips


def _bare(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter.isalnum() or letter in "*?")
