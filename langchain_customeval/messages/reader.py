"""The one reader of messages: any provider's shape in, langchain-core's messages out.

A message that it returns has only text, media, the provider's own tool calls and their results, and
a reply's unknown blocks in its content. Thinking and commentary are gone, other calls are in
`tool_calls`, and a refusal is text that `is_refusal` flags.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    ensure_id,
)
from langchain_core.prompt_values import ChatPromptValue

from langchain_customeval.failures import ErrorKind, EvaluationError, unknown_shape
from langchain_customeval.messages.blocks import (
    MEDIA,
    Block,
    check_known,
    fields_of,
    is_commentary,
    is_text_or_typed,
    read_blocks,
)
from langchain_customeval.messages.calls import (
    ToolCall,
    calls_in_text,
    parse_json,
    read_call,
    read_calls,
)
from langchain_customeval.messages.parts import (
    bedrock_reply,
    gemini_reply,
    is_bedrock_response,
    is_gemini_response,
)
from langchain_customeval.messages.thinking import without_thinking
from langchain_customeval.messages.usage import read_tokens, reported_tokens, tier_in

Record = Mapping[str, Any]
_ROLES = {
    **dict.fromkeys(("ai", "assistant", "aimessagechunk", "gpt", "model"), "assistant"),
    **dict.fromkeys(("human", "user", "humanmessagechunk"), "user"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "toolmessagechunk", "observation"), "tool"),
}
_ROLE_OF_TYPE = {"ai": "assistant", "human": "user", "system": "system", "tool": "tool"}
_BODIES = ("content", "tool_calls", "function_call", "refusal", "parts")
_FINISH_FIELDS = ("finish_reason", "stop_reason")
_CALL_BLOCKS = ("tool_call", "invalid_tool_call")
_REFUSED = ("refusal", "content_filter")
_REVIEWER = "hitl_interrupt_decision"


def read_messages(value: Any) -> list[BaseMessage] | None:
    """Read a message, a provider's response or a list of messages. None for other data.

    Raises:
        EvaluationError: Where it is a message or a conversation, and a part is not known.

    >>> [m.type for m in read_messages([("user", "Hi"), {"from": "gpt", "value": "Hello"}])]
    ['human', 'ai']
    """
    if value is None or isinstance(value, str):
        return None
    if isinstance(value, ChatPromptValue):
        value = list(value.messages)
    try:
        if not isinstance(value, list | tuple) or (isinstance(value, tuple) and _is_pair(value)):
            return _read_one(value)
        return _read_list(value)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise unknown_shape(f"a message that is not well formed ({error!r:.100})") from None


def restored_messages(value: Any) -> Any:
    """Messages that LangSmith turned into their fields, as messages. Other values as they are."""
    if isinstance(value, list) and value and all(map(_is_dumped_message, value)):
        return convert_to_messages(value)
    return convert_to_messages([value])[0] if _is_dumped_message(value) else value


def _is_dumped_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() >= {"content", "additional_kwargs", "response_metadata"}
        and value.get("type") in ("ai", "human", "system", "tool")
    )


def role_of(message: BaseMessage) -> str:
    """One of system, user, assistant and tool."""
    return _ROLE_OF_TYPE[message.type]


def is_refusal(message: BaseMessage) -> bool:
    """Whether the provider said, in a field of its own, that the model declined."""
    return "refusal" in message.additional_kwargs


def media_of(message: BaseMessage) -> list[Block]:
    return [block for block in _blocks_of(message) if block["type"] in MEDIA]


def calls_of(message: BaseMessage) -> list[ToolCall]:
    """Every call that a message makes: well-formed, malformed, and run by the provider."""
    if not isinstance(message, AIMessage):
        return []
    calls = []
    for block in _blocks_of(message):
        if block["type"] == "server_tool_call":
            name = (block.get("extras") or {}).get("tool_name") or block["name"]
            calls.append(ToolCall(name, block.get("args"), block.get("id")))
    asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    return calls + [ToolCall(call["name"], call["args"], call["id"]) for call in asked]


def results_of(message: BaseMessage) -> list[ToolMessage]:
    """The results of the tools that the provider ran for a reply."""
    results = []
    for block in _blocks_of(message):
        if block["type"] == "server_tool_result":
            content = (block.get("extras") or {}).get("error") or block.get("output")
            results.append(_tool_message({**block, "content": content}))
    return results


def check_all_read(message: BaseMessage) -> None:
    """Refuse a reply that has an unknown block."""
    check_known(_blocks_of(message))


def is_rejection(result: ToolMessage) -> bool:
    """Whether a reviewer gave this result, in place of the tool."""
    return result.additional_kwargs.get("lc_source") == _REVIEWER


def is_mcp_error(result: object) -> bool:
    """Whether a tool returned an MCP server's failed result: an object, its JSON or its text."""
    if isinstance(result, str):
        if "isError" not in result:
            return False
        if result.endswith(" isError=True"):
            return True
        result = parse_json(result)
    flag = (
        result.get("isError") if isinstance(result, Mapping) else getattr(result, "isError", None)
    )
    return flag is True


def _blocks_of(message: BaseMessage) -> list[Block]:
    if isinstance(message.content, str):
        return []
    return [block for block in message.content if isinstance(block, dict)]


def _role(name: object) -> str | None:
    return _ROLES.get(name.lower()) if isinstance(name, str) else None


def _is_pair(value: Sequence[Any]) -> bool:
    """Whether this is ("user", "Hi"). Only the exact names count, as a pair may be other data."""
    return len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES


def _read_list(items: Sequence[Any]) -> list[BaseMessage] | None:
    if len(items) == 1 and isinstance(items[0], list) and not _is_pair(items[0]):
        return _read_list(items[0])  # a chat model's batch of one
    messages: list[BaseMessage] = []
    unread = []
    reply: list[Record] = []  # the Responses API lists the parts of one reply one by one
    records = [None if isinstance(item, BaseMessage) else fields_of(item) for item in items]
    has_message_item = any(fields and fields.get("type") == "message" for fields in records)
    for item, fields in zip(items, records, strict=True):
        if fields and (_is_reply_item(fields) or (has_message_item and _is_new_item(fields))):
            reply.append(fields)
            continue
        if reply:
            messages += _build("assistant", {"content": reply})
            reply = []
        if (found := _read_one(item)) is None:
            unread.append(item)
        else:
            messages += found
    if reply:
        messages += _build("assistant", {"content": reply})
    if not messages or any(map(_is_content_part, unread)):
        return None
    if unread:
        raise unknown_shape(f"a conversation that holds {unread[0]!r:.80}")
    return messages


def _is_content_part(item: object) -> bool:
    return (fields_of(item) or {}).get("type") in ("text", "tool_use", "tool_call")


def _is_reply_item(fields: Record) -> bool:
    kind = fields.get("type")
    if not isinstance(kind, str) or "role" in fields:
        return False
    if kind in ("reasoning", "mcp_list_tools"):
        return "id" in fields or "summary" in fields
    if kind == "function_call":
        return "arguments" in fields
    is_standard = kind in ("tool_call", "invalid_tool_call", "server_tool_call")
    return kind.endswith("_call") and not is_standard and ("id" in fields or "call_id" in fields)


def _is_new_item(fields: Record) -> bool:
    """Beside the Responses API's messages: whether it is a further kind of that API's items."""
    kind = fields.get("type")
    is_item = isinstance(kind, str) and "id" in fields and "role" not in fields
    return is_item and not _role(kind) and not str(kind).endswith("_output")


def _read_one(value: Any) -> list[BaseMessage] | None:
    if isinstance(value, list | tuple):
        return _build(_ROLES[value[0]], {"content": value[1]}) if _is_pair(value) else None
    fields = vars(value) if isinstance(value, BaseMessage) else fields_of(value)
    if not fields:
        return None
    if fields.get("lc") and isinstance(fields.get("kwargs"), Mapping):  # from dumpd
        return _read_one({"type": fields["id"][-1].removesuffix("Message"), **fields["kwargs"]})
    if fields.keys() == {"type", "data"} and _role(fields["type"]):  # from messages_to_dict
        return _read_one({"type": fields["type"], **fields["data"]})
    if "from" in fields and "value" in fields:
        return _read_sharegpt(fields)
    if (response := _read_response(fields)) is not None:
        return response
    if _is_reply_item(fields):
        return _build("assistant", {"content": [fields]})
    if str(fields.get("type")).endswith("_call_output"):
        return _build("tool", {"content": fields["output"], "tool_call_id": fields["call_id"]})
    role = _role(fields.get("role")) or _role(fields.get("type"))
    if isinstance(value, BaseMessage) and role is None:
        raise unknown_shape(f"a message with the role {fields.get('role', value.type)!r}")
    if role is None or not any(name in fields for name in _BODIES):
        return None
    return _build(role, fields)


def _read_sharegpt(fields: Record) -> list[BaseMessage] | None:
    if fields["from"] == "function_call":
        if (calls := read_calls(fields["value"])) is None:
            raise unknown_shape(f"the call {fields['value']!r:.80}")
        return _build("assistant", {"tool_calls": calls})
    role = _role(fields["from"])
    return _build(role, {"content": fields["value"]}) if role else None


def _read_response(fields: Record) -> list[BaseMessage] | None:
    """The reply in a whole response of OpenAI's, or in a LangChain model's result."""
    metadata = {name: fields.get(name) for name in ("usage", "usage_metadata", "model")}
    _refuse_provider_error(fields)
    if is_gemini_response(fields):
        return _build("assistant", gemini_reply(fields))
    if is_bedrock_response(fields):
        return _build("assistant", bedrock_reply(fields))
    if (choice := _first(fields.get("choices"))) and "message" in choice:
        finish = {"finish_reason": choice.get("finish_reason")}
        return _build("assistant", {**choice["message"], **metadata, **finish})
    if choice and fields.get("object") == "text_completion":
        return _build("assistant", {"content": choice["text"], **metadata})
    if fields.get("object") == "response":
        return _build("assistant", {"content": _response_content(fields), **metadata})
    if "message" in fields and ("finish_reason" in fields or "done" in fields):  # one choice
        return _read_one(fields["message"])
    generation = _first(fields.get("generations")) or {}
    if "text" in generation or "message" in generation:
        if generation.get("message"):
            return _read_one(generation["message"])
        usage = (fields.get("llm_output") or {}).get("token_usage")
        return _build("assistant", {"content": generation["text"], "usage": usage})
    return None


def _response_content(response: Record) -> list[Any]:
    """The output items of OpenAI's Responses API, as the content of one message."""
    content: list[Any] = []
    for item in response.get("output") or ():
        if is_commentary(item):
            continue
        if item["type"] == "message":
            # The empty block makes `read_blocks` put a line break before the next text.
            content += [*item["content"], {"type": "reasoning"}]
        else:
            content.append(item)
    return content


def _refuse_provider_error(fields: Record) -> None:
    """It would otherwise pass for structured output, or for an empty reply."""
    is_error = fields.get("type") == "error" and ("error" in fields or "sequence_number" in fields)
    if is_error or (fields.get("object"), fields.get("status")) == ("response", "failed"):
        cause = fields.get("error") or fields.get("message")
        message = f"The application returned its provider's error: {cause!s:.300}"
        raise EvaluationError(ErrorKind.APPLICATION_ERROR, message)


def _first(items: object) -> Record | None:
    while isinstance(items, list) and items:
        items = items[0]
    return fields_of(items)


def _build(role: str, fields: Record) -> list[BaseMessage]:
    content = None if is_commentary(fields) else fields.get("content", fields.get("parts"))
    if role == "tool" and "parts" not in fields:
        return [_tool_message(fields)]
    provider = (fields.get("response_metadata") or {}).get("model_provider")
    blocks = read_blocks(_as_list(content), provider)
    if role == "assistant":
        return [_reply(fields, blocks)]
    check_known(blocks)  # A judge would miss a part of the question.
    # Most providers put the results of tools into the user's next message.
    results = [block for block in blocks if block["type"] == "tool_result"]
    messages: list[BaseMessage] = [_tool_message(result) for result in results]
    said = [block for block in blocks if block["type"] != "tool_result"]
    if said or not messages:
        message_class = SystemMessage if role == "system" else HumanMessage
        messages.append(message_class(_content(said)))
    return messages


def _as_list(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    if isinstance(content, int | float):
        return [json.dumps(content)]
    return [content] if content else []


def _content(blocks: list[Block]) -> Any:
    if all(block["type"] == "text" for block in blocks):
        return "".join(block["text"] for block in blocks)
    return blocks


def _tool_content(content: Any) -> Any:
    """A tool may return any data, and not only blocks. That becomes JSON."""
    parts = _as_list(content)
    if all(map(is_text_or_typed, parts)):
        with suppress(Exception):  # data that only looks like blocks may fail in any way
            blocks = read_blocks(parts)
            check_known(blocks)
            return _content(blocks)
    return json.dumps(content, ensure_ascii=False, default=str)


def _tool_message(fields: Record) -> ToolMessage:
    content = fields.get("content")
    failed = fields.get("is_error") or fields.get("status") == "error" or is_mcp_error(content)
    is_reviewers = (fields.get("additional_kwargs") or {}).get("lc_source") == _REVIEWER
    return ToolMessage(
        _tool_content(content),
        additional_kwargs={"lc_source": _REVIEWER} if is_reviewers else {},
        tool_call_id=fields.get("tool_call_id") or fields.get("tool_use_id") or "",
        name=fields.get("name"),
        status="error" if failed else "success",
    )


def _reply(fields: Record, blocks: list[Block]) -> AIMessage:
    extra = fields.get("additional_kwargs") or {}
    metadata = {**fields, **(fields.get("response_metadata") or {})}
    calls = _reply_calls(fields, extra, blocks)
    refusals = [block["refusal"] for block in blocks if block["type"] == "refusal"]
    refusal = "".join(refusals) or fields.get("refusal") or extra.get("refusal")
    kept = [block for block in blocks if block["type"] not in ("refusal", *_CALL_BLOCKS)]
    if refusal:
        kept.append({"type": "text", "text": refusal})
    if fields.get("audio") or extra.get("audio"):
        kept.append({"type": "audio"})
    content = _content(kept)
    if isinstance(content, str):
        content = without_thinking(content)
        calls = calls or calls_in_text(content)
    declined = refusal or any(metadata.get(name) in _REFUSED for name in _FINISH_FIELDS)
    model = metadata.get("model_name") or metadata.get("model")
    tokens = read_tokens(fields.get("usage_metadata") or fields.get("usage"))
    # The arguments of a call are a dict, unless the model wrote something that is not JSON.
    return AIMessage.model_construct(
        id=ensure_id(None),  # the default, whose factory pydantic would inspect at each call
        content=content,
        tool_calls=[_as_dict(call, "tool_call") for call in calls if isinstance(call.args, dict)],
        invalid_tool_calls=[
            _as_dict(call, "invalid_tool_call") for call in calls if not isinstance(call.args, dict)
        ],
        additional_kwargs={"refusal": refusal or ""} if declined else {},
        response_metadata=({"model_name": model} if model else {}) | tier_in(metadata),
        usage_metadata=reported_tokens(tokens, metadata),
    )


def _reply_calls(fields: Record, extra: Record, blocks: list[Block]) -> list[ToolCall]:
    """LangChain may keep each call up to three times: parsed, as it was sent, and as a block."""
    parsed = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
    older = fields.get("function_call") or extra.get("function_call")
    listed = parsed or extra.get("tool_calls") or ([older] if older else [])
    calls = [read_call(call, asked=True) for call in listed]
    known = {call.id for call in calls}
    for block in blocks:
        if block["type"] in _CALL_BLOCKS and block.get("id") not in known:
            calls.append(read_call(block, asked=True))
    return calls


def _as_dict(call: ToolCall, kind: str) -> dict[str, Any]:
    return {"name": call.name, "args": call.args, "id": call.id, "type": kind}
