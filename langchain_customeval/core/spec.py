"""Describing an evaluator or an application as JSON, so that a change can be put into words.

What cannot be described is `{"unknown": its type}`. It is never taken for equal or for changed.
"""

import ast
import dataclasses
import enum
import hashlib
import inspect
import json
import linecache
import math
import sys
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from types import FunctionType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.prompts import ChatPromptTemplate, StringPromptTemplate
from langchain_core.runnables import Runnable
from pydantic import BaseModel, SecretStr

from langchain_customeval._support.closures import closure_of
from langchain_customeval._support.compat.langchain import identifying_params
from langchain_customeval._support.secrets import is_secret_name, redact
from langchain_customeval._support.user_code import counting_as_users, is_framework, is_users_code
from langchain_customeval._support.values import SCALAR_TYPES
from langchain_customeval.core.spec_changes import is_unknown, unknown_parts

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_MUTATORS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem"}
    | {"popleft", "put", "remove", "setdefault", "update"}
)


@dataclass(frozen=True)
class Source:
    """A function's code.

    Attributes:
        reads: The names that it reads, among them its globals, and dotted ones such as
            `prompts.SYSTEM`.
        changes: The variables and `self.` attributes that it assigns or changes in place. They
            are its state, such as counters and caches, and not its settings.
    """

    text: str
    reads: frozenset[str]
    changes: frozenset[str]


def source_of(function: FunctionType) -> Source | None:
    """None where there is no source to read, as for code that came from `exec`."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    found = _functions_by_line("".join(lines)).get(code.co_firstlineno, [])
    found = [node for node in found if getattr(node, "name", "<lambda>") == code.co_name]
    if len(found) > 1:  # lambdas on one line: the innermost that holds all of this code
        spans = [span for span in code.co_positions() if span[2] or span[3]]
        found = [node for node in found if all(_holds(node, span) for span in spans)][-1:]
    if not found:
        return None
    nodes = list(ast.walk(found[0]))
    return Source(
        _code_only(found[0]),
        frozenset(filter(None, map(_dotted_name, nodes))),
        frozenset(name for node in nodes for name in _changed_by(node)),
    )


def methods_of(cls: type) -> dict[str, FunctionType]:
    """The functions that a class itself defines, as methods or as properties."""
    methods = {}
    for name, member in vars(cls).items():
        if name == "__annotate_func__":  # Python 3.14 makes it of the class's annotations.
            continue
        inner = [getattr(member, part, None) for part in ("__func__", "fget", "func")]
        if function := next(filter(inspect.isfunction, (member, *inner)), None):
            methods[name] = function
    return methods


@lru_cache(maxsize=16)
def _functions_by_line(text: str) -> dict[int, list[ast.expr | ast.stmt]]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return {}
    found: dict[int, list[ast.expr | ast.stmt]] = {}
    for node in ast.walk(tree):
        if isinstance(node, _FUNCTIONS):
            decorators = getattr(node, "decorator_list", ())
            first = min(part.lineno for part in (node, *decorators))
            found.setdefault(first, []).append(node)
    return found


def _holds(node: ast.expr | ast.stmt, span: tuple[int | None, ...]) -> bool:
    line, end_line, column, end_column = (number or 0 for number in span)
    starts_before = (node.lineno, node.col_offset) <= (line, column)
    return starts_before and (end_line, end_column) <= (node.end_lineno, node.end_col_offset)


def _code_only(node: ast.expr | ast.stmt) -> str:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return ast.unparse(node)
    body = node.body[1:] if ast.get_docstring(node) is not None else node.body
    return "\n".join(ast.unparse(part) for part in (node.args, *body))


def _changed_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Global | ast.Nonlocal):
        return node.names
    if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return _owner_names(node)
    called = node.func if isinstance(node, ast.Call) else None
    if isinstance(called, ast.Attribute) and called.attr in _MUTATORS:
        return _owner_names(called.value)
    return []


def _dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (owner := _dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _owner_names(node: ast.expr) -> list[str]:
    """The "calls" of `calls[0].seen`, the "self.calls" of `self.calls[0]`, and dotted names."""
    names: list[str] = []
    while isinstance(node, ast.Subscript | ast.Attribute):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "self":
            return [f"self.{node.attr}"]
        if name := _dotted_name(node):
            names.append(name)
        node = node.value
    return [*names, node.id] if isinstance(node, ast.Name) else []


Spec = Mapping[str, Any]
_DEEPEST = 20
_MOST_VALUES = 200_000
_LONGEST_KEPT = 300
_MOST_FIELDS_KEPT = 20
# The fields of LangChain's own Runnables that hold their parts.
_RUNNABLE_PARTS = (
    "steps",
    "steps__",
    "mapper",
    "bound",
    "kwargs",
    "func",
    "afunc",
    "nodes",
    "tools_by_name",
    "description",
    "args_schema",
    "_wrap_tool_call",
    "_awrap_tool_call",
    "runnable",
    "fallbacks",
    "branches",
    "default",
    "search_kwargs",
    "pydantic_object",
)
# A closure's variables are set when it is made. Where they change later, that is its state.
_first_seen: weakref.WeakKeyDictionary[FunctionType, dict[str, Any]] = weakref.WeakKeyDictionary()


def digest(description: Any) -> str:
    """A short hash of JSON, the same in every process."""
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def describe(value: Any) -> Any:
    """A value as JSON. A user's code is a hash of its source, and of each value that it uses."""
    return _Describer().describe(value)


def describe_settings(settings: Mapping[str, Any]) -> Any:
    """An evaluator's arguments. The code that it grades with counts, wherever that is installed."""
    code = [
        value for name, value in settings.items() if name == "target" or inspect.isroutine(value)
    ]
    with counting_as_users(code):
        return describe(settings)


def shortened(description: Any) -> Any:
    """A description fit to store: without keys, and with a hash in place of a long value."""
    if isinstance(description, dict) and len(description) <= _MOST_FIELDS_KEPT:
        return {name: shortened(item) for name, item in description.items()}
    text = json.dumps(description, ensure_ascii=False)
    if len(text) <= _LONGEST_KEPT and redact(text) == text:
        return description
    return hashed(description)


def hashed(description: Any) -> Any:
    """What stands for a description that is too long, or too private, to store."""
    if is_unknown(description):
        return description
    short = {"hash": digest(description)}
    if any(unknown_parts(description)):  # Equal hashes must not pass for equal values.
        return {**short, "part": {"unknown": "part"}}
    return short


def is_users(cls: type) -> bool:
    """Whether a class is the user's own, and not one of this package's or a library's."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    return cls.__module__ != "builtins" and is_users_code(cls.__module__, file)


def describe_code(cls: type) -> dict[str, Any]:
    """The methods and constants of the user's own classes among a class and its bases."""
    with counting_as_users([cls]):
        return _Describer().class_code(cls)


class _Describer:
    def __init__(self) -> None:
        self._ancestor_ids: list[int] = []
        self._values_left = _MOST_VALUES
        # In a large program many paths lead to one helper, and their number grows exponentially.
        self._functions: dict[FunctionType, tuple[int, Any]] = {}

    def describe(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self.describe(value.value)
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, (*SCALAR_TYPES, bytes, range)):
            return str(value)
        if id(value) in self._ancestor_ids:
            return "itself"
        self._values_left -= len(value) if isinstance(value, list | tuple | set | dict) else 1
        if len(self._ancestor_ids) > _DEEPEST or self._values_left < 0:
            return {"unknown": "too large"}
        self._ancestor_ids.append(id(value))
        try:
            return self._compound(value)
        except Exception:  # a property of someone's class may raise anything
            return {"unknown": type(value).__name__}
        finally:
            self._ancestor_ids.pop()

    def _compound(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            named = ((str(name), item) for name, item in value.items())
            return {
                name: hashed(self.describe(item)) if is_secret_name(name) else self.describe(item)
                for name, item in named
                if not _is_credential(name, item)
            }
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self.describe(item) for item in value), key=ascii)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, partial):
            parts = {"function": value.func, "args": value.args, **value.keywords}
            return self.describe(parts)
        if inspect.ismethod(value):
            return {"method": value.__name__, "object": self.describe(value.__self__)}
        if inspect.isfunction(value):
            return self._remembered_function(value)
        if inspect.isbuiltin(value) or isinstance(value, ModuleType):
            return value.__name__
        if type(value).__name__ == "Pattern":
            return {"pattern": str(value.pattern), "flags": int(value.flags)}
        return self._object(value)

    def _class(self, cls: type) -> Any:
        if issubclass(cls, BaseModel):
            return {"schema": self.describe(cls.model_json_schema()), **self.class_code(cls)}
        if issubclass(cls, enum.Enum):
            return {"fields": self._variables(cls.__members__), **self.class_code(cls)}
        return {"class": cls.__name__, **self.class_code(cls)}

    def class_code(self, cls: type) -> dict[str, Any]:
        code: dict[str, Any] = {}
        for base in filter(is_users, reversed(cls.__mro__)):
            for name, value in vars(base).items():
                is_constant = isinstance(value, str | int | float | tuple | frozenset)
                if is_constant and not name.startswith(("__", "_abc", "_authored")):
                    code[name] = hashed(self.describe(value))
            for name, method in methods_of(base).items():
                path = method.__code__.co_filename
                if is_users_code(base.__module__, path) and not path.startswith("<string>"):
                    code[name] = self.describe(method)
        state = _state_of(cls)
        return {name: part for name, part in code.items() if name not in state}

    def _remembered_function(self, function: FunctionType) -> Any:
        """It is described again only nearer the top, where `_DEEPEST` cuts off less of it."""
        depth = len(self._ancestor_ids)
        known = self._functions.get(function)
        if known is None or depth < known[0]:
            known = self._functions[function] = (depth, self._function(function))
        return known[1]

    def _function(self, function: FunctionType) -> Any:
        if hasattr(function, "dispatch") and hasattr(function, "registry"):  # singledispatch
            return self.describe(function.registry)
        wrapped = inspect.unwrap(function)
        if wrapped is not function and not _is_users_function(function):  # a library's decorator
            return self.describe(wrapped)
        code, source = function.__code__, source_of(function)
        reads = source.reads if source else frozenset(code.co_names)
        if function not in _first_seen:
            _first_seen[function] = self._variables(closure_of(function))
        uses = dict(_first_seen[function])
        if _is_users_function(function):
            uses |= self._variables(_globals_read(function, reads))
        defaults = [function.__defaults__, function.__kwdefaults__]
        if any(defaults):
            uses["its defaults"] = hashed(self.describe(defaults))
        if source:
            uses = {name: value for name, value in uses.items() if name not in source.changes}
        if not _is_users_function(function):
            named = {"function": f"{function.__module__}.{function.__qualname__}", "uses": uses}
            if source is None or is_framework(function.__module__ or ""):
                return named
            return named | {"source": digest(source.text)}
        if source is None:  # all that is left to go by, and it differs between Pythons
            constants = [constant for constant in code.co_consts if not inspect.iscode(constant)]
            compiled = [code.co_code.hex(), code.co_names, self.describe(constants)]
            return {"source": digest(compiled), "text": {"unknown": "source"}, "uses": uses}
        return {"source": digest(source.text), "uses": uses}

    def _variables(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Hashes only: a variable may hold a secret, whatever its name."""
        return {
            name: hashed(self.describe(value))
            for name, value in values.items()
            if not (
                _is_credential(name, value) or name == "__class__" or isinstance(value, ModuleType)
            )
        }

    def _object(self, value: Any) -> Any:
        cls = type(value)
        if isinstance(getattr(cls, "spec", None), cached_property):
            return dict(value.spec)
        if isinstance(value, BaseLanguageModel) and not is_users(cls):
            settings = {
                **identifying_params(value),
                "temperature": getattr(value, "temperature", None),
            }
            return {"class": cls.__name__, "fields": self.describe(settings)}
        if isinstance(value, ChatPromptTemplate | StringPromptTemplate):
            return {"prompt": value.pretty_repr(), "fields": self.describe(value.partial_variables)}
        if isinstance(value, BaseMessage):
            return {"role": value.type, "content": self.describe(value.content)}
        if (isinstance(value, Runnable) or hasattr(value, "bound")) and not is_users(cls):
            parts = {name: getattr(value, name) for name in _RUNNABLE_PARTS if hasattr(value, name)}
            if not parts and not isinstance(value, BaseModel):
                return {"unknown": cls.__name__}
            return {"class": cls.__name__, "fields": self.describe(parts)}
        if _is_middleware(cls) and not is_users(cls):
            return self._middleware(value)
        if dataclasses.is_dataclass(value) or isinstance(value, BaseModel) or is_users(cls):
            state = _state_of(cls) | _cached_properties(cls)
            fields = {name: item for name, item in _attributes(value).items() if name not in state}
            described = self._variables(fields) if is_users(cls) else self.describe(fields)
            return {"class": cls.__name__, "fields": described, "methods": self.class_code(cls)}
        for name in ("func", "__wrapped__"):  # as from LangSmith's @run_evaluator, and @lru_cache
            if inspect.isfunction(inner := getattr(value, name, None)):
                return self.describe(inner)
        for name in ("name_or_path", "model_name", "model"):
            if isinstance(label := getattr(value, name, None), str):
                return {"class": cls.__name__, "model": label, "weights": {"unknown": "weights"}}
        return {"unknown": cls.__name__}

    def _middleware(self, value: Any) -> Any:
        """A decorator such as `@dynamic_prompt` makes a class whose hooks hold the user's code."""
        cls = type(value)
        settings = {name: item for name, item in vars(value).items() if not name.startswith("_")}
        hooks = self.describe(methods_of(cls))
        return {"class": cls.__name__, "fields": self._variables(settings), "methods": hooks}


def _is_credential(name: str, value: Any) -> bool:
    """Whether it is a key, which may be renewed without a change to any score."""
    if not is_secret_name(name):
        return False
    if value is None or isinstance(value, SecretStr) or name.lower().endswith("key"):
        return True
    return isinstance(value, str) and redact(value) != value


def _is_middleware(cls: type) -> bool:
    # By name, as the `langchain` package need not be installed.
    return any(base.__name__ == "AgentMiddleware" for base in cls.__mro__)


def _is_users_function(function: FunctionType) -> bool:
    return is_users_code(function.__module__ or "", function.__code__.co_filename)


def _globals_read(function: FunctionType, names: frozenset[str]) -> dict[str, Any]:
    """The values of the names that are globals, or that lead through the user's own modules."""
    found: dict[str, Any] = {}
    for name in sorted(names):  # so a module comes before its attributes
        owner, _, attribute = name.rpartition(".")
        if owner and not _is_users_module(found.get(owner)):
            continue
        scope = vars(found[owner]) if owner else function.__globals__
        if attribute in scope:
            found[name] = scope[attribute]
    return found


def _is_users_module(value: Any) -> bool:
    if not isinstance(value, ModuleType):
        return False
    # A package without __init__.py has a path and no file, and a built-in module has neither.
    place = vars(value).get("__file__") or next(iter(vars(value).get("__path__", ())), None)
    return place is not None and is_users_code(value.__name__, place)


def _attributes(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(vars(value))


def _cached_properties(cls: type) -> set[str]:
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return {name for name, member in members if isinstance(member, cached_property)}


def _state_of(cls: type) -> set[str]:
    """The attributes that the user's methods change after the object is made."""
    state = set()
    for base in filter(is_users, cls.__mro__):
        for name, method in methods_of(base).items():
            if name not in ("__init__", "__post_init__") and (source := source_of(method)):
                instance = next(iter(method.__code__.co_varnames), "self")
                state |= {changed.removeprefix(f"{instance}.") for changed in source.changes}
    return state
