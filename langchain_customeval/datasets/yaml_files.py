"""Records from YAML files."""

from collections.abc import Iterator
from typing import Any, TextIO

import yaml

from langchain_customeval.datasets.documents import records_in
from langchain_customeval.datasets.records import Recognise, Record, by_position
from langchain_customeval.failures import InputError

_DEEPEST = 100
_MOST_ALIASED_BYTES = 100_000_000
_NODE_BYTES = 10
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _TextLoader(_Loader):  # type: ignore[misc]
    """Leaves 007, no and 1.10 as they were typed."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in _Loader.yaml_implicit_resolvers.items()
    }


def check_yaml(text: str) -> None:
    """Refuse what would exhaust the stack or the memory when it is built."""
    anchor_sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = 0
    aliased = 0
    for event in yaml.parse(text, Loader=_Loader):
        before = total
        total += _NODE_BYTES
        if isinstance(event, yaml.ScalarEvent):
            total += len(event.value.encode(errors="replace"))
            anchor_sizes[event.anchor] = total - before
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, before))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            anchor_sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            total += anchor_sizes.get(event.anchor, 0)
            aliased += total - before
        if len(open_nodes) > _DEEPEST or aliased > _MOST_ALIASED_BYTES:
            raise InputError("it is nested too deeply, or its aliases expand to over 100 MB.")


def yaml_problem(error: yaml.YAMLError) -> str:
    mark = getattr(error, "problem_mark", None)
    place = f"line {mark.line + 1}" if mark else "it"
    return f"{place} is not valid YAML: {getattr(error, 'problem', error)}."


def read_yaml(file: TextIO, recognise: Recognise) -> Iterator[Record]:
    text = file.read()
    try:
        check_yaml(text)
        documents = [item for item in yaml.load_all(text, _TextLoader) if item is not None]
    except yaml.YAMLError as error:
        raise InputError(yaml_problem(error)) from None
    rows = records_in(documents[0], recognise) if len(documents) == 1 else documents
    return by_position(rows)
