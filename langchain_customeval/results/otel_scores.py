"""Scores as OpenTelemetry's `gen_ai.evaluation.result` records."""

import importlib
import time
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval._support.extras import require
from langchain_customeval._support.secrets import Redactor
from langchain_customeval.core.score import Score
from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import display_text
from langchain_customeval.results.experiment import Selection
from langchain_customeval.results.load import Source, as_experiment
from langchain_customeval.store.database import DEFAULT_FOLDER, Folder
from langchain_customeval.text.normalize import well_formed

EVENT = "gen_ai.evaluation.result"
_RECORDS_A_FLUSH = 256
"""The SDK's batch processor holds 2,048 by default, and drops the rest."""


class LoggerProviderLike(Protocol):
    """The `LoggerProvider` of OpenTelemetry's SDK, named without importing it."""

    def get_logger(self, name: str, /) -> Any: ...

    def force_flush(self, timeout_millis: int = ..., /) -> Any: ...


def send_scores(
    experiment: Source | Selection,
    logger_provider: LoggerProviderLike | None = None,
    *,
    store: Folder = DEFAULT_FOLDER,
) -> int:
    """Send an experiment's scores as OpenTelemetry log records, each tied to its row's span.

    Each result is one `gen_ai.evaluation.result` record, with its key, number, label and reasoning,
    or the kind of its error. Secrets are masked. A second call sends them all again.

    Args:
        experiment: The experiment, its name or its saved file, or a selection of its rows.
        logger_provider: The SDK's `LoggerProvider`, with your exporter. By default the global one.
        store: The folder in which a name is looked for.

    Returns:
        How many records were given to the provider, which has been flushed.

    Raises:
        InputError: If there is no logger provider, or no such experiment.
        ImportError: If the `otel` extra is not installed.
        TimeoutError: If the provider does not flush in its time.

    Example:
        >>> from opentelemetry.sdk._logs import LoggerProvider
        >>> from langchain_customeval import evaluate, is_empty
        >>> send_scores(evaluate(None, [{"prediction": "Hi"}], [is_empty]), LoggerProvider())
        1
    """
    sender = ScoreSender(logger_provider)
    if not isinstance(experiment, Selection):
        experiment = Selection(as_experiment(experiment, store))
    found = experiment.experiment
    keys = list(found._grid.metrics)
    redactor = Redactor()
    sent = 0
    flushed = 0
    for row in experiment.rows():
        about = {
            "customeval.experiment": found.name,
            "customeval.example": row.example,
            "customeval.repeat": row.repeat,
        }
        span = row.recording.span if row.recording else None
        own = knowing(redactor, row.inputs, row.outputs)
        sent += sender.send(map(row.score, keys), span, about, own)
        if sent - flushed >= _RECORDS_A_FLUSH:
            _flush(sender)
            flushed = sent
    _flush(sender)
    return sent


def _flush(sender: "ScoreSender") -> None:
    if not sender.flush():
        raise TimeoutError("The logger provider did not export its records in time.")


def knowing(redactor: Redactor, *records: Any) -> Redactor:
    """A copy that has met the secrets in a row's input and answer, which the store keeps whole."""
    own = redactor.for_row()
    if own.may_mask(data := dumps(records)):
        own.json(loads(data))
    return own


class ScoreSender:
    """Emits scores through a logger provider, or else the global one."""

    def __init__(self, provider: LoggerProviderLike | None) -> None:
        self._trace = require("opentelemetry.trace", "otel")
        self._context = require("opentelemetry.context", "otel")
        self._provider = provider or _logs_api().get_logger_provider()
        # The API's own stand-in takes records too, and drops them in silence.
        if not (hasattr(self._provider, "get_logger") and hasattr(self._provider, "force_flush")):
            raise InputError(
                "Scores go out as log records, and there is no LoggerProvider of OpenTelemetry's "
                "SDK to take them. Pass one as logger_provider=, or set the global one."
            )
        self._logger = self._provider.get_logger("langchain_customeval")

    def current_span(self) -> str | None:
        """The span that the caller is in, as `Trace.span` names one."""
        context = self._trace.get_current_span().get_span_context()
        return f"{context.trace_id:032x}-{context.span_id:016x}" if context.is_valid else None

    def send(
        self,
        scores: Iterable[Score],
        span: str | None,
        about: Mapping[str, Any],
        redactor: Redactor,
    ) -> int:
        """Returns how many records it emitted. A result that does not apply has none."""
        context = self._context_of(span)
        results = [score for score in scores if score.applicable or score.label is not None]
        for score in results:
            attributes = {
                name: well_formed(redactor.text(value)) if isinstance(value, str) else value
                for name, value in {**_attributes(score), **about}.items()
                if value is not None
            }
            self._logger.emit(
                timestamp=time.time_ns(), context=context, event_name=EVENT, attributes=attributes
            )
        return len(results)

    def flush(self, seconds: float | None = None) -> bool:
        """False if the time ran out, which by default is the SDK's 30 seconds."""
        limit = () if seconds is None else (int(seconds * 1000),)
        return self._provider.force_flush(*limit) is not False

    def _context_of(self, span: str | None) -> Any:
        """Never an empty one, for which the SDK would take the caller's own span."""
        trace = self._trace
        graded = trace.INVALID_SPAN
        if span is not None:
            trace_id, span_id = (int(part, 16) for part in span.split("-"))
            flags = trace.TraceFlags(trace.TraceFlags.SAMPLED)
            graded = trace.NonRecordingSpan(trace.SpanContext(trace_id, span_id, True, flags))
        return trace.set_span_in_context(graded, self._context.Context())


def _attributes(score: Score) -> dict[str, Any]:
    return {
        "gen_ai.evaluation.name": score.key,
        "gen_ai.evaluation.score.value": None if score.score is None else float(score.score),
        "gen_ai.evaluation.score.label": None if score.label is None else display_text(score.label),
        "gen_ai.evaluation.explanation": score.reasoning,
        "error.type": score.error.kind.value if score.error else None,
    }


def _logs_api() -> Any:
    try:
        return importlib.import_module("opentelemetry.logs")
    except ModuleNotFoundError:  # before 1.46
        return importlib.import_module("opentelemetry._logs")
