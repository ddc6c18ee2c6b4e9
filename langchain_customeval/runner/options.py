"""The arguments of `evaluate`, `aevaluate` and `sweep`: their types, defaults and checks."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, cast

from langchain_core.runnables import Runnable
from langsmith import Client, schemas

from langchain_customeval.datasets.dataset import Dataset
from langchain_customeval.datasets.load import DataFrameLike
from langchain_customeval.failures import InputError
from langchain_customeval.llm.cache import ReplyCache
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.load import Source
from langchain_customeval.results.slices import By
from langchain_customeval.runner.reviewer import OnInterrupt
from langchain_customeval.runner.stubs.stub import Stub, read_stubs
from langchain_customeval.store.database import Folder
from langchain_customeval.traces.spans.providers import TracerProviderLike

DEFAULT_EVALUATOR_TIMEOUT = 600.0


ApplicationLike: TypeAlias = Callable[..., Any] | Runnable[Any, Any]
"""The application under test: a function, sync or async, or a Runnable."""

DataLike: TypeAlias = (
    Dataset
    | Experiment
    | str
    | os.PathLike[str]
    | Iterable[Mapping[str, Any] | schemas.Example]
    | schemas.Dataset
    | DataFrameLike
)
"""Anything that `load_dataset` accepts, or a stored experiment to grade again."""


class SharedOptions(TypedDict, total=False):
    """The keyword arguments that `sweep` shares with `evaluate`, which has their defaults."""

    name: str | None
    store: Folder
    concurrency: int
    repeats: int
    resume: bool | Literal["force"]
    cache: bool | ReplyCache
    batch: bool | None
    setup: Callable[..., Any] | None
    on_interrupt: OnInterrupt | None
    replay: Source | bool
    stubs: Sequence[Stub]
    max_cost: float | None
    timeout: float | None
    evaluator_timeout: float | None
    metadata: Mapping[str, Any] | None
    max_trace_bytes: int
    cluster: str | None
    progress: bool | None
    trace: Client | bool
    tracer_provider: TracerProviderLike | None
    client: Client | None
    executor: Literal["local", "ray"]
    workers: int | None
    seed: int


class RunOptions(SharedOptions, total=False):
    """What a `Run` is given, with every key."""

    stop_early: bool


class GateOptions(RunOptions, total=False):
    """`RunOptions`, and what `evaluate` holds a run to."""

    baseline: Source | None
    margin: float
    thresholds: Mapping[str, float] | None
    by: By | None


def read_options(arguments: Mapping[str, Any]) -> GateOptions:
    """Pick the options out of a function's arguments, and refuse any that is out of range."""
    options = {name: arguments[name] for name in GateOptions.__annotations__ if name in arguments}
    options["stubs"] = read_stubs(options["stubs"])
    _check_values(options)
    _check_combinations(options)
    return cast(GateOptions, options)


def _check_values(options: Mapping[str, Any]) -> None:
    if not isinstance(options["store"], str | os.PathLike):
        raise InputError(
            f"store must be a folder, not {options['store']!r}. Every run is stored; to keep "
            "nothing, give a temporary folder."
        )
    if not isinstance(options["seed"], int):
        raise InputError(f"seed must be a whole number, not {options['seed']!r}.")
    # `not value > 0` also refuses NaN.
    for name in ("concurrency", "workers", "timeout", "evaluator_timeout"):
        if options[name] is not None and not options[name] > 0:
            raise InputError(f"{name} must be above 0, not {options[name]}.")
    for name in ("max_cost", "max_trace_bytes"):
        if options[name] is not None and not options[name] >= 0:
            raise InputError(f"{name} must be 0 or more, not {options[name]}.")
    if not isinstance(options["metadata"] or {}, Mapping):
        raise InputError("metadata must be a dict, such as {'prompt': 'v2'}.")
    if not isinstance(options["replay"], Experiment | str | os.PathLike | bool | None):
        raise InputError("replay must be an experiment, its name, its saved file, or True.")
    provider = options["tracer_provider"]
    if provider is not None and not hasattr(provider, "add_span_processor"):
        raise InputError(
            f"tracer_provider must be the SDK's TracerProvider, not {type(provider).__name__}. "
            "Leave it out for the global one."
        )
    if options["executor"] not in ("local", "ray"):
        raise InputError(f"executor must be 'local' or 'ray', not {options['executor']!r}.")


def _check_combinations(options: Mapping[str, Any]) -> None:
    if options.get("stop_early") and options["batch"]:
        raise InputError(
            "A run cannot both stop early and use batches, as each look would wait for a batch."
        )
    if options["executor"] == "ray" and options["trace"]:
        raise InputError(
            "trace= works with the local executor only. Push the experiment afterwards."
        )
