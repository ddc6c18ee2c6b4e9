"""What a cell may hold: nothing, a list or a record written as text, or a value further inside."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from langchain_customeval._support.codec import dumps
from langchain_customeval.failures import InputError
from langchain_customeval.text.normalize import composed

Fields = dict[str, Any]
"""A row's values by column."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<numpy>np\.\w+|array|(?:,\s*+)?dtype=[^()]{1,20})
      | (?P<value>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d[\d.e+-]*+|None|True|False|\.\.\.)
      | (?P<open>[\[{(]) | (?P<close>[\]})]) | (?P<mark>[,:])
    )""",
    re.VERBOSE | re.DOTALL,
)
_LIST_STARTS = ("['", '["', "[]", "[np.str_", "('", '("', "(np.str_")
_WHOLE_NUMBER = re.compile(r"-?\d{1,15}\.0")


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _is_formula(text: str) -> bool:
    # Leading apostrophes do not count, so that a text's own can be told from the one added.
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) or bare.lstrip().startswith(_FORMULA_STARTS)


def escape_formula(text: str) -> str:
    """The text with an apostrophe before it, where a spreadsheet would run it."""
    return f"'{text}" if _is_formula(text) else text


def unescape_formula(value: Any) -> Any:
    is_escaped = isinstance(value, str) and value.startswith("'") and _is_formula(value)
    return value[1:] if is_escaped else value


def parse_structure(value: Any) -> Any:
    """The list or dict that a text spells out as JSON, Python or NumPy. Any other value as it is.

    >>> parse_structure("['Quito' 'Lima']"), parse_structure("('Oslo',)"), parse_structure("[sic]")
    (['Quito', 'Lima'], ['Oslo'], '[sic]')
    """
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{", "(")):
        return value
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        parsed = _python_literal(text)
    if isinstance(parsed, tuple):
        return list(parsed)
    return parsed if isinstance(parsed, list | dict) else value


def _python_literal(text: str) -> Any:
    """The value of a literal, which may have NumPy's names and lack its commas. Else None."""
    parts = []
    position = 0
    after_value = False
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None:
            return None
        position = token.end()
        kind = str(token.lastgroup)
        if kind == "numpy":
            continue
        if after_value and kind in ("value", "open"):  # Python would join 'a' 'b' into one text.
            parts.append(",")
        parts.append(token[kind])
        after_value = kind in ("value", "close")
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            # In a list, so that "[1], [2]" is two values and not one tuple.
            [literal] = ast.literal_eval(f"[{''.join(parts)}]")
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return literal


def text_list(value: Any) -> list[str] | None:
    """The texts that a cell lists, if it is such a list."""
    if not isinstance(value, str) or not value.lstrip().startswith(_LIST_STARTS):
        return None
    items = parse_structure(value)
    if not isinstance(items, list):
        return None
    if ... in items:
        raise InputError(
            f"the list {value!r:.60} was cut short with '...' when it was saved. "
            "Save the data as JSONL or Parquet."
        )
    return items if all(isinstance(item, str) for item in items) else None


def as_python_list(value: Any) -> Any:
    """The list that a text spells out as Python or NumPy would. Any other value as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(_LIST_STARTS):
        return value
    items = parse_structure(value)
    return items if isinstance(items, list) and _is_python_spelling(value, items) else value


def _is_python_spelling(text: str, items: list[Any]) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return True
    # Python too uses double quotes, around a text that has an apostrophe.
    return bool(items) and text.strip() == repr(items)


def text_lists(column: list[Any], *, json_too: bool) -> list[Any]:
    """A column with its lists of texts read.

    Args:
        json_too: Whether JSON is a list too. Otherwise it may be an expected output, and is one
            only in a column that also has lists in Python's spelling.
    """
    pairs = [(cell, text_list(cell)) for cell in column]
    in_python = (items is not None and _is_python_spelling(cell, items) for cell, items in pairs)
    if json_too or any(in_python):
        return [cell if items is None else items for cell, items in pairs]
    return column


def may_be_integers(column: list[Any], kind: type) -> bool:
    """Whether a column looks as pandas leaves integers beside a blank: 7 has become 7.0."""
    filled = (value for value in column if not is_blank(value))
    if not all(isinstance(value, kind) and _WHOLE_NUMBER.fullmatch(str(value)) for value in filled):
        return False
    return 0 < sum(map(is_blank, column)) < len(column)


def whole_numbers(column: list[Any]) -> list[Any]:
    """Undo what one blank does to a pandas column of integers. Text is left as it was written.

    >>> whole_numbers([7.0, None]), whole_numbers([7.0, 8.0]), whole_numbers(["7.0", ""])
    ([7, None], [7.0, 8.0], ['7.0', ''])
    """
    if not may_be_integers(column, float):
        return column
    return [value if is_blank(value) else int(value) for value in column]


def without_arrays(value: Any) -> Any:
    """A value in which NumPy's arrays and numbers are Python's, at any depth."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if type(value) is list:
        return [without_arrays(item) for item in value]
    if type(value) is dict:
        return {name: without_arrays(item) for name, item in value.items()}
    return value


def contents(cell: Any) -> Any:
    """A cell as Python's own lists and dicts, where it is or spells out one."""
    if isinstance(cell, str):
        return parse_structure(cell)
    return without_arrays(list(cell) if type(cell) is tuple else cell)


def follow(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. `*` is every item of a list.

    >>> follow({"answers": [{"text": "a"}, {"text": "b"}]}, "answers.*.text")
    ['a', 'b']
    """
    if not path:
        return value
    step, _, rest = path.partition(".")
    if isinstance(value, Mapping):
        return follow(value.get(step), rest)
    if isinstance(value, list | tuple) and step == "*":
        results = (follow(item, rest) for item in value)
        return [result for result in results if result is not None]
    if isinstance(value, list | tuple) and step.isdecimal() and int(step) < len(value):
        return follow(value[int(step)], rest)
    return None


def comparable(*values: Any) -> bytes:
    """The same bytes whatever line ends and outer spaces, the order of keys, or 7 for "7".

    Ids are hashes of these bytes, so they must not change.
    """
    return dumps(list(map(_comparable, values))).replace(b"\\r\\n", b"\\n")


def _comparable(value: Any) -> Any:
    if isinstance(value, str):
        return composed(value.strip())
    if isinstance(value, dict):
        return [(str(key), _comparable(value[key])) for key in sorted(value, key=str)]
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return str(value) if isinstance(value, int | float) else value
