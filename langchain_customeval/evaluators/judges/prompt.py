"""The judge's prompt: fixed instructions first, then the graded text inside delimiters."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompt_values import ChatPromptValue
from langchain_core.prompts import BaseChatPromptTemplate

from langchain_customeval._support.records import listed
from langchain_customeval.failures import InputError
from langchain_customeval.messages.blocks import Block
from langchain_customeval.text.normalize import well_formed

_VARIABLE = re.compile(r"\{([A-Za-z_]\w*)\}")  # "{prediction}"
_TAG_NAMES = {"prediction": "response"}


@cache
def load(name: str) -> str:
    """The text of a file in `prompts/`."""
    return (resources.files(__package__) / "prompts" / f"{name}.txt").read_text("utf-8").strip()


def fill(template: str, values: Mapping[str, str]) -> str:
    """Substitute `{name}` once. Every other brace, in the template or a value, stays as it is."""
    return _VARIABLE.sub(lambda variable: values.get(variable[1], variable[0]), template)


def template_variables(template: str, known: Iterable[str]) -> set[str]:
    """The variables of a user's template, which must be known ones and include the prediction."""
    used = set(_VARIABLE.findall(template))
    if unknown := used.difference(known):
        raise InputError(f"The template has {{{min(unknown)}}}. Its variables are {listed(known)}.")
    if "prediction" not in used:
        raise InputError(
            "The template must contain {prediction}, or the judge has nothing to grade."
        )
    return used


def delimit(texts: Mapping[str, str]) -> dict[str, str]:
    """Put each text between tags that no text contains, the same tags for the same texts."""
    whole = well_formed("\0".join(texts.values()))
    code = hashlib.sha256(whole.encode()).hexdigest()
    while code[:8] in whole:
        code = hashlib.sha256(code.encode()).hexdigest()
    tags = {name: f"{_TAG_NAMES.get(name, name)}-{code[:8]}" for name in texts}
    return {
        name: f"<{tags[name]}>\n{well_formed(text)}\n</{tags[name]}>"
        for name, text in texts.items()
    }


class JudgePrompt(BaseChatPromptTemplate):
    """Instructions that providers can cache, then one section for each text given.

    A `template` lays the sections out in its own way. Where there are no instructions, the
    variable `prompt` is the whole message. `reminder` follows when the judge is asked again,
    and `images` come last.
    """

    instructions: str = ""
    template: str | None = None
    input_variables: list[str] = []  # noqa: RUF012

    @property
    def version(self) -> str:
        return hashlib.sha256(ascii((self.instructions, self.template)).encode()).hexdigest()[:8]

    def texts(self, fields: Mapping[str, Any]) -> tuple[str, str]:
        """The system text and the user text."""
        values = {name: str(text) for name, text in fields.items() if text is not None}
        reminder = values.pop("reminder", "")
        if not self.instructions:
            return "", well_formed(values["prompt"]) + reminder
        criteria = {"criteria": values.pop("criteria", "")}
        sections = delimit(values)
        if self.template is None:
            return self.instructions, "\n".join(sections.values()) + reminder
        return self.instructions, fill(self.template, sections | criteria) + reminder

    def format_messages(self, **fields: Any) -> list[BaseMessage]:
        images = fields.pop("images", ())
        return messages_of(*self.texts(fields), images)

    async def aformat_prompt(self, **fields: Any) -> ChatPromptValue:
        return self.format_prompt(**fields)


def messages_of(system: str, user: str, images: Sequence[Block]) -> list[BaseMessage]:
    content: list[Any] = [{"type": "text", "text": user}]
    for number, image in enumerate(images, 1):
        content += [{"type": "text", "text": f"[image {number}]"}, image]
    asked = HumanMessage(content if images else user)
    return [SystemMessage(system), asked] if system else [asked]


def instructions(name: str, *, reply: str | None = None, **values: str) -> str:
    """A prompt file, filled in, with the note on delimiters that every judge gets.

    Args:
        reply: What to ask for, in place of all that follows `{with_reasons}` in the file.
    """
    task, _, with_reasons = load(name).partition("{with_reasons}")
    ending = with_reasons if reply is None else load("verdict_alone")
    return fill(task + ending, {"sections": load("sections"), "reply": reply or "", **values})
