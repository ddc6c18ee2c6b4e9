"""Finding a row's context in its records, as a list with one item a passage."""

from collections.abc import Iterable
from typing import Any

from langchain_customeval._support.records import ABSENT, listed, lookup
from langchain_customeval.core.fields import CONTEXT_NAMES, echoed_fields, is_same_value
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import as_document


def returned_context(
    inputs: object, outputs: Any, given: object, key: str | None, *, app_ran: bool
) -> list[Any] | None:
    """The context in the outputs, unless it is only the data's, `given` or in the inputs."""
    returned = _context_field(outputs, key)
    if returned is not None and app_ran and key is None:
        # An application that passes all its inputs on has not chosen the data's context.
        passes_inputs_on = set(echoed_fields(inputs, outputs)).difference(CONTEXT_NAMES)
        if passes_inputs_on and is_same_value(returned, _context_field(inputs, key) or given):
            return None
    return as_passages(returned)


def context_in_data(records: Iterable[object], key: str | None) -> list[Any] | None:
    """The context in the first record that has one."""
    for record in records:
        if (context := _context_field(record, key)) is not None:
            return as_passages(context)
    return None


def as_passages(context: Any) -> list[Any] | None:
    if context is None:
        return None
    # A vector store's (Document, score) is one passage.
    is_list = isinstance(context, list | tuple) and as_document(context) is None
    items = context if is_list else [context]
    return [as_document(item) or item for item in items]


def no_context_field(records: Iterable[object], key: str) -> EvaluationError:
    names = [name for record in records if isinstance(record, dict) for name in record]
    return EvaluationError(
        ErrorKind.MISSING_FIELD,
        f"The run has fields {listed(dict.fromkeys(names))}, but no {key!r}. "
        "Set context_key= to one of them.",
    )


def _context_field(record: object, key: str | None) -> Any:
    if not isinstance(record, dict):
        return None
    if key is not None:
        found = lookup(record, key)
        return None if found is ABSENT else found
    return next((record[name] for name in CONTEXT_NAMES if record.get(name) is not None), None)
