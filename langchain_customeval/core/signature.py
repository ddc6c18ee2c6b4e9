"""An evaluator's constructor: the signature that it shows, and its arguments by name."""

import inspect
from collections.abc import Mapping, Sequence
from inspect import Parameter, Signature
from types import NoneType
from typing import Any, Unpack, get_args, get_origin, is_typeddict

from langchain_customeval._support.signatures import signature_of


class ConstructorSignature:
    """A `__signature__` that shows `__init__`, with `**options: Unpack[...]` spelt out.

    Without it, `help()` and `inspect.signature` show the `(*args, **kwargs)` of `__new__`. It is
    worked out when it is asked for, and so costs nothing at import.
    """

    def __get__(self, instance: object, owner: type) -> Signature:
        if instance is not None:  # An instance is callable too, with other parameters.
            raise AttributeError("__signature__")
        parameters = _constructor_parameters(owner)
        options = _unpacked_options(parameters[-1]) if parameters else None
        if options is None:
            return Signature(parameters)
        parameters.pop()
        named = {parameter.name for parameter in parameters}
        for name, annotation in options.__annotations__.items():
            if name in named:
                continue
            is_required = name in options.__required_keys__
            default = Parameter.empty if is_required else _default(owner, name, annotation)
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
        return Signature(parameters)


def named_arguments(cls: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A constructor's arguments by name, with the defaults of those that were left out."""
    arguments = {}
    positional = []
    for parameter in _constructor_parameters(cls):
        if parameter.default is not Parameter.empty:
            arguments[parameter.name] = parameter.default
        if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            positional.append(parameter.name)
    arguments.update(zip(positional, args, strict=False))
    if len(args) > len(positional):
        arguments["args"] = args[len(positional) :]
    return {**arguments, **kwargs}


def parameters_of_users_class(cls: type) -> set[str]:
    """The names that its constructor takes, unless this package wrote that."""
    if cls.__init__.__module__.partition(".")[0] == "langchain_customeval":  # type: ignore[misc]
        return set()
    return {parameter.name for parameter in _constructor_parameters(cls)}


def _constructor_parameters(cls: type) -> list[Parameter]:
    parameters = signature_of(cls.__init__).parameters  # type: ignore[misc]
    return list(parameters.values())[1:]  # without `self`


def _unpacked_options(parameter: Parameter) -> Any:
    """The TypedDict of `**options: Unpack[Options]`. None for any other parameter."""
    if get_origin(parameter.annotation) is not Unpack:
        return None
    [options] = get_args(parameter.annotation)
    return options if is_typeddict(options) else None


def _default(cls: type, name: str, annotation: object) -> object:
    """An option's default, which a TypedDict cannot hold. `...` if unknown, as in a stub."""
    for base in cls.__mro__[1:]:
        if not inspect.isfunction(vars(base).get("__init__")):
            continue
        for parameter in _constructor_parameters(base):
            if parameter.name == name and parameter.default is not Parameter.empty:
                return parameter.default
    return None if annotation is Any or NoneType in get_args(annotation) else ...
