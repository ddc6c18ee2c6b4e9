"""Choosing the columns by name: the user's names, then the format's, then the usual ones."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase
from typing import Any

from langchain_customeval._support.records import listed
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import Fields, contents, is_blank
from langchain_customeval.datasets.formats import Format, holds_assertions
from langchain_customeval.datasets.names import (
    ROLES,
    TIERS,
    USUAL,
    Columns,
    Named,
    best_named,
    names_in,
    names_of,
    normalised_name,
    snake_case,
)
from langchain_customeval.failures import InputError

# LangSmith's CSV has a column for each field of an example's inputs and outputs.
_PREFIXED = re.compile(r"(?i)(input|reference[_ ]output|reference|output)s?([_. ])(.+)")
# What a log says about an input or an output, as in `input_token_count`, is no field of it.
_MEASURE = re.compile(r"ids?|\w+_count|(?:\w+_)?(?:length|char|token|cost)s?(?:_\w+)?")
_CHOICE_ENDINGS = (ascii_lowercase[:10], range(26), range(1, 27))
# The names of a column for each choice, and how many of the first ones a file must have.
_CHOICE_SERIES = [
    (list(ascii_lowercase[:10]), 3),  # A and B alone are more often two models' answers
    *(
        ([f"{prefix}{ending}" for ending in endings], 2)
        for prefix in ("option", "choice", "op")
        for endings in _CHOICE_ENDINGS
    ),
]
_MOST_SHOWN = 8
_DEEPEST_PATH = 4


class Chooser:
    """Gives columns to the roles, one rule after another. A role keeps the first that it gets.

    No value decides a role, but a column that is empty in every row yields to any other.
    """

    def __init__(
        self, rows: list[Fields], columns: list[str], named: Mapping[str, Named], form: Format
    ) -> None:
        self._rows = rows
        self._named = named
        self._format = form
        self._columns = columns
        # A role that the user switched off has an empty list.
        self._chosen = {
            role: [self._find(name, role) for name in names_in(names)]
            for role, names in named.items()
            if names is not None
        }
        taken = {name for names in self._chosen.values() for name in names}
        self._free = {name: normalised_name(name) for name in self._columns if name not in taken}
        unused = list(filter(self._is_empty, self._free_named(form.optional)))
        for name in unused + self._free_named(form.metadata):
            del self._free[name]

    def choose(self) -> Columns:
        self._by_format()
        self._by_langsmith_names()
        if "input" not in self._chosen and not self._usual("input", self._free):
            self._by_prefix()
        for role in ROLES:
            self._give(role, self._usual(role, self._free))
        self._place_answer()
        if not self._chosen.get("input") and not self._chosen.get("prediction"):
            raise InputError(
                f"Cannot tell the input or the prediction among {_few(self._columns)}. "
                f"Name them, such as {self._suggestion()}."
            )
        inputs = tuple(self._chosen.pop("input", ()))
        choices = tuple(self._chosen.pop("choices", ()))
        single = {role: _only(names, role) for role, names in self._chosen.items() if names}
        return Columns(inputs, **single, choices=choices)

    def _find(self, name: str, role: str) -> str:
        if name in self._columns:
            return name
        found = [
            other for other in self._columns if normalised_name(other) == normalised_name(name)
        ]
        if len(found) == 1:
            return found[0]
        close = found or difflib.get_close_matches(name, self._columns, 1)
        hint = f" Did you mean {argument(role, close[0])}?" if close else ""
        raise InputError(
            f"{argument(role, name)} is not one of the columns {_few(self._columns)}.{hint}"
        )

    def _give(self, role: str, names: list[str]) -> None:
        if names and role not in self._chosen:
            self._chosen[role] = [_only(names, role)]

    def _is_empty(self, column: str) -> bool:
        return all(is_blank(row.get(column)) for row in self._rows)

    def _free_named(self, listing: str) -> list[str]:
        wanted = names_of(listing)
        return [name for one in wanted for name, key in self._free.items() if key == one]

    def _usual(self, role: str, candidates: Mapping[str, str]) -> list[str]:
        """The candidates in the best tier of a role's usual names."""
        tiers = [[name for name, key in candidates.items() if key in tier] for tier in TIERS[role]]
        filled = [[name for name in tier if not self._is_empty(name)] for tier in tiers]
        found = next(filter(None, filled + tiers), [])
        if role == "reference" and len(found) == 2 and f"{min(found)}s" == max(found):
            return [min(found)]  # ragas kept ground_truths for a while beside ground_truth
        return found

    def _has(self, role: str) -> bool:
        return role in self._chosen or bool(self._usual(role, self._free))

    def _take_gold(self, names: list[str]) -> None:
        if names and not self._has("reference") and not self._free_named("answer"):
            self._chosen["reference"] = names
            del self._free[names[0]]

    def _by_format(self) -> None:
        inputs = self._free_named(self._format.inputs)
        if inputs:
            self._chosen.setdefault("input", inputs)
        possible_inputs = map(normalised_name, self._chosen.get("input", self._free))
        # An `output` is the right answer to an instruction, and not to an input of the user's.
        if self._format.gold != "output" or "instruction" in possible_inputs:
            self._take_gold(self._free_named(self._format.gold))
        assertions = [name for name in self._free if holds_assertions(name)]
        filled = [name for name in assertions if not self._is_empty(name)]
        if any(name[-1].isdigit() for name in filled):  # `__expected` alone is a usual name
            self._give("reference", filled)

    def _by_langsmith_names(self) -> None:
        """In LangSmith's examples, `outputs` beside `inputs` are the reference."""
        inputs = self._chosen.get("input", self._free)
        outputs = [name for name in self._free if snake_case(name) == "outputs"]
        if "inputs" in map(snake_case, inputs) and "prediction" not in self._chosen:
            self._take_gold(outputs)

    def _by_prefix(self) -> None:
        inputs = self._with_prefix("input")
        if not inputs:
            return
        contexts = self._usual("context", inputs)[:1]
        if contexts and len(inputs) > 1 and "context" not in self._chosen:
            self._chosen["context"] = contexts
            del inputs[contexts[0]]
        self._chosen["input"] = list(inputs)
        outputs = self._with_prefix("output")
        references = self._with_prefix("reference")
        # A data set's outputs are the right answers. Beside a reference, they are an experiment's.
        if references or self._has("reference") or self._format.has_run:
            self._give_field("reference", references)
            self._give_field("prediction", outputs)
        else:
            self._give_field("reference", outputs)

    def _with_prefix(self, prefix: str) -> dict[str, str]:
        """The free columns such as `input_question`, each with the normalised name of its field.

        A file with a prediction column of its own is a log, whose `input_chars` is no field. There
        a field needs a dot or a usual name.
        """
        predictions = self._chosen.get("prediction", self._usual("prediction", self._free))
        is_log = any(not _PREFIXED.fullmatch(name) for name in predictions)
        usual = {"answer", "text"}.union(*(USUAL[role] for role in ROLES))
        fields = {}
        for name in self._free:
            match = _PREFIXED.fullmatch(name)
            if not match or not match[1].lower().startswith(prefix):
                continue
            key = normalised_name(match[3])
            is_field = not is_log or match[2] == "." or key in usual
            if is_field and not _MEASURE.fullmatch(snake_case(match[3])):
                fields[name] = key
        return fields

    def _give_field(self, role: str, fields: Mapping[str, str]) -> None:
        if not self._has(role):
            answers = [name for name, key in fields.items() if key in ("answer", "output")]
            self._give(role, answers or self._usual(role, fields) or list(fields))

    def _place_answer(self) -> None:
        """`answer` is the prediction only beside a column that is plainly the right answer."""
        answers = self._free_named("answer")
        reference = next(iter(self._chosen.get("reference", ())), None)
        if not answers or holds_assertions(reference):  # promptfoo's other columns are variables
            return
        if reference and normalised_name(reference) in USUAL["beside_answer"]:
            if self._named.get("reference") is None:
                self._chosen["reference"] = answers
        elif "reference" in self._chosen:
            self._give("prediction", answers)
        else:
            self._give("reference", answers)

    def _suggestion(self) -> str:
        """Arguments to paste: the fields with usual names, or else the first columns."""
        paths = {
            path: normalised_name(path.rpartition(".")[2])
            for name, cell in self._rows[0].items()
            for path in _paths(contents(cell), name)
        }
        found = {}
        for role in ("input", "prediction", "reference"):
            names = USUAL[role] | {"answer"} if role == "reference" else USUAL[role]
            if usual := [path for path, key in paths.items() if key in names]:
                found[role] = usual[0]
        taken = {*found.values(), *self._usual("id", self._free)}
        others = [path for path in paths if path not in taken]
        if "input" not in found and others:
            found = {"input": others.pop(0), **found}
        if len(found) < 2 and others:
            found["prediction" if "reference" in found else "reference"] = others[0]
        return ", ".join(argument(role, path) for role, path in found.items())


def _paths(value: Any, path: str) -> Iterator[str]:
    """The dotted paths to the values in a record. Of a list of records, those in its first."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {"0": value[0]}
    if isinstance(value, dict) and value and path.count(".") < _DEEPEST_PATH:
        for name, item in value.items():
            yield from _paths(item, f"{path}.{name}")
    else:
        yield path


def _few(names: Sequence[str]) -> str:
    shown = [name[:40] for name in names[:_MOST_SHOWN]]
    if len(names) <= _MOST_SHOWN:
        return listed(shown)
    return f"{', '.join(map(repr, shown))} and {len(names) - _MOST_SHOWN:,} more"


def _only(names: list[str], role: str) -> str:
    if len(names) > 1:
        raise InputError(
            f"The columns {_few(names)} could each be the {role}. "
            f"Pass {argument(role, names[0])} or {argument(role, names[1])}."
        )
    return names[0]


def choice_columns(columns: Sequence[str]) -> tuple[str, ...]:
    """The column that lists the choices, or the columns that hold one each."""
    if column := best_named(columns, "choices"):
        return (column,)
    by_name = {normalised_name(name): name for name in columns}
    for names, least in _CHOICE_SERIES:
        if all(name in by_name for name in names[:least]):
            return tuple(by_name[name] for name in names if name in by_name)
    return ()
