"""Choosing the columns: what the user named, then the format's names, then the usual ones."""

import re
from collections.abc import Collection, Mapping, Sequence

from langchain_customeval._support.records import listed
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import assertions
from langchain_customeval.datasets.formats import Format
from langchain_customeval.datasets.names import (
    BESIDE_ANSWER,
    USUAL,
    Columns,
    Named,
    names_in,
    normalised_name,
)
from langchain_customeval.failures import InputError

# LangSmith's CSV has a column for each field of an example's inputs and outputs.
_PREFIXED = re.compile(r"(?i)(input|reference[_ ]output|reference|output)s?[_. ](.+)")
_NOT_FIELDS = frozenset(map(normalised_name, ("tokens", "cost", "id", "length")))


def choose(
    columns: Sequence[str], named: Mapping[str, Named], form: Format, empty: Collection[str]
) -> Columns:
    """`empty` are the columns that hold nothing, and so yield to any other."""
    return _Chooser(columns, named, form, empty).choose()


class _Chooser:
    """Gives columns to the roles, one rule after another. A role keeps the first that it gets."""

    def __init__(
        self,
        columns: Sequence[str],
        named: Mapping[str, Named],
        form: Format,
        empty: Collection[str],
    ) -> None:
        self._columns = columns
        self._named = named
        self._format = form
        self._empty = empty
        # A role that the user switched off has an empty list.
        self._chosen = {
            role: [_find(name, role, columns) for name in names_in(names)]
            for role, names in named.items()
            if names is not None
        }
        self._free = self._free_columns()

    def _free_columns(self) -> dict[str, str]:
        """The columns that a rule may take, each with its plain name."""
        taken = {name for names in self._chosen.values() for name in names}
        optional = set(map(normalised_name, self._format.optional))
        metadata = set(map(normalised_name, self._format.metadata))
        free = {}
        for name in self._columns:
            key = normalised_name(name)
            is_unused = key in optional and name in self._empty
            if name not in taken and not is_unused and key not in metadata:
                free[name] = key
        return free

    def choose(self) -> Columns:
        self._by_format()
        self._by_assertions()
        if "input" not in self._chosen and not self._usual("input", self._free):
            self._by_prefix()
        for role in USUAL:
            if role not in self._chosen and (found := self._usual(role, self._free)):
                self._chosen[role] = _only(found, role)
        self._place_answer()
        return self._result()

    def _result(self) -> Columns:
        chosen = dict(self._chosen)
        if not chosen.get("input") and not chosen.get("prediction"):
            raise InputError(
                f"Cannot tell which of the columns {listed(self._columns)} is the input or the "
                f"prediction. Name them with {argument('input')}, {argument('prediction')} and "
                f"{argument('reference')}."
            )
        inputs = tuple(chosen.pop("input", ()))
        choices = tuple(chosen.pop("choices", ()))
        single = {role: _only(names, role)[0] for role, names in chosen.items() if names}
        return Columns(inputs, **single, choices=choices)

    def _free_named(self, wanted: str) -> list[str]:
        return [name for name, key in self._free.items() if key == normalised_name(wanted)]

    def _usual(self, role: str, candidates: Mapping[str, str]) -> list[str]:
        """The candidates in the best tier of a role's usual names. Filled columns come first."""
        tiers = [[name for name, key in candidates.items() if key in tier] for tier in USUAL[role]]
        filled = [[name for name in tier if name not in self._empty] for tier in tiers]
        found = next(filter(None, filled + tiers), [])
        if role == "reference" and len(found) == 2 and f"{min(found)}s" == max(found):
            return [min(found)]  # ragas kept ground_truths for a while beside ground_truth
        return found

    def _has_reference(self) -> bool:
        return "reference" in self._chosen or bool(self._usual("reference", self._free))

    def _by_format(self) -> None:
        form = self._format
        inputs = [name for part in form.inputs for name in self._free_named(part)]
        possible_inputs = self._chosen.get("input", self._free)
        if inputs and "input" not in self._chosen:
            self._chosen["input"] = inputs
        elif form.gold == "output" and "instruction" not in map(normalised_name, possible_inputs):
            return  # the user reads it in their own way
        gold = self._free_named(form.gold) if form.gold else []
        if gold and not self._has_reference() and not self._free_named("answer"):
            self._chosen["reference"] = gold
            del self._free[gold[0]]

    def _by_assertions(self) -> None:
        filled = [
            name for name in self._free if assertions.is_column(name) and name not in self._empty
        ]
        # `__expected` alone ranks among the usual names.
        if "reference" not in self._chosen and any(name[-1].isdigit() for name in filled):
            self._chosen["reference"] = _only(filled, "reference")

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
        if references or self._has_reference() or self._format.has_run:
            self._choose_field("reference", references)
            self._choose_field("prediction", outputs)
        else:
            self._choose_field("reference", outputs)

    def _with_prefix(self, prefix: str) -> dict[str, str]:
        """The free columns such as `input_question`, each with the plain name of its field."""
        fields = {}
        for name in self._free:
            match = _PREFIXED.fullmatch(name)
            if (
                match
                and match[1].lower().startswith(prefix)
                and normalised_name(match[2]) not in _NOT_FIELDS
            ):
                fields[name] = normalised_name(match[2])
        return fields

    def _choose_field(self, role: str, fields: Mapping[str, str]) -> None:
        if fields and role not in self._chosen and not self._usual(role, self._free):
            answers = [name for name, key in fields.items() if key in ("answer", "output")]
            self._chosen[role] = _only(answers or self._usual(role, fields) or list(fields), role)

    def _place_answer(self) -> None:
        """`answer` is the prediction only beside a column that is plainly the right answer."""
        answers = self._free_named("answer")
        if not answers:
            return
        references = self._chosen.get("reference")
        if references and assertions.is_column(references[0]):
            return  # promptfoo's other columns are variables, written before any model is asked
        if references and normalised_name(references[0]) in BESIDE_ANSWER:
            if self._named.get("reference") is None:
                self._chosen["reference"] = _only(answers, "reference")
            return
        role = "prediction" if references or self._named.get("reference") is False else "reference"
        if role not in self._chosen:
            self._chosen[role] = _only(answers, role)


def _only(names: list[str], role: str) -> list[str]:
    if len(names) > 1:
        raise InputError(
            f"The columns {listed(names)} could each be the {role}. Name one with {argument(role)}."
        )
    return names


def _find(name: str, role: str, columns: Sequence[str]) -> str:
    if name in columns:
        return name
    found = [column for column in columns if normalised_name(column) == normalised_name(name)]
    if len(found) != 1:
        raise InputError(f"{argument(role, name)} is not one of the columns {listed(columns)}.")
    return found[0]
