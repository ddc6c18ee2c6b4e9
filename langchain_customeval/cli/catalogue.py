"""Evaluators by name."""

import ast
import difflib
import importlib
import inspect
import re
import sys
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack, get_args, get_origin

import langchain_customeval
from langchain_customeval._support.signatures import signature_of
from langchain_customeval.failures import InputError

# The base classes grade nothing, and a cascade takes evaluators, which a literal cannot give.
_WITHOUT_NAME = ("Evaluator", "JudgeEvaluator", "CascadeEvaluator")
_IRREGULAR_NAMES = {
    "CostLimitEvaluator": "cost",
    "TokenLimitEvaluator": "tokens",
    "ToolCallEvaluator": "tool_calls",
    "is_empty": "is_empty",
}
_WRAPPERS = ("each_step", "each_turn")
_OPTIONS_THAT_NAME_CODE = dict.fromkeys(
    ("approval", "outcome", "steps", "tool_calls"), ("tools", "is_failure", "is_approval")
) | {"json_schema": ("schema",), "code": ("sandbox",)}


def _exports_by_name() -> dict[str, str]:
    """`ExactMatchEvaluator` is `exact_match`. Only names are read, so nothing is imported."""
    exports = {}
    for export in langchain_customeval.__all__:  # type: ignore[attr-defined]
        if export in _IRREGULAR_NAMES:
            exports[_IRREGULAR_NAMES[export]] = export
        elif export.endswith("Evaluator") and export not in _WITHOUT_NAME:
            words = re.findall("[A-Z][^A-Z]*", export.removesuffix("Evaluator"))
            exports["_".join(words).lower()] = export
    return dict(sorted(exports.items()))


EXPORTS = _exports_by_name()
"""For each evaluator's name on the command line, its name in the package."""


@dataclass
class EvaluatorEntry:
    """An evaluator as it is written after `-e` or in a suite.

    Attributes:
        name: A name from the catalogue, `module:attribute`, or the file of a saved judge.
        place: Where it is written, as the start of a message.
    """

    name: str
    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    place: str = ""

    @classmethod
    def parse(cls, text: str, place: str = "") -> "EvaluatorEntry":
        """Read `name` or `name(arguments)`. Arguments are literals, and are never run."""
        name, bracket, arguments = text.strip().partition("(")
        if not bracket:
            return cls(name, place=place)
        try:
            with warnings.catch_warnings(action="ignore"):  # about the \d of a pattern
                # The name is left out, as `module:attribute` is not Python.
                call = ast.parse(f"f({arguments}", mode="eval").body
            if not isinstance(call, ast.Call):
                raise ValueError
            args = [ast.literal_eval(node) for node in call.args]
            kwargs = {str(node.arg): ast.literal_eval(node.value) for node in call.keywords}
        except (SyntaxError, ValueError, TypeError):
            raise InputError(
                f"{place}Cannot read {text!r}. Write it like \"length(max=50, unit='words')\"."
            ) from None
        return cls(name.strip(), args, kwargs, place)


def import_object(target: str, folder: Path) -> Any:
    """`module:attribute`, with modules looked for in `folder` and the working directory too."""
    module, _, attribute = target.partition(":")
    if not module or not attribute:
        raise InputError(f"{target!r} must be written as module:attribute, such as app:answer.")
    folders = [str(folder.resolve()), str(Path.cwd())]
    sys.path[:0] = [path for path in folders if path not in sys.path]
    try:
        found = importlib.import_module(module.removesuffix(".py"))
        for part in attribute.split("."):
            found = getattr(found, part)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {target}: {type(error).__name__}: {error}") from None
    return found


def build_from_texts(
    texts: Sequence[str] | None, model: str | None = None, folder: Path = Path()
) -> list[Any]:
    """Make the evaluators that were given with `-e`."""
    return build([EvaluatorEntry.parse(text) for text in texts or ()], model, folder)


def build(
    entries: Sequence[EvaluatorEntry], model: str | None = None, folder: Path = Path()
) -> list[Any]:
    """Make the evaluators. Built-in criteria that are named without arguments share one request."""
    evaluators = []
    criteria = []
    for entry in entries:
        name = entry.name if ":" in entry.name else entry.name.lower().replace("-", "_")
        try:
            if entry.name.lower().endswith(".json"):
                evaluators.append(_saved_judge(folder / entry.name, entry, model))
            elif name in EXPORTS or ":" in name:
                evaluators.append(_make(replace(entry, name=name), model, folder))
            elif name not in _criterion_names():
                raise _unknown_evaluator(name)
            elif entry.args or entry.kwargs:
                rubric = EvaluatorEntry("rubric", [name, *entry.args], entry.kwargs)
                evaluators.append(_make(rubric, model, folder))
            else:
                criteria.append(name)
        except (InputError, TypeError) as error:  # TypeError: a value of the wrong type
            raise InputError(f"{entry.place}{entry.name}: {error}") from None
    if criteria:
        evaluators.append(_make(EvaluatorEntry("rubric", [criteria]), model, folder))
    return evaluators


def options_by_evaluator() -> dict[str, Collection[str] | None]:
    """The names of each built-in evaluator's options. None where they are not known."""
    targets = {name: getattr(langchain_customeval, export) for name, export in EXPORTS.items()}
    targets |= dict.fromkeys(_criterion_names(), targets["rubric"])
    return {
        name: _option_names(signature_of(target.__init__)) if isinstance(target, type) else None  # type: ignore[misc]
        for name, target in targets.items()
    }


def _unknown_evaluator(name: str) -> InputError:
    close = difflib.get_close_matches(name, [*EXPORTS, *_criterion_names()], 1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return InputError(
        f"There is no such evaluator. {hint}`customeval list --evaluators` names them."
    )


def _saved_judge(path: Path, entry: EvaluatorEntry, model: str | None) -> Any:
    """It keeps the model that it was aligned with, unless the entry names another."""
    from langchain_customeval.evaluators.judges.saved import load_judge, saved_model

    options: dict[str, Any] = {"llm": None if saved_model(path) else model, **entry.kwargs}
    return load_judge(path, **options)


def _make(entry: EvaluatorEntry, model: str | None, folder: Path) -> Any:
    if entry.name in EXPORTS:
        target = getattr(langchain_customeval, EXPORTS[entry.name])
    else:
        target = import_object(entry.name, folder)
    if not isinstance(target, type):
        return langchain_customeval.as_evaluator(target, *entry.args, **entry.kwargs)
    entry = _with_objects(entry, model, folder)
    # Not the class's own signature: for an evaluator that is `__new__`'s, which takes anything.
    signature = signature_of(target.__init__)  # type: ignore[misc]
    kwargs = entry.kwargs
    if model and "llm" in signature.parameters:
        kwargs = {"llm": model, **kwargs}
    _check_arguments(signature, entry.args, kwargs)
    return target(*entry.args, **kwargs)


def _check_arguments(
    signature: inspect.Signature, args: Sequence[Any], kwargs: dict[str, Any]
) -> None:
    """Python's own message would name a class's `__init__`, which the user has never seen."""
    known = _option_names(signature)
    for name in kwargs:
        if known is not None and name not in known:
            raise InputError(f"There is no option {name!r}. Use {', '.join(known) or 'none'}.")
    try:
        signature.bind("self", *args, **kwargs)
    except TypeError as error:
        raise InputError(f"{error}.") from None


def _option_names(signature: inspect.Signature) -> list[str] | None:
    """The keywords that an `__init__` takes, or None if it may take any."""
    names = []
    _self, *parameters = signature.parameters.values()
    for parameter in parameters:
        if parameter.kind is not parameter.VAR_KEYWORD:
            names.append(parameter.name)
        elif get_origin(parameter.annotation) is Unpack:
            [options] = get_args(parameter.annotation)
            names += options.__annotations__
        else:
            return None
    return names


def _with_objects(entry: EvaluatorEntry, model: str | None, folder: Path) -> EvaluatorEntry:
    """Replace the texts that stand for an inner evaluator, or for code, with those objects."""
    args = list(entry.args)
    kwargs = dict(entry.kwargs)
    if entry.name in _WRAPPERS:
        inner = args.pop(0) if args else kwargs.pop("evaluator", "")
        args = [*build_from_texts([str(inner)], model, folder), *args]
    if entry.name == "json_schema" and args and isinstance(args[0], str):
        args[0] = import_object(args[0], folder)
    if entry.name == "json_match" and isinstance(by_path := kwargs.get("evaluators"), dict):
        built = [build_from_texts([str(text)], model, folder)[0] for text in by_path.values()]
        kwargs["evaluators"] = dict(zip(by_path, built, strict=True))
    if entry.name == "sql":
        kwargs["folder"] = folder / kwargs.get("folder", "")
        if args:
            args[0] = _databases(args[0], folder)
        elif "database" in kwargs:
            kwargs["database"] = _databases(kwargs["database"], folder)
    for option in _OPTIONS_THAT_NAME_CODE.get(entry.name, ()):
        if isinstance(kwargs.get(option), str):
            kwargs[option] = import_object(kwargs[option], folder)
    return replace(entry, args=args, kwargs=kwargs)


def _databases(given: Any, folder: Path) -> Any:
    """`module:attribute` is a function that connects, and any other text is a path."""
    if isinstance(given, list):
        return [_databases(one, folder) for one in given]
    module, _, attribute = str(given).partition(":")
    names = [*module.split("."), *attribute.split(".")]
    return import_object(given, folder) if all(map(str.isidentifier, names)) else given


def _criterion_names() -> Collection[str]:
    from langchain_customeval.evaluators.judges.criteria import READY

    return READY


def descriptions() -> dict[str, str]:
    """For each name, the first line of the evaluator's docstring, or the criterion's question."""
    from langchain_customeval.evaluators.judges.prompt import load

    described = {}
    for name, export in EXPORTS.items():
        docstring = inspect.getdoc(getattr(langchain_customeval, export)) or ""
        described[name] = docstring.partition("\n")[0]
    return described | {name: load(name) for name in _criterion_names()}
