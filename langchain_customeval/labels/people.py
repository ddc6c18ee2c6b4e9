"""The stored labels of one key: their scale, the one that counts, and how well people agree."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from statistics import fmean
from typing import Any

from langchain_customeval.core.label import Label, LabelScale, Tally, common_scale, settled
from langchain_customeval.core.metric import Bounds
from langchain_customeval.reports.formats import counted
from langchain_customeval.results import labelling
from langchain_customeval.results.experiment import Experiment
from langchain_customeval.results.labelling import LabelsByRow
from langchain_customeval.stats.agreement import kappa
from langchain_customeval.stats.columns import Column, MetricSummary


@dataclass(frozen=True)
class KeyLabels:
    """People's labels for one key of an experiment.

    Attributes:
        scale: The one that most of them are on.
        tally: Of those that are on it.
        by_row: Those labels, by the number of each row that they hold for.
        strays: The others, with a row of each. They are kept, and count in no figure.
    """

    key: str
    scale: LabelScale
    tally: Tally
    by_row: LabelsByRow
    strays: dict[Label, int]

    @classmethod
    def of(cls, experiment: Experiment, key: str) -> "KeyLabels":
        found = labelling.by_key(experiment).get(key, {})
        answers = labelling.answers(experiment._grid, key, chain(*found.values()))
        scale = common_scale(Counter(answers.values()))
        tally = Counter(answer for answer in answers.values() if scale.takes(*answer))
        by_row: LabelsByRow = {}
        strays: dict[Label, int] = {}
        for number, labels in found.items():
            for label in labels:
                if answers[label] in tally:
                    by_row.setdefault(number, []).append(label)
                else:
                    strays.setdefault(label, number)
        return cls(key, scale, tally, by_row, strays)

    @cached_property
    def counting(self) -> dict[int, Label]:
        """By row number, the label that counts."""
        return {number: settled(labels) for number, labels in self.by_row.items()}

    @cached_property
    def _by_output(self) -> list[Sequence[Label]]:
        """Repeats with the same output have the same labels, which count once."""
        return list({frozenset(labels): labels for labels in self.by_row.values()}.values())

    def samples(self) -> dict[str, list[list[int]]]:
        """By a sample's name, the rows that each of its labels holds for."""
        holders: dict[Label, list[int]] = {}
        for number, labels in self.by_row.items():
            for label in labels:
                holders.setdefault(label, []).append(number)
        found: dict[str, list[list[int]]] = {}
        for label, numbers in holders.items():
            if label.sample:
                found.setdefault(label.sample, []).append(numbers)
        return found

    def agreement(self) -> MetricSummary | None:
        """How often two people gave the same label, over the outputs that several labelled."""
        shares = [
            fmean(first.value == second.value for first, second in combinations(labels, 2))
            for labels in self._by_output
            if len(labels) > 1
        ]
        return _summary(shares, (0, 1)) if shares else None

    def notes(self) -> list[str]:
        notes = []
        if shared := [labels for labels in self._by_output if len(labels) > 1]:
            differing = sum(len({label.value for label in labels}) > 1 for labels in shared)
            notes.append(
                f"Several people labelled {counted(len(shared), 'output')} on {self.key}, and "
                f"differ on {differing:,}. The label that most gave counts, and on a tie the "
                "latest."
            )
        if self.strays:
            label, number = next(iter(self.strays.items()))
            notes.append(
                f"Labels of {self.key} that are not on the scale of {self.scale.wording} "
                f"({len(self.strays):,}) are left out, such as the {label.answer} of row {number}."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Its `mean` is that of the labelled outputs, however they were chosen."""
        values = [settled(labels).value for labels in self._by_output]
        authors = [label.author for labels in self._by_output for label in labels]
        return {
            "key": self.key,
            "scale": self.scale.wording,
            "outputs": len(values),
            "authors": list(dict.fromkeys(authors)),
            "mean": _figure(_summary(values, self.scale.bounds) if values else None),
            "agreement": _figure(self.agreement()),
            "pairs": self._pairs(),
            "notes": self.notes(),
        }

    def _pairs(self) -> list[dict[str, Any]]:
        """The agreement of each two people who labelled the same outputs."""
        by_pair: dict[tuple[str | None, str | None], list[tuple[float, float]]] = {}
        for labels in self._by_output:
            by_name = sorted(labels, key=lambda label: label.author or "")
            for first, second in combinations(by_name, 2):
                pair = (first.author, second.author)
                by_pair.setdefault(pair, []).append((first.value, second.value))
        return [
            {
                "authors": authors,
                "outputs": len(values),
                "agreement": _figure(_summary((one == other for one, other in values), (0, 1))),
                "kappa": kappa(*zip(*values, strict=True)),
            }
            for authors, values in by_pair.items()
        ]


def _summary(values: Iterable[float], bounds: Bounds) -> MetricSummary:
    return Column.of("labels", list(values), declared_bounds=bounds).summary()


def _figure(summary: MetricSummary | None) -> dict[str, float | None]:
    return {name: getattr(summary, name, None) for name in ("mean", "low", "high")}


def of_every_key(experiment: Experiment) -> list[dict[str, Any]]:
    return [KeyLabels.of(experiment, key).to_dict() for key in labelling.by_key(experiment)]
