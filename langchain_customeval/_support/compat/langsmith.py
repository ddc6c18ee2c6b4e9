"""What we use of langsmith beyond its documented interface."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langsmith import Client, RunTree, tracing_context
from langsmith._internal import _context, _v2_migration_utils
from langsmith.schemas import Run, TracerSession

Hider = Callable[[dict[str, Any]], Any]


class _Discard(Client):
    """It has no address or session, as setting those up reads the environment and may fail."""

    def __init__(self) -> None:
        self.otel_exporter = None

    def __repr__(self) -> str:
        return "<a client that sends nothing>"

    def _do_nothing(self, *_: Any, **__: Any) -> Any:
        return None

    # The last two are for an application that calls its own run's client.
    create_run = update_run = create_feedback = flush = _do_nothing


NO_CLIENT: Client = _Discard()
"""Takes the place of a client under a run tree or a tracer, and sends nothing."""


class _Listener(RunTree):
    """A run that reports each `@traceable` call below it, and keeps none of them."""

    def create_child(self, *args: Any, **kwargs: Any) -> RunTree:
        child = super().create_child(*args, **kwargs)
        self.child_runs.clear()
        child.__class__ = _Listener  # the SDK always makes a plain RunTree
        report = vars(self)["_report"]
        object.__setattr__(child, "_report", report)  # pydantic refuses unknown attributes
        report(child)
        return child


def listening_root(report: Callable[[RunTree], None]) -> RunTree:
    """A parent for `hear_traceables`. `report` gets each run as it starts, in its own context."""
    root = _Listener(name="application", ls_client=NO_CLIENT, replicas=[{"client": NO_CLIENT}])
    object.__setattr__(root, "_report", report)
    return root


def hear_traceables(root: RunTree) -> AbstractContextManager[None]:
    """Have the SDK make its runs below `root`, wherever `tracing_mode` is set to "local".

    In that mode it sends none. The replica catches those of a tracer that is passed by hand.
    """
    return tracing_context(enabled=False, parent=root, replicas=[{"client": NO_CLIENT}])


tracing_mode = _context._TRACING_ENABLED
"""The `enabled` of `tracing_context`, which is too slow to enter for every row."""


def client_of(run: object) -> Client | None:
    """The client that a live run is traced to."""
    client: Client | None = getattr(run, "ls_client", None)
    return None if client is NO_CLIENT else client


@dataclass(frozen=True)
class PrivacySettings:
    """What a client was told to hide, by its arguments or by the environment."""

    inputs: bool | Hider
    outputs: bool | Hider
    metadata: bool | Hider
    anonymizer: Hider | None
    process_runs: Callable[[list[dict[str, Any]]], Any] | None


def privacy_settings(client: Client) -> PrivacySettings:
    return PrivacySettings(
        client._hide_inputs,
        client._hide_outputs,
        client._hide_metadata,
        client._anonymizer,
        client._process_buffered_run_ops,
    )


def is_sampled(client: Client, trace_id: UUID | str) -> bool:
    """Whether the client's sampling rate lets this trace through."""
    return client._should_sample(trace_id)


def without_sampling_or_queue(client: Client) -> Client:
    """A view of the client whose `create_feedback` either sends at once or raises.

    The client itself must not change, as it may be tracing other work at the same time.
    """
    client.info  # noqa: B018  (it is fetched once, and the view would not share the answer)
    view = copy.copy(client)
    view.tracing_sample_rate = None
    view.tracing_queue = None
    view.compressed_traces = None
    return view


def experiment_runs(client: Client, experiment: TracerSession, is_root: bool | None) -> list[Run]:
    """An experiment's runs by `runs.query`, as `evaluate` loads them where a server asks for it."""
    return _v2_migration_utils._load_traces_v2(experiment, client, is_root=is_root)
