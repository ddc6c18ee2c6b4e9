"""What a filter expression means. It is checked whole before any record is tested."""

import ast
import io
import json
import keyword
import operator
import re
import tokenize
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from langchain_customeval.smith.local.routing import Json, UnsupportedError
from langchain_customeval.store.database import timestamp

_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False}
_ESCAPE = "_keyword_"


@dataclass(frozen=True)
class Name:
    """A field, as opposed to a text in quotes."""

    name: str


@dataclass(frozen=True)
class Call:
    """Each argument is a `Call`, a `Name` or a plain value."""

    operator: str
    arguments: tuple[Any, ...]

    def fields(self) -> set[str]:
        """The fields that it names, at any depth."""
        found = set()
        for argument in self.arguments:
            if isinstance(argument, Name):
                found.add(argument.name)
            elif isinstance(argument, Call):
                found |= argument.fields()
        return found


def parse(text: str) -> Call:
    """The language is Python's calls, except that `and`, `or`, `not` and `in` are names."""
    try:
        parsed = _value(ast.parse(" ".join(_words(text)), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        parsed = None
    if not isinstance(parsed, Call):
        raise UnsupportedError(
            f"the filter {text}, as it reads only the form and(eq(name, 'x'), gt(latency, 2))"
        )
    return parsed


def _words(text: str) -> Iterator[str]:
    # In brackets, line breaks and indents mean nothing.
    for token in tokenize.generate_tokens(io.StringIO(f"({text})").readline):
        if token.type == tokenize.COMMENT:
            raise ValueError("The rest of the line would be ignored.")
        is_keyword = token.type == tokenize.NAME and keyword.iskeyword(token.string)
        if is_keyword:
            yield _ESCAPE + token.string
        elif token.string.strip():
            yield token.string


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=operator), args=arguments, keywords=[]):
            return Call(operator.removeprefix(_ESCAPE), tuple(map(_value, arguments)))
        case ast.Name(id=escaped):
            name = escaped.removeprefix(_ESCAPE)
            return _CONSTANTS[name] if name in _CONSTANTS else Name(name)
        case ast.List(elts=items):
            return [_value(item) for item in items]
        case ast.Constant(value=str(text)):
            # The SDK quotes with `json.dumps`, which writes an emoji as two escapes.
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return -number
    raise ValueError("This is no part of the language.")


Test = Callable[[Any], bool]
Kind = Literal["text", "word", "number", "seconds", "time", "bool", "list", "object", "any"]
"""A word is a text whose letter case does not matter. `any` is a value of the user's own."""
Field = tuple[Kind, Callable[[Any], Any]]
_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_SECONDS = re.compile(r"(\d+(?:\.\d+)?)(ms|s)?")


@dataclass(frozen=True)
class Pairs:
    """Fields that speak of one entry together, as `feedback_key` and `feedback_score` do.

    Attributes:
        entries: A record's entries, each a dict with these fields.
    """

    key: str
    values: Mapping[str, Kind]
    entries: Callable[[Any], Iterable[Json]]

    def vocabulary(self) -> "Vocabulary":
        kinds: dict[str, Kind] = {self.key: "text", **self.values}
        return Vocabulary({name: (kind, operator.itemgetter(name)) for name, kind in kinds.items()})


@dataclass(frozen=True)
class Vocabulary:
    """What a filter may ask of one type of record. `searched` gives what `search` looks in."""

    fields: Mapping[str, Field]
    pairs: list[Pairs] = field(default_factory=list)
    searched: Callable[[Any], Any] | None = None


def compile_filter(text: str | None, vocabulary: Vocabulary) -> Test:
    if text is None or not text.strip():
        return lambda _: True
    return _compile(parse(text), vocabulary)


def holds(whole: Any, part: Any) -> bool:
    """Whether a JSON value contains another: all of an object's fields, or of a list's items."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            name in whole and holds(whole[name], value) for name, value in part.items()
        )
    if isinstance(part, list):
        return isinstance(whole, list) and all(
            any(holds(item, wanted) for item in whole) for wanted in part
        )
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value inside a JSON value, with the dotted names that lead to it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    else:
        yield path, value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def mentions(value: Any, text: str) -> bool:
    """Whether a value inside a JSON value holds the text, in any letter case."""
    wanted = text.casefold()
    return any(leaf is not None and wanted in as_text(leaf).casefold() for _, leaf in leaves(value))


def _compile(call: Any, vocabulary: Vocabulary) -> Test:
    match call:
        case Call("and", (_, *_)):
            return _all_of(list(_terms(call, vocabulary)), vocabulary)
        case Call("or", (_, *_)):
            tests = [_compile(argument, vocabulary) for argument in call.arguments]
            return lambda record: any(test(record) for test in tests)
        case Call("not", (inner,)):
            negated = _compile(inner, vocabulary)
            return lambda record: not negated(record)
        case Call("search", (str(text),)) if vocabulary.searched:
            searched = vocabulary.searched
            return lambda record: mentions(searched(record), text)
        case Call(_, (Name(name), wanted)) if name in vocabulary.fields:
            kind, read = vocabulary.fields[name]
            accepts = _comparison(call.operator, name, kind, wanted)
            return lambda record: accepts(read(record))
        case Call(_, (Name(name), _)):
            return _any_entry(call, _pairs_of(name, vocabulary))
        case Call():
            raise UnsupportedError(f"{call.operator}() with these arguments in a filter")
    raise UnsupportedError(f"{call!r} in place of a condition in a filter")


def _pairs_of(name: str, vocabulary: Vocabulary) -> Pairs:
    for pairs in vocabulary.pairs:
        if name == pairs.key or name in pairs.values:
            return pairs
    raise UnsupportedError(f"the field {name} in a filter")


def _any_entry(call: Call, pairs: Pairs) -> Test:
    """On its own, `neq(metadata_key, "k")` means that no entry has that key."""
    if call.operator == "neq" and call.arguments[1] is not None:
        has_equal = _one_entry([Call("eq", call.arguments)], pairs)
        return lambda record: not has_equal(record)
    return _one_entry([call], pairs)


def _terms(call: Call, vocabulary: Vocabulary) -> Iterator[Any]:
    """The terms of nested `and`s, leaving whole one that pairs a key with its value."""
    for term in call.arguments:
        is_and = isinstance(term, Call) and term.operator == "and" and term.arguments
        if is_and and not _pairs_key_with_value(term, vocabulary):
            yield from _terms(term, vocabulary)
        else:
            yield term


def _pairs_key_with_value(call: Call, vocabulary: Vocabulary) -> bool:
    named = call.fields()
    return any(pairs.key in named and named & pairs.values.keys() for pairs in vocabulary.pairs)


def _all_of(terms: list[Any], vocabulary: Vocabulary) -> Test:
    tests = []
    for pairs in vocabulary.pairs:
        for group in _groups([term for term in terms if isinstance(term, Call)], pairs):
            tests.append(_one_entry(group, pairs))
            terms = [term for term in terms if not any(term is paired for paired in group)]
    tests += [_compile(term, vocabulary) for term in terms]
    return lambda record: all(test(record) for test in tests)


def _one_entry(group: list[Call], pairs: Pairs) -> Test:
    """A test that one and the same entry of a record meets all of these conditions."""
    test = _compile(Call("and", tuple(group)), pairs.vocabulary())
    return lambda record: any(map(test, pairs.entries(record)))


def _groups(terms: list[Call], pairs: Pairs) -> list[list[Call]]:
    """Each test of a key, with the tests of values that follow it and so are about its entry."""
    groups: list[list[Call]] = []
    leading: list[Call] = []  # tests of values that come before any key
    mixed = False  # whether a term tests a value along with some other field
    for term in terms:
        named = term.fields()
        if named == {pairs.key} and term.operator not in ("neq", "not"):
            groups.append([term])
        elif named and named <= pairs.values.keys():
            group = groups[-1] if groups else leading
            group.append(term)
        elif named & pairs.values.keys() and pairs.key not in named:
            mixed = True
    if groups and (mixed or (leading and len(groups) > 1)):
        raise UnsupportedError(f"a filter that leaves open which {pairs.key} a value belongs to")
    if groups:
        groups[0] += leading
    return groups


def _comparison(operation: str, name: str, kind: Kind, wanted: Any) -> Test:
    """A test of a field's value. A missing value is unequal to any other, and has no order."""
    refusal = UnsupportedError(f"{operation}({name}, {wanted!r}) in a filter")
    try:
        test = _collection_test(operation, kind, wanted) or _value_test(operation, kind, wanted)
    except (ValueError, TypeError):
        raise refusal from None
    if test is None:
        raise refusal
    return test


def _collection_test(operation: str, kind: Kind, wanted: Any) -> Test | None:
    match operation, kind, wanted:
        case ("has", "list", str()) | ("exists", "object", str()):
            return lambda value: wanted in (value or ())
        case "has", "object", str():
            part = json.loads(wanted)
            return (lambda value: holds(value, part)) if isinstance(part, dict) else None
    return None


def _value_test(operation: str, kind: Kind, wanted: Any) -> Test | None:
    if operation in ("eq", "neq"):
        equals = _equality(kind, wanted)
        return equals if operation == "eq" else lambda value: not equals(value)
    if operation == "in" and isinstance(wanted, list):
        options = [_equality(kind, option) for option in wanted]
        return lambda value: any(option(value) for option in options)
    if operation in _ORDERS and kind in ("number", "seconds", "time", "any"):
        bound = _literal("number" if kind == "any" else kind, wanted)
        comparable = str if kind == "time" else int | float
        return lambda value: isinstance(value, comparable) and _ORDERS[operation](value, bound)
    if kind in ("text", "word", "any") and isinstance(wanted, str):
        if operation == "search":
            return lambda value: mentions(value, wanted)
        if operation == "like":
            return lambda value: value is not None and _is_like(as_text(value), wanted)
    return None


def _is_like(text: str, pattern: str) -> bool:
    """SQL's LIKE: % is any text and _ any one character. Letter case does not matter."""
    wildcards = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})
    return fnmatchcase(text.lower(), pattern.lower().translate(wildcards))


def _equality(kind: Kind, wanted: Any) -> Test:
    if wanted is None:
        return lambda value: value is None
    literal = _literal(kind, wanted)
    if kind == "any":
        # LangSmith keeps these values as text, so that "3" finds 3.
        return lambda value: holds(value, literal) or as_text(value) == as_text(literal)
    return lambda value: bool(value == literal)


def _literal(kind: Kind, wanted: Any) -> Any:
    """A filter's value in the form that the field has."""
    match kind, wanted:
        case ("text", str()) | ("bool", bool()) | ("any", str() | int() | float()):
            return wanted
        case "word", str():
            return wanted.lower()
        case "time", str() if wanted:
            return timestamp(wanted)
        case "seconds", str() if found := _SECONDS.fullmatch(wanted):
            return float(found[1]) / (1000 if found[2] == "ms" else 1)
        case "number" | "seconds", str() | int() | float():
            return float(wanted)
    raise ValueError("The field has no such values.")
