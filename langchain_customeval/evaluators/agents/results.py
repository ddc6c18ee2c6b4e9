"""What became of a call, and where it stands in the trace."""

import re
from collections.abc import Callable, Collection

from langchain_customeval._support.threads import is_async
from langchain_customeval.core.case import Case
from langchain_customeval.core.score import FAILED_STEPS
from langchain_customeval.evaluators.agents.calls_made import CallMade
from langchain_customeval.evaluators.agents.matching import show_call
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.messages.text import display_text
from langchain_customeval.traces.trace import Step, Trace

FailureTest = Callable[[Step], bool]
# "Error 404" or "error: no such order", but not "Errors are rare" or "Error-free".
_ERROR = re.compile(r"\s*(?:Error(?![a-z]|-[a-z])|(?i:error):)")
# With any other field, a result may be a record that only mentions an error, such as a log's.
_ERROR_FIELDS = frozenset({"error", "message", "code", "status", "details", "ok", "success"})
_NO_ERROR = frozenset({"none", "null", "false", "no", "0"})


def says_error(step: Step) -> bool:
    """Whether a tool's result starts with "Error", or is like `{"error": "No such order."}`."""
    result = step.outputs
    if isinstance(result, str | list):
        text = display_text(result)
        if _ERROR.match(text):
            return True
        result = parse_json(text) if '"error"' in text else None
    if not (isinstance(result, dict) and result.keys() <= _ERROR_FIELDS):
        return False
    error = result.get("error")
    return bool(error) and str(error).lower() not in _NO_ERROR


def checked_test(is_failure: FailureTest | None) -> FailureTest | None:
    if is_failure is not None and (not callable(is_failure) or is_async(is_failure)):
        raise InputError("is_failure must be a plain function of a step, and not an async one.")
    return is_failure


def has_failed(call: CallMade, is_failure: FailureTest | None) -> bool:
    """A call that raised has failed, whatever the user's test says of results."""
    step = call.step
    if step is None or step.status in ("pending", "rejected"):
        return False
    return step.status == "failed" or bool((is_failure or says_error)(step))


def check_results_known(calls: Collection[CallMade], is_failure: FailureTest | None) -> None:
    """Refuse a pass that takes a result which was not recorded for one that says no error."""
    for made in calls if is_failure is None else ():
        if (step := made.step) and step.hidden and step.status == "done" and step.outputs is None:
            raise EvaluationError(
                ErrorKind.NO_EVIDENCE,
                f"The result of {step.name} was not recorded, and may be an error. If your tools "
                "fail only by raising, pass is_failure=lambda step: False.",
            )


def is_unanswered(call: CallMade) -> bool:
    """Whether a model asked for it, and nothing shows that it ran."""
    if (step := call.step) is None:
        return isinstance(call.batch, Step)  # Else it is from a list of the calls that were made.
    return step.status == "pending"


def is_rejected(call: CallMade) -> bool:
    return call.step is not None and call.step.status == "rejected"


def places_of(calls: list[CallMade], trace: Trace | None) -> list[int | None]:
    """Each call's place in `trace.steps`. A call that is known from messages has a copy there."""
    steps = trace.steps if trace else []
    numbered = list(zip(trace.numbers(), steps, strict=True)) if trace else []
    by_identity = {id(step): place for place, step in numbered}
    call_step_ids = {id(made.step) for made in calls}
    copies: dict[tuple[str, str | None], list[int | None]] = {}
    for place, step in numbered:
        if step.kind == "tool" and id(step) not in call_step_ids:
            copies.setdefault((step.name, step.call_id), []).append(place)
    places = []
    for made in calls:
        alike = copies.get((made.call.name, made.call.id), [])
        is_copy = id(made.step) not in by_identity and alike
        places.append(alike.pop(0) if is_copy else by_identity.get(id(made.step)))
    return places


def failed_steps(
    wrong: Collection[CallMade], calls: list[CallMade], trace: Trace | None
) -> dict[str, list[int]]:
    """The detail that names the steps of the `wrong` ones among `calls`. Empty without any."""
    if not wrong:
        return {}
    wrong_ids = set(map(id, wrong))
    numbers = dict(zip(map(id, trace.steps), trace.numbers(), strict=True)) if trace else {}
    places = [
        # A call that was asked for and never run has only the step of the model that asked.
        numbers.get(id(call.batch)) if place is None else place
        for call, place in zip(calls, places_of(calls, trace), strict=True)
        if id(call) in wrong_ids
    ]
    known = [place for place in dict.fromkeys(places) if place is not None]
    return {FAILED_STEPS: known} if known else {}


def show_at(call: CallMade, place: int | None) -> str:
    return show_call(call.call) + ("" if place is None else f" at step {place}")


def is_no_answer(case: Case) -> bool:
    """A call's arguments are not said to anyone."""
    return case._answer is None or bool(getattr(case._answer, "tool_calls", None))
