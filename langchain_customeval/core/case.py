"""One thing to grade, wherever it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_customeval.core.failure import ErrorKind, EvaluationError
from langchain_customeval.core.fields import ABSENT, CONTEXT_NAMES, listed, lookup, pick
from langchain_customeval.core.text import (
    Message,
    as_text,
    is_content_blocks,
    read_message,
    read_messages,
    since_user,
    transcript,
)

if TYPE_CHECKING:
    from langsmith.schemas import Example, Run


class FieldKeys(NamedTuple):
    """Which field is meant, where a record has several."""

    input: str | None = None
    prediction: str | None = None
    reference: str | None = None
    context: str | None = None


NO_KEYS = FieldKeys()


@dataclass
class Case:
    """The raw records of one row or run, and the texts read from them on first use.

    Reading a text raises `EvaluationError` where the record does not say which field is meant.

    Attributes:
        inputs: What the application was given.
        outputs: What it returned.
        expected: The example's outputs.
        given_context: A context that came with the data. One in `outputs` replaces it.
        error: What the application raised, if it did.
        latency: The application's time in seconds, where it was run or traced.
        usage: The tokens that it used, by model, where `evaluate` ran it.
        repeat: Which repeat of its example this is, from 0.
    """

    inputs: Any = None
    outputs: Any = None
    expected: Any = None
    given_context: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    latency: float | None = None
    usage: Mapping[str, Any] | None = None
    repeat: int = 0
    run: "Run | None" = None
    example: "Example | None" = None
    keys: FieldKeys = NO_KEYS

    @classmethod
    def from_value(cls, value: Any) -> "Case":
        """Read the input of `invoke`: a dict with `prediction`, or else the output itself."""
        if isinstance(value, Case):
            return value
        if not isinstance(value, Mapping) or read_message(value):
            return cls(outputs=value)
        rest = dict(value)
        given, reference = rest.pop("input", None), rest.pop("reference", None)
        context = rest.pop("context", None)
        outputs = _whole(rest.pop("prediction"), "output") if "prediction" in rest else rest
        return cls(_whole(given, "input"), outputs, _whole(reference, "output"), context, rest)

    @classmethod
    def from_run(cls, run: "Run", example: "Example | None" = None) -> "Case":
        """Read a traced run. The example's inputs are preferred: runners wrap the run's."""
        ended, started = run.end_time, run.start_time
        return cls(
            inputs=example.inputs if example and example.inputs else run.inputs,
            outputs=run.outputs,
            expected=example.outputs if example else None,
            metadata=(example.metadata if example else None) or {},
            error=run.error,
            latency=(ended - started).total_seconds() if ended and started else None,
            run=run,
            example=example,
        )

    def with_keys(self, keys: FieldKeys) -> "Case":
        """The same records, with each field that `keys` names picked by that name."""
        merged = (new or old for new, old in zip(keys, self.keys, strict=True))
        return replace(self, keys=FieldKeys(*merged))

    def _pick(self, record: Any, option: str, key: str | None) -> Any:
        return pick(record, option, key, self.metadata, self.keys.context)

    @cached_property
    def output(self) -> Any:
        """The prediction before it is turned into text."""
        return self._pick(self.outputs, "prediction_key", self.keys.prediction)

    @cached_property
    def prediction(self) -> str:
        if self.output is None:
            raise EvaluationError(ErrorKind.NO_OUTPUT, "The application returned nothing to grade.")
        return as_text(self.output)

    @cached_property
    def input(self) -> str | None:
        """The input as text. A conversation of several messages gives its transcript."""
        value = self._pick(self.inputs, "input_key", self.keys.input)
        if value is None:
            return next((m.text for m in reversed(self._produced) if m.role == "user"), None)
        if not isinstance(value, str) and (messages := read_messages(value)):
            return messages[0].readable if len(messages) == 1 else transcript(messages)
        return as_text(value)

    @cached_property
    def raw_reference(self) -> Any:
        """The reference before it is turned into text."""
        return self._pick(self.expected, "reference_key", self.keys.reference)

    @cached_property
    def reference(self) -> str | list[str] | None:
        """The reference, or a list where several answers are acceptable."""
        value = self.raw_reference
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, list | tuple) and not (
            read_messages(value) or is_content_blocks(value)
        ):
            return [as_text(item) for item in value if item is not None] or None
        return as_text(value)

    @property
    def references(self) -> list[str]:
        """Every acceptable answer."""
        return [self.reference] if isinstance(self.reference, str) else self.reference or []

    @cached_property
    def documents(self) -> list[Any] | None:
        """The context before it is turned into text, one item a passage."""
        value = self._find_context()
        if value is None:
            return None
        return list(value) if isinstance(value, list | tuple) else [value]

    @cached_property
    def context(self) -> list[str] | None:
        return None if self.documents is None else [as_text(d) for d in self.documents]

    def _find_context(self) -> Any:
        key = self.keys.context
        given = {"context": self.given_context} if self.given_context is not None else None
        sources = (self.outputs, given, self.inputs, self.expected, self.metadata)
        records = [source for source in sources if isinstance(source, dict)]
        for record in records:
            if key is not None:
                if (found := lookup(record, key)) is not ABSENT:
                    return found
                continue
            for name in CONTEXT_NAMES:
                if record.get(name) is not None:
                    return record[name]
        if key is None or (given and self.run is None and not isinstance(self.outputs, dict)):
            return self.given_context
        present = listed(dict.fromkeys(name for record in records for name in record))
        raise EvaluationError(
            ErrorKind.MISSING_FIELD,
            f"The run has fields {present}, but no {key!r}. Set context_key= to one of them.",
        )

    @cached_property
    def messages(self) -> list[Message]:
        """The whole conversation: the input's messages, then those the application added."""
        given = _conversation(self.inputs, "input_key", self.keys.input, "user")
        produced = self._produced
        # A graph's output repeats its input.
        return produced if any(m.role == "user" for m in produced) else given + produced

    @property
    def turn(self) -> list[Message]:
        """What the application added since the user last spoke."""
        return since_user(self._produced)

    @cached_property
    def _produced(self) -> list[Message]:
        return _conversation(self.outputs, "prediction_key", self.keys.prediction, "assistant")


def _whole(value: Any, name: str) -> Any:
    """Mark a dict that was passed as one value, so that its fields are not taken for choices."""
    return (
        {name: value}
        if isinstance(value, dict) and not read_messages(value.get("messages"))
        else value
    )


def _conversation(record: Any, option: str, key: str | None, role: str) -> list[Message]:
    if isinstance(record, dict) and (messages := read_messages(record.get("messages"))):
        return messages
    value = pick(record, option, key, {}, None)
    if value is None:
        return []
    return read_messages(value) or [read_message(value) or Message(role, as_text(value))]
