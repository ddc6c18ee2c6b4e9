"""A LangSmith client that needs no account."""

import os
import weakref
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

from langsmith import get_tracing_context, tracing_context
from langsmith.client import ID_TYPE
from langsmith.schemas import Example, Feedback, TracerSession

from langchain_customeval._support.compat.langchain import evaluators_tracer
from langchain_customeval.failures import InputError
from langchain_customeval.smith.client import SmithClient
from langchain_customeval.smith.local import INFO
from langchain_customeval.smith.local.in_process import InProcessSession
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder
from langchain_customeval.store.store import Store
from langchain_customeval.viewer.server import LoopbackServer

# Without this flag the SDK sends examples as JSON, and drops their attachments.
_INFO = INFO | {
    "instance_flags": INFO["instance_flags"] | {"dataset_examples_multipart_enabled": True}
}
_diverted: ContextVar[AbstractContextManager[None] | None] = ContextVar(
    "customeval_diverted", default=None
)


class LocalClient(SmithClient):
    """A real `langsmith.Client` whose server is a thread of this process, over one SQLite file.

    LangSmith's runners work with it unchanged, and nothing that they record leaves the machine,
    whatever `LANGSMITH_*` and proxy variables say. It closes at exit, or with `close()` or `with`.

    Args:
        folder: The store, which `evaluate` and the `customeval` command share.

    Attributes:
        store: The open store.
        server: The server, whose `web_url` opens the viewer.

    Raises:
        InputError: If `LANGSMITH_RUNS_ENDPOINTS` is set, which would send the runs elsewhere.
        StoreError: If the store cannot be opened.

    Example:
        >>> with LocalClient() as client:
        ...     dataset = client.create_dataset("Capitals")
        ...     example = client.create_example({"country": "Peru"}, dataset_id=dataset.id)
        ...     client.read_example(example.id).inputs
        {'country': 'Peru'}
    """

    keeps_any_score = True

    def __init__(self, folder: Folder = DEFAULT_FOLDER) -> None:
        for name in ("LANGSMITH_RUNS_ENDPOINTS", "LANGCHAIN_RUNS_ENDPOINTS"):
            if os.environ.get(name, "").strip():
                raise InputError(
                    f"{name} would send the runs of a local experiment elsewhere. Unset it to "
                    f"use LocalClient."
                )
        self.store = Store(folder)
        self.server = LoopbackServer(self.store)
        self._stop_server = weakref.finalize(self, self.server.close)
        self._stop_server.atexit = False  # feedback may still be flushed at exit
        # Every argument here overrides a variable that would divert, drop or blank records.
        super().__init__(
            self.server.api_url,
            api_key=self.server.api_key,
            web_url=self.server.web_url,
            # `client.runs` and the other newer calls have their own stack, and use the socket.
            session=InProcessSession(self.server.site),
            info=_INFO,
            auto_batch_tracing=False,
            tracing_mode="langsmith",
            tracing_sampling_rate=1.0,
            hide_inputs=False,
            hide_outputs=False,
            hide_metadata=False,
            omit_traced_runtime_info=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, *args: Any, **kwargs: Any) -> None:
        """Stop the server. Everything is already saved."""
        super().close(*args, **kwargs)
        self._stop_server()
        self.store.close()

    def create_run(self, *args: Any, **kwargs: Any) -> None:
        """Create a run as the SDK does. It is stored before the call returns."""
        super().create_run(*args, **_with_files_read(kwargs))

    def update_run(self, run_id: ID_TYPE, **kwargs: Any) -> None:
        """Update a run as the SDK does. It is stored before the call returns."""
        super().update_run(run_id, **_with_files_read(kwargs))

    # `run_on_dataset` hides its client from `@run_evaluator` and `@traceable` evaluators, which
    # would then trace to the default endpoint. Just before each evaluator it reads the example,
    # and just after, it sends the feedback. In between, this client is the one in context.

    def read_example(self, *args: Any, **kwargs: Any) -> Example:
        """Read an example as the SDK does."""
        example = super().read_example(*args, **kwargs)
        tracer = evaluators_tracer()
        if tracer is not None and tracer.client is self:
            _start_diversion(self, tracer.project_name)
        return example

    def create_feedback(self, *args: Any, **kwargs: Any) -> Feedback:
        """Create feedback as the SDK does. It is stored before the call returns."""
        _end_diversion()
        return super().create_feedback(*args, **kwargs)

    def _project_id(self, run_id: str) -> ID_TYPE | None:
        return self.store.inbox.project_of(run_id)

    def _remember(self, run_id: ID_TYPE | None, fields: dict[str, Any]) -> None:
        """The store has every run."""

    def has_parent(self, run_id: ID_TYPE) -> bool:
        """Return whether the stored run with this id is a step of another run."""
        run = self.store.inbox.run(str(run_id))
        return run is not None and bool(run.get("parent_run_id"))

    def runs_of_trace(self, trace_id: ID_TYPE) -> list[dict[str, Any]]:
        """Return the stored runs of the trace with this id, as dicts."""
        return self.store.inbox.runs_of_trace(str(trace_id))

    def update_project(self, *args: Any, **kwargs: Any) -> TracerSession:
        """Update a project as the SDK does."""
        _end_diversion()  # the last evaluator may have raised
        return super().update_project(*args, **kwargs)


def _with_files_read(run: dict[str, Any]) -> dict[str, Any]:
    """Outside a batch, the SDK would send an attached file's path in place of its bytes."""
    if not (run.get("attachments") and run.get("dangerously_allow_filesystem")):
        return run
    attachments = {}
    for name, given in run["attachments"].items():
        mime_type, data = (given["mime_type"], given["data"]) if isinstance(given, dict) else given
        if not isinstance(data, bytes):
            data = Path(data).read_bytes()
        attachments[name] = (mime_type, data)
    return run | {"attachments": attachments}


def _start_diversion(client: LocalClient, project_name: str | None) -> None:
    """Send what is traced in this context to `client`, until `_end_diversion`."""
    _end_diversion()
    context = get_tracing_context()
    if context["client"] is client:
        return
    context.update(client=client, project_name=project_name, address=None)
    diversion = tracing_context(**context)
    diversion.__enter__()
    _diverted.set(diversion)


def _end_diversion() -> None:
    if diversion := _diverted.get():
        _diverted.set(None)
        diversion.__exit__(None, None, None)
