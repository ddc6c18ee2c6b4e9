"""Reading a function's signature, and writing shared arguments once."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, get_args

_ARGS = re.compile(r"^Args:\n((?: .*\n)+)", re.MULTILINE)
_ENTRY = re.compile(r"^    (\w+):.*\n(?:     .*\n)*", re.MULTILINE)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its signature, even if a hint names what is only imported for a type checker."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def inherit_arguments(function: Callable[..., Any], source: Callable[..., Any]) -> None:
    """Spell out a function's `**options: Unpack[...]` for `help()`, as `source` has them."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    [options] = get_args(rest.annotation)
    theirs = inspect.signature(source).parameters.values()
    shared = [one for one in theirs if one.name in options.__annotations__]
    vars(function)["__signature__"] = signature.replace(parameters=own + shared)

    docstring = inspect.getdoc(function) or ""
    own_args = _ARGS.search(docstring)
    their_args = _ARGS.search(inspect.getdoc(source) or "")
    if own_args and their_args:  # which `python -OO` leaves out
        entries = {entry[1]: entry[0] for entry in _ENTRY.finditer(their_args[1] + own_args[1])}
        completed = "".join(entries[one.name] for one in own + shared)
        function.__doc__ = docstring.replace(own_args[1], completed)


def with_defaults(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a function that inherits its arguments, and the defaults of the rest."""
    arguments = inspect.signature(function).bind_partial(**options)
    arguments.apply_defaults()
    return arguments.arguments
