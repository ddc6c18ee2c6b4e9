"""Recording a row's model requests so that they can be replayed, and finding their replies."""

from collections import defaultdict, deque
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from langchain_customeval._support.compat.langchain import is_from_cache, wants_tokens
from langchain_customeval._support.copying import private_copy
from langchain_customeval.core.row import Row
from langchain_customeval.results.summary import ReplaySummary
from langchain_customeval.runner.replay.baseline import Earlier
from langchain_customeval.runner.replay.fingerprint import fingerprint
from langchain_customeval.traces.callbacks import Recorder, current_recorder
from langchain_customeval.traces.trace import Exchange, Step, Trace


@dataclass
class _Batch:
    """The requests of one `generate`, which looks each up in the cache after all have started."""

    size: int
    started: int = 0
    run_ids: deque[str] = field(default_factory=deque)


_batch: ContextVar[_Batch | None] = ContextVar("customeval_model_batch", default=None)


class ReplayRecorder(Recorder):
    """Gives each chat model's step its `exchange`, so that any run can be a baseline."""

    _requests: dict[str, str] | None = None
    """The fingerprint of each request in flight, by its step's id."""
    _replies: dict[str, deque[Exchange]] | None = None
    _is_baseline_whole = True
    _changed = 0

    def replay(self, earlier: Earlier) -> None:
        """Have this row's replies at hand, each to be given once."""
        self._replies = defaultdict(deque)
        self._is_baseline_whole = "model" not in earlier.trace.omitted
        for step in earlier.trace.model_calls():
            if step.exchange and earlier.is_intact(step):
                self._replies[step.exchange.request].append(step.exchange)
            else:
                self._is_baseline_whole = False

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        super().on_chat_model_start(serialized, messages, **details)
        step_id = str(details["run_id"])
        if self._requests is None:
            self._requests = {}
        if step_id in self.reports and (request := fingerprint(serialized, messages[0], details)):
            self._requests[step_id] = request
        if self._replies is None:
            return
        batch = _batch.get()
        if batch is None or batch.started == batch.size:
            batch = _Batch(details.get("batch_size") or 1)
            _batch.set(batch)
        batch.started += 1
        batch.run_ids.append(step_id)

    def _take_request(self, run_id: UUID | str) -> str | None:
        return self._requests.pop(str(run_id), None) if self._requests else None

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **_: Any) -> None:
        """A cache gives no tokens, and the application may be listening for them."""
        self._take_request(run_id)

    def _reply_to(self, step_id: str) -> AIMessage | None:
        request = (self._requests or {}).get(step_id)
        if request is None or self._replies is None or not self.is_open or wants_tokens():
            return None
        try:
            exchange = self._replies[request].popleft()
        except IndexError:
            self._changed += self._is_baseline_whole
            return None
        self._take_request(step_id)
        step = self.reports[step_id].step
        step.exchange = exchange
        step.replayed = True
        return private_copy(exchange.reply)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        report = self.reports.get(str(run_id))
        choices = response.generations[0] if response.generations else []
        reply = getattr(choices[0], "message", None) if len(choices) == 1 else None
        if report and report.step.exchange and isinstance(reply, AIMessage):
            # LangChain has marked it as free, which would also have it taken for a mere copy.
            reply.usage_metadata = private_copy(report.step.exchange.reply.usage_metadata)
        super().on_llm_end(response, run_id=run_id, **details)
        request = self._take_request(run_id)
        if report and request and isinstance(reply, AIMessage) and not is_from_cache(reply):
            step = report.step
            if step.start and step.end:  # The application may go on to change the reply.
                step.exchange = Exchange(request, private_copy(reply), step.start, step.end)

    def account_for(self, row: Row) -> None:
        """Count the row's requests, and charge it the time that the replayed ones took at first."""
        if self._replies is None or row.recording is None:
            return
        seconds = _charge_time(row.recording)
        row.latency = (row.latency or 0) + seconds
        calls = (row.trace or row.recording).model_calls()
        replayed = [step for step in calls if step.replayed]
        saved = Trace([Step("model", "", usage=one.usage, cost=one.cost) for one in replayed])
        usage = saved.usage()
        sent = len(calls) - len(replayed)
        summary = ReplaySummary(len(replayed), sent, max(0, sent - self._changed))
        summary.seconds_saved = seconds
        if usage:
            summary.tokens_saved = usage.input_tokens + usage.output_tokens
            summary.cost_saved = None if usage.unreported else usage.cost
        row.replay = vars(summary)


def replayed_reply() -> AIMessage | None:
    """The baseline's reply to the request that a chat model has just started, if it has one."""
    batch = _batch.get()
    recorder = current_recorder()
    if batch is None or not batch.run_ids or not isinstance(recorder, ReplayRecorder):
        return None
    return recorder._reply_to(batch.run_ids.popleft())


def _charge_time(trace: Trace) -> float:
    """Give the replayed steps, and those above them, their `saved_seconds`. Returns the row's."""
    whole: list[Exchange] = []
    below: dict[int, list[Exchange]] = defaultdict(list)
    for step in trace.steps:
        if step.replayed and step.exchange:
            whole.append(step.exchange)
            for holder in (step, *trace.ancestors(step)):
                below[id(holder)].append(step.exchange)
    for step in trace.steps:
        if id(step) in below:
            step.saved_seconds = _seconds_of(below[id(step)])
    return _seconds_of(whole)


def _seconds_of(exchanges: Iterable[Exchange]) -> float:
    """Requests that were in flight together count once."""
    seconds = 0.0
    reached = 0.0
    for start, end in sorted((one.start, one.end) for one in exchanges):
        seconds += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return seconds
