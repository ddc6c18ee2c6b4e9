"""JSON Schema validation that checks formats, and puts a time limit on every pattern.

jsonschema matches with `re`, which cannot be interrupted, so the keywords that match are replaced.
"""

import copy
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

import jsonschema
import referencing
import regex
from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from referencing.exceptions import Unresolvable

from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.evaluators.heuristics.structured import json_key
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.text import excerpt

PATTERN_SECONDS = 1.0
MOST_NAMES = 5000
"""With `unevaluatedProperties`, each name is tried against a list of all that match."""
_DATA_KEYWORDS = {"const", "enum", "default", "examples"}
_NAMING_KEYWORDS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_EMAIL = re.compile(r'(?:[^@\s"]+|"[^"]*")@[^@\s.]+(?:\.[^@\s.]+)*')
_ASCII = bytes(range(128))
Errors = Iterator[ValidationError]


def _matches(pattern: str, text: str) -> bool:
    try:
        return regex.search(pattern, text, timeout=PATTERN_SECONDS) is not None
    except TimeoutError:
        message = f"The pattern {excerpt(pattern)} took over {PATTERN_SECONDS:g} s. Simplify it."
        raise EvaluationError(ErrorKind.TIMEOUT, message) from None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{excerpt(value)} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Errors:
    if not isinstance(value, dict):
        return
    for pattern, subschema in patterns.items():
        for name, child in value.items():
            if _matches(pattern, name):
                yield from validator.descend(child, subschema, path=name, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    if not isinstance(value, dict):
        return
    patterns = schema.get("patternProperties", ())
    named = schema.get("properties", ())
    extras = {
        name: child
        for name, child in value.items()
        if name not in named and not any(_matches(pattern, name) for pattern in patterns)
    }
    standard = Draft202012Validator.VALIDATORS["additionalProperties"]
    yield from standard(validator, allowed, extras, {})


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    # jsonschema compares every pair of objects.
    if unique and isinstance(value, list) and len(set(map(json_key, value))) < len(value):
        yield ValidationError("the list has non-unique elements")


@cache
def _with_time_limits(draft: Any) -> Any:
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
    }
    return jsonschema.validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _is_email(value: object) -> bool:
    return not isinstance(value, str) or _EMAIL.fullmatch(value) is not None


def _is_iri(value: object, uri_format: str) -> bool:
    if not isinstance(value, str):
        return True
    uri = quote(value, safe=_ASCII, errors="surrogatepass")
    return bool(Draft202012Validator.FORMAT_CHECKER.conforms(uri, uri_format))


@cache
def _formats(draft: Any) -> FormatChecker:
    """Every format of the newest draft, since people write "uuid" under any."""
    formats = FormatChecker(())
    formats.checkers = {
        **Draft202012Validator.FORMAT_CHECKER.checkers,
        **draft.FORMAT_CHECKER.checkers,
    }
    # jsonschema only looks for an @ in an address, and its IRI parser is worse than linear.
    formats.checks("email")(_is_email)
    formats.checks("idn-email")(_is_email)
    formats.checks("iri")(lambda value: _is_iri(value, "uri"))
    formats.checks("iri-reference")(lambda value: _is_iri(value, "uri-reference"))
    return formats


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, list):
        for item in schema:
            yield from _subschemas(item)
    elif isinstance(schema, dict):
        yield schema
        for keyword, child in schema.items():
            if keyword in _NAMING_KEYWORDS and isinstance(child, dict):
                yield from _subschemas(list(child.values()))
            elif keyword not in _DATA_KEYWORDS:
                yield from _subschemas(child)


def _with_literal_names(schema: dict[str, Any], value: Any) -> dict[str, Any]:
    """The schema with each pattern for names replaced by the value's names that match it."""
    schema = copy.deepcopy(schema)
    names = sorted(set(_names_in(value)))
    check_size(len(names), MOST_NAMES, "The number of different field names")
    for part in list(_subschemas(schema)):
        if "patternProperties" not in part:
            continue
        literal = {}
        for index, (pattern, subschema) in enumerate(part["patternProperties"].items()):
            matching = [re.escape(name) for name in names if _matches(pattern, name)]
            alternatives = "|".join(matching) if matching else "(?!)"  # which matches nothing
            # The comment keeps apart two patterns that match the same names.
            literal[rf"(?#{index})\A(?:{alternatives})\Z"] = subschema
        part["patternProperties"] = literal
    return schema


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _names_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _names_in(item)


def _check_schema(draft: Any, schema: dict[str, Any]) -> None:
    patterns = FormatChecker(())
    patterns.checks("regex", raises=regex.error)(
        lambda value: not isinstance(value, str) or bool(regex.compile(value))
    )
    try:
        draft.check_schema(schema, format_checker=patterns)
    except jsonschema.SchemaError as error:
        raise InputError(f"The schema is not valid: {error.message}") from None


class SchemaValidator:
    """Finds where a value departs from a JSON Schema. Nothing is fetched.

    Raises:
        InputError: If the schema is not valid, or mixes drafts.
    """

    def __init__(self, schema: Mapping[str, Any], *, check_formats: bool) -> None:
        self._schema = copy.deepcopy(dict(schema))
        self._check_formats = check_formats
        self._dialect = {"$schema": schema["$schema"]} if "$schema" in schema else {}
        draft = self._draft
        _check_schema(draft, self._schema)
        keywords: set[str] = set()
        for part in _subschemas(self._schema):
            keywords.update(part)
            if isinstance(part.get("$schema"), str):
                if jsonschema.validators.validator_for(part, draft) is not draft:
                    raise InputError("The schema mixes drafts. Give every $schema the same one.")
                # On meeting this, jsonschema goes back to its own keywords.
                del part["$schema"]
        # unevaluatedProperties matches names with `re`, and needs private names to be replaced.
        self._needs_literal_names = keywords >= {"unevaluatedProperties", "patternProperties"}

    @property
    def _draft(self) -> Any:
        return jsonschema.validators.validator_for(self._dialect, Draft202012Validator)

    def problems(self, value: Any) -> Iterator[str]:
        """Each departure, with its path."""
        draft = self._draft
        validator = _with_time_limits(draft)(
            _with_literal_names(self._schema, value) if self._needs_literal_names else self._schema,
            registry=referencing.Registry(),  # an empty registry resolves no URL
            format_checker=_formats(draft) if self._check_formats else None,
        )
        try:
            for problem in validator.iter_errors(value):
                yield f"{problem.json_path}: {problem.message:.200}"
        except Unresolvable as error:
            message = f"The schema refers to {error.ref}, and nothing is fetched. Put it in $defs."
            raise EvaluationError(ErrorKind.INVALID_INPUT, message) from None
