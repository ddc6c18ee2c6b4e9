"""The whole output that a stream of chunks or updates adds up to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

from langchain_core.messages import BaseMessage, BaseMessageChunk, message_chunk_to_message
from langchain_core.runnables.utils import AddableDict
from pydantic import BaseModel

from langchain_customeval._support.values import Opaque, opaque
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.blocks import fields_of
from langchain_customeval.messages.graphs import (
    INTERRUPT,
    chunk_parts,
    interrupts_in_stream,
    is_message_with_metadata,
    with_interrupts,
)
from langchain_customeval.messages.parts import gemini_reply, is_gemini_response
from langchain_customeval.messages.reader import read_messages

Record = Mapping[str, Any]
_FIRST_EVENTS = ("chat.completion.chunk", "response.created", "message_start")
# LangGraph's modes that each add up to the output. The earlier ones hold more of it.
_OUTPUT_MODES = ("values", "updates", "messages")


class _UnknownStreamError(Exception):
    pass


def join_stream(chunks: Sequence[Any]) -> Any:
    """What the application would have returned whole. `Opaque` where the chunks are not known.

    >>> join_stream([{"answer": "Qui"}, {"answer": "to"}])
    {'answer': 'Quito'}
    """
    try:
        return with_interrupts(_join(chunks), chunks and interrupts_in_stream(chunks))
    except (_UnknownStreamError, EvaluationError, LookupError, TypeError, AttributeError):
        return Opaque(f"stream of {type(chunks[0]).__name__}", opaque(list(chunks)).shown)


def is_stream(value: Any) -> bool:
    """Whether this is a stream that was collected into a list, and not a list of answers."""
    if not isinstance(value, list) or not value:
        return False
    first = value[0]
    if isinstance(first, BaseMessage):
        return any(isinstance(chunk, BaseMessageChunk) for chunk in value)
    if is_message_with_metadata(first) or chunk_parts(first):
        return True
    if not (fields := fields_of(first)):
        return False
    if str(fields.get("object") or fields.get("type")) in _FIRST_EVENTS:
        return True
    if is_gemini_response(fields):
        return True
    states = (fields, *fields.values())
    return any(
        isinstance(state, Mapping) and _holds_messages(state.get("messages")) for state in states
    )


def _holds_messages(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, BaseMessage) for item in value)


def _join(chunks: Sequence[Any]) -> Any:
    if all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks)
    if all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks)
    parts = [part for part in map(chunk_parts, chunks) if part]
    if len(parts) == len(chunks):
        return _join_modes(parts)
    if all(is_message_with_metadata(chunk) for chunk in chunks):  # LangGraph's "messages" mode
        return _join_messages([message for message, _ in chunks])
    if all(isinstance(chunk, BaseMessage) for chunk in chunks):
        return _join_messages(chunks)
    records = [fields for chunk in chunks if (fields := fields_of(chunk)) is not None]
    if len(records) < len(chunks):
        if len(chunks) == 1:
            return chunks[0]
        raise _UnknownStreamError
    return _join_records(chunks, records)


def _join_modes(parts: Sequence[tuple[Sequence[str], str | None, Any]]) -> Any:
    """Join the outer graph's chunks of the one mode that holds most of the output."""
    for wanted in (*_OUTPUT_MODES, None):
        if chunks := [data for namespace, mode, data in parts if mode == wanted and not namespace]:
            return _join(chunks)
    raise _UnknownStreamError


def _join_records(chunks: Sequence[Any], records: Sequence[Record]) -> Any:
    """Join chunks that are dicts or an SDK's objects. `records` has the fields of each."""
    kinds = {str(record.get("object") or record.get("type")) for record in records}
    if "error" in kinds:
        return next(record for record in records if record.get("type") == "error")
    if "chat.completion.chunk" in kinds:
        return _join_openai(records)
    if any(kind.startswith("response.") for kind in kinds):  # the last event has all of it
        return records[-1]["response"]
    if "message_start" in kinds:
        return _join_anthropic(records)
    if is_gemini_response(records[0]):
        replies = list(map(gemini_reply, records))
        parts = [part for reply in replies for part in reply["content"] or ()]
        return {**replies[-1], "role": "model", "content": parts}
    if all(map(_is_update, records)) and not _are_additions(chunks):
        return _join_updates(chunks)
    if isinstance(chunks[0], BaseModel) or _is_cumulative(chunks):
        return chunks[-1]
    return _join_fields(records)


def _join_messages(chunks: Sequence[BaseMessage]) -> BaseMessage | list[BaseMessage]:
    messages: list[BaseMessage] = []
    for are_chunks, group in groupby(chunks, lambda item: isinstance(item, BaseMessageChunk)):
        if not are_chunks:
            messages += group
            continue
        for first, *rest in _chunks_by_reply(group):
            reply = first + rest if rest else first
            # A stream may end with one more chunk, which holds only the usage.
            if messages and not (reply.content or getattr(reply, "tool_call_chunks", None)):
                reply = messages.pop() + reply
            messages.append(reply)
    joined = [message_chunk_to_message(message) for message in messages]
    return joined[0] if len(joined) == 1 else joined


def _chunks_by_reply(chunks: Iterable[BaseMessage]) -> Iterator[list[Any]]:
    reply: list[BaseMessage] = []
    for chunk in chunks:
        reply.append(chunk)
        if getattr(chunk, "chunk_position", None) == "last":
            yield reply
            reply = []
    if reply:
        yield reply


def _join_openai(chunks: Sequence[Record]) -> Record:
    message: dict[str, Any] = {"role": "assistant", "content": "", "refusal": ""}
    calls: dict[int, dict[str, str]] = {}
    finish = None
    choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
    for choice in choices:
        if choice.get("index"):  # Only the first of several choices is graded.
            continue
        delta = choice.get("delta") or {}
        finish = choice.get("finish_reason") or finish
        for name in ("content", "refusal"):
            message[name] += delta.get(name) or ""
        parts = delta.get("tool_calls") or []
        if not parts and delta.get("function_call"):  # the older API's one call
            parts = [{"index": 0, "function": delta["function_call"]}]
        for part in parts:
            call = calls.setdefault(part["index"], {"id": "", "name": "", "arguments": ""})
            call["id"] = part.get("id") or call["id"]
            for name in ("name", "arguments"):
                call[name] += part["function"].get(name) or ""
    message["tool_calls"] = list(calls.values())
    return {
        "choices": [{"message": message, "finish_reason": finish}],
        "model": chunks[-1].get("model"),
        "usage": chunks[-1].get("usage"),
    }


def _join_anthropic(events: Sequence[Record]) -> Record:
    message: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    arguments: dict[int, str] = {}
    for event in events:
        delta = event.get("delta") or {}
        if event["type"] == "message_start":
            if message:  # a second reply
                raise _UnknownStreamError
            message = dict(event["message"])
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif delta.get("type") == "text_delta":
            blocks[event["index"]]["text"] += delta["text"]
        elif delta.get("type") == "input_json_delta":
            arguments[event["index"]] = arguments.get(event["index"], "") + delta["partial_json"]
        elif event["type"] == "message_delta":
            message |= {**delta, "usage": {**message.get("usage", {}), **event.get("usage", {})}}
    for index, text in arguments.items():
        blocks[index]["input"] = text
    return {**message, "content": list(blocks.values())}


def _is_update(chunk: Record) -> bool:
    """LangGraph's default stream gives each node's name, with the fields that it changed."""
    changes = [change for node, change in chunk.items() if node != INTERRUPT]
    return all(change is None or isinstance(change, Mapping) for change in changes)


def _join_updates(updates: Sequence[Record]) -> Record:
    has_messages = any("messages" in (change or ()) for change in updates[0].values())
    if _is_cumulative(updates) and len(updates) > 1 and not has_messages:
        return updates[-1]  # not a graph's updates, but nested partial JSON
    return _state_of(updates)


def _state_of(updates: Sequence[Record]) -> Record:
    state: dict[str, Any] = {}
    changes = (change for update in updates for change in update.values())
    for change in changes:
        if not isinstance(change, Mapping):
            continue
        for name, value in change.items():
            if name == "messages":
                added = value if isinstance(value, list) else [value]
                value = [*state.get(name, ()), *added]
            state[name] = value
    return state


def _are_additions(chunks: Sequence[Any]) -> bool:
    """LangChain's parallel steps stream dicts that are meant to be added up."""
    return any(isinstance(chunk, AddableDict) for chunk in chunks)


def _is_cumulative(chunks: Sequence[Any]) -> bool:
    """Whether each chunk is the whole output so far, as from a JSON parser or a graph's values."""
    if _are_additions(chunks):
        return False
    if all(read_messages(chunk.get("messages")) for chunk in chunks):
        return all(
            before["messages"][0] == after["messages"][0] for before, after in pairwise(chunks)
        )
    return all(before != after and _extends(before, after) for before, after in pairwise(chunks))


def _extends(before: Any, after: Any) -> bool:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        return all(name in after and _extends(before[name], after[name]) for name in before)
    if isinstance(before, str) and isinstance(after, str):
        return after.startswith(before)
    if isinstance(before, list) and isinstance(after, list):
        return len(before) <= len(after) and all(map(_extends, before, after))
    return True  # a number gains digits, and None becomes a value


def _join_fields(chunks: Sequence[Record]) -> Record:
    """Each field is a stream of its own."""
    parts: dict[str, list[Any]] = {}
    for chunk in chunks:
        for name, value in chunk.items():
            parts.setdefault(name, []).append(value)
    joined = {}
    for name, values in parts.items():
        if all(isinstance(value, list) for value in values):
            joined[name] = [item for value in values for item in value]
        else:
            joined[name] = values[0] if len(values) == 1 else _join(values)
    return joined
