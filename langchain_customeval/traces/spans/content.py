"""What a span says was sent and returned. None stands for content that was not recorded."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage

from langchain_customeval._support.codec import dumps, loads
from langchain_customeval.failures import EvaluationError
from langchain_customeval.messages.calls import offered_tools, parse_json
from langchain_customeval.messages.reader import calls_of, read_messages
from langchain_customeval.messages.usage import Tokens, read_tokens
from langchain_customeval.traces.reported import messages_in
from langchain_customeval.traces.spans import conventions
from langchain_customeval.traces.spans.conventions import HIDDEN, NAMES, Span

Record = dict[str, Any]


def shown(value: Any) -> Any:
    return None if value in HIDDEN else value


def parsed(value: Any) -> Any:
    """The object or list that a value is, as such or as JSON text. Any other value as it is."""
    if isinstance(value, tuple | Mapping):  # The SDK freezes a structured attribute.
        return loads(dumps(value))
    if not isinstance(value, str) or not value.startswith(("{", "[")) or value in HIDDEN:
        return shown(value)
    try:
        return orjson.loads(value)
    except ValueError:  # which Python's own reader may still take, as it does NaN
        found = parse_json(value)
        return value if found is None else found


def _listed(attributes: Mapping[str, Any], prefix: str) -> list[Record]:
    """The items of a list that is written as `prefix.0.name`, each with its names."""
    if prefix not in "".join(attributes):  # Most spans have none, and this is the quickest test.
        return []
    items: dict[str, Record] = {}
    for key in [key for key in attributes if key.startswith(prefix)]:
        index, _, name = key[len(prefix) :].partition(".")
        items.setdefault(index, {})[name] = attributes[key]
    return [items[index] for index in sorted(items, key=int)]


# Messages


def sent_messages(span: Span) -> list[BaseMessage] | Any:
    """A model's input: its messages or, if they cannot be read as such, the value as it is."""
    # A list that lost attributes has lost messages, and the same ones may be there as JSON.
    flat = [] if span.dropped else _listed(span.attributes, conventions.INPUT_MESSAGES)
    sent = list(map(_unflattened, flat)) or _in_events(span) or parsed(span.first(NAMES.input))
    if isinstance(sent, dict) and "messages" in sent:  # the whole request
        sent = sent["messages"]
    if not isinstance(sent, list):
        return sent or None
    if not sent or any(map(_lacks_text, sent)):
        return None
    instructions = parsed(span.first(NAMES.instructions))
    if isinstance(instructions, list):
        sent = [{"role": "system", "parts": instructions}, *sent]
    return _read_each(sent) or messages_in(sent) or sent


def _read_each(items: list[Any]) -> list[BaseMessage] | None:
    """Each request of a loop repeats the messages before it, which the steps then share."""
    try:
        return [message for item in items for message in _read_once(orjson.dumps(item))]
    except (EvaluationError, TypeError):
        return None


@lru_cache(maxsize=256)
def _read_once(message: bytes) -> list[BaseMessage]:
    if (messages := read_messages(orjson.loads(message))) is None:
        raise TypeError("It is no message.")
    return messages


def reply_of(span: Span, *, has_content: bool) -> tuple[AIMessage | None, bool]:
    """A model's reply, and whether all of it was recorded. Calls may show by their names alone.

    Args:
        has_content: Whether its input was recorded. If so, a call without arguments has none.

    Raises:
        ValueError: If it has a reply that cannot be read.
    """
    returned = parsed(span.first(NAMES.output))
    if span.dropped:
        flat = []
    else:
        flat = list(map(_unflattened, _listed(span.attributes, conventions.OUTPUT_MESSAGES)))
    if flat:
        # The provider's own response also has its refusals, its commentary and its own tools.
        is_whole = isinstance(returned, dict) and returned.get("object") == "response"
        returned = returned if is_whole else flat
    elif (choice := _event(span, conventions.REPLY_EVENT).get("message")) is not None:
        returned = [{"role": "assistant", "content": parsed(choice) or HIDDEN[0]}]
    if not returned:
        return None, False
    if isinstance(returned, str):
        if returned.startswith(("[", "{")) and "gen_ai.output.messages" in span.attributes:
            raise ValueError("its reply is not whole JSON")
        has_messages = any(key.startswith(conventions.INPUT_MESSAGES) for key in span.attributes)
        return (None, False) if has_messages else (AIMessage(returned), True)
    if isinstance(returned, list):
        returned = _without_hidden(returned[0], has_content=has_content)
    is_whole = "hidden" not in returned
    replies = _read_each([returned]) or messages_in(returned)
    if not replies or not isinstance(replies[0], AIMessage):
        raise ValueError("its reply is not a message of a known shape")
    reply = replies[0]
    if is_whole:
        return reply, True
    calls = [{"name": call.name, "args": None, "id": call.id} for call in calls_of(reply)]
    return (AIMessage("", invalid_tool_calls=calls) if calls else None), False


def _without_hidden(reply: Record, *, has_content: bool) -> Record:
    """A reply as it is or, if any of it was not recorded, its calls' names, marked "hidden"."""
    calls = [part for part in reply.get("parts") or () if part.get("type") == "tool_call"]
    arguments = [call.get("arguments") for call in calls]
    lacks_arguments = not has_content and any(given in (None, "{}") for given in arguments)
    if not (_lacks_text(reply) or lacks_arguments or any(given in HIDDEN for given in arguments)):
        return reply
    named = [{"name": call["name"], "id": call.get("id")} for call in calls]
    return {"role": "assistant", "tool_calls": named, "hidden": True}


def _lacks_text(message: Any) -> bool:
    if not isinstance(message, dict):
        return False
    for part in message.get("parts") or ():
        is_text = isinstance(part, dict) and part.get("type") == "text"
        if is_text and shown(part.get("content", part.get("text"))) is None:
            return True
    return message.get("content") in HIDDEN


def _unflattened(fields: Record) -> Record:
    """A message of OpenInference's, in GenAI's shape."""
    role = fields.get("message.role", "assistant")
    text = fields.get("message.content")
    if role == "tool":
        return {"role": role, "content": text, "tool_call_id": fields.get("message.tool_call_id")}
    parts: list[Record] = [] if text is None else [{"type": "text", "content": text}]
    if len(fields) == 2 and parts:
        return {"role": role, "parts": parts}
    for part in _listed(fields, "message.contents."):
        if url := part.get("message_content.image.image.url"):
            parts.append({"type": "image_url", "image_url": {"url": url}})
        elif text is None and part.get("message_content.type", "text") == "text":
            parts.append({"type": "text", "content": part.get("message_content.text")})
    for call in _listed(fields, "message.tool_calls."):
        name = call.get("tool_call.function.name")
        arguments = call.get("tool_call.function.arguments")
        call_id = call.get("tool_call.id")
        parts.append({"type": "tool_call", "id": call_id, "name": name, "arguments": arguments})
    return {"role": role, "parts": parts}


def _in_events(span: Span) -> list[Record]:
    """Messages with Bedrock's content, in which a tool's result is the user's."""
    messages = []
    for name, fields in span.events:
        if role := conventions.MESSAGE_EVENTS.get(name):
            content = parsed(fields.get("content")) or HIDDEN[0]
            is_blocks = role == "tool" and isinstance(content, list)
            messages.append({"role": "user" if is_blocks else role, "content": content})
    return messages


def _event(span: Span, name: str) -> Mapping[str, Any]:
    return next((fields for found, fields in span.events if found == name), {})


# Models


def tokens_of(span: Span) -> Tokens | None:
    sent = span.first(NAMES.input_tokens)
    received = span.first(NAMES.output_tokens)
    if sent is None or received is None:
        return None
    counts = {
        "cache_read": span.first(NAMES.cache_read),
        "cache_creation": span.first(NAMES.cache_creation),
    }
    cached = {kind: int(count) for kind, count in counts.items() if count}
    sent = int(sent)
    if sum(cached.values()) > sent:  # It is Anthropic's own count, which leaves those out.
        sent += sum(cached.values())
    return read_tokens(
        {"input_tokens": sent, "output_tokens": int(received), "input_token_details": cached}
    )


def tools_offered(span: Span) -> list[str] | None:
    definitions = span.first(NAMES.offered)
    if isinstance(definitions, str):
        return list(_tools_in(definitions)) or None
    if definitions is not None:
        return offered_tools({"tools": definitions}) or None
    flat = _listed(span.attributes, conventions.OFFERED_TOOLS)
    return [name for tool in flat for name in _tools_in(tool.get("tool.json_schema"))] or None


@lru_cache(maxsize=256)
def _tools_in(definitions: str | None) -> list[str]:
    tools = parsed(definitions)
    return offered_tools({"tools": [tools] if isinstance(tools, dict) else tools})


def output_tools(span: Span) -> set[str]:
    """The names of the tools whose calls only carry structured output."""
    settings = span.attributes.get(conventions.OUTPUT_TOOLS, "")
    if '"output_tools":[]' in settings or not isinstance(settings := parsed(settings), dict):
        return set()
    return {tool["name"] for tool in settings.get("output_tools") or ()}


# Tools, retrievers and what holds them


def arguments_of(span: Span) -> Any:
    """A dict, or the text of a tool that takes one."""
    given = span.first(NAMES.arguments)
    if given is None and span.events:
        given = _event(span, "gen_ai.tool.message").get("content")
    arguments = parsed(given)
    if isinstance(arguments, dict) and arguments.keys() == {"kwargs"}:  # LlamaIndex
        return arguments["kwargs"]
    is_cut = isinstance(arguments, str) and arguments.startswith("{")
    return None if is_cut else arguments


def result_of(span: Span) -> Any:
    """What the model is told, in the form in which it is told."""
    result = span.first(NAMES.result)
    if result is None and span.events:
        result = _event(span, conventions.REPLY_EVENT).get("message")
    if not isinstance(result, str) or not result.startswith(('[{"', '{"blocks"')):
        return shown(result)
    match parsed(result):
        case [{"text": str(text), **more}] if not more:  # Strands
            return text
        case {"blocks": list(blocks), "raw_output": _, "is_error": is_error}:  # LlamaIndex
            text = "\n".join(block.get("text", "") for block in blocks)
            return {"isError": True, "content": text} if is_error else text
    return result


def documents_of(span: Span) -> list[Document] | None:
    found = parsed(span.first(NAMES.documents))
    if found is None:
        flat = _listed(span.attributes, conventions.DOCUMENTS)
        found = [{key.removeprefix("document."): item[key] for key in item} for item in flat]
        if not found and parsed(span.first(NAMES.output)) != []:  # or else it found nothing
            return None
    if any(shown(item.get("content")) is None for item in found):
        return None
    return [
        Document(item["content"], id=item.get("id"), metadata=parsed(item.get("metadata")) or {})
        for item in found
    ]


def given_to(span: Span) -> Any:
    """The input of an agent or a chain: its messages, if it has any, or else text or data."""
    if span.events or "gen_ai.input.messages" in span.attributes:
        return sent_messages(span)
    return parsed(span.first(NAMES.input))


def returned_by(span: Span) -> Any:
    """The output of an agent or a chain: a reply, text or data."""
    if "gen_ai.output.messages" in span.attributes:
        return reply_of(span, has_content=True)[0]
    returned = span.first(NAMES.output)
    if returned is None and span.events:
        returned = _event(span, conventions.REPLY_EVENT).get("message")
    return parsed(returned)


def error_of(span: Span) -> str | None:
    """Why it failed, from the most telling of the places where that may stand."""
    kind = span.attributes.get("error.type")
    if span.error is None and kind is None:
        return None
    raised = _event(span, "exception")
    name = str(raised.get("exception.type") or kind or "").rpartition(".")[2]
    if message := raised.get("exception.message"):
        return f"{name}: {message}" if name else str(message)
    return span.error or name or "The span's status is an error."
