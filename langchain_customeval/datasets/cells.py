"""Lists and records that a table holds as text, as JSON, pandas and NumPy write them."""

import ast
import json
import math
import re
import warnings
from typing import Any

from langchain_customeval.failures import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<wrapper>(?:np\.\w+|array)\(|(?:,\s*+)?dtype=[^()]{1,20}|\))
      | (?P<value>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d[\d.e+-]*+|None|True|False|\.\.\.)
      | (?P<open>[\[{]) | (?P<close>[\]}]) | (?P<mark>[,:])
    )""",
    re.VERBOSE | re.DOTALL,
)
_LIST_STARTS = ("['", '["', "[]", "[np.str_")
_WHOLE_NUMBER = re.compile(r"-?\d{1,15}\.0")


def _is_formula(text: str) -> bool:
    # Leading apostrophes do not count, so that a text's own can be told from the one added.
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) or bare.lstrip().startswith(_FORMULA_STARTS)


def escape_formula(text: str) -> str:
    """The text with an apostrophe before it, where a spreadsheet would run it."""
    return f"'{text}" if _is_formula(text) else text


def unescape_formula(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("'") and _is_formula(value):
        return value[1:]
    return value


def _as_python(text: str) -> str | None:
    """A literal without NumPy's wrappers, and with the commas that NumPy leaves out."""
    parts = []
    position = 0
    after_value = False
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None:
            return None
        position = token.end()
        kind = str(token.lastgroup)
        if kind == "wrapper":
            continue
        # Python would join 'a' 'b' into one text.
        if after_value and kind in ("value", "open"):
            parts.append(",")
        parts.append(token[kind])
        after_value = kind in ("value", "close")
    return "".join(parts)


def parse_structure(value: Any) -> Any:
    """The list or dict that a text spells out. Any other value as it is.

    >>> parse_structure("['Quito' 'Lima']"), parse_structure("[sic]")
    (['Quito', 'Lima'], '[sic]')
    """
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")):
        return value
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    parsed = python_literal(_as_python(text) or "")
    return parsed if isinstance(parsed, list | dict) else value


def python_literal(text: str) -> Any:
    """The value of a literal, or None if the text is not one."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _text_list(value: Any) -> list[str] | None:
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


def _is_python_spelling(text: str, items: list[Any]) -> bool:
    """Whether Python or NumPy wrote a list's text, and not a JSON encoder."""
    try:
        json.loads(text)
    except ValueError:
        return True
    # Python too uses double quotes, around a text that has an apostrophe.
    return bool(items) and text.strip() == repr(items)


def as_python_list(value: Any) -> Any:
    """The list that a text spells out as Python or NumPy would. Any other value as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(_LIST_STARTS):
        return value
    items = parse_structure(value)
    return items if isinstance(items, list) and _is_python_spelling(value, items) else value


def text_lists(column: list[Any], *, json_too: bool) -> list[Any]:
    """A column with its lists of texts read.

    Args:
        json_too: Whether JSON is a list too. Otherwise it may be an expected output, and is one
            only in a column that also has lists in Python's spelling.
    """
    pairs = [(cell, _text_list(cell)) for cell in column]
    has_python_lists = any(
        items is not None and _is_python_spelling(cell, items) for cell, items in pairs
    )
    if json_too or has_python_lists:
        return [cell if items is None else items for cell, items in pairs]
    return column


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def may_be_integers(column: list[Any], kind: type) -> bool:
    """Whether a column looks as pandas leaves integers beside a blank: 7 has become 7.0."""
    filled = [value for value in column if not is_blank(value)]
    if not filled or len(filled) == len(column):
        return False
    return all(isinstance(value, kind) and _WHOLE_NUMBER.fullmatch(str(value)) for value in filled)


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
