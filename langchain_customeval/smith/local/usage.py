"""Which model calls fall below each run of a trace, and what they add up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from langchain_customeval.messages.prices import cost_of
from langchain_customeval.smith.local.routing import Json
from langchain_customeval.store.inbox import metadata_of
from langchain_customeval.traces.building import build_trace
from langchain_customeval.traces.runs import report_of
from langchain_customeval.traces.trace import Step

_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_COSTS = ("prompt_cost", "completion_cost", "total_cost")
_DETAILS = (
    "prompt_token_details",
    "prompt_cost_details",
    "completion_token_details",
    "completion_cost_details",
)
USAGE_FIELDS = (*_COUNTS, *_COSTS, *_DETAILS)
_REPORTED_AS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "total_tokens": "total_tokens",
    "prompt_cost": "input_cost",
    "completion_cost": "output_cost",
    "total_cost": "total_cost",
    "prompt_token_details": "input_token_details",
    "completion_token_details": "output_token_details",
    "prompt_cost_details": "input_cost_details",
    "completion_cost_details": "output_cost_details",
}


@dataclass
class TraceUsage:
    """Usage by run id, each under the names of `USAGE_FIELDS`.

    Attributes:
        own: What each run reported itself.
        below: The runs whose own usage makes up a run's whole. A model that calls through a
            wrapped client reports the same tokens twice, and they are counted once.
    """

    own: dict[str, Json]
    below: dict[str, list[str]]


def trace_usage(runs: Sequence[Json]) -> TraceUsage:
    if not any(map(_has_usage, runs)):
        return TraceUsage({}, {})
    trace = build_trace(report_of(_for_counting(run)) for run in runs)
    by_id = {run["id"]: run for run in runs}
    usage = TraceUsage({}, {})
    for step in trace.of_kind("model"):
        if own := _own_usage(by_id[step.name], step):
            usage.own[step.name] = own
            step.usage = step.usage or {"input_tokens": 0, "output_tokens": 0}
    # A call that gave a reply and no usage still counts, so that the cost shows as unknown.
    counted = [step for step in trace.model_calls() if step.usage or step.error is None]
    for step in trace.of_kind("chain"):
        run = by_id[step.name]
        if _has_own_charge(run):
            usage.own[step.name] = _own_usage(run, step)
            counted.append(step)
    for step in counted:
        usage.own.setdefault(step.name, {})
        for above in (step, *trace.ancestors(step)):
            usage.below.setdefault(above.name, []).append(step.name)
    return usage


def _has_own_charge(run: Json) -> bool:
    """True for a tool or a chain that reports a charge apart from those of the models below it."""
    metadata = metadata_of(run)
    return run["run_type"] != "llm" and bool(metadata.get("usage_metadata"))


def _reported(run: Json) -> Json:
    """Usage that was given with the run, as opposed to read from a model's reply."""
    metadata = metadata_of(run)
    outputs = run.get("outputs") if run["run_type"] == "llm" else None
    given = (outputs or {}).get("usage_metadata") or metadata.get("usage_metadata")
    given = given if isinstance(given, dict) else {}
    found = {
        name: run.get(name, given.get(reported_name))
        for name, reported_name in _REPORTED_AS.items()
    }
    return {name: value for name, value in found.items() if value is not None}


def _has_usage(run: Json) -> bool:
    return run["run_type"] == "llm" or bool(_reported(run))


def _for_counting(run: Json) -> Json:
    """Only a model or a chain, named by its id. Inputs are slow to read, and have no usage."""
    run = run | {"name": run["id"], "inputs": None, "tags": None}
    if _has_usage(run) and not _has_own_charge(run):
        outputs = run.get("outputs") if run["run_type"] == "llm" else None
        return run | {"run_type": "llm", "outputs": outputs}
    return run | {"run_type": "chain", "outputs": None}


def _own_usage(run: Json, step: Step) -> Json:
    own = _reported(run)
    if tokens := step.usage:
        # The step knows more forms of counts, and a tracer may have added a reply's up twice.
        for name, reported_name in _REPORTED_AS.items():
            if reported_name in tokens and name not in run:
                own[name] = tokens[reported_name]
    for *parts, total in (_COUNTS, _COSTS):
        if total not in own and any(part in own for part in parts):
            own[total] = sum(float(own.get(part, 0)) for part in parts)
    if tokens and step.cost is not None and "total_cost" not in own:
        sent = {**tokens, "output_tokens": 0, "output_token_details": {}}
        prompt_cost = cost_of(step.model, None, None, sent) or 0.0
        own["total_cost"] = step.cost
        own["prompt_cost"] = prompt_cost
        own["completion_cost"] = step.cost - prompt_cost
    return own


def total_usage(calls: Iterable[Json]) -> Json:
    """A cost is None unless every call's is known, as a part of it would pass for the whole."""
    calls = list(calls)
    total: Json = {name: sum(int(call.get(name, 0)) for call in calls) for name in _COUNTS}
    for name in _COSTS:
        is_known = bool(calls) and all(name in call for call in calls)
        total[name] = sum(float(call[name]) for call in calls) if is_known else None
    for name in _DETAILS:
        details: Counter[str] = Counter()
        for call in calls:
            for kind, amount in call.get(name, {}).items():
                if amount is not None:
                    details[kind] += amount
        total[name] = dict(details) or None
    return total
