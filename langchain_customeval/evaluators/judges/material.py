"""A case as a judge is shown it: every input field, and images beside the texts."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_customeval._support.caching import cached_property
from langchain_customeval._support.records import ABSENT, as_record
from langchain_customeval.core.case import Case
from langchain_customeval.core.fields import CONTEXT_NAMES, WHOLE, model_traffic
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.blocks import Block, is_block
from langchain_customeval.messages.reader import calls_of, media_of, read_messages, role_of
from langchain_customeval.messages.text import (
    as_document,
    as_messages,
    as_text,
    message_text,
    to_json,
)
from langchain_customeval.messages.thinking import without_thinking

# "data:image/png;base64,iVBOR..."
_DATA_URL = re.compile(r"data:(?P<mime_type>[\w.+-]+/[\w.+-]+);base64,(?P<data>.+)", re.DOTALL)
# A field stands for a medium where both its name and its value's ending say so.
_MEDIA_FIELDS = {
    "image": ("image|img|picture|photo|screenshot", "png|jpe?g|gif|webp"),
    "audio": ("audio|voice|sound|speech|recording", "wav|mp3|m4a|ogg|flac"),
    "video": ("video|clip|recording", "mp4|mov|webm|mkv"),
    "file": ("file|pdf|attachment", "pdf|docx"),
}
_BASE64_IMAGES = {"iVBORw0KGgo": "png", "/9j/4": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}


class Material:
    """Each text has a mark such as "[image 1]" where an image stood. `images` has those so far.

    Reading raises `EvaluationError` for content that no judge can be sent, such as audio.
    """

    def __init__(self, case: Case) -> None:
        self.case = case
        self.images: list[Block] = []

    @cached_property
    def input(self) -> str | None:
        """The one input, or all the input fields as JSON. The context is shown apart."""
        case = self.case
        fields = case.inputs
        if not case._app_ran and case._keys.input is None and (media := _media_columns(case)):
            fields = {**as_record(fields, "input"), **media}
        if isinstance(fields, dict) and case._keys.input is None and not read_messages(fields):
            aside = (*CONTEXT_NAMES, case._keys.context)
            fields = {
                name: value
                for name, value in fields.items()
                if name not in aside and value is not None
            }
            if len(fields) > 1 or (fields and model_traffic(fields) is ABSENT):
                fields = self._marked(fields)
                return as_text(fields if len(fields) > 1 else next(iter(fields.values())))
        if case._raw_input is None:
            asked = [message for message in case._returned_messages if message.type == "human"]
            return self.message(asked[-1]) if asked else None
        return as_text(self._marked(case.inputs if case._keys.input == WHOLE else case._raw_input))

    @cached_property
    def prediction(self) -> str:
        answer = self.case._answer
        return self.case.prediction if answer is None else self.response(answer)

    def response(self, output: Any) -> str:
        """An application's output. Of a conversation, its last message."""
        if messages := as_messages(output):
            return self.message(messages[-1])
        return as_text(
            self._marked(without_thinking(output) if isinstance(output, str) else output)
        )

    @cached_property
    def reference(self) -> str | None:
        """None where it is missing or blank."""
        reference = self.case._raw_reference
        if messages := as_messages(reference):
            return self.message(messages[-1])
        choices = reference if isinstance(reference, list | tuple) else [reference]
        texts = [text for choice in choices if (text := as_text(self._marked(choice))).strip()]
        if len(texts) > 1:
            return "Any one of:\n" + "\n".join(f"- {text}" for text in texts)
        return texts[0] if texts else None

    @cached_property
    def context(self) -> list[str] | None:
        documents = self.case.documents
        if documents is None:
            return None
        return [as_text(self._marked(document)) for document in documents]

    def message(self, message: BaseMessage) -> str:
        return " ".join([message_text(message), *self._marks(message)]).strip(" ")

    def conversation(self, messages: Sequence[BaseMessage], number_from: int | None = None) -> str:
        """One JSON object a message, so that no text can pose as another speaker's turn.

        Args:
            number_from: From the message at this place on, each call is a numbered step, and so
                is the answer at the end.
        """
        lines = []
        steps = count(1)
        for index, message in enumerate(messages):
            is_numbered = number_from is not None and index >= number_from
            text = " ".join([str(message.text), *self._marks(message)])
            line: dict[str, Any] = {"role": role_of(message), "text": text}
            if calls := calls_of(message):
                asked = [{"name": call.name, "args": call.args} for call in calls]
                if is_numbered:
                    asked = [{"step": next(steps), **call} for call in asked]
                line["tool_calls"] = asked
            elif is_numbered and message is messages[-1] and message.type == "ai":
                line["step"] = next(steps)
            if getattr(message, "status", None) == "error":
                line["failed"] = True
            lines.append(to_json(line))
        return "\n".join(lines)

    def _marked(self, value: Any, name: str = "") -> Any:
        """The value with a mark for each image, and its messages as text."""
        if isinstance(value, str):
            block = _block_in_text(value, name)
            return value if block is None else self._mark(block)
        if as_document(value) is not None:
            return as_text(value)
        if messages := as_messages([value] if is_block(value) else value, "user"):
            if len(messages) == 1:
                return self.message(messages[0])
            return "\n".join(f"{role_of(message)}: {self.message(message)}" for message in messages)
        if isinstance(value, Mapping):
            return {field: self._marked(item, str(field)) for field, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._marked(item, name) for item in value]
        return value

    def _marks(self, message: BaseMessage) -> list[str]:
        return [self._mark(block) for block in media_of(message)]

    def _mark(self, block: Block) -> str:
        if block["type"] != "image":
            raise _unsendable(block["type"])
        image: Block = {
            name: block[name] for name in ("type", "url", "base64", "mime_type") if name in block
        }
        if inline := _DATA_URL.fullmatch(image.get("url", "")):
            image = {"type": "image", "base64": inline["data"], "mime_type": inline["mime_type"]}
        if "base64" not in image and not image.get("url", "").startswith(("http://", "https://")):
            raise _unsendable("an image that is a file's path or id, and not its data or URL")
        if image not in self.images:
            self.images.append(image)
        return f"[image {self.images.index(image) + 1}]"


def optional(material: Material, name: str) -> Any:
    """The reference or the context, or None where it is not clear which field that is."""
    try:
        return getattr(material, name)
    except EvaluationError as error:
        if error.kind is ErrorKind.AMBIGUOUS_FIELD:
            return None
        raise


def _block_in_text(text: str, field: str) -> Block | None:
    """The medium that a field stands for, where its whole value is a data URL or a link."""
    if inline := _DATA_URL.fullmatch(text):
        kind = inline["mime_type"].partition("/")[0]
        return {"type": kind if kind in ("image", "audio", "video") else "file", "url": text}
    if not field:
        return None
    for kind, (names, endings) in _MEDIA_FIELDS.items():
        if not re.search(names, field, re.IGNORECASE):
            continue
        if re.fullmatch(rf"\S.*\.(?:{endings})(?:\?\S*)?", text, re.IGNORECASE):
            return {"type": kind, "url": text}
        for start, subtype in _BASE64_IMAGES.items():
            if kind == "image" and text.startswith(start):
                return {"type": "image", "base64": text, "mime_type": f"image/{subtype}"}
    return None


def _media_columns(case: Case) -> dict[str, str]:
    """The images and the like that a file has beside its input, which its predictions are about."""
    columns = {}
    for name, value in case.metadata.items():
        block = _block_in_text(value, name) if isinstance(value, str) else None
        # A column of file names more often says where a row came from.
        if block and block["type"] != "file":
            columns[name] = value
    return columns


def _unsendable(what: str) -> EvaluationError:
    return EvaluationError(
        ErrorKind.UNSUPPORTED_CONTENT,
        f"The row holds content that a judge cannot be sent: {what}. To grade without it, name "
        "the fields to use with input_key= or prediction_key=.",
    )
