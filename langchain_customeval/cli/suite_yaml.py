"""A suite's YAML, with the line that each key is on."""

from pathlib import Path

import yaml

from langchain_customeval.datasets.files import check_yaml, yaml_problem
from langchain_customeval.failures import InputError

Location = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""
_DEEPEST_LOCATION = 4
_TEXT_KEYS = frozenset(
    {
        "baseline",
        "blocklist",
        "contains",
        "forbidden",
        "labels",
        "name",
        "pattern",
        "regex",
        "terms",
    }
)


class Places:
    """The line of each key and list item. Making it refuses a key that is given twice."""

    def __init__(self, path: Path, root: yaml.Node | None) -> None:
        self.path = path
        self._lines: dict[Location, int] = {}
        self._add_children(root, ())

    def _add_children(self, node: yaml.Node | None, location: Location) -> None:
        if len(location) >= _DEEPEST_LOCATION:
            return
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                self._add((*location, str(key.value)), key.start_mark.line + 1, value)
        elif isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._add((*location, index), item.start_mark.line + 1, item)

    def _add(self, location: Location, line: int, node: yaml.Node) -> None:
        if location in self._lines:
            raise InputError(f"{self.path}, line {line}: {location[-1]!r} is given twice.")
        self._lines[location] = line
        self._add_children(node, location)

    def prefix(self, location: Location) -> str:
        """The start of a message: the file, and the line of the nearest key that it has."""
        while location and location not in self._lines:
            location = location[:-1]
        if not location:
            return f"{self.path}: "
        return f"{self.path}, line {self._lines[location]}: "


def read_document(path: Path) -> tuple[object, Places]:
    try:
        text = path.read_text("utf-8-sig")
        check_yaml(text)
        root = yaml.compose(text, yaml.SafeLoader)
        _keep_text(root, None)
        document = None if root is None else yaml.SafeLoader("").construct_document(root)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {yaml_problem(error)}") from None
    except UnicodeError:
        raise InputError(f"{path}: it is not UTF-8. Save it with that encoding.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return document, Places(path, root)


def _keep_text(node: yaml.Node | None, key: str | None) -> None:
    """YAML would turn the terms no and 007 into False and 7."""
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            _keep_text(value, str(name.value))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _keep_text(item, key)
    elif node and key in _TEXT_KEYS and node.value:
        node.tag = "tag:yaml.org,2002:str"
