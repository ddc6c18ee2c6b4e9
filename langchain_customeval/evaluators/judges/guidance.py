"""What a judge has learnt from people's labels."""

import hashlib
from typing import Any

from pydantic import BaseModel, ConfigDict

from langchain_customeval.evaluators.judges.prompt import fill, load
from langchain_customeval.messages.text import to_json

BUILT_FROM = "built_from"
"""The field of an aligned judge's spec that has `Guidance.built_from`."""


class Guidance(BaseModel):
    """It follows the judge's own instructions.

    Attributes:
        examples: Texts with the score that people gave, on the judge's scale.
        built_from: The `row_digest` of each question that it was built from.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    guidelines: list[str] = []
    examples: list[dict[str, Any]] = []
    built_from: list[str] = []

    def text(self) -> str:
        lines = [f"A guideline: {to_json(guideline)}" for guideline in self.guidelines]
        lines += [f"A graded example: {to_json(example)}" for example in self.examples]
        return fill(load("guidance"), {"guidance": "\n".join(lines)}) if lines else ""


def row_digest(question: bytes) -> str:
    """Short, as a spec travels with each score that goes to LangSmith."""
    return hashlib.blake2b(question, digest_size=4).hexdigest()
