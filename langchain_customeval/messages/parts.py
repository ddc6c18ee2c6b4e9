"""Gemini's, Bedrock's and OpenTelemetry's messages, in the shapes that the reader knows."""

import base64
from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_snake

Record = Mapping[str, Any]
_REASONING = {"type": "reasoning"}
_BLOCKED = frozenset(
    {"SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "guardrail_intervened"}
    | {"content_filtered"}
)


def typed_block(part: Record) -> Record:
    """A part of one of these as a typed block. Any other block as it is."""
    if "type" in part:
        return _of_opentelemetry(part)
    fields = _snake_case(part)
    if fields.get("thought") or "reasoning_content" in fields:
        return _REASONING
    if isinstance(fields.get("text"), str):
        return {"type": "text", "text": fields["text"]}
    if call := fields.get("function_call"):
        return _call(call["name"], call.get("args"), call.get("id"))
    if call := fields.get("tool_use"):
        return _call(call["name"], call.get("input"), call.get("toolUseId"))
    if result := fields.get("function_response"):
        return _result(result.get("response"), result.get("id"), name=result.get("name"))
    if result := fields.get("tool_result"):
        items = [item.get("json", item.get("text", item)) for item in result["content"]]
        content = items[0] if len(items) == 1 else items
        return _result(content, result.get("toolUseId"), status=result.get("status"))
    if media := _snake_case(fields.get("inline_data") or fields.get("file_data") or {}):
        return _media(media.get("mime_type"), media.get("data"), media.get("file_uri"))
    return part


def _of_opentelemetry(part: Record) -> Record:
    match part["type"]:
        case "text" if "content" in part and "text" not in part:
            return {"type": "text", "text": part["content"]}
        case "tool_call" if "arguments" in part:
            return _call(part["name"], part["arguments"], part.get("id"))
        case "tool_call_response":
            return _result(part.get("response", part.get("result")), part.get("id"))
        case "blob" | "uri" if "modality" in part:
            media = _media(part.get("mime_type"), part.get("content"), part.get("uri"))
            return {**media, "type": part["modality"]}
    return part


def _call(name: str, arguments: Any, call_id: str | None) -> Record:
    return {"type": "function_call", "name": name, "arguments": arguments, "call_id": call_id}


def _result(content: Any, call_id: str | None, **fields: Any) -> Record:
    return {"type": "tool_result", "content": content, "tool_use_id": call_id, **fields}


def _media(mime_type: str | None, data: bytes | str | None, url: str | None) -> Record:
    kind = (mime_type or "").partition("/")[0]
    block = {
        "type": kind if kind in ("image", "audio", "video") else "file",
        "mime_type": mime_type,
        "base64": base64.b64encode(data).decode() if isinstance(data, bytes) else data,
        "url": url,
    }
    return {name: value for name, value in block.items() if value is not None}


def _snake_case(record: Record) -> dict[str, Any]:
    """The REST APIs write names in camel case, and Google's SDK does not."""
    return {to_snake(name): value for name, value in record.items()}


def is_gemini_response(fields: Record) -> bool:
    candidates = fields.get("candidates")
    if not candidates:
        return "promptFeedback" in fields or "prompt_feedback" in fields
    first = candidates[0] if isinstance(candidates, list) else None
    if not isinstance(first, Mapping):
        return False
    content = first.get("content")
    has_parts = isinstance(content, Mapping) and "parts" in content
    return has_parts or "finishReason" in first or ("finish_reason" in first and not content)


def gemini_reply(response: Record) -> Record:
    """The first candidate, as the fields of a message."""
    fields = _snake_case(response)
    candidates = fields.get("candidates")
    first = _snake_case(candidates[0]) if candidates else {}
    counts = _snake_case(fields.get("usage_metadata") or {})
    answer_tokens = counts.get("candidates_token_count") or 0
    usage = {
        "input_tokens": counts.get("prompt_token_count"),
        "output_tokens": answer_tokens + (counts.get("thoughts_token_count") or 0),
        "input_token_details": {"cache_read": counts.get("cached_content_token_count") or 0},
    }
    is_blocked = not candidates or first.get("finish_reason") in _BLOCKED
    return {
        "content": (first.get("content") or {}).get("parts"),
        "model": fields.get("model_version"),
        "usage": usage,
        "finish_reason": "content_filter" if is_blocked else None,
    }


def is_bedrock_response(fields: Record) -> bool:
    return "stopReason" in fields and "output" in fields


def bedrock_reply(response: Record) -> Record:
    """The message of a Converse response, as the fields of a message."""
    usage = _snake_case(response.get("usage") or {})
    usage["cache_creation_input_tokens"] = usage.get("cache_write_input_tokens")
    return {
        "content": response["output"]["message"]["content"],
        "usage": usage,
        "finish_reason": "content_filter" if response["stopReason"] in _BLOCKED else None,
    }
