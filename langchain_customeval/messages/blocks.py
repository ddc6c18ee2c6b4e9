"""A message's content, as langchain-core's standard blocks."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel

from langchain_customeval.failures import unknown_shape
from langchain_customeval.messages.parts import typed_block

Block = dict[str, Any]
UNKNOWN = "non_standard"
"""The type of a block that is not known, and so might be a call. Its `value` is the block."""
MEDIA = frozenset({"image", "audio", "video", "file"})
_TEXT = frozenset({"text", "input_text", "output_text", "text-plain"})
# Blocks that hold neither text for the user nor a call.
_IGNORED = frozenset(
    {"reasoning", "thinking", "redacted_thinking", "reasoning_content", "mcp_list_tools"}
    | {"compaction", "container_upload", "tool_call_chunk", "input_json_delta"}
)
_CALLS = frozenset({"tool_call", "invalid_tool_call", "server_tool_call"})
_STANDARD = MEDIA | _CALLS | {"refusal", "server_tool_result"}
# A block of one of these types, with the field beside it, shows that a list is a message's content.
_IDENTIFYING_FIELDS = {
    **dict.fromkeys(_TEXT, ("text",)),
    **dict.fromkeys(MEDIA, ("base64", "source", "source_type", "mime_type", "file_id", "url")),
    "image_url": ("image_url",),
    "input_image": ("image_url", "file_id"),
    "input_audio": ("input_audio",),
    "document": ("source",),
    "refusal": ("refusal",),
    "thinking": ("thinking",),
    "redacted_thinking": ("data",),
    "reasoning": ("reasoning", "summary", "id"),
    "tool_use": ("input",),
    "server_tool_use": ("input",),
    "tool_call": ("args",),
}


def fields_of(value: object) -> Mapping[str, Any] | None:
    """The fields of a dict or of an SDK's object. None for anything else."""
    if isinstance(value, dict):
        return value
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, warnings=False)
    return value if isinstance(value, Mapping) else None


def is_block(value: object) -> bool:
    fields = fields_of(value) or {}
    kind = fields.get("type")
    if not isinstance(kind, str):
        return False
    return any(name in fields for name in _IDENTIFYING_FIELDS.get(kind, ()))


def is_text_or_typed(item: object) -> bool:
    return isinstance(item, str) or "type" in (fields_of(item) or ())


def is_content(value: object) -> bool:
    """Whether this is the list of typed blocks that a message's content can be."""
    return (
        isinstance(value, list) and all(map(is_text_or_typed, value)) and any(map(is_block, value))
    )


def read_blocks(content: list[Any], provider: str | None = None) -> list[Block]:
    """Standard blocks for any provider's, without thinking or commentary. `tool_result` stays."""
    blocks: list[Block] = []
    gap = ""
    for item in content:
        fields: Any = {"type": "text", "text": item} if isinstance(item, str) else fields_of(item)
        if fields is None:
            raise unknown_shape(f"a message with {type(item).__name__} in its content")
        block = typed_block(fields["value"] if fields.get("type") == UNKNOWN else fields)
        kind = block.get("type")
        if kind in _TEXT and is_commentary(block):
            continue
        if kind in _TEXT and isinstance(block.get("text"), str):
            blocks.append({"type": "text", "text": gap + block["text"]})
            gap = ""
            continue
        # Texts that follow each other are one, but those on either side of a call are two.
        gap = "\n" if any(earlier["type"] == "text" for earlier in blocks) else ""
        if kind == "tool_result":
            blocks.append(dict(block))
        elif kind == "custom_tool_call":
            call = {"name": block["name"], "args": {"input": block.get("input")}}
            blocks.append({"type": "tool_call", "id": block.get("call_id"), **call})
        elif kind == "function_call":
            call = {"name": block["name"], "args": block.get("arguments")}
            blocks.append({"type": "tool_call", "id": block.get("call_id"), **call})
        elif kind not in _IGNORED and "cachePoint" not in block:
            blocks += _translated(dict(block), provider)
    return blocks


def _translated(block: Block, provider: str | None) -> list[Block]:
    """langchain-core reads a block of a reply only if it is told whose it is."""
    sent = HumanMessage([block])
    replies = (
        AIMessage([block], response_metadata={"model_provider": name})
        for name in filter(None, (provider, "anthropic", "openai"))
    )
    for message in (sent, *replies):
        try:
            blocks: list[Any] = message.content_blocks
        except (KeyError, TypeError, ValueError, AttributeError):
            continue
        if blocks and all(standard["type"] in _STANDARD | _TEXT | _IGNORED for standard in blocks):
            return [
                _normalized(standard) for standard in blocks if standard["type"] not in _IGNORED
            ]
    return [{"type": UNKNOWN, "value": block}]


def is_commentary(fields: Mapping[str, Any]) -> bool:
    """Whether a text or a message is one of the Responses API's remarks on the way to an answer."""
    return (fields.get("phase") or (fields.get("extras") or {}).get("phase")) == "commentary"


def check_known(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if block["type"] == UNKNOWN:
            value = block["value"]
            raise unknown_shape(f"a content block of the type {value.get('type', [*value])!r}")


def _normalized(block: Block) -> Block:
    if block["type"] in _TEXT:
        if not isinstance(block.get("text"), str):
            return {**block, "type": "file"}
        return {"type": "text", "text": block["text"]}
    if block["type"] in MEDIA:  # langchain-core gives each a random id
        return {name: value for name, value in block.items() if name not in ("id", "index")}
    return block
