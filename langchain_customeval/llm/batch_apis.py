"""OpenAI's and Anthropic's batch APIs, behind one interface. Every call here blocks."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from langchain_core.outputs import ChatResult

from langchain_customeval._support.codec import dumps
from langchain_customeval._support.compat import chat_models
from langchain_customeval._support.compat.langchain_openai import openai_result
from langchain_customeval.failures import InputError
from langchain_customeval.llm.bare_model import BareModel
from langchain_customeval.llm.batch_log import SentBatch
from langchain_customeval.llm.errors import RequestError, classify
from langchain_customeval.llm.model import Model
from langchain_customeval.llm.request import Answered, read_output
from langchain_customeval.llm.vendors import package_classes

Result = Answered | RequestError
_TRANSFER_SECONDS = 600
_CLOCK_SKEW_SECONDS = 300
_FILE_SECONDS = 2 * 24 * 3600  # A batch ends within one day.
_TAG = "customeval"


class BatchError(Exception):
    """What a batch reports of itself or of one request."""

    def __init__(self, body: Any, status_code: int | None = None) -> None:
        super().__init__(body)
        self.status_code = status_code


@dataclass
class Ended:
    """A batch's results by request id.

    Attributes:
        otherwise: The result of each request that has none of its own.
        is_queue_full: Whether it was turned away because too many tokens are waiting.
    """

    results: dict[str, Result] = field(default_factory=dict)
    otherwise: RequestError = field(
        default_factory=lambda: _failure({"code": "expired", "message": "No result."})
    )
    is_queue_full: bool = False


class BatchAPI(ABC):
    """One model's. A batch holds at most `most_requests` and `most_bytes`."""

    most_requests: int
    most_bytes: int

    def __init__(self, model: BareModel, client: Any) -> None:
        self.model = model
        # A retry inside the SDK could create a batch twice.
        self.client = client.with_options(max_retries=0, timeout=_TRANSFER_SECONDS)

    @abstractmethod
    def line(self, request_id: str, payload: dict[str, Any]) -> tuple[Hashable, bytes]:
        """A request's JSON, and what it must have in common with the others of its batch."""

    @abstractmethod
    def create(self, lines: list[bytes], kind: Any, tag: str) -> str:
        """Send a batch of one `kind`, as `line` gave it, and return its id."""

    @abstractmethod
    def find(self, batch: SentBatch, known: Collection[str]) -> str | None:
        """The id of a batch whose creation may have succeeded without our hearing of it."""

    @abstractmethod
    def collect(self, batch_id: str) -> Ended | None:
        """None until the batch has ended."""


def _failure(body: Any, status_code: int | None = None) -> RequestError:
    """A batch bills only the requests that it answers."""
    error = classify(BatchError(body, status_code))
    error.may_be_billed = False
    return error


class OpenAIBatches(BatchAPI):
    most_requests = 50_000
    most_bytes = 200_000_000

    def line(self, request_id: str, payload: dict[str, Any]) -> tuple[Hashable, bytes]:
        url = "/v1/chat/completions" if "messages" in payload else "/v1/responses"
        line = {"custom_id": request_id, "method": "POST", "url": url, "body": _body(payload)}
        return url, dumps(line).lstrip()

    def create(self, lines: list[bytes], kind: Any, tag: str) -> str:
        content = b"\n".join([*lines, b""])
        expiry = {"anchor": "created_at", "seconds": _FILE_SECONDS}
        file = self.client.files.create(
            file=(f"{tag}.jsonl", content), purpose="batch", expires_after=expiry
        )
        batch = self.client.batches.create(
            input_file_id=file.id, endpoint=kind, completion_window="24h", metadata={_TAG: tag}
        )
        return str(batch.id)

    def find(self, batch: SentBatch, known: Collection[str]) -> str | None:
        since = batch.time - _CLOCK_SKEW_SECONDS
        recent = takewhile(
            lambda sent: sent.created_at >= since, self.client.batches.list(limit=100)
        )
        return next(
            (sent.id for sent in recent if (sent.metadata or {}).get(_TAG) == batch.tag), None
        )

    def collect(self, batch_id: str) -> Ended | None:
        batch = self.client.batches.retrieve(batch_id)
        if batch.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        with suppress(Exception):  # It may be gone already, and otherwise it expires.
            self.client.files.delete(batch.input_file_id)
        if batch.status == "failed":
            listed = batch.errors.data if batch.errors else None
            errors = [entry.model_dump() for entry in listed or ()]
            is_full = any(entry["code"] == "token_limit_exceeded" for entry in errors)
            return Ended(otherwise=_failure(errors[:3]), is_queue_full=is_full)
        ended = Ended(dict(self._results(batch.output_file_id, batch.error_file_id)))
        if batch.status == "cancelled":  # by someone, who would not want it sent again
            ended.otherwise = _failure("The batch was cancelled.")
        return ended

    def _results(self, *file_ids: str | None) -> Iterator[tuple[str, Result]]:
        for file_id in filter(None, file_ids):
            for text in filter(None, self.client.files.content(file_id).content.splitlines()):
                line = json.loads(text)
                yield line["custom_id"], self._result(line.get("response") or {}, line.get("error"))

    def _result(self, response: dict[str, Any], error: Any) -> Result:
        if error or response.get("status_code") != 200:
            return _failure(error or response.get("body"), response.get("status_code"))
        assert self.model.openai is not None
        try:
            return _read(openai_result(self.model.openai, response["body"]), self.model)
        except Exception as cause:  # One reply that cannot be read must not spoil the others.
            return classify(cause)


class AnthropicBatches(BatchAPI):
    most_requests = 100_000
    most_bytes = 255_000_000  # with room for what is around the requests

    def line(self, request_id: str, payload: dict[str, Any]) -> tuple[Hashable, bytes]:
        betas = ",".join(payload.pop("betas", ()))
        return betas, dumps({"custom_id": request_id, "params": _body(payload)}).lstrip()

    def create(self, lines: list[bytes], kind: Any, tag: str) -> str:
        # As `requests=` the SDK would walk through every field, which takes minutes.
        batch = self.client.messages.batches.create(
            requests=[],
            extra_body={"requests": list(map(json.loads, lines))},
            extra_headers={"anthropic-beta": kind} if kind else None,
        )
        return str(batch.id)

    def find(self, batch: SentBatch, known: Collection[str]) -> str | None:
        """A batch has no tag here. Another's that is taken for ours has no result for our ids."""
        since = batch.time - _CLOCK_SKEW_SECONDS
        listed = self.client.messages.batches.list(limit=100)
        recent = takewhile(lambda sent: sent.created_at.timestamp() >= since, listed)
        alike = [
            sent
            for sent in recent
            if sent.id not in known
            and sum(sent.request_counts.model_dump().values()) == len(batch.request_ids)
        ]
        alike.sort(key=lambda sent: abs(sent.created_at.timestamp() - batch.time))
        return alike[0].id if alike else None

    def collect(self, batch_id: str) -> Ended | None:
        batches = self.client.messages.batches
        if batches.retrieve(batch_id).processing_status != "ended":
            return None
        return Ended(
            {entry.custom_id: self._result(entry.result) for entry in batches.results(batch_id)}
        )

    def _result(self, result: Any) -> Result:
        if result.type != "succeeded":
            return _failure(result.model_dump(warnings=False))
        try:
            return _read(chat_models.anthropic_result(self.model.llm, result.message), self.model)
        except Exception as cause:
            return classify(cause)


def _body(payload: dict[str, Any]) -> dict[str, Any]:
    """What the SDK would put on the wire."""
    left_out = ("stream", "stream_options", "extra_body", "extra_headers", "extra_query")
    body = {name: value for name, value in payload.items() if name not in left_out}
    return body | (payload.get("extra_body") or {})


def _read(result: ChatResult, model: BareModel) -> Result:
    generation = result.generations[0]
    message = generation.message
    about = {**(result.llm_output or {}), **(generation.generation_info or {})}
    message.response_metadata = about | message.response_metadata
    return read_output(message, model.forced_tool)


def batch_api(model: Model) -> BatchAPI:
    """Raises `InputError` for a model that has none."""
    first = model.first
    kind = package_classes(first.llm)[:1] if len(model.bare_models) == 1 else None
    if kind == ["ChatOpenAI"] and first.openai and first.openai.root_client:
        return OpenAIBatches(first, first.openai.root_client)
    if kind == ["ChatAnthropic"]:
        return AnthropicBatches(first, chat_models.anthropic_client(first.llm))
    raise _no_batch_api(model)


def check_server(model: Model) -> None:
    """`ChatOpenAI` also speaks to other servers, few of which have a batch API."""
    api = batch_api(model)
    if isinstance(api, OpenAIBatches) and not model.first.profile:
        try:
            api.client.batches.list(limit=1)
        except Exception as error:  # Any other failure shows again, and is dealt with, later.
            if getattr(error, "status_code", None) in (404, 405, 501):
                raise _no_batch_api(model) from None


def _no_batch_api(model: Model) -> InputError:
    return InputError(
        f"The judge {model.name or type(model.first.llm).__name__} has no batch API. batch=True "
        "needs OpenAI's ChatOpenAI or Anthropic's ChatAnthropic, without fallbacks."
    )
