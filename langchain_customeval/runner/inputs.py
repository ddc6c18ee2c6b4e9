"""Giving a row's input to a Runnable in the form that it takes."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import HumanMessage
from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    Runnable,
    RunnableLambda,
    RunnableParallel,
    RunnablePassthrough,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase

from langchain_customeval._support.compat.langgraph import is_remote_graph
from langchain_customeval.core.fields import CONTEXT_NAMES
from langchain_customeval.messages.blocks import is_content
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.text import as_text

Inputs = dict[str, Any]
_QUESTION_NAMES = ("question", "query")


def input_adapter(runnable: Runnable[Any, Any], alias: str | None) -> Callable[[Inputs], Any]:
    """A function from a row's inputs to the Runnable's.

    Args:
        alias: The input's own column, which the inputs also have as "input".
    """
    if takes_text(runnable):
        return partial(_as_text_input, alias)
    as_dict = partial(_as_dict_input, input_schema(runnable), alias)
    if is_remote_graph(first_step(runnable)):  # Its server drops the fields that it does not know.
        return lambda inputs: inputs | as_dict(inputs)
    return as_dict


def _question_fields(inputs: Inputs, alias: str | None) -> Inputs:
    """The inputs without the context, and without the second name of a single input."""
    fields = {name: value for name, value in inputs.items() if name not in CONTEXT_NAMES}
    if alias in fields and alias != "input" and len(fields) == 2:
        fields.pop("input", None)
    return fields


def _as_text_input(alias: str | None, inputs: Inputs) -> Any:
    question = _as_one(_question_fields(inputs, alias))
    if read_messages(question):
        return question
    if is_content(question):  # such as text with an image
        return [HumanMessage(question)]
    return as_text(question)


def _as_dict_input(schema: dict[str, Any], alias: str | None, inputs: Inputs) -> Inputs:
    fields = _question_fields(inputs, alias)
    names = schema.get("properties", {})
    if "messages" in names and "messages" not in inputs:
        return _with_messages(inputs, fields, names)
    if len(fields) != 1 or not fields.keys().isdisjoint(names):
        return inputs
    # The one input has a name that the Runnable does not know.
    missing = [name for name in schema.get("required", ()) if name not in (*inputs, "root")]
    if len(missing) > 1:
        return inputs
    name = missing[0] if missing else "input"  # which LangChain's chains take
    if name == "input" and "input" not in names:
        return inputs
    return {name: _as_one(fields)} | inputs


def _as_one(fields: Inputs) -> Any:
    """The only field, or else all of them, so that none is dropped."""
    return next(iter(fields.values())) if len(fields) == 1 else fields


def _with_messages(inputs: Inputs, fields: Inputs, names: Collection[str]) -> Inputs:
    """A graph's state: the fields that it has by name, and the rest as the user's message."""
    rest = {name: value for name, value in fields.items() if name not in names}
    if not rest:
        return inputs
    question = _as_one(rest)
    if isinstance(question, list) and read_messages(question):
        messages = question
    else:
        messages = [HumanMessage(question if is_content(question) else as_text(question))]
    return {name: value for name, value in inputs.items() if name in names} | {"messages": messages}


def input_schema(runnable: Runnable[Any, Any]) -> dict[str, Any]:
    if is_remote_graph(first_step(runnable)):  # which does not know its own
        return {"properties": {"messages": {}}}
    try:
        schema = runnable.get_input_jsonschema()
    except Exception:  # a state with a type that has no JSON Schema
        channels = getattr(first_step(runnable), "channels", {})
        return {"properties": dict.fromkeys(channels)}
    if reference := schema.get("$ref"):
        return dict(schema["$defs"][reference.rpartition("/")[2]])
    return schema


def first_step(runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
    if isinstance(runnable, RunnableSequence):
        return first_step(runnable.first)
    if isinstance(runnable, RunnableBindingBase):
        return first_step(runnable.bound)
    if isinstance(runnable, RunnableWithFallbacks):
        return first_step(runnable.runnable)
    return runnable


def takes_text(runnable: Runnable[Any, Any], wanted_next: Collection[str] = ()) -> bool:
    """Whether the first thing that is done with the input needs text, as a retriever does.

    Args:
        wanted_next: The variables of a prompt that comes after this Runnable.
    """
    if isinstance(runnable, RunnableSequence):
        second = runnable.steps[1]
        if _is_passthrough(runnable.first):
            return takes_text(second)
        prompts = [step for step in runnable.steps if isinstance(step, BasePromptTemplate)]
        return takes_text(runnable.first, prompts[0].input_variables if prompts else ())
    if isinstance(runnable, RunnableBindingBase):
        return takes_text(runnable.bound, wanted_next)
    if isinstance(runnable, RunnableWithFallbacks):
        return takes_text(runnable.runnable, wanted_next)
    if isinstance(runnable, RunnableParallel):
        branches = runnable.steps__
        if any(map(takes_text, branches.values())):
            return True
        # As in {"question": RunnablePassthrough()} | prompt, unless a branch picks a field.
        passed = {name for name, branch in branches.items() if _is_passthrough(branch)}
        picks = any(_picks_fields(branch) for branch in branches.values())
        return not picks and not passed.isdisjoint((*wanted_next, *_QUESTION_NAMES))
    if isinstance(runnable, RunnableLambda):
        return runnable.InputType is str
    return isinstance(runnable, BaseRetriever | BaseLanguageModel)


def _is_passthrough(runnable: Runnable[Any, Any]) -> bool:
    return type(runnable) is RunnablePassthrough


def _picks_fields(runnable: Runnable[Any, Any]) -> bool:
    return bool(input_schema(runnable).get("properties", {}).keys() - {"root"})
