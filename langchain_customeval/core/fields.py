"""Finding the field that is meant in a run's inputs, outputs or reference."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from langchain_customeval._support.records import ABSENT, listed, lookup
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure
from langchain_customeval.messages.graphs import first_version
from langchain_customeval.messages.reader import read_messages

WHOLE = "*"
"""As a key: every field, as JSON."""

# The metadata of an example that `generate_dataset` wrote.
WRITTEN_BY = "written_by"
SOURCE_IDS = "source_ids"
QUOTATIONS = "quotations"

BARE_INPUT = "customeval_bare_input"
"""True in the metadata of a live call whose input was a string, which is recorded as "input"."""
CONTEXT_NAMES = ("context", "contexts", "retrieved_contexts", "source_documents")
TURN_REFERENCES = "turn_references"
"""The metadata column with a reference for each turn of a conversation."""
ENDING = "ending"
"""Beside `messages`, the output that says why a conversation of `converse` ended."""

# The option that names each kind of field, how a message calls the record, and the usual names.
_KINDS = {
    "prediction_key": ("The run has outputs", ("output", "prediction")),
    "input_key": ("The run has inputs", ("input",)),
    "reference_key": ("The example has outputs", ("output", "reference")),
}


class FieldKeys(NamedTuple):
    """Which field is meant for each role, where a record has several. None leaves it open.

    Attributes:
        input: The field that holds the input.
        prediction: The field that holds the prediction.
        reference: The field that holds the reference.
        context: The field that holds the context.

    Example:
        >>> from langchain_customeval import Case
        >>> case = Case(outputs={"city": "Lima", "country": "Peru"})
        >>> case.with_keys(FieldKeys(prediction="city")).prediction
        'Lima'
    """

    input: str | None = None
    prediction: str | None = None
    reference: str | None = None
    context: str | None = None


NO_KEYS = FieldKeys()


FAILURE_OUTPUT = "customeval_failure"
"""The output that says why `converse` broke off, in LangSmith's runners, which have no row."""
OUTPUTS_MASKED = "customeval_outputs_masked"
"""In the `extra` of a stored run in whose outputs a key was masked."""
RETURNED_CALLS = "tool_calls"
"""The output in which an application may list all the calls that it made."""


def split_failure(outputs: Any) -> tuple[Any, Failure | None]:
    """The outputs without their `FAILURE_OUTPUT`, and that failure."""
    if not (isinstance(outputs, dict) and FAILURE_OUTPUT in outputs):
        return outputs, None
    rest = dict(outputs)
    failure = Failure.from_dict(rest.pop(FAILURE_OUTPUT))
    return rest or None, failure


def pick(
    record: Any,
    option: str,
    key: str | None,
    metadata: Mapping[str, Any],
    aside: Collection[str | None] = (),
) -> Any:
    """The value in `record` that `option` (such as "prediction_key") stands for.

    A `key` may also name a metadata column. Without one, the context and the fields in `aside`
    are left out, and the field must be the only one left or have a usual name.
    """
    subject, usual = _KINDS[option]
    if key == WHOLE:
        return record
    if key is not None:
        for source in (record, metadata):
            if (found := lookup(source, key)) is not ABSENT:
                return found
    if not isinstance(record, dict):
        return record
    if key is not None:
        raise EvaluationError(
            ErrorKind.MISSING_FIELD,
            f"{subject} {listed(record)}, but no {key!r}. Set {option}= to one of them.",
        )
    if len(record) == 1 and usual[0] in record:
        return pick_in_state(record[usual[0]])
    if (found := model_traffic(record)) is not ABSENT:
        return found
    names = [name for name in record if name not in CONTEXT_NAMES and name not in aside]
    for name in usual:
        if name in names:
            return record[name]
    if len(names) > 1:
        raise EvaluationError(
            ErrorKind.AMBIGUOUS_FIELD,
            f"{subject} {listed(names)}. Pass {option}= to say which one to use, "
            f"or {option}={WHOLE!r} for all of them as JSON.",
        )
    return record[names[0]] if names else None


def pick_in_state(value: Any) -> Any:
    """A graph's answer, where its whole state stands in one field. Any other value as it is."""
    if isinstance(value, str):
        return value
    value = first_version(value)
    state = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    if "messages" not in state:
        return value
    found = model_traffic(state)
    return value if found is ABSENT else found


def model_traffic(record: Mapping[str, Any]) -> Any:
    """The message, structured response or prompt in the record of a model or graph."""
    if (structured := record.get("structured_response")) is not None:
        return structured
    if record.keys() == {"raw", "parsed", "parsing_error"}:  # include_raw=True
        return record["raw"] if record["parsed"] is None else record["parsed"]
    if read_messages(record):
        return record
    if read_messages(record.get("messages")):
        return record["messages"]
    if isinstance(prompts := record.get("prompts"), list) and len(prompts) == 1:
        return prompts[0]
    return ABSENT


def echoed_fields(inputs: object, outputs: dict[str, Any]) -> list[str]:
    """The outputs that only repeat an input, as in what `create_retrieval_chain` returns."""
    if not isinstance(inputs, dict):
        return []
    texts = [value for value in inputs.values() if isinstance(value, str)]
    echoed = []
    for name, value in outputs.items():
        if name in ("output", "prediction"):  # A right answer may equal the input.
            continue
        is_question = name in ("input", "question", "query") and isinstance(value, str)
        is_copy = name in inputs and is_same_value(value, inputs[name])
        if is_copy or (is_question and value in texts):
            echoed.append(name)
    return echoed


def is_same_value(first: object, second: object) -> bool:
    """Equality as JSON, since `==` raises on arrays."""
    return _as_json(first) == _as_json(second)


def _as_json(value: object) -> str:
    return json.dumps(value, default=repr, skipkeys=True)
